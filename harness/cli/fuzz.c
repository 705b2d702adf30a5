/* `diffkern fuzz`. */
#include "harness/cli/fuzz.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "harness/cli/command.h"
#include "harness/cli/conclusion.h"
#include "harness/cli/matrix_options.h"
#include "harness/cli/progress.h"
#include "harness/engine/campaign.h"
#include "harness/fuzz/fuzzer.h"
#include "reports/json.h"
#include "support/error.h"
#include "support/interrupt.h"

static constexpr gint64 NUMBER_LIMIT = (gint64)1 << 53; /* so that JSON readers keep it whole */

enum {
    DEFAULT_SECONDS = 60,
    SECONDS_LIMIT = 365 * 24 * 3600,
    /* After which ptxas has hung on a reduced program, which takes it some 20 ms. */
    PTXAS_TIMEOUT_MS = 4000,
    UNSET = G_MININT,
};

typedef struct {
    MatrixOptions choice;
    Conclusion conclusion;
    char *target;
    char *shard;
    char *avoid;
    double seconds;
    gint64 count;
    gint64 program;
    gboolean print;

    FuzzOptions options;
    GStrv avoided;
    Matrix *matrix;
    Gpu *gpu;
    Toolbox *toolbox;
    Domain *domain;
    RunRecord *run;
} Fuzz;

static void fuzz_clear(Fuzz *self)
{
    g_clear_pointer(&self->run, run_record_free);
    g_clear_pointer(&self->domain, domain_free);
    g_clear_pointer(&self->toolbox, toolbox_free);
    g_clear_pointer(&self->gpu, gpu_close);
    g_clear_pointer(&self->matrix, matrix_free);
    g_strfreev(self->avoided);
    g_free(self->target);
    g_free(self->shard);
    g_free(self->avoid);
    conclusion_clear(&self->conclusion);
    matrix_options_clear(&self->choice);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Fuzz, fuzz_clear)

static bool parse(Fuzz *self, char **argv, GError **error)
{
    const GOptionEntry entries[] = {
        {"target", 0, 0, G_OPTION_ARG_STRING, &self->target, "ptxas or frontend", "WHAT"},
        {"time", 0, 0, G_OPTION_ARG_DOUBLE, &self->seconds,
         "Start no program after this long (default: 60, or none with --count)", "SECONDS"},
        {"count", 0, 0, G_OPTION_ARG_INT64, &self->count, "Stop after N program numbers", "N"},
        {"program", 0, 0, G_OPTION_ARG_INT64, &self->program,
         "Try only this program, or start here with --count or --time", "N"},
        {"print", 0, 0, G_OPTION_ARG_NONE, &self->print, "Only print the source of --program",
         nullptr},
        {"avoid", 0, 0, G_OPTION_ARG_STRING, &self->avoid,
         "Leave out the programs that use any of these operations", "LIST"},
        {"shard", 0, 0, G_OPTION_ARG_STRING, &self->shard, "Run part I of N, for merge", "I/N"},
        G_OPTION_ENTRY_NULL,
    };
    self->seconds = UNSET;
    self->count = self->program = UNSET;
    self->run = conclusion_new_run(argv);
    matrix_options_init(&self->choice);
    conclusion_init(&self->conclusion);
    for (GOptionEntry *entry = self->choice.entries; entry->long_name; entry++) {
        if (g_strv_contains((const char *[]){"seeds", "define", "include", nullptr},
                            entry->long_name))
            entry->flags |= G_OPTION_FLAG_HIDDEN;
    }
    g_autofree GOptionEntry *more =
        command_join_entries(self->choice.entries, self->conclusion.entries);
    g_auto(GStrv) words = command_parse(&command_fuzz, argv, entries, more, 0, 0, error);
    if (words && (self->choice.defines || self->choice.include_dirs))
        return error_set(error, DK_ERROR_INPUT, "fuzz: generated programs take no -D or -I");
    return words != nullptr;
}

static bool choose_target(Fuzz *self, GError **error)
{
    for (const FuzzTarget *target = fuzz_targets; self->target && target->name; target++) {
        if (g_ascii_strcasecmp(target->name, self->target) == 0 && target->generators[0])
            self->options.target = target;
    }
    return self->options.target ||
           error_set(error, DK_ERROR_INPUT, "--target: expected 'ptxas' or 'frontend', found '%s'",
                     self->target ?: "");
}

static bool check_number(const char *flag, gint64 value, gint64 least, GError **error)
{
    return value == UNSET || (value >= least && value <= NUMBER_LIMIT) ||
           error_set(error, DK_ERROR_INPUT,
                     "%s: expected %" G_GINT64_FORMAT " to 2^53, found %" G_GINT64_FORMAT, flag,
                     least, value);
}

