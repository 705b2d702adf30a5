/* Resolving a matrix. */
#include "harness/engine/domain.h"

#include <string.h>

#include "support/error.h"

static const char *const *const defaults[AXIS_COUNT] = {
    [AXIS_OPT] = (const char *const[]){"0", "3", nullptr},
    [AXIS_BOUNDS] = (const char *const[]){"on", "off", nullptr},
    [AXIS_FP] = (const char *const[]){"default", nullptr},
    [AXIS_HOST_CPU] = (const char *const[]){"baseline", nullptr},
    [AXIS_PTXAS_OPT] = (const char *const[]){"0", "3", nullptr},
    [AXIS_SEED] = (const char *const[]){"1", nullptr},
};

static void add_value(GPtrArray *values, const char *value)
{
    g_ptr_array_add(values, (char *)g_intern_string(value));
}

static void sort_unique(GPtrArray *values)
{
    g_ptr_array_sort(values, axis_value_sort_func);
    for (guint i = values->len; i > 1; i--) {
        if (values->pdata[i - 1] == values->pdata[i - 2])
            g_ptr_array_remove_index(values, i - 1);
    }
}

static bool add_tools(GPtrArray *values, const Toolbox *toolbox, Axis axis, const char *value,
                      GError **error)
{
    g_autoptr(GPtrArray) tools = axis == AXIS_FRONTEND
                                     ? toolbox_select_frontends(toolbox, value, error)
                                     : toolbox_select_ptxas(toolbox, value, error);
    for (guint i = 0; tools && i < tools->len; i++)
        add_value(values, ((const Tool *)tools->pdata[i])->name);
    return tools != nullptr;
}

static bool add_chosen(Domain *domain, const Toolbox *toolbox, Axis axis, const char *value,
                       GError **error)
{
    if (axis == AXIS_PTXAS && strcmp(value, "none") == 0)
        return true;
    if (axis == AXIS_FRONTEND || (axis == AXIS_PTXAS && strcmp(value, DOMAIN_DRIVER_JIT) != 0))
        return add_tools(domain->values[axis], toolbox, axis, value, error);
    add_value(domain->values[axis], value);
    return true;
}

static void add_default(Domain *domain, Axis axis, const char *gpu_arch)
{
    GPtrArray *values = domain->values[axis];
    for (const char *const *value = defaults[axis]; value && *value; value++)
        add_value(values, *value);
    if (axis == AXIS_FRONTEND)
        g_ptr_array_extend(values, domain->all_frontends, nullptr, nullptr);
    if (axis == AXIS_PTXAS)
        g_ptr_array_extend(values, domain->all_ptxas, nullptr, nullptr);
    if (axis == AXIS_PTXAS && !values->len && gpu_arch)
        add_value(values, DOMAIN_DRIVER_JIT);
    if (axis == AXIS_ARCH)
        add_value(values, gpu_arch ? gpu_arch : DOMAIN_DEFAULT_ARCH);
    if (axis == AXIS_ON)
        add_value(values, "emu");
    if (axis == AXIS_ON && gpu_arch)
        add_value(values, "gpu");
}

Domain *domain_new(const Matrix *matrix, const Toolbox *toolbox, const char *gpu_arch,
                   GError **error)
{
    g_autoptr(Domain) domain = g_new0(Domain, 1);
    domain->matrix = matrix;
    domain->frontends_named = matrix->values[AXIS_FRONTEND] != nullptr;
    domain->all_frontends = g_ptr_array_new();
    domain->all_ptxas = g_ptr_array_new();
    for (Axis axis = 0; (int)axis < AXIS_COUNT; axis++)
        domain->values[axis] = g_ptr_array_new();
    add_tools(domain->all_frontends, toolbox, AXIS_FRONTEND, nullptr, nullptr);
    add_tools(domain->all_ptxas, toolbox, AXIS_PTXAS, nullptr, nullptr);
    sort_unique(domain->all_frontends);
    sort_unique(domain->all_ptxas);
    domain->ir_only = g_ptr_array_new();
    for (guint i = 0; i < domain->all_frontends->len; i++) {
        const Tool *tool = toolbox_find(toolbox, domain->all_frontends->pdata[i]);
        if (tool->kind == TOOL_LLVM && !tool->clang)
            add_value(domain->ir_only, tool->name);
    }

    for (Axis axis = 0; (int)axis < AXIS_COUNT; axis++) {
        if (!matrix->values[axis])
            add_default(domain, axis, gpu_arch);
        for (char **value = matrix->values[axis]; value && *value; value++) {
            if (!add_chosen(domain, toolbox, axis, *value, error))
                return nullptr;
        }
        sort_unique(domain->values[axis]);
    }
    if (!domain->values[AXIS_PTXAS]->len && matrix->values[AXIS_ON] &&
        domain_has(domain, AXIS_ON, "gpu")) {
        error_set(error, DK_ERROR_INPUT, "--on gpu needs an assembler, but --ptxas selects none");
        return nullptr;
    }
    return g_steal_pointer(&domain);
}

void domain_free(Domain *domain)
{
    for (int axis = 0; axis < AXIS_COUNT; axis++)
        g_ptr_array_unref(domain->values[axis]);
    g_ptr_array_unref(domain->all_frontends);
    g_ptr_array_unref(domain->all_ptxas);
    g_ptr_array_unref(domain->ir_only);
    g_free(domain);
}

bool domain_has(const Domain *domain, Axis axis, const char *value)
{
    return g_ptr_array_find(domain->values[axis], g_intern_string(value), nullptr);
}
