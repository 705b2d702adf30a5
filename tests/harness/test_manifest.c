/* Loading manifests: what they give, and what is refused. */
#include <glib/gstdio.h>
#include <math.h>

#include "harness/manifest/catalogue.h"
#include "harness/manifest/expression.h"
#include "tests/common/manifests.h"

TestSuite(manifest, .init = fixture_enter_scratch, .fini = fixture_leave_scratch);

#define OUT "{name: out, type: u32, count: 4, role: out}"
#define ARG(text) "args:\n  - " OUT "\n  - {name: x, " text "}\n"

static const Arg *arg_at(const Trial *trial, unsigned step, unsigned index)
{
    return ((Step *)trial->workload->steps->pdata[step])->args->pdata[index];
}

Test(manifest, evaluates_expressions_exactly)
{
    static const struct {
        const char *text;
        Number value;
    } cases[] = {
        {"1 + 2 * n", 21},
        {"(1 + 2) * n", 30},
        {"n - 3 - 2", 5},
        {"-7 / 2", -3},
        {"-7 % 2", -1},
        {"1 << n + 1", 2048},
        {"2 ** 3 ** 2", 512},
        {"-n ** 2", -100},
        {"ceil_div(n, 4)", 3},
        {"max(min(n, 3), 2)", 3},
        {"n > 4 && n <= 10", 1},
        {"1 || 0 && 0", 1},
        {"!n + (1 << 2 < 5 == 1) + (n != 10)", 1},
        {"1e6", 1000000},
        {"010", 10},
        {"0xffffffffffffffff", UINT64_MAX},
        {"18446744073709551615 / 3", UINT64_MAX / 3},
    };
    g_autoptr(GHashTable) scope = scope_new();
    scope_set(scope, "n", 10);
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        Number value;
        cr_assert(expression_integer(cases[i].text, scope, &value, nullptr), "%s", cases[i].text);
        cr_assert(value == cases[i].value, "%s gave %Lf", cases[i].text, value);
    }
    Number real;
    cr_assert(expression_real("1 / n", scope, &real, nullptr) && (double)real == 0.1);
    cr_assert(expression_real("-.inf", scope, &real, nullptr) && real == -INFINITY);
    g_autofree char *deep = g_strnfill(100000, '(');
    cr_assert_not(expression_integer(deep, scope, &real, nullptr));
}

Test(manifest, refuses_mistakes_with_the_line_and_the_cause)
{
    static const char *const cases[][2] = {
        {"", ":1: 'args' is missing"},
        {"arsg: []\n", ":4: unknown key 'arsg'; did you mean 'args'?"},
        {"Entry: j\n", ":4: duplicate key 'Entry'"},
        {"args: [{name: x, type: f32, count: 4}]\n", ":4: no buffer has role out"},
        {"args: [" OUT ", " OUT "]\n", ":4: a second buffer is named 'out'"},
        {"frontends: [lvm]\n", ":4: frontends: expected one of llvm, nvrtc"},
        {"passes: default<O3>\n", ":4: passes: only LLVM IR"},
        {"include: missing\n", ":4: the include folder missing"},
        {"params: {n: 0.5}\n", ":4: n: '0.5' is not an integer"},
        {"params: {n: 1}\ndefines: {n: 2}\n", ":5: 'n' is in both"},
        {"reference: gone.c\nargs: [" OUT "]\n", ":4: gone.c: No such file"},
        {ARG("type: f33, count: 4"), ":6: type: expected one of"},
        {ARG("type: f32, cuont: 4"), ":6: unknown key 'cuont'; did you mean 'count'?"},
        {ARG("type: f32"), ":6: 'x' needs a count"},
        {ARG("type: f32, count: [4]"), ":6: count: expected a single value, found a list"},
        {ARG("type: f32, count: m"), ":6: count: 'm' is not a number or a name"},
        {ARG("type: f32, count: 2 - 3"), ":6: count: expected 1 to"},
        {ARG("type: f32, count: 1 << 40"), ":6: count: expected 1 to 1073741824"},
        {ARG("type: f32, count: 4294967296 * 4294967296"), "overflows 64 bits"},
        {ARG("type: f32, count: 4 / 0"), "divides by zero"},
        {ARG("type: f32, count: 4 4"), "expected one of + -"},
        {ARG("type: u8, value: 256"), ":6: value: '256' does not fit in u8"},
        {ARG("type: i32, value: 1.5"), "is not an integer"},
        {ARG("type: f16, value: 1e6"), "does not fit in f16"},
        {ARG("type: f32, value: 1, count: 4"), "'count' does not apply"},
        {ARG("type: f32, count: 4, fill: radnom"), "did you mean 'random'?"},
        {ARG("type: f32, count: 4, fill: zero, file: a.bin"), "only one of fill, file"},
        {ARG("type: f32, count: 4, range: [2, 1]"), "the lowest first"},
        {ARG("type: f32, count: 4, unordered: true"), "role is not out or inout"},
        {ARG("type: f32, count: 4, role: out, tolerance: {rel: -1}"), "cannot be negative"},
        {ARG("type: i32, count: 4, role: out, tolerance: {abs: 1}"), "compare exactly"},
        {ARG("type: f32, count: 4, generator: g"), "a generator needs the C file"},
        {ARG("type: f32, count: 4, file: short.bin"), ":6: short.bin is too short"},
        {ARG("type: u8, count: 4, file: short.bin"), ":6: short.bin is too long"},
        {ARG("type: pointer, to: out, offset: 5"), ":6: offset: expected 0 to 4"},
        {ARG("type: pointer, offset: 1"), "'offset' does not apply to a null pointer"},
        {ARG("type: pointer, to: y"), "no buffer above is named 'y'"},
        {"args: [" OUT "]\nsteps: [{args: [otu]}]\n", ":5: args: no argument is named 'otu'; did"},
        {"args: [" OUT "]\nsteps: [{args: []}]\n", ":4: no step takes 'out'"},
        {"args: [" OUT "]\nsteps: [{reference: f}]\n", ":5: reference: the top level has no"},
        {"args: [" OUT "]\nsteps: [{launch: {grid: 1, block: [64, 32]}}]\n",
         "at most 1024 threads"},
        {"args: [" OUT "]\nsteps: [{repeat: 1e9, steps: [{}]}]\n", "more than 10000 steps"},
    };
    fixture_write("short.bin", "12345678");
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) error = nullptr;
        cr_assert_null(manifests_try(cases[i][0], &error), "%s", cases[i][0]);
        cr_assert(g_str_has_prefix(error->message, "kernel.yaml:"), "%s", error->message);
        assert_contains(error->message, cases[i][1]);
    }
}

