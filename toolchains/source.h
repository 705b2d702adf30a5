/* A kernel's device source, with all that decides its meaning. Immutable once built. */
#pragma once

#include <glib.h>

enum {
    SOURCE_LIMIT_BYTES = 64 << 20
};

typedef enum {
    LANGUAGE_CUDA,
    LANGUAGE_IR, /* LLVM IR, as text or bitcode */
    LANGUAGE_PTX,
} Language;

typedef struct {
    Language language;
    char *path;   /* for messages and for #include "..."; it need not exist, and is never read */
    GBytes *text; /* what is compiled; a NUL follows it */
    /* Arrays of strings, never null. */
    GPtrArray *defines;      /* "NAME" or "NAME=VALUE" */
    GPtrArray *include_dirs; /* absolute */
    GPtrArray *entries;      /* as the user names them: "k", "ns::scan<float, 32>" */
    GPtrArray *frontends;    /* the families ("llvm") that can compile it; empty means any */
    char *passes;            /* an LLVM pipeline to run on IR, or null */
} Source;

/* Takes `bytes`, and returns the same content with a NUL after it. */
GBytes *bytes_terminated(GBytes *bytes);

/* Takes `text`. */
Source *source_new(Language language, const char *path, GBytes *text);

/* Whether source_load knows a language for this name. */
bool source_has_extension(const char *path);

/* Reads CUDA, or a .ll, .bc or .ptx file. */
Source *source_load(const char *path, GError **error);

/* A copy of `source` with other text. Takes `text`. */
Source *source_with_text(const Source *source, GBytes *text);

void source_free(Source *source);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Source, source_free)

/* A copy that needs none of the user's files: their headers are inlined, with #line marks, and
 * conditionals stay, so it builds under every front end and axis value. Starts no compiler. */
Source *source_flatten(const Source *source, GError **error);

/* The stored form, for findings and bundles. Reading checks it. */
GBytes *source_serialise(const Source *source);
Source *source_deserialise(GBytes *bytes, GError **error);
