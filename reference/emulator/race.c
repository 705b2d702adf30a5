/* The race detector's passes. The first only screens, on any number of host threads, and is all
 * that most kernels need. Whatever it suspects is decided in serial passes, so that a report never
 * depends on the host's timing. Memory stays bounded because the exact stage takes as many
 * suspected words at a time as fit, and the trial a limited number of racing reads. */
#include "reference/emulator/race.h"

#include <inttypes.h>
#include <string.h>

#include "reference/emulator/race_screen.h"
#include "reference/emulator/race_trial.h"

typedef enum {
    STAGE_SCREEN,  /* is anything suspect? */
    STAGE_LOCATE,  /* which words are? */
    STAGE_COLLECT, /* which accesses to a batch of those words race? */
    STAGE_TRY,     /* is any of the racing reads used? */
    STAGE_FINISH,  /* no race: the emulator still needs a whole pass for its results */
} Stage;

enum {
    WORD_BYTES = 4,
    MAX_WARPS = 32,
    /* Suspects are numbered by word, shared memory first. */
    SHARED_WORDS = 1 << 16,
    FIRST_TRIAL_READS = 1 << 10,
    MAX_TRIAL_READS = 1 << 18,
    HISTORY_BASE_BYTES = 48 << 20,
};

typedef struct {
    char *name;
    uint64_t size_bytes;
    uint64_t first_word;
    bool input;   /* so its reads are not screened */
    gint written; /* although taken for an input */
    RaceScreen *screen;
} Region;

typedef struct {
    uint32_t grid[3];
    uint32_t block[3];
    uint32_t warps;
    uint32_t shared_bytes;
    RaceGridOrder *order; /* this and `history` in STAGE_COLLECT only */
    RaceHistory *history;
} Launch;

/* The suspected words in [first, end), and how far the trials of their racing reads have got. */
typedef struct {
    uint64_t first;
    uint64_t end;
    uint64_t max_words;
    uint64_t words;
    uint64_t reads_tried;
    uint64_t max_reads;
    bool more_reads;
} Batch;

/* What starts afresh with each pass. */
typedef struct {
    gint over;
    uint64_t serial;
    uint64_t reads_found;
    bool out_of_room;
    bool used;
    RaceUse use;
    uint32_t use_site;
} Pass;

struct RaceDetector {
    RaceNames names;
    GArray *regions;
    uint64_t words;
    Stage stage;
    Pass pass;
    Launch launch;
    uint8_t *suspects; /* a bit a word */
    Batch batch;
    RaceSink sink;
    RaceTrial *trial;
    /* Sites of loads that seed a compare-and-swap, that were seen to poll, that read flags. */
    GHashTable *seed_sites;
    GHashTable *poll_sites;
    GHashTable *flag_sites;
    GString *report;
    bool proven;
};

/* A warp's last access, if that was a load. */
typedef struct {
    uint32_t site;
    uint32_t lanes;
    uint32_t region;
    uint64_t addresses[RACE_LANES];
} LastLoad;

struct RaceBlock {
    RaceDetector *detector;
    uint64_t index;
    uint32_t block_syncs;
    uint32_t warp_syncs[MAX_WARPS];
    uint32_t racing_bytes[RACE_LANES];
    /* Each is null in the stages that do not use it. */
    RaceScreen *screen;
    LastLoad *last_loads;
    RaceBlockOrder *order;
    RaceHistory *history;
};

static Region *region_at(const RaceDetector *detector, uint32_t index)
{
    return &g_array_index(detector->regions, Region, index);
}

static bool has_site(GHashTable *sites, uint32_t site)
{
    return g_hash_table_contains(sites, GUINT_TO_POINTER(site));
}

static void end_pass(RaceDetector *detector)
{
    g_atomic_int_set(&detector->pass.over, TRUE);
}

bool race_pass_over(const RaceDetector *detector)
{
    return g_atomic_int_get(&detector->pass.over);
}

