/* Carrying out a run. A few kernels are in flight at once, so that the cores have work while one
 * waits for its last cell; each kernel's builds are freed when it is done. */
#include "harness/engine/campaign.h"

#include <cpuid.h>
#include <sys/utsname.h>

#include "config.h"
#include "harness/blame/evidence.h"
#include "harness/engine/investigate.h"
#include "harness/engine/shards.h"
#include "support/interrupt.h"

enum {
    KERNELS_IN_FLIGHT = 3
};

static char *cpu_name(void)
{
    unsigned words[13] = {};
    for (unsigned leaf = 0; leaf < 3; leaf++) {
        unsigned *part = words + 4 * leaf;
        __get_cpuid(0x80000002 + leaf, &part[0], &part[1], &part[2], &part[3]);
    }
    return g_strstrip(g_strdup((const char *)words));
}

void campaign_describe_machine(RunRecord *run, const Toolbox *toolbox, const GpuInfo *gpu)
{
    struct utsname system;
    uname(&system);
    g_autofree char *distribution = g_get_os_info(G_OS_INFO_KEY_PRETTY_NAME);
    g_autofree char *os = g_strdup_printf("%s, Linux %s", distribution ?: "Linux", system.release);
    g_autofree char *cpu = cpu_name();
    run_record_set_environment(run, "diffkern", DK_VERSION);
    run_record_set_environment(run, "host", system.nodename);
    run_record_set_environment(run, "os", os);
    run_record_set_environment(run, "cpu", cpu);
    run_record_set_environment(run, "gpu", gpu ? gpu->name : "none");
    run_record_set_environment(run, "driver", gpu ? gpu->driver : "none");
    const GPtrArray *tools = toolbox_tools(toolbox);
    for (guint i = 0; i < tools->len; i++) {
        g_autofree char *label = tool_label(tools->pdata[i]);
        run_record_set_environment(run, label,
                                   hash_hex(((const Tool *)tools->pdata[i])->hash).text);
    }
}

static Hash add_cell(Hash key, const Toolbox *toolbox, const CellRecord *cell)
{
    for (int axis = 0; axis < AXIS_COUNT; axis++) {
        const char *value = cell->axes.value[axis];
        bool is_tool = value && (axis == AXIS_FRONTEND || axis == AXIS_PTXAS);
        const Tool *tool = is_tool ? toolbox_find(toolbox, value) : nullptr;
        key = tool ? hash_combine(key, tool->hash) : hash_add_text(key, value);
    }
    return key;
}

GBytes *campaign_divide(RunRecord *run, const Toolbox *toolbox, GPtrArray *plans)
{
    unsigned dealt = 0;
    g_autoptr(GPtrArray) others = g_ptr_array_new_with_free_func((GDestroyNotify)cell_record_free);
    run->plan = hash_add_text((Hash){}, DK_VERSION);
    for (guint p = 0; p < plans->len; p++) {
        Plan *plan = plans->pdata[p];
        run->plan = hash_combine(hash_add_text(run->plan, plan->job->name), plan->job->identity);
        run->plan = hash_combine(run->plan, job_source_fingerprint(plan->job));
        for (guint i = 0; i < plan->cells->len; i++)
            run->plan = add_cell(run->plan, toolbox, plan->cells->pdata[i]);
        if (run->shard_count)
            plan_keep_shard(plan, run->shard, run->shard_count, &dealt, others);
    }
    return run->shard_count ? shards_list_others(run, others) : nullptr;
}

/* Takes over the kernel's cells of an earlier attempt. Those that passed stay; the rest run again,
 * for the evidence that only a running engine has. */
static void adopt_cells(Plan *plan, const RunRecord *earlier)
{
    g_autoptr(GPtrArray) planned = g_ptr_array_new();
    g_ptr_array_extend(planned, plan->cells, nullptr, nullptr);
    g_auto(Evidence) index;
    evidence_init(&index, planned, plan->witnesses.language);
    for (guint i = 0; i < earlier->cells->len; i++) {
        const CellRecord *old = earlier->cells->pdata[i];
        if (old->kernel != plan->job->name)
            continue;
        CellRecord *cell = (CellRecord *)evidence_find(&index, &old->axes, old->variant);
        if (!cell) {
            cell = cell_record_new(old->kernel, &old->axes);
            g_ptr_array_add(plan->cells, cell);
        }
        if (old->verdict == VERDICT_PASS) {
            *cell = *old;
            cell->detail = g_strdup(old->detail);
        }
        cell->id = old->id;
        cell->variant = old->variant;
        cell->flags |= old->flags & CELL_CONTROL;
    }
}

static bool resume(Store *store, GPtrArray *plans, RunRecord *run, GError **error)
{
    if (!store_find_unfinished(store, run->plan, run->shard, run->shard_count, &run->id, error))
        return false;
    if (!run->id)
        return true;
    g_autoptr(RunRecord) earlier = store_load_run(store, run->id, error);
    if (!earlier)
        return false;
    /* A run speaks for one kind of machine. */
    static const char *const keys[] = {"cpu", "gpu", "driver"};
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
        if (g_strcmp0(g_hash_table_lookup(earlier->environment, keys[i]),
                      g_hash_table_lookup(run->environment, keys[i])) != 0)
            run->id = 0;
    }
    for (guint p = 0; run->id && p < plans->len; p++)
        adopt_cells(plans->pdata[p], earlier);
    return true;
}

static GPtrArray *requested_cells(const GPtrArray *plans)
{
    GPtrArray *cells = g_ptr_array_new();
    for (guint p = 0; p < plans->len; p++) {
        const Plan *plan = plans->pdata[p];
        for (guint i = 0; i < plan->cells->len; i++) {
            CellRecord *cell = plan->cells->pdata[i];
            if (!cell_record_only_builds(cell) && !(cell->flags & CELL_CONTROL))
                g_ptr_array_add(cells, cell);
        }
    }
    return cells;
}

