/* What the commands that read a database share. */
#pragma once

#include "reports/diff/source_lines.h"
#include "reports/json.h"
#include "reports/pen.h"
#include "reports/store.h"

typedef struct {
    char *db;
    char *triage;
    gboolean json;
} ResultsOptions;

void results_options_clear(ResultsOptions *options);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ResultsOptions, results_options_clear)

/* Rows for a command's table of GOptionEntry. */
#define RESULTS_DB_OPTION(options)                                                                 \
    {"db", 0, 0, G_OPTION_ARG_FILENAME, &(options).db, "The database (diffkern.db)", "FILE"}
#define RESULTS_TRIAGE_OPTION(options)                                                             \
    {"triage",                                                                                     \
     0,                                                                                            \
     0,                                                                                            \
     G_OPTION_ARG_FILENAME,                                                                        \
     &(options).triage,                                                                            \
     "The triage file (diffkern-triage.ini)",                                                      \
     "FILE"}
#define RESULTS_JSON_OPTION(options)                                                               \
    {"json", 0, 0, G_OPTION_ARG_NONE, &(options).json, "Print JSON", nullptr}

Store *results_open(const ResultsOptions *options, StoreMode mode, GError **error);

/* A positive number. `kind` is "finding", "run" or "cell". */
bool results_parse_id(const char *text, const char *kind, int64_t *id, GError **error);

/* store_load_finding, store_load_cell and store_load_run for an ID as it was typed. A run may be
 * "latest", as null is. */
RunRecord *results_load_finding(Store *store, const char *id, GError **error);
RunRecord *results_load_cell(Store *store, const char *id, GError **error);
RunRecord *results_load_run(Store *store, const char *id, GError **error);

/* Sets the state of the run's findings, and of those it fixed, from the triage file. */
bool results_apply_triage(const ResultsOptions *options, RunRecord *run, GError **error);

/* The lines of a serialised Source, or null if it cannot be read. */
SourceLines *results_source_lines(GBytes *serialised);

/* Whether both names exist, and lead to one file. */
bool results_is_same_file(const char *first, const char *second);

/* Takes `text`. A file is replaced atomically. "-" is standard output, and a pipe or a device is
 * written to as it stands. */
bool results_write_text(const char *path, char *text, GError **error);

/* A pen for standard output, and the end of it. */
Pen results_pen(const ResultsOptions *options);
void results_print(Pen *pen);

/* Refuses a report file that would replace the database. Either path may be null. */
bool results_check_output(const char *flag, const char *path, const char *db, GError **error);
