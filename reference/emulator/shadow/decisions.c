/* Comparisons and roundings to integers that an operand's error could flip. A plain run counts
 * them. A leaning run also takes them the other way, by moving the operand within its reach, so
 * that whatever depends on them, by data or by control, comes out differently. */
#include "reference/emulator/shadow/tracker.h"

enum {
    /* A thread that is always pushed one way might never leave a loop. */
    MAX_LEANINGS = 64
};

/* Below this, a reach is only the mark of a value that has been through a rounded computation. */
static constexpr double LEAST_REACH = 0x1p-1000;

/* One source of the op, as loaded into an operand. */
typedef struct {
    Operand *operand;
    unsigned source;
    unsigned element;
} Subject;

static Subject subject_load(Tracker *t, unsigned source, FloatFormat format, unsigned element)
{
    Operand *operand = &t->operands[source];
    operand_load(t, operand, t->x->s[source], source_cells(t, source)[top_cell(format, element)],
                 format, element);
    return (Subject){operand, source, element};
}

static bool is_flushable(const Tracker *t, const Operand *operand, uint32_t lane)
{
    double size = fabs(operand->value[lane]);
    return t->run->options.fp == FP_FAST && operand->format == FLOAT_F32 && size > 0 &&
           size < format_least_normal(FLOAT_F32);
}

static double rounded(FloatFormat format, FloatRounding rounding, double number)
{
    FloatMode mode = {.format = format, .rounding = rounding};
    return float_to_double(format, real_pack(mode, real_from_double(number)));
}

/* The float that is next to `number`, above it for a positive `direction`. */
static double neighbour(FloatFormat format, double number, int direction)
{
    return rounded(format, direction > 0 ? FLOAT_ROUND_UP : FLOAT_ROUND_DOWN,
                   nextafter(number, direction * (double)INFINITY));
}

static void move_subject(Tracker *t, Subject subject, uint32_t lane, double target)
{
    const Operand *operand = subject.operand;
    Cell *cells = slot_cells(t, t->x->op->sources[subject.source]);
    if (!cells)
        return;
    uint64_t bits = real_pack((FloatMode){.format = operand->format}, real_from_double(target));
    unsigned width = float_width(operand->format), shift = width * subject.element;
    Register *reg = exec_register(t->x, t->x->op->sources[subject.source]);
    if (width > 32)
        reg->u64[lane] = bits;
    else
        reg->u32[lane] = (uint32_t)((reg->u32[lane] & ~(low_bits(width) << shift)) | bits << shift);
    Shadow shadow = operand_shadow(operand, lane);
    double shift_in_sigmas = (operand->value[lane] - target) / shadow.sigma;
    if (fabs(shift_in_sigmas) < 1e18)
        shadow.rows[ROW_RESIDUAL] += (float)shift_in_sigmas;
    shadow.bits = bits;
    cell_put(&cells[top_cell(operand->format, subject.element)], &t->sheets, lane, &shadow);
}

/* Counts a possible flip. True if this run is to take it. */
static bool meet_flip(Tracker *t, uint32_t lane, int direction, bool is_loose)
{
    *(direction > 0 ? &t->events.flips_up : &t->events.flips_down) += 1;
    t->events.loose_flips += is_loose;
    Lean lean = t->run->options.lean;
    if (lean == LEAN_RANDOM)
        lean = rng_next(&t->leanings) & 1 ? LEAN_UP : LEAN_DOWN;
    if (lean != (direction > 0 ? LEAN_UP : LEAN_DOWN))
        return false;
    uint8_t *leanings = &tracker_warp(t)->leanings[lane];
    return *leanings < MAX_LEANINGS && ++*leanings;
}

static FloatOrder order_of(double a, double b)
{
    return a < b ? FLOAT_LESS : a > b ? FLOAT_GREATER : a == b ? FLOAT_EQUAL : FLOAT_UNORDERED;
}

static double reach_of_difference(const Tracker *t, const Operand *a, const Operand *b,
                                  uint32_t lane)
{
    Shadow left = operand_shadow(a, lane), right = operand_shadow(b, lane);
    Tangent tangent = {};
    tangent_add(&tangent, &left, 1);
    tangent_add(&tangent, &right, -1);
    Shadow difference = tangent_finish(&tangent, FLOAT_F64, 0);
    return shadow_reach(&difference) + (is_flushable(t, a, lane) ? fabs(a->value[lane]) : 0) +
           (is_flushable(t, b, lane) ? fabs(b->value[lane]) : 0);
}

/* An infinity or a NaN that another build may not have. */
static bool weigh_special(Tracker *t, Subject subject, uint32_t lane)
{
    double value = subject.operand->value[lane];
    if (isfinite(value))
        return false;
    bool is_unsure = subject.operand->traits[lane] & TRAIT_UNSURE ||
                     (isnan(value) && t->run->options.fp == FP_FAST);
    if (is_unsure && meet_flip(t, lane, 1, true))
        move_subject(t, subject, lane, 0);
    return true;
}

