/* Random sketches. An optimiser rewrites a few related instructions at a time, and a long chain
 * hides a wrong value, so a program is many short chains drawn from a small mix of opcodes. Their
 * results are summed into the outputs.
 *
 * Every draw is a statement of its own, since C leaves the order of arguments to the compiler. */
#include <string.h>

#include "harness/fuzz/generator.h"
#include "harness/fuzz/ptx_sketch.h"
#include "reference/emulator/lanes.h"

enum {
    LEAST_INSTRUCTIONS = 50,
    MIX_LIMIT = 32,
    RECENT_CONSTANTS = 4,
};

/* What the programs of a group share. Chances are in percent. */
typedef struct {
    PtxType focus; /* most opcodes take or give this type, or one of its width and kind */
    const Opcode *featured[MIX_LIMIT];
    const Opcode *plain[MIX_LIMIT];
    unsigned featured_count;
    unsigned plain_count;
    unsigned plain_chance;
    unsigned constant_chance;
    unsigned guard_chance;
    unsigned branch_chance;
    unsigned loop_chance;
    unsigned field_chance;   /* that only some bits of a result are used */
    unsigned uniform_chance; /* of an input that is the same throughout the block */
    unsigned longest_chain;
} Mix;

typedef struct {
    PtxSketch sketch;
    Mix mix;
    Rng rng;
    /* The registers that may be read, the latest last. Those below `chain_start` are older than the
     * chain under way. */
    uint8_t pool[2 * SKETCH_MAX_REGISTERS];
    unsigned pool_size;
    unsigned chain_start;
    bool is_unread[SKETCH_MAX_REGISTERS];
    uint64_t constants[RECENT_CONSTANTS];
    uint8_t sums[FUZZ_OUTPUT_WORDS];
    unsigned sum_count; /* of values summed */
    unsigned depth;
    bool diverges;
    bool is_uniform_chain;
} Builder;

static unsigned draw(Rng *rng, size_t limit)
{
    return (unsigned)rng_below(rng, limit);
}

static bool chance(Rng *rng, unsigned percent)
{
    return draw(rng, 100) < percent;
}

static void *draw_element(Rng *rng, const GPtrArray *array)
{
    return array->pdata[draw(rng, array->len)];
}

static bool is_akin(PtxType type, PtxType focus)
{
    return ptx_types[focus].is_float
               ? type == focus
               : !ptx_types[type].is_float && type_width(type) == type_width(focus);
}

/* The member that suits `focus` best among a few, so that some do not suit it at all. Ties
 * often go to the shortest spelling: compilers emit those most, so optimisers rewrite them most. */
static const Opcode *draw_member(Rng *rng, const GPtrArray *family, PtxType focus)
{
    const Opcode *best = nullptr;
    int best_score = -1;
    bool likes_short = chance(rng, 35);
    for (unsigned tries = chance(rng, 15) ? 1 : 12; tries > 0; tries--) {
        const Opcode *opcode = draw_element(rng, family);
        PtxType result = opcode->destinations[0];
        int score = is_akin(opcode->sources[0].type, focus) +
                    (is_akin(result, focus) || result == PTX_PRED);
        if (score > best_score ||
            (likes_short && score == best_score && strlen(opcode->name) < strlen(best->name))) {
            best = opcode;
            best_score = score;
        }
    }
    return best;
}

static unsigned draw_members(Rng *rng, const GPtrArray *family, PtxType focus, const Opcode **list,
                             unsigned count)
{
    for (unsigned left = 1 + draw(rng, 4); left > 0 && count < MIX_LIMIT; left--)
        list[count++] = draw_member(rng, family, focus);
    return count;
}

/* One that has something for `focus`, most of the time. */
static const GPtrArray *draw_family(Rng *rng, const GPtrArray *families, PtxType focus)
{
    for (;;) {
        const GPtrArray *family = draw_element(rng, families);
        const Opcode *member = draw_member(rng, family, focus);
        if (is_akin(member->sources[0].type, focus) || is_akin(member->destinations[0], focus) ||
            chance(rng, 5))
            return family;
    }
}