static bool choose_programs(Fuzz *self, GError **error)
{
    bool is_timed = self->seconds != UNSET;
    if (is_timed && !(self->seconds > 0 && self->seconds <= SECONDS_LIMIT))
        return error_set(error, DK_ERROR_INPUT,
                         "--time: expected more than 0 and at most %d seconds, found %g",
                         SECONDS_LIMIT, self->seconds);
    if (self->print && self->program == UNSET)
        return error_set(error, DK_ERROR_INPUT, "--print needs --program");
    if (!check_number("--count", self->count, 1, error) ||
        !check_number("--program", self->program, 0, error))
        return false;
    FuzzOptions *options = &self->options;
    gint64 count = self->count == UNSET && self->program != UNSET && !is_timed ? 1 : self->count;
    options->first = self->program == UNSET ? 0 : (uint64_t)self->program;
    options->end = options->first + (uint64_t)(count == UNSET ? NUMBER_LIMIT : count);
    options->seconds = is_timed ? self->seconds : count == UNSET ? DEFAULT_SECONDS : 0;
    self->avoided = g_strsplit(self->avoid ?: "", ",", 0);
    for (char **family = self->avoided; *family; family++)
        g_strstrip(*family);
    options->avoid = (const char *const *)self->avoided;
    return true;
}

static bool has_value(const Matrix *matrix, Axis axis, const char *value)
{
    return matrix->values[axis] &&
           g_strv_contains((const char *const *)matrix->values[axis], value);
}

static bool targets_ptxas(const Fuzz *self)
{
    return self->options.target->generators[0]->language == LANGUAGE_PTX;
}

static void set_default(Matrix *matrix, Axis axis, const char *value)
{
    if (!matrix->values[axis])
        matrix_set(matrix, axis, value, nullptr);
}

/* Front ends are judged in the emulator unless more is asked for. Each program chooses for itself
 * which accesses are checked, so bounds checks need not be both on and off. */
static bool choose_matrix(Fuzz *self, GError **error)
{
    Matrix *matrix = self->matrix = matrix_options_matrix(&self->choice, error);
    if (!matrix || !matrix_options_check_hosts(matrix, error))
        return false;
    for (const Axis *axis = (const Axis[]){AXIS_SEED, AXIS_ARCH, AXIS_ON}; *axis != AXIS_ON;
         axis++) {
        if (matrix->values[*axis] && matrix->values[*axis][1])
            return error_set(error, DK_ERROR_INPUT, "fuzz: expected one --%s, found several",
                             axis_table[*axis].flag);
    }
    if (!targets_ptxas(self) &&
        (has_value(matrix, AXIS_FP, "fast") || has_value(matrix, AXIS_FP, "default")))
        return error_set(error, DK_ERROR_INPUT,
                         "fuzz: programs have exact results, which only --fp strict keeps");
    set_default(matrix, AXIS_SEED, "1");
    set_default(matrix, AXIS_FP, "strict");
    set_default(matrix, AXIS_BOUNDS, "on");
    if (!targets_ptxas(self) && !matrix->needs_gpu)
        set_default(matrix, AXIS_ON, "emu");
    if (!targets_ptxas(self) && matrix->values[AXIS_ON] && !has_value(matrix, AXIS_ON, "gpu"))
        set_default(matrix, AXIS_PTXAS, "none");
    self->options.seed = g_ascii_strtoull(matrix->values[AXIS_SEED][0], nullptr, 10);
    self->options.emulates_ptx = has_value(matrix, AXIS_ON, "emu");
    return true;
}

static bool prepare(Fuzz *self, char **argv, GError **error)
{
    return parse(self, argv, error) && choose_target(self, error) && choose_programs(self, error) &&
           choose_matrix(self, error) &&
           matrix_options_shard(self->shard, &self->run->shard, &self->run->shard_count, error) &&
           conclusion_prepare(&self->conclusion, error);
}

bool fuzz_check_arguments(char **argv, GError **error)
{
    g_auto(Fuzz) self = {};
    return prepare(&self, argv, error);
}

static bool find_tools(Fuzz *self, GError **error)
{
    self->gpu = matrix_options_may_use_gpu(self->matrix) ? gpu_open() : nullptr;
    const GpuInfo *gpu;
    if (!(self->toolbox = matrix_options_toolbox(&self->choice, error)) ||
        !matrix_options_gpu(self->matrix, self->gpu, &gpu, error) ||
        !(self->domain = domain_new(self->matrix, self->toolbox, gpu ? gpu->arch : nullptr, error)))
        return false;
    campaign_describe_machine(self->run, self->toolbox, gpu);
    return true;
}

static char *describe_tally(const FuzzTally *tally)
{
    double seconds = MAX(tally->seconds, 0.001);
    GString *text = g_string_new("");
    g_string_printf(text,
                    "%" PRIu64 " programs in %.0f s (%.0f/s), %" PRIu64 " failing, %u cause%s",
                    tally->programs, seconds, (double)tally->programs / seconds, tally->failing,
                    tally->causes, tally->causes == 1 ? "" : "s");
    if (tally->avoided)
        g_string_append_printf(text, ", %" PRIu64 " avoided", tally->avoided);
    if (tally->unchecked)
        g_string_append_printf(text, ", %" PRIu64 " not checked", tally->unchecked);
    return g_string_free(text, FALSE);
}

static void show_tally(const FuzzTally *tally, void *line)
{
    g_autofree char *text = describe_tally(tally);
    progress_show_text(line, text);
}

