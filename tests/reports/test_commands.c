/* `list`, `show`, `diff` and the files of `report`, on made-up runs. */
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "support/files.h"
#include "tests/common/fixture.h"
#include "tests/common/sample_run.h"

TestSuite(results, .init = fixture_enter_scratch, .fini = fixture_leave_scratch);

static void attach(const char *name, const char *text)
{
    g_autoptr(Store) store = store_open("diffkern.db", STORE_WRITE, nullptr);
    g_autoptr(GBytes) content = sample_bytes(text);
    cr_assert(store_attach(store, 1, name, content, nullptr));
}

Test(results, show_has_the_values_the_diffs_and_the_attachments)
{
    sample_save_night(VERDICT_MISMATCH, VERDICT_PASS);
    attach("bisect.txt", "The first bad pass is InstCombine.\n");
    attach("pass.before.ll", "%1 = fmul float %a, %b\n");
    attach("pass.after.ll", "%1 = fmul contract float %a, %b\n");
    attach("reduced.ptx", "trap;\n");
    attach("trial", "not for people");
    g_auto(ProcessResult) show = fixture_diffkern(0, "show 1");
    const char *text = fixture_stdout(&show);
    assert_contains(text, "5      1.5       0x3fc00000  -1.5         0xbfc00000  1e-07\n");
    assert_contains(text, "not written");
    assert_contains(text, "  // kernel.cu:2: x << (n & 63);\n- and.b32 %r2, %r1, 63;\n");
    assert_contains(text, "+ /*0000*/ IADD3 R1, R2, R3 ;\n");
    assert_contains(text, "bisect\n  The first bad pass is InstCombine.\n");
    assert_contains(text, "+ %1 = fmul contract float %a, %b\n");
    assert_contains(text, "reduced.ptx\n  trap;\n");
    assert_lacks(text, "not for people");
}

Test(results, show_quotes_the_lines_that_a_detail_names)
{
    g_autoptr(RunRecord) run = sample_run_new();
    CellRecord *cell = sample_cell(run, "k", "", VERDICT_RACE);
    g_free(cell->detail);
    cell->detail = g_strdup("at k.ptx:16 (kernel.cu:2), k.ptx:999 (kernel.cu:2) and other.h:1");
    sample_finding(run, "k");
    sample_save(run);
    g_auto(ProcessResult) show = fixture_diffkern(0, "show 1");
    assert_contains(fixture_stdout(&show), "Where\n"
                                           "  k.ptx:16     shl.b64 %rd7, %rd6, %r5;\n"
                                           "  kernel.cu:2  x << (n & 63);\n\n");
}

Test(results, diff_takes_a_finding_or_two_cells)
{
    sample_save_night(VERDICT_MISMATCH, VERDICT_PASS);
    g_auto(ProcessResult) flow = fixture_diffkern(0, "diff 1 --flow");
    assert_contains(fixture_stdout(&flow), "- bar.sync 0;");
    assert_lacks(fixture_stdout(&flow), "and.b32");
    g_auto(ProcessResult) cells = fixture_diffkern(0, "diff 1 2 --json");
    assert_contains(fixture_stdout(&cells), "+ and.b32 %r2, %r1, 63;");
    g_auto(ProcessResult) same = fixture_diffkern(0, "diff 2 3 --ptx");
    assert_contains(fixture_stdout(&same), "the same in both");
}

Test(results, the_log_is_a_flag_away)
{
    g_autoptr(RunRecord) run = sample_run_new();
    sample_cell(run, "k", "", VERDICT_COMPILER_CRASH);
    sample_finding(run, "k");
    sample_save(run);
    g_auto(ProcessResult) log = fixture_diffkern(0, "show 1 --log");
    cr_assert(g_str_has_prefix(fixture_stdout(&log), "</script><img"));
    assert_lacks(fixture_stdout(&log), "\033");
    g_auto(ProcessResult) diff = fixture_diffkern(2, "diff 1");
    assert_contains(diff.log, "no passing cell");
}

