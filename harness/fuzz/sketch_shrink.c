/* The edits that make a sketch simpler. Each keeps the rules of sketch.h, because no rule depends
 * on the values that a node is given. */
#include "harness/fuzz/sketch.h"

unsigned sketch_weight(const void *program)
{
    const Sketch *sketch = program;
    unsigned weight = 0;
    for (const SketchNode *node = sketch->nodes; node < sketch->nodes + sketch->count; node++) {
        if (sketch_kind(node) == SKETCH_CONSTANT)
            weight += 2u + node->varied + (node->constant > 1);
        else if (sketch_kind(node) == SKETCH_INPUT)
            weight += 5;
        else
            weight += node->operation->flags & SKETCH_PLAIN ? 16 : 24;
        weight += 8u * node->call + node->checked + node->space + (node->mask > 0) +
                  (node->type.lanes > 1) + node->length / 4u;
    }
    return weight;
}

static void offer(GPtrArray *candidates, Sketch *edited)
{
    sketch_tidy(edited);
    g_ptr_array_add(candidates, g_memdup2(edited, sizeof *edited));
}

static void redirect(Sketch *sketch, unsigned from, unsigned to)
{
    for (SketchNode *node = sketch->nodes; node < sketch->nodes + sketch->count; node++) {
        for (unsigned a = 0; a < node->operation->arity; a++)
            node->args[a] = node->args[a] == from ? (uint8_t)to : node->args[a];
    }
}

static SketchNode constant_of(SketchType type, Wide value)
{
    return (SketchNode){sketch_operation("constant"), type,
                        .constant = value & sketch_mask(type.bits)};
}

/* Nothing may read it any more, but as a zero. */
static void erase(Sketch *sketch, unsigned index)
{
    SketchNode *node = &sketch->nodes[index];
    *node = constant_of(node->type.bits ? node->type : (SketchType){.bits = 1, .lanes = 1}, 0);
}

static void offer_node(const Sketch *sketch, unsigned index, SketchNode node, GPtrArray *candidates)
{
    Sketch edited = *sketch;
    edited.nodes[index] = node;
    offer(candidates, &edited);
}

static void offer_alone(const Sketch *sketch, unsigned index, GPtrArray *candidates)
{
    Sketch edited = *sketch;
    edited.count = index + 1;
    for (unsigned i = 0; i < index; i++) {
        if (sketch_kind(&edited.nodes[i]) == SKETCH_OUTPUT)
            erase(&edited, i);
    }
    if (edited.count + 2 > SKETCH_NODES)
        return;
    sketch_add_output(&edited, (uint8_t)index, 0);
    offer(candidates, &edited);
}

static bool is_region_edge(const SketchNode *node)
{
    return sketch_kind(node) >= SKETCH_IF && sketch_kind(node) <= SKETCH_END_LOOP &&
           sketch_kind(node) != SKETCH_COUNTER;
}

static void offer_ancestors(const Sketch *sketch, unsigned index, unsigned via, unsigned depth,
                            GPtrArray *candidates)
{
    const SketchNode *node = &sketch->nodes[via];
    for (unsigned a = 0; depth && !is_region_edge(node) && a < node->operation->arity; a++) {
        if (sketch_same_type(sketch_arg(sketch, node, a)->type, sketch->nodes[index].type)) {
            Sketch edited = *sketch;
            redirect(&edited, index, node->args[a]);
            erase(&edited, index);
            offer(candidates, &edited);
        }
        offer_ancestors(sketch, index, node->args[a], depth - 1, candidates);
    }
}

static void offer_leaves(const Sketch *sketch, unsigned index, GPtrArray *candidates)
{
    const SketchNode *node = &sketch->nodes[index];
    SketchType type = node->type;
    unsigned size = sketch_size(type), align = MIN(size & -size, 16);
    size_t first = !type.is_float    ? (size == 8 ? offsetof(FuzzInput, i64) : 0)
                   : type.lanes > 1  ? 0
                   : type.bits == 16 ? offsetof(FuzzInput, f16)
                   : type.bits == 32 ? offsetof(FuzzInput, f32)
                                     : offsetof(FuzzInput, f64);
    for (unsigned i = 0; i < 2 && !sketch_is_leaf(node); i++) {
        SketchNode input = {sketch_operation("input"), type, .align = (uint8_t)align,
                            .offset = (uint8_t)(first + i * size)};
        offer_node(sketch, index, input, candidates);
    }
    offer_node(sketch, index, constant_of(type, 0), candidates);
    if (!type.is_float)
        offer_node(sketch, index, constant_of(type, 1), candidates);
    if (node->varied)
        offer_node(sketch, index, constant_of(type, node->constant), candidates);
}

