/* `diffkern bisect`. */
#include <stdio.h>
#include <stdlib.h>

#include "harness/cli/command.h"
#include "harness/cli/matrix_options.h"
#include "harness/cli/results.h"
#include "harness/hunt/bisection.h"
#include "support/error.h"
#include "support/interrupt.h"

/* What `git bisect run` takes as good, bad, untestable and "stop". */
enum {
    GIT_GOOD = 0,
    GIT_BAD = 1,
    GIT_SKIP = 125,
    GIT_ABORT = 128,
};

typedef struct {
    ResultsOptions results;
    MatrixOptions limits;
    gboolean install;
    double confidence;
    char *test;
} Options;

static void options_clear(Options *options)
{
    results_options_clear(&options->results);
    matrix_options_clear(&options->limits);
    g_free(options->test);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Options, options_clear)

static json_t *json_of_label(const Bisection *bisection, int index)
{
    g_autofree char *label = bisection_label(bisection, index);
    return json_of_text(label);
}

static void print_json(const Hunt *hunt, const Bisection *bisection)
{
    json_t *releases = json_array();
    for (guint i = 0; i < bisection->releases->len; i++) {
        const Release *release = &g_array_index(bisection->releases, Release, i);
        json_array_append_new(releases,
                              json_pack("{sossso}", "tool", json_of_label(bisection, (int)i),
                                        "result", standing_names[release->standing], "detail",
                                        json_of_text(release->detail)));
    }
    const Verdicts *verdicts = &bisection->verdicts;
    const char *level = bisection->lowest_ptxas_opt;
    g_autoptr(json_t) json = json_pack(
        "{sI so so so so sb si so so so so}", "finding", (json_int_t)hunt->finding->id, "last_good",
        json_of_label(bisection, verdicts->last_good), "first_bad",
        json_of_label(bisection, verdicts->first_bad), "last_bad",
        json_of_label(bisection, verdicts->last_bad), "fixed_in",
        json_of_label(bisection, verdicts->fixed), "alternates", verdicts->alternates, "launches",
        (int)bisection->launches, "pass", json_of_text(bisection->pass), "pass_number",
        bisection->pass_number < 0 ? json_null() : json_integer(bisection->pass_number),
        "lowest_ptxas_opt", level ? json_integer(level[0] - '0') : json_null(), "releases",
        releases);
    json_print(json, stdout);
}

/* An earlier bisection's listings go, because they may be of the other kind. */
static bool store_result(const Hunt *hunt, const Bisection *bisection, const char *text,
                         GError **error)
{
    bool stored = hunt_attach(hunt, "bisect.txt", text, error);
    for (const char **kind = (const char *[]){"ll", "ptx", nullptr}; stored && *kind; kind++) {
        bool has = g_strcmp0(*kind, bisection->listing_kind) == 0 && bisection->before;
        g_autofree char *before = g_strconcat("pass.before.", *kind, nullptr);
        g_autofree char *after = g_strconcat("pass.after.", *kind, nullptr);
        stored = hunt_attach(hunt, before, has ? bisection->before : nullptr, error) &&
                 hunt_attach(hunt, after, has ? bisection->after : nullptr, error);
    }
    return stored;
}

static void show_install(const char *line, bool passing)
{
    if (!passing)
        fprintf(stderr, "%s\n", line);
}

static bool bisect_all(const Options *options, Hunt *hunt, Bisection *bisection, GError **error)
{
    EngineOptions limits = matrix_options_engine(&options->limits);
    g_autoptr(Installer) installer = options->install ? installer_new(show_install) : nullptr;
    Toolbox *toolbox = toolbox_discover(error);
    if (!toolbox || !hunt_use_tools(hunt, toolbox, &limits, false, error) ||
        !bisection_run(bisection, hunt, installer, error))
        return false;
    g_autofree char *text = bisection_describe(bisection);
    if (!store_result(hunt, bisection, text, error))
        return false;
    if (options->results.json) {
        print_json(hunt, bisection);
        return true;
    }
    Pen pen = results_pen(&options->results);
    pen_write(&pen, INK_PLAIN, "%s\n", text);
    if (bisection->before)
        pen_command(&pen, "the pass", "show %" G_GINT64_FORMAT, hunt->finding->id);
    if (!installer && (bisection->verdicts.last_good < 0 || bisection->verdicts.fixed < 0))
        pen_command(&pen, "further", "bisect %" G_GINT64_FORMAT " --install", hunt->finding->id);
    results_print(&pen);
    return true;
}

