/* Choosing the kernel, and writing its manifest. */
#include "harness/draft/draft.h"

#include <string.h>

#include "support/error.h"
#include "support/yaml.h"

#define IDENTIFIER_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_"

static const char *const c_types[VALUE_TYPE_COUNT] = {
    "int8_t",   "int16_t",  "int32_t",  "int64_t",  "uint8_t", "uint16_t",
    "uint32_t", "uint64_t", "uint16_t", "uint16_t", "float",   "double",
};

static void arg_free(void *data)
{
    DraftArg *arg = data;
    g_free(arg->name);
    g_free(arg->comment);
    g_free(arg->amount);
    g_ptr_array_unref(arg->fields);
    g_free(arg);
}

GPtrArray *draft_args_new(void)
{
    return g_ptr_array_new_with_free_func(arg_free);
}

static void kernel_free(void *data)
{
    DraftKernel *kernel = data;
    g_free(kernel->name);
    g_free(kernel->entry);
    g_free(kernel->host_launch);
    g_ptr_array_unref(kernel->args);
    g_ptr_array_unref(kernel->variables);
    g_free(kernel);
}

DraftKernel *draft_add_kernel(GPtrArray *kernels, const char *name)
{
    DraftKernel *kernel = g_new(DraftKernel, 1);
    *kernel = (DraftKernel){.name = g_strdup(name),
                            .entry = g_strdup(name),
                            .args = draft_args_new(),
                            .variables = draft_args_new()};
    g_ptr_array_add(kernels, kernel);
    return kernel;
}

static gboolean has_name(const void *arg, const void *name)
{
    return g_str_equal(((const DraftArg *)arg)->name, name);
}

DraftArg *draft_add_arg(GPtrArray *args, const char *name)
{
    char *own = g_strcanon(g_strdup(name ? name : ""), IDENTIFIER_CHARACTERS, '_');
    if (!*own || g_ascii_isdigit(*own) ||
        g_ptr_array_find_with_equal_func(args, own, has_name, nullptr)) {
        g_free(own);
        own = g_strdup_printf("arg%u", args->len + 1);
    }
    DraftArg *arg = g_new(DraftArg, 1);
    *arg = (DraftArg){.name = own, .kind = DRAFT_UNKNOWN, .lanes = 1, .fields = draft_args_new()};
    g_ptr_array_add(args, arg);
    return arg;
}

/* `wanted` may leave out the namespaces, and add template arguments. */
static gboolean is_named(const void *kernel, const void *wanted)
{
    const char *name = ((const DraftKernel *)kernel)->name, *colon = strrchr(name, ':');
    g_autofree char *stem = g_strstrip(g_strndup(wanted, strcspn(wanted, "<")));
    return g_str_equal(name, stem) || (colon && g_str_equal(colon + 1, stem));
}

bool draft_is_wanted(const GPtrArray *kernels, const char *wanted)
{
    return wanted ? is_named(kernels->pdata[kernels->len - 1], wanted) : kernels->len == 1;
}

GPtrArray *draft_kernels(const Source *source, const char *wanted, GError **error)
{
    static bool (*const readers[])(const Source *, const char *, GPtrArray *, GError **) = {
        [LANGUAGE_CUDA] = draft_read_cuda,
        [LANGUAGE_IR] = draft_read_ir,
        [LANGUAGE_PTX] = draft_read_ptx,
    };
    g_autoptr(GPtrArray) kernels = g_ptr_array_new_with_free_func(kernel_free);
    if (!readers[source->language](source, wanted, kernels, error))
        return nullptr;
    if (kernels->len == 0) {
        error_set(error, DK_ERROR_INPUT, "%s: found no kernel's definition", source->path);
        return nullptr;
    }
    guint index = 0;
    if (wanted && !g_ptr_array_find_with_equal_func(kernels, wanted, is_named, &index)) {
        g_autofree const char **names = g_new0(const char *, kernels->len + 1);
        for (guint i = 0; i < kernels->len; i++)
            names[i] = ((const DraftKernel *)kernels->pdata[i])->name;
        g_autofree char *hint = error_suggestion(wanted, names);
        error_set(error, DK_ERROR_INPUT, "%s: no kernel is named '%s'%s", source->path, wanted,
                  hint);
        return nullptr;
    }
    g_ptr_array_insert(kernels, 0, g_ptr_array_steal_index(kernels, index));
    draft_recognise_numba(kernels->pdata[0]);
    return g_steal_pointer(&kernels);
}

