/* Numba passes an array as several scalars, and says in the kernel's mangled name which they are:
 * two pointers that device code ignores, the number and the size of its items, the data, and then
 * the shape and the strides in bytes. */
#include <string.h>

#include "harness/draft/draft.h"

enum {
    DATA_FIELD = 4,
    DIMENSION_LIMIT = 8,
};

static const struct {
    const char *code;
    ValueType type;
    unsigned lanes;
} types[] = {
    {"b", VALUE_U8, 1},           {"h", VALUE_U8, 1},
    {"a", VALUE_I8, 1},           {"t", VALUE_U16, 1},
    {"s", VALUE_I16, 1},          {"j", VALUE_U32, 1},
    {"i", VALUE_I32, 1},          {"y", VALUE_U64, 1},
    {"x", VALUE_I64, 1},          {"Dh", VALUE_F16, 1},
    {"f", VALUE_F32, 1},          {"d", VALUE_F64, 1},
    {"9complex64", VALUE_F32, 2}, {"10complex128", VALUE_F64, 2},
};

typedef struct {
    ValueType type;
    unsigned lanes;
    bool is_array;
    unsigned dimensions;
    bool is_column_major;
} NumbaArg;

static bool accept(const char **at, const char *text)
{
    bool is_there = g_str_has_prefix(*at, text);
    *at += is_there ? strlen(text) : 0;
    return is_there;
}

/* A length, and that many characters. null if that is not what follows. */
static char *read_name(const char **at)
{
    char *start;
    guint64 length = g_ascii_isdigit(**at) ? g_ascii_strtoull(*at, &start, 10) : 0;
    if (length == 0 || length > strlen(start))
        return nullptr;
    *at = start + length;
    return g_strndup(start, length);
}

/* The last name before the next "E", without the tags that start with "B". */
static char *read_names(const char **at)
{
    g_autofree char *last = nullptr;
    while (!accept(at, "E")) {
        bool is_tag = accept(at, "B");
        g_autofree char *name = read_name(at);
        if (!name)
            return nullptr;
        if (!is_tag) {
            g_free(last);
            last = g_steal_pointer(&name);
        }
    }
    return g_steal_pointer(&last);
}

/* "f", or "5ArrayIfLi2E1C7mutable7alignedE". */
static bool read_arg(const char **at, NumbaArg *arg)
{
    *arg = (NumbaArg){.is_array = accept(at, "5ArrayI")};
    for (size_t i = 0; i < G_N_ELEMENTS(types) && !arg->lanes; i++) {
        if (accept(at, types[i].code)) {
            arg->type = types[i].type;
            arg->lanes = types[i].lanes;
        }
    }
    if (!arg->is_array || !arg->lanes)
        return arg->lanes == 1;
    if (!accept(at, "Li") || **at < '1' || **at > '0' + DIMENSION_LIMIT)
        return false;
    arg->dimensions = (unsigned)(*(*at)++ - '0');
    arg->is_column_major = g_str_has_prefix(*at, "E1F");
    g_autofree char *last = accept(at, "E") ? read_names(at) : nullptr;
    return last != nullptr;
}

static char *side_power(size_t factor, unsigned exponent)
{
    GString *text = g_string_new(nullptr);
    if (factor > 1 || exponent == 0)
        g_string_append_printf(text, "%zu%s", factor, exponent ? " * " : "");
    g_string_append(text, exponent ? DRAFT_SIDE : "");
    if (exponent > 1)
        g_string_append_printf(text, " ** %u", exponent);
    return g_string_free(text, FALSE);
}

/* Takes `value`. */
static void add_field(GPtrArray *args, const char *array, const char *field, char *value)
{
    g_autofree char *name = g_strconcat(array, "_", field, nullptr);
    DraftArg *arg = draft_add_arg(args, name);
    arg->kind = value ? DRAFT_VALUE : DRAFT_NULL;
    arg->type = VALUE_I64;
    arg->amount = value;
}

static void add_array(GPtrArray *args, const char *name, const NumbaArg *array, BufferRole role)
{
    size_t item_bytes = array->lanes * value_size(array->type);
    add_field(args, name, "meminfo", nullptr);
    add_field(args, name, "parent", nullptr);
    add_field(args, name, "size", side_power(1, array->dimensions));
    add_field(args, name, "itemsize", side_power(item_bytes, 0));
    DraftArg *data = draft_add_arg(args, name);
    data->kind = DRAFT_BUFFER;
    data->type = array->type;
    data->role = role;
    data->amount = side_power(array->lanes, array->dimensions);
    for (unsigned i = 0; i < 2 * array->dimensions; i++) {
        unsigned axis = i % array->dimensions;
        unsigned inner = array->is_column_major ? axis : array->dimensions - 1 - axis;
        g_autofree char *field = g_strdup_printf("%s%u", i == axis ? "shape" : "stride", axis);
        add_field(args, name, field, i == axis ? side_power(1, 1) : side_power(item_bytes, inner));
    }
}

static unsigned count_parameters(const NumbaArg *arg)
{
    return arg->is_array ? DATA_FIELD + 1 + 2 * arg->dimensions : 1;
}

void draft_recognise_numba(DraftKernel *kernel)
{
    const char *at = kernel->entry;
    g_autofree char *name = accept(&at, "_ZN") && strstr(at, "5ArrayI") ? read_names(&at) : nullptr;
    g_autoptr(GArray) found = g_array_new(FALSE, FALSE, sizeof(NumbaArg));
    unsigned parameters = 0, dimensions = 1;
    for (NumbaArg arg; name && *at; g_array_append_val(found, arg)) {
        if (!read_arg(&at, &arg))
            return;
        parameters += count_parameters(&arg);
        dimensions = MAX(dimensions, arg.dimensions);
    }
    if (!name || parameters != kernel->args->len)
        return;

    g_autoptr(GPtrArray) plain = g_steal_pointer(&kernel->args);
    kernel->args = draft_args_new();
    for (guint i = 0; i < found->len; i++) {
        const NumbaArg *arg = &g_array_index(found, NumbaArg, i);
        g_autofree char *own = g_strdup_printf("arg%u", i + 1);
        if (arg->is_array) {
            const DraftArg *data = plain->pdata[kernel->args->len + DATA_FIELD];
            add_array(kernel->args, own, arg, data->kind == DRAFT_BUFFER ? data->role : ROLE_INOUT);
        } else {
            DraftArg *scalar = draft_add_arg(kernel->args, own);
            scalar->kind = DRAFT_VALUE;
            scalar->type = arg->type;
        }
    }
    kernel->side = dimensions == 1 ? 1024 : dimensions == 2 ? 32 : 4;
    g_free(kernel->name);
    kernel->name = g_steal_pointer(&name);
}
