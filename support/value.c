/* Element types, and conversions between their bits and numbers. */
#include "support/value.h"

#include <glib.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

const char *const value_type_names[VALUE_TYPE_COUNT + 1] = {
    "i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64", "f16", "bf16", "f32", "f64",
};

static const struct {
    uint8_t size_bytes;
    uint8_t fraction_bits;
    const char *format;
} types[VALUE_TYPE_COUNT] = {
    [VALUE_I8] = {.size_bytes = 1},  [VALUE_I16] = {.size_bytes = 2},
    [VALUE_I32] = {.size_bytes = 4}, [VALUE_I64] = {.size_bytes = 8},
    [VALUE_U8] = {.size_bytes = 1},  [VALUE_U16] = {.size_bytes = 2},
    [VALUE_U32] = {.size_bytes = 4}, [VALUE_U64] = {.size_bytes = 8},
    [VALUE_F16] = {2, 10, "%.5g"},   [VALUE_BF16] = {2, 7, "%.4g"},
    [VALUE_F32] = {4, 23, "%.9g"},   [VALUE_F64] = {8, 52, "%.17g"},
};

size_t value_size(ValueType type)
{
    return types[type].size_bytes;
}

bool value_is_float(ValueType type)
{
    return type >= VALUE_F16;
}

bool value_is_signed_integer(ValueType type)
{
    return type <= VALUE_I64;
}

int value_fraction_bits(ValueType type)
{
    return types[type].fraction_bits;
}

uint64_t value_load(ValueType type, const void *elements, size_t index)
{
    return bits_load((const char *)elements + index * value_size(type), value_size(type));
}

void value_store(ValueType type, void *elements, size_t index, uint64_t bits)
{
    memcpy((char *)elements + index * value_size(type), &bits, value_size(type));
}

static int64_t sign_extend(ValueType type, uint64_t bits)
{
    size_t spare = 64 - 8 * value_size(type);
    return (int64_t)(bits << spare) >> spare;
}

/* f16 and bf16 differ only in where the exponent ends and the fraction starts. */
static double half_to_double(int fraction_bits, uint64_t bits)
{
    int top = (1 << (15 - fraction_bits)) - 1;
    int exponent = (int)(bits >> fraction_bits) & top;
    int fraction = (int)bits & ((1 << fraction_bits) - 1);
    double magnitude = fraction ? NAN : INFINITY;
    if (exponent != top) {
        int significand = exponent ? fraction | 1 << fraction_bits : fraction;
        magnitude = ldexp(significand, MAX(exponent, 1) - top / 2 - fraction_bits);
    }
    return bits & 0x8000 ? -magnitude : magnitude;
}

static uint64_t half_from_double(int fraction_bits, double number)
{
    int top = (1 << (15 - fraction_bits)) - 1;
    uint64_t infinity = (uint64_t)top << fraction_bits;
    uint64_t sign = signbit(number) ? 0x8000 : 0;
    if (isnan(number))
        return 0x7fff;
    if (isinf(number) || number == 0)
        return sign | (number == 0 ? 0 : infinity);
    int exponent = MAX(ilogb(number) + top / 2, 1);
    double significand = nearbyint(ldexp(fabs(number), fraction_bits + top / 2 - exponent));
    /* The significand's leading bit, and any carry from rounding, add to the exponent. */
    uint64_t bits = ((uint64_t)(exponent - 1) << fraction_bits) + (uint64_t)significand;
    return sign | MIN(bits, infinity);
}

double value_to_double(ValueType type, uint64_t bits)
{
    if (type == VALUE_F64) {
        double number;
        memcpy(&number, &bits, sizeof number);
        return number;
    }
    if (type == VALUE_F32) {
        float number;
        memcpy(&number, &bits, sizeof number);
        return number;
    }
    if (value_is_float(type))
        return half_to_double(value_fraction_bits(type), bits);
    return value_is_signed_integer(type) ? (double)sign_extend(type, bits) : (double)bits;
}

uint64_t value_from_double(ValueType type, double number)
{
    g_assert(value_is_float(type));
    if (type == VALUE_F64)
        return value_load(type, &number, 0);
    if (type == VALUE_F32)
        return value_load(type, &(float){(float)number}, 0);
    return half_from_double(value_fraction_bits(type), number);
}

char *value_format(ValueType type, uint64_t bits)
{
    if (value_is_signed_integer(type))
        return g_strdup_printf("%" PRId64, sign_extend(type, bits));
    if (!value_is_float(type))
        return g_strdup_printf("%" PRIu64, bits);
    char text[G_ASCII_DTOSTR_BUF_SIZE];
    return g_strdup(
        g_ascii_formatd(text, sizeof text, types[type].format, value_to_double(type, bits)));
}
