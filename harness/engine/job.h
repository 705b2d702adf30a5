/* A job: one kernel for the engine to build and launch. A manifest is one source of jobs; a
 * bundle, a stored finding and the fuzzer are others. Immutable once built. */
#pragma once

#include "harness/manifest/manifest.h"

typedef struct Job Job;

struct Job {
    const char *name; /* interned */
    char *selector;   /* the shell words that make `diffkern run` select it again */
    const Source *source;
    Hash identity;      /* of all that decides its inputs and expected outputs */
    bool has_reference; /* in C, so that the host CPU matters */
    unsigned step_count;

    /* Both are called from many threads. check_signature may be null. */
    Trial *(*make_trial)(const Job *job, const TrialRequest *request, GError **error);
    bool (*check_signature)(const Job *job, const Build *build, GError **error);

    /* If not null, no compiler runs: this maps a build's key to a serialised Build. Borrowed. */
    GHashTable *prebuilt;

    /* If not null, the serialised bounds of its one trial, so that no donor is needed. Borrowed. */
    GBytes *bounds;

    void *data;
    GDestroyNotify free_data;
};

/* Takes `manifest`. */
Job *job_from_manifest(Manifest *manifest, const char *selector);

/* Takes `source`. Every seed and host CPU gets the one serialised `trial`. */
Job *job_from_trial(const char *name, const char *selector, Source *source, GBytes *trial,
                    GError **error);

void job_free(Job *job);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Job, job_free)

/* A stored trial, cut to its first `step_count` steps (0 is all). Nothing says what a part of the
 * steps should give, so a cut trial is judged against the unoptimised build. */
Trial *job_restore_trial(GBytes *stored, unsigned step_count, GError **error);

/* Whether the job's language and manifest allow this front end. */
bool job_takes_frontend(const Job *job, const char *frontend);

/* A hash of the flattened source that does not depend on where its files lie. */
Hash job_source_fingerprint(const Job *job);
