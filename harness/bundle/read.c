/* Reading a bundle. GVariant gives well-formed values for any bytes; what they mean is checked
 * here, or by the deserialiser of each part. */
#include <stdio.h>
#include <string.h>

#include "harness/bundle/bundle.h"
#include "harness/bundle/format.h"
#include "support/error.h"
#include "support/files.h"

enum {
    MAGIC_BYTES = sizeof BUNDLE_MAGIC - 1
};

typedef struct {
    const Bundle *bundle;
    Job job; /* the pattern for its jobs */
    Hash fingerprint;
    GHashTable *left_out;
    GHashTable *trials;
} Kernel;

struct Bundle {
    char *path;
    Toolbox *toolbox;
    Matrix *packed;
    GPtrArray *kernels;
};

static void kernel_free(void *data)
{
    Kernel *kernel = data;
    if (kernel->job.source)
        source_free((Source *)kernel->job.source);
    g_hash_table_unref(kernel->job.prebuilt);
    g_hash_table_unref(kernel->left_out);
    g_hash_table_unref(kernel->trials);
    g_free(kernel);
}

void bundle_free(Bundle *bundle)
{
    g_free(bundle->path);
    toolbox_free(bundle->toolbox);
    matrix_free(bundle->packed);
    g_ptr_array_unref(bundle->kernels);
    g_free(bundle);
}

bool bundle_is_one(const char *path)
{
    char start[MAGIC_BYTES];
    FILE *file = g_file_test(path, G_FILE_TEST_IS_REGULAR) ? fopen(path, "rbe") : nullptr;
    bool is_one =
        file && fread(start, MAGIC_BYTES, 1, file) && !memcmp(start, BUNDLE_MAGIC, MAGIC_BYTES);
    if (file)
        fclose(file);
    return is_one;
}

static bool damaged(GError **error)
{
    return error_set(error, DK_ERROR_INPUT, "the bundle is damaged");
}

static bool is_plain_word(const char *word)
{
    g_autofree char *quoted = files_shell_word(word);
    return strcmp(quoted, word) == 0;
}

static bool read_tools(Bundle *bundle, GVariantIter *rows, GError **error)
{
    const char *kind_name, *name, *version, *hex;
    gboolean has_clang;
    while (
        g_variant_iter_next(rows, "(&s&s&s&sb)", &kind_name, &name, &version, &hex, &has_clang)) {
        int kind = names_find(tool_kind_names, kind_name);
        Hash hash;
        if (kind < 0 || !hash_from_hex(hex, &hash) || !is_plain_word(name))
            return damaged(error);
        Tool *tool = tool_new((ToolKind)kind, version, bundle->path);
        tool->name = g_intern_string(name);
        tool->hash = hash;
        tool->clang = has_clang ? g_strdup("") : nullptr;
        toolbox_add(bundle->toolbox, tool);
    }
    return true;
}

static bool read_axes(Bundle *bundle, GVariant *rows, GError **error)
{
    for (Axis axis = 0; (int)axis < AXIS_COUNT; axis++) {
        g_auto(GStrv) values = nullptr;
        if (!g_variant_lookup(rows, axis_table[axis].key, "^as", &values))
            continue;
        g_autofree char *list =
            *values || axis != AXIS_PTXAS ? g_strjoinv(",", values) : g_strdup("none");
        if (*list && !matrix_set(bundle->packed, axis, list, error))
            return false;
    }
    return true;
}

static GHashTable *read_table(GVariantIter *rows)
{
    GHashTable *table =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_bytes_unref);
    char *key;
    for (GVariant *value; g_variant_iter_next(rows, "{s@ay}", &key, &value); g_variant_unref(value))
        g_hash_table_insert(table, key, g_variant_get_data_as_bytes(value));
    return table;
}

static Trial *stored_trial(const Job *job, const TrialRequest *request, GError **error)
{
    const Kernel *kernel = job->data;
    g_autofree char *key = bundle_trial_key(request->seed, request->host_cpu ?: "baseline");
    GBytes *stored = g_hash_table_lookup(kernel->trials, key);
    g_autoptr(Trial) trial =
        stored ? job_restore_trial(stored, request->step_count, error) : nullptr;
    if (!stored ||
        (trial && trial->workload->steps->len != (request->step_count ?: job->step_count)))
        damaged(error);
    else if (trial)
        return g_steal_pointer(&trial);
    g_prefix_error(error, "%s: ", kernel->bundle->path);
    return nullptr;
}

static void borrowed([[maybe_unused]] void *data)
{
}

