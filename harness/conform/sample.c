/* Operands for probes: every pair of edge values, and then random ones that lean towards ties,
 * cancellation and the ends of ranges. Recorded answers depend on every value made here. */
#include <math.h>

#include "harness/conform/probe.h"
#include "reference/emulator/float_op.h"

enum {
    EDGE_COUNT = 22,
    KEY_BITS = 44,
    TENSOR_STYLES = 8,
};

/* Where in a case a value is needed. */
typedef struct {
    Rng rng;
    uint64_t seed;
    unsigned index;
    unsigned edge_cases;
    unsigned position;    /* among the case's free values */
    uint64_t previous[2]; /* the last two of those, latest first */
} Draw;

#define PICK(rng, array) ((array)[rng_below(rng, G_N_ELEMENTS(array))])

static uint64_t integer_edge(unsigned bits, unsigned index)
{
    uint64_t top = UINT64_C(1) << (bits - 1), half = UINT64_C(1) << bits / 2;
    const uint64_t edges[EDGE_COUNT] = {0,
                                        1,
                                        2,
                                        3,
                                        bits - 1,
                                        bits,
                                        0x7f,
                                        0x80,
                                        0xff,
                                        -1ul,
                                        -2ul,
                                        -128ul,
                                        top,
                                        top - 1,
                                        top + 1,
                                        half,
                                        half - 1,
                                        -half,
                                        half / 2,
                                        top | half / 2,
                                        0x5555555555555555,
                                        0xffffff};
    return edges[index];
}

static uint64_t float_of(FloatFormat format, double number)
{
    return real_pack((FloatMode){.format = format}, real_from_double(number));
}

static uint64_t float_edge(FloatFormat format, unsigned index)
{
    uint64_t sign = float_sign_bit(format), one = float_one(format);
    uint64_t normal = UINT64_C(1) << float_fraction_bits(format), infinity = sign - normal;
    const uint64_t edges[EDGE_COUNT] = {0,
                                        sign,
                                        1,
                                        sign | 1,
                                        normal - 1,
                                        sign | normal,
                                        normal,
                                        normal + 1,
                                        one,
                                        sign | one,
                                        one - 1,
                                        one + 1,
                                        one - normal,
                                        one + normal + normal / 4,
                                        sign | (one + normal / 2),
                                        infinity - 1,
                                        sign | (infinity - 1),
                                        infinity,
                                        sign | infinity,
                                        infinity | normal / 2,
                                        infinity | 1,
                                        sign | (sign - 1)};
    return edges[index];
}

/* `bits` bits, in which what follows the first `kept` is often at or next to a tie or to zero. */
static uint64_t random_digits(Rng *rng, unsigned bits, unsigned kept)
{
    uint64_t digits = rng_next(rng);
    const uint64_t heads[] = {digits, digits, 0, UINT64_MAX};
    if (kept >= bits || rng_below(rng, 3) == 0)
        return digits & low_bits(bits);
    uint64_t tie = UINT64_C(1) << (bits - kept - 1), tail = low_bits(bits - kept);
    const uint64_t tails[] = {tie, tie, tie - 1, tie + 1, 0, 1, tail};
    uint64_t head = PICK(rng, heads) & ~tail;
    return (head | (PICK(rng, tails) & tail)) & low_bits(bits);
}

static uint64_t random_integer(Draw *draw, unsigned bits, uint64_t previous)
{
    static const uint8_t precisions[] = {7, 10, 23, 52}, bytes[] = {0, 1, 0x7f, 0x80, 0xff};
    Rng *rng = &draw->rng;
    uint64_t value = 0, sign = rng_below(rng, 3) == 0 ? UINT64_MAX : 1;
    unsigned length = (unsigned)rng_below(rng, bits);
    switch (rng_below(rng, 8)) {
    case 0:
        return sign * rng_below(rng, 70);
    case 1:
        return sign * ((UINT64_C(1) << length) + rng_below(rng, 3) - 1);
    case 2:
    case 3:
        return sign * (UINT64_C(1) << length | random_digits(rng, length, PICK(rng, precisions)));
    case 4:
        return sign * previous + rng_below(rng, 3) - 1;
    case 5:
        for (int i = 0; i < 8; i++)
            value = value << 8 | PICK(rng, bytes);
        return value;
    default:
        return rng_next(rng);
    }
}

static int exponent_bias(FloatFormat format)
{
    return (int)(float_one(format) >> float_fraction_bits(format));
}

/* Finite, even in e4m3. */
static uint64_t float_near(Rng *rng, FloatFormat format, int exponent, int spread)
{
    static const uint8_t precisions[] = {2, 3, 7, 10, 23};
    unsigned fraction_bits = float_fraction_bits(format);
    exponent += (int)rng_below(rng, 2ul * (unsigned)spread + 1) - spread;
    int field = CLAMP(exponent + exponent_bias(format), 0, 2 * exponent_bias(format));
    const unsigned kept[] = {PICK(rng, precisions), (unsigned)MAX(exponent, 0),
                             (unsigned)rng_below(rng, fraction_bits)};
    uint64_t fraction = random_digits(rng, fraction_bits, PICK(rng, kept));
    if (field == 0)
        fraction >>= rng_below(rng, fraction_bits);
    return rng_below(rng, 2) * float_sign_bit(format) | (uint64_t)field << fraction_bits | fraction;
}

