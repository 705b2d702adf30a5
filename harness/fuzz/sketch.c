/* What a sketch's generator, interpreter and printers must agree on. */
#include "harness/fuzz/sketch.h"

#include <math.h>
#include <string.h>

bool sketch_same_type(SketchType a, SketchType b)
{
    return a.is_float == b.is_float && a.bits == b.bits && a.lanes == b.lanes;
}

ValueType sketch_float_type(unsigned bits)
{
    return bits == 16 ? VALUE_F16 : bits == 32 ? VALUE_F32 : VALUE_F64;
}

SketchType sketch_container(SketchType type)
{
    type.bits = (uint8_t)(1u << g_bit_storage(MAX(type.bits, 8u) - 1));
    return type;
}

unsigned sketch_size(SketchType type)
{
    return sketch_container(type).bits / 8u * type.lanes;
}

bool sketch_is_leaf(const SketchNode *node)
{
    return sketch_kind(node) == SKETCH_CONSTANT || sketch_kind(node) == SKETCH_INPUT;
}

bool sketch_is_access(const SketchNode *node)
{
    return sketch_kind(node) >= SKETCH_LOAD && sketch_kind(node) <= SKETCH_FILL;
}

bool sketch_uses(const Sketch *sketch, SketchKind kind)
{
    for (unsigned i = 0; i < sketch->count; i++) {
        if (sketch_kind(&sketch->nodes[i]) == kind)
            return true;
    }
    return false;
}

Wide sketch_constant(const SketchNode *node, unsigned lane)
{
    unsigned bits = node->type.bits;
    if (!node->varied || lane == 0)
        return node->constant & sketch_mask(bits);
    Rng rng = {(uint64_t)node->constant * SKETCH_LANES + lane};
    return node->type.is_float ? fuzz_edge_float(&rng, sketch_float_type(bits))
                               : fuzz_edge_integer(&rng, MIN(bits, 64));
}

Wide sketch_guard(SketchGuard guard, unsigned bits, Wide value)
{
    switch (guard) {
    case GUARD_NONE:
        return value;
    case GUARD_COUNT:
        return value % bits;
    case GUARD_DIVISOR:
        return value ?: 1;
    case GUARD_SIGNED_DIVISOR:
        return value && value != sketch_mask(bits) ? value : 1;
    }
    g_assert_not_reached();
}

unsigned sketch_shuffle_source(const Sketch *sketch, const SketchNode *node, unsigned lane)
{
    unsigned choice = (unsigned)(node->constant >> 8 * lane) & 0xff;
    return choice % (2u * sketch_arg(sketch, node, 0)->type.lanes);
}

void sketch_range(unsigned float_bits, unsigned integer_bits, bool is_signed, uint64_t range[2])
{
    double top = ldexp(1, (int)integer_bits - is_signed);
    range[0] = value_from_double(sketch_float_type(float_bits), is_signed ? -top - 1 : -1);
    range[1] = value_from_double(sketch_float_type(float_bits), top);
}

unsigned sketch_access_size(const Sketch *sketch, const SketchNode *node)
{
    if (sketch_kind(node) == SKETCH_STORE)
        return sketch_size(sketch_arg(sketch, node, 1)->type);
    return node->type.bits ? sketch_size(node->type) : node->length;
}

unsigned sketch_scratch_size(const Sketch *sketch, SketchSpace space)
{
    unsigned size = 0;
    for (const SketchNode *node = sketch->nodes; node < sketch->nodes + sketch->count; node++) {
        if (!sketch_is_access(node) || node->space != space)
            continue;
        unsigned last = node->offset + (unsigned)node->mask * node->align;
        last = sketch_kind(node) == SKETCH_COPY ? MAX(last, (unsigned)node->constant) : last;
        size = MAX(size, last + sketch_access_size(sketch, node));
    }
    return (size + 15) / 16 * 16;
}

static int depth_change(const SketchNode *node)
{
    SketchKind kind = sketch_kind(node);
    return (kind == SKETCH_IF || kind == SKETCH_LOOP) -
           (kind == SKETCH_END_IF || kind == SKETCH_END_LOOP);
}

unsigned sketch_region_end(const Sketch *sketch, unsigned begin)
{
    unsigned end = begin;
    for (int depth = 1; depth;)
        depth += depth_change(&sketch->nodes[++end]);
    return end;
}

