/* `diffkern doctor` and `run` on broken machines, made of stand-in drivers and tools. */
#include "reports/json.h"
#include "tests/common/kernels.h"
#include "tests/common/stand_ins.h"

TestSuite(doctor, .init = stand_ins_open, .fini = fixture_leave_scratch);

/* Requires just one problem, in the JSON and at the end of the text. */
static void expect_problem(const char *what, const char *fix)
{
    g_auto(ProcessResult) result = fixture_diffkern(2, "doctor --json");
    g_autoptr(json_t) checkup = fixture_json(&result);
    json_t *problems = json_object_get(checkup, "problems");
    cr_assert_eq(json_array_size(problems), 1, "%s", fixture_stdout(&result));
    json_t *problem = json_array_get(problems, 0);
    assert_contains(kernels_text(problem, "what"), what);
    assert_contains(kernels_text(problem, "fix"), fix);

    g_auto(ProcessResult) text = fixture_diffkern(2, "doctor");
    g_autofree char *ending = g_strdup_printf(
        "Problem: %s\n  Fix: %s\n", kernels_text(problem, "what"), kernels_text(problem, "fix"));
    cr_assert(g_str_has_suffix(fixture_stdout(&text), ending), "%s", fixture_stdout(&text));
}

static void expect_broken_driver(const char *what, const char *fix)
{
    g_auto(ProcessResult) result = fixture_diffkern(2, "doctor --json");
    g_autoptr(json_t) checkup = fixture_json(&result);
    json_t *problem = json_array_get(json_object_get(checkup, "problems"), 0);
    cr_assert(json_is_null(json_object_get(checkup, "gpu")));
    assert_contains(kernels_text(problem, "what"), what);
    assert_contains(kernels_text(problem, "fix"), fix);
    kernels_write_ptx("inc");
    expect_diffkern(2, "run inc --on gpu", what);
}

Test(doctor, a_sound_gpu_node_runs_each_assembler)
{
    kernels_use_stand_in_gpu();
    stand_in_ptxas("tools/ptxas", "12.4.131", "8.4");
    g_auto(ProcessResult) result = fixture_diffkern(0, "doctor --json");
    g_autoptr(json_t) checkup = fixture_json(&result);
    cr_assert_str_eq(kernels_text(json_object_get(checkup, "gpu"), "arch"), "sm_86");
    cr_assert_eq(kernels_count(checkup, "trials", "result", "pass"), 2);
    cr_assert_eq(kernels_count(checkup, "trials", "tool", "ptxas@12.4.131"), 1);
    cr_assert_eq(kernels_count(checkup, "trials", "tool", "driver"), 1);
    expect_diffkern(0, "doctor", "No problems were found.");
}

Test(doctor, a_wrong_result_is_a_problem)
{
    kernels_use_stand_in_gpu();
    g_setenv("STAND_IN_MODE", "wrong", TRUE);
    expect_problem("driver fails on a small PTX kernel (mismatch)", "nvidia-smi");
}

Test(doctor, a_driver_too_old_for_the_toolkit_gives_both_versions)
{
    kernels_use_stand_in_gpu();
    stand_in_ptxas("tools/ptxas", "13.0.88", "9.0");
    g_setenv("STAND_IN_MODE", "refuses-cubins", TRUE);
    expect_problem("the driver is too old for ptxas@13.0.88: it runs up to CUDA 12.4, and that is "
                   "CUDA 13.0",
                   "install ptxas@12.4");
    kernels_write_ptx("inc");
    g_auto(ProcessResult) run = fixture_diffkern(3, "run inc --on gpu");
    assert_contains(fixture_stdout(&run), "too old for this ptxas: it runs up to CUDA 12.4");
    assert_contains(fixture_stdout(&run), "13.0.88");
}

Test(doctor, no_driver_is_only_a_note)
{
    g_auto(ProcessResult) result = fixture_diffkern(2, "doctor");
    if (!strstr(fixture_stdout(&result), "Driver:  none"))
        cr_skip_test("this machine has a driver");
    assert_contains(fixture_stdout(&result), "Note: no NVIDIA driver is installed");
    expect_problem("there is no clang or NVRTC", "diffkern toolchain install llvm nvrtc");
    kernels_write_ptx("inc");
    expect_diffkern(2, "run inc --on gpu", "no NVIDIA driver is installed");
}

