/* A matrix: the values that a run takes on each axis, as the user gave them. */
#pragma once

#include <glib.h>

#include "support/axes.h"

typedef struct {
    /* Checked and spelt canonically, but not yet resolved against a toolbox. null is the axis's
     * default. */
    GStrv values[AXIS_COUNT];
    bool needs_gpu;        /* a missing GPU is an error, unless `on` is given */
    GPtrArray *exclusions; /* read through matrix_exclusion */
} Matrix;

Matrix *matrix_new(void);

/* "quick", "nightly", or the path of a matrix file. */
Matrix *matrix_load(const char *name, GError **error);

void matrix_free(Matrix *matrix);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Matrix, matrix_free)

/* Replaces an axis's values with a comma-separated list, as its flag gives it. */
bool matrix_set(Matrix *matrix, Axis axis, const char *list, GError **error);

/* Why the matrix leaves this cell out (borrowed), or null. */
const char *matrix_exclusion(const Matrix *matrix, const char *kernel, const Axes *axes);
