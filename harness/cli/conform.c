/* `diffkern conform`: checks each instruction form of the emulator against a GPU. */
#include "harness/conform/conform.h"

#include <stdio.h>
#include <string.h>

#include "harness/cli/command.h"
#include "reference/emulator/emulator.h"
#include "support/error.h"
#include "support/files.h"
#include "support/interrupt.h"
#include "toolchains/target.h"

#define SHIPPED_ANSWERS "reference/answers/sm_90.answers"

enum {
    DEFAULT_CASES = 1024,
    DEFAULT_SPELLINGS = 400,
    DEFAULT_SM = 90,
    PTXAS_TIMEOUT_MS = 120 * 1000,
};

typedef struct {
    char **answers;
    char *save;
    char *ptxas;
    gboolean recorded;
    gboolean hashes_only;
    gboolean print;
    gboolean reworded;
    gboolean verbose;
    int cases;
    gint64 seed;
    int spellings;
    int every;
    int examples;
    int jobs;
} Options;

static void options_clear(Options *options)
{
    g_strfreev(options->answers);
    g_free(options->save);
    g_free(options->ptxas);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Options, options_clear)

static const char *const standing_names[STANDING_COUNT] = {
    [STANDING_EXACT] = "exact",          [STANDING_BUT_NANS] = "but NaNs",
    [STANDING_BOUNDED] = "in bound",     [STANDING_DIFFERS] = "differs",
    [STANDING_PTXAS] = "ptxas bug",      [STANDING_REFUSED] = "refused",
    [STANDING_UNRECORDED] = "no answer",
};

static GPtrArray *choose_probes(const Options *options, char **patterns, unsigned sm,
                                GPtrArray *unprobed, GError **error)
{
    ProbeChoice choice = {(const char *const *)patterns, (unsigned)options->spellings,
                          (unsigned)options->every, sm};
    g_autoptr(GPtrArray) probes = probes_enumerate(&choice, unprobed);
    if (probes->len > 0)
        return g_steal_pointer(&probes);
    error_set(error, DK_ERROR_INPUT,
              "conform: no probe is selected; expected a family such as 'float', or a pattern for "
              "opcodes such as 'cvt.rn.*'");
    return nullptr;
}

static int print_module(const Options *options, char **patterns, GError **error)
{
    g_autoptr(GPtrArray) unprobed = g_ptr_array_new();
    g_autoptr(GPtrArray) probes = choose_probes(options, patterns, DEFAULT_SM, unprobed, error);
    if (!probes)
        return EXIT_ERROR;
    g_autoptr(GString) module = kernel_begin_module(DEFAULT_SM);
    for (guint i = 0; i < probes->len; i++) {
        Probe probe = *(const Probe *)probes->pdata[i];
        probe.body = options->reworded && probe.reworded ? probe.reworded : probe.body;
        kernel_append(module, &probe, i);
    }
    fputs(module->str, stdout);
    return EXIT_CLEAN;
}

/* For the probes of `family`, or for all. */
static void print_counts(const char *family, const GPtrArray *probes, const GArray *results,
                         unsigned counts[STANDING_COUNT])
{
    g_autoptr(GHashTable) opcodes = g_hash_table_new(g_str_hash, g_str_equal);
    unsigned total = 0;
    for (guint i = 0; i < probes->len; i++) {
        const Probe *probe = probes->pdata[i];
        Standing standing = g_array_index(results, ProbeResult, i).standing;
        if (family && strcmp(probe->family, family) != 0)
            continue;
        counts[standing]++;
        total++;
        if (standing < STANDING_REFUSED)
            g_hash_table_add(opcodes, probe->opcode);
    }
    if (total == 0)
        return;
    printf("%-8s %7u", family ?: "all", g_hash_table_size(opcodes));
    for (int standing = 0; standing < STANDING_COUNT; standing++)
        printf(" %9u", counts[standing]);
    putchar('\n');
}

