/* From command-line options to matrices, toolboxes and jobs. */
#include "harness/cli/matrix_options.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "harness/inputs/host_compiler.h"
#include "harness/manifest/catalogue.h"
#include "support/error.h"
#include "support/files.h"
#include "toolchains/lock.h"

enum {
    TIMEOUT_LIMIT_S = 7 * 24 * 3600,
    SEED_LIMIT = 100 * 1000,
    JOB_LIMIT = 1024,
    SHARD_LIMIT = 100 * 1000,
    UNSET = G_MININT,
};

static const char *const axis_help[AXIS_COUNT] = {
    [AXIS_FRONTEND] = "Front ends, such as llvm@14,nvrtc (default: all found)",
    [AXIS_OPT] = "Front-end opt levels, 0 to 3 (default: 0,3)",
    [AXIS_BOUNDS] = "Bounds checks: on, off (default: both)",
    [AXIS_FP] = "Floating-point modes: default, strict, fast",
    [AXIS_HOST_CPU] = "baseline, or -march names such as znver2",
    [AXIS_ARCH] = "Targets, sm_60 and later (default: the GPU's, else sm_90)",
    [AXIS_PTXAS] = "ptxas versions, driver (its JIT) or none (default: all found)",
    [AXIS_PTXAS_OPT] = "ptxas opt levels, 0 to 3 (default: 0,3)",
    [AXIS_ON] = "Executors: emu, gpu (default: emu, and gpu if there is one)",
    [AXIS_SEED] = "Seeds of the inputs (default: 1)",
};

void matrix_options_init(MatrixOptions *options)
{
    *options = (MatrixOptions){
        .seeds = UNSET,
        .jobs = UNSET,
        .timeout_s = DEFAULT_TIMEOUT_S,
        .repeat = 1,
        .launch_entries = {
            {"repeat", 0, 0, G_OPTION_ARG_INT, &options->repeat,
             "Launch each GPU cell N times, to catch a rare failure", "N"},
            {"step-budget", 0, 0, G_OPTION_ARG_INT64, &options->step_budget,
             "Instructions a block may take in the emulator before it is a hang", "N"},
            {"builds", 0, 0, G_OPTION_ARG_FILENAME, &options->builds,
             "Take the builds from this bundle, and start no compiler", "FILE"},
        }};
    for (int axis = 0; axis < AXIS_COUNT; axis++)
        options->entries[axis] = (GOptionEntry){
            axis_table[axis].flag, 0,     0, G_OPTION_ARG_STRING_ARRAY, &options->axes[axis],
            axis_help[axis],       "LIST"};
    const GOptionEntry others[] = {
        {"seeds", 0, 0, G_OPTION_ARG_INT, &options->seeds, "Use N seeds, from --seed on", "N"},
        {"matrix", 0, 0, G_OPTION_ARG_FILENAME, &options->matrix,
         "quick, nightly or a matrix file; flags override it", "NAME"},
        {"lock", 0, 0, G_OPTION_ARG_FILENAME, &options->lock,
         "Use exactly the tools of this lock file", "FILE"},
        {"define", 'D', 0, G_OPTION_ARG_FILENAME_ARRAY, &options->defines,
         "Define a macro, or override a param", "NAME[=VALUE]"},
        {"include", 'I', 0, G_OPTION_ARG_FILENAME_ARRAY, &options->include_dirs,
         "Look for headers here too", "DIR"},
        {"jobs", 'j', 0, G_OPTION_ARG_INT, &options->jobs, "Cores to use (default: all)", "N"},
        {"timeout", 0, 0, G_OPTION_ARG_DOUBLE, &options->timeout_s,
         "Limit on each compiler, reference and GPU launch (default: 120)", "SECONDS"},
    };
    static_assert(AXIS_COUNT + G_N_ELEMENTS(others) < G_N_ELEMENTS(options->entries));
    memcpy(options->entries + AXIS_COUNT, others, sizeof others);
    options->limit_entries = options->entries + AXIS_COUNT + G_N_ELEMENTS(others) - 2;
}

void matrix_options_clear(MatrixOptions *options)
{
    for (int axis = 0; axis < AXIS_COUNT; axis++)
        g_strfreev(options->axes[axis]);
    g_free(options->matrix);
    g_free(options->lock);
    g_free(options->builds);
    g_strfreev(options->defines);
    g_strfreev(options->include_dirs);
}

