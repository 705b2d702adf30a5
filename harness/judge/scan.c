/* The block scans. Each loop has a fixed length and no branch, which lets it be vectorised. */
#include "harness/judge/scan.h"

#include <math.h>
#include <string.h>

#define VECTORISED [[gnu::target_clones("avx2", "default")]]

ValueType distance_type(ValueType type)
{
    return type == VALUE_F64 ? VALUE_F64 : VALUE_F32;
}

static inline double from_f64(uint64_t bits)
{
    double number;
    memcpy(&number, &bits, sizeof number);
    return number;
}

static inline float from_f32(uint32_t bits)
{
    float number;
    memcpy(&number, &bits, sizeof number);
    return number;
}

static inline float from_bf16(uint16_t bits)
{
    return from_f32((uint32_t)bits << 16);
}

/* Infinities and NaNs both become NaN, which is near nothing. */
static inline float from_f16(uint16_t bits)
{
    uint32_t special = (bits & 0x7c00u) == 0x7c00u ? 0x7fc00000u : 0;
    return from_f32((bits & 0x8000u) << 16 | (bits & 0x7fffu) << 13 | special) * 0x1p112f;
}

#define DEFINE_FINDS_EQUAL(Bits)                                                                   \
    VECTORISED static bool finds_equal_##Bits(const Bits *a, const Bits *b)                        \
    {                                                                                              \
        Bits found = 0;                                                                            \
        for (size_t i = 0; i < SCAN_BLOCK; i++)                                                    \
            found |= (Bits)(a[i] == b[i]);                                                         \
        return found;                                                                              \
    }

DEFINE_FINDS_EQUAL(uint8_t)
DEFINE_FINDS_EQUAL(uint16_t)
DEFINE_FINDS_EQUAL(uint32_t)
DEFINE_FINDS_EQUAL(uint64_t)

#define DEFINE_SCANS(name, Bits, Real, Mask, magnitude)                                            \
    VECTORISED static bool windows_##name(const void *column, const void *centres,                 \
                                          const void *windows)                                     \
    {                                                                                              \
        const Bits *a = column, *b = centres;                                                      \
        const Real *window = windows;                                                              \
        Mask inside = 1;                                                                           \
        for (size_t i = 0; i < SCAN_BLOCK; i++) {                                                  \
            Real distance = magnitude(from_##name(a[i]) - from_##name(b[i]));                      \
            inside &= (Mask)((distance < window[i]) | ((a[i] == b[i]) & (window[i] >= 0)));        \
        }                                                                                          \
        return inside;                                                                             \
    }                                                                                              \
    VECTORISED static bool tolerance_##name(const void *column, const void *centres, double abs,   \
                                            double rel)                                            \
    {                                                                                              \
        const Bits *a = column, *b = centres;                                                      \
        Real base = (Real)(abs * 0.999), slope = (Real)(rel * 0.999);                              \
        Mask inside = 1;                                                                           \
        for (size_t i = 0; i < SCAN_BLOCK; i++) {                                                  \
            Real centre = from_##name(b[i]), distance = magnitude(from_##name(a[i]) - centre);     \
            inside &= (Mask)((distance < base + slope * magnitude(centre)) | (a[i] == b[i]));      \
        }                                                                                          \
        return inside;                                                                             \
    }

DEFINE_SCANS(f16, uint16_t, float, uint32_t, fabsf)
DEFINE_SCANS(bf16, uint16_t, float, uint32_t, fabsf)
DEFINE_SCANS(f32, uint32_t, float, uint32_t, fabsf)
DEFINE_SCANS(f64, uint64_t, double, uint64_t, fabs)

static const struct {
    bool (*windows)(const void *column, const void *centres, const void *windows);
    bool (*tolerance)(const void *column, const void *centres, double abs, double rel);
} scans[VALUE_TYPE_COUNT] = {
    [VALUE_F16] = {windows_f16, tolerance_f16},
    [VALUE_BF16] = {windows_bf16, tolerance_bf16},
    [VALUE_F32] = {windows_f32, tolerance_f32},
    [VALUE_F64] = {windows_f64, tolerance_f64},
};

static const void *from(ValueType type, const void *elements, size_t first)
{
    return (const char *)elements + first * value_size(type);
}

bool scan_finds_poison(const Column *column, size_t first)
{
    if (!column->poison)
        return false;
    const void *a = from(column->type, column->data, first);
    const void *b = from(column->type, column->poison, first);
    size_t size = value_size(column->type);
    if (size <= 2)
        return size == 1 ? finds_equal_uint8_t(a, b) : finds_equal_uint16_t(a, b);
    return size == 4 ? finds_equal_uint32_t(a, b) : finds_equal_uint64_t(a, b);
}

bool scan_within_windows(const Column *column, const Column *centre, const void *windows,
                         size_t first)
{
    ValueType type = column->type;
    return scans[type].windows &&
           scans[type].windows(from(type, column->data, first), from(type, centre->data, first),
                               from(distance_type(type), windows, first));
}

bool scan_within_tolerance(const Column *column, const Column *centre, double abs, double rel,
                           size_t first)
{
    ValueType type = column->type;
    return scans[type].tolerance &&
           scans[type].tolerance(from(type, column->data, first), from(type, centre->data, first),
                                 abs, rel);
}
