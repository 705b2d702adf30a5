/* The state of a run with shadows, and what the files of this folder ask of each other. */
#pragma once

#include "reference/emulator/float_op.h"
#include "reference/emulator/machine.h"
#include "reference/emulator/observer.h"
#include "reference/emulator/shadow/ledger.h"
#include "reference/emulator/shadow/shadow.h"
#include "reference/emulator/shadow/sheet.h"
#include "reference/emulator/simd.h"

struct ShadowRun {
    const Workload *workload;
    ShadowOptions options;
    Isa isa;
    Outcome *outcome;
    uint64_t launches;
    uint8_t *plans; /* by Op.site, filled in as they are met */
    uint8_t *skips; /* the same, for the Observer */
    GMutex lock;    /* for all that follows */
    ShadowEvents events;
    GPtrArray *ledgers;        /* by region; null until it is stored to */
    GPtrArray *idle;           /* Tracker */
    GHashTable *narrow_places; /* by Op.site */
};

enum {
    MAX_OPERANDS = 3,
    GATHERING_COUNT = 31,
};

/* A floating-point source, across the warp. Lanes with no shadow have 0 in `sigma` and `traits`. */
typedef struct {
    alignas(64) double value[WARP_LANES];
    uint64_t bits[WARP_LANES];
    double sigma[WARP_LANES]; /* fitted to the value, and so perhaps negative */
    uint32_t traits[WARP_LANES];
    const Sheet *sheet; /* never null */
    uint32_t lanes;     /* with a shadow */
    FloatFormat format;
} Operand;

/* What one operation does to errors. Arrays are by lane. */
typedef struct {
    Operand result; /* its value, bits and format */
    double slope[MAX_OPERANDS][WARP_LANES];
    double error[WARP_LANES];  /* the true result of these operands, less the computed one */
    double random[WARP_LANES]; /* these three are as for tangent_add_error */
    double steady[WARP_LANES];
    double worst[WARP_LANES];
    double mass[WARP_LANES]; /* these two only with `is_sum` */
    double terms[WARP_LANES];
    uint32_t traits[WARP_LANES];
    unsigned operand_count;
    bool is_sum;
    bool flushes; /* subnormal operands and results may become zero */
} Effect;

/* What an observer's state pointer points to starts with one of these. */
typedef enum {
    STATE_BLOCK,
    STATE_WARP,
    STATE_FRAME,
} StateKind;

/* What a recent load found in a ledger. */
typedef struct {
    uint64_t start;   /* the first lane's offset in it */
    uint64_t version; /* of the ledger */
    uint32_t lanes;
    Cell cell;
    uint64_t addresses[WARP_LANES];
} Gathering;

/* The operands of a matrix product. */
typedef struct Factors Factors;

/* Follows one block at a time, on one thread. */
typedef struct {
    StateKind kind;
    ShadowRun *run;
    Exec *x;
    Isa isa;
    Rng noise;
    Rng leanings;
    ShadowEvents events;
    SheetPool sheets;
    Ledger *shared;
    GPtrArray *ledgers;    /* the run's, as far as this thread has seen them */
    GHashTable *routines;  /* the library's verdict on each name, by address */
    GHashTable *described; /* the sites that it has noted as narrow */
    struct FrameCells *spare_frames;
    Register overwritten;           /* the old value of a destination that is also a source */
    Cell displaced[REGISTER_CELLS]; /* what was in memory before an atomic */
    Factors *factors;
    Operand operands[MAX_OPERANDS];
    Effect effect;
    Gathering gatherings[GATHERING_COUNT];
} Tracker;

typedef struct FrameCells {
    StateKind kind;
    Tracker *tracker;
    struct FrameCells *next_spare;
    uint32_t capacity;
    uint32_t count;
    uint8_t *in_use; /* by register: a bit for each cell that may hold shadows */
    Cell (*cells)[REGISTER_CELLS];
} FrameCells;

typedef struct {
    StateKind kind;
    size_t count; /* the cells from here on are empty */
    size_t capacity;
    Cell *stack;
    uint8_t leanings[WARP_LANES]; /* decisions that each thread has had pushed */
} WarpCells;

#define UNPACK(...) __VA_ARGS__

/* The body that follows is compiled for each Isa, and sees `t` and the constant `isa`. */
#define TRACKER_VECTORISED(name, parameters, arguments)                                            \
    ALWAYS_INLINE void name##_body(Isa isa, UNPACK parameters);                                    \
    TARGET_AVX2 static void name##_avx2 parameters                                                 \
    {                                                                                              \
        name##_body(ISA_AVX2, UNPACK arguments);                                                   \
    }                                                                                              \
    TARGET_AVX512 static void name##_avx512 parameters                                             \
    {                                                                                              \
        name##_body(ISA_AVX512, UNPACK arguments);                                                 \
    }                                                                                              \
    [[gnu::noinline]] static void name##_baseline parameters                                       \
    {                                                                                              \
        name##_body(ISA_BASELINE, UNPACK arguments);                                               \
    }                                                                                              \
    static inline void name parameters                                                             \
    {                                                                                              \
        if (t->isa == ISA_AVX512)                                                                  \
            name##_avx512 arguments;                                                               \
        else if (t->isa == ISA_AVX2)                                                               \
            name##_avx2 arguments;                                                                 \
        else                                                                                       \
            name##_baseline arguments;                                                             \
    }                                                                                              \
    ALWAYS_INLINE void name##_body([[maybe_unused]] Isa isa, UNPACK parameters)

