/* Which bits of a lanewise result are undefined or racy. Compilers leave such bits beside good ones
 * (padding, half-built vectors, speculated operands), so they are followed one by one. */
#include <string.h>

#include "reference/emulator/machine.h"

enum {
    TRIED_SOURCE_LIMIT = 4
};

static uint64_t value_in(const Register *reg, unsigned width, uint32_t lane)
{
    return width > 32 ? reg->u64[lane] : reg->u32[lane];
}

static Datum source_in(const Exec *x, unsigned index, uint32_t lane)
{
    return register_get(x->s[index], lane, x->op->sources[index].bits);
}

static void set_suspect_bits(Register *reg, uint32_t lane, uint64_t bits)
{
    reg->suspect_bits[lane] = bits;
    reg->terms[lane] = 0;
    reg->partial |= 1u << lane;
    if (!bits)
        reg->taint &= ~taint_of(MARK_SUSPECT, 1u << lane);
}

/* A value gets its term when one is first asked for, which changes nothing else about it. */
static uint32_t term_of(Exec *x, unsigned index, uint32_t lane)
{
    Register *source = (Register *)x->s[index];
    if (!(source->partial >> lane & 1))
        set_suspect_bits(source, lane, UINT64_MAX);
    while (!source->terms[lane])
        source->terms[lane] = ++x->warp->last_term;
    return source->terms[lane];
}

void taint_pass_term(Exec *x, unsigned source, uint32_t lane)
{
    x->d[0]->terms[lane] = term_of(x, source, lane);
}

/* (a + u) - u is known, whatever u is. CUB makes an exclusive scan of an inclusive one so, in
 * threads whose own input was never written. */
static void follow_terms(Exec *x, uint32_t lanes)
{
    bool subtracts = x->op->flags & FORM_SUBTRACTS;
    FOR_LANES (lane, lanes) {
        bool first = source_in(x, 0, lane).suspect_bits;
        bool second = x->op->source_count > 1 && source_in(x, 1, lane).suspect_bits;
        if (!second)
            taint_pass_term(x, 0, lane);
        else if (!first && !subtracts)
            taint_pass_term(x, 1, lane);
        else if (first && subtracts && term_of(x, 0, lane) == term_of(x, 1, lane))
            set_suspect_bits(x->d[0], lane, 0);
    }
}

static void follow_selection(Exec *x, uint32_t lanes)
{
    FOR_LANES (lane, lanes) {
        Datum a = source_in(x, 0, lane), b = source_in(x, 1, lane), choice = source_in(x, 2, lane);
        Datum result = choice.bits ? a : b;
        if (choice.suspect_bits) {
            set_suspect_bits(x->d[0], lane, (a.bits ^ b.bits) | a.suspect_bits | b.suspect_bits);
            continue;
        }
        result.bits = value_in(x->d[0], x->op->destinations[0].bits, lane);
        result.marks |= choice.marks;
        register_put(x->d[0], lane, x->op->destinations[0].bits, result);
        if (result.suspect_bits)
            taint_pass_term(x, !choice.bits, lane);
    }
}

static bool has_two_halves(PtxType type)
{
    return type == PTX_U16X2 || type == PTX_S16X2 || type == PTX_F16X2 || type == PTX_BF16X2;
}

static void follow_carries(Exec *x, uint32_t lanes)
{
    FOR_LANES (lane, lanes) {
        uint64_t bits = 0;
        for (unsigned i = 0; i < x->op->source_count; i++)
            bits |= source_in(x, i, lane).suspect_bits;
        uint64_t above = 0 - bits;
        if (has_two_halves(x->op->type[0]))
            above = (above & 0xffff) | (0 - (bits & 0xffff0000));
        set_suspect_bits(x->d[0], lane, bits | above);
    }
}

/* Bit 0 and bit 1 say whether the low and the high half of a packed result are suspect. */
static unsigned suspect_halves(const Exec *x, uint32_t lane)
{
    const Op *op = x->op;
    unsigned halves = 0;
    for (unsigned i = 0; i < op->source_count; i++) {
        uint64_t bits = source_in(x, i, lane).suspect_bits;
        if (op->type[1] == PTX_F32) /* cvt puts its first source in the high half */
            halves |= bits ? 2u >> i : 0;
        else if (op->sources[i].bits == 32)
            halves |= (bits & 0xffff ? 1u : 0) | (bits >> 16 ? 2u : 0);
        else
            halves |= bits ? 3 : 0;
    }
    return halves;
}

