/* Workloads and outcomes, and a workload's stored form. */
#include "support/workload.h"

#include <string.h>

#include "support/error.h"
#include "support/worker.h"

static void buffer_free(void *data)
{
    Buffer *buffer = data;
    g_free(buffer->name);
    g_bytes_unref(buffer->initial);
    g_free(buffer);
}

static void arg_free(void *data)
{
    Arg *arg = data;
    g_free(arg->name);
    g_bytes_unref(arg->bytes);
    g_array_unref(arg->pointers);
    g_free(arg);
}

static void step_free(void *data)
{
    Step *step = data;
    g_free(step->entry);
    g_ptr_array_unref(step->args);
    g_free(step);
}

Workload *workload_new(void)
{
    Workload *workload = g_new(Workload, 1);
    workload->buffers = g_ptr_array_new_with_free_func(buffer_free);
    workload->steps = g_ptr_array_new_with_free_func(step_free);
    return workload;
}

void workload_free(Workload *workload)
{
    g_ptr_array_unref(workload->buffers);
    g_ptr_array_unref(workload->steps);
    g_free(workload);
}

uint32_t workload_add_buffer(Workload *workload, const char *name, ValueType type, BufferRole role,
                             GBytes *initial)
{
    Buffer *buffer = g_new(Buffer, 1);
    *buffer = (Buffer){.name = g_strdup(name), .type = type, .role = role, .initial = initial};
    g_ptr_array_add(workload->buffers, buffer);
    return workload->buffers->len - 1;
}

Step *workload_add_step(Workload *workload, const char *entry)
{
    Step *step = g_new(Step, 1);
    *step = (Step){.entry = g_strdup(entry),
                   .grid = {1, 1, 1},
                   .block = {1, 1, 1},
                   .repeat = 1,
                   .args = g_ptr_array_new_with_free_func(arg_free)};
    g_ptr_array_add(workload->steps, step);
    return step;
}

Arg *step_add_arg(Step *step, const char *name, const void *bytes, size_t size_bytes)
{
    Arg *arg = g_new(Arg, 1);
    *arg = (Arg){g_strdup(name), g_bytes_new(bytes, size_bytes),
                 g_array_new(FALSE, FALSE, sizeof(ArgPointer))};
    g_ptr_array_add(step->args, arg);
    return arg;
}

void step_add_buffer_arg(Step *step, const char *name, uint32_t buffer)
{
    uint64_t null = 0;
    ArgPointer pointer = {0, buffer};
    g_array_append_val(step_add_arg(step, name, &null, sizeof null)->pointers, pointer);
}

uint64_t arg_pointer_displacement(const Arg *arg, ArgPointer pointer)
{
    uint64_t bytes;
    memcpy(&bytes, (const char *)g_bytes_get_data(arg->bytes, nullptr) + pointer.offset,
           sizeof bytes);
    return bytes;
}

void arg_resolve(const Arg *arg, const uint64_t *addresses, void *out)
{
    memcpy(out, g_bytes_get_data(arg->bytes, nullptr), g_bytes_get_size(arg->bytes));
    for (guint i = 0; i < arg->pointers->len; i++) {
        ArgPointer pointer = g_array_index(arg->pointers, ArgPointer, i);
        uint64_t address = addresses[pointer.buffer] + arg_pointer_displacement(arg, pointer);
        memcpy((char *)out + pointer.offset, &address, sizeof address);
    }
}

const char *step_symbol(const Step *step, GHashTable *symbols)
{
    const char *symbol = symbols ? g_hash_table_lookup(symbols, step->entry) : nullptr;
    return symbol ? symbol : step->entry;
}

size_t buffer_count(const Buffer *buffer)
{
    return g_bytes_get_size(buffer->initial) / value_size(buffer->type);
}

const char *buffer_variable(const Buffer *buffer)
{
    bool is_variable = buffer->role == ROLE_IN && g_str_has_prefix(buffer->name, VARIABLE_PREFIX);
    return is_variable ? buffer->name + strlen(VARIABLE_PREFIX) : nullptr;
}

static GVariant *step_to_variant(const Step *step)
{
    GVariantBuilder args = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("a(saya(uu))"));
    for (guint i = 0; i < step->args->len; i++) {
        const Arg *arg = step->args->pdata[i];
        GVariant *pointers = g_variant_new_fixed_array(G_VARIANT_TYPE("(uu)"), arg->pointers->data,
                                                       arg->pointers->len, sizeof(ArgPointer));
        g_variant_builder_add(&args, "(s@ay@a(uu))", arg->name, variant_new_bytes(arg->bytes),
                              pointers);
    }
    return g_variant_new("(s(uuu)(uuu)uua(saya(uu)))", step->entry, step->grid[0], step->grid[1],
                         step->grid[2], step->block[0], step->block[1], step->block[2],
                         step->shared_bytes, step->repeat, &args);
}

