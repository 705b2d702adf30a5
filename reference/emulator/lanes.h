/* A register across the 32 lanes of a warp, and what is known about where its values came from. */
#pragma once

#include <stdint.h>

enum {
    WARP_LANES = 32
};
#define ALL_LANES UINT32_MAX

/* Runs the statement that follows with `lane` set to each lane of `mask`, in rising order. */
#define FOR_LANES(lane, mask)                                                                      \
    for (uint32_t lane##_rest = (mask), lane;                                                      \
         lane##_rest && (lane = (uint32_t)__builtin_ctz(lane##_rest), true);                       \
         lane##_rest &= lane##_rest - 1)

typedef enum {
    TAINT_UNDEFINED, /* uninitialised, or a result that PTX leaves unspecified */
    TAINT_RACY,      /* from a load that races */
    TAINT_CHOICE,    /* ELEMENT_CHOICE */
    TAINT_ORDER,     /* ELEMENT_ORDER */
} TaintKind;

/* The same kinds as a set, for one value. */
enum {
    TAINT_KINDS = TAINT_ORDER + 1,
    MARK_UNDEFINED = 1 << TAINT_UNDEFINED,
    MARK_RACY = 1 << TAINT_RACY,
    MARK_CHOICE = 1 << TAINT_CHOICE,
    MARK_ORDER = 1 << TAINT_ORDER,
    MARK_SUSPECT = MARK_UNDEFINED | MARK_RACY, /* these two are tracked bit by bit */
    MARK_ALL = (1 << TAINT_KINDS) - 1,
};

/* A lane mask for each TaintKind. */
typedef uint32_t Taint __attribute__((vector_size(16)));

typedef struct Op Op;

/* A value of up to 32 bits is in u32, and readers ignore the bits above its type. Writers extend
 * it to 32 bits as its type says. A predicate is exactly 0 or 1 there. */
typedef struct {
    Taint taint;      /* kept only when the run is checked */
    const Op *origin; /* where its undefined bits arose; may be null */
    uint32_t partial; /* in other undefined or racy lanes, every bit is suspect */
    union {
        alignas(64) uint32_t u32[WARP_LANES];
        uint64_t u64[WARP_LANES];
        float f32[WARP_LANES];
        double f64[WARP_LANES];
    };
    uint64_t suspect_bits[WARP_LANES]; /* of the undefined or racy lanes in `partial` */
    /* Of the same lanes. Two values of a lane with the same term, other than 0, differ by a known
     * amount. */
    uint32_t terms[WARP_LANES];
} Register;

/* One lane's value with its taint, for instructions that move data a lane at a time. */
typedef struct {
    uint64_t bits;
    uint64_t suspect_bits; /* 0 unless `marks` has one of MARK_SUSPECT */
    unsigned marks;
    const Op *origin;
} Datum;

static inline uint32_t taint_suspect(Taint taint)
{
    return taint[TAINT_UNDEFINED] | taint[TAINT_RACY];
}

/* `lanes` in each kind of `marks`. */
static inline Taint taint_of(unsigned marks, uint32_t lanes)
{
    Taint kinds = {MARK_UNDEFINED, MARK_RACY, MARK_CHOICE, MARK_ORDER};
    return (Taint)((kinds & marks) != 0) & lanes;
}

static inline unsigned taint_marks(Taint taint, uint32_t lane)
{
    Taint set = taint >> lane & 1;
    return set[0] | set[1] << 1 | set[2] << 2 | set[3] << 3;
}

/* `fresh` in `lanes`, and `old` elsewhere. */
static inline Taint taint_merge(Taint old, Taint fresh, uint32_t lanes)
{
    return (old & ~lanes) | (fresh & lanes);
}

static inline uint64_t low_bits(unsigned count)
{
    return count >= 64 ? UINT64_MAX : ((uint64_t)1 << count) - 1;
}

/* `width` is the operand's size in bits. */
static inline Datum register_get(const Register *reg, uint32_t lane, unsigned width)
{
    Datum datum = {
        .bits = (width > 32 ? reg->u64[lane] : reg->u32[lane]) & low_bits(width),
        .marks = taint_marks(reg->taint, lane),
        .origin = reg->origin,
    };
    if (datum.marks & MARK_SUSPECT)
        datum.suspect_bits =
            (reg->partial >> lane & 1 ? reg->suspect_bits[lane] : UINT64_MAX) & low_bits(width);
    if (!datum.suspect_bits)
        datum.marks &= ~(unsigned)MARK_SUSPECT;
    return datum;
}

static inline void register_put(Register *reg, uint32_t lane, unsigned width, Datum datum)
{
    if (width > 32)
        reg->u64[lane] = datum.bits;
    else
        reg->u32[lane] = (uint32_t)datum.bits;
    reg->taint = taint_merge(reg->taint, taint_of(datum.marks, ALL_LANES), 1u << lane);
    if (datum.marks & MARK_SUSPECT) {
        reg->suspect_bits[lane] = datum.suspect_bits;
        reg->terms[lane] = 0;
        reg->partial |= 1u << lane;
        reg->origin = datum.origin;
    }
}