Test(manifest, params_are_macros_unless_an_argument_has_their_name)
{
    fixture_write("a folder é/k.cu", "");
    fixture_write(
        "a folder é/kernel.yaml",
        "source: k.cu\nentry: k\ndefines: {TILE: 8, FAST: }\nparams: {n: 4, m: n * TILE}\n"
        "launch: {grid: [n, m], block: TILE}\n"
        "args: [" OUT ", {name: n, type: i32, value: n}]\n");
    ManifestOverrides overrides = {.defines = (const char *[]){"n=5", "TILE=2", nullptr}};
    g_autoptr(Manifest) plain = manifest_load("a folder é/kernel.yaml", nullptr, nullptr);
    g_autoptr(Manifest) manifest = manifest_load("a folder é/kernel.yaml", &overrides, nullptr);
    cr_assert_str_eq(manifest_name(manifest), "a folder é");
    const GPtrArray *defines = manifest_source(manifest)->defines;
    cr_assert_eq(defines->len, 3);
    cr_assert_str_eq(defines->pdata[0], "FAST");
    cr_assert_str_eq(defines->pdata[1], "TILE=2");
    cr_assert_str_eq(defines->pdata[2], "m=10");
    g_autoptr(Trial) trial = manifest_trial(manifest, &(TrialRequest){}, nullptr);
    const Step *step = trial->workload->steps->pdata[0];
    cr_assert(step->grid[0] == 5 && step->grid[1] == 10 && step->block[0] == 2);
    cr_assert_null(manifests_output(trial, 0)->bits);
    cr_assert_not(manifest_has_reference(manifest));
    cr_assert_not(hash_equal(manifest_hash(plain), manifest_hash(manifest)));
}

Test(manifest, lays_structs_out_as_c_does)
{
    struct Outer {
        int8_t tag;
        float *data;
        struct {
            int16_t size[3];
            double scale;
        } shape;
        uint8_t last;
    } outer;
    g_autoptr(Trial) trial = manifests_trial(
        nullptr, "args:\n  - name: a\n    fields:\n"
                 "      - {name: tag, type: i8, value: -2}\n"
                 "      - {name: data, type: f32, count: 4, role: out}\n"
                 "      - {name: shape, fields: [{name: size, type: i16, value: [1, 2, 3]},\n"
                 "                               {name: scale, type: f64, value: 0.25}]}\n"
                 "      - {name: last, type: u8, value: 9}\n");
    cr_assert_eq(g_bytes_get_size(arg_at(trial, 0, 0)->bytes), sizeof outer);
    arg_resolve(arg_at(trial, 0, 0), (uint64_t[]){0x1000}, &outer);
    cr_assert(outer.tag == -2 && (uintptr_t)outer.data == 0x1000 && outer.shape.size[2] == 3);
    cr_assert(outer.shape.scale == 0.25 && outer.last == 9);
    cr_assert(trial->scalar_types & 1 << VALUE_F64);
}

