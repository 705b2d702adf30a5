/* What the fuzzer asks of a generator of programs.
 *
 * A program is one kernel, `name(const u32 *in, u32 *out)`, launched as FUZZ_BLOCKS blocks of
 * FUZZ_BLOCK_THREADS threads. Thread t of the grid may read the FuzzInput at `in` + t, and may
 * write the FUZZ_OUTPUT_WORDS words at `out` + t * FUZZ_OUTPUT_WORDS, which start as zero. Both
 * are aligned to 16 bytes. For any inputs, a program ends, has no race or undefined behaviour, and
 * has one right value for every output bit, so it must not store a NaN's payload. */
#pragma once

#include "harness/fuzz/inputs.h"
#include "harness/fuzz/traits.h"
#include "toolchains/source.h"

enum {
    /* Programs whose numbers have the same quotient by this share a mix of instructions. */
    FUZZ_MIX_PROGRAMS = 16,
};

/* Each generator has its own type of program, which is immutable once made. All functions but
 * `open` and `close` are called from many threads. */
typedef struct {
    const char *name; /* "ptx": the start of its findings' names */
    Language language;
    const char *passes; /* as in Source */
    /* Reduced programs have one cause if they share a single telling family, and not only if they
     * share most: avoiding that family would remove both. */
    bool joins_on_one_family;

    /* Makes the `context` of the other functions, for a target such as "sm_90". Both may be null.
     */
    void *(*open)(const char *arch);
    void (*close)(void *context);

    /* A pure function of the target, seed and number. The fuzzer steers away from known causes by
     * dropping programs, so this and `describe` must cost far less than compiling does. */
    void *(*generate)(const void *context, uint64_t seed, uint64_t number);
    GDestroyNotify free_program;

    /* A module is one preamble and any number of kernels. `name` must be part of any other name
     * that a kernel adds to the module. */
    void (*print_preamble)(const void *context, GString *text);
    void (*print_kernel)(const void *program, const char *name, GString *text);

    /* Writes the right outputs of all threads to `out`, which is zeroed. If null, the language is
     * PTX and the emulator says what is right. */
    void (*expect)(const void *program, const FuzzInput *in, uint32_t *out);

    /* Adds the program's operations, but for the loads and stores of its inputs and outputs. */
    void (*describe)(const void *program, FuzzTraits *traits);

    /* Appends new programs that are one edit simpler, without dead code, and as well defined as any
     * other. The fuzzer tries the lightest first, many to a module, and keeps the lightest that
     * still fails. Bold edits pay: keep one value and what it needs; put an input, a constant or an
     * operand in a value's place; drop a guard, a loop or a branch. */
    void (*shrink)(const void *program, GPtrArray *candidates);

    /* What shrinking lowers. A candidate that weighs no less than its parent is dropped. */
    unsigned (*weight)(const void *program);
} FuzzGenerator;

extern const FuzzGenerator fuzz_ptx_generator;
extern const FuzzGenerator fuzz_cuda_generator;
extern const FuzzGenerator fuzz_ir_generator; /* for the back end alone */
extern const FuzzGenerator fuzz_optimised_ir_generator;
