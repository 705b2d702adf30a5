/* `diffkern compare`. */
#include "reports/json.h"
#include "tests/common/fixture.h"
#include "tests/common/sample_run.h"

TestSuite(comparison, .init = fixture_enter_scratch, .fini = fixture_leave_scratch);

static void save_machine(const char *cpu, const char *gpu, const char *settings, Verdict verdict)
{
    g_autoptr(RunRecord) run = sample_run_new();
    run_record_set_environment(run, "host", gpu);
    run_record_set_environment(run, "cpu", cpu);
    run_record_set_environment(run, "gpu", gpu);
    sample_cell(run, "plaq", settings, verdict);
    sample_cell(run, "saxpy", settings, VERDICT_PASS);
    sample_save(run);
}

Test(comparison, blames_none_of_several_differences)
{
    save_machine("Zen 2", "A100", "on=gpu arch=sm_80", VERDICT_PASS);
    cr_assert_eq(rename("diffkern.db", "a100.db"), 0);
    save_machine("Skylake", "V100", "on=gpu arch=sm_70", VERDICT_MISMATCH);
    g_auto(ProcessResult) result = fixture_diffkern(0, "compare a100.db:1 latest");
    const char *text = fixture_stdout(&result);
    assert_contains(text, "3 things differ at once: arch, cpu, gpu.");
    assert_contains(text, "1 differ, 1 agree");
    assert_contains(text, "diffkern pack plaq --frontend llvm@19.1.7");
    assert_contains(text, "--arch sm_80,sm_70");
}

Test(comparison, pairs_a_release_with_the_one_that_replaced_it)
{
    save_machine("Zen 2", "A100", "frontend=llvm@14.0.6", VERDICT_PASS);
    save_machine("Zen 2", "A100", "frontend=llvm@15.0.7", VERDICT_RACE);
    save_machine("Zen 2", "A100", "frontend=nvrtc@13.0", VERDICT_RACE);
    g_auto(ProcessResult) upgrade = fixture_diffkern(0, "compare 1 2");
    assert_contains(fixture_stdout(&upgrade), "could explain the change: frontend.");
    g_auto(ProcessResult) apart = fixture_diffkern(0, "compare 1 3");
    assert_contains(fixture_stdout(&apart), "no cell in common");
}

Test(comparison, admits_that_nothing_explains_a_change)
{
    sample_save_night(VERDICT_PASS, VERDICT_PASS);
    sample_save_night(VERDICT_MISMATCH, VERDICT_PASS);
    g_auto(ProcessResult) result = fixture_diffkern(0, "compare 1 2 --json");
    g_autoptr(json_t) json = fixture_json(&result);
    cr_assert_eq(json_array_size(json_object_get(json, "changes")), 1);
    assert_contains(json_string_value(json_object_get(json, "conclusion")),
                    "Nothing that is recorded");
    g_auto(ProcessResult) missing = fixture_diffkern(2, "compare 1 9");
    assert_contains(missing.log, "there is no run 9");
}

Test(comparison, names_the_failures_that_only_one_run_has)
{
    sample_save_night(VERDICT_PASS, VERDICT_PASS);
    g_autoptr(RunRecord) wider = sample_night(VERDICT_PASS, VERDICT_PASS);
    sample_cell(wider, "rotate", "frontend=llvm@23.1.0", VERDICT_RACE);
    sample_cell(wider, "saxpy", "frontend=llvm@23.1.0", VERDICT_PASS);
    sample_save(wider);
    g_auto(ProcessResult) result = fixture_diffkern(0, "compare previous latest");
    assert_contains(fixture_stdout(&result), "only in run 2: 2 (rotate, saxpy: llvm@23.1.0).\n"
                                             "    Of those, failing: 1 (rotate: llvm@23.1.0).\n");
    assert_contains(fixture_stdout(&result), "but 1 failing cell is in only one run");
}
