/* What one thread of the fuzzer does with a batch of programs. */
#pragma once

#include "harness/fuzz/casebook.h"
#include "harness/fuzz/fuzzer.h"

/* What all threads share. */
typedef struct {
    const FuzzOptions *options;
    Casebook book;
    Slots cpu;
    gint64 end_us; /* when the time that was asked for is up; 0 is never */
    GMutex lock;   /* guards the result's tally and notes, and what follows */
    FuzzResult *result;
    bool has_sample;
    GHashTable *met; /* the members of the options' `avoid` that some program has used */
} Screen;

/* Whether the program is worth trying under any setting. */
bool screen_wants(Screen *screen, const Rig *rig, const Subject *subject);

/* Tries the subjects, then reduces and files those that fail. */
bool screen_batch(Screen *screen, const Rig *rig, const GPtrArray *subjects, GError **error);

/* Adds to the notes, of which only the first few are kept. */
void screen_note(Screen *screen, const char *format, ...) G_GNUC_PRINTF(2, 3);
