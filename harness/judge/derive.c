/* Deriving bounds. One run of the donor with shadows gives each element's reach. What a reach
 * cannot describe is found by experiment: the donor runs again with its close decisions taken the
 * other way, or its atomics in another order, and whatever changes is marked. */
#include <math.h>
#include <stdlib.h>

#include "harness/judge/bounds.h"
#include "reference/emulator/shadow/shadow.h"
#include "support/error.h"

enum {
    RANDOM_LEANINGS = 2,
    OTHER_SCHEDULES = 2,
    /* A launch of this few warps has few orders, and is cheap to run in more of them. */
    SMALL_LAUNCH_WARPS = 8,
    SMALL_LAUNCH_SCHEDULES = 12,
};

typedef struct {
    const EmuProgram *program;
    GHashTable *symbols;
    const Trial *trial;
    const EmuOptions *options;
    ShadowOptions shadow_options;
} Donor;

static const Expected *expected_of(const Trial *trial, size_t output)
{
    return &g_array_index(trial->outputs, Expected, output);
}

static unsigned narrowest_fraction_bits(const Trial *trial)
{
    unsigned types = trial->scalar_types;
    for (guint i = 0; i < trial->workload->buffers->len; i++)
        types |= 1u << ((const Buffer *)trial->workload->buffers->pdata[i])->type;
    unsigned narrowest = 0;
    for (ValueType type = VALUE_F16; type <= VALUE_F64; type++) {
        unsigned bits = (unsigned)value_fraction_bits(type);
        if (types >> type & 1 && (narrowest == 0 || bits < narrowest))
            narrowest = bits;
    }
    return narrowest;
}

static void mark_all(OutputBounds *output, Mark mark)
{
    for (size_t i = 0; i < output->donor.count; i++)
        output->marks[i] |= (uint8_t)mark;
}

static int compare_doubles(const void *a, const void *b)
{
    double left = *(const double *)a, right = *(const double *)b;
    return (left > right) - (left < right);
}

/* The k-th of any correct result lies between the k-th lowest and the k-th highest possibility. */
static void sort_output(OutputBounds *output)
{
    Column *donor = &output->donor;
    g_autofree double *lows = g_new(double, donor->count);
    g_autofree double *highs = g_new(double, donor->count);
    size_t found = 0;
    unsigned marks = 0;
    for (size_t i = 0; i < donor->count; i++) {
        double number = column_number(donor, i), reach = bounds_reach(output, i);
        if (column_is_written(donor, i) && !isnan(number)) {
            bool moves = reach > 0 && isfinite(number);
            lows[found] = moves ? nextafter(number - reach, -INFINITY) : number;
            highs[found++] = moves ? nextafter(number + reach, INFINITY) : number;
        }
        marks |= output->marks[i];
    }
    column_sort(donor);
    if (found > 0) {
        qsort(lows, found, sizeof *lows, compare_doubles);
        qsort(highs, found, sizeof *highs, compare_doubles);
    }
    for (size_t i = 0; i < donor->count; i++) {
        double number = column_number(donor, i);
        bool moves = i < found && isfinite(number);
        bounds_set_reach(output, i, moves ? fmax(number - lows[i], highs[i] - number) : 0);
    }
    mark_all(output, marks);
}

static uint8_t marks_of(const ShadowElement *element, bool is_float)
{
    if (!is_float)
        return element->is_loose ? MARK_FLIPS : element->is_rounded ? MARK_REF_FLIPS : 0;
    return (uint8_t)((element->is_loose ? MARK_LOOSE : 0) | (element->is_unsure ? MARK_FLIPS : 0) |
                     (element->narrow_place ? MARK_NARROW : 0));
}

/* Whether every correct build does the donor's operations on the same values, but for rounding. */
static bool has_one_course(ShadowEvents events, FpMode fp)
{
    return fp != FP_FAST && !events.loose_flips && !events.close_extrema && !events.reads_atomics &&
           !events.exchanges;
}

