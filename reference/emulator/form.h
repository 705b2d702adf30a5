/* The instruction table, and an instruction once it is decoded. A row covers the spellings that
 * share operands and a meaning. The first row that fits an instruction takes it; an instruction
 * that fits none is unsupported. Each family's rows are beside its handlers, in ops_FAMILY.c. */
#pragma once

#include "reference/emulator/lanes.h"
#include "reference/ptx/ptx.h"

typedef struct Exec Exec;

typedef enum {
    ISA_BASELINE,
    ISA_AVX2,   /* with FMA, BMI2 and F16C */
    ISA_AVX512, /* F, VL, BW, DQ and CD */
} Isa;
enum {
    ISA_COUNT = ISA_AVX512 + 1
};

typedef void HandlerFunction(Exec *x);

/* Made by the macros of handler.h. */
typedef struct {
    HandlerFunction *run[ISA_COUNT];
} Handler;

typedef enum {
    /* Each lane's results depend only on that lane's sources. The handler may compute all 32 lanes,
     * whatever they hold. The core keeps the active ones, and gives them their sources' taints. */
    FORM_LANEWISE,
    /* Loads, stores and whatever else has effects. The handler gets the real registers, and writes
     * the values and taints of the active lanes only. */
    FORM_EFFECT,
    /* Waits for the lanes of the member mask, which is the last source, or for the whole warp with
     * FORM_WHOLE_WARP. The handler gets scratch destinations, in which it sets the values and
     * taints of the active lanes. Their taints start clean. */
    FORM_COLLECTIVE,
    /* Branches, calls and barriers: the scheduler runs them. */
    FORM_CONTROL,
} FormKind;

typedef enum {
    /* Every result bit is a copy or a logical function of bits of the sources, so undefined bits
     * stay apart from their neighbours. Sources marked * choose which bits. */
    FORM_BITWISE = 1 << 0,
    /* A result bit depends on no higher bit of a source: add, mul.lo. */
    FORM_CARRIES_UP = 1 << 1,
    /* The result is source 0 where source 2 is set, else source 1, and so is its taint. */
    FORM_SELECTS = 1 << 2,
    FORM_WHOLE_WARP = 1 << 3,
    /* Implicit operands, after the written ones: the carry flag, as 0 or 1. */
    FORM_READS_CARRY = 1 << 4,
    FORM_WRITES_CARRY = 1 << 5,
    /* Its result is unspecified for some operands, such as a divisor of zero. */
    FORM_PARTIAL = 1 << 6,
    /* A strong access, a fence or a sleep: the thread may be waiting for another. Set by `prepare`
     * in Op.flags where it depends on the modifiers. */
    FORM_POLLS = 1 << 7,
    FORM_ACCESSES_MEMORY = 1 << 8, /* this and the next are set by the decoder */
    FORM_ON_STACK = 1 << 9,        /* the address is Op.offset from the base of the call's stack */
    /* The result is the wrapping sum of the sources (of one, for mov), or their difference. */
    FORM_SUMS = 1 << 14,
    FORM_SUBTRACTS = 1 << 15,
} FormFlag;

typedef struct {
    /* The opcode and its modifiers: "add{.rn|.rz}{.ftz}(.f32|.f64)" has two optional groups and a
     * required one. Types must come in this order; other modifiers may come in any. */
    const char *spelling;
    /* The operands, separated by spaces.
     *   u32, pred, ...   a register or constant of that type
     *   T, U, V, W       the same, of the spelling's first to fourth type
     *   D                of twice the width of T
     *   =T               a destination
     *   =T|pred          a destination, with or without a second after '|'
     *   {4:b32}, ={2:T}  a vector of that many
     *   {v:T}            as many as the spelling's .v2, .v4 or .v8 says; else a scalar
     *   []               an address: its register is a source (u64), and the rest is Op.offset
     *   #u32             a constant
     *   *u32             a source that steers a FORM_BITWISE instruction
     *   u32?             may be left out, with all that follow it
     * A predicate source may be negated, which the core does. Vectors are flattened, and so are
     * Op.destinations and Op.sources, each in the order written. */
    const char *operands;
    const Handler *handler;
    FormKind kind;
    unsigned flags; /* FormFlag */
    unsigned marks; /* that every result gets, such as MARK_CHOICE */
    /* Optional, and called once at decoding: reads the modifiers and operands, and may change the
     * op's handler, mode, flags and marks. False means that this row does not fit after all. */
    bool (*prepare)(Op *op);
    uint32_t mode;  /* the first value of Op.mode */
    uint8_t min_sm; /* the oldest target that has it; 0 is any */
} Form;

