/* A generated PTX program, before it is text: a list of nodes on typed registers, in which `if`,
 * `loop`, `else` and `end` nodes bracket regions. A register may be written more than once.
 *
 * Any sketch that ptx_sketch_is_valid accepts is well defined for all inputs. What that takes
 * beyond its rules is added in printing: masks on restricted sources, and the replacement of a NaN
 * whose bits would be seen. So the generator and the shrinker may propose anything, and then ask.
 */
#pragma once

#include "harness/fuzz/ptx_opcodes.h"

enum {
    SKETCH_MAX_NODES = 200,
    SKETCH_MAX_REGISTERS = 256,
    SKETCH_MAX_DEPTH = 3,
    NO_REGISTER = 0,
};

typedef struct {
    uint64_t bits; /* of a constant */
    uint8_t reg;   /* NO_REGISTER for a constant */
} Operand;

typedef struct {
    const Opcode *opcode;
    uint8_t destinations[OPCODE_MAX_DESTINATIONS];
    uint8_t guard;   /* or NO_REGISTER */
    bool is_negated; /* the guard, or the condition of an `if` */
    Operand sources[OPCODE_MAX_SOURCES];
} Node;

typedef struct {
    const Opcodes *opcodes;
    unsigned register_count; /* with NO_REGISTER */
    unsigned node_count;
    /* PtxType: that of width_type, or a float type if it may hold a NaN with any payload. */
    uint8_t types[SKETCH_MAX_REGISTERS];
    Node nodes[SKETCH_MAX_NODES];
} PtxSketch;

/* One that may grow, with the same nodes as `model`. */
void ptx_sketch_copy(PtxSketch *sketch, const PtxSketch *model);

/* A copy with no room for more nodes, to be released with g_free. */
PtxSketch *ptx_sketch_freeze(const PtxSketch *sketch);

/* Both do nothing when there is no room, but the sketch is then not valid. */
uint8_t ptx_sketch_add_register(PtxSketch *sketch, PtxType type);
void ptx_sketch_insert(PtxSketch *sketch, unsigned index, Node node);

void ptx_sketch_remove(PtxSketch *sketch, unsigned index);

static inline unsigned ptx_sketch_width(const PtxSketch *sketch, uint8_t reg)
{
    return type_width(sketch->types[reg]);
}

static inline bool node_opens_region(const Node *node)
{
    return node->opcode->role == ROLE_IF || node->opcode->role == ROLE_LOOP;
}

/* The index of the `end` of the region that node `index` opens. */
unsigned ptx_sketch_region_end(const PtxSketch *sketch, unsigned index);

/* Every register and carry is written before it is read, on every path; and what needs the whole
 * block is under no condition that varies between threads. */
bool ptx_sketch_is_valid(const PtxSketch *sketch);

/* Removes the nodes that no output depends on. */
void ptx_sketch_prune(PtxSketch *sketch);

/* The parts of fuzz_ptx_generator, in ptx_generate.c, ptx_print.c and ptx_shrink.c. */
PtxSketch *ptx_sketch_generate(const Opcodes *opcodes, uint64_t seed, uint64_t number);
void ptx_sketch_print(const PtxSketch *sketch, const char *name, GString *text);
void ptx_sketch_describe(const PtxSketch *sketch, FuzzTraits *traits);
void ptx_sketch_shrink(const PtxSketch *sketch, GPtrArray *candidates);
unsigned ptx_sketch_weight(const PtxSketch *sketch);
