/* Blame: a pure function of one kernel's cell records, which may ask for control cells. It never
 * takes a vote. docs/verdicts.md gives the rules. */
#pragma once

#include "reports/record.h"
#include "toolchains/source.h"

/* What control cells can be built with. The arrays hold interned names, oldest first. */
typedef struct {
    Language language;
    GPtrArray *frontends;
    GPtrArray *ptxas;
} Witnesses;

/* The control cells (CellRecord, owned by the result) that the rules need and `cells` lacks. Run
 * them, add them to `cells`, and ask again until there are none. */
GPtrArray *blame_wanted_controls(const GPtrArray *cells, const Witnesses *witnesses);

/* Likewise for cells that are built but not run: the controls that they may need, for a bundle. */
GPtrArray *blame_possible_controls(const GPtrArray *cells, const Witnesses *witnesses);

/* Corrects the verdicts that only other cells can show to be empty or premature. Call it when
 * every cell of the kernel is there: a shard leaves it to the merge. */
void blame_settle(GPtrArray *cells);

/* The findings (FindingRecord, owned by the result), without mismatches and attachments.
 * `selector` is the shell words that select the kernel. */
GPtrArray *blame_findings(const GPtrArray *cells, Language language, const char *selector);
