/* Two stored cells to be compared, and their code: from the database, or else built again. */
#pragma once

#include "reports/exhibit.h"
#include "toolchains/build.h"

typedef struct {
    Store *store;                 /* this and the records are borrowed */
    const FindingRecord *finding; /* whose passing and failing cells these are, or null */
    const RunRecord *runs[SIDE_COUNT];
    const CellRecord *cells[SIDE_COUNT];

    /* Made when they are first needed. */
    SourceLines *sources[SIDE_COUNT];
    Toolbox *toolbox;
    Builder *builder;
} Pair;

/* For a record from store_load_finding. */
Pair pair_of_finding(Store *store, const RunRecord *run);

void pair_clear(Pair *pair);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Pair, pair_clear)

/* The diff of both sides' PTX, SASS or IR. The error says why there can be none. */
Exhibit *pair_diff(Pair *pair, Dialect dialect, GError **error);

/* With the sources of both sides, which the pair keeps. */
DiffLayout pair_layout(Pair *pair, unsigned context, unsigned line_limit);
