/* Finding out what a candidate is and can do, by asking it. Nothing here knows a list of releases,
 * so one that is newer than diffkern is probed like any other. */
#pragma once

#include <glib.h>

#include "toolchains/places.h"
#include "toolchains/tool.h"

typedef struct {
    /* Exactly one of these is set. The tool has no name yet. */
    Tool *tool;
    char *rejection;
    bool is_transient; /* the rejection says nothing lasting: a deadline, or Ctrl-C */
    GPtrArray *files;  /* the paths whose change would change the answer */
} Probe;

/* Thread-safe. Runs and loads the candidate in child processes only. */
void probe_candidate(const Candidate *candidate, Probe *probe);
void probe_clear(Probe *probe);

/* A script runs a compiler that diffkern cannot see, and so cannot watch for changes. */
bool probe_is_script(const char *path);

/* `diffkern worker probe KIND LIBRARY [BUILTINS]`: prints what a library says of itself. */
int probe_worker_main(char **args);