static Bounds *bounds_of_run(const ShadowRun *run, const Trial *trial, FpMode fp)
{
    Bounds *bounds = bounds_new(trial, fp);
    for (size_t index = 0; index < bounds->output_count; index++) {
        OutputBounds *output = &bounds->outputs[index];
        const Expected *expected = expected_of(trial, index);
        output->donor = column_of(trial, index, shadow_run_outcome(run));
        bool is_float = value_is_float(output->donor.type);
        bool has_leeways =
            is_float && !expected->unordered && has_one_course(shadow_run_events(run), fp);
        for (size_t i = 0; i < output->donor.count; i++) {
            ShadowElement element = shadow_run_element(run, expected->buffer, i);
            if (!element.is_rounded)
                continue;
            bounds_set_reach(output, i, element.reach);
            if (has_leeways)
                bounds_set_leeway(output, i, element.leeway);
            output->marks[i] = marks_of(&element, is_float);
            if (element.narrow_place && !bounds->narrow_place && !expected->tolerance.stated)
                bounds->narrow_place = g_strdup(element.narrow_place);
        }
        if (expected->unordered)
            sort_output(output);
    }
    return bounds;
}

static void mark_strays(OutputBounds *output, const ShadowRun *run, const Trial *trial,
                        const Expected *expected)
{
    if (!value_is_float(output->donor.type) || expected->unordered || !expected->bits ||
        g_bytes_equal(expected->bits, output->donor.bits))
        return;
    g_auto(Reference) reference =
        reference_new(trial->workload->buffers->pdata[expected->buffer], expected);
    for (size_t i = 0; i < output->donor.count; i++) {
        if (column_same(&output->donor, &reference.nearest, i))
            continue;
        double likely = shadow_run_element(run, expected->buffer, i).likely_reach;
        if (likely != 0 && column_distance(&output->donor, &reference.nearest, i) >
                               likely + reference_likely_error(&reference, i, likely))
            output->marks[i] |= MARK_STRAYS;
    }
}

static ShadowRun *run_donor(const Donor *donor, Lean lean, uint64_t lean_seed)
{
    ShadowOptions options = donor->shadow_options;
    options.lean = lean;
    options.lean_seed = lean_seed;
    return shadow_run_new(donor->program, donor->trial->workload, donor->symbols, donor->options,
                          &options);
}

/* Where the other way leads to the same result but for rounding, as it does in a maximum or a
 * clamp, the reach only widens. Returns how many elements it marked. */
static size_t merge_flipped(OutputBounds *output, const OutputBounds *flipped, Mark mark)
{
    size_t marked = 0;
    for (size_t i = 0; i < output->donor.count; i++) {
        double distance = column_distance(&output->donor, &flipped->donor, i);
        double reach = bounds_reach(output, i), other_reach = bounds_reach(flipped, i);
        if (distance > reach + other_reach || isinf(distance)) {
            marked += !(output->marks[i] & mark);
            output->marks[i] |= (uint8_t)mark;
            continue;
        }
        if (distance + other_reach > reach)
            bounds_set_reach(output, i, distance + other_reach);
        if (mark == MARK_FLIPS &&
            (other_reach > reach || !column_same(&output->donor, &flipped->donor, i)))
            output->marks[i] |= MARK_LOOSE;
    }
    return marked;
}

/* Returns how many elements it marked. */
static size_t try_leaning(Bounds *bounds, const Donor *donor, ShadowEvents events, Lean lean,
                          uint64_t seed)
{
    g_autoptr(ShadowRun) run = run_donor(donor, lean, seed);
    bool finished = shadow_run_outcome(run)->verdict == VERDICT_PASS;
    g_autoptr(Bounds) flipped = finished ? bounds_of_run(run, donor->trial, bounds->fp) : nullptr;
    Mark mark = events.loose_flips > 0 ? MARK_FLIPS : MARK_REF_FLIPS;
    size_t total = 0;
    for (size_t i = 0; i < bounds->output_count; i++) {
        OutputBounds *output = &bounds->outputs[i];
        if (!finished) {
            mark_all(output, mark);
            continue;
        }
        size_t marked = merge_flipped(output, &flipped->outputs[i], mark);
        /* What a random choice of flips still finds is a measure of what remains. */
        if (lean == LEAN_RANDOM && marked > 0)
            output->unfound_flips += 2 * marked + 2;
        total += marked;
    }
    return total;
}

/* Close decisions can choose among values that tie, as in a running maximum. The leanings reach
 * only some of those, and these may have the same bits in every build where another has not. */
static void loosen_rounded(OutputBounds *output)
{
    for (size_t i = 0; i < output->donor.count; i++)
        output->marks[i] |= bounds_reach(output, i) > 0 ? MARK_LOOSE : 0;
}

