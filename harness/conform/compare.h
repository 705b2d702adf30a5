/* Running a probe in the emulator, and comparing answers with that one. */
#pragma once

#include "harness/conform/probe.h"

typedef struct {
    /* VERDICT_MISMATCH if its own ways of running the probe disagree. */
    Verdict verdict;
    char *detail;
    GBytes *answer; /* of the checked run */
    GBytes *flags;  /* ElementFlag, for each eight bytes of it */
} Emulation;

/* Runs it with checks, and then without on each instruction set that this CPU has. */
void emulation_init(Emulation *emulation, const Sample *sample, unsigned sm);
void emulation_clear(Emulation *emulation);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Emulation, emulation_clear)

/* From best to worst. Only a result that the emulator marks as a choice may differ at all. */
typedef enum {
    MATCH_EXACT,
    MATCH_BUT_NANS,
    MATCH_WITHIN_BOUND,
    MATCH_NONE,
} Match;

/* Appends the first `examples` results that do not match, a line each, if `text` is not null. */
Match compare_answer(const Sample *sample, const Emulation *emulation, GBytes *answer,
                     const char *label, unsigned examples, GString *text);

/* A hash that ignores the payloads of the NaNs that are a choice. */
uint32_t compare_digest(const Sample *sample, const Emulation *emulation, GBytes *answer);
