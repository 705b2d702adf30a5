/* The passes that leave the code alone: fewer steps, fewer threads, and smaller inputs. */
#include <string.h>

#include "harness/reduce/search.h"

enum {
    WARP_THREADS = 32,
    ZEROING_EDITS = 128, /* at one chunk length; beyond it, the data matters too much to go */
};

/* What one edit does to `index`, a step, a buffer or a define, depends on the pass. */
typedef struct {
    guint index;
    uint64_t first;
    uint64_t count;
} Edit;

typedef struct {
    ReduceCandidate *base;
    GArray *edits;
} Pass;

static Pass pass_init(const Search *search)
{
    return (Pass){candidate_ref(search->best), g_array_new(FALSE, FALSE, sizeof(Edit))};
}

static void pass_clear(Pass *pass)
{
    candidate_unref(pass->base);
    g_array_unref(pass->edits);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Pass, pass_clear)

static void pass_add(Pass *pass, guint index, uint64_t first, uint64_t count)
{
    g_array_append_vals(pass->edits, &(Edit){index, first, count}, 1);
}

static Edit edit_at(const void *pass, guint index)
{
    return g_array_index(((const Pass *)pass)->edits, Edit, index);
}

static ReduceCandidate *derive(const void *pass)
{
    return candidate_derive(((const Pass *)pass)->base, nullptr);
}

static const Workload *best_workload(const Search *search)
{
    return search->best->trial->workload;
}

/* Keeps the steps up to `index`, and `count` launches of that one. */
static ReduceCandidate *cut_steps(const void *pass, const guint *edits,
                                  [[maybe_unused]] guint count)
{
    Edit edit = edit_at(pass, *edits);
    ReduceCandidate *candidate = derive(pass);
    g_ptr_array_set_size(candidate->trial->workload->steps, (gint)edit.index + 1);
    candidate_step(candidate, edit.index)->repeat = (uint32_t)edit.count;
    return candidate;
}

static bool stop_earlier(Search *search)
{
    g_auto(Pass) pass = pass_init(search);
    guint steps = best_workload(search)->steps->len;
    for (guint i = 0; i < steps; i += 1 + i / 8) {
        for (uint64_t repeat = 1; repeat <= candidate_step(pass.base, i)->repeat; repeat *= 2)
            pass_add(&pass, i, 0, repeat);
    }
    return search_choose(search, pass.edits->len, cut_steps, &pass);
}

/* Leaves the last launch alone, with what the others made as its inputs. */
static bool start_later(Search *search)
{
    guint last = best_workload(search)->steps->len - 1;
    if (last == 0 && candidate_step(search->best, 0)->repeat == 1)
        return false;
    g_autoptr(ReduceCandidate) before = candidate_derive(search->best, nullptr);
    if (--candidate_step(before, last)->repeat == 0)
        g_ptr_array_remove_index(before->trial->workload->steps, last);
    g_autoptr(Outcome) outcome = oracle_emulate(search->oracle, before, false);
    if (!outcome)
        return false;
    ReduceCandidate *candidate = candidate_derive(search->best, nullptr);
    g_ptr_array_remove_range(candidate->trial->workload->steps, 0, last);
    candidate_step(candidate, 0)->repeat = 1;
    for (guint i = 0; i < outcome->buffers->len; i++) {
        GBytes *content = outcome->buffers->pdata[i];
        if (content && !g_bytes_equal(content, candidate_buffer(candidate, i)->initial)) {
            candidate_set_buffer(candidate, i, g_bytes_ref(content));
            candidate_buffer(candidate, i)->poisoned = false;
            candidate_buffer(candidate, i)->role = ROLE_INOUT;
        }
    }
    return search_rewrite(search, candidate);
}

bool shrink_steps(Search *search)
{
    bool stopped = stop_earlier(search);
    return start_later(search) || stopped;
}

/* How a buffer's elements belong to threads. */
typedef enum {
    LAYOUT_UNKNOWN,
    LAYOUT_PLANAR,      /* field * threads + thread */
    LAYOUT_INTERLEAVED, /* thread * fields + field */
} Layout;

static GBytes *rotated(const Buffer *buffer, uint64_t elements)
{
    size_t size, offset = elements % buffer_count(buffer) * value_size(buffer->type);
    const char *bytes = g_bytes_get_data(buffer->initial, &size);
    char *copy = g_malloc(size);
    memcpy(copy, bytes + offset, size - offset);
    memcpy(copy + size - offset, bytes, offset);
    return g_bytes_new_take(copy, size);
}

/* Launches `count` threads, and under the Layout `index` gives them the data from thread `first`.
 */
static ReduceCandidate *cut_launch(const void *pass, const guint *edits,
                                   [[maybe_unused]] guint count)
{
    Edit edit = edit_at(pass, *edits);
    ReduceCandidate *candidate = derive(pass);
    const Workload *workload = candidate->trial->workload;
    uint64_t threads = step_thread_count(candidate_step(candidate, 0));
    for (guint i = 0; edit.first && i < workload->buffers->len; i++) {
        const Buffer *buffer = candidate_buffer(candidate, i);
        uint64_t stride = edit.index == LAYOUT_PLANAR ? 1 : buffer_count(buffer) / threads;
        if (!buffer->poisoned && buffer_count(buffer) >= threads)
            candidate_set_buffer(candidate, i, rotated(buffer, edit.first * stride));
    }
    for (guint i = 0; i < workload->steps->len; i++) {
        Step *step = candidate_step(candidate, i);
        uint64_t left = edit.count;
        for (int axis = 0; axis < 6; axis++) {
            uint32_t *extent = axis < 3 ? &step->block[axis] : &step->grid[axis - 3];
            *extent = (uint32_t)MIN(*extent, left);
            left /= *extent;
        }
    }
    return candidate;
}

