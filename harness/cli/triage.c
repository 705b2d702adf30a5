/* `diffkern triage`: marks findings as known, in a file that can be committed. */
#include "reports/triage.h"

#include <inttypes.h>

#include "harness/cli/command.h"
#include "harness/cli/results.h"
#include "reports/describe.h"
#include "support/error.h"

typedef struct {
    char *note;
    char *link;
    gboolean forget;
} TriageOptions;

static bool edit_one(Triage *triage, const FindingRecord *finding, const TriageOptions *options,
                     Pen *pen, GError **error)
{
    if (!options->forget)
        triage_mark(triage, finding, options->note, options->link);
    else if (!triage_forget(triage, finding))
        return error_set(error, DK_ERROR_INPUT, "triage: finding %" PRId64 " is not triaged",
                         finding->id);
    g_autofree char *fingerprint = describe_fingerprint(finding);
    pen_write(pen, INK_PLAIN, "Finding %" PRId64 " is %s: %s, %s.\n", finding->id,
              options->forget ? "no longer known" : "known", finding->kernel, fingerprint);
    return true;
}

/* Saves all the changes or none. */
static bool edit(char **ids, const TriageOptions *options, const ResultsOptions *results, Pen *pen,
                 GError **error)
{
    if (options->forget && (options->note || options->link))
        return error_set(error, DK_ERROR_INPUT, "triage: --forget takes no --note or --link");
    g_autoptr(Store) store = results_open(results, STORE_READ, error);
    g_autoptr(Triage) triage = store ? triage_edit(results->triage, error) : nullptr;
    if (!triage)
        return false;
    for (char **id = ids; *id; id++) {
        g_autoptr(RunRecord) run = results_load_finding(store, *id, error);
        if (!run || !edit_one(triage, run->findings->pdata[0], options, pen, error))
            return false;
    }
    pen_write(pen, INK_PLAIN, "Commit %s to share this.\n",
              results->triage ? results->triage : TRIAGE_DEFAULT_FILE);
    return triage_save(triage, error);
}

static int run_triage(char **argv, GError **error)
{
    g_auto(ResultsOptions) results = {};
    TriageOptions options = {};
    const GOptionEntry entries[] = {
        {"note", 0, 0, G_OPTION_ARG_STRING, &options.note, "What is known about it", "TEXT"},
        {"link", 0, 0, G_OPTION_ARG_STRING, &options.link, "Its bug report", "URL"},
        {"forget", 0, 0, G_OPTION_ARG_NONE, &options.forget, "Remove it from the file", nullptr},
        RESULTS_DB_OPTION(results),
        RESULTS_TRIAGE_OPTION(results),
        {},
    };
    g_auto(GStrv) ids = command_parse(&command_triage, argv, entries, nullptr, 1, G_MAXUINT, error);
    Pen pen = results_pen(&results);
    bool is_done = ids && edit(ids, &options, &results, &pen, error);
    if (is_done)
        results_print(&pen);
    else
        g_free(pen_finish(&pen));
    g_free(options.note);
    g_free(options.link);
    return is_done ? EXIT_CLEAN : EXIT_ERROR;
}

const Command command_triage = {
    .name = "triage",
    .operands = "ID...",
    .summary = "Mark findings as known, so that 'run --fail-on new' passes\n"
               "A failure under another version or axis value is new again.",
    .example =
        "  diffkern triage 12 --note 'Fixed in LLVM 19' --link https://example.org/bugs/89399",
    .run = run_triage,
};
