/* `diffkern new`: the drafts that it writes must load, and fit their kernels. */
#include "harness/manifest/manifest.h"
#include "tests/common/fixture.h"

TestSuite(new, .init = fixture_enter_scratch, .fini = fixture_leave_scratch);

/* The draft for `arguments`, which must load from `path`. */
static char *draft(const char *arguments, const char *path)
{
    g_auto(ProcessResult) result = fixture_diffkern(0, "new %s", arguments);
    assert_contains(fixture_stdout(&result), "diffkern run");
    g_autoptr(GError) error = nullptr;
    g_autoptr(Manifest) manifest = manifest_load(path, nullptr, &error);
    assert_no_error(error);
    char *text;
    cr_assert(g_file_get_contents(path, &text, nullptr, nullptr));
    return text;
}

Test(new, reads_a_whole_cuda_program)
{
    fixture_write("my src/inc/types.h",
                  "#define REAL double\ntypedef REAL real;\n"
                  "struct View { View() : n(0) {} public: const real *data; int n, shape[2];\n"
                  "  __device__ real at(int i) const { return data[i]; } };\n");
    fixture_write(
        "my src/a.cu",
        "\xef\xbb\xbf#include <cstdio>\r\n#include \"types.h\"\r\n"
        "// __global__ void old(int *x) {}\r\n__global__ void first(int *x) {}\r\n"
        "namespace ns { template <typename T, int N = 8>\r\n"
        "__global__ void __launch_bounds__(256) k(const T *__restrict__ in, float4 out[],\r\n"
        "    View view, std::size_t n, real scale = 1) { extern __shared__ T s[]; } }\r\n"
        "int main() { first<<<1, 1>>>(0); }\r\n");
    g_autofree char *text =
        draft("'my src/a.cu' --entry 'k<short>' -I 'my src/inc' -o t/", "t/kernel.yaml");
    assert_contains(text, "source: \"../my src/a.cu\"\nentry: \"ns::k<short, 8>\"");
    assert_contains(text, "shared_bytes");
    assert_contains(text, "{name: in, type: i16, count: n}");
    assert_contains(text, "{name: out, type: f32, count: n * 4, role: inout}");
    assert_contains(text, "{name: data, type: f64, count: n}");
    assert_contains(text, "{name: shape, type: i32, value: [1, 1]}");
    assert_contains(text, "{name: n, type: u64, value: n}");
    assert_contains(text, "{name: scale, type: f64, value: 0.5}");
}

Test(new, takes_the_block_from_the_host_code_or_the_launch_bounds)
{
    fixture_write("a.cu", "#define WIDTH 16\nconstexpr int rows = WIDTH / 4;\n"
                          "template <int N> __global__ void tiled(bool *mask) {}\n"
                          "__launch_bounds__(WIDTH * 8, 2) __global__ void bounded(int *x) {}\n"
                          "__global__ void loose(int *x) {}\n"
                          "void run(int n) { dim3 grid(n), threads(WIDTH, rows);\n"
                          "  tiled<4><<<grid, threads, n * 4>>>(nullptr);\n"
                          "  loose<<<1, n, 0>>>(nullptr); }\n");
    g_autofree char *tiled = draft("a.cu", "kernel.yaml");
    assert_contains(tiled, "# The host runs tiled<4><<<grid, threads, n * 4>>>(nullptr)\n");
    assert_contains(tiled, "block: [16, 4, 1], shared_bytes");
    assert_contains(tiled, "role: inout, range: [0, 1]}");
    g_autofree char *bounded = draft("a.cu --force --entry bounded", "kernel.yaml");
    assert_contains(bounded, "block: 128}");
    g_autofree char *loose = draft("a.cu --force --entry loose", "kernel.yaml");
    assert_contains(loose, "block: 256}");
}