Test(results, list_says_when_it_leaves_findings_out)
{
    g_autoptr(RunRecord) run = sample_run_new();
    for (int i = 0; i < 51; i++) {
        g_autofree char *kernel = g_strdup_printf("k%d", i);
        sample_cell(run, kernel, "", VERDICT_RACE);
        sample_finding(run, kernel);
    }
    sample_save(run);
    g_auto(ProcessResult) some = fixture_diffkern(0, "list");
    assert_contains(fixture_stdout(&some), "the first 50 of 51");
    /* The oldest is the only news. */
    g_autoptr(GString) others = g_string_new("");
    for (int id = 2; id <= 51; id++)
        g_string_append_printf(others, " %d", id);
    g_auto(ProcessResult) triage = fixture_diffkern(0, "triage%s", others->str);
    g_auto(ProcessResult) news = fixture_diffkern(0, "list");
    assert_contains(fixture_stdout(&news), "summary\n1   new ");
    g_auto(ProcessResult) all = fixture_diffkern(0, "list --all");
    assert_contains(fixture_stdout(&all), " k0 ");
    g_auto(ProcessResult) cells = fixture_diffkern(0, "list --cells");
    assert_contains(fixture_stdout(&cells), "51  k50     race     why it is race\n");
    g_auto(ProcessResult) runs = fixture_diffkern(0, "list --runs");
    assert_contains(fixture_stdout(&runs), "1    2001-09-09 01:46 UTC  51     0     0        51\n");
}

Test(results, bad_requests_say_what_is_wrong)
{
    static const char *const cases[][2] = {
        {"show 7", "there is no finding 7"},
        {"show first", "expected the number of a finding, found 'first'"},
        {"show 1 --log", "there is no log"},
        {"diff 1 99", "there is no cell 99"},
        {"diff 1 --sas", "did you mean '--sass'"},
        {"list --db other.db", "other.db: No such file"},
        {"triage 1 7", "there is no finding 7"},
        {"compare previous latest", "there is no previous run"},
        {"report", "expected -o DIR"},
        {"report --junit ./diffkern.db", "is the database"},
        {"merge other.db --markdown diffkern.db", "is the database"},
        {"gc --keep -1", "0 or more"},
    };
    sample_save_night(VERDICT_MISMATCH, VERDICT_PASS);
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_auto(ProcessResult) result = fixture_diffkern(2, "%s", cases[i][0]);
        assert_contains(result.log, cases[i][1]);
    }
    cr_assert_not(g_file_test("diffkern-triage.ini", G_FILE_TEST_EXISTS));
}

Test(results, report_replaces_only_its_own_files)
{
    sample_save_night(VERDICT_MISMATCH, VERDICT_PASS);
    fixture_write("mine/index.html", "mine");
    g_auto(ProcessResult) refused = fixture_diffkern(2, "report -o mine");
    g_autofree char *index = files_read_text("mine/index.html", SIZE_MAX, nullptr);
    cr_assert_str_eq(index, "mine");
    cr_assert_not(g_file_test("mine/report.css", G_FILE_TEST_EXISTS));

    fixture_write("site/finding-7.html", "mine");
    g_auto(ProcessResult) first = fixture_diffkern(0, "report -o site");
    cr_assert(g_file_test("site/finding-1.html", G_FILE_TEST_EXISTS));
    cr_assert_eq(rename("site/index.html", "site/finding-saved.html"), 0);
    cr_assert_eq(remove("diffkern.db"), 0);
    sample_save_night(VERDICT_PASS, VERDICT_PASS);
    g_auto(ProcessResult) second = fixture_diffkern(0, "report -o site");
    cr_assert_not(g_file_test("site/finding-1.html", G_FILE_TEST_EXISTS));
    cr_assert(g_file_test("site/finding-7.html", G_FILE_TEST_EXISTS));
    cr_assert(g_file_test("site/finding-saved.html", G_FILE_TEST_EXISTS));
}

Test(results, a_report_goes_through_a_pipe_and_leaves_it)
{
    sample_save_night(VERDICT_MISMATCH, VERDICT_PASS);
    cr_assert_eq(mkfifo("pipe", 0600), 0);
    int reader = open("pipe", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    cr_assert_geq(reader, 0);
    cr_assert_eq(symlink("/proc/self/fd/1", "out"), 0);
    g_auto(ProcessResult) report = fixture_diffkern(0, "report --junit pipe --markdown out");
    char start[6] = {};
    cr_assert_eq(read(reader, start, 5), 5);
    close(reader);
    cr_assert_str_eq(start, "<?xml");
    assert_contains(fixture_stdout(&report), "## diffkern run 1");
    cr_assert(g_file_test("out", G_FILE_TEST_IS_SYMLINK));
}

Test(results, a_database_is_not_merged_into_itself)
{
    sample_save_night(VERDICT_PASS, VERDICT_PASS);
    g_auto(ProcessResult) merge = fixture_diffkern(2, "merge ./diffkern.db");
    assert_contains(merge.log, "also the database to merge into");
}
