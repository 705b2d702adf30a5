/* Reporting a run, and the exit status. A run that checked nothing is never green. */
#include "harness/cli/conclusion.h"

#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "harness/cli/command.h"
#include "harness/cli/results.h"
#include "reports/json.h"
#include "reports/junit.h"
#include "reports/markdown.h"
#include "reports/selection.h"
#include "reports/text.h"
#include "support/error.h"
#include "support/files.h"

void conclusion_init(Conclusion *conclusion)
{
    *conclusion = (Conclusion){
        .entries = {
            {"db", 0, 0, G_OPTION_ARG_FILENAME, &conclusion->db,
             "The database (default: " COMMAND_DEFAULT_DB ")", "FILE"},
            {"json", 0, 0, G_OPTION_ARG_NONE, &conclusion->json, "Print the result as JSON",
             nullptr},
            {"junit", 0, 0, G_OPTION_ARG_FILENAME, &conclusion->junit, "Also write JUnit XML",
             "FILE"},
            {"markdown", 0, 0, G_OPTION_ARG_FILENAME, &conclusion->markdown,
             "Also write a Markdown summary", "FILE"},
            {"triage", 0, 0, G_OPTION_ARG_FILENAME, &conclusion->triage_path,
             "The known findings (default: " TRIAGE_DEFAULT_FILE ")", "FILE"},
            {"fail-on", 0, 0, G_OPTION_ARG_STRING, &conclusion->fail_on,
             "Exit with 1 on 'any' finding (default), or only on a 'new' one", "WHICH"},
        }};
}

void conclusion_clear(Conclusion *conclusion)
{
    g_free(conclusion->db);
    g_free(conclusion->junit);
    g_free(conclusion->markdown);
    g_free(conclusion->triage_path);
    g_free(conclusion->fail_on);
    g_clear_pointer(&conclusion->triage, triage_free);
}

static bool fails_on_new(const Conclusion *conclusion)
{
    return conclusion->fail_on && g_ascii_strcasecmp(conclusion->fail_on, "new") == 0;
}

bool conclusion_prepare(Conclusion *conclusion, GError **error)
{
    if (conclusion->fail_on && !fails_on_new(conclusion) &&
        g_ascii_strcasecmp(conclusion->fail_on, "any") != 0)
        return error_set(error, DK_ERROR_INPUT, "--fail-on: expected 'any' or 'new', found '%s'",
                         conclusion->fail_on);
    if (!results_check_output("--junit", conclusion->junit, conclusion->db, error) ||
        !results_check_output("--markdown", conclusion->markdown, conclusion->db, error))
        return false;
    conclusion->triage = triage_load(conclusion->triage_path, error);
    return conclusion->triage != nullptr;
}

const char *conclusion_db(const Conclusion *conclusion)
{
    return conclusion->db ?: COMMAND_DEFAULT_DB;
}

RunRecord *conclusion_new_run(char **argv)
{
    GString *command = g_string_new("diffkern");
    for (; *argv; argv++) {
        g_autofree char *word = files_shell_word(*argv);
        g_string_append_printf(command, " %s", word);
    }
    RunRecord *run = run_record_new();
    run->started = g_get_real_time() / G_USEC_PER_SEC;
    g_free(run->command);
    run->command = g_string_free(command, FALSE);
    return run;
}

const CellRecord *conclusion_broken_build(const GPtrArray *cells, const char *kernel)
{
    const CellRecord *rejected[STAGE_LAUNCH + 1] = {};
    bool compiled = false, assembled = false, checked = false;
    for (guint i = 0; i < cells->len; i++) {
        const CellRecord *cell = cells->pdata[i];
        if (cell->kernel != kernel || (cell->flags & CELL_CONTROL))
            continue;
        if (cell->verdict == VERDICT_COMPILE_ERROR && !rejected[cell->stage])
            rejected[cell->stage] = cell;
        compiled |= !hash_is_none(cell->ptx);
        checked |= verdict_is_checked(cell->verdict);
        assembled |= !hash_is_none(cell->cubin) ||
                     (axes_is(&cell->axes, AXIS_ON, "gpu") && cell->stage == STAGE_LAUNCH);
    }
    if (!compiled)
        return rejected[STAGE_FRONTEND];
    if (assembled)
        return nullptr;
    /* PTX source that the emulator cannot parse fails at its launch, and with the better message.
     */
    return rejected[STAGE_LAUNCH] && !checked ? rejected[STAGE_LAUNCH] : rejected[STAGE_ASSEMBLER];
}