static unsigned sometimes(Rng *rng, unsigned percent, unsigned most)
{
    return chance(rng, percent) ? 1 + draw(rng, most) : 0;
}

static Mix draw_mix(const Opcodes *opcodes, Rng *rng)
{
    static const PtxType integers[] = {PTX_B32, PTX_B32, PTX_B32, PTX_B16, PTX_B64};
    static const char *const staples[] = {"add.s", "sub.s", "neg.s", "and.b",
                                          "or.b",  "xor.b", "not.b"};
    Mix mix = {};
    const GPtrArray *first = draw_element(rng, opcodes->families);
    const Opcode *sample = draw_element(rng, first);
    mix.focus = ptx_types[sample->sources[0].type].is_float
                    ? sample->sources[0].type
                    : integers[draw(rng, G_N_ELEMENTS(integers))];
    mix.featured_count = draw_members(rng, first, mix.focus, mix.featured, 0);
    for (unsigned left = draw(rng, 4); left > 0; left--) {
        const GPtrArray *family = draw_family(rng, opcodes->families, mix.focus);
        mix.featured_count = draw_members(rng, family, mix.focus, mix.featured, mix.featured_count);
    }
    for (unsigned left = 1 + draw(rng, 3); left > 0; left--) {
        const GPtrArray *family = draw_family(rng, opcodes->plain, mix.focus);
        mix.plain_count = draw_members(rng, family, mix.focus, mix.plain, mix.plain_count);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(staples) && !ptx_types[mix.focus].is_float; i++)
        if (chance(rng, 35))
            mix.plain[mix.plain_count++] =
                opcodes_find(opcodes, "%s%u", staples[i], type_width(mix.focus));
    mix.plain_chance = 20 + draw(rng, 55);
    mix.constant_chance = 10 + draw(rng, 45);
    mix.guard_chance = sometimes(rng, 35, 30);
    mix.branch_chance = sometimes(rng, 25, 40);
    mix.loop_chance = sometimes(rng, 15, 25);
    mix.field_chance = sometimes(rng, 50, 40);
    mix.uniform_chance = sometimes(rng, 25, 60);
    mix.longest_chain = 3 + draw(rng, 7);
    return mix;
}

static void offer(Builder *builder, uint8_t reg)
{
    if (builder->pool_size < G_N_ELEMENTS(builder->pool))
        builder->pool[builder->pool_size++] = reg;
}

/* Appends the node. Destinations that it does not name are new registers. Returns the first. */
static uint8_t emit(Builder *builder, Node node)
{
    const Opcode *opcode = node.opcode;
    builder->is_unread[node.guard] = false;
    for (unsigned i = 0; i < opcode->source_count; i++)
        builder->is_unread[node.sources[i].reg] = false;
    for (unsigned i = 0; i < opcode->destination_count; i++) {
        if (!node.destinations[i]) {
            node.destinations[i] =
                ptx_sketch_add_register(&builder->sketch, opcode->destinations[i]);
            offer(builder, node.destinations[i]);
        }
        builder->is_unread[node.destinations[i]] = opcode->role <= ROLE_SEQUENCE;
    }
    ptx_sketch_insert(&builder->sketch, builder->sketch.node_count, node);
    return node.destinations[0];
}

#define NODE(builder, ...) ((Node){.opcode = opcodes_find((builder)->sketch.opcodes, __VA_ARGS__)})

static Operand in_register(uint8_t reg)
{
    return (Operand){.reg = reg};
}

static uint64_t draw_float(Rng *rng, PtxType type)
{
    ValueType element = type == PTX_F64                          ? VALUE_F64
                        : type == PTX_F32                        ? VALUE_F32
                        : type == PTX_BF16 || type == PTX_BF16X2 ? VALUE_BF16
                                                                 : VALUE_F16;
    uint64_t bits = fuzz_edge_float(rng, element);
    if (type == PTX_F16X2 || type == PTX_BF16X2)
        bits |= (chance(rng, 50) ? bits : fuzz_edge_float(rng, element)) << 16;
    return bits;
}

