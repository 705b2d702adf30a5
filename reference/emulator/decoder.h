/* What the parts of the decoder share. A function is decoded in three stages: its statements
 * become drafts over virtual registers (scope.c, operands.c, decode.c), their basic blocks are put
 * in order (flow.c), and registers are given slots (allocate.c). */
#pragma once

#include "reference/emulator/program.h"

#define NO_LABEL UINT32_MAX

typedef enum {
    BINDING_REGISTER,
    BINDING_VARIABLE,
    BINDING_STACK,
    BINDING_KERNEL_PARAMETER,
    BINDING_FUNCTION,
    BINDING_LABEL,
    BINDING_TARGETS,
} BindingKind;

typedef struct Binding {
    BindingKind kind;
    unsigned depth;
    uint32_t serial;
    const char *name;
    const PtxVariable *declaration;
    struct Binding *shadowed;
    union {
        Variable *variable;
        FrameSpan span;
        Function *function;
        uint32_t label;
        const PtxStatement *targets;
    };
} Binding;

/* Until allocation, the offset of a BANK_FRAME slot is the index of one of these. */
typedef struct {
    bool is_wide;
    bool is_lasting;
    uint32_t writes;
    uint32_t block;    /* the first that names it, from 1 */
    uint32_t last_use; /* index of a draft */
    bool on_stack;     /* it always holds this offset from the base of the call's stack */
    uint8_t stack_space;
    int64_t stack_offset;
    uint32_t slot; /* from 1 */
} Virtual;

typedef struct {
    Op op;
    uint32_t target; /* a label; after flow_order, an index of a draft */
    uint32_t next;
    uint32_t *table; /* the same, for each target of a BranchTable */
} Draft;

/* A register operand as declared. */
typedef struct {
    Slot slot;
    unsigned bits;
} Named;

typedef struct {
    EmuProgram *program;
    PtxModule *module;
    GError *error;
    GHashTable *names;        /* to Binding */
    GHashTable *ranges;       /* the same for %r<5>, by the text before '<' */
    GPtrArray *bound;         /* Binding, innermost last */
    GHashTable *matches;      /* opcode to a GArray of FormMatch */
    GHashTable *constants[2]; /* bits to index, for narrow and wide */
    GArray *constant_values;  /* Datum: `marks` is whether it is wide */
    GHashTable *fusable;      /* from fusion_find */
    unsigned depth;
    uint32_t serial;

    Function *function;
    const PtxStatement *statement;
    GArray *drafts;        /* Draft */
    GArray *pending;       /* Draft, to follow the instruction under way */
    GArray *virtuals;      /* Virtual */
    GArray *labels;        /* the index of the draft at each */
    GHashTable *registers; /* a binding's serial and a number, to its index in `virtuals` */
    uint32_t below_bytes;  /* of the parameters now in scope */
    Slot guard;
    bool guard_negated;
    Slot carry;
    const char *lack; /* why the instruction under way is unsupported */
} Decoder;

/* program.c */
void decoder_fail(Decoder *decoder, PtxPosition position, const char *format, ...)
    G_GNUC_PRINTF(3, 4);
const char *decoder_text(Decoder *decoder, const char *format, ...) G_GNUC_PRINTF(2, 3);
Variable *program_add_variable(Decoder *decoder, const PtxVariable *declaration);
void program_initialise(Decoder *decoder, Variable *variable);

/* scope.c */
Binding *scope_bind(Decoder *decoder, const char *name, BindingKind kind,
                    const PtxVariable *declaration, PtxPosition position);
const Binding *scope_find(const Decoder *decoder, const char *name);
void scope_leave(Decoder *decoder);
/* `part` picks an element of a vector, or half of a .b128. False if `name` is no register. */
bool scope_register(Decoder *decoder, const char *name, unsigned part, Named *named);
/* The elements of the vector register with this name, or 0. */
unsigned scope_vector_length(const Decoder *decoder, const char *name);
Slot slot_temporary(Decoder *decoder, PtxType type);
Slot slot_constant(Decoder *decoder, PtxType type, uint64_t bits);
Slot slot_as(Slot slot, PtxType type);

/* operands.c. Each may emit ops before the instruction, or queue them after it. */
uint64_t constant_bits(const PtxOperand *operand, PtxType type);
Slot operand_source(Decoder *decoder, const PtxOperand *operand, PtxType type, unsigned part);
Slot operand_destination(Decoder *decoder, const PtxOperand *operand, PtxType type, unsigned part);
/* Returns the base register, and sets the op's offset, space and flags. */
Slot operand_address(Decoder *decoder, const PtxOperand *operand, Op *op);
void operand_expected(Decoder *decoder, const PtxOperand *operand, const char *what);

/* decode.c */
void decode_function(Decoder *decoder, Function *function);
Draft draft_new(Decoder *decoder, const Form *form, const char *opcode);
void draft_set_operands(Decoder *decoder, Draft *draft, const Slot *destinations,
                        unsigned destination_count, const Slot *sources, unsigned source_count);
/* An instruction of the decoder's own, with as many operands as its row requires. */
Draft draft_own(Decoder *decoder, const char *opcode, const Slot *destinations,
                const Slot *sources);
Draft draft_unary(Decoder *decoder, const char *opcode, Slot destination, Slot source);
Draft draft_jump(Decoder *decoder, uint32_t target);
bool draft_ends_block(const Draft *draft);
/* Appends it under the instruction's guard, and then the ops that were waiting for it. */
void draft_emit(Decoder *decoder, Draft draft);

/* ops_warpgroup.c: false, with nothing emitted, unless it is a wgmma.mma_async that fits. */
bool decode_warpgroup_product(Decoder *decoder, const FormMatch *match);

/* flow.c: replaces the drafts with those that can be reached, in the order that they should run.
 * Each basic block then ends in a control op or a collective. */
void flow_order(Decoder *decoder);

/* allocate.c: turns the drafts into the function's ops. */
void allocate_function(Decoder *decoder);

static inline Virtual *virtual_of(const Decoder *decoder, Slot slot)
{
    return &g_array_index(decoder->virtuals, Virtual, slot.offset);
}
