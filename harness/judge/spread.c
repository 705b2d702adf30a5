/* Rounding down or up makes every error lean one way, so the spread is a worst case. To nearest,
 * errors mostly cancel. What is left of them shows as skew: how far the nearest result lies from
 * the middle of the other two. Each operation adds to the skew half a unit in the last place, with
 * the sign of its error. */
#include "harness/judge/spread.h"

#include <math.h>

enum {
    SKEW_SAMPLES = 64,
    /* The error's standard deviation is 0.6 of the skew's, which may be known from one sample. */
    SKEW_FACTOR = 8,
};

static double skew(const Reference *reference, size_t index)
{
    double nearest = column_number(&reference->nearest, index);
    double down = reference->down.bits ? column_number(&reference->down, index) - nearest : 0;
    double up = reference->up.bits ? column_number(&reference->up, index) - nearest : 0;
    return isfinite(down + up) ? fabs(down + up) / 2 : INFINITY;
}

static double usual_skew(const Reference *reference)
{
    if (!reference->nearest.bits || (!reference->down.bits && !reference->up.bits))
        return 0;
    double squares = 0, samples = 0;
    size_t count = reference->nearest.count;
    for (size_t i = 0; i < count; i += count / SKEW_SAMPLES | 1) {
        double share = skew(reference, i) / reference_spread(reference, i);
        if (isfinite(share)) {
            squares += share * share;
            samples++;
        }
    }
    return samples > 0 ? sqrt(squares / samples) : 0;
}

Reference reference_new(const Buffer *buffer, const Expected *expected)
{
    Reference reference = {.nearest = column_new(buffer, expected->bits),
                           .down = column_new(buffer, expected->rounded_down),
                           .up = column_new(buffer, expected->rounded_up)};
    if (expected->unordered) {
        column_sort(&reference.nearest);
        column_sort(&reference.down);
        column_sort(&reference.up);
    }
    reference.usual_skew = usual_skew(&reference);
    return reference;
}

void reference_clear(Reference *reference)
{
    column_clear(&reference->nearest);
    column_clear(&reference->down);
    column_clear(&reference->up);
}

double reference_spread(const Reference *reference, size_t index)
{
    const Column *nearest = &reference->nearest;
    double down = reference->down.bits ? column_distance(&reference->down, nearest, index) : 0;
    double up = reference->up.bits ? column_distance(&reference->up, nearest, index) : 0;
    return MAX(down, up);
}

/* The root is for a skew that is small by chance: n roundings of size u have a spread of n·u/2, and
 * a standard deviation of u·√(n/12). */
double reference_likely_error(const Reference *reference, size_t index, double step)
{
    double spread = reference_spread(reference, index);
    double error = SKEW_FACTOR * fmax(skew(reference, index), reference->usual_skew * spread) +
                   2 * sqrt(spread) * sqrt(step);
    return fmin(error, 2 * spread);
}
