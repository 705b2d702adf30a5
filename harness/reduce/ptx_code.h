/* PTX as the reducer edits it: the lines of all functions in one list, with each register resolved
 * to a number, whatever its name and scope.
 *
 * A port is a buffer that the reducer adds to the kernel, with a column of one element a thread for
 * each line that uses it. An input line stands for code that is gone, and loads the value that the
 * emulator saw, which ptxas cannot fold as it would a constant. An output line stores a value whose
 * consumers are gone. Ports are known by their names when the text is read again. */
#pragma once

#include "harness/reduce/candidate.h"
#include "reference/ptx/ptx.h"

#define REGISTER_MARK "\1"
#define INPUT_PORT "%in_"
#define OUTPUT_PORT "%out_"
#define THREAD_REGISTER "%thread"

enum {
    CARRY_REGISTER = 0,
    PORT_THREAD_LIMIT = 1 << 16,
};

typedef struct {
    PtxType type;
    uint32_t vector;
    uint32_t definitions;
    bool is_address; /* its value differs between the emulator and a GPU */
} Register;

typedef enum {
    LINE_GONE,
    LINE_INSTRUCTION,
    LINE_INPUT,
    LINE_OUTPUT,
    LINE_LABEL,
    LINE_DECLARATION, /* stays while its name is used */
    LINE_OPEN,
    LINE_CLOSE,
} LineKind;

typedef struct {
    LineKind kind;
    const PtxFunction *function;
    const char *text;     /* with a REGISTER_MARK for each register; a port's line has none */
    const char *opcode;   /* "" unless it is an instruction */
    const char *name;     /* that it declares */
    const char **symbols; /* the other names that it uses; null-terminated */

    /* In the order of the text. It writes those from `first_written` to `end_written`, and reads
     * the rest. Shared between copies, so replace the list to change it. */
    const uint32_t *registers;
    uint32_t register_count;
    uint32_t first_written;
    uint32_t end_written;

    bool is_guarded;
    bool writes_part; /* of a register */
    bool has_effect;  /* beyond its registers and the carry flag */
    bool is_new;      /* made by an edit */

    /* Of a port's line. */
    ValueType type;
    const void *column; /* an input's values */
} Line;

typedef struct {
    ReduceCandidate *base;
    PtxModule *module;        /* the base's, which copies borrow */
    PtxModule *storage;       /* for what this copy allocates */
    GArray *lines;            /* Line */
    GArray *registers;        /* Register */
    const PtxFunction *entry; /* the kernel that may have ports, or null */
    uint64_t threads;         /* of that kernel's launch */
    bool is_indexed;          /* ports are addressed by thread, even if there is only one */
    bool keeps_dead_code;
    bool drops_tuning;
    bool is_one_thread; /* the launch is to be cut to one thread */
} PtxCode;

/* null if it does not parse. */
PtxCode *ptx_code_read(const ReduceCandidate *candidate);
PtxCode *ptx_code_copy(const PtxCode *code);
void ptx_code_free(PtxCode *code);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PtxCode, ptx_code_free)

static inline Line *ptx_code_line(const PtxCode *code, guint index)
{
    return &g_array_index(code->lines, Line, index);
}

static inline Register *ptx_code_register(const PtxCode *code, uint32_t number)
{
    return &g_array_index(code->registers, Register, number);
}

static inline bool line_writes(const Line *line, uint32_t position)
{
    return position >= line->first_written && position < line->end_written;
}

/* Whether the opcode, without its modifiers, is one of the space-separated `names`. */
bool opcode_is(const char *opcode, const char *names);

/* Removes unreachable and dead code, idle jumps, and unused labels, variables and braces. */
void ptx_code_clean(PtxCode *code);

/* The code as tidy text, with its ports, and without the functions, variables and parameters that
 * nothing uses. Output ports start as `fill` bytes, and their columns are in the order of the
 * lines.
 */
ReduceCandidate *ptx_code_write(const PtxCode *code, uint8_t fill);

/* The index of the buffer of a written candidate's output port. */
guint ptx_code_output_buffer(const ReduceCandidate *written, ValueType type);

/* The cost of PTX text. Counts its instructions, and adds to `operations`, unless it is null, the
 * opcodes of those that are not loads, stores or addressing. */
uint64_t ptx_code_weigh(GBytes *text, unsigned *instructions, GPtrArray *operations);
