/* One side's elements of one output, and the questions that every comparison asks about them. */
#pragma once

#include <glib.h>

#include "harness/inputs/trial.h"
#include "support/workload.h"

typedef struct {
    ValueType type;
    size_t count;
    GBytes *bits;       /* owned; null when this side has nothing to say */
    const void *data;   /* of `bits` */
    const void *poison; /* borrowed: an element that still has these bits is unwritten; or null */
    size_t written;     /* elements from here on are unwritten too */
} Column;

/* `bits` may be null; bits of the wrong size count as null. */
Column column_new(const Buffer *buffer, GBytes *bits);
/* What `outcome` holds for one of the trial's outputs. */
Column column_of(const Trial *trial, size_t output, const Outcome *outcome);
Column column_copy(const Column *column);
void column_clear(Column *column);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Column, column_clear)

/* Puts the written elements first, in increasing order. */
void column_sort(Column *column);

/* Whether both hold the same written bits in some order, without sorting either. */
bool column_is_permutation(const Column *a, const Column *b);

uint64_t column_bits(const Column *column, size_t index);
double column_number(const Column *column, size_t index);
bool column_is_written(const Column *column, size_t index);

/* Both unwritten, the same bits, or both a computed NaN. */
bool column_same(const Column *a, const Column *b, size_t index);

/* How far apart two elements are. It is infinite when only one is written, or only one is NaN. An
 * infinity counts as the first power of two that overflows. */
double column_distance(const Column *a, const Column *b, size_t index);

/* The median magnitude of a sample of the finite, non-zero elements; 0 if there are none. */
double column_typical_size(const Column *column);

/* The gap between neighbouring values of `type` at `number`; 1 for integers. */
double ulp_at(ValueType type, double number);
