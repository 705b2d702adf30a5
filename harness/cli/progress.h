/* Progress on standard error: one line that is rewritten on a terminal, a line now and then in a
 * log. */
#pragma once

#include "harness/engine/journal.h"

/* All zero to start. */
typedef struct {
    gint64 shown_us;
    bool line_is_open;
} ProgressLine;

/* A ProgressFunc, with a ProgressLine as its context. */
void progress_show(const Progress *progress, void *line);

/* Likewise, for a line of any text. */
void progress_show_text(ProgressLine *line, const char *text);

/* Wipes the line from a terminal. */
void progress_clear(ProgressLine *line);
