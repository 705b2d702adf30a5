/* What the floating-point and conversion instructions share: their decoded modifiers, and the
 * handling of NaN results on the vector path. */
#pragma once

#include <immintrin.h>
#include <string.h>

#include "reference/emulator/approximate.h"
#include "reference/emulator/handler.h"
#include "reference/emulator/softfloat.h"

typedef enum {
    FLOAT_OP_ADD,
    FLOAT_OP_SUB,
    FLOAT_OP_MUL,
    FLOAT_OP_FMA,
    FLOAT_OP_DIV,
    FLOAT_OP_RCP,
    FLOAT_OP_SQRT,
    FLOAT_OP_NEG,
    FLOAT_OP_ABS,
    FLOAT_OP_MIN,
    FLOAT_OP_MAX,
    FLOAT_OP_APPROXIMATE, /* plus an Approximation */
} FloatOperation;

/* Op.mode. A row's mode is the operation alone. */
typedef struct {
    uint32_t operation : 8;
    uint32_t rounding : 3; /* FloatRounding */
    uint32_t integral : 1; /* .rni, .rzi, .rmi or .rpi */
    uint32_t ftz : 1;
    uint32_t sat : 1;
    uint32_t relu : 1;
    uint32_t satfinite : 1;
    uint32_t keeps_nan : 1; /* .NaN */
    uint32_t xorsign : 1;
    uint32_t orders : 4;      /* the FloatOrders that satisfy a comparison */
    uint32_t truth_table : 4; /* bit 2·comparison + predicate is the result */
} FloatOptions;

static inline FloatOptions float_options(const Op *op)
{
    FloatOptions options;
    memcpy(&options, &op->mode, sizeof options);
    return options;
}

/* A Form.prepare that fills in the options. */
bool float_op_prepare(Op *op);

static const struct {
    FloatFormat format;
    bool is_packed;
} float_types[PTX_TYPE_COUNT] = {
    [PTX_E4M3] = {FLOAT_E4M3, false}, [PTX_E4M3X2] = {FLOAT_E4M3, true},
    [PTX_E5M2] = {FLOAT_E5M2, false}, [PTX_E5M2X2] = {FLOAT_E5M2, true},
    [PTX_F16] = {FLOAT_F16, false},   [PTX_F16X2] = {FLOAT_F16, true},
    [PTX_BF16] = {FLOAT_BF16, false}, [PTX_BF16X2] = {FLOAT_BF16, true},
    [PTX_TF32] = {FLOAT_TF32, false}, [PTX_F32] = {FLOAT_F32, false},
    [PTX_F64] = {FLOAT_F64, false},
};

/* The format of a floating-point type, or of each half of a packed one. */
static inline FloatFormat float_format_of(PtxType type)
{
    return float_types[type].format;
}

static inline unsigned float_element_count(PtxType type)
{
    return float_types[type].is_packed ? 2 : 1;
}

FloatMode float_op_mode(const Op *op, PtxType type);

/* False unless the row is of an approximate instruction. */
bool float_form_approximation(const Form *form, Approximation *function);

static inline uint64_t float_op_source(const Exec *x, unsigned index, uint32_t lane)
{
    unsigned width = x->op->sources[index].bits;
    return width > 32 ? x->s[index]->u64[lane] : x->s[index]->u32[lane] & low_bits(width);
}

static inline void float_op_set_result(Exec *x, uint32_t lane, uint64_t bits)
{
    if (x->op->destinations[0].bits > 32)
        x->d[0]->u64[lane] = bits;
    else
        x->d[0]->u32[lane] = (uint32_t)bits;
}

/* The manual leaves a NaN's payload open (PTX ISA 9.7.3). */
static inline void float_op_raise_nan(Exec *x, uint32_t lanes)
{
    x->raised[TAINT_CHOICE] |= lanes;
}

/* The compiler does not turn a loop of comparisons into a lane mask, so each Isa spells it out. */
#define DEFINE_NAN_LANES(name, target, T, step, unordered)                                         \
    target static inline uint32_t name(const T *values)                                            \
    {                                                                                              \
        uint32_t lanes = 0;                                                                        \
        _Pragma("GCC unroll 16") for (unsigned i = 0; i < WARP_LANES; i += step)                   \
        {                                                                                          \
            const T *v = values + i;                                                               \
            lanes |= (uint32_t)(unordered) << i;                                                   \
        }                                                                                          \
        return lanes;                                                                              \
    }
