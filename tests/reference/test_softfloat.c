/* The emulator's arithmetic against MPFR, in every format and rounding mode. Bits are decoded
 * here, so that the two sides share nothing. */
#include <criterion/criterion.h>
#include <glib.h>
#include <inttypes.h>
#include <stdint.h>

#include <mpfr.h>

#include "reference/emulator/softfloat.h"
#include "support/rng.h"

enum {
    SAMPLES = 6000
};

typedef struct {
    FloatFormat format;
    int exponent_bits;
    int fraction_bits;
    int padding_bits;
} Format;

static const Format formats[] = {
    {FLOAT_E5M2, 5, 2, 0},   {FLOAT_F16, 5, 10, 0}, {FLOAT_BF16, 8, 7, 0},
    {FLOAT_TF32, 8, 10, 13}, {FLOAT_F32, 8, 23, 0}, {FLOAT_F64, 11, 52, 0},
};

static const mpfr_rnd_t directions[] = {
    [FLOAT_ROUND_NEAREST] = MPFR_RNDN,
    [FLOAT_ROUND_ZERO] = MPFR_RNDZ,
    [FLOAT_ROUND_DOWN] = MPFR_RNDD,
    [FLOAT_ROUND_UP] = MPFR_RNDU,
};

static int bias_of(const Format *format)
{
    return (1 << (format->exponent_bits - 1)) - 1;
}

static void decode(mpfr_t out, const Format *format, uint64_t bits)
{
    bits >>= format->padding_bits;
    uint64_t unit = UINT64_C(1) << format->fraction_bits;
    uint64_t fraction = bits % unit;
    int top = (1 << format->exponent_bits) - 1;
    int field = (int)(bits / unit) & top;
    if (field == top && fraction)
        mpfr_set_nan(out);
    else if (field == top)
        mpfr_set_inf(out, 1);
    else
        mpfr_set_uj_2exp(out, field ? fraction + unit : fraction,
                         MAX(field, 1) - bias_of(format) - format->fraction_bits, MPFR_RNDN);
    mpfr_setsign(out, out, bits / unit >> format->exponent_bits & 1, MPFR_RNDN);
}

/* Fractions with few or many ones make ties and carries; exponents near each other cancel. */
static uint64_t sample(Rng *rng, const Format *format)
{
    uint64_t top = (UINT64_C(1) << format->exponent_bits) - 1;
    uint64_t fields[] = {0,
                         0,
                         1,
                         top - 1,
                         top,
                         top / 2,
                         top / 2 - 1,
                         top / 2 + rng_below(rng, 9),
                         rng_below(rng, top),
                         rng_below(rng, top)};
    uint64_t one_bit = UINT64_C(1) << rng_below(rng, (uint64_t)format->fraction_bits);
    uint64_t fractions[] = {0,        1,        UINT64_MAX,    one_bit,
                            ~one_bit, -one_bit, rng_next(rng), rng_next(rng) & -one_bit};
    uint64_t bits = rng_below(rng, 2) << format->exponent_bits;
    bits = (bits | fields[rng_below(rng, G_N_ELEMENTS(fields))]) << format->fraction_bits;
    bits |= fractions[rng_below(rng, 8)] & ((UINT64_C(1) << format->fraction_bits) - 1);
    return bits << format->padding_bits;
}

/* Brings `expected`, rounded with an unbounded exponent, into the format's range, and compares. */
static bool agrees(const Format *format, mpfr_t expected, int ternary, mpfr_rnd_t direction,
                   uint64_t found_bits)
{
    mpfr_exp_t least = mpfr_get_emin();
    mpfr_exp_t most = mpfr_get_emax();
    mpfr_set_emin(2 - bias_of(format) - format->fraction_bits);
    mpfr_set_emax(bias_of(format) + 1);
    mpfr_subnormalize(expected, mpfr_check_range(expected, ternary, direction), direction);
    mpfr_set_emin(least);
    mpfr_set_emax(most);
    MPFR_DECL_INIT(found, 64);
    decode(found, format, found_bits);
    if (mpfr_nan_p(expected))
        return mpfr_nan_p(found);
    return mpfr_equal_p(expected, found) && !mpfr_signbit(expected) == !mpfr_signbit(found);
}

