/* SASS for people to read. */
#pragma once

#include "toolchains/build.h"

/* build_disassemble, with source lines where they can be had. `ptx` (may be null) and `axes` are
 * what made the cubin. It is assembled again with its line information, and that listing is used
 * only if every instruction is the same. */
char *sass_list(Builder *builder, GBytes *cubin, GBytes *ptx, const Axes *axes, GError **error);
