/* Expanding a domain into cells. Cells that share a build come out next to each other. */
#include "harness/engine/plan.h"

#include <string.h>

#include "support/error.h"

/* The executor comes before the assembler, because it decides whether there is one. */
static const Axis order[AXIS_COUNT] = {
    AXIS_FRONTEND, AXIS_OPT, AXIS_BOUNDS, AXIS_FP,        AXIS_HOST_CPU,
    AXIS_ARCH,     AXIS_ON,  AXIS_PTXAS,  AXIS_PTXAS_OPT, AXIS_SEED,
};

static bool applies(const Job *job, const Axes *axes, Axis axis)
{
    Language language = job->source->language;
    switch (axis) {
    case AXIS_FRONTEND:
    case AXIS_OPT:
    case AXIS_FP:
        return language != LANGUAGE_PTX;
    case AXIS_BOUNDS:
        return language == LANGUAGE_CUDA;
    case AXIS_HOST_CPU:
        return language == LANGUAGE_CUDA || job->has_reference;
    case AXIS_PTXAS:
    case AXIS_PTXAS_OPT:
        return !axes_is(axes, AXIS_ON, "emu");
    case AXIS_SEED:
        return axes->value[AXIS_ON] != nullptr;
    case AXIS_ARCH:
    case AXIS_ON:
        return true;
    }
    g_assert_not_reached();
}

/* The values that `axis` takes, given those chosen before it. */
static GPtrArray *choices(const Plan *plan, const Domain *domain, const Axes *axes, Axis axis)
{
    GPtrArray *values = g_ptr_array_new();
    if (!applies(plan->job, axes, axis)) {
        g_ptr_array_add(values, nullptr);
        return values;
    }
    g_ptr_array_extend(values, domain->values[axis], nullptr, nullptr);
    if (axis == AXIS_ON && !domain_has(domain, AXIS_ON, "gpu"))
        g_ptr_array_add(values, nullptr); /* the cells that only build */
    if (axis == AXIS_PTXAS && !axes->value[AXIS_ON])
        g_ptr_array_remove(values, (char *)g_intern_string(DOMAIN_DRIVER_JIT));
    /* NVRTC has one optimised level, which is called 3. */
    if (axis == AXIS_OPT && g_str_has_prefix(axes->value[AXIS_FRONTEND], "nvrtc")) {
        gboolean had_1 = g_ptr_array_remove(values, (char *)g_intern_string("1"));
        gboolean had_2 = g_ptr_array_remove(values, (char *)g_intern_string("2"));
        if ((had_1 || had_2) && !domain_has(domain, AXIS_OPT, "3"))
            g_ptr_array_add(values, (char *)g_intern_string("3"));
    }
    return values;
}

static bool can_compile(const Plan *plan, const char *frontend)
{
    return g_ptr_array_find(plan->witnesses.frontends, frontend, nullptr);
}

static void add_cell(Plan *plan, const Domain *domain, const Axes *axes)
{
    const Job *job = plan->job;
    const char *frontend = axes->value[AXIS_FRONTEND];
    const char *reason =
        domain->matrix ? matrix_exclusion(domain->matrix, job->name, axes) : nullptr;
    if (!reason && frontend && !domain->frontends_named && !can_compile(plan, frontend))
        reason = job_takes_frontend(job, frontend)
                     ? "that LLVM has no clang, so it takes only IR"
                     : "this kernel is not for that family of front ends";
    CellRecord *cell = cell_record_new(job->name, axes);
    cell->detail = g_strdup(reason);
    g_ptr_array_add(reason ? plan->left_out : plan->cells, cell);
}

static bool expand(Plan *plan, const Domain *domain, Axes axes, size_t depth)
{
    if (depth == AXIS_COUNT) {
        add_cell(plan, domain, &axes);
        return plan->cells->len + plan->left_out->len <= PLAN_CELL_LIMIT;
    }
    g_autoptr(GPtrArray) values = choices(plan, domain, &axes, order[depth]);
    for (guint i = 0; i < values->len; i++) {
        axes.value[order[depth]] = values->pdata[i];
        if (!expand(plan, domain, axes, depth + 1))
            return false;
    }
    return true;
}

static void add_newest_of_each_family(Plan *plan, const GPtrArray *frontends)
{
    guint start = plan->donors->len;
    const char *family = nullptr;
    for (guint i = frontends->len; i-- > 0;) {
        char *frontend = frontends->pdata[i];
        if (!can_compile(plan, frontend) || axis_value_family(frontend) == family)
            continue;
        family = axis_value_family(frontend);
        if (!g_ptr_array_find(plan->donors, frontend, nullptr))
            g_ptr_array_insert(plan->donors, (gint)start, frontend);
    }
}