static int report(const Options *options, const GPtrArray *probes, const GArray *results,
                  const GPtrArray *unprobed)
{
    for (guint i = 0; i < probes->len; i++) {
        const ProbeResult *result = &g_array_index(results, ProbeResult, i);
        if (options->verbose || result->standing == STANDING_DIFFERS ||
            (result->standing == STANDING_PTXAS && result->detail))
            printf("%s: %s\n%s", standing_names[result->standing],
                   ((const Probe *)probes->pdata[i])->name, result->detail ?: "");
    }
    for (guint i = 0; options->verbose && i < unprobed->len; i++)
        printf("no probe: %s\n", (const char *)unprobed->pdata[i]);
    printf("\n%-8s %7s", "family", "opcodes");
    for (int standing = 0; standing < STANDING_COUNT; standing++)
        printf(" %9s", standing_names[standing]);
    putchar('\n');
    for (const FormFamily *family = form_families; family->name; family++)
        print_counts(family->name, probes, results, (unsigned[STANDING_COUNT]){});
    unsigned counts[STANDING_COUNT] = {};
    print_counts(nullptr, probes, results, counts);
    if (unprobed->len > 0 && !options->verbose)
        printf("Rows of the instruction table with no probe: %u; --verbose lists them.\n",
               unprobed->len);
    if (counts[STANDING_DIFFERS] > 0)
        return EXIT_FINDINGS;
    return counts[STANDING_UNRECORDED] > 0 || counts[STANDING_REFUSED] == probes->len
               ? EXIT_INCOMPLETE
               : EXIT_CLEAN;
}

static int check(const Options *options, char **patterns, ConformOptions how, Answers *answers,
                 GError **error)
{
    g_autoptr(GPtrArray) unprobed = g_ptr_array_new();
    g_autoptr(GPtrArray) probes = choose_probes(options, patterns, answers->sm, unprobed, error);
    if (!probes)
        return EXIT_ERROR;
    printf("Checking %u probes of up to %u cases against %s%s.\nThe emulator runs each on",
           probes->len, answers->cases, how.saved ? "the saved answers of " : "", answers->origin);
    for (unsigned isa = 0; isa < emu_isa_count(); isa++)
        printf("%s %s", isa ? "," : "", emu_isa_names[isa]);
    puts(".");
    fflush(stdout);
    how.jobs = (unsigned)options->jobs;
    how.examples = (unsigned)options->examples;
    g_autoptr(GArray) results = conform_run(probes, &how, answers, error);
    if (!results)
        return EXIT_ERROR;
    int status = report(options, probes, results, unprobed);
    if (options->save && !answers_write(answers, options->save, !options->hashes_only, error))
        return EXIT_ERROR;
    return status;
}

static int check_saved(const Options *options, char **patterns, GError **error)
{
    if (options->cases != DEFAULT_CASES || options->seed || options->ptxas) {
        error_set(error, DK_ERROR_INPUT,
                  "conform: --cases, --seed and --ptxas need a GPU; saved answers have their own");
        return EXIT_ERROR;
    }
    g_autoptr(GStrvBuilder) files = g_strv_builder_new();
    if (options->recorded) {
        g_autofree char *shipped = files_data_path(SHIPPED_ANSWERS, error);
        if (!shipped)
            return EXIT_ERROR;
        g_strv_builder_add(files, shipped);
    }
    if (options->answers)
        g_strv_builder_addv(files, (const char **)options->answers);
    g_auto(GStrv) paths = g_strv_builder_end(files);
    g_autoptr(Answers) saved = answers_read((const char *const *)paths, error);
    if (!saved)
        return EXIT_ERROR;
    g_autoptr(Answers) answers = answers_new(saved->origin, saved->sm, saved->cases, saved->seed);
    return check(options, patterns, (ConformOptions){.saved = saved}, answers, error);
}

static int check_live(const Options *options, char **patterns, GError **error)
{
    g_autoptr(Gpu) gpu = gpu_open();
    const GpuInfo *info = gpu_info(gpu, error);
    if (!info) {
        g_prefix_error(error, "conform needs a GPU, or --recorded to do without: ");
        return EXIT_ERROR;
    }
    g_autoptr(Toolbox) toolbox = toolbox_discover(error);
    g_autoptr(GPtrArray) tools =
        toolbox ? toolbox_require(toolbox, (ToolSpec){TOOL_PTXAS, g_intern_string(options->ptxas)},
                                  error)
                : nullptr;
    if (!tools)
        return EXIT_ERROR;
    const Tool *ptxas = tools->pdata[tools->len - 1];
    if (!target_is_known(ptxas, info->arch)) {
        g_autofree char *refusal = target_refusal(ptxas, info->arch);
        error_set(error, DK_ERROR_ENVIRONMENT, "conform: %s; choose another with --ptxas", refusal);
        return EXIT_ERROR;
    }
    g_autoptr(Builder) builder =
        builder_new(toolbox, &(BuilderOptions){.timeout_ms = PTXAS_TIMEOUT_MS, .uncached = true});
    Device device = {gpu, builder, ptxas->name, target_number(info->arch)};
    g_autofree char *origin = g_strdup_printf("%s with ptxas %s", info->name, ptxas->name);
    g_autoptr(Answers) answers =
        answers_new(origin, device.sm, (unsigned)options->cases, (uint64_t)options->seed);
    return check(options, patterns, (ConformOptions){.device = &device}, answers, error);
}

