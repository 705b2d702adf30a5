/* Whether a manifest's arguments fit its kernels. PTX gives the number and sizes of parameters for
 * certain. CUDA source also says what a pointer points to, and is believed only where it is plain.
 */
#include <string.h>

#include "harness/inputs/declaration.h"
#include "harness/manifest/model.h"
#include "reference/ptx/ptx.h"
#include "support/error.h"

static bool fail_misfit(const StepSpec *step, guint index, const char *found, GError **error)
{
    const ArgSpec *arg = step->args->pdata[index];
    g_autofree char *given = parameter_describe(&arg->parameter);
    return yaml_fail(arg->node, error, "'%s' is %s, and parameter %u of %s is %s",
                     arg->parameter.name, given, index + 1, step->entry, found);
}

/* Unsigned integers from a file may be the raw bits of anything. */
static bool is_raw_data(const Manifest *manifest, const ArgSpec *arg)
{
    const BufferSpec *buffer =
        manifest->buffers->pdata[g_array_index(arg->pointers, ArgPointer, 0).buffer];
    return (buffer->is_from_file || buffer->expect) && !value_is_float(buffer->type) &&
           !value_is_signed_integer(buffer->type);
}

static bool fits_declaration(const Manifest *manifest, const ArgSpec *arg,
                             const Declaration *declaration)
{
    const Parameter *given = &arg->parameter;
    bool is_pointer = declaration->stars || declaration->extents.first < declaration->extents.end;
    ValueType type;
    unsigned lanes;
    /* Sizes are for the PTX to judge, and a null pointer may be written as 0. */
    if (given->kind == PARAMETER_STRUCT)
        return true;
    if (given->kind == PARAMETER_SCALAR && is_pointer)
        return given->size_bytes == 8 && value_load(VALUE_U64, arg->bytes->data, 0) == 0;
    if (declaration->stars > 1 || !declaration_builtin_type(declaration->type, &type, &lanes))
        return true;
    if (given->kind == PARAMETER_SCALAR)
        return lanes > 1 || type == given->type ||
               (!value_is_float(type) && !value_is_float(given->type));
    if (!is_pointer || given->kind == PARAMETER_POINTER)
        return is_pointer;
    /* Integers are how kernels hold bytes, packed halves and vectors of anything. */
    if (!value_is_float(type))
        return lanes > 1 || value_size(type) == 1 || value_size(given->type) <= 2 ||
               is_raw_data(manifest, arg) ||
               (!value_is_float(given->type) && value_size(type) == value_size(given->type));
    return type == given->type || is_raw_data(manifest, arg) ||
           (lanes > 1 && value_size(given->type) == 2);
}

/* The one kernel of this name; null if overloads or conditionals leave any doubt. */
static const KernelDeclaration *find_only_kernel(const GArray *kernels, const char *entry)
{
    g_autofree char *name = g_strstrip(g_strndup(entry, strcspn(entry, "<")));
    const KernelDeclaration *found = nullptr;
    for (guint i = 0; i < kernels->len; i++) {
        const KernelDeclaration *kernel = &g_array_index(kernels, KernelDeclaration, i);
        if (!g_str_equal(kernel->name, name))
            continue;
        if (found)
            return nullptr;
        found = kernel;
    }
    return found;
}

static bool check_declaration(const Manifest *manifest, const StepSpec *step,
                              const KernelDeclaration *kernel, GError **error)
{
    g_autoptr(GArray) declared = tokens_split(kernel->parameters);
    for (guint i = 0; declared->len == step->args->len && i < declared->len; i++) {
        g_auto(Declaration) declaration = declaration_read(g_array_index(declared, Tokens, i));
        if (fits_declaration(manifest, step->args->pdata[i], &declaration))
            continue;
        g_autofree char *text = tokens_text(declaration.whole);
        g_autofree char *quoted = g_strdup_printf("'%s'", text);
        return fail_misfit(step, i, quoted, error);
    }
    return true;
}

bool signature_check_source(const Manifest *manifest, GError **error)
{
    if (manifest->source->language != LANGUAGE_CUDA)
        return true;
    g_autoptr(GArray) lexemes = tokens_read(g_bytes_get_data(manifest->source->text, nullptr));
    g_autoptr(GArray) kernels = declaration_find_kernels(tokens_all(lexemes));
    for (guint i = 0; i < manifest->steps->len; i++) {
        const StepSpec *step = manifest->steps->pdata[i];
        const KernelDeclaration *kernel = find_only_kernel(kernels, step->entry);
        if (kernel && !check_declaration(manifest, step, kernel, error))
            return false;
    }
    return true;
}

