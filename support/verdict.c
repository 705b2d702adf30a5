/* The names of verdicts and blames. */
#include "support/verdict.h"

#include <string.h>

const char *const verdict_names[VERDICT_COUNT + 1] = {
    [VERDICT_PASS] = "pass",
    [VERDICT_RACE] = "race",
    [VERDICT_FAULT] = "fault",
    [VERDICT_HANG] = "hang",
    [VERDICT_MISMATCH] = "mismatch",
    [VERDICT_FLAKY] = "flaky",
    [VERDICT_COMPILER_CRASH] = "compiler-crash",
    [VERDICT_COMPILE_ERROR] = "compile-error",
    [VERDICT_UNSUPPORTED] = "unsupported",
    [VERDICT_NOT_RUN] = "not-run",
};

const char *const blame_names[BLAME_COUNT + 1] = {
    [BLAME_KERNEL] = "kernel", [BLAME_FRONTEND] = "frontend", [BLAME_ASSEMBLER] = "assembler",
    [BLAME_HOST] = "host",     [BLAME_UNKNOWN] = "unknown",
};

bool verdict_is_wrong(Verdict verdict)
{
    return verdict >= VERDICT_RACE && verdict <= VERDICT_FLAKY;
}

bool verdict_is_failure(Verdict verdict)
{
    return verdict_is_wrong(verdict) || verdict == VERDICT_COMPILER_CRASH;
}

bool verdict_is_checked(Verdict verdict)
{
    return verdict == VERDICT_PASS || verdict_is_wrong(verdict);
}

int names_find(const char *const *names, const char *name)
{
    for (int i = 0; name && names[i]; i++) {
        if (strcmp(names[i], name) == 0)
            return i;
    }
    return -1;
}
