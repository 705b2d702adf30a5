/* Shadows through atomics. A floating-point sum gets the worst case of any order. */
#include "reference/emulator/shadow/tracker.h"

/* One float of a sum that may be a vector, or a packed pair. */
typedef struct {
    FloatFormat format;
    unsigned width;
    unsigned index; /* in the vector */
    unsigned part;  /* in the register */
    uint64_t addresses[WARP_LANES];
    Datum memory[WARP_LANES];
} Summand;

static bool summand_load(Tracker *t, unsigned number, Summand *summand)
{
    const Op *op = t->x->op;
    unsigned parts = float_element_count(op->type[0]);
    if (number >= op->vector * parts)
        return false;
    summand->format = float_format_of(op->type[0]);
    summand->width = float_width(summand->format);
    summand->index = number / parts;
    summand->part = number % parts;
    FOR_LANES (lane, t->x->mask)
        summand->addresses[lane] = t->x->address[lane] + number * summand->width / 8;
    return memory_load(t->x, t->x->mask, summand->addresses, summand->width / 8, summand->memory);
}

static Shadow *summand_entry(Tracker *t, const Summand *summand, uint32_t lane)
{
    return storage_entry(t, summand->addresses[lane] + summand->width / 8 - 1, true);
}

/* Each entry holds the bits of its running sum from here on, even while it is exact. */
void follow_atomic_sum_before(Tracker *t)
{
    Summand summand;
    for (unsigned number = 0; summand_load(t, number, &summand); number++) {
        FOR_LANES (lane, t->x->mask) {
            Shadow *sum = summand_entry(t, &summand, lane);
            if (sum) {
                shadow_fit(sum, summand.format, summand.memory[lane].bits);
                sum->bits = summand.memory[lane].bits;
            }
        }
    }
}

static double number_of(FloatFormat format, uint64_t bits)
{
    return format == FLOAT_F32 ? float_from_bits((uint32_t)bits) : float_to_double(format, bits);
}

static void add_term(Tracker *t, FloatFormat format, Shadow *sum, const Shadow *term, double value)
{
    double old = number_of(format, sum->bits), roundoff = format_roundoff(format);
    uint64_t bits = format == FLOAT_F32
                        ? float_to_bits((float)old + (float)value)
                        : float_add((FloatMode){.format = format}, sum->bits, term->bits);
    double result = number_of(format, bits);
    if (sum->sigma == 0 && term->sigma == 0 && result == old + value && is_short(old, roundoff) &&
        is_short(value, roundoff) && is_short(result, roundoff)) {
        sum->bits = bits;
        return;
    }
    Tangent tangent = {.traits = TRAIT_LOOSE};
    if (!isfinite(result)) {
        tangent.traits |= TRAIT_UNSURE;
        *sum = tangent_finish(&tangent, format, bits);
        return;
    }
    tangent_add(&tangent, sum, 1);
    tangent_add(&tangent, term, 1);
    double rounded_sum = old + value, back = rounded_sum - old;
    tangent.rows[ROW_RESIDUAL] +=
        (rounded_sum - result) + ((old - (rounded_sum - back)) + (value - back));
    double terms = sum->sigma == 0 ? 0 : sum->rows[ROW_TERMS];
    double mass = (terms > 0 ? sum->rows[ROW_MASS] * fabs(sum->sigma) : fabs(old)) + fabs(value);
    double big = MAX(MAX(fabs(old), fabs(value)), fabs(result));
    /* Had this term come first, the earlier ones would have been rounded to its places. */
    double absorbed = terms * MAX(fabs(value) - fabs(old), 0);
    /* An atomic on global memory flushes subnormal singles. */
    double flushed = big > 0 && format == FLOAT_F32 ? format_least_normal(format) : 0;
    tangent_add_error(&tangent, &t->noise, roundoff * MAX(big, mass / 4) + flushed,
                      roundoff * (big + absorbed) / SIGMAS,
                      roundoff * (2 * mass + absorbed) + 2 * flushed);
    *sum = tangent_finish(&tangent, format, bits);
    sum->rows[ROW_TERMS] = (float)(terms + 1);
    sum->rows[ROW_MASS] = isfinite(sum->sigma) ? (float)MIN(mass / sum->sigma, 1e18) : 0;
}

/* The lanes really went in another order than ours, which moves only the last places. */
static void settle_sum(Shadow *sum, FloatFormat format, uint64_t bits)
{
    if (sum->sigma != 0 && sum->bits != bits) {
        double shift = (number_of(format, sum->bits) - number_of(format, bits)) / sum->sigma;
        sum->rows[ROW_RESIDUAL] += fabs(shift) < 1e18 ? (float)shift : 0;
    }
    sum->bits = bits;
}

void follow_atomic_sum(Tracker *t)
{
    const Op *op = t->x->op;
    Summand summand;
    for (unsigned number = 0; summand_load(t, number, &summand); number++) {
        unsigned source = op->address_source + 1u + summand.index;
        Operand *terms = &t->operands[0];
        operand_load(t, terms, tracker_source(t, source),
                     source_cells(t, source)[top_cell(summand.format, summand.part)],
                     summand.format, summand.part);
        Shadow *sums[WARP_LANES];
        FOR_LANES (lane, t->x->mask) {
            Shadow term = operand_shadow(terms, lane);
            sums[lane] = summand_entry(t, &summand, lane);
            if (sums[lane])
                add_term(t, summand.format, sums[lane], &term, terms->value[lane]);
        }
        FOR_LANES (lane, t->x->mask) {
            if (sums[lane])
                settle_sum(sums[lane], summand.format, summand.memory[lane].bits);
        }
    }
    follow_atomic_count(t);
}

/* What an atomic returns depends on their order, which only another run can explore. */
void follow_atomic_count(Tracker *t)
{
    t->events.reads_atomics |= t->x->op->destination_count > 0;
    destinations_drop(t);
}

static unsigned operand_bytes(const Op *op)
{
    return op->sources[op->address_source + 1].bits / 8u;
}

void follow_atomic_choice_before(Tracker *t)
{
    storage_load(t, t->x->mask, t->x->address, 0, operand_bytes(t->x->op), t->displaced);
}

/* cas, exch, min and max leave either what was there or their operand. */
void follow_atomic_choice(Tracker *t)
{
    Exec *x = t->x;
    bool compares = strstr(x->op->opcode, ".cas");
    unsigned size_bytes = operand_bytes(x->op), source = x->op->address_source + 1u + compares;
    t->events.exchanges |= compares || strstr(x->op->opcode, ".exch");
    t->events.reads_atomics |= x->op->destination_count > 0;
    Datum memory[WARP_LANES];
    uint32_t stored = 0, read_back = 0;
    FOR_LANES (lane, memory_load(x, x->mask, x->address, size_bytes, memory) ? x->mask : 0) {
        uint64_t operand = lane_element(tracker_source(t, source), lane, 8 * size_bytes, 0);
        stored |= (uint32_t)(operand == memory[lane].bits) << lane;
        if (x->op->destination_count > 0)
            read_back |=
                (uint32_t)(lane_element(x->d[0], lane, 8 * size_bytes, 0) == memory[lane].bits)
                << lane;
    }
    storage_store(t, stored, x->address, 0, size_bytes, source_cells(t, source));
    storage_load(t, read_back, x->address, 0, size_bytes, t->displaced);
    if (x->op->destination_count > 0)
        destination_take(t, 0, t->displaced);
    for (unsigned cell = 0; cell < REGISTER_CELLS; cell++)
        cell_drop(&t->displaced[cell], ALL_LANES);
}
