/* A run as Markdown, for a CI job's summary page. */
#pragma once

#include "reports/record.h"

char *markdown_of_run(const RunRecord *run);
