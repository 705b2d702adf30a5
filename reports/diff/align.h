/* Aligning two sequences. */
#pragma once

#include <glib.h>
#include <stdint.h>

/* An edit script: '=' steps over an element of both, '-' one of `a` and '+' one of `b`. In each
 * change the '-' come first. It is the shortest, unless that would take thousands of edits. */
char *align_sequences(const uint64_t *a, int a_length, const uint64_t *b, int b_length);
