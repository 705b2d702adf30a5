/* Judging outputs. Every comparison is one walk over a pair of columns with a rule for single
 * elements; blocks that a vector scan clears are skipped. */
#include "harness/judge/judge.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "harness/judge/bounds.h"
#include "harness/judge/scan.h"

typedef enum {
    RULING_RIGHT,
    RULING_WRONG,
    RULING_NARROW, /* wrong, because the kernel loses precision */
    /* The rest are undecided. */
    RULING_NO_BOUNDS,
    RULING_VACUOUS,
    RULING_ROUGH,
    RULING_FLIPS,
    RULING_ORDER,
} Ruling;
enum {
    RULING_COUNT = RULING_ORDER + 1
};

static const char *const undecided_reasons[RULING_COUNT] = {
    [RULING_NO_BOUNDS] = "no unoptimised build gave error bounds for them",
    [RULING_VACUOUS] = "rounding alone could change them entirely",
    [RULING_ROUGH] = "they look wrong, but rounding could be the cause (sum fewer terms, or use a "
                     "wider type in the reference)",
    [RULING_FLIPS] = "they depend on a comparison or conversion that rounding could flip, or on "
                     "the bits of an inexact float",
    [RULING_ORDER] = "they depend on the order of atomics (for appended results, state "
                     "'unordered: true')",
};

typedef struct Comparison Comparison;

/* For an element that is not the same as the target's. */
typedef Ruling Rule(const Comparison *comparison, size_t index);

struct Comparison {
    const Buffer *buffer;
    Rule *rule;
    Column actual;
    Column target;        /* the reference, else the donor; or the emulator */
    const uint8_t *flags; /* the emulator's ElementFlags, or null */
    bool knows_writes;    /* `flags` tell what was written, and the target's poison tells too */
    bool skips_unwritten;
    Tolerance tolerance;
    Reference reference;
    const OutputBounds *bounds; /* may be null */
    Agreement agreement;        /* borrowed */
    FpMode fp;
};

typedef struct {
    size_t rulings[RULING_COUNT];
    Mismatch mismatch;
} Tally;

static void comparison_clear(Comparison *comparison)
{
    column_clear(&comparison->actual);
    column_clear(&comparison->target);
    reference_clear(&comparison->reference);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Comparison, comparison_clear)

void judgement_clear(Judgement *judgement)
{
    g_clear_pointer(&judgement->detail, g_free);
    g_clear_pointer(&judgement->mismatch, g_free);
}

static bool both_written(const Comparison *comparison, size_t index)
{
    return column_is_written(&comparison->actual, index) &&
           column_is_written(&comparison->target, index);
}

static double stated_bound(const Comparison *comparison, size_t index)
{
    const Tolerance *tolerance = &comparison->tolerance;
    double target = column_number(&comparison->target, index);
    if (!isfinite(target))
        return 0;
    return tolerance->abs + tolerance->rel * fabs(target) +
           tolerance->ulp * ulp_at(comparison->target.type, target);
}

static Ruling rule_by_tolerance(const Comparison *comparison, size_t index)
{
    double distance = column_distance(&comparison->actual, &comparison->target, index);
    bool finite = isfinite(column_number(&comparison->actual, index)) && isfinite(distance);
    return finite && distance <= stated_bound(comparison, index) ? RULING_RIGHT : RULING_WRONG;
}

static Ruling rule_without_bounds(const Comparison *comparison, size_t index)
{
    unsigned flags = comparison->flags ? comparison->flags[index] : 0;
    if (value_is_float(comparison->actual.type) && both_written(comparison, index))
        return RULING_NO_BOUNDS;
    if (flags & ELEMENT_ORDER)
        return RULING_ORDER;
    return flags & ELEMENT_CHOICE ? RULING_FLIPS : RULING_WRONG;
}

static bool is_near_donor(const Comparison *comparison, size_t index)
{
    const OutputBounds *bounds = comparison->bounds;
    if (column_same(&comparison->actual, &bounds->donor, index))
        return true;
    double distance = column_distance(&comparison->actual, &bounds->donor, index);
    /* Zeros of either sign, and a subnormal that a flushing comparison took for zero. */
    bool may_flush =
        comparison->actual.type == VALUE_F32 && column_number(&bounds->donor, index) == 0;
    if (comparison->fp == FP_FAST && (distance == 0 || (may_flush && distance < FLT_MIN)))
        return true;
    return bounds->marks[index] & MARK_LOOSE && distance <= bounds_leeway(bounds, index);
}

