/* What a compiler's failure means, in the user's terms. */
#pragma once

#include <glib.h>

#include "support/process.h"
#include "support/verdict.h"
#include "toolchains/target.h"

/* Classifies a run that did not succeed: compiler-crash, compile-error, unsupported, or not-run
 * when the machine was at fault. `tool` is its label. Sets `detail` to one line, to be freed. */
Verdict diagnose(const ProcessResult *result, const char *tool, const Target *target,
                 char **detail);

/* Whether the PCRE2 `pattern` matches within `log`; ^ and $ match at each line. */
bool diagnose_matches(const char *log, const char *pattern);
