/* A run as text, JSON, JUnit and Markdown. */
#include "reports/json.h"
#include "reports/junit.h"
#include "reports/markdown.h"
#include "reports/text.h"
#include "tests/common/fixture.h"
#include "tests/common/sample_run.h"

TestSuite(outputs, .init = fixture_enter_scratch, .fini = fixture_leave_scratch);

/* It has a cell of every kind. */
static RunRecord *mixed_run(void)
{
    RunRecord *run = sample_night(VERDICT_MISMATCH, VERDICT_UNSUPPORTED);
    sample_cell(run, "saxpy", "frontend=llvm@14.0.6", VERDICT_NOT_RUN);
    sample_cell(run, "saxpy", "opt=0", VERDICT_PASS)->flags = CELL_CONTROL;
    sample_cell(run, "saxpy", "on=- seed=- ptxas=12.0.76", VERDICT_NOT_RUN)->cubin.low = 1;
    sample_cell(run, "saxpy", "on=- seed=- ptxas=12.4.131", VERDICT_NOT_RUN)->cubin.low = 1;
    sample_cell(run, "saxpy", "on=- seed=- ptxas=13.0.88", VERDICT_NOT_RUN)->cubin.low = 2;
    sample_cell(run, SAMPLE_HOSTILE "\xff\n# x", "", VERDICT_COMPILE_ERROR);
    return sample_save(run);
}

Test(outputs, text_puts_findings_first_and_says_what_was_not_run)
{
    g_autoptr(RunRecord) run = mixed_run();
    g_autofree char *text = text_of_run(run, &(TextOptions){.db = "my runs.db", .width = 200});
    cr_assert(
        g_str_has_prefix(text, "Finding 1, rotate: mismatch in out, blame frontend (llvm) [new]"));
    assert_contains(text, "diffkern show 1 --db 'my runs.db'");
    assert_contains(text, "1 not-run  saxpy: llvm@14.0.6\n    why it is not-run");
    assert_contains(text, "2 cubins were built but not run");
    assert_contains(text, "No cell was checked for: </script>");
    assert_lacks(text, "\033");
    cr_assert(g_utf8_validate(text, -1, nullptr));
    g_autofree char *coloured = text_of_run(run, &(TextOptions){.colour = true});
    assert_contains(coloured, "\033[32mpass\033[0m");
    assert_lacks(coloured, "\033[2J");
}

Test(outputs, a_small_grid_shows_every_cell)
{
    g_autoptr(RunRecord) run = sample_run_new();
    sample_cell(run, "k", "frontend=llvm@9.0.1 opt=0", VERDICT_PASS);
    sample_cell(run, "k", "frontend=llvm@9.0.1", VERDICT_RACE);
    sample_cell(run, "k", "", VERDICT_PASS);
    g_autofree char *text = text_of_run(run, &(TextOptions){});
    assert_contains(text, "          llvm   llvm\n"
                          "          9.0.1  19.1.7\n"
                          "k  opt 0  pass   -\n"
                          "   opt 3  race   pass\n");
}

Test(outputs, an_axis_that_a_kernel_lacks_makes_no_label)
{
    g_autoptr(RunRecord) run = sample_run_new();
    sample_cell(run, "cuda", "", VERDICT_PASS);
    sample_cell(run, "ir", "bounds=-", VERDICT_PASS);
    g_autofree char *text = text_of_run(run, &(TextOptions){});
    assert_contains(text, "cuda  pass\nir    pass\n");
}

