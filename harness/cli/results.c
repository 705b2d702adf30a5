/* What the commands that read a database share. */
#include "harness/cli/results.h"

#include <errno.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "harness/cli/command.h"
#include "reports/triage.h"
#include "support/error.h"
#include "support/files.h"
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

static RunRecord *load_previous_run(Store *store, GError **error)
{
    g_autoptr(GArray) runs = store_list_runs(store, error);
    if (runs && runs->len >= 2)
        return store_load_run(store, g_array_index(runs, RunSummary, runs->len - 2).id, error);
    if (runs)
        error_set(error, DK_ERROR_INPUT, "there is no previous run: the database holds %s",
                  runs->len ? "only one" : "none");
    return nullptr;
}

RunRecord *results_load_run(Store *store, const char *id, GError **error)
{
    if (g_strcmp0(id, "previous") == 0)
        return load_previous_run(store, error);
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

bool results_is_same_file(const char *first, const char *second)
{
    struct stat a, b;
    return stat(first, &a) == 0 && stat(second, &b) == 0 && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

bool results_check_output(const char *flag, const char *path, const char *db, GError **error)
{
    db = db ?: COMMAND_DEFAULT_DB;
    return !path || (strcmp(path, db) != 0 && !results_is_same_file(path, db)) ||
           error_set(error, DK_ERROR_INPUT, "%s: %s is the database; name another file", flag,
                     path);
}

bool results_write_text(const char *path, char *text, GError **error)
{
    g_autofree char *owned = text;
    struct stat status;
    bool is_stdout = strcmp(path, "-") == 0 || results_is_same_file(path, "/proc/self/fd/1");
    bool is_stream = results_is_same_file(path, "/proc/self/fd/2") ||
                     (stat(path, &status) == 0 && !S_ISREG(status.st_mode));
    if (!is_stdout && !is_stream)
        return files_write(path, owned, strlen(owned), error);
    FILE *file = is_stdout ? stdout : fopen(path, "ae");
    bool is_written = file && fputs(owned, file) >= 0;
    if (file && (is_stdout ? fflush(file) : fclose(file)) != 0)
        is_written = false;
    return is_written || error_set(error, DK_ERROR_ENVIRONMENT, "%s: %s", path, g_strerror(errno));
}