static void check_arithmetic(const Format *format, FloatRounding rounding, const uint64_t x[3])
{
    FloatMode mode = {.format = format->format, .rounding = rounding};
    mpfr_rnd_t direction = directions[rounding];
    MPFR_DECL_INIT(a, 64);
    MPFR_DECL_INIT(b, 64);
    MPFR_DECL_INIT(c, 64);
    decode(a, format, x[0]);
    decode(b, format, x[1]);
    decode(c, format, x[2]);
    mpfr_t d;
    mpfr_init2(d, format->fraction_bits + 1);
#define CHECK(ternary, found)                                                                      \
    if (!agrees(format, d, ternary, direction, found))                                             \
    cr_assert_fail("%s, format %d, rounding %d: %" PRIx64 " %" PRIx64 " %" PRIx64, #found,         \
                   mode.format, rounding, x[0], x[1], x[2])
    CHECK(mpfr_add(d, a, b, direction), float_add(mode, x[0], x[1]));
    CHECK(mpfr_sub(d, a, b, direction), float_subtract(mode, x[0], x[1]));
    CHECK(mpfr_mul(d, a, b, direction), float_multiply(mode, x[0], x[1]));
    CHECK(mpfr_div(d, a, b, direction), float_divide(mode, x[0], x[1]));
    CHECK(mpfr_sqrt(d, a, direction), float_sqrt(mode, x[0]));
    CHECK(mpfr_fma(d, a, b, c, direction), float_fma(mode, x[0], x[1], x[2]));
    CHECK(mpfr_rint(d, a, direction),
          real_pack(mode, real_round_to_integral(real_unpack(mode, x[0]), rounding)));
    uint64_t integer = x[0] * x[1] + x[2];
    CHECK(mpfr_set_uj(d, integer, direction), real_pack(mode, real_from_integer(integer, false)));
    CHECK(mpfr_set_sj(d, (int64_t)-integer, direction),
          real_pack(mode, real_from_integer(-integer, true)));
#undef CHECK
    mpfr_clear(d);
    FloatOrder order = mpfr_unordered_p(a, b) ? FLOAT_UNORDERED
                       : mpfr_less_p(a, b)    ? FLOAT_LESS
                       : mpfr_equal_p(a, b)   ? FLOAT_EQUAL
                                              : FLOAT_GREATER;
    if (float_compare(mode, x[0], x[1]) != order)
        cr_assert_fail("comparing %" PRIx64 " with %" PRIx64, x[0], x[1]);
}

TestSuite(softfloat, .fini = mpfr_free_cache);

Test(softfloat, arithmetic_matches_mpfr)
{
    Rng rng = rng_new(1, "arithmetic");
    for (const Format *format = formats; format < formats + G_N_ELEMENTS(formats); format++) {
        for (int i = 0; i < SAMPLES; i++) {
            uint64_t x[3] = {sample(&rng, format), sample(&rng, format), sample(&rng, format)};
            if (i % 4 == 0) /* the fused sum is then the product's rounding error */
                x[2] = float_multiply((FloatMode){.format = format->format}, x[0], x[1]) ^
                       float_sign_bit(format->format);
            for (FloatRounding rounding = 0; rounding < G_N_ELEMENTS(directions); rounding++)
                check_arithmetic(format, rounding, x);
        }
    }
}

Test(softfloat, conversions_between_formats_match_mpfr)
{
    Rng rng = rng_new(2, "conversions");
    for (int i = 0; i < 30 * SAMPLES; i++) {
        const Format *from = &formats[rng_below(&rng, G_N_ELEMENTS(formats))];
        const Format *to = &formats[rng_below(&rng, G_N_ELEMENTS(formats))];
        FloatMode mode = {.format = to->format, .rounding = rng_below(&rng, 4)};
        mpfr_rnd_t direction = directions[mode.rounding];
        uint64_t bits = sample(&rng, from);
        MPFR_DECL_INIT(a, 64);
        decode(a, from, bits);
        mpfr_t d;
        mpfr_init2(d, to->fraction_bits + 1);
        uint64_t found = real_pack(mode, real_unpack((FloatMode){.format = from->format}, bits));
        if (!agrees(to, d, mpfr_set(d, a, direction), direction, found))
            cr_assert_fail("%" PRIx64 " from format %d to %d", bits, from->format, to->format);
        mpfr_clear(d);
    }
}

