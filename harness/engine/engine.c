/* Scheduling a session's cells over the engine's threads. */
#include "harness/blame/hazards.h"
#include "harness/engine/session.h"
#include "support/error.h"
#include "support/interrupt.h"

enum {
    THREADS_PER_SLOT = 6,
    KEPT_SAMPLES = 2,
};

typedef struct {
    Session *session;
    Sample *sample; /* null if the cell only builds */
    CellRecord *cell;
    unsigned rank; /* among the cells of its seed that share its PTX */
} Task;

/* With the lock held. */
static void release_sample(Session *session, Sample *sample)
{
    if (--sample->pending_cells)
        return;
    session->live_samples--;
    if (g_hash_table_lookup(session->kept, sample->seed) == sample)
        return;
    if (sample->had_failure && g_hash_table_size(session->kept) < KEPT_SAMPLES)
        g_hash_table_insert(session->kept, (char *)sample->seed, sample);
    else
        sample_free(sample);
}

static bool should_stop(Session *session)
{
    return interrupt_requested() || g_atomic_pointer_get(&session->error);
}

static void run_task(void *data, void *engine)
{
    const EngineOptions *options = &((Engine *)engine)->options;
    Task *task = data;
    Session *session = task->session;
    g_autoptr(GError) error = nullptr;
    const Ruling *ruling = nullptr;
    if (!should_stop(session) &&
        cell_evaluate(session, task->sample, task->cell, &ruling, &error) && options->on_cell)
        options->on_cell(task->cell, options->observer);

    g_mutex_lock(&session->lock);
    if (error && !session->error && !g_error_matches(error, DK_ERROR, DK_ERROR_INTERRUPTED))
        g_atomic_pointer_set(&session->error, g_steal_pointer(&error));
    if (ruling && ruling->verdict != VERDICT_PASS) {
        g_hash_table_insert(session->rulings, task->cell, ruling_copy(ruling));
        task->sample->had_failure = true;
    }
    if (task->sample)
        release_sample(session, task->sample);
    session->pending_cells--;
    g_cond_signal(&session->progressed);
    g_mutex_unlock(&session->lock);
}

Engine *engine_new(const EngineOptions *options)
{
    Engine *engine = g_new0(Engine, 1);
    engine->options = *options;
    if (!options->jobs)
        engine->options.jobs = g_get_num_processors();
    slots_give(&engine->cpu, engine->options.jobs);
    engine->pool = g_thread_pool_new(
        run_task, engine, (gint)(THREADS_PER_SLOT * engine->options.jobs), FALSE, nullptr);
    return engine;
}

void engine_free(Engine *engine)
{
    g_thread_pool_free(engine->pool, FALSE, TRUE);
    g_free(engine);
}

Session *session_new(Engine *engine, const Plan *plan)
{
    Session *session = g_new0(Session, 1);
    session->engine = engine;
    session->plan = plan;
    session->builds = memo_new();
    session->hazards = hazards_of_source(plan->job->source);
    session->kept = g_hash_table_new_full(nullptr, nullptr, nullptr, (GDestroyNotify)sample_free);
    session->rulings =
        g_hash_table_new_full(nullptr, nullptr, nullptr, (GDestroyNotify)ruling_free);
    return session;
}

void session_free(Session *session)
{
    g_hash_table_unref(session->rulings);
    g_hash_table_unref(session->kept);
    memo_free(session->builds);
    g_clear_error(&session->error);
    g_free(session);
}

static int compare_seeds(const Task *a, const Task *b)
{
    const char *x = a->cell->axes.value[AXIS_SEED], *y = b->cell->axes.value[AXIS_SEED];
    return x && y ? axis_value_compare(x, y) : axis_value_compare(y, x); /* no seed comes last */
}

static int compare_builds(const void *a, const void *b)
{
    Axes x = plan_build_axes(&((const Task *)a)->cell->axes);
    Axes y = plan_build_axes(&((const Task *)b)->cell->axes);
    return compare_seeds(a, b) ?: axes_compare(&x, &y);
}

/* A seed at a time, so that its data can go. Within a seed, one cell of each build comes before a
 * second of any, or the threads would all wait for one compiler; and slow -O0 builds come first. */
static int compare_urgency(const void *a, const void *b)
{
    const Task *x = a, *y = b;
    return compare_seeds(x, y)
               ?: (x->rank > y->rank) - (x->rank < y->rank)
               ?: axis_value_compare(x->cell->axes.value[AXIS_OPT], y->cell->axes.value[AXIS_OPT]);
}

static GArray *order_tasks(Session *session, const GPtrArray *cells)
{
    GArray *tasks = g_array_sized_new(FALSE, FALSE, sizeof(Task), cells->len);
    for (guint i = 0; i < cells->len; i++)
        g_array_append_vals(tasks, &(Task){.session = session, .cell = cells->pdata[i]}, 1);
    g_array_sort(tasks, compare_builds);
    for (guint i = 1; i < tasks->len; i++) {
        Task *task = &g_array_index(tasks, Task, i);
        task->rank = compare_builds(task - 1, task) == 0 ? task[-1].rank + 1 : 0;
    }
    g_array_sort(tasks, compare_urgency);
    return tasks;
}

