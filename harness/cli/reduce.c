/* `diffkern reduce`. */
#include "harness/reduce/reduce.h"

#include <inttypes.h>
#include <string.h>

#include "harness/cli/command.h"
#include "harness/cli/matrix_options.h"
#include "harness/cli/progress.h"
#include "harness/cli/results.h"
#include "harness/hunt/folder.h"
#include "harness/hunt/releases.h"
#include "harness/reduce/candidate.h"
#include "reports/describe.h"
#include "support/error.h"
#include "support/files.h"
#include "support/interrupt.h"

enum {
    PRINTED_LINES = 40,
    TIME_LIMIT_S = 1000 * 1000,
};

/* A flaky failure that a candidate's launches miss costs only that candidate. */
static constexpr double CANDIDATE_CONFIDENCE = 0.95;

typedef enum {
    REDUCER_BOTH,
    REDUCER_OWN,
    REDUCER_EXTERNAL,
} Reducer;
static const char *const reducer_names[] = {"both", "own", "external", nullptr};

typedef struct {
    ResultsOptions results;
    MatrixOptions limits;
    char *folder;
    char *reducer;
    double time_limit_s;
    gboolean verbose;
} Options;

static void options_clear(Options *options)
{
    results_options_clear(&options->results);
    matrix_options_clear(&options->limits);
    g_free(options->folder);
    g_free(options->reducer);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Options, options_clear)

static bool check_options(const Options *options, GError **error)
{
    if (!options->folder)
        return error_set(error, DK_ERROR_INPUT, "reduce: expected -o DIR");
    if (options->reducer && names_find(reducer_names, options->reducer) < 0)
        return error_set(error, DK_ERROR_INPUT,
                         "--reducer: expected both, own or external, found '%s'", options->reducer);
    if (!(options->time_limit_s >= 0 && options->time_limit_s <= TIME_LIMIT_S))
        return error_set(error, DK_ERROR_INPUT, "--time-limit: expected 0 to %d seconds",
                         TIME_LIMIT_S);
    return matrix_options_check_limits(&options->limits, error) &&
           folder_check(options->folder, error);
}

/* Whether the front end is beside the point, so that it is the PTX that is reduced. */
static bool is_about_ptx(const FindingRecord *finding)
{
    const CellRecord *failing = finding->failing, *passing = finding->passing;
    return !failing->axes.value[AXIS_FRONTEND] || finding->blame == BLAME_ASSEMBLER ||
           failing->stage == STAGE_ASSEMBLER || (passing && hash_equal(passing->ptx, failing->ptx));
}

static Axes without_frontend(Axes axes)
{
    for (Axis axis = AXIS_FRONTEND; axis <= AXIS_HOST_CPU; axis++)
        axes.value[axis] = nullptr;
    return axes;
}

static bool check_finding(const FindingRecord *finding, GError **error)
{
    if (finding->blame == BLAME_KERNEL || finding->blame == BLAME_HOST)
        return error_set(
            error, DK_ERROR_INPUT,
            "finding %" PRId64 " is blamed on the %s, so no compiler is right, and there "
            "is nothing to reduce against; 'diffkern show %" PRId64 "' gives the place",
            finding->id, blame_names[finding->blame], finding->id);
    return finding->passing || is_about_ptx(finding) || finding->failing->stage != STAGE_LAUNCH ||
           error_set(error, DK_ERROR_INPUT,
                     "finding %" PRId64
                     " has no build that passes, so there is nothing to reduce against",
                     finding->id);
}

static const char *newest_clang(const Toolbox *toolbox)
{
    g_autoptr(GPtrArray) tools = toolbox_select_kind(toolbox, TOOL_LLVM);
    const char *name = nullptr;
    for (guint i = 0; i < tools->len; i++)
        name =
            ((const Tool *)tools->pdata[i])->clang ? ((const Tool *)tools->pdata[i])->name : name;
    return name;
}

static const char *unit_of(const Source *source)
{
    return source->language == LANGUAGE_PTX ? "instructions" : "lines";
}

typedef struct {
    ProgressLine line;
    const char *unit;
} Display;

