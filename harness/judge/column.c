/* Columns: unwritten elements, NaN and infinity are given their meaning here, once. */
#include "harness/judge/column.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

#include "support/rng.h"

enum {
    TYPICAL_SAMPLES = 1021
};

Column column_new(const Buffer *buffer, GBytes *bits)
{
    Column column = {.type = buffer->type, .count = buffer_count(buffer)};
    column.written = column.count;
    if (buffer->poisoned)
        column.poison = g_bytes_get_data(buffer->initial, nullptr);
    if (bits && g_bytes_get_size(bits) == g_bytes_get_size(buffer->initial)) {
        column.bits = g_bytes_ref(bits);
        column.data = g_bytes_get_data(bits, nullptr);
    }
    return column;
}

Column column_of(const Trial *trial, size_t output, const Outcome *outcome)
{
    uint32_t buffer = g_array_index(trial->outputs, Expected, output).buffer;
    return column_new(trial->workload->buffers->pdata[buffer], outcome->buffers->pdata[buffer]);
}

Column column_copy(const Column *column)
{
    if (column->bits)
        g_bytes_ref(column->bits);
    return *column;
}

void column_clear(Column *column)
{
    g_clear_pointer(&column->bits, g_bytes_unref);
    column->data = nullptr;
}

static inline uint64_t load(const void *data, size_t size_bytes, size_t index)
{
    if (size_bytes == 4)
        return ((const uint32_t *)data)[index];
    if (size_bytes == 8)
        return ((const uint64_t *)data)[index];
    return size_bytes == 2 ? ((const uint16_t *)data)[index] : ((const uint8_t *)data)[index];
}

uint64_t column_bits(const Column *column, size_t index)
{
    return load(column->data, value_size(column->type), index);
}

double column_number(const Column *column, size_t index)
{
    return value_to_double(column->type, column_bits(column, index));
}

bool column_is_written(const Column *column, size_t index)
{
    size_t size = value_size(column->type);
    return index < column->written && !(column->poison && load(column->poison, size, index) ==
                                                              load(column->data, size, index));
}

static uint64_t sign_bit(ValueType type)
{
    return UINT64_C(1) << (8 * value_size(type) - 1);
}

/* An unsigned number that orders as the value does, with every NaN last. */
static uint64_t key_from_bits(ValueType type, uint64_t bits)
{
    uint64_t sign = sign_bit(type), all = sign | (sign - 1);
    if (!value_is_float(type))
        return value_is_signed_integer(type) ? bits ^ sign : bits;
    if (isnan(value_to_double(type, bits)))
        return all;
    return bits & sign ? bits ^ all : bits ^ sign;
}

static uint64_t key_to_bits(ValueType type, uint64_t key)
{
    uint64_t sign = sign_bit(type);
    if (!value_is_float(type))
        return key_from_bits(type, key);
    return key & sign ? key ^ sign : key ^ (sign | (sign - 1));
}

static int compare_keys(const void *a, const void *b)
{
    uint64_t left = *(const uint64_t *)a, right = *(const uint64_t *)b;
    return (left > right) - (left < right);
}

void column_sort(Column *column)
{
    if (!column->bits || column->count == 0)
        return;
    g_autofree uint64_t *keys = g_new(uint64_t, column->count);
    size_t written = 0;
    for (size_t i = 0; i < column->count; i++) {
        if (column_is_written(column, i))
            keys[written++] = key_from_bits(column->type, column_bits(column, i));
    }
    qsort(keys, written, sizeof *keys, compare_keys);
    size_t size_bytes = g_bytes_get_size(column->bits);
    void *sorted = g_malloc0(size_bytes);
    for (size_t i = 0; i < written; i++)
        value_store(column->type, sorted, i, key_to_bits(column->type, keys[i]));
    g_bytes_unref(column->bits);
    column->bits = g_bytes_new_take(sorted, size_bytes);
    column->data = sorted;
    column->poison = nullptr;
    column->written = written;
}

static uint64_t sum_of_hashes(const Column *column)
{
    size_t size = value_size(column->type);
    uint64_t sum = 0;
    for (size_t i = 0; i < column->written; i++) {
        Rng mixer = {load(column->data, size, i)};
        if (!column->poison || load(column->poison, size, i) != mixer.state)
            sum += rng_next(&mixer);
    }
    return sum;
}

bool column_is_permutation(const Column *a, const Column *b)
{
    return sum_of_hashes(a) == sum_of_hashes(b);
}

bool column_same(const Column *a, const Column *b, size_t index)
{
    bool written = column_is_written(a, index);
    if (written != column_is_written(b, index))
        return false;
    return !written || column_bits(a, index) == column_bits(b, index) ||
           (isnan(column_number(a, index)) && isnan(column_number(b, index)));
}

static int max_exponent(ValueType type)
{
    int exponent_bits = 8 * (int)value_size(type) - 1 - value_fraction_bits(type);
    return (1 << (exponent_bits - 1)) - 1;
}

static double saturate(ValueType type, double number)
{
    if (!isinf(number))
        return number;
    return copysign(fmin(ldexp(1, max_exponent(type) + 1), DBL_MAX), number);
}

double column_distance(const Column *a, const Column *b, size_t index)
{
    if (column_same(a, b, index))
        return 0;
    if (!column_is_written(a, index) || !column_is_written(b, index))
        return INFINITY;
    if (!value_is_float(a->type)) {
        uint64_t left = key_from_bits(a->type, column_bits(a, index));
        uint64_t right = key_from_bits(a->type, column_bits(b, index));
        return (double)(MAX(left, right) - MIN(left, right));
    }
    double distance = fabs(saturate(a->type, column_number(a, index)) -
                           saturate(a->type, column_number(b, index)));
    return isnan(distance) ? INFINITY : distance;
}

/* What would be at `rank` if the keys were sorted. It reorders them. */
static uint64_t select_key(uint64_t *keys, size_t count, size_t rank)
{
    for (Rng rng = {};;) {
        uint64_t pivot = keys[rng_below(&rng, count)];
        size_t below = 0, above = 0;
        for (size_t i = 0; i < count; i++) {
            below += keys[i] < pivot;
            above += keys[i] > pivot;
        }
        bool is_below = rank < below;
        if (!is_below && rank < count - above)
            return pivot;
        size_t kept = 0;
        for (size_t i = 0; i < count; i++) {
            uint64_t key = keys[kept] = keys[i];
            kept += is_below ? key < pivot : key > pivot;
        }
        rank -= is_below ? 0 : count - above;
        count = kept;
    }
}

double column_typical_size(const Column *column)
{
    uint64_t keys[TYPICAL_SAMPLES];
    size_t found = 0, samples = MIN(column->count, TYPICAL_SAMPLES);
    Rng rng = {};
    for (size_t sample = 0; sample < samples; sample++) {
        size_t index = samples == column->count ? sample : rng_below(&rng, column->count);
        double size = fabs(column_number(column, index));
        if (column_is_written(column, index) && size > 0 && isfinite(size))
            keys[found++] = value_from_double(VALUE_F64, size);
    }
    return found ? value_to_double(VALUE_F64, select_key(keys, found, found / 2)) : 0;
}

double ulp_at(ValueType type, double number)
{
    if (!value_is_float(type))
        return 1;
    int top = max_exponent(type);
    int exponent = isfinite(number) && number != 0 ? MAX(ilogb(number), 1 - top)
                   : number == 0                   ? 1 - top
                                                   : top;
    return ldexp(1, exponent - value_fraction_bits(type));
}
