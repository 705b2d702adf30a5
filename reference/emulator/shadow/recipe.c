/* Mixing a result's sheet from those of its operands, and the noise of its own error. */
#include "reference/emulator/shadow/recipe.h"

ALWAYS_INLINE float multiply_add(Isa isa, float a, float b, float c)
{
    return isa == ISA_BASELINE ? a * b + c : fmaf(a, b, c);
}

/* Fills the sheet's samples. `norms` gets their root mean square as a share of the scale, and
 * `inverses` its reciprocal. */
ALWAYS_INLINE void mix_samples(Isa isa, Tracker *t, const Recipe *recipe, const Ingredient *from,
                               unsigned count, Sheet *sheet, float *norms, float *inverses)
{
    const float *samples[NOISE_SAMPLES];
    noise_draw(&t->noise, samples);
    EACH_LANE (lane) {
        /* What cancels leaves the rounding of these floats behind. */
        float rows[NOISE_SAMPLES], squares[2] = {NOISE_SAMPLES * 0x1p-48f};
        UNROLLED (row, NOISE_SAMPLES) {
            float sum =
                multiply_add(isa, recipe->random[lane], samples[row][lane], recipe->steady[lane]);
            UNROLLED (i, count)
                sum = multiply_add(isa, from[i].share[lane], from[i].sheet->rows[row][lane], sum);
            squares[row % 2] = multiply_add(isa, sum, sum, squares[row % 2]);
            rows[row] = sum;
        }
        float norm = sqrtf((squares[0] + squares[1]) / NOISE_SAMPLES), inverse = 1 / norm;
        UNROLLED (row, NOISE_SAMPLES)
            sheet->rows[row][lane] = rows[row] * inverse;
        norms[lane] = norm;
        inverses[lane] = inverse;
    }
}

/* The traits, and the rows from ROW_RESIDUAL to ROW_FREE. */
ALWAYS_INLINE void mix_bounds(Isa isa, Tracker *t, const Recipe *recipe, const Ingredient *from,
                              unsigned count, Sheet *sheet, const float *inverses)
{
    FloatFormat format = recipe->format;
    bool is_narrow = tracker_is_narrow(t, format);
    uint32_t own_site = is_narrow ? (t->x->op->site + 1) << TRAIT_SITE_SHIFT : 0;
    float own_loss = is_narrow ? 1 : 0;
    const uint32_t *own_traits = recipe->traits;
    EACH_LANE (lane) {
        uint32_t inherited = 0, site = 0;
        UNROLLED (i, count) {
            inherited |= from[i].traits[lane];
            site = MAX(site, from[i].traits[lane]);
        }
        site = site >> TRAIT_SITE_SHIFT << TRAIT_SITE_SHIFT;
        uint32_t traits = own_traits[lane] | (inherited & TRAITS_INHERITED);
        sheet->traits[lane] = traits | format | (site ? site : own_site);

        float residual = recipe->error[lane], lost = residual * own_loss;
        float worst = recipe->worst[lane], own = worst + fabsf(residual);
        float free = traits & (TRAIT_LOOSE | TRAIT_PRODUCT) ? own : 0;
        UNROLLED (i, count) {
            float share = from[i].share[lane];
            const Sheet *operand = from[i].sheet;
            residual = multiply_add(isa, share, operand->rows[ROW_RESIDUAL][lane], residual);
            lost = multiply_add(isa, share, operand->rows[ROW_LOST][lane], lost);
            worst = multiply_add(isa, fabsf(share), operand->rows[ROW_WORST][lane], worst);
            free = multiply_add(isa, fabsf(share), operand->rows[ROW_FREE][lane], free);
        }
        sheet->rows[ROW_RESIDUAL][lane] = limited(residual * inverses[lane]);
        sheet->rows[ROW_LOST][lane] = limited(lost * inverses[lane]);
        sheet->rows[ROW_WORST][lane] = capped(worst * inverses[lane]);
        sheet->rows[ROW_FREE][lane] = capped(free * inverses[lane]);
    }
}

/* `count` is the recipe's, as a constant, so that the loops over it unroll. */
ALWAYS_INLINE void mix(Isa isa, Tracker *t, const Recipe *recipe, unsigned count, Sheet *sheet)
{
    Ingredient from[MAX_OPERANDS];
    UNROLLED (i, count)
        from[i] = recipe->ingredients[i];
    alignas(64) float norms[WARP_LANES], inverses[WARP_LANES];
    mix_samples(isa, t, recipe, from, count, sheet, norms, inverses);
    mix_bounds(isa, t, recipe, from, count, sheet, inverses);
    const uint64_t *bits = recipe->bits;
    EACH_LANE (lane) {
        double sigma = recipe->scale[lane] * norms[lane];
        sheet->sigma[lane] =
            recipe->scale[lane] < UNKNOWN_SCALE ? larger(sigma, TINY_SIGMA) : INFINITY;
        sheet->bits[lane] = bits[lane];
    }
    if (recipe->is_sum) {
        EACH_LANE (lane) {
            sheet->rows[ROW_MASS][lane] = capped(recipe->mass[lane] * inverses[lane]);
            sheet->rows[ROW_TERMS][lane] = recipe->terms[lane];
        }
    } else {
        EACH_LANE (lane)
            sheet->rows[ROW_MASS][lane] = sheet->rows[ROW_TERMS][lane] = 0;
    }
}

TRACKER_VECTORISED(mix_lanes, (Tracker * t, const Recipe *recipe, Sheet *sheet), (t, recipe, sheet))
{
    if (recipe->count == 0)
        mix(isa, t, recipe, 0, sheet);
    else if (recipe->count == 1)
        mix(isa, t, recipe, 1, sheet);
    else if (recipe->count == 2)
        mix(isa, t, recipe, 2, sheet);
    else
        mix(isa, t, recipe, MAX_OPERANDS, sheet);
}

Sheet *recipe_mix(Tracker *t, const Recipe *recipe)
{
    Sheet *sheet = sheet_new(&t->sheets);
    mix_lanes(t, recipe, sheet);
    return sheet;
}
