/* PtxSketches that are one edit simpler. Inputs weigh less than constants and plain operations less
 * than others, so that programs with one cause tend to shrink to the same few instructions. */
#include <string.h>

#include "harness/fuzz/inputs.h"
#include "harness/fuzz/ptx_sketch.h"

enum {
    WEIGHT_TRANSFER = 1,
    WEIGHT_CONSTANT = 2,
    WEIGHT_GUARD = 8,
    WEIGHT_RESIZE = 12,
    WEIGHT_PLAIN = 16,
    WEIGHT_FEATURED = 32,
};

unsigned ptx_sketch_weight(const PtxSketch *sketch)
{
    unsigned weight = 0;
    for (const Node *node = sketch->nodes; node < sketch->nodes + sketch->node_count; node++) {
        const Opcode *opcode = node->opcode;
        if (!opcode->operation.family) {
            weight += WEIGHT_TRANSFER;
            continue;
        }
        weight += g_str_equal(opcode->operation.family, "cvt") ? WEIGHT_RESIZE
                  : opcode->operation.is_plain                 ? WEIGHT_PLAIN
                                                               : WEIGHT_FEATURED;
        weight += node->guard ? WEIGHT_GUARD : 0;
        for (unsigned i = 0; i < opcode->source_count; i++)
            weight += node->sources[i].reg ? 0 : WEIGHT_CONSTANT;
    }
    return weight;
}

typedef struct {
    const PtxSketch *parent;
    unsigned parent_weight;
    GPtrArray *candidates;
    PtxSketch draft;
} Shrinker;

/* A fresh copy of the parent to edit. Returns its node `index`. */
static Node *begin(Shrinker *shrinker, unsigned index)
{
    ptx_sketch_copy(&shrinker->draft, shrinker->parent);
    return &shrinker->draft.nodes[index];
}

static void propose(Shrinker *shrinker)
{
    PtxSketch *draft = &shrinker->draft;
    ptx_sketch_prune(draft);
    if (draft->node_count && ptx_sketch_weight(draft) < shrinker->parent_weight &&
        ptx_sketch_is_valid(draft))
        g_ptr_array_add(shrinker->candidates, ptx_sketch_freeze(draft));
}

static void remove_outputs(PtxSketch *draft, const Node *spared)
{
    for (unsigned i = draft->node_count; i-- > 0;)
        if (draft->nodes[i].opcode->role == ROLE_OUTPUT && &draft->nodes[i] != spared)
            ptx_sketch_remove(draft, i);
}

static void propose_output(Shrinker *shrinker, unsigned index, uint8_t reg)
{
    PtxSketch *draft = &shrinker->draft;
    Node output = {.opcode =
                       opcodes_find(draft->opcodes, "output.b%u", ptx_sketch_width(draft, reg)),
                   .sources = {{.reg = reg}}};
    ptx_sketch_insert(draft, index + 1, output);
    remove_outputs(draft, &draft->nodes[index + 1]);
    propose(shrinker);
}

/* Makes `reg`, as it is after node `index`, the only output. A GPU keeps 16 bits in a register of
 * 32, and a wrong upper half shows in many readers; widening stands for them all. */
static void keep_value(Shrinker *shrinker, unsigned index, uint8_t reg)
{
    PtxSketch *draft = &shrinker->draft;
    begin(shrinker, index);
    propose_output(shrinker, index, reg);
    for (const char *sign = "su"; *sign && ptx_sketch_width(draft, reg) == 16; sign++) {
        begin(shrinker, index);
        uint8_t wide = ptx_sketch_add_register(draft, PTX_B32);
        Node widen = {.opcode = opcodes_find(draft->opcodes, "cvt.%c32.%c16", *sign, *sign),
                      .destinations = {wide},
                      .sources = {{.reg = reg}}};
        ptx_sketch_insert(draft, index + 1, widen);
        propose_output(shrinker, index + 1, wide);
    }
}