/* With the lock held. Queues `count` tasks of one seed, once there is room for its data. */
static void submit(Session *session, Task *tasks, guint count, bool launches)
{
    const char *seed = tasks->cell->axes.value[AXIS_SEED];
    Sample *sample = nullptr;
    if (launches && seed) {
        while (session->live_samples > session->engine->options.jobs)
            g_cond_wait(&session->progressed, &session->lock);
        sample = g_hash_table_lookup(session->kept, seed) ?: sample_new(session, seed, 0);
        sample->pending_cells = count;
        session->live_samples++;
    }
    session->pending_cells += count;
    for (guint i = 0; i < count; i++) {
        tasks[i].sample = sample;
        g_thread_pool_push(session->engine->pool, &tasks[i], nullptr);
    }
}

static bool run_all(Session *session, const GPtrArray *cells, bool launches, GError **error)
{
    g_autoptr(GArray) ordered = order_tasks(session, cells);
    Task *tasks = (Task *)(void *)ordered->data;
    g_mutex_lock(&session->lock);
    for (guint first = 0, end = 0; first < ordered->len; first = end) {
        while (end < ordered->len && compare_seeds(&tasks[first], &tasks[end]) == 0)
            end++;
        submit(session, &tasks[first], end - first, launches);
    }
    while (session->pending_cells)
        g_cond_wait(&session->progressed, &session->lock);
    g_mutex_unlock(&session->lock);
    if (session->error)
        g_propagate_error(error, g_error_copy(session->error));
    return !session->error;
}

bool session_run(Session *session, GPtrArray *cells, GError **error)
{
    return run_all(session, cells, true, error);
}

bool session_build(Session *session, GPtrArray *cells, GError **error)
{
    return run_all(session, cells, false, error);
}

Verdict session_try_steps(Session *session, const CellRecord *cell, unsigned step_count,
                          char **entry)
{
    g_autoptr(CellRecord) copy = cell_record_new(cell->kernel, &cell->axes);
    Sample *sample = sample_new(session, cell->axes.value[AXIS_SEED], step_count);
    const Ruling *ruling;
    cell_evaluate(session, sample, copy, &ruling, nullptr);
    const Trial *trial = sample_trial(sample, cell->axes.value[AXIS_HOST_CPU], nullptr);
    g_free(*entry);
    *entry = trial ? g_strdup(((const Step *)trial->workload->steps->pdata[step_count - 1])->entry)
                   : nullptr;
    sample_free(sample);
    return copy->verdict;
}

const Mismatch *session_mismatch(Session *session, const CellRecord *cell)
{
    const Ruling *ruling = g_hash_table_lookup(session->rulings, cell);
    return ruling ? ruling->mismatch : nullptr;
}

void session_count_launches(Session *session, const CellRecord *cell, unsigned *launches,
                            unsigned *wrong)
{
    const Ruling *ruling = g_hash_table_lookup(session->rulings, cell);
    *launches = ruling ? ruling->launches : 0;
    *wrong = ruling ? ruling->wrong_launches : 0;
}

bool session_decided_nothing(Session *session, const CellRecord *cell)
{
    const Ruling *ruling = g_hash_table_lookup(session->rulings, cell);
    return !ruling || ruling->decided_nothing;
}

static bool has_float_output(const Trial *trial)
{
    for (guint i = 0; i < trial->outputs->len; i++) {
        uint32_t index = g_array_index(trial->outputs, Expected, i).buffer;
        if (value_is_float(((const Buffer *)trial->workload->buffers->pdata[index])->type))
            return true;
    }
    return false;
}

static bool export_trial(Sample *sample, const CellRecord *cell, GBytes **trial, GBytes **bounds,
                         GError **error)
{
    const Trial *made = sample_trial(sample, cell->axes.value[AXIS_HOST_CPU], error);
    if (!made)
        return false;
    *trial = trial_serialise(made);
    bool wants_bounds = cell->verdict == VERDICT_MISMATCH && has_float_output(made);
    const Donor *donor = wants_bounds ? sample_donor(sample, &cell->axes, nullptr) : nullptr;
    *bounds = donor && donor->bounds ? bounds_serialise(donor->bounds) : nullptr;
    return true;
}

bool session_export_trial(Session *session, const CellRecord *cell, GBytes **trial, GBytes **bounds,
                          GError **error)
{
    const char *seed = cell->axes.value[AXIS_SEED] ?: "1";
    Sample *kept = g_hash_table_lookup(session->kept, seed);
    Sample *sample = kept ?: sample_new(session, seed, 0);
    bool exported = export_trial(sample, cell, trial, bounds, error);
    if (!kept)
        sample_free(sample);
    return exported;
}
