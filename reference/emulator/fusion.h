/* Which products ptxas may merge with a later instruction, and so leave unrounded. */
#pragma once

#include "reference/ptx/ptx.h"

/* The set of those mul statements (PtxStatement). It errs towards including one. */
GHashTable *fusion_find(const PtxModule *module);