static Ruling why_undecided(unsigned marks)
{
    if (marks & MARK_ORDER)
        return RULING_ORDER;
    return marks & MARK_VACUOUS ? RULING_VACUOUS : RULING_FLIPS;
}

static Ruling rule_by_standing(Standing standing, unsigned marks)
{
    if (standing == STANDING_CLOSE)
        return RULING_RIGHT;
    return standing == STANDING_ROUGH ? RULING_ROUGH : why_undecided(marks);
}

/* The donor agrees with the reference, or there is none: a build must be where the donor allows. */
static Ruling rule_by_donor(const Comparison *comparison, size_t index)
{
    const OutputBounds *bounds = comparison->bounds;
    unsigned marks = bounds->marks[index];
    bool near = is_near_donor(comparison, index);
    if (near && comparison->agreement.loses_precision && marks & MARK_NARROW)
        return RULING_NARROW;
    if (marks & MARK_VACUOUS && marks & MARK_LOOSE && both_written(comparison, index))
        return why_undecided(marks);
    if (!near)
        return marks & (MARK_FLIPS | MARK_ORDER) ? why_undecided(marks) : RULING_WRONG;
    if (!comparison->reference.nearest.bits)
        return RULING_RIGHT;
    return rule_by_standing(bounds_standing(bounds, &comparison->reference, &bounds->donor, index),
                            marks);
}

/* Equal in the first half of their digits. */
static bool roughly_equal(const Column *a, const Column *b, size_t index, double typical)
{
    if (!value_is_float(a->type))
        return false;
    double size = fmax(fabs(column_number(b, index)), typical);
    double distance = column_distance(a, b, index);
    return isfinite(distance) && distance <= ldexp(size, -value_fraction_bits(a->type) / 2);
}

/* The donor or the reference is wrong, so the donor only lends its reach. Where the donor itself is
 * off, that reach may belong to another computation, and accuses no build that is roughly right. */
static Ruling rule_by_reference(const Comparison *comparison, size_t index)
{
    const OutputBounds *bounds = comparison->bounds;
    const Reference *reference = &comparison->reference;
    Standing standing = bounds_standing(bounds, reference, &comparison->actual, index);
    if (standing != STANDING_FAR)
        return rule_by_standing(standing, bounds->marks[index]);
    if (!is_near_donor(comparison, index) &&
        bounds_standing(bounds, reference, &bounds->donor, index) == STANDING_FAR &&
        roughly_equal(&comparison->actual, &reference->nearest, index, bounds->typical))
        return RULING_NO_BOUNDS;
    return RULING_WRONG;
}

static Ruling rule_by_emulator(const Comparison *comparison, size_t index)
{
    if (comparison->flags && comparison->flags[index] & (ELEMENT_CHOICE | ELEMENT_ORDER))
        return RULING_RIGHT;
    if (comparison->skips_unwritten && !column_is_written(&comparison->target, index))
        return RULING_RIGHT;
    return RULING_WRONG;
}

/* The kernel wrote the very bits of the poison. */
static bool wrote_poison(const Comparison *comparison, size_t index)
{
    return comparison->knows_writes && comparison->flags[index] & ELEMENT_WRITTEN &&
           !column_is_written(&comparison->actual, index);
}

/* With no reference, the donor's very bits show only that both ran under one schedule. All of an
 * output has this mark, or none of it. */
static bool hangs_on_order(const Comparison *comparison)
{
    return comparison->rule == rule_by_donor && !comparison->reference.nearest.bits &&
           comparison->bounds->marks[0] & MARK_ORDER;
}

static Ruling rule_element(const Comparison *comparison, size_t index)
{
    if (!column_same(&comparison->actual, &comparison->target, index))
        return comparison->rule(comparison, index);
    if (wrote_poison(comparison, index))
        return RULING_WRONG;
    if (hangs_on_order(comparison))
        return RULING_ORDER;
    bool narrow = comparison->agreement.loses_precision && !comparison->reference.nearest.bits &&
                  comparison->bounds->marks[index] & MARK_NARROW;
    return narrow ? RULING_NARROW : RULING_RIGHT;
}

