/* Benchmark: deriving bounds against the donor's checked emulation, and judging a 256 MB output
 * against cmp.
 *
 *     bench-bounds [--only derive|judge] [-D NAME=VALUE]... [KERNEL...]
 *
 * Times are CPU times on one thread. Deriving and emulating take turns, so that a machine whose
 * speed varies treats them alike, and the pair with the median ratio counts. Judging is the best of
 * several. The exit status is 1 if any ratio is above 3. */
#include <glib/gstdio.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "harness/judge/bounds.h"
#include "support/files.h"
#include "support/process.h"
#include "support/rng.h"
#include "tests/bench/specimen.h"

static constexpr double TARGET_RATIO = 3.0;
static constexpr double LEAST_SECONDS = 0.1; /* of the pairs of one build */

enum {
    REPEATS = 3,
    LEAST_PAIRS = 5,
    OUTPUT_BYTES = 256 << 20,
};

#define BEST_SECONDS(best, ...)                                                                    \
    for (int repeat = ((best) = INFINITY, 0); repeat < REPEATS; repeat++) {                        \
        double started = cpu_seconds();                                                            \
        __VA_ARGS__;                                                                               \
        (best) = fmin(best, cpu_seconds() - started);                                              \
    }

typedef struct {
    double checked, derived;
} Pair;

static int compare_ratios(const void *a, const void *b)
{
    const Pair *left = a, *right = b;
    double difference = left->derived * right->checked - right->derived * left->checked;
    return (difference > 0) - (difference < 0);
}

static Pair time_median_pair(const Specimen *donor, const Trial *trial, FpMode fp)
{
    g_autoptr(GArray) pairs = g_array_new(FALSE, FALSE, sizeof(Pair));
    double end = cpu_seconds() + LEAST_SECONDS;
    while (pairs->len < LEAST_PAIRS || cpu_seconds() < end) {
        double start = cpu_seconds();
        outcome_free(emu_run(donor->program, trial->workload, donor->build->symbols,
                             &(EmuOptions){.threads = 1}));
        double middle = cpu_seconds();
        bounds_free(bounds_from(donor, trial, fp, 1));
        Pair pair = {middle - start, cpu_seconds() - middle};
        g_array_append_val(pairs, pair);
    }
    g_array_sort(pairs, compare_ratios);
    return g_array_index(pairs, Pair, pairs->len / 2);
}

/* These return the worst ratio. */
static double time_deriving(const Laboratory *laboratory, const Manifest *manifest,
                            const Tool *frontend)
{
    g_autoptr(Trial) trial = nullptr;
    double worst = 0;
    for (FpMode fp = FP_DEFAULT; fp <= FP_FAST; fp++) {
        g_autoptr(Specimen) donor = specimen_new(laboratory, manifest, frontend, nullptr, fp);
        if (!donor)
            continue;
        trial = trial ? trial : trial_for_seed(manifest, 1);
        Pair pair = time_median_pair(donor, trial, fp);
        double checked = pair.checked, derived = pair.derived;
        printf("%-16s %-14s %-8s checked %8.1f ms  bounds %8.1f ms  %5.2fx\n",
               manifest_name(manifest), frontend->name, fp_names[fp], 1e3 * checked, 1e3 * derived,
               derived / checked);
        worst = fmax(worst, derived / checked);
    }
    return worst;
}

/* Numbers from 1 to 2, each then moved by fewer than `places` units in the last place. */
static GBytes *make_elements(ValueType type, uint64_t seed, uint64_t places)
{
    void *elements = g_malloc(OUTPUT_BYTES);
    Rng values = {}, errors = {seed};
    uint64_t one = value_is_float(type) ? value_from_double(type, 1) : 0;
    for (size_t i = 0; i < OUTPUT_BYTES / value_size(type); i++)
        value_store(type, elements, i, one + rng_below(&values, 1000) + rng_below(&errors, places));
    return g_bytes_new_take(elements, OUTPUT_BYTES);
}