Test(new, follows_conditionals_and_class_templates)
{
    fixture_write("view.h",
                  "__global__ void helper(int *x) {}\n"
                  "#if defined(WIDE) && WIDE > 1\ntypedef double real;\n"
                  "#elif !defined NONE\ntypedef float real;\n#endif\n"
                  "#ifdef __CUDACC__\nvoid f(int) {\n#else\nvoid f() {\n#endif\n}\n"
                  "template <class T, class I = short> struct View { T *data; I step; };\n");
    fixture_write("k.hpp",
                  "#include \"view.h\"\ntemplate <class T>\n"
                  "__global__ void k(View<const real> in, View<T, char> out, T last) {}\n");
    g_autofree char *wide = draft("k.hpp -D WIDE=2", "kernel.yaml");
    assert_contains(wide, "entry: \"k<float>\"");
    assert_contains(
        wide, "{name: data, type: f64, count: ELEMENT_COUNT}\n      - {name: step, type: i16");
    assert_contains(wide,
                    "type: f32, count: ELEMENT_COUNT, role: inout}\n      - {name: step, type: i8");
    assert_contains(wide, "{name: last, type: f32");
    g_autofree char *narrow = draft("k.hpp -D WIDE --force", "kernel.yaml");
    assert_lacks(narrow, "f64");
}

Test(new, reads_enums_and_says_which_types_it_cannot_tell)
{
    fixture_write("k.cu",
                  "typedef enum { A } Mode; enum class Small : unsigned char { B };\n"
                  "__global__ void k(float *y, Mode mode, Small small, Unseen unseen) {}\n");
    g_auto(ProcessResult) drafted = fixture_diffkern(0, "new k.cu");
    assert_contains(fixture_stdout(&drafted), "Fill in the type of 'Unseen unseen'");
    g_auto(ProcessResult) text = fixture_diffkern(0, "new k.cu -o -");
    assert_contains(fixture_stdout(&text), "{name: mode, type: i32");
    assert_contains(fixture_stdout(&text), "{name: small, type: u8");
    g_auto(ProcessResult) run = fixture_diffkern(2, "run kernel.yaml");
    assert_contains(run.log, "kernel.yaml:13: type: 'diffkern new' could not tell");
}

Test(new, reads_ir)
{
    fixture_write("k.ll", "%S = type { i8, [2 x i64] }\ndefine void @helper() {\n}\n"
                          "define void @k(ptr noalias readonly %in, double addrspace(1)* %out,\n"
                          "               ptr byval(%S) align 8 %s, float %0) {\n"
                          "  %p = getelementptr inbounds i16, ptr %in, i64 1\n}\n"
                          "!0 = !{ptr @k, !\"kernel\", i32 1}\n");
    g_autofree char *text = draft("k.ll", "kernel.yaml");
    assert_contains(text, "entry: k\n");
    assert_contains(text, "{name: in, type: i16, count: ELEMENT_COUNT}");
    assert_contains(text, "{name: out, type: f64, count: ELEMENT_COUNT, role: inout}");
    assert_contains(text, "{name: field2, type: i64, value: [1, 1]}");
    assert_contains(text, "{name: arg4, type: f32, value: 0.5}");
}

Test(new, tells_pointers_from_integers_in_ptx)
{
    fixture_write("k.ptx",
                  ".version 7.0\n.target sm_80\n.address_size 64\n"
                  ".entry k(.param .u64 x, .param .align 8 .b8 y[16], .param .u64 n) {\n"
                  ".reg .b64 %a<6>; .reg .f32 %f;\n"
                  "ld.param.u64 %a0, [x]; ld.param.u64 %a1, [y+8]; ld.param.u64 %a2, [n];\n"
                  "cvta.to.global.u64 %a3, %a0; add.s64 %a4, %a2, %a3;\n"
                  "ld.global.f32 %f, [%a4]; st.f32 [%a1], %f; ret; }\n");
    g_autofree char *text = draft("k.ptx", "kernel.yaml");
    assert_contains(text, "{name: x, type: f32, count: n}");
    assert_contains(text, "{name: at8, type: f32, count: n, role: inout}");
    assert_contains(text, "{name: n, type: u64, value: n}");
}

