/* Reducing a generated program through its generator's own edits, which keep it well defined. */
#pragma once

#include "harness/fuzz/batch.h"
#include "harness/fuzz/causes.h"

typedef struct {
    const Axes *setting;
    Verdict verdict;
    Stage stage;
    /* If not null, a setting that must stay right, so that the program cannot drift to one about
     * which the emulator alone is wrong. */
    const Axes *witness;
} Symptom;

/* Replaces `subject` with the lightest program found, by the deadline, that has the symptom.
 * If it comes upon an exemplar of `causes`, it counts that as a repeat, and `subject` becomes null.
 */
bool shrink_subject(const Rig *rig, const Symptom *symptom, Causes *causes, gint64 deadline_us,
                    Subject **subject, GError **error);

/* The program as an Exemplar's text. */
char *shrink_text(const Rig *rig, const void *program);