static void show_progress(const ReduceProgress *progress, void *observer)
{
    Display *display = observer;
    g_autofree char *text = g_strdup_printf("%u %s after %u candidates (%s)", progress->size,
                                            display->unit, progress->candidates, progress->stage);
    progress_show_text(&display->line, text);
}

static void show_candidate(const ReduceProgress *progress, void *observer)
{
    const Display *display = observer;
    g_autofree char *refusal = describe_printable(progress->refusal ?: "it counts");
    fprintf(stderr, "candidate %u (%s), %u %s: %s\n", progress->candidates, progress->stage,
            progress->latest_size, display->unit, refusal);
}

static Reduction *reduce_finding(const Options *options, Hunt *hunt, GError **error)
{
    const CellRecord *failing = hunt->finding->failing, *passing = hunt->finding->passing;
    g_autoptr(Trial) trial = hunt->job->make_trial(hunt->job, &(TrialRequest){}, error);
    bool of_ptx = is_about_ptx(hunt->finding);
    g_autoptr(Source) ptx =
        trial && of_ptx ? hunt_ptx_source(hunt, trial->workload, error) : nullptr;
    if (!trial || (of_ptx && !ptx))
        return nullptr;
    ReduceCase task = {ptx ?: hunt->job->source, trial, failing->axes,
                       .checker = newest_clang(hunt->toolbox)};
    if (passing &&
        (!of_ptx || (passing->axes.value[AXIS_PTXAS] && hash_equal(passing->ptx, failing->ptx))))
        task.good = passing->axes;
    if (of_ptx) {
        task.bad = without_frontend(task.bad);
        task.good = without_frontend(task.good);
    }
    if (!hunt_require_tools(hunt, &task.bad, error) || !hunt_require_tools(hunt, &task.good, error))
        return nullptr;
    int reducer = names_find(reducer_names, options->reducer ?: "both");
    Display display = {.unit = unit_of(task.source)};
    ReduceOptions settings = {.engine = hunt->engine,
                              .toolbox = reducer == REDUCER_OWN ? nullptr : hunt->toolbox,
                              .external_only = reducer == REDUCER_EXTERNAL,
                              .limit_ms = (unsigned)(options->time_limit_s * 1000 + 0.999),
                              .on_progress = options->verbose ? show_candidate : show_progress,
                              .observer = &display};
    settings.engine.repeat = releases_launches_like(failing, 1, CANDIDATE_CONFIDENCE);
    Reduction *reduction = reduce(&task, &settings, error);
    progress_clear(&display.line);
    if (error && g_error_matches(*error, DK_ERROR, DK_ERROR_INPUT))
        g_prefix_error(error,
                       "finding %" PRId64 " no longer reproduces here, or cannot be reduced: ",
                       hunt->finding->id);
    return reduction;
}

static char *describe(const Reduction *reduction)
{
    uint64_t threads = 0;
    const GPtrArray *steps = reduction->trial->workload->steps;
    for (guint i = 0; i < steps->len; i++)
        threads = MAX(threads, step_thread_count(steps->pdata[i]));
    GString *text = g_string_new("");
    g_string_append_printf(text,
                           "Reduced from %u %s to %u, on %" PRIu64 " thread%s, with %u candidates.",
                           reduction->original_size, unit_of(reduction->source), reduction->size,
                           threads, threads == 1 ? "" : "s", reduction->candidates);
    if (reduction->cut_short)
        g_string_append(text, " It was stopped, so this is the best so far.");
    if (reduction->note)
        g_string_append_printf(text, " %s", reduction->note);
    g_string_append_printf(text, "\nIt still gives %s: %s\n",
                           verdict_names[reduction->cell->verdict], reduction->cell->detail ?: "");
    return g_string_free(text, FALSE);
}

static bool store_result(const Hunt *hunt, const Reduction *reduction, const char *summary,
                         GError **error)
{
    const char *kind = strchr(reduction_file_name(reduction), '.');
    g_autofree char *name = g_strconcat("reduced", kind, nullptr);
    return hunt_attach(hunt, "reduce.txt", summary, error) &&
           store_attach(hunt->store, hunt->finding->id, name, reduction->source->text, error);
}

