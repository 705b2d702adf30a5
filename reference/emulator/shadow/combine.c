/* The shadows of a result, from those of its operands and a settled effect. Each loop keeps to one
 * width of number where it can, because one that mixes them spends its time in shuffles. */
#include "reference/emulator/shadow/tracker.h"

#define UNROLLED(index, count)                                                                     \
    _Pragma("GCC unroll 8") for (unsigned index = 0; (index) < (count); (index)++)

/* Rows are kept below this, so that no product of them overflows a float. */
static constexpr float ROW_LIMIT = 1e18f;

/* The operands that have shadows. `count` is a constant, so that the loops over it unroll. */
typedef struct {
    unsigned count;
    const Operand *operand[MAX_OPERANDS];
    const double *slope[MAX_OPERANDS];
} Carriers;

/* An effect's parts as floats, each a share of `scale`, which is their total. Where that is
 * infinite, they are 0 or NaN. */
typedef struct {
    alignas(64) double scale[WARP_LANES];
    double inverse[WARP_LANES];
    float operand[MAX_OPERANDS][WARP_LANES];
    float random[WARP_LANES];
    float steady[WARP_LANES];
    float error[WARP_LANES];
    float worst[WARP_LANES];
} Weights;

ALWAYS_INLINE float multiply_add(Isa isa, float a, float b, float c)
{
    return isa == ISA_BASELINE ? a * b + c : fmaf(a, b, c);
}

ALWAYS_INLINE float capped(float number)
{
    return number < ROW_LIMIT ? number : ROW_LIMIT;
}

ALWAYS_INLINE float limited(float number)
{
    number = capped(number);
    return number > -ROW_LIMIT ? number : -ROW_LIMIT;
}

ALWAYS_INLINE float or_zero(float number)
{
    return isnan(number) ? 0 : number;
}

/* Returns the lanes in which any part is not zero. */
ALWAYS_INLINE uint32_t weigh(const Effect *effect, Carriers carriers, Weights *weights)
{
    alignas(64) double parts[MAX_OPERANDS][WARP_LANES];
    uint64_t lanes = 0;
    EACH_LANE (lane) {
        double scale = effect->random[lane] + fabs(effect->steady[lane]);
        UNROLLED (i, carriers.count) {
            double slope = carriers.slope[i][lane], part = slope * carriers.operand[i]->sigma[lane];
            parts[i][lane] = slope == 0 ? 0 : part;
            scale += fabs(parts[i][lane]);
        }
        lanes |= lane_if(lane, scale != 0);
        scale = scale < TINY_SIGMA ? TINY_SIGMA : scale;
        weights->scale[lane] = scale < 0x1p1000 ? scale : INFINITY;
    }
    EACH_LANE (lane)
        weights->inverse[lane] = 1 / weights->scale[lane];
    EACH_LANE (lane) {
        double inverse = weights->inverse[lane];
        UNROLLED (i, carriers.count)
            weights->operand[i][lane] = or_zero((float)(parts[i][lane] * inverse));
        weights->random[lane] = or_zero((float)(effect->random[lane] * inverse));
        weights->steady[lane] = or_zero((float)(effect->steady[lane] * inverse));
        weights->error[lane] = limited((float)(effect->error[lane] * inverse));
        weights->worst[lane] = capped((float)(effect->worst[lane] * inverse));
    }
    return (uint32_t)lanes;
}

/* Fills the sheet's samples. `norms` gets their root mean square as a share of the scale, and
 * `inverses` its reciprocal. */
ALWAYS_INLINE void mix_samples(Isa isa, Tracker *t, Carriers carriers, const Weights *weights,
                               Sheet *sheet, float *norms, float *inverses)
{
    const float *samples[NOISE_SAMPLES];
    noise_draw(&t->noise, samples);
    const Sheet *from[MAX_OPERANDS];
    UNROLLED (i, carriers.count)
        from[i] = carriers.operand[i]->sheet;
    EACH_LANE (lane) {
        /* What cancels leaves the rounding of these floats behind. */
        float squares[2] = {NOISE_SAMPLES * 0x1p-48f};
        UNROLLED (row, NOISE_SAMPLES) {
            float sum =
                multiply_add(isa, weights->random[lane], samples[row][lane], weights->steady[lane]);
            UNROLLED (i, carriers.count)
                sum = multiply_add(isa, weights->operand[i][lane], from[i]->rows[row][lane], sum);
            squares[row % 2] = multiply_add(isa, sum, sum, squares[row % 2]);
            sheet->rows[row][lane] = sum;
        }
        norms[lane] = sqrtf((squares[0] + squares[1]) / NOISE_SAMPLES);
        inverses[lane] = 1 / norms[lane];
    }
    EACH_LANE (lane) {
        UNROLLED (row, NOISE_SAMPLES)
            sheet->rows[row][lane] *= inverses[lane];
    }
}