Test(manifest, a_step_may_reach_a_buffer_only_through_a_pointer_into_it)
{
    g_autoptr(Trial) trial = manifests_trial(
        nullptr, "args: [" OUT "]\n"
                 "steps: [{args: [{name: end, type: pointer, to: out, offset: 4},\n"
                 "                {name: halo, type: f64, count: 8, offset: 1}]}]\n");
    const uint64_t addresses[] = {0x1000, 0x2000};
    uint64_t end, halo;
    arg_resolve(arg_at(trial, 0, 0), addresses, &end);
    arg_resolve(arg_at(trial, 0, 1), addresses, &halo);
    cr_assert(end == 0x1010 && halo == 0x2008);
}

Test(manifest, fills_buffers)
{
    g_autoptr(Trial) trial = manifests_trial(
        nullptr, "args:\n  - {name: a, type: i8, count: 999, range: [-3, 2]}\n"
                 "  - {name: b, type: f32, count: 999, fill: edges}\n"
                 "  - {name: c, type: f64, count: 999, fill: iota}\n"
                 "  - {name: d, type: u16, count: 999, fill: [7, 8]}\n"
                 "  - {name: e, type: f32, count: 999, fill: edges, range: [0, 4]}\n"
                 "  - {name: f, type: f32, count: 999, role: out}\n");
    const int8_t *a = manifests_initial(trial, 0);
    const float *b = manifests_initial(trial, 1), *e = manifests_initial(trial, 4);
    unsigned seen = 0, kinds = 0;
    for (int i = 0; i < 999; i++) {
        cr_assert(a[i] >= -3 && a[i] <= 2 && e[i] >= 0 && e[i] <= 4);
        seen |= 1u << (a[i] + 3);
        kinds |= 1u << fpclassify(b[i]);
    }
    cr_assert(seen == 0x3f && __builtin_popcount(kinds) == 5);
    cr_assert(((const double *)manifests_initial(trial, 2))[998] == 998);
    cr_assert_eq(((const uint16_t *)manifests_initial(trial, 3))[997], 8);
    cr_assert(issignaling(((const float *)manifests_initial(trial, 5))[998]));
}

static void write_npy(const char *header, const char *data, size_t size)
{
    g_autoptr(GString) file = g_string_new_len("\x93NUMPY\x01\x00\x76\x00", 10);
    g_string_append_printf(file, "%-117s\n", header);
    g_string_append_len(file, data, (gssize)size);
    cr_assert(g_file_set_contents("x.npy", file->str, (gssize)file->len, nullptr));
}

Test(manifest, reads_npy_in_any_byte_order_and_layout)
{
    const int16_t rows[] = {1, 2, 3, 4, 5, 6}, columns[] = {1, 4, 2, 5, 3, 6};
    for (int stored = 0; stored < 2; stored++) {
        if (stored)
            write_npy("{'descr': '>i2', 'fortran_order': True, 'shape': (2, 1, 3), }",
                      "\0\1\0\4\0\2\0\5\0\3\0\6", 12);
        else
            write_npy("{'descr': '<i2', 'fortran_order': False, 'shape': (2, 3), }",
                      (const char *)rows, 12);
        g_autoptr(Trial) plain = manifests_trial(nullptr, ARG("type: i16, file: x.npy"));
        g_autoptr(Trial) fortran =
            manifests_trial(nullptr, ARG("type: i16, file: x.npy, order: fortran"));
        cr_assert_arr_eq(manifests_initial(plain, 1), rows, sizeof rows);
        cr_assert_arr_eq(manifests_initial(fortran, 1), columns, sizeof columns);
    }
}

Test(manifest, refuses_npy_that_does_not_fit)
{
    static const char *const cases[][2] = {
        {"{'descr': '<f8', 'fortran_order': False, 'shape': (1,), }", "found f64"},
        {"{'descr': '|O', 'fortran_order': False, 'shape': (1,), }", "the NumPy type 'O'"},
        {"{'descr': '<f4', 'fortran_order': False, 'shape': (3,), }", "promises 3 elements"},
        {"{'descr': '<f4', 'fortran_order': True, 'shape': (9999999999, 9999999999), }", "damaged"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) error = nullptr;
        write_npy(cases[i][0], "12345678", 8);
        cr_assert_null(manifests_try(ARG("type: f32, file: x.npy"), &error));
        assert_contains(error->message, cases[i][1]);
    }
}

