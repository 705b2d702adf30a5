/* Tensor-core sums (PTX ISA 9.7.14.5.14). Below f64, the exact products and the accumulator are
 * aligned to the largest exponent among them, cut to a fixed width, and added at once. */
#include "reference/emulator/tensor.h"

#include <glib.h>

enum {
    KEPT_FRACTION_BITS = 25,
    LEAST_EXPONENT = -133,
    MOST_TERMS = 33,
};

static uint64_t chain_of_fmas(FloatMode mode, const Real *a, const Real *b, unsigned count, Real c)
{
    uint64_t sum = 0;
    for (unsigned i = 0; i < count; i++) {
        sum = real_pack(mode, real_add(real_multiply(a[i], b[i]), c, mode.rounding));
        c = real_unpack(mode, sum);
    }
    return sum;
}

static int64_t truncate_to(Real term, int quantum)
{
    int shift = term.exponent - quantum;
    if (term.significand == 0 || shift <= -64)
        return 0;
    int64_t size = (int64_t)(shift < 0 ? term.significand >> -shift : term.significand << shift);
    return term.negative ? -size : size;
}

uint64_t tensor_dot(FloatMode mode, const Real *a, const Real *b, unsigned count, int scale, Real c,
                    int c_scale)
{
    if (mode.format == FLOAT_F64)
        return chain_of_fmas(mode, a, b, count, c);
    g_assert(count < MOST_TERMS);
    Real terms[MOST_TERMS];
    Real special = {0};
    int top = LEAST_EXPONENT;
    for (unsigned i = 0; i <= count; i++) {
        terms[i] = i < count ? real_multiply(a[i], b[i]) : c;
        if (terms[i].kind != REAL_FINITE)
            special = real_add(special, terms[i], FLOAT_ROUND_NEAREST);
        else if (terms[i].significand != 0)
            top = MAX(top, terms[i].exponent + (i < count ? scale : c_scale));
    }
    if (special.kind != REAL_FINITE)
        return real_pack(mode, special);
    int64_t total = 0;
    for (unsigned i = 0; i <= count; i++)
        total += truncate_to(terms[i], top - KEPT_FRACTION_BITS);
    Real sum = real_from_integer((uint64_t)total, true);
    sum.exponent = top - KEPT_FRACTION_BITS;
    /* Singles are truncated, but still overflow to infinity. */
    if (mode.format == FLOAT_F32 && ABS(real_to_double(sum)) < 0x1p128)
        mode.rounding = FLOAT_ROUND_ZERO;
    return real_pack(mode, sum);
}
