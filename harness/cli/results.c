/* What the commands that read a database share. */
#include "harness/cli/results.h"

#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "harness/cli/command.h"
#include "reports/triage.h"
#include "support/error.h"
#include "toolchains/source.h"

void results_options_clear(ResultsOptions *options)
{
    g_free(options->db);
    g_free(options->triage);
}

Store *results_open(const ResultsOptions *options, StoreMode mode, GError **error)
{
    return store_open(options->db ? options->db : COMMAND_DEFAULT_DB, mode, error);
}

bool results_parse_id(const char *text, const char *kind, int64_t *id, GError **error)
{
    return g_ascii_string_to_signed(text, 10, 1, G_MAXINT64, id, nullptr) ||
           error_set(error, DK_ERROR_INPUT, "expected the number of a %s, found '%s'", kind, text);
}

RunRecord *results_load_finding(Store *store, const char *id, GError **error)
{
    int64_t number;
    return results_parse_id(id, "finding", &number, error)
               ? store_load_finding(store, number, error)
               : nullptr;
}

RunRecord *results_load_cell(Store *store, const char *id, GError **error)
{
    int64_t number;
    return results_parse_id(id, "cell", &number, error) ? store_load_cell(store, number, error)
                                                        : nullptr;
}

RunRecord *results_load_run(Store *store, const char *id, GError **error)
{
    int64_t number = 0;
    if (id && strcmp(id, "latest") != 0 && !results_parse_id(id, "run", &number, error))
        return nullptr;
    return store_load_run(store, number, error);
}

bool results_apply_triage(const ResultsOptions *options, RunRecord *run, GError **error)
{
    g_autoptr(Triage) triage = triage_load(options->triage, error);
    if (!triage)
        return false;
    triage_apply(triage, run->findings);
    triage_apply(triage, run->fixed);
    return true;
}

SourceLines *results_source_lines(GBytes *serialised)
{
    g_autoptr(Source) source = serialised ? source_deserialise(serialised, nullptr) : nullptr;
    return source ? source_lines_new(source->path, source->text) : nullptr;
}

Pen results_pen(const ResultsOptions *options)
{
    struct winsize size = {};
    ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
    return pen_start(&(TextOptions){command_use_colour(STDOUT_FILENO), size.ws_col, options->db});
}

void results_print(Pen *pen)
{
    g_autofree char *text = pen_finish(pen);
    fputs(text, stdout);
}
