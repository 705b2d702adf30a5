/* What `diffkern doctor` finds out about a machine, and what to do about it. */
#pragma once

#include "harness/doctor/smoke.h"

typedef struct {
    bool is_problem; /* else a note: diffkern works, but could do more */
    char *what;
    char *fix;
} Advice;

typedef struct {
    Toolbox *toolbox;
    Gpu *gpu;
    const GpuInfo *gpu_info; /* null without a usable GPU */
    GError *gpu_problem;     /* why not */
    char *data_folder;       /* of the catalogue and the device headers; may be null */
    GPtrArray *cells;        /* from smoke_run */
    GPtrArray *advice;       /* Advice */
} Checkup;

/* Fails only when interrupted. */
Checkup *checkup_run(GError **error);
void checkup_free(Checkup *checkup);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Checkup, checkup_free)

unsigned checkup_count_problems(const Checkup *checkup);

/* To standard output. */
void checkup_print(const Checkup *checkup);
void checkup_print_json(const Checkup *checkup);
