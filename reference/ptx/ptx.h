/* A PTX module as it was written: its model, parser and printer. The parser knows the grammar but
 * no opcode, and leaves names as text; the emulator's decoder resolves and checks them.
 *
 * A module owns every node, list and string, and frees them together. Editing a list drops nodes
 * without freeing them, so nodes may be shared and put back. */
#pragma once

#include <glib.h>
#include <stdint.h>

enum {
    PTX_TEXT_LIMIT_BYTES = 256 << 20,
    PTX_NESTING_LIMIT = 256, /* of scopes, initialisers and expressions */
    PTX_VARIABLE_LIMIT_BYTES = 1 << 30,
};

typedef enum {
    PTX_NO_TYPE,
    PTX_PRED,
    PTX_B8,
    PTX_B16,
    PTX_B32,
    PTX_B64,
    PTX_B128,
    PTX_U8,
    PTX_U16,
    PTX_U32,
    PTX_U64,
    PTX_S8,
    PTX_S16,
    PTX_S32,
    PTX_S64,
    PTX_U16X2,
    PTX_S16X2,
    PTX_F16,
    PTX_F16X2,
    PTX_BF16,
    PTX_BF16X2,
    PTX_TF32,
    PTX_F32,
    PTX_F64,
    PTX_E4M3,
    PTX_E5M2,
    PTX_E4M3X2,
    PTX_E5M2X2,
    PTX_B1,
    PTX_U2,
    PTX_S2,
    PTX_U4,
    PTX_S4,
    PTX_TEXREF,
    PTX_SAMPLERREF,
    PTX_SURFREF,
} PtxType;
enum {
    PTX_TYPE_COUNT = PTX_SURFREF + 1
};

typedef struct {
    const char *name; /* without the dot */
    uint8_t bits;
    bool is_signed; /* of integers */
    bool is_float;
} PtxTypeInfo;

extern const PtxTypeInfo ptx_types[PTX_TYPE_COUNT];

/* The type with this name, or PTX_NO_TYPE. */
PtxType ptx_type_find(const char *name, size_t length);

typedef enum {
    PTX_GENERIC,
    PTX_REG,
    PTX_PARAM,
    PTX_LOCAL,
    PTX_SHARED,
    PTX_CONST,
    PTX_GLOBAL,
    PTX_TEX,
} PtxSpace;
enum {
    PTX_SPACE_COUNT = PTX_TEX + 1
};

/* Without the dot, and null-terminated. */
extern const char *const ptx_space_names[PTX_SPACE_COUNT + 1];

/* In the PTX text, from 1. */
typedef struct {
    uint32_t line;
    uint32_t column;
} PtxPosition;

/* In the source, from .loc. */
typedef struct PtxSource {
    uint32_t file; /* see ptx_source_file */
    uint32_t line;
    const struct PtxSource *inlined_at;
} PtxSource;

typedef enum {
    PTX_OPERAND_NAME,    /* a register, variable, function or label, plus `bits`; "_" is the sink */
    PTX_OPERAND_INTEGER, /* constant expressions are folded */
    PTX_OPERAND_F32,     /* 0f3F800000 */
    PTX_OPERAND_F64,     /* 0d3FF0000000000000, or decimal */
    PTX_OPERAND_ADDRESS, /* [items]: one NAME or INTEGER, but for textures and tensors */
    PTX_OPERAND_VECTOR,  /* {items} */
    PTX_OPERAND_LIST,    /* (items) */
    PTX_OPERAND_PAIR,    /* item|item */
} PtxOperandKind;

typedef struct PtxOperand {
    PtxOperandKind kind;
    bool negated;    /* !p, or -r in a video instruction */
    bool is_generic; /* generic(name), in an initialiser */
    uint32_t count;
    struct PtxOperand *items;
    const char *name; /* with any selector: "%tid.x", "%r1.b0" */
    uint64_t bits;
    uint64_t mask; /* 0xff00(...) in an initialiser; else 0 */
    PtxPosition position;
} PtxOperand;

