/* The axis table. */
#include "support/axes.h"

#include <string.h>

#include "support/files.h"
#include "support/verdict.h"

static const char *const levels[] = {"0", "1", "2", "3", nullptr};
static const char *const on_off[] = {"on", "off", nullptr};
static const char *const executors[] = {"emu", "gpu", nullptr};
static const char *const fp_modes[] = {
    [FP_DEFAULT] = "default", [FP_STRICT] = "strict", [FP_FAST] = "fast", nullptr};

const AxisInfo axis_table[AXIS_COUNT] = {
    [AXIS_FRONTEND] = {.key = "frontend", .flag = "frontend"},
    [AXIS_OPT] = {.key = "opt", .flag = "opt", .is_number = true, .choices = levels},
    [AXIS_BOUNDS] = {.key = "bounds", .flag = "bounds", .choices = on_off},
    [AXIS_FP] = {.key = "fp", .flag = "fp", .choices = fp_modes},
    [AXIS_HOST_CPU] = {.key = "host_cpu", .flag = "host-cpu"},
    [AXIS_ARCH] = {.key = "arch", .flag = "arch"},
    [AXIS_PTXAS] = {.key = "ptxas", .flag = "ptxas"},
    [AXIS_PTXAS_OPT] = {.key = "ptxas_opt",
                        .flag = "ptxas-opt",
                        .is_number = true,
                        .choices = levels},
    [AXIS_ON] = {.key = "on", .flag = "on", .choices = executors},
    [AXIS_SEED] = {.key = "seed", .flag = "seed"},
};

const char *const variant_names[VARIANT_COUNT + 1] = {
    [VARIANT_PLAIN] = "plain",
    [VARIANT_DONOR] = "donor",
    [VARIANT_UB_CHECKS] = "ub-checks",
    [VARIANT_NO_ALIASING] = "no-aliasing",
};

void axes_set(Axes *axes, Axis axis, const char *value)
{
    axes->value[axis] = g_intern_string(value);
}

Axes axes_with(Axes axes, Axis axis, const char *value)
{
    if (axes.value[axis])
        axes_set(&axes, axis, value);
    return axes;
}

bool axes_is(const Axes *axes, Axis axis, const char *value)
{
    return g_strcmp0(axes->value[axis], value) == 0;
}

FpMode axes_fp_mode(const Axes *axes)
{
    int mode = names_find(fp_modes, axes->value[AXIS_FP]);
    return mode < 0 ? FP_DEFAULT : (FpMode)mode;
}

int axis_value_compare(const char *a, const char *b)
{
    if (!a || !b)
        return (a != nullptr) - (b != nullptr);
    return strverscmp(a, b);
}

int axis_value_sort_func(const void *a, const void *b)
{
    return axis_value_compare(*(const char *const *)a, *(const char *const *)b);
}

int axes_compare(const Axes *a, const Axes *b)
{
    for (int axis = 0; axis < AXIS_COUNT; axis++) {
        if (a->value[axis] != b->value[axis])
            return axis_value_compare(a->value[axis], b->value[axis]);
    }
    return 0;
}

const char *axis_value_family(const char *tool)
{
    if (!tool)
        return nullptr;
    g_autofree char *family = g_strndup(tool, strcspn(tool, "@"));
    return g_intern_string(family);
}

char *axes_to_flags(const Axes *axes)
{
    GString *flags = g_string_new("");
    for (int axis = 0; axis < AXIS_COUNT; axis++) {
        if (!axes->value[axis])
            continue;
        g_autofree char *word = files_shell_word(axes->value[axis]);
        g_string_append_printf(flags, " --%s %s", axis_table[axis].flag, word);
    }
    return g_string_free(flags, FALSE);
}
