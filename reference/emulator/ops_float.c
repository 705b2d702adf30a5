/* Floating-point arithmetic and comparison (PTX ISA 9.7.3, 9.7.4, 9.7.6 and 9.7.7). Every form has
 * a general handler on softfloat.h. The common ones, which round to nearest in f32 or f64, swap it
 * for the host's vector instructions. */
#include <float.h>
#include <math.h>

#include "reference/emulator/float_op.h"

/* Negative zero is below positive zero, and one NaN is ignored unless .NaN keeps it. */
static uint64_t extremum(FloatOptions options, FloatMode mode, uint64_t a_bits, uint64_t b_bits)
{
    Real a = real_unpack(mode, a_bits);
    Real b = real_unpack(mode, b_bits);
    bool signs_differ = a.negative != b.negative;
    if (options.xorsign)
        a.negative = b.negative = false;
    FloatOrder order = real_compare(a, b);
    bool takes_a = (order == FLOAT_LESS || (order == FLOAT_EQUAL && a.negative)) ==
                   (options.operation == FLOAT_OP_MIN);
    if (order == FLOAT_UNORDERED)
        takes_a = (a.kind == REAL_NAN) == options.keeps_nan;
    Real result = takes_a ? a : b;
    if (options.xorsign)
        result.negative = signs_differ;
    return real_pack(mode, result);
}

static uint64_t with_sign(FloatMode mode, uint64_t bits, uint64_t sign)
{
    uint64_t size = mode.ftz && float_is_subnormal(mode.format, bits) ? 0 : bits;
    uint64_t sign_bit = float_sign_bit(mode.format);
    return (size & ~sign_bit) | (sign & sign_bit);
}

static uint64_t compute(FloatOptions options, FloatMode mode, const uint64_t s[3])
{
    switch ((FloatOperation)MIN(options.operation, FLOAT_OP_APPROXIMATE)) {
    case FLOAT_OP_ADD:
        return float_add(mode, s[0], s[1]);
    case FLOAT_OP_SUB:
        return float_subtract(mode, s[0], s[1]);
    case FLOAT_OP_MUL:
        return float_multiply(mode, s[0], s[1]);
    case FLOAT_OP_FMA:
        return float_fma(mode, s[0], s[1], s[2]);
    case FLOAT_OP_DIV:
        return float_divide(mode, s[0], s[1]);
    case FLOAT_OP_RCP:
        return float_divide(mode, float_one(mode.format), s[0]);
    case FLOAT_OP_SQRT:
        return float_sqrt(mode, s[0]);
    case FLOAT_OP_NEG:
        return with_sign(mode, s[0], ~s[0]);
    case FLOAT_OP_ABS:
        return with_sign(mode, s[0], 0);
    case FLOAT_OP_MIN:
    case FLOAT_OP_MAX:
        return extremum(options, mode, s[0], s[1]);
    case FLOAT_OP_APPROXIMATE:
        return approximate((Approximation)(options.operation - FLOAT_OP_APPROXIMATE), mode, s[0],
                           s[1]);
    }
    g_assert_not_reached();
}

SCALAR_HANDLER(general)
{
    const Op *op = x->op;
    FloatOptions options = float_options(op);
    FloatMode mode = float_op_mode(op, op->type[0]);
    unsigned width = float_width(mode.format);
    FOR_LANES (lane, x->mask) {
        uint64_t result = 0;
        for (unsigned shift = 0; shift < op->destinations[0].bits; shift += width) {
            uint64_t sources[3] = {};
            for (unsigned i = 0; i < op->source_count; i++)
                sources[i] = float_op_source(x, i, lane) >> shift & low_bits(width);
            uint64_t element = compute(options, mode, sources);
            if (float_is_nan(mode.format, element))
                float_op_raise_nan(x, 1u << lane);
            result |= element << shift;
        }
        float_op_set_result(x, lane, result);
    }
}

/* A result of the least normal size may have been rounded up to it, which only softfloat.h can
 * tell. The sources must survive until that is known. */