DEFINE_NAN_LANES(nan_lanes_f32_baseline, , float, 4,
                 _mm_movemask_ps(_mm_cmpunord_ps(_mm_loadu_ps(v), _mm_loadu_ps(v))))
DEFINE_NAN_LANES(nan_lanes_f64_baseline, , double, 2,
                 _mm_movemask_pd(_mm_cmpunord_pd(_mm_loadu_pd(v), _mm_loadu_pd(v))))
DEFINE_NAN_LANES(nan_lanes_f32_avx2, TARGET_AVX2, float, 8,
                 _mm256_movemask_ps(_mm256_cmp_ps(_mm256_loadu_ps(v), _mm256_loadu_ps(v),
                                                  _CMP_UNORD_Q)))
DEFINE_NAN_LANES(nan_lanes_f64_avx2, TARGET_AVX2, double, 4,
                 _mm256_movemask_pd(_mm256_cmp_pd(_mm256_loadu_pd(v), _mm256_loadu_pd(v),
                                                  _CMP_UNORD_Q)))
DEFINE_NAN_LANES(nan_lanes_f32_avx512, TARGET_AVX512, float, 16,
                 _mm512_cmp_ps_mask(_mm512_loadu_ps(v), _mm512_loadu_ps(v), _CMP_UNORD_Q))
DEFINE_NAN_LANES(nan_lanes_f64_avx512, TARGET_AVX512, double, 8,
                 _mm512_cmp_pd_mask(_mm512_loadu_pd(v), _mm512_loadu_pd(v), _CMP_UNORD_Q))

#define NAN_LANES(type, values, isa)                                                               \
    ((isa) == ISA_AVX512 ? nan_lanes_##type##_avx512(values)                                       \
     : (isa) == ISA_AVX2 ? nan_lanes_##type##_avx2(values)                                         \
                         : nan_lanes_##type##_baseline(values))

/* After the host has computed the destination. Hopper has one f32 NaN. */
ALWAYS_INLINE void float_op_settle_f32(Exec *x, Isa isa)
{
    uint32_t lanes = NAN_LANES(f32, x->d[0]->f32, isa) & x->mask;
    if (G_LIKELY(!lanes))
        return;
    float_op_raise_nan(x, lanes);
    FOR_LANES (lane, lanes)
        x->d[0]->u32[lane] = INT32_MAX;
}

/* Hopper passes on a double's payload, as the host does. */
ALWAYS_INLINE void float_op_settle_f64(Exec *x, Isa isa)
{
    if (x->checked)
        float_op_raise_nan(x, NAN_LANES(f64, x->d[0]->f64, isa) & x->mask);
}

/* A handler whose result of `type`, f32 or f64, is an expression of a, b and c, of C type S. */
#define HOST_FLOAT_HANDLER(name, type, S, expression)                                              \
    VECTOR_HANDLER(name)                                                                           \
    {                                                                                              \
        Register *result = x->d[0];                                                                \
        const Register *first = x->s[0], *second = x->s[1], *third = x->s[2];                      \
        EACH_LANE (lane) {                                                                         \
            const S a = LANE_GET(S, first, lane);                                                  \
            [[maybe_unused]] const S b = LANE_GET(S, second, lane);                                \
            [[maybe_unused]] const S c = LANE_GET(S, third, lane);                                 \
            result->type[lane] = (expression);                                                     \
        }                                                                                          \
        float_op_settle_##type(x, isa);                                                            \
    }

ALWAYS_INLINE double double_from_bits(uint64_t bits)
{
    double number;
    memcpy(&number, &bits, sizeof number);
    return number;
}

ALWAYS_INLINE uint64_t double_to_bits(double number)
{
    uint64_t bits;
    memcpy(&bits, &number, sizeof bits);
    return bits;
}

ALWAYS_INLINE float float_from_bits(uint32_t bits)
{
    float number;
    memcpy(&number, &bits, sizeof number);
    return number;
}

ALWAYS_INLINE uint32_t float_to_bits(float number)
{
    uint32_t bits;
    memcpy(&bits, &number, sizeof bits);
    return bits;
}

ALWAYS_INLINE float float_flushed(float number)
{
    uint32_t bits = float_to_bits(number);
    return float_from_bits(bits & 0x7f800000 ? bits : bits & 0x80000000);
}
