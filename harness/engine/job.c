/* Jobs from manifests and from stored trials. */
#include "harness/engine/job.h"

#include <string.h>

static Trial *trial_from_manifest(const Job *job, const TrialRequest *request, GError **error)
{
    return manifest_trial(job->data, request, error);
}

static bool signature_from_manifest(const Job *job, const Build *build, GError **error)
{
    return manifest_check_signature(job->data, build, error);
}

Job *job_from_manifest(Manifest *manifest, const char *selector)
{
    Job *job = g_new(Job, 1);
    *job = (Job){
        .name = g_intern_string(manifest_name(manifest)),
        .selector = g_strdup(selector),
        .source = manifest_source(manifest),
        .identity = manifest_hash(manifest),
        .has_reference = manifest_has_reference(manifest),
        .step_count = manifest_step_count(manifest),
        .make_trial = trial_from_manifest,
        .check_signature = signature_from_manifest,
        .data = manifest,
        .free_data = (GDestroyNotify)manifest_free,
    };
    return job;
}

Trial *job_restore_trial(GBytes *stored, unsigned step_count, GError **error)
{
    g_autoptr(Trial) trial = trial_deserialise(stored, error);
    if (!trial || !step_count || step_count >= trial->workload->steps->len)
        return g_steal_pointer(&trial);
    g_ptr_array_set_size(trial->workload->steps, (gint)step_count);
    for (guint i = 0; i < trial->outputs->len; i++) {
        Expected *expected = &g_array_index(trial->outputs, Expected, i);
        g_clear_pointer(&expected->bits, g_bytes_unref);
        g_clear_pointer(&expected->rounded_down, g_bytes_unref);
        g_clear_pointer(&expected->rounded_up, g_bytes_unref);
    }
    return g_steal_pointer(&trial);
}

typedef struct {
    Source *source;
    GBytes *trial;
} Stored;

static void stored_free(void *data)
{
    Stored *stored = data;
    source_free(stored->source);
    g_bytes_unref(stored->trial);
    g_free(stored);
}

static Trial *trial_from_stored(const Job *job, const TrialRequest *request, GError **error)
{
    return job_restore_trial(((const Stored *)job->data)->trial, request->step_count, error);
}

Job *job_from_trial(const char *name, const char *selector, Source *source, GBytes *trial,
                    GError **error)
{
    g_autoptr(Job) job = g_new(Job, 1);
    *job = (Job){
        .name = g_intern_string(name),
        .selector = g_strdup(selector),
        .source = source,
        .identity = hash_bytes(trial),
        .make_trial = trial_from_stored,
        .data = g_memdup2(&(Stored){source, g_bytes_ref(trial)}, sizeof(Stored)),
        .free_data = stored_free,
    };
    g_autoptr(Trial) whole = trial_deserialise(trial, error);
    if (!whole)
        return nullptr;
    job->step_count = whole->workload->steps->len;
    return g_steal_pointer(&job);
}

void job_free(Job *job)
{
    job->free_data(job->data);
    g_free(job->selector);
    g_free(job);
}

bool job_takes_frontend(const Job *job, const char *frontend)
{
    const char *family = axis_value_family(frontend);
    GPtrArray *allowed = job->source->frontends;
    switch (job->source->language) {
    case LANGUAGE_PTX:
        return false;
    case LANGUAGE_IR:
        return strcmp(family, "llvm") == 0;
    case LANGUAGE_CUDA:
        return !allowed->len ||
               g_ptr_array_find_with_equal_func(allowed, family, g_str_equal, nullptr);
    }
    g_assert_not_reached();
}

static Hash add_strings(Hash key, const GPtrArray *strings)
{
    for (guint i = 0; i < strings->len; i++)
        key = hash_add_text(key, strings->pdata[i]);
    return hash_add_text(key, nullptr);
}

Hash job_source_fingerprint(const Job *job)
{
    g_autoptr(Source) flat = source_flatten(job->source, nullptr);
    const Source *source = flat ?: job->source;
    Hash key = hash_add_text((Hash){}, source->passes);
    key = add_strings(add_strings(key, source->defines), source->entries);
    size_t size;
    const char *text = g_bytes_get_data(source->text, &size);
    for (const char *end = text + size, *next; text < end; text = next) {
        const char *newline = memchr(text, '\n', (size_t)(end - text));
        next = newline ? newline + 1 : end;
        if (next - text < 6 || memcmp(text, "#line ", 6) != 0)
            key = hash_combine(key, hash_data(text, (size_t)(next - text)));
    }
    return key;
}