/* A result that a later operand can make interesting. NaN has no portable sign, so it gives 0. */
static uint64_t float_beside(Rng *rng, FloatFormat format, double number)
{
    return (isnan(number) ? 0 : float_of(format, number)) + rng_below(rng, 3) - 1;
}

static uint64_t random_float(Draw *draw, FloatFormat format, uint64_t last, uint64_t before_last)
{
    /* Where narrower formats and the integer types end. */
    static const int16_t landmarks[] = {-149, -133, -126, -24, -16, -14, -9, -6, 7,
                                        8,    15,   15,   23,  31,  31,  52, 63, 127};
    Rng *rng = &draw->rng;
    int bias = exponent_bias(format);
    double previous = float_to_double(format, last);
    switch (rng_below(rng, draw->position == 0 ? 7 : 11)) {
    case 0:
    case 1:
        return float_near(rng, format, 0, 4);
    case 2:
    case 3:
    case 4:
        return float_near(rng, format, PICK(rng, landmarks), 1);
    case 5:
        return float_near(rng, format, rng_below(rng, 2) ? bias : -bias, 2);
    case 6:
        return rng_next(rng);
    case 7:
        return float_beside(rng, format, rng_below(rng, 2) ? previous : -previous);
    case 8:
        return float_near(rng, format, isnormal(previous) ? ilogb(previous) : -bias,
                          (int)float_fraction_bits(format) + 2);
    case 9:
        return float_beside(rng, format, ldexp(1, 1 - bias) / previous);
    default:
        return float_beside(rng, format, -previous * float_to_double(format, before_last));
    }
}

/* A warp shares a scale, as otherwise one term or a NaN would decide nearly every sum. */
static uint64_t tensor_float(Draw *draw, FloatFormat format, Domain domain)
{
    static const int spreads[TENSOR_STYLES] = {1, 3, 7, 2, 3, 2, 4, 1};
    Rng *rng = &draw->rng;
    unsigned style = draw->index / WARP_LANES % TENSOR_STYLES;
    int bias = exponent_bias(format);
    int end = domain == DOMAIN_ACCUMULATOR ? bias : bias / 2;
    if (style == 3 && rng_below(rng, 40) == 0)
        return float_edge(format, (unsigned)rng_below(rng, EDGE_COUNT));
    if (style >= 6 && rng_below(rng, 4) != 0)
        return rng_below(rng, 2) * float_sign_bit(format);
    int centre = style == 4 ? -end - 4 : style == 5 ? end - 2 : style == 7 ? -bias : 0;
    return float_near(rng, format, centre, spreads[style]);
}

static unsigned element_bits(PtxType type)
{
    bool is_pair = type == PTX_U16X2 || type == PTX_S16X2 || float_element_count(type) == 2;
    return MIN((unsigned)ptx_types[type].bits >> is_pair, 64);
}

static uint64_t draw_element(Draw *draw, ProbeValue value, unsigned shift)
{
    unsigned bits = element_bits(value.type);
    bool is_float = ptx_types[value.type].is_float;
    FloatFormat format = value.type == PTX_TF32 ? FLOAT_F32 : float_format_of(value.type);
    if (is_float && value.domain >= DOMAIN_MULTIPLICAND)
        return tensor_float(draw, format, value.domain);
    if (draw->index < draw->edge_cases && value.domain != DOMAIN_MULTIPLICAND) {
        bool is_systematic = draw->position < 2 && draw->edge_cases % EDGE_COUNT == 0 && shift == 0;
        unsigned edge = is_systematic ? draw->index / (draw->position ? EDGE_COUNT : 1) % EDGE_COUNT
                                      : (unsigned)rng_below(&draw->rng, EDGE_COUNT);
        return is_float ? float_edge(format, edge) : integer_edge(bits, edge);
    }
    uint64_t last = draw->previous[0] >> shift & low_bits(bits);
    return is_float ? random_float(draw, format, last, draw->previous[1] >> shift & low_bits(bits))
                    : random_integer(draw, bits, last);
}

/* A register that is wider than its type has further elements above it. */
static uint64_t draw_free(Draw *draw, ProbeValue value)
{
    unsigned bits = element_bits(value.type);
    if (bits < 8)
        return rng_next(&draw->rng) & low_bits(value.register_bits);
    uint64_t result = 0;
    for (unsigned shift = 0; shift < value.register_bits; shift += bits)
        result |= (draw_element(draw, value, shift) & low_bits(bits)) << shift;
    draw->position++;
    draw->previous[1] = draw->previous[0];
    return draw->previous[0] = result;
}

