/* PTX tokens, read one at a time. After the first error every token is TOKEN_END, so a parser's
 * loops end without a check at each step. */
#pragma once

#include "reference/ptx/ptx.h"

typedef enum {
    TOKEN_END,
    TOKEN_WORD,      /* a name or an opcode, with any dots inside it */
    TOKEN_DIRECTIVE, /* a dot and one word */
    TOKEN_INTEGER,
    TOKEN_F32,
    TOKEN_F64,
    TOKEN_STRING, /* with its quotes */
    TOKEN_PUNCTUATION,
} TokenKind;

typedef struct {
    TokenKind kind;
    const char *text;
    size_t length;
    uint64_t bits; /* of a number */
    bool is_unsigned;
    PtxPosition position;
} Token;

typedef struct {
    PtxModule *module;
    Token token;
    const char *next;
    const char *end;
    const char *line_start;
    uint32_t line;
    unsigned depth;
    bool in_call; /* '(' opens a list, not an expression */
    GError *error;
} Lexer;

void lexer_init(Lexer *lexer, PtxModule *module, const char *text, size_t size_bytes);
void lexer_advance(Lexer *lexer);

bool lexer_at(const Lexer *lexer, const char *text);
bool lexer_accept(Lexer *lexer, const char *text);

/* Each of these fails with "expected `what`, found ..." unless the token fits, and consumes it. */
void lexer_expect(Lexer *lexer, const char *text, const char *what);
const char *lexer_word(Lexer *lexer, const char *what);
uint32_t lexer_count(Lexer *lexer, const char *what);

void lexer_expected(Lexer *lexer, const char *what);
void lexer_fail(Lexer *lexer, PtxPosition position, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* Fails past PTX_NESTING_LIMIT. The caller lowers `depth` again, either way. */
void lexer_descend(Lexer *lexer);

/* An instruction's operand, or one scalar of an initialiser. */
PtxOperand parse_operand(Lexer *lexer);

/* Operands with commas between them, up to but not including `close`. */
PtxOperand *parse_operands(Lexer *lexer, const char *close, uint32_t *count);
