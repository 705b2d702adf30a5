/* The stacks of a warp's lanes. They are interleaved by words, so that lanes which use the same
 * offset, as they nearly always do, move their values with vector instructions. */
#pragma once

#include "reference/emulator/machine.h"
#include "reference/emulator/simd.h"

/* Makes [start, end) exist, and uninitialised in `lanes`. False, with the run ended, if it cannot.
 */
bool stack_reserve(Exec *x, uint32_t lanes, uint64_t start, uint64_t end);

/* Aligned accesses of up to 8 bytes, within what has been reserved. */
Datum stack_get(const Exec *x, uint32_t lane, uint32_t offset, unsigned size_bytes);
void stack_put(Exec *x, uint32_t lane, uint32_t offset, unsigned size_bytes, Datum datum);

/* Copies whole words in the active lanes. */
void stack_copy(Exec *x, uint32_t to_offset, StackSpan from);

ALWAYS_INLINE void stack_read(const Exec *x, uint32_t lanes, uint32_t offset, unsigned size_bytes,
                              Register *to)
{
    const StackWord *low = &x->warp->stack[offset / WORD_BYTES];
    const StackWord *high = low + (size_bytes > WORD_BYTES);
    if (x->checked) {
        Taint taint = low->taint | high->taint;
        if (taint_suspect(taint) & lanes) {
            FOR_LANES (lane, lanes)
                register_put(to, lane, 8 * size_bytes, stack_get(x, lane, offset, size_bytes));
            return;
        }
        to->taint = taint_merge(to->taint, taint, lanes);
    }
    uint32_t shift = offset % WORD_BYTES * 8, bits = (uint32_t)low_bits(8 * size_bytes);
    if (size_bytes > WORD_BYTES)
        BLEND64(to->u64, lanes, low->bits[lane] | (uint64_t)high->bits[lane] << 32);
    else
        BLEND32(to->u32, lanes, low->bits[lane] >> shift & bits);
}

ALWAYS_INLINE void stack_write(Exec *x, uint32_t lanes, uint32_t offset, unsigned size_bytes,
                               const Register *from)
{
    StackWord *low = &x->warp->stack[offset / WORD_BYTES];
    StackWord *high = low + (size_bytes > WORD_BYTES);
    if (size_bytes < WORD_BYTES || (x->checked && taint_suspect(from->taint) & lanes)) {
        FOR_LANES (lane, lanes)
            stack_put(x, lane, offset, size_bytes, register_get(from, lane, 8 * size_bytes));
        return;
    }
    if (x->checked) {
        low->taint = taint_merge(low->taint, from->taint, lanes);
        high->taint = taint_merge(high->taint, from->taint, lanes);
    }
    if (size_bytes == WORD_BYTES) {
        BLEND32(low->bits, lanes, from->u32[lane]);
        return;
    }
    BLEND32(low->bits, lanes, (uint32_t)from->u64[lane]);
    BLEND32(high->bits, lanes, (uint32_t)(from->u64[lane] >> 32));
}
