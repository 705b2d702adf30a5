/* Working out how two runs differ, and which runs would separate the causes. */
#include "reports/comparison.h"

#include <string.h>

#include "reports/describe.h"
#include "reports/selection.h"
#include "support/files.h"

static void add_difference(Comparison *comparison, const char *name, const char *first,
                           const char *second, bool is_suspect)
{
    Difference difference = {g_strdup(name), {g_strdup(first), g_strdup(second)}, is_suspect};
    g_array_append_val(comparison->differences, difference);
}

static const char *family_of(const char *value, Axis axis)
{
    return axis == AXIS_FRONTEND ? axis_value_family(value) : nullptr;
}

/* The one value of this family that is in `values` and not in `others`, or null. */
static const char *sole_extra(GPtrArray *values, GPtrArray *others, Axis axis, const char *family)
{
    const char *extra = nullptr;
    for (guint i = 0; i < values->len; i++) {
        if (family_of(values->pdata[i], axis) != family ||
            g_ptr_array_find(others, values->pdata[i], nullptr))
            continue;
        if (extra)
            return nullptr;
        extra = values->pdata[i];
    }
    return extra;
}

/* From a value of the first run to the one that has replaced it. */
static GHashTable *find_replacements(GPtrArray *const cells[2], Axis axis)
{
    GHashTable *replacements = g_hash_table_new(nullptr, nullptr);
    g_autoptr(GPtrArray) first = selection_values(cells[0], axis, false);
    g_autoptr(GPtrArray) second = selection_values(cells[1], axis, false);
    g_autoptr(GHashTable) families = g_hash_table_new(nullptr, nullptr);
    for (guint i = 0; i < first->len; i++) {
        const char *family = family_of(first->pdata[i], axis);
        if (!g_hash_table_add(families, (gpointer)family))
            continue;
        const char *old = sole_extra(first, second, axis, family);
        const char *new = sole_extra(second, first, axis, family);
        if (old && new)
            g_hash_table_insert(replacements, (gpointer)old, (gpointer)new);
    }
    return replacements;
}

static void add_pair(Comparison *comparison, const CellRecord *first, const CellRecord *second)
{
    if (first->verdict != second->verdict) {
        CellPair pair = {{first, second}};
        g_array_append_val(comparison->changes, pair);
        return;
    }
    comparison->same++;
    comparison->other_bits += first->axes.value[AXIS_SEED] == second->axes.value[AXIS_SEED] &&
                              !hash_is_none(first->result) && !hash_is_none(second->result) &&
                              !hash_equal(first->result, second->result);
}

static bool changes_axis(const Comparison *comparison, Axis axis, const char *old)
{
    for (guint i = 0; i < comparison->changes->len; i++) {
        if (g_array_index(comparison->changes, CellPair, i).cells[0]->axes.value[axis] == old)
            return true;
    }
    return false;
}

static void pair_cells(Comparison *comparison)
{
    g_autoptr(GPtrArray) first = selection_listed(comparison->runs[0]);
    g_autoptr(GPtrArray) second = selection_listed(comparison->runs[1]);
    g_autoptr(GHashTable) index = run_record_index_cells(comparison->runs[1]);
    GHashTable *replacements[AXIS_COUNT];
    for (Axis axis = 0; (int)axis < AXIS_COUNT; axis++)
        replacements[axis] = find_replacements((GPtrArray *[]){first, second}, axis);
    g_autoptr(GHashTable) partners = g_hash_table_new(nullptr, nullptr);
    for (guint i = 0; i < first->len; i++) {
        CellRecord key = *(CellRecord *)first->pdata[i];
        for (int axis = 0; axis < AXIS_COUNT; axis++) {
            const char *new = g_hash_table_lookup(replacements[axis], key.axes.value[axis]);
            key.axes.value[axis] = new ? new : key.axes.value[axis];
        }
        CellRecord *partner = g_hash_table_lookup(index, &key);
        if (partner && cell_record_is_listed(partner)) {
            add_pair(comparison, first->pdata[i], partner);
            g_hash_table_add(partners, partner);
        } else {
            g_ptr_array_add(comparison->unpaired[0], first->pdata[i]);
        }
    }
    for (guint i = 0; i < second->len; i++) {
        if (!g_hash_table_contains(partners, second->pdata[i]))
            g_ptr_array_add(comparison->unpaired[1], second->pdata[i]);
    }
    for (Axis axis = 0; (int)axis < AXIS_COUNT; axis++) {
        g_autoptr(GPtrArray) values = selection_values(first, axis, false);
        for (guint i = 0; i < values->len; i++) {
            const char *new = g_hash_table_lookup(replacements[axis], values->pdata[i]);
            if (new)
                add_difference(comparison, axis_table[axis].flag, values->pdata[i], new,
                               changes_axis(comparison, axis, values->pdata[i]));
        }
        g_hash_table_unref(replacements[axis]);
    }
}