Test(manifest, poison_differs_from_an_expected_file)
{
    fixture_write("y.bin", "\xa5\x01");
    g_autoptr(Trial) trial =
        manifests_trial(nullptr, "args: [{name: y, type: u8, role: out, expect: y.bin}]\n");
    const uint8_t *poison = manifests_initial(trial, 0), *expected = manifests_expected(trial, 0);
    cr_assert(expected[0] == 0xa5 && poison[0] != 0xa5 && poison[1] != 1);
}

Test(manifest, checks_arguments_against_cuda_source)
{
    static const char *const cases[][2] = {
        {ARG("type: f64, count: 4"), nullptr},
        {ARG("type: f32, count: 4"), ":6: 'x' is a buffer of f32, and parameter 2 of k is 'const"},
        {ARG("type: i64, count: 4"), "a buffer of i64"},
        {ARG("type: u64, value: 5"), "a value of type u64"},
        {ARG("type: pointer"), nullptr},
    };
    fixture_write("kernel.cu", "__global__ void __launch_bounds__(4) k(int out[], "
                               "const double2 *__restrict__ x) {}\n");
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) error = nullptr;
        g_autoptr(Manifest) manifest = manifests_try(cases[i][0], &error);
        cr_assert_eq(manifest == nullptr, cases[i][1] != nullptr, "%s", cases[i][0]);
        if (error)
            assert_contains(error->message, cases[i][1]);
    }
}

Test(manifest, checks_arguments_against_ptx)
{
    static const char *const cases[][2] = {
        {"k(.param .u64 a, .param .f32 b)", nullptr},
        {"k(.param .b64 a, .param .b32 b)", nullptr},
        {"k(this cannot be parsed)", nullptr},
        {"k(.param .u64 a, .param .u32 b)", ":6: 'x' is a value of type f32, and parameter 2"},
        {"k(.param .u64 a, .param .f64 b)", "is a .f64 of 8 bytes"},
        {"k(.param .align 8 .b8 a[16], .param .f32 b)", ":5: 'out' is a buffer of u32"},
        {"k(.param .u64 a)", "k takes 1 parameters, and is given 2"},
        {"kk(.param .u64 a, .param .f32 b)", ":2: entry: kernel.cu has no kernel 'k'; did you"},
        {"k(.param .u64 a, .param .f32 b) .maxntid 2, 1, 1", ":3: block: k has launch bounds of 2"},
    };
    g_autoptr(Manifest) manifest = manifests_try(ARG("type: f32, value: 1"), nullptr);
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *ptx = g_strdup_printf(
            ".version 7.0\n.target sm_80\n.address_size 64\n.entry %s { ret; }\n", cases[i][0]);
        g_autoptr(GBytes) output = g_bytes_new_static(ptx, strlen(ptx));
        g_autoptr(GError) error = nullptr;
        bool fits = manifest_check_signature(manifest, &(Build){.output = output}, &error);
        cr_assert_eq(fits, cases[i][1] == nullptr, "%s", cases[i][0]);
        if (error)
            assert_contains(error->message, cases[i][1]);
    }
}

static char *select_words(const char *words)
{
    g_auto(GStrv) split = g_strsplit(words, " ", -1);
    g_autoptr(GError) error = nullptr;
    g_autoptr(GPtrArray) paths = catalogue_select((const char *const *)split, &error);
    if (!paths)
        return g_strdup(error->message);
    g_autoptr(GString) names = g_string_new(nullptr);
    for (guint i = 0; i < paths->len; i++) {
        g_autofree char *folder = g_path_get_dirname(paths->pdata[i]);
        g_autofree char *name = g_path_get_basename(folder);
        g_string_append_printf(names, "[%s]", name);
    }
    return g_strdup(names->str);
}

Test(manifest, selects_kernels_by_name_pattern_and_path)
{
    static const char *const cases[][2] = {
        {"lattice_plaq lattice_plaq.* rot64_count",
         "[lattice_plaq][lattice_plaq_racy][rot64_count]"},
        {"mine mine/b/kernel.yml ./mine/a", "[a][b]"},
        {"lattice_plak",
         "no kernel is named or matched by 'lattice_plak'; did you mean 'lattice_plaq'"},
        {"lattice_*", "any text is '.*'"},
        {"lattice_(", "no PCRE2 pattern"},
        {"mine/c.yaml", "no such file"},
        {"mine/k.cu", "diffkern new mine/k.cu"},
    };
    fixture_write("mine/a/kernel.yaml", "");
    fixture_write("mine/b/kernel.yml", "");
    fixture_write("mine/k.cu", "");
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *result = select_words(cases[i][0]);
        if (cases[i][1][0] == '[')
            cr_assert_str_eq(result, cases[i][1]);
        assert_contains(result, cases[i][1]);
    }
    g_autofree char *all = select_words("");
    assert_contains(all, "[lattice_plaq]");
    assert_lacks(all, "[rot64_count]");
}
