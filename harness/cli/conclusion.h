/* How a command that makes a run ends: its reports, and its exit status. */
#pragma once

#include <glib.h>
#include <jansson.h>

#include "reports/record.h"
#include "reports/triage.h"

typedef struct {
    char *db;
    gboolean json;
    char *junit;
    char *markdown;
    char *triage_path;
    char *fail_on;
    Triage *triage;
    json_t *more_json;       /* borrowed: keys for --json beyond the run's; may be null */
    GOptionEntry entries[7]; /* for command_parse; they point into this struct */
} Conclusion;

void conclusion_init(Conclusion *conclusion);
void conclusion_clear(Conclusion *conclusion);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Conclusion, conclusion_clear)

/* Checks the options and reads the triage file, so that a mistake shows before the work. */
bool conclusion_prepare(Conclusion *conclusion, GError **error);

const char *conclusion_db(const Conclusion *conclusion);

/* Prints and writes the stored run, and returns its exit status. */
int conclusion_report(const Conclusion *conclusion, RunRecord *run, GError **error);

/* The first cell that failed to compile, if no build of `kernel` in `cells` got further. */
const CellRecord *conclusion_broken_build(const GPtrArray *cells, const char *kernel);

/* A record for a run that starts now. `argv` is the command's. */
RunRecord *conclusion_new_run(char **argv);
