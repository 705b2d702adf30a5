/* The causes that a run of the fuzzer knows. Thread-safe, but for causes_list. */
#pragma once

#include "harness/fuzz/traits.h"
#include "support/axes.h"
#include "support/verdict.h"

/* One reduced program that fails. */
typedef struct {
    const char *generator;
    uint64_t number;
    FuzzTraits traits;
    Verdict verdict;
    GPtrArray *tools;         /* as causes_tool gives them: those under which it fails, in order */
    bool recurs;              /* when it is tried alone; if not, it joins only its like */
    bool joins_on_one_family; /* as its generator says */
    char *text;
    double seconds; /* that its reduction took */
} Exemplar;

void exemplar_free(Exemplar *exemplar);

typedef struct {
    const char *name;     /* interned: the kernel of its findings */
    GPtrArray *exemplars; /* the first is the one that is filed */
    unsigned programs;    /* its exemplars, and those that reduced to the very text of one */
    char *dismissal;      /* why it is no finding, or null */
} FuzzCause;

typedef struct Causes Causes;

Causes *causes_new(void);
void causes_free(Causes *causes);

/* The tools of a setting, as one interned word. A cause is avoided only where it fails. */
const char *causes_tool(const Axes *setting);

/* The families that tell a reduced program from others. Free the array; the names are borrowed. */
GPtrArray *causes_telling_families(const FuzzTraits *traits);

/* Whether a program is likely to meet a known cause under `tool`. The more often a cause has come
 * back, the less a program needs to have in common with it. */
bool causes_cover(Causes *causes, const char *generator, const FuzzTraits *traits,
                  const char *tool);

/* Takes `exemplar`. Returns its cause, borrowed, if that is a new one; else null. */
FuzzCause *causes_add(Causes *causes, Exemplar *exemplar);

/* If this very program is known to fail in this way, counts it towards its cause. */
bool causes_count_repeat(Causes *causes, const char *generator, const char *text, const char *tool,
                         Verdict verdict);

/* The cause is still avoided, but nothing that could be a finding is counted as its duplicate. */
void causes_dismiss(Causes *causes, FuzzCause *cause, const char *reason);

/* FuzzCause, in the order found. Borrowed. */
const GPtrArray *causes_list(const Causes *causes);
