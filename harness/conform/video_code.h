/* The manual's pseudocode for the scalar video instructions, as ordinary PTX. */
#pragma once

#include <glib.h>

/* What does the same as `instruction`, which has no guard and no ';'. Null if it is no scalar
 * video instruction. The caller frees it. */
char *video_code(const char *instruction);
