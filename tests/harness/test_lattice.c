/* The lattice references, against what physics says of them. */
#define L 4
#include "reference/scalar/lattice_flow.c" // NOLINT(bugprone-suspicious-include)
#include "reference/scalar/lattice_plaq.c" // NOLINT(bugprone-suspicious-include)

#include "tests/common/manifests.h"

enum {
    FIELD_DOUBLES = 4 * SITE_COUNT * LINK_DOUBLES
};

static double total_plaquette(const double *links)
{
    double plaquette[SITE_COUNT], sum = 0;
    reference(links, plaquette);
    for (int site = 0; site < SITE_COUNT; site++)
        sum += plaquette[site];
    return sum;
}

/* U_mu(x) becomes g(x) U_mu(x) g(x + mu)^dagger, for random g. */
static void transform_gauge(double *links)
{
    g_autofree double *gauge = g_new(double, FIELD_DOUBLES);
    random_links(gauge, FIELD_DOUBLES, 99);
    for (int link = 0; link < 4 * SITE_COUNT; link++) {
        int site = link / 4, mu = link % 4, next = hop_from(site, (Hop){mu, +1});
        Mat3 u = times(get_link(gauge, site, 0), get_link(links, site, mu));
        put_rows(links + link * LINK_DOUBLES, times(u, dagger(get_link(gauge, next, 0))));
    }
}

/* The third row is a cross product, so a unitary link has determinant 1. */
static void assert_in_su3(const double *links)
{
    for (int link = 0; link < 4 * SITE_COUNT; link++) {
        Mat3 u = get_link(links, link / 4, link % 4);
        Mat3 excess = combine(1, times(u, dagger(u)), -1, identity);
        cr_assert_lt(sqrt(creal(trace(times(excess, dagger(excess))))), 1e-14, "link %d", link);
    }
}

Test(lattice, identity_links_give_3_a_plaquette)
{
    g_autofree double *links = g_new(double, FIELD_DOUBLES);
    double plaquette[SITE_COUNT];
    for (int link = 0; link < 4 * SITE_COUNT; link++)
        put_rows(links + link * LINK_DOUBLES, identity);
    reference(links, plaquette);
    for (int site = 0; site < SITE_COUNT; site++)
        cr_assert_eq(plaquette[site], 6 * 3);
}

Test(lattice, the_plaquette_is_gauge_invariant)
{
    g_autofree double *links = g_new(double, FIELD_DOUBLES);
    double before[SITE_COUNT], after[SITE_COUNT];
    random_links(links, FIELD_DOUBLES, 1);
    assert_in_su3(links);
    reference(links, before);
    double first = links[0];
    transform_gauge(links);
    cr_assert_gt(fabs(links[0] - first), 1e-3);
    reference(links, after);
    for (int site = 0; site < SITE_COUNT; site++)
        cr_assert(fabs(after[site] - before[site]) < 1e-13 && fabs(before[site]) < 17);
}

Test(lattice, the_wilson_force_is_the_gradient_of_the_action)
{
    g_autofree double *links = g_new(double, FIELD_DOUBLES);
    g_autofree double *force = g_new(double, FIELD_DOUBLES);
    g_autofree double *history = g_new0(double, FIELD_DOUBLES);
    random_links(links, FIELD_DOUBLES, 1);
    wilson_force(links, force);
    double before = total_plaquette(links), norm = 0, step = 1e-6;
    for (int link = 0; link < 4 * SITE_COUNT; link++) {
        Mat3 z = get_algebra(force, link / 4, link % 4);
        norm -= creal(trace(times(z, z)));
    }
    advance(links, force, history, (Stage){0, 1, step});
    cr_assert_float_eq((total_plaquette(links) - before) / step / norm, 1, 1e-4);
}

Test(lattice, both_flows_stay_in_su3_and_lower_the_action)
{
    g_autofree char *path = fixture_source_path("kernels/lattice_flow/kernel.yaml");
    g_autoptr(GError) error = nullptr;
    g_autoptr(Manifest) manifest = manifest_load(path, nullptr, &error);
    assert_no_error(error);
    g_autoptr(Trial) wilson = manifest_trial(manifest, &(TrialRequest){.step_count = 6}, &error);
    assert_no_error(error);
    g_autoptr(Trial) zeuthen = manifest_trial(manifest, &(TrialRequest){}, nullptr);
    const double *fields[] = {manifests_initial(wilson, 0), manifests_expected(wilson, 0),
                              manifests_expected(zeuthen, 0)};
    for (int i = 1; i < 3; i++) {
        assert_in_su3(fields[i]);
        /* The action is a constant less the plaquettes. */
        cr_assert_gt(total_plaquette(fields[i]), total_plaquette(fields[i - 1]) + 10);
    }
}