/* An input of the type that the sketch does not load yet, if there is one. */
static Node unused_input(const PtxSketch *sketch, PtxType type)
{
    unsigned width = type_width(type), size_bytes = width == 1 ? 4 : width / 8;
    bool is_float = ptx_types[type].is_float;
    size_t start = width == 16   ? (is_float ? offsetof(FuzzInput, f16) : offsetof(FuzzInput, i16))
                   : width == 64 ? (is_float ? offsetof(FuzzInput, f64) : offsetof(FuzzInput, i64))
                                 : (is_float ? offsetof(FuzzInput, f32) : offsetof(FuzzInput, i32));
    Node input = {.opcode = opcodes_find(sketch->opcodes, "input.b%u", width)};
    for (size_t step = 0; step < sizeof(FuzzInput); step += size_bytes) {
        input.sources[0].bits = (start + step) % sizeof(FuzzInput);
        bool is_used = false;
        for (const Node *node = sketch->nodes; node < sketch->nodes + sketch->node_count; node++)
            is_used |= node->opcode->role == ROLE_INPUT && node->opcode->source_count &&
                       node->sources[0].bits == input.sources[0].bits;
        if (!is_used)
            break;
    }
    return input;
}

/* Drops node `index`, and has later nodes read `value` for `reg`. */
static void substitute(Shrinker *shrinker, unsigned index, uint8_t reg, Operand value)
{
    PtxSketch *draft = &shrinker->draft;
    begin(shrinker, index);
    ptx_sketch_remove(draft, index);
    for (Node *node = draft->nodes + index; node < draft->nodes + draft->node_count; node++) {
        node->guard = node->guard == reg ? value.reg : node->guard;
        for (unsigned i = 0; i < node->opcode->source_count; i++)
            if (node->sources[i].reg == reg)
                node->sources[i] = value;
    }
    propose(shrinker);
}

/* Has node `index` give `reg` by a plain opcode of its first sources. */
static void simplify_opcode(Shrinker *shrinker, unsigned index, uint8_t reg)
{
    static const char *const stems[] = {"mov.b", "add.u", "and.b"};
    for (size_t i = 0; i < G_N_ELEMENTS(stems); i++) {
        Node *node = begin(shrinker, index);
        node->opcode = opcodes_find(shrinker->parent->opcodes, "%s%u", stems[i],
                                    ptx_sketch_width(shrinker->parent, reg));
        node->destinations[0] = reg;
        if (node->opcode)
            propose(shrinker);
    }
}

static void replace_result(Shrinker *shrinker, unsigned index, unsigned which)
{
    const PtxSketch *parent = shrinker->parent;
    const Node *node = &parent->nodes[index];
    uint8_t reg = node->destinations[which];
    PtxType type = node->opcode->destinations[which];
    for (unsigned i = 0; i < node->opcode->source_count; i++)
        if (type_width(node->opcode->sources[i].type) == type_width(type))
            substitute(shrinker, index, reg, node->sources[i]);
    const uint64_t constants[] = {0, 1, UINT64_MAX};
    for (size_t i = 0; i < G_N_ELEMENTS(constants); i++)
        substitute(shrinker, index, reg, (Operand){.bits = constants[i]});
    if (!node->opcode->operation.is_plain)
        simplify_opcode(shrinker, index, reg);
}

/* Puts new inputs in the place of one source, or of all the registers among several. */
static void replace_sources(Shrinker *shrinker, unsigned index, unsigned first, unsigned count)
{
    PtxSketch *draft = &shrinker->draft;
    const Opcode *opcode = begin(shrinker, index)->opcode;
    for (unsigned i = first; i < first + count; i++) {
        PtxType type = opcode->sources[i].type;
        if (opcode->sources[i].is_constant || (count > 1 && !draft->nodes[index].sources[i].reg))
            continue;
        Node input = unused_input(draft, type);
        input.destinations[0] = ptx_sketch_add_register(draft, width_type(type_width(type)));
        draft->nodes[index].sources[i] = (Operand){.reg = input.destinations[0]};
        ptx_sketch_insert(draft, index++, input);
    }
    propose(shrinker);
}

