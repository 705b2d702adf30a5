/* The PTX emulator's interface. It shares no code with any compiler, and never guesses. */
#pragma once

#include <glib.h>
#include <stdint.h>

#include "support/workload.h"

/* A parsed and decoded module. Any number of threads may run it at once. */
typedef struct EmuProgram EmuProgram;

/* Fails on malformed PTX, with `file_name`:line:column. An instruction that the emulator lacks is
 * no failure here: it makes only the runs that reach it VERDICT_UNSUPPORTED. */
EmuProgram *emu_program_new(const char *text, size_t size_bytes, const char *file_name,
                            GError **error);
void emu_program_free(EmuProgram *program);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(EmuProgram, emu_program_free)

/* The host's vector instruction sets, weakest first, of which it has the first emu_isa_count. A
 * program starts with the last of those, and must not be running when it is given another. */
extern const char *const emu_isa_names[];
unsigned emu_isa_count(void);
void emu_program_use_isa(EmuProgram *program, unsigned isa);

/* All zero gives the defaults. */
typedef struct {
    bool unchecked;       /* no race or uninitialised-value checks, and no Outcome.flags */
    unsigned threads;     /* host threads; 0 is 1. Results never depend on it */
    uint64_t seed;        /* of the schedule */
    uint64_t step_budget; /* warp instructions a block before VERDICT_HANG; 0 is the default */
    /* Running out of time says nothing about the kernel, so it gives VERDICT_NOT_RUN, as Ctrl-C
     * does. 0 is no deadline. */
    unsigned timeout_ms;
} EmuOptions;

/* Runs every step. `symbols` is as for step_symbol. Never returns null. */
Outcome *emu_run(const EmuProgram *program, const Workload *workload, GHashTable *symbols,
                 const EmuOptions *options);