#define FLUSHING_HANDLER(name, expression)                                                         \
    VECTOR_HANDLER(name)                                                                           \
    {                                                                                              \
        const Register *first = x->s[0], *second = x->s[1], *third = x->s[2];                      \
        float results[WARP_LANES];                                                                 \
        uint32_t borderline = 0;                                                                   \
        EACH_LANE (lane) {                                                                         \
            const float a = float_flushed(first->f32[lane]);                                       \
            [[maybe_unused]] const float b = float_flushed(second->f32[lane]);                     \
            [[maybe_unused]] const float c = float_flushed(third->f32[lane]);                      \
            results[lane] = float_flushed(expression);                                             \
            borderline |= fabsf(results[lane]) == FLT_MIN;                                         \
        }                                                                                          \
        if (borderline) {                                                                          \
            general_body(x);                                                                       \
            return;                                                                                \
        }                                                                                          \
        memcpy(x->d[0]->f32, results, sizeof results);                                             \
        float_op_settle_f32(x, isa);                                                               \
    }

#define HOST_HANDLERS(name, single, double_)                                                       \
    HOST_FLOAT_HANDLER(name##_f32, f32, float, single)                                             \
    HOST_FLOAT_HANDLER(name##_f64, f64, double, double_)                                           \
    FLUSHING_HANDLER(name##_ftz, single)

#define FIRST_IS_LESS(a, b, copysign) (((a) < (b)) | (((a) == (b)) & (copysign(1, a) < 0)))
#define LESSER(copysign) (FIRST_IS_LESS(a, b, copysign) | (isnan(b) != 0) ? a : b)
#define GREATER(copysign) (FIRST_IS_LESS(a, b, copysign) | (isnan(a) != 0) ? b : a)

HOST_HANDLERS(add, a + b, a + b)
HOST_HANDLERS(sub, a - b, a - b)
HOST_HANDLERS(mul, (a * b), (a * b))
HOST_HANDLERS(fma, fmaf(a, b, c), fma(a, b, c))
HOST_HANDLERS(div, a / b, a / b)
HOST_HANDLERS(rcp, 1 / a, 1 / a)
HOST_HANDLERS(sqrt, sqrtf(a), sqrt(a))
HOST_HANDLERS(min, LESSER(copysignf), LESSER(copysign))
HOST_HANDLERS(max, GREATER(copysignf), GREATER(copysign))

/* Compilers use these two on integers, so a NaN keeps its payload. */
#define SIGN_HANDLER(name, type, expression)                                                       \
    VECTOR_HANDLER(name)                                                                           \
    {                                                                                              \
        Register *result = x->d[0];                                                                \
        const Register *source = x->s[0];                                                          \
        EACH_LANE (lane)                                                                           \
            result->type[lane] = expression(source->type[lane]);                                   \
        if (x->checked)                                                                            \
            float_op_raise_nan(x, NAN_LANES(type, result->type, isa) & x->mask);                   \
    }
SIGN_HANDLER(neg_f32, f32, -)
SIGN_HANDLER(neg_f64, f64, -)
SIGN_HANDLER(neg_ftz, f32, -float_flushed)
SIGN_HANDLER(abs_f32, f32, fabsf)
SIGN_HANDLER(abs_f64, f64, fabs)

SCALAR_HANDLER(approximate_f32)
{
    FloatOptions options = float_options(x->op);
    Approximation function = (Approximation)(options.operation - FLOAT_OP_APPROXIMATE);
    FOR_LANES (lane, x->mask) {
        float a = x->s[0]->f32[lane];
        float b = x->s[1]->f32[lane];
        x->d[0]->f32[lane] =
            options.ftz
                ? float_flushed(approximate_single(function, float_flushed(a), float_flushed(b)))
                : approximate_single(function, a, b);
    }
    float_op_settle_f32(x, ISA_BASELINE);
}

static const struct {
    const Handler *f32;
    const Handler *f64;
    const Handler *ftz;
} host_handlers[] = {
    [FLOAT_OP_ADD] = {&add_f32, &add_f64, &add_ftz},
    [FLOAT_OP_SUB] = {&sub_f32, &sub_f64, &sub_ftz},
    [FLOAT_OP_MUL] = {&mul_f32, &mul_f64, &mul_ftz},
    [FLOAT_OP_FMA] = {&fma_f32, &fma_f64, &fma_ftz},
    [FLOAT_OP_DIV] = {&div_f32, &div_f64, &div_ftz},
    [FLOAT_OP_RCP] = {&rcp_f32, &rcp_f64, &rcp_ftz},
    [FLOAT_OP_SQRT] = {&sqrt_f32, &sqrt_f64, &sqrt_ftz},
    [FLOAT_OP_NEG] = {&neg_f32, &neg_f64, &neg_ftz},
    [FLOAT_OP_ABS] = {&abs_f32, &abs_f64, &general},
    [FLOAT_OP_MIN] = {&min_f32, &min_f64, &min_ftz},
    [FLOAT_OP_MAX] = {&max_f32, &max_f64, &max_ftz},
    [FLOAT_OP_APPROXIMATE] = {&approximate_f32, &general, &approximate_f32},
};

static bool prepare_arithmetic(Op *op)
{
    float_op_prepare(op);
    FloatOptions options = float_options(op);
    /* A product with no rounding modifier may be fused into a sum that has none either. */
    if (options.operation == FLOAT_OP_MUL && options.rounding == FLOAT_ROUND_NEAREST &&
        !op_has(op, "rn"))
        op->marks |= MARK_CHOICE;
    if (options.rounding != FLOAT_ROUND_NEAREST || options.sat || options.keeps_nan ||
        options.xorsign)
        return true;
    unsigned row = MIN(options.operation, FLOAT_OP_APPROXIMATE);
    if (op->type[0] == PTX_F32)
        op->handler = options.ftz ? host_handlers[row].ftz : host_handlers[row].f32;
    else if (op->type[0] == PTX_F64)
        op->handler = host_handlers[row].f64;
    return true;
}

LANEWISE2(copysign_f32, uint32_t, uint32_t, uint32_t, (a & ~(uint32_t)INT32_MAX) | (b & INT32_MAX))
LANEWISE2(copysign_f64, uint64_t, uint64_t, uint64_t, (a & ~(uint64_t)INT64_MAX) | (b & INT64_MAX))

typedef enum {
    CLASS_NORMAL = 1 << 0, /* with the zeros */
    CLASS_SUBNORMAL = 1 << 1,
    CLASS_INFINITE = 1 << 2,
    CLASS_NAN = 1 << 3,
} FloatClass;

SCALAR_HANDLER(testp)
{
    FloatMode mode = {.format = float_format_of(x->op->type[0])};
    FOR_LANES (lane, x->mask) {
        uint64_t bits = float_op_source(x, 0, lane);
        RealKind kind = real_unpack(mode, bits).kind;
        FloatClass class = kind == REAL_NAN                        ? CLASS_NAN
                           : kind == REAL_INFINITE                 ? CLASS_INFINITE
                           : float_is_subnormal(mode.format, bits) ? CLASS_SUBNORMAL
                                                                   : CLASS_NORMAL;
        x->d[0]->u32[lane] = (x->op->mode & class) != 0;
    }
}

/* Comparison `element` of a packed pair, or its opposite, combined with the predicate source. */
static bool holds(const Exec *x, FloatMode mode, uint32_t lane, unsigned element, bool opposite)
{
    FloatOptions options = float_options(x->op);
    unsigned width = float_width(mode.format);
    uint64_t a = float_op_source(x, 0, lane) >> (element * width) & low_bits(width);
    uint64_t b = float_op_source(x, 1, lane) >> (element * width) & low_bits(width);
    unsigned compared = ((float_compare(mode, a, b) & options.orders) != 0) != opposite;
    unsigned predicate = x->op->source_count > 2 && x->s[2]->u32[lane];
    return options.truth_table >> (2 * compared + predicate) & 1;
}

SCALAR_HANDLER(setp)
{
    FloatMode mode = float_op_mode(x->op, x->op->type[0]);
    bool is_packed = float_element_count(x->op->type[0]) == 2;
    FOR_LANES (lane, x->mask) {
        x->d[0]->u32[lane] = holds(x, mode, lane, 0, false);
        if (x->op->destination_count > 1)
            x->d[1]->u32[lane] = holds(x, mode, lane, is_packed ? 1 : 0, !is_packed);
    }
}

SCALAR_HANDLER(set)
{
    const PtxTypeInfo *type = &ptx_types[x->op->type[0]];
    FloatMode mode = float_op_mode(x->op, x->op->type[1]);
    unsigned count = float_element_count(x->op->type[1]);
    unsigned width = type->bits / count;
    uint64_t truth = type->is_float ? float_one(float_format_of(x->op->type[0])) : low_bits(width);
    FOR_LANES (lane, x->mask) {
        uint64_t result = 0;
        for (unsigned element = 0; element < count; element++)
            result |= holds(x, mode, lane, element, false) ? truth << (element * width) : 0;
        x->d[0]->u32[lane] = type->is_signed && result ? (uint32_t)(result | ~low_bits(type->bits))
                                                       : (uint32_t)result;
    }
}

#define HOST_SETP(name, type, load)                                                                \
    VECTOR_HANDLER(name)                                                                           \
    {                                                                                              \
        const Register *first = x->s[0], *second = x->s[1];                                        \
        const uint32_t orders = float_options(x->op).orders;                                       \
        uint32_t results[WARP_LANES];                                                              \
        EACH_LANE (lane) {                                                                         \
            auto a = load(first->type[lane]);                                                      \
            auto b = load(second->type[lane]);                                                     \
            uint32_t order = (a < b ? FLOAT_LESS : 0u) | (a == b ? FLOAT_EQUAL : 0u) |             \
                             (a > b ? FLOAT_GREATER : 0u);                                         \
            results[lane] = ((order ? order : FLOAT_UNORDERED) & orders) != 0;                     \
        }                                                                                          \
        memcpy(x->d[0]->u32, results, sizeof results);                                             \
    }
HOST_SETP(setp_f32, f32, )
HOST_SETP(setp_f64, f64, )
HOST_SETP(setp_ftz, f32, float_flushed)

static bool prepare_setp(Op *op)
{
    float_op_prepare(op);
    if (op->destination_count > 1 || op->source_count > 2)
        return true;
    if (op->type[0] == PTX_F32)
        op->handler = float_options(op).ftz ? &setp_ftz : &setp_f32;
    else if (op->type[0] == PTX_F64)
        op->handler = &setp_f64;
    return true;
}

#define ROUNDING ".rn|.rz|.rm|.rp"
#define HALVES "(.f16|.f16x2)"
#define BFLOATS "(.bf16|.bf16x2)"
#define COMPARISON "(.eq|.ne|.lt|.le|.gt|.ge|.equ|.neu|.ltu|.leu|.gtu|.geu|.num|.nan)"
#define COMBINATION "(.and|.or|.xor)"
#define UNARY "=T T"
#define BINARY "=T T T"
#define TERNARY "=T T T T"

/* clang-format off */
#define ROW(text, shape, operation, sm) \
    {.spelling = text, .operands = shape, .handler = &general, .prepare = prepare_arithmetic, \
     .mode = FLOAT_OP_##operation, .min_sm = sm}

#define SUM_OR_PRODUCT(name, operation) \
    ROW(name "{" ROUNDING "}{.ftz}{.sat}.f32", BINARY, operation, 0), \
    ROW(name "{" ROUNDING "}.f64", BINARY, operation, 0), \
    ROW(name "{.rn}{.ftz}{.sat}" HALVES, BINARY, operation, 0), \
    ROW(name "{.rn}" BFLOATS, BINARY, operation, 90)

#define ROUNDED(name, shape, operation) \
    ROW(name "(" ROUNDING "){.ftz}.f32", shape, operation, 0), \
    ROW(name "(" ROUNDING ").f64", shape, operation, 0)

#define SIGN(name, operation) \
    ROW(name "{.ftz}(.f32|.f16|.f16x2)", UNARY, operation, 0), \
    ROW(name ".f64", UNARY, operation, 0), \
    ROW(name BFLOATS, UNARY, operation, 80)

#define EXTREMUM(name, operation) \
    ROW(name "{.ftz}.f32", BINARY, operation, 0), \
    ROW(name ".f64", BINARY, operation, 0), \
    ROW(name "{.ftz}.NaN.f32", BINARY, operation, 80), \
    ROW(name "{.ftz}{.NaN}" HALVES, BINARY, operation, 80), \
    ROW(name "{.NaN}" BFLOATS, BINARY, operation, 80), \
    ROW(name "{.ftz}{.NaN}.xorsign.abs(.f32|.f16|.f16x2)", BINARY, operation, 86), \
    ROW(name "{.NaN}.xorsign.abs" BFLOATS, BINARY, operation, 86)

#define APPROXIMATE(text, shape, function, sm) \
    {.spelling = text, .operands = shape, .handler = &general, .prepare = prepare_arithmetic, \
     .mode = FLOAT_OP_APPROXIMATE + APPROXIMATE_##function, .marks = MARK_CHOICE, .min_sm = sm}

#define TESTP(property, classes) \
    {.spelling = "testp" property "(.f32|.f64)", .operands = "=pred T", .handler = &testp, \
     .mode = classes}

#define COMPARE(name, types, shape, prepare_op, sm) \
    {.spelling = #name COMPARISON types, .operands = shape, .handler = &name, \
     .prepare = prepare_op, .min_sm = sm}, \
    {.spelling = #name COMPARISON COMBINATION types, .operands = shape " pred", .handler = &name, \
     .prepare = prepare_op, .min_sm = sm}
#define SETP(types, destination, sm) COMPARE(setp, types, destination " T T", prepare_setp, sm)
#define SET(types, sm) COMPARE(set, types, "=T U U", float_op_prepare, sm)

const Form float_forms[] = {
    SUM_OR_PRODUCT("add", ADD),
    SUM_OR_PRODUCT("sub", SUB),
    SUM_OR_PRODUCT("mul", MUL),
    ROW("fma(" ROUNDING "){.ftz}{.sat}.f32", TERNARY, FMA, 0),
    ROW("mad(" ROUNDING "){.ftz}{.sat}.f32", TERNARY, FMA, 0),
    ROW("fma(" ROUNDING ").f64", TERNARY, FMA, 0),
    ROW("mad(" ROUNDING ").f64", TERNARY, FMA, 0),
    ROW("fma.rn{.ftz}{.sat}" HALVES, TERNARY, FMA, 0),
    ROW("fma.rn{.ftz}.relu" HALVES, TERNARY, FMA, 80),
    ROW("fma.rn{.relu}" BFLOATS, TERNARY, FMA, 80),
    ROUNDED("div", BINARY, DIV),
    ROUNDED("rcp", UNARY, RCP),
    ROUNDED("sqrt", UNARY, SQRT),
    SIGN("neg", NEG),
    SIGN("abs", ABS),
    EXTREMUM("min", MIN),
    EXTREMUM("max", MAX),
    {.spelling = "copysign.f32", .operands = BINARY, .handler = &copysign_f32, .flags = FORM_BITWISE},
    {.spelling = "copysign.f64", .operands = BINARY, .handler = &copysign_f64, .flags = FORM_BITWISE},

    APPROXIMATE("div.approx{.ftz}.f32", BINARY, DIV, 0),
    APPROXIMATE("div.full{.ftz}.f32", BINARY, DIV_FULL, 0),
    APPROXIMATE("rcp.approx{.ftz}.f32", UNARY, RCP, 0),
    APPROXIMATE("rcp.approx.ftz.f64", UNARY, RCP, 0),
    APPROXIMATE("sqrt.approx{.ftz}.f32", UNARY, SQRT, 0),
    APPROXIMATE("rsqrt.approx{.ftz}(.f32|.f64)", UNARY, RSQRT, 0),
    APPROXIMATE("sin.approx{.ftz}.f32", UNARY, SIN, 0),
    APPROXIMATE("cos.approx{.ftz}.f32", UNARY, COS, 0),
    APPROXIMATE("lg2.approx{.ftz}.f32", UNARY, LG2, 0),
    APPROXIMATE("ex2.approx{.ftz}.f32", UNARY, EX2, 0),
    APPROXIMATE("ex2.approx" HALVES, UNARY, EX2, 75),
    APPROXIMATE("ex2.approx.ftz" BFLOATS, UNARY, EX2, 90),
    APPROXIMATE("tanh.approx(.f32|.f16|.f16x2)", UNARY, TANH, 75),
    APPROXIMATE("tanh.approx" BFLOATS, UNARY, TANH, 90),

    TESTP(".finite", CLASS_NORMAL | CLASS_SUBNORMAL),
    TESTP(".infinite", CLASS_INFINITE),
    TESTP(".number", CLASS_NORMAL | CLASS_SUBNORMAL | CLASS_INFINITE),
    TESTP(".notanumber", CLASS_NAN),
    TESTP(".normal", CLASS_NORMAL),
    TESTP(".subnormal", CLASS_SUBNORMAL),

    SETP("{.ftz}(.f32|.f16x2)", "=pred|pred", 0),
    SETP(".f64", "=pred|pred", 0),
    SETP("{.ftz}.f16", "=pred", 0),
    SETP(".bf16", "=pred", 90),
    SETP(".bf16x2", "=pred|pred", 90),
    SET("{.ftz}(.u32|.s32|.f32|.f16).f32", 0),
    SET("(.u32|.s32|.f32|.f16).f64", 0),
    SET("{.ftz}(.u16|.s16|.u32|.s32|.f16).f16", 0),
    SET("{.ftz}(.u32|.s32|.f16x2).f16x2", 0),
    SET(".bf16(.f16|.f32|.f64)", 90),
    SET("(.u16|.s16|.u32|.s32|.bf16).bf16", 90),
    SET("(.u32|.s32|.bf16x2).bf16x2", 90),
    {},
};
/* clang-format on */