static bool block_is_right(const Comparison *comparison, size_t first)
{
    const Column *actual = &comparison->actual, *target = &comparison->target;
    size_t size = value_size(actual->type);
    if (first + SCAN_BLOCK > MIN(actual->written, target->written) ||
        comparison->agreement.loses_precision || hangs_on_order(comparison))
        return false;
    if (memcmp((const char *)actual->data + first * size, (const char *)target->data + first * size,
               SCAN_BLOCK * size) == 0)
        return !comparison->knows_writes || !scan_finds_poison(actual, first);
    if (comparison->rule == rule_by_tolerance) {
        const Tolerance *tolerance = &comparison->tolerance;
        double rel = tolerance->rel + tolerance->ulp * ulp_at(actual->type, 1) / 2;
        return scan_within_tolerance(actual, target, tolerance->abs, rel, first) &&
               !scan_finds_poison(actual, first) && !scan_finds_poison(target, first);
    }
    const void *windows = comparison->agreement.windows;
    return windows && first + SCAN_BLOCK <= comparison->bounds->donor.written &&
           scan_within_windows(actual, &comparison->bounds->donor, windows, first) &&
           !scan_finds_poison(actual, first);
}

static double reported_bound(const Comparison *comparison, size_t index, Ruling ruling)
{
    if (comparison->rule == rule_by_tolerance)
        return stated_bound(comparison, index);
    if (comparison->rule == rule_by_reference)
        return bounds_allowance(comparison->bounds, &comparison->reference, index);
    if (comparison->rule != rule_by_donor || ruling == RULING_NARROW)
        return 0;
    return bounds_leeway(comparison->bounds, index);
}

static void record_wrong(const Comparison *comparison, size_t index, Ruling ruling,
                         Mismatch *mismatch)
{
    mismatch->wrong++;
    mismatch->map[index / ((mismatch->count + MISMATCH_MAP_BINS - 1) / MISMATCH_MAP_BINS)]++;
    if (mismatch->sample_count == MISMATCH_SAMPLES)
        return;
    mismatch->samples[mismatch->sample_count++] = (WrongElement){
        .index = index,
        .expected = column_bits(&comparison->target, index),
        .actual = column_bits(&comparison->actual, index),
        .bound = reported_bound(comparison, index, ruling),
        .expected_unwritten = !column_is_written(&comparison->target, index),
        .actual_unwritten =
            !column_is_written(&comparison->actual, index) && !wrote_poison(comparison, index),
    };
}

static void compare(const Comparison *comparison, Tally *tally)
{
    size_t count = comparison->actual.count;
    tally->mismatch.output = g_intern_string(comparison->buffer->name);
    tally->mismatch.type = comparison->buffer->type;
    tally->mismatch.count = count;
    for (size_t first = 0; first < count; first += SCAN_BLOCK) {
        if (block_is_right(comparison, first))
            continue;
        for (size_t i = first; i < MIN(first + SCAN_BLOCK, count); i++) {
            Ruling ruling = rule_element(comparison, i);
            tally->rulings[ruling]++;
            if (ruling == RULING_WRONG || ruling == RULING_NARROW)
                record_wrong(comparison, i, ruling, &tally->mismatch);
        }
    }
    if (comparison->rule == rule_by_donor && tally->rulings[RULING_NARROW] == 0 &&
        tally->mismatch.wrong <= comparison->bounds->unfound_flips) {
        tally->rulings[RULING_FLIPS] += tally->mismatch.wrong;
        tally->mismatch.wrong = 0;
    }
}

static char *describe_mismatch(const Tally *tally, const char *narrow_place)
{
    const Mismatch *mismatch = &tally->mismatch;
    GString *text = g_string_new(nullptr);
    g_string_printf(text, "%" PRIu64 " of %" PRIu64 " elements of %s differ", mismatch->wrong,
                    mismatch->count, mismatch->output);
    const WrongElement *first = &mismatch->samples[0];
    if (tally->rulings[RULING_NARROW] == mismatch->wrong)
        g_string_append_printf(text, ": %s; if that is meant, state a tolerance",
                               narrow_place ? narrow_place : "the kernel loses precision");
    else if (first->actual_unwritten != first->expected_unwritten)
        g_string_append_printf(text, "; %s[%" PRIu64 "] %s", mismatch->output, first->index,
                               first->actual_unwritten ? "was never written"
                                                       : "should not have been written");
    return g_string_free(text, FALSE);
}