static Operand draw_constant(Builder *builder, const Port *port)
{
    Rng *rng = &builder->rng;
    unsigned width = ptx_types[port->type].bits, kind = draw(rng, 100);
    uint64_t *recent = &builder->constants[draw(rng, RECENT_CONSTANTS)];
    if (ptx_types[port->type].is_float)
        return (Operand){.bits = draw_float(rng, port->type)};
    if (kind < 20) {
        const uint64_t relatives[] = {*recent,  *recent,     *recent,     -*recent,
                                      ~*recent, *recent + 1, *recent - 1, 32 - *recent};
        return (Operand){.bits = relatives[draw(rng, G_N_ELEMENTS(relatives))]};
    }
    if (port->steers && kind < 60)
        *recent = draw(rng, type_width(builder->mix.focus) + 2);
    else if (port->steers && kind < 70)
        *recent = 8 * (uint64_t)draw(rng, 5);
    else if (kind >= (port->steers || port->is_constant ? 80 : 93))
        *recent = rng_next(rng) & low_bits(port->steers ? 16 : width);
    else
        *recent = fuzz_edge_integer(rng, width);
    return (Operand){.bits = *recent};
}

static uint64_t draw_input_offset(Rng *rng, PtxType type)
{
#define FIELD(name)                                                                                \
    (offsetof(FuzzInput, name) +                                                                   \
     sizeof(((FuzzInput *)0)->name[0]) * draw(rng, G_N_ELEMENTS(((FuzzInput *)0)->name)))
    bool is_float = ptx_types[type].is_float;
    if (type == PTX_F16X2)
        return chance(rng, 70) ? offsetof(FuzzInput, f16) : FIELD(i32);
    if (type_width(type) == 16)
        return is_float ? FIELD(f16) : FIELD(i16);
    if (type_width(type) == 64)
        return is_float ? FIELD(f64) : FIELD(i64);
    return is_float ? FIELD(f32) : FIELD(i32);
#undef FIELD
}

static uint8_t emit_input(Builder *builder, PtxType type, bool is_uniform)
{
    static const char *const specials[] = {"%ctaid.x", "%tid.x", "%laneid"};
    Rng *rng = &builder->rng;
    if (type_width(type) == 32 && !ptx_types[type].is_float && chance(rng, 6)) {
        const char *special = specials[is_uniform ? 0 : draw(rng, G_N_ELEMENTS(specials))];
        return emit(builder, NODE(builder, "%s", special));
    }
    Node node = NODE(builder, "input%s.b%u", is_uniform ? ".uniform" : "", type_width(type));
    node.sources[0].bits = draw_input_offset(rng, type);
    for (unsigned i = 0; i < builder->sketch.node_count; i++) {
        const Node *earlier = &builder->sketch.nodes[i];
        if (earlier->opcode == node.opcode && earlier->sources[0].bits == node.sources[0].bits &&
            memchr(builder->pool, earlier->destinations[0], builder->pool_size)) {
            offer(builder, earlier->destinations[0]);
            return earlier->destinations[0];
        }
    }
    return emit(builder, node);
}

static Operand draw_operand(Builder *builder, const Port *port, unsigned constant_chance);

static Operand draw_register(Builder *builder, PtxType type)
{
    return draw_operand(builder, &(Port){.type = type}, 0);
}

static uint8_t emit_comparison(Builder *builder, uint8_t reg)
{
    static const char *const orders[] = {"eq", "ne", "lt", "le", "gt", "ge"};
    Rng *rng = &builder->rng;
    PtxType type = builder->sketch.types[reg];
    const char *order = orders[draw(rng, G_N_ELEMENTS(orders))];
    char sign = chance(rng, 50) ? 's' : 'u';
    Node node = type == PTX_F32 || type == PTX_F64
                    ? NODE(builder, "setp.%s.%s", order, ptx_types[type].name)
                    : NODE(builder, "setp.%s.%c%u", order, sign, type_width(type));
    builder->is_unread[reg] = false;
    node.sources[0].reg = reg;
    node.sources[1] = draw_operand(builder, &node.opcode->sources[1], 50);
    return emit(builder, node);
}

