/* Optional help for C references and input generators: seeded random numbers, and the 16-bit
 * floating-point types, which arrive as uint16_t. Results are the same on every machine. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* SplitMix64. `state` starts as the generator's seed. */
static inline uint64_t dk_random(uint64_t *dk_state)
{
    uint64_t dk_z = *dk_state += 0x9e3779b97f4a7c15u;
    dk_z = (dk_z ^ (dk_z >> 30)) * 0xbf58476d1ce4e5b9u;
    dk_z = (dk_z ^ (dk_z >> 27)) * 0x94d049bb133111ebu;
    return dk_z ^ (dk_z >> 31);
}

/* In [0, 1). */
static inline double dk_uniform(uint64_t *dk_state)
{
    return (double)(dk_random(dk_state) >> 11) * 0x1p-53;
}

static inline double dk_half_value(uint16_t dk_bits, int dk_fraction_bits)
{
    int dk_top = 0x7fff >> dk_fraction_bits;
    int dk_exponent = (dk_bits & 0x7fff) >> dk_fraction_bits;
    int dk_fraction = dk_bits & ((1 << dk_fraction_bits) - 1);
    double dk_size = dk_fraction ? __builtin_nan("") : __builtin_inf();
    if (dk_exponent == 0)
        dk_size = __builtin_ldexp(dk_fraction, 1 - dk_top / 2 - dk_fraction_bits);
    else if (dk_exponent < dk_top)
        dk_size = __builtin_ldexp(dk_fraction + (1 << dk_fraction_bits),
                                  dk_exponent - dk_top / 2 - dk_fraction_bits);
    return dk_bits & 0x8000 ? -dk_size : dk_size;
}

/* Rounds in the current rounding mode, as a cast to float does. */
static inline uint16_t dk_half_bits(double dk_value, int dk_fraction_bits)
{
    int dk_top = 0x7fff >> dk_fraction_bits;
    int dk_infinity = dk_top << dk_fraction_bits;
    int dk_sign = __builtin_signbit(dk_value) ? 0x8000 : 0;
    if (__builtin_isnan(dk_value))
        return 0x7fff;
    if (__builtin_isinf(dk_value) || dk_value == 0)
        return (uint16_t)(dk_sign | (dk_value == 0 ? 0 : dk_infinity));
    int dk_exponent = __builtin_ilogb(dk_value) + dk_top / 2;
    dk_exponent = dk_exponent < 1 ? 1 : dk_exponent;
    double dk_scaled = __builtin_ldexp(dk_value, dk_fraction_bits + dk_top / 2 - dk_exponent);
    int dk_bits = ((dk_exponent - 1) << dk_fraction_bits) +
                  (int)__builtin_fabs(__builtin_nearbyint(dk_scaled));
    return (uint16_t)(dk_sign | (dk_bits < dk_infinity ? dk_bits : dk_infinity));
}

#define dk_from_f16(bits) ((float)dk_half_value(bits, 10))
#define dk_from_bf16(bits) ((float)dk_half_value(bits, 7))
#define dk_to_f16(value) dk_half_bits(value, 10)
#define dk_to_bf16(value) dk_half_bits(value, 7)
