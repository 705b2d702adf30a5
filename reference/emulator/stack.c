#include "reference/emulator/stack.h"

#include <string.h>

static bool grow(Exec *x, uint32_t words)
{
    Warp *warp = x->warp;
    uint32_t capacity = MAX(words, MIN(2 * warp->stack_capacity, STACK_LIMIT_BYTES / WORD_BYTES));
    if (!exec_allocate(x, (capacity - warp->stack_capacity) * sizeof(StackWord)))
        return false;
    StackWord *stack = g_aligned_alloc(capacity, sizeof *stack, alignof(StackWord));
    if (warp->stack_words > 0)
        memcpy(stack, warp->stack, warp->stack_words * sizeof *stack);
    g_aligned_free(warp->stack);
    warp->stack = stack;
    warp->stack_capacity = capacity;
    return true;
}

bool stack_reserve(Exec *x, uint32_t lanes, uint64_t start, uint64_t end)
{
    Warp *warp = x->warp;
    if (end > STACK_LIMIT_BYTES) {
        exec_fault(x, first_lane(lanes), "a stack overflow: a thread has at most 512 KiB");
        return false;
    }
    uint32_t words = (uint32_t)((end + WORD_BYTES - 1) / WORD_BYTES);
    if (words > warp->stack_capacity && !grow(x, words))
        return false;
    for (; warp->stack_words < words; warp->stack_words++)
        memset(&warp->stack[warp->stack_words], 0, offsetof(StackWord, suspect_bits));
    for (uint64_t i = start / WORD_BYTES; x->checked && i < words; i++) {
        StackWord *word = &warp->stack[i];
        word->taint = taint_merge(word->taint, taint_of(MARK_UNDEFINED, ALL_LANES), lanes);
        word->partial &= ~lanes;
        word->origin = nullptr;
    }
    return true;
}

static uint32_t suspect_in(const StackWord *word, uint32_t lane)
{
    if (!(taint_suspect(word->taint) >> lane & 1))
        return 0;
    return word->partial >> lane & 1 ? word->suspect_bits[lane] : UINT32_MAX;
}

Datum stack_get(const Exec *x, uint32_t lane, uint32_t offset, unsigned size_bytes)
{
    const StackWord *word = &x->warp->stack[offset / WORD_BYTES];
    Datum datum = {.origin = x->op};
    unsigned shift = offset % WORD_BYTES * 8;
    for (unsigned done = 0; done < 8 * size_bytes; done += 32, word++) {
        uint64_t suspect = (suspect_in(word, lane) >> shift) & low_bits(8 * size_bytes);
        datum.bits |= ((word->bits[lane] >> shift) & low_bits(8 * size_bytes)) << done;
        datum.suspect_bits |= suspect << done;
        datum.marks |=
            taint_marks(word->taint, lane) & (suspect ? MARK_ALL : ~(unsigned)MARK_SUSPECT);
        if (suspect && word->origin)
            datum.origin = word->origin;
    }
    return datum;
}

void stack_put(Exec *x, uint32_t lane, uint32_t offset, unsigned size_bytes, Datum datum)
{
    StackWord *word = &x->warp->stack[offset / WORD_BYTES];
    unsigned shift = offset % WORD_BYTES * 8;
    uint32_t covered = (uint32_t)(low_bits(8 * size_bytes) << shift);
    for (unsigned done = 0; done < 8 * size_bytes; done += 32, word++) {
        word->bits[lane] =
            (word->bits[lane] & ~covered) | ((uint32_t)(datum.bits >> done << shift) & covered);
        if (!x->checked)
            continue;
        uint32_t fresh = (uint32_t)(datum.suspect_bits >> done << shift) & covered;
        uint32_t kept = suspect_in(word, lane) & ~covered;
        unsigned old = covered == UINT32_MAX ? 0 : taint_marks(word->taint, lane);
        unsigned marks = (fresh ? datum.marks : datum.marks & ~(unsigned)MARK_SUSPECT) |
                         (kept ? old : old & ~(unsigned)MARK_SUSPECT);
        word->taint = taint_merge(word->taint, taint_of(marks, ALL_LANES), 1u << lane);
        word->suspect_bits[lane] = fresh | kept;
        word->partial |= 1u << lane;
        if (fresh)
            word->origin = datum.origin;
    }
}

VECTOR_FUNCTION(bool, copy_words, (Exec * x, StackWord *to, const StackWord *from, uint32_t count),
                (x, to, from, count))
{
    for (; count > 0; count--, to++, from++) {
        BLEND32(to->bits, x->mask, from->bits[lane]);
        to->taint = taint_merge(to->taint, from->taint, x->mask);
        if (taint_suspect(from->taint) & x->mask) {
            to->origin = from->origin;
            to->partial = (to->partial & ~x->mask) | (from->partial & x->mask);
            FOR_LANES (lane, from->partial & x->mask)
                to->suspect_bits[lane] = from->suspect_bits[lane];
        }
    }
    return true;
}

void stack_copy(Exec *x, uint32_t to_offset, StackSpan from)
{
    const Observer *observer = x->machine->observer;
    StackWord *stack = x->warp->stack;
    if (from.size_bytes == 0)
        return;
    copy_words(x, &stack[to_offset / WORD_BYTES], &stack[from.offset / WORD_BYTES],
               (from.size_bytes + WORD_BYTES - 1) / WORD_BYTES);
    if (observer && observer->copy)
        observer->copy(observer->context, x, to_offset, from);
}

uint64_t stack_peek(const Exec *x, uint32_t lane, uint32_t offset, unsigned size_bytes)
{
    return stack_get(x, lane, offset, size_bytes).bits;
}

void stack_poke(Exec *x, uint32_t lane, uint32_t offset, unsigned size_bytes, uint64_t bits)
{
    stack_put(x, lane, offset, size_bytes, (Datum){.bits = bits});
}
