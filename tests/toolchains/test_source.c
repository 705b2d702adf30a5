/* Loading, flattening and storing source, and taking its host code out. */
#include "tests/common/building.h"
#include "toolchains/dialect.h"
#include "toolchains/host_code.h"

TestSuite(source, .init = fixture_enter_scratch, .fini = fixture_leave_scratch);

static const char *text_of(const Source *source)
{
    return g_bytes_get_data(source->text, nullptr);
}

static Source *flatten(const char *text)
{
    g_autoptr(Source) source = bench_source(LANGUAGE_CUDA, "k.cu", text);
    g_autoptr(GError) error = nullptr;
    Source *flat = source_flatten(source, &error);
    assert_no_error(error);
    return flat;
}

/* What the host's preprocessor makes of `source`, where it can find no header. */
static void assert_preprocesses_to(const Source *source, const char *define, const char *expected)
{
    const char *argv[] = {"cc", "-E", "-P", "-xc", define, "-", nullptr};
    g_auto(ProcessResult) result = {};
    cr_assert(process_run(&(ProcessSpec){.argv = argv, .directory = "/", .input = source->text},
                          &result, nullptr));
    cr_assert(process_succeeded(&result), "%s", result.log);
    g_auto(GStrv) words = g_strsplit_set(fixture_stdout(&result), " \n", -1);
    g_autofree char *joined = g_strjoinv("", words);
    cr_assert_str_eq(joined, expected);
}

Test(source, reads_windows_text_as_clean_text)
{
    fixture_write("é k.CU", "\xef\xbb\xbfone\r\ntwo\r\n");
    g_autoptr(Source) source = source_load("é k.CU", nullptr);
    cr_assert_eq(source->language, LANGUAGE_CUDA);
    cr_assert_str_eq(text_of(source), "one\ntwo\n");
    g_autoptr(GError) error = nullptr;
    cr_assert_null(source_load("k.txt", &error));
    assert_contains(error->message, "k.txt: expected a .cu");
}

Test(source, flattening_keeps_each_branch_and_every_line_number)
{
    fixture_write("sub/once.h", "#pragma once\n#include \"guarded.h\"\nonce __LINE__;");
    fixture_write("sub/guarded.h",
                  "#ifndef G\n#define G\n#include \"once.h\"\nguarded __FILE__;\n#endif\n");
    fixture_write("each.h", "each;\n");
    g_autoptr(Source) flat = flatten("#ifdef A\n#include \"sub/once.h\"\n#else\nno __LINE__;\n"
                                     "#endif\nmid __LINE__;\n#include \"sub/once.h\"\n"
                                     "#define NAME \"each.h\"\n#include NAME\n"
                                     "#if __has_include(\"each.h\")\n#include \"each.h\"\n#endif\n"
                                     "/*\n#include \"each.h\"\n*/ end __LINE__;\n");
    assert_preprocesses_to(flat, "-DA", "guarded\"guarded.h\";once3;mid6;each;each;end15;");
    assert_preprocesses_to(flat, "-DB", "no4;mid6;guarded\"guarded.h\";once3;each;each;end15;");
}

Test(source, flattening_a_diamond_of_headers_stays_small)
{
    for (int i = 0; i < 40; i++) {
        g_autofree char *name = g_strdup_printf("%d.h", i);
        g_autofree char *text = g_strdup_printf(
            "#ifndef H%d\n#define H%d\n#include \"%d.h\"\n#include \"%d.h\"\n#endif\n", i, i, i + 1,
            i + 1);
        fixture_write(name, text);
    }
    g_autoptr(Source) flat = flatten("#include \"0.h\"\n");
    cr_assert_lt(g_bytes_get_size(flat->text), 20000);
}

Test(source, a_stored_source_reads_back_or_is_refused)
{
    g_autoptr(Source) source = bench_source(LANGUAGE_IR, "caf\xe9.ll", "text");
    g_ptr_array_add(source->defines, g_strdup("N=1"));
    source->passes = g_strdup("instcombine");
    g_autoptr(GBytes) stored = source_serialise(source);
    g_autoptr(Source) copy = source_deserialise(stored, nullptr);
    cr_assert_eq(copy->language, LANGUAGE_IR);
    cr_assert_str_eq(copy->path, source->path);
    cr_assert_str_eq(text_of(copy), "text");
    cr_assert_str_eq(copy->defines->pdata[0], "N=1");
    cr_assert_str_eq(copy->entries->pdata[0], "k");
    cr_assert_str_eq(copy->passes, "instcombine");
    g_autoptr(GBytes) cut = g_bytes_new_from_bytes(stored, 0, 9);
    cr_assert_null(source_deserialise(cut, nullptr));
}

