/* A sketch: a source program in no language yet. It is printed as CUDA C or as LLVM IR, and run on
 * the host for its right outputs.
 *
 * It is a list of nodes, each of which reads earlier ones. No sketch has undefined behaviour:
 * - integers wrap, and an operation guards its own divisor, shift count or range;
 * - an address is masked into the thread's own scratch memory, which starts out written;
 * - a float becomes bits only through an operation that replaces NaNs;
 * - loops run a bounded number of times, and threads meet only outside branches and loops. */
#pragma once

#include "harness/fuzz/generator.h"

typedef unsigned __int128 Wide;
typedef __int128 SignedWide;

enum {
    SKETCH_NODES = 200,
    SKETCH_ARGS = 3,
    SKETCH_LANES = 16,
    SKETCH_VALUE_BYTES = 32,
    SKETCH_SCRATCH_BYTES = 256,
    SKETCH_INPUT_WORDS = sizeof(FuzzInput) / sizeof(uint32_t),
    /* Word i of scratch memory starts as input word i, wrapping round, plus i times this. */
    SKETCH_SCRATCH_STEP = 0x01030507,
    /* An output word is this times what it was, plus each next piece of an output. */
    SKETCH_OUTPUT_FACTOR = 31,
    SKETCH_TRIP_MASK = 7, /* a loop runs once, and again as often as these bits of its count say */
};

typedef struct {
    bool is_float;
    uint8_t bits;  /* of a lane: 1 to 128; 0 for a node with no value */
    uint8_t lanes; /* 1 is a scalar */
} SketchType;

typedef enum {
    SKETCH_CONSTANT,
    SKETCH_INPUT,  /* at `offset` in the FuzzInput, read as sketch_container, then truncated */
    SKETCH_OUTPUT, /* (integer): each lane in 32-bit pieces, into the words from `offset` on */
    /* Lane by lane, by the row's rule. */
    SKETCH_ALIKE,   /* operands of the result's type */
    SKETCH_COMPARE, /* two operands of one type, and one bit for each lane */
    SKETCH_SELECT,  /* (bits, value, value) */
    SKETCH_CONVERT,
    /* Across lanes. */
    SKETCH_REPACK,  /* the same bits in other lanes */
    SKETCH_EXTRACT, /* (vector, i32 index) */
    SKETCH_INSERT,  /* (vector, i32 index, scalar) */
    SKETCH_SHUFFLE, /* (vector, vector): see sketch_shuffle_source */
    SKETCH_REDUCE,
    /* The first operand is an i32 index: the address is offset + (index & mask) * align. */
    SKETCH_LOAD,
    SKETCH_STORE,
    SKETCH_ATOMIC, /* stores the rule's result of (old, operands), and gives the old */
    SKETCH_COPY,   /* `length` bytes from the offset `constant`; they may overlap */
    SKETCH_FILL,   /* `length` bytes, with an i8 */
    /* Regions nest, and a value is not seen outside its own. */
    SKETCH_IF,       /* (bit) */
    SKETCH_END_IF,   /* (value from within, value otherwise) */
    SKETCH_LOOP,     /* (first value, i32 count): the value that is carried round */
    SKETCH_COUNTER,  /* from 0, of the loop that is the node before */
    SKETCH_END_LOOP, /* (next value): the last one */
    /* Between threads, of an i32, with the thread or lane that `constant` gives. */
    SKETCH_EXCHANGE,     /* through a shared array, with thread ^ constant */
    SKETCH_BROADCAST,    /* through a shared scalar */
    SKETCH_WARP_SHUFFLE, /* with lane ^ constant */
    SKETCH_BALLOT,       /* of a bit */
} SketchKind;

/* What is done to the second operand first. */
typedef enum {
    GUARD_NONE,
    GUARD_COUNT,          /* modulo the width */
    GUARD_DIVISOR,        /* 0 becomes 1 */
    GUARD_SIGNED_DIVISOR, /* and so does -1 */
} SketchGuard;

typedef enum {
    SKETCH_FROM_FLOAT = 1 << 0,
    SKETCH_TO_FLOAT = 1 << 1,
    SKETCH_WIDENS = 1 << 2,
    SKETCH_NARROWS = 1 << 3,
    SKETCH_KEEPS_WIDTH = 1 << 4,
    SKETCH_SCALAR = 1 << 5,
    SKETCH_HALFWORDS = 1 << 6, /* the width is a multiple of 16 */
    SKETCH_SIGNED = 1 << 7,    /* of a conversion from floats: see sketch_range */
    SKETCH_PLAIN = 1 << 8,     /* as in FuzzOperation */
} SketchFlag;

/* One lane of the operands, as each kind of number. */
typedef struct {
    Wide a, b, c;
    SignedWide sa, sb;
    double fa, fb, fc;
    unsigned bits; /* of the result */
    unsigned from; /* bits of the first operand */
} SketchLane;

