/* A manifest's arguments. One with `fields` is a struct, laid out as C does; one with `value` is
 * passed by value; `type: pointer` is a bare address; any other is a buffer. */
#include <math.h>
#include <string.h>

#include "harness/inputs/data_file.h"
#include "harness/manifest/model.h"
#include "support/error.h"

static constexpr size_t TOTAL_LIMIT_BYTES = 4 * DATA_LIMIT_BYTES;

enum {
    ARGUMENT_LIMIT_BYTES = 32764, /* all that a launch can pass */
    ALIGNMENT_LIMIT = 256,
    BUFFER_LIMIT = 4096,
};

#define COMMON_KEYS "name", "type", "align"
#define BUFFER_KEYS "count", "role", "fill", "range", "file", "order", "generator", OUTPUT_KEYS
#define OUTPUT_KEYS "expect", "tolerance", "unordered"

static const char *const all_keys[] = {COMMON_KEYS, "value",     "fields", "to",
                                       "offset",    BUFFER_KEYS, nullptr};
static const char *const role_names[] = {"in", "out", "inout", "scratch", nullptr};
static const char *const order_names[] = {"c", "fortran", nullptr};

enum {
    ROLE_SCRATCH = ROLE_INOUT + 1
};

void arg_spec_free(ArgSpec *arg)
{
    g_byte_array_unref(arg->bytes);
    g_array_unref(arg->pointers);
    g_free(arg);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ArgSpec, arg_spec_free)

void buffer_spec_free(BufferSpec *buffer)
{
    g_free(buffer->name);
    g_bytes_unref(buffer->fill.pattern);
    g_bytes_unref(buffer->expect);
    g_free(buffer);
}

static bool refuse_keys(const YamlNode *node, const char *const *keys, const char *what,
                        GError **error)
{
    for (; *keys; keys++) {
        if (yaml_get(node, *keys))
            return yaml_fail(yaml_get(node, *keys), error, "'%s' does not apply to %s", *keys,
                             what);
    }
    return true;
}

static bool encode_value(ValueType type, Number number, uint64_t *bits)
{
    if (value_is_float(type)) {
        *bits = value_from_double(type, (double)number);
        return !isfinite(number) || isfinite(value_to_double(type, *bits));
    }
    Number span = ldexpl(1, 8 * (int)value_size(type));
    Number least = value_is_signed_integer(type) ? -span / 2 : 0;
    *bits = (uint64_t)(number < 0 ? number + span : number);
    return number >= least && number < least + span;
}

static bool read_value(const Manifest *manifest, const YamlNode *node, ValueType type,
                       Number *number, uint64_t *bits, GError **error)
{
    const char *text = "";
    if (!yaml_read_text(node, &text, error))
        return false;
    if (!(value_is_float(type) ? expression_real : expression_integer)(text, manifest->scope,
                                                                       number, error)) {
        g_prefix_error(error, "%s: ", node->key);
        return yaml_locate(node, error);
    }
    return encode_value(type, *number, bits) ||
           yaml_fail(node, error, "%s: '%.80s' does not fit in %s", node->key, text,
                     value_type_names[type]);
}

/* Appends one value, or a list of them. */
static bool read_values(const Manifest *manifest, const YamlNode *node, ValueType type,
                        GByteArray *bytes, GError **error)
{
    bool is_list = node->kind == YAML_LIST;
    if (is_list && node->count == 0)
        return yaml_fail(node, error, "%s: the list is empty", node->key);
    for (unsigned i = 0; i < (is_list ? node->count : 1); i++) {
        Number number = 0;
        uint64_t bits = 0;
        if (!read_value(manifest, is_list ? node->items[i] : node, type, &number, &bits, error))
            return false;
        g_byte_array_append(bytes, (const guint8 *)&bits, (guint)value_size(type));
    }
    return true;
}

static bool read_type(const YamlNode *node, ValueType *type, GError **error)
{
    const YamlNode *name = yaml_require(node, "type", error);
    int index = 0;
    if (name && g_strcmp0(name->text, "FILL_IN") == 0)
        return yaml_fail(name, error,
                         "type: 'diffkern new' could not tell this type; give one such as f32, or "
                         "'fields' for a struct");
    if (!name || !yaml_read_choice(name, value_type_names, &index, error))
        return false;
    *type = (ValueType)index;
    return true;
}

