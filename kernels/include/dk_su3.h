// Complex 3x3 matrices on the device, for the lattice kernels. In memory an SU(3) link is its first
// two rows; the third is the conjugate of their cross product.
#pragma once

#include "diffkern.h"

namespace su3
{

struct Complex {
    double re, im;
};

struct Link {
    Complex m[2][3];
};

struct Matrix {
    Complex m[3][3];
};

// Written out entry by entry, as generated lattice code is: straight-line arithmetic under high
// register pressure at every optimisation level.
// clang-format off
#define SU3_MATRIX(ENTRY) \
    {{{ENTRY(0, 0), ENTRY(0, 1), ENTRY(0, 2)}, \
      {ENTRY(1, 0), ENTRY(1, 1), ENTRY(1, 2)}, \
      {ENTRY(2, 0), ENTRY(2, 1), ENTRY(2, 2)}}}
#define SU3_RE(x, y) (x.re * y.re - x.im * y.im)
#define SU3_IM(x, y) (x.re * y.im + x.im * y.re)
#define SU3_DOT(PART, i, j) \
    (PART(a.m[i][0], b.m[0][j]) + PART(a.m[i][1], b.m[1][j]) + PART(a.m[i][2], b.m[2][j]))
#define SU3_PRODUCT(i, j) {SU3_DOT(SU3_RE, i, j), SU3_DOT(SU3_IM, i, j)}
#define SU3_ADJOINT(i, j) {a.m[j][i].re, -a.m[j][i].im}
#define SU3_BLEND(i, j) {x * a.m[i][j].re + y * b.m[i][j].re, x * a.m[i][j].im + y * b.m[i][j].im}
#define SU3_CROSS(j, k) \
    {SU3_RE(u.m[0][j], u.m[1][k]) - SU3_RE(u.m[0][k], u.m[1][j]), \
     SU3_IM(u.m[0][k], u.m[1][j]) - SU3_IM(u.m[0][j], u.m[1][k])}
// clang-format on

__device__ inline Matrix operator*(const Matrix &a, const Matrix &b)
{
    return SU3_MATRIX(SU3_PRODUCT);
}

__device__ inline Matrix adjoint(const Matrix &a)
{
    return SU3_MATRIX(SU3_ADJOINT);
}

// x a + y b
__device__ inline Matrix blend(double x, const Matrix &a, double y, const Matrix &b)
{
    return SU3_MATRIX(SU3_BLEND);
}

__device__ inline Matrix expand(const Link &u)
{
    return {{{u.m[0][0], u.m[0][1], u.m[0][2]},
             {u.m[1][0], u.m[1][1], u.m[1][2]},
             {SU3_CROSS(1, 2), SU3_CROSS(2, 0), SU3_CROSS(0, 1)}}};
}

__device__ inline Link compress(const Matrix &a)
{
    return {{{a.m[0][0], a.m[0][1], a.m[0][2]}, {a.m[1][0], a.m[1][1], a.m[1][2]}}};
}

// Re tr(a b^dagger)
__device__ inline double overlap(const Matrix &a, const Matrix &b)
{
    double sum = 0;
    for (int i = 0; i < 3; i++) {
        for (int j = 0; j < 3; j++)
            sum += a.m[i][j].re * b.m[i][j].re + a.m[i][j].im * b.m[i][j].im;
    }
    return sum;
}

} // namespace su3
