/* Records as JSON. Each function returns a new reference, to which the caller may add keys. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "reports/record.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_t, json_decref)

json_t *json_of_run(const RunRecord *run);
json_t *json_of_finding(const FindingRecord *finding);
json_t *json_of_findings(const GPtrArray *findings);
json_t *json_of_cell(const CellRecord *cell);
json_t *json_of_environment(const RunRecord *run);

/* JSON's null for NULL. Bytes that are not UTF-8 are replaced. */
json_t *json_of_text(const char *text);

/* Indented, with a final newline. */
void json_print(const json_t *json, FILE *stream);