static void explore_flips(Bounds *bounds, const Donor *donor, ShadowEvents events)
{
    for (size_t i = 0; i < bounds->output_count && events.loose_flips > 0; i++)
        loosen_rounded(&bounds->outputs[i]);
    size_t marked = 0;
    if (events.flips_up > 0)
        marked += try_leaning(bounds, donor, events, LEAN_UP, 0);
    if (events.flips_down > 0)
        marked += try_leaning(bounds, donor, events, LEAN_DOWN, 0);
    /* Flips can cancel, as when a bin of a histogram gains one value and loses another. */
    bool may_cancel = marked > 0 && MAX(events.flips_up, events.flips_down) > 1;
    for (uint64_t seed = 0; may_cancel && seed < RANDOM_LEANINGS; seed++)
        try_leaning(bounds, donor, events, LEAN_RANDOM, seed);
}

/* If one element moves with the order, any may. */
static void merge_reordered(OutputBounds *output, const Column *reordered)
{
    Mark mark = 0;
    for (size_t i = 0; i < reordered->count && !(mark & MARK_ORDER); i++) {
        if (column_same(&output->donor, reordered, i) || output->marks[i] & MARK_FLIPS)
            continue;
        if (column_distance(&output->donor, reordered, i) > bounds_reach(output, i))
            mark |= MARK_ORDER;
        else if (!(output->marks[i] & MARK_LOOSE))
            mark |= MARK_LOOSE;
    }
    mark_all(output, mark);
}

static bool is_small(const Workload *workload)
{
    double warps = 0;
    for (guint i = 0; i < workload->steps->len; i++) {
        const Step *step = workload->steps->pdata[i];
        double threads = (double)step->block[0] * step->block[1] * step->block[2];
        warps += ceil(threads / 32) * step->grid[0] * step->grid[1] * step->grid[2];
    }
    return warps <= SMALL_LAUNCH_WARPS;
}

static void explore_orders(Bounds *bounds, const Donor *donor, ShadowEvents events)
{
    const Trial *trial = donor->trial;
    EmuOptions options = *donor->options;
    options.unchecked = true;
    for (unsigned left = is_small(trial->workload) ? SMALL_LAUNCH_SCHEDULES : OTHER_SCHEDULES;
         left > 0; left--) {
        options.seed++;
        g_autoptr(Outcome) outcome =
            emu_run(donor->program, trial->workload, donor->symbols, &options);
        for (size_t i = 0; i < bounds->output_count && outcome->verdict == VERDICT_PASS; i++) {
            g_auto(Column) reordered = column_of(trial, i, outcome);
            if (expected_of(trial, i)->unordered)
                column_sort(&reordered);
            merge_reordered(&bounds->outputs[i], &reordered);
        }
    }
    for (size_t i = 0; i < bounds->output_count && events.exchanges; i++) {
        if (value_is_float(bounds->outputs[i].donor.type))
            mark_all(&bounds->outputs[i], MARK_LOOSE);
    }
}

Bounds *bounds_derive(const EmuProgram *donor, GHashTable *symbols, const Trial *trial, FpMode fp,
                      const EmuOptions *options, GError **error)
{
    Donor build = {donor,
                   symbols,
                   trial,
                   options,
                   {.fp = fp, .argument_fraction_bits = narrowest_fraction_bits(trial)}};
    g_autoptr(ShadowRun) run = run_donor(&build, LEAN_NONE, 0);
    const Outcome *outcome = shadow_run_outcome(run);
    if (outcome->verdict != VERDICT_PASS) {
        error_set(error, DK_ERROR_UNSUPPORTED, "the unoptimised build gives no error bounds: %s",
                  outcome->detail);
        return nullptr;
    }
    Bounds *bounds = bounds_of_run(run, trial, fp);
    for (size_t i = 0; i < bounds->output_count; i++)
        mark_strays(&bounds->outputs[i], run, trial, expected_of(trial, i));
    ShadowEvents events = shadow_run_events(run);
    g_clear_pointer(&run, shadow_run_free);
    explore_flips(bounds, &build, events);
    if (events.reads_atomics)
        explore_orders(bounds, &build, events);
    bounds_finish(bounds, trial);
    return bounds;
}
