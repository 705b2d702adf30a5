/* Instructions in which the lanes of a warp exchange values (PTX ISA 9.7.9.6 and 9.7.13). The
 * scheduler has gathered the lanes. A taint travels with its value. */
#include "reference/emulator/integer_op.h"
#include "reference/emulator/machine.h"
#include "reference/emulator/simd.h"

static uint64_t suspect_bits_in(const Register *reg, uint32_t lane)
{
    return register_get(reg, lane, 64).suspect_bits;
}

static void make_suspect(Register *result, uint32_t lanes, uint64_t bits, const Op *origin)
{
    FOR_LANES (lane, lanes) {
        result->suspect_bits[lane] = bits;
        result->terms[lane] = 0;
    }
    result->partial |= lanes;
    if (lanes)
        result->origin = origin;
}

/* The taint of `source`, where only its bits of `used` matter. */
static Taint taint_within(const Register *source, uint32_t lanes, uint64_t used)
{
    Taint taint = source->taint & lanes;
    FOR_LANES (lane, taint_suspect(taint))
        if (!(suspect_bits_in(source, lane) & used))
            taint &= ~taint_of(MARK_SUSPECT, 1u << lane);
    return taint;
}

/* The whole of every result depends on the same lane of this source. */
static void inherit_from_control(Exec *x, unsigned source, uint64_t used)
{
    Taint taint = taint_within(x->s[source], x->mask, used);
    for (unsigned i = 0; i < x->op->destination_count; i++) {
        x->d[i]->taint |= taint;
        make_suspect(x->d[i], taint_suspect(taint), UINT64_MAX, x->s[source]->origin);
    }
}

static bool has_member_mask(const Exec *x)
{
    return x->op->form->kind == FORM_COLLECTIVE;
}

static const Register *member_masks(const Exec *x)
{
    return x->s[x->op->source_count - 1];
}

/* The active lanes that take part with `lane`. */
static uint32_t members_of(const Exec *x, uint32_t lane)
{
    return has_member_mask(x) ? (member_masks(x)->u32[lane] & x->mask) | 1u << lane : x->mask;
}

typedef enum {
    SHUFFLE_UP,
    SHUFFLE_DOWN,
    SHUFFLE_BUTTERFLY,
    SHUFFLE_INDEX,
} ShuffleMode;

enum {
    LANE_BITS = WARP_LANES - 1,
    SEGMENT_SHIFT = 8,
};

static void shuffle_taint(Exec *x, const uint32_t *from, bool has_absent)
{
    Register *result = x->d[0];
    const Register *source = x->s[0];
    Taint any = (source->taint | x->s[1]->taint | x->s[2]->taint) & x->mask;
    if (!has_absent && !(any[0] | any[1] | any[2] | any[3]))
        return;
    for (int kind = 0; kind < TAINT_KINDS; kind++) {
        uint32_t tainted = source->taint[kind] & x->mask;
        if (tainted == x->mask)
            result->taint[kind] |= tainted;
        else if (tainted)
            FOR_LANES (lane, x->mask)
                result->taint[kind] |= (tainted >> from[lane] & 1) << lane;
    }
    FOR_LANES (lane, taint_suspect(result->taint)) {
        make_suspect(result, 1u << lane, suspect_bits_in(source, from[lane]), source->origin);
        if (from[lane] == lane)
            taint_pass_term(x, 0, lane);
    }
    FOR_LANES (lane, has_absent ? x->mask : 0) {
        uint32_t absent = (~members_of(x, lane) >> from[lane] & 1) << lane;
        result->taint[TAINT_UNDEFINED] |= absent;
        make_suspect(result, absent, UINT64_MAX, x->op);
    }
    inherit_from_control(x, 1, LANE_BITS);
    inherit_from_control(x, 2, LANE_BITS << SEGMENT_SHIFT | LANE_BITS);
}

