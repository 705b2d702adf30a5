/* From the kernels named on a command line to their manifests. */
#pragma once

#include <glib.h>

/* The paths of the manifests that `words` select, each once. A word is a manifest, a folder with
 * one (or with folders that have one), a catalogue name, or a PCRE2 pattern over whole names. No
 * words select the catalogue without kernels/known. A word that selects nothing is an error. */
GPtrArray *catalogue_select(const char *const *words, GError **error);