static uint8_t emit_resize(Builder *builder, uint8_t reg, unsigned width)
{
    Rng *rng = &builder->rng;
    unsigned from = ptx_sketch_width(&builder->sketch, reg);
    if (width == 1)
        return emit_comparison(builder, reg);
    char sign = chance(rng, 50) ? 's' : 'u';
    Node node = from == 1 ? NODE(builder, "selp.b%u", width)
                          : NODE(builder, "cvt.%c%u.%c%u", sign, width, sign, from);
    node.sources[from == 1 ? 2 : 0].reg = reg;
    if (from == 1) {
        node.sources[0] = draw_constant(builder, &node.opcode->sources[0]);
        node.sources[1].bits = chance(rng, 50) ? !node.sources[0].bits : ~node.sources[0].bits;
    }
    return emit(builder, node);
}

/* The chain's latest result if that is unread, else some recent value, else an input. */
static Operand draw_operand(Builder *builder, const Port *port, unsigned constant_chance)
{
    Rng *rng = &builder->rng;
    unsigned width = type_width(port->type);
    if (port->is_constant || (width > 1 && chance(rng, constant_chance)))
        return draw_constant(builder, port);
    uint8_t alike[G_N_ELEMENTS(builder->pool)], misfit = NO_REGISTER;
    unsigned count = 0, start = chance(rng, 8) ? 0 : builder->chain_start;
    for (unsigned i = builder->pool_size; i-- > start;) {
        uint8_t reg = builder->pool[i];
        bool is_fresh = builder->is_unread[reg] && i >= builder->chain_start;
        if (ptx_sketch_width(&builder->sketch, reg) != width)
            misfit = is_fresh && !misfit ? reg : misfit;
        else if (is_fresh && chance(rng, 75))
            return in_register(reg);
        else
            alike[count++] = reg;
    }
    if (misfit && chance(rng, 50))
        return in_register(emit_resize(builder, misfit, width));
    if (chance(rng, MIN(count * 30, 75)))
        return in_register(alike[draw(rng, count)]);
    if (width == 1 && chance(rng, 80))
        return in_register(
            emit_comparison(builder, draw_register(builder, builder->mix.focus).reg));
    return in_register(emit_input(builder, port->type, builder->is_uniform_chain));
}

static Node draw_node(Builder *builder, const Opcode *opcode)
{
    Node node = {.opcode = opcode};
    unsigned constants = builder->mix.constant_chance;
    unsigned first = chance(&builder->rng, 75) ? 0 : draw(&builder->rng, opcode->source_count);
    for (unsigned turn = 0; turn < opcode->source_count; turn++) {
        unsigned i = (first + turn) % opcode->source_count;
        const Port *port = &opcode->sources[i];
        node.sources[i] = draw_operand(builder, port,
                                       port->steers ? 70
                                       : turn == 0  ? constants / 6
                                                    : constants);
        builder->is_unread[node.sources[i].reg] = false;
    }
    return node;
}

/* A new register with some value, for a guard or a region to overwrite. */
static uint8_t emit_variable(Builder *builder, PtxType type, uint8_t variable)
{
    bool has_move = type == PTX_F32 || type == PTX_F64;
    Node node =
        NODE(builder, "mov.%s", ptx_types[has_move ? type : width_type(type_width(type))].name);
    node.sources[0] = draw_operand(builder, &(Port){.type = type}, 20);
    node.destinations[0] = variable ? variable : ptx_sketch_add_register(&builder->sketch, type);
    return emit(builder, node);
}

static void emit_run(Builder *builder, Node *nodes, unsigned count)
{
    bool is_guarded = nodes[0].opcode->role == ROLE_INSTRUCTION &&
                      chance(&builder->rng, builder->mix.guard_chance);
    uint8_t guard = is_guarded ? draw_register(builder, PTX_PRED).reg : NO_REGISTER;
    bool is_negated = is_guarded && chance(&builder->rng, 50);
    for (Node *node = nodes; node < nodes + count && is_guarded; node++) {
        node->guard = guard;
        node->is_negated = is_negated;
        for (unsigned i = 0; i < node->opcode->destination_count; i++)
            node->destinations[i] = emit_variable(builder, node->opcode->destinations[i], 0);
    }
    for (Node *node = nodes; node < nodes + count; node++) {
        emit(builder, *node);
        for (unsigned i = 0; i < node->opcode->destination_count && is_guarded; i++)
            offer(builder, node->destinations[i]);
    }
}

