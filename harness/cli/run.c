/* `diffkern run`. */
#include <stdio.h>

#include "harness/bundle/bundle.h"
#include "harness/cli/command.h"
#include "harness/cli/conclusion.h"
#include "harness/cli/dry_run.h"
#include "harness/cli/matrix_options.h"
#include "harness/cli/progress.h"
#include "harness/engine/campaign.h"
#include "support/error.h"
#include "support/interrupt.h"

typedef struct {
    MatrixOptions choice;
    Conclusion conclusion;
    char *shard;
    gboolean dry_run;
    gboolean resume;

    Matrix *matrix;
    Gpu *gpu;
    Bundle *bundle;
    Toolbox *toolbox; /* of this machine */
    GPtrArray *jobs;
    Domain *domain;
    GPtrArray *plans;
    GBytes *other_shards;
    RunRecord *run;
} Run;

static void run_clear(Run *self)
{
    g_clear_pointer(&self->run, run_record_free);
    g_clear_pointer(&self->plans, g_ptr_array_unref);
    g_clear_pointer(&self->domain, domain_free);
    g_clear_pointer(&self->jobs, g_ptr_array_unref);
    g_clear_pointer(&self->toolbox, toolbox_free);
    g_clear_pointer(&self->bundle, bundle_free);
    g_clear_pointer(&self->gpu, gpu_close);
    g_clear_pointer(&self->matrix, matrix_free);
    g_clear_pointer(&self->other_shards, g_bytes_unref);
    g_free(self->shard);
    conclusion_clear(&self->conclusion);
    matrix_options_clear(&self->choice);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Run, run_clear)

static GStrv parse(Run *self, char **argv, GError **error)
{
    const GOptionEntry entries[] = {
        {"shard", 0, 0, G_OPTION_ARG_STRING, &self->shard, "Run part I of N, for merge", "I/N"},
        {"resume", 0, 0, G_OPTION_ARG_NONE, &self->resume,
         "Go on with an interrupted run of the same cells", nullptr},
        {"dry-run", 0, 0, G_OPTION_ARG_NONE, &self->dry_run,
         "List the cells, and why any is left out", nullptr},
        G_OPTION_ENTRY_NULL,
    };
    matrix_options_init(&self->choice);
    conclusion_init(&self->conclusion);
    g_autofree GOptionEntry *choice =
        command_join_entries(self->choice.entries, self->choice.launch_entries);
    g_autofree GOptionEntry *more = command_join_entries(entries, self->conclusion.entries);
    return command_parse(&command_run, argv, choice, more, 0, G_MAXUINT, error);
}

static bool load_bundle_jobs(Run *self, const char *const *words, GError **error)
{
    if (self->choice.builds || self->choice.defines || self->choice.include_dirs ||
        self->choice.lock)
        return error_set(
            error, DK_ERROR_INPUT,
            "%s: a bundle is built already, so -D, -I, --lock and --builds do not apply", words[0]);
    return (self->bundle = bundle_open(words[0], error)) &&
           bundle_constrain(self->bundle, self->matrix, true, error) &&
           (self->jobs = bundle_jobs(self->bundle, words + 1, error));
}

static bool load_jobs(Run *self, const char *const *words, GError **error)
{
    if (words[0] && bundle_is_one(words[0]))
        return load_bundle_jobs(self, words, error);
    if (!matrix_options_check_hosts(self->matrix, error) ||
        !(self->jobs = matrix_options_jobs(&self->choice, words, error)))
        return false;
    if (!self->choice.builds)
        return true;
    if (!(self->bundle = bundle_open(self->choice.builds, error)))
        return false;
    for (guint i = 0; i < self->jobs->len; i++) {
        if (!bundle_lend_builds(self->bundle, self->jobs->pdata[i], error))
            return false;
    }
    return bundle_constrain(self->bundle, self->matrix, false, error);
}

static bool make_plans(Run *self, GError **error)
{
    const Toolbox *tools = self->bundle ? bundle_toolbox(self->bundle) : self->toolbox;
    const GpuInfo *gpu;
    if (!matrix_options_gpu(self->matrix, self->gpu, &gpu, error) ||
        !(self->domain = domain_new(self->matrix, tools, gpu ? gpu->arch : nullptr, error)) ||
        !(self->plans = matrix_options_plans(self->jobs, self->domain, error)))
        return false;
    for (guint i = 0; self->bundle && i < self->plans->len; i++)
        bundle_trim_plan(self->bundle, self->plans->pdata[i]);
    campaign_describe_machine(self->run, tools, gpu);
    self->other_shards = campaign_divide(self->run, tools, self->plans);
    return true;
}

static bool execute(Run *self, GError **error)
{
    g_autoptr(Store) store = store_open(conclusion_db(&self->conclusion), STORE_CREATE, error);
    if (!store)
        return false;
    ProgressLine line = {};
    Campaign campaign = {.engine = matrix_options_engine(&self->choice),
                         .store = store,
                         .other_shards = self->other_shards,
                         .resume = self->resume,
                         .report = progress_show,
                         .report_context = &line};
    g_autoptr(Builder) builder =
        builder_new(self->toolbox, &(BuilderOptions){.timeout_ms = campaign.engine.timeout_ms});
    campaign.engine.builder = campaign.disassembler = builder;
    campaign.engine.gpu = self->gpu;
    bool ran = campaign_run(&campaign, self->plans, self->run, error);
    progress_clear(&line);
    if (interrupt_requested())
        fputs("diffkern: interrupted; the finished cells are stored, and --resume goes on\n",
              stderr);
    return ran;
}

static int run(char **argv, GError **error)
{
    g_auto(Run) self = {};
    g_auto(GStrv) words = parse(&self, argv, error);
    self.run = conclusion_new_run(argv);
    if (!words || !(self.matrix = matrix_options_matrix(&self.choice, error)) ||
        !matrix_options_shard(self.shard, &self.run->shard, &self.run->shard_count, error) ||
        !conclusion_prepare(&self.conclusion, error))
        return EXIT_ERROR;
    interrupt_install();
    self.gpu = matrix_options_may_use_gpu(self.matrix) ? gpu_open() : nullptr;
    if (!load_jobs(&self, (const char *const *)words, error) ||
        !(self.toolbox = matrix_options_toolbox(&self.choice, error)) || !make_plans(&self, error))
        return EXIT_ERROR;
    if (self.dry_run) {
        dry_run_print(self.plans, self.conclusion.json);
        return EXIT_CLEAN;
    }
    return execute(&self, error) ? conclusion_report(&self.conclusion, self.run, error)
                                 : EXIT_ERROR;
}

const Command command_run = {
    .name = "run",
    .operands = "[KERNEL...]",
    .summary =
        "Build kernels under many toolchains, run them, and say who is at fault\n\n"
        "A KERNEL is a catalogue name, a pattern over whole names, a manifest or its folder.\n"
        "With none, the catalogue runs. A bundle comes first, then any of its kernels.\n"
        "Exit status: 0 nothing found, 1 findings, 2 an error, 3 not everything was checked.",
    .example = "  diffkern run lattice_plaq\n"
               "  diffkern run rot64_count --frontend llvm@14,llvm@19 --opt 3",
    .run = run,
};