static bool read_fill(const Manifest *manifest, const YamlNode *node, BufferSpec *buffer,
                      GError **error)
{
    Number ignored;
    int kind = 0;
    bool is_word = node->text && g_ascii_isalpha(*node->text);
    if (is_word && (yaml_read_choice(node, fill_names, &kind, nullptr) ||
                    !expression_real(node->text, manifest->scope, &ignored, nullptr))) {
        buffer->fill.kind = (FillKind)kind;
        return yaml_read_choice(node, fill_names, &kind, error);
    }
    GByteArray *pattern = g_byte_array_new();
    bool read = read_values(manifest, node, buffer->type, pattern, error);
    buffer->fill.kind = FILL_PATTERN;
    buffer->fill.pattern = g_byte_array_free_to_bytes(pattern);
    if (read && buffer->count && node->count > buffer->count)
        return yaml_fail(node, error, "fill: %u values do not fit in %zu elements", node->count,
                         buffer->count);
    buffer->count = buffer->count ? buffer->count : node->count;
    return read;
}

static bool read_range(const Manifest *manifest, const YamlNode *node, BufferSpec *buffer,
                       GError **error)
{
    Fill *fill = &buffer->fill;
    Number low = 0, high = 0;
    if (!node)
        return true;
    if (fill->kind != FILL_RANDOM && fill->kind != FILL_EDGES)
        return yaml_fail(node, error, "'range' applies only to the fills random and edges");
    if (node->kind != YAML_LIST || node->count != 2)
        return yaml_fail(node, error, "range: expected [lowest, highest]");
    fill->has_range = true;
    if (!read_value(manifest, node->items[0], buffer->type, &low, &fill->low, error) ||
        !read_value(manifest, node->items[1], buffer->type, &high, &fill->high, error))
        return false;
    return (low <= high && isfinite(low) && isfinite(high)) ||
           yaml_fail(node, error, "range: expected finite limits, with the lowest first");
}

/* Reads `file:` or `expect:`, which gives the count if nothing else has. */
static bool read_data(const Manifest *manifest, const YamlNode *node, BufferSpec *buffer,
                      GBytes **data, GError **error)
{
    int order = 0;
    g_autofree char *path = node ? manifest_path(manifest, node, error) : nullptr;
    if (!path || !yaml_read_choice(yaml_get(buffer->node, "order"), order_names, &order, error))
        return !node;
    *data = data_file_read(path, &(DataRequest){buffer->type, buffer->count, order == 1}, error);
    if (!*data)
        return yaml_locate(node, error);
    buffer->count = g_bytes_get_size(*data) / value_size(buffer->type);
    return true;
}

static bool read_generator(Manifest *manifest, const YamlNode *node, BufferSpec *buffer,
                           GError **error)
{
    const char *function = nullptr;
    if (!manifest_read_identifier(node, &function, error))
        return false;
    const Parameter parameters[] = {
        {buffer->name, PARAMETER_BUFFER, buffer->type, sizeof(void *)},
        {"count", PARAMETER_SCALAR, VALUE_U64, sizeof(uint64_t)},
        {"seed", PARAMETER_SCALAR, VALUE_U64, sizeof(uint64_t)},
    };
    HostCall *call = host_call_new(function, node->file, node->line);
    g_array_append_vals(call->parameters, parameters, G_N_ELEMENTS(parameters));
    buffer->fill.kind = FILL_ZERO;
    buffer->generator = (int)manifest->generator_calls->len;
    g_ptr_array_add(manifest->generator_calls, call);
    return true;
}

static bool read_contents(Manifest *manifest, BufferSpec *buffer, GError **error)
{
    const YamlNode *fill = yaml_get(buffer->node, "fill"), *file = yaml_get(buffer->node, "file"),
                   *generator = yaml_get(buffer->node, "generator");
    if (!!fill + !!file + !!generator > 1)
        return yaml_fail(buffer->node, error, "'%s' may have only one of fill, file and generator",
                         buffer->name);
    if (fill)
        return read_fill(manifest, fill, buffer, error);
    if (generator)
        return read_generator(manifest, generator, buffer, error);
    buffer->is_from_file = file != nullptr;
    buffer->fill.kind = file ? FILL_PATTERN : buffer->role == ROLE_OUT ? FILL_POISON : FILL_RANDOM;
    return read_data(manifest, file, buffer, &buffer->fill.pattern, error);
}

