/* Undefined behaviour in LLVM IR, which has no sanitiser of its own. */
#pragma once

#include <glib.h>

/* IR text that traps when a scalar integer operation gives poison: a shift by too much, or a broken
 * promise of nsw, nuw, exact, disjoint or nneg. */
GBytes *ir_with_checks(GBytes *ir);

/* How often the text says undef or poison. */
unsigned ir_count_undefined(GBytes *ir);
