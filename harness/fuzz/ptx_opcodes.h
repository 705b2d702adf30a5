/* The instructions that generated PTX is made of: every spelling in the emulator's table that has
 * one right result, and a few short sequences for inputs, outputs and memory. */
#pragma once

#include "harness/fuzz/traits.h"
#include "reference/ptx/ptx.h"

enum {
    OPCODE_MAX_DESTINATIONS = 4,
    OPCODE_MAX_SOURCES = 4,
};

typedef enum {
    ROLE_INSTRUCTION, /* a single one, which may have a guard */
    ROLE_SEQUENCE,
    ROLE_INPUT,
    ROLE_OUTPUT,
    ROLE_IF,   /* source 0 is the condition */
    ROLE_LOOP, /* runs once more than source 0 says, and its destination counts down to 0 */
    ROLE_ELSE,
    ROLE_END,
} OpcodeRole;

/* A GPU's flag has opposite senses after the two, and PTX does not say so: they are never mixed. */
typedef enum {
    CARRY_NONE,
    CARRY_SUM,
    CARRY_DIFFERENCE,
} CarryKind;

/* A source. The instruction is given (value & keep) | force, which keeps it well defined. */
typedef struct {
    PtxType type;
    bool is_constant;
    bool needs_register; /* PTX has no literal for it */
    bool steers;         /* an amount, a position or a selector */
    bool sees_bits;      /* of a NaN, though it is a float */
    bool is_divisor;     /* a constant needs no mask unless it is 0 or, if signed, -1 */
    uint64_t keep;
    uint64_t force;
} Port;

typedef struct {
    const char *name;
    /* Lines of PTX. $0 to $3 are the destinations and $a to $d the sources. $r is a spare
     * 32-bit register. */
    const char *text;
    FuzzOperation operation;
    const char *row; /* of its family, or null. The opcodes of one row are drawn together */
    OpcodeRole role;
    CarryKind reads_carry;
    CarryKind writes_carry;
    bool needs_whole_block; /* every thread must run it together */
    bool varies;            /* between threads, whatever its sources */
    unsigned destination_count;
    unsigned source_count;
    PtxType destinations[OPCODE_MAX_DESTINATIONS];
    Port sources[OPCODE_MAX_SOURCES];
} Opcode;

typedef struct {
    unsigned sm;
    GPtrArray *families; /* each a GPtrArray of Opcode; without the plain ones */
    GPtrArray *plain;    /* likewise */
    GHashTable *names;   /* to the first Opcode of that name, or of that alias */
    GPtrArray *all;
    GStringChunk *strings;
} Opcodes;

/* The lowest PTX version with all of sm_90's integer instructions, so that old assemblers can be
 * compared. Later targets take PTX for sm_90. */
#define OPCODES_PTX_VERSION "8.0"

Opcodes *opcodes_new(const char *arch);
void opcodes_free(Opcodes *opcodes);

/* null if the target lacks it. Besides the table's opcodes there are "input.bN" and "output.bN" for
 * N of 1, 16, 32 and 64, "input.uniform.bN", "unpack.b64", "if", "loop", "else" and "end". */
const Opcode *opcodes_find(const Opcodes *opcodes, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Of the register that holds the type: 1, 16, 32 or 64. */
static inline unsigned type_width(PtxType type)
{
    return type == PTX_PRED ? 1 : MAX(ptx_types[type].bits, 16);
}

static inline PtxType width_type(unsigned width)
{
    return width == 1 ? PTX_PRED : width == 16 ? PTX_B16 : width == 32 ? PTX_B32 : PTX_B64;
}