/* In the templates, $a $b $c are the operands and $t and $u the types of the result and the first
 * operand. $w is the width and $m one less; $l and $h are sketch_range; $x has twice the width.
 * For C, $A $B are signed, as are the types $s and $X; $v is $t, but never bool; and $f ends a
 * math function's name. For IR,
 * $r is the result, $1 to $4 are temporaries, $p is a bit for each lane, $z is zero, $o is all
 * ones, $W is the width as a $x, and $T and $U are as in intrinsics' names. */
typedef struct {
    const char *name;
    const char *family;
    SketchKind kind;
    uint8_t arity;
    uint8_t min_bits, max_bits; /* of the first operand; 0 is no limit */
    unsigned flags;             /* SketchFlag */
    SketchGuard guard;
    Wide (*rule)(const SketchLane *x); /* bits beyond the result's width are dropped */
    const char *c;  /* an expression. A row with a rule needs it to be used for CUDA */
    const char *ir; /* lines; likewise */
    const char *declares;
} SketchOperation;

extern const SketchOperation sketch_operations[];
extern const size_t sketch_operation_count;

/* There must be one. */
const SketchOperation *sketch_operation(const char *name);

typedef enum {
    CALL_NONE,
    CALL_DIRECT, /* the operation is in a function that is not inlined */
    CALL_STRUCT, /* which takes and returns a struct */
} SketchCall;

typedef enum {
    SCRATCH_LOCAL,
    SCRATCH_SHARED,
} SketchSpace;
enum {
    SCRATCH_SPACES = SCRATCH_SHARED + 1
};

typedef struct {
    const SketchOperation *operation;
    SketchType type;
    uint8_t args[SKETCH_ARGS];
    uint8_t call;  /* SketchCall */
    uint8_t space; /* SketchSpace */
    bool checked;  /* an access has a bounds check */
    bool varied;   /* a constant's lanes differ */
    uint8_t offset, mask, align, length;
    Wide constant;
} SketchNode;

typedef struct {
    unsigned count;
    SketchNode nodes[SKETCH_NODES];
} Sketch;

static inline Wide sketch_mask(unsigned bits)
{
    return ~(Wide)0 >> (128 - bits);
}

static inline const SketchNode *sketch_arg(const Sketch *sketch, const SketchNode *node,
                                           unsigned index)
{
    return &sketch->nodes[node->args[index]];
}

static inline SketchKind sketch_kind(const SketchNode *node)
{
    return node->operation->kind;
}

bool sketch_same_type(SketchType a, SketchType b);
ValueType sketch_float_type(unsigned bits);

/* With lanes of the next width that is a power of two, and at least a byte. */
SketchType sketch_container(SketchType type);
unsigned sketch_size(SketchType type);

bool sketch_is_leaf(const SketchNode *node);
bool sketch_is_access(const SketchNode *node);
bool sketch_uses(const Sketch *sketch, SketchKind kind);

Wide sketch_constant(const SketchNode *node, unsigned lane);
Wide sketch_guard(SketchGuard guard, unsigned bits, Wide value);

/* The lane of the two operands, joined, that a lane of a shuffle takes. */
unsigned sketch_shuffle_source(const Sketch *sketch, const SketchNode *node, unsigned lane);

/* The floats, as bits, strictly between which a conversion to integers is defined. */
void sketch_range(unsigned float_bits, unsigned integer_bits, bool is_signed, uint64_t range[2]);

/* The bytes that an access reads or writes, and those of one thread's scratch memory. */
unsigned sketch_access_size(const Sketch *sketch, const SketchNode *node);
unsigned sketch_scratch_size(const Sketch *sketch, SketchSpace space);

/* The node that ends the region which `begin` opens. */
unsigned sketch_region_end(const Sketch *sketch, unsigned begin);

/* Appends at most two nodes, which put a value outside all regions into the outputs. */
void sketch_add_output(Sketch *sketch, uint8_t value, unsigned word);

/* Drops what no output needs, and moves the leaves to the front. */
void sketch_tidy(Sketch *sketch);

/* The parts of a FuzzGenerator that the languages share. */
Sketch *sketch_generate(Language language, uint64_t seed, uint64_t number);
void sketch_expect(const void *program, const FuzzInput *in, uint32_t *out);
void sketch_describe(const void *program, FuzzTraits *traits);
void sketch_shrink(const void *program, GPtrArray *candidates);
unsigned sketch_weight(const void *program);

#define SKETCH_GENERATOR_PARTS                                                                     \
    .free_program = g_free, .expect = sketch_expect, .describe = sketch_describe,                  \
    .shrink = sketch_shrink, .weight = sketch_weight
