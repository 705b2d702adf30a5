/* A trial: one kernel's launches and inputs for one seed, with what its outputs should be. It
 * holds no host code, and is immutable once built. */
#pragma once

#include <glib.h>

#include "support/workload.h"

typedef struct {
    bool stated; /* else the bound is derived */
    double abs;
    double rel;
    double ulp;
} Tolerance;

/* One for each buffer that is not ROLE_IN, in order, except `scratch` ones: those are not judged.
 */
typedef struct {
    uint32_t buffer;
    /* From the reference or `expect:`; null with neither. In a poisoned buffer, an element equals
     * its initial bits exactly when the reference did not write it. */
    GBytes *bits;
    /* The reference's result under downward and upward rounding. null for `expect:`, and when no
     * different from `bits`. */
    GBytes *rounded_down;
    GBytes *rounded_up;
    Tolerance tolerance;
    bool unordered;
} Expected;

typedef struct {
    Workload *workload;
    GArray *outputs;       /* Expected */
    unsigned scalar_types; /* 1 << ValueType, for each scalar argument and struct field */
    /* Of the reference: pass; fault or hang; or unsupported, for a host CPU that this machine
     * cannot execute. Unless it passed, no output has `bits`. */
    Verdict verdict;
    char *detail;
} Trial;

/* Takes `workload`, and adds an empty Expected for each of its outputs. */
Trial *trial_new(Workload *workload);
void trial_free(Trial *trial);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Trial, trial_free)

/* The stored form, for findings and bundles. Reading checks every size and index. */
GBytes *trial_serialise(const Trial *trial);
Trial *trial_deserialise(GBytes *bytes, GError **error);