/* Fills `from` with each lane's source lane, and `found` with whether that was in range. */
ALWAYS_INLINE void route(const Exec *x, ShuffleMode mode, uint32_t *from, uint32_t *found)
{
    const Register *second = x->s[1], *third = x->s[2];
    EACH_LANE (lane) {
        int32_t self = (int32_t)lane, b = (int32_t)(second->u32[lane] & LANE_BITS);
        int32_t segment = (int32_t)(third->u32[lane] >> SEGMENT_SHIFT & LANE_BITS);
        int32_t limit = (self & segment) | ((int32_t)(third->u32[lane] & LANE_BITS) & ~segment);
        int32_t other = mode == SHUFFLE_UP          ? self - b
                        : mode == SHUFFLE_DOWN      ? self + b
                        : mode == SHUFFLE_BUTTERFLY ? self ^ b
                                                    : (self & segment) | (b & ~segment);
        bool is_in_range = mode == SHUFFLE_UP ? other >= limit : other <= limit;
        from[lane] = (uint32_t)(is_in_range ? other : self);
        found[lane] = is_in_range;
    }
}

ALWAYS_INLINE void shuffle(Exec *x, ShuffleMode mode, Isa isa)
{
    uint32_t from[WARP_LANES];
    Register found;
    route(x, mode, from, found.u32);
    Register *result = x->d[0];
    const Register *source = x->s[0];
    EACH_LANE (lane)
        result->u32[lane] = source->u32[from[lane]];
    if (x->op->destination_count > 1)
        integer_copy_lanes(x->d[1], &found, 32, isa);
    if (!x->checked)
        return;
    race_shuffle(x->block->race, x->warp->index, x->mask, from);
    uint32_t present = x->mask;
    if (has_member_mask(x)) {
        const Register *masks = member_masks(x);
        EACH_LANE (lane)
            present &= masks->u32[lane];
    }
    shuffle_taint(x, from, present != ALL_LANES);
}

#define SHUFFLE_HANDLER(name, mode)                                                                \
    VECTOR_HANDLER(name)                                                                           \
    {                                                                                              \
        shuffle(x, mode, isa);                                                                     \
    }
SHUFFLE_HANDLER(shfl_up, SHUFFLE_UP)
SHUFFLE_HANDLER(shfl_down, SHUFFLE_DOWN)
SHUFFLE_HANDLER(shfl_bfly, SHUFFLE_BUTTERFLY)
SHUFFLE_HANDLER(shfl_idx, SHUFFLE_INDEX)

/* Sets the results of `members`. `unknown` are those whose source is undefined or racy, and it
 * returns the bits of the results that therefore are too. */
typedef uint32_t GroupFunction(Exec *x, uint32_t members, uint32_t unknown);

static void for_each_group(Exec *x, GroupFunction *function)
{
    const Register *source = x->s[0];
    for (uint32_t rest = x->mask, members; rest; rest &= ~members) {
        members = members_of(x, (uint32_t)__builtin_ctz(rest));
        Taint given = {};
        if (x->checked)
            given = taint_within(source, members, low_bits(x->op->sources[0].bits));
        uint32_t suspect_bits = function(x, members, taint_suspect(given));
        Taint taint = (Taint)(given != 0) & members;
        if (!suspect_bits)
            taint &= ~taint_of(MARK_SUSPECT, ALL_LANES);
        for (unsigned i = 0; i < x->op->destination_count; i++) {
            x->d[i]->taint |= taint;
            make_suspect(x->d[i], taint_suspect(taint), suspect_bits, source->origin);
        }
    }
    if (x->checked && has_member_mask(x))
        inherit_from_control(x, x->op->source_count - 1u, UINT32_MAX);
}