/* Optimisers simplify an instruction when they see that part of its result is never used. */
static void emit_field(Builder *builder, uint8_t reg)
{
    static const char *const shifts[] = {"shr.u", "shr.s", "shl.b"};
    Rng *rng = &builder->rng;
    unsigned width = ptx_sketch_width(&builder->sketch, reg);
    if (width == 1 || ptx_types[builder->sketch.types[reg]].is_float)
        return;
    unsigned bits = chance(rng, 70) ? 8 * (1 + draw(rng, width / 8 - 1)) : 1 + draw(rng, width - 1);
    bool masks = chance(rng, 60);
    Node node =
        NODE(builder, "%s%u", masks ? "and.b" : shifts[draw(rng, G_N_ELEMENTS(shifts))], width);
    node.sources[0].reg = reg;
    node.sources[1].bits = !masks ? bits : chance(rng, 75) ? low_bits(bits) : ~low_bits(bits);
    emit(builder, node);
}

/* An instruction that touches the carry comes with others to set it first, and to read it. */
static void emit_operation(Builder *builder)
{
    Rng *rng = &builder->rng;
    const Mix *mix = &builder->mix;
    const Opcode *opcode = chance(rng, mix->plain_chance)
                               ? mix->plain[draw(rng, mix->plain_count)]
                               : mix->featured[draw(rng, mix->featured_count)];
    if (opcode->needs_whole_block && builder->diverges)
        return;
    CarryKind carry = MAX(opcode->reads_carry, opcode->writes_carry);
    const char *stem = carry == CARRY_SUM ? "add" : "sub";
    unsigned count = 0, width = type_width(opcode->destinations[0]);
    Node nodes[3];
    if (opcode->reads_carry)
        nodes[count++] = draw_node(builder, NODE(builder, "%s.cc.u%u", stem, width).opcode);
    nodes[count++] = draw_node(builder, opcode);
    if (opcode->writes_carry)
        nodes[count++] = draw_node(builder, NODE(builder, "%sc.u%u", stem, width).opcode);
    emit_run(builder, nodes, count);
    if (chance(rng, mix->field_chance))
        emit_field(builder, builder->pool[builder->pool_size - 1]);
}

/* Adds each unread value from `start` on into an output's sum. */
static void collect(Builder *builder, unsigned start)
{
    for (unsigned i = start; i < builder->pool_size; i++) {
        uint8_t reg = builder->pool[i];
        unsigned width = ptx_sketch_width(&builder->sketch, reg);
        if (!builder->is_unread[reg])
            continue;
        if (width < 32) {
            emit_resize(builder, reg, 32);
            continue;
        }
        uint8_t *sum = &builder->sums[builder->sum_count % FUZZ_OUTPUT_WORDS];
        Node node = NODE(builder, "%s",
                         width == 64                 ? "unpack.b64"
                         : chance(&builder->rng, 50) ? "add.u32"
                                                     : "xor.b32");
        node.sources[0].reg = reg;
        if (width == 32) {
            node.sources[1].reg = node.destinations[0] = *sum;
            builder->sum_count++;
        }
        emit(builder, node);
    }
}

static void emit_chain(Builder *builder);

static void emit_arm(Builder *builder, Node opener, uint8_t variable)
{
    unsigned outer_size = builder->pool_size;
    emit(builder, opener);
    offer(builder, variable);
    builder->is_unread[variable] = true;
    emit_chain(builder);
    emit_variable(builder, builder->sketch.types[variable], variable);
    builder->is_unread[variable] = false;
    collect(builder, outer_size);
    builder->pool_size = outer_size;
}

