/* Trials and their stored form. */
#include "harness/inputs/trial.h"

#include "support/error.h"
#include "support/worker.h"

#define OUTPUT_TYPE "(umaymaymay(bddd)b)"
#define TRIAL_TYPE "(" WORKLOAD_VARIANT_TYPE "a" OUTPUT_TYPE "ymsu)"

static void expected_clear(void *data)
{
    Expected *expected = data;
    g_bytes_unref(expected->bits);
    g_bytes_unref(expected->rounded_down);
    g_bytes_unref(expected->rounded_up);
}

Trial *trial_new(Workload *workload)
{
    Trial *trial = g_new0(Trial, 1);
    trial->workload = workload;
    trial->outputs = g_array_new(FALSE, TRUE, sizeof(Expected));
    g_array_set_clear_func(trial->outputs, expected_clear);
    for (uint32_t i = 0; i < workload->buffers->len; i++) {
        const Buffer *buffer = workload->buffers->pdata[i];
        Expected expected = {.buffer = i};
        if (buffer->role != ROLE_IN)
            g_array_append_val(trial->outputs, expected);
    }
    return trial;
}

void trial_free(Trial *trial)
{
    workload_free(trial->workload);
    g_array_unref(trial->outputs);
    g_free(trial->detail);
    g_free(trial);
}

static GVariant *maybe_bytes(GBytes *bytes)
{
    return g_variant_new_maybe(G_VARIANT_TYPE_BYTESTRING,
                               bytes ? variant_new_bytes(bytes) : nullptr);
}

GBytes *trial_serialise(const Trial *trial)
{
    GVariantBuilder outputs = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("a" OUTPUT_TYPE));
    for (guint i = 0; i < trial->outputs->len; i++) {
        const Expected *output = &g_array_index(trial->outputs, Expected, i);
        const Tolerance *tolerance = &output->tolerance;
        g_variant_builder_add(&outputs, "(u@may@may@may(bddd)b)", output->buffer,
                              maybe_bytes(output->bits), maybe_bytes(output->rounded_down),
                              maybe_bytes(output->rounded_up), tolerance->stated, tolerance->abs,
                              tolerance->rel, tolerance->ulp, output->unordered);
    }
    g_autofree char *detail = trial->detail ? g_utf8_make_valid(trial->detail, -1) : nullptr;
    g_autoptr(GVariant) stored = g_variant_ref_sink(g_variant_new(
        "(@" WORKLOAD_VARIANT_TYPE "a" OUTPUT_TYPE "ymsu)", workload_to_variant(trial->workload),
        &outputs, trial->verdict, detail, trial->scalar_types));
    return g_variant_get_data_as_bytes(stored);
}

static bool read_bits(GVariant *row, size_t field, const Buffer *buffer, GBytes **bits)
{
    g_autoptr(GVariant) stored = nullptr;
    g_variant_get_child(row, field, "m@ay", &stored);
    if (!stored)
        return true;
    *bits = g_variant_get_data_as_bytes(stored);
    return g_bytes_get_size(*bits) == g_bytes_get_size(buffer->initial);
}

static bool read_output(Trial *trial, GVariant *row)
{
    GArray *outputs = trial->outputs;
    g_array_set_size(outputs, outputs->len + 1);
    Expected *output = &g_array_index(outputs, Expected, outputs->len - 1);
    g_variant_get_child(row, 0, "u", &output->buffer);
    if (output->buffer >= trial->workload->buffers->len ||
        (outputs->len > 1 && output->buffer <= output[-1].buffer))
        return false;
    const Buffer *buffer = trial->workload->buffers->pdata[output->buffer];
    Tolerance *tolerance = &output->tolerance;
    gboolean stated, unordered;
    g_variant_get_child(row, 4, "(bddd)", &stated, &tolerance->abs, &tolerance->rel,
                        &tolerance->ulp);
    g_variant_get_child(row, 5, "b", &unordered);
    tolerance->stated = stated;
    output->unordered = unordered;
    return buffer->role != ROLE_IN && tolerance->abs >= 0 && tolerance->rel >= 0 &&
           tolerance->ulp >= 0 && read_bits(row, 1, buffer, &output->bits) &&
           read_bits(row, 2, buffer, &output->rounded_down) &&
           read_bits(row, 3, buffer, &output->rounded_up) &&
           (output->bits || !(output->rounded_down || output->rounded_up));
}

Trial *trial_deserialise(GBytes *bytes, GError **error)
{
    g_autoptr(GVariant) stored =
        g_variant_ref_sink(g_variant_new_from_bytes(G_VARIANT_TYPE(TRIAL_TYPE), bytes, FALSE));
    g_autoptr(GVariant) launches = g_variant_get_child_value(stored, 0);
    g_autoptr(GVariant) outputs = g_variant_get_child_value(stored, 1);
    Workload *workload = workload_from_variant(launches, error);
    if (!workload)
        return nullptr;
    g_autoptr(Trial) trial = trial_new(workload);
    guchar verdict;
    g_variant_get_child(stored, 2, "y", &verdict);
    g_variant_get_child(stored, 3, "ms", &trial->detail);
    trial->verdict = verdict;
    g_variant_get_child(stored, 4, "u", &trial->scalar_types);
    g_array_set_size(trial->outputs, 0);
    bool valid = verdict < VERDICT_COUNT;
    for (size_t i = 0; valid && i < g_variant_n_children(outputs); i++) {
        g_autoptr(GVariant) row = g_variant_get_child_value(outputs, i);
        valid = read_output(trial, row);
    }
    if (valid)
        return g_steal_pointer(&trial);
    error_set(error, DK_ERROR_INPUT, "the stored expected outputs are damaged");
    return nullptr;
}
