/* Approximate instructions (PTX ISA 9.7.3.8, 9.7.3.13 to 9.7.3.22, 9.7.4.9 and 9.7.4.10). */
#include "reference/emulator/approximate.h"

#include <glib.h>
#include <math.h>

static const uint64_t upper_word = UINT64_C(0xffffffff00000000);

static double true_value(Approximation function, double a, double b)
{
    switch (function) {
    case APPROXIMATE_DIV:
        /* It multiplies by a reciprocal, which is flushed to zero for the largest divisors. */
        return fabs(b) > 0x1p126 ? a * copysign(0, b) : a / b;
    case APPROXIMATE_DIV_FULL:
        return a / b;
    case APPROXIMATE_RCP:
        return 1 / a;
    case APPROXIMATE_SQRT:
        return sqrt(a);
    case APPROXIMATE_RSQRT:
        return 1 / sqrt(a);
    case APPROXIMATE_SIN:
        return sin(a);
    case APPROXIMATE_COS:
        return cos(a);
    case APPROXIMATE_LG2:
        return log2(a);
    case APPROXIMATE_EX2:
        return exp2(a);
    case APPROXIMATE_TANH:
        return tanh(a);
    }
    g_assert_not_reached();
}

static bool is_coarse(FloatMode mode)
{
    return mode.format == FLOAT_F64 && mode.ftz;
}

float approximate_single(Approximation function, float a, float b)
{
    return (float)true_value(function, a, b);
}

uint64_t approximate(Approximation function, FloatMode mode, uint64_t a, uint64_t b)
{
    double x = real_to_double(real_unpack(mode, is_coarse(mode) ? a & upper_word : a));
    double y = true_value(function, x, real_to_double(real_unpack(mode, b)));
    uint64_t bits = real_pack(mode, real_from_double(y));
    if (!is_coarse(mode))
        return bits;
    return (isnan(y) ? INT64_MAX : bits) & upper_word;
}

static double ulp_at(FloatFormat format, double number)
{
    double least = float_to_double(format, 1);
    return number == 0 ? least
                       : fmax(ldexp(1, ilogb(number) - (int)float_fraction_bits(format)), least);
}

static double sine_error(double angle)
{
    if (fabs(angle) <= 2 * G_PI)
        return exp2(-20.5);
    return fabs(angle) <= 100 * G_PI ? exp2(-14.7) : INFINITY;
}

double approximate_error(Approximation function, FloatMode mode, double a, double result)
{
    if (!isfinite(result))
        return 0;
    double size = fabs(result);
    double ulp = ulp_at(mode.format, result);
    /* The manual gives no bound for doubles. These are the last place of the result. */
    if (mode.format == FLOAT_F64)
        return is_coarse(mode) ? size * 0x1p-19 : 2 * ulp;
    bool is_f16 = mode.format == FLOAT_F16;
    bool is_f32 = mode.format == FLOAT_F32;
    switch (function) {
    case APPROXIMATE_DIV:
    case APPROXIMATE_DIV_FULL:
        return 2 * ulp;
    case APPROXIMATE_RCP:
        return ulp;
    case APPROXIMATE_SQRT:
        return size * 0x1p-23;
    case APPROXIMATE_RSQRT:
        return size * exp2(-22.9);
    case APPROXIMATE_SIN:
    case APPROXIMATE_COS:
        return sine_error(a);
    case APPROXIMATE_LG2:
        return a > 0.5 && a < 2 ? 0x1p-22 : size * 0x1p-22;
    case APPROXIMATE_EX2:
        return is_f32 ? 2.5 * ulp : fmax(size * (is_f16 ? exp2(-9.9) : 0x1p-7), ulp);
    case APPROXIMATE_TANH:
        return is_f32 ? size * 0x1p-11 : is_f16 ? exp2(-10.987) : 0x1p-8;
    }
    g_assert_not_reached();
}
