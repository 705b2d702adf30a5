/* The lines of PTX and source that a cell's detail names, such as the two sides of a race. */
#pragma once

#include "reports/diff/source_lines.h"
#include "reports/store.h"

typedef enum {
    CITATION_PTX,
    CITATION_SOURCE,
    CITATION_HEADER,
} CitationKind;

typedef struct {
    CitationKind kind;
    unsigned line;
    char *name; /* "kernel.cu:52" */
    char *text;
} Citation;

/* Citation, in the detail's order, for each line that the database holds. `cell` and `source` may
 * be null. */
GArray *citations_of_cell(Store *store, const CellRecord *cell, const SourceLines *source);
