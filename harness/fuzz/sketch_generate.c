/* Drawing a sketch. Each mix has a few operations and a few types, so that the same ones meet in
 * many ways. Every draw is a statement of its own, because C leaves the order of a call's
 * arguments to the compiler. */
#include <string.h>

#include "harness/fuzz/sketch.h"

enum {
    MIX_OPERATIONS = 16,
    MIX_WIDTHS = 3,
    DEPTH_LIMIT = 2,
    /* No more nodes than this are drawn, which leaves room to end regions and add outputs. */
    BODY_NODES = 90,
    OUTPUT_RESERVE = 2,
};

typedef struct {
    Language language;
    const SketchOperation *operations[MIX_OPERATIONS];
    unsigned operation_count;
    uint8_t widths[MIX_WIDTHS];
    uint8_t float_widths[2];
    uint8_t lanes[2];
    unsigned call_percent;
    unsigned constant_percent;
    unsigned access_span; /* of offsets and lengths, in bytes */
} Mix;

typedef struct {
    Mix mix;
    Rng rng;
    Sketch *sketch;
    uint8_t visible[SKETCH_NODES];
    unsigned visible_count;
    bool is_read[SKETCH_NODES];
    unsigned depth;
} Drawer;

static const SketchType BIT = {.bits = 1, .lanes = 1};
static const SketchType WORD = {.bits = 32, .lanes = 1};

#define PICK(rng, array) ((array)[rng_below((rng), G_N_ELEMENTS(array))])

static unsigned below(Drawer *self, unsigned limit)
{
    return (unsigned)rng_below(&self->rng, limit);
}

static bool chance(Drawer *self, unsigned percent)
{
    return below(self, 100) < percent;
}

static bool can_start(const SketchOperation *operation, Language language)
{
    SketchKind kind = operation->kind;
    if (operation->rule)
        return language == LANGUAGE_CUDA ? operation->c : operation->ir;
    return kind > SKETCH_OUTPUT && kind != SKETCH_END_IF && kind != SKETCH_COUNTER &&
           kind != SKETCH_END_LOOP;
}

/* Each family is as likely as any other, however many rows it has. */
static const SketchOperation *draw_operation(Rng *rng, Language language, bool plain, bool floats)
{
    for (;;) {
        const SketchOperation *operation =
            &sketch_operations[rng_below(rng, sketch_operation_count)];
        unsigned relatives = 0;
        for (size_t i = 0; i < sketch_operation_count; i++)
            relatives += strcmp(sketch_operations[i].family, operation->family) == 0;
        if (can_start(operation, language) && (!plain || (operation->flags & SKETCH_PLAIN)) &&
            (floats || !(operation->flags & (SKETCH_FROM_FLOAT | SKETCH_TO_FLOAT))) &&
            rng_below(rng, relatives) < 2)
            return operation;
    }
}

static Mix draw_mix(Language language, uint64_t seed, uint64_t number)
{
    static const uint8_t widths[] = {1, 8, 8, 16, 16, 32, 32, 32, 64, 64, 128};
    static const uint8_t odd_widths[] = {2, 3, 4, 7, 12, 17, 24, 31, 33, 48, 63, 65, 96};
    static const uint8_t lanes[] = {2, 2, 2, 3, 4, 4, 4, 8, 16};
    static const unsigned call_percents[] = {0, 0, 0, 5, 30}, spans[] = {8, 16, 32, 160};
    Rng rng = rng_new(seed ^ number / FUZZ_MIX_PROGRAMS << 20, "sketch mix");
    Mix mix = {.language = language, .operation_count = 4 + (unsigned)rng_below(&rng, 12)};
    bool is_ir = language == LANGUAGE_IR, floats = rng_below(&rng, 3) == 0;
    for (unsigned i = 0; i < mix.operation_count; i++)
        mix.operations[i] = draw_operation(&rng, language, i % 3 == 0, floats);
    for (unsigned i = 0; i < MIX_WIDTHS; i++)
        mix.widths[i] =
            is_ir && rng_below(&rng, 8) == 0 ? PICK(&rng, odd_widths) : PICK(&rng, widths);
    uint64_t vectors = rng_below(&rng, is_ir ? 4 : 6);
    for (unsigned i = 0; i < 2; i++) {
        mix.float_widths[i] = (uint8_t)(64 >> rng_below(&rng, is_ir ? 3 : 2));
        mix.lanes[i] = vectors <= i ? PICK(&rng, lanes) : 1;
    }
    mix.call_percent = PICK(&rng, call_percents);
    mix.constant_percent = 15 + (unsigned)rng_below(&rng, 45);
    mix.access_span = PICK(&rng, spans);
    return mix;
}