void sketch_add_output(Sketch *sketch, uint8_t value, unsigned word)
{
    SketchType type = sketch->nodes[value].type;
    if (type.is_float) {
        type.is_float = false;
        sketch->nodes[sketch->count] =
            (SketchNode){sketch_operation("bits"), type, .args = {value}};
        value = (uint8_t)sketch->count++;
    }
    sketch->nodes[sketch->count++] =
        (SketchNode){sketch_operation("output"), .args = {value}, .offset = (uint8_t)word};
}

static bool is_read(const Sketch *sketch, const bool *live, unsigned space)
{
    for (unsigned i = 0; i < sketch->count; i++) {
        const SketchNode *node = &sketch->nodes[i];
        if (live[i] && sketch_is_access(node) && node->space == space && node->type.bits)
            return true;
    }
    return false;
}

static bool is_needed(const Sketch *sketch, const bool *live, unsigned index)
{
    const SketchNode *node = &sketch->nodes[index];
    if (sketch_is_access(node) && sketch_kind(node) != SKETCH_LOAD)
        return is_read(sketch, live, node->space);
    if (depth_change(node) > 0)
        return memchr(live + index, true, sketch_region_end(sketch, index) - index + 1);
    return sketch_kind(node) == SKETCH_OUTPUT;
}

static void find_live(const Sketch *sketch, bool *live)
{
    bool seen[SKETCH_NODES] = {};
    for (bool changed = true; changed;) {
        changed = false;
        for (unsigned i = sketch->count; i-- > 0;) {
            const SketchNode *node = &sketch->nodes[i];
            if (seen[i] || !(live[i] || is_needed(sketch, live, i)))
                continue;
            changed = seen[i] = live[i] = true;
            for (unsigned a = 0; a < node->operation->arity; a++)
                live[node->args[a]] = true;
            if (depth_change(node) > 0)
                live[sketch_region_end(sketch, i)] = true;
        }
    }
}

void sketch_tidy(Sketch *sketch)
{
    bool live[SKETCH_NODES] = {};
    uint8_t moved[SKETCH_NODES] = {};
    find_live(sketch, live);
    Sketch tidy = {};
    for (int leaves = 1; leaves >= 0; leaves--) {
        for (unsigned i = 0; i < sketch->count; i++) {
            if (!live[i] || sketch_is_leaf(&sketch->nodes[i]) != leaves)
                continue;
            moved[i] = (uint8_t)tidy.count;
            SketchNode *node = &tidy.nodes[tidy.count++];
            *node = sketch->nodes[i];
            for (unsigned a = 0; a < node->operation->arity; a++)
                node->args[a] = moved[node->args[a]];
        }
    }
    *sketch = tidy;
}

static bool is_instruction(const SketchNode *node)
{
    return !sketch_is_leaf(node) && sketch_kind(node) != SKETCH_OUTPUT && depth_change(node) >= 0;
}

void sketch_describe(const void *program, FuzzTraits *traits)
{
    const Sketch *sketch = program;
    for (const SketchNode *node = sketch->nodes; node < sketch->nodes + sketch->count; node++) {
        const SketchOperation *operation = node->operation;
        if (!is_instruction(node))
            continue;
        /* An access is told by the type that it moves, not by that of its index. */
        unsigned telling = sketch_kind(node) == SKETCH_STORE;
        SketchType to = node->type;
        SketchType from = operation->arity ? sketch_arg(sketch, node, telling)->type : to;
        char spelling[64];
        g_snprintf(spelling, sizeof spelling, "%s %d %ux%u %d %ux%u", operation->name, to.is_float,
                   to.lanes, to.bits, from.is_float, from.lanes, from.bits);
        fuzz_traits_add(traits, (FuzzOperation){operation->family, operation->flags & SKETCH_PLAIN},
                        spelling);
        if (node->call)
            fuzz_traits_add(traits, (FuzzOperation){"call", false}, strchr(spelling, ' '));
        for (unsigned a = 0; a < operation->arity; a++) {
            if (sketch_kind(sketch_arg(sketch, node, a)) != SKETCH_INPUT)
                fuzz_traits_link(traits, sketch_arg(sketch, node, a)->operation->family,
                                 operation->family);
        }
    }
}