static void offer_unwrapped(const Sketch *sketch, unsigned begin, GPtrArray *candidates)
{
    unsigned end = sketch_region_end(sketch, begin);
    Sketch edited = *sketch;
    if (sketch_kind(&sketch->nodes[begin]) == SKETCH_LOOP)
        redirect(&edited, begin, sketch->nodes[begin].args[0]);
    if (sketch_kind(&sketch->nodes[begin + 1]) == SKETCH_COUNTER)
        erase(&edited, begin + 1);
    redirect(&edited, end, edited.nodes[end].args[0]);
    erase(&edited, begin);
    erase(&edited, end);
    offer(candidates, &edited);

    edited = *sketch;
    for (unsigned i = begin; i <= end; i++)
        erase(&edited, i);
    offer_leaves(&edited, end, candidates);
    edited.nodes[end] =
        (SketchNode){sketch_operation("input"), sketch->nodes[end].type, .align = 1};
    offer(candidates, &edited);
}

static void offer_plainer(const Sketch *sketch, unsigned index, GPtrArray *candidates)
{
    const SketchNode *node = &sketch->nodes[index];
    SketchNode plainer[] = {*node, *node, *node, *node, *node, *node, *node};
    plainer[0].call = node->call ? (uint8_t)(node->call - 1) : CALL_NONE;
    plainer[1].call = CALL_NONE;
    plainer[2].checked = false;
    plainer[3].checked = false;
    plainer[3].mask = 0;
    plainer[4].length = node->length > 8 ? (uint8_t)(node->length / 8 * 4) : node->length;
    if (sketch_kind(node) == SKETCH_ALIKE && !node->type.is_float)
        plainer[5].operation = sketch_operation(node->operation->arity > 1 ? "xor" : "not");
    if (sketch_kind(node) == SKETCH_ATOMIC)
        plainer[6].operation = sketch_operation("load");
    for (size_t i = 0; i < G_N_ELEMENTS(plainer); i++)
        offer_node(sketch, index, plainer[i], candidates);
}

static void offer_scalar(const Sketch *sketch, GPtrArray *candidates)
{
    Sketch edited = *sketch;
    for (unsigned i = 0; i < edited.count; i++) {
        SketchNode *node = &edited.nodes[i];
        if (sketch_kind(node) == SKETCH_REPACK)
            return;
        if (sketch_kind(node) >= SKETCH_EXTRACT && sketch_kind(node) <= SKETCH_REDUCE) {
            redirect(&edited, i, node->args[sketch_kind(node) == SKETCH_INSERT ? 2 : 0]);
            erase(&edited, i);
        }
        node->type.lanes = MIN(node->type.lanes, 1);
        node->varied = false;
    }
    offer(candidates, &edited);
}

void sketch_shrink(const void *program, GPtrArray *candidates)
{
    const Sketch *sketch = program;
    offer_scalar(sketch, candidates);
    for (unsigned i = 0, region_end = 0; i < sketch->count; i++) {
        const SketchNode *node = &sketch->nodes[i];
        if (sketch_kind(node) == SKETCH_IF || sketch_kind(node) == SKETCH_LOOP) {
            region_end = MAX(region_end, sketch_region_end(sketch, i));
            offer_unwrapped(sketch, i, candidates);
        }
        if (node->type.bits && i >= region_end && sketch_kind(node) != SKETCH_CONSTANT)
            offer_alone(sketch, i, candidates);
        if (is_region_edge(node))
            continue;
        offer_plainer(sketch, i, candidates);
        if (node->type.bits) {
            offer_ancestors(sketch, i, i, 2, candidates);
            offer_leaves(sketch, i, candidates);
        } else {
            Sketch edited = *sketch;
            erase(&edited, i);
            offer(candidates, &edited);
        }
    }
}