/* A lane's bit if `holds`. A loop over doubles gathers these without narrowing its vectors. */
ALWAYS_INLINE uint64_t lane_if(uint32_t lane, bool holds)
{
    return wide_lane_bit[lane] & (0 - (uint64_t)holds);
}

/* A choice that is made with a mask, so that no branch keeps its loop from being vectorised. */
ALWAYS_INLINE double kept_if(bool holds, double number)
{
    return double_from_bits(double_to_bits(number) & (0 - (uint64_t)holds));
}

/* `b` if `a` is a NaN. */
ALWAYS_INLINE double larger(double a, double b)
{
    return a > b ? a : b;
}

/* A shadow takes its sign from the value that it is found with. `difference` is of their bits. */
ALWAYS_INLINE double sigma_signed(double sigma, uint64_t difference, unsigned sign_place)
{
    return double_from_bits(double_to_bits(sigma) ^ difference >> sign_place << 63);
}

/* An infinity, a NaN, or a number up to `least` but for an exact zero. */
ALWAYS_INLINE bool is_unusual_result(double result, double error, double least)
{
    double size = fabs(result);
    return (!(size < INFINITY)) | ((size <= least) & (size + fabs(error) != 0));
}

ALWAYS_INLINE uint64_t unusual_lanes(const double *values, double least)
{
    uint64_t lanes = 0;
    EACH_LANE (lane)
        lanes |= lane_if(lane, is_unusual_result(values[lane], 0, least));
    return lanes;
}

/* Only the values and their bits. */
ALWAYS_INLINE void operand_load_singles(Operand *operand, const Register *reg)
{
    EACH_LANE (lane) {
        operand->bits[lane] = reg->u32[lane];
        operand->value[lane] = reg->f32[lane];
    }
}

static inline unsigned top_cell(FloatFormat format, unsigned element)
{
    return (float_width(format) * (element + 1) - 1) / CELL_BITS;
}

static inline uint64_t lane_element(const Register *reg, uint32_t lane, unsigned width,
                                    unsigned element)
{
    return width > 32 ? reg->u64[lane] : reg->u32[lane] >> element * width & low_bits(width);
}

/* A source's value before the op, for use after it. */
static inline const Register *tracker_source(const Tracker *t, unsigned index)
{
    return t->x->s[index] == t->x->d[0] ? &t->overwritten : t->x->s[index];
}

/* storage.c: cells in registers, on the stack, and in shared and global memory. */

FrameCells *frame_cells_start(Tracker *t);
WarpCells *tracker_warp(Tracker *t);
void frame_cells_release(FrameCells *frame);
void warp_cells_release(WarpCells *warp);
void tracker_free_frames(Tracker *t);

static inline FrameCells *tracker_frame(Tracker *t)
{
    FrameCells *frame = t->x->frame->observed;
    return G_LIKELY(frame) ? frame : frame_cells_start(t);
}

/* REGISTER_CELLS of them, to read. */
static inline const Cell *source_cells(Tracker *t, unsigned index)
{
    static const Cell none[REGISTER_CELLS];
    Slot slot = t->x->op->sources[index];
    return slot.bank == BANK_FRAME ? tracker_frame(t)->cells[slot_index(slot)] : none;
}

/* Moves REGISTER_CELLS cells into the active lanes of a destination, and leaves them empty. */
void destination_take(Tracker *t, unsigned index, Cell *cells);

/* The same for the first destination, and its only cell with shadows. */
void destination_set(Tracker *t, unsigned place, Cell cell);

/* As destination_take, but copies `count` of them, and empties the rest of the destination. */
void destination_copy(Tracker *t, unsigned index, const Cell *cells, unsigned count);

static inline void destinations_drop(Tracker *t)
{
    const Op *op = t->x->op;
    const FrameCells *frame = tracker_frame(t);
    for (unsigned i = 0; i < op->destination_count; i++) {
        Slot slot = op->destinations[i];
        if (slot.bank == BANK_FRAME && frame->in_use[slot_index(slot)])
            destination_copy(t, i, nullptr, 0);
    }
}

/* For changing a register's cells in place; null unless it is of BANK_FRAME. */
Cell *slot_cells(Tracker *t, Slot slot);

/* The cells from a byte offset in the warp's stacks. Valid until the next call. */
Cell *stack_cells_grow(Tracker *t, uint64_t offset, size_t count);

