/* Trying edits in batches. The queue holds groups of edits: at first each edit alone. The smallest
 * winner of a batch is kept, and the other winners go back as one group, which is halved if it
 * fails. So independent edits cost two batches, however many there are in one. */
#include "harness/reduce/search.h"

#include "support/error.h"
#include "support/interrupt.h"

typedef struct {
    Search *search;
    GArray *group; /* guint */
    ReduceCandidate *candidate;
    bool counts;
} Try;

typedef struct {
    Search *search;
    EditFunc *edit;
    const void *base;
    GArray *accepted; /* guint */
    GQueue groups;    /* GArray */
} Sweep;

bool search_is_over(const Search *search)
{
    return interrupt_requested() || search->error || g_get_monotonic_time() > search->deadline_us;
}

static void show_progress(const Search *search, const ReduceCandidate *candidate,
                          const GError *refusal)
{
    const ReduceOptions *options = search->options;
    ReduceProgress progress = {search->stage, search->best->size, search->candidates,
                               candidate->size, refusal ? refusal->message : nullptr};
    if (options->on_progress)
        options->on_progress(&progress, options->observer);
}

static bool judge(Search *search, ReduceCandidate *candidate)
{
    g_mutex_lock(&search->lock);
    g_autoptr(ReduceCandidate) best = candidate_ref(search->best);
    g_mutex_unlock(&search->lock);
    g_autoptr(GError) problem = nullptr;
    bool counts = oracle_accepts(search->oracle, candidate, best, &problem);

    g_mutex_lock(&search->lock);
    search->candidates++;
    show_progress(search, candidate, problem);
    if (problem && !search->error && !g_error_matches(problem, DK_ERROR, DK_ERROR_INPUT) &&
        !g_error_matches(problem, DK_ERROR, DK_ERROR_INTERRUPTED))
        search->error = g_steal_pointer(&problem);
    g_mutex_unlock(&search->lock);
    return counts;
}

static void adopt(Search *search, const ReduceCandidate *candidate)
{
    candidate_unref(search->best);
    search->best = candidate_ref(candidate);
}

bool search_rewrite(Search *search, ReduceCandidate *candidate)
{
    g_autoptr(ReduceCandidate) owned = candidate;
    candidate_seal(candidate);
    if (hash_equal(candidate->hash, search->best->hash))
        return true;
    bool counts = !search_is_over(search) && judge(search, candidate);
    if (counts)
        adopt(search, candidate);
    return counts;
}

bool search_submit(Search *search, ReduceCandidate *candidate)
{
    g_autoptr(ReduceCandidate) owned = candidate;
    candidate_seal(candidate);
    bool counts = !search_is_over(search) && judge(search, candidate);
    g_mutex_lock(&search->lock);
    if (counts && candidate_is_smaller(candidate, search->best))
        adopt(search, candidate);
    g_mutex_unlock(&search->lock);
    return counts;
}

static GArray *group_new(const guint *edits, guint count)
{
    return g_array_append_vals(g_array_new(FALSE, FALSE, sizeof(guint)), edits, count);
}

static const guint *group_edits(const GArray *group)
{
    return (const guint *)(void *)group->data;
}

/* Takes a group that did not work. */
static void retry_halves(Sweep *sweep, GArray *group)
{
    guint half = group->len / 2;
    if (half) {
        g_queue_push_head(&sweep->groups, group_new(group_edits(group) + half, group->len - half));
        g_queue_push_head(&sweep->groups, group_new(group_edits(group), half));
    }
    g_array_unref(group);
}

/* null unless it is new, and smaller than the best. */
static ReduceCandidate *make(const Sweep *sweep, const GArray *group)
{
    g_autoptr(GArray) edits = g_array_copy(sweep->accepted);
    g_array_append_vals(edits, group->data, group->len);
    g_autoptr(ReduceCandidate) candidate = sweep->edit(sweep->base, group_edits(edits), edits->len);
    if (!candidate)
        return nullptr;
    candidate_seal(candidate);
    bool is_worth_trying =
        candidate_is_smaller(candidate, sweep->search->best) &&
        g_hash_table_add(sweep->search->tried, g_strdup(hash_hex(candidate->hash).text));
    return is_worth_trying ? g_steal_pointer(&candidate) : nullptr;
}

static void *run_try(void *data)
{
    Try *try = data;
    try->counts = judge(try->search, try->candidate);
    return nullptr;
}

/* Each candidate starts as soon as it is made. Returns how many there were. */
static guint run_batch(Sweep *sweep, Try *tries)
{
    Search *search = sweep->search;
    g_autoptr(GPtrArray) threads = g_ptr_array_new();
    while (threads->len < search->width && sweep->groups.length && !search_is_over(search)) {
        GArray *group = g_queue_pop_head(&sweep->groups);
        Try *try = &tries[threads->len];
        *try = (Try){.search = search, .group = group, .candidate = make(sweep, group)};
        if (try->candidate)
            g_ptr_array_add(threads, g_thread_new("candidate", run_try, try));
        else
            retry_halves(sweep, group);
    }
    for (guint i = 0; i < threads->len; i++)
        g_thread_join(threads->pdata[i]);
    return threads->len;
}

static void settle_batch(Sweep *sweep, const Try *tries, guint count)
{
    const Try *winner = nullptr;
    for (const Try *try = tries; try < tries + count; try++) {
        if (try->counts && (!winner || candidate_is_smaller(try->candidate, winner->candidate)))
            winner = try;
    }
    if (winner)
        adopt(sweep->search, winner->candidate);
    GArray *others = group_new(nullptr, 0);
    for (const Try *try = tries; try < tries + count; try++) {
        candidate_unref(try->candidate);
        if (!try->counts) {
            retry_halves(sweep, try->group);
            continue;
        }
        g_array_append_vals(try == winner ? sweep->accepted : others, try->group->data,
                            try->group->len);
        g_array_unref(try->group);
    }
    if (others->len)
        g_queue_push_head(&sweep->groups, others);
    else
        g_array_unref(others);
}

static bool run(Search *search, guint edit_count, EditFunc *edit, const void *base, bool only_one)
{
    g_autoptr(GArray) accepted = group_new(nullptr, 0);
    Sweep sweep = {search, edit, base, accepted, G_QUEUE_INIT};
    for (guint i = 0; i < edit_count; i++)
        g_queue_push_tail(&sweep.groups, group_new(&i, 1));
    g_autofree Try *tries = g_new(Try, search->width);
    for (guint count; !(only_one && accepted->len) && (count = run_batch(&sweep, tries));)
        settle_batch(&sweep, tries, count);
    g_queue_clear_full(&sweep.groups, (GDestroyNotify)g_array_unref);
    return accepted->len > 0;
}

bool search_sweep(Search *search, guint edit_count, EditFunc *edit, const void *base)
{
    return run(search, edit_count, edit, base, false);
}

bool search_choose(Search *search, guint edit_count, EditFunc *edit, const void *base)
{
    return run(search, edit_count, edit, base, true);
}

guint search_chunk_length(const Search *search, guint count, guint previous)
{
    guint chunks = MAX(search->width, 4), length = (count + chunks - 1) / chunks;
    return MAX(previous ? MIN(length, previous / 2) : length, 1);
}
