/* One element of a floating-point matrix product, as tensor cores compute it. */
#pragma once

#include "reference/emulator/softfloat.h"

/* A multiplicand or an accumulator, with the exponent that it is stored with. */
typedef struct {
    double value;
    int exponent;
} TensorTerm;

TensorTerm tensor_term(FloatFormat format, uint64_t bits);

typedef struct {
    FloatFormat a;
    FloatFormat c;
    FloatMode d;
    unsigned k;
    unsigned step; /* the products that one hardware instruction adds; 1 is a chain of FMAs */
} TensorSum;

/* c + Σ a[i]·b[i]. The manual leaves the order and rounding open; this follows Hopper. */
uint64_t tensor_dot(const TensorSum *sum, const TensorTerm *a, const TensorTerm *b, uint64_t c);