bool race_serial(const RaceDetector *detector)
{
    return detector->stage != STAGE_SCREEN;
}

/* Reports */

static void append_index(GString *text, uint64_t index, const uint32_t extent[3])
{
    uint64_t rest = index / extent[0];
    g_string_append_printf(text, "(%" PRIu64 ",%" PRIu64 ",%" PRIu64 ")", index % extent[0],
                           rest % extent[1], rest / extent[1]);
}

static void append_event(const RaceDetector *detector, const RaceEvent *event, GString *text)
{
    static const char *const verbs[] = {
        [RACE_LOAD] = "reads it",
        [RACE_STORE] = "writes it",
        [RACE_ATOMIC] = "updates it atomically",
        [RACE_CAS] = "updates it atomically",
        [RACE_REDUCTION] = "updates it atomically",
        [RACE_COPY_START] = "is copying to it",
        [RACE_COPY_END] = "copies to it",
    };
    g_string_append(text, "thread ");
    append_index(text, event->moment.thread, detector->launch.block);
    g_string_append(text, " of block ");
    append_index(text, event->moment.block, detector->launch.grid);
    g_string_append_printf(text, " %s at ", verbs[event->kind]);
    detector->names.site(detector->names.context, event->site, text);
}

static bool in_one_warp(const RacePair *pair)
{
    return pair->access.moment.block == pair->write.moment.block &&
           pair->access.moment.thread / RACE_LANES == pair->write.moment.thread / RACE_LANES;
}

static const char *missing_order(const RacePair *pair)
{
    const RaceEvent *access = &pair->access;
    if (access->kind == RACE_COPY_START || pair->write.kind == RACE_COPY_START)
        return "no wait and barrier between them";
    if (access->order == RACE_VOLATILE && pair->write.order == RACE_VOLATILE)
        return "only volatile to order them";
    if (access->order != RACE_WEAK && pair->write.order != RACE_WEAK)
        return "a scope that leaves the other block out";
    if (access->moment.block != pair->write.moment.block)
        return "no release and acquire between them";
    return in_one_warp(pair) ? "no __syncwarp or barrier between them" : "no barrier between them";
}

/* Must run during the pair's launch. */
static void describe(RaceDetector *detector, const RacePair *pair)
{
    GString *text = g_string_assign(detector->report, "race on ");
    if (pair->region == RACE_SHARED) {
        detector->names.shared(detector->names.context, pair->offset, text);
        g_string_append(text, " in shared memory: ");
    } else {
        g_string_append_printf(text, "%s+%" PRIu64 " in global memory: ",
                               region_at(detector, pair->region)->name, pair->offset);
    }
    append_event(detector, &pair->access, text);
    g_string_append(text, " and ");
    append_event(detector, &pair->write, text);
    g_string_append_printf(text, ", with %s", missing_order(pair));
}

static void describe_use(RaceDetector *detector)
{
    static const char *const uses[] = {
        [RACE_USE_OUTPUT] = "an output",
        [RACE_USE_ADDRESS] = "an address",
        [RACE_USE_BRANCH] = "a branch",
    };
    if (!detector->pass.used)
        return;
    g_string_append_printf(detector->report, "; the value read reaches %s",
                           uses[detector->pass.use]);
    if (detector->pass.use_site == RACE_NO_SITE)
        return;
    g_string_append(detector->report, " at ");
    detector->names.site(detector->names.context, detector->pass.use_site, detector->report);
}

const char *race_report(const RaceDetector *detector)
{
    return detector->proven ? detector->report->str : nullptr;
}

/* What the exact stage finds */

/* Within a warp, volatile accesses mostly stand in for __syncwarp, so a flag needs some evidence.
 */
static bool may_be_flag(const RaceDetector *detector, const RacePair *pair)
{
    if (pair->access.order != RACE_VOLATILE || pair->write.order != RACE_VOLATILE)
        return false;
    return !in_one_warp(pair) || pair->write.moment.after_fence ||
           has_site(detector->poll_sites, pair->access.site);
}

