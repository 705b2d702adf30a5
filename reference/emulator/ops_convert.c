/* Conversions with a floating-point side, and cvt.pack (PTX ISA 9.7.9.21 and 9.7.9.22). */
#include <math.h>

#include "reference/emulator/float_op.h"

static uint64_t extend(const PtxTypeInfo *type, uint64_t bits)
{
    unsigned spare = 64u - type->bits;
    return type->is_signed ? (uint64_t)((int64_t)(bits << spare) >> spare) : bits;
}

/* .ftz applies only to the f32 side of a conversion. */
static FloatMode side_mode(const Op *op, unsigned side)
{
    FloatMode mode = float_op_mode(op, op->type[side]);
    mode.ftz &= mode.format == FLOAT_F32;
    return mode;
}

SCALAR_HANDLER(from_integer)
{
    FloatMode mode = side_mode(x->op, 0);
    const PtxTypeInfo *from = &ptx_types[x->op->type[1]];
    FOR_LANES (lane, x->mask) {
        Real number = real_from_integer(extend(from, float_op_source(x, 0, lane)), from->is_signed);
        float_op_set_result(x, lane, real_pack(mode, number));
    }
}

SCALAR_HANDLER(to_integer)
{
    const PtxTypeInfo *to = &ptx_types[x->op->type[0]];
    FloatMode mode = side_mode(x->op, 1);
    bool is_wide = to->bits == 64 || mode.format == FLOAT_F64;
    uint64_t from_nan = is_wide ? extend(to, UINT64_C(1) << (to->bits - 1)) : 0;
    FOR_LANES (lane, x->mask) {
        Real number = real_unpack(mode, float_op_source(x, 0, lane));
        float_op_set_result(x, lane,
                            number.kind == REAL_NAN
                                ? from_nan
                                : real_to_integer(number, mode.rounding, to->bits, to->is_signed));
    }
}

/* With two sources, the first goes to the upper half. */
SCALAR_HANDLER(between_floats)
{
    const Op *op = x->op;
    FloatMode to = side_mode(op, 0);
    FloatMode from = side_mode(op, 1);
    unsigned count = float_element_count(op->type[0]);
    FOR_LANES (lane, x->mask) {
        uint64_t result = 0;
        for (unsigned element = 0; element < count; element++) {
            uint64_t bits = op->source_count == 2 ? float_op_source(x, 1 - element, lane)
                                                  : float_op_source(x, 0, lane) >>
                                                        (element * float_width(from.format));
            Real number = real_unpack(from, bits);
            if (float_options(op).integral)
                number = real_round_to_integral(number, to.rounding);
            if (number.kind == REAL_NAN && !to.sat)
                float_op_raise_nan(x, 1u << lane);
            result |= real_pack(to, number) << (element * float_width(to.format));
        }
        float_op_set_result(x, lane, result);
    }
}

/* Lanes change width, so the results wait in an array: the destination may be the source. */
#define HOST_CONVERSION(name, type, S, expression, settle)                                         \
    VECTOR_HANDLER(name)                                                                           \
    {                                                                                              \
        const Register *source = x->s[0];                                                          \
        typeof(source->type[0] + 0) results[WARP_LANES];                                           \
        EACH_LANE (lane) {                                                                         \
            const S a = LANE_GET(S, source, lane);                                                 \
            results[lane] = (typeof(results[0]))(expression);                                      \
        }                                                                                          \
        memcpy(x->d[0]->type, results, sizeof results);                                            \
        settle;                                                                                    \
    }

/* Scaling by 2^112 moves the exponent's bias, for subnormal halves too. */
ALWAYS_INLINE float widen_half(uint32_t bits)
{
    uint32_t size = (bits & 0x7fff) << 13;
    uint32_t wide = float_to_bits(float_from_bits(size) * 0x1p112f);
    return float_from_bits(wide | (size >= 0x7c00 << 13 ? 0x7f800000 : 0) | (bits & 0x8000) << 16);
}

ALWAYS_INLINE int32_t truncate_single(float a)
{
    int32_t whole = (int32_t)(fabsf(a) < 0x1p31f ? a : 0);
    return a >= 0x1p31f ? INT32_MAX : a <= -0x1p31f ? INT32_MIN : whole;
}

HOST_CONVERSION(f64_from_f32, f64, float, a, float_op_settle_f64(x, isa))
HOST_CONVERSION(f32_from_f64, f32, double, a, float_op_settle_f32(x, isa))
HOST_CONVERSION(f32_from_f16, f32, uint32_t, widen_half(a), float_op_settle_f32(x, isa))
HOST_CONVERSION(f32_from_bf16, f32, uint32_t, float_from_bits(a << 16), float_op_settle_f32(x, isa))
HOST_CONVERSION(f32_from_s32, f32, int32_t, a, )
HOST_CONVERSION(f32_from_u32, f32, uint32_t, a, )
HOST_CONVERSION(f64_from_s32, f64, int32_t, a, )
HOST_CONVERSION(f64_from_u32, f64, uint32_t, a, )
HOST_CONVERSION(f64_from_s64, f64, int64_t, a, )
HOST_CONVERSION(s32_from_f32, u32, float, truncate_single(a), )
HOST_FLOAT_HANDLER(nearest_f32, f32, float, nearbyintf(a))
HOST_FLOAT_HANDLER(nearest_f64, f64, double, nearbyint(a))