/* An integer argument is probably a size, so it becomes a param for counts to use. */
static bool is_size(const DraftArg *arg)
{
    return arg->kind == DRAFT_VALUE && !arg->amount && arg->lanes == 1 &&
           !value_is_float(arg->type) && value_size(arg->type) >= 4;
}

static void append_quoted(GString *text, const char *before, const char *value, const char *after)
{
    g_autofree char *quoted = yaml_quote(value);
    g_string_append_printf(text, "%s%s%s", before, quoted, after);
}

static void append_on_one_line(GString *text, const char *code)
{
    g_autofree char *valid = g_str_to_ascii(code, "C");
    g_string_append_printf(text, " %s", g_strdelimit(valid, "\r\n\t\f\v", ' '));
}

static void append_comment(GString *text, const DraftArg *arg)
{
    if (arg->comment || arg->type_is_guess)
        g_string_append(text, "  #");
    if (arg->comment)
        append_on_one_line(text, arg->comment);
    g_string_append(text, arg->type_is_guess ? " (check the type)\n" : "\n");
}

static void append_value(GString *text, const DraftArg *arg, const char *size)
{
    const char *value = value_is_float(arg->type) ? "0.5" : is_size(arg) ? size : "1";
    value = arg->amount ? arg->amount : value;
    g_string_append(text, arg->lanes > 1 ? ", value: [" : ", value: ");
    for (unsigned i = 0; i < arg->lanes; i++)
        g_string_append_printf(text, "%s%s", i ? ", " : "", value);
    g_string_append(text, arg->lanes > 1 ? "]" : "");
    if (arg->alignment)
        g_string_append_printf(text, ", align: %u", arg->alignment);
}

static void append_arg(GString *text, const DraftArg *arg, const char *count, int indent)
{
    static const char *const roles[] = {
        [ROLE_IN] = "", [ROLE_OUT] = ", role: out", [ROLE_INOUT] = ", role: inout"};
    g_string_append_printf(text, "%*s", indent, "");
    append_quoted(text, arg->kind == DRAFT_STRUCT ? "- name: " : "- {name: ", arg->name, "");
    switch (arg->kind) {
    case DRAFT_STRUCT:
        append_comment(text, arg);
        if (arg->alignment)
            g_string_append_printf(text, "%*s  align: %u\n", indent, "", arg->alignment);
        g_string_append_printf(text, "%*s  fields:%s\n", indent, "", arg->fields->len ? "" : " []");
        for (guint i = 0; i < arg->fields->len; i++)
            append_arg(text, arg->fields->pdata[i], count, indent + 4);
        return;
    case DRAFT_VALUE:
        g_string_append_printf(text, ", type: %s", value_type_names[arg->type]);
        append_value(text, arg, indent == 2 ? arg->name : count);
        break;
    case DRAFT_BUFFER:
        g_string_append_printf(text, ", type: %s, count: %s", value_type_names[arg->type],
                               arg->amount ? arg->amount : count);
        if (arg->lanes > 1)
            g_string_append_printf(text, " * %u", arg->lanes);
        g_string_append(text, roles[arg->role]);
        g_string_append(text, arg->is_bool ? ", range: [0, 1]" : "");
        break;
    case DRAFT_NULL:
        g_string_append(text, ", type: pointer");
        break;
    case DRAFT_UNKNOWN:
        g_string_append(text, ", type: FILL_IN");
        break;
    }
    g_string_append_c(text, '}');
    append_comment(text, arg);
}

static void append_list(GString *text, const char *key, const char *const *items)
{
    for (const char *const *item = items; item && *item; item++)
        append_quoted(text, item == items ? key : ", ", *item, item[1] ? "" : "]\n");
}