static SketchType type_of(const Drawer *self, unsigned node)
{
    return self->sketch->nodes[node].type;
}

static SketchType with_lanes(SketchType type, unsigned lanes)
{
    type.lanes = (uint8_t)lanes;
    return type;
}

static bool is_allowed(SketchType type)
{
    return type.lanes <= SKETCH_LANES && sketch_size(type) <= SKETCH_VALUE_BYTES;
}

static SketchType draw_type(Drawer *self, bool is_float)
{
    SketchType type = {.is_float = is_float};
    type.bits =
        is_float ? PICK(&self->rng, self->mix.float_widths) : PICK(&self->rng, self->mix.widths);
    type.lanes = PICK(&self->rng, self->mix.lanes);
    while (!is_allowed(type))
        type.lanes /= 2;
    return type;
}

static uint8_t add(Drawer *self, SketchNode node)
{
    uint8_t index = (uint8_t)self->sketch->count++;
    self->sketch->nodes[index] = node;
    for (unsigned a = 0; a < MIN(node.operation->arity, G_N_ELEMENTS(node.args)); a++)
        self->is_read[node.args[a]] = true;
    if (node.type.bits && node.operation->kind != SKETCH_CONSTANT)
        self->visible[self->visible_count++] = index;
    return index;
}

static uint8_t add_named(Drawer *self, const char *name, SketchType type, uint8_t a, uint8_t b)
{
    return add(self, (SketchNode){sketch_operation(name), type, .args = {a, b}});
}

static uint8_t add_constant(Drawer *self, SketchType type)
{
    SketchNode node = {sketch_operation("constant"), type, .varied = chance(self, 30)};
    if (type.is_float)
        node.constant = fuzz_edge_float(&self->rng, sketch_float_type(type.bits));
    else if (chance(self, 10))
        node.constant = rng_next(&self->rng);
    else
        node.constant = fuzz_edge_integer(&self->rng, MIN(type.bits, 64));
    if (type.bits > 64 && chance(self, 50))
        node.constant |= (Wide)fuzz_edge_integer(&self->rng, 64) << 64;
    node.varied &= type.lanes > 1;
    return add(self, node);
}

/* No more than the natural alignment, and now and then less. */
static uint8_t draw_alignment(Drawer *self, unsigned size)
{
    unsigned natural = MIN(1u << (g_bit_storage(size) - 1), 16);
    return (uint8_t)(chance(self, 70) ? natural : natural >> below(self, g_bit_storage(natural)));
}

static uint8_t add_input(Drawer *self, SketchType type)
{
    unsigned size = sketch_size(type), start = 0, end = sizeof(FuzzInput);
    if (type.is_float && type.lanes == 1) {
        start = type.bits == 16   ? offsetof(FuzzInput, f16)
                : type.bits == 32 ? offsetof(FuzzInput, f32)
                                  : offsetof(FuzzInput, f64);
        end = start + 2 * size;
    } else if (size <= 8 && chance(self, 70)) {
        start = size == 8 ? offsetof(FuzzInput, i64) : offsetof(FuzzInput, i32);
        end = start + 16;
    }
    SketchNode node = {sketch_operation("input"), type, .align = draw_alignment(self, size)};
    node.offset =
        (uint8_t)(start + below(self, (end - start - size) / node.align + 1) * node.align);
    return add(self, node);
}

typedef bool TypeTest(SketchType type, SketchType wanted);

/* A visible value, most often a recent one, or -1. */
static int find_value(Drawer *self, TypeTest *test, SketchType wanted)
{
    int found = -1;
    for (unsigned i = self->visible_count; i-- > 0;) {
        if (!test(type_of(self, self->visible[i]), wanted))
            continue;
        found = self->visible[i];
        if (chance(self, 45))
            break;
    }
    return found;
}