static const struct {
    const char *opcode;
    const Handler *handler;
} host_conversions[] = {
    {"cvt.f64.f32", &f64_from_f32},    {"cvt.rn.f32.f64", &f32_from_f64},
    {"cvt.f32.f16", &f32_from_f16},    {"cvt.f32.bf16", &f32_from_bf16},
    {"cvt.rn.f32.s32", &f32_from_s32}, {"cvt.rn.f32.u32", &f32_from_u32},
    {"cvt.rn.f64.s32", &f64_from_s32}, {"cvt.rn.f64.u32", &f64_from_u32},
    {"cvt.rn.f64.s64", &f64_from_s64}, {"cvt.rzi.s32.f32", &s32_from_f32},
    {"cvt.rni.f32.f32", &nearest_f32}, {"cvt.rni.f64.f64", &nearest_f64},
};

static bool prepare_conversion(Op *op)
{
    for (size_t i = 0; i < G_N_ELEMENTS(host_conversions); i++) {
        if (g_str_equal(op->opcode, host_conversions[i].opcode))
            op->handler = host_conversions[i].handler;
    }
    return float_op_prepare(op);
}

static uint32_t clamp_to(const PtxTypeInfo *type, uint32_t bits)
{
    int32_t most = (int32_t)low_bits(type->bits - type->is_signed);
    int32_t least = type->is_signed ? -most - 1 : 0;
    return (uint32_t)CLAMP((int32_t)bits, least, most) & (uint32_t)low_bits(type->bits);
}

SCALAR_HANDLER(pack)
{
    const PtxTypeInfo *type = &ptx_types[x->op->type[0]];
    FOR_LANES (lane, x->mask) {
        uint32_t rest = x->op->source_count > 2 ? x->s[2]->u32[lane] << (2 * type->bits) : 0;
        x->d[0]->u32[lane] = rest | clamp_to(type, x->s[0]->u32[lane]) << type->bits |
                             clamp_to(type, x->s[1]->u32[lane]);
    }
}

#define ROUNDING ".rn|.rz|.rm|.rp"
#define INTEGRAL ".rni|.rzi|.rmi|.rpi"
#define INTEGERS "(.u8|.u16|.u32|.u64|.s8|.s16|.s32|.s64)"
#define EIGHTS "(.e4m3x2|.e5m2x2)"

/* clang-format off */
#define ROW(text, shape, convert, sm) \
    {.spelling = "cvt" text, .operands = shape, .handler = &convert, \
     .prepare = prepare_conversion, .min_sm = sm}
#define ONE(text, convert, sm) ROW(text, "=T U", convert, sm)
#define PAIR(text, sm) ROW(text, "=T U U", between_floats, sm)

const Form convert_forms[] = {
    ONE("(" ROUNDING "){.ftz}{.sat}.f32" INTEGERS, from_integer, 0),
    ONE("(" ROUNDING "){.sat}(.f16|.f64)" INTEGERS, from_integer, 0),
    ONE("(" ROUNDING ").bf16" INTEGERS, from_integer, 90),
    ONE("(" INTEGRAL "){.ftz}{.sat}" INTEGERS ".f32", to_integer, 0),
    ONE("(" INTEGRAL "){.sat}" INTEGERS "(.f16|.f64)", to_integer, 0),
    ONE("(" INTEGRAL ")(.u16|.u32|.u64|.s16|.s32|.s64).bf16", to_integer, 90),

    ONE("{" INTEGRAL "}{.sat}.f16.f16", between_floats, 0),
    ONE("{" INTEGRAL "}.bf16.bf16", between_floats, 90),
    ONE("{" INTEGRAL "}{.ftz}{.sat}.f32.f32", between_floats, 0),
    ONE("{" INTEGRAL "}{.sat}.f64.f64", between_floats, 0),

    ONE("{.ftz}{.sat}.f32.f16", between_floats, 0),
    ONE("{.ftz}{.sat}.f64.f32", between_floats, 0),
    ONE("{.sat}.f64.f16", between_floats, 0),
    ONE(".f32.bf16", between_floats, 80),
    ONE(".ftz.f32.bf16", between_floats, 90),
    ONE(".f64.bf16", between_floats, 90),
    ONE(".rn{.relu}.f16x2" EIGHTS, between_floats, 89),

    ONE("(" ROUNDING "){.ftz}{.sat}.f16.f32", between_floats, 0),
    ONE("(" ROUNDING "){.ftz}{.sat}.f32.f64", between_floats, 0),
    ONE("(" ROUNDING "){.sat}.f16.f64", between_floats, 0),
    ONE("(.rn|.rz){.relu}{.satfinite}(.f16|.bf16).f32", between_floats, 80),
    ONE("(" ROUNDING "){.ftz}.bf16.f32", between_floats, 90),
    ONE("(" ROUNDING ").bf16.f64", between_floats, 90),
    ONE("{" ROUNDING "}.bf16.f16", between_floats, 90),
    ONE("{" ROUNDING "}.f16.bf16", between_floats, 90),
    ONE(".rna{.satfinite}.tf32.f32", between_floats, 80),
    ONE("(.rn|.rz){.relu}.tf32.f32", between_floats, 90),
    ONE(".rn.satfinite{.relu}" EIGHTS ".f16x2", between_floats, 89),
    PAIR("(.rn|.rz){.relu}{.satfinite}(.f16x2|.bf16x2).f32", 80),
    PAIR(".rn.satfinite{.relu}" EIGHTS ".f32", 89),

    {.spelling = "cvt.pack.sat(.u16|.s16).s32", .operands = "=u32 U U", .handler = &pack,
     .min_sm = 72},
    {.spelling = "cvt.pack.sat(.u8|.s8).s32.b32", .operands = "=u32 U U V", .handler = &pack,
     .min_sm = 72},
    {.spelling = "cvt.pack.sat(.u2|.s2|.u4|.s4).s32.b32", .operands = "=u32 U U V",
     .handler = &pack, .min_sm = 75},
    {},
};
/* clang-format on */