static void weigh_pair(Tracker *t, Subject a, Subject b, unsigned orders, uint32_t lane)
{
    bool a_is_special = weigh_special(t, a, lane);
    if (weigh_special(t, b, lane) || a_is_special)
        return;
    double left = a.operand->value[lane], right = b.operand->value[lane];
    double reach = reach_of_difference(t, a.operand, b.operand, lane);
    if (reach < LEAST_REACH || fabs(left - right) > reach)
        return;
    bool a_flushes = is_flushable(t, a.operand, lane);
    bool is_loose = (a.operand->traits[lane] | b.operand->traits[lane]) & TRAIT_LOOSE ||
                    a_flushes || is_flushable(t, b.operand, lane);
    bool moves_a = a_flushes || operand_reach(a.operand, lane) > operand_reach(b.operand, lane);
    double from = moves_a ? left : right, towards = moves_a ? right : left;
    FloatOrder now = order_of(left, right);
    for (int direction = -1; direction <= 1; direction += 2) {
        FloatOrder beyond = direction > 0 ? FLOAT_GREATER : FLOAT_LESS;
        bool equal_flips = !(orders & FLOAT_EQUAL) != !(orders & now);
        if (now == beyond || (!equal_flips && !(orders & beyond) == !(orders & now)))
            continue;
        /* A run leans the less certain operand, so that a running maximum or minimum ends on the
         * least certain of the values that tie. */
        int way = moves_a ? direction : -direction;
        double target = equal_flips ? towards : neighbour(a.operand->format, towards, way);
        if (fabs(target - from) <= reach && meet_flip(t, lane, way, is_loose)) {
            move_subject(t, moves_a ? a : b, lane, target);
            return;
        }
    }
}

/* The lanes that are worth a closer look. */
static uint32_t close_lanes(const Tracker *t, const Operand *a, const Operand *b)
{
    uint32_t lanes = 0;
    bool is_fast = t->run->options.fp == FP_FAST;
    FOR_LANES (lane, is_fast ? t->x->mask : a->lanes | b->lanes) {
        double gap = fabs(a->value[lane] - b->value[lane]);
        double reach = operand_reach(a, lane) + operand_reach(b, lane) + (is_fast ? 0x1p-125 : 0);
        lanes |= (uint32_t)!(gap > 2 * reach && isfinite(gap)) << lane;
    }
    return lanes;
}

void weigh_comparison(Tracker *t)
{
    PtxType type = t->x->op->sources[0].type;
    for (unsigned element = 0; element < float_element_count(type); element++) {
        Subject a = subject_load(t, 0, float_format_of(type), element);
        Subject b = subject_load(t, 1, float_format_of(type), element);
        FOR_LANES (lane, close_lanes(t, a.operand, b.operand))
            weigh_pair(t, a, b, float_options(t->x->op).orders, lane);
    }
}

void weigh_sign(Tracker *t)
{
    unsigned source = t->x->op->source_count == 2 ? 0 : 2;
    Subject a = subject_load(t, source, float_format_of(t->x->op->sources[source].type), 0);
    Subject zero = {.operand = &t->operands[source == 0]};
    operand_set_constant(zero.operand, 0);
    FOR_LANES (lane, a.operand->lanes & close_lanes(t, a.operand, zero.operand))
        weigh_pair(t, a, zero, FLOAT_LESS, lane);
}

/* What the conversion makes of a number, ignoring any clamp. */
static double converted(const Op *op, double number)
{
    FloatOptions options = float_options(op);
    if (!options.integral)
        return rounded(float_format_of(op->type[0]), options.rounding, number);
    if (options.rounding == FLOAT_ROUND_NEAREST)
        return nearbyint(number);
    if (options.rounding == FLOAT_ROUND_ZERO)
        return trunc(number);
    return options.rounding == FLOAT_ROUND_DOWN ? floor(number) : ceil(number);
}

static void weigh_number(Tracker *t, Subject subject, uint32_t lane)
{
    const Operand *operand = subject.operand;
    if (weigh_special(t, subject, lane))
        return;
    double value = operand->value[lane], now = converted(t->x->op, value);
    double reach = fmin(operand_reach(operand, lane), fabs(value) + 1);
    for (int direction = -1; direction <= 1 && reach >= LEAST_REACH; direction += 2) {
        double far = value + direction * reach;
        if (converted(t->x->op, far) == now)
            continue;
        far = rounded(operand->format, direction > 0 ? FLOAT_ROUND_DOWN : FLOAT_ROUND_UP, far);
        if (converted(t->x->op, far) != now &&
            meet_flip(t, lane, direction, operand->traits[lane] & TRAIT_LOOSE)) {
            move_subject(t, subject, lane, far);
            return;
        }
    }
}

void weigh_rounding(Tracker *t)
{
    const Op *op = t->x->op;
    for (unsigned source = 0; source < MIN(op->source_count, 2u); source++) {
        for (unsigned element = 0; element < float_element_count(op->type[1]); element++) {
            Subject subject = subject_load(t, source, float_format_of(op->type[1]), element);
            FOR_LANES (lane, subject.operand->lanes)
                weigh_number(t, subject, lane);
        }
    }
}
