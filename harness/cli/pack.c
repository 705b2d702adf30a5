/* `diffkern pack`. */
#include <stdio.h>

#include "harness/bundle/bundle.h"
#include "harness/cli/command.h"
#include "harness/cli/conclusion.h"
#include "harness/cli/matrix_options.h"
#include "support/error.h"
#include "support/files.h"
#include "support/interrupt.h"

/* The cells are planned for a GPU whether or not this machine has one. */
static Domain *packing_domain(Matrix *matrix, const Toolbox *toolbox, GError **error)
{
    g_autoptr(Gpu) gpu = matrix->values[AXIS_ARCH] ? nullptr : gpu_open();
    const GpuInfo *info = gpu ? gpu_info(gpu, nullptr) : nullptr;
    g_clear_pointer(&matrix->values[AXIS_ON], g_strfreev);
    return domain_new(matrix, toolbox, info ? info->arch : DOMAIN_DEFAULT_ARCH, error);
}

static bool summarise(const char *path, const GPtrArray *plans, bool builds_only, GError **error)
{
    unsigned cells = 0, unbuilt = 0;
    for (guint p = 0; p < plans->len; p++) {
        const Plan *plan = plans->pdata[p];
        const CellRecord *broken = conclusion_broken_build(plan->cells, plan->job->name);
        if (broken)
            return error_set(error, DK_ERROR_INPUT, "%s: every build is a compile error: %s",
                             broken->kernel, broken->detail);
        cells += plan->cells->len;
        for (guint i = 0; i < plan->cells->len; i++)
            unbuilt += ((const CellRecord *)plan->cells->pdata[i])->verdict != VERDICT_NOT_RUN;
    }
    printf("Packed %u cells of %u kernel%s", cells, plans->len, plans->len == 1 ? "" : "s");
    if (unbuilt)
        printf("; %u of them did not build, and the run will say why", unbuilt);
    g_autofree char *word = files_shell_word(path);
    printf(".\nRun them with: diffkern run %s%s\n", builds_only ? "KERNEL... --builds " : "", word);
    return true;
}

static int pack(char **argv, GError **error)
{
    g_autofree char *output = nullptr;
    gboolean builds_only = FALSE;
    const GOptionEntry entries[] = {
        {"output", 'o', 0, G_OPTION_ARG_FILENAME, &output, "The bundle to write", "FILE"},
        {"builds-only", 0, 0, G_OPTION_ARG_NONE, &builds_only,
         "Leave out inputs and expected outputs, for 'run KERNEL --builds FILE'", nullptr},
        G_OPTION_ENTRY_NULL,
    };
    g_auto(MatrixOptions) choice;
    matrix_options_init(&choice);
    g_auto(GStrv) words =
        command_parse(&command_pack, argv, entries, choice.entries, 0, G_MAXUINT, error);
    if (!words)
        return EXIT_ERROR;
    if (!output || (g_file_test(output, G_FILE_TEST_EXISTS) && !bundle_is_one(output))) {
        error_set(error, DK_ERROR_INPUT,
                  output ? "%s: it exists, and is not a bundle" : "pack: expected -o FILE%s",
                  output ?: "");
        return EXIT_ERROR;
    }
    interrupt_install();
    g_autoptr(Matrix) matrix = matrix_options_matrix(&choice, error);
    g_autoptr(GPtrArray) jobs =
        matrix && matrix_options_check_hosts(matrix, error)
            ? matrix_options_jobs(&choice, (const char *const *)words, error)
            : nullptr;
    g_autoptr(Toolbox) toolbox = jobs ? matrix_options_toolbox(&choice, error) : nullptr;
    g_autoptr(Domain) domain = toolbox ? packing_domain(matrix, toolbox, error) : nullptr;
    g_autoptr(GPtrArray) plans = domain ? matrix_options_plans(jobs, domain, error) : nullptr;
    if (!plans)
        return EXIT_ERROR;

    EngineOptions options = matrix_options_engine(&choice);
    g_autoptr(Builder) builder =
        builder_new(toolbox, &(BuilderOptions){.timeout_ms = options.timeout_ms});
    options.builder = builder;
    g_autoptr(Engine) engine = engine_new(&options);
    bool packed = bundle_pack(output, engine, toolbox, domain, plans, !builds_only, error) &&
                  summarise(output, plans, builds_only, error);
    return packed ? EXIT_CLEAN : EXIT_ERROR;
}

const Command command_pack = {
    .name = "pack",
    .operands = "[KERNEL...] -o FILE",
    .summary = "Compile kernels into a bundle that runs on a machine with only a driver",
    .example = "  diffkern pack lattice_plaq --arch sm_90 -o plaq.dkb\n"
               "  diffkern run plaq.dkb",
    .run = pack,
};