static json_t *json_of_cause(const FuzzCause *cause)
{
    const Exemplar *first = cause->exemplars->pdata[0];
    json_t *operations = json_array();
    for (guint i = 0; i < first->traits.operations->len; i++)
        json_array_append_new(
            operations,
            json_of_text(g_array_index(first->traits.operations, FuzzOperation, i).family));
    g_autoptr(GPtrArray) telling = causes_telling_families(&first->traits);
    return json_pack("{ss sI so so sI sf sI}", "kernel", cause->name, "program",
                     (json_int_t)first->number, "operations", operations, "telling",
                     json_of_texts(telling), "instructions", (json_int_t)first->traits.instructions,
                     "reduce_seconds", first->seconds, "variants", (json_int_t)cause->programs - 1);
}

static json_t *json_of_dismissal(const FuzzCause *cause)
{
    const Exemplar *first = cause->exemplars->pdata[0];
    return json_pack("{sI ss so so}", "program", (json_int_t)first->number, "verdict",
                     verdict_names[first->verdict], "reason", json_of_text(cause->dismissal),
                     "reduced", json_of_text(first->text));
}

static json_t *json_of_result(const FuzzResult *result)
{
    const FuzzTally *tally = &result->tally;
    const GPtrArray *causes = causes_list(result->causes);
    json_t *list = json_array(), *left_out = json_array();
    for (guint i = 0; i < causes->len; i++) {
        const FuzzCause *cause = causes->pdata[i];
        if (cause->dismissal)
            json_array_append_new(left_out, json_of_dismissal(cause));
        else
            json_array_append_new(list, json_of_cause(cause));
    }
    return json_pack("{sI sI sI sI so so so}", "instructions", (json_int_t)tally->instructions,
                     "failing", (json_int_t)tally->failing, "avoided", (json_int_t)tally->avoided,
                     "unchecked", (json_int_t)tally->unchecked, "causes", list, "left_out",
                     left_out, "notes", json_of_texts(result->notes));
}

static int report(Fuzz *self, const FuzzResult *result, GError **error)
{
    g_autoptr(json_t) more = json_of_result(result);
    self->conclusion.more_json = more;
    int status = conclusion_report(&self->conclusion, self->run, error);
    g_autofree char *tally = describe_tally(&result->tally);
    FILE *stream = self->conclusion.json ? stderr : stdout;
    for (guint i = 0; i < result->notes->len; i++)
        fprintf(stream, "%s\n", (const char *)result->notes->pdata[i]);
    fprintf(stream, "Seed %" PRIu64 ": %s.\n", self->options.seed, tally);
    return status;
}

static int execute(Fuzz *self, GError **error)
{
    g_autoptr(Store) store = store_open(conclusion_db(&self->conclusion), STORE_CREATE, error);
    if (!store)
        return EXIT_ERROR;
    ProgressLine line = {};
    FuzzOptions options = self->options;
    options.engine = matrix_options_engine(&self->choice);
    BuilderOptions building = {.timeout_ms = options.engine.timeout_ms, .uncached = true};
    if (targets_ptxas(self))
        building.timeout_ms = MIN(building.timeout_ms, PTXAS_TIMEOUT_MS);
    g_autoptr(Builder) builder = builder_new(self->toolbox, &building);
    options.engine.builder = builder;
    options.engine.gpu = self->gpu;
    options.domain = self->domain;
    options.toolbox = self->toolbox;
    options.report = show_tally;
    options.report_context = &line;
    if (targets_ptxas(self) && !domain_has(self->domain, AXIS_ON, "gpu"))
        fputs("diffkern: with no GPU, --target ptxas can find only crashes\n", stderr);
    g_auto(FuzzResult) result = {};
    bool ran = fuzz_run(&options, store, self->run, &result, error);
    progress_clear(&line);
    if (interrupt_requested())
        fputs("diffkern: interrupted; every finding is stored\n", stderr);
    return ran ? report(self, &result, error) : EXIT_ERROR;
}

static int fuzz(char **argv, GError **error)
{
    g_auto(Fuzz) self = {};
    if (!prepare(&self, argv, error))
        return EXIT_ERROR;
    if (self.print) {
        char **arch = self.matrix->values[AXIS_ARCH];
        g_autofree char *text =
            fuzz_program_text(self.options.target, arch ? arch[0] : DOMAIN_DEFAULT_ARCH,
                              self.options.seed, self.options.first);
        fputs(text, stdout);
        return EXIT_CLEAN;
    }
    interrupt_install();
    return find_tools(&self, error) ? execute(&self, error) : EXIT_ERROR;
}

const Command command_fuzz = {
    .name = "fuzz",
    .operands = "",
    .summary =
        "Find new bugs in ptxas or the front ends with generated programs\n\n"
        "Each cause becomes one reduced finding. --target frontend needs no GPU; it defaults\n"
        "to --on emu --bounds on --fp strict. The exit status is that of 'run'.",
    .example = "  diffkern fuzz --target ptxas --time 300\n"
               "  diffkern fuzz --target frontend --frontend llvm@14,llvm@22 --seed 7",
    .run = fuzz,
};