Test(doctor, no_visible_device)
{
    kernels_use_stand_in_gpu();
    g_setenv("STAND_IN_INIT", "100", TRUE);
    g_unsetenv("CUDA_VISIBLE_DEVICES");
    expect_broken_driver("the NVIDIA driver is installed, but no GPU is visible", "nvidia-smi");
    g_setenv("CUDA_VISIBLE_DEVICES", "7 ", TRUE);
    expect_broken_driver("CUDA_VISIBLE_DEVICES is '7 '", "unset it");
}

Test(doctor, a_stub_driver)
{
    kernels_use_stand_in_gpu();
    g_setenv("STAND_IN_INIT", "34", TRUE);
    expect_broken_driver("libcuda.so.1 is a stub", "LD_LIBRARY_PATH");
}

Test(doctor, a_32_bit_or_broken_driver)
{
    kernels_use_stand_in_gpu();
    fixture_write("libcuda.so.1", "cut short");
    expect_broken_driver("is broken", "reinstall the NVIDIA driver");
    stand_in_library("libcuda.so.1", "int anything;");
    expect_broken_driver("undefined symbol: cuInit", "reinstall the NVIDIA driver");
    stand_in_library("libcuda.so.1",
                     "__attribute__((constructor)) void start(void) { __builtin_trap(); }");
    expect_broken_driver("was killed by SIGILL as it started", "nvidia-smi");
    /* The loader passes over a 32-bit library if there is another. */
    if (g_file_test("/sys/module/nvidia", G_FILE_TEST_EXISTS))
        return;
    stand_in_32_bit_library("libcuda.so.1");
    expect_broken_driver("a 32-bit library", "LD_LIBRARY_PATH");
}

Test(doctor, a_variable_that_points_nowhere_is_quoted)
{
    kernels_use_stand_in_gpu();
    g_setenv("DIFFKERN_TOOLCHAINS", "tools ", TRUE);
    expect_problem("tools ', which does not exist (note the white space",
                   "unset DIFFKERN_TOOLCHAINS");
}

Test(doctor, a_rejected_candidate_is_listed_under_its_place)
{
    kernels_use_stand_in_gpu();
    stand_in_32_bit_library("tools/libnvrtc.so.12");
    expect_problem("32-bit", "toolchain install nvrtc");
    expect_diffkern(2, "doctor", "    rejected /");
}

Test(doctor, a_compiler_that_answers_probes_but_crashes)
{
    kernels_use_stand_in_gpu();
    stand_in_clang("tools/bin/clang", "19.1.7");
    stand_in_toolkit("tools", 13000);
    expect_problem("llvm@19.1.7 fails on a small CUDA kernel (compiler-crash)", "tools/bin/clang");
}

Test(doctor, a_missing_c_compiler)
{
    kernels_use_stand_in_gpu();
    g_setenv("CC", "gcc-0", TRUE);
    expect_problem("$CC names 'gcc-0'", "install gcc");
}

TestSuite(doctor_here, .init = fixture_enter_scratch, .fini = fixture_leave_scratch);

Test(doctor_here, real_tools_pass_and_a_missing_cuda_home_is_named)
{
    kernels_require_frontends("llvm@14,llvm@19,nvrtc");
    if (g_getenv("DIFFKERN_TOOLCHAINS"))
        cr_skip_test("DIFFKERN_TOOLCHAINS hides CUDA_HOME");
    g_setenv("CUDA_HOME", "/nonexistent/cuda ", TRUE);
    g_auto(ProcessResult) result = fixture_diffkern(2, "doctor --json");
    g_autoptr(json_t) checkup = fixture_json(&result);
    cr_assert_eq(kernels_count(checkup, "problems", "what",
                               "$CUDA_HOME names '/nonexistent/cuda ', which does not exist"),
                 1);
    cr_assert_geq(kernels_count(checkup, "trials", "result", "pass"), 5, "%s",
                  fixture_stdout(&result));
}