/* The tool of this kind under `path`. A broken build is no error here: it gives null. */
static const Tool *find_tested(const Toolbox *toolbox, const char *path, ToolKind kind)
{
    g_autofree char *folder = g_strconcat(path, "/", nullptr);
    const GPtrArray *candidates = toolbox_survey(toolbox)->candidates;
    for (guint i = 0; i < candidates->len; i++) {
        const Candidate *candidate = candidates->pdata[i];
        bool is_there = g_str_equal(candidate->path, path) ||
                        g_str_has_prefix(candidate->path, folder) ||
                        g_str_equal(candidate->place->origin, "--test");
        if (is_there && candidate->kind == kind && candidate->tool)
            return candidate->tool;
    }
    return nullptr;
}

static int test_one(const Options *options, Hunt *hunt, Bisection *bisection, GError **error)
{
    g_autofree char *path = realpath(options->test, nullptr);
    if (!path) {
        error_set(error, DK_ERROR_INPUT, "--test: '%s' does not exist", options->test);
        return GIT_ABORT;
    }
    Survey *survey = survey_machine();
    survey_add_path(survey, "--test", path);
    EngineOptions limits = matrix_options_engine(&options->limits);
    Toolbox *toolbox = toolbox_from_survey(survey, true, error);
    if (!toolbox || !hunt_use_tools(hunt, toolbox, &limits, true, error))
        return GIT_ABORT;
    const Tool *tool = find_tested(toolbox, path, bisection->kind);
    if (!tool) {
        printf("skipped: there is no working %s in %s\n", tool_kind_names[bisection->kind],
               options->test);
        return GIT_SKIP;
    }
    const CellRecord *failing = hunt->finding->failing;
    unsigned repeat = releases_launches_like(failing, BISECTION_EXPERIMENTS, options->confidence);
    g_auto(Attempt) attempt = {.axes = axes_with(failing->axes, bisection->axis, tool->name)};
    if (!hunt_require_tools(hunt, &attempt.axes, error) ||
        !hunt_try(hunt, &attempt, 1, repeat, nullptr, error))
        return GIT_ABORT;
    printf("%s: %s%s%s\n", standing_names[attempt.standing], tool->name, attempt.detail ? ", " : "",
           attempt.detail ?: "");
    static const int statuses[] = {
        [STANDING_GOOD] = GIT_GOOD, [STANDING_BAD] = GIT_BAD, [STANDING_SKIPPED] = GIT_SKIP};
    return statuses[attempt.standing];
}

static int bisect(char **argv, GError **error)
{
    g_auto(Options) options = {.confidence = 0.999};
    matrix_options_init(&options.limits);
    const GOptionEntry entries[] = {
        {"install", 0, 0, G_OPTION_ARG_NONE, &options.install,
         "Fetch the releases that narrow the answer", nullptr},
        {"confidence", 0, 0, G_OPTION_ARG_DOUBLE, &options.confidence,
         "For a flaky finding: how sure to be of the answer (default: 0.999)", "P"},
        {"test", 0, 0, G_OPTION_ARG_FILENAME, &options.test,
         "For 'git bisect run': try only this build, and exit with 0, 1 or 125", "PATH"},
        RESULTS_DB_OPTION(options.results),
        RESULTS_JSON_OPTION(options.results),
        G_OPTION_ENTRY_NULL,
    };
    g_auto(GStrv) words =
        command_parse(&command_bisect, argv, entries, options.limits.limit_entries, 1, 1, error);
    bool valid =
        words && matrix_options_check_limits(&options.limits, error) &&
        ((options.confidence > 0 && options.confidence < 1) ||
         error_set(error, DK_ERROR_INPUT, "--confidence: expected a number between 0 and 1"));
    interrupt_install();
    g_autoptr(Hunt) hunt =
        valid ? hunt_open(options.results.db ?: COMMAND_DEFAULT_DB, words[0], error) : nullptr;
    g_auto(Bisection) bisection = {.confidence = options.confidence};
    bool ready = hunt && bisection_choose_tool(&bisection, hunt->finding, error);
    if (!options.test)
        return ready && bisect_all(&options, hunt, &bisection, error) ? EXIT_CLEAN : EXIT_ERROR;

    /* git would take the usual status of an error for a bad commit. */
    int status = ready ? test_one(&options, hunt, &bisection, error) : GIT_ABORT;
    if (*error)
        fprintf(stderr, "diffkern: %s\n", (*error)->message);
    g_clear_error(error);
    return status;
}

const Command command_bisect = {
    .name = "bisect",
    .operands = "ID",
    .summary = "Find the releases, and the LLVM pass or ptxas level, that cause a finding",
    .example = "  diffkern bisect 12 --install\n"
               "  git bisect run sh -c 'ninja -C build clang || exit 125; diffkern bisect 12 "
               "--test build'",
    .run = bisect,
};
