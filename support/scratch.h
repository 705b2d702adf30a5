/* Temporary folders that go when diffkern does, even under `kill -9`. */
#pragma once

#include "support/process.h"

typedef struct {
    char *path; /* in $TMPDIR, for this user alone */
    Child guard;
    int guard_fd;
} Scratch;

Scratch *scratch_new(GError **error);

/* Removes the folder and all in it. */
void scratch_free(Scratch *scratch);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Scratch, scratch_free)
