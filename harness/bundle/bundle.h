/* Bundles: builds, inputs and expected outputs, to compile on one machine and run on another. A
 * bundle holds no host code, and reading one writes no file. docs/bundles.md gives the format. */
#pragma once

#include "harness/engine/engine.h"

typedef struct Bundle Bundle;

/* Builds every cell of the plans and the controls that they may need, and writes the file. Each
 * plan's cells get the verdicts of the builds that failed. */
bool bundle_pack(const char *path, Engine *engine, const Toolbox *toolbox, const Domain *domain,
                 GPtrArray *plans, bool with_data, GError **error);

/* Whether `path` is a file that starts as a bundle does. */
bool bundle_is_one(const char *path);

Bundle *bundle_open(const char *path, GError **error);
void bundle_free(Bundle *bundle);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Bundle, bundle_free)

/* The tools that built it: names and hashes only. */
const Toolbox *bundle_toolbox(const Bundle *bundle);

/* Gives each axis that `matrix` leaves open the values that were packed, and refuses others.
 * With `needs_data`, that goes for the seeds too. */
bool bundle_constrain(const Bundle *bundle, Matrix *matrix, bool needs_data, GError **error);

/* Jobs for the kernels in `names`, or for all if there are none. They borrow the bundle. */
GPtrArray *bundle_jobs(const Bundle *bundle, const char *const *names, GError **error);

/* Makes a job from a manifest use the bundle's builds, if those came from the same source. */
bool bundle_lend_builds(const Bundle *bundle, Job *job, GError **error);

/* Moves the cells that were not packed to the plan's `left_out`. */
void bundle_trim_plan(const Bundle *bundle, Plan *plan);
