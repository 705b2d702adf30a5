/* What the rules for floating-point instructions share. */
#pragma once

#include "reference/emulator/shadow/tracker.h"

/* The error of a smaller product or quotient of doubles can underflow, and so go unseen. */
constexpr double LEAST_MEASURABLE = 0x1p-960;

static inline FloatFormat result_format(const Tracker *t)
{
    return float_format_of(t->x->op->type[0]);
}

/* The most that a rounding can be, as a share of the result; and its bias. */
typedef struct {
    double most;
    double bias;
} Roundoff;

static inline Roundoff roundoff_of(const Tracker *t)
{
    double nearest = format_roundoff(result_format(t));
    FloatRounding rounding = float_options(t->x->op).rounding;
    if (rounding == FLOAT_ROUND_NEAREST || rounding == FLOAT_ROUND_AWAY)
        return (Roundoff){nearest, 0};
    return (Roundoff){2 * nearest, nearest / SIGMAS};
}

static inline bool op_may_flush(const Tracker *t)
{
    return t->run->options.fp == FP_FAST || float_options(t->x->op).ftz;
}

/* Loads the op's sources as operands, and opens its effect. */
void load_sources_and_start(Tracker *t, unsigned element);

/* Fills t->effect for one element of a packed type, or the only one of any other. */
typedef void ElementEffect(Tracker *t, unsigned element, const void *detail);

/* Gives the op's result its shadows. */
void follow_elements(Tracker *t, ElementEffect *describe, const void *detail);
