/* Copying and measuring candidates. */
#include "harness/reduce/candidate.h"

#include <string.h>

#include "harness/reduce/ptx_code.h"
#include "toolchains/lexer.h"

static void copy_step(Workload *workload, const Step *step)
{
    Step *copy = workload_add_step(workload, step->entry);
    memcpy(copy->grid, step->grid, sizeof copy->grid);
    memcpy(copy->block, step->block, sizeof copy->block);
    copy->shared_bytes = step->shared_bytes;
    copy->repeat = step->repeat;
    for (guint i = 0; i < step->args->len; i++) {
        const Arg *arg = step->args->pdata[i];
        Arg *added = step_add_arg(copy, arg->name, g_bytes_get_data(arg->bytes, nullptr),
                                  g_bytes_get_size(arg->bytes));
        g_array_append_vals(added->pointers, arg->pointers->data, arg->pointers->len);
    }
}

Trial *trial_copy(const Trial *trial, bool with_expected_bits)
{
    Trial *copy = trial_new(workload_new());
    copy->scalar_types = trial->scalar_types;
    for (guint i = 0; i < trial->workload->buffers->len; i++) {
        const Buffer *buffer = trial->workload->buffers->pdata[i];
        workload_add_buffer(copy->workload, buffer->name, buffer->type, buffer->role,
                            g_bytes_ref(buffer->initial));
        ((Buffer *)copy->workload->buffers->pdata[i])->poisoned = buffer->poisoned;
    }
    for (guint i = 0; i < trial->workload->steps->len; i++)
        copy_step(copy->workload, trial->workload->steps->pdata[i]);
    for (guint i = 0; i < trial->outputs->len; i++) {
        Expected output = g_array_index(trial->outputs, Expected, i);
        output.bits = with_expected_bits && output.bits ? g_bytes_ref(output.bits) : nullptr;
        output.rounded_down = output.rounded_up = nullptr;
        g_array_append_val(copy->outputs, output);
    }
    return copy;
}

ReduceCandidate *candidate_new(const Source *source, const Trial *trial)
{
    ReduceCandidate *candidate = g_atomic_rc_box_new0(ReduceCandidate);
    candidate->source = source_with_text(source, g_bytes_ref(source->text));
    candidate->trial = trial_copy(trial, false);
    return candidate;
}

void candidate_set_text(ReduceCandidate *candidate, char *text)
{
    g_bytes_unref(candidate->source->text);
    candidate->source->text = g_bytes_new_take(text, strlen(text));
}

ReduceCandidate *candidate_derive(const ReduceCandidate *base, char *text)
{
    ReduceCandidate *candidate = candidate_new(base->source, base->trial);
    if (text)
        candidate_set_text(candidate, text);
    return candidate;
}

static void candidate_clear(void *data)
{
    ReduceCandidate *candidate = data;
    source_free(candidate->source);
    trial_free(candidate->trial);
    g_clear_pointer(&candidate->cell, cell_record_free);
    g_clear_pointer(&candidate->builds, g_hash_table_unref);
    g_free(candidate->mismatch);
}

ReduceCandidate *candidate_ref(const ReduceCandidate *candidate)
{
    return g_atomic_rc_box_acquire((ReduceCandidate *)candidate);
}

void candidate_unref(ReduceCandidate *candidate)
{
    g_atomic_rc_box_release_full(candidate, candidate_clear);
}

const char *candidate_text(const ReduceCandidate *candidate)
{
    return g_bytes_get_data(candidate->source->text, nullptr) ?: "";
}

Step *candidate_step(const ReduceCandidate *candidate, guint index)
{
    return candidate->trial->workload->steps->pdata[index];
}

Buffer *candidate_buffer(const ReduceCandidate *candidate, guint index)
{
    return candidate->trial->workload->buffers->pdata[index];
}

void candidate_set_buffer(ReduceCandidate *candidate, guint index, GBytes *content)
{
    Buffer *buffer = candidate_buffer(candidate, index);
    g_bytes_unref(buffer->initial);
    buffer->initial = content;
}

uint64_t step_thread_count(const Step *step)
{
    double count = 1;
    for (int axis = 0; axis < 3; axis++)
        count *= (double)step->grid[axis] * step->block[axis];
    return (uint64_t)MIN(count, 0x1p40);
}

/* Every ArgPointer of the workload. */
static GPtrArray *all_pointers(const Workload *workload)
{
    GPtrArray *pointers = g_ptr_array_new();
    for (guint s = 0; s < workload->steps->len; s++) {
        const GPtrArray *args = ((const Step *)workload->steps->pdata[s])->args;
        for (guint a = 0; a < args->len; a++) {
            GArray *own = ((const Arg *)args->pdata[a])->pointers;
            for (guint p = 0; p < own->len; p++)
                g_ptr_array_add(pointers, &g_array_index(own, ArgPointer, p));
        }
    }
    return pointers;
}

