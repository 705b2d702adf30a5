/* Bisecting a finding: over its tool's releases, over LLVM's passes, and over ptxas's levels. */
#pragma once

#include "harness/hunt/releases.h"
#include "toolchains/install.h"

/* A generous count of one bisection's experiments, which share the risk of a missed failure. */
enum {
    BISECTION_EXPERIMENTS = 40
};

typedef struct {
    Axis axis; /* of the tool */
    ToolKind kind;
    GArray *releases;
    Verdicts verdicts;
    unsigned launches; /* of each experiment */
    double confidence;
    Attempt confirmation;
    bool is_unproven; /* the finding's blame is unknown */

    /* For LLVM. `pass_number` counts from 1; it is 0 if the required passes alone go wrong, and -1
     * if passes were not bisected. */
    int pass_number;
    char *pass;               /* as LLVM names the execution: "InstCombinePass on k" */
    const char *listing_kind; /* "ll", or "ptx" for a pass that leaves the IR as it is */
    char *before;
    char *after;

    const char *lowest_ptxas_opt; /* for ptxas; else null */
} Bisection;

void bisection_clear(Bisection *bisection);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Bisection, bisection_clear)

/* Sets the axis and kind of the tool that the finding blames, or says why there is none. */
bool bisection_choose_tool(Bisection *bisection, const FindingRecord *finding, GError **error);

/* With an `installer`, it fetches the releases that narrow the answer. */
bool bisection_run(Bisection *bisection, Hunt *hunt, Installer *installer, GError **error);

/* Finds the first pass execution that makes the failing cell go wrong. */
bool bisection_find_pass(Bisection *bisection, Hunt *hunt, GError **error);

/* The result in sentences. */
char *bisection_describe(const Bisection *bisection);

/* "llvm@14.0.6" or "ptxas@12.4.131", for the release at `index`; null for -1. */
char *bisection_label(const Bisection *bisection, int index);