/* Adds one output's tally. The first mismatch is the one described, else the first doubt. */
static void judgement_add(Judgement *judgement, const Tally *tally, const char *narrow_place)
{
    size_t undecided = 0;
    Ruling commonest = RULING_NO_BOUNDS;
    for (Ruling ruling = RULING_NO_BOUNDS; (int)ruling < RULING_COUNT; ruling++) {
        undecided += tally->rulings[ruling];
        if (tally->rulings[ruling] > tally->rulings[commonest])
            commonest = ruling;
    }
    judgement->undecided += undecided;
    judgement->depends_on_order |= tally->rulings[RULING_ORDER] > 0;
    if (tally->mismatch.wrong > 0 && judgement->verdict != VERDICT_MISMATCH) {
        g_free(judgement->detail);
        judgement->verdict = VERDICT_MISMATCH;
        judgement->detail = describe_mismatch(tally, narrow_place);
        judgement->mismatch = g_memdup2(&tally->mismatch, sizeof tally->mismatch);
        judgement->loses_precision = tally->rulings[RULING_NARROW] == tally->mismatch.wrong;
    } else if (undecided > 0 && judgement->verdict == VERDICT_PASS) {
        judgement->verdict = VERDICT_UNSUPPORTED;
        judgement->detail = g_strdup_printf("%zu of %" PRIu64 " elements of %s are undecided: %s",
                                            undecided, tally->mismatch.count,
                                            tally->mismatch.output, undecided_reasons[commonest]);
    }
}

static void judgement_add_comparison(Judgement *judgement, const Comparison *comparison,
                                     const Bounds *bounds)
{
    Tally tally = {};
    if (comparison->actual.bits && comparison->target.bits) {
        compare(comparison, &tally);
    } else {
        tally.mismatch.output = comparison->buffer->name;
        tally.mismatch.count = tally.rulings[RULING_NO_BOUNDS] = comparison->actual.count;
    }
    judgement_add(judgement, &tally, bounds ? bounds->narrow_place : nullptr);
}

static const uint8_t *outcome_flags(const Outcome *outcome, uint32_t buffer)
{
    GBytes *flags = outcome->flags->pdata[buffer];
    return flags ? g_bytes_get_data(flags, nullptr) : nullptr;
}

static bool is_permutation(const Column *actual, const Buffer *buffer, GBytes *bits)
{
    g_auto(Column) target = column_new(buffer, bits);
    return actual->bits && target.bits && column_is_permutation(actual, &target);
}

static void choose_rule(Comparison *comparison, const Expected *expected, bool donor_only)
{
    const OutputBounds *bounds = comparison->bounds;
    if (expected->tolerance.stated) {
        comparison->rule = rule_by_tolerance;
    } else if (!bounds) {
        comparison->rule = rule_without_bounds;
    } else if (donor_only) {
        /* What surely passes against the reference too passes against the donor. */
        comparison->agreement.windows = bounds->agreement.windows;
        comparison->rule = rule_by_donor;
    } else {
        GBytes *known = bounds->agreement.expected, *wanted = expected->bits;
        bool same = known == wanted || (known && wanted && g_bytes_equal(known, wanted));
        comparison->agreement =
            same ? bounds->agreement : agreement_new(bounds, &comparison->reference);
        comparison->rule = comparison->agreement.agrees ? rule_by_donor : rule_by_reference;
    }
}

static Judgement judge(const Trial *trial, const Bounds *bounds, const Outcome *outcome,
                       bool donor_only)
{
    Judgement judgement = {.verdict = VERDICT_PASS};
    for (guint i = 0; i < trial->outputs->len; i++) {
        const Expected *expected = &g_array_index(trial->outputs, Expected, i);
        const Buffer *buffer = trial->workload->buffers->pdata[expected->buffer];
        g_auto(Comparison) comparison = {
            .buffer = buffer,
            .actual = column_of(trial, i, outcome),
            .tolerance = expected->tolerance,
            .bounds = bounds ? &bounds->outputs[i] : nullptr,
            .fp = bounds ? bounds->fp : FP_DEFAULT,
        };
        if (!expected->unordered)
            comparison.flags = outcome_flags(outcome, expected->buffer);
        else if (!donor_only && is_permutation(&comparison.actual, buffer, expected->bits))
            continue;
        else
            column_sort(&comparison.actual);
        if (!donor_only)
            comparison.reference = reference_new(buffer, expected);
        if (comparison.reference.nearest.bits) {
            comparison.target = column_copy(&comparison.reference.nearest);
            comparison.knows_writes = comparison.flags && buffer->poisoned;
        } else if (bounds) {
            comparison.target = column_copy(&comparison.bounds->donor);
        }
        choose_rule(&comparison, expected, donor_only);
        judgement_add_comparison(&judgement, &comparison, bounds);
    }
    return judgement;
}

Judgement judge_outcome(const Trial *trial, const Bounds *bounds, const Outcome *outcome)
{
    return judge(trial, bounds, outcome, false);
}

