/* An effect in the form from which a result's sheet is mixed. */
#pragma once

#include "reference/emulator/shadow/tracker.h"

#define UNROLLED(index, count)                                                                     \
    _Pragma("GCC unroll 8") for (unsigned index = 0; (index) < (count); (index)++)

/* One lane of an Effect. */
typedef struct {
    double slope[MAX_OPERANDS];
    double error, random, steady, worst, mass, terms;
} LaneEffect;

/* An operand that has shadows. */
typedef struct {
    const Sheet *sheet;
    const uint32_t *traits;
    const float *share;
} Ingredient;

/* Arrays are by lane. Each float is a share of `scale`, which is the total of the errors. */
typedef struct {
    alignas(64) double scale[WARP_LANES];
    float operand[MAX_OPERANDS][WARP_LANES];
    float random[WARP_LANES];
    float steady[WARP_LANES];
    float error[WARP_LANES];
    float worst[WARP_LANES];
    float mass[WARP_LANES];
    float terms[WARP_LANES]; /* a plain count */
    bool is_sum;             /* that may be reordered; else those two are not set */
    const uint32_t *traits;
    const uint64_t *bits;
    FloatFormat format;
    unsigned count;
    Ingredient ingredients[MAX_OPERANDS];
} Recipe;

/* Rows are kept below this, so that no product of them overflows a float. */
constexpr float ROW_LIMIT = 1e18f;

ALWAYS_INLINE float capped(float number)
{
    return number < ROW_LIMIT ? number : ROW_LIMIT;
}

ALWAYS_INLINE float limited(float number)
{
    number = capped(number);
    return number > -ROW_LIMIT ? number : -ROW_LIMIT;
}

/* 0 if the scale is not finite. */
ALWAYS_INLINE float share_of(double part, double inverse_scale)
{
    float share = (float)(part * inverse_scale);
    return isnan(share) ? 0 : share;
}

/* A total of errors from which on nothing is known. */
constexpr double UNKNOWN_SCALE = 0x1p1000;

/* Fills one lane. Each of the `count` parts is an operand's sigma times its slope. Returns the
 * total of the errors. */
ALWAYS_INLINE double recipe_weigh(Recipe *recipe, uint32_t lane, const LaneEffect *effect,
                                  const double *parts, unsigned count, bool is_sum, bool is_steady)
{
    double total = is_steady ? effect->random + fabs(effect->steady) : effect->random;
    UNROLLED (i, count)
        total += fabs(parts[i]);
    recipe->scale[lane] = total + TINY_SIGMA;
    double inverse = 1 / recipe->scale[lane];
    UNROLLED (i, count)
        recipe->operand[i][lane] = share_of(parts[i], inverse);
    recipe->random[lane] = share_of(effect->random, inverse);
    recipe->steady[lane] = is_steady ? share_of(effect->steady, inverse) : 0;
    recipe->error[lane] = limited((float)(effect->error * inverse));
    recipe->worst[lane] = capped((float)(effect->worst * inverse));
    if (is_sum) {
        recipe->mass[lane] = share_of(effect->mass, inverse);
        recipe->terms[lane] = (float)effect->terms;
    }
    return total;
}

/* With one reference. */
Sheet *recipe_mix(Tracker *t, const Recipe *recipe);