static void print_json(const Options *options, const Hunt *hunt, const Reduction *reduction)
{
    json_t *operations = json_array();
    for (guint i = 0; i < reduction->operations->len; i++)
        json_array_append_new(operations, json_of_text(reduction->operations->pdata[i]));
    g_autoptr(json_t) json = json_pack(
        "{sI so ss si si so si sb ss so so so}", "finding", (json_int_t)hunt->finding->id, "folder",
        json_of_text(options->folder), "unit", unit_of(reduction->source), "original_size",
        (int)reduction->original_size, "size", (int)reduction->size, "operations", operations,
        "candidates", (int)reduction->candidates, "cut_short", reduction->cut_short, "verdict",
        verdict_names[reduction->cell->verdict], "detail", json_of_text(reduction->cell->detail),
        "note", json_of_text(reduction->note), "code",
        json_of_text(g_bytes_get_data(reduction->source->text, nullptr)));
    json_print(json, stdout);
}

static void print_text(const Options *options, const Reduction *reduction, const char *summary)
{
    Pen pen = results_pen(&options->results);
    pen_write(&pen, INK_PLAIN, "%s\n", summary);
    if (reduction->size <= PRINTED_LINES)
        pen_write(&pen, INK_PLAIN, "%s\n",
                  (const char *)g_bytes_get_data(reduction->source->text, nullptr));
    g_autofree char *folder = files_shell_word(options->folder);
    g_autofree char *flags = axes_to_flags(&reduction->cell->axes);
    pen_command(&pen, "run it", "run %s%s%s", strchr(options->folder, '/') ? "" : "./", folder,
                flags);
    results_print(&pen);
}

static int run(char **argv, GError **error)
{
    g_auto(Options) options = {};
    matrix_options_init(&options.limits);
    const GOptionEntry entries[] = {
        {"output", 'o', 0, G_OPTION_ARG_FILENAME, &options.folder, "The kernel folder to write",
         "DIR"},
        {"reducer", 0, 0, G_OPTION_ARG_STRING, &options.reducer,
         "'own' passes, 'external' (C-Vise or llvm-reduce), or 'both' (the default)", "WHICH"},
        {"time-limit", 0, 0, G_OPTION_ARG_DOUBLE, &options.time_limit_s,
         "Stop then, with the best so far (default: no limit)", "SECONDS"},
        {"verbose", 'v', 0, G_OPTION_ARG_NONE, &options.verbose,
         "List each candidate, and why it does not count", nullptr},
        RESULTS_DB_OPTION(options.results),
        RESULTS_JSON_OPTION(options.results),
        G_OPTION_ENTRY_NULL,
    };
    g_auto(GStrv) words =
        command_parse(&command_reduce, argv, entries, options.limits.limit_entries, 1, 1, error);
    if (!words || !check_options(&options, error))
        return EXIT_ERROR;
    interrupt_install();
    g_autoptr(Hunt) hunt = hunt_open(options.results.db ?: COMMAND_DEFAULT_DB, words[0], error);
    Toolbox *toolbox =
        hunt && check_finding(hunt->finding, error) ? toolbox_discover(error) : nullptr;
    EngineOptions limits = matrix_options_engine(&options.limits);
    if (!toolbox || !hunt_use_tools(hunt, toolbox, &limits, true, error))
        return EXIT_ERROR;
    g_autoptr(Reduction) reduction = reduce_finding(&options, hunt, error);
    if (!reduction)
        return EXIT_ERROR;
    g_autofree char *name = g_strdup_printf("%.150s_reduced", hunt->finding->kernel);
    g_autoptr(GHashTable) files = reduction_files(reduction, name);
    g_autofree char *summary = describe(reduction);
    if (!folder_write(options.folder, files, error) ||
        !store_result(hunt, reduction, summary, error))
        return EXIT_ERROR;
    if (options.results.json)
        print_json(&options, hunt, reduction);
    else
        print_text(&options, reduction, summary);
    return reduction->cut_short ? EXIT_INCOMPLETE : EXIT_CLEAN;
}

const Command command_reduce = {
    .name = "reduce",
    .operands = "ID -o DIR",
    .summary = "Shrink a finding's kernel, launch and inputs to a few lines that still fail",
    .example = "  diffkern reduce 12 -o small\n"
               "  diffkern reduce 12 -o small --reducer own --time-limit 60",
    .run = run,
};
