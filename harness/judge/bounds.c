/* Bounds as data: their reaches, their agreement with a reference, and their stored form. */
#include "harness/judge/bounds.h"

#include <math.h>
#include <string.h>

#include "harness/judge/scan.h"
#include "support/error.h"
#include "support/worker.h"

/* A bound that is this share of an element's size, and of an ordinary element's, says nothing. */
static constexpr double VACUOUS_SHARE = 0.25;

#define BOUNDS_VARIANT_TYPE "(ysa(ayayayaytt))"

static const Buffer *output_buffer(const Trial *trial, size_t output)
{
    return trial->workload->buffers->pdata[g_array_index(trial->outputs, Expected, output).buffer];
}

Bounds *bounds_new(const Trial *trial, FpMode fp)
{
    Bounds *bounds = g_malloc0(sizeof *bounds + trial->outputs->len * sizeof *bounds->outputs);
    bounds->fp = fp;
    bounds->output_count = trial->outputs->len;
    for (size_t i = 0; i < bounds->output_count; i++) {
        const Buffer *buffer = output_buffer(trial, i);
        size_t count = buffer_count(buffer);
        bounds->outputs[i] = (OutputBounds){
            .donor = column_new(buffer, nullptr),
            .reaches = g_malloc0_n(count, value_size(distance_type(buffer->type))),
            .marks = g_malloc0(count),
        };
    }
    return bounds;
}

void bounds_free(Bounds *bounds)
{
    if (!bounds)
        return;
    for (size_t i = 0; i < bounds->output_count; i++) {
        OutputBounds *output = &bounds->outputs[i];
        column_clear(&output->donor);
        g_free(output->reaches);
        g_free(output->leeways);
        g_free(output->marks);
        agreement_clear(&output->agreement);
        g_clear_pointer(&output->initial, g_bytes_unref);
    }
    g_free(bounds->narrow_place);
    g_free(bounds);
}

static size_t distances_bytes(const Column *column)
{
    return column->count * value_size(distance_type(column->type));
}

static double load_distance(ValueType type, const void *distances, size_t index)
{
    return type == VALUE_F64 ? ((const double *)distances)[index]
                             : ((const float *)distances)[index];
}

double bounds_reach(const OutputBounds *output, size_t index)
{
    return load_distance(output->donor.type, output->reaches, index);
}

double bounds_leeway(const OutputBounds *output, size_t index)
{
    if (!(output->marks[index] & MARK_LOOSE))
        return 0;
    return load_distance(output->donor.type, output->leeways ?: output->reaches, index);
}

static void store_distance(ValueType type, void *distances, size_t index, double distance)
{
    if (type == VALUE_F64) {
        ((double *)distances)[index] = distance;
        return;
    }
    float rounded = (float)distance;
    ((float *)distances)[index] = rounded < distance ? nextafterf(rounded, INFINITY) : rounded;
}

void bounds_set_reach(OutputBounds *output, size_t index, double reach)
{
    store_distance(output->donor.type, output->reaches, index, isnan(reach) ? INFINITY : reach);
}

void bounds_set_leeway(OutputBounds *output, size_t index, double leeway)
{
    if (!output->leeways)
        output->leeways = g_malloc0(distances_bytes(&output->donor));
    store_distance(output->donor.type, output->leeways, index, isnan(leeway) ? INFINITY : leeway);
}

static bool says_nothing(const OutputBounds *output, size_t index, double bound)
{
    double size = fabs(column_number(&output->donor, index));
    /* Among zeros, only what is far above the subnormals can be called large. */
    double least = ulp_at(output->donor.type, 0) * (output->donor.type >= VALUE_BF16 ? 0x1p28 : 16);
    return isinf(bound) || (bound > VACUOUS_SHARE * fmax(size, output->typical) && bound > least);
}

/* The reference rounds as much as the donor even where its spread cancels, hence the factors. */
double bounds_allowance(const OutputBounds *output, const Reference *reference, size_t index)
{
    if (!value_is_float(output->donor.type))
        return 0;
    return 2 * bounds_reach(output, index) + 2 * reference_spread(reference, index);
}

