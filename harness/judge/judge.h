/* Judging one outcome. All functions are pure and thread-safe. */
#pragma once

#include <glib.h>

#include "harness/inputs/trial.h"
#include "reference/emulator/emulator.h"
#include "reports/record.h"
#include "support/axes.h"

/* What one unoptimised build, the donor, says of each output element: its value, and how far a
 * correct build may be from it in one fp mode. */
typedef struct Bounds Bounds;

/* Emulates the donor with shadow values. If it does not run to its end, the result is null, with
 * DK_ERROR_UNSUPPORTED and the reason. */
Bounds *bounds_derive(const EmuProgram *donor, GHashTable *symbols, const Trial *trial, FpMode fp,
                      const EmuOptions *options, GError **error);
void bounds_free(Bounds *bounds);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Bounds, bounds_free)

/* Whether the donor agrees with the trial's expected outputs, where it has any. */
bool bounds_agree_with_reference(const Bounds *bounds);

/* The stored form, for findings. Reading checks it against the trial. */
GBytes *bounds_serialise(const Bounds *bounds);
Bounds *bounds_deserialise(GBytes *bytes, const Trial *trial, GError **error);

typedef struct {
    /* Pass, mismatch, or unsupported when nothing is wrong but the bounds leave some elements
     * undecided. */
    Verdict verdict;
    char *detail;          /* "64 of 256 elements of out differ"; null for a plain pass */
    Mismatch *mismatch;    /* of the first wrong output */
    size_t undecided;      /* elements that were neither passed nor failed */
    bool loses_precision;  /* the kernel itself computes in less precision than its arguments */
    bool depends_on_order; /* some undecided elements depend on the order of atomics */
} Judgement;

void judgement_clear(Judgement *judgement);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Judgement, judgement_clear)

/* False when judge_outcome can decide without bounds: every output has a stated tolerance, or
 * equals its expected bits. An integer that differs needs them too: it may depend on a comparison
 * that rounding can flip, or on the order of atomics. */
bool judge_needs_bounds(const Trial *trial, const Outcome *outcome);

/* Against the expected outputs, and against the donor for an output that has none. `bounds` may be
 * null; floats that differ are then undecided, and integers are wrong unless the emulator flagged
 * them. */
Judgement judge_outcome(const Trial *trial, const Bounds *bounds, const Outcome *outcome);

/* Against the donor alone: do two builds agree with each other, whatever the reference says? */
Judgement judge_against_donor(const Trial *trial, const Bounds *bounds, const Outcome *outcome);

/* A GPU's outcome against the emulator's for the same PTX: bit for bit, on the elements that PTX
 * defines exactly. */
Judgement judge_against_emulator(const Trial *trial, const Outcome *emulated, const Outcome *gpu);

/* CELL_WRITES_NOTHING or CELL_WRITES_NANS if the outcome has no number to compare, else 0. */
unsigned judge_emptiness(const Trial *trial, const Outcome *outcome);

/* Whether the references of two trials, built for different host CPUs, differ by more than
 * rounding. */
bool judge_references_differ(const Trial *a, const Trial *b, const Bounds *bounds);
