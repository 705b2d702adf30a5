/* Inside the builder: what the code for each compiler shares. Others use toolchains/build.h. */
#pragma once

#include <glib.h>

#include "toolchains/build.h"
#include "toolchains/target.h"

/* `format` gives the detail, and is null with VERDICT_PASS. */
Build *build_new(Verdict verdict, const char *format, ...) G_GNUC_PRINTF(2, 3);
void build_fail(Build *build, Verdict verdict, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* Takes `output`. */
void build_set_output(Build *build, GBytes *output);

/* A compiler that writes to standard output may follow that with a make rule of this name. The
 * cache entry then also depends on the files of the rule. */
#define INVOCATION_HEADER_RULE "diffkern-headers"

/* One run of a compiler, from standard input to standard output. */
typedef struct {
    const Tool *tool;
    Target target;
    GPtrArray *argv;    /* the program and its arguments, or a worker's role and arguments */
    GPtrArray *options; /* the request to a worker; null runs a program */
    GBytes *input;
    char *directory;  /* null is the root, where no #include finds anything by accident */
    Hash reads;       /* of the files that it reads, apart from the tool itself */
    bool uncacheable; /* `reads` may be incomplete */
    bool one_shot;    /* its worker can serve no other request */
} Invocation;

Invocation invocation_init(const Tool *tool, Target target, bool in_worker);
void invocation_clear(Invocation *invocation);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Invocation, invocation_clear)

/* Appends copies of null-terminated words, or one formatted word. */
void words_add(GPtrArray *words, ...) G_GNUC_NULL_TERMINATED;
void words_add_printf(GPtrArray *words, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Runs the compiler, or finds in the cache what it did. A crash or hang must happen twice. */
Build *builder_run(Builder *builder, const Invocation *invocation, GError **error);

/* includes_hash for a source that reaches only `folders`, which hold none of the user's files and
 * so are read once in the builder's life. */
Hash builder_hash_fixed_headers(Builder *builder, const Source *source, const GPtrArray *folders,
                                bool *computed);
