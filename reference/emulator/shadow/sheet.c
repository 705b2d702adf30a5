/* Sheets and cells, and the arithmetic of single shadows. */
#include "reference/emulator/shadow/sheet.h"

#include <string.h>

enum {
    NOISE_BITS = 10,
    NOISE_COUNT = 1 << NOISE_BITS,
};

void sheet_pool_clear(SheetPool *pool)
{
    while (pool->made) {
        Sheet *sheet = pool->made;
        pool->made = sheet->next_made;
        g_aligned_free(sheet);
    }
    pool->spare = nullptr;
}

Sheet *sheet_new(SheetPool *pool)
{
    Sheet *sheet = pool->spare;
    if (sheet) {
        pool->spare = sheet->next_spare;
    } else {
        sheet = g_aligned_alloc0(1, sizeof *sheet, alignof(Sheet));
        sheet->pool = pool;
        sheet->next_made = pool->made;
        pool->made = sheet;
    }
    sheet->references = 1;
    return sheet;
}

static void cell_unshare(Cell *cell)
{
    Sheet *shared = cell->sheet;
    if (shared->references == 1)
        return;
    shared->references--;
    cell->sheet = sheet_new(shared->pool);
    memcpy(cell->sheet, shared, offsetof(Sheet, references));
}

static void sheet_put(Sheet *sheet, uint32_t lane, const Shadow *shadow)
{
    for (unsigned row = 0; row < ROW_COUNT; row++)
        sheet->rows[row][lane] = shadow->rows[row];
    sheet->traits[lane] = shadow->traits;
    sheet->sigma[lane] = shadow->sigma;
    sheet->bits[lane] = shadow->bits;
}

static Shadow sheet_get(const Sheet *sheet, uint32_t lane)
{
    Shadow shadow;
    for (unsigned row = 0; row < ROW_COUNT; row++)
        shadow.rows[row] = sheet->rows[row][lane];
    shadow.traits = sheet->traits[lane];
    shadow.sigma = sheet->sigma[lane];
    shadow.bits = sheet->bits[lane];
    return shadow;
}

void cell_blend(Cell *cell, const Sheet *from, uint32_t lanes)
{
    cell_unshare(cell);
    Sheet *to = cell->sheet;
    FOR_LANES (lane, lanes) {
        for (unsigned row = 0; row < ROW_COUNT; row++)
            to->rows[row][lane] = from->rows[row][lane];
        to->traits[lane] = from->traits[lane];
        to->sigma[lane] = from->sigma[lane];
        to->bits[lane] = from->bits[lane];
    }
}

Shadow cell_get(Cell cell, uint32_t lane)
{
    return cell.lanes >> lane & 1 ? sheet_get(cell.sheet, lane) : (Shadow){};
}

void cell_put(Cell *cell, SheetPool *pool, uint32_t lane, const Shadow *shadow)
{
    if (shadow->sigma == 0) {
        cell_drop(cell, 1u << lane);
        return;
    }
    if (cell->sheet)
        cell_unshare(cell);
    else
        cell->sheet = sheet_new(pool);
    cell->lanes |= 1u << lane;
    sheet_put(cell->sheet, lane, shadow);
}

double format_roundoff(FloatFormat format)
{
    return 0.5 / (double)(UINT64_C(1) << float_fraction_bits(format));
}

double format_least_normal(FloatFormat format)
{
    static const double least[] = {
        [FLOAT_E4M3] = 0x1p-6,   [FLOAT_E5M2] = 0x1p-14,  [FLOAT_F16] = 0x1p-14,
        [FLOAT_BF16] = 0x1p-126, [FLOAT_TF32] = 0x1p-126, [FLOAT_F32] = 0x1p-126,
        [FLOAT_F64] = 0x1p-1022,
    };
    return least[format];
}