#define GROUP_HANDLER(name)                                                                        \
    static GroupFunction name##_group;                                                             \
    SCALAR_HANDLER(name)                                                                           \
    {                                                                                              \
        for_each_group(x, name##_group);                                                           \
    }                                                                                              \
    static uint32_t name##_group(Exec *x, uint32_t members, uint32_t unknown)

static void broadcast(Exec *x, unsigned destination, uint32_t lanes, uint32_t value)
{
    if (destination < x->op->destination_count)
        BLEND32(x->d[destination]->u32, lanes, value);
}

static uint32_t lanes_holding(const Exec *x, uint32_t members, Wide value)
{
    uint32_t lanes = 0;
    FOR_LANES (lane, members)
        lanes |= (uint32_t)(integer_source(x, 0, lane) == value) << lane;
    return lanes;
}

typedef enum {
    VOTE_ALL,
    VOTE_ANY,
    VOTE_UNIFORM,
    VOTE_BALLOT,
} VoteMode;

GROUP_HANDLER(vote)
{
    uint32_t ayes = lanes_with(x->s[0]->u32, 1) & members, noes = members & ~ayes;
    bool has_sure_aye = ayes & ~unknown, has_sure_no = noes & ~unknown;
    switch ((VoteMode)x->op->mode) {
    case VOTE_ALL:
        broadcast(x, 0, members, !noes);
        return unknown && !has_sure_no;
    case VOTE_ANY:
        broadcast(x, 0, members, ayes != 0);
        return unknown && !has_sure_aye;
    case VOTE_UNIFORM:
        broadcast(x, 0, members, !ayes || !noes);
        return unknown && !(has_sure_aye && has_sure_no);
    case VOTE_BALLOT:
        broadcast(x, 0, members, ayes);
        return unknown;
    }
    g_assert_not_reached();
}

GROUP_HANDLER(match_any)
{
    for (uint32_t rest = members, alike; rest; rest &= ~alike) {
        alike = lanes_holding(x, rest, integer_source(x, 0, (uint32_t)__builtin_ctz(rest)));
        broadcast(x, 0, alike, alike);
    }
    return unknown ? members : 0;
}

GROUP_HANDLER(match_all)
{
    Wide first = integer_source(x, 0, (uint32_t)__builtin_ctz(members));
    bool is_unanimous = lanes_holding(x, members, first) == members;
    broadcast(x, 0, members, is_unanimous ? members : 0);
    broadcast(x, 1, members, is_unanimous);
    return unknown ? UINT32_MAX : 0;
}

typedef enum {
    REDUX_ADD,
    REDUX_MIN,
    REDUX_MAX,
    REDUX_AND,
    REDUX_OR,
    REDUX_XOR,
} ReduxMode;

static Wide reduce_pair(ReduxMode mode, Wide a, Wide b)
{
    switch (mode) {
    case REDUX_ADD:
        return a + b;
    case REDUX_MIN:
        return MIN(a, b);
    case REDUX_MAX:
        return MAX(a, b);
    case REDUX_AND:
        return a & b;
    case REDUX_OR:
        return a | b;
    case REDUX_XOR:
        return a ^ b;
    }
    g_assert_not_reached();
}

GROUP_HANDLER(redux)
{
    ReduxMode mode = (ReduxMode)x->op->mode;
    Wide total = integer_source(x, 0, (uint32_t)__builtin_ctz(members));
    FOR_LANES (lane, members & (members - 1))
        total = reduce_pair(mode, total, integer_source(x, 0, lane));
    broadcast(x, 0, members, (uint32_t)total);
    uint32_t bits = 0;
    FOR_LANES (lane, unknown)
        bits |= (uint32_t)suspect_bits_in(x->s[0], lane);
    if (mode == REDUX_MIN || mode == REDUX_MAX)
        return bits ? UINT32_MAX : 0;
    return mode == REDUX_ADD ? bits | -bits : bits;
}

/* Any member may be chosen. Hopper takes the lowest. */
GROUP_HANDLER(elect)
{
    uint32_t leader = (uint32_t)__builtin_ctz(members);
    broadcast(x, 0, members, leader);
    broadcast(x, 1, members, false);
    broadcast(x, 1, 1u << leader, true);
    return unknown ? UINT32_MAX : 0;
}

/* Runs a collective's handler among whichever lanes happen to be together. */
static void run_without_waiting(Exec *x, HandlerFunction *run)
{
    const unsigned count = x->op->destination_count;
    Register *destinations[OP_MAX_DESTINATIONS];
    for (unsigned i = 0; i < count; i++) {
        destinations[i] = x->d[i];
        x->d[i] = &x->scratch[i];
        x->d[i]->taint = (Taint){};
    }
    run(x);
    for (unsigned i = 0; i < count; i++) {
        x->scratch[i].taint |= taint_of(x->op->marks, x->mask);
        x->d[i] = destinations[i];
        FOR_LANES (lane, x->mask)
            register_put(x->d[i], lane, 32, register_get(&x->scratch[i], lane, 32));
    }
}

static void report_active_lanes(Exec *x)
{
    broadcast(x, 0, x->mask, x->mask);
}

#define UNSYNCHRONISED_HANDLER(name, function)                                                     \
    SCALAR_HANDLER(name)                                                                           \
    {                                                                                              \
        run_without_waiting(x, function);                                                          \
    }
UNSYNCHRONISED_HANDLER(activemask, report_active_lanes)
UNSYNCHRONISED_HANDLER(old_vote, vote_body)
UNSYNCHRONISED_HANDLER(old_shfl_up, shfl_up_baseline)
UNSYNCHRONISED_HANDLER(old_shfl_down, shfl_down_baseline)
UNSYNCHRONISED_HANDLER(old_shfl_bfly, shfl_bfly_baseline)
UNSYNCHRONISED_HANDLER(old_shfl_idx, shfl_idx_baseline)

/* clang-format off */
#define SYNC(text, shape, run, ...) ROW(text, shape " b32", run, .kind = FORM_COLLECTIVE, __VA_ARGS__)

#define SHFL(how) \
    SYNC("shfl.sync." #how ".b32", "=T|pred T b32 b32", shfl_##how, .flags = FORM_PARTIAL), \
    ROW("shfl." #how ".b32", "=T|pred T b32 b32", old_shfl_##how, .kind = FORM_EFFECT, \
        .flags = FORM_PARTIAL)

#define VOTE(text, how) \
    SYNC("vote.sync" text, "=T pred", vote, .mode = how), \
    ROW("vote" text, "=T pred", old_vote, .kind = FORM_EFFECT, .mode = how)

#define REDUX(text, how) SYNC("redux.sync" text, UNARY, redux, .mode = how, .min_sm = 80)

const Form warp_forms[] = {
    SHFL(up),
    SHFL(down),
    SHFL(bfly),
    SHFL(idx),
    VOTE(".all.pred", VOTE_ALL),
    VOTE(".any.pred", VOTE_ANY),
    VOTE(".uni.pred", VOTE_UNIFORM),
    VOTE(".ballot.b32", VOTE_BALLOT),
    SYNC("match.any.sync(.b32|.b64)", "=b32 T", match_any, .min_sm = 70),
    SYNC("match.all.sync(.b32|.b64)", "=b32|pred T", match_all, .min_sm = 70),
    REDUX(".add(.u32|.s32)", REDUX_ADD),
    REDUX(".min(.u32|.s32)", REDUX_MIN),
    REDUX(".max(.u32|.s32)", REDUX_MAX),
    REDUX(".and.b32", REDUX_AND),
    REDUX(".or.b32", REDUX_OR),
    REDUX(".xor.b32", REDUX_XOR),
    SYNC("elect.sync", "=b32|pred", elect, .marks = MARK_CHOICE, .min_sm = 90),
    /* PTX does not promise that lanes which could run together do. */
    ROW("activemask.b32", "=T", activemask, .kind = FORM_EFFECT, .marks = MARK_CHOICE),
    {},
};
/* clang-format on */