/* A machine's name causes nothing, and a tool only where a changed cell uses it in both runs. */
static bool is_suspect_key(const Comparison *comparison, const char *key, bool is_in_both)
{
    if (!strchr(key, '@'))
        return comparison->changes->len && strcmp(key, "host") != 0;
    if (!is_in_both)
        return false;
    if (g_str_has_prefix(key, "ptxas@"))
        return changes_axis(comparison, AXIS_PTXAS, g_intern_string(key + strlen("ptxas@")));
    return changes_axis(comparison, AXIS_FRONTEND, g_intern_string(key));
}

static void compare_environments(Comparison *comparison)
{
    g_autoptr(RunRecord) both = run_record_new();
    for (int side = 0; side < 2; side++) {
        g_autoptr(GPtrArray) keys = describe_environment_keys(comparison->runs[side]);
        for (guint i = 0; i < keys->len; i++)
            run_record_set_environment(both, keys->pdata[i], "");
    }
    g_autoptr(GPtrArray) keys = describe_environment_keys(both);
    for (guint i = 0; i < keys->len; i++) {
        const char *key = keys->pdata[i];
        const char *first = g_hash_table_lookup(comparison->runs[0]->environment, key);
        const char *second = g_hash_table_lookup(comparison->runs[1]->environment, key);
        if (g_strcmp0(first, second) != 0)
            add_difference(comparison, key, first, second,
                           is_suspect_key(comparison, key, first && second));
    }
}

static void compare_sources(Comparison *comparison)
{
    g_autoptr(GHashTable) changed = g_hash_table_new(nullptr, nullptr);
    for (guint i = 0; i < comparison->changes->len; i++)
        g_hash_table_add(
            changed, (gpointer)g_array_index(comparison->changes, CellPair, i).cells[0]->kernel);
    for (guint i = 0; i < comparison->runs[0]->kernels->len; i++) {
        const KernelRecord *first = comparison->runs[0]->kernels->pdata[i];
        const KernelRecord *second = run_record_kernel(comparison->runs[1], first->name);
        if (!second || hash_equal(first->source, second->source))
            continue;
        g_autofree char *name = g_strconcat("source of ", first->name, nullptr);
        add_difference(comparison, name, hash_hex(first->source).text,
                       hash_hex(second->source).text, g_hash_table_contains(changed, first->name));
    }
}

/* "KERNEL --frontend ...": with `crossed`, both cells' values on each axis where they differ. */
static char *select_cell(const Comparison *comparison, const CellPair *pair, bool crossed)
{
    Axes axes = pair->cells[0]->axes;
    for (Axis axis = 0; crossed && axis < AXIS_SEED; axis++) {
        const char *other = pair->cells[1]->axes.value[axis];
        if (axes.value[axis] != other) {
            g_autofree char *both = g_strconcat(axes.value[axis], ",", other, nullptr);
            axes_set(&axes, axis, both);
        }
    }
    const KernelRecord *kernel = run_record_kernel(comparison->runs[0], pair->cells[0]->kernel);
    g_autofree char *name = files_shell_word(pair->cells[0]->kernel);
    g_autofree char *flags = axes_to_flags(&axes);
    return g_strconcat(kernel && kernel->selector ? kernel->selector : name, flags, nullptr);
}

/* Takes both texts. */
static void add_experiment(Comparison *comparison, char *purpose, char *commands)
{
    Experiment experiment = {purpose, commands};
    g_array_append_val(comparison->experiments, experiment);
}

/* Whether a suspect's name starts with one of these. */
static bool suspects(const Comparison *comparison, const char *const *prefixes)
{
    for (guint i = 0; i < comparison->differences->len; i++) {
        const Difference *difference = &g_array_index(comparison->differences, Difference, i);
        for (const char *const *prefix = prefixes; difference->is_suspect && *prefix; prefix++) {
            if (g_str_has_prefix(difference->name, *prefix))
                return true;
        }
    }
    return false;
}