static uint64_t draw_for_warp(Draw *draw, ProbeValue value)
{
    unsigned warp = draw->index / WARP_LANES, lane = draw->index % WARP_LANES;
    Rng common = rng_new(draw->seed + warp, value.domain == DOMAIN_GROUP ? "group" : "value");
    uint64_t bits = rng_next(&common);
    if (value.domain == DOMAIN_GROUP)
        return warp % 2 ? UINT32_MAX : bits >> lane & 1 ? bits : ~bits;
    bool strays = warp % 3 != 0 && rng_below(&draw->rng, warp % 3 == 1 ? 32 : 2) == 0;
    return bits ^ (uint64_t)strays << rng_below(&draw->rng, 2) * (value.register_bits - 1);
}

static uint64_t draw_bits(Draw *draw, ProbeValue value)
{
    Rng *rng = &draw->rng;
    switch (value.domain) {
    case DOMAIN_ANY:
    case DOMAIN_MULTIPLICAND:
    case DOMAIN_ACCUMULATOR:
        return draw_free(draw, value);
    case DOMAIN_NONZERO:
        return draw_free(draw, value) ?: 7;
    case DOMAIN_COUNT:
        return draw->index % 4 == 3 ? draw_free(draw, value)
                                    : rng_below(rng, draw->index % 2 ? 67 : 34);
    case DOMAIN_BYTE:
        return rng_below(rng, draw->index % 4 == 3 ? 256 : draw->index % 2 ? 67 : 34);
    case DOMAIN_LANE:
        return rng_below(rng, WARP_LANES);
    case DOMAIN_SIGNED_LANE:
        return rng_below(rng, 2) ? rng_below(rng, 7) - 3 : rng_below(rng, 69) - 34;
    case DOMAIN_UP_TO_4:
        return rng_below(rng, 5);
    case DOMAIN_UP_TO_16:
        return rng_below(rng, 17);
    case DOMAIN_COPY_SIZE:
        return 4u << rng_below(rng, 3);
    case DOMAIN_GROUP:
    case DOMAIN_SHARED:
        return draw_for_warp(draw, value);
    case DOMAIN_PITCH:
        return 8u * (draw->index / WARP_LANES % 2 ? 128 : PROBE_TILE_CELL_BYTES) /
               ptx_types[value.type].bits;
    }
    g_assert_not_reached();
}

static uint64_t draw_value(Draw *draw, ProbeValue value)
{
    return draw_bits(draw, value) & low_bits(value.register_bits);
}

uint64_t sample_constant(Rng *rng, ProbeValue value)
{
    Draw draw = {.rng = {rng_next(rng)}, .edge_cases = 3, .position = 2};
    draw.index = (unsigned)rng_below(rng, 8);
    return draw_value(&draw, value);
}

static void draw_cell(Draw *draw, const Probe *probe, uint64_t *cell)
{
    ProbeValue value = {probe->cell_type, 64, DOMAIN_ANY};
    bool is_only_moved = probe->case_divisor > 1;
    for (unsigned i = probe->cell_bytes / 8; i-- > 0;) {
        draw->position = i ? 2 : 0;
        cell[i] = is_only_moved ? rng_next(&draw->rng) : draw_value(draw, value);
    }
    /* So that a 128-bit comparison sometimes holds. */
    if (probe->cell_type == PTX_B128 && draw->index % 2)
        cell[1] = cell[0];
}

static unsigned count_edge_cases(const Probe *probe, unsigned cases)
{
    unsigned free_values = probe->cell_bytes > 0;
    for (unsigned i = 0; i < probe->source_count; i++)
        free_values += probe->sources[i].type != PTX_PRED;
    unsigned wanted = free_values > 1 ? EDGE_COUNT * EDGE_COUNT : EDGE_COUNT;
    return MIN(wanted, cases / 2);
}

void sample_init(Sample *sample, const Probe *probe, unsigned cases, uint64_t seed)
{
    cases = MAX(cases / probe->case_divisor / probe->block_threads, 1) * probe->block_threads;
    size_t slots = probe_operand_slots(probe), cell_slots = probe->cell_bytes / 8;
    uint64_t *operands = g_new0(uint64_t, cases *slots);
    uint64_t *cells = g_new0(uint64_t, cases *cell_slots + 1);
    Draw draw = {.rng = rng_new(seed, probe->name), .edge_cases = count_edge_cases(probe, cases)};
    draw.seed = rng_next(&draw.rng);
    for (; draw.index < cases; draw.index++) {
        draw.position = 0;
        draw_cell(&draw, probe, cells + draw.index * cell_slots);
        for (unsigned i = 0; i < probe->source_count; i++)
            operands[draw.index * slots + i] = draw_value(&draw, probe->sources[i]);
    }
    *sample = (Sample){
        .probe = probe,
        .cases = cases,
        .operands = g_bytes_new_take(operands, cases * slots * 8),
        .cells = g_bytes_new_take(cells, MAX(cases * cell_slots, 1) * 8),
    };
    Hash data = hash_combine(hash_bytes(sample->operands), hash_bytes(sample->cells));
    sample->key = hash_add_text(data, probe->name).low & low_bits(KEY_BITS);
}

void sample_clear(Sample *sample)
{
    g_clear_pointer(&sample->operands, g_bytes_unref);
    g_clear_pointer(&sample->cells, g_bytes_unref);
}
