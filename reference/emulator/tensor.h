/* One element of a matrix product, as tensor cores compute it. */
#pragma once

#include "reference/emulator/softfloat.h"

/* c + Σ a[i]·b[i], in `mode`. The manual leaves the order and rounding open; this follows Hopper.
 * The operands come from real_unpack, and `scale` is the sum of the fraction bits of the formats
 * of `a` and `b`, `c_scale` those of `c`. */
uint64_t tensor_dot(FloatMode mode, const Real *a, const Real *b, unsigned count, int scale, Real c,
                    int c_scale);
