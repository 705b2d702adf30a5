/* Runs and findings for a terminal. */
#pragma once

#include "reports/record.h"

typedef struct {
    bool colour;
    unsigned width; /* of the terminal; 0 means 100 */
    const char *db; /* for the commands that it suggests; NULL if they need no --db */
} TextOptions;

/* The findings, a grid of the axes that vary, what was not checked and why, and the totals. */
char *text_of_run(const RunRecord *run, const TextOptions *options);
