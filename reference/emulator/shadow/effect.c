/* Carrying shadows through one operation, for a whole warp. The caller loads the operands and says
 * what the operation does to errors; infinities, NaNs and subnormals are settled here, for all. */
#include "reference/emulator/shadow/recipe.h"

ALWAYS_INLINE void load_values(Operand *operand, const Register *reg, unsigned element)
{
    if (operand->format == FLOAT_F64) {
        memcpy(operand->bits, reg->u64, sizeof operand->bits);
        memcpy(operand->value, reg->f64, sizeof operand->value);
    } else if (operand->format == FLOAT_F32 || operand->format == FLOAT_TF32) {
        operand_load_singles(operand, reg);
    } else if (operand->format == FLOAT_F16 || operand->format == FLOAT_BF16) {
        bool is_f16 = operand->format == FLOAT_F16;
        EACH_LANE (lane) {
            uint32_t bits = reg->u32[lane] >> 16 * element & 0xffff, size = (bits & 0x7fff) << 13;
            uint32_t widened = float_to_bits(float_from_bits(size) * 0x1p112f) |
                               (size >= 0x7c00 << 13 ? 0x7f800000 : 0) | (bits & 0x8000) << 16;
            operand->bits[lane] = bits;
            operand->value[lane] = float_from_bits(is_f16 ? widened : bits << 16);
        }
    } else {
        FOR_LANES (lane, ALL_LANES) {
            operand->bits[lane] = reg->u32[lane] >> 8 * element & 0xff;
            operand->value[lane] = float_to_double(operand->format, operand->bits[lane]);
        }
    }
}

TRACKER_VECTORISED(load_operand,
                   ([[maybe_unused]] Tracker * t, Operand *operand, const Register *reg,
                    unsigned element),
                   (t, operand, reg, element))
{
    load_values(operand, reg, element);
    const Sheet *sheet = operand->sheet;
    uint32_t lanes = operand->lanes;
    uint64_t changes = 0;
    if (!lanes) {
        memset(operand->sigma, 0, sizeof operand->sigma);
        memset(operand->traits, 0, sizeof operand->traits);
        return;
    }
    unsigned sign_place = float_width(operand->format) - 1;
    EACH_LANE (lane) {
        bool kept = lanes & wide_lane_bit[lane];
        uint64_t difference = (sheet->bits[lane] ^ operand->bits[lane]) & (0 - (uint64_t)kept);
        operand->sigma[lane] =
            sigma_signed(kept_if(kept, sheet->sigma[lane]), difference, sign_place);
        changes |= difference;
    }
    EACH_LANE (lane)
        operand->traits[lane] = sheet->traits[lane] & (0u - ((lanes & lane_bit[lane]) != 0));
    uint64_t but_sign = ~(UINT64_C(1) << sign_place);
    FOR_LANES (lane, changes & but_sign ? lanes : 0) {
        if (!((sheet->bits[lane] ^ operand->bits[lane]) & but_sign))
            continue;
        Shadow shadow = cell_get((Cell){(Sheet *)sheet, lanes}, lane);
        shadow_fit(&shadow, operand->format, operand->bits[lane]);
        operand->sigma[lane] = shadow.sigma;
        operand->traits[lane] = shadow.traits;
    }
}

void operand_load(Tracker *t, Operand *operand, const Register *reg, Cell cell, FloatFormat format,
                  unsigned element)
{
    operand->lanes = cell.lanes & t->x->mask;
    operand->sheet = operand->lanes ? cell.sheet : &no_sheet;
    operand->format = format;
    load_operand(t, operand, reg, element);
}

void operand_set_constant(Operand *operand, double value)
{
    EACH_LANE (lane) {
        operand->value[lane] = value;
        operand->sigma[lane] = 0;
        operand->traits[lane] = 0;
    }
    operand->sheet = &no_sheet;
    operand->lanes = 0;
    operand->format = FLOAT_F64;
}

Shadow operand_shadow(const Operand *operand, uint32_t lane)
{
    Shadow shadow = cell_get((Cell){(Sheet *)operand->sheet, operand->lanes}, lane);
    shadow.sigma = operand->sigma[lane];
    shadow.traits = operand->traits[lane];
    shadow.bits = operand->bits[lane];
    return shadow;
}

double operand_reach(const Operand *operand, uint32_t lane)
{
    return reach_of(operand->sigma[lane], operand->sheet->rows[ROW_RESIDUAL][lane],
                    operand->sheet->rows[ROW_WORST][lane]);
}

TRACKER_VECTORISED(load_result, (Tracker * t, const Register *reg, unsigned element),
                   (t, reg, element))
{
    load_values(&t->effect.result, reg, element);
}

void effect_open(Tracker *t, unsigned operand_count, const Register *result, FloatFormat format,
                 unsigned element)
{
    Effect *effect = &t->effect;
    effect->result.format = format;
    load_result(t, result, element);
    effect->operand_count = operand_count;
    effect->is_sum = false;
    effect->flushes = t->run->options.fp == FP_FAST;
}

