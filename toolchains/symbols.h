/* From the names that users give kernels to their symbols in PTX, without a demangler. A plain or
 * qualified name is looked up among the entries. For anything else, such as a template instance,
 * the compiler is given a probe that instantiates it and leaves "<SYMBOLS_PROBE>N = symbol;" on a
 * line of its output, where N counts the probes. */
#pragma once

#include <glib.h>

#include "toolchains/build.h"

#define SYMBOLS_PROBE "__diffkern_entry_"

bool symbols_need_probe(const char *entry);

/* Fills build->symbols and takes the probes out of its PTX, or fails the build. */
void symbols_resolve(Build *build, const Source *source);
