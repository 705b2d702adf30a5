/* kernel.yaml. A loaded manifest is immutable, and its functions are thread-safe. */
#pragma once

#include <glib.h>
#include <stdint.h>

#include "harness/inputs/trial.h"
#include "toolchains/build.h"

typedef struct Manifest Manifest;

typedef struct {
    const char *const *defines;      /* -D; one that names a param overrides it. May be null */
    const char *const *include_dirs; /* -I. May be null */
} ManifestOverrides;

/* Checks all that can be checked without a compiler. Errors start with file:line. */
Manifest *manifest_load(const char *path, const ManifestOverrides *overrides, GError **error);
void manifest_free(Manifest *manifest);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Manifest, manifest_free)

const char *manifest_name(const Manifest *manifest);
const Source *manifest_source(const Manifest *manifest);
unsigned manifest_step_count(const Manifest *manifest);

/* Stands for all that decides the launches, inputs and expected outputs, wherever the files are. */
Hash manifest_hash(const Manifest *manifest);

/* Whether a C reference gives any expected output, so that the host CPU matters to it. */
bool manifest_has_reference(const Manifest *manifest);

/* Whether each step's entry exists in a front end's build, and its arguments fit it. */
bool manifest_check_signature(const Manifest *manifest, const Build *build, GError **error);

typedef struct {
    uint64_t seed;
    const char *host_cpu; /* null is "baseline" */
    unsigned step_count;  /* stop after this many steps, to find where results part; 0 is all */
    unsigned timeout_ms;  /* of the reference */
} TrialRequest;

/* Generates the inputs and runs the reference. One that crashes or hangs is the trial's verdict;
 * one that does not compile is an error. */
Trial *manifest_trial(const Manifest *manifest, const TrialRequest *request, GError **error);
