/* A finding as a folder that needs no diffkern, from stored evidence alone. */
#pragma once

#include "harness/hunt/hunt.h"

typedef struct {
    const Hunt *hunt;
    const Trial *trial;
    GHashTable *symbols; /* as for step_symbol */
    GHashTable *files;   /* as in folder.h */
} Repro;

/* The folder's files. The failing front end is used, if it is installed, for what the finding
 * lacks: the IR of a crash, or the exact commands. */
GHashTable *repro_files(const Hunt *hunt, GError **error);

/* Adds repro.c, case.h and the inputs. */
void repro_add_program(const Repro *repro);

/* Adds REPORT.md, which describes the files that are there. */
void repro_add_report(const Repro *repro);