enum {
    OP_MAX_DESTINATIONS = 8,
    OP_MAX_SOURCES = 32,
    OP_MAX_TYPES = 4,
};

typedef enum {
    BANK_FRAME,    /* the registers of the function's call */
    BANK_CONSTANT, /* the program's constants, the same in every lane */
} Bank;
enum {
    BANK_COUNT = BANK_CONSTANT + 1
};

/* Where an operand is. The decoder makes the register's width fit the operand's type, with a
 * conversion before or after the instruction if need be. Registers whose lives do not overlap may
 * share a slot. */
typedef struct {
    uint32_t offset; /* in bytes, from the first Register of the bank */
    uint8_t bank;    /* Bank */
    uint8_t type;    /* PtxType, as the row gives it */
    uint8_t bits;    /* of that type */
    bool steers;     /* marked * */
} Slot;

static inline uint32_t slot_index(Slot slot)
{
    return slot.offset / (uint32_t)sizeof(Register);
}

typedef struct Function Function;

struct Op {
    /* For the interpreter's inner loop. */
    HandlerFunction *run;
    Slot quick[4];
    uint8_t path;
    uint8_t destination_count;
    uint8_t source_count;
    uint8_t marks;
    uint32_t mode;  /* the family's own */
    int64_t offset; /* of the address operand */
    Slot guard;     /* its type is PTX_NO_TYPE if there is none */
    bool guard_negated;
    uint8_t space;              /* PtxSpace, from the modifiers */
    uint8_t vector;             /* 1, or from .v2, .v4 or .v8 */
    uint8_t address_source;     /* which source the first address is */
    uint8_t type[OP_MAX_TYPES]; /* PtxType, in the order spelt */
    uint32_t flags;             /* FormFlag */
    uint32_t site;              /* its index among all the program's ops */
    /* Of the op that ends a basic block. */
    uint32_t cost; /* in steps, of the whole block */
    const Op *target;
    const Op *next;
    const void *detail; /* the core's own */

    const Slot *destinations;
    const Slot *sources;
    const Handler *handler;
    const Form *form;
    const char *opcode; /* "add.rn.f32" */
    /* What it came from. One statement may give several ops, such as a cvt after a narrow ld. */
    const PtxStatement *statement;
    const Function *function;
};

/* Whether the opcode has this modifier, given without its dot. Slow: for decoding and reports. */
bool op_has(const Op *op, const char *modifier);

/* The index of the first of the null-terminated `modifiers` that the opcode has, or -1. */
int op_which(const Op *op, const char *const *modifiers);

typedef struct {
    const char *name;
    const Form *forms; /* ends with a row whose spelling is null */
} FormFamily;

/* Ends with a row whose name is null. */
extern const FormFamily form_families[];

extern const Form integer_forms[];
extern const Form bit_forms[];
extern const Form move_forms[]; /* with selp, slct, cvta, and cvt between integer types */
extern const Form video_forms[];
extern const Form memory_forms[];
extern const Form atomic_forms[];
extern const Form async_forms[];
extern const Form mbarrier_forms[];
extern const Form warp_forms[];
extern const Form control_forms[];
extern const Form float_forms[]; /* with set and setp of floating-point sources */
extern const Form convert_forms[];
extern const Form matrix_forms[];
extern const Form warpgroup_forms[]; /* a row with no handler is one that the decoder expands */

/* Every opcode that the row's spelling allows, in the order of its groups. Some may still be
 * refused by `prepare`, or by ptxas. The caller frees it. */
GStrv form_spellings(const Form *form);

typedef enum {
    SHAPE_SCALAR,
    SHAPE_VECTOR,
    SHAPE_ADDRESS,
} OperandShape;

/* One word of Form.operands, for one opcode. */
typedef struct {
    OperandShape shape;
    PtxType type;
    PtxType paired; /* after '|', or PTX_NO_TYPE */
    uint8_t count;  /* of a vector; else 1 */
    bool is_destination;
    bool is_constant;
    bool is_optional;
    bool steers;
} FormOperand;

enum {
    FORM_MAX_OPERANDS = 8
};

/* An opcode, read by a row. */
typedef struct {
    const Form *form;
    PtxType type[OP_MAX_TYPES];
    PtxSpace space;
    uint8_t vector;
    uint8_t operand_count;
    FormOperand operands[FORM_MAX_OPERANDS];
} FormMatch;

/* False if the row's spelling does not allow `opcode`. */
bool form_match(const Form *form, const char *opcode, FormMatch *match);

/* Appends a FormMatch for each row whose spelling allows `opcode`, in the table's order. */
void form_find(const char *opcode, GArray *matches);