static void append_prototype(GString *text, const DraftKernel *kernel)
{
    g_string_append(text, "\n# Without a reference, the unoptimised builds say what is right. With "
                          "one, so does plain C:\n#   void reference(");
    for (guint i = 0; i < kernel->args->len; i++) {
        const DraftArg *arg = kernel->args->pdata[i];
        bool is_buffer = arg->kind == DRAFT_BUFFER;
        g_string_append(text, i ? ", " : "");
        if (is_buffer || (arg->kind == DRAFT_VALUE && arg->lanes == 1))
            g_string_append_printf(text, "%s%s %s%s",
                                   is_buffer && arg->role == ROLE_IN ? "const " : "",
                                   c_types[arg->type], is_buffer ? "*" : "", arg->name);
        else if (arg->kind == DRAFT_NULL)
            g_string_append_printf(text, "void *%s", arg->name);
        else
            g_string_append_printf(text, "struct %s %s", arg->name, arg->name);
    }
    g_string_append(text, ")\n# reference: reference.c\n");
}

/* Returns the param that counts use. A kernel's only size is taken to be its count; several are
 * taken to be the sides of square matrices. */
static const char *append_params(GString *text, const DraftKernel *kernel)
{
    g_autoptr(GPtrArray) sizes = g_ptr_array_new();
    for (guint i = 0; i < kernel->args->len; i++) {
        const DraftArg *arg = kernel->args->pdata[i];
        if (is_size(arg))
            g_ptr_array_add(sizes, arg->name);
    }
    bool is_count = sizes->len == 1 && !kernel->has_rows && !kernel->side;
    g_string_append(text, "params: {");
    for (guint i = 0; i < sizes->len; i++)
        append_quoted(text, "", sizes->pdata[i], is_count ? ": 1024" : ": 32, ");
    if (kernel->side) {
        g_string_append_printf(text, DRAFT_SIDE ": %u}\n", kernel->side);
        return DRAFT_SIDE;
    }
    g_string_append(text, is_count ? "}\n" : "ELEMENT_COUNT: 1024}\n");
    return is_count ? sizes->pdata[0] : "ELEMENT_COUNT";
}

static void append_launch(GString *text, const DraftKernel *kernel, const char *count)
{
    const uint32_t *block = kernel->block;
    uint32_t threads = block[0] ? block[0] : 256;
    if (kernel->host_launch) {
        g_string_append(text, "# The host runs");
        append_on_one_line(text, kernel->host_launch);
        g_string_append_c(text, '\n');
    }
    if (block[1] > 1 || block[2] > 1)
        g_string_append_printf(text, "launch: {grid: [2, 2], block: [%u, %u, %u]", block[0],
                               block[1], MAX(block[2], 1));
    else if (kernel->has_rows && !block[0])
        g_string_append(text, "launch: {grid: [2, 2], block: [16, 16]");
    else
        g_string_append_printf(text, "launch: {grid: (%s + %u) / %u, block: %u", count, threads - 1,
                               threads, threads);
    g_string_append(text, kernel->has_dynamic_shared ? ", shared_bytes: 256 * 8}\n" : "}\n");
}

char *draft_manifest(const DraftKernel *kernel, const char *source_path,
                     const char *const *includes, const char *const *defines)
{
    GString *text = g_string_new(nullptr);
    const char *colon = strrchr(kernel->name, ':');
    g_autofree char *name = g_strndup(colon ? colon + 1 : kernel->name, 80);
    append_quoted(text, "name: ", name, "\n");
    append_quoted(text, "source: ", source_path, "\n");
    append_quoted(text, "entry: ", kernel->entry,
                  strchr(kernel->entry, '<') ? "  # check the template arguments\n" : "\n");
    append_list(text, "include: [", includes);
    append_list(text, "defines: [", defines);
    g_string_append(text,
                    "\n# Guesses: set the sizes, the launch and each buffer's count and role "
                    "(in, out or inout).\n# Buffers are random; one of indices needs a range, "
                    "such as range: [0, 31].\n");
    const char *count = append_params(text, kernel);
    append_launch(text, kernel, count);
    g_string_append(text, kernel->args->len ? "args:\n" : "args: []\n");
    for (guint i = 0; i < kernel->args->len; i++)
        append_arg(text, kernel->args->pdata[i], count, 2);
    if (kernel->variables->len)
        g_string_append(text, "variables:  # give them what the host copies in\n");
    for (guint i = 0; i < kernel->variables->len; i++)
        append_arg(text, kernel->variables->pdata[i], count, 4);
    append_prototype(text, kernel);
    return g_string_free(text, FALSE);
}
