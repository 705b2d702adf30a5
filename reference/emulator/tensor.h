/* One element of a floating-point matrix product, as tensor cores compute it. */
#pragma once

#include "reference/emulator/softfloat.h"

/* A multiplicand or an accumulator, with the exponent that it is stored with. */
typedef struct {
    double value;
    int exponent;
} TensorTerm;

TensorTerm tensor_term(FloatFormat format, uint64_t bits);

/* How ptxas builds the sum from the hardware's instructions. */
typedef enum {
    TENSOR_BLOCKS,      /* one aligned sum for each `step` products */
    TENSOR_INTERLEAVED, /* fp8: two aligned sums of halves, and then the accumulator */
    TENSOR_FMAS,        /* f64 */
    TENSOR_SINGLES,     /* m8n8k4 on halves, with no tensor core */
} TensorMethod;

typedef struct {
    TensorMethod method;
    FloatFormat c;
    FloatMode d;
    unsigned k;
    unsigned step;
} TensorSum;

/* c + Σ a[i]·b[i]. The manual leaves the order and rounding open; this follows Hopper. */
uint64_t tensor_dot(const TensorSum *sum, const TensorTerm *a, const TensorTerm *b, uint64_t c);
