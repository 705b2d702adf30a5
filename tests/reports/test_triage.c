/* The states of findings over runs, and the triage file. */
#include "reports/json.h"
#include "reports/triage.h"
#include "support/files.h"
#include "tests/common/fixture.h"
#include "tests/common/sample_run.h"

TestSuite(triage, .init = fixture_enter_scratch, .fini = fixture_leave_scratch);

static void assert_state(const char *expected)
{
    g_auto(ProcessResult) list = fixture_diffkern(0, "list --json");
    g_autoptr(json_t) json = fixture_json(&list);
    const char *state = nullptr;
    cr_assert_eq(json_unpack(json, "{s[{ss}!]}", "findings", "state", &state), 0);
    cr_assert_str_eq(state, expected);
}

static void mark(const char *flags)
{
    g_auto(ProcessResult) triage = fixture_diffkern(0, "triage 1 %s", flags);
}

Test(triage, a_finding_is_new_known_fixed_and_back_again)
{
    sample_save_night(VERDICT_MISMATCH, VERDICT_PASS);
    assert_state("new");
    mark("");
    sample_save_night(VERDICT_MISMATCH, VERDICT_PASS);
    assert_state("known");
    g_autoptr(RunRecord) fix = sample_save(sample_night(VERDICT_PASS, VERDICT_PASS));
    cr_assert_eq(fix->fixed->len, 1);
    assert_state("fixed");
    g_autoptr(RunRecord) quiet = sample_save(sample_night(VERDICT_PASS, VERDICT_PASS));
    cr_assert_eq(quiet->fixed->len, 0);
    for (int night = 0; night < 2; night++) {
        sample_save_night(VERDICT_MISMATCH, VERDICT_PASS);
        assert_state("back-again");
    }
    mark("");
    assert_state("known");
    mark("--forget");
    assert_state("back-again");
}

Test(triage, only_passing_again_fixes)
{
    sample_save_night(VERDICT_MISMATCH, VERDICT_MISMATCH);
    sample_save_night(VERDICT_MISMATCH, VERDICT_NOT_RUN);
    sample_save_night(VERDICT_PASS, VERDICT_UNSUPPORTED);
    sample_save_night(VERDICT_PASS, VERDICT_COMPILE_ERROR);
    g_autoptr(RunRecord) other_seed = sample_run_new();
    sample_cell(other_seed, "rotate", "frontend=llvm@16.0.6 seed=2", VERDICT_PASS);
    sample_save(other_seed);
    assert_state("new");
    sample_save_night(VERDICT_NOT_RUN, VERDICT_PASS);
    assert_state("fixed");
}

Test(triage, a_cubin_that_builds_again_fixes_an_assembler_crash)
{
    const char *settings = "on=- seed=- ptxas=13.2.0";
    g_autoptr(RunRecord) crash = sample_run_new();
    sample_cell(crash, "k", settings, VERDICT_COMPILER_CRASH);
    sample_finding(crash, "k");
    sample_save(crash);
    for (uint64_t built = 0; built < 2; built++) {
        g_autoptr(RunRecord) run = sample_run_new();
        sample_cell(run, "k", settings, VERDICT_NOT_RUN)->cubin.low = built;
        sample_save(run);
        assert_state(built ? "fixed" : "new");
    }
}

Test(triage, a_failure_under_another_version_is_new)
{
    sample_save_night(VERDICT_MISMATCH, VERDICT_PASS);
    mark("");
    sample_save_night(VERDICT_MISMATCH, VERDICT_MISMATCH);
    assert_state("new");
    g_auto(ProcessResult) show = fixture_diffkern(0, "show 1");
    assert_contains(fixture_stdout(&show), "[new under frontend llvm@16.0.6]");
    /* A narrower rerun does not hide what is still outstanding. */
    sample_save_night(VERDICT_MISMATCH, VERDICT_NOT_RUN);
    assert_state("new");
    mark("");
    sample_save_night(VERDICT_MISMATCH, VERDICT_MISMATCH);
    assert_state("known");
}

Test(triage, keeps_comments_and_any_note)
{
    g_autoptr(RunRecord) run = sample_run_new();
    sample_cell(run, "scan<float, 3> [é]", "", VERDICT_RACE);
    const FindingRecord *finding = sample_finding(run, "scan<float, 3> [é]");
    sample_save(run);
    fixture_write(TRIAGE_DEFAULT_FILE, "# Ours.\n");
    mark("--note ' two\n[lines] = \\n é' --link https://example.org/1");
    mark("");
    g_autoptr(Triage) triage = triage_load(nullptr, nullptr);
    triage_apply(triage, run->findings);
    cr_assert_eq(finding->state, FINDING_KNOWN);
    cr_assert_str_eq(finding->note, " two\n[lines] = \\n é");
    cr_assert_str_eq(finding->link, "https://example.org/1");
    g_autofree char *text = files_read_text(TRIAGE_DEFAULT_FILE, SIZE_MAX, nullptr);
    assert_contains(text, "# Ours.");
}

Test(triage, reads_a_file_written_by_hand)
{
    sample_save_night(VERDICT_MISMATCH, VERDICT_MISMATCH);
    fixture_write(TRIAGE_DEFAULT_FILE, "\xef\xbb\xbf[rotate frontend llvm mismatch out]\r\n\r\n"
                                       "frontend = *\r\nopt = 0 , 3 \r\n");
    assert_state("known");
    fixture_write(TRIAGE_DEFAULT_FILE, "[rotate frontend llvm mismatch out]\nopt = 0\n");
    assert_state("new");
}

Test(triage, refuses_a_bad_file_and_leaves_it)
{
    static const char *const cases[][2] = {
        {"[rotate frontend llvm mismatch out]\nfrontent = x\n", "did you mean 'frontend'"},
        {"[rotate frontend llvm mismach out]\n", "did you mean 'mismatch'"},
        {"[rotate frontend llvm mismatch out]\ndate = today\n", "expected a date"},
        {"[rotate]\n", "expected [KERNEL"},
        {"<<<<<<< HEAD\n", "known.ini"},
    };
    sample_save_night(VERDICT_MISMATCH, VERDICT_PASS);
    g_auto(ProcessResult) missing = fixture_diffkern(2, "list --triage known.ini");
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        fixture_write("known.ini", cases[i][0]);
        g_auto(ProcessResult) result = fixture_diffkern(2, "triage 1 --triage known.ini");
        assert_contains(result.log, cases[i][1]);
        g_autofree char *text = files_read_text("known.ini", SIZE_MAX, nullptr);
        cr_assert_str_eq(text, cases[i][0]);
    }
}
