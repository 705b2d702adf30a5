/* A stored finding, brought back to life: what `bisect`, `reduce` and `repro` start from. It needs
 * neither the manifest nor the reference. */
#pragma once

#include "harness/engine/engine.h"
#include "reports/store.h"

typedef struct {
    Store *store;
    RunRecord *run;
    const FindingRecord *finding;
    Job *job; /* of the finding's flattened source, trial and bounds */

    /* Set by hunt_use_tools. The GPU is null unless the failing cell ran on one. */
    Toolbox *toolbox;
    Domain *domain; /* the failing cell's axes, with every tool as a witness */
    EngineOptions engine;
} Hunt;

/* `id` is as the user typed it. Only reads the database. */
Hunt *hunt_open(const char *db, const char *id, GError **error);
void hunt_free(Hunt *hunt);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Hunt, hunt_free)

/* Takes `toolbox`, in place of any earlier one. `limits` gives the cores and the timeout. Fails if
 * the finding needs a GPU and there is none. */
bool hunt_use_tools(Hunt *hunt, Toolbox *toolbox, const EngineOptions *limits, bool uncached,
                    GError **error);

/* Fails, naming the command that installs it, if a tool of these axes is missing. */
bool hunt_require_tools(const Hunt *hunt, const Axes *axes, GError **error);

typedef enum {
    STANDING_GOOD,
    STANDING_BAD,     /* it fails as the finding does */
    STANDING_SKIPPED, /* it cannot build or run the kernel, or fails in another way */
} Standing;

extern const char *const standing_names[STANDING_SKIPPED + 1];

/* What a cell that has been run says about the failure of `failing`. */
Standing standing_of_cell(const CellRecord *failing, const CellRecord *cell);

/* One experiment: the finding's kernel under other axes. */
typedef struct {
    Axes axes;
    /* The results. */
    Standing standing;
    char *detail;
    unsigned launches; /* these two are zero unless it went wrong on a GPU */
    unsigned wrong_launches;
} Attempt;

void attempt_clear(Attempt *attempt);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Attempt, attempt_clear)

/* Runs the attempts in parallel, launching each `repeat` times. `llvm_options` may be null. */
bool hunt_try(Hunt *hunt, Attempt *attempts, size_t count, unsigned repeat,
              const char *const *llvm_options, GError **error);

/* Runs the failing cell again, and fails if it no longer reproduces. On a GPU it is launched many
 * times, and `result` tells how often it went wrong. */
bool hunt_confirm(Hunt *hunt, Attempt *result, GError **error);

/* The failing front end's build, or null if that is not installed. */
Build *hunt_rebuild(const Hunt *hunt, bool emit_ir);

/* The PTX names of the entries of `ptx`, the failing cell's, as step_symbol takes them. */
GHashTable *hunt_symbols(const Hunt *hunt, GBytes *ptx);

/* The failing cell's PTX as a source. The steps of `workload` get its names for their entries. */
Source *hunt_ptx_source(const Hunt *hunt, Workload *workload, GError **error);

/* Stores text as an attachment of the finding; see store_attach. */
bool hunt_attach(const Hunt *hunt, const char *name, const char *text, GError **error);
