/* Editing and checking sketches. */
#include "harness/fuzz/ptx_sketch.h"

#include <string.h>

#include "harness/fuzz/generator.h"

static size_t used_bytes(const PtxSketch *sketch)
{
    return offsetof(PtxSketch, nodes) + sketch->node_count * sizeof(Node);
}

void ptx_sketch_copy(PtxSketch *sketch, const PtxSketch *model)
{
    memcpy(sketch, model, used_bytes(model));
}

PtxSketch *ptx_sketch_freeze(const PtxSketch *sketch)
{
    return g_memdup2(sketch, used_bytes(sketch));
}

uint8_t ptx_sketch_add_register(PtxSketch *sketch, PtxType type)
{
    sketch->register_count = MIN(sketch->register_count + 1, SKETCH_MAX_REGISTERS);
    uint8_t reg = (uint8_t)(sketch->register_count - 1);
    sketch->types[reg] = (uint8_t)(ptx_types[type].is_float ? type : width_type(type_width(type)));
    return reg;
}

void ptx_sketch_insert(PtxSketch *sketch, unsigned index, Node node)
{
    if (sketch->node_count == SKETCH_MAX_NODES)
        return;
    Node *place = &sketch->nodes[index];
    memmove(place + 1, place, (sketch->node_count++ - index) * sizeof node);
    *place = node;
}

void ptx_sketch_remove(PtxSketch *sketch, unsigned index)
{
    Node *place = &sketch->nodes[index];
    memmove(place, place + 1, (--sketch->node_count - index) * sizeof *place);
}

unsigned ptx_sketch_region_end(const PtxSketch *sketch, unsigned index)
{
    for (unsigned depth = 0;; index++) {
        depth += node_opens_region(&sketch->nodes[index]);
        if (sketch->nodes[index].opcode->role == ROLE_END && --depth == 0)
            return index;
    }
}

typedef struct {
    uint64_t words[SKETCH_MAX_REGISTERS / 64];
} RegisterSet;

static bool set_has(const RegisterSet *set, uint8_t reg)
{
    return set->words[reg / 64] >> reg % 64 & 1;
}

static void set_put(RegisterSet *set, uint8_t reg, bool is_member)
{
    set->words[reg / 64] &= ~((uint64_t)1 << reg % 64);
    set->words[reg / 64] |= (uint64_t)is_member << reg % 64;
}

static void set_include(RegisterSet *set, const RegisterSet *other)
{
    for (size_t i = 0; i < G_N_ELEMENTS(set->words); i++)
        set->words[i] |= other->words[i];
}

static RegisterSet registers_read(const Node *node)
{
    RegisterSet read = {};
    set_put(&read, node->guard, true);
    for (unsigned i = 0; i < node->opcode->source_count; i++)
        set_put(&read, node->sources[i].reg, true);
    set_put(&read, NO_REGISTER, false);
    return read;
}

static bool operands_fit(const PtxSketch *sketch, const Node *node, const RegisterSet *defined)
{
    const Opcode *opcode = node->opcode;
    if (node->guard && (opcode->role != ROLE_INSTRUCTION || !set_has(defined, node->guard)))
        return false;
    for (unsigned i = 0; i < opcode->source_count; i++) {
        const Port *port = &opcode->sources[i];
        uint8_t reg = node->sources[i].reg;
        if (reg && (port->is_constant || !set_has(defined, reg) ||
                    ptx_sketch_width(sketch, reg) != type_width(port->type)))
            return false;
    }
    for (unsigned i = 0; i < opcode->destination_count; i++) {
        PtxType type = opcode->destinations[i];
        uint8_t reg = node->destinations[i];
        if (ptx_types[type].is_float ? sketch->types[reg] != type
                                     : ptx_sketch_width(sketch, reg) != type_width(type))
            return false;
    }
    return true;
}