void shadow_fit(Shadow *shadow, FloatFormat format, uint64_t bits)
{
    FloatFormat made_as = shadow->traits & TRAIT_FORMAT;
    if (shadow->sigma == 0 || (shadow->bits == bits && made_as == format))
        return;
    double old = float_to_double(made_as, shadow->bits), now = float_to_double(format, bits);
    if (!signbit(old) != !signbit(now))
        shadow->sigma = -shadow->sigma;
    shadow->bits = bits;
    shadow->traits = (shadow->traits & ~(uint32_t)TRAIT_FORMAT) | format;
    if (fabs(old) == fabs(now) || (isnan(old) && isnan(now)))
        return;
    /* Tricks on the bits scale or truncate, and so tend to keep the relative error. */
    double ratio = fabs(now / old);
    if (isfinite(ratio) && ratio > 0)
        shadow->sigma *= ratio;
    if (shadow->traits & TRAIT_LOOSE)
        shadow->traits |= TRAIT_UNSURE;
    double least =
        isfinite(now) ? fmax(format_roundoff(format) * fabs(now), TINY_SIGMA) : TINY_SIGMA;
    shadow->sigma = copysign(fmax(fabs(shadow->sigma), least), shadow->sigma);
}

/* Evenly spaced, so that the mean is 0 and no long sum drifts; shuffled, and cyclic. */
static const float *noise_table(void)
{
    static float table[NOISE_COUNT + WARP_LANES];
    static gsize ready;
    if (g_once_init_enter(&ready)) {
        Rng rng = {};
        for (unsigned i = 0; i < NOISE_COUNT; i++) {
            uint64_t other = rng_below(&rng, i + 1);
            table[i] = table[other];
            table[other] = (float)(sqrt(3) * ((2 * i + 1.0) / NOISE_COUNT - 1));
        }
        memcpy(table + NOISE_COUNT, table, WARP_LANES * sizeof *table);
        g_once_init_leave(&ready, 1);
    }
    return table;
}

void noise_draw(Rng *rng, const float *samples[NOISE_SAMPLES])
{
    const float *table = noise_table();
    uint64_t random = 0;
    for (unsigned sample = 0; sample < NOISE_SAMPLES; sample++, random >>= NOISE_BITS) {
        if (sample % 4 == 0)
            random = rng_next(rng);
        samples[sample] = table + random % NOISE_COUNT;
    }
}

void tangent_add(Tangent *tangent, const Shadow *shadow, double slope)
{
    if (shadow->sigma == 0)
        return;
    tangent->traits = traits_join(tangent->traits, shadow->traits);
    double weight = slope == 0 ? 0 : slope * shadow->sigma;
    if (!isfinite(weight)) {
        tangent->is_unknown = true;
        return;
    }
    for (unsigned row = 0; row < SIGNED_ROWS; row++)
        tangent->rows[row] += weight * shadow->rows[row];
    tangent->rows[ROW_WORST] += fabs(weight) * shadow->rows[ROW_WORST];
}

void tangent_add_error(Tangent *tangent, Rng *rng, double random, double steady, double worst)
{
    const float *samples[NOISE_SAMPLES];
    noise_draw(rng, samples);
    for (unsigned row = 0; row < NOISE_SAMPLES; row++)
        tangent->rows[row] += random * *samples[row] + steady;
    tangent->rows[ROW_WORST] += worst;
}

Shadow tangent_finish(const Tangent *tangent, FloatFormat format, uint64_t bits)
{
    Shadow shadow = {.bits = bits, .traits = tangent->traits | format};
    double largest = TINY_SIGMA, squares = 0;
    for (unsigned row = 0; row < NOISE_SAMPLES; row++)
        largest = MAX(largest, fabs(tangent->rows[row]));
    double inverse = 1 / largest;
    for (unsigned row = 0; row < NOISE_SAMPLES; row++)
        squares += (tangent->rows[row] * inverse) * (tangent->rows[row] * inverse);
    double sigma = largest * sqrt(squares / NOISE_SAMPLES);
    if (tangent->is_unknown || !isfinite(sigma) || !isfinite(tangent->rows[ROW_RESIDUAL])) {
        shadow.sigma = INFINITY;
        return shadow;
    }
    shadow.sigma = MAX(sigma, TINY_SIGMA);
    inverse = 1 / shadow.sigma;
    for (unsigned row = 0; row <= ROW_WORST; row++)
        shadow.rows[row] = (float)CLAMP(tangent->rows[row] * inverse, -1e18, 1e18);
    return shadow;
}