static bool is_integer_with_lanes(SketchType type, SketchType wanted)
{
    return !type.is_float && type.lanes == wanted.lanes;
}

static bool is_of_class(SketchType type, SketchType wanted)
{
    return type.is_float == wanted.is_float;
}

static uint8_t add_conversion(Drawer *self, uint8_t value, SketchType type)
{
    static const char *const tests[] = {"slt", "ult", "ne", "trunc"};
    SketchType from = type_of(self, value);
    bool is_signed = chance(self, 50);
    if (type.is_float)
        return add_named(self, is_signed ? "sitofp" : "uitofp", type, value, 0);
    if (from.bits == type.bits)
        return value;
    if (from.bits < type.bits)
        return add_named(self, is_signed ? "sext" : "zext", type, value, 0);
    const char *name = type.bits == 1 ? PICK(&self->rng, tests) : "trunc";
    return add_named(self, name, type, value, type.bits == 1 ? add_constant(self, from) : 0);
}

static uint8_t variable_of(Drawer *self, SketchType type)
{
    int value = chance(self, 75) ? find_value(self, sketch_same_type, type) : -1;
    if (value >= 0)
        return (uint8_t)value;
    value =
        chance(self, type.is_float ? 15 : 45) ? find_value(self, is_integer_with_lanes, type) : -1;
    return value >= 0 ? add_conversion(self, (uint8_t)value, type) : add_input(self, type);
}

static uint8_t value_of(Drawer *self, SketchType type)
{
    return chance(self, self->mix.constant_percent) ? add_constant(self, type)
                                                    : variable_of(self, type);
}

/* The type of a recent value, so that operations form chains, or else any of the mix. */
static SketchType likely_type(Drawer *self, bool is_float)
{
    SketchType type = draw_type(self, is_float);
    int recent = chance(self, 65) ? find_value(self, is_of_class, type) : -1;
    return recent >= 0 && type_of(self, (unsigned)recent).bits > 1 ? type_of(self, (unsigned)recent)
                                                                   : type;
}

static SketchType vector_type(Drawer *self, bool is_float)
{
    SketchType type = likely_type(self, is_float);
    type.lanes = type.lanes > 1 ? type.lanes : (uint8_t)(2 + 2 * below(self, 2));
    return is_allowed(type) ? type : with_lanes(type, 2);
}

static bool fits(const SketchOperation *operation, SketchType type)
{
    return type.bits >= operation->min_bits &&
           (!operation->max_bits || type.bits <= operation->max_bits) &&
           (!(operation->flags & SKETCH_SCALAR) || type.lanes == 1) &&
           (!(operation->flags & SKETCH_HALFWORDS) || type.bits % 16 == 0);
}

static bool converts(const Drawer *self, unsigned flags, SketchType from, SketchType to)
{
    bool is_float_width =
        to.bits == 32 || to.bits == 64 || (to.bits == 16 && self->mix.language == LANGUAGE_IR);
    return is_allowed(to) && (!to.is_float || is_float_width) &&
           (!(flags & SKETCH_WIDENS) || to.bits > from.bits) &&
           (!(flags & SKETCH_NARROWS) || to.bits < from.bits);
}

static void draw_lanewise(Drawer *self, SketchNode node)
{
    const SketchOperation *operation = node.operation;
    SketchType from = likely_type(self, operation->flags & SKETCH_FROM_FLOAT);
    node.type = operation->kind == SKETCH_COMPARE ? with_lanes(BIT, from.lanes) : from;
    if (operation->kind == SKETCH_CONVERT) {
        node.type = with_lanes(draw_type(self, operation->flags & SKETCH_TO_FLOAT), from.lanes);
        node.type.bits = operation->flags & SKETCH_KEEPS_WIDTH ? from.bits : node.type.bits;
        if (!converts(self, operation->flags, from, node.type))
            return;
    }
    if (!fits(operation, from))
        return;
    if (operation->kind == SKETCH_SELECT && chance(self, 30) && self->visible_count)
        node.type = from = type_of(self, self->visible[self->visible_count - 1]);
    bool is_select = operation->kind == SKETCH_SELECT;
    bool starts_constant = operation->arity == 2 && chance(self, 5);
    node.args[0] = starts_constant
                       ? add_constant(self, from)
                       : variable_of(self, is_select ? with_lanes(BIT, from.lanes) : from);
    for (unsigned a = 1; a < MIN(operation->arity, G_N_ELEMENTS(node.args)); a++)
        node.args[a] = value_of(self, from);
    node.call =
        chance(self, self->mix.call_percent) ? (uint8_t)(CALL_DIRECT + below(self, 2)) : CALL_NONE;
    add(self, node);
}