static void drop_buffer(Trial *trial, const GPtrArray *pointers, guint index)
{
    g_ptr_array_remove_index(trial->workload->buffers, index);
    for (guint i = 0; i < pointers->len; i++) {
        ArgPointer *pointer = pointers->pdata[i];
        pointer->buffer -= pointer->buffer > index;
    }
    for (guint i = trial->outputs->len; i-- > 0;) {
        Expected *output = &g_array_index(trial->outputs, Expected, i);
        if (output->buffer == index)
            g_array_remove_index(trial->outputs, i);
        else
            output->buffer -= output->buffer > index;
    }
}

static bool mentions(const char *text, const char *name)
{
    for (Lexeme lexeme; name && lexer_next(&text, &lexeme);) {
        if (lexeme_is(&lexeme, name))
            return true;
    }
    return false;
}

static void drop_unused_buffers(ReduceCandidate *candidate)
{
    Trial *trial = candidate->trial;
    g_autoptr(GPtrArray) pointers = all_pointers(trial->workload);
    g_autofree bool *used = g_new0(bool, trial->workload->buffers->len + 1);
    for (guint i = 0; i < pointers->len; i++)
        used[((const ArgPointer *)pointers->pdata[i])->buffer] = true;
    for (guint i = trial->workload->buffers->len; i-- > 0;) {
        if (!used[i] &&
            !mentions(candidate_text(candidate), buffer_variable(candidate_buffer(candidate, i))))
            drop_buffer(trial, pointers, i);
    }
}

/* A name costs more than a constant, so that one can give way to the other. */
static void measure_text(ReduceCandidate *candidate)
{
    const char *cursor = candidate_text(candidate), *line_end = cursor;
    for (Lexeme lexeme; lexer_next(&cursor, &lexeme);) {
        bool is_name = lexeme.kind == LEXEME_WORD && !g_ascii_isdigit(*lexeme.start) &&
                       !lexeme_is(&lexeme, "zeroinitializer");
        candidate->cost[COST_CODE] += is_name ? 2 : 1;
        if (lexeme.start >= line_end && !lexeme_directive(&lexeme, "line")) {
            candidate->size++;
            line_end = strchrnul(lexeme.start, '\n');
        }
    }
}

static void measure_workload(ReduceCandidate *candidate)
{
    const Workload *workload = candidate->trial->workload;
    for (guint i = 0; i < workload->steps->len; i++) {
        const Step *step = workload->steps->pdata[i];
        candidate->cost[COST_LAUNCH] += step_thread_count(step) * MIN(step->repeat, 1u << 16);
        candidate->cost[COST_DATA] += step->shared_bytes;
    }
    for (guint i = 0; i < workload->buffers->len; i++) {
        size_t size;
        const uint8_t *bytes = g_bytes_get_data(candidate_buffer(candidate, i)->initial, &size);
        uint64_t cost = size;
        for (size_t b = 0; b < size; b++)
            cost += bytes[b] != 0;
        candidate->cost[COST_DATA] += cost;
    }
}

void candidate_seal(ReduceCandidate *candidate)
{
    Source *source = candidate->source;
    drop_unused_buffers(candidate);
    g_ptr_array_set_size(source->entries, 0);
    candidate->code_hash = hash_bytes(source->text);
    for (guint i = 0; i < candidate->trial->workload->steps->len; i++) {
        const char *entry = candidate_step(candidate, i)->entry;
        if (g_ptr_array_find_with_equal_func(source->entries, entry, g_str_equal, nullptr))
            continue;
        g_ptr_array_add(source->entries, g_strdup(entry));
        candidate->code_hash = hash_add_text(candidate->code_hash, entry);
    }
    for (guint i = 0; i < source->defines->len; i++)
        candidate->code_hash = hash_add_text(candidate->code_hash, source->defines->pdata[i]);
    g_autoptr(GBytes) trial = trial_serialise(candidate->trial);
    candidate->hash = hash_combine(candidate->code_hash, hash_bytes(trial));

    if (source->language == LANGUAGE_PTX)
        candidate->cost[COST_CODE] = ptx_code_weigh(source->text, &candidate->size, nullptr);
    else
        measure_text(candidate);
    candidate->cost[COST_LENGTH] = g_bytes_get_size(source->text) + source->defines->len;
    measure_workload(candidate);
}

bool candidate_is_smaller(const ReduceCandidate *candidate, const ReduceCandidate *than)
{
    for (int i = 0; i < COST_COUNT; i++) {
        if (candidate->cost[i] != than->cost[i])
            return candidate->cost[i] < than->cost[i];
    }
    return false;
}
