/* Reading a row of good and bad releases. */
#include "harness/hunt/releases.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

static void release_clear(void *release)
{
    g_free(((Release *)release)->detail);
}

GArray *releases_new(void)
{
    GArray *releases = g_array_new(FALSE, TRUE, sizeof(Release));
    g_array_set_clear_func(releases, release_clear);
    return releases;
}

static const Release *at(const GArray *releases, int index)
{
    return &g_array_index(releases, Release, index);
}

void releases_add(GArray *releases, Release release)
{
    int place = (int)releases->len;
    while (place > 0 && axis_value_compare(at(releases, place - 1)->version, release.version) > 0)
        place--;
    g_array_insert_val(releases, (guint)place, release);
}

/* Walks from `start` to the first good release, or -1, noting the last bad one on the way. */
static int walk(const GArray *releases, int start, int step, int *last_bad, bool *alternates)
{
    int good = -1;
    for (int i = start; i >= 0 && i < (int)releases->len; i += step) {
        Standing standing = at(releases, i)->standing;
        if (standing == STANDING_BAD && good < 0)
            *last_bad = i;
        *alternates |= standing == STANDING_BAD && good >= 0;
        good = standing == STANDING_GOOD && good < 0 ? i : good;
    }
    return good;
}

Verdicts releases_read(const GArray *releases, const char *failing_name)
{
    int start = 0;
    while (at(releases, start)->name != failing_name)
        start++;
    Verdicts verdicts = {.first_bad = start, .last_bad = start};
    verdicts.last_good = walk(releases, start, -1, &verdicts.first_bad, &verdicts.alternates);
    verdicts.fixed = walk(releases, start, 1, &verdicts.last_bad, &verdicts.alternates);
    return verdicts;
}

static bool same_series(const char *a, const char *b, unsigned parts)
{
    size_t length = 0;
    for (unsigned part = 0; part < parts && a[length]; part++)
        length += (part > 0) + strcspn(a + length + (part > 0), ".");
    return strncmp(a, b, length) == 0 && (b[length] == '.' || b[length] == '\0');
}

/* The newest untried version of each series strictly between two releases; -1 is no limit. */
static GPtrArray *untried_between(const GArray *releases, int low, int high,
                                  const GPtrArray *available, unsigned parts)
{
    GPtrArray *untried = g_ptr_array_new();
    for (guint i = 0; i < available->len; i++) {
        const char *version = available->pdata[i];
        bool wanted =
            (i + 1 == available->len || !same_series(version, available->pdata[i + 1], parts)) &&
            (low < 0 || axis_value_compare(version, at(releases, low)->version) > 0) &&
            (high < 0 || axis_value_compare(version, at(releases, high)->version) < 0);
        for (int r = 0; wanted && r < (int)releases->len; r++)
            wanted = !same_series(version, at(releases, r)->version, parts);
        if (wanted)
            g_ptr_array_add(untried, (char *)version);
    }
    return untried;
}

const char *releases_next(const GArray *releases, const char *failing_name,
                          const GPtrArray *available, unsigned parts)
{
    /* With no good release on a side, the far end comes first: if it is bad, that side is done. */
    Verdicts verdicts = releases_read(releases, failing_name);
    g_autoptr(GPtrArray) older =
        untried_between(releases, verdicts.last_good, verdicts.first_bad, available, parts);
    if (older->len)
        return older->pdata[verdicts.last_good < 0 ? 0 : older->len / 2];
    g_autoptr(GPtrArray) newer =
        untried_between(releases, verdicts.last_bad, verdicts.fixed, available, parts);
    return newer->len ? newer->pdata[verdicts.fixed < 0 ? newer->len - 1 : newer->len / 2]
                      : nullptr;
}

unsigned releases_launches_needed(unsigned wrong, unsigned launches, unsigned tries,
                                  double confidence)
{
    if (!wrong)
        return 1;
    /* The rate is itself an estimate, so take the low end of its Wilson interval. */
    const double z = 3;
    double n = launches, rate = wrong / n;
    double low = (rate + z * z / (2 * n) - z * sqrt(rate * (1 - rate) / n + z * z / (4 * n * n))) /
                 (1 + z * z / n);
    return (unsigned)ceil(MIN(log((1 - confidence) / MAX(tries, 1)) / log1p(-low), 1e7));
}

unsigned releases_launches_like(const CellRecord *cell, unsigned tries, double confidence)
{
    unsigned wrong = 0, launches = 0;
    sscanf(cell->detail ?: "", "wrong in %u of %u launches", &wrong, &launches);
    return releases_launches_needed(wrong, launches, tries, confidence);
}