static void found_pair(void *context, const RacePair *pair)
{
    RaceDetector *detector = context;
    Batch *batch = &detector->batch;
    if (race_pass_over(detector))
        return;
    if (pair->access.kind != RACE_LOAD) {
        describe(detector, pair);
        detector->proven = true;
        end_pass(detector);
        return;
    }
    /* A stale first guess only costs a compare-and-swap loop another turn. */
    if (pair->write.order != RACE_WEAK && has_site(detector->seed_sites, pair->access.site))
        return;
    if (detector->pass.reads_found++ < batch->reads_tried)
        return;
    bool flag = may_be_flag(detector, pair);
    if (flag && has_site(detector->flag_sites, pair->access.site))
        return;
    race_trial_add(detector->trial, pair, flag);
    if (race_trial_size(detector->trial) >= batch->max_reads)
        end_pass(detector);
}

/* The detector and its passes */

RaceDetector *race_new(const RaceNames *names)
{
    RaceDetector *detector = g_new0(RaceDetector, 1);
    detector->names = *names;
    detector->regions = g_array_new(FALSE, FALSE, sizeof(Region));
    detector->words = SHARED_WORDS;
    detector->sink = (RaceSink){.found = found_pair, .context = detector};
    detector->seed_sites = g_hash_table_new(nullptr, nullptr);
    detector->poll_sites = g_hash_table_new(nullptr, nullptr);
    detector->flag_sites = g_hash_table_new(nullptr, nullptr);
    detector->report = g_string_new(nullptr);
    return detector;
}

static void end_launch(RaceDetector *detector)
{
    for (guint i = 0; i < detector->regions->len; i++)
        race_screen_reset(region_at(detector, i)->screen);
    g_clear_pointer(&detector->launch.order, race_grid_order_free);
    g_clear_pointer(&detector->launch.history, race_history_free);
}

void race_free(RaceDetector *detector)
{
    if (!detector)
        return;
    end_launch(detector);
    for (guint i = 0; i < detector->regions->len; i++) {
        g_free(region_at(detector, i)->name);
        race_screen_free(region_at(detector, i)->screen);
    }
    g_array_unref(detector->regions);
    g_clear_pointer(&detector->trial, race_trial_free);
    g_hash_table_unref(detector->seed_sites);
    g_hash_table_unref(detector->poll_sites);
    g_hash_table_unref(detector->flag_sites);
    g_string_free(detector->report, TRUE);
    g_free(detector->suspects);
    g_free(detector);
}

uint32_t race_add_region(RaceDetector *detector, const char *name, uint64_t size_bytes, bool input)
{
    Region region = {.name = g_strdup(name),
                     .size_bytes = size_bytes,
                     .first_word = detector->words,
                     .input = input,
                     .screen = race_screen_new(size_bytes)};
    detector->words += size_bytes / WORD_BYTES + 1;
    g_array_append_val(detector->regions, region);
    return detector->regions->len - 1;
}

static bool is_suspect(const RaceDetector *detector, uint64_t word)
{
    return detector->suspects[word / 8] >> word % 8 & 1;
}

/* Starts on the suspects from word `first` on. */
static Stage begin_batch(RaceDetector *detector, uint64_t first, uint64_t max_words)
{
    Batch *batch = &detector->batch;
    *batch = (Batch){
        .first = first, .end = first, .max_words = max_words, .max_reads = FIRST_TRIAL_READS};
    for (; batch->end < detector->words && batch->words < max_words; batch->end++)
        batch->words += is_suspect(detector, batch->end);
    return batch->words ? STAGE_COLLECT : STAGE_FINISH;
}

/* The reads collected so far are harmless. */
static Stage collect_more(RaceDetector *detector)
{
    Batch *batch = &detector->batch;
    if (!batch->more_reads)
        return begin_batch(detector, batch->end, batch->max_words);
    batch->max_reads = MAX_TRIAL_READS;
    return STAGE_COLLECT;
}

