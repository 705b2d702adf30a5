/* Moves, selections, and conversions of integers and addresses (PTX ISA 9.7.6 and 9.7.9). */
#include <float.h>

#include "reference/emulator/integer_op.h"
#include "reference/emulator/program.h"

VECTOR_HANDLER(mov32)
{
    integer_copy_lanes(x->d[0], x->s[0], 32, isa);
}

VECTOR_HANDLER(mov64)
{
    integer_copy_lanes(x->d[0], x->s[0], 64, isa);
}

LANEWISE2(pack_halves, uint32_t, uint16_t, uint32_t, a | b << 16)
RESIZING2(pack_words, uint64_t, uint32_t, uint32_t, a | (uint64_t)b << 32)

#define UNPACK_HANDLER(name, T, Half)                                                              \
    VECTOR_HANDLER(name)                                                                           \
    {                                                                                              \
        Register *low = x->d[0], *high = x->d[1];                                                  \
        const Register *source = x->s[0];                                                          \
        EACH_LANE (lane) {                                                                         \
            const T whole = LANE_GET(T, source, lane);                                             \
            LANE_SET(Half, low, lane, whole);                                                      \
            LANE_SET(Half, high, lane, whole >> 8 * sizeof(Half));                                 \
        }                                                                                          \
    }
UNPACK_HANDLER(unpack_halves, uint32_t, uint16_t)
UNPACK_HANDLER(unpack_words, uint64_t, uint32_t)

/* Lays the sources end to end, and cuts that up for the destinations. */
SCALAR_HANDLER(repack)
{
    const Op *op = x->op;
    const unsigned source_bits = op->sources[0].bits, result_bits = op->destinations[0].bits;
    uint64_t results[OP_MAX_DESTINATIONS][WARP_LANES];
    FOR_LANES (lane, x->mask) {
        uint64_t words[4] = {};
        for (unsigned i = 0; i < op->source_count; i++)
            words[i * source_bits / 64] |=
                (uint64_t)(integer_source(x, i, lane) & low_bits(source_bits))
                << i * source_bits % 64;
        for (unsigned i = 0; i < op->destination_count; i++)
            results[i][lane] = words[i * result_bits / 64] >> i * result_bits % 64;
    }
    for (unsigned i = 0; i < op->destination_count; i++)
        integer_set_results(x, i, results[i]);
}

LANEWISE3(selp32, uint32_t, uint32_t, uint32_t, uint32_t, c ? a : b)
RESIZING3(selp64, uint64_t, uint64_t, uint64_t, uint32_t, c ? a : b)

ANY_TYPE_HANDLER(slct_integer, c >= 0 ? a : b)
ANY_TYPE_HANDLER(slct_float, x->s[2]->f32[lane] >= 0 ? a : b)
ANY_TYPE_HANDLER(slct_ftz, x->s[2]->f32[lane] > -FLT_MIN ? a : b)

RESIZING1(cvt_u64_u32, uint64_t, uint32_t, a)
RESIZING1(cvt_u64_s32, int64_t, int32_t, a)
RESIZING1(cvt_u32_u64, uint32_t, uint64_t, a)
ANY_TYPE_HANDLER(cvt, a)
ANY_TYPE_HANDLER(cvt_sat, integer_clamp(a, bits, is_signed))

/* Between types of up to 32 bits. */
VECTOR_HANDLER(cvt_narrow)
{
    Register *result = x->d[0];
    const Register *source = x->s[0];
    const PtxTypeInfo *to = &ptx_types[x->op->type[0]], *from = &ptx_types[x->op->type[1]];
    const uint32_t to_mask = (uint32_t)low_bits(to->bits),
                   from_mask = (uint32_t)low_bits(from->bits);
    const uint32_t to_sign = (uint32_t)to->is_signed << (to->bits - 1);
    const uint32_t from_sign = (uint32_t)from->is_signed << (from->bits - 1);
    EACH_LANE (lane) {
        uint32_t value = ((source->u32[lane] & from_mask) ^ from_sign) - from_sign;
        result->u32[lane] = ((value & to_mask) ^ to_sign) - to_sign;
    }
}

/* PTX forbids .sat where the destination's type holds every value of the source's. */
static bool prepare_saturation(Op *op)
{
    const PtxTypeInfo *to = &ptx_types[op->type[0]], *from = &ptx_types[op->type[1]];
    return (from->is_signed && !to->is_signed) ||
           to->bits - to->is_signed < from->bits - from->is_signed;
}

/* Op.mode is the AddressSlot of the op's space. */
static bool prepare_window(Op *op)
{
    op->mode = (uint32_t)(space_window(op->space) >> SLOT_SHIFT);
    return true;
}

LANEWISE1(cvta, uint64_t, uint64_t, a + ((uint64_t)mode << SLOT_SHIFT))