static bool add_kernels(RunRecord *run, const GPtrArray *plans, GPtrArray *sources, GError **error)
{
    for (guint p = 0; p < plans->len; p++) {
        const Job *job = ((const Plan *)plans->pdata[p])->job;
        g_autoptr(Source) flat = source_flatten(job->source, error);
        if (!flat)
            return false;
        g_ptr_array_add(sources, source_serialise(flat));
        run_record_add_kernel(run, job->name, job->selector, hash_bytes(sources->pdata[p]));
    }
    return true;
}

static Journal *begin(const Campaign *campaign, GPtrArray *plans, RunRecord *run, GError **error)
{
    g_autoptr(GPtrArray) sources = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    if (!add_kernels(run, plans, sources, error) ||
        (campaign->resume && !resume(campaign->store, plans, run, error)))
        return nullptr;
    g_autoptr(GPtrArray) requested = requested_cells(plans);
    RunRecord planned = *run;
    planned.cells = requested;
    if (!run->id && !store_begin_run(campaign->store, &planned, error))
        return nullptr;
    run->id = planned.id;

    Progress start = {.total = requested->len};
    for (guint i = 0; i < requested->len; i++)
        start.done += ((const CellRecord *)requested->pdata[i])->verdict == VERDICT_PASS;
    if (campaign->report)
        campaign->report(&start, campaign->report_context);
    Journal *journal =
        journal_new(campaign->store, run, start, campaign->report, campaign->report_context);
    for (guint i = 0; i < sources->len; i++)
        journal_add_blob(sources->pdata[i], journal);
    if (campaign->other_shards)
        journal_add_blob(campaign->other_shards, journal);
    /* A shard that is killed early must still be able to say what was planned. */
    if (run->shard_count && !journal_save(journal, nullptr, error))
        g_clear_pointer(&journal, journal_free);
    return journal;
}

typedef struct {
    Engine *engine;
    Journal *journal;
    Investigation investigation;
    int failed; /* atomic */
} Crew;

typedef struct {
    Plan *plan;
    GPtrArray *findings;
    GError *error;
} Errand;

/* One build is enough to hold the manifest's arguments against the kernel's signature. */
static void check_kernel(void *data, void *context)
{
    Errand *errand = data;
    Crew *crew = context;
    const GPtrArray *cells = errand->plan->cells;
    if (!cells->len || !errand->plan->job->check_signature)
        return;
    g_autoptr(Session) session = session_new(crew->engine, errand->plan);
    FrontendRequest request = {.axes = ((const CellRecord *)cells->pdata[cells->len - 1])->axes};
    if (!session_frontend(session, &request, &errand->error))
        g_atomic_int_set(&crew->failed, true);
}

static void run_kernel(void *data, void *context)
{
    Errand *errand = data;
    Crew *crew = context;
    if (g_atomic_int_get(&crew->failed))
        return;
    errand->findings =
        investigate(crew->engine, errand->plan, &crew->investigation, &errand->error);
    if (!errand->findings || !journal_save(crew->journal, errand->plan->cells, &errand->error))
        g_atomic_int_set(&crew->failed, true);
}

static void for_each_kernel(Crew *crew, Errand *errands, guint count, GFunc work, int at_once)
{
    GThreadPool *pool = g_thread_pool_new(work, crew, at_once, FALSE, nullptr);
    for (guint i = 0; i < count; i++)
        g_thread_pool_push(pool, &errands[i], nullptr);
    g_thread_pool_free(pool, FALSE, TRUE);
}

static void collect(RunRecord *run, Errand *errand, GError **error)
{
    GPtrArray *none = g_ptr_array_new();
    g_ptr_array_extend_and_steal(run->cells, g_steal_pointer(&errand->plan->cells));
    errand->plan->cells = none;
    if (errand->findings)
        g_ptr_array_extend_and_steal(run->findings, errand->findings);
    if (errand->error && !*error && !interrupt_requested())
        *error = g_steal_pointer(&errand->error);
    g_clear_error(&errand->error);
}

bool campaign_run(const Campaign *campaign, GPtrArray *plans, RunRecord *run, GError **error)
{
    gint64 started_us = g_get_monotonic_time();
    g_autoptr(Journal) journal = begin(campaign, plans, run, error);
    if (!journal)
        return false;
    EngineOptions options = campaign->engine;
    options.on_blob = journal_add_blob;
    options.on_cell = journal_add_cell;
    options.observer = journal;
    g_autoptr(Engine) engine = engine_new(&options);
    Crew crew = {engine, journal, {campaign->disassembler, run->shard_count > 1}, false};

    g_autofree Errand *errands = g_new0(Errand, plans->len);
    for (guint p = 0; p < plans->len; p++)
        errands[p].plan = plans->pdata[p];
    /* A lone kernel is checked as it is built, which is still before its first launch. */
    if (plans->len > 1)
        for_each_kernel(&crew, errands, plans->len, check_kernel, (int)g_get_num_processors());
    for_each_kernel(&crew, errands, plans->len, run_kernel, KERNELS_IN_FLIGHT);

    g_autoptr(GError) failure = nullptr;
    for (guint p = 0; p < plans->len; p++)
        collect(run, &errands[p], &failure);
    run->seconds = (double)(g_get_monotonic_time() - started_us) / G_USEC_PER_SEC;
    run->finished = !failure && !interrupt_requested();
    GError **saving = failure ? nullptr : &failure;
    if (journal_save(journal, nullptr, saving))
        store_finish_run(campaign->store, run, saving);
    if (!failure)
        return true;
    g_propagate_error(error, g_steal_pointer(&failure));
    return false;
}
