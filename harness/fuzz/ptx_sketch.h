/* A generated PTX program, before it is text: a list of nodes on typed registers, in which `if`,
 * `loop`, `else` and `end` nodes bracket regions. A register may be written more than once.
 *
 * Any sketch that sketch_is_valid accepts is well defined for all inputs. What that takes beyond
 * its rules is added in printing: masks on restricted sources, and the replacement of a NaN whose
 * bits would be seen. So the generator and the shrinker may propose anything, and then ask. */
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
} Sketch;

/* One that may grow, with the same nodes as `model`. */
void sketch_copy(Sketch *sketch, const Sketch *model);

/* A copy with no room for more nodes, to be released with g_free. */
Sketch *sketch_freeze(const Sketch *sketch);

/* Both do nothing when there is no room, but the sketch is then not valid. */
uint8_t sketch_add_register(Sketch *sketch, PtxType type);
void sketch_insert(Sketch *sketch, unsigned index, Node node);

void sketch_remove(Sketch *sketch, unsigned index);

static inline unsigned sketch_width(const Sketch *sketch, uint8_t reg)
{
    return type_width(sketch->types[reg]);
}

static inline bool node_opens_region(const Node *node)
{
    return node->opcode->role == ROLE_IF || node->opcode->role == ROLE_LOOP;
}

/* The index of the `end` of the region that node `index` opens. */
unsigned sketch_region_end(const Sketch *sketch, unsigned index);

/* Every register and carry is written before it is read, on every path; and what needs the whole
 * block is under no condition that varies between threads. */
bool sketch_is_valid(const Sketch *sketch);

/* Removes the nodes that no output depends on. */
void sketch_prune(Sketch *sketch);

/* The parts of fuzz_ptx_generator, in ptx_generate.c, ptx_print.c and ptx_shrink.c. */
Sketch *sketch_generate(const Opcodes *opcodes, uint64_t seed, uint64_t number);
void sketch_print(const Sketch *sketch, const char *name, GString *text);
void sketch_describe(const Sketch *sketch, FuzzTraits *traits);
void sketch_shrink(const Sketch *sketch, GPtrArray *candidates);
unsigned sketch_weight(const Sketch *sketch);
