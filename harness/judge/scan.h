/* Vector loops that clear whole blocks of elements, so that only blocks with something unusual in
 * them are judged one element at a time. False never means wrong. */
#pragma once

#include "harness/judge/column.h"

enum {
    SCAN_BLOCK = 1024
};

/* Distances that go with a column are floats, or doubles beside an f64. */
ValueType distance_type(ValueType type);

/* Each looks at the SCAN_BLOCK elements from `first`. */

/* Whether any element still has its poison. */
bool scan_finds_poison(const Column *column, size_t first);

/* Whether each float is nearer to `centre` than its window, or has the centre's bits and a window
 * that is not negative. */
bool scan_within_windows(const Column *column, const Column *centre, const void *windows,
                         size_t first);

/* Whether each float has the centre's bits, or is nearer to it than abs + rel * |centre|. */
bool scan_within_tolerance(const Column *column, const Column *centre, double abs, double rel,
                           size_t first);
