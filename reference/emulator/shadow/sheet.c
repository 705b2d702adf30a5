/* Sheets and cells, and the arithmetic of single shadows. */
#include "reference/emulator/shadow/sheet.h"

#include <string.h>

#include "reference/emulator/simd.h"

const Sheet no_sheet;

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

[[gnu::target_clones("default", "avx2", "avx512f")]]
static void blend(Sheet *to, const Sheet *old, const Sheet *fresh, uint32_t lanes)
{
#define BLEND_ROW(row)                                                                             \
    EACH_LANE (lane) {                                                                             \
        auto kept = old->row[lane];                                                                \
        auto taken = fresh->row[lane];                                                             \
        to->row[lane] = lanes & lane_bit[lane] ? taken : kept;                                     \
    }
    for (unsigned row = 0; row < ROW_COUNT; row++)
        BLEND_ROW(rows[row])
    BLEND_ROW(traits)
    BLEND_ROW(sigma)
    BLEND_ROW(bits)
#undef BLEND_ROW
}

void cell_blend(Cell *cell, const Sheet *from, uint32_t lanes)
{
    Sheet *old = cell->sheet;
    if (old->references > 1) {
        old->references--;
        cell->sheet = sheet_new(old->pool);
    }
    blend(cell->sheet, old, from, lanes);
}

Shadow cell_get(Cell cell, uint32_t lane)
{
    return cell.lanes >> lane & 1 ? sheet_get(cell.sheet, lane) : (Shadow){};
}

/* A sheet that is the cell's alone, for the caller to fill `lanes` of. */
static Sheet *cell_open(Cell *cell, SheetPool *pool, uint32_t lanes)
{
    if (cell->sheet)
        cell_unshare(cell);
    else
        cell->sheet = sheet_new(pool);
    cell->lanes |= lanes;
    return cell->sheet;
}

void cell_put(Cell *cell, SheetPool *pool, uint32_t lane, const Shadow *shadow)
{
    if (shadow->sigma == 0)
        cell_drop(cell, 1u << lane);
    else
        sheet_put(cell_open(cell, pool, 1u << lane), lane, shadow);
}

static constexpr unsigned TILE = 8;
typedef uint32_t Words __attribute__((vector_size(TILE * sizeof(uint32_t))));

/* Three rounds of interleaving. Each is one instruction on AVX2. */
ALWAYS_INLINE void transpose(Words tile[TILE])
{
    Words pairs[TILE], fours[TILE];
    for (unsigned i = 0; i < TILE; i += 2) {
        pairs[i] = __builtin_shufflevector(tile[i], tile[i + 1], 0, 8, 1, 9, 4, 12, 5, 13);
        pairs[i + 1] = __builtin_shufflevector(tile[i], tile[i + 1], 2, 10, 3, 11, 6, 14, 7, 15);
    }
    for (unsigned i = 0; i < TILE; i += 2) {
        Words a = pairs[i - i / 2 % 2], b = pairs[i - i / 2 % 2 + 2];
        fours[i] = __builtin_shufflevector(a, b, 0, 1, 8, 9, 4, 5, 12, 13);
        fours[i + 1] = __builtin_shufflevector(a, b, 2, 3, 10, 11, 6, 7, 14, 15);
    }
    for (unsigned i = 0; i < TILE / 2; i++) {
        tile[i] = __builtin_shufflevector(fours[i], fours[i + 4], 0, 1, 2, 3, 8, 9, 10, 11);
        tile[i + 4] = __builtin_shufflevector(fours[i], fours[i + 4], 4, 5, 6, 7, 12, 13, 14, 15);
    }
}

/* Two tiles, which overlap, cover the rows. */
static_assert(TILE <= ROW_COUNT && ROW_COUNT <= 2 * TILE);

[[gnu::target_clones("default", "avx2")]]
static void sheet_fill(Sheet *sheet, const Shadow *const *shadows)
{
    for (unsigned first = 0; first < WARP_LANES; first += TILE) {
        for (unsigned row = 0; row <= ROW_COUNT - TILE; row += ROW_COUNT - TILE) {
            Words tile[TILE];
            for (unsigned i = 0; i < TILE; i++)
                memcpy(&tile[i], &shadows[first + i]->rows[row], sizeof *tile);
            transpose(tile);
            for (unsigned i = 0; i < TILE; i++)
                memcpy(&sheet->rows[row + i][first], &tile[i], sizeof *tile);
        }
        for (unsigned lane = first; lane < first + TILE; lane++) {
            sheet->traits[lane] = shadows[lane]->traits;
            sheet->sigma[lane] = shadows[lane]->sigma;
            sheet->bits[lane] = shadows[lane]->bits;
        }
    }
}

[[gnu::target_clones("default", "avx2")]]
static void sheet_spill(const Sheet *sheet, Shadow *const *shadows)
{
    for (unsigned first = 0; first < WARP_LANES; first += TILE) {
        for (unsigned row = 0; row <= ROW_COUNT - TILE; row += ROW_COUNT - TILE) {
            Words tile[TILE];
            for (unsigned i = 0; i < TILE; i++)
                memcpy(&tile[i], &sheet->rows[row + i][first], sizeof *tile);
            transpose(tile);
            for (unsigned i = 0; i < TILE; i++)
                memcpy(&shadows[first + i]->rows[row], &tile[i], sizeof *tile);
        }
        for (unsigned lane = first; lane < first + TILE; lane++) {
            shadows[lane]->traits = sheet->traits[lane];
            shadows[lane]->sigma = sheet->sigma[lane];
            shadows[lane]->bits = sheet->bits[lane];
        }
    }
}

void cell_scatter(Cell cell, uint32_t lanes, Shadow *const *shadows)
{
    bool is_whole = (cell.lanes & lanes) == ALL_LANES;
    for (unsigned lane = 0; lane < WARP_LANES && is_whole; lane++)
        is_whole = shadows[lane];
    if (is_whole)
        sheet_spill(cell.sheet, shadows);
    FOR_LANES (lane, is_whole ? 0 : lanes) {
        if (shadows[lane] && cell.lanes >> lane & 1)
            *shadows[lane] = sheet_get(cell.sheet, lane);
        else if (shadows[lane])
            shadows[lane]->sigma = 0;
    }
}

void cell_gather(Cell *cell, SheetPool *pool, uint32_t lanes, const Shadow **shadows)
{
    bool fills = !cell->sheet && (unsigned)__builtin_popcount(lanes) > TILE;
    Sheet *sheet = cell_open(cell, pool, lanes);
    FOR_LANES (lane, fills ? ~lanes : 0)
        shadows[lane] = shadows[__builtin_ctz(lanes)];
    if (fills)
        sheet_fill(sheet, shadows);
    FOR_LANES (lane, fills ? 0 : lanes)
        sheet_put(sheet, lane, shadows[lane]);
}

void shadow_fit(Shadow *shadow, FloatFormat format, uint64_t bits)
{
    FloatFormat made_as = shadow->traits & TRAIT_FORMAT;
    if (shadow->sigma == 0 || shadow_fits(shadow, format, bits))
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
    shadow.rows[ROW_FREE] = 1e18f; /* not followed */
    return shadow;
}
