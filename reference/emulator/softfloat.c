/* Exact floating-point arithmetic on bits (PTX ISA 5.2, 6.5.2 and 9.7.3). */
#include "reference/emulator/softfloat.h"

#include <glib.h>
#include <math.h>
#include <string.h>

#include "reference/emulator/lanes.h"

typedef unsigned __int128 Wide;

static const Real not_a_number = {.kind = REAL_NAN};

static int bias(const FloatLayout *layout)
{
    return (1 << (layout->exponent_bits - 1)) - 1;
}

/* A magnitude is the exponent and fraction fields, which order as the numbers do. */
static uint64_t magnitude_of(const FloatLayout *layout, uint64_t bits)
{
    return bits >> layout->padding_bits & low_bits(layout->exponent_bits + layout->fraction_bits);
}

static uint64_t largest_magnitude(const FloatLayout *layout)
{
    if (layout->no_infinity)
        return low_bits(layout->exponent_bits + layout->fraction_bits) - 1;
    return (low_bits(layout->exponent_bits) << layout->fraction_bits) - 1;
}

uint64_t float_sign_bit(FloatFormat format)
{
    return UINT64_C(1) << (float_width(format) - 1);
}

uint64_t float_one(FloatFormat format)
{
    const FloatLayout *layout = &float_layouts[format];
    return (uint64_t)bias(layout) << (layout->fraction_bits + layout->padding_bits);
}

bool float_is_nan(FloatFormat format, uint64_t bits)
{
    const FloatLayout *layout = &float_layouts[format];
    return magnitude_of(layout, bits) > largest_magnitude(layout) + !layout->no_infinity;
}

bool float_is_subnormal(FloatFormat format, uint64_t bits)
{
    const FloatLayout *layout = &float_layouts[format];
    uint64_t magnitude = magnitude_of(layout, bits);
    return magnitude != 0 && magnitude >> layout->fraction_bits == 0;
}

Real real_unpack(FloatMode mode, uint64_t bits)
{
    const FloatLayout *layout = &float_layouts[mode.format];
    Real x = {.negative = (bits & float_sign_bit(mode.format)) != 0};
    uint64_t magnitude = magnitude_of(layout, bits);
    if (magnitude > largest_magnitude(layout)) {
        x.kind = float_is_nan(mode.format, bits) ? REAL_NAN : REAL_INFINITE;
        return x;
    }
    int field = (int)(magnitude >> layout->fraction_bits);
    uint64_t fraction = magnitude & low_bits(layout->fraction_bits);
    if (field != 0)
        x.significand = fraction | UINT64_C(1) << layout->fraction_bits;
    else if (!mode.ftz)
        x.significand = fraction;
    x.exponent = MAX(field, 1) - bias(layout) - (int)layout->fraction_bits;
    return x;
}

static int bit_length(Wide x)
{
    uint64_t high = (uint64_t)(x >> 64);
    if (high)
        return 128 - __builtin_clzll(high);
    return x ? 64 - __builtin_clzll((uint64_t)x) : 0;
}

/* The lowest bit of the result remembers whether anything was lost. */
static Wide shift_right_sticky(Wide x, int count)
{
    if (count >= 128)
        return x != 0;
    return x >> count | (x >> count << count != x);
}

static bool rounds_outward(FloatRounding rounding, bool negative)
{
    return rounding == (negative ? FLOAT_ROUND_DOWN : FLOAT_ROUND_UP);
}

/* |x| / 2^quantum, rounded to an integer, which must fit in 125 bits. */
static Wide round_to_quantum(Real x, int quantum, FloatRounding rounding)
{
    int drop = quantum - x.exponent;
    if (drop <= 0)
        return x.significand << -drop;
    Wide quarters = drop == 1 ? x.significand << 1 : shift_right_sticky(x.significand, drop - 2);
    Wide whole = quarters >> 2;
    unsigned rest = (unsigned)quarters & 3;
    if (rounding == FLOAT_ROUND_NEAREST)
        return whole + (rest + (unsigned)(whole & 1) > 2);
    if (rounding == FLOAT_ROUND_AWAY)
        return whole + (rest >= 2);
    return whole + (rest != 0 && rounds_outward(rounding, x.negative));
}