static bool read_kernel(Bundle *bundle, GVariant *row, GError **error)
{
    const char *name, *fingerprint, *identity;
    gboolean has_reference;
    guint32 step_count;
    g_autoptr(GVariant) source = nullptr;
    g_autoptr(GVariantIter) left_out = nullptr;
    g_autoptr(GVariantIter) builds = nullptr;
    g_autoptr(GVariantIter) trials = nullptr;
    g_variant_get(row, "(&s@ay&s&sbuasa{say}a{say})", &name, &source, &fingerprint, &identity,
                  &has_reference, &step_count, &left_out, &builds, &trials);
    Kernel *kernel = g_new(Kernel, 1);
    *kernel = (Kernel){
        .bundle = bundle,
        .job = {.name = g_intern_string(name),
                .has_reference = has_reference,
                .step_count = step_count,
                .make_trial = stored_trial,
                .prebuilt = read_table(builds),
                .data = kernel,
                .free_data = borrowed},
        .left_out = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr),
        .trials = read_table(trials),
    };
    g_ptr_array_add(bundle->kernels, kernel);
    for (char *flags; g_variant_iter_next(left_out, "s", &flags);)
        g_hash_table_add(kernel->left_out, flags);
    if (!*name || !hash_from_hex(fingerprint, &kernel->fingerprint) ||
        !hash_from_hex(identity, &kernel->job.identity))
        return damaged(error);
    g_autoptr(GBytes) stored = g_variant_get_data_as_bytes(source);
    kernel->job.source = source_deserialise(stored, error);
    return kernel->job.source != nullptr;
}

static bool read_content(Bundle *bundle, GBytes *file, GError **error)
{
    size_t size;
    const uint8_t *data = g_bytes_get_data(file, &size);
    if (size <= MAGIC_BYTES || memcmp(data, BUNDLE_MAGIC, MAGIC_BYTES) != 0)
        return error_set(error, DK_ERROR_INPUT, "expected a bundle from 'diffkern pack'");
    if (data[MAGIC_BYTES] != BUNDLE_VERSION)
        return error_set(error, DK_ERROR_INPUT,
                         "the bundle has format %u, and this diffkern reads format %d; upgrade it",
                         data[MAGIC_BYTES], BUNDLE_VERSION);
    g_autoptr(GBytes) packed =
        g_bytes_new_from_bytes(file, MAGIC_BYTES + 1, size - MAGIC_BYTES - 1);
    g_autoptr(GBytes) plain = files_decompress(packed, BUNDLE_LIMIT_BYTES, error);
    if (!plain)
        return false;
    g_autoptr(GVariant) whole =
        g_variant_ref_sink(g_variant_new_from_bytes(G_VARIANT_TYPE(BUNDLE_TYPE), plain, FALSE));
    g_autoptr(GVariantIter) tools = nullptr;
    g_autoptr(GVariant) axes = nullptr;
    g_autoptr(GVariant) kernels = nullptr;
    g_variant_get(whole, "(a" BUNDLE_TOOL "@a{sas}@a" BUNDLE_KERNEL ")", &tools, &axes, &kernels);
    bool valid = read_tools(bundle, tools, error) && read_axes(bundle, axes, error);
    for (size_t i = 0; valid && i < g_variant_n_children(kernels); i++) {
        g_autoptr(GVariant) row = g_variant_get_child_value(kernels, i);
        valid = read_kernel(bundle, row, error);
    }
    return valid && (bundle->kernels->len || damaged(error));
}

Bundle *bundle_open(const char *path, GError **error)
{
    g_autoptr(GBytes) file = files_read(path, BUNDLE_LIMIT_BYTES, error);
    if (!file)
        return nullptr;
    g_autoptr(Bundle) bundle = g_new(Bundle, 1);
    *bundle = (Bundle){g_strdup(path), toolbox_new(), matrix_new(),
                       g_ptr_array_new_with_free_func(kernel_free)};
    if (read_content(bundle, file, error))
        return g_steal_pointer(&bundle);
    g_prefix_error(error, "%s: ", path);
    return nullptr;
}

const Toolbox *bundle_toolbox(const Bundle *bundle)
{
    return bundle->toolbox;
}

/* A tool is chosen by a prefix of its name, up to a dot or an @. */
static bool selects(const char *chosen, const char *packed, Axis axis)
{
    bool is_tool = axis == AXIS_FRONTEND || axis == AXIS_PTXAS;
    if (!is_tool || !g_str_has_prefix(packed, chosen))
        return strcmp(chosen, packed) == 0;
    return strchr(".@", packed[strlen(chosen)]) != nullptr;
}