static void add_launches(Pass *pass, uint64_t count, uint64_t threads)
{
    const Mismatch *mismatch = pass->base->mismatch;
    pass_add(pass, LAYOUT_UNKNOWN, 0, count);
    if (!mismatch || !mismatch->sample_count)
        return;
    uint64_t wrong = mismatch->samples[0].index, fields = MAX(mismatch->count / threads, 1);
    pass_add(pass, LAYOUT_PLANAR, wrong % threads / count * count, count);
    pass_add(pass, LAYOUT_INTERLEAVED, wrong / fields / count * count, count);
}

bool shrink_launch(Search *search, uint64_t least_threads)
{
    g_auto(Pass) pass = pass_init(search);
    const Step *step = candidate_step(pass.base, 0);
    uint64_t threads = step_thread_count(step);
    uint64_t block = (uint64_t)step->block[0] * step->block[1] * step->block[2];
    for (uint64_t count = least_threads; count < threads;) {
        add_launches(&pass, count, threads);
        uint64_t next = count >= 2 && count < WARP_THREADS ? WARP_THREADS : 2 * count;
        count = count < block ? MIN(next, block) : next;
    }
    return search_choose(search, pass.edits->len, cut_launch, &pass);
}

static ReduceCandidate *cut_buffers(const void *pass, const guint *edits, guint count)
{
    ReduceCandidate *candidate = derive(pass);
    for (guint i = 0; i < count; i++) {
        Edit edit = edit_at(pass, edits[i]);
        const Buffer *buffer = candidate_buffer(candidate, edit.index);
        size_t size = MIN(edit.count, buffer_count(buffer)) * value_size(buffer->type);
        candidate_set_buffer(candidate, edit.index,
                             g_bytes_new_from_bytes(buffer->initial, 0, size));
    }
    return candidate;
}

/* Too short a buffer faults in the emulator. The lengths tried close in on the shortest. */
static bool shorten_buffers(Search *search, bool coarse)
{
    g_auto(Pass) pass = pass_init(search);
    for (guint b = 0; b < best_workload(search)->buffers->len; b++) {
        size_t length = buffer_count(candidate_buffer(pass.base, b));
        for (size_t cut = 1; coarse && cut < length; cut *= 2)
            pass_add(&pass, b, 0, cut);
        for (size_t cut = length / 4; !coarse && cut > 0; cut /= 2)
            pass_add(&pass, b, 0, length - cut);
    }
    return search_sweep(search, pass.edits->len, cut_buffers, &pass);
}

static ReduceCandidate *zero_elements(const void *pass, const guint *edits, guint count)
{
    ReduceCandidate *candidate = derive(pass);
    for (guint b = 0; b < candidate->trial->workload->buffers->len; b++) {
        const Buffer *buffer = candidate_buffer(candidate, b);
        size_t size, element = value_size(buffer->type);
        const void *bytes = g_bytes_get_data(buffer->initial, &size);
        char *copy = nullptr;
        for (guint i = 0; i < count; i++) {
            Edit edit = edit_at(pass, edits[i]);
            if (edit.index != b)
                continue;
            copy = copy ?: g_memdup2(bytes, size);
            memset(copy + edit.first * element, 0, edit.count * element);
        }
        if (copy)
            candidate_set_buffer(candidate, b, g_bytes_new_take(copy, size));
    }
    return candidate;
}

static void add_zeroings(Pass *pass, guint index, size_t chunks)
{
    const Buffer *buffer = candidate_buffer(pass->base, index);
    const void *data = g_bytes_get_data(buffer->initial, nullptr);
    size_t count = buffer_count(buffer), length = MAX((count + chunks - 1) / chunks, 1);
    for (size_t i = 0; !buffer->poisoned && i < count; i++) {
        if (!value_load(buffer->type, data, i))
            continue;
        size_t first = i / length * length;
        pass_add(pass, index, first, MIN(length, count - first));
        i = first + length - 1;
    }
}

static bool zero_inputs(Search *search)
{
    bool changed = false;
    for (size_t chunks = 1, longest = 1; chunks < 4 * longest; chunks *= 4) {
        g_auto(Pass) pass = pass_init(search);
        for (guint b = 0; b < best_workload(search)->buffers->len; b++) {
            add_zeroings(&pass, b, chunks);
            longest = MAX(longest, buffer_count(candidate_buffer(pass.base, b)));
        }
        if (pass.edits->len > ZEROING_EDITS)
            break;
        changed |= search_sweep(search, pass.edits->len, zero_elements, &pass);
    }
    return changed;
}

/* The edit after the last define stands for dynamic shared memory. */
static ReduceCandidate *drop_settings(const void *base, const guint *edits, guint count)
{
    ReduceCandidate *candidate = candidate_derive(base, nullptr);
    GPtrArray *defines = candidate->source->defines;
    for (guint index = defines->len + 1, shared = defines->len; index-- > 0;) {
        for (guint i = 0; i < count; i++) {
            if (edits[i] == index && index == shared)
                candidate_step(candidate, 0)->shared_bytes = 0;
            else if (edits[i] == index)
                g_ptr_array_remove_index(defines, index);
        }
    }
    return candidate;
}

bool shrink_inputs(Search *search)
{
    g_autoptr(ReduceCandidate) base = candidate_ref(search->best);
    bool changed = search_sweep(search, base->source->defines->len + 1, drop_settings, base);
    changed |= shorten_buffers(search, true);
    while (shorten_buffers(search, false))
        changed = true;
    return zero_inputs(search) || changed;
}