static bool revise_inputs(RaceDetector *detector)
{
    bool revised = false;
    for (guint i = 0; i < detector->regions->len; i++) {
        Region *region = region_at(detector, i);
        revised |= region->input && region->written;
        region->input &= !region->written;
    }
    return revised;
}

static Stage after_collecting(RaceDetector *detector)
{
    Batch *batch = &detector->batch;
    if (detector->pass.out_of_room)
        return begin_batch(detector, batch->first, MAX(batch->words / 4, 1));
    batch->more_reads = race_pass_over(detector);
    batch->reads_tried = detector->pass.reads_found;
    bool harmless = race_trial_begin(detector->trial) == RACE_TRIAL_HARMLESS;
    return harmless ? collect_more(detector) : STAGE_TRY;
}

static Stage after_trying(RaceDetector *detector)
{
    const Pass *pass = &detector->pass;
    switch (race_trial_advance(detector->trial, pass->used ? &pass->use : nullptr)) {
    case RACE_TRIAL_CONTINUES:
        return STAGE_TRY;
    case RACE_TRIAL_HARMLESS:
        return collect_more(detector);
    case RACE_TRIAL_PROVEN:
        describe_use(detector);
        detector->proven = true;
        break;
    }
    return STAGE_FINISH;
}

static Stage next_stage(RaceDetector *detector)
{
    if (revise_inputs(detector))
        return detector->stage;
    switch (detector->stage) {
    case STAGE_SCREEN:
        return race_pass_over(detector) ? STAGE_LOCATE : STAGE_FINISH;
    case STAGE_LOCATE:
        return begin_batch(detector, 0, UINT64_MAX);
    case STAGE_COLLECT:
        return after_collecting(detector);
    case STAGE_TRY:
        return after_trying(detector);
    case STAGE_FINISH:
        break;
    }
    return STAGE_FINISH;
}

void race_restart_pass(RaceDetector *detector)
{
    end_launch(detector);
    revise_inputs(detector);
    detector->pass = (Pass){};
    if (detector->stage == STAGE_LOCATE) {
        g_free(detector->suspects);
        detector->suspects = g_malloc0(detector->words / 8 + 1);
    } else if (detector->stage == STAGE_COLLECT) {
        g_clear_pointer(&detector->trial, race_trial_free);
        detector->trial = race_trial_new(detector->flag_sites);
    } else if (detector->stage == STAGE_TRY) {
        race_trial_rewind(detector->trial);
    }
}

bool race_next_pass(RaceDetector *detector)
{
    if (detector->proven)
        return false;
    Stage stage = next_stage(detector);
    if (detector->proven || (stage == STAGE_FINISH && !race_pass_over(detector)))
        return false;
    detector->stage = stage;
    race_restart_pass(detector);
    return true;
}

void race_used(RaceDetector *detector, RaceUse use, uint32_t site)
{
    Pass *pass = &detector->pass;
    if (detector->stage != STAGE_TRY || pass->used)
        return;
    pass->used = true;
    pass->use = use;
    pass->use_site = site;
    end_pass(detector);
}

/* Launches and blocks */

void race_launch(RaceDetector *detector, const uint32_t grid[3], const uint32_t block[3],
                 uint32_t shared_bytes)
{
    end_launch(detector);
    Launch *launch = &detector->launch;
    memcpy(launch->grid, grid, sizeof launch->grid);
    memcpy(launch->block, block, sizeof launch->block);
    launch->warps = (block[0] * block[1] * block[2] + RACE_LANES - 1) / RACE_LANES;
    launch->shared_bytes = shared_bytes;
    g_assert(launch->warps <= MAX_WARPS);
    if (detector->stage == STAGE_COLLECT) {
        launch->order = race_grid_order_new();
        launch->history = race_history_new(&detector->sink);
    }
}

