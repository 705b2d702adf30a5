/* Fills, and poison. */
#include "harness/inputs/fill.h"

#include <math.h>

#include "support/error.h"

const char *const fill_names[] = {
    [FILL_RANDOM] = "random",
    [FILL_EDGES] = "edges",
    [FILL_ZERO] = "zero",
    [FILL_IOTA] = "iota",
    nullptr,
};

enum {
    EDGE_LIMIT = 64
};

typedef struct {
    uint64_t bits[EDGE_LIMIT];
    size_t count;
} Edges;

static uint64_t width_mask(ValueType type)
{
    return UINT64_MAX >> (64 - 8 * value_size(type));
}

static uint64_t sign_bit(ValueType type)
{
    return (width_mask(type) >> 1) + 1;
}

uint64_t fill_poison(ValueType type)
{
    uint64_t pattern = 0xa5a5a5a5a5a5a5a5u & width_mask(type);
    if (!value_is_float(type))
        return pattern;
    uint64_t quiet_bit = (uint64_t)1 << (value_fraction_bits(type) - 1);
    return value_from_double(type, INFINITY) | (pattern & (quiet_bit - 1));
}

uint64_t fill_poison_unlike(uint64_t bits)
{
    return bits ^ 2;
}

GBytes *fill_poison_avoiding(ValueType type, GBytes *poison, GBytes *expected)
{
    size_t size;
    const void *before = g_bytes_get_data(poison, &size);
    const void *right = g_bytes_get_data(expected, nullptr);
    void *after = nullptr;
    for (size_t i = 0, count = size / value_size(type); i < count; i++) {
        uint64_t bits = value_load(type, before, i);
        if (bits != value_load(type, right, i))
            continue;
        after = after ? after : g_memdup2(before, size);
        value_store(type, after, i, fill_poison_unlike(bits));
    }
    return after ? g_bytes_new_take(after, size) : g_bytes_ref(poison);
}

static void repeat(char *data, size_t size, const void *pattern, size_t pattern_size)
{
    memcpy(data, pattern, MIN(size, pattern_size));
    for (size_t done = pattern_size; done < size; done *= 2)
        memcpy(data + done, data, MIN(done, size - done));
}

void fill_constant(ValueType type, void *elements, size_t count, uint64_t bits)
{
    repeat(elements, count * value_size(type), &bits, value_size(type));
}

static uint64_t random_value(const Fill *fill, ValueType type, Rng *rng)
{
    if (value_is_float(type)) {
        double low = fill->has_range ? value_to_double(type, fill->low) : -1;
        double high = fill->has_range ? value_to_double(type, fill->high) : 1;
        /* A product, so that small values have full significands too. */
        double unit = (double)(int64_t)rng_next(rng) * 0x1p-63;
        double number = low / 2 + high / 2 + unit * (high / 2 - low / 2);
        return value_from_double(type, CLAMP(number, low, high));
    }
    uint64_t span = (fill->high - fill->low) & width_mask(type);
    if (!fill->has_range || span == UINT64_MAX)
        return rng_next(rng);
    return fill->low + rng_below(rng, span + 1);
}

static bool is_in_range(const Fill *fill, ValueType type, uint64_t bits)
{
    if (!fill->has_range)
        return true;
    if (!value_is_float(type))
        return ((bits - fill->low) & width_mask(type)) <=
               ((fill->high - fill->low) & width_mask(type));
    double number = value_to_double(type, bits);
    return number >= value_to_double(type, fill->low) &&
           number <= value_to_double(type, fill->high);
}

static void add_edge(Edges *edges, const Fill *fill, ValueType type, uint64_t bits)
{
    g_assert(edges->count < EDGE_LIMIT);
    if (is_in_range(fill, type, bits))
        edges->bits[edges->count++] = bits;
}

static void add_float_edges(Edges *edges, const Fill *fill, ValueType type)
{
    uint64_t normal = (uint64_t)1 << value_fraction_bits(type);
    uint64_t one = value_from_double(type, 1);
    uint64_t infinity = value_from_double(type, INFINITY);
    uint64_t last_odd = value_from_double(type, 2 * (double)normal - 1);
    const uint64_t magnitudes[] = {
        0,        1,       normal - 1,   normal,           one - normal, one - 1,
        one,      one + 1, one + normal, one + normal / 2, last_odd,     infinity - 1,
        infinity,
    };
    for (size_t i = 0; i < G_N_ELEMENTS(magnitudes); i++) {
        add_edge(edges, fill, type, magnitudes[i]);
        add_edge(edges, fill, type, magnitudes[i] | sign_bit(type));
    }
    add_edge(edges, fill, type, infinity | normal / 2);
}

static void add_integer_edges(Edges *edges, const Fill *fill, ValueType type)
{
    static const unsigned powers[] = {1, 5, 6, 7, 8, 15, 16, 24, 31, 32, 63};
    add_edge(edges, fill, type, 0);
    for (size_t i = 0; i < G_N_ELEMENTS(powers) && powers[i] < 8 * value_size(type); i++) {
        uint64_t power = (uint64_t)1 << powers[i];
        add_edge(edges, fill, type, power - 1);
        add_edge(edges, fill, type, power);
        add_edge(edges, fill, type, 1 - power);
        add_edge(edges, fill, type, -power);
    }
}

/* Three elements in four are edges, and the rest random, so that edges meet ordinary values. */
static void fill_edges(const Fill *fill, ValueType type, void *data, size_t count, Rng *rng)
{
    Edges edges = {.bits = {fill->low, fill->high}, .count = fill->has_range ? 2 : 0};
    if (value_is_float(type))
        add_float_edges(&edges, fill, type);
    else
        add_integer_edges(&edges, fill, type);
    for (size_t i = 0; i < count; i++) {
        uint64_t bits = rng_below(rng, 4) ? edges.bits[rng_below(rng, edges.count)]
                                          : random_value(fill, type, rng);
        value_store(type, data, i, bits);
    }
}

GBytes *fill_generate(const Fill *fill, ValueType type, size_t count, Rng rng, GError **error)
{
    size_t size = count * value_size(type);
    if (fill->kind == FILL_PATTERN && g_bytes_get_size(fill->pattern) == size)
        return g_bytes_ref(fill->pattern);
    void *data = g_try_malloc0(size);
    if (!data) {
        error_set(error, DK_ERROR_ENVIRONMENT, "no memory for a buffer of %zu bytes", size);
        return nullptr;
    }
    switch (fill->kind) {
    case FILL_RANDOM:
        for (size_t i = 0; i < count; i++)
            value_store(type, data, i, random_value(fill, type, &rng));
        break;
    case FILL_EDGES:
        fill_edges(fill, type, data, count, &rng);
        break;
    case FILL_ZERO:
        break;
    case FILL_IOTA:
        for (size_t i = 0; i < count; i++)
            value_store(type, data, i,
                        value_is_float(type) ? value_from_double(type, (double)i) : i);
        break;
    case FILL_POISON:
        fill_constant(type, data, count, fill_poison(type));
        break;
    case FILL_PATTERN:
        repeat(data, size, g_bytes_get_data(fill->pattern, nullptr),
               g_bytes_get_size(fill->pattern));
        break;
    }
    return g_bytes_new_take(data, size);
}
