/* Running a host library's calls over a workload, in the `reference` worker. */
#pragma once

#include <glib.h>

#include "harness/inputs/trial.h"

typedef struct {
    GBytes *library;     /* from host_library_build */
    const int *calls;    /* by step: the library's call, or -1 for none */
    const char *subject; /* starts a verdict's detail: "the reference in saxpy.c" */
    bool nearest_only;   /* the spread under directed rounding is not wanted */
    bool is_baseline;    /* else an illegal instruction means that this machine lacks it */
    unsigned timeout_ms;
} ReferenceJob;

/* Fills in the trial's outputs, and adjusts its poison to keep the promise of Expected.bits. A
 * reference that goes wrong sets the trial's verdict. False means a fault of the environment. */
bool reference_run(const ReferenceJob *job, Trial *trial, GError **error);

/* The first request rounds to nearest and brings the job: the library, the calls, the buffers that
 * are wanted, and the workload. Later ones give another <fenv.h> mode. */
#define REFERENCE_JOB_TYPE "(ayaiau" WORKLOAD_VARIANT_TYPE ")"
#define REFERENCE_REQUEST_TYPE "(im" REFERENCE_JOB_TYPE ")"

/* What went wrong, or ""; whether anything was rounded; and for each wanted buffer, its result
 * (in later replies, only if it differs from the first) and its poison if that had to change. */
#define REFERENCE_REPLY_TYPE "(sba(maymay))"

int reference_worker_main(char **args);
