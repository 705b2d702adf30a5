/* Integer arithmetic and comparison (PTX ISA 9.7.1, 9.7.2 and 9.7.6). Where no result bit depends
 * on a higher one, the 16-bit forms share the 32-bit handler. */
#include "reference/emulator/integer_op.h"

#define WRAPPING_HANDLERS(bits, T)                                                                 \
    LANEWISE2(add##bits, T, T, T, a + b)                                                           \
    LANEWISE2(sub##bits, T, T, T, a - b)                                                           \
    LANEWISE1(neg##bits, T, T, -a)                                                                 \
    LANEWISE2(mul##bits, T, T, T, (a * b))                                                         \
    LANEWISE3(mad##bits, T, T, T, T, (a * b) + c)
WRAPPING_HANDLERS(32, uint32_t)
WRAPPING_HANDLERS(64, uint64_t)

/* A product of two T fits a D. U is the unsigned D. */
#define WIDENING_HANDLERS(type, T, D, U)                                                           \
    RESIZING2(mul_wide_##type, D, T, T, (D)a *b)                                                   \
    RESIZING3(mad_wide_##type, U, T, T, U, (U)((D)a * b) + c)                                      \
    LANEWISE2(mul_hi_##type, T, T, T, (D)a *b >> 8 * sizeof(T))
WIDENING_HANDLERS(u16, uint16_t, uint32_t, uint32_t)
WIDENING_HANDLERS(s16, int16_t, int32_t, uint32_t)
WIDENING_HANDLERS(u32, uint32_t, uint64_t, uint64_t)
WIDENING_HANDLERS(s32, int32_t, int64_t, uint64_t)

/* U is unsigned, so only the least integer keeps its top bit. */
#define ABS_HANDLER(bits, U)                                                                       \
    VECTOR_HANDLER(abs_s##bits)                                                                    \
    {                                                                                              \
        Register *result = x->d[0];                                                                \
        const Register *source = x->s[0];                                                          \
        U all = 0;                                                                                 \
        EACH_LANE (lane) {                                                                         \
            const int##bits##_t a = LANE_GET(int##bits##_t, source, lane);                         \
            const U size = a < 0 ? (U) - (U)a : (U)a;                                              \
            LANE_SET(int##bits##_t, result, lane, size);                                           \
            all |= size;                                                                           \
        }                                                                                          \
        FOR_LANES (lane, all >> (bits - 1) ? x->mask : 0)                                          \
            x->overflowed |= LANE_GET(int##bits##_t, result, lane) < 0;                            \
    }
ABS_HANDLER(16, uint16_t)
ABS_HANDLER(32, uint32_t)
ABS_HANDLER(64, uint64_t)

/* Op.mode of the rarer forms. */
enum {
    MODE_HIGH = 1 << 0,
    MODE_24_BITS = 1 << 1,
    MODE_SATURATES = 1 << 2,
    MODE_RELU = 1 << 3,
    MODE_ADDS = 1 << 4,
    MODE_SUBTRACTS = 1 << 5,
    MODE_MAXIMUM = 1 << 6,
    MODE_REMAINDER = 1 << 7,
};

static bool prepare_modifiers(Op *op)
{
    op->mode |= (op_has(op, "hi") ? MODE_HIGH : 0u) | (op_has(op, "relu") ? MODE_RELU : 0u);
    return true;
}

/* The low or high part of a product, as a number of the operands' type. */
static Wide product_part(Wide a, Wide b, unsigned bits, bool is_signed, uint32_t mode)
{
    unsigned shift = bits;
    if (mode & MODE_24_BITS) {
        a = integer_value((uint64_t)a, 24, is_signed);
        b = integer_value((uint64_t)b, 24, is_signed);
        shift = 16;
    }
    unsigned __int128 product = (unsigned __int128)a * (unsigned __int128)b;
    return integer_value((uint64_t)(mode & MODE_HIGH ? product >> shift : product), bits,
                         is_signed);
}

static Wide saturate_if(uint32_t mode, Wide value)
{
    return mode & MODE_SATURATES ? integer_clamp(value, 32, true) : value;
}

ANY_TYPE_HANDLER(multiply, saturate_if(mode, product_part(a, b, bits, is_signed, mode) + c))
ANY_TYPE_HANDLER(add_sat, integer_clamp(a + b, bits, is_signed))
ANY_TYPE_HANDLER(sub_sat, integer_clamp(a - b, bits, is_signed))
ANY_TYPE_HANDLER(sad, c + ABS(a - b))

static Wide extremum(Wide a, Wide b, uint32_t mode)
{
    Wide result = mode & MODE_MAXIMUM ? MAX(a, b) : MIN(a, b);
    return mode & MODE_RELU ? MAX(result, 0) : result;
}

static uint64_t each_half(uint64_t a, uint64_t b, bool is_signed, uint32_t mode)
{
    uint64_t result = 0;
    for (unsigned shift = 0; shift < 32; shift += 16) {
        Wide left = integer_value(a >> shift, 16, is_signed);
        Wide right = integer_value(b >> shift, 16, is_signed);
        Wide half = mode & MODE_ADDS ? left + right : extremum(left, right, mode);
        result |= (uint64_t)(half & UINT16_MAX) << shift;
    }
    return result;
}

ANY_TYPE_HANDLER(extremum_relu, extremum(a, b, mode))
ANY_TYPE_HANDLER(halves, each_half((uint64_t)a, (uint64_t)b, x->op->type[0] == PTX_S16X2, mode))

/* A GPU subtracts by adding the complement, so after a subtraction its flag means "no borrow". That
 * shows only in a chain that mixes additions with subtractions. */
SCALAR_HANDLER(carrying)
{
    const Op *op = x->op;
    const PtxTypeInfo *type = &ptx_types[op->type[0]];
    uint64_t sums[WARP_LANES], carries[WARP_LANES], mask = low_bits(type->bits);
    FOR_LANES (lane, x->mask) {
        Wide a = integer_source(x, 0, lane), b = integer_source(x, 1, lane);
        if (op->mode & MODE_SUBTRACTS) {
            b = ~b;
        } else if (!(op->mode & MODE_ADDS)) {
            a = product_part(a, b, type->bits, type->is_signed, op->mode);
            b = integer_source(x, 2, lane);
        }
        Wide carry = op->flags & FORM_READS_CARRY ? integer_source(x, op->source_count - 1u, lane)
                                                  : (op->mode & MODE_SUBTRACTS) != 0;
        Wide sum = (a & mask) + (b & mask) + carry;
        sums[lane] = (uint64_t)sum;
        carries[lane] = (uint64_t)(sum >> type->bits);
    }
    integer_set_results(x, 0, sums);
    if (op->flags & FORM_WRITES_CARRY)
        integer_set_results(x, 1, carries);
}

static void check_divisors(Exec *x)
{
    Wide least = -((Wide)1 << (x->op->sources[0].bits - 1));
    FOR_LANES (lane, x->mask) {
        Wide divisor = integer_source(x, 1, lane);
        if (divisor == 0)
            x->raised[TAINT_UNDEFINED] |= 1u << lane;
        else if (divisor == -1 && !(x->op->mode & MODE_REMAINDER))
            x->overflowed |= integer_source(x, 0, lane) == least;
    }
}

SCALAR_HANDLER(divide)
{
    uint64_t results[WARP_LANES];
    FOR_LANES (lane, x->mask) {
        Wide a = integer_source(x, 0, lane), b = integer_source(x, 1, lane);
        results[lane] = (uint64_t)(b == 0 ? -1 : x->op->mode & MODE_REMAINDER ? a % b : a / b);
    }
    check_divisors(x);
    integer_set_results(x, 0, results);
}

/* A quotient of 32-bit numbers never rounds across an integer in double precision. */
VECTOR_HANDLER(divide32)
{
    const Register *first = x->s[0], *second = x->s[1];
    const uint32_t signs = x->op->type[0] == PTX_S32 ? UINT32_MAX : 0;
    const bool wants_remainder = x->op->mode & MODE_REMAINDER;
    uint32_t needs_check = 0;
    Register result;
    EACH_LANE (lane) {
        uint32_t a = first->u32[lane], b = second->u32[lane];
        uint32_t a_sign = -(a >> 31) & signs, b_sign = -(b >> 31) & signs;
        uint32_t zero = -(uint32_t)(b == 0);
        double ratio = (double)((a ^ a_sign) - a_sign) / (double)(((b ^ b_sign) - b_sign) | zero);
        uint32_t quotient = ((uint32_t)ratio ^ a_sign ^ b_sign) - (a_sign ^ b_sign);
        result.u32[lane] = (wants_remainder ? a - quotient * b : quotient) | zero;
        needs_check |= zero | (b == UINT32_MAX);
    }
    if (needs_check)
        check_divisors(x);
    integer_copy_lanes(x->d[0], &result, 32, isa);
}

/* Element `index` of `word`, extended to 32 bits. `sign` is its top bit if it is signed. */
ALWAYS_INLINE uint32_t packed_element(uint32_t word, unsigned index, unsigned bits, uint32_t sign)
{
    return ((word >> index * bits & ((1u << bits) - 1)) ^ sign) - sign;
}

ALWAYS_INLINE void dot_product(Exec *x, unsigned count)
{
    Register *result = x->d[0];
    const Register *first = x->s[0], *second = x->s[1], *third = x->s[2];
    const unsigned a_bits = 32 / count, b_shift = x->op->mode & MODE_HIGH ? 16 : 0;
    const uint32_t a_sign = x->op->type[0] == PTX_S32 ? 1u << (a_bits - 1) : 0;
    const uint32_t b_sign = x->op->type[1] == PTX_S32 ? 1u << 7 : 0;
    EACH_LANE (lane) {
        uint32_t sum = third->u32[lane];
        for (unsigned i = 0; i < count; i++)
            sum += packed_element(first->u32[lane], i, a_bits, a_sign) *
                   packed_element(second->u32[lane] >> b_shift, i, 8, b_sign);
        result->u32[lane] = sum;
    }
}

VECTOR_HANDLER(dp4a)
{
    dot_product(x, 4);
}

SCALAR_HANDLER(dp2a)
{
    dot_product(x, 2);
}

/* Op.mode of a comparison: the orders for which it holds, and what becomes of that. */
enum {
    HOLDS_IF_LESS = 1 << 0,
    HOLDS_IF_EQUAL = 1 << 1,
    HOLDS_IF_GREATER = 1 << 2,
    COMPARISON_IS_PLAIN = 1 << 3, /* it is the only result, as a predicate */
    TRUTH_TABLE_SHIFT = 4,        /* indexed by twice the comparison, plus the predicate source */
};

static bool prepare_comparison(Op *op)
{
    /* Each one's index, plus one, is its set of orders. */
    static const char *const comparisons[] = {"lt", "eq", "le", "gt", "ne", "ge", nullptr};
    static const char *const synonyms[] = {"lo", "eq", "ls", "hi", "ne", "hs", nullptr};
    static const char *const combinations[] = {"and", "or", "xor", nullptr};
    static const uint32_t truth_tables[] = {0xc, 0x8, 0xe, 0x6};
    op->mode = (uint32_t)(MAX(op_which(op, comparisons), op_which(op, synonyms)) + 1) |
               truth_tables[op_which(op, combinations) + 1] << TRUTH_TABLE_SHIFT;
    if (op->source_count == 2 && op->destination_count == 1 && op->destinations[0].type == PTX_PRED)
        op->mode |= COMPARISON_IS_PLAIN;
    return true;
}

static void combine_comparison(Exec *x, const uint32_t *compared)
{
    static const uint32_t truths[PTX_TYPE_COUNT] = {[PTX_PRED] = 1,         [PTX_U32] = UINT32_MAX,
                                                    [PTX_S32] = UINT32_MAX, [PTX_F32] = 0x3f800000,
                                                    [PTX_F16] = 0x3c00,     [PTX_BF16] = 0x3f80};
    const uint32_t table = x->op->mode >> TRUTH_TABLE_SHIFT;
    const uint32_t truth = truths[x->op->destinations[0].type];
    for (uint32_t which = 0; which < x->op->destination_count; which++)
        FOR_LANES (lane, x->mask) {
            uint32_t row = 2 * (compared[lane] ^ which) + (x->s[2]->u32[lane] & 1);
            x->d[which]->u32[lane] = table >> row & 1 ? truth : 0;
        }
}

#define ORDERING_HANDLERS(type, T)                                                                 \
    LANEWISE2(min_##type, T, T, T, MIN(a, b))                                                      \
    LANEWISE2(max_##type, T, T, T, MAX(a, b))                                                      \
    VECTOR_HANDLER(compare_##type)                                                                 \
    {                                                                                              \
        const Register *first = x->s[0], *second = x->s[1];                                        \
        const uint32_t mode = x->op->mode;                                                         \
        const uint32_t less = (mode & HOLDS_IF_LESS) != 0, equal = (mode & HOLDS_IF_EQUAL) != 0;   \
        const uint32_t greater = (mode & HOLDS_IF_GREATER) != 0;                                   \
        Register result;                                                                           \
        EACH_LANE (lane) {                                                                         \
            const T a = LANE_GET(T, first, lane), b = LANE_GET(T, second, lane);                   \
            result.u32[lane] = a == b ? equal : a < b ? less : greater;                            \
        }                                                                                          \
        if (G_LIKELY(mode & COMPARISON_IS_PLAIN))                                                  \
            integer_copy_lanes(x->d[0], &result, 32, isa);                                         \
        else                                                                                       \
            combine_comparison(x, result.u32);                                                     \
    }
ORDERING_HANDLERS(u16, uint16_t)
ORDERING_HANDLERS(s16, int16_t)
ORDERING_HANDLERS(u32, uint32_t)
ORDERING_HANDLERS(s32, int32_t)
ORDERING_HANDLERS(u64, uint64_t)
ORDERING_HANDLERS(s64, int64_t)

#define NARROW "(.u16|.s16|.u32|.s32)"
#define WORD "(.u32|.s32)"
#define LONG "(.u64|.s64)"
#define INTEGER "(.u16|.s16|.u32|.s32|.u64|.s64)"
#define CHAINED "(.u32|.s32|.u64|.s64)"
#define EQUALITY "(.eq|.ne)"
#define SIGNED_ORDER "(.eq|.ne|.lt|.le|.gt|.ge)"
#define UNSIGNED_ORDER "(.eq|.ne|.lt|.le|.gt|.ge|.lo|.ls|.hi|.hs)"

/* clang-format off */
#define WRAPPING(text, shape, name, more) \
    ROW(text NARROW, shape, name##32, .flags = FORM_CARRIES_UP | (more)), \
    ROW(text LONG, shape, name##64, .flags = FORM_CARRIES_UP | (more))

#define WIDENING(type) \
    ROW("mul.wide." #type, "=D T T", mul_wide_##type, .flags = FORM_CARRIES_UP), \
    ROW("mad.wide." #type, "=D T T D", mad_wide_##type, .flags = FORM_CARRIES_UP), \
    ROW("mul.hi." #type, BINARY, mul_hi_##type)

#define CARRYING(name, part, shape, how) \
    ROW(name part ".cc" CHAINED, shape, carrying, .flags = FORM_WRITES_CARRY, \
        .prepare = prepare_modifiers, .mode = how), \
    ROW(name "c" part CHAINED, shape, carrying, .flags = FORM_READS_CARRY, \
        .prepare = prepare_modifiers, .mode = how), \
    ROW(name "c" part ".cc" CHAINED, shape, carrying, .flags = FORM_READS_CARRY | FORM_WRITES_CARRY, \
        .prepare = prepare_modifiers, .mode = how)

#define DIVIDING(name, how) \
    ROW(name WORD, BINARY, divide32, .flags = FORM_PARTIAL, .mode = how), \
    ROW(name "(.u16|.s16|.u64|.s64)", BINARY, divide, .flags = FORM_PARTIAL, .mode = how)

#define EXTREMA(name, how) \
    ROW(name ".relu.s32", BINARY, extremum_relu, .mode = (how) | MODE_RELU, .min_sm = 90), \
    ROW(name "{.relu}.s16x2", BINARY, halves, .prepare = prepare_modifiers, .mode = how, .min_sm = 90), \
    ROW(name ".u16x2", BINARY, halves, .mode = how, .min_sm = 90)

#define COMPARE(text, types, shape, run, sm) \
    ROW(text types, shape, run, .prepare = prepare_comparison, .min_sm = sm), \
    ROW(text "(.and|.or|.xor)" types, shape " pred", run, .prepare = prepare_comparison, .min_sm = sm)
#define COMPARISONS(orders, type, run) \
    COMPARE("setp" orders, type, "=pred|pred T T", run, 0), \
    COMPARE("set" orders, "(.u32|.s32|.f32|.f16)" type, "=T U U", run, 0), \
    COMPARE("set" orders, ".bf16" type, "=T U U", run, 90)

#define ORDERING(bits) \
    ROW("min.u" #bits, BINARY, min_u##bits), \
    ROW("min.s" #bits, BINARY, min_s##bits), \
    ROW("max.u" #bits, BINARY, max_u##bits), \
    ROW("max.s" #bits, BINARY, max_s##bits), \
    ROW("abs.s" #bits, UNARY, abs_s##bits), \
    COMPARISONS(EQUALITY, ".b" #bits, compare_u##bits), \
    COMPARISONS(UNSIGNED_ORDER, ".u" #bits, compare_u##bits), \
    COMPARISONS(SIGNED_ORDER, ".s" #bits, compare_s##bits)

const Form integer_forms[] = {
    WRAPPING("add", BINARY, add, FORM_SUMS),
    WRAPPING("sub", BINARY, sub, FORM_SUBTRACTS),
    WRAPPING("mul.lo", BINARY, mul, 0),
    WRAPPING("mad.lo", TERNARY, mad, 0),
    ROW("neg(.s16|.s32)", UNARY, neg32, .flags = FORM_CARRIES_UP),
    ROW("neg.s64", UNARY, neg64, .flags = FORM_CARRIES_UP),
    ROW("add.sat.s32", BINARY, add_sat),
    ROW("sub.sat.s32", BINARY, sub_sat),
    ROW("add(.u16x2|.s16x2)", BINARY, halves, .flags = FORM_CARRIES_UP, .mode = MODE_ADDS, .min_sm = 90),

    WIDENING(u16),
    WIDENING(s16),
    WIDENING(u32),
    WIDENING(s32),
    ROW("mul.hi" LONG, BINARY, multiply, .mode = MODE_HIGH),
    ROW("mad.hi" INTEGER, TERNARY, multiply, .mode = MODE_HIGH),
    ROW("mad.hi.sat.s32", TERNARY, multiply, .mode = MODE_HIGH | MODE_SATURATES),
    ROW("mul24.lo" WORD, BINARY, multiply, .flags = FORM_CARRIES_UP, .mode = MODE_24_BITS),
    ROW("mad24.lo" WORD, TERNARY, multiply, .flags = FORM_CARRIES_UP, .mode = MODE_24_BITS),
    ROW("mul24.hi" WORD, BINARY, multiply, .mode = MODE_24_BITS | MODE_HIGH),
    ROW("mad24.hi" WORD, TERNARY, multiply, .mode = MODE_24_BITS | MODE_HIGH),
    ROW("mad24.hi.sat.s32", TERNARY, multiply, .mode = MODE_24_BITS | MODE_HIGH | MODE_SATURATES),
    ROW("sad" INTEGER, TERNARY, sad),
    ROW("dp4a" WORD WORD, "=u32 T U u32", dp4a, .min_sm = 61),
    ROW("dp2a(.lo|.hi)" WORD WORD, "=u32 T U u32", dp2a, .prepare = prepare_modifiers, .min_sm = 61),

    DIVIDING("div", 0),
    DIVIDING("rem", MODE_REMAINDER),
    CARRYING("add", "", BINARY, MODE_ADDS),
    CARRYING("sub", "", BINARY, MODE_SUBTRACTS),
    CARRYING("mad", "(.lo|.hi)", TERNARY, 0),

    ORDERING(16),
    ORDERING(32),
    ORDERING(64),
    EXTREMA("min", 0),
    EXTREMA("max", MODE_MAXIMUM),
    {},
};
/* clang-format on */
