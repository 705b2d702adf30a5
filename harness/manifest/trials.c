/* From a manifest and a seed to a trial. */
#include "harness/inputs/host_compiler.h"
#include "harness/inputs/reference.h"
#include "harness/manifest/model.h"
#include "support/error.h"

/* A library numbers the reference's calls first, then the generators', then the variables'. The
 * baseline build of a file that holds both has both, so that it is compiled once. */
static GBytes *build_library(const Manifest *manifest, const Source *source, const char *cpu,
                             GError **error)
{
    const Source *generators = manifest->generators ? manifest->generators : manifest->reference;
    bool has_generators = source == generators && host_cpu_is_baseline(cpu);
    g_autoptr(GPtrArray) calls = g_ptr_array_new();
    for (guint i = 0; i < manifest->reference_calls->len; i++)
        g_ptr_array_add(calls, source == manifest->reference ? manifest->reference_calls->pdata[i]
                                                             : nullptr);
    if (has_generators)
        g_ptr_array_extend(calls, manifest->generator_calls, nullptr, nullptr);
    if (source == manifest->reference && manifest_has_reference(manifest))
        g_ptr_array_extend(calls, manifest->variables, nullptr, nullptr);
    return host_cpu_check(cpu, error) ? host_library_build(source, calls, cpu, error) : nullptr;
}

/* The manifest keeps the result. */
static GBytes *get_library(const Manifest *manifest, const Source *source, const char *cpu,
                           GError **error)
{
    Libraries *libraries = manifest->libraries;
    g_autofree char *name =
        g_strconcat(source == manifest->reference ? "reference " : "generators ",
                    cpu ? cpu : "baseline", nullptr);
    g_mutex_lock(&libraries->lock);
    GBytes *library = g_hash_table_lookup(libraries->by_name, name);
    if (!library && (library = build_library(manifest, source, cpu, error)))
        g_hash_table_insert(libraries->by_name, g_steal_pointer(&name), library);
    g_mutex_unlock(&libraries->lock);
    return library;
}

static void add_step(Workload *workload, const StepSpec *spec)
{
    Step *step = workload_add_step(workload, spec->entry);
    memcpy(step->grid, spec->grid, sizeof step->grid);
    memcpy(step->block, spec->block, sizeof step->block);
    step->shared_bytes = spec->shared_bytes;
    step->repeat = spec->repeat;
    for (guint i = 0; i < spec->args->len; i++) {
        const ArgSpec *from = spec->args->pdata[i];
        Arg *arg = step_add_arg(step, from->parameter.name, from->bytes->data, from->bytes->len);
        g_array_append_vals(arg->pointers, from->pointers->data, from->pointers->len);
    }
}

static Workload *make_workload(const Manifest *manifest, const TrialRequest *request,
                               GError **error)
{
    g_autoptr(Workload) workload = workload_new();
    for (guint i = 0; i < manifest->buffers->len; i++) {
        const BufferSpec *spec = manifest->buffers->pdata[i];
        GBytes *initial = fill_generate(&spec->fill, spec->type, spec->count,
                                        rng_new(request->seed, spec->name), error);
        if (!initial) {
            yaml_locate(spec->node, error);
            return nullptr;
        }
        workload_add_buffer(workload, spec->name, spec->type, spec->role, initial);
        ((Buffer *)workload->buffers->pdata[i])->poisoned = spec->fill.kind == FILL_POISON;
    }
    for (guint i = 0; i < manifest->sequence->len; i++) {
        if (request->step_count == 0 || i < request->step_count)
            add_step(workload, manifest->sequence->pdata[i]);
    }
    return g_steal_pointer(&workload);
}

static void replace_bytes(GBytes **slot, GBytes *taken)
{
    g_bytes_unref(*slot);
    *slot = taken;
}

/* A generator runs as a reference does, over its one buffer. */
static bool run_generator(const Manifest *manifest, const TrialRequest *request, guint index,
                          Trial *trial, GError **error)
{
    const BufferSpec *spec = manifest->buffers->pdata[index];
    Buffer *buffer = trial->workload->buffers->pdata[index];
    const Source *source = manifest->generators ? manifest->generators : manifest->reference;
    const HostCall *call = manifest->generator_calls->pdata[spec->generator];
    g_autofree char *file = g_filename_display_basename(source->path);
    g_autofree char *subject = g_strdup_printf("the generator %s in %s", call->function, file);
    int number = (int)manifest->reference_calls->len + spec->generator;
    ReferenceJob job = {.library = get_library(manifest, source, nullptr, error),
                        .calls = &number,
                        .subject = subject,
                        .nearest_only = true,
                        .is_baseline = true,
                        .timeout_ms = request->timeout_ms};
    if (!job.library)
        return false;

    Workload *workload = workload_new();
    workload_add_buffer(workload, spec->name, spec->type, ROLE_OUT, g_bytes_ref(buffer->initial));
    Step *step = workload_add_step(workload, call->function);
    step_add_buffer_arg(step, spec->name, 0);
    step_add_arg(step, "count", &spec->count, sizeof spec->count);
    step_add_arg(step, "seed", &request->seed, sizeof request->seed);
    g_autoptr(Trial) generated = trial_new(workload);
    if (!reference_run(&job, generated, error))
        return false;
    trial->verdict = generated->verdict;
    trial->detail = g_steal_pointer(&generated->detail);
    GBytes *bits = g_array_index(generated->outputs, Expected, 0).bits;
    if (bits)
        replace_bytes(&buffer->initial, g_bytes_ref(bits));
    return true;
}

