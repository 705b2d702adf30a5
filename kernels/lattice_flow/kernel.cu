// Gradient flow of SU(3) links on a periodic L^4 lattice, one thread a link: dU/dt = Z(U) U.
//
// For the Wilson flow, Z is minus the traceless anti-Hermitian part of the plaquettes through the
// link. The Zeuthen flow weighs plaquettes by 5/3 and 2x1 rectangles by -1/12, and then applies
// 1 + D/12, where D is the covariant second difference along the link.
#include "dk_su3.h"

using namespace su3;

namespace flow
{

constexpr int LINKS = 4 * L * L * L * L;
constexpr int BACK = 4; // directions 0 to 3 are forwards, and d ^ BACK is the opposite of d
constexpr int TAYLOR_ORDER = 13;

// A traceless anti-Hermitian matrix: its imaginary diagonal, then entries 01, 02 and 12.
struct Algebra {
    double diagonal[3];
    Complex upper[3];
};

// One stage of the Runge-Kutta scheme: A = keep A + weight Z, and then U = exp(step A) U.
struct Stage {
    double keep, weight, step;
};

using Links = dk::Span<const Link>;

__device__ int own_link()
{
    return blockIdx.x * blockDim.x + threadIdx.x;
}

__device__ int neighbour(int site, int d)
{
    int mu = d % 4;
    int stride = mu == 0 ? 1 : mu == 1 ? L : mu == 2 ? L * L : L * L * L;
    int x = site / stride % L;
    if (d < BACK)
        return x == L - 1 ? site - (L - 1) * stride : site + stride;
    return x == 0 ? site + (L - 1) * stride : site - stride;
}

// From `site` to its neighbour along d. The field holds `slots` matrices for each forward link.
__device__ Matrix hop(Links field, int site, int d, int slots = 1, int slot = 0)
{
    if (d < BACK)
        return expand(field[(4 * site + d) * slots + slot]);
    return adjoint(expand(field[(4 * neighbour(site, d) + d - BACK) * slots + slot]));
}

// From `site` to its neighbour along mu, round the square on the side d.
__device__ Matrix staple(Links links, int site, int mu, int d)
{
    return hop(links, site, d) * hop(links, neighbour(site, d), mu) *
           adjoint(hop(links, neighbour(site, mu), d));
}

// The traceless anti-Hermitian part of `scale` a.
__device__ Algebra project(double scale, const Matrix &a)
{
    double mean = (a.m[0][0].im + a.m[1][1].im + a.m[2][2].im) / 3, half = scale / 2;
    return {{scale * (a.m[0][0].im - mean), scale * (a.m[1][1].im - mean),
             scale * (a.m[2][2].im - mean)},
            {{half * (a.m[0][1].re - a.m[1][0].re), half * (a.m[0][1].im + a.m[1][0].im)},
             {half * (a.m[0][2].re - a.m[2][0].re), half * (a.m[0][2].im + a.m[2][0].im)},
             {half * (a.m[1][2].re - a.m[2][1].re), half * (a.m[1][2].im + a.m[2][1].im)}}};
}

__device__ Matrix embed(const Algebra &z)
{
    const Complex *u = z.upper;
    return {{{{0, z.diagonal[0]}, u[0], u[1]},
             {{-u[0].re, u[0].im}, {0, z.diagonal[1]}, u[2]},
             {{-u[1].re, u[1].im}, {-u[2].re, u[2].im}, {0, z.diagonal[2]}}}};
}

// By Cayley and Hamilton, x^3 = t x + i d with t and d real. So Horner's rule for the Taylor series
// needs only the three coefficients of q0 + q1 x + q2 x^2.
__device__ Matrix exponential(const Matrix &x)
{
    Matrix square = x * x;
    double t = (square.m[0][0].re + square.m[1][1].re + square.m[2][2].re) / 2, d = 0;
    for (int i = 0; i < 3; i++) {
        for (int j = 0; j < 3; j++)
            d += SU3_IM(square.m[i][j], x.m[j][i]);
    }
    d /= 3;
    Complex q0 = {1, 0}, q1 = {0, 0}, q2 = {0, 0};
    for (int n = TAYLOR_ORDER; n > 0; n--) {
        double inverse = 1.0 / n;
        Complex constant = {1 - d * q2.im * inverse, d * q2.re * inverse};
        Complex linear = {(q0.re + t * q2.re) * inverse, (q0.im + t * q2.im) * inverse};
        q2 = {q1.re * inverse, q1.im * inverse};
        q1 = linear;
        q0 = constant;
    }
    Matrix sum;
    for (int i = 0; i < 3; i++) {
        for (int j = 0; j < 3; j++) {
            Complex a = x.m[i][j], b = square.m[i][j];
            sum.m[i][j] = {SU3_RE(q1, a) + SU3_RE(q2, b), SU3_IM(q1, a) + SU3_IM(q2, b)};
        }
        sum.m[i][i] = {sum.m[i][i].re + q0.re, sum.m[i][i].im + q0.im};
    }
    return sum;
}

__global__ void wilson_force(const Link *link_data, Algebra *force)
{
    Links links = dk::span(link_data, LINKS);
    int link = own_link(), site = link / 4, mu = link % 4;
    Matrix paths = {};
    for (int d = 0; d < 8; d++) {
        if (d % 4 != mu)
            paths = blend(1, paths, 1, staple(links, site, mu, d));
    }
    dk::span(force, LINKS)[link] = project(-1, expand(links[link]) * adjoint(paths));
}

// Keeps each link's staples, by side, since every rectangle is a staple with a detour.
__global__ void store_staples(const Link *link_data, Link *staples)
{
    int link = own_link();
    for (int d = 0; d < 8; d++) {
        if (d % 4 != link % 4)
            dk::span(staples, 8 * LINKS)[8 * link + d] =
                compress(staple(dk::span(link_data, LINKS), link / 4, link % 4, d));
    }
}

__global__ void symanzik_force(const Link *link_data, const Link *staple_data, Algebra *force)
{
    constexpr double SQUARE = 5.0 / 3, RECTANGLE = -1.0 / 12;
    Links links = dk::span(link_data, LINKS), staples = dk::span(staple_data, 8 * LINKS);
    int link = own_link(), site = link / 4, mu = link % 4, end = neighbour(site, mu);
    Matrix paths = {};
    for (int d = 0; d < 8; d++) {
        if (d % 4 == mu)
            continue;
        int side = neighbour(site, d), far = neighbour(end, d);
        Matrix out = hop(links, site, d), across = hop(links, side, mu);
        Matrix last =
            blend(SQUARE, hop(links, far, d ^ BACK), RECTANGLE, hop(staples, far, d ^ BACK, 8, mu));
        Matrix detours = blend(RECTANGLE, hop(staples, site, d, 8, mu ^ BACK) * across, RECTANGLE,
                               out * hop(staples, side, mu, 8, d));
        Matrix sum = blend(1, out * across * last, 1, detours * hop(links, far, d ^ BACK));
        paths = blend(1, paths, 1, sum);
    }
    dk::span(force, LINKS)[link] = project(-1, expand(links[link]) * adjoint(paths));
}

__global__ void zeuthen_force(const Link *link_data, const Algebra *symanzik_data, Algebra *force)
{
    auto symanzik = dk::span(symanzik_data, LINKS);
    int link = own_link(), site = link / 4, mu = link % 4;
    Matrix sum = embed(symanzik[link]);
    for (int d = mu; d < 8; d += BACK) {
        Matrix u = hop(dk::span(link_data, LINKS), site, d);
        Matrix carried = u * embed(symanzik[4 * neighbour(site, d) + mu]) * adjoint(u);
        sum = blend(d == mu ? 5.0 / 6 : 1, sum, 1.0 / 12, carried);
    }
    dk::span(force, LINKS)[link] = project(1, sum);
}

__global__ void advance(Link *link_data, const Algebra *force, Algebra *history_data, Stage stage)
{
    auto links = dk::span(link_data, LINKS);
    auto history = dk::span(history_data, LINKS);
    int link = own_link();
    Matrix sum =
        blend(stage.keep, embed(history[link]), stage.weight, embed(dk::span(force, LINKS)[link]));
    history[link] = project(1, sum);
    links[link] = compress(exponential(embed(project(stage.step, sum))) * expand(links[link]));
}

} // namespace flow
