/* Carrying shadows through one operation, for a whole warp. The caller loads the operands and says
 * what the operation does to errors; infinities, NaNs and subnormals are settled here, for all. */
#include "reference/emulator/shadow/tracker.h"

/* Rows are kept below this, so that no product of them overflows a float. */
static constexpr float ROW_LIMIT = 1e18f;

static const Sheet no_sheet;

ALWAYS_INLINE void load_values(Operand *operand, const Register *reg, unsigned element)
{
    if (operand->format == FLOAT_F64) {
        memcpy(operand->bits, reg->u64, sizeof operand->bits);
        memcpy(operand->value, reg->f64, sizeof operand->value);
    } else if (operand->format == FLOAT_F32 || operand->format == FLOAT_TF32) {
        EACH_LANE (lane) {
            operand->bits[lane] = reg->u32[lane];
            operand->value[lane] = reg->f32[lane];
        }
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
    uint32_t lanes = operand->lanes, changed = 0;
    if (!lanes) {
        memset(operand->sigma, 0, sizeof operand->sigma);
        memset(operand->traits, 0, sizeof operand->traits);
        return;
    }
    unsigned sign_place = float_width(operand->format) - 1;
    EACH_LANE (lane) {
        uint64_t difference = sheet->bits[lane] ^ operand->bits[lane], sigma;
        uint32_t bit = lane_bits[lane];
        int32_t kept = -(int32_t)((lanes & bit) != 0);
        memcpy(&sigma, &sheet->sigma[lane], sizeof sigma);
        sigma = (sigma ^ difference >> sign_place << 63) & (uint64_t)(int64_t)kept;
        memcpy(&operand->sigma[lane], &sigma, sizeof sigma);
        operand->traits[lane] = sheet->traits[lane] & (uint32_t)kept;
        changed |= bit & -(uint32_t)((difference & ~(UINT64_C(1) << sign_place)) != 0);
    }
    FOR_LANES (lane, changed & lanes) {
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

ALWAYS_INLINE uint32_t unusual_lanes(const Operand *operand)
{
    double least = format_least_normal(operand->format);
    uint32_t lanes = 0;
    EACH_LANE (lane) {
        double size = fabs(operand->value[lane]);
        lanes |= (size < INFINITY) & ((size > least) | (size == 0)) ? 0 : lane_bits[lane];
    }
    return lanes;
}

ALWAYS_INLINE void settle(Tracker *t)
{
    const Effect *effect = &t->effect;
    uint32_t lanes = unusual_lanes(&effect->result);
    EACH_LANE (lane)
        lanes |=
            (effect->result.value[lane] == 0) & (effect->error[lane] != 0) ? lane_bits[lane] : 0;
    for (unsigned i = 0; i < effect->operand_count && effect->flushes; i++)
        lanes |= unusual_lanes(&t->operands[i]);
    for (unsigned i = 0; i < effect->operand_count && !effect->flushes; i++) {
        EACH_LANE (lane)
            lanes |= fabs(t->operands[i].value[lane]) < INFINITY ? 0 : lane_bits[lane];
    }
    FOR_LANES (lane, lanes & t->x->mask)
        settle_lane(t, lane);
}

/* An effect's parts as floats, each a share of `scale`, which is their total. */
typedef struct {
    alignas(64) double scale[WARP_LANES];
    float operand[MAX_OPERANDS][WARP_LANES];
    float random[WARP_LANES];
    float steady[WARP_LANES];
    float error[WARP_LANES];
    float worst[WARP_LANES];
    uint32_t lanes; /* that get a shadow */
} Weights;

ALWAYS_INLINE float limited(float number)
{
    number = number < ROW_LIMIT ? number : ROW_LIMIT;
    return number > -ROW_LIMIT ? number : -ROW_LIMIT;
}

ALWAYS_INLINE void weigh(const Tracker *t, const Operand *const *operands, unsigned count,
                         const double *const *slopes, Weights *weights)
{
    const Effect *effect = &t->effect;
    /* One loop for all of this would not be vectorised. */
    alignas(64) double parts[MAX_OPERANDS][WARP_LANES], scales[WARP_LANES];
    EACH_LANE (lane) {
        double scale = effect->random[lane] + fabs(effect->steady[lane]);
        _Pragma("GCC unroll 3") for (unsigned i = 0; i < count; i++)
        {
            double part = slopes[i][lane] * operands[i]->sigma[lane];
            parts[i][lane] = (slopes[i][lane] == 0) | (operands[i]->sigma[lane] == 0) ? 0 : part;
            scale += fabs(parts[i][lane]);
        }
        scales[lane] = scale;
    }
    uint32_t lanes = 0;
    EACH_LANE (lane)
        lanes |= lane_bits[lane] & -(uint32_t)(scales[lane] != 0);
    EACH_LANE (lane) {
        double scale = scales[lane];
        bool is_known = scale < 0x1p1000;
        scale = scale < TINY_SIGMA ? TINY_SIGMA : scale;
        double inverse = 1 / scale;
        weights->scale[lane] = is_known ? scale : INFINITY;
        _Pragma("GCC unroll 3") for (unsigned i = 0; i < count; i++) weights->operand[i][lane] =
            (float)(is_known ? parts[i][lane] * inverse : 0);
        double random = effect->random[lane] * inverse, steady = effect->steady[lane] * inverse;
        weights->random[lane] = (float)(is_known ? random : 0);
        weights->steady[lane] = (float)(is_known ? steady : 0);
        weights->error[lane] = limited((float)(effect->error[lane] * inverse));
        weights->worst[lane] = limited((float)(effect->worst[lane] * inverse));
    }
    for (unsigned i = 0; i < count; i++)
        lanes |= operands[i]->lanes;
    weights->lanes = lanes & t->x->mask;
}

/* `count` operands have shadows. It is a constant, so that the loops over it unroll. */
ALWAYS_INLINE void combine(Tracker *t, const Operand *const *operands, unsigned count,
                           const double *const *slopes, Cell *cell)
{
    const Effect *effect = &t->effect;
    Weights weights;
    weigh(t, operands, count, slopes, &weights);
    if (!weights.lanes)
        return;
    Sheet *sheet = sheet_new(&t->sheets);
    *cell = (Cell){sheet, weights.lanes};
    const float *samples[NOISE_SAMPLES];
    noise_draw(&t->noise, samples);
    bool is_narrow = tracker_is_narrow(t, effect->result.format);
    uint32_t own_site = is_narrow ? (t->x->op->site + 1) << TRAIT_SITE_SHIFT : 0;
    float lost = is_narrow ? 1 : 0;
    const Sheet *from[MAX_OPERANDS];
    for (unsigned i = 0; i < count; i++)
        from[i] = operands[i]->sheet;
    alignas(64) float norms[WARP_LANES];
    EACH_LANE (lane) {
        float rows[ROW_FREE + 1], squares = 0;
        _Pragma("GCC unroll 8") for (unsigned row = 0; row < NOISE_SAMPLES; row++) rows[row] =
            weights.random[lane] * samples[row][lane] + weights.steady[lane];
        rows[ROW_RESIDUAL] = weights.error[lane];
        rows[ROW_LOST] = weights.error[lane] * lost;
        rows[ROW_WORST] = weights.worst[lane];
        rows[ROW_FREE] = 0;
        uint32_t traits = effect->traits[lane] | effect->result.format;
        _Pragma("GCC unroll 3") for (unsigned i = 0; i < count; i++)
        {
            float weight = weights.operand[i][lane];
            _Pragma("GCC unroll 10") for (unsigned row = 0; row < SIGNED_ROWS; row++) rows[row] +=
                weight * from[i]->rows[row][lane];
            rows[ROW_WORST] += fabsf(weight) * from[i]->rows[ROW_WORST][lane];
            rows[ROW_FREE] += fabsf(weight) * from[i]->rows[ROW_FREE][lane];
            traits = traits_join(traits, operands[i]->traits[lane]);
        }
        float own = weights.worst[lane] + fabsf(weights.error[lane]);
        rows[ROW_FREE] += traits & (TRAIT_LOOSE | TRAIT_PRODUCT) ? own : 0;
        sheet->traits[lane] = traits >> TRAIT_SITE_SHIFT ? traits : traits | own_site;
        _Pragma("GCC unroll 8") for (unsigned row = 0; row < NOISE_SAMPLES; row++) squares +=
            rows[row] * rows[row];
        /* What cancels leaves the rounding of these floats behind. */
        float norm = sqrtf(squares / NOISE_SAMPLES + 0x1p-48f), inverse = 1 / norm;
        norms[lane] = norm;
        _Pragma("GCC unroll 8") for (unsigned row = 0; row < NOISE_SAMPLES; row++)
            sheet->rows[row][lane] = rows[row] * inverse;
        _Pragma("GCC unroll 4") for (unsigned row = ROW_RESIDUAL; row <= ROW_FREE; row++)
            sheet->rows[row][lane] = limited(rows[row] * inverse);
    }
    EACH_LANE (lane) {
        double sigma = weights.scale[lane] * norms[lane];
        sheet->sigma[lane] = sigma < TINY_SIGMA ? TINY_SIGMA : sigma;
        sheet->bits[lane] = effect->result.bits[lane];
        sheet->rows[ROW_MASS][lane] = sheet->rows[ROW_TERMS][lane] = 0;
    }
    if (effect->is_sum) {
        EACH_LANE (lane) {
            sheet->rows[ROW_MASS][lane] = limited((float)(effect->mass[lane] / sheet->sigma[lane]));
            sheet->rows[ROW_TERMS][lane] = effect->terms[lane];
        }
    }
}

TRACKER_VECTORISED(apply, (Tracker * t, Cell *cell), (t, cell))
{
    settle(t);
    const Operand *operands[MAX_OPERANDS] = {};
    const double *slopes[MAX_OPERANDS] = {};
    unsigned count = 0;
    for (unsigned i = 0; i < t->effect.operand_count; i++) {
        operands[count] = &t->operands[i];
        slopes[count] = t->effect.slope[i];
        count += t->operands[i].lanes != 0;
    }
    if (count == 0)
        combine(t, operands, 0, slopes, cell);
    else if (count == 1)
        combine(t, operands, 1, slopes, cell);
    else if (count == 2)
        combine(t, operands, 2, slopes, cell);
    else
        combine(t, operands, MAX_OPERANDS, slopes, cell);
}

Cell effect_apply(Tracker *t)
{
    Cell cell = {};
    apply(t, &cell);
    return cell;
}