Test(new, finds_floats_spare_pointers_and_the_block_in_untyped_ptx)
{
    fixture_write(
        "k.ptx",
        ".version 7.0\n.target sm_80\n.address_size 64\n"
        ".entry k(.param .u64 .ptr .global x, .param .b32 a, .param .u64 .ptr .global spare)\n"
        ".reqntid 128 { .reg .b64 %a; .reg .b32 %r<3>;\n"
        "ld.param.b64 %a, [x]; ld.param.b32 %r0, [a]; mul.f32 %r1, %r0, %r0;\n"
        "mov.b32 %r2, %r1; st.global.b32 [%a + 0], {%r2}; ret; }\n");
    g_autofree char *text = draft("k.ptx", "kernel.yaml");
    assert_contains(text, "block: 128}");
    assert_contains(text, "{name: x, type: f32, count: ELEMENT_COUNT, role: inout}\n");
    assert_contains(text, "{name: a, type: f32, value: 0.5}");
    assert_contains(text, "{name: spare, type: pointer}");
}

Test(new, spells_out_the_arrays_of_numba)
{
    g_autoptr(GString) ptx = g_string_new(
        ".version 7.0\n.target sm_80\n.address_size 64\n"
        ".entry _ZN8__main__5scaleB2v1B3abcEf5ArrayIdLi2E1F7mutable7alignedE(.param .f32 a");
    for (int i = 0; i < 9; i++)
        g_string_append_printf(ptx, ", .param .u64 p%d", i);
    fixture_write("k.ptx", g_string_append(ptx, ") { ret; }\n")->str);
    g_autofree char *text = draft("k.ptx", "kernel.yaml");
    assert_contains(text, "name: scale\n");
    assert_contains(text, "{name: arg2, type: f64, count: SIDE ** 2, role: inout}");
    assert_contains(text, "{name: arg2_stride0, type: i64, value: 8}");
    assert_contains(text, "{name: arg2_stride1, type: i64, value: 8 * SIDE}");
}

Test(new, refuses_what_it_cannot_do_and_replaces_nothing)
{
    static const char *const cases[][2] = {
        {"a.cu", "kernel.yaml exists"},
        {"a.cu --entry saxyp", "did you mean 'saxpy'?"},
        {"host.cu", "found no kernel"},
        {"hidden.cu", "a conditional leaves out the kernel k; give the macros"},
        {"caf\xe9.cu", "only paths in UTF-8"},
        {"gone.cu", "No such file"},
    };
    fixture_write("a.cu", "__global__ void saxpy(float *y) {}");
    fixture_write("host.cu", "int main() { if (1 < 2 {");
    fixture_write("hidden.cu", "#ifdef GPU\n__global__ void k() {}\n#endif");
    fixture_write("caf\xe9.cu", "__global__ void k(float *y) {}");
    fixture_write("kernel.yaml", "mine");
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_auto(ProcessResult) result = fixture_diffkern(2, "new %s", cases[i][0]);
        assert_contains(result.log, cases[i][1]);
    }
    g_autofree char *kept = nullptr;
    g_file_get_contents("kernel.yaml", &kept, nullptr, nullptr);
    cr_assert_str_eq(kept, "mine");
}

Test(new, drafts_the_constants_that_the_host_sets)
{
    fixture_write("k.cu", "#define R 2\n#define TAPS (2 * R + 1)\n"
                          "__constant__ float taps[TAPS], scale; __constant__ int fixed = 3;\n"
                          "__global__ void k(float *y) { *y = taps[fixed] * scale; }\n");
    g_autofree char *text = draft("k.cu", "kernel.yaml");
    assert_contains(text, "{name: taps, type: f32, count: 5}");
    assert_contains(text, "{name: scale, type: f32, value: 0.5}");
    assert_lacks(text, "fixed");
}
