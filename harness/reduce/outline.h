/* CUDA source or LLVM IR as tokens and nested items (statements, instructions, declarations), found
 * without a compiler. An outline may misread its text: that costs only a candidate that does not
 * compile. */
#pragma once

#include <glib.h>

#include "toolchains/source.h"

enum {
    NO_WORD = 0, /* in a draft, a deleted token */
    NO_TOKEN = G_MAXINT,
    OUTLINE_DEPTH_LIMIT = 200,
};

/* The tokens from `first` up to `end`. */
typedef struct {
    guint first;
    guint end;
} Span;

typedef struct {
    guint word;    /* in Outline.words */
    guint last;    /* of the brackets or the directive that it opens; else itself */
    size_t offset; /* in the text */
    bool follows_space;
    bool starts_line; /* in IR; in CUDA, it starts or follows a directive */
} Token;

typedef struct {
    Span span;
    guint next; /* the index of the first item after those inside it */
    guint name; /* the token that it declares, or NO_TOKEN */
    Span scope; /* where that name can be used */
    Span value; /* the expression that gives a variable its value, or empty */
    bool is_variable;
    bool is_assignment; /* it only gives `name` a new value, so it can go while that is used */
    bool is_body;       /* of an `if` or a loop, so that ";" must take its place */
    bool is_return;     /* it goes only with what holds it, or alone */
} Item;

/* Keeps only `kept` of `span`, with `before` and `after` in the places of what goes. */
typedef struct {
    Span span;
    Span kept;
    guint before;
    guint after;
} Splice;

typedef struct {
    Language language;
    GArray *tokens;
    GArray *items;       /* each before those inside it */
    GArray *structures;  /* Splice: a branch for an `if`, a body for a loop */
    GArray *expressions; /* Splice: an operand or a constant for an expression */
    GPtrArray *words;
    GHashTable *word_numbers;
} Outline;

Outline *outline_new(Language language, const char *text);
void outline_free(Outline *outline);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Outline, outline_free)

/* The number of a word, which is added if it is new. */
guint outline_word(Outline *outline, const char *text, size_t length);

static inline Token *outline_token(const Outline *outline, guint index)
{
    return &g_array_index(outline->tokens, Token, index);
}

static inline Item *outline_item(const Outline *outline, guint index)
{
    return &g_array_index(outline->items, Item, index);
}

/* "" past the end. */
const char *outline_text(const Outline *outline, guint index);

/* Whether the token is one of the space-separated `words`. */
bool outline_is(const Outline *outline, guint index, const char *words);

bool outline_is_name(const Outline *outline, guint index);

/* Tidy text from a draft, which has a word for each token. */
char *outline_print(const Outline *outline, const guint *draft);

/* The parts of outline_new and outline_print for each language. */
void outline_read_cuda(Outline *outline, const char *text);
void outline_read_ir(Outline *outline, const char *text);
void outline_read_expression(Outline *outline, Span span, unsigned depth);
char *outline_print_cuda(const Outline *outline, const guint *draft);
char *outline_print_ir(const Outline *outline, const guint *draft);