static bool check_count(const char *flag, int value, int most, GError **error)
{
    return value == UNSET || (value >= 1 && value <= most) ||
           error_set(error, DK_ERROR_INPUT, "%s: expected 1 to %d, found %d", flag, most, value);
}

static bool count_seeds(const MatrixOptions *options, Matrix *matrix, GError **error)
{
    char **given = options->axes[AXIS_SEED] ? matrix->values[AXIS_SEED] : nullptr;
    if (given && given[1])
        return error_set(error, DK_ERROR_INPUT, "--seeds counts on from one --seed, not several");
    uint64_t first = given ? g_ascii_strtoull(given[0], nullptr, 10) : 1;
    g_strfreev(matrix->values[AXIS_SEED]);
    matrix->values[AXIS_SEED] = g_new0(char *, (size_t)options->seeds + 1);
    for (int i = 0; i < options->seeds; i++)
        matrix->values[AXIS_SEED][i] = g_strdup_printf("%" PRIu64, first + (uint64_t)i);
    return true;
}

bool matrix_options_check_limits(const MatrixOptions *options, GError **error)
{
    if (options->step_budget < 0)
        return error_set(error, DK_ERROR_INPUT, "--step-budget: expected a positive number");
    if (!(options->timeout_s >= 0.001 && options->timeout_s <= TIMEOUT_LIMIT_S))
        return error_set(error, DK_ERROR_INPUT, "--timeout: expected 0.001 to %d seconds, found %g",
                         TIMEOUT_LIMIT_S, options->timeout_s);
    return check_count("--seeds", options->seeds, SEED_LIMIT, error) &&
           check_count("-j", options->jobs, JOB_LIMIT, error) &&
           check_count("--repeat", options->repeat, G_MAXINT, error);
}

Matrix *matrix_options_matrix(const MatrixOptions *options, GError **error)
{
    if (!matrix_options_check_limits(options, error))
        return nullptr;
    g_autoptr(Matrix) matrix = options->matrix ? matrix_load(options->matrix, error) : matrix_new();
    for (Axis axis = 0; matrix && (int)axis < AXIS_COUNT; axis++) {
        g_autofree char *list =
            options->axes[axis] ? g_strjoinv(",", options->axes[axis]) : nullptr;
        if (list && !matrix_set(matrix, axis, list, error))
            return nullptr;
    }
    if (matrix && options->seeds != UNSET && !count_seeds(options, matrix, error))
        return nullptr;
    return g_steal_pointer(&matrix);
}

Toolbox *matrix_options_toolbox(const MatrixOptions *options, GError **error)
{
    return options->lock ? lock_discover(options->lock, error) : toolbox_discover(error);
}

static void append_words(GString *text, const char *flag, char **values)
{
    for (; values && *values; values++) {
        g_autofree char *word = files_shell_word(*values);
        g_string_append_printf(text, " %s %s", flag, word);
    }
}

/* A catalogue kernel goes by its name, which means the same on any machine. */
static char *selector_of(const MatrixOptions *options, const char *path, const char *name)
{
    g_autofree char *catalogue = files_data_path("kernels/", nullptr);
    bool by_name = catalogue && g_str_has_prefix(path, catalogue);
    GString *text = g_string_new("");
    g_autofree char *word = files_shell_word(by_name ? name : path);
    g_string_append(text, word);
    append_words(text, "-D", options->defines);
    append_words(text, "-I", options->include_dirs);
    append_words(text, "--lock", (char *[]){options->lock, nullptr});
    return g_string_free(text, FALSE);
}

bool matrix_options_check_hosts(const Matrix *matrix, GError **error)
{
    for (char **cpu = matrix->values[AXIS_HOST_CPU]; cpu && *cpu; cpu++) {
        g_autoptr(GError) problem = nullptr;
        if (!host_cpu_check(*cpu, &problem) && g_error_matches(problem, DK_ERROR, DK_ERROR_INPUT)) {
            g_propagate_error(error, g_steal_pointer(&problem));
            return false;
        }
    }
    return true;
}

