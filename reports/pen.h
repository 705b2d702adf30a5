/* Writing for a terminal. Control characters in the text never reach it. */
#pragma once

#include "reports/record.h"

typedef struct {
    bool colour;
    unsigned width; /* of the terminal; 0 means 100 */
    const char *db; /* for the commands that it suggests; null if they need no --db */
} TextOptions;

typedef enum {
    INK_PLAIN,
    INK_BOLD,
    INK_FAINT,
    INK_GOOD,
    INK_BAD,
    INK_WARNING,
    INK_COMMAND,
    INK_REMOVED,
    INK_ADDED,
} Ink;

typedef struct {
    GString *text;
    TextOptions options;
} Pen;

Pen pen_start(const TextOptions *options);

/* Returns the text, which the caller frees. */
char *pen_finish(Pen *pen);

void pen_write(Pen *pen, Ink ink, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* "  label:    " and then `text`, wrapped under itself. An empty label gives a plain indent. A
 * command is never wrapped, so that it can be copied. null text writes nothing. */
void pen_field(Pen *pen, const char *label, Ink ink, const char *text);

/* A field that holds "diffkern ARGUMENTS", with --db if it is needed. */
void pen_command(Pen *pen, const char *label, const char *format, ...) G_GNUC_PRINTF(3, 4);

void pen_paragraph(Pen *pen, unsigned indent, Ink ink, const char *text);

/* A blank line, unless there is one or this is the start. */
void pen_gap(Pen *pen);

Ink pen_verdict_ink(Verdict verdict);
Ink pen_state_ink(FindingState state);

/* Text in aligned columns. */
typedef struct Table Table;

Table *table_new(unsigned columns);
void table_free(Table *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Table, table_free)

/* Fills the next place, row by row. */
void table_add(Table *table, Ink ink, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* With `repeated` above 0, a table too wide for the terminal is cut into bands, each of which
 * starts with that many columns. */
void table_write(const Table *table, Pen *pen, unsigned indent, unsigned repeated);