/* On equal files, which it has to read to the end. */
static double time_cmp(void)
{
    g_autofree char *folder = g_dir_make_tmp("diffkern-bench-XXXXXX", nullptr);
    g_autofree char *first = g_build_filename(folder, "a", nullptr);
    g_autofree char *second = g_build_filename(folder, "b", nullptr);
    g_autoptr(GBytes) bytes = make_elements(VALUE_F32, 0, 1);
    const char *data = g_bytes_get_data(bytes, nullptr);
    bool ran = g_file_set_contents_full(first, data, OUTPUT_BYTES, 0, 0600, nullptr) &&
               g_file_set_contents_full(second, data, OUTPUT_BYTES, 0, 0600, nullptr);
    ProcessSpec spec = {.argv = (const char *[]){"cmp", first, second, nullptr}};
    double best;
    BEST_SECONDS(best, g_auto(ProcessResult) result = {};
                 ran = ran && process_run(&spec, &result, nullptr) && process_succeeded(&result))
    files_remove_tree(folder);
    g_assert_true(ran);
    return best;
}

static Bounds *make_bounds(const Trial *trial, const Buffer *buffer)
{
    Bounds *bounds = bounds_new(trial, FP_DEFAULT);
    OutputBounds *output = &bounds->outputs[0];
    g_autoptr(GBytes) donor = make_elements(buffer->type, 1, 4);
    output->donor = column_new(buffer, donor);
    double reach = 8 * ulp_at(buffer->type, 1);
    for (size_t i = 0; i < output->donor.count; i++)
        bounds_set_reach(output, i, reach);
    memset(output->marks, MARK_LOOSE, output->donor.count);
    bounds_finish(bounds, trial);
    return bounds;
}

/* Three floats in four differ from the reference, and from the donor. */
static double time_judging(ValueType type, bool has_tolerance, double cmp_seconds)
{
    Workload *workload = workload_new();
    workload_add_buffer(
        workload, "out", type, ROLE_OUT,
        g_bytes_new_take(memset(g_malloc(OUTPUT_BYTES), 0xff, OUTPUT_BYTES), OUTPUT_BYTES));
    Buffer *buffer = workload->buffers->pdata[0];
    buffer->poisoned = true;
    g_autoptr(Trial) trial = trial_new(workload);
    Expected *expected = &g_array_index(trial->outputs, Expected, 0);
    expected->bits = make_elements(type, 0, 1);
    expected->tolerance = (Tolerance){.stated = has_tolerance, .ulp = 8};
    g_autoptr(Outcome) outcome = outcome_new(workload);
    outcome->buffers->pdata[0] = make_elements(type, 2, value_is_float(type) ? 4 : 1);
    g_autoptr(Bounds) bounds =
        judge_needs_bounds(trial, outcome) ? make_bounds(trial, buffer) : nullptr;
    double best;
    BEST_SECONDS(best, g_assert_true(judge_needs_bounds(trial, outcome) == (bounds != nullptr));
                 g_auto(Judgement) judgement = judge_outcome(trial, bounds, outcome);
                 g_assert_true(judgement.verdict == VERDICT_PASS))
    printf("256 MB of %s, %-18s cmp %6.1f ms  judging %6.1f ms  %5.2fx\n", value_type_names[type],
           bounds          ? "derived bounds:"
           : has_tolerance ? "stated tolerance:"
                           : "exact:",
           1e3 * cmp_seconds, 1e3 * best, best / cmp_seconds);
    return best / cmp_seconds;
}

int main(int argc, char **argv)
{
    g_autofree char *only = nullptr;
    const GOptionEntry options[] = {
        {"only", 0, 0, G_OPTION_ARG_STRING, &only, "Run one half", "derive|judge"}, {}};
    Laboratory laboratory = laboratory_open(argc, argv, options);
    setlinebuf(stdout);
    double worst = 0;
    for (guint i = 0; i < laboratory.manifests->len && g_strcmp0(only, "judge") != 0; i++) {
        for (guint tool = 0; tool < laboratory.frontends->len; tool++)
            worst = fmax(worst, time_deriving(&laboratory, laboratory.manifests->pdata[i],
                                              laboratory.frontends->pdata[tool]));
    }
    laboratory_close(&laboratory);
    if (g_strcmp0(only, "derive") != 0) {
        static const ValueType types[] = {VALUE_U32, VALUE_F16, VALUE_F32, VALUE_F64};
        double cmp_seconds = time_cmp();
        for (size_t i = 0; i < G_N_ELEMENTS(types); i++)
            worst = fmax(worst, time_judging(types[i], false, cmp_seconds));
        worst = fmax(worst, time_judging(VALUE_F32, true, cmp_seconds));
    }
    printf("worst ratio %.2fx; the target is %.0fx\n", worst, TARGET_RATIO);
    return worst > TARGET_RATIO;
}