static bool check_parameter(const StepSpec *step, guint index, const PtxVariable *variable,
                            GError **error)
{
    const Parameter *given = &((const ArgSpec *)step->args->pdata[index])->parameter;
    const PtxTypeInfo *type = &ptx_types[variable->type];
    bool is_float = given->kind == PARAMETER_SCALAR && value_is_float(given->type);
    /* Untyped bits fit either kind, and halves travel as integers. */
    bool is_typed = !variable->is_array && type->name[0] != 'b' && type->bits > 16 &&
                    given->kind != PARAMETER_STRUCT;
    uint64_t size = ptx_variable_size(variable);
    if (size == given->size_bytes && (!is_typed || type->is_float == is_float))
        return true;
    g_autofree char *found = variable->is_array
                                 ? g_strdup_printf("a struct of %" G_GUINT64_FORMAT " bytes", size)
                                 : g_strdup_printf("a .%s of %u bytes", type->name, type->bits / 8);
    return fail_misfit(step, index, found, error);
}

static bool check_block(const StepSpec *step, const PtxFunction *entry, GError **error)
{
    const uint32_t *most = entry->max_threads, *required = entry->required_threads;
    uint64_t limit = (uint64_t)most[0] * MAX(most[1], 1) * MAX(most[2], 1);
    uint32_t threads = step->block[0] * step->block[1] * step->block[2];
    const YamlNode *launch = yaml_get(step->node, "launch");
    launch = launch ? launch : step->node;
    if (limit && threads > limit)
        return yaml_fail(launch, error,
                         "block: %s has launch bounds of %" G_GUINT64_FORMAT " threads, found %u",
                         step->entry, limit, threads);
    for (int axis = 0; required[0] && axis < 3; axis++) {
        if (step->block[axis] != MAX(required[axis], 1))
            return yaml_fail(launch, error, "block: %s requires [%u, %u, %u]", step->entry,
                             required[0], MAX(required[1], 1), MAX(required[2], 1));
    }
    return true;
}

static bool fail_no_entry(const Manifest *manifest, const StepSpec *step, const PtxModule *module,
                          GError **error)
{
    g_autoptr(GPtrArray) names = ptx_entries(module);
    for (guint i = 0; i < names->len; i++)
        names->pdata[i] = (char *)((const PtxFunction *)names->pdata[i])->name;
    g_ptr_array_add(names, nullptr);
    g_autofree char *hint = error_suggestion(step->entry, (const char *const *)names->pdata);
    const YamlNode *node = yaml_get(step->node, "entry");
    return yaml_fail(node ? node : step->node, error, "entry: %s has no kernel '%s'%s",
                     manifest->source->path, step->entry, hint);
}

static bool check_step(const Manifest *manifest, const StepSpec *step, const PtxModule *module,
                       GHashTable *symbols, GError **error)
{
    const char *symbol = step_symbol(&(Step){.entry = (char *)step->entry}, symbols);
    const PtxFunction *entry = ptx_find_function(module, symbol);
    if (!entry || !entry->is_entry || !entry->body)
        return fail_no_entry(manifest, step, module, error);
    const YamlNode *args = yaml_get(step->node, "args");
    if (entry->parameters->len != step->args->len)
        return yaml_fail(args ? args : step->node, error,
                         "args: %s takes %u parameters, and is given %u arguments", step->entry,
                         entry->parameters->len, step->args->len);
    for (guint i = 0; i < step->args->len; i++) {
        if (!check_parameter(step, i, entry->parameters->pdata[i], error))
            return false;
    }
    return check_block(step, entry, error);
}

static bool check_variable(const HostCall *wanted, const PtxModule *module, GError **error)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new_null_terminated(1, nullptr, TRUE);
    for (guint i = 0; i < module->statements->len; i++) {
        const PtxStatement *statement = module->statements->pdata[i];
        const PtxVariable *variable =
            statement->kind == PTX_STATEMENT_VARIABLE ? statement->variable : nullptr;
        if (!variable || (variable->space != PTX_CONST && variable->space != PTX_GLOBAL))
            continue;
        uint64_t size = ptx_variable_size(variable);
        if (g_str_equal(variable->name, wanted->function))
            return size == wanted->variable_bytes ||
                   error_set(error, DK_ERROR_INPUT,
                             "%s: the variable %s has %" G_GUINT64_FORMAT
                             " bytes, and is given %zu",
                             wanted->place, variable->name, size, wanted->variable_bytes);
        g_ptr_array_add(names, (char *)variable->name);
    }
    g_autofree char *hint = error_suggestion(wanted->function, (const char *const *)names->pdata);
    return error_set(
        error, DK_ERROR_INPUT,
        "%s: the PTX of %s has no variable '%s' (it must be at file scope, and not static)%s",
        wanted->place, module->file_name, wanted->function, hint);
}

bool manifest_check_signature(const Manifest *manifest, const Build *build, GError **error)
{
    if (!build->output)
        return true;
    size_t size;
    const char *text = g_bytes_get_data(build->output, &size);
    g_autoptr(PtxModule) module = ptx_parse(text, size, manifest->source->path, nullptr);
    /* PTX that the parser cannot read is for the assembler and the emulator to report. */
    for (guint i = 0; module && i < manifest->steps->len; i++) {
        if (!check_step(manifest, manifest->steps->pdata[i], module, build->symbols, error))
            return false;
    }
    for (guint i = 0; module && i < manifest->variables->len; i++) {
        if (!check_variable(manifest->variables->pdata[i], module, error))
            return false;
    }
    return true;
}
