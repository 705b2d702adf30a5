/* Building and running many programs as one module. */
#pragma once

#include "harness/engine/engine.h"
#include "harness/engine/slots.h"
#include "harness/fuzz/generator.h"
#include "harness/fuzz/pace.h"

/* One generator, and what its programs are tried with. All is borrowed, and threads share it. */
typedef struct {
    const FuzzGenerator *generator;
    void *context;
    GBytes *inputs;
    const EngineOptions *engine;
    GArray *settings; /* Axes, as of a cell */
    Pace *pace;       /* null gives ptxas the engine's limit */
} Rig;

/* The program as a kernel called `name`, with no preamble. */
char *rig_print(const Rig *rig, const void *program, const char *name);

/* A program under test. One thread at a time may use it. */
typedef struct {
    void *program;
    GDestroyNotify free_program;
    uint64_t number; /* that it, or the program it was shrunk from, was generated with */
    FuzzTraits traits;
    char *text; /* as last printed, for kernel `text_index` of a module; or null */
    unsigned text_index;
    /* subject_expect sets one of these. */
    GBytes *expected;
    char *flaw;
} Subject;

/* Takes `program`. */
Subject *subject_new(const Rig *rig, void *program, uint64_t number);
void subject_free(Subject *subject);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Subject, subject_free)

/* Finds the right outputs. False if the emulator cannot run the program cleanly. */
bool subject_expect(const Rig *rig, Subject *subject);

/* A module of this program alone, and its trial. The trial has `expected`, if that is set. */
Source *subject_source(const Rig *rig, Subject *subject);
Trial *subject_trial(const Rig *rig, const Subject *subject);

/* What became of one program under one setting. */
typedef struct {
    Verdict verdict; /* pass, until result_judge, only means that nothing went visibly wrong */
    Stage stage;
    char *detail;
    Outcome *outcome; /* as of the subject's trial; null unless it ran to its end */
} Result;

/* `count` results that are not-run, which the array owns. */
GArray *results_new(unsigned count);

/* Borrowed, or null. */
GBytes *result_output(const Result *result);

/* Holds the outputs, if there are any, against the right ones. With no right ones, the verdict
 * becomes not-run. */
void result_judge(const Rig *rig, Subject *subject, Result *result);

/* It says something against the setting: it is neither a pass nor not-run. */
bool result_is_failure(const Result *result);

typedef struct {
    const Rig *rig;
    const Axes *setting;
    Slots *cpu;         /* if not null, compilers and the emulator wait for a slot */
    Verdict sought;     /* unless pass, programs after the first that gets it may stay not-run */
    gint64 deadline_us; /* after which no failure of a module is narrowed; 0 is none */
} Batch;

bool deadline_has_passed(gint64 deadline_us);

/* Fills in one result for each subject. What fails for the whole module is narrowed to its
 * programs, and the others still get their results. */
bool batch_run(const Batch *batch, Subject *const *subjects, Result *results, unsigned count,
               GError **error);
