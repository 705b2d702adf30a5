/* Runs and findings for a terminal. */
#pragma once

#include "reports/pen.h"
#include "reports/record.h"

/* The findings, a grid of the axes that vary, what was not checked and why, and the totals. */
char *text_of_run(const RunRecord *run, const TextOptions *options);

/* A finding's blame, evidence and commands. */
void text_write_finding(Pen *pen, const FindingRecord *finding);

/* The first wrong elements, in decimal and bits. */
void text_write_mismatch(Pen *pen, const Mismatch *mismatch);

void text_write_environment(Pen *pen, const RunRecord *run);
