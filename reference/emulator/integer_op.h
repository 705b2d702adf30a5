/* The two ways to write an integer instruction as one expression of its sources a, b and c: typed
 * and vectorised for the common ones, and once for every type for the rest. */
#pragma once

#include <string.h>

#include "reference/emulator/handler.h"

typedef __int128 Wide;

/* The low `bits` bits of `value`, extended to 64. No bits give 0. */
ALWAYS_INLINE uint64_t integer_extend(uint64_t value, unsigned bits, bool is_signed)
{
    uint64_t mask = low_bits(bits);
    uint64_t sign = is_signed ? mask ^ mask >> 1 : 0;
    return ((value & mask) ^ sign) - sign;
}

/* The number that the low `bits` bits of `value` stand for. */
ALWAYS_INLINE Wide integer_value(uint64_t value, unsigned bits, bool is_signed)
{
    uint64_t extended = integer_extend(value, bits, is_signed);
    return is_signed ? (Wide)(int64_t)extended : (Wide)extended;
}

ALWAYS_INLINE Wide integer_clamp(Wide value, unsigned bits, bool is_signed)
{
    Wide most = low_bits(bits - is_signed);
    Wide least = is_signed ? -most - 1 : 0;
    return CLAMP(value, least, most);
}

/* As its operand's type reads it, or 0 if the op has no such source. */
ALWAYS_INLINE Wide integer_source(const Exec *x, unsigned source, uint32_t lane)
{
    if (source >= x->op->source_count)
        return 0;
    Slot slot = x->op->sources[source];
    const Register *reg = x->s[source];
    return integer_value(slot.bits > 32 ? reg->u64[lane] : reg->u32[lane], slot.bits,
                         ptx_types[slot.type].is_signed);
}

/* Writes the active lanes of a destination, cut to its type. */
static inline void integer_set_results(Exec *x, unsigned destination, const uint64_t *results)
{
    Slot slot = x->op->destinations[destination];
    Register *reg = x->d[destination];
    bool is_signed = ptx_types[slot.type].is_signed;
    FOR_LANES (lane, x->mask) {
        if (slot.bits > 32)
            reg->u64[lane] = results[lane];
        else
            reg->u32[lane] = (uint32_t)integer_extend(results[lane], slot.bits, is_signed);
    }
}

/* The expression sees the sources as numbers, and `bits` and `is_signed` of the first type. */
#define ANY_TYPE_HANDLER(name, expression)                                                         \
    SCALAR_HANDLER(name)                                                                           \
    {                                                                                              \
        [[maybe_unused]] const unsigned bits = ptx_types[x->op->type[0]].bits;                     \
        [[maybe_unused]] const bool is_signed = ptx_types[x->op->type[0]].is_signed;               \
        [[maybe_unused]] const uint32_t mode = x->op->mode;                                        \
        uint64_t results[WARP_LANES];                                                              \
        FOR_LANES (lane, x->mask) {                                                                \
            [[maybe_unused]] const Wide a = integer_source(x, 0, lane);                            \
            [[maybe_unused]] const Wide b = integer_source(x, 1, lane);                            \
            [[maybe_unused]] const Wide c = integer_source(x, 2, lane);                            \
            results[lane] = (uint64_t)(expression);                                                \
        }                                                                                          \
        integer_set_results(x, 0, results);                                                        \
    }

/* LANEWISE3 for operands of unlike widths, where one lane of the destination would overwrite other
 * lanes of a source that shares its register. */
#define RESIZING3(name, D, A, B, C, expression)                                                    \
    VECTOR_HANDLER(name)                                                                           \
    {                                                                                              \
        const Register *first = x->s[0], *second = x->s[1], *third = x->s[2];                      \
        [[maybe_unused]] const uint32_t mode = x->op->mode;                                        \
        Register result;                                                                           \
        EACH_LANE (lane) {                                                                         \
            [[maybe_unused]] const A a = LANE_GET(A, first, lane);                                 \
            [[maybe_unused]] const B b = LANE_GET(B, second, lane);                                \
            [[maybe_unused]] const C c = LANE_GET(C, third, lane);                                 \
            LANE_SET(D, &result, lane, expression);                                                \
        }                                                                                          \
        integer_copy_lanes(x->d[0], &result, sizeof(D) > 4 ? 64 : 32, isa);                        \
    }
#define RESIZING2(name, D, A, B, expression) RESIZING3(name, D, A, B, uint32_t, expression)
#define RESIZING1(name, D, A, expression) RESIZING2(name, D, A, uint32_t, expression)

/* In vectors as wide as those that the next handler loads, which memcpy does not promise. */
ALWAYS_INLINE void integer_copy_lanes(Register *to, const Register *from, unsigned bits, Isa isa)
{
#define COPY_BY(size_bytes)                                                                        \
    _Pragma("GCC unroll 16") for (unsigned i = 0; i < bits * WARP_LANES / 8 / size_bytes; i++)     \
    {                                                                                              \
        typedef uint32_t Chunk __attribute__((vector_size(size_bytes), may_alias));                \
        ((Chunk *)to->u64)[i] = ((const Chunk *)from->u64)[i];                                     \
    }
    if (isa == ISA_AVX512)
        COPY_BY(64)
    else if (isa == ISA_AVX2)
        COPY_BY(32)
    else
        COPY_BY(16)
#undef COPY_BY
}

#define UNARY "=T T"
#define BINARY "=T T T"
#define TERNARY "=T T T T"

/* What follows the handler sets other fields of the Form. */
#define ROW(text, shape, run, ...)                                                                 \
    {.spelling = text, .operands = shape, .handler = &run, __VA_ARGS__}