static bool read_tolerance(const YamlNode *node, BufferSpec *buffer, GError **error)
{
    static const char *const keys[] = {"abs", "rel", "ulp", nullptr};
    Tolerance *tolerance = &buffer->tolerance;
    double *limits[] = {&tolerance->abs, &tolerance->rel, &tolerance->ulp};
    if (!node)
        return true;
    if (node->kind != YAML_MAP || node->count == 0)
        return yaml_fail(node, error, "tolerance: expected abs, rel or ulp, as in {rel: 1e-6}");
    if (!value_is_float(buffer->type))
        return yaml_fail(node, error, "tolerance: '%s' holds integers, which compare exactly",
                         buffer->name);
    tolerance->stated = true;
    if (!yaml_check_keys(node, keys, error))
        return false;
    for (size_t i = 0; keys[i]; i++) {
        const YamlNode *limit = yaml_get(node, keys[i]);
        if (!yaml_read_double(limit, limits[i], error))
            return false;
        if (*limits[i] < 0)
            return yaml_fail(limit, error, "%s: a tolerance cannot be negative", keys[i]);
    }
    return true;
}

static bool read_role(BufferSpec *buffer, GError **error)
{
    int role = ROLE_IN;
    if (!yaml_read_choice(yaml_get(buffer->node, "role"), role_names, &role, error))
        return false;
    buffer->is_scratch = role == ROLE_SCRATCH;
    buffer->role = buffer->is_scratch ? ROLE_OUT : (BufferRole)role;
    return role == ROLE_OUT || role == ROLE_INOUT ||
           refuse_keys(buffer->node, (const char *[]){OUTPUT_KEYS, nullptr},
                       "a buffer whose role is not out or inout", error);
}

static bool check_buffer_size(Manifest *manifest, const BufferSpec *buffer, GError **error)
{
    if (buffer->count == 0)
        return yaml_fail(buffer->node, error,
                         "'%s' needs a count if it is a buffer, or a value if it is not",
                         buffer->name);
    manifest->buffer_bytes += buffer->count * value_size(buffer->type);
    if (manifest->buffer_bytes > TOTAL_LIMIT_BYTES || manifest->buffers->len > BUFFER_LIMIT)
        return yaml_fail(buffer->node, error, "the buffers exceed the limit of %d, or of %zu GiB",
                         BUFFER_LIMIT, TOTAL_LIMIT_BYTES >> 30);
    return true;
}

static void set_pointer(ArgSpec *arg, ParameterKind kind, const uint32_t *buffer)
{
    static const guint8 null[sizeof(uint64_t)];
    arg->parameter.kind = kind;
    arg->alignment = sizeof null;
    g_byte_array_append(arg->bytes, null, sizeof null);
    if (buffer)
        g_array_append_vals(arg->pointers, &(ArgPointer){0, *buffer}, 1);
}

/* The pointer may be to any element of its buffer, or just past the last. */
static bool read_offset(const Manifest *manifest, ArgSpec *arg, uint32_t index, GError **error)
{
    const BufferSpec *buffer = manifest->buffers->pdata[index];
    uint64_t offset = 0;
    if (!manifest_read_count(manifest, yaml_get(arg->node, "offset"), 0, buffer->count, &offset,
                             error))
        return false;
    offset *= value_size(buffer->type);
    memcpy(arg->bytes->data, &offset, sizeof offset);
    return true;
}

static bool find_buffer(const Manifest *manifest, const char *name, uint32_t *index)
{
    for (*index = 0; *index < manifest->buffers->len; ++*index) {
        if (g_str_equal(((const BufferSpec *)manifest->buffers->pdata[*index])->name, name))
            return true;
    }
    return false;
}

static BufferSpec *add_buffer(Manifest *manifest, const YamlNode *node, const char *name,
                              GError **error)
{
    uint32_t index;
    if (find_buffer(manifest, name, &index)) {
        yaml_fail(node, error, "a second buffer is named '%s'", name);
        return nullptr;
    }
    BufferSpec *buffer = g_new(BufferSpec, 1);
    *buffer = (BufferSpec){.name = g_strdup(name), .node = node, .generator = NO_CALL};
    g_ptr_array_add(manifest->buffers, buffer);
    return buffer;
}

