/* A reduction as a kernel folder: the code, a manifest, and files of inputs and right outputs. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "harness/hunt/folder.h"
#include "harness/reduce/reduce.h"

enum {
    LISTED_ELEMENTS = 8
};

typedef struct {
    const Trial *trial;
    GHashTable *files;
    GString *text;
    GString *remarks; /* the comment at the end */
    char **names;     /* by buffer, once it is defined */
} Writer;

static void append_quoted(GString *text, const char *value)
{
    g_string_append_c(text, '"');
    for (const char *c = value; *c; c++) {
        if (g_ascii_iscntrl(*c))
            g_string_append_printf(text, "\\x%02x", *c);
        else
            g_string_append_printf(text, "%s%c", strchr("\"\\", *c) ? "\\" : "", *c);
    }
    g_string_append_c(text, '"');
}

static char *identifier(const char *name)
{
    g_autofree char *plain =
        g_strcanon(g_strdup(name), G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS, '_');
    return g_strconcat(*plain && !g_ascii_isdigit(*plain) ? "" : "_", plain, nullptr);
}

/* Says what a file holds, if few of its elements are not zero. Returns how many are not. */
static size_t remark_on(const Writer *writer, const char *file, const Buffer *buffer, GBytes *bits)
{
    const void *data = g_bytes_get_data(bits, nullptr);
    g_autoptr(GString) list = g_string_new("");
    size_t count = 0;
    for (size_t i = 0; i < buffer_count(buffer) && count <= LISTED_ELEMENTS; i++) {
        uint64_t element = value_load(buffer->type, data, i);
        g_autofree char *number = element ? value_format(buffer->type, element) : nullptr;
        if (number)
            g_string_append_printf(list, "%s[%zu] = %s", count++ ? ", " : "", i, number);
    }
    if (count && count <= LISTED_ELEMENTS)
        g_string_append_printf(writer->remarks, "# %s: %s%s\n", file, list->str,
                               count < buffer_count(buffer) ? ", and zeros" : "");
    return count;
}

static const Expected *find_output(const Trial *trial, uint32_t buffer)
{
    for (guint i = 0; i < trial->outputs->len; i++) {
        if (g_array_index(trial->outputs, Expected, i).buffer == buffer)
            return &g_array_index(trial->outputs, Expected, i);
    }
    return nullptr;
}

static void write_output(const Writer *writer, const char *name, const Buffer *buffer,
                         const Expected *output)
{
    GString *text = writer->text;
    if (output->bits) {
        g_autofree char *file = g_strconcat(name, ".expected.bin", nullptr);
        remark_on(writer, file, buffer, output->bits);
        folder_add_bytes(writer->files, file, g_bytes_ref(output->bits));
        g_string_append_printf(text, ", expect: %s", file);
    }
    const Tolerance *tolerance = &output->tolerance;
    if (tolerance->stated)
        g_string_append_printf(text, ", tolerance: {abs: %.17g, rel: %.17g, ulp: %.17g}",
                               tolerance->abs, tolerance->rel, tolerance->ulp);
    if (output->unordered)
        g_string_append(text, ", unordered: true");
}

/* An `expect` file cannot say that an element is never written, so the poison must then be given as
 * the buffer's content. */
static bool keeps_poison(const Buffer *buffer, const Expected *output)
{
    const void *before = g_bytes_get_data(buffer->initial, nullptr);
    for (size_t i = 0; output && output->bits && i < buffer_count(buffer); i++) {
        if (value_load(buffer->type, before, i) ==
            value_load(buffer->type, g_bytes_get_data(output->bits, nullptr), i))
            return true;
    }
    return false;
}

static void write_buffer(const Writer *writer, const char *name, uint32_t index)
{
    const Buffer *buffer = writer->trial->workload->buffers->pdata[index];
    const Expected *output = find_output(writer->trial, index);
    GString *text = writer->text;
    g_string_append_printf(text, "type: %s, count: %zu", value_type_names[buffer->type],
                           buffer_count(buffer));
    if (buffer->role != ROLE_IN)
        g_string_append_printf(text, ", role: %s",
                               !output                    ? "scratch"
                               : buffer->role == ROLE_OUT ? "out"
                                                          : "inout");
    g_autofree char *file = g_strconcat(name, ".bin", nullptr);
    if (!buffer->poisoned || keeps_poison(buffer, output)) {
        /* The manifest takes unsigned integers from a file for the bits of any type. */
        bool needs_file = remark_on(writer, file, buffer, buffer->initial) || !output;
        if (needs_file)
            folder_add_bytes(writer->files, file, g_bytes_ref(buffer->initial));
        g_string_append_printf(text, ", %s%s", needs_file ? "file: " : "fill: zero",
                               needs_file ? file : "");
    }
    if (output)
        write_output(writer, name, buffer, output);
}

