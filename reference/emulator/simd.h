/* Loops over a warp's lanes that the executor's vector paths share. */
#pragma once

#include "reference/emulator/handler.h"

#define LANE_BITS_4(n) 1u << (n), 2u << (n), 4u << (n), 8u << (n)
#define LANE_BITS_16(n)                                                                            \
    LANE_BITS_4(n), LANE_BITS_4((n) + 4), LANE_BITS_4((n) + 8), LANE_BITS_4((n) + 12)
static const alignas(64) uint32_t lane_bit[WARP_LANES] = {LANE_BITS_16(0), LANE_BITS_16(16)};
static const alignas(64) uint64_t wide_lane_bit[WARP_LANES] = {LANE_BITS_16(0), LANE_BITS_16(16)};

/* Sets to[lane] to `value`, an expression of `lane`, in `lanes`. It is evaluated in all. */
#define BLEND(T, bit_table, to, lanes, value)                                                      \
    do {                                                                                           \
        T *blend_to = (to);                                                                        \
        const T blend_lanes = (lanes);                                                             \
        if (blend_lanes == ALL_LANES) {                                                            \
            EACH_LANE (lane)                                                                       \
                blend_to[lane] = (value);                                                          \
        } else {                                                                                   \
            EACH_LANE (lane) {                                                                     \
                const T chosen = (T)0 - ((blend_lanes & (bit_table)[lane]) != 0);                  \
                blend_to[lane] = (blend_to[lane] & ~chosen) | ((value) & chosen);                  \
            }                                                                                      \
        }                                                                                          \
    } while (0)
#define BLEND32(to, lanes, value) BLEND(uint32_t, lane_bit, to, lanes, value)
#define BLEND64(to, lanes, value) BLEND(uint64_t, wide_lane_bit, to, lanes, value)

/* The lanes in which `value` has any of `bits`. */
ALWAYS_INLINE uint32_t lanes_with(const uint32_t *values, uint32_t bits)
{
    uint32_t lanes = 0;
    EACH_LANE (lane)
        lanes |= lane_bit[lane] & (0u - ((values[lane] & bits) != 0));
    return lanes;
}

/* Defines the static function `name`, whose body follows and is compiled for each Isa. Its first
 * parameter is `x`, an Exec. */
#define VECTOR_FUNCTION(T, name, parameters, arguments)                                            \
    ALWAYS_INLINE T name##_body parameters;                                                        \
    static T name##_baseline parameters                                                            \
    {                                                                                              \
        return name##_body arguments;                                                              \
    }                                                                                              \
    TARGET_AVX2 static T name##_avx2 parameters                                                    \
    {                                                                                              \
        return name##_body arguments;                                                              \
    }                                                                                              \
    TARGET_AVX512 static T name##_avx512 parameters                                                \
    {                                                                                              \
        return name##_body arguments;                                                              \
    }                                                                                              \
    static inline T name parameters                                                                \
    {                                                                                              \
        return x->isa == ISA_AVX512 ? name##_avx512 arguments                                      \
               : x->isa == ISA_AVX2 ? name##_avx2 arguments                                        \
                                    : name##_baseline arguments;                                   \
    }                                                                                              \
    ALWAYS_INLINE T name##_body parameters
