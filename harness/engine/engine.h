/* The one build-and-launch engine. It turns a job's cells into verdicts, on all cores, doing each
 * distinct piece of work once: equal PTX is assembled and emulated once, and equal cubins launch
 * once. An engine serves any number of sessions at a time; a session holds one job's builds. */
#pragma once

#include "harness/engine/plan.h"
#include "harness/gpu/gpu.h"
#include "harness/judge/judge.h"

typedef struct {
    Builder *builder;     /* borrowed; null will do for prebuilt jobs */
    Gpu *gpu;             /* borrowed; null will do without GPU cells */
    unsigned jobs;        /* compilers and emulator threads at a time; 0 is one for each core */
    unsigned timeout_ms;  /* of a reference, and of a launch on the GPU */
    unsigned repeat;      /* launches of each GPU cell; 0 is 1 */
    uint64_t step_budget; /* as in EmuOptions */

    /* Each may be null, and is called from many threads. `on_blob` gets what a cell's `ptx` or
     * `log` names, before `on_cell` gets the finished cell. */
    void (*on_blob)(GBytes *blob, void *observer);
    void (*on_cell)(const CellRecord *cell, void *observer);
    void *observer;
} EngineOptions;

typedef struct Engine Engine;

Engine *engine_new(const EngineOptions *options);
void engine_free(Engine *engine);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Engine, engine_free)

typedef struct Session Session;

/* Borrows `plan`, of which it uses all but the cells. One thread at a time may use a session. */
Session *session_new(Engine *engine, const Plan *plan);
void session_free(Session *session);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Session, session_free)

/* Gives each CellRecord its verdict and evidence. After Ctrl-C, the rest stay `not-run`, and that
 * is no failure. It fails on a bad manifest or environment. */
bool session_run(Session *session, GPtrArray *cells, GError **error);

/* Only builds the cells: no inputs are made, and nothing is launched. */
bool session_build(Session *session, GPtrArray *cells, GError **error);

/* The verdict that `cell` gets from only the job's first `step_count` steps. `entry` is replaced
 * with the name of the last of them. */
Verdict session_try_steps(Session *session, const CellRecord *cell, unsigned step_count,
                          char **entry);

/* What is wrong in a cell that session_run found to be a mismatch. Borrowed; may be null. */
const Mismatch *session_mismatch(Session *session, const CellRecord *cell);

/* How often a GPU cell that did not pass was launched, and how often it was wrong; else zeros. */
void session_count_launches(Session *session, const CellRecord *cell, unsigned *launches,
                            unsigned *wrong);

/* Whether the bounds decided none of the elements of a CELL_UNDECIDED cell. */
bool session_decided_nothing(Session *session, const CellRecord *cell);

/* These are borrowed from the session, and thread-safe. */
const Build *session_frontend(Session *session, const FrontendRequest *request, GError **error);
const Build *session_assemble(Session *session, const Build *ptx, const Axes *axes, GError **error);

/* The serialised trial of a cell, and its bounds if the cell has floating-point outputs. */
bool session_export_trial(Session *session, const CellRecord *cell, GBytes **trial, GBytes **bounds,
                          GError **error);

/* Adds each build so far to `prebuilt`, in the form that Job.prebuilt takes. */
void session_export_builds(Session *session, GHashTable *prebuilt);