/* One more than largest_magnitude stands for infinity. */
static uint64_t round_magnitude(FloatMode mode, Real x)
{
    const FloatLayout *layout = &float_layouts[mode.format];
    uint64_t largest = largest_magnitude(layout);
    if (x.kind == REAL_INFINITE)
        return largest + 1;
    if (x.significand == 0)
        return 0;
    int field = x.exponent + bit_length(x.significand) - 1 + bias(layout);
    /* Hopper flushes what would be subnormal after rounding with an unbounded exponent. */
    int scale = mode.ftz ? field : MAX(field, 1);
    int quantum = scale - bias(layout) - (int)layout->fraction_bits;
    /* The leading bit, and any carry from rounding, add to the exponent field. */
    __int128 magnitude = (__int128)(scale - 1) * (INT64_C(1) << layout->fraction_bits) +
                         (__int128)round_to_quantum(x, quantum, mode.rounding);
    if (mode.ftz && magnitude <= low_bits(layout->fraction_bits))
        return 0;
    if (magnitude <= largest)
        return (uint64_t)magnitude;
    bool to_infinity = mode.rounding == FLOAT_ROUND_NEAREST || mode.rounding == FLOAT_ROUND_AWAY ||
                       rounds_outward(mode.rounding, x.negative);
    return largest + to_infinity;
}

uint64_t real_pack(FloatMode mode, Real x)
{
    const FloatLayout *layout = &float_layouts[mode.format];
    if (x.kind == REAL_NAN)
        return mode.sat ? 0 : layout->nan;
    if (x.negative && (mode.sat || mode.relu))
        return 0;
    uint64_t magnitude = round_magnitude(mode, x);
    if (mode.satfinite)
        magnitude = MIN(magnitude, largest_magnitude(layout));
    uint64_t bits = magnitude << layout->padding_bits;
    if (mode.sat)
        return MIN(bits, float_one(mode.format));
    return x.negative ? bits | float_sign_bit(mode.format) : bits;
}

Real real_from_integer(uint64_t bits, bool is_signed)
{
    bool negative = is_signed && (int64_t)bits < 0;
    return (Real){.negative = negative, .significand = (uint64_t)(negative ? -bits : bits)};
}

Real real_from_double(double number)
{
    uint64_t bits;
    memcpy(&bits, &number, sizeof bits);
    return real_unpack((FloatMode){.format = FLOAT_F64}, bits);
}

double real_to_double(Real x)
{
    uint64_t bits = real_pack((FloatMode){.format = FLOAT_F64}, x);
    double number;
    memcpy(&number, &bits, sizeof number);
    return number;
}

Real real_round_to_integral(Real x, FloatRounding rounding)
{
    if (x.kind != REAL_FINITE || x.exponent >= 0)
        return x;
    return (Real){.negative = x.negative, .significand = round_to_quantum(x, 0, rounding)};
}

uint64_t real_to_integer(Real x, FloatRounding rounding, unsigned width, bool is_signed)
{
    if (x.kind == REAL_NAN || real_is_zero(x) || (x.negative && !is_signed))
        return 0;
    uint64_t limit = low_bits(width - is_signed) + x.negative;
    uint64_t magnitude = limit;
    if (x.kind == REAL_FINITE && x.exponent + bit_length(x.significand) <= 64) {
        Wide rounded = round_to_quantum(x, 0, rounding);
        magnitude = (uint64_t)MIN(rounded, limit);
    }
    return x.negative ? -magnitude : magnitude;
}

/* Shifts a significand that is not zero left, until it has `length` bits. */
static Real normalise(Real x, int length)
{
    int shift = length - bit_length(x.significand);
    x.significand <<= shift;
    x.exponent -= shift;
    return x;
}

static Real add_nonzero(Real a, Real b, FloatRounding rounding)
{
    /* Twenty spare bits lie below a product. Operands that cancel deeply lose none of them. */
    a = normalise(a, 126);
    b = normalise(b, 126);
    bool a_is_larger =
        a.exponent != b.exponent ? a.exponent > b.exponent : a.significand > b.significand;
    Real sum = a_is_larger ? a : b;
    Real small = a_is_larger ? b : a;
    Wide aligned = shift_right_sticky(small.significand, sum.exponent - small.exponent);
    sum.significand += a.negative == b.negative ? aligned : -aligned;
    if (sum.significand == 0)
        sum.negative = rounding == FLOAT_ROUND_DOWN;
    return sum;
}