RaceBlock *race_block_new(RaceDetector *detector, uint64_t index)
{
    const Launch *launch = &detector->launch;
    RaceBlock *block = g_new0(RaceBlock, 1);
    block->detector = detector;
    block->index = index;
    if (detector->stage <= STAGE_LOCATE)
        block->screen = race_screen_new(launch->shared_bytes);
    if (detector->stage == STAGE_LOCATE)
        block->last_loads = g_new0(LastLoad, launch->warps);
    if (detector->stage == STAGE_COLLECT) {
        block->order = race_block_order_new(launch->order, index, launch->warps);
        block->history = race_history_new(&detector->sink);
    }
    return block;
}

void race_block_free(RaceBlock *block)
{
    if (!block)
        return;
    race_screen_free(block->screen);
    g_free(block->last_loads);
    g_clear_pointer(&block->order, race_block_order_free);
    g_clear_pointer(&block->history, race_history_free);
    g_free(block);
}

/* Accesses */

static uint32_t screen_access(RaceBlock *block, const RaceAccess *access)
{
    RaceScreen *screen = block->screen;
    if (access->region != RACE_SHARED) {
        Region *region = region_at(block->detector, access->region);
        if (region->input) {
            if (access->kind != RACE_LOAD) {
                g_atomic_int_set(&region->written, TRUE);
                end_pass(block->detector);
            }
            return 0;
        }
        screen = region->screen;
    }
    RacePhase phase = {.block = block->index,
                       .block_syncs = block->block_syncs,
                       .warp_syncs = block->warp_syncs[access->warp]};
    return race_screen_access(screen, access, &phase);
}

static uint64_t word_of(const RaceDetector *detector, const RaceAccess *access, uint64_t offset)
{
    if (access->region == RACE_SHARED)
        return offset / WORD_BYTES % SHARED_WORDS;
    return region_at(detector, access->region)->first_word + offset / WORD_BYTES;
}

/* Notes the load that came just before a compare-and-swap of its address, or before itself. */
static void note_idioms(RaceBlock *block, const RaceAccess *access)
{
    LastLoad *last = &block->last_loads[access->warp];
    bool seeds = access->kind == RACE_CAS;
    bool polls = access->order == RACE_VOLATILE && access->site == last->site;
    uint32_t lanes = last->region == access->region ? last->lanes & access->lanes : 0;
    if (lanes && (seeds || polls) &&
        last->addresses[__builtin_ctz(lanes)] == access->addresses[__builtin_ctz(lanes)])
        g_hash_table_add(seeds ? block->detector->seed_sites : block->detector->poll_sites,
                         GUINT_TO_POINTER(last->site));

    if (access->kind != RACE_LOAD) {
        last->lanes &= ~access->lanes;
    } else if (access->region == RACE_SHARED ||
               !region_at(block->detector, access->region)->input) {
        last->site = access->site;
        last->lanes = access->lanes;
        last->region = access->region;
        memcpy(last->addresses, access->addresses, sizeof last->addresses);
    }
}

static void locate_access(RaceBlock *block, const RaceAccess *access)
{
    note_idioms(block, access);
    for (uint32_t lanes = screen_access(block, access); lanes; lanes &= lanes - 1) {
        uint64_t offset = access->addresses[__builtin_ctz(lanes)] - access->base;
        for (uint32_t at = 0; at < access->size_bytes; at += WORD_BYTES) {
            uint64_t word = word_of(block->detector, access, offset + at);
            block->detector->suspects[word / 8] |= (uint8_t)(1u << word % 8);
        }
    }
}