static bool has_finding(const RunRecord *run, const char *kernel)
{
    for (guint i = 0; i < run->findings->len; i++) {
        if (((const FindingRecord *)run->findings->pdata[i])->kernel == kernel)
            return true;
    }
    return false;
}

/* A shard sees too little of a kernel to say that none of it builds or runs; the merge does. */
static bool is_whole(const RunRecord *run)
{
    return run->shard_count <= 1;
}

static bool check_builds(const RunRecord *run, GError **error)
{
    g_autoptr(GPtrArray) kernels = selection_by_kernel(run->cells);
    for (guint k = 0; is_whole(run) && k < kernels->len; k++) {
        const GPtrArray *cells = kernels->pdata[k];
        const char *kernel = ((const CellRecord *)cells->pdata[0])->kernel;
        const CellRecord *cell = conclusion_broken_build(cells, kernel);
        if (cell && !has_finding(run, kernel))
            return error_set(error, DK_ERROR_INPUT, "%s: every build is a compile error: %s",
                             kernel, cell->detail);
    }
    return true;
}

static bool is_complete(const RunRecord *run)
{
    bool any_listed = false;
    for (guint i = 0; i < run->cells->len; i++) {
        const CellRecord *cell = run->cells->pdata[i];
        if (!cell_record_is_listed(cell))
            continue;
        if (cell->verdict == VERDICT_NOT_RUN)
            return false;
        any_listed = true;
    }
    g_autoptr(GPtrArray) unchecked = selection_unchecked_kernels(run);
    for (guint i = 0; i < run->findings->len; i++)
        g_ptr_array_remove(unchecked, (char *)((FindingRecord *)run->findings->pdata[i])->kernel);
    bool is_enough = is_whole(run) ? unchecked->len == 0 : unchecked->len < run->kernels->len;
    return run->finished && any_listed && is_enough;
}

static int exit_status(const Conclusion *conclusion, const RunRecord *run, GError **error)
{
    if (!check_builds(run, error))
        return EXIT_ERROR;
    for (guint i = 0; i < run->findings->len; i++) {
        if (!fails_on_new(conclusion) || finding_record_is_news(run->findings->pdata[i]))
            return EXIT_FINDINGS;
    }
    return is_complete(run) ? EXIT_CLEAN : EXIT_INCOMPLETE;
}

static void print_run(const Conclusion *conclusion, const RunRecord *run)
{
    if (conclusion->json) {
        json_print_run(run, conclusion->more_json, stdout);
        return;
    }
    struct winsize window = {};
    ioctl(STDOUT_FILENO, TIOCGWINSZ, &window);
    TextOptions options = {command_use_colour(STDOUT_FILENO), window.ws_col, conclusion->db};
    g_autofree char *text = text_of_run(run, &options);
    fputs(text, stdout);
}

int conclusion_report(const Conclusion *conclusion, RunRecord *run, GError **error)
{
    triage_apply(conclusion->triage, run->findings);
    print_run(conclusion, run);
    fflush(stdout);
    if ((conclusion->junit &&
         !results_write_text(conclusion->junit, junit_of_run(run, fails_on_new(conclusion)),
                             error)) ||
        (conclusion->markdown &&
         !results_write_text(conclusion->markdown, markdown_of_run(run), error)))
        return EXIT_ERROR;
    return exit_status(conclusion, run, error);
}
