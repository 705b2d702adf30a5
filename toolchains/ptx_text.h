/* The little that building needs to read or change in PTX, without parsing it. Text is followed by
 * a NUL, both ways. */
#pragma once

#include <glib.h>

/* The `.version`, as 80 for 8.0; 0 if there is none. */
unsigned ptx_text_version(GBytes *ptx);

/* The arch of `.target`, such as "sm_80"; null if there is none. The caller frees it. */
char *ptx_text_target(GBytes *ptx);

GBytes *ptx_text_with_version(GBytes *ptx, unsigned version);

/* `ptx` with a `.version` of at most `max_version` (0 is no limit), for an older ptxas or driver.
 * Compilers state their newest version whatever the code uses. If the assembler refuses the lowered
 * text, the pair is unsupported. */
GBytes *ptx_text_lower_version(GBytes *ptx, unsigned max_version);

/* Takes from a front end's output what depends on folders, or on what else its process compiled,
 * and the debug sections and target that would stop ptxas optimising. Line information stays. */
GBytes *ptx_text_normalise(GBytes *ptx);

/* `ptx` with empty lines in place of its line information, and no debug sections or target. That
 * changes no code, and assemblers are spared it: ptxas 12.0 crashes on some that later compilers
 * write, and none optimises a debug build. */
GBytes *ptx_text_without_lines(GBytes *ptx);

/* The names of the kernels. */
GPtrArray *ptx_text_entries(GBytes *ptx);

/* A function that is called, but that neither the text nor the driver defines; or null. */
char *ptx_text_undefined_function(GBytes *ptx);