Real real_add(Real a, Real b, FloatRounding rounding)
{
    if (a.kind == REAL_NAN || b.kind == REAL_NAN)
        return not_a_number;
    if (a.kind == REAL_INFINITE)
        return b.kind == REAL_INFINITE && a.negative != b.negative ? not_a_number : a;
    if (b.kind == REAL_INFINITE)
        return b;
    if (a.significand == 0 && b.significand == 0 && a.negative != b.negative)
        return (Real){.negative = rounding == FLOAT_ROUND_DOWN};
    if (a.significand == 0 || b.significand == 0)
        return a.significand == 0 ? b : a;
    return add_nonzero(a, b, rounding);
}

Real real_multiply(Real a, Real b)
{
    Real product = {.negative = a.negative != b.negative, .kind = MAX(a.kind, b.kind)};
    if (product.kind != REAL_FINITE)
        return real_is_zero(a) || real_is_zero(b) ? not_a_number : product;
    product.significand = a.significand * b.significand;
    product.exponent = a.exponent + b.exponent;
    return product;
}

Real real_divide(Real a, Real b)
{
    Real quotient = {.negative = a.negative != b.negative};
    if (a.kind == REAL_NAN || b.kind == REAL_NAN ||
        (a.kind == REAL_INFINITE && b.kind == REAL_INFINITE) ||
        (real_is_zero(a) && real_is_zero(b)))
        return not_a_number;
    if (a.kind == REAL_INFINITE || real_is_zero(b)) {
        quotient.kind = REAL_INFINITE;
    } else if (b.kind == REAL_FINITE && a.significand != 0) {
        a = normalise(a, 120);
        quotient.significand = a.significand / b.significand;
        quotient.significand |= quotient.significand * b.significand != a.significand;
        quotient.exponent = a.exponent - b.exponent;
    }
    return quotient;
}

Real real_sqrt(Real a)
{
    if (a.kind == REAL_NAN || real_is_zero(a))
        return a;
    if (a.negative)
        return not_a_number;
    if (a.kind == REAL_INFINITE)
        return a;
    a = normalise(a, 120 + ((a.exponent + bit_length(a.significand)) & 1));
    /* One Newton step from any estimate lands on or just above the root. */
    Wide root = (uint64_t)sqrt((double)a.significand);
    root = (root + a.significand / root) / 2;
    while (root * root > a.significand)
        root--;
    return (Real){.significand = root | (root * root != a.significand), .exponent = a.exponent / 2};
}

Real real_negate(Real a)
{
    a.negative = !a.negative;
    return a;
}

FloatOrder real_compare(Real a, Real b)
{
    if (a.kind == REAL_NAN || b.kind == REAL_NAN)
        return FLOAT_UNORDERED;
    Real difference = real_add(a, real_negate(b), FLOAT_ROUND_NEAREST);
    if (difference.kind == REAL_NAN || real_is_zero(difference))
        return FLOAT_EQUAL;
    return difference.negative ? FLOAT_LESS : FLOAT_GREATER;
}

uint64_t float_add(FloatMode mode, uint64_t a, uint64_t b)
{
    return real_pack(mode, real_add(real_unpack(mode, a), real_unpack(mode, b), mode.rounding));
}

uint64_t float_subtract(FloatMode mode, uint64_t a, uint64_t b)
{
    return float_add(mode, a, b ^ float_sign_bit(mode.format));
}

uint64_t float_multiply(FloatMode mode, uint64_t a, uint64_t b)
{
    return real_pack(mode, real_multiply(real_unpack(mode, a), real_unpack(mode, b)));
}

uint64_t float_fma(FloatMode mode, uint64_t a, uint64_t b, uint64_t c)
{
    Real product = real_multiply(real_unpack(mode, a), real_unpack(mode, b));
    return real_pack(mode, real_add(product, real_unpack(mode, c), mode.rounding));
}

uint64_t float_divide(FloatMode mode, uint64_t a, uint64_t b)
{
    return real_pack(mode, real_divide(real_unpack(mode, a), real_unpack(mode, b)));
}

uint64_t float_sqrt(FloatMode mode, uint64_t a)
{
    return real_pack(mode, real_sqrt(real_unpack(mode, a)));
}

FloatOrder float_compare(FloatMode mode, uint64_t a, uint64_t b)
{
    return real_compare(real_unpack(mode, a), real_unpack(mode, b));
}

double float_to_double(FloatFormat format, uint64_t bits)
{
    return real_to_double(real_unpack((FloatMode){.format = format}, bits));
}