static bool read_buffer(Manifest *manifest, ArgSpec *arg, const char *full_name, GError **error)
{
    const YamlNode *node = arg->node;
    uint32_t index = manifest->buffers->len;
    BufferSpec *buffer = add_buffer(manifest, node, full_name, error);
    if (!buffer || !refuse_keys(node, (const char *[]){"to", nullptr}, "a buffer", error) ||
        !read_type(node, &buffer->type, error))
        return false;
    arg->parameter.type = buffer->type;
    set_pointer(arg, PARAMETER_BUFFER, &index);
    return manifest_read_count(manifest, yaml_get(node, "count"), 1,
                               DATA_LIMIT_BYTES / value_size(buffer->type), &buffer->count,
                               error) &&
           read_role(buffer, error) && read_contents(manifest, buffer, error) &&
           read_range(manifest, yaml_get(node, "range"), buffer, error) &&
           read_tolerance(yaml_get(node, "tolerance"), buffer, error) &&
           yaml_read_bool(yaml_get(node, "unordered"), &buffer->unordered, error) &&
           read_data(manifest, yaml_get(node, "expect"), buffer, &buffer->expect, error) &&
           check_buffer_size(manifest, buffer, error) && read_offset(manifest, arg, index, error);
}

static bool read_pointer(const Manifest *manifest, ArgSpec *arg, GError **error)
{
    const YamlNode *to = yaml_get(arg->node, "to");
    const char *name = nullptr;
    uint32_t index = 0;
    if (!refuse_keys(arg->node, (const char *[]){"value", BUFFER_KEYS, nullptr},
                     "a bare pointer (a buffer has the type of its elements)", error) ||
        !yaml_read_text(to, &name, error))
        return false;
    if (name && !find_buffer(manifest, name, &index))
        return yaml_fail(to, error, "to: no buffer above is named '%.80s'", name);
    set_pointer(arg, PARAMETER_POINTER, name ? &index : nullptr);
    return name ? read_offset(manifest, arg, index, error)
                : refuse_keys(arg->node, (const char *[]){"offset", nullptr}, "a null pointer",
                              error);
}

static bool read_by_value(Manifest *manifest, ArgSpec *arg, const YamlNode *value, GError **error)
{
    Parameter *parameter = &arg->parameter;
    if (!refuse_keys(arg->node, (const char *[]){"to", "offset", BUFFER_KEYS, nullptr},
                     "an argument with a value (a buffer has a fill)", error) ||
        !read_type(arg->node, &parameter->type, error))
        return false;
    parameter->kind = value->kind == YAML_LIST ? PARAMETER_STRUCT : PARAMETER_SCALAR;
    arg->alignment = value_size(parameter->type);
    manifest->scalar_types |= 1u << parameter->type;
    return read_values(manifest, value, parameter->type, arg->bytes, error);
}

static void pad(GByteArray *bytes, size_t alignment)
{
    while (bytes->len % alignment)
        g_byte_array_append(bytes, &(guint8){}, 1);
}

static ArgSpec *read_argument(Manifest *manifest, const YamlNode *node, const char *prefix,
                              GError **error);

static bool has_type(const YamlNode *node, const char *name)
{
    const YamlNode *type = yaml_get(node, "type");
    return type && type->text && !g_ascii_strcasecmp(type->text, name);
}

static bool read_struct(Manifest *manifest, ArgSpec *arg, const char *full_name, GError **error)
{
    const YamlNode *fields = yaml_require(arg->node, "fields", error);
    if (!fields || !yaml_expect(fields, YAML_LIST, error) ||
        !refuse_keys(arg->node, (const char *[]){"value", "to", "offset", BUFFER_KEYS, nullptr},
                     "a struct", error))
        return false;
    if (yaml_get(arg->node, "type") && !has_type(arg->node, "struct"))
        return yaml_fail(arg->node, error, "'%s' has fields, so its type is struct", full_name);
    arg->parameter.kind = PARAMETER_STRUCT;
    arg->alignment = 1;
    g_autofree char *prefix = g_strconcat(full_name, ".", nullptr);
    for (unsigned i = 0; i < fields->count && arg->bytes->len <= ARGUMENT_LIMIT_BYTES; i++) {
        g_autoptr(ArgSpec) field = read_argument(manifest, fields->items[i], prefix, error);
        if (!field)
            return false;
        pad(arg->bytes, field->alignment);
        for (guint j = 0; j < field->pointers->len; j++) {
            ArgPointer pointer = g_array_index(field->pointers, ArgPointer, j);
            pointer.offset += arg->bytes->len;
            g_array_append_val(arg->pointers, pointer);
        }
        g_byte_array_append(arg->bytes, field->bytes->data, field->bytes->len);
        arg->alignment = MAX(arg->alignment, field->alignment);
    }
    /* An empty C++ struct, such as a functor, takes a byte. */
    if (fields->count == 0)
        g_byte_array_append(arg->bytes, &(guint8){}, 1);
    return true;
}