GPtrArray *matrix_options_jobs(const MatrixOptions *options, const char *const *words,
                               GError **error)
{
    g_autoptr(GPtrArray) paths = catalogue_select(words, error);
    if (!paths)
        return nullptr;
    ManifestOverrides overrides = {(const char *const *)options->defines,
                                   (const char *const *)options->include_dirs};
    g_autoptr(GPtrArray) jobs = g_ptr_array_new_with_free_func((GDestroyNotify)job_free);
    for (guint i = 0; i < paths->len; i++) {
        Manifest *manifest = manifest_load(paths->pdata[i], &overrides, error);
        if (!manifest)
            return nullptr;
        g_autofree char *selector = selector_of(options, paths->pdata[i], manifest_name(manifest));
        Job *job = job_from_manifest(manifest, selector);
        g_ptr_array_add(jobs, job);
        for (guint earlier = 0; earlier < i; earlier++) {
            if (((const Job *)jobs->pdata[earlier])->name != job->name)
                continue;
            error_set(error, DK_ERROR_INPUT, "%s: the name '%s' is taken by %s",
                      (const char *)paths->pdata[i], job->name,
                      (const char *)paths->pdata[earlier]);
            return nullptr;
        }
    }
    return g_steal_pointer(&jobs);
}

EngineOptions matrix_options_engine(const MatrixOptions *options)
{
    return (EngineOptions){.jobs = options->jobs == UNSET ? 0 : (unsigned)options->jobs,
                           .timeout_ms = (unsigned)(options->timeout_s * 1000),
                           .repeat = (unsigned)options->repeat,
                           .step_budget = (uint64_t)options->step_budget};
}

GPtrArray *matrix_options_plans(const GPtrArray *jobs, const Domain *domain, GError **error)
{
    g_autoptr(GPtrArray) plans = g_ptr_array_new_with_free_func((GDestroyNotify)plan_free);
    for (guint i = 0; i < jobs->len; i++) {
        Plan *plan = plan_new(jobs->pdata[i], domain, error);
        if (!plan)
            return nullptr;
        g_ptr_array_add(plans, plan);
    }
    return g_steal_pointer(&plans);
}

static bool requires_gpu(const Matrix *matrix)
{
    const char *const *on = (const char *const *)matrix->values[AXIS_ON];
    const char *const *ptxas = (const char *const *)matrix->values[AXIS_PTXAS];
    if (on)
        return g_strv_contains(on, "gpu");
    return matrix->needs_gpu || (ptxas && !ptxas[1] && g_strv_contains(ptxas, DOMAIN_DRIVER_JIT));
}

bool matrix_options_may_use_gpu(const Matrix *matrix)
{
    return !matrix->values[AXIS_ON] || requires_gpu(matrix) || !matrix->values[AXIS_ARCH];
}

bool matrix_options_gpu(const Matrix *matrix, Gpu *gpu, const GpuInfo **info, GError **error)
{
    g_autoptr(GError) problem = nullptr;
    *info = gpu ? gpu_info(gpu, &problem) : nullptr;
    if (problem && requires_gpu(matrix))
        return error_set(error, DK_ERROR_ENVIRONMENT,
                         "this run needs a GPU, but %s. With --on emu it runs without one",
                         problem->message);
    if (g_error_matches(problem, DK_ERROR, DK_ERROR_ENVIRONMENT) && !matrix->values[AXIS_ON])
        fprintf(stderr, "diffkern: running without a GPU: %s\n", problem->message);
    return true;
}

bool matrix_options_shard(const char *text, unsigned *index, unsigned *count, GError **error)
{
    guint64 which = 0, total = 0;
    g_auto(GStrv) parts = g_strsplit(text ?: "", "/", 0);
    if (text && (g_strv_length(parts) != 2 ||
                 !g_ascii_string_to_unsigned(parts[1], 10, 1, SHARD_LIMIT, &total, nullptr) ||
                 !g_ascii_string_to_unsigned(parts[0], 10, 1, total, &which, nullptr)))
        return error_set(error, DK_ERROR_INPUT,
                         "--shard: expected I/N with I from 1 to N, such as 2/4, found '%s'", text);
    *index = (unsigned)which;
    *count = (unsigned)total;
    return true;
}