Judgement judge_against_donor(const Trial *trial, const Bounds *bounds, const Outcome *outcome)
{
    return judge(trial, bounds, outcome, true);
}

bool judge_needs_bounds(const Trial *trial, const Outcome *outcome)
{
    for (guint i = 0; i < trial->outputs->len; i++) {
        const Expected *expected = &g_array_index(trial->outputs, Expected, i);
        const Buffer *buffer = trial->workload->buffers->pdata[expected->buffer];
        g_auto(Column) actual = column_of(trial, i, outcome);
        if (!actual.bits)
            continue;
        if (!expected->bits)
            return true;
        if (!expected->tolerance.stated && !g_bytes_equal(actual.bits, expected->bits) &&
            !(expected->unordered && is_permutation(&actual, buffer, expected->bits)))
            return true;
    }
    return false;
}

static unsigned all_flags(const uint8_t *flags, size_t count)
{
    unsigned all = 0;
    for (size_t i = 0; i < count; i++)
        all |= flags[i];
    return all;
}

Judgement judge_against_emulator(const Trial *trial, const Outcome *emulated, const Outcome *gpu)
{
    Judgement judgement = {.verdict = VERDICT_PASS};
    for (guint i = 0; i < trial->outputs->len; i++) {
        const Expected *expected = &g_array_index(trial->outputs, Expected, i);
        const Buffer *buffer = trial->workload->buffers->pdata[expected->buffer];
        const uint8_t *flags = outcome_flags(emulated, expected->buffer);
        g_auto(Comparison) comparison = {
            .buffer = buffer,
            .rule = flags ? rule_by_emulator : rule_without_bounds,
            .actual = column_of(trial, i, gpu),
            .target = column_of(trial, i, emulated),
            .flags = expected->unordered ? nullptr : flags,
        };
        if (comparison.actual.bits && comparison.target.bits &&
            g_bytes_equal(comparison.actual.bits, comparison.target.bits))
            continue;
        unsigned open = flags ? all_flags(flags, comparison.actual.count) : 0;
        if (expected->unordered) {
            if (open & ELEMENT_CHOICE)
                continue;
            column_sort(&comparison.actual);
            column_sort(&comparison.target);
        } else {
            /* A write that the other choice or order would have made leaves no flag. */
            comparison.skips_unwritten = open & (ELEMENT_CHOICE | ELEMENT_ORDER);
        }
        judgement_add_comparison(&judgement, &comparison, nullptr);
    }
    return judgement;
}

static bool references_differ(const Reference *a, const Reference *b, const OutputBounds *bounds)
{
    double typical = column_typical_size(&a->nearest);
    for (size_t i = 0; i < a->nearest.count; i++) {
        if (column_distance(&a->nearest, &b->nearest, i) <=
            2 * (reference_spread(a, i) + reference_spread(b, i)))
            continue;
        if (bounds ? bounds_standing(bounds, a, &b->nearest, i) == STANDING_FAR
                   : !roughly_equal(&b->nearest, &a->nearest, i, typical))
            return true;
    }
    return false;
}

bool judge_references_differ(const Trial *a, const Trial *b, const Bounds *bounds)
{
    for (guint i = 0; i < MIN(a->outputs->len, b->outputs->len); i++) {
        const Expected *left = &g_array_index(a->outputs, Expected, i);
        const Expected *right = &g_array_index(b->outputs, Expected, i);
        if (!left->bits || !right->bits || g_bytes_equal(left->bits, right->bits))
            continue;
        g_auto(Reference) first = reference_new(a->workload->buffers->pdata[left->buffer], left);
        g_auto(Reference) second = reference_new(b->workload->buffers->pdata[right->buffer], right);
        if (references_differ(&first, &second, bounds ? &bounds->outputs[i] : nullptr))
            return true;
    }
    return false;
}

unsigned judge_emptiness(const Trial *trial, const Outcome *outcome)
{
    unsigned flags = 0;
    for (guint i = 0; i < trial->outputs->len; i++) {
        g_auto(Column) column = column_of(trial, i, outcome);
        if (column.count > 0 && !flags)
            flags = CELL_WRITES_NOTHING;
        for (size_t element = 0; element < column.count; element++) {
            if (column.bits && !column_is_written(&column, element))
                continue;
            if (!column.bits || !isnan(column_number(&column, element)))
                return 0;
            flags = CELL_WRITES_NANS;
        }
    }
    return flags;
}