/* One variable carries a value into the region, round a loop, and out. */
static void emit_region(Builder *builder, bool is_loop)
{
    Rng *rng = &builder->rng;
    Node opener = NODE(builder, "%s", is_loop ? "loop" : "if");
    const Port *port = &opener.opcode->sources[0];
    bool diverged = builder->diverges, is_uniform = chance(rng, 35);
    if (is_uniform && is_loop && chance(rng, 60))
        opener.sources[0].bits = 1 + draw(rng, port->keep);
    else if (is_uniform)
        opener.sources[0].reg = emit_input(builder, port->type, true);
    else
        opener.sources[0] = draw_register(builder, port->type);
    builder->is_unread[opener.sources[0].reg] = false;
    opener.is_negated = !is_loop && chance(rng, 50);
    uint8_t variable = emit_variable(builder, builder->mix.focus, NO_REGISTER);

    builder->diverges |= !is_uniform;
    builder->depth++;
    emit_arm(builder, opener, variable);
    if (!is_loop && chance(rng, 50))
        emit_arm(builder, NODE(builder, "else"), variable);
    emit(builder, NODE(builder, "end"));
    builder->depth--;
    builder->diverges = diverged;
    offer(builder, variable);
    builder->is_unread[variable] = true;
}

static void emit_chain(Builder *builder)
{
    Rng *rng = &builder->rng;
    const Mix *mix = &builder->mix;
    unsigned length = builder->depth ? 1 + draw(rng, 3) : 2 + draw(rng, mix->longest_chain - 1);
    unsigned place = draw(rng, length);
    for (unsigned i = 0; i < length; i++) {
        bool is_loop = chance(rng, mix->loop_chance);
        if (i == place && builder->depth < SKETCH_MAX_DEPTH - 1 &&
            (is_loop || chance(rng, mix->branch_chance)))
            emit_region(builder, is_loop);
        emit_operation(builder);
    }
}

static unsigned count_instructions(const PtxSketch *sketch)
{
    unsigned count = 0;
    for (unsigned i = 0; i < sketch->node_count; i++)
        count += sketch->nodes[i].opcode->operation.family != nullptr;
    return count;
}

static void emit_program(Builder *builder)
{
    for (unsigned i = 0; i < FUZZ_OUTPUT_WORDS; i++)
        builder->sums[i] = emit(builder, NODE(builder, "mov.b32"));
    builder->pool_size = 0;
    while (count_instructions(&builder->sketch) < LEAST_INSTRUCTIONS &&
           builder->sketch.node_count < SKETCH_MAX_NODES) {
        builder->chain_start = builder->pool_size;
        builder->is_uniform_chain = chance(&builder->rng, builder->mix.uniform_chance);
        emit_chain(builder);
        collect(builder, builder->chain_start);
    }
    for (unsigned i = 0; i < FUZZ_OUTPUT_WORDS; i++) {
        Node store = NODE(builder, "output.b32");
        store.sources[0].reg = builder->sums[i];
        store.sources[1].bits = sizeof(uint32_t) * i;
        emit(builder, store);
    }
}

static Rng numbered_stream(uint64_t seed, const char *purpose, uint64_t number)
{
    Rng rng = rng_new(seed, purpose);
    rng.state ^= rng_next(&(Rng){number});
    return rng;
}

PtxSketch *ptx_sketch_generate(const Opcodes *opcodes, uint64_t seed, uint64_t number)
{
    Rng mix_rng = numbered_stream(seed, "ptx mix", number / FUZZ_MIX_PROGRAMS);
    Rng rng = numbered_stream(seed, "ptx program", number);
    Mix mix = draw_mix(opcodes, &mix_rng);
    for (;;) {
        Builder builder = {.sketch = {.opcodes = opcodes, .register_count = 1},
                           .mix = mix,
                           .rng = {rng_next(&rng)}};
        emit_program(&builder);
        if (!ptx_sketch_is_valid(&builder.sketch))
            continue;
        ptx_sketch_prune(&builder.sketch);
        if (count_instructions(&builder.sketch) >= LEAST_INSTRUCTIONS)
            return ptx_sketch_freeze(&builder.sketch);
    }
}