Test(source, respells_only_what_clang_refuses)
{
    static const char *const cases[][2] = {
        {"k<A<int>> << <g,\n n >> 1 >> > (x);", "k<A<int>> <<<g,\n n >> 1 >>> (x);"},
        {"asm volatile(\"mov %0, %tid.x;\" // c\n \"%%clock\" : \"=r\"(x));",
         "asm volatile(\"mov %0, %%tid.x;\" // c\n \"%%clock\" : \"=r\"(x));"},
        {"asm(\"mov x, %tid.x;\"); printf(\"%lu\" \":\"); A<B<C<int>> > (x); operator<< <T>(a >> "
         "1);"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GBytes) text = g_bytes_new_static(cases[i][0], strlen(cases[i][0]));
        g_autoptr(GBytes) respelled = dialect_for_clang(text);
        cr_expect_str_eq(respelled ? g_bytes_get_data(respelled, nullptr) : "", cases[i][1] ?: "");
    }
}

Test(source, removes_host_code_and_nothing_else)
{
    static const struct {
        const char *text;
        bool is_host;
    } cases[] = {
        {"int main() { puts(\"}\"); k<<<1, 1>>>(R\"x()\")x\"); }", true},
        {"template <class T, int N = 2> T sum(T x) { return x; }", true},
        {"__host__ bool operator==(A a, A b) { return true; }", true},
        {"std::vector<int> table{1, 2};", true},
        {"void report(cudaError_t status);", true},
        {"#include <iostream>", true},
        {"#include \"cusparse_v2.h\"", true},
        {"#include <cub/cub.cuh>", false},
        {"namespace a { extern \"C\" { __global__ void k() {} } }", false},
        {"template <class T> __launch_bounds__(64) __global__ void k() {}", false},
        {"constexpr int twice(int x) { return 2 * x; }", false},
        {"#define Dev __device__\n#define Inl Dev inline\nInl int f() { return 1; }", false},
        {"Given int f() { return 1; }", false},
        {"struct alignas(8) A { int f() { return 1; } }; __global__ void k(A a) {}", false},
        {"struct A { std::string name(); __device__ void f(); };", false},
        {"auto f = [](int x) { return x; }; __device__ int g() { return f(1); }", false},
        {"class Timer : public Clock { timeval start; }; FILE *log; int rows, *cells = {};", true},
        {"inline int _cores(int major) { return printf(\"%d\", major); }", true},
        {"template <class T> void sum(T *x) {} template void sum<int>(int *x);", true},
        {"template <class T> __global__ void sum(T *x) {} template void sum<int>(int *x);", false},
        {"struct k { int x; };", false}, /* the entry names it */
        {"enum { One }; typedef int (*F)(int); const int n = 1, m[2] = {}; struct B final {};"
         "__device__ B f(F g) { return g(m[One]); }",
         false},
        {"typedef int I;\n#define Of(x) x##_t + (I)1\n__device__ int f() { return Of(a); }", false},
        {"struct A {}; template <> struct lib::traits<A> : base {};", false},
        {"#define Make(n) struct n {}\nMake(A); using namespace std; static_assert(1);", false},
        {"int unclosed() {", false},
    };
    g_autoptr(GPtrArray) defines = g_ptr_array_new();
    g_ptr_array_add(defines, "Given=__device__");
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(Source) source = bench_source(LANGUAGE_CUDA, "k.cu", cases[i].text);
        g_autoptr(GBytes) kept =
            host_code_remove(source->text, defines, source->entries, KEEP_DEVICE_CODE);
        g_autofree char *blank = g_strnfill(strlen(cases[i].text), ' ');
        cr_expect_str_eq(g_bytes_get_data(kept, nullptr), cases[i].is_host ? blank : cases[i].text,
                         "%s", cases[i].text);
    }
}

/* In each case, what stands between backquotes goes. */
Test(source, keeps_only_what_the_entry_needs)
{
    static const char *const cases[] = {
        "__device__ int f(); `__device__ int g();` __global__ void k() { f(); }"
        "`__global__ void other() { g(); }` __constant__ int set_by_the_host;",
        "`#include <torch/all.h>`\n#include <cub/cub.cuh>\n`#include <iosfwd>`\n#include <cmath>\n"
        "#include \"config.h\"\n__global__ void k() { cub::f(); } `TORCH_LIBRARY(a, m) { m.def(); "
        "}`",
        "`template <class T> struct A; template <> struct A<int> { __device__ int f(); };`"
        "template <class T> struct B; template <> struct B<int> {}; __global__ void k(B<int>) {}",
        "#define CASE(T) template void launch<T>(T)\n`extern CASE(int); static_assert(sizeof(A));`",
        "struct k { public: `__host__ k() : n{1} { log(); }` __host__ __device__ k(int) {} int n; "
        "};",
        "`void host() {`\n#if A\n`if (a) {`\n#else\n`if (b) {`\n#endif\n`} }` __global__ void k() "
        "{}",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *text = g_strdelimit(g_strdup(cases[i]), "`", ' ');
        g_autofree char *expected = g_strdup(text);
        bool goes = false;
        for (size_t at = 0; text[at]; at++) {
            goes ^= cases[i][at] == '`';
            if (goes)
                expected[at] = ' ';
        }
        g_autoptr(Source) source = bench_source(LANGUAGE_CUDA, "k.cu", text);
        g_autoptr(GBytes) kept =
            host_code_remove(source->text, source->defines, source->entries, KEEP_ENTRIES);
        cr_expect_str_eq(g_bytes_get_data(kept, nullptr), expected);
    }
}