Standing bounds_standing(const OutputBounds *output, const Reference *reference,
                         const Column *column, size_t index)
{
    if (column_same(column, &reference->nearest, index))
        return STANDING_CLOSE;
    unsigned marks = output->marks[index];
    if (marks & MARK_VACUOUS)
        return STANDING_UNSURE;
    double distance = column_distance(column, &reference->nearest, index);
    double reach = bounds_reach(output, index);
    Standing best = marks & MARK_STRAYS ? STANDING_ROUGH : STANDING_CLOSE;
    if (value_is_float(column->type) && distance <= 2 * reach)
        return best;
    /* Here the reference's spread may be the jump that a flip makes, which measures no error. */
    if (marks & (MARK_FLIPS | MARK_REF_FLIPS))
        return STANDING_UNSURE;
    double allowance = bounds_allowance(output, reference, index);
    if (distance <= allowance) {
        if (says_nothing(output, index, distance) || isinf(allowance))
            return STANDING_UNSURE;
        double likely = 2 * reach + reference_likely_error(reference, index, reach);
        return distance > likely ? STANDING_ROUGH : best;
    }
    if (!value_is_float(column->type) && distance <= reference_spread(reference, index))
        return STANDING_UNSURE;
    return marks & MARK_ORDER ? STANDING_UNSURE : STANDING_FAR;
}

/* A reference that rounds as narrowly as the kernel shows it in its spread, and then the loss is
 * meant. Single elements are too noisy to tell, so the output is taken as a whole. */
static bool loses_precision(const OutputBounds *output, const Reference *reference)
{
    size_t narrow = 0, worse = 0;
    for (size_t i = 0; i < output->donor.count; i++) {
        if (!(output->marks[i] & MARK_NARROW))
            continue;
        narrow++;
        worse +=
            !reference->nearest.bits || column_distance(&output->donor, &reference->nearest, i) >
                                            2 * reference_spread(reference, i);
    }
    return 2 * worse > narrow;
}

static bool donor_agrees(const OutputBounds *output, const Reference *reference)
{
    if (!reference->nearest.bits || g_bytes_equal(reference->nearest.bits, output->donor.bits))
        return true;
    size_t far = 0;
    for (size_t i = 0; i < output->donor.count && far <= output->unfound_flips; i++)
        far += bounds_standing(output, reference, &output->donor, i) == STANDING_FAR;
    return far <= output->unfound_flips;
}

Agreement agreement_new(const OutputBounds *output, const Reference *reference)
{
    return (Agreement){.agrees = donor_agrees(output, reference),
                       .loses_precision = loses_precision(output, reference)};
}

void agreement_clear(Agreement *agreement)
{
    g_clear_pointer(&agreement->expected, g_bytes_unref);
    g_clear_pointer(&agreement->windows, g_free);
}

static void *find_windows(const OutputBounds *output, const Reference *reference)
{
    const Column *donor = &output->donor;
    void *windows = g_malloc(distances_bytes(donor));
    for (size_t i = 0; i < donor->count; i++) {
        double window = bounds_leeway(output, i);
        if (output->marks[i] & MARK_VACUOUS || !column_is_written(donor, i) ||
            (reference->nearest.bits &&
             bounds_standing(output, reference, donor, i) != STANDING_CLOSE))
            window = -1;
        store_distance(donor->type, windows, i, window);
    }
    return windows;
}

static void finish_output(OutputBounds *output, const Buffer *buffer, const Expected *expected)
{
    output->initial = g_bytes_ref(buffer->initial);
    bool is_float = value_is_float(buffer->type);
    output->typical = is_float ? column_typical_size(&output->donor) : 0;
    for (size_t i = 0; is_float && i < output->donor.count; i++) {
        double reach = bounds_reach(output, i);
        if (reach > VACUOUS_SHARE * output->typical && says_nothing(output, i, reach))
            output->marks[i] |= MARK_VACUOUS;
    }
    g_auto(Reference) reference = reference_new(buffer, expected);
    Agreement *agreement = &output->agreement;
    *agreement = agreement_new(output, &reference);
    agreement->expected = expected->bits ? g_bytes_ref(expected->bits) : nullptr;
    if (expected->tolerance.stated) {
        /* The donor is then judged like any build, and excuses nothing. */
        agreement->agrees = true;
        agreement->loses_precision = false;
    } else if (is_float && agreement->agrees && !agreement->loses_precision) {
        agreement->windows = find_windows(output, &reference);
    }
}

void bounds_finish(Bounds *bounds, const Trial *trial)
{
    for (size_t i = 0; i < bounds->output_count; i++)
        finish_output(&bounds->outputs[i], output_buffer(trial, i),
                      &g_array_index(trial->outputs, Expected, i));
}

