/* Axis values, named matrices and exclusions. */
#include "tests/common/fixture.h"
#include "toolchains/matrix.h"

TestSuite(matrix, .init = fixture_enter_scratch, .fini = fixture_leave_scratch);

typedef struct {
    Axis axis;
    const char *typed;
    const char *expected;
} Case;

static void assert_values(const Matrix *matrix, Axis axis, const char *expected)
{
    g_autofree char *list = g_strjoinv(",", matrix->values[axis]);
    cr_assert_str_eq(list, expected);
}

Test(matrix, values_are_spelt_canonically)
{
    static const Case cases[] = {
        {AXIS_FRONTEND, "LLVM@14, clang@14,nvrtc,", "llvm@14,nvrtc"},
        {AXIS_PTXAS, "ptxas@12.4,Driver,none,13", "12.4,driver,none,13"},
        {AXIS_ARCH, "SM_90a,sm80,compute_120,61", "sm_90a,sm_80,sm_120,sm_61"},
        {AXIS_SEED, "007,0x10,18446744073709551615", "7,16,18446744073709551615"},
        {AXIS_BOUNDS, "ON,off,on", "on,off"},
        {AXIS_HOST_CPU, "Skylake-AVX512", "skylake-avx512"},
    };
    g_autoptr(Matrix) matrix = matrix_new();
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        cr_assert(matrix_set(matrix, cases[i].axis, cases[i].typed, nullptr), "%s", cases[i].typed);
        assert_values(matrix, cases[i].axis, cases[i].expected);
    }
}

Test(matrix, a_bad_value_names_the_flag_and_the_nearest)
{
    static const Case cases[] = {
        {AXIS_FP, "strcit",
         "--fp: expected one of default, strict, fast, found 'strcit'; did you "
         "mean 'strict'?"},
        {AXIS_FRONTEND, "nvrt@12", "did you mean 'nvrtc'"},
        {AXIS_FRONTEND, "ptxas@12", "unknown toolchain"},
        {AXIS_PTXAS, "drivr", "did you mean 'driver'"},
        {AXIS_ARCH, "sm_52", "sm_60 or later"},
        {AXIS_SEED, "18446744073709551616", "2^64 - 1"},
        {AXIS_SEED, "-1", "2^64 - 1"},
        {AXIS_HOST_CPU, "x -o y", "-march"},
        {AXIS_OPT, " , ", "at least one value"},
    };
    g_autoptr(Matrix) matrix = matrix_new();
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) error = nullptr;
        cr_assert_not(matrix_set(matrix, cases[i].axis, cases[i].typed, &error));
        assert_contains(error->message, cases[i].expected);
        cr_assert_null(matrix->values[cases[i].axis]);
    }
}

Test(matrix, only_nightly_needs_a_gpu)
{
    g_autoptr(Matrix) quick = matrix_load("Quick", nullptr);
    g_autoptr(Matrix) nightly = matrix_load("nightly", nullptr);
    cr_assert(!quick->needs_gpu && nightly->needs_gpu);
    assert_values(nightly, AXIS_FP, "default,strict,fast");
    g_autoptr(GError) error = nullptr;
    cr_assert_null(matrix_load("nightyl", &error));
    assert_contains(error->message, "did you mean 'nightly'");
}

Test(matrix, an_exclusion_needs_all_that_it_names)
{
    fixture_write("m.yaml", "\xef\xbb\xbfOpt: [0, 3]\r\nptxas: [12.10]\r\nexclude:\r\n"
                            "  - {frontend: llvm@1, reason: never}\r\n"
                            "  - {frontend: llvm@14, kernel: 'wmma_.*', reason: too old}\r\n"
                            "  - {ptxas: 12, ptxas_opt: [0, 1]}\r\n");
    g_autoptr(Matrix) matrix = matrix_load("m.yaml", nullptr);
    assert_values(matrix, AXIS_OPT, "0,3");
    assert_values(matrix, AXIS_PTXAS, "12.10");
    Axes axes = {};
    axes_set(&axes, AXIS_FRONTEND, "llvm@14.0.6");
    cr_assert_str_eq(matrix_exclusion(matrix, "wmma_gemm", &axes), "too old");
    cr_assert_null(matrix_exclusion(matrix, "my_wmma_gemm", &axes));
    axes_set(&axes, AXIS_PTXAS, "12.4.131");
    cr_assert_null(matrix_exclusion(matrix, "saxpy", &axes));
    axes_set(&axes, AXIS_PTXAS_OPT, "1");
    cr_assert_str_eq(matrix_exclusion(matrix, "saxpy", &axes), "excluded at m.yaml:6");
}

Test(matrix, a_bad_file_gives_the_line)
{
    static const char *const cases[][2] = {
        {"opt: 0\nfrontends: llvm\n", "did you mean 'frontend'"},
        {"opt: 0\nfp: [loose]\n", "m.yaml:2: fp: expected one of"},
        {"# nothing\n", "the matrix is empty"},
        {"exclude:\n  - reason: all\n", "m.yaml:2: this exclusion names no kernel"},
        {"exclude:\n  - kernel: '['\n", "m.yaml:2: kernel: expected a name or a PCRE2 pattern"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        fixture_write("m.yaml", cases[i][0]);
        g_autoptr(GError) error = nullptr;
        cr_assert_null(matrix_load("m.yaml", &error));
        assert_contains(error->message, cases[i][1]);
    }
}