static bool finish_layout(const Manifest *manifest, ArgSpec *arg, GError **error)
{
    const YamlNode *align = yaml_get(arg->node, "align");
    if (!manifest_read_count(manifest, align, 1, ALIGNMENT_LIMIT, &arg->alignment, error))
        return false;
    if (arg->alignment & (arg->alignment - 1))
        return yaml_fail(align, error, "align: expected a power of two, found %zu", arg->alignment);
    if (yaml_get(arg->node, "fields"))
        pad(arg->bytes, arg->alignment);
    arg->parameter.size_bytes = arg->bytes->len;
    return arg->bytes->len <= ARGUMENT_LIMIT_BYTES ||
           yaml_fail(arg->node, error, "'%s' exceeds the %d bytes that a launch can pass",
                     arg->parameter.name, ARGUMENT_LIMIT_BYTES);
}

static ArgSpec *read_argument(Manifest *manifest, const YamlNode *node, const char *prefix,
                              GError **error)
{
    g_autoptr(ArgSpec) arg = g_new(ArgSpec, 1);
    *arg = (ArgSpec){.node = node,
                     .bytes = g_byte_array_new(),
                     .pointers = g_array_new(FALSE, FALSE, sizeof(ArgPointer))};
    const YamlNode *name =
        yaml_check_keys(node, all_keys, error) ? yaml_require(node, "name", error) : nullptr;
    if (!name || !manifest_read_identifier(name, &arg->parameter.name, error))
        return nullptr;
    g_hash_table_add(manifest->arg_names, (char *)arg->parameter.name);
    g_autofree char *full_name = g_strconcat(prefix, arg->parameter.name, nullptr);
    const YamlNode *value = yaml_get(node, "value");
    bool read;
    if (yaml_get(node, "fields") || has_type(node, "struct"))
        read = read_struct(manifest, arg, full_name, error);
    else if (has_type(node, "pointer"))
        read = read_pointer(manifest, arg, error);
    else if (value)
        read = read_by_value(manifest, arg, value, error);
    else
        read = read_buffer(manifest, arg, full_name, error);
    return read && finish_layout(manifest, arg, error) ? g_steal_pointer(&arg) : nullptr;
}

const ArgSpec *arguments_read(Manifest *manifest, const YamlNode *node, GError **error)
{
    ArgSpec *arg = read_argument(manifest, node, "", error);
    if (arg)
        g_ptr_array_add(manifest->args, arg);
    return arg;
}

static bool add_value_as_buffer(Manifest *manifest, const ArgSpec *arg, GError **error)
{
    if (arg->pointers->len || arg->parameter.kind == PARAMETER_POINTER)
        return yaml_fail(arg->node, error, "a variable cannot hold a pointer");
    g_autofree char *name = g_strconcat(VARIABLE_PREFIX, arg->parameter.name, nullptr);
    BufferSpec *buffer = add_buffer(manifest, arg->node, name, error);
    if (!buffer)
        return false;
    buffer->type = yaml_get(arg->node, "fields") ? VALUE_U8 : arg->parameter.type;
    buffer->count = arg->bytes->len / value_size(buffer->type);
    buffer->fill =
        (Fill){.kind = FILL_PATTERN, .pattern = g_bytes_new(arg->bytes->data, arg->bytes->len)};
    return check_buffer_size(manifest, buffer, error);
}

bool arguments_read_variable(Manifest *manifest, const YamlNode *node, GError **error)
{
    g_autoptr(ArgSpec) arg = read_argument(manifest, node, VARIABLE_PREFIX, error);
    if (!arg || !refuse_keys(node, (const char *[]){"role", nullptr}, "a variable", error) ||
        (arg->parameter.kind != PARAMETER_BUFFER && !add_value_as_buffer(manifest, arg, error)))
        return false;
    const BufferSpec *buffer = manifest->buffers->pdata[manifest->buffers->len - 1];
    HostCall *call = host_call_new(arg->parameter.name, node->file, node->line);
    call->variable_bytes = buffer->count * value_size(buffer->type);
    g_ptr_array_add(manifest->variables, call);
    return true;
}
