/* A run as JUnit XML: a suite for each kernel, and a case for each cell. */
#pragma once

#include "reports/record.h"

/* With `excuse_known` (`--fail-on new`), the cells of known findings are skipped, not failed. */
char *junit_of_run(const RunRecord *run, bool excuse_known);
