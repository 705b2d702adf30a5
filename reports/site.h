/* The HTML report: a static site that is made from the database alone and needs no network. */
#pragma once

#include "reports/diff/source_lines.h"
#include "reports/store.h"
#include "reports/triage.h"

typedef struct {
    const char *folder;
    const RunRecord *run; /* whose cells the overview shows */
    const Triage *triage;
    const char *db; /* for the commands that it suggests; null if they need no --db */
    /* Reads a serialised Source, and may give null. */
    SourceLines *(*read_source)(GBytes *serialised);
} SiteOptions;

/* Writes index.html and a page for each finding, and sets `findings` to their number. It replaces
 * and removes only files of an earlier report, and writes nothing if another is in the way. */
bool site_write(Store *store, const SiteOptions *options, unsigned *findings, GError **error);
