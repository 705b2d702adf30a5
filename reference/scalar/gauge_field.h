/* SU(3) gauge fields on a periodic L^4 lattice, for the lattice references. Site (x0, x1, x2, x3)
 * has index x0 + L (x1 + L (x2 + L x3)). Its four links follow each other, and each is the first
 * two rows of its matrix as (real, imaginary) pairs. */
#pragma once

#include <complex.h>
#include <math.h>

#include "diffkern_host.h"

enum {
    SITE_COUNT = L * L * L * L,
    LINK_DOUBLES = 12,
};

typedef struct {
    double complex at[3][3];
} Mat3;

/* A hop along direction `mu`, forwards (+1) or backwards (-1). */
typedef struct {
    int mu;
    int sign;
} Hop;

static const Mat3 identity = {{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}};

static inline Mat3 times(Mat3 a, Mat3 b)
{
    Mat3 c;
    for (int i = 0; i < 3; i++) {
        for (int j = 0; j < 3; j++)
            c.at[i][j] =
                a.at[i][0] * b.at[0][j] + a.at[i][1] * b.at[1][j] + a.at[i][2] * b.at[2][j];
    }
    return c;
}

static inline Mat3 dagger(Mat3 a)
{
    Mat3 c;
    for (int i = 0; i < 3; i++) {
        for (int j = 0; j < 3; j++)
            c.at[i][j] = conj(a.at[j][i]);
    }
    return c;
}

static inline double complex trace(Mat3 a)
{
    return a.at[0][0] + a.at[1][1] + a.at[2][2];
}

static inline Mat3 get_link(const double *links, int site, int mu)
{
    const double *stored = links + (size_t)(4 * site + mu) * LINK_DOUBLES;
    Mat3 u;
    for (int k = 0; k < 6; k++)
        u.at[k / 3][k % 3] = __builtin_complex(stored[2 * k], stored[2 * k + 1]);
    for (int i = 0; i < 3; i++) {
        int j = (i + 1) % 3, k = (i + 2) % 3;
        u.at[2][i] = conj(u.at[0][j] * u.at[1][k] - u.at[0][k] * u.at[1][j]);
    }
    return u;
}

static inline void put_rows(double *stored, Mat3 u)
{
    for (int k = 0; k < 6; k++) {
        stored[2 * k] = creal(u.at[k / 3][k % 3]);
        stored[2 * k + 1] = cimag(u.at[k / 3][k % 3]);
    }
}

static inline int hop_from(int site, Hop hop)
{
    int stride = 1;
    for (int mu = 0; mu < hop.mu; mu++)
        stride *= L;
    int x = site / stride % L;
    return site + ((x + hop.sign + L) % L - x) * stride;
}

/* The ordered product of the links along a path from `site`. */
static inline Mat3 transport(const double *links, int site, const Hop *path, int hop_count)
{
    Mat3 product = identity;
    for (int i = 0; i < hop_count; i++) {
        int next = hop_from(site, path[i]);
        Mat3 u = path[i].sign > 0 ? get_link(links, site, path[i].mu)
                                  : dagger(get_link(links, next, path[i].mu));
        product = i ? times(product, u) : u;
        site = next;
    }
    return product;
}

static inline double complex inner(const double complex *a, const double complex *b)
{
    return conj(a[0]) * b[0] + conj(a[1]) * b[1] + conj(a[2]) * b[2];
}

/* A random unit vector, orthogonal to `other`, which is a unit vector or zero. */
static inline void random_row(double complex *row, const double complex *other, uint64_t *state)
{
    double norm;
    do {
        for (int j = 0; j < 3; j++) {
            double re = 2 * dk_uniform(state) - 1;
            row[j] = __builtin_complex(re, 2 * dk_uniform(state) - 1);
        }
        double complex along = inner(other, row);
        for (int j = 0; j < 3; j++)
            row[j] -= along * other[j];
        norm = sqrt(creal(inner(row, row)));
    } while (norm < 0.5); /* a short remainder would magnify its rounding errors */
    for (int j = 0; j < 3; j++)
        row[j] /= norm;
}

/* The input generator: a hot start. */
static inline void random_links(double *links, size_t count, uint64_t seed)
{
    for (size_t i = 0; i < count; i += LINK_DOUBLES) {
        Mat3 u = {0};
        random_row(u.at[0], u.at[2], &seed);
        random_row(u.at[1], u.at[0], &seed);
        put_rows(links + i, u);
    }
}
