/* Instructions that wait for other lanes of the warp. From sm_70 on, the lanes of a member mask may
 * meet at different copies of an instruction, even in different calls (PTX ISA 9.7.9.6). */
#include <string.h>

#include "reference/emulator/machine.h"

static bool meets(const Strand *a, const Strand *b)
{
    if (b->state != STRAND_AT_COLLECTIVE || a->key != b->key)
        return false;
    return a->op == b->op ||
           (!(a->op->flags & FORM_WHOLE_WARP) && strcmp(a->op->opcode, b->op->opcode) == 0 &&
            a->op->source_count == b->op->source_count);
}

static void observe(Exec *x, void (*hook)(void *, Exec *))
{
    if (hook && !x->stopped)
        hook(x->machine->observer->context, x);
}

static void enter(Exec *x, const Strand *strand)
{
    exec_enter(x, strand);
    exec_bind(x);
}

/* The handler's op is one with every destination that any of them has. */
static const Strand *leader_of(const Strand *strands, uint32_t count)
{
    const Strand *leader = strands;
    for (uint32_t i = 1; i < count; i++) {
        if (strands[i].op->destination_count > leader->op->destination_count)
            leader = &strands[i];
    }
    return leader;
}

static Register *gather_sources(Exec *x, const Strand *strands, uint32_t count)
{
    const Op *op = strands[0].op;
    Register *sources = g_aligned_alloc0(op->source_count + 1u, sizeof *sources, alignof(Register));
    for (uint32_t i = 0; i < count; i++) {
        enter(x, &strands[i]);
        for (unsigned j = 0; j < op->source_count; j++)
            register_copy(x, &sources[j], x->s[j], op->sources[j].bits, x->mask);
    }
    return sources;
}

static void run_handler(Exec *x, const Strand *strands, uint32_t count, uint32_t lanes)
{
    Register *gathered = count > 1 ? gather_sources(x, strands, count) : nullptr;
    enter(x, leader_of(strands, count));
    x->mask = lanes;
    for (unsigned i = 0; gathered && i < x->op->source_count; i++)
        x->s[i] = &gathered[i];
    for (unsigned i = 0; i < x->op->destination_count; i++) {
        x->d[i] = &x->scratch[i];
        x->d[i]->taint = (Taint){};
        x->d[i]->partial = 0;
        x->d[i]->origin = x->op;
    }
    x->op->run(x);
    for (unsigned i = 0; i < x->op->destination_count; i++)
        x->scratch[i].taint |= taint_of(x->op->marks, lanes);
    g_aligned_free(gathered);
}

static void run_together(Exec *x, const Strand *strands, uint32_t count, uint32_t lanes)
{
    const Observer *observer = x->machine->observer;
    if (strands->op->flags & FORM_WHOLE_WARP && lanes != ALL_LANES) {
        exec_enter(x, strands);
        exec_fault(x, first_lane(lanes), "'%s' needs all 32 lanes of its warp, and has 0x%08x",
                   x->op->opcode, lanes);
    }
    for (uint32_t i = 0; observer && i < count; i++) {
        enter(x, &strands[i]);
        if (x->op->flags & FORM_ACCESSES_MEMORY)
            memory_resolve(x);
        observe(x, observer->before);
    }
    if (!x->stopped)
        run_handler(x, strands, count, lanes);
    for (uint32_t i = 0; i < count; i++) {
        Strand strand = strands[i];
        enter(x, &strand);
        for (unsigned j = 0; j < x->op->destination_count; j++)
            register_copy(x, x->d[j], &x->scratch[j], x->op->destinations[j].bits, x->mask);
        if (observer)
            observe(x, observer->after);
        strand.op = strand.op->next;
        strand.state = STRAND_READY;
        strand.key = 0;
        warp_add_strand(x->warp, strand);
    }
}

/* Runs the waiting strand's instruction if all its living members have come. */
static bool try_strand(Exec *x, Strand waiting)
{
    Warp *warp = x->warp;
    uint32_t lanes = 0, count = 0;
    for (uint32_t i = 0; i < warp->strand_count; i++)
        lanes |= meets(&waiting, &warp->strands[i]) ? warp->strands[i].lanes : 0;
    if (waiting.key & warp->alive & ~lanes)
        return false;
    Strand strands[WARP_LANES];
    for (uint32_t i = warp->strand_count; i-- > 0;) {
        if (meets(&waiting, &warp->strands[i]))
            strands[count++] = warp_take_strand(warp, i);
    }
    if (count > 0)
        run_together(x, strands, count, lanes);
    return true;
}

void collective_check_warp(Exec *x)
{
    for (uint32_t i = 0; i < x->warp->strand_count && !x->stopped;) {
        Strand strand = x->warp->strands[i];
        i = strand.state == STRAND_AT_COLLECTIVE && try_strand(x, strand) ? 0 : i + 1;
    }
}

void collective_arrive(Exec *x, Strand strand)
{
    const Op *op = strand.op;
    const Register *members = op->flags & FORM_WHOLE_WARP ? nullptr : x->s[op->source_count - 1];
    if (members && !exec_require(x, op->source_count - 1u, strand.lanes, "a member mask"))
        return;
    strand.state = STRAND_AT_COLLECTIVE;
    for (uint32_t rest = strand.lanes; rest; rest &= ~strand.lanes) {
        strand.lanes = members ? lanes_alike(members, 32, rest) : rest;
        strand.key = members ? members->u32[first_lane(rest)] : ALL_LANES;
        if (strand.lanes & ~strand.key) {
            exec_fault(x, first_lane(strand.lanes & ~strand.key),
                       "'%s' has the member mask 0x%08x, which leaves out its own lane", op->opcode,
                       strand.key);
            return;
        }
        warp_add_strand(x->warp, strand);
    }
    collective_check_warp(x);
}
