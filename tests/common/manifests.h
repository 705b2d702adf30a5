/* Manifests and trials for tests, in the scratch folder. */
#pragma once

#include "harness/manifest/manifest.h"
#include "tests/common/fixture.h"

/* Writes kernel.yaml: three lines that give source, entry `k` and a launch, and then `rest`. Also
 * writes an empty kernel.cu, unless there is one. */
Manifest *manifests_try(const char *rest, GError **error);

/* The trial for seed 1 of such a manifest, whose line 4 names `reference`, if that is not null. */
Trial *manifests_try_trial(const char *reference, const char *rest, GError **error);
Trial *manifests_trial(const char *reference, const char *rest);

const void *manifests_initial(const Trial *trial, unsigned buffer);
const Expected *manifests_output(const Trial *trial, unsigned output);
const void *manifests_expected(const Trial *trial, unsigned output);