static inline Cell *stack_cells(Tracker *t, uint64_t offset, size_t count)
{
    const WarpCells *warp = t->x->warp->observed;
    return G_LIKELY(warp && offset / 2 + count <= warp->count) ? warp->stack + offset / 2
                                                               : stack_cells_grow(t, offset, count);
}

/* Empties what the active lanes have left above the call under way. Sheets that are freed early
 * are still in the cache when they are used again, and need no blending. */
void stack_cells_trim(Tracker *t);

/* The cells of an access whose active lanes all have one address on the stack; else null. */
const Cell *storage_on_stack(Tracker *t, unsigned size_bytes);

/* Between `cells` and the `size_bytes` at each lane's generic address plus `offset`. */
void storage_load(Tracker *t, uint32_t lanes, const uint64_t *addresses, unsigned offset,
                  unsigned size_bytes, Cell *cells);
void storage_store(Tracker *t, uint32_t lanes, const uint64_t *addresses, unsigned offset,
                   unsigned size_bytes, const Cell *cells);

/* To the active lanes' x->address: from `from` in the `read` lanes, and nothing in the others. */
void storage_move(Tracker *t, uint32_t read, const uint64_t *from, unsigned offset,
                  unsigned size_bytes);

/* Whether `address` is in a region of shared or global memory that has never held a shadow. */
bool storage_is_exact(Tracker *t, uint64_t address);

/* The shadow whose top byte is at `address` in shared or global memory. null if there is none and
 * `create` is false, and for other places. */
Shadow *storage_entry(Tracker *t, uint64_t address, bool create);

void storage_end_block(Tracker *t);

/* effect.c: from operands and an effect to the result's shadows. */

/* Element `element` of a register. */
void operand_load(Tracker *t, Operand *operand, const Register *reg, Cell cell, FloatFormat format,
                  unsigned element);
void operand_set_constant(Operand *operand, double value);
Shadow operand_shadow(const Operand *operand, uint32_t lane);
double operand_reach(const Operand *operand, uint32_t lane);

/* Starts an effect, whose slopes, errors and traits are stale until they are set or cleared. */
void effect_open(Tracker *t, unsigned operand_count, const Register *result, FloatFormat format,
                 unsigned element);

void effect_clear(Effect *effect);

/* Adds an error that is known only by the most that it can be. */
void effect_add_bound(Effect *effect, uint32_t lane, double bound);

/* The same for an approximation, which may well be biased. */
void effect_add_approximation(Effect *effect, uint32_t lane, double bound);

typedef double Curve(double a, double b, double c);

/* Measures the slopes and the curvature of `curve` within the operands' reaches. */
void effect_follow_curve(Tracker *t, uint32_t lane, Curve *curve);

/* The result's shadows, for the active lanes. The caller owns the cell. */
Cell effect_apply(Tracker *t);

/* Notes the op under way as a place where precision is lost. */
void tracker_note_narrow(Tracker *t, FloatFormat format);

/* Whether rounding to `format` loses precision. If so it is noted. */
static inline bool tracker_is_narrow(Tracker *t, FloatFormat format)
{
    bool is_narrow = float_fraction_bits(format) < t->run->options.argument_fraction_bits;
    if (G_UNLIKELY(is_narrow))
        tracker_note_narrow(t, format);
    return is_narrow;
}

/* Each of these follows the op under way. */

/* moves.c */
void follow_move(Tracker *t);
void follow_select(Tracker *t);
void follow_copy_sign(Tracker *t);
void follow_bits(Tracker *t);
void follow_shuffle(Tracker *t);
void follow_load(Tracker *t);
void follow_store(Tracker *t);
void follow_frame_load(Tracker *t); /* these two at a fixed place in the call's stack */
void follow_frame_store(Tracker *t);
void follow_copy(Tracker *t);

/* atomics.c */
void follow_atomic_sum_before(Tracker *t);
void follow_atomic_sum(Tracker *t);
void follow_atomic_choice_before(Tracker *t);
void follow_atomic_choice(Tracker *t);
void follow_atomic_count(Tracker *t);

/* linear.c. An op is `pinned` if it spells its rounding, which forbids fusing it. */
void follow_pinned(Tracker *t);
void follow_linear(Tracker *t);

/* arithmetic.c */
void follow_curved(Tracker *t);
void follow_extremum(Tracker *t);
void follow_conversion(Tracker *t);

/* Whether a number has so few digits that sums of its kind are exact in any order. */
ALWAYS_INLINE bool is_short(double number, double roundoff)
{
    return (nearbyint(number * 256) == number * 256) & (fabs(number) * roundoff < 1);
}

/* decisions.c, before the op. */
void weigh_comparison(Tracker *t);
void weigh_sign(Tracker *t); /* of copysign and slct */
void weigh_rounding(Tracker *t);

/* library.c: true if the call was to a math function, which has now been computed. */
bool follow_library_call(Tracker *t, const ObservedCall *call);

/* matrix.c */
void follow_matrix_before(Tracker *t);
void follow_matrix(Tracker *t);
