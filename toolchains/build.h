/* Running compilers, through the build cache. Every function is thread-safe and blocks until its
 * build is done; the caller supplies the parallelism. A compiler's failure is a Build's verdict.
 * null and an error mean a fault of the environment, or DK_ERROR_INTERRUPTED. */
#pragma once

#include <glib.h>

#include "support/axes.h"
#include "support/hash.h"
#include "support/verdict.h"
#include "toolchains/source.h"
#include "toolchains/toolbox.h"

typedef struct {
    /* Pass, compiler-crash (it crashed or hung twice in a row), compile-error, unsupported, or
     * not-run (the machine stopped it: no memory, a limit, a signal from outside). */
    Verdict verdict;
    char *detail;        /* one line in the user's terms; null with VERDICT_PASS */
    char *log;           /* what the tool printed */
    char *command;       /* what was run, for people to read */
    GBytes *output;      /* PTX or IR (followed by a NUL), or a cubin; null unless it passed */
    Hash hash;           /* of `output` */
    GHashTable *symbols; /* front ends: each of Source.entries to its name in the PTX */
    bool cached;
} Build;

void build_free(Build *build);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Build, build_free)

/* The stored form, for the cache and bundles. Reading checks it. */
GBytes *build_serialise(const Build *build);
Build *build_deserialise(GBytes *bytes, GError **error);

typedef struct Builder Builder;

typedef struct {
    unsigned timeout_ms; /* of one compiler command; 0 is no deadline */
    bool uncached;       /* neither read nor write the cache: for throwaway programs */
    bool tries_once;     /* a crash or hang counts at once: for a caller that will narrow it */
    /* Saves up to a quarter of a small build's time. A compiler that reads memory it never wrote
     * may then act otherwise, so this is for a caller that confirms each failure without it. */
    bool large_pages;
} BuilderOptions;

/* Borrows `toolbox`. Freeing a builder ends the compiler workers that it keeps warm. */
Builder *builder_new(const Toolbox *toolbox, const BuilderOptions *options);
void builder_free(Builder *builder);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Builder, builder_free)

const Toolbox *builder_toolbox(const Builder *builder);

typedef struct {
    /* Uses frontend, opt, bounds, fp, host CPU and arch; null takes the axis's default. */
    Axes axes;
    Variant variant;
    bool emit_ir; /* LLVM only: the optimised IR, in place of PTX */
    /* LLVM only: more of its options, such as "-opt-bisect-limit=7". null-terminated, or null. */
    const char *const *llvm_options;
} FrontendRequest;

/* Source to PTX. PTX source needs no front end, and passes as it is. A request that the front end
 * cannot meet (the language, the arch, a variant) is VERDICT_UNSUPPORTED with the reason. */
Build *build_frontend(Builder *builder, const Source *source, const FrontendRequest *request,
                      GError **error);

/* PTX to a cubin, by the ptxas, ptxas opt and arch of `axes`. A PTX version or target that this
 * ptxas cannot take is VERDICT_UNSUPPORTED. */
Build *build_assemble(Builder *builder, GBytes *ptx, const Axes *axes, GError **error);

/* A cubin's SASS, by an nvdisasm that takes it; DK_ERROR_UNSUPPORTED if there is none. */
char *build_disassemble(Builder *builder, GBytes *cubin, GError **error);
