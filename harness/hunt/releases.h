/* The logic of bisecting over a tool's releases, apart from running them. */
#pragma once

#include "harness/hunt/hunt.h"

typedef struct {
    const char *version; /* interned */
    const char *name;    /* the axis value; interned. null if it could not be installed */
    Standing standing;
    char *detail;
} Release;

/* An empty array of Release. */
GArray *releases_new(void);

/* Takes the detail, and keeps the array in version order. */
void releases_add(GArray *releases, Release release);

/* Indices into the releases, or -1. They describe the stretch of bad ones that holds the
 * finding's; skipped releases do not interrupt it. */
typedef struct {
    int last_good;
    int first_bad;
    int last_bad;
    int fixed;
    bool alternates; /* there are bad releases outside the stretch too */
} Verdicts;

Verdicts releases_read(const GArray *releases, const char *failing_name);

/* The version of `available` (strings, oldest first) to install and try next, or null when both
 * ends of the stretch are as narrow as they can be. Releases that agree in their first `parts`
 * numbers count as one. */
const char *releases_next(const GArray *releases, const char *failing_name,
                          const GPtrArray *available, unsigned parts);

/* How many launches each of `tries` experiments needs, for a bug that showed in `wrong` of
 * `launches`, so that the chance that any bad one looks good is at most 1 - `confidence`. */
unsigned releases_launches_needed(unsigned wrong, unsigned launches, unsigned tries,
                                  double confidence);

/* The same, for a bug that shows as often as it did in this stored cell. */
unsigned releases_launches_like(const CellRecord *cell, unsigned tries, double confidence);
