/* `diffkern report`: the HTML report, and a stored run as JUnit or Markdown. */
#include "harness/cli/command.h"
#include "harness/cli/results.h"
#include "reports/describe.h"
#include "reports/junit.h"
#include "reports/markdown.h"
#include "reports/site.h"
#include "support/error.h"

typedef struct {
    char *folder;
    char *run;
    char *junit;
    char *markdown;
} ReportOptions;

static bool write_site(Store *store, const SiteOptions *site, GError **error)
{
    unsigned findings;
    if (!site_write(store, site, &findings, error))
        return false;
    g_autofree char *index = g_build_filename(site->folder, "index.html", nullptr);
    fprintf(stderr, "Wrote %s, with %u finding%s.\n", index, findings, describe_plural(findings));
    return true;
}

static bool report(const ReportOptions *options, const ResultsOptions *results, GError **error)
{
    if (options->folder ? !*options->folder : !options->junit && !options->markdown)
        return error_set(error, DK_ERROR_INPUT,
                         "report: expected -o DIR, --junit FILE or --markdown FILE");
    if (!results_check_output("--junit", options->junit, results->db, error) ||
        !results_check_output("--markdown", options->markdown, results->db, error))
        return false;
    g_autoptr(Triage) triage = triage_load(results->triage, error);
    g_autoptr(Store) store = triage ? results_open(results, STORE_READ, error) : nullptr;
    g_autoptr(RunRecord) run = store ? results_load_run(store, options->run, error) : nullptr;
    if (!run)
        return false;
    triage_apply(triage, run->findings);
    triage_apply(triage, run->fixed);
    SiteOptions site = {options->folder, run, triage, results->db, results_source_lines};
    return (!options->folder || write_site(store, &site, error)) &&
           (!options->junit ||
            results_write_text(options->junit, junit_of_run(run, true), error)) &&
           (!options->markdown ||
            results_write_text(options->markdown, markdown_of_run(run), error));
}

static int run_report(char **argv, GError **error)
{
    g_auto(ResultsOptions) results = {};
    ReportOptions options = {};
    const GOptionEntry entries[] = {
        {"output", 'o', 0, G_OPTION_ARG_FILENAME, &options.folder, "Write the HTML report here",
         "DIR"},
        {"run", 0, 0, G_OPTION_ARG_STRING, &options.run, "The run to show (the latest)", "RUN"},
        {"junit", 0, 0, G_OPTION_ARG_FILENAME, &options.junit,
         "Write JUnit XML, in which known findings are skipped; - is standard output", "FILE"},
        {"markdown", 0, 0, G_OPTION_ARG_FILENAME, &options.markdown, "Write a Markdown summary",
         "FILE"},
        RESULTS_DB_OPTION(results),
        RESULTS_TRIAGE_OPTION(results),
        {},
    };
    g_auto(GStrv) operands = command_parse(&command_report, argv, entries, nullptr, 0, 0, error);
    bool is_done = operands && report(&options, &results, error);
    g_free(options.folder);
    g_free(options.run);
    g_free(options.junit);
    g_free(options.markdown);
    return is_done ? EXIT_CLEAN : EXIT_ERROR;
}

const Command command_report = {
    .name = "report",
    .operands = "-o DIR",
    .summary = "Write an HTML report that needs no server or network",
    .example = "  diffkern report -o site\n"
               "  diffkern report --markdown - >> \"$GITHUB_STEP_SUMMARY\"",
    .run = run_report,
};