void effect_clear(Effect *effect)
{
    memset(effect->slope, 0, offsetof(Effect, mass) - offsetof(Effect, slope));
    memset(effect->traits, 0, sizeof effect->traits);
}

void effect_add_bound(Effect *effect, uint32_t lane, double bound)
{
    effect->random[lane] += bound / 2;
    effect->worst[lane] += bound;
}

void effect_add_approximation(Effect *effect, uint32_t lane, double bound)
{
    effect_add_bound(effect, lane, bound);
    effect->steady[lane] += copysign(bound / (2 * SIGMAS), effect->result.value[lane]);
    effect->traits[lane] |= TRAIT_LOOSE;
}

static void follow_one_operand(Tracker *t, uint32_t lane, Curve *curve, double *at, unsigned index,
                               double centre)
{
    Effect *effect = &t->effect;
    double reach = operand_reach(&t->operands[index], lane), value = at[index];
    if (isinf(reach)) {
        effect->random[lane] = INFINITY;
        return;
    }
    /* A step of a few places would measure only the host's rounding. */
    double step = fmax(reach, 0x1p-30 * fabs(value));
    at[index] = value + step;
    double above = curve(at[0], at[1], at[2]) - centre;
    at[index] = value - step;
    double below = centre - curve(at[0], at[1], at[2]);
    at[index] = value;
    double share = reach / step;
    if (!isfinite(above) || !isfinite(below)) {
        double other = isfinite(above) ? above : isfinite(below) ? below : 0;
        effect->traits[lane] |= t->operands[index].traits[lane] & TRAIT_LOOSE ? TRAIT_UNSURE : 0;
        effect_add_bound(effect, lane, fabs(other));
        return;
    }
    effect->slope[index][lane] = (above + below) / (2 * step);
    double bend = fabs(above - below) / 2 * share * share;
    /* At a pole the value towers over both its neighbours. */
    bool is_pole = bend > fabs(centre) / 2 && above * centre < 0 && below * centre > 0;
    effect->random[lane] += is_pole ? INFINITY : bend / SIGMAS;
    effect->worst[lane] += bend;
}

void effect_follow_curve(Tracker *t, uint32_t lane, Curve *curve)
{
    unsigned count = t->effect.operand_count;
    double at[MAX_OPERANDS] = {}, centre = NAN;
    for (unsigned i = 0; i < count; i++)
        at[i] = t->operands[i].value[lane];
    for (unsigned i = 0; i < count; i++) {
        if (t->operands[i].sigma[lane] == 0 || !isfinite(at[i]))
            continue;
        centre = isnan(centre) ? curve(at[0], at[1], at[2]) : centre;
        follow_one_operand(t, lane, curve, at, i, centre);
    }
}

static bool may_flush(const Effect *effect, FloatFormat format)
{
    return effect->flushes && format != FLOAT_F64;
}

/* An infinity or a NaN has no error to carry. It is the same in every build unless it hangs on a
 * rounding, or the mode lets the compiler assume that there are none. */
static void settle_special(Tracker *t, uint32_t lane, bool operands_are_finite)
{
    Effect *effect = &t->effect;
    bool is_finite = isfinite(effect->result.value[lane]);
    bool is_unsure = t->run->options.fp == FP_FAST;
    uint32_t traits = effect->traits[lane];
    for (unsigned i = 0; i < effect->operand_count; i++) {
        const Operand *operand = &t->operands[i];
        traits |= operand->traits[lane] & TRAIT_LOOSE;
        is_unsure |= operand->traits[lane] & TRAIT_LOOSE &&
                     operand_reach(operand, lane) >= fabs(operand->value[lane]);
        if (!is_finite || !isfinite(effect->slope[i][lane]))
            effect->slope[i][lane] = 0;
    }
    is_unsure |= operands_are_finite && isinf(effect->result.value[lane]) &&
                 traits & (TRAIT_LOOSE | TRAIT_PRODUCT);
    if (!is_finite || !isfinite(effect->error[lane] + effect->random[lane] + effect->worst[lane]))
        effect->error[lane] = effect->random[lane] = effect->steady[lane] = effect->worst[lane] = 0;
    effect->mass[lane] = effect->terms[lane] = 0;
    if (is_unsure || effect->traits[lane] & TRAIT_UNSURE) {
        effect->traits[lane] |= TRAIT_LOOSE | TRAIT_UNSURE;
        effect->random[lane] += TINY_SIGMA;
    } else if (isnan(effect->result.value[lane])) {
        /* Its sign and payload are the compiler's choice, which shows in an integer output. */
        effect->traits[lane] |= TRAIT_LOOSE;
        effect->random[lane] += TINY_SIGMA;
    }
}