static uint8_t draw_index(Drawer *self)
{
    return chance(self, 60) ? add_constant(self, WORD) : variable_of(self, WORD);
}

static void draw_repack(Drawer *self, SketchNode node)
{
    SketchType from = likely_type(self, false);
    unsigned total = (unsigned)from.bits * from.lanes;
    unsigned bits = from.lanes > 1 && chance(self, 40) ? total : draw_type(self, false).bits;
    bool has_c_types = MIN(bits, from.bits) >= 8 && from.lanes != 3;
    if (bits > 128 || total % bits || bits == from.bits || total / bits > SKETCH_LANES ||
        (self->mix.language == LANGUAGE_CUDA && !has_c_types))
        return;
    node.type = (SketchType){.bits = (uint8_t)bits, .lanes = (uint8_t)(total / bits)};
    if (!is_allowed(node.type))
        return;
    node.args[0] = variable_of(self, from);
    add(self, node);
}

static void draw_across_lanes(Drawer *self, SketchNode node)
{
    SketchKind kind = node.operation->kind;
    SketchType vector = vector_type(self, kind != SKETCH_REDUCE && chance(self, 15));
    node.args[0] = kind == SKETCH_INSERT ? value_of(self, vector) : variable_of(self, vector);
    node.type = kind == SKETCH_INSERT || kind == SKETCH_SHUFFLE ? vector : with_lanes(vector, 1);
    if (kind == SKETCH_EXTRACT || kind == SKETCH_INSERT)
        node.args[1] = draw_index(self);
    if (kind == SKETCH_INSERT)
        node.args[2] = value_of(self, with_lanes(vector, 1));
    if (kind == SKETCH_SHUFFLE) {
        SketchType other = with_lanes(vector, 2u << below(self, 3));
        node.type = chance(self, 25) && is_allowed(other) ? other : vector;
        node.args[1] = value_of(self, vector);
        node.constant = rng_next(&self->rng);
        node.constant = node.constant << 64 | rng_next(&self->rng);
    }
    add(self, node);
}

/* False if the access would leave the scratch memory. */
static bool place_access(Drawer *self, SketchNode *node, unsigned size)
{
    unsigned span = MIN(self->mix.access_span, 64);
    node->align =
        node->operation->kind == SKETCH_ATOMIC ? (uint8_t)size : draw_alignment(self, size);
    node->offset = (uint8_t)(below(self, span) / node->align * node->align);
    node->mask = chance(self, 40) ? (uint8_t)((2u << below(self, 3)) - 1) : 0;
    node->checked = node->mask && chance(self, 40);
    node->constant = below(self, span) / node->align * node->align;
    node->args[0] = node->mask ? variable_of(self, WORD) : add_constant(self, WORD);
    return node->offset + (unsigned)node->mask * node->align + size <= SKETCH_SCRATCH_BYTES;
}

