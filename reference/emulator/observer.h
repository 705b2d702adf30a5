/* Watching a run, instruction by instruction. An observed run is unchecked, makes one pass, and
 * gives the same results as any other. Hooks of different blocks may run on different threads. */
#pragma once

#include "reference/emulator/emulator.h"
#include "reference/emulator/handler.h"

/* Where a generic address points. */
typedef struct {
    /* PTX_GLOBAL (constant memory too), PTX_SHARED, PTX_LOCAL (the parameters of calls too) or
     * PTX_PARAM (the kernel's); PTX_GENERIC if it points nowhere. */
    PtxSpace space;
    /* PTX_GLOBAL only: the buffer's index, or a higher number for a module's variable. */
    uint32_t region;
    /* Within that region, the block's shared memory, the lane's stack or the parameters. */
    uint64_t offset;
    /* Of the same. A stack grows, so this is its size now. */
    uint64_t size_bytes;
} Place;

Place memory_place(const Exec *x, uint64_t address);

/* A stretch of every active lane's stack. */
typedef struct {
    uint32_t offset;
    uint32_t size_bytes;
} StackSpan;

/* Reads and writes 1, 2, 4 or 8 aligned bytes of a lane's stack, with no checks. */
uint64_t stack_peek(const Exec *x, uint32_t lane, uint32_t offset, unsigned size_bytes);
void stack_poke(Exec *x, uint32_t lane, uint32_t offset, unsigned size_bytes, uint64_t bits);

/* Arguments and results are in the caller's part of the stack, even if they were registers. */
typedef struct {
    const char *name;
    bool is_defined; /* false if the module only declares it */
    uint32_t argument_count;
    const StackSpan *arguments;
    StackSpan result; /* of size 0 if there is none */
} ObservedCall;

/* What an observer can do without at one op. */
typedef enum {
    SKIP_BEFORE = 1 << 0,
    SKIP_AFTER = 1 << 1,
    SKIP_ADDRESS = 1 << 2,
} ObserverSkip;

/* Any hook may be null, and may end the run with exec_fault or exec_unsupported. */
typedef struct {
    void *context;
    /* Before each launch, and after it if it reached its end. */
    void (*launch)(void *context, const Step *step);
    void (*launched)(void *context, const Step *step);
    /* Around every op with an active lane, but for control ops. In both,
     * x->s and x->d are the real registers, so a source may have changed by `after`. For an op with
     * an address, x->address is resolved in both. An op's registers are op->sources and
     * op->destinations: slot_index numbers them within their bank. */
    void (*before)(void *context, Exec *x);
    void (*after)(void *context, Exec *x);
    /* ObserverSkips by Op.site, which the hooks may add as they learn. They are only advice, and
     * this may not be null. */
    const uint8_t *skips;
    /* In place of the ops of a copy loop: the active lanes have copied aligned bytes to x->address.
     */
    void (*moved)(void *context, Exec *x, const uint64_t *from, unsigned size_bytes);
    /* True means that the hook has supplied the result, and the function is not entered. */
    bool (*call)(void *context, Exec *x, const ObservedCall *call);
    /* Some lanes are back from a function that was entered, and have their result. */
    void (*returned)(void *context, Exec *x, const ObservedCall *call);
    /* The active lanes copy an argument into a callee, or its result back. */
    void (*copy)(void *context, Exec *x, uint32_t to_offset, StackSpan from);
    /* Frees what the hooks left in one of the places below, when its owner ends. */
    void (*release)(void *context, void *state);
} Observer;

/* A pointer for the observer's own use, null at first, in the block, warp and call under way. */
void **observer_block_state(const Exec *x);
void **observer_warp_state(const Exec *x);
void **observer_frame_state(const Exec *x);

/* The block's linear index in the grid, and the warp's in the block. */
uint64_t observer_block_index(const Exec *x);

/* The size of BANK_FRAME in the call under way. */
uint32_t observer_register_count(const Exec *x);

/* The number of ops in the program: Op.site is below it. */
uint32_t emu_program_site_count(const EmuProgram *program);

/* Appends "kernel.ptx:41 (kernel.cu:12)". */
void emu_describe_site(const EmuProgram *program, uint32_t site, GString *text);

/* The same for the op under way, naming the user's line if it is in a header's function. */
void exec_describe_site(const Exec *x, GString *text);

Outcome *emu_observe(const EmuProgram *program, const Workload *workload, GHashTable *symbols,
                     const EmuOptions *options, const Observer *observer);