VECTOR_HANDLER(cvta_to)
{
    Register *result = x->d[0];
    const Register *source = x->s[0];
    const uint64_t window = (uint64_t)x->op->mode << SLOT_SHIFT;
    uint64_t strays = 0;
    EACH_LANE (lane) {
        result->u64[lane] = source->u64[lane] - window;
        strays |= result->u64[lane] >> SLOT_SHIFT;
    }
    if (strays && x->checked)
        FOR_LANES (lane, x->mask)
            x->raised[TAINT_UNDEFINED] |= (uint32_t)(result->u64[lane] >> SLOT_SHIFT != 0) << lane;
}

/* The window of kernel parameters lies within the global one. */
static bool is_global_slot(Wide slot)
{
    return slot != SLOT_LOCAL && slot != SLOT_SHARED && slot != SLOT_CONST;
}

ANY_TYPE_HANDLER(isspacep, a >> SLOT_SHIFT == mode)
ANY_TYPE_HANDLER(isspacep_global, is_global_slot(a >> SLOT_SHIFT))

#define SHORT_TYPES ".b16|.u16|.s16|.b32|.u32|.s32|.f32"
#define LONG_TYPES ".b64|.u64|.s64|.f64"
#define ANY_TYPE "(" SHORT_TYPES "|" LONG_TYPES ")"
#define NARROW "(.u8|.s8|.u16|.s16|.u32|.s32)"
#define LONG "(.u64|.s64)"
#define INTEGER "(.u8|.s8|.u16|.s16|.u32|.s32|.u64|.s64)"
#define WINDOW "(.const|.local|.shared|.shared::cta|.param|.param::entry)"

/* clang-format off */
#define COPY(text, shape, run, ...) ROW(text, shape, run, .flags = FORM_BITWISE, __VA_ARGS__)

#define PACKING(type, parts, pack, unpack, sm) \
    COPY("mov" type, "=T " parts, pack, .min_sm = sm), \
    COPY("mov" type, "=" parts " T", unpack, .min_sm = sm)

const Form move_forms[] = {
    /* These come first, since the name of a vector register would pass for a scalar. */
    PACKING(".b16", "{2:b8}", repack, repack, 0),
    PACKING(".b32", "{2:b16}", pack_halves, unpack_halves, 0),
    PACKING(".b32", "{4:b8}", repack, repack, 0),
    PACKING(".b64", "{2:b32}", pack_words, unpack_words, 0),
    PACKING(".b64", "{4:b16}", repack, repack, 0),
    PACKING(".b128", "{2:b64}", repack, repack, 70),
    PACKING(".b128", "{4:b32}", repack, repack, 70),
    ROW("mov(.pred|" SHORT_TYPES ")", UNARY, mov32, .flags = FORM_BITWISE | FORM_SUMS),
    ROW("mov(" LONG_TYPES ")", UNARY, mov64, .flags = FORM_BITWISE | FORM_SUMS),
    COPY("mov.b128", UNARY, repack, .min_sm = 70),
    COPY("mov.v2" ANY_TYPE, "={v:T} {v:T}", repack),
    COPY("mov.v4(" SHORT_TYPES ")", "={v:T} {v:T}", repack),

    ROW("selp(" SHORT_TYPES ")", "=T T T pred", selp32, .flags = FORM_SELECTS),
    ROW("selp(" LONG_TYPES ")", "=T T T pred", selp64, .flags = FORM_SELECTS),
    COPY("slct" ANY_TYPE ".s32", "=T T T *U", slct_integer),
    COPY("slct" ANY_TYPE ".f32", "=T T T *U", slct_float),
    COPY("slct.ftz" ANY_TYPE ".f32", "=T T T *U", slct_ftz),

    COPY("cvt" LONG ".u32", "=T U", cvt_u64_u32),
    COPY("cvt" LONG ".s32", "=T U", cvt_u64_s32),
    COPY("cvt(.u32|.s32)" LONG, "=T U", cvt_u32_u64),
    COPY("cvt" NARROW NARROW, "=T U", cvt_narrow),
    COPY("cvt" LONG LONG, "=T U", mov64),
    COPY("cvt" LONG "(.u8|.s8|.u16|.s16)", "=T U", cvt),
    COPY("cvt(.u8|.s8|.u16|.s16)" LONG, "=T U", cvt),
    ROW("cvt.sat" INTEGER INTEGER, "=T U", cvt_sat, .prepare = prepare_saturation),

    COPY("cvta{.to}.global.u64", UNARY, mov64),
    ROW("cvta" WINDOW ".u64", UNARY, cvta, .flags = FORM_CARRIES_UP, .prepare = prepare_window),
    ROW("cvta.to" WINDOW ".u64", UNARY, cvta_to, .flags = FORM_CARRIES_UP | FORM_PARTIAL,
        .prepare = prepare_window),
    ROW("isspacep.global", "=pred u64", isspacep_global),
    ROW("isspacep" WINDOW, "=pred u64", isspacep, .prepare = prepare_window),
    {},
};
/* clang-format on */