/* A chosen front end comes first, because its unoptimised build is often in the plan anyway. */
static void choose_donors(Plan *plan, const Domain *domain)
{
    const GPtrArray *all = plan->witnesses.frontends;
    add_newest_of_each_family(plan, domain->values[AXIS_FRONTEND]);
    add_newest_of_each_family(plan, all);
    if (!all->len || !g_ptr_array_find(plan->donors, all->pdata[0], nullptr))
        g_ptr_array_add(plan->donors, all->len ? all->pdata[0] : nullptr);
}

Plan *plan_new(const Job *job, const Domain *domain, GError **error)
{
    g_autoptr(Plan) plan = g_new(Plan, 1);
    *plan = (Plan){
        .job = job,
        .cells = g_ptr_array_new_with_free_func((GDestroyNotify)cell_record_free),
        .left_out = g_ptr_array_new_with_free_func((GDestroyNotify)cell_record_free),
        .witnesses = {job->source->language, g_ptr_array_new(), g_ptr_array_ref(domain->all_ptxas)},
        .donors = g_ptr_array_new(),
        .emulates = domain_has(domain, AXIS_ON, "emu"),
    };
    for (guint i = 0; i < domain->all_frontends->len; i++) {
        char *frontend = domain->all_frontends->pdata[i];
        if (job_takes_frontend(job, frontend) &&
            (job->source->language == LANGUAGE_IR ||
             !g_ptr_array_find(domain->ir_only, frontend, nullptr)))
            g_ptr_array_add(plan->witnesses.frontends, frontend);
    }
    if (job->source->language != LANGUAGE_PTX && !domain->frontends_named &&
        !plan->witnesses.frontends->len) {
        error_set(error, DK_ERROR_ENVIRONMENT,
                  "%s: found no front end that can compile it; 'diffkern toolchain install llvm' "
                  "installs one, and 'diffkern doctor' shows where diffkern looked",
                  job->name);
        return nullptr;
    }
    choose_donors(plan, domain);
    if (expand(plan, domain, (Axes){}, 0))
        return g_steal_pointer(&plan);
    error_set(error, DK_ERROR_INPUT, "%s: the matrix has more than %d cells; use fewer seeds",
              job->name, PLAN_CELL_LIMIT);
    return nullptr;
}

void plan_free(Plan *plan)
{
    g_ptr_array_unref(plan->cells);
    g_ptr_array_unref(plan->left_out);
    g_ptr_array_unref(plan->witnesses.frontends);
    g_ptr_array_unref(plan->witnesses.ptxas);
    g_ptr_array_unref(plan->donors);
    g_free(plan);
}

void plan_keep_shard(Plan *plan, unsigned index, unsigned count, unsigned *dealt, GPtrArray *others)
{
    g_autoptr(GPtrArray) all = plan->cells;
    plan->cells = g_ptr_array_new_with_free_func((GDestroyNotify)cell_record_free);
    Axes previous = {};
    unsigned owner = 0;
    for (guint i = 0; i < all->len; i++) {
        const CellRecord *cell = all->pdata[i];
        Axes build = plan_build_axes(&cell->axes);
        /* Each round starts one shard later, or one shard would get every slow -O0 build. */
        if (i == 0 || axes_compare(&build, &previous) != 0) {
            owner = (*dealt + *dealt / count) % count;
            ++*dealt;
        }
        previous = build;
        g_ptr_array_add(owner + 1 == index ? plan->cells : others, cell_record_copy(cell));
    }
}

Axes plan_build_axes(const Axes *cell)
{
    Axes build = *cell;
    build.value[AXIS_PTXAS] = build.value[AXIS_PTXAS_OPT] = nullptr;
    build.value[AXIS_ON] = build.value[AXIS_SEED] = nullptr;
    return build;
}

Axes plan_donor_axes(const Axes *cell, const char *frontend)
{
    Axes donor = axes_with(plan_build_axes(cell), AXIS_FRONTEND, frontend);
    donor = axes_with(axes_with(donor, AXIS_OPT, "0"), AXIS_BOUNDS, "off");
    /* Fast math's liberties are added to the bounds, not taken by the donor. */
    donor = axes_with(donor, AXIS_FP, axes_fp_mode(cell) == FP_STRICT ? "strict" : "default");
    return donor;
}
