/* Diffs that a person can read: aligned on erased text, and shown with the real text. */
#pragma once

#include "reports/diff/listing.h"
#include "reports/diff/source_lines.h"
#include "reports/pen.h"

typedef enum {
    VIEW_SHAPE, /* registers and labels are erased */
    VIEW_FLOW,  /* likewise, and of only control flow, barriers and shared accesses */
    VIEW_EXACT, /* registers and labels count */
} DiffView;

enum {
    SIDE_BEFORE,
    SIDE_AFTER,
    SIDE_COUNT,
};

typedef struct {
    DiffView view;
    GPtrArray *lines[SIDE_COUNT]; /* Line, borrowed from the listings: those in this view */
    char *script;                 /* see align_sequences */
    unsigned removed;
    unsigned added;
} Diff;

Diff *diff_new(const Listing *before, const Listing *after, DiffView view);
void diff_free(Diff *diff);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Diff, diff_free)

typedef struct {
    const SourceLines *sources[SIDE_COUNT]; /* either may be null */
    unsigned context;
    unsigned line_limit; /* 0 is none */
} DiffLayout;

/* The changes as a unified diff, with the source line above the code that came from it. False if
 * the limit cut it short. */
bool diff_write(Pen *pen, const Diff *diff, const DiffLayout *layout);
