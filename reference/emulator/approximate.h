/* The approximate instructions: the value that the emulator gives, which is the true one rounded,
 * and how far the manual lets a GPU stray from it. */
#pragma once

#include "reference/emulator/softfloat.h"

typedef enum {
    APPROXIMATE_DIV,
    APPROXIMATE_DIV_FULL,
    APPROXIMATE_RCP,
    APPROXIMATE_SQRT,
    APPROXIMATE_RSQRT,
    APPROXIMATE_SIN,
    APPROXIMATE_COS,
    APPROXIMATE_LG2,
    APPROXIMATE_EX2,
    APPROXIMATE_TANH,
} Approximation;

/* Only division reads `b`. FLOAT_F64 with ftz is the coarse form that uses the upper word alone. */
uint64_t approximate(Approximation function, FloatMode mode, uint64_t a, uint64_t b);

/* The same for f32 without ftz, but quicker, and with any NaN. */
float approximate_single(Approximation function, float a, float b);

/* The largest distance from the true value, `result`, at the operand `a`; infinite where the
 * manual promises nothing. */
double approximate_error(Approximation function, FloatMode mode, double a, double result);
