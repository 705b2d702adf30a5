/* Edge-heavy values. A seed regenerates them, so every draw is a statement of its own: C leaves
 * the order of a call's arguments to the compiler. */
#include "harness/fuzz/inputs.h"

#include <math.h>

static uint64_t low_bits(unsigned count)
{
    return UINT64_MAX >> (64 - count);
}

static uint64_t near(Rng *rng, uint64_t value)
{
    return value + rng_below(rng, 3) - 1;
}

static uint64_t edge_integer(Rng *rng, unsigned bits)
{
    static const uint8_t bytes[] = {0x00, 0x01, 0x7f, 0x80, 0xff, 0xff, 0x00, 0x55, 0xaa, 0x0f};
    static const unsigned widths[] = {8, 16, 24, 32, 64};
    unsigned width = widths[rng_below(rng, G_N_ELEMENTS(widths))];
    unsigned position = (unsigned)rng_below(rng, bits);
    uint64_t value = 0;
    switch (rng_below(rng, 10)) {
    case 0:
    case 1:
        return near(rng, 0);
    case 2:
        return near(rng, (uint64_t)1 << (bits - 1));
    case 3:
        return rng_below(rng, 17) - 8;
    case 4:
        return rng_below(rng, bits + 3);
    case 5:
        return near(rng, (uint64_t)1 << position);
    case 6:
        return near(rng, -((uint64_t)1 << position));
    case 7:
        value = low_bits(MIN(width, bits));
        value = rng_below(rng, 2) ? value : value >> 1;
        return near(rng, rng_below(rng, 2) ? value : ~value);
    case 8:
        return low_bits(1 + (unsigned)rng_below(rng, bits)) << position;
    default:
        for (unsigned i = 0; i < 8; i++)
            value = value << 8 | bytes[rng_below(rng, G_N_ELEMENTS(bytes))];
        return value;
    }
}

uint64_t fuzz_edge_integer(Rng *rng, unsigned bits)
{
    return edge_integer(rng, bits) & low_bits(bits);
}

uint64_t fuzz_edge_float(Rng *rng, ValueType type)
{
    static const double numbers[] = {0,      0,      1,      1,      2,      0.5,      1.5,
                                     2.5,    3,      127,    255,    256,    0x1p15,   0x1p16,
                                     0x1p24, 0x1p31, 0x1p32, 0x1p63, 0x1p64, INFINITY, NAN};
    uint64_t sign = (uint64_t)1 << (8 * value_size(type) - 1);
    uint64_t normal = (uint64_t)1 << value_fraction_bits(type);
    uint64_t infinity = value_from_double(type, INFINITY);
    const uint64_t limits[] = {1, normal - 1, normal, infinity - 1};
    uint64_t bits = value_from_double(type, numbers[rng_below(rng, G_N_ELEMENTS(numbers))]);
    uint64_t kind = rng_below(rng, 8);
    if (kind == 0)
        bits = limits[rng_below(rng, G_N_ELEMENTS(limits))];
    else if (kind == 1 && bits && bits < infinity)
        bits = near(rng, bits);
    return rng_below(rng, 2) ? bits | sign : bits;
}

static uint64_t random_value(Rng *rng, ValueType type)
{
    uint64_t bits = rng_next(rng);
    if (!value_is_float(type))
        return rng_below(rng, 4) ? bits : bits >> rng_below(rng, 64);
    double scale = (double)((uint64_t)1 << rng_below(rng, 3 * value_size(type)));
    return rng_below(rng, 4) ? value_from_double(type, (double)(int64_t)bits * 0x1p-64 * scale)
                             : bits;
}

static void fill(Rng *rng, ValueType type, void *values, size_t size_bytes)
{
    unsigned bits = 8 * (unsigned)value_size(type);
    for (size_t i = 0; i < size_bytes / value_size(type); i++) {
        uint64_t kind = rng_below(rng, 16);
        uint64_t value = i ? value_load(type, values, i - 1) : 0;
        if (kind < 8)
            value = value_is_float(type) ? fuzz_edge_float(rng, type) : edge_integer(rng, bits);
        else if (kind == 8)
            value = value_is_float(type) ? value ^ (uint64_t)1 << (bits - 1) : -value;
        else if (kind > 9)
            value = random_value(rng, type);
        value_store(type, values, i, value & low_bits(bits));
    }
}

GBytes *fuzz_inputs(uint64_t seed)
{
    Rng rng = rng_new(seed, "fuzz inputs");
    FuzzInput *inputs = g_new(FuzzInput, FUZZ_THREADS);
    for (FuzzInput *in = inputs; in < inputs + FUZZ_THREADS; in++) {
        fill(&rng, VALUE_U32, in->i32, sizeof in->i32);
        fill(&rng, VALUE_U16, in->i16, sizeof in->i16);
        fill(&rng, VALUE_F16, in->f16, sizeof in->f16);
        fill(&rng, VALUE_F32, in->f32, sizeof in->f32);
        fill(&rng, VALUE_U64, in->i64, sizeof in->i64);
        fill(&rng, VALUE_F64, in->f64, sizeof in->f64);
    }
    return g_bytes_new_take(inputs, FUZZ_THREADS * sizeof *inputs);
}