static void edit_operation(Shrinker *shrinker, unsigned index)
{
    const Node *node = &shrinker->parent->nodes[index];
    const Opcode *opcode = node->opcode;
    for (unsigned i = 0; i < opcode->destination_count; i++) {
        keep_value(shrinker, index, node->destinations[i]);
        replace_result(shrinker, index, i);
        /* All its readers get the same input, which replacing sources one by one cannot do. */
        Node *place = begin(shrinker, index);
        *place = unused_input(shrinker->parent, opcode->destinations[i]);
        place->destinations[0] = node->destinations[i];
        propose(shrinker);
    }
    for (unsigned i = 0; i < opcode->source_count; i++)
        replace_sources(shrinker, index, i, 1);
    if (opcode->source_count > 1)
        replace_sources(shrinker, index, 0, opcode->source_count);
    if (!node->guard)
        return;
    begin(shrinker, index);
    for (Node *other = shrinker->draft.nodes;
         other < shrinker->draft.nodes + shrinker->draft.node_count; other++)
        other->guard = other->guard == node->guard ? NO_REGISTER : other->guard;
    propose(shrinker);
    begin(shrinker, index)->guard = NO_REGISTER;
    propose(shrinker);
}

/* Runs the arms of the region once each, whatever its condition. */
static void flatten_region(Shrinker *shrinker, unsigned index)
{
    PtxSketch *draft = &shrinker->draft;
    Node *opener = begin(shrinker, index);
    unsigned end = ptx_sketch_region_end(draft, index);
    ptx_sketch_remove(draft, end);
    for (unsigned i = index + 1; i < end; i++) {
        if (node_opens_region(&draft->nodes[i])) {
            i = ptx_sketch_region_end(draft, i);
        } else if (draft->nodes[i].opcode->role == ROLE_ELSE) {
            ptx_sketch_remove(draft, i);
            break;
        }
    }
    if (opener->opcode->role == ROLE_LOOP)
        *opener = (Node){.opcode = opcodes_find(draft->opcodes, "mov.b32"),
                         .destinations = {opener->destinations[0]}};
    else
        ptx_sketch_remove(draft, index);
    propose(shrinker);
}

/* What a region writes is worth seeing after it, too. */
static void keep_region_values(Shrinker *shrinker, unsigned index)
{
    unsigned end = ptx_sketch_region_end(shrinker->parent, index);
    for (unsigned i = index + 1; i < end; i++)
        if (shrinker->parent->nodes[i].opcode->destination_count)
            keep_value(shrinker, end, shrinker->parent->nodes[i].destinations[0]);
}

void ptx_sketch_shrink(const PtxSketch *sketch, GPtrArray *candidates)
{
    g_autofree Shrinker *shrinker = g_new(Shrinker, 1);
    shrinker->parent = sketch;
    shrinker->parent_weight = ptx_sketch_weight(sketch);
    shrinker->candidates = candidates;
    for (unsigned i = 0; i < sketch->node_count; i++) {
        const Node *node = &sketch->nodes[i];
        if (node_opens_region(node)) {
            flatten_region(shrinker, i);
            keep_region_values(shrinker, i);
            replace_sources(shrinker, i, 0, 1);
        } else if (node->opcode->role == ROLE_OUTPUT) {
            remove_outputs(&shrinker->draft, begin(shrinker, i));
            propose(shrinker);
        } else if (node->opcode->role <= ROLE_SEQUENCE) {
            edit_operation(shrinker, i);
        }
        if (node->opcode->role <= ROLE_OUTPUT) {
            begin(shrinker, i);
            ptx_sketch_remove(&shrinker->draft, i);
            propose(shrinker);
        }
    }
}
