/* Buffers from files: NumPy's .npy, or raw little-endian elements. */
#pragma once

#include <glib.h>

#include "support/value.h"

constexpr size_t DATA_LIMIT_BYTES = (size_t)4 << 30;

typedef struct {
    ValueType type;
    size_t count;      /* the file must hold exactly this many elements; 0 takes what it holds */
    bool column_major; /* how to lay out a .npy array, whichever order the file stores it in */
} DataRequest;

/* Nothing is converted but byte order and layout: another element type is an error. */
GBytes *data_file_read(const char *path, const DataRequest *request, GError **error);
