/* What a cell can come to, and who can be at fault. The names are public and stored. */
#pragma once

/* From VERDICT_RACE to VERDICT_FLAKY, the order is the precedence within a finding. */
typedef enum {
    VERDICT_PASS,
    VERDICT_RACE,
    VERDICT_FAULT,
    VERDICT_HANG,
    VERDICT_MISMATCH,
    VERDICT_FLAKY,
    VERDICT_COMPILER_CRASH,
    VERDICT_COMPILE_ERROR,
    VERDICT_UNSUPPORTED,
    VERDICT_NOT_RUN,
} Verdict;
enum {
    VERDICT_COUNT = VERDICT_NOT_RUN + 1
};

typedef enum {
    BLAME_KERNEL,
    BLAME_FRONTEND,
    BLAME_ASSEMBLER,
    BLAME_HOST,
    BLAME_UNKNOWN,
} Blame;
enum {
    BLAME_COUNT = BLAME_UNKNOWN + 1
};

/* Indexed by the enums, and null-terminated. */
extern const char *const verdict_names[VERDICT_COUNT + 1];
extern const char *const blame_names[BLAME_COUNT + 1];

/* The kernel ran and went wrong: race, fault, hang, mismatch or flaky. */
bool verdict_is_wrong(Verdict verdict);

/* The kernel went wrong, or its compiler crashed. */
bool verdict_is_failure(Verdict verdict);

/* The kernel ran and was judged, right or wrong. */
bool verdict_is_checked(Verdict verdict);

/* The index of `name` in a null-terminated table, or -1. null is in no table. */
int names_find(const char *const *names, const char *name);