bool bounds_agree_with_reference(const Bounds *bounds)
{
    for (size_t i = 0; i < bounds->output_count; i++) {
        if (!bounds->outputs[i].agreement.agrees)
            return false;
    }
    return true;
}

static GVariant *byte_array(const void *data, size_t size_bytes)
{
    return g_variant_new_fixed_array(G_VARIANT_TYPE_BYTE, data, size_bytes, 1);
}

GBytes *bounds_serialise(const Bounds *bounds)
{
    GVariantBuilder rows = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("a(ayayayaytt)"));
    for (size_t i = 0; i < bounds->output_count; i++) {
        const OutputBounds *output = &bounds->outputs[i];
        const Column *donor = &output->donor;
        g_variant_builder_add(
            &rows, "(@ay@ay@ay@aytt)", variant_new_bytes(donor->bits),
            byte_array(output->reaches, distances_bytes(donor)),
            byte_array(output->leeways, output->leeways ? distances_bytes(donor) : 0),
            byte_array(output->marks, donor->count), (guint64)donor->written,
            (guint64)output->unfound_flips);
    }
    g_autofree char *place =
        g_utf8_make_valid(bounds->narrow_place ? bounds->narrow_place : "", -1);
    g_autoptr(GVariant) variant =
        g_variant_ref_sink(g_variant_new(BOUNDS_VARIANT_TYPE, bounds->fp, place, &rows));
    return g_variant_get_data_as_bytes(variant);
}

static bool read_output(OutputBounds *output, GVariant *row, const Buffer *buffer, bool unordered)
{
    g_autoptr(GVariant) bits = nullptr;
    g_autoptr(GVariant) reaches = nullptr;
    g_autoptr(GVariant) leeways = nullptr;
    g_autoptr(GVariant) marks = nullptr;
    guint64 written, unfound_flips;
    g_variant_get(row, "(@ay@ay@ay@aytt)", &bits, &reaches, &leeways, &marks, &written,
                  &unfound_flips);
    size_t count = buffer_count(buffer), leeways_bytes = g_variant_get_size(leeways);
    if (g_variant_get_size(bits) != g_bytes_get_size(buffer->initial) ||
        g_variant_get_size(reaches) != distances_bytes(&output->donor) ||
        (leeways_bytes > 0 && leeways_bytes != distances_bytes(&output->donor)) ||
        g_variant_get_size(marks) != count || written > count)
        return false;
    /* A copy, because an array inside a variant is not aligned. */
    g_autoptr(GBytes) donor = g_bytes_new(g_variant_get_data(bits), g_variant_get_size(bits));
    output->donor = column_new(buffer, donor);
    if (unordered) {
        output->donor.poison = nullptr;
        output->donor.written = written;
    }
    if (count > 0) {
        memcpy(output->reaches, g_variant_get_data(reaches), g_variant_get_size(reaches));
        memcpy(output->marks, g_variant_get_data(marks), count);
    }
    output->leeways = g_memdup2(g_variant_get_data(leeways), leeways_bytes);
    output->unfound_flips = unfound_flips;
    return true;
}

Bounds *bounds_deserialise(GBytes *bytes, const Trial *trial, GError **error)
{
    g_autoptr(GVariant) variant = g_variant_ref_sink(
        g_variant_new_from_bytes(G_VARIANT_TYPE(BOUNDS_VARIANT_TYPE), bytes, FALSE));
    g_autoptr(GVariant) rows = nullptr;
    const char *place;
    guchar fp;
    g_variant_get(variant, "(y&s@a(ayayayaytt))", &fp, &place, &rows);
    g_autoptr(Bounds) bounds = bounds_new(trial, fp);
    bounds->narrow_place = *place ? g_strdup(place) : nullptr;
    bool valid = fp <= FP_FAST && g_variant_n_children(rows) == bounds->output_count;
    for (size_t i = 0; valid && i < bounds->output_count; i++) {
        g_autoptr(GVariant) row = g_variant_get_child_value(rows, i);
        valid = read_output(&bounds->outputs[i], row, output_buffer(trial, i),
                            g_array_index(trial->outputs, Expected, i).unordered);
    }
    if (!valid) {
        error_set(error, DK_ERROR_INPUT,
                  "the stored error bounds are damaged, or of another kernel");
        return nullptr;
    }
    bounds_finish(bounds, trial);
    return g_steal_pointer(&bounds);
}
