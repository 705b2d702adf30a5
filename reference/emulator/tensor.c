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
};

TensorTerm tensor_term(FloatFormat format, uint64_t bits)
{
    Real real = real_unpack((FloatMode){.format = format}, bits);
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
    return real_pack(mode, real_from_double(sum));
}

static uint64_t chain_of_fmas(const TensorSum *sum, const TensorTerm *a, const TensorTerm *b,
                              uint64_t c)
{
    FloatMode mode = sum->d;
    mode.format = MAX(mode.format, FLOAT_F32);
    Real total = real_unpack((FloatMode){.format = sum->c}, c);
    for (unsigned i = 0; i < sum->k; i++) {
        Real product = real_multiply(real_from_double(a[i].value), real_from_double(b[i].value));
        total = real_unpack(mode, real_pack(mode, real_add(product, total, mode.rounding)));
    }
    return real_pack(sum->d, total);
}

uint64_t tensor_dot(const TensorSum *sum, const TensorTerm *a, const TensorTerm *b, uint64_t c)
{
    if (sum->step == 1)
        return chain_of_fmas(sum, a, b, c);
    for (unsigned i = 0; i < sum->k; i += sum->step)
        c = aligned_sum(sum->d, a + i, b + i, sum->step,
                        tensor_term(i ? sum->d.format : sum->c, c));
    return c;
}
