/* Shrinking a failing kernel in memory: its launch, its code and its inputs. A candidate counts
 * only if it fails as the original does, is right under the good toolchain, and is clean in the
 * emulator. Any number of reductions may run at once, on one Builder and one Gpu. */
#pragma once

#include "harness/engine/engine.h"

/* Everything is borrowed. The code is reduced in the language it is given in, so an assembler's
 * failure should come as PTX. */
typedef struct {
    const Source *source; /* needs none of the user's headers; see source_flatten */
    /* Only its launches, inputs and tolerances are used: what a candidate should give comes from
     * emulating the good front end's unoptimised build, or the PTX itself. */
    const Trial *trial;
    Axes bad; /* a cell that fails */
    /* A cell that passes. All null is none, which will do for PTX and for a compiler's crash. */
    Axes good;
    const char *checker; /* the clang that checks CUDA source for undefined behaviour, if `good`
                            and `bad` have none; may be null */
} ReduceCase;

typedef struct {
    const char *stage;   /* "launch", "code", "C-Vise", "inputs" */
    unsigned size;       /* as in Reduction */
    unsigned candidates; /* tried so far */
    /* Of the latest candidate. */
    unsigned latest_size;
    const char *refusal; /* null if it counts */
} ReduceProgress;

/* All zero, apart from `engine`, is the quickest way: the reducer's own passes alone. */
typedef struct {
    /* Its builder should be uncached. `jobs` candidates are tried at a time. */
    EngineOptions engine;
    const Toolbox *toolbox; /* if not null, C-Vise or llvm-reduce follows, where it is installed */
    bool external_only;     /* leaves the code to C-Vise or llvm-reduce, even if it is PTX */
    unsigned limit_ms;      /* then the best so far is the result; 0 is no limit */
    void (*on_progress)(const ReduceProgress *progress, void *observer); /* may be null */
    void *observer;
} ReduceOptions;

typedef struct {
    Source *source;
    Trial *trial;       /* with the right outputs, unless the kernel only needs building */
    CellRecord *cell;   /* how the bad cell fails now */
    Mismatch *mismatch; /* may be null */
    /* Instructions of PTX, or lines of source. */
    unsigned size;
    unsigned original_size;
    /* PTX only: the opcodes that are not loads, stores or addressing, in order (strings). */
    GPtrArray *operations;
    unsigned candidates;
    bool cut_short; /* by Ctrl-C, the time limit, or an error that `note` gives */
    char *note;     /* what could not be done, such as a missing C-Vise; may be null */
} Reduction;

/* Fails with DK_ERROR_INPUT, and the reason, if the original itself does not count. */
Reduction *reduce(const ReduceCase *original, const ReduceOptions *options, GError **error);
void reduction_free(Reduction *reduction);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Reduction, reduction_free)

/* The result as a kernel folder that `diffkern run` takes, for folder_write. */
GHashTable *reduction_files(const Reduction *reduction, const char *name);

/* "kernel.cu", "kernel.ll" or "kernel.ptx": where those files have the code. */
const char *reduction_file_name(const Reduction *reduction);

/* `diffkern worker check FOLDER FILE`: the test that C-Vise and llvm-reduce run. */
int reduce_check_main(char **args);
