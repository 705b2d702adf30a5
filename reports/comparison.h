/* Two runs side by side. A comparison says what differs; it never says what is to blame. */
#pragma once

#include "reports/json.h"
#include "reports/pen.h"

/* Something other than a verdict that differs. A null value is missing from that run. */
typedef struct {
    char *name;
    char *values[2];
    bool is_suspect; /* it could explain a changed verdict */
} Difference;

typedef struct {
    const CellRecord *cells[2];
} CellPair;

/* A run that would tell some of the suspects apart. */
typedef struct {
    char *purpose;
    char *commands; /* one a line */
} Experiment;

typedef struct {
    const RunRecord *runs[2]; /* borrowed */
    const char *names[2];     /* borrowed: "run 3" */
    GArray *differences;      /* Difference */
    GArray *changes;          /* CellPair whose verdicts differ */
    unsigned same;            /* pairs with one verdict */
    unsigned other_bits;      /* those of them whose outputs differ */
    GPtrArray *unpaired[2];   /* CellRecord (borrowed) that only this run lists */
    GArray *experiments;      /* Experiment */
} Comparison;

/* Cells pair up by kernel and axes. Where one value has replaced another (an arch, a seed, a
 * release of one tool), the two pair up, and that is a difference. */
Comparison *comparison_new(const RunRecord *const runs[2], const char *const names[2]);
void comparison_free(Comparison *comparison);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Comparison, comparison_free)

void comparison_write(Pen *pen, const Comparison *comparison);
json_t *comparison_json(const Comparison *comparison);
