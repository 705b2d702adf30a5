/* Logic, shifts, bit fields and byte permutes (PTX ISA 9.7.1, 9.7.8 and 9.7.9.7). */
#include "reference/emulator/integer_op.h"

#define LOGIC_HANDLERS(suffix, T, mask)                                                            \
    LANEWISE2(and_##suffix, T, T, T, (a & b) & (mask))                                             \
    LANEWISE2(or_##suffix, T, T, T, (a | b) & (mask))                                              \
    LANEWISE2(xor_##suffix, T, T, T, (a ^ b) & (mask))                                             \
    LANEWISE1(not_##suffix, T, T, ~a &(mask))
LOGIC_HANDLERS(pred, uint32_t, 1)
LOGIC_HANDLERS(b32, uint32_t, UINT32_MAX)
LOGIC_HANDLERS(b64, uint64_t, UINT64_MAX)

ANY_TYPE_HANDLER(cnot, a == 0)

enum {
    MODE_CLAMP = 1 << 0,
    MODE_SHIFT_AMOUNT = 1 << 1,
    MODE_OR = 1 << 2,
};

static bool prepare_modifiers(Op *op)
{
    op->mode = (op_has(op, "clamp") ? MODE_CLAMP : 0u) |
               (op_has(op, "shiftamt") ? MODE_SHIFT_AMOUNT : 0u) |
               (op_has(op, "or") ? MODE_OR : 0u);
    return true;
}

ALWAYS_INLINE uint32_t choose_bits(uint32_t chooser, uint32_t if_set, uint32_t if_clear)
{
    return (chooser & if_set) | (~chooser & if_clear);
}

/* `table` has the results for the four values of two bits, as its low four bits. */
ALWAYS_INLINE uint32_t look_up_pair(uint32_t table, uint32_t high, uint32_t low)
{
    return choose_bits(high, choose_bits(low, -(table >> 3 & 1), -(table >> 2 & 1)),
                       choose_bits(low, -(table >> 1 & 1), -(table & 1)));
}

VECTOR_HANDLER(lop3)
{
    Register *result = x->d[0];
    const Register *a = x->s[0], *b = x->s[1], *c = x->s[2];
    const uint32_t table = x->s[3]->u32[0];
    EACH_LANE (lane)
        result->u32[lane] =
            choose_bits(a->u32[lane], look_up_pair(table >> 4, b->u32[lane], c->u32[lane]),
                        look_up_pair(table, b->u32[lane], c->u32[lane]));
}

static bool prepare_lop3_predicate(Op *op)
{
    return op->destination_count == 2 && prepare_modifiers(op);
}

SCALAR_HANDLER(lop3_predicate)
{
    lop3_baseline(x);
    FOR_LANES (lane, x->mask) {
        bool is_set = x->d[0]->u32[lane] != 0, other = x->s[4]->u32[lane] & 1;
        x->d[1]->u32[lane] = x->op->mode & MODE_OR ? is_set || other : is_set && other;
    }
}

/* An amount past the width shifts every bit out. P is the type in which a T is shifted. */
#define SHIFTED(P, direction) ((P)a direction(P)(b % (8 * sizeof(P))) & -(P)(b < 8 * sizeof(P)))
#define SHIFTED_SIGNED(P) ((P)a >> (P)MIN(b, 8 * (uint32_t)sizeof(P) - 1))
LANEWISE2(shl_b32, uint32_t, uint32_t, uint32_t, SHIFTED(uint32_t, <<))
LANEWISE2(shr_u16, uint32_t, uint16_t, uint32_t, SHIFTED(uint32_t, >>))
LANEWISE2(shr_u32, uint32_t, uint32_t, uint32_t, SHIFTED(uint32_t, >>))
LANEWISE2(shr_s16, int32_t, int16_t, uint32_t, SHIFTED_SIGNED(int32_t))
LANEWISE2(shr_s32, int32_t, int32_t, uint32_t, SHIFTED_SIGNED(int32_t))
RESIZING2(shl_b64, uint64_t, uint64_t, uint32_t, SHIFTED(uint64_t, <<))
RESIZING2(shr_u64, uint64_t, uint64_t, uint32_t, SHIFTED(uint64_t, >>))
RESIZING2(shr_s64, int64_t, int64_t, uint32_t, SHIFTED_SIGNED(int64_t))

/* From 0 to 32, as .clamp or .wrap says. */
ALWAYS_INLINE uint32_t limit_amount(uint32_t amount, uint32_t mode)
{
    return MIN(amount & (mode & MODE_CLAMP ? UINT32_MAX : 31), 32);
}

ALWAYS_INLINE uint32_t funnel_right(uint32_t low, uint32_t high, uint32_t amount)
{
    return amount == 32 ? high : low >> (amount & 31) | high << 1 << (~amount & 31);
}

LANEWISE3(shf_right, uint32_t, uint32_t, uint32_t, uint32_t,
          funnel_right(a, b, limit_amount(c, mode)))
LANEWISE3(shf_left, uint32_t, uint32_t, uint32_t, uint32_t,
          funnel_right(a, b, 32 - limit_amount(c, mode)))

static unsigned significant_bits(uint64_t value)
{
    return value ? 64 - (unsigned)__builtin_clzll(value) : 0;
}

static uint32_t find_top_bit(Wide value, unsigned bits, uint32_t mode)
{
    unsigned length = significant_bits((uint64_t)(value < 0 ? ~value : value));
    return length && (mode & MODE_SHIFT_AMOUNT) ? bits - length : length - 1;
}

static uint64_t reverse_bits(uint64_t value)
{
    value = __builtin_bswap64(value);
    value = (value & 0x0f0f0f0f0f0f0f0f) << 4 | (value >> 4 & 0x0f0f0f0f0f0f0f0f);
    value = (value & 0x3333333333333333) << 2 | (value >> 2 & 0x3333333333333333);
    return (value & 0x5555555555555555) << 1 | (value >> 1 & 0x5555555555555555);
}

static uint32_t find_nth_bit(Exec *x, uint32_t lane, uint32_t mask, uint32_t base, int64_t offset)
{
    if (base > 31) {
        x->raised[TAINT_UNDEFINED] |= 1u << lane;
        return UINT32_MAX;
    }
    /* The manual takes the offset's magnitude, and on a GPU that overflows. */
    if (offset == INT32_MIN)
        x->raised[TAINT_CHOICE] |= 1u << lane;
    if (offset == 0)
        return mask >> base & 1 ? base : UINT32_MAX;
    int64_t left = ABS(offset);
    for (uint32_t position = base; position < 32; position += offset > 0 ? 1 : UINT32_MAX)
        if ((mask >> position & 1) && --left == 0)
            return position;
    return UINT32_MAX;
}

LANEWISE1(popc32, uint32_t, uint32_t, __builtin_popcount(a))
RESIZING1(popc64, uint32_t, uint64_t, __builtin_popcountll(a))
ANY_TYPE_HANDLER(clz, bits - significant_bits((uint64_t)a))
ANY_TYPE_HANDLER(bfind, find_top_bit(a, bits, mode))
ANY_TYPE_HANDLER(brev, reverse_bits((uint64_t)a) >> (64 - bits))
ANY_TYPE_HANDLER(fns, find_nth_bit(x, lane, (uint32_t)a, (uint32_t)b, (int64_t)c))

/* Past its top, a signed source goes on with its sign. */
ALWAYS_INLINE uint32_t extract_word(uint32_t word, uint32_t start, uint32_t length, uint32_t signs)
{
    uint32_t fill = -(word >> 31) & signs;
    uint32_t field = funnel_right(word, fill, MIN(start, 32));
    uint32_t mask = length < 32 ? ~(UINT32_MAX << (length & 31)) : UINT32_MAX;
    uint32_t sign = (mask ^ mask >> 1) & signs;
    return ((field & mask) ^ sign) - sign;
}

static uint64_t insert_field(uint64_t field, uint64_t base, unsigned start, unsigned length)
{
    if (start >= 64)
        return base;
    uint64_t mask = low_bits(length) << start;
    return (base & ~mask) | (field << start & mask);
}

LANEWISE3(bfe32, uint32_t, uint32_t, uint8_t, uint8_t, extract_word(a, b, c, mode))

/* A field's start or length. The manual restricts these to a byte, and for 64 bits ptxas does not
 * ignore the rest. */
static uint8_t field_byte(Exec *x, unsigned source, uint32_t lane)
{
    uint32_t word = x->s[source]->u32[lane];
    if (word > UINT8_MAX && x->op->destinations[0].bits > 32)
        x->raised[TAINT_CHOICE] |= 1u << lane;
    return (uint8_t)word;
}

ANY_TYPE_HANDLER(bfe64, integer_extend((uint64_t)(a >> MIN(field_byte(x, 1, lane), 64)),
                                       field_byte(x, 2, lane), is_signed))
ANY_TYPE_HANDLER(bfi, insert_field((uint64_t)a, (uint64_t)b, field_byte(x, 2, lane),
                                   field_byte(x, 3, lane)))
ANY_TYPE_HANDLER(szext, integer_extend((uint64_t)a, limit_amount((uint32_t)b, mode), is_signed))
ANY_TYPE_HANDLER(bmsk, low_bits(limit_amount((uint32_t)b, mode)) << limit_amount((uint32_t)a, mode))

ALWAYS_INLINE uint32_t pick_byte(uint32_t low, uint32_t high, uint32_t selector)
{
    uint32_t byte = (selector & 4 ? high : low) >> (selector & 3) * 8 & 0xff;
    return selector & 8 ? -(byte >> 7) & 0xff : byte;
}

ALWAYS_INLINE uint32_t permute(uint32_t low, uint32_t high, uint32_t selectors)
{
    return pick_byte(low, high, selectors) | pick_byte(low, high, selectors >> 4) << 8 |
           pick_byte(low, high, selectors >> 8) << 16 | pick_byte(low, high, selectors >> 12) << 24;
}

static const char *const permute_modes[] = {"f4e", "b4e", "rc8", "ecl", "ecr", "rc16", nullptr};
static const uint16_t permute_selectors[][4] = {
    {0x3210, 0x4321, 0x5432, 0x6543}, {0x5670, 0x6701, 0x7012, 0x0123},
    {0x0000, 0x1111, 0x2222, 0x3333}, {0x3210, 0x3211, 0x3222, 0x3333},
    {0x0000, 0x1110, 0x2210, 0x3210}, {0x1010, 0x3232, 0x1010, 0x3232},
};

static bool prepare_permute(Op *op)
{
    op->mode = (uint32_t)op_which(op, permute_modes);
    return true;
}

LANEWISE3(prmt, uint32_t, uint32_t, uint32_t, uint32_t, permute(a, b, c))
ANY_TYPE_HANDLER(prmt_mode, permute((uint32_t)a, (uint32_t)b, permute_selectors[mode][c & 3]))

#define LIMIT "(.clamp|.wrap)"
#define SHIFT "=T T *u32"
#define FIELD "=T T *u32 *u32"

/* clang-format off */
#define BITWISE(text, shape, run, ...) ROW(text, shape, run, .flags = FORM_BITWISE, __VA_ARGS__)

#define LOGIC(name, shape) \
    BITWISE(#name ".pred", shape, name##_pred), \
    BITWISE(#name "(.b16|.b32)", shape, name##_b32), \
    BITWISE(#name ".b64", shape, name##_b64)

const Form bit_forms[] = {
    LOGIC(and, BINARY),
    LOGIC(or, BINARY),
    LOGIC(xor, BINARY),
    LOGIC(not, UNARY),
    ROW("cnot(.b16|.b32|.b64)", UNARY, cnot),
    BITWISE("lop3.b32", "=T T T T #u8", lop3),
    ROW("lop3(.and|.or).b32", "=T|pred T T T #u8 pred", lop3_predicate,
        .prepare = prepare_lop3_predicate, .min_sm = 70),

    BITWISE("shl(.b16|.b32)", SHIFT, shl_b32),
    BITWISE("shl.b64", SHIFT, shl_b64),
    BITWISE("shr(.b16|.u16)", SHIFT, shr_u16),
    BITWISE("shr(.b32|.u32)", SHIFT, shr_u32),
    BITWISE("shr(.b64|.u64)", SHIFT, shr_u64),
    BITWISE("shr.s16", SHIFT, shr_s16),
    BITWISE("shr.s32", SHIFT, shr_s32),
    BITWISE("shr.s64", SHIFT, shr_s64),
    BITWISE("shf.l" LIMIT ".b32", "=T T T *u32", shf_left, .prepare = prepare_modifiers),
    BITWISE("shf.r" LIMIT ".b32", "=T T T *u32", shf_right, .prepare = prepare_modifiers),

    ROW("popc.b32", "=u32 T", popc32),
    ROW("popc.b64", "=u32 T", popc64),
    ROW("clz(.b32|.b64)", "=u32 T", clz),
    ROW("bfind{.shiftamt}(.u32|.s32|.u64|.s64)", "=u32 T", bfind, .prepare = prepare_modifiers),
    ROW("fns.b32", "=T T u32 s32", fns, .flags = FORM_PARTIAL),
    BITWISE("brev(.b32|.b64)", UNARY, brev),
    BITWISE("bfe.u32", FIELD, bfe32),
    BITWISE("bfe.s32", FIELD, bfe32, .mode = UINT32_MAX),
    BITWISE("bfe(.u64|.s64)", FIELD, bfe64),
    BITWISE("bfi(.b32|.b64)", "=T T T *u32 *u32", bfi),
    BITWISE("szext" LIMIT "(.u32|.s32)", SHIFT, szext, .prepare = prepare_modifiers, .min_sm = 70),
    ROW("bmsk" LIMIT ".b32", BINARY, bmsk, .prepare = prepare_modifiers, .min_sm = 70),
    BITWISE("prmt.b32", "=T T T *b32", prmt),
    BITWISE("prmt.b32(.f4e|.b4e|.rc8|.ecl|.ecr|.rc16)", "=T T T *b32", prmt_mode,
            .prepare = prepare_permute),
    {},
};
/* clang-format on */
