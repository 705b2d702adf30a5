/* micromamba and conda-forge. A session keeps its downloads in a folder of its own, so it shares
 * nothing with the user's environments or with another session. */
#pragma once

#include <glib.h>

typedef struct Conda Conda;

/* Fails if there is no micromamba. `folder` exists, and the caller removes it afterwards. */
Conda *conda_new(const char *folder, GError **error);
void conda_free(Conda *conda);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Conda, conda_free)

/* $MAMBA_EXE, the one on PATH or the one in ~/.local/bin; null if there is none. */
char *conda_find_program(void);

/* A package is pinned as "SUBDIR/FILE#SHA256", which names no server. */
typedef struct {
    char *name;
    char *version;
    char *build;
    char *pin;
} CondaPackage;

/* The CondaPackages whose names match a shell pattern. Finding none is no error. */
GPtrArray *conda_search(Conda *conda, const char *pattern, GError **error);

/* Makes an environment from match specs. DK_ERROR_UNSUPPORTED means that they have no solution. */
bool conda_create(Conda *conda, const char *prefix, char *const *specs, bool with_dependencies,
                  GError **error);

/* Makes an environment of exactly these packages, and checks their hashes. */
bool conda_create_pinned(Conda *conda, const char *prefix, char *const *pins, GError **error);

bool conda_is_pin(const char *text);

/* The pins of all that is in an environment, sorted. */
GStrv conda_read_pins(const char *prefix);

/* Thread-safe. */
size_t conda_downloaded_bytes(const Conda *conda);
