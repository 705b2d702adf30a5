/* A plan: the cells of one job in a domain. */
#pragma once

#include "harness/blame/blame.h"
#include "harness/engine/domain.h"
#include "harness/engine/job.h"

enum {
    PLAN_CELL_LIMIT = 2 * 1000 * 1000
};

typedef struct {
    const Job *job;      /* borrowed */
    GPtrArray *cells;    /* CellRecord, not run yet; those that only build are among them */
    GPtrArray *left_out; /* CellRecord, with the reason as its detail */
    Witnesses witnesses;
    GPtrArray *donors; /* the front ends to try for the unoptimised build, best first */
    const char *const *llvm_options; /* borrowed; for every build but the donor's. May be null */
    bool emulates; /* so that each GPU cell can be held against the emulator too */
} Plan;

Plan *plan_new(const Job *job, const Domain *domain, GError **error);
void plan_free(Plan *plan);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Plan, plan_free)

/* Keeps shard `index` (from 1) of `count`. Builds are dealt out in turn, with all their cells, and
 * `dealt` carries the turn from one plan to the next. The rest move to `others`. */
void plan_keep_shard(Plan *plan, unsigned index, unsigned count, unsigned *dealt,
                     GPtrArray *others);

/* The axes that decide a cell's PTX; the rest are null. */
Axes plan_build_axes(const Axes *cell);

/* The donor build that `frontend` gives for a cell. */
Axes plan_donor_axes(const Axes *cell, const char *frontend);
