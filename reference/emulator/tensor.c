/* Tensor-core sums (PTX ISA 9.7.14.5.14). Below f64, the exact products and the accumulator are
 * aligned to the largest exponent among them, cut to a fixed width, and added at once. Each step of
 * that is exact in a double. */
#include "reference/emulator/tensor.h"

#include <glib.h>
#include <math.h>

enum {
    KEPT_FRACTION_BITS = 25,
    LEAST_EXPONENT = -133,
    EXPONENT_OF_ZERO = -1000,
    MOST_TERMS = 16,
};

TensorTerm tensor_term(FloatFormat format, uint64_t bits)
{
    Real real = real_unpack((FloatMode){.format = format}, bits);
    if (format == FLOAT_E4M3)
        return tensor_term(FLOAT_F16, real_pack((FloatMode){.format = FLOAT_F16}, real));
    return (TensorTerm){real_to_double(real),
                        real_is_zero(real) ? EXPONENT_OF_ZERO
                                           : real.exponent + (int)float_fraction_bits(format)};
}

static uint64_t aligned_sum(FloatMode mode, const TensorTerm *a, const TensorTerm *b,
                            unsigned count, TensorTerm c)
{
    int top = MAX(c.exponent, LEAST_EXPONENT);
    double plain = c.value;
    for (unsigned i = 0; i < count; i++) {
        top = MAX(top, a[i].exponent + b[i].exponent);
        plain += a[i].value * b[i].value;
    }
    if (!isfinite(plain))
        return real_pack(mode, real_from_double(plain));
    double scale = ldexp(1, KEPT_FRACTION_BITS - top);
    int64_t total = (int64_t)(c.value * scale);
    for (unsigned i = 0; i < count; i++)
        total += (int64_t)(a[i].value * b[i].value * scale);
    double sum = (double)total / scale;
    /* Singles are truncated, but still overflow to infinity. */
    if (mode.format == FLOAT_F32 && fabs(sum) < 0x1p128)
        mode.rounding = FLOAT_ROUND_ZERO;
    uint64_t bits = real_pack(mode, real_from_double(sum));
    /* An underflow loses its sign. */
    return bits == float_sign_bit(mode.format) ? 0 : bits;
}

static uint64_t sum_blocks(const TensorSum *sum, const TensorTerm *a, const TensorTerm *b,
                           uint64_t c)
{
    FloatMode mode = {.format = MAX(sum->c, sum->d.format)};
    if (sum->c != mode.format)
        c = real_pack(mode, real_unpack((FloatMode){.format = sum->c}, c));
    for (unsigned i = 0; i < sum->k; i += sum->step)
        c = aligned_sum(mode, a + i, b + i, sum->step, tensor_term(mode.format, c));
    return mode.format == sum->d.format ? c : real_pack(sum->d, real_unpack(mode, c));
}

static uint64_t sum_interleaved(const TensorSum *sum, const TensorTerm *a, const TensorTerm *b,
                                uint64_t c)
{
    uint64_t total = 0;
    for (unsigned half = 0; half < 2; half++) {
        TensorTerm left[MOST_TERMS], right[MOST_TERMS];
        for (unsigned i = 0; i < sum->k / 2; i++) {
            left[i] = a[i / 2 * 4 + half * 2 + i % 2];
            right[i] = b[i / 2 * 4 + half * 2 + i % 2];
        }
        total = aligned_sum(sum->d, left, right, sum->k / 2, tensor_term(sum->d.format, total));
    }
    return float_add(sum->d, total, c);
}

static uint64_t sum_fmas(const TensorSum *sum, const TensorTerm *a, const TensorTerm *b, uint64_t c)
{
    for (unsigned i = 0; i < sum->k; i++) {
        Real product = real_multiply(real_from_double(a[i].value), real_from_double(b[i].value));
        c = real_pack(sum->d, real_add(product, real_unpack(sum->d, c), sum->d.rounding));
    }
    return c;
}

/* A product of halves is exact in a single. */
static uint64_t sum_singles(const TensorSum *sum, const TensorTerm *a, const TensorTerm *b,
                            uint64_t c)
{
    float p[4], start = (float)float_to_double(sum->c, c);
    for (int i = 0; i < 4; i++)
        p[i] = (float)(a[i].value * b[i].value);
    float total = sum->d.format == FLOAT_F16 ? start + (p[0] + p[1]) + (p[2] + p[3])
                                             : start + (0.0f + p[0] + p[1] + p[2] + p[3]);
    return real_pack(sum->d, real_from_double(total));
}

uint64_t tensor_dot(const TensorSum *sum, const TensorTerm *a, const TensorTerm *b, uint64_t c)
{
    switch (sum->method) {
    case TENSOR_BLOCKS:
        return sum_blocks(sum, a, b, c);
    case TENSOR_INTERLEAVED:
        return sum_interleaved(sum, a, b, c);
    case TENSOR_FMAS:
        return sum_fmas(sum, a, b, c);
    case TENSOR_SINGLES:
        return sum_singles(sum, a, b, c);
    }
    g_assert_not_reached();
}