/* The traits, and the rows from ROW_RESIDUAL to ROW_FREE. */
ALWAYS_INLINE void mix_bounds(Isa isa, Tracker *t, Carriers carriers, const Weights *weights,
                              Sheet *sheet, const float *inverses)
{
    const Effect *effect = &t->effect;
    FloatFormat format = effect->result.format;
    bool is_narrow = tracker_is_narrow(t, format);
    uint32_t own_site = is_narrow ? (t->x->op->site + 1) << TRAIT_SITE_SHIFT : 0;
    float own_loss = is_narrow ? 1 : 0;
    const Sheet *from[MAX_OPERANDS];
    UNROLLED (i, carriers.count)
        from[i] = carriers.operand[i]->sheet;
    EACH_LANE (lane) {
        uint32_t inherited = 0, site = 0;
        UNROLLED (i, carriers.count) {
            inherited |= carriers.operand[i]->traits[lane];
            site = MAX(site, carriers.operand[i]->traits[lane]);
        }
        site = site >> TRAIT_SITE_SHIFT << TRAIT_SITE_SHIFT;
        uint32_t traits = effect->traits[lane] | (inherited & TRAITS_INHERITED);
        sheet->traits[lane] = traits | format | (site ? site : own_site);

        float residual = weights->error[lane], lost = residual * own_loss;
        float worst = weights->worst[lane], own = worst + fabsf(residual);
        float free = traits & (TRAIT_LOOSE | TRAIT_PRODUCT) ? own : 0;
        UNROLLED (i, carriers.count) {
            float weight = weights->operand[i][lane];
            residual = multiply_add(isa, weight, from[i]->rows[ROW_RESIDUAL][lane], residual);
            lost = multiply_add(isa, weight, from[i]->rows[ROW_LOST][lane], lost);
            worst = multiply_add(isa, fabsf(weight), from[i]->rows[ROW_WORST][lane], worst);
            free = multiply_add(isa, fabsf(weight), from[i]->rows[ROW_FREE][lane], free);
        }
        sheet->rows[ROW_RESIDUAL][lane] = limited(residual * inverses[lane]);
        sheet->rows[ROW_LOST][lane] = limited(lost * inverses[lane]);
        sheet->rows[ROW_WORST][lane] = capped(worst * inverses[lane]);
        sheet->rows[ROW_FREE][lane] = capped(free * inverses[lane]);
    }
}

ALWAYS_INLINE Cell combine(Isa isa, Tracker *t, Carriers carriers)
{
    const Effect *effect = &t->effect;
    Weights weights;
    uint32_t lanes = weigh(effect, carriers, &weights);
    UNROLLED (i, carriers.count)
        lanes |= carriers.operand[i]->lanes;
    lanes &= t->x->mask;
    if (!lanes)
        return (Cell){};
    Sheet *sheet = sheet_new(&t->sheets);
    alignas(64) float norms[WARP_LANES], inverses[WARP_LANES];
    mix_samples(isa, t, carriers, &weights, sheet, norms, inverses);
    mix_bounds(isa, t, carriers, &weights, sheet, inverses);
    EACH_LANE (lane) {
        double sigma = weights.scale[lane] * norms[lane];
        sheet->sigma[lane] = sigma < TINY_SIGMA ? TINY_SIGMA : sigma;
        sheet->bits[lane] = effect->result.bits[lane];
    }
    if (effect->is_sum) {
        EACH_LANE (lane) {
            float mass = or_zero((float)(effect->mass[lane] * weights.inverse[lane]));
            sheet->rows[ROW_MASS][lane] = capped(mass * inverses[lane]);
            sheet->rows[ROW_TERMS][lane] = effect->terms[lane];
        }
    } else {
        EACH_LANE (lane)
            sheet->rows[ROW_MASS][lane] = sheet->rows[ROW_TERMS][lane] = 0;
    }
    return (Cell){sheet, lanes};
}

TRACKER_VECTORISED(combine_lanes, (Tracker * t, Cell *cell), (t, cell))
{
    const Operand *operands[MAX_OPERANDS] = {};
    const double *slopes[MAX_OPERANDS] = {};
    unsigned count = 0;
    for (unsigned i = 0; i < t->effect.operand_count; i++) {
        operands[count] = &t->operands[i];
        slopes[count] = t->effect.slope[i];
        count += t->operands[i].lanes != 0;
    }
#define WITH(constant)                                                                             \
    combine(isa, t,                                                                                \
            (Carriers){constant,                                                                   \
                       {operands[0], operands[1], operands[2]},                                    \
                       {slopes[0], slopes[1], slopes[2]}})
    *cell = count == 0 ? WITH(0) : count == 1 ? WITH(1) : count == 2 ? WITH(2) : WITH(MAX_OPERANDS);
#undef WITH
}

Cell effect_combine(Tracker *t)
{
    Cell cell;
    combine_lanes(t, &cell);
    return cell;
}
