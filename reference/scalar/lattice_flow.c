/* Gradient flow from its definition: a link's force sums the closed loops that start with it, each
 * walked hop by hop, and the exponential is its power series. */
#include "gauge_field.h"

enum {
    ALGEBRA_DOUBLES = 9,
    SERIES_TERMS = 16,
};

typedef struct {
    double keep, weight, step;
} Stage;

static Mat3 combine(double x, Mat3 a, double y, Mat3 b)
{
    for (int i = 0; i < 3; i++) {
        for (int j = 0; j < 3; j++)
            a.at[i][j] = x * a.at[i][j] + y * b.at[i][j];
    }
    return a;
}

/* An element of su(3) is stored as its imaginary diagonal, then the entries above it. */
static Mat3 get_algebra(const double *field, int site, int mu)
{
    const double *next = field + (size_t)(4 * site + mu) * ALGEBRA_DOUBLES;
    Mat3 z;
    for (int i = 0; i < 3; i++)
        z.at[i][i] = __builtin_complex(0.0, *next++);
    for (int i = 0; i < 3; i++) {
        for (int j = i + 1; j < 3; j++, next += 2) {
            z.at[i][j] = __builtin_complex(next[0], next[1]);
            z.at[j][i] = -conj(z.at[i][j]);
        }
    }
    return z;
}

/* Stores the traceless anti-Hermitian part of `m`. */
static void put_algebra(double *field, int site, int mu, Mat3 m)
{
    double *next = field + (size_t)(4 * site + mu) * ALGEBRA_DOUBLES;
    Mat3 z = combine(0.5, m, -0.5, dagger(m));
    for (int i = 0; i < 3; i++)
        *next++ = cimag(z.at[i][i] - trace(z) / 3);
    for (int i = 0; i < 3; i++) {
        for (int j = i + 1; j < 3; j++) {
            *next++ = creal(z.at[i][j]);
            *next++ = cimag(z.at[i][j]);
        }
    }
}

/* The force of an action with these weights for its 1x1 and 2x1 loops. */
static void action_force(const double *links, double *force, double square, double rectangle)
{
    for (int link = 0; link < 4 * SITE_COUNT; link++) {
        int site = link / 4, mu = link % 4;
        Mat3 sum = {0};
        for (int side = 0; side < 8; side++) {
            int nu = side / 2, sign = side % 2 ? -1 : +1;
            if (nu == mu)
                continue;
            Hop on = {mu, +1}, back = {mu, -1}, out = {nu, sign}, in = {nu, -sign};
            Hop rectangles[3][6] = {
                {on, on, out, back, back, in},
                {on, out, back, back, in, on},
                {on, out, out, back, in, in},
            };
            sum = combine(1, sum, -square, transport(links, site, (Hop[]){on, out, back, in}, 4));
            for (int i = 0; rectangle != 0 && i < 3; i++)
                sum = combine(1, sum, -rectangle, transport(links, site, rectangles[i], 6));
        }
        put_algebra(force, site, mu, sum);
    }
}

void wilson_force(const double *links, double *force)
{
    action_force(links, force, 1, 0);
}

void symanzik_force(const double *links, const double *staples, double *force)
{
    (void)staples;
    action_force(links, force, 5.0 / 3, -1.0 / 12);
}

void zeuthen_force(const double *links, const double *symanzik, double *force)
{
    for (int link = 0; link < 4 * SITE_COUNT; link++) {
        int site = link / 4, mu = link % 4;
        Mat3 here = get_algebra(symanzik, site, mu), second_difference = {0};
        for (int sign = -1; sign <= 1; sign += 2) {
            Hop hop = {mu, sign};
            Mat3 u = transport(links, site, &hop, 1);
            Mat3 there = times(times(u, get_algebra(symanzik, hop_from(site, hop), mu)), dagger(u));
            second_difference = combine(1, second_difference, 1, combine(1, there, -1, here));
        }
        put_algebra(force, site, mu, combine(1, here, 1.0 / 12, second_difference));
    }
}

void advance(double *links, const double *force, double *history, Stage stage)
{
    for (int link = 0; link < 4 * SITE_COUNT; link++) {
        int site = link / 4, mu = link % 4;
        Mat3 sum = combine(stage.keep, get_algebra(history, site, mu), stage.weight,
                           get_algebra(force, site, mu));
        put_algebra(history, site, mu, sum);
        Mat3 u = get_link(links, site, mu), moved = u;
        for (int n = SERIES_TERMS; n > 0; n--)
            moved = combine(1, u, stage.step / n, times(sum, moved));
        put_rows(links + (size_t)link * LINK_DOUBLES, moved);
    }
}