static bool constrain_axis(const Bundle *bundle, Matrix *matrix, Axis axis, GError **error)
{
    char **packed = bundle->packed->values[axis];
    g_autoptr(GStrvBuilder) kept = g_strv_builder_new();
    if (!matrix->values[axis])
        g_strv_builder_addv(kept, (const char **)packed);
    for (char **chosen = matrix->values[axis]; chosen && *chosen; chosen++) {
        /* The driver's JIT needs only the PTX. */
        bool found =
            axis == AXIS_PTXAS && (!strcmp(*chosen, DOMAIN_DRIVER_JIT) || !strcmp(*chosen, "none"));
        if (found)
            g_strv_builder_add(kept, *chosen);
        for (char **value = packed; *value; value++) {
            if (selects(*chosen, *value, axis)) {
                g_strv_builder_add(kept, *value);
                found = true;
            }
        }
        g_autofree char *list = found ? nullptr : g_strjoinv(",", packed);
        if (!found)
            return error_set(error, DK_ERROR_INPUT,
                             "%s: expected --%s among those packed (%s), found '%s'", bundle->path,
                             axis_table[axis].flag, list, *chosen);
    }
    g_strfreev(matrix->values[axis]);
    matrix->values[axis] = g_strv_builder_end(kept);
    return true;
}

bool bundle_constrain(const Bundle *bundle, Matrix *matrix, bool needs_data, GError **error)
{
    for (Axis axis = 0; (int)axis < AXIS_COUNT; axis++) {
        bool is_free = axis == AXIS_SEED && !needs_data && matrix->values[axis];
        if (bundle->packed->values[axis] && !is_free &&
            !constrain_axis(bundle, matrix, axis, error))
            return false;
    }
    return true;
}

static const Kernel *find_kernel(const Bundle *bundle, const char *name, GError **error)
{
    g_autofree const char **names = g_new0(const char *, bundle->kernels->len + 1);
    for (guint i = 0; i < bundle->kernels->len; i++) {
        const Kernel *kernel = bundle->kernels->pdata[i];
        if (strcmp(names[i] = kernel->job.name, name) == 0)
            return kernel;
    }
    g_autofree char *hint = error_suggestion(name, names);
    error_set(error, DK_ERROR_INPUT, "%s: there is no kernel '%s' in it%s", bundle->path, name,
              hint);
    return nullptr;
}

GPtrArray *bundle_jobs(const Bundle *bundle, const char *const *names, GError **error)
{
    for (const char *const *name = names; *name; name++) {
        if (!find_kernel(bundle, *name, error))
            return nullptr;
    }
    g_autoptr(GPtrArray) jobs = g_ptr_array_new_with_free_func((GDestroyNotify)job_free);
    g_autofree char *path = files_shell_word(bundle->path);
    for (guint i = 0; i < bundle->kernels->len; i++) {
        const Kernel *kernel = bundle->kernels->pdata[i];
        if (*names && !g_strv_contains(names, kernel->job.name))
            continue;
        if (g_hash_table_size(kernel->trials) == 0) {
            error_set(error, DK_ERROR_INPUT,
                      "%s: it holds only builds; run it as 'diffkern run KERNEL --builds %s'",
                      bundle->path, path);
            return nullptr;
        }
        Job *job = g_memdup2(&kernel->job, sizeof kernel->job);
        g_autofree char *name = files_shell_word(job->name);
        job->selector = g_strjoin(" ", path, name, nullptr);
        g_ptr_array_add(jobs, job);
    }
    return g_steal_pointer(&jobs);
}

bool bundle_lend_builds(const Bundle *bundle, Job *job, GError **error)
{
    const Kernel *kernel = find_kernel(bundle, job->name, error);
    if (!kernel)
        return false;
    if (!hash_equal(kernel->fingerprint, job_source_fingerprint(job)))
        return error_set(
            error, DK_ERROR_INPUT,
            "%s: its builds of %s came from another source or other defines; pack again",
            bundle->path, job->name);
    g_autofree char *path = files_shell_word(bundle->path);
    g_autofree char *selector = job->selector;
    job->selector = g_strconcat(selector, " --builds ", path, nullptr);
    job->prebuilt = kernel->job.prebuilt;
    return true;
}

void bundle_trim_plan(const Bundle *bundle, Plan *plan)
{
    const Kernel *kernel = find_kernel(bundle, plan->job->name, nullptr);
    for (guint i = plan->cells->len; g_hash_table_size(kernel->left_out) && i-- > 0;) {
        CellRecord *cell = plan->cells->pdata[i];
        /* The stored flags have no seed, and a cell that only builds is a GPU cell there. */
        Axes packed = cell->axes;
        axes_set(&packed, AXIS_ON, packed.value[AXIS_PTXAS] ? "gpu" : "emu");
        packed.value[AXIS_SEED] = nullptr;
        g_autofree char *flags = axes_to_flags(&packed);
        if (g_hash_table_contains(kernel->left_out, flags)) {
            cell->detail = g_strdup("it was left out of the bundle");
            g_ptr_array_add(plan->left_out, g_ptr_array_steal_index(plan->cells, i));
        }
    }
}
