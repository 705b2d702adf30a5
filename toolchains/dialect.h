/* Spellings that nvcc takes and clang does not. */
#pragma once

#include <glib.h>

/* `text` as clang needs it, on the same lines; null if it needs no change. A NUL follows both. */
GBytes *dialect_for_clang(GBytes *text);