/* LLVM leaves one half undefined wherever it needs only the other. setp has a result for each. */
static void follow_halves(Exec *x, uint32_t lanes)
{
    const Op *op = x->op;
    FOR_LANES (lane, lanes) {
        unsigned halves = suspect_halves(x, lane);
        for (unsigned i = 0; i < op->destination_count; i++) {
            unsigned width = op->destinations[i].bits;
            uint64_t low = (UINT64_C(1) << width / 2) - 1;
            uint64_t bits = (halves & 1 ? low : 0) | (halves & 2 ? low << width / 2 : 0);
            set_suspect_bits(x->d[i], lane, width == 1 ? halves >> i & 1 : bits);
        }
    }
}

static void force_suspect_bits(const Exec *x, unsigned index, uint32_t lanes, bool ones,
                               Register *to)
{
    unsigned width = x->op->sources[index].bits;
    memcpy(to->u64, x->s[index]->u64, sizeof to->u64);
    FOR_LANES (lane, lanes) {
        Datum datum = source_in(x, index, lane);
        uint64_t bits = ones ? datum.bits | datum.suspect_bits : datum.bits & ~datum.suspect_bits;
        register_put(to, lane, width, (Datum){.bits = bits});
    }
}

/* A result bit depends on one bit of each source, so it is enough to try each suspect source with
 * its suspect bits all clear and all set. */
static void follow_bits(Exec *x, uint32_t lanes)
{
    const Op *op = x->op;
    unsigned tried[TRIED_SOURCE_LIMIT], count = 0;
    for (unsigned i = 0; i < op->source_count; i++) {
        uint32_t suspect = taint_suspect(x->s[i]->taint) & lanes;
        if (suspect && (op->sources[i].steers || count == TRIED_SOURCE_LIMIT)) {
            FOR_LANES (lane, suspect)
                lanes &= ~((uint32_t)(source_in(x, i, lane).suspect_bits != 0) << lane);
        } else if (suspect) {
            tried[count++] = i;
        }
    }
    Exec trial = {.op = op, .mask = x->mask, .isa = x->isa};
    Register forced[TRIED_SOURCE_LIMIT] = {};
    uint64_t changed[OP_MAX_DESTINATIONS][WARP_LANES] = {};
    memcpy(trial.s, x->s, sizeof trial.s);
    for (unsigned i = 0; i < op->destination_count; i++)
        trial.d[i] = &trial.scratch[i];
    for (unsigned pattern = 0; pattern < 1u << count; pattern++) {
        for (unsigned i = 0; i < count; i++) {
            force_suspect_bits(x, tried[i], lanes, pattern >> i & 1, &forced[i]);
            trial.s[tried[i]] = &forced[i];
        }
        op->run(&trial);
        for (unsigned i = 0; i < op->destination_count; i++) {
            unsigned width = op->destinations[i].bits;
            FOR_LANES (lane, lanes)
                changed[i][lane] |=
                    value_in(trial.d[i], width, lane) ^ value_in(x->d[i], width, lane);
        }
    }
    for (unsigned i = 0; i < op->destination_count; i++) {
        FOR_LANES (lane, lanes)
            set_suspect_bits(x->d[i], lane, changed[i][lane]);
    }
}

/* The lanes in which a bit that the op reads is suspect. */
static uint32_t suspect_lanes(const Exec *x, unsigned index)
{
    const Register *source = x->s[index];
    uint32_t lanes = taint_suspect(source->taint) & x->mask;
    FOR_LANES (lane, lanes & source->partial)
        lanes &= ~((uint32_t)(source_in(x, index, lane).suspect_bits == 0) << lane);
    return lanes;
}

void taint_run_lanewise(Exec *x)
{
    const Op *op = x->op;
    const Op *origin = op;
    Taint taint = {};
    uint32_t inherited = 0;
    for (unsigned i = 0; i < op->source_count; i++) {
        uint32_t lanes = suspect_lanes(x, i);
        taint |= x->s[i]->taint & ~taint_of(MARK_SUSPECT, ~lanes);
        origin = lanes && !inherited ? x->s[i]->origin : origin;
        inherited |= lanes;
    }
    x->raised = taint_of(op->marks, ALL_LANES);
    op->run(x);
    for (unsigned i = 0; i < op->destination_count; i++) {
        x->d[i]->taint = taint | x->raised;
        x->d[i]->partial = 0;
        x->d[i]->origin = origin;
    }
    inherited &= ~taint_suspect(x->raised);
    if (inherited && op->flags & FORM_SELECTS)
        follow_selection(x, inherited);
    else if (inherited && op->flags & FORM_BITWISE)
        follow_bits(x, inherited);
    else if (inherited && op->flags & FORM_CARRIES_UP)
        follow_carries(x, inherited);
    if (op->flags & (FORM_SUMS | FORM_SUBTRACTS))
        follow_terms(x, inherited);
    else if (inherited && (has_two_halves(op->type[0]) || has_two_halves(op->type[1])))
        follow_halves(x, inherited);
}