Test(softfloat, conversions_to_integers_round_and_clamp_as_mpfr_does)
{
    Rng rng = rng_new(3, "integers");
    for (int i = 0; i < 10 * SAMPLES; i++) {
        const Format *format = &formats[rng_below(&rng, G_N_ELEMENTS(formats))];
        FloatRounding rounding = rng_below(&rng, 4);
        uint64_t bits = sample(&rng, format);
        MPFR_DECL_INIT(a, 64);
        decode(a, format, bits);
        Real x = real_unpack((FloatMode){.format = format->format}, bits);
        int shift = (int)rng_below(&rng, 66);
        mpfr_mul_2si(a, a, shift, MPFR_RNDN);
        x.exponent += shift;
        int64_t whole = mpfr_get_sj(a, directions[rounding]);
        uint64_t natural = mpfr_get_uj(a, directions[rounding]);
        if (real_to_integer(x, rounding, 64, true) != (uint64_t)whole ||
            real_to_integer(x, rounding, 64, false) != natural ||
            real_to_integer(x, rounding, 8, true) != (uint64_t)CLAMP(whole, -128, 127) ||
            real_to_integer(x, rounding, 32, false) != MIN(natural, UINT32_MAX))
            cr_assert_fail("%" PRIx64 " of format %d, times 2^%d", bits, format->format, shift);
    }
}

static uint64_t packed(FloatMode mode, double number)
{
    return real_pack(mode, real_from_double(number));
}

Test(softfloat, ftz_flushes_operands_and_results_and_keeps_the_sign)
{
    FloatMode mode = {.format = FLOAT_F32, .ftz = true};
    cr_assert_eq(float_multiply(mode, 0x80400000, 0x7e000000), 0x80000000);
    cr_assert_eq(float_subtract(mode, 0x00800000, 0x00800001), 0x80000000);
    cr_assert_eq(float_compare(mode, 1, 0x80000001), FLOAT_EQUAL);
    cr_assert_eq(packed(mode, 0x1p-126), 0x00800000);
}

Test(softfloat, sat_and_relu_clamp)
{
    FloatMode sat = {.format = FLOAT_F16, .sat = true};
    cr_assert_eq(packed(sat, 1e9), 0x3c00);
    cr_assert_eq(packed(sat, 0.5), 0x3800);
    cr_assert_eq(packed(sat, -0.0), 0);
    cr_assert_eq(float_divide(sat, 0, 0), 0);
    FloatMode relu = {.format = FLOAT_BF16, .relu = true};
    cr_assert_eq(packed(relu, -2), 0);
    cr_assert_eq(packed(relu, 2), 0x4000);
    cr_assert_eq(float_divide(relu, 0, 0), 0x7fff);
}

Test(softfloat, e4m3_has_numbers_where_others_have_infinity)
{
    FloatMode mode = {.format = FLOAT_E4M3, .satfinite = true};
    cr_assert_eq(float_to_double(FLOAT_E4M3, 0x7e), 448);
    cr_assert_eq(float_to_double(FLOAT_E4M3, 0x01), 0x1p-9);
    cr_assert_eq(packed(mode, -1e9), 0xfe);
    for (uint64_t bits = 0; bits < 256; bits++)
        cr_assert_eq(real_pack(mode, real_unpack(mode, bits)), bits == 0xff ? 0x7f : bits);
}

Test(softfloat, rna_breaks_ties_away_from_zero)
{
    cr_assert_eq(packed((FloatMode){.format = FLOAT_TF32}, -1 - 0x1p-11), 0xbf800000);
    FloatMode away = {.format = FLOAT_TF32, .rounding = FLOAT_ROUND_AWAY};
    cr_assert_eq(packed(away, -1 - 0x1p-11), 0xbf802000);
    cr_assert_eq(packed(away, 1 + 0x1p-12), 0x3f800000);
}
