/* LLVM 19 and later copy an aggregate with this loop, a byte at a time:
 *
 *     again: add.s64 from, source, i;  ld.u8 byte, [from];
 *            add.s64 to, target, i;    st.u8 [to], byte;
 *            add.s64 i, i, 1;  setp.lt.u64 more, i, size;  @more bra again;
 *
 * The interpreter does eight of its turns at once wherever nothing can tell the difference. */
#pragma once

#include "reference/emulator/machine.h"

/* The first `add` of such a loop that ends at `branch`, or null. The ops have slots and targets. */
const Op *copy_loop_find(const Function *function, const Op *branch);

/* Copies eight bytes, and returns the op that steps `i`. Null if this turn must run as written. */
const Op *copy_loop_run(Exec *x, const Op *loop);
