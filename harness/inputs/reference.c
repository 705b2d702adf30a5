/* The parent's side of the `reference` worker. */
#include "harness/inputs/reference.h"

#include <fenv.h>
#include <signal.h>
#include <string.h>

#include "support/error.h"
#include "support/worker.h"

static GVariant *job_to_variant(const ReferenceJob *job, const Trial *trial)
{
    GVariantBuilder wanted = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("au"));
    for (guint i = 0; i < trial->outputs->len; i++)
        g_variant_builder_add(&wanted, "u", g_array_index(trial->outputs, Expected, i).buffer);
    GVariant *calls = g_variant_new_fixed_array(G_VARIANT_TYPE_INT32, job->calls,
                                                trial->workload->steps->len, sizeof *job->calls);
    return g_variant_new("(@ay@aiau@" WORKLOAD_VARIANT_TYPE ")", variant_new_bytes(job->library),
                         calls, &wanted, workload_to_variant(trial->workload));
}

static GVariant *ask(Worker *worker, int rounding, GVariant *job, unsigned timeout_ms,
                     ProcessResult *failure)
{
    GVariant *request = g_variant_new("(im@" REFERENCE_JOB_TYPE ")", rounding, job);
    return worker_call(worker, request, REFERENCE_REPLY_TYPE, timeout_ms, failure);
}

/* Field 0 or 1 of an output's row, if it is there and is the size of its buffer. */
static GBytes *reply_bytes(GVariant *reply, const Trial *trial, guint output, size_t field)
{
    g_autoptr(GVariant) rows = g_variant_get_child_value(reply, 2);
    if (output >= g_variant_n_children(rows))
        return nullptr;
    g_autoptr(GVariant) row = g_variant_get_child_value(rows, output);
    g_autoptr(GVariant) bytes = nullptr;
    g_variant_get_child(row, field, "m@ay", &bytes);
    const Buffer *buffer =
        trial->workload->buffers->pdata[g_array_index(trial->outputs, Expected, output).buffer];
    if (!bytes || g_variant_get_size(bytes) != g_bytes_get_size(buffer->initial))
        return nullptr;
    /* A copy, because a message aligns its byte arrays to nothing. */
    return g_bytes_new(g_variant_get_data(bytes), g_variant_get_size(bytes));
}

static void take_results(GVariant *reply, Trial *trial)
{
    for (guint i = 0; i < trial->outputs->len; i++) {
        Expected *output = &g_array_index(trial->outputs, Expected, i);
        Buffer *buffer = trial->workload->buffers->pdata[output->buffer];
        output->bits = reply_bytes(reply, trial, i, 0);
        GBytes *poison = reply_bytes(reply, trial, i, 1);
        if (poison) {
            g_bytes_unref(buffer->initial);
            buffer->initial = poison;
        }
    }
}

static bool record_death(const ReferenceJob *job, const ProcessResult *failure, Trial *trial,
                         GError **error)
{
    if (failure->end == PROCESS_INTERRUPTED)
        return error_set(error, DK_ERROR_INTERRUPTED, "interrupted");
    if (failure->end == PROCESS_TIMED_OUT) {
        trial->verdict = VERDICT_HANG;
        trial->detail =
            g_strdup_printf("%s did not finish in %g s", job->subject, job->timeout_ms / 1000.0);
    } else if (failure->end == PROCESS_SIGNALLED && failure->code == SIGILL && !job->is_baseline) {
        trial->verdict = VERDICT_UNSUPPORTED;
        trial->detail = g_strdup_printf(
            "%s, built for this host CPU, has an instruction that this machine cannot execute",
            job->subject);
    } else {
        g_autofree char *end = process_describe_end(failure);
        g_autofree char *log = g_strchomp(g_strdup(failure->log));
        const char *last_line = strrchr(log, '\n') ? strrchr(log, '\n') + 1 : log;
        trial->verdict = VERDICT_FAULT;
        trial->detail =
            g_strdup_printf("%s %s%s%s", job->subject, end, *last_line ? ": " : "", last_line);
    }
    return true;
}

/* A reference need not work under directed rounding: an iteration may never settle. It then has no
 * spread in that direction, and is not at fault. */
static bool add_spread(Worker *worker, unsigned timeout_ms, Trial *trial, GError **error)
{
    static const int modes[] = {FE_DOWNWARD, FE_UPWARD};
    for (size_t mode = 0; mode < G_N_ELEMENTS(modes); mode++) {
        g_auto(ProcessResult) failure = {};
        g_autoptr(GVariant) reply = ask(worker, modes[mode], nullptr, timeout_ms, &failure);
        if (!reply)
            return failure.end != PROCESS_INTERRUPTED ||
                   error_set(error, DK_ERROR_INTERRUPTED, "interrupted");
        for (guint i = 0; i < trial->outputs->len; i++) {
            Expected *output = &g_array_index(trial->outputs, Expected, i);
            *(mode ? &output->rounded_up : &output->rounded_down) = reply_bytes(reply, trial, i, 0);
        }
    }
    return true;
}

bool reference_run(const ReferenceJob *job, Trial *trial, GError **error)
{
    ProcessSpec spec = {.argv = (const char *[]){"reference", nullptr}};
    g_autoptr(Worker) worker = worker_start(&spec, error);
    if (!worker)
        return false;
    gint64 start_us = g_get_monotonic_time();
    g_auto(ProcessResult) failure = {};
    g_autoptr(GVariant) reply =
        ask(worker, FE_TONEAREST, job_to_variant(job, trial), job->timeout_ms, &failure);
    if (!reply)
        return record_death(job, &failure, trial, error);

    const char *problem;
    gboolean rounded;
    g_variant_get(reply, "(&sba(maymay))", &problem, &rounded, nullptr);
    if (*problem) {
        trial->verdict = VERDICT_FAULT;
        trial->detail = g_strdup_printf("%s %s", job->subject, problem);
        return true;
    }
    take_results(reply, trial);
    if (!rounded || job->nearest_only)
        return true;
    /* Subnormals may make a run much slower, but not endlessly so. */
    gint64 patience_ms = 5000 + (g_get_monotonic_time() - start_us) / 1000 * 50;
    return add_spread(worker, (unsigned)MIN(patience_ms, G_MAXINT), trial, error);
}
