/* Where toolchains may be. A survey only reads folders: it starts no program. */
#pragma once

#include <glib.h>

#include "toolchains/tool.h"

#define PLACES_RESTRICTION "DIFFKERN_TOOLCHAINS"

typedef struct {
    const char *origin; /* why it is searched: "$CUDA_HOME", "installed" */
    char *path;
    bool exists;
    bool expected; /* the user named it, so that its absence is a problem */
} Place;

typedef struct {
    ToolKind kind;
    bool is_library;
    char *path; /* with links resolved, if they lead anywhere; for TOOL_CUDA, the toolkit */
    const Place *place;
    /* Set by toolbox_from_survey: at most one of these. */
    const Tool *tool;
    char *rejection;
} Candidate;

typedef struct {
    GPtrArray *places;     /* Place */
    GPtrArray *candidates; /* Candidate, each file once, in order of precedence */
} Survey;

Survey *survey_new(void);
void survey_free(Survey *survey);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Survey, survey_free)

/* Searches the usual places, or those of $DIFFKERN_TOOLCHAINS. */
Survey *survey_machine(void);

/* Searches a path that the user named: a tool, a toolkit, an SDK or a Python package. */
void survey_add_path(Survey *survey, const char *origin, const char *path);

/* What is wrong with a place ("$CUDA_HOME names '/opt/cuda ', which does not exist"), or null. */
char *place_problem(const Place *place);

/* The paths under `folder` that match a shell pattern, in version order. */
GStrv places_glob(const char *folder, const char *pattern);

/* A toolkit's folder of headers and its libdevice, or null. */
char *places_cuda_include(const char *toolkit);
char *places_libdevice(const char *toolkit);

/* `name` within the folder of installed toolchains; null gives that folder. */
char *places_installed_path(const char *name);

/* The paths that `toolchain add` has registered. */
GStrv places_added(void);
bool places_set_added(const char *path, bool added, GError **error);

/* Waits for the lock of this name in the folder of installed toolchains. Closing the descriptor
 * releases it. Returns -1 on failure. */
int places_lock(const char *name, GError **error);
