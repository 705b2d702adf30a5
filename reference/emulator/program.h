/* A decoded module, and the addresses that it is given.
 *
 * The generic address space is cut into slots of 64 GiB. Each buffer and .global variable lies in
 * the middle of a slot of its own, so a stray index lands in no other. The first few slots are
 * windows onto the spaces with 32-bit addresses, where each variable has a cell of 1 MiB. */
#pragma once

#include "reference/emulator/emulator.h"
#include "reference/emulator/form.h"

enum {
    SLOT_SHIFT = 36,
    CELL_SHIFT = 20,
    CELL_LIMIT = 4095,
    CELL_LIMIT_BYTES = 1 << (CELL_SHIFT - 1),
    STACK_START = 1 << 24, /* the local address of a thread's first byte */
    STACK_LIMIT_BYTES = 512 << 10,
    CALL_DEPTH_LIMIT = 4096,
    FRAME_REGISTER_LIMIT = 1 << 17,
    CONSTANT_LIMIT = 1 << 19,
    FUNCTION_SPACING = 16,
    DYNAMIC_SHARED_CELL = 0, /* every unsized .extern .shared array */
    /* At %reserved_smem_offset_1. Cooperative groups wider than a warp expect 288 zeros there. */
    RESERVED_SHARED_CELL,
    RESERVED_SHARED_BYTES = 288,
};

typedef enum {
    SLOT_LOCAL = 1,
    SLOT_SHARED,
    SLOT_CONST,
    SLOT_PARAM,
    SLOT_CODE,
    SLOT_FIRST_REGION = 8,
} AddressSlot;

static inline uint64_t region_address(uint64_t index)
{
    return (2 * (SLOT_FIRST_REGION + index) + 1) << (SLOT_SHIFT - 1);
}

static inline uint64_t cell_address(uint64_t index)
{
    return (2 * (index + 1) + 1) << (CELL_SHIFT - 1);
}

/* What turns an address in `space` into a generic one. */
static inline uint64_t space_window(unsigned space)
{
    static const uint8_t slots[PTX_SPACE_COUNT] = {[PTX_LOCAL] = SLOT_LOCAL,
                                                   [PTX_SHARED] = SLOT_SHARED,
                                                   [PTX_CONST] = SLOT_CONST,
                                                   [PTX_PARAM] = SLOT_PARAM};
    return (uint64_t)slots[space] << SLOT_SHIFT;
}

/* A .global, .const or .shared variable. */
typedef struct {
    const PtxVariable *declaration;
    uint64_t address; /* in its own space */
    uint32_t index;   /* among those of its space */
    uint8_t *image;   /* the leading bytes, where it has an initialiser */
    size_t image_bytes;
    const char *lack; /* why it cannot be used, or null */
} Variable;

/* Part of a call's stack. Parameters lie below the base, and .local variables above. */
typedef struct {
    int32_t offset;
    uint32_t size_bytes;
} FrameSpan;

struct Function {
    const char *name;
    const PtxFunction *source;
    uint32_t index;
    const Op *ops; /* null if only declared */
    /* The first `lasting_registers` hold values between basic blocks. */
    uint32_t register_count;
    uint32_t lasting_registers;
    uint32_t below_bytes;
    uint32_t above_bytes;
    uint32_t stack_alignment;
    /* For an entry, the offsets are into its parameter memory. */
    FrameSpan *parameters;
    FrameSpan result;
    uint32_t parameter_bytes;
    GPtrArray *callees; /* Function */
    GPtrArray *shared;  /* Variable */
    bool calls_indirectly;
    bool polls_global; /* it may wait for, or race in order with, another block */
};

/* Whether it is a register that lives within one basic block. */
static inline bool slot_is_temporary(const Function *function, Slot slot)
{
    return slot.bank == BANK_FRAME && slot_index(slot) >= function->lasting_registers;
}

/* Op.mode of a FORM_CONTROL op. */
typedef enum {
    CONTROL_BRANCH,
    CONTROL_TABLE, /* Op.detail is a BranchTable */
    CONTROL_CALL,  /* Op.detail is a CallSite */
    CONTROL_RETURN,
    CONTROL_EXIT,
    CONTROL_TRAP,
    CONTROL_BARRIER, /* with BarrierMode above it */
    CONTROL_MASK = 0xff,
} Control;

typedef enum {
    BARRIER_ALIGNED = 1 << 8,
    BARRIER_ARRIVES = 1 << 9, /* and does not wait */
    BARRIER_COUNTED = 1 << 10,
    BARRIER_POPC = 1 << 11,
    BARRIER_AND = 1 << 12,
    BARRIER_OR = 1 << 13,
} BarrierMode;

typedef struct {
    uint32_t count;
    const Op **targets;
} BranchTable;

typedef struct {
    const Function *callee; /* null if source 0 holds its address */
    uint32_t argument_count;
    FrameSpan *arguments;
    FrameSpan result;
} CallSite;

/* Op.path: how the interpreter runs it. The first three have no guard, and fit Op.quick. */
typedef enum {
    PATH_TEMPORARY, /* lanewise, into a register whose inactive lanes do not matter */
    PATH_LANEWISE,
    PATH_EFFECT,
    PATH_GENERAL,
    PATH_COPY_LOOP, /* a PATH_TEMPORARY that starts the loop of copy_loop.h */
    PATH_BRANCH,
    PATH_CONTROL, /* any other end of a basic block, collectives included */
} Path;

struct EmuProgram {
    PtxModule *module; /* its arena holds the functions and ops too */
    Isa isa;
    GPtrArray *functions;                  /* Function */
    GHashTable *function_names;            /* to Function */
    GPtrArray *variables[PTX_SPACE_COUNT]; /* Variable, of .global, .const and .shared */
    GPtrArray *sites;                      /* Op */
    Register *constants;                   /* the first is zero */
};

/* The function at this address, or null. */
const Function *program_function_at(const EmuProgram *program, uint64_t address);
uint64_t function_address(const Function *function);

/* Every function that `entry` may run, itself first. The caller frees the array. */
GPtrArray *program_reachable(const EmuProgram *program, const Function *entry);

/* Rows that only the decoder emits. */
extern const Form unsupported_form;   /* Op.detail says why */
extern const Form stack_address_form; /* the local address of Op.offset */
extern const Form special_form;       /* Op.mode is from special_find */

/* The special register of this name, or -1. `bits` is 0 for one that the emulator lacks. */
int special_find(const char *name, unsigned *bits, unsigned *marks);

/* Picks the handler of an ld or st again, after the decoder has changed its address. */
bool memory_prepare(Op *op);

/* The row handler of every ld. */
extern const Handler memory_load_handler;
