/* What the judge's benchmarks share: catalogue kernels, their builds, trials and bounds. Any
 * failure ends the program with status 2. */
#pragma once

#include "harness/judge/judge.h"
#include "harness/manifest/manifest.h"

typedef struct {
    Toolbox *toolbox;
    Builder *builder;
    GPtrArray *frontends; /* const Tool: those that compile CUDA */
    GPtrArray *manifests; /* Manifest: the correct kernels among those named */
} Laboratory;

/* Takes [-D NAME=VALUE]... [KERNEL...], after the program's own `options`. */
Laboratory laboratory_open(int argc, char **argv, const GOptionEntry *options);
void laboratory_close(Laboratory *laboratory);

/* One build of one kernel, ready to emulate. */
typedef struct {
    Build *build;
    EmuProgram *program;
} Specimen;

/* null if this front end cannot build the kernel. A null `opt` asks for the donor. */
Specimen *specimen_new(const Laboratory *laboratory, const Manifest *manifest, const Tool *frontend,
                       const char *opt, FpMode fp);
void specimen_free(Specimen *specimen);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Specimen, specimen_free)

Trial *trial_for_seed(const Manifest *manifest, uint64_t seed);
Bounds *bounds_from(const Specimen *donor, const Trial *trial, FpMode fp, unsigned threads);

extern const char *const fp_names[FP_FAST + 1];

/* Of this process and its finished children. */
double cpu_seconds(void);
