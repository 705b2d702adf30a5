/* The reads are sorted into groups, and by serial number within each. A group is tried whole, which
 * clears most; then its first read, which proves most of the rest; then by bisection. */
#include "reference/emulator/race_trial.h"

typedef struct {
    RacePair pair;
    uint64_t group; /* 0, or one more than the site of a possible flag */
} Read;

struct RaceTrial {
    GHashTable *flag_sites;
    GArray *reads;
    /* The pass taints [first, end). Once `used`, some read in [first, limit) is known to be. */
    guint first;
    guint end;
    guint limit;
    bool used;
    guint cursor;
};

RaceTrial *race_trial_new(GHashTable *flag_sites)
{
    RaceTrial *trial = g_new0(RaceTrial, 1);
    trial->flag_sites = flag_sites;
    trial->reads = g_array_new(FALSE, FALSE, sizeof(Read));
    return trial;
}

void race_trial_free(RaceTrial *trial)
{
    g_array_unref(trial->reads);
    g_free(trial);
}

void race_trial_add(RaceTrial *trial, const RacePair *pair, bool may_be_flag)
{
    Read read = {.pair = *pair, .group = may_be_flag ? (uint64_t)pair->access.site + 1 : 0};
    g_array_append_val(trial->reads, read);
}

size_t race_trial_size(const RaceTrial *trial)
{
    return trial->reads->len;
}

static const Read *read_at(const RaceTrial *trial, guint index)
{
    return &g_array_index(trial->reads, Read, index);
}

static int compare_reads(const void *left, const void *right)
{
    const Read *a = left;
    const Read *b = right;
    if (a->group != b->group)
        return a->group < b->group ? -1 : 1;
    uint64_t serial = b->pair.access.serial;
    return (a->pair.access.serial > serial) - (a->pair.access.serial < serial);
}

static RaceTrialState next_group(RaceTrial *trial)
{
    trial->first = trial->limit;
    while (trial->limit < trial->reads->len &&
           read_at(trial, trial->limit)->group == read_at(trial, trial->first)->group)
        trial->limit++;
    trial->end = trial->limit;
    return trial->first < trial->end ? RACE_TRIAL_CONTINUES : RACE_TRIAL_HARMLESS;
}

RaceTrialState race_trial_begin(RaceTrial *trial)
{
    g_array_sort(trial->reads, compare_reads);
    return next_group(trial);
}

RaceTrialState race_trial_advance(RaceTrial *trial, const RaceUse *use)
{
    bool whole_group = !trial->used;
    if (whole_group) {
        const Read *first = read_at(trial, trial->first);
        bool is_flag = use && *use == RACE_USE_BRANCH && first->group;
        if (is_flag)
            g_hash_table_add(trial->flag_sites, GUINT_TO_POINTER(first->pair.access.site));
        if (!use || is_flag)
            return next_group(trial);
        trial->used = true;
    }
    if (race_trial_is_single(trial) && (use || trial->end == trial->limit))
        return RACE_TRIAL_PROVEN;
    if (use)
        trial->limit = trial->end;
    else
        trial->first = trial->end;
    trial->end = trial->first + (whole_group ? 1 : MAX((trial->limit - trial->first) / 2, 1));
    return RACE_TRIAL_CONTINUES;
}

void race_trial_rewind(RaceTrial *trial)
{
    trial->cursor = trial->first;
}

const RacePair *race_trial_next(RaceTrial *trial, uint64_t serial_end)
{
    if (trial->cursor >= trial->end ||
        read_at(trial, trial->cursor)->pair.access.serial >= serial_end)
        return nullptr;
    return &read_at(trial, trial->cursor++)->pair;
}

bool race_trial_is_single(const RaceTrial *trial)
{
    return trial->end - trial->first == 1;
}
