/* The element types of arguments and buffers. A value travels as its bits, zero-extended. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <string.h>

typedef enum {
    VALUE_I8,
    VALUE_I16,
    VALUE_I32,
    VALUE_I64,
    VALUE_U8,
    VALUE_U16,
    VALUE_U32,
    VALUE_U64,
    VALUE_F16,
    VALUE_BF16,
    VALUE_F32,
    VALUE_F64,
} ValueType;
enum {
    VALUE_TYPE_COUNT = VALUE_F64 + 1
};

/* Indexed by type, and null-terminated. */
extern const char *const value_type_names[VALUE_TYPE_COUNT + 1];

size_t value_size(ValueType type);
bool value_is_float(ValueType type);
bool value_is_signed_integer(ValueType type);

/* The stored fraction bits of a floating-point type: 23 for f32. */
int value_fraction_bits(ValueType type);

/* Up to 8 bytes. The usual sizes become one load each, where memcpy would be a call and a stall. */
static inline uint64_t bits_load(const void *bytes, size_t size_bytes)
{
    uint64_t wide = 0;
    uint32_t narrow;
    if (size_bytes == sizeof narrow)
        return *(uint32_t *)memcpy(&narrow, bytes, sizeof narrow);
    if (size_bytes == sizeof wide)
        return *(uint64_t *)memcpy(&wide, bytes, sizeof wide);
    for (size_t i = 0; i < size_bytes; i++)
        wide |= (uint64_t)((const uint8_t *)bytes)[i] << 8 * i;
    return wide;
}

uint64_t value_load(ValueType type, const void *elements, size_t index);
void value_store(ValueType type, void *elements, size_t index, uint64_t bits);

double value_to_double(ValueType type, uint64_t bits);

/* For floating-point types: rounds once, to nearest even. */
uint64_t value_from_double(ValueType type, double number);

/* Decimal, with enough digits to read back, in any locale. The caller frees it. */
char *value_format(ValueType type, uint64_t bits);