static bool is_defined_throughout(const PtxSketch *sketch)
{
    RegisterSet defined[SKETCH_MAX_DEPTH + 1] = {};
    unsigned depth = 0;
    for (const Node *node = sketch->nodes; node < sketch->nodes + sketch->node_count; node++) {
        OpcodeRole role = node->opcode->role;
        if (!operands_fit(sketch, node, &defined[depth]))
            return false;
        if (role == ROLE_ELSE || role == ROLE_END)
            depth--;
        if (role == ROLE_ELSE || node_opens_region(node)) {
            defined[depth + 1] = defined[depth];
            depth++;
        }
        for (unsigned i = 0; i < node->opcode->destination_count && !node->guard; i++)
            set_put(&defined[depth], node->destinations[i], true);
    }
    return true;
}

/* A carry is read only by the very next node to touch it, in the same run of instructions, and
 * under the writer's guard if that has one. */
static bool carries_are_defined(const PtxSketch *sketch)
{
    const Node *writer = nullptr;
    for (const Node *node = sketch->nodes; node < sketch->nodes + sketch->node_count; node++) {
        const Opcode *opcode = node->opcode;
        if (opcode->reads_carry &&
            (!writer || writer->opcode->writes_carry != opcode->reads_carry ||
             (writer->guard &&
              (writer->guard != node->guard || writer->is_negated != node->is_negated))))
            return false;
        if (opcode->writes_carry)
            writer = node;
        bool changes_guard = writer && writer->guard &&
                             memchr(node->destinations, writer->guard, opcode->destination_count);
        if (opcode->role >= ROLE_IF || changes_guard)
            writer = nullptr;
    }
    return true;
}

/* Adds to `varying`, and says whether the whole block runs what needs it as far as that shows. */
static bool converges_given(const PtxSketch *sketch, RegisterSet *varying)
{
    bool diverges[SKETCH_MAX_DEPTH + 1] = {false};
    unsigned depth = 0;
    for (const Node *node = sketch->nodes; node < sketch->nodes + sketch->node_count; node++) {
        const Opcode *opcode = node->opcode;
        if (opcode->needs_whole_block && diverges[depth])
            return false;
        bool varies = opcode->varies || diverges[depth] || opcode->reads_carry;
        RegisterSet read = registers_read(node);
        for (size_t i = 0; i < G_N_ELEMENTS(read.words); i++)
            varies |= (read.words[i] & varying->words[i]) != 0;
        for (unsigned i = 0; i < opcode->destination_count && varies; i++)
            set_put(varying, node->destinations[i], true);
        if (node_opens_region(node))
            diverges[++depth] = varies;
        depth -= opcode->role == ROLE_END;
    }
    return true;
}

static bool converges(const PtxSketch *sketch)
{
    RegisterSet varying = {}, before;
    do {
        before = varying;
        if (!converges_given(sketch, &varying))
            return false;
    } while (memcmp(&before, &varying, sizeof before) != 0);
    return true;
}

bool ptx_sketch_is_valid(const PtxSketch *sketch)
{
    return sketch->node_count < SKETCH_MAX_NODES && sketch->register_count < SKETCH_MAX_REGISTERS &&
           is_defined_throughout(sketch) && carries_are_defined(sketch) && converges(sketch);
}

/* No register has this number, so in a set of live registers it stands for the carry. */
enum {
    LIVE_CARRY = NO_REGISTER
};

typedef struct {
    const PtxSketch *sketch;
    bool is_needed[SKETCH_MAX_NODES];
} Pruner;

static bool trace_node(Pruner *pruner, unsigned index, RegisterSet *live)
{
    const Node *node = &pruner->sketch->nodes[index];
    const Opcode *opcode = node->opcode;
    bool *is_needed = &pruner->is_needed[index];
    *is_needed |=
        opcode->role == ROLE_OUTPUT || (opcode->writes_carry && set_has(live, LIVE_CARRY));
    for (unsigned i = 0; i < opcode->destination_count; i++)
        *is_needed |= set_has(live, node->destinations[i]);
    if (!*is_needed)
        return false;
    for (unsigned i = 0; i < opcode->destination_count && !node->guard; i++)
        set_put(live, node->destinations[i], false);
    RegisterSet read = registers_read(node);
    set_include(live, &read);
    if (opcode->reads_carry || opcode->writes_carry)
        set_put(live, LIVE_CARRY, opcode->reads_carry);
    return true;
}