static void collect_lane(RaceBlock *block, const RaceAccess *access, uint32_t lane)
{
    RaceDetector *detector = block->detector;
    RaceHistory *history =
        access->region == RACE_SHARED ? block->history : detector->launch.history;
    uint64_t offset = access->addresses[lane] - access->base;
    for (uint32_t at = 0; at < access->size_bytes; at += WORD_BYTES) {
        uint64_t word = word_of(detector, access, offset + at);
        if (word < detector->batch.first || word >= detector->batch.end ||
            !is_suspect(detector, word))
            continue;
        RaceEvent event = {
            .serial = detector->pass.serial + lane,
            .moment = race_order_now(block->order, access->warp * RACE_LANES + lane),
            .site = access->site,
            .kind = (uint8_t)access->kind,
            .order = (uint8_t)access->order,
            .scope = (uint8_t)access->scope,
            .size_bytes = (uint8_t)access->size_bytes,
        };
        race_history_access(history, block->order, access, &event, offset + at);
    }
    race_order_access(block->order, access, lane);
}

static void collect_access(RaceBlock *block, const RaceAccess *access)
{
    RaceDetector *detector = block->detector;
    if (race_pass_over(detector))
        return;
    for (uint32_t lanes = access->lanes; lanes; lanes &= lanes - 1)
        collect_lane(block, access, (uint32_t)__builtin_ctz(lanes));
    size_t room_bytes = HISTORY_BASE_BYTES + 3 * WORD_BYTES * detector->words;
    if (detector->sink.held_bytes > room_bytes && detector->batch.words > 1) {
        detector->pass.out_of_room = true;
        end_pass(detector);
    }
}

static uint32_t try_access(RaceBlock *block)
{
    RaceDetector *detector = block->detector;
    uint32_t lanes = 0;
    const RacePair *pair;
    while ((pair = race_trial_next(detector->trial, detector->pass.serial + RACE_LANES))) {
        uint32_t lane = pair->access.serial % RACE_LANES;
        if (!(lanes >> lane & 1))
            block->racing_bytes[lane] = 0;
        lanes |= 1u << lane;
        block->racing_bytes[lane] |= ((1u << pair->size_bytes) - 1)
                                     << pair->offset % pair->access.size_bytes;
        if (race_trial_is_single(detector->trial))
            describe(detector, pair);
    }
    return lanes;
}

uint32_t race_access(RaceBlock *block, const RaceAccess *access)
{
    RaceDetector *detector = block->detector;
    uint32_t racing = 0;
    switch (detector->stage) {
    case STAGE_SCREEN:
        if (screen_access(block, access))
            end_pass(detector);
        return 0;
    case STAGE_LOCATE:
        locate_access(block, access);
        break;
    case STAGE_COLLECT:
        collect_access(block, access);
        break;
    case STAGE_TRY:
        racing = try_access(block);
        break;
    case STAGE_FINISH:
        break;
    }
    detector->pass.serial += RACE_LANES;
    return racing;
}

uint32_t race_racing_bytes(const RaceBlock *block, uint32_t lane)
{
    return block->racing_bytes[lane];
}

/* Synchronisation */

void race_fence(RaceBlock *block, uint32_t warp, uint32_t lanes, RaceScope scope)
{
    if (block->order)
        race_order_fence(block->order, warp, lanes, scope);
}

void race_warp_sync(RaceBlock *block, uint32_t warp, uint32_t lanes)
{
    if (lanes == UINT32_MAX)
        block->warp_syncs[warp]++;
    if (block->order)
        race_order_warp_sync(block->order, warp, lanes);
}

void race_shuffle(RaceBlock *block, uint32_t warp, uint32_t lanes, const uint32_t *from)
{
    if (block->order)
        race_order_shuffle(block->order, warp, lanes, from);
}

void race_block_sync(RaceBlock *block)
{
    block->block_syncs++;
    if (block->order) {
        race_order_block_sync(block->order);
        race_history_settle(block->history);
    }
}

void race_barrier_arrive(RaceBlock *block, uint32_t barrier, uint32_t warp, uint32_t lanes)
{
    if (block->order)
        race_order_arrive(block->order, barrier, warp, lanes);
}

void race_barrier_complete(RaceBlock *block, uint32_t barrier, const uint32_t *waiting)
{
    if (block->order)
        race_order_complete(block->order, barrier, waiting);
}