GVariant *workload_to_variant(const Workload *workload)
{
    GVariantBuilder buffers = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("a(syybay)"));
    for (guint i = 0; i < workload->buffers->len; i++) {
        const Buffer *buffer = workload->buffers->pdata[i];
        g_variant_builder_add(&buffers, "(syyb@ay)", buffer->name, buffer->type, buffer->role,
                              buffer->poisoned, variant_new_bytes(buffer->initial));
    }
    GVariantBuilder steps = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("a(s(uuu)(uuu)uua(saya(uu)))"));
    for (guint i = 0; i < workload->steps->len; i++)
        g_variant_builder_add_value(&steps, step_to_variant(workload->steps->pdata[i]));
    return g_variant_new(WORKLOAD_VARIANT_TYPE, &buffers, &steps);
}

static bool read_buffer(Workload *workload, GVariant *row)
{
    const char *name;
    guchar type, role;
    gboolean poisoned;
    g_autoptr(GVariant) initial = nullptr;
    g_variant_get(row, "(&syyb@ay)", &name, &type, &role, &poisoned, &initial);
    if (type >= VALUE_TYPE_COUNT || role > ROLE_INOUT ||
        g_variant_get_size(initial) % value_size(type))
        return false;
    uint32_t index =
        workload_add_buffer(workload, name, type, role, g_variant_get_data_as_bytes(initial));
    ((Buffer *)workload->buffers->pdata[index])->poisoned = poisoned;
    return true;
}

static bool read_arg(const Workload *workload, Step *step, GVariant *row)
{
    const char *name;
    g_autoptr(GVariant) bytes = nullptr;
    g_autoptr(GVariantIter) pointers = nullptr;
    g_variant_get(row, "(&s@aya(uu))", &name, &bytes, &pointers);
    size_t size = g_variant_get_size(bytes);
    Arg *arg = step_add_arg(step, name, g_variant_get_data(bytes), size);
    for (ArgPointer next; g_variant_iter_next(pointers, "(uu)", &next.offset, &next.buffer);) {
        if (next.buffer >= workload->buffers->len || next.offset + sizeof(uint64_t) > size)
            return false;
        g_array_append_val(arg->pointers, next);
    }
    return size > 0;
}

static bool read_step(Workload *workload, GVariant *row)
{
    Step *step = workload_add_step(workload, nullptr);
    g_autoptr(GVariant) args = nullptr;
    g_variant_get(row, "(s(uuu)(uuu)uu@a(saya(uu)))", &step->entry, &step->grid[0], &step->grid[1],
                  &step->grid[2], &step->block[0], &step->block[1], &step->block[2],
                  &step->shared_bytes, &step->repeat, &args);
    bool valid = step->repeat > 0;
    for (int axis = 0; axis < 3; axis++)
        valid = valid && step->grid[axis] > 0 && step->block[axis] > 0;
    for (size_t i = 0; valid && i < g_variant_n_children(args); i++) {
        g_autoptr(GVariant) arg = g_variant_get_child_value(args, i);
        valid = read_arg(workload, step, arg);
    }
    return valid;
}

static bool read_rows(Workload *workload, GVariant *variant, size_t field,
                      bool (*read_row)(Workload *, GVariant *))
{
    g_autoptr(GVariant) rows = g_variant_get_child_value(variant, field);
    for (size_t i = 0; i < g_variant_n_children(rows); i++) {
        g_autoptr(GVariant) row = g_variant_get_child_value(rows, i);
        if (!read_row(workload, row))
            return false;
    }
    return true;
}

Workload *workload_from_variant(GVariant *variant, GError **error)
{
    g_autoptr(Workload) workload = workload_new();
    if (read_rows(workload, variant, 0, read_buffer) &&
        read_rows(workload, variant, 1, read_step) && workload->steps->len > 0)
        return g_steal_pointer(&workload);
    error_set(error, DK_ERROR_INPUT, "the stored launch is damaged");
    return nullptr;
}

static GPtrArray *empty_rows(guint count)
{
    GPtrArray *rows = g_ptr_array_new_full(count, (GDestroyNotify)g_bytes_unref);
    g_ptr_array_set_size(rows, (gint)count);
    return rows;
}

Outcome *outcome_new(const Workload *workload)
{
    Outcome *outcome = g_new0(Outcome, 1);
    outcome->buffers = empty_rows(workload->buffers->len);
    outcome->flags = empty_rows(workload->buffers->len);
    return outcome;
}

void outcome_fail(Outcome *outcome, Verdict verdict, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *detail = g_strdup_vprintf(format, args);
    va_end(args);
    g_free(outcome->detail);
    outcome->verdict = verdict;
    outcome->detail = detail;
}

void outcome_free(Outcome *outcome)
{
    g_free(outcome->detail);
    g_ptr_array_unref(outcome->buffers);
    g_ptr_array_unref(outcome->flags);
    g_free(outcome->printed);
    g_free(outcome);
}
