/* atom and red (PTX ISA 9.7.13.5 and 9.7.13.6). Lanes take their turns in rising order. Kernels
 * with atomics on global memory run on one host thread, so these need no lock. */
#include "reference/emulator/float_op.h"
#include "reference/emulator/memory.h"

/* In the order of `operation_names`. Those before ATOMIC_EXCH commute on integers. */
typedef enum {
    ATOMIC_ADD,
    ATOMIC_AND,
    ATOMIC_OR,
    ATOMIC_XOR,
    ATOMIC_MIN,
    ATOMIC_MAX,
    ATOMIC_INC,
    ATOMIC_DEC,
    ATOMIC_EXCH,
    ATOMIC_CAS,
} Operation;

static const char *const operation_names[] = {"add", "and", "or",   "xor", "min",  "max",
                                              "inc", "dec", "exch", "cas", nullptr};

static Operation operation_of(const Op *op)
{
    return (Operation)(op->mode >> ACCESS_OPERATION_SHIFT);
}

static uint64_t combine_integers(const Op *op, uint64_t old, uint64_t operand)
{
    const PtxTypeInfo *type = &ptx_types[op->type[0]];
    uint64_t sign = type->is_signed ? (uint64_t)1 << (type->bits - 1) : 0;
    switch (operation_of(op)) {
    case ATOMIC_ADD:
        return old + operand;
    case ATOMIC_AND:
        return old & operand;
    case ATOMIC_OR:
        return old | operand;
    case ATOMIC_XOR:
        return old ^ operand;
    case ATOMIC_MIN:
        return (old ^ sign) < (operand ^ sign) ? old : operand;
    case ATOMIC_MAX:
        return (old ^ sign) > (operand ^ sign) ? old : operand;
    case ATOMIC_INC:
        return old >= operand ? 0 : old + 1;
    case ATOMIC_DEC:
        return old == 0 || old > operand ? operand : old - 1;
    case ATOMIC_EXCH:
    case ATOMIC_CAS:
        return operand;
    }
    g_assert_not_reached();
}

static uint64_t float_extremum(FloatMode mode, bool is_min, uint64_t a, uint64_t b)
{
    FloatOrder order = float_compare(mode, a, b);
    if (order == FLOAT_UNORDERED)
        return float_is_nan(mode.format, a) ? real_pack(mode, real_unpack(mode, b)) : a;
    if (order == FLOAT_EQUAL)
        return is_min ? a | b : a & b;
    return (order == FLOAT_LESS) == is_min ? a : b;
}

/* A sum of singles flushes subnormals in global memory, and keeps them in shared memory. */
static uint64_t combine_floats(const Op *op, PtxSpace space, uint64_t old, uint64_t operand)
{
    FloatMode mode = {.format = float_format_of(op->type[0]),
                      .ftz = op->type[0] == PTX_F32 && space == PTX_GLOBAL};
    unsigned width = float_width(mode.format);
    uint64_t result = 0;
    for (unsigned shift = 0; shift < ptx_types[op->type[0]].bits; shift += width) {
        uint64_t a = old >> shift & low_bits(width), b = operand >> shift & low_bits(width);
        result |= (operation_of(op) == ATOMIC_ADD
                       ? float_add(mode, a, b)
                       : float_extremum(mode, operation_of(op) == ATOMIC_MIN, a, b))
                  << shift;
    }
    return result;
}

static Datum combine(const Op *op, PtxSpace space, Datum old, Datum operand)
{
    Operation operation = operation_of(op);
    bool is_float = ptx_types[op->type[0]].is_float;
    Datum result = operand;
    result.bits = is_float ? combine_floats(op, space, old.bits, operand.bits)
                           : combine_integers(op, old.bits, operand.bits);
    if (operation >= ATOMIC_EXCH || is_float)
        result.marks |= MARK_ORDER;
    /* Only a double's NaN has a payload to pass on. */
    if (op->type[0] == PTX_F64 && float_is_nan(FLOAT_F64, result.bits))
        result.marks |= MARK_CHOICE;
    if (operation >= ATOMIC_EXCH)
        return result;
    uint64_t suspect = old.suspect_bits | operand.suspect_bits;
    if (operation == ATOMIC_AND || operation == ATOMIC_OR) {
        uint64_t flip = operation == ATOMIC_AND ? 0 : UINT64_MAX;
        suspect &=
            ((old.bits ^ flip) | old.suspect_bits) & ((operand.bits ^ flip) | operand.suspect_bits);
    } else if (suspect && operation != ATOMIC_XOR) {
        suspect = UINT64_MAX;
    }
    result.marks |= old.marks;
    result.suspect_bits = suspect;
    result.origin = old.suspect_bits ? old.origin : operand.origin;
    return result;
}

/* Whether compare-and-swap stores. */
static bool compare(Exec *x, const Access *access, const Datum *old, uint32_t lane)
{
    bool equal = true;
    for (unsigned i = 0; i < access->count; i++) {
        Datum expected = register_get(x->s[1 + i], lane, 8 * access->size_bytes);
        equal &= expected.bits == old[i].bits;
        /* A loop may take its first guess from a racing or uninitialised load. */
        if (x->checked && old[i].marks & MARK_UNDEFINED && !(expected.marks & MARK_UNDEFINED))
            exec_use(x, old[i], lane, RACE_USE_BRANCH, "what a compare-and-swap compares");
    }
    return equal;
}

/* Different operations on one word need not commute. */
static bool may_be_mixed(const Access *access, const Area *area, uint32_t lane)
{
    const Region *region = area->region;
    return region->marks && region->atomic_operations & (region->atomic_operations - 1) &&
           region->marks[access->addresses[lane] - area->base] & BYTE_ATOMIC;
}