static bool is_taken(const Writer *writer, const char *full_name)
{
    for (guint i = 0; i < writer->trial->workload->buffers->len; i++) {
        if (g_strcmp0(writer->names[i], full_name) == 0)
            return true;
    }
    return false;
}

/* A buffer is defined where it is first used. `prefix` is its struct's name and a dot, or "". */
static void write_pointer(const Writer *writer, const char *prefix, const char *name,
                          const Arg *arg, ArgPointer pointer)
{
    uint32_t buffer = pointer.buffer;
    const Buffer *target = writer->trial->workload->buffers->pdata[buffer];
    uint64_t elements = arg_pointer_displacement(arg, pointer) / value_size(target->type);
    g_autofree char *end =
        elements ? g_strdup_printf(", offset: %" G_GUINT64_FORMAT "}", elements) : g_strdup("}");
    if (writer->names[buffer]) {
        g_string_append_printf(writer->text, "{name: %s, type: pointer, to: %s%s", name,
                               writer->names[buffer], end);
        return;
    }
    char *full_name = g_strconcat(prefix, name, nullptr);
    while (is_taken(writer, full_name)) {
        g_autofree char *taken = full_name;
        full_name = g_strconcat(taken, "_", nullptr);
    }
    writer->names[buffer] = full_name;
    g_string_append_printf(writer->text, "{name: %s, ", full_name + strlen(prefix));
    write_buffer(writer, full_name, buffer);
    g_string_append(writer->text, end);
}

/* An argument keeps only its bytes. Its type is known if the trial has just one of that size. */
static bool find_scalar_type(const Trial *trial, const uint8_t *bytes, size_t size, ValueType *type)
{
    unsigned count = 0;
    for (ValueType t = 0; (int)t < VALUE_TYPE_COUNT; t++) {
        if ((trial->scalar_types >> t & 1) && value_size(t) == size) {
            *type = t;
            count++;
        }
    }
    uint64_t bits = count == 1 ? value_load(*type, bytes, 0) : 0;
    double number = count == 1 ? value_to_double(*type, bits) : 0;
    return count == 1 && (!value_is_float(*type) || (isfinite(number) && number != 0));
}

/* A list of values is a struct to the manifest, and so fits any parameter of its size. */
static void write_bytes(const Writer *writer, const char *name, const uint8_t *bytes, size_t size,
                        bool is_field)
{
    ValueType type = VALUE_U8;
    bool is_scalar = !is_field && find_scalar_type(writer->trial, bytes, size, &type);
    if (!is_scalar)
        type = size % 8 == 0 ? VALUE_U64 : size % 4 == 0 ? VALUE_U32 : VALUE_U8;
    g_string_append_printf(writer->text, "{name: %s, type: %s, value: %s", name,
                           value_type_names[type], is_scalar ? "" : "[");
    for (size_t i = 0; i < size / value_size(type); i++) {
        g_autofree char *number = value_format(type, value_load(type, bytes, i));
        g_string_append_printf(writer->text, "%s%s", i ? ", " : "", number);
    }
    g_string_append(writer->text, is_scalar ? "}" : "]}");
}

static void write_argument(const Writer *writer, const Arg *arg)
{
    size_t size;
    const uint8_t *bytes = g_bytes_get_data(arg->bytes, &size);
    const ArgPointer *pointers = (const ArgPointer *)(void *)arg->pointers->data;
    g_autofree char *name = identifier(arg->name), *prefix = g_strconcat(name, ".", nullptr);
    if (!arg->pointers->len) {
        write_bytes(writer, name, bytes, size, false);
        return;
    }
    if (size == sizeof(uint64_t)) {
        write_pointer(writer, "", name, arg, *pointers);
        return;
    }
    g_string_append_printf(writer->text, "{name: %s, fields: [", name);
    for (size_t offset = 0, next = 0; offset < size;) {
        size_t end = next < arg->pointers->len ? pointers[next].offset : size;
        g_autofree char *field = g_strdup_printf("at%zu", offset);
        g_string_append(writer->text, offset ? ", " : "");
        if (end > offset)
            write_bytes(writer, field, bytes + offset, end - offset, true);
        else
            write_pointer(writer, prefix, field, arg, pointers[next++]);
        offset = end > offset ? end : offset + sizeof(uint64_t);
    }
    g_string_append(writer->text, "]}");
}

