/* `diffkern pack`, and running what it wrote with no compiler in reach. */
#include "reports/json.h"
#include "support/files.h"
#include "tests/common/kernels.h"

TestSuite(bundle, .init = fixture_enter_scratch, .fini = fixture_leave_scratch);

static void hide_compilers(void)
{
    g_autofree char *here = g_get_current_dir();
    g_setenv("DIFFKERN_TOOLCHAINS", here, TRUE);
}

Test(bundle, carries_the_controls_that_blame_needs)
{
    kernels_require_frontends("llvm@14,llvm@19");
    g_auto(ProcessResult) packed =
        fixture_diffkern(0, "pack mul_rn_fused --frontend llvm@14 --opt 3 --bounds off -o b");
    hide_compilers();
    g_setenv("PATH", "/nonexistent", TRUE);
    g_auto(ProcessResult) result = fixture_diffkern(1, "run b --on emu --json");
    g_autoptr(json_t) run = fixture_json(&result);
    const char *evidence =
        kernels_text(kernels_only_finding(run, "mismatch", "frontend"), "evidence");
    assert_contains(evidence, "found no undefined behaviour");
    assert_contains(evidence, "does not cure it");
}

Test(bundle, runs_its_cubins_on_a_gpu_without_the_reference)
{
    kernels_write_ptx("inc");
    g_auto(ProcessResult) packed = fixture_diffkern(0, "pack inc --seeds 2 --arch sm_86 -o b");
    files_remove_tree("inc");
    hide_compilers();
    kernels_use_stand_in_gpu();
    g_auto(ProcessResult) result = fixture_diffkern(0, "run b --json");
    g_autoptr(json_t) run = fixture_json(&result);
    cr_assert_geq(kernels_count(run, "cells", "on", "gpu"), 4);
    g_auto(ProcessResult) refused = fixture_diffkern(2, "run b --seed 9");
    assert_contains(refused.log, "among those packed (1,2)");
}

Test(bundle, builds_only_regenerates_data_but_refuses_another_source)
{
    kernels_require_frontends("llvm@19");
    kernels_write("mine", "out[t] = in[t] + 1;");
    g_auto(ProcessResult) packed =
        fixture_diffkern(0, "pack mine --frontend llvm@19 --ptxas none --builds-only -o b");
    hide_compilers();
    cr_assert_eq(rename("mine", "moved"), 0);
    g_auto(ProcessResult) alone = fixture_diffkern(2, "run b");
    assert_contains(alone.log, "--builds b");
    g_auto(ProcessResult) result = fixture_diffkern(0, "run moved --builds b --on emu --seed 77");
    kernels_write("mine", "out[t] = in[t] + 2;");
    g_auto(ProcessResult) stale = fixture_diffkern(2, "run mine --builds b --on emu");
    assert_contains(stale.log, "another source");
}

Test(bundle, damage_is_refused_and_other_files_are_not_overwritten)
{
    kernels_write_ptx("inc");
    g_auto(ProcessResult) packed = fixture_diffkern(0, "pack inc --ptxas none -o b");
    g_autofree char *content = nullptr;
    size_t size;
    cr_assert(g_file_get_contents("b", &content, &size, nullptr));
    content[size / 2] ^= 1;
    cr_assert(g_file_set_contents("b", content, size, nullptr));
    g_auto(ProcessResult) result = fixture_diffkern(2, "run b");
    assert_contains(result.log, "b: the compressed data is damaged");
    g_auto(ProcessResult) refused = fixture_diffkern(2, "pack inc -o inc/ref.c");
    assert_contains(refused.log, "not a bundle");
}