static bool trace_span(Pruner *pruner, unsigned start, unsigned end, RegisterSet *live);

/* Any arm may be skipped, as far as ptx_sketch_is_valid knows. */
static bool trace_region(Pruner *pruner, unsigned opener, unsigned end, RegisterSet *live)
{
    bool is_loop = pruner->sketch->nodes[opener].opcode->role == ROLE_LOOP, is_needed;
    RegisterSet before;
    do {
        RegisterSet inside = before = *live;
        is_needed = trace_span(pruner, opener + 1, end, &inside);
        set_include(live, &inside);
    } while (is_loop && memcmp(&before, live, sizeof before) != 0);
    pruner->is_needed[opener] = pruner->is_needed[end] = is_needed;
    return trace_node(pruner, opener, live);
}

/* Goes backwards, from what is live after the span to what is live before it. True if any of its
 * nodes is needed. */
static bool trace_span(Pruner *pruner, unsigned start, unsigned end, RegisterSet *live)
{
    const PtxSketch *sketch = pruner->sketch;
    RegisterSet after = *live, other_arm = {};
    bool is_needed = false;
    for (unsigned index = end; index-- > start;) {
        OpcodeRole role = sketch->nodes[index].opcode->role;
        if (role == ROLE_ELSE) {
            pruner->is_needed[index] = is_needed;
            other_arm = *live;
            *live = after;
        } else if (role == ROLE_END) {
            unsigned last = index;
            do
                index--;
            while (!node_opens_region(&sketch->nodes[index]) ||
                   ptx_sketch_region_end(sketch, index) != last);
            is_needed |= trace_region(pruner, index, last, live);
        } else {
            is_needed |= trace_node(pruner, index, live);
        }
    }
    set_include(live, &other_arm);
    return is_needed;
}

void ptx_sketch_prune(PtxSketch *sketch)
{
    Pruner pruner = {sketch, {false}};
    RegisterSet live = {};
    trace_span(&pruner, 0, sketch->node_count, &live);
    unsigned count = 0;
    for (unsigned i = 0; i < sketch->node_count; i++)
        if (pruner.is_needed[i])
            sketch->nodes[count++] = sketch->nodes[i];
    sketch->node_count = count;
}

static void *open_generator(const char *arch)
{
    return opcodes_new(arch);
}

static void close_generator(void *opcodes)
{
    opcodes_free(opcodes);
}

static void *generate(const void *opcodes, uint64_t seed, uint64_t number)
{
    return ptx_sketch_generate(opcodes, seed, number);
}

static void print_preamble(const void *opcodes, GString *text)
{
    g_string_append_printf(text,
                           ".version " OPCODES_PTX_VERSION "\n.target sm_%u\n.address_size 64\n",
                           ((const Opcodes *)opcodes)->sm);
}

static void print_kernel(const void *sketch, const char *name, GString *text)
{
    ptx_sketch_print(sketch, name, text);
}

static void describe(const void *sketch, FuzzTraits *traits)
{
    ptx_sketch_describe(sketch, traits);
}

static void shrink(const void *sketch, GPtrArray *candidates)
{
    ptx_sketch_shrink(sketch, candidates);
}

static unsigned weight(const void *sketch)
{
    return ptx_sketch_weight(sketch);
}

const FuzzGenerator fuzz_ptx_generator = {
    .name = "ptx",
    .language = LANGUAGE_PTX,
    .joins_on_one_family = true,
    .open = open_generator,
    .close = close_generator,
    .generate = generate,
    .free_program = g_free,
    .print_preamble = print_preamble,
    .print_kernel = print_kernel,
    .describe = describe,
    .shrink = shrink,
    .weight = weight,
};