static void append_extents(GString *text, const char *key, const uint32_t *extents)
{
    if (extents[1] == 1 && extents[2] == 1)
        g_string_append_printf(text, "%s: %u", key, extents[0]);
    else
        g_string_append_printf(text, "%s: [%u, %u, %u]", key, extents[0], extents[1], extents[2]);
}

static void write_step(const Writer *writer, const Step *step, bool is_listed)
{
    GString *text = writer->text;
    const char *indent = is_listed ? "    " : "";
    g_string_append(text, is_listed ? "  - entry: " : "entry: ");
    append_quoted(text, step->entry);
    g_string_append_printf(text, "\n%slaunch: {", indent);
    append_extents(text, "grid", step->grid);
    append_extents(text, ", block", step->block);
    if (step->shared_bytes)
        g_string_append_printf(text, ", shared_bytes: %u", step->shared_bytes);
    g_string_append(text, "}\n");
    if (step->repeat > 1)
        g_string_append_printf(text, "%srepeat: %u\n", indent, step->repeat);
    g_string_append_printf(text, "%sargs:%s\n", indent, step->args->len ? "" : " []");
    for (guint i = 0; i < step->args->len; i++) {
        g_string_append_printf(text, "%s  - ", indent);
        write_argument(writer, step->args->pdata[i]);
        g_string_append_c(text, '\n');
    }
}

static void write_variables(const Writer *writer)
{
    const GPtrArray *buffers = writer->trial->workload->buffers;
    const char *heading = "variables:\n";
    for (guint i = 0; i < buffers->len; i++) {
        const char *variable = buffer_variable(buffers->pdata[i]);
        if (!variable)
            continue;
        g_autofree char *name = identifier(variable),
                        *stem = g_strconcat("variable-", name, nullptr);
        g_string_append_printf(writer->text, "%s  - {name: %s, ", heading, name);
        write_buffer(writer, stem, i);
        g_string_append(writer->text, "}\n");
        heading = "";
    }
}

static void write_source(GString *text, const Source *source)
{
    for (guint i = 0; i < source->frontends->len; i++) {
        g_string_append(text, i ? ", " : "frontends: [");
        append_quoted(text, source->frontends->pdata[i]);
    }
    g_string_append(text, source->frontends->len ? "]\n" : "");
    if (source->passes) {
        append_quoted(g_string_append(text, "passes: "), source->passes);
        g_string_append_c(text, '\n');
    }
    for (guint i = 0; i < source->defines->len; i++) {
        g_auto(GStrv) parts = g_strsplit(source->defines->pdata[i], "=", 2);
        append_quoted(g_string_append(text, i ? "  " : "defines:\n  "), parts[0] ?: "");
        append_quoted(g_string_append(text, ": "), parts[0] && parts[1] ? parts[1] : "1");
        g_string_append_c(text, '\n');
    }
}

GHashTable *reduction_files(const Reduction *reduction, const char *name)
{
    const Workload *workload = reduction->trial->workload;
    g_autoptr(GString) remarks = g_string_new("");
    Writer writer = {reduction->trial, folder_files_new(), g_string_new("name: "), remarks,
                     g_new0(char *, workload->buffers->len + 1)};
    append_quoted(writer.text, name);
    g_string_append_printf(writer.text, "\nsource: %s\n", reduction_file_name(reduction));
    write_source(writer.text, reduction->source);
    bool lists_steps =
        workload->steps->len > 1 || ((const Step *)workload->steps->pdata[0])->repeat > 1;
    g_string_append(writer.text, lists_steps ? "args: []\nsteps:\n" : "");
    for (guint i = 0; i < workload->steps->len; i++)
        write_step(&writer, workload->steps->pdata[i], lists_steps);
    write_variables(&writer);
    g_string_append(writer.text, remarks->str);
    for (guint i = 0; i < workload->buffers->len; i++)
        g_free(writer.names[i]);
    g_free(writer.names);
    folder_add_text(writer.files, "kernel.yaml", g_string_free(writer.text, FALSE));
    folder_add_bytes(writer.files, reduction_file_name(reduction),
                     g_bytes_ref(reduction->source->text));
    return writer.files;
}
