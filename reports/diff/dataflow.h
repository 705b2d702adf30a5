/* The changes that erasing registers hides. */
#pragma once

#include "reports/diff/listing.h"

/* `script` aligns all lines of the listings by shape. In the result, which the caller frees, a kept
 * line has become a change if its operands come from other operations. */
char *dataflow_refine(const Listing *before, const Listing *after, const char *script);