static void update_lane(Exec *x, const Access *access, const Area *area, uint32_t racing,
                        uint32_t lane)
{
    const Op *op = x->op;
    unsigned width = 8 * access->size_bytes, first = 1;
    Datum old[OP_MAX_DESTINATIONS];
    for (unsigned i = 0; i < access->count; i++)
        old[i] = memory_get(x, access, area, racing, lane, i);
    bool stores = operation_of(op) != ATOMIC_CAS || compare(x, access, old, lane);
    first += operation_of(op) == ATOMIC_CAS ? access->count : 0;
    unsigned mixed = may_be_mixed(access, area, lane) ? MARK_ORDER : 0;
    for (unsigned i = 0; stores && i < access->count; i++) {
        Datum result = combine(op, area->space, old[i], register_get(x->s[first + i], lane, width));
        result.marks |= mixed;
        worker_of(x)->changes += (result.bits & low_bits(width)) != old[i].bits;
        memory_put(x, access, area, lane, i, result, BYTE_ATOMIC);
    }
    for (unsigned i = 0; i < MIN(op->destination_count, access->count); i++) {
        old[i].marks |= x->checked ? MARK_ORDER : 0;
        register_put(x->d[i], lane, width, old[i]);
    }
}

/* The same where there are no marks to keep, for one value of `width` bits. */
ALWAYS_INLINE void update_unchecked(Exec *x, const Area *area, unsigned width)
{
    const Op *op = x->op;
    bool compares = operation_of(op) == ATOMIC_CAS, is_float = ptx_types[op->type[0]].is_float;
    FOR_LANES (lane, area->lanes) {
        uint8_t *place = area->region->bytes + (x->address[lane] - area->base);
        uint64_t old = bits_load(place, width / 8);
        if (!compares || register_get(x->s[1], lane, width).bits == old) {
            uint64_t operand = register_get(x->s[1 + compares], lane, width).bits;
            uint64_t result = is_float ? combine_floats(op, area->space, old, operand)
                                       : combine_integers(op, old, operand);
            worker_of(x)->changes += (result & low_bits(width)) != old;
            memcpy(place, &result, width / 8);
        }
        if (op->destination_count > 0 && width > 32)
            x->d[0]->u64[lane] = old;
        else if (op->destination_count > 0)
            x->d[0]->u32[lane] = (uint32_t)old;
    }
}

SCALAR_HANDLER(update)
{
    const Op *op = x->op;
    RaceKind kind = op->destination_count == 0       ? RACE_REDUCTION
                    : operation_of(op) == ATOMIC_CAS ? RACE_CAS
                                                     : RACE_ATOMIC;
    Access access = access_of(x, kind, op->sources[1], op->type[0] == PTX_B128 ? 2 : op->vector);
    Area area;
    for (uint32_t lanes = memory_resolve(x) ? x->mask : 0; lanes; lanes &= ~area.lanes) {
        if (!memory_find(x, &access, lanes, &area))
            return;
        uint32_t racing = memory_announce(x, &access, &area, nullptr);
        area.region->atomic_operations |= 1u << operation_of(op);
        bool is_plain = !x->checked && access.count == 1;
        if (is_plain && access.size_bytes == 4) {
            update_unchecked(x, &area, 32);
        } else if (is_plain && access.size_bytes == 8) {
            update_unchecked(x, &area, 64);
        } else {
            FOR_LANES (lane, area.lanes)
                update_lane(x, &access, &area, racing, lane);
        }
    }
}

static bool prepare(Op *op)
{
    op->mode = (uint32_t)op_which(op, operation_names) << ACCESS_OPERATION_SHIFT;
    access_prepare(op, RACE_RELAXED);
    return ptx_types[op->type[0]].bits * op->vector <= 128;
}

#define WHERE "{.cta|.cluster|.gpu|.sys}{.global|.shared|.shared::cta}{.L2::cache_hint}"
#define ATOM(spelling, operands, sm)                                                               \
    {"atom{.relaxed|.acquire|.release|.acq_rel}" WHERE spelling,                                   \
     operands,                                                                                     \
     &update,                                                                                      \
     FORM_EFFECT,                                                                                  \
     .prepare = prepare,                                                                           \
     .min_sm = (sm)}
#define BOTH(spelling, sm)                                                                         \
    ATOM(spelling, "={v:T} [] {v:T} b64?", sm),                                                    \
    {                                                                                              \
        "red{.relaxed|.release}" WHERE spelling, "[] {v:T} b64?", &update, FORM_EFFECT,            \
            .prepare = prepare, .min_sm = (sm)                                                     \
    }

const Form atomic_forms[] = {
    BOTH("(.add|.min|.max)(.u32|.s32|.u64|.s64)", 0),
    BOTH("(.inc|.dec).u32", 0),
    BOTH("(.and|.or|.xor)(.b32|.b64)", 0),
    BOTH(".add(.f32|.f64)", 0),
    BOTH(".add.noftz(.f16|.f16x2)", 70),
    BOTH(".add.noftz(.bf16|.bf16x2)", 90),
    BOTH(".add(.v2|.v4).f32", 90),
    BOTH("(.add|.min|.max).noftz(.v2|.v4|.v8)(.f16|.bf16|.f16x2|.bf16x2)", 90),
    ATOM(".exch(.b32|.b64)", "=T [] T b64?", 0),
    ATOM(".exch.b128", "=T [] T b64?", 90),
    ATOM(".cas(.b32|.b64)", "=T [] T T", 0),
    ATOM(".cas.b16", "=T [] T T", 70),
    ATOM(".cas.b128", "=T [] T T", 90),
    {},
};
