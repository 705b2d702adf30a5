/* Exact floating-point arithmetic on bits, in every format and rounding mode of PTX. It uses
 * integers only, so the host's floating-point state does not matter. Each operation takes its
 * operands apart into Reals, works exactly, and rounds once in real_pack: the only place that
 * rounds, flushes, clamps or encodes a NaN. */
#pragma once

#include <stdint.h>

typedef enum {
    FLOAT_E4M3,
    FLOAT_E5M2,
    FLOAT_F16,
    FLOAT_BF16,
    FLOAT_TF32, /* laid out as f32; the low 13 bits are ignored, and written as zero */
    FLOAT_F32,
    FLOAT_F64,
} FloatFormat;

typedef enum {
    FLOAT_ROUND_NEAREST, /* ties to even */
    FLOAT_ROUND_ZERO,
    FLOAT_ROUND_DOWN,
    FLOAT_ROUND_UP,
    FLOAT_ROUND_AWAY, /* to nearest, with ties away from zero */
} FloatRounding;

typedef struct {
    FloatFormat format;
    FloatRounding rounding;
    bool ftz;       /* subnormal operands and results become zero, and keep their sign */
    bool sat;       /* results are clamped to [+0, 1], and NaN becomes +0 */
    bool relu;      /* negative results become +0 */
    bool satfinite; /* infinite results become the largest finite number */
} FloatMode;

typedef enum {
    REAL_FINITE,
    REAL_INFINITE,
    REAL_NAN,
} RealKind;

/* significand × 2^exponent. An inexact result has at least 60 bits, and the lowest is set. */
typedef struct {
    unsigned __int128 significand;
    int exponent;
    RealKind kind;
    bool negative;
} Real;

/* One bit each, so that a comparison operator is a set of them. */
typedef enum {
    FLOAT_LESS = 1 << 0,
    FLOAT_EQUAL = 1 << 1,
    FLOAT_GREATER = 1 << 2,
    FLOAT_UNORDERED = 1 << 3,
} FloatOrder;

typedef struct {
    unsigned exponent_bits;
    unsigned fraction_bits;
    unsigned padding_bits; /* below the fraction */
    bool no_infinity;      /* the top exponent holds numbers, and only all ones is NaN */
    uint64_t nan;          /* what Hopper gives for an invalid operation */
} FloatLayout;

static const FloatLayout float_layouts[] = {
    [FLOAT_E4M3] = {.exponent_bits = 4, .fraction_bits = 3, .no_infinity = true, .nan = 0x7f},
    [FLOAT_E5M2] = {.exponent_bits = 5, .fraction_bits = 2, .nan = 0x7f},
    [FLOAT_F16] = {.exponent_bits = 5, .fraction_bits = 10, .nan = 0x7fff},
    [FLOAT_BF16] = {.exponent_bits = 8, .fraction_bits = 7, .nan = 0x7fff},
    [FLOAT_TF32] = {.exponent_bits = 8, .fraction_bits = 10, .padding_bits = 13, .nan = 0x7fffe000},
    [FLOAT_F32] = {.exponent_bits = 8, .fraction_bits = 23, .nan = 0x7fffffff},
    [FLOAT_F64] = {.exponent_bits = 11, .fraction_bits = 52, .nan = 0xfff8000000000000},
};

static inline unsigned float_width(FloatFormat format)
{
    const FloatLayout *layout = &float_layouts[format];
    return 1 + layout->exponent_bits + layout->fraction_bits + layout->padding_bits;
}

static inline unsigned float_fraction_bits(FloatFormat format)
{
    return float_layouts[format].fraction_bits;
}

uint64_t float_sign_bit(FloatFormat format);
uint64_t float_one(FloatFormat format);
bool float_is_nan(FloatFormat format, uint64_t bits);
bool float_is_subnormal(FloatFormat format, uint64_t bits);

/* A finite number's significand is the stored one, with its leading bit: it is not normalised. */
Real real_unpack(FloatMode mode, uint64_t bits);
uint64_t real_pack(FloatMode mode, Real x);

Real real_from_integer(uint64_t bits, bool is_signed);
Real real_from_double(double number);
double real_to_double(Real x);

/* Rounds, and clamps to the range of the type. The result is extended to 64 bits; NaN gives 0. */
uint64_t real_to_integer(Real x, FloatRounding rounding, unsigned width, bool is_signed);
Real real_round_to_integral(Real x, FloatRounding rounding);

/* Operands have at most 53 significant bits, except that real_add also takes their products.
 * `rounding` decides only the sign of a sum that cancels to zero. */
Real real_add(Real a, Real b, FloatRounding rounding);
Real real_multiply(Real a, Real b);
Real real_divide(Real a, Real b);
Real real_sqrt(Real a);
Real real_negate(Real a);
FloatOrder real_compare(Real a, Real b);

static inline bool real_is_zero(Real x)
{
    return x.kind == REAL_FINITE && x.significand == 0;
}

uint64_t float_add(FloatMode mode, uint64_t a, uint64_t b);
uint64_t float_subtract(FloatMode mode, uint64_t a, uint64_t b);
uint64_t float_multiply(FloatMode mode, uint64_t a, uint64_t b);
uint64_t float_fma(FloatMode mode, uint64_t a, uint64_t b, uint64_t c);
uint64_t float_divide(FloatMode mode, uint64_t a, uint64_t b);
uint64_t float_sqrt(FloatMode mode, uint64_t a);
FloatOrder float_compare(FloatMode mode, uint64_t a, uint64_t b);
double float_to_double(FloatFormat format, uint64_t bits);