/* A write is followed by a read near it, or nothing would need it. */
static void draw_access(Drawer *self, SketchNode node)
{
    SketchKind kind = node.operation->kind;
    SketchType type = sketch_container(likely_type(self, false));
    if (kind == SKETCH_ATOMIC)
        type = self->mix.language == LANGUAGE_CUDA ? WORD : with_lanes(type, 1);
    node.space = kind == SKETCH_ATOMIC || chance(self, 30) ? SCRATCH_SHARED : SCRATCH_LOCAL;
    node.type = kind == SKETCH_LOAD || kind == SKETCH_ATOMIC ? type : node.type;
    if (kind == SKETCH_COPY || kind == SKETCH_FILL) {
        node.length = (uint8_t)(1 + below(self, self->mix.access_span));
        node.length = chance(self, 60) ? (uint8_t)((node.length + 3) / 4 * 4) : node.length;
    }
    unsigned size = node.length ?: sketch_size(type);
    if (!fits(node.operation, type) || !place_access(self, &node, size))
        return;
    for (unsigned a = 1; a < MIN(node.operation->arity, G_N_ELEMENTS(node.args)); a++)
        node.args[a] =
            value_of(self, kind == SKETCH_FILL ? (SketchType){.bits = 8, .lanes = 1} : type);
    add(self, node);
    SketchNode load = {sketch_operation("load"), sketch_container(draw_type(self, false)),
                       .space = node.space};
    if (kind == SKETCH_LOAD || !place_access(self, &load, sketch_size(load.type)))
        return;
    unsigned near = (node.offset + below(self, size)) / load.align * load.align;
    if (near + (unsigned)load.mask * load.align + sketch_size(load.type) <= SKETCH_SCRATCH_BYTES)
        load.offset = (uint8_t)near;
    add(self, load);
}

static void draw_steps(Drawer *self, unsigned count);

static void draw_region(Drawer *self, bool is_loop)
{
    SketchType type = likely_type(self, chance(self, 10));
    uint8_t outer = value_of(self, type);
    uint8_t control = is_loop ? draw_index(self) : variable_of(self, BIT);
    unsigned visible_count = self->visible_count;
    if (is_loop) {
        add_named(self, "loop", type, outer, control);
        add_named(self, "counter", WORD, 0, 0);
    } else {
        add_named(self, "if", (SketchType){}, control, 0);
    }
    self->depth++;
    draw_steps(self, 1 + below(self, 5));
    self->depth--;
    uint8_t inner = variable_of(self, type);
    self->visible_count = visible_count;
    add_named(self, is_loop ? "end_loop" : "end_if", type, inner, outer);
}

static void draw_meeting(Drawer *self, SketchNode node)
{
    SketchKind kind = node.operation->kind;
    node.type = WORD;
    node.constant = below(self, kind == SKETCH_WARP_SHUFFLE ? 32 : FUZZ_BLOCK_THREADS);
    node.args[0] = variable_of(self, kind == SKETCH_BALLOT ? BIT : WORD);
    add(self, node);
}

static void draw_steps(Drawer *self, unsigned count)
{
    for (unsigned i = 0; i < count && self->sketch->count < BODY_NODES; i++) {
        SketchNode node = {.operation =
                               self->mix.operations[below(self, self->mix.operation_count)]};
        SketchKind kind = node.operation->kind;
        if (kind <= SKETCH_CONVERT)
            draw_lanewise(self, node);
        else if (kind == SKETCH_REPACK)
            draw_repack(self, node);
        else if (kind <= SKETCH_REDUCE)
            draw_across_lanes(self, node);
        else if (sketch_is_access(&node))
            draw_access(self, node);
        else if (kind <= SKETCH_LOOP && self->depth < DEPTH_LIMIT)
            draw_region(self, kind == SKETCH_LOOP);
        else if (kind >= SKETCH_EXCHANGE && !self->depth)
            draw_meeting(self, node);
    }
}

Sketch *sketch_generate(Language language, uint64_t seed, uint64_t number)
{
    Drawer self = {.mix = draw_mix(language, seed, number),
                   .rng = {rng_new(seed, "sketch").state ^ hash_data(&number, sizeof number).low},
                   .sketch = g_new0(Sketch, 1)};
    add_input(&self, draw_type(&self, false));
    draw_steps(&self, 8 + below(&self, 32));
    unsigned word = 0;
    for (unsigned i = self.visible_count; i-- > 0;) {
        uint8_t value = self.visible[i];
        if (!self.is_read[value] && self.sketch->count + OUTPUT_RESERVE < SKETCH_NODES)
            sketch_add_output(self.sketch, value, word++ % FUZZ_OUTPUT_WORDS);
    }
    sketch_tidy(self.sketch);
    return self.sketch;
}
