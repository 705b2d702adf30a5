/* Splits C++ text into tokens without preprocessing it: enough to find directives and to match
 * brackets. It takes any input, and skips comments. */
#pragma once

#include <glib.h>

typedef enum {
    LEXEME_DIRECTIVE, /* from '#' to the end of the logical line, without the newline */
    LEXEME_WORD,      /* an identifier, a keyword or a number */
    LEXEME_LITERAL,   /* a string or a character */
    LEXEME_PUNCTUATOR /* one character */
} LexemeKind;

typedef struct {
    LexemeKind kind;
    const char *start;
    const char *end;
} Lexeme;

/* Reads the token at or after `*cursor`, in NUL-terminated text; false at the end. */
bool lexer_next(const char **cursor, Lexeme *lexeme);

bool lexeme_is(const Lexeme *lexeme, const char *text);
char *lexeme_text(const Lexeme *lexeme);

/* If `lexeme` is the directive `name`, the text after that name; else null. */
const char *lexeme_directive(const Lexeme *lexeme, const char *name);

/* #if and its like; #else, #elif and their like. */
bool lexeme_opens_conditional(const Lexeme *line);
bool lexeme_starts_branch(const Lexeme *line);
