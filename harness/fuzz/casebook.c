/* The run is saved after each finding, so that even a kill loses none. */
#include "harness/fuzz/casebook.h"

#include <inttypes.h>
#include <string.h>

#include "harness/engine/investigate.h"
#include "support/error.h"
#include "support/interrupt.h"

enum {
    VARIANT_LIMIT = 100,
    /* A program takes microseconds, and a hang keeps every other thread from the GPU. */
    CONFIRM_TIMEOUT_MS = 5000,
};

typedef struct {
    GMutex lock;
    GPtrArray *blobs;
} Collector;

static void collect_blob(GBytes *blob, void *observer)
{
    Collector *collector = observer;
    g_mutex_lock(&collector->lock);
    g_ptr_array_add(collector->blobs, g_bytes_ref(blob));
    g_mutex_unlock(&collector->lock);
}

Job *casebook_job(const Rig *rig, Subject *subject, const char *name, const char *target,
                  GError **error)
{
    g_autoptr(Trial) trial = subject_trial(rig, subject);
    g_autoptr(GBytes) stored = trial_serialise(trial);
    g_autofree char *selector =
        g_strdup_printf("--target %s --program %" PRIu64, target, subject->number);
    return job_from_trial(name, selector, subject_source(rig, subject), stored, error);
}

static GPtrArray *run_cells(const Rig *rig, Plan *plan, GPtrArray *blobs, GError **error)
{
    Collector collector = {.blobs = blobs};
    EngineOptions options = *rig->engine;
    options.timeout_ms = MIN(options.timeout_ms, CONFIRM_TIMEOUT_MS);
    options.on_blob = collect_blob;
    options.observer = &collector;
    g_autoptr(Engine) engine = engine_new(&options);
    return investigate(engine, plan, &(Investigation){.disassembler = options.builder}, error);
}

/* Takes the plan's cells, and the findings. */
static bool save(Casebook *book, Plan *plan, GPtrArray *findings, GPtrArray *blobs, GError **error)
{
    const Job *job = plan->job;
    g_autofree char *listing = g_strconcat("program", strrchr(job->source->path, '.'), nullptr);
    for (guint i = 0; i < findings->len; i++)
        finding_record_attach(findings->pdata[i], listing, g_bytes_ref(job->source->text));
    GBytes *source = source_serialise(job->source);
    g_ptr_array_add(blobs, source);

    g_mutex_lock(&book->lock);
    RunRecord *run = book->run;
    run_record_add_kernel(run, job->name, job->selector, hash_bytes(source));
    g_ptr_array_extend_and_steal(run->cells, g_ptr_array_ref(plan->cells));
    g_ptr_array_extend_and_steal(run->findings, g_ptr_array_ref(findings));
    bool saved = store_save_cells(book->store, run, nullptr, blobs, error) &&
                 store_finish_run(book->store, run, error);
    g_mutex_unlock(&book->lock);
    return saved;
}

bool casebook_file(Casebook *book, const Rig *rig, Subject *subject, const char *name,
                   unsigned *findings, GError **error)
{
    subject_expect(rig, subject);
    g_autoptr(Job) job = casebook_job(rig, subject, name, book->target, error);
    g_autoptr(Plan) plan = job ? plan_new(job, book->domain, error) : nullptr;
    g_autoptr(GPtrArray) blobs = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    g_autoptr(GPtrArray) found = plan ? run_cells(rig, plan, blobs, error) : nullptr;
    if (!found)
        return false;
    /* Blame that lacks some of its controls could be wrong. */
    if (interrupt_requested())
        return error_set(error, DK_ERROR_INTERRUPTED, "interrupted");
    if (findings)
        *findings = found->len;
    return (findings && !*findings) || save(book, plan, found, blobs, error);
}

/* Grouping can join two bugs that share their operations, so what it joined is kept to read. */
static void attach_variants(FindingRecord *finding, const FuzzCause *cause)
{
    GString *text = g_string_new("");
    for (guint i = 1; i < MIN(cause->exemplars->len, VARIANT_LIMIT + 1); i++) {
        const Exemplar *variant = cause->exemplars->pdata[i];
        g_string_append_printf(text, "// Reduced from program %" PRIu64 ":\n%s\n", variant->number,
                               variant->text);
    }
    finding_record_attach(finding, "variants.txt", g_string_free_to_bytes(text));
}

bool casebook_close(Casebook *book, const Causes *causes, GError **error)
{
    const GPtrArray *list = causes_list(causes), *findings = book->run->findings;
    for (guint c = 0; c < list->len; c++) {
        const FuzzCause *cause = list->pdata[c];
        for (guint f = 0; cause->exemplars->len > 1 && f < findings->len; f++) {
            if (((const FindingRecord *)findings->pdata[f])->kernel == cause->name)
                attach_variants(findings->pdata[f], cause);
        }
    }
    return store_finish_run(book->store, book->run, error);
}