static bool run_reference(const Manifest *manifest, const TrialRequest *request, Trial *trial,
                          GError **error)
{
    g_autoptr(GError) problem = nullptr;
    GBytes *library = get_library(manifest, manifest->reference, request->host_cpu, &problem);
    if (g_error_matches(problem, DK_ERROR, DK_ERROR_UNSUPPORTED)) {
        trial->verdict = VERDICT_UNSUPPORTED;
        trial->detail = g_strdup(problem->message);
        return true;
    }
    if (!library) {
        g_propagate_error(error, g_steal_pointer(&problem));
        return false;
    }
    g_autofree int *calls = g_new(int, manifest->sequence->len);
    for (guint i = 0; i < manifest->sequence->len; i++)
        calls[i] = ((const StepSpec *)manifest->sequence->pdata[i])->call;
    g_autofree char *file = g_filename_display_basename(manifest->reference->path);
    g_autofree char *subject = g_strconcat("the reference in ", file, nullptr);
    ReferenceJob job = {.library = library,
                        .calls = calls,
                        .subject = subject,
                        .nearest_only = true,
                        .is_baseline = host_cpu_is_baseline(request->host_cpu),
                        .timeout_ms = request->timeout_ms};
    for (guint i = 0; i < trial->outputs->len; i++)
        job.nearest_only &= g_array_index(trial->outputs, Expected, i).tolerance.stated;
    return reference_run(&job, trial, error);
}

static void describe_outputs(const Manifest *manifest, Trial *trial)
{
    for (guint i = trial->outputs->len; i--;) {
        Expected *output = &g_array_index(trial->outputs, Expected, i);
        const BufferSpec *spec = manifest->buffers->pdata[output->buffer];
        output->tolerance = spec->tolerance;
        output->unordered = spec->unordered;
        if (spec->is_scratch)
            g_array_remove_index(trial->outputs, i);
    }
}

/* A file gives what an output holds after the last step, and says nothing of earlier ones. */
static void apply_expect_files(const Manifest *manifest, Trial *trial)
{
    bool is_whole = trial->workload->steps->len == manifest->sequence->len;
    for (guint i = 0; i < trial->outputs->len; i++) {
        Expected *output = &g_array_index(trial->outputs, Expected, i);
        const BufferSpec *spec = manifest->buffers->pdata[output->buffer];
        Buffer *buffer = trial->workload->buffers->pdata[output->buffer];
        if (!spec->expect)
            continue;
        replace_bytes(&output->bits, is_whole ? g_bytes_ref(spec->expect) : nullptr);
        replace_bytes(&output->rounded_down, nullptr);
        replace_bytes(&output->rounded_up, nullptr);
        if (buffer->poisoned)
            replace_bytes(&buffer->initial,
                          fill_poison_avoiding(buffer->type, buffer->initial, spec->expect));
    }
}

Trial *manifest_trial(const Manifest *manifest, const TrialRequest *request, GError **error)
{
    Workload *workload = make_workload(manifest, request, error);
    if (!workload)
        return nullptr;
    g_autoptr(Trial) trial = trial_new(workload);
    trial->scalar_types = manifest->scalar_types;
    describe_outputs(manifest, trial);
    for (guint i = 0; trial->verdict == VERDICT_PASS && i < manifest->buffers->len; i++) {
        const BufferSpec *spec = manifest->buffers->pdata[i];
        if (spec->generator != NO_CALL && !run_generator(manifest, request, i, trial, error))
            return nullptr;
    }
    if (trial->verdict == VERDICT_PASS && manifest_has_reference(manifest) &&
        !run_reference(manifest, request, trial, error))
        return nullptr;
    if (trial->verdict == VERDICT_PASS)
        apply_expect_files(manifest, trial);
    return g_steal_pointer(&trial);
}