static void separate_machines(Comparison *comparison, const CellPair *pair)
{
    const char *const *names = comparison->names;
    g_autofree char *cell = select_cell(comparison, pair, false);
    if (axes_is(&pair->cells[0]->axes, AXIS_ON, "gpu"))
        add_experiment(
            comparison,
            g_strdup_printf(
                "Pack on the machine of %s, and run the bundle on that of %s. It brings "
                "the first one's compilers and CPU reference, so only the GPU and its "
                "driver change. If the verdict is then %s, look at those two; if it is "
                "%s, at the rest.",
                names[0], names[1], verdict_names[pair->cells[1]->verdict],
                verdict_names[pair->cells[0]->verdict]),
            g_strdup_printf("diffkern pack %s -o probe.bundle\ndiffkern run probe.bundle", cell));
    else
        add_experiment(comparison,
                       g_strdup("Run this on both machines. It uses no GPU, so a verdict that "
                                "still differs does not come from the GPU or its driver."),
                       g_strconcat("diffkern run ", cell, nullptr));
}

/* A change between two verdicts that were both checked says the most. */
static const CellPair *clearest_change(const Comparison *comparison)
{
    for (guint i = 0; i < comparison->changes->len; i++) {
        const CellPair *pair = &g_array_index(comparison->changes, CellPair, i);
        if (verdict_is_checked(pair->cells[0]->verdict) &&
            verdict_is_checked(pair->cells[1]->verdict))
            return pair;
    }
    return &g_array_index(comparison->changes, CellPair, 0);
}

static void plan_experiments(Comparison *comparison)
{
    const CellPair *pair = clearest_change(comparison);
    g_autofree char *cell = select_cell(comparison, pair, false);
    g_autofree char *crossed = select_cell(comparison, pair, true);
    if (suspects(comparison, (const char *[]){"gpu", "driver", nullptr}))
        separate_machines(comparison, pair);
    if (strcmp(cell, crossed) != 0)
        add_experiment(comparison,
                       g_strdup("Run both values on one machine. If the verdicts differ there, the "
                                "values matter and the machine does not."),
                       g_strconcat("diffkern run ", crossed, nullptr));
    if (comparison->experiments->len == 0 ||
        suspects(comparison, (const char *[]){"source of ", "seed", "diffkern", nullptr}))
        add_experiment(comparison,
                       g_strdup_printf("Run the cell of %s again, and then change one thing at a "
                                       "time. Repeats show whether it is flaky.",
                                       comparison->names[0]),
                       g_strconcat("diffkern run ", cell, " --repeat 20", nullptr));
}

static void difference_clear(gpointer data)
{
    Difference *difference = data;
    g_free(difference->name);
    g_free(difference->values[0]);
    g_free(difference->values[1]);
}

static void experiment_clear(gpointer data)
{
    g_free(((Experiment *)data)->purpose);
    g_free(((Experiment *)data)->commands);
}

Comparison *comparison_new(const RunRecord *const runs[2], const char *const names[2])
{
    Comparison *comparison = g_new(Comparison, 1);
    *comparison = (Comparison){
        .runs = {runs[0], runs[1]},
        .names = {names[0], names[1]},
        .differences = g_array_new(FALSE, FALSE, sizeof(Difference)),
        .changes = g_array_new(FALSE, FALSE, sizeof(CellPair)),
        .unpaired = {g_ptr_array_new(), g_ptr_array_new()},
        .experiments = g_array_new(FALSE, FALSE, sizeof(Experiment)),
    };
    g_array_set_clear_func(comparison->differences, difference_clear);
    g_array_set_clear_func(comparison->experiments, experiment_clear);
    pair_cells(comparison);
    compare_environments(comparison);
    compare_sources(comparison);
    if (comparison->changes->len)
        plan_experiments(comparison);
    return comparison;
}

void comparison_free(Comparison *comparison)
{
    g_array_unref(comparison->differences);
    g_array_unref(comparison->changes);
    g_array_unref(comparison->experiments);
    for (int side = 0; side < 2; side++)
        g_ptr_array_unref(comparison->unpaired[side]);
    g_free(comparison);
}