static void settle_lane(Tracker *t, uint32_t lane)
{
    Effect *effect = &t->effect;
    bool operands_are_finite = true;
    double flushed = 0, drift = 0; /* the most that flushing can change, and what it does */
    for (unsigned i = 0; i < effect->operand_count; i++) {
        const Operand *operand = &t->operands[i];
        double size = fabs(operand->value[lane]);
        operands_are_finite &= isfinite(size);
        if (may_flush(effect, operand->format) && size > 0 &&
            size < format_least_normal(operand->format)) {
            flushed += effect->slope[i][lane] == 0 ? INFINITY : size * fabs(effect->slope[i][lane]);
            drift += operand->value[lane] * effect->slope[i][lane];
        }
    }
    FloatFormat format = effect->result.format;
    double size = fabs(effect->result.value[lane]), least = format_least_normal(format);
    if (!operands_are_finite || !isfinite(size)) {
        settle_special(t, lane, operands_are_finite);
        return;
    }
    if (size <= least && (size > 0 || effect->error[lane] != 0)) { /* it may have been rounded up */
        flushed += may_flush(effect, format) ? least : 0;
        drift += may_flush(effect, format) ? effect->result.value[lane] : 0;
        if (effect->random[lane] > 0 || effect->error[lane] != 0)
            effect_add_bound(effect, lane, fmax(2 * least * format_roundoff(format), TINY_SIGMA));
    }
    if (flushed > 0) {
        /* With no slope to go by, a flushed operand could do anything. */
        effect->traits[lane] |= TRAIT_LOOSE | (isinf(flushed) ? TRAIT_UNSURE : 0);
        effect_add_bound(effect, lane, isinf(flushed) ? TINY_SIGMA : flushed);
        /* Flushing always goes towards zero, so a long sum loses all of its small terms. */
        effect->steady[lane] += isfinite(flushed) ? 2 * drift / SIGMAS : 0;
    }
}

ALWAYS_INLINE void settle(Tracker *t)
{
    const Effect *effect = &t->effect;
    double least = format_least_normal(effect->result.format);
    uint64_t lanes = 0;
    EACH_LANE (lane)
        lanes |= lane_if(lane,
                         is_unusual_result(effect->result.value[lane], effect->error[lane], least));
    for (unsigned i = 0; i < effect->operand_count; i++) {
        FloatFormat format = t->operands[i].format;
        lanes |= unusual_lanes(t->operands[i].value,
                               may_flush(effect, format) ? format_least_normal(format) : 0);
    }
    FOR_LANES (lane, (uint32_t)lanes & t->x->mask)
        settle_lane(t, lane);
}

/* For the operands at `indices`. `count` is a constant, so that the loops over it unroll. Returns
 * the lanes with any error. */
ALWAYS_INLINE uint32_t weigh(const Tracker *t, const unsigned *indices, unsigned count,
                             Recipe *recipe)
{
    const Effect *effect = &t->effect;
    const double *slopes[MAX_OPERANDS], *sigmas[MAX_OPERANDS];
    UNROLLED (i, count) {
        slopes[i] = effect->slope[indices[i]];
        sigmas[i] = t->operands[indices[i]].sigma;
    }
    uint64_t lanes = 0;
    EACH_LANE (lane) {
        LaneEffect own = {.error = effect->error[lane],
                          .random = effect->random[lane],
                          .steady = effect->steady[lane],
                          .worst = effect->worst[lane],
                          .mass = effect->mass[lane],
                          .terms = effect->terms[lane]};
        double parts[MAX_OPERANDS];
        UNROLLED (i, count)
            parts[i] = kept_if(slopes[i][lane] != 0, slopes[i][lane] * sigmas[i][lane]);
        lanes |= lane_if(lane, recipe_weigh(recipe, lane, &own, parts, count, true, true) != 0);
    }
    return (uint32_t)lanes;
}

TRACKER_VECTORISED(apply, (Tracker * t, Cell *cell), (t, cell))
{
    settle(t);
    const Effect *effect = &t->effect;
    Recipe recipe;
    unsigned indices[MAX_OPERANDS] = {}, count = 0;
    uint32_t lanes = 0;
    for (unsigned i = 0; i < effect->operand_count; i++) {
        const Operand *operand = &t->operands[i];
        recipe.ingredients[count] =
            (Ingredient){operand->sheet, operand->traits, recipe.operand[count]};
        indices[count] = i;
        count += operand->lanes != 0;
        lanes |= operand->lanes;
    }
    lanes |= count == 0   ? weigh(t, indices, 0, &recipe)
             : count == 1 ? weigh(t, indices, 1, &recipe)
             : count == 2 ? weigh(t, indices, 2, &recipe)
                          : weigh(t, indices, MAX_OPERANDS, &recipe);
    lanes &= t->x->mask;
    recipe.count = count;
    recipe.is_sum = effect->is_sum;
    recipe.traits = effect->traits;
    recipe.bits = effect->result.bits;
    recipe.format = effect->result.format;
    *cell = (Cell){lanes ? recipe_mix(t, &recipe) : nullptr, lanes};
}

Cell effect_apply(Tracker *t)
{
    Cell cell;
    apply(t, &cell);
    return cell;
}