typedef struct {
    const char *opcode;      /* with its modifiers: "ld.global.v2.f32" */
    const PtxOperand *guard; /* may be null */
    PtxOperand *operands;
    uint32_t operand_count;
    const PtxSource *source; /* may be null */
} PtxInstruction;

/* A register, variable or parameter. */
typedef struct {
    const char *name;
    const char *linkage; /* "extern", "visible", "weak", "common" or null */
    PtxSpace space;
    PtxType type;
    uint32_t vector;     /* 1, 2, 4 or 8 */
    uint32_t alignment;  /* as written, or 0; see ptx_variable_alignment */
    const char *pointer; /* a parameter's ".ptr .global .align 16", or null */
    uint32_t range;      /* 5 for %r<5>; else 0 */
    bool is_array;
    uint64_t count;          /* elements in all dimensions: 1 for a scalar, 0 for name[] */
    PtxOperand *initialiser; /* a flat VECTOR of the leading scalars, or null */
    PtxPosition position;
} PtxVariable;

uint64_t ptx_variable_size(const PtxVariable *variable);
uint32_t ptx_variable_alignment(const PtxVariable *variable);

typedef struct {
    const char *name;
    const char *linkage;
    bool is_entry;
    GPtrArray *results;           /* PtxVariable */
    GPtrArray *parameters;        /* PtxVariable */
    const char *tuning;           /* ".maxntid 256, 1, 1 .noreturn", or null */
    uint32_t max_threads[3];      /* .maxntid, or zeros */
    uint32_t required_threads[3]; /* .reqntid, or zeros */
    GPtrArray *body;              /* PtxStatement; null for a declaration */
    PtxPosition position;
} PtxFunction;

typedef enum {
    PTX_STATEMENT_INSTRUCTION,
    PTX_STATEMENT_LABEL,
    PTX_STATEMENT_VARIABLE,
    PTX_STATEMENT_FUNCTION,
    PTX_STATEMENT_OPEN,  /* { */
    PTX_STATEMENT_CLOSE, /* } */
    /* `name`: .branchtargets, with the labels as the instruction's operands */
    PTX_STATEMENT_TARGETS,
    /* .alias: the two functions are the instruction's operands */
    PTX_STATEMENT_ALIAS,
    /* .pragma, or `name`: .callprototype or .calltargets, kept as `text` */
    PTX_STATEMENT_DIRECTIVE,
} PtxStatementKind;

typedef struct {
    PtxStatementKind kind;
    PtxPosition position;
    const char *name; /* of a label */
    union {
        PtxInstruction instruction;
        PtxVariable *variable;
        PtxFunction *function;
        const char *text;
    };
} PtxStatement;

typedef struct PtxArena PtxArena;

typedef struct {
    const char *file_name;
    uint32_t version;   /* 87 for 8.7 */
    const char *target; /* "sm_90a" */
    uint32_t address_bits;
    GPtrArray *statements; /* PtxStatement: variables, functions and directives, in order */
    GHashTable *files;     /* .file number to path */
    PtxArena *arena;
} PtxModule;

/* Fails with "`file_name`:line:column: expected ..., found ...". */
PtxModule *ptx_parse(const char *text, size_t size_bytes, const char *file_name, GError **error);

/* Text that parses to the same module, less comments and debugging information. */
char *ptx_print(const PtxModule *module);
void ptx_print_statement(GString *text, const PtxStatement *statement);

PtxModule *ptx_module_new(const char *file_name);
void ptx_module_free(PtxModule *module);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PtxModule, ptx_module_free)

/* Zeroed memory, a string and an empty list that live as long as the module. */
void *ptx_allocate(PtxModule *module, size_t size_bytes);
const char *ptx_string(PtxModule *module, const char *text, size_t length);
GPtrArray *ptx_list(PtxModule *module);

/* The defined entries (PtxFunction), in order. The caller frees the array alone. */
GPtrArray *ptx_entries(const PtxModule *module);

/* The definition with this name, else its declaration, else null. */
PtxFunction *ptx_find_function(const PtxModule *module, const char *name);

/* The path, or null if no .file gives it. */
const char *ptx_source_file(const PtxModule *module, const PtxSource *source);