Test(outputs, a_large_grid_keeps_the_axes_that_matter)
{
    g_autoptr(RunRecord) run = sample_run_new();
    for (int i = 0; i < 20 * 14 * 16; i++) {
        int llvm = 10 + i / 16 % 14, opt = i % 4;
        g_autofree char *kernel = g_strdup_printf("kernel%d", i / (14 * 16));
        g_autofree char *settings =
            g_strdup_printf("frontend=llvm@%d.0.1 opt=%d seed=%d", llvm, opt, i / 4 % 4);
        bool is_wrong = i < 14 * 16 && llvm == 23 && opt == 3;
        sample_cell(run, kernel, settings, is_wrong ? VERDICT_MISMATCH : VERDICT_PASS);
    }
    g_autofree char *text = text_of_run(run, &(TextOptions){.width = 80});
    assert_contains(text, "19 kernels pass in every supported cell");
    assert_contains(text, "kernel0  opt 0  pass");
    assert_contains(text, "pass    mismatch\n");
    g_auto(GStrv) lines = g_strsplit(text, "\n", 0);
    cr_assert_lt(g_strv_length(lines), 32);
    for (char **line = lines; *line; line++)
        cr_assert_leq(strlen(*line), 80, "%s", *line);
}

Test(outputs, json_keeps_controls_and_builds_out_of_the_cells)
{
    g_autoptr(RunRecord) run = mixed_run();
    g_autoptr(json_t) json = sample_json(run);
    cr_assert_eq(json_array_size(json_object_get(json, "cells")), 6);
    cr_assert_eq(json_array_size(json_object_get(json, "controls")), 1);
    int opt, built;
    const char *seed, *blame, *bits;
    cr_assert_eq(json_unpack(json, "{s[{sisssn}]s[{sss{s[{ss}]}}]si}", "cells", "opt", &opt, "seed",
                             &seed, "ptxas_opt", "findings", "blame", &blame, "mismatch", "first",
                             "actual_bits", &bits, "cubins_built_not_run", &built),
                 0);
    cr_assert(opt == 3 && built == 2);
    cr_assert_str_eq(seed, "1");
    cr_assert_str_eq(blame, "frontend");
    cr_assert_str_eq(bits, "0xbfc00000");
}

Test(outputs, junit_excuses_only_known_findings)
{
    g_autoptr(RunRecord) run = mixed_run();
    g_autofree char *news = junit_of_run(run, true);
    assert_contains(news, "<testsuites name=\"diffkern\" tests=\"7\" failures=\"1\" errors=\"2\"");
    ((FindingRecord *)run->findings->pdata[0])->state = FINDING_KNOWN;
    g_autofree char *strict = junit_of_run(run, false);
    g_autofree char *excused = junit_of_run(run, true);
    assert_contains(strict, "<failure type=\"mismatch\"");
    assert_lacks(excused, "<failure");
}

Test(outputs, junit_of_an_unfinished_run_is_not_green)
{
    g_autoptr(RunRecord) run = sample_night(VERDICT_PASS, VERDICT_PASS);
    run->finished = false;
    g_autofree char *xml = junit_of_run(run, true);
    assert_contains(xml, "<testsuites name=\"diffkern\" tests=\"5\" failures=\"0\" errors=\"1\"");
}

Test(outputs, junit_validates)
{
    g_autofree char *xmllint = g_find_program_in_path("xmllint");
    if (!xmllint)
        cr_skip_test("xmllint is missing");
    g_autoptr(RunRecord) run = mixed_run();
    g_auto(ProcessResult) report = fixture_diffkern(0, "report --junit run.xml");
    g_autofree char *schema = fixture_source_path("tests/reports/data/junit.xsd");
    const char *argv[] = {xmllint, "--nonet", "--noout", "--schema", schema, "run.xml", nullptr};
    g_auto(ProcessResult) result = {};
    cr_assert(process_run(&(ProcessSpec){.argv = argv, .timeout_ms = 60000}, &result, nullptr));
    cr_assert(process_succeeded(&result), "%s", result.log);
}

Test(outputs, markdown_makes_no_markup_of_users_text)
{
    g_autoptr(RunRecord) run = mixed_run();
    FindingRecord *finding = run->findings->pdata[0];
    finding->link = g_strdup("a``b\n# c");
    g_autofree char *text = markdown_of_run(run);
    assert_contains(text, "### New findings");
    assert_contains(text, "- Link: ``` a``b # c ```\n");
    assert_contains(text, "&#60;/script&#62;");
    assert_contains(text, "\\`a\\` \\[b\\](c)");
    assert_lacks(text, "<");
    assert_lacks(text, "\n# ");
}
