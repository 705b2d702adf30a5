/* Records as JSON. Each function returns a new reference, to which the caller may add keys. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "reports/store.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_t, json_decref)

json_t *json_of_run_summary(const RunSummary *run);
json_t *json_of_finding(const FindingRecord *finding);
json_t *json_of_findings(const GPtrArray *findings);
json_t *json_of_cell(const CellRecord *cell);
json_t *json_of_environment(const RunRecord *run);

/* The run's ID, time, command and environment alone. */
json_t *json_of_run_header(const RunRecord *run);

/* JSON's null for null. Bytes that are not UTF-8 are replaced. */
json_t *json_of_text(const char *text);
json_t *json_of_texts(const GPtrArray *texts);

/* Set a key of an object. json_take_text frees `text`. */
void json_put_text(json_t *object, const char *key, const char *text);
void json_take_text(json_t *object, const char *key, char *text);
void json_put_integer(json_t *object, const char *key, int64_t value);

/* Indented, with a final newline. */
void json_print(const json_t *json, FILE *stream);

/* The whole run as one object, with the keys of `more`, which may be null. */
void json_print_run(const RunRecord *run, json_t *more, FILE *stream);