static bool check_options(const Options *options, GError **error)
{
    if (options->cases < PROBE_BLOCK_THREADS || options->cases > CONFORM_MOST_CASES)
        return error_set(error, DK_ERROR_INPUT, "conform: expected --cases from %d to %d, found %d",
                         PROBE_BLOCK_THREADS, CONFORM_MOST_CASES, options->cases);
    if (options->spellings < 1 || options->every < 1 || options->examples < 1 || options->jobs < 1)
        return error_set(error, DK_ERROR_INPUT,
                         "conform: --spellings, --every, --examples and --jobs take 1 or more");
    if (options->hashes_only && !options->save)
        return error_set(error, DK_ERROR_INPUT, "conform: --hashes-only needs --save");
    if (options->reworded && !options->print)
        return error_set(error, DK_ERROR_INPUT, "conform: --reworded needs --print");
    return true;
}

static int run_conform(char **argv, GError **error)
{
    g_auto(Options) options = {.cases = DEFAULT_CASES,
                               .spellings = DEFAULT_SPELLINGS,
                               .every = 1,
                               .examples = 2,
                               .jobs = (int)g_get_num_processors()};
    const GOptionEntry entries[] = {
        {"recorded", 0, 0, G_OPTION_ARG_NONE, &options.recorded,
         "Use the Hopper answers that ship with diffkern, and no GPU", nullptr},
        {"answers", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &options.answers,
         "Use these saved answers, and no GPU; may be repeated", "FILE"},
        {"save", 0, 0, G_OPTION_ARG_FILENAME, &options.save, "Save the GPU's answers", "FILE"},
        {"hashes-only", 0, 0, G_OPTION_ARG_NONE, &options.hashes_only,
         "Save no values, even where they are not the emulator's", nullptr},
        {"ptxas", 0, 0, G_OPTION_ARG_STRING, &options.ptxas, "The assembler (the newest)",
         "VERSION"},
        {"cases", 0, 0, G_OPTION_ARG_INT, &options.cases, "Sets of operands a probe (1024)", "N"},
        {"seed", 0, 0, G_OPTION_ARG_INT64, &options.seed, "Of the random operands (0)", "N"},
        {"spellings", 0, 0, G_OPTION_ARG_INT, &options.spellings,
         "Sample this many opcodes of a row that has more (400)", "N"},
        {"every", 0, 0, G_OPTION_ARG_INT, &options.every,
         "Take a row's first opcode, and then every Nth (1)", "N"},
        {"examples", 0, 0, G_OPTION_ARG_INT, &options.examples,
         "Wrong results to show for a probe (2)", "N"},
        {"print", 0, 0, G_OPTION_ARG_NONE, &options.print, "Only print the probes' PTX", nullptr},
        {"reworded", 0, 0, G_OPTION_ARG_NONE, &options.reworded,
         "With --print: in plainer instructions", nullptr},
        {"verbose", 'v', 0, G_OPTION_ARG_NONE, &options.verbose, "List every probe", nullptr},
        {"jobs", 'j', 0, G_OPTION_ARG_INT, &options.jobs, "Threads (all cores)", "N"},
        {},
    };
    g_auto(GStrv) patterns =
        command_parse(&command_conform, argv, entries, nullptr, 0, G_MAXUINT, error);
    if (!patterns || !check_options(&options, error))
        return EXIT_ERROR;
    interrupt_install();
    if (options.print)
        return print_module(&options, patterns, error);
    return options.recorded || options.answers ? check_saved(&options, patterns, error)
                                               : check_live(&options, patterns, error);
}

const Command command_conform = {
    .name = "conform",
    .operands = "[FAMILY|PATTERN...]",
    .summary = "Check the emulator's instructions against a GPU\n"
               "Each runs on edge and random operands, assembled at -O0 and at -O3.",
    .example = "  diffkern conform --recorded\n  diffkern conform 'cvt.*.f16.*' --cases 65536",
    .run = run_conform,
};
