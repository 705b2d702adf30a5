/* The GPU worker and GPU cells, on a stand-in driver; and one run on a real GPU, if there is one.
 */
#include "harness/gpu/gpu.h"
#include "reports/json.h"
#include "tests/common/kernels.h"

static void set_up(void)
{
    fixture_enter_scratch();
    kernels_write_ptx("inc");
}

TestSuite(gpu, .init = set_up, .fini = fixture_leave_scratch);

/* Two GPU cells, at JIT levels 0 and 3, of which `mode` strikes `level` (null is both). */
static json_t *run_with(const char *mode, const char *level, int status, const char *flags)
{
    kernels_use_stand_in_gpu();
    g_setenv("STAND_IN_MODE", mode, TRUE);
    if (level)
        g_setenv("STAND_IN_LEVEL", level, TRUE);
    g_auto(ProcessResult) result =
        fixture_diffkern(status, "run inc --ptxas driver --json %s", flags);
    return fixture_json(&result);
}

static void assert_driver_saw(const char *expected)
{
    g_autofree char *log = nullptr;
    cr_assert(g_file_get_contents("stand-in.log", &log, nullptr, nullptr));
    cr_assert_str_eq(log, expected);
}

static const char *detail_of(const json_t *run, const char *verdict)
{
    const json_t *cells = json_object_get(run, "cells");
    for (size_t i = 0; i < json_array_size(cells); i++) {
        if (strcmp(kernels_text(json_array_get(cells, i), "verdict"), verdict) == 0)
            return kernels_text(json_array_get(cells, i), "detail");
    }
    return "";
}

Test(gpu, one_context_serves_the_run_and_gives_the_arch)
{
    g_autoptr(json_t) run = run_with("", nullptr, 0, "--seeds 2");
    cr_assert_eq(kernels_count(run, "cells", "on", "gpu"), 4);
    cr_assert_eq(kernels_count(run, "cells", "arch", "sm_86"), 6);
    assert_driver_saw("cllll");
}

Test(gpu, the_jit_has_a_cache_that_lasts_for_one_run)
{
    g_setenv("CUDA_CACHE_PATH", ".", TRUE);
    json_decref(run_with("shows-cache", "3", 0, ""));
    g_autofree char *folder = g_file_read_link("cache", nullptr);
    cr_assert_not_null(folder);
    cr_assert_not(g_file_test(folder, G_FILE_TEST_EXISTS), "%s is still there", folder);
}

Test(gpu, a_result_that_depends_on_the_assembler_blames_it)
{
    g_autoptr(json_t) run = run_with("wrong", "3", 1, "--on gpu --ptxas-opt 3");
    json_t *finding = kernels_only_finding(run, "mismatch", "assembler");
    assert_contains(kernels_text(finding, "summary"), "at --ptxas-opt 3, right at --ptxas-opt 0");
    cr_assert_eq(kernels_count(run, "controls", "on", "emu"), 1);
}

Test(gpu, wrong_under_every_setting_accuses_nobody)
{
    g_autoptr(json_t) run = run_with("wrong", nullptr, 1, "");
    json_t *finding = kernels_only_finding(run, "mismatch", "unknown");
    assert_contains(kernels_text(finding, "experiment"), "toolchain install ptxas");
}

Test(gpu, repeat_finds_a_rare_failure_and_gives_its_rate)
{
    g_autoptr(json_t) run = run_with("rarely-wrong", nullptr, 1, "--ptxas-opt 3 --repeat 50");
    kernels_only_finding(run, "flaky", "unknown");
    assert_contains(detail_of(run, "flaky"), "wrong in 5 of 50 launches");
}

Test(gpu, a_fault_costs_only_its_own_cell)
{
    g_autoptr(json_t) run = run_with("fault", "3", 1, "--seeds 3");
    kernels_only_finding(run, "fault", "assembler");
    cr_assert_eq(kernels_count(run, "cells", "verdict", "fault"), 3);
    cr_assert_eq(kernels_count(run, "cells", "verdict", "pass"), 6);
}

Test(gpu, a_hang_costs_only_its_own_cell)
{
    g_autoptr(json_t) run = run_with("hang", "3", 1, "--timeout 3");
    kernels_only_finding(run, "hang", "assembler");
    cr_assert_eq(kernels_count(run, "cells", "verdict", "pass"), 2);
}

Test(gpu, a_guard_zone_catches_a_write_past_the_end)
{
    g_autoptr(json_t) run = run_with("overrun", "3", 1, "");
    assert_contains(detail_of(run, "fault"), "8 bytes past the end of out");
}

Test(gpu, a_killed_worker_is_replaced_and_changes_no_verdict)
{
    g_autoptr(json_t) run = run_with("dies-once", nullptr, 0, "");
    cr_assert_eq(kernels_count(run, "cells", "verdict", "pass"), 3);
    assert_driver_saw("clcll");
}

Test(gpu, a_crash_of_the_jit_is_the_assemblers)
{
    g_autoptr(json_t) run = run_with("jit-crash", "3", 1, "");
    kernels_only_finding(run, "compiler-crash", "assembler");
}

Test(gpu, an_old_driver_is_unsupported_and_never_green)
{
    g_autoptr(json_t) run = run_with("too-new", nullptr, 3, "--on gpu");
    assert_contains(detail_of(run, "unsupported"), "runs up to CUDA 12.4");
}

Test(gpu, a_missing_gpu_is_an_error_only_when_named)
{
    kernels_use_stand_in_gpu();
    g_setenv("STAND_IN_INIT", "100", TRUE);
    g_auto(ProcessResult) named = fixture_diffkern(2, "run inc --on gpu");
    assert_contains(named.log, "no GPU is visible");
    g_auto(ProcessResult) nightly = fixture_diffkern(2, "run inc --matrix nightly");
    g_auto(ProcessResult) by_default = fixture_diffkern(0, "run inc");
    assert_contains(by_default.log, "running without a GPU");
}

Test(gpu, every_gpu_of_a_node_takes_launches)
{
    g_setenv("STAND_IN_DEVICES", "2", TRUE);
    g_autoptr(json_t) run = run_with("waits-for-peer", nullptr, 0, "--on gpu --timeout 20 -j 2");
    cr_assert_eq(kernels_count(run, "cells", "verdict", "pass"), 2);
}

static bool has_real_gpu(void)
{
    g_autoptr(Gpu) gpu = gpu_open();
    return gpu_info(gpu, nullptr) != nullptr;
}

Test(gpu, a_real_gpu_runs_the_plaquette)
{
    if (!has_real_gpu())
        cr_skip_test("there is no GPU");
    g_auto(ProcessResult) result = fixture_diffkern(0, "run lattice_plaq --on gpu --opt 3 --json");
    g_autoptr(json_t) run = fixture_json(&result);
    cr_assert_gt(kernels_count(run, "cells", "verdict", "pass"), 0);
}
