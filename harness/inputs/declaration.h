/* Reading C and C++ declarations from tokens, without a compiler. It takes any text, and finds
 * nothing in what it does not understand. */
#pragma once

#include <glib.h>

#include "support/value.h"
#include "toolchains/lexer.h"

/* A run of tokens, which the array that holds them must outlive. */
typedef struct {
    const Lexeme *first;
    const Lexeme *end;
} Tokens;

/* An array of Lexeme, without directives and attributes. It borrows `text`. */
GArray *tokens_read(const char *text);
Tokens tokens_all(const GArray *lexemes);

/* The token after the bracket that closes `open`, which is one of ( [ { <. Else `open + 1`. */
const Lexeme *tokens_skip(const Lexeme *open, const Lexeme *end);

/* An array of Tokens: what lies between the commas outside brackets. Empty for "" and "void". */
GArray *tokens_split(Tokens list);

/* With a space wherever the text had any. */
char *tokens_text(Tokens tokens);

/* The parameter list in the definition of the C function `name`. */
bool declaration_find_function(Tokens text, const char *name, Tokens *parameters);

/* One parameter or field. */
typedef struct {
    Tokens whole;       /* without a default value */
    const Lexeme *name; /* null if it has none */
    char *type;         /* without qualifiers or stars: "unsigned int", "ns::Pair<float>" */
    unsigned stars;
    bool is_const;  /* what it holds or points to */
    Tokens extents; /* "[2][3]" */
} Declaration;

Declaration declaration_read(Tokens tokens);
void declaration_clear(Declaration *declaration);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Declaration, declaration_clear)

/* Whether `name` is a type of C or CUDA: `lanes` elements of `type`, as float4 is four of f32. */
bool declaration_builtin_type(const char *name, ValueType *type, unsigned *lanes);

/* A __global__ function's definition. */
typedef struct {
    char *name; /* with its namespaces */
    Tokens template_parameters;
    Tokens parameters;
    Tokens body;
} KernelDeclaration;

/* An array of KernelDeclaration. */
GArray *declaration_find_kernels(Tokens text);
