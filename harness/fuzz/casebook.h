/* Turning generated programs into the kernels and findings of an ordinary run. The engine runs and
 * blames each as it would a user's kernel, so the fuzzer itself accuses nobody. Thread-safe. */
#pragma once

#include "harness/fuzz/batch.h"
#include "harness/fuzz/causes.h"
#include "reports/store.h"

/* All is borrowed, and `run` has begun in `store`. */
typedef struct {
    Store *store;
    RunRecord *run;
    const Domain *domain;
    const char *target; /* as --target names it */
    GMutex lock;
} Casebook;

/* The job of one program. */
Job *casebook_job(const Rig *rig, Subject *subject, const char *name, const char *target,
                  GError **error);

/* Runs the program's cells and stores them as the kernel `name`. If `findings` is not null, it is
 * set to their number, and a program with none is not stored. */
bool casebook_file(Casebook *book, const Rig *rig, Subject *subject, const char *name,
                   unsigned *findings, GError **error);

/* Gives each finding the other programs of its cause, and saves the run. */
bool casebook_close(Casebook *book, const Causes *causes, GError **error);
