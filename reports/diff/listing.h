/* Compiler output as lines that can be compared. */
#pragma once

#include <glib.h>
#include <stdint.h>

typedef enum {
    DIALECT_PTX,
    DIALECT_SASS,
    DIALECT_IR,
    DIALECT_TEXT,
} Dialect;
enum {
    DIALECT_COUNT = DIALECT_TEXT + 1
};

typedef struct {
    const char *key;   /* its extension: "ptx" */
    const char *title; /* "PTX" */
} DialectInfo;

extern const DialectInfo dialect_table[DIALECT_COUNT];

/* A line that means something: not blank, a comment or debugging information. */
typedef struct {
    const char *text;        /* as written, but for spacing and a final comment */
    unsigned number;         /* in the whole text, from 1 */
    uint64_t shape;          /* a hash of the text with registers, labels and addresses erased */
    uint64_t exact;          /* and with only the addresses erased */
    uint64_t dataflow;       /* of `shape`, and the operations that wrote its inputs; not in SASS */
    bool is_flow;            /* control flow, a barrier or a shared access */
    const char *source_file; /* interned, without its folder; null if not known */
    unsigned source_line;
} Line;

/* `other` may be null. */
bool line_has_same_source(const Line *line, const Line *other);

typedef struct {
    GArray *lines; /* Line */
    GStringChunk *texts;
} Listing;

/* Takes any bytes. Thread-safe. */
Listing *listing_parse(GBytes *text, Dialect dialect);
void listing_free(Listing *listing);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Listing, listing_free)
