/* What each floating-point instruction does to errors, and what a compiler may do in its place:
 * fuse or split a product and a sum unless the mode is strict; under `fast` also reorder sums,
 * approximate division and square roots, and flush subnormals. */
#include "reference/emulator/shadow/tracker.h"

/* The error of a smaller product or quotient of doubles can underflow, and so go unseen. */
static constexpr double LEAST_MEASURABLE = 0x1p-960;

typedef void ElementEffect(Tracker *t, unsigned element);

static FloatFormat result_format(const Tracker *t)
{
    return float_format_of(t->x->op->type[0]);
}

static void load_source(Tracker *t, unsigned operand, unsigned source, FloatFormat format,
                        unsigned element)
{
    operand_load(t, &t->operands[operand], tracker_source(t, source),
                 source_cells(t, source)[top_cell(format, element)], format, element);
}

static void start(Tracker *t, unsigned operand_count, unsigned element)
{
    effect_open(t, operand_count, t->x->d[0], result_format(t), element);
    t->effect.flushes |= float_options(t->x->op).ftz;
}

static void load_sources_and_start(Tracker *t, unsigned element)
{
    unsigned count = MIN(t->x->op->source_count, MAX_OPERANDS);
    for (unsigned i = 0; i < count; i++)
        load_source(t, i, i, result_format(t), element);
    start(t, count, element);
}

/* .sat and .relu: the error has so far included the distance that was clamped away. */
static void settle_clamps(Tracker *t, FloatOptions options)
{
    Effect *effect = &t->effect;
    FOR_LANES (lane, t->x->mask) {
        double result = effect->result.value[lane], reach = effect->worst[lane];
        if (result != 0 && !(options.sat && result == 1))
            continue;
        for (unsigned i = 0; i < effect->operand_count; i++)
            reach += fabs(effect->slope[i][lane]) * operand_reach(&t->operands[i], lane);
        if (fabs(effect->error[lane]) > reach) {
            for (unsigned i = 0; i < effect->operand_count; i++)
                effect->slope[i][lane] = 0;
            effect->random[lane] = effect->steady[lane] = effect->worst[lane] = 0;
        }
        effect->error[lane] = 0;
    }
}

static void follow_elements(Tracker *t, ElementEffect *describe)
{
    Cell cells[REGISTER_CELLS] = {};
    FloatOptions options = float_options(t->x->op);
    for (unsigned element = 0; element < float_element_count(t->x->op->type[0]); element++) {
        describe(t, element);
        if (options.sat || options.relu)
            settle_clamps(t, options);
        cells[top_cell(result_format(t), element)] = effect_apply(t);
    }
    destination_take(t, 0, cells);
}

/* The most that a rounding can be, as a share of the result; and its bias. */
typedef struct {
    double most;
    double bias;
} Roundoff;

static Roundoff roundoff_of(const Tracker *t)
{
    double nearest = format_roundoff(result_format(t));
    FloatRounding rounding = float_options(t->x->op).rounding;
    if (rounding == FLOAT_ROUND_NEAREST || rounding == FLOAT_ROUND_AWAY)
        return (Roundoff){nearest, 0};
    return (Roundoff){2 * nearest, nearest / SIGMAS};
}

static void add_rounding(Tracker *t, uint32_t lane, Roundoff roundoff)
{
    Effect *effect = &t->effect;
    double result = effect->result.value[lane];
    effect->random[lane] += roundoff.most * fabs(result);
    effect->worst[lane] += roundoff.most * fabs(result);
    effect->steady[lane] += roundoff.bias * result;
}

/* add, sub, mul and fma, each as a·b + sign·c. */
typedef struct {
    const Operand *a;
    const Operand *b; /* null for 1 */
    const Operand *c; /* null for 0 */
    double sign;
    Roundoff roundoff;
    bool may_split;    /* an fma that another build may compute in two steps */
    bool may_reorder;  /* as the compiler likes */
    uint32_t traits;   /* of every result that is not exact */
    uint32_t if_fused; /* and of one that adds a product */
} Linear;

/* `b` if `a` is a NaN. */
ALWAYS_INLINE double larger(double a, double b)
{
    return a > b ? a : b;
}

/* `rounds` is whether every active lane has an operand with a shadow. Where none has, an operation
 * that happens to be exact gets no error, and `roundoffs` gets 0. */
ALWAYS_INLINE void describe_linear(Effect *effect, const Linear *shared, bool has_product,
                                   bool has_sum, bool all_round, double *roundoffs)
{
    const Linear linear = *shared;
    const Operand *a = linear.a, *b = linear.b, *c = linear.c;
    double nearest = format_roundoff(effect->result.format);
    double split = linear.may_split ? nearest : 0;
    uint64_t spare_bits = low_bits(52 - float_fraction_bits(effect->result.format));
    EACH_LANE (lane) {
        double x = a->value[lane], y = has_product ? b->value[lane] : 1;
        double addend = has_sum ? linear.sign * c->value[lane] : 0;
        double result = effect->result.value[lane], product = x * y;
        double product_error = has_product ? __builtin_fma(x, y, -product) : 0;
        double sum = has_sum ? product + addend : product, back = sum - product;
        double sum_error = (product - (sum - back)) + (addend - back);
        double error = (sum - result) + (!has_sum       ? product_error
                                         : !has_product ? sum_error
                                                        : sum_error + product_error);
        uint64_t product_bits;
        memcpy(&product_bits, &product, sizeof product_bits);
        bool rounds = (error != 0) | (a->sigma[lane] != 0) | (has_product && b->sigma[lane] != 0) |
                      (has_sum && c->sigma[lane] != 0);
        if (has_product && has_sum)
            rounds |= (split != 0) & ((product_error != 0) | ((product_bits & spare_bits) != 0));
        rounds |= (roundoffs != nullptr) & !(is_short(product, nearest) & is_short(addend, nearest));
        double on = all_round || rounds ? 1 : 0;
        double own = linear.roundoff.most * fabs(result);
        own = on * (has_product && has_sum ? own + split * fabs(product) : own);
        double both = 0;
        if (has_product) {
            /* The product of the errors is all there is when both factors are near zero. */
            both = larger(fabs(a->sigma[lane] * b->sigma[lane]), 0);
            effect->slope[1][lane] = x;
        }
        effect->error[lane] = error;
        effect->random[lane] = has_product ? own + SIGMAS / 4 * both : own;
        effect->worst[lane] = has_product ? own + SIGMAS * SIGMAS / 4 * both : own;
        effect->steady[lane] = on * linear.roundoff.bias * result;
        effect->slope[0][lane] = y;
        if (has_sum)
            effect->slope[has_product ? 2 : 1][lane] = linear.sign;
        if (roundoffs)
            roundoffs[lane] = on * nearest;
    }
    EACH_LANE (lane) {
        uint32_t added = (has_product ? 0 : a->traits[lane]) | (has_sum ? c->traits[lane] : 0);
        effect->traits[lane] = linear.traits | (added & TRAIT_PRODUCT ? linear.if_fused : 0);
    }
}

/* What an operand brings from the sum that made it. All zero if none did. */
typedef struct {
    alignas(64) double terms[WARP_LANES];
    double mass[WARP_LANES]; /* in sigmas */
} PartialSum;

ALWAYS_INLINE float load_partial_sum(PartialSum *sum, const Operand *operand, uint32_t lane)
{
    float terms = operand->sheet->rows[ROW_TERMS][lane];
    terms = operand->lanes & lane_bit[lane] ? terms : 0;
    sum->terms[lane] = terms;
    sum->mass[lane] = operand->sheet->rows[ROW_MASS][lane];
    return terms;
}

/* In another order a partial sum can be as large as all the terms of one sign. Equal terms round
 * the same way again and again, and small ones may vanish beside one that now comes first. */
ALWAYS_INLINE void allow_reordering(Effect *effect, const Linear *linear, bool has_product,
                                    const double *roundoffs)
{
    const Operand *a = linear->a, *b = linear->b, *c = linear->c;
    PartialSum left, right;
    EACH_LANE (lane) {
        float a_terms = has_product ? 0 : load_partial_sum(&left, a, lane);
        float c_terms = load_partial_sum(&right, c, lane);
        effect->terms[lane] = (a_terms > c_terms ? a_terms : c_terms) + 1;
    }
    EACH_LANE (lane) {
        double product = fabs(a->value[lane] * (has_product ? b->value[lane] : 1));
        double addend = fabs(c->value[lane]);
        double a_terms = has_product ? 0 : left.terms[lane], c_terms = right.terms[lane];
        double a_mass = has_product ? 0 : left.mass[lane] * fabs(a->sigma[lane]);
        double c_mass = right.mass[lane] * fabs(c->sigma[lane]);
        double big = larger(larger(product, addend), fabs(effect->result.value[lane]));
        double mass = larger(a_terms > 0 ? a_mass : 0, c_terms > 0 ? c_mass : 0) +
                      (a_terms > 0 ? 0 : product) + (c_terms > 0 ? 0 : addend);
        mass = larger(mass, big);
        double absorbed = (product < addend ? a_terms : c_terms) * fabs(product - addend);
        effect->mass[lane] = mass;
        effect->random[lane] += roundoffs[lane] * larger(big, mass / 4);
        effect->steady[lane] += roundoffs[lane] * (big + absorbed) / SIGMAS;
        effect->worst[lane] += roundoffs[lane] * (mass + absorbed);
    }
    effect->is_sum = true;
}

ALWAYS_INLINE void describe_shape(Tracker *t, const Linear *linear, bool has_product, bool has_sum)
{
    uint32_t shadowed =
        linear->a->lanes | (has_product ? linear->b->lanes : 0) | (has_sum ? linear->c->lanes : 0);
    alignas(64) double roundoffs[WARP_LANES];
    if (shadowed == t->x->mask)
        describe_linear(&t->effect, linear, has_product, has_sum, true, roundoffs);
    else if (linear->may_reorder)
        describe_linear(&t->effect, linear, has_product, has_sum, false, roundoffs);
    else
        describe_linear(&t->effect, linear, has_product, has_sum, false, nullptr);
    if (has_sum && linear->may_reorder)
        allow_reordering(&t->effect, linear, has_product, roundoffs);
}

TRACKER_VECTORISED(describe_linear_lanes, (Tracker * t, const Linear *linear), (t, linear))
{
    if (!linear->b)
        describe_shape(t, linear, false, true);
    else if (!linear->c)
        describe_shape(t, linear, true, false);
    else
        describe_shape(t, linear, true, true);
}

/* Math libraries round to an integer by adding 1.5 times the power of two at which floats are one
 * apart. That rounding is the purpose, and no error; the code is right for either integer. */
static void settle_magic_sums(Tracker *t, const Linear *linear)
{
    Effect *effect = &t->effect;
    double magic = 0.75 / format_roundoff(effect->result.format);
    uint32_t first = (uint32_t)__builtin_ctz(t->x->mask);
    if (!linear->c || effect->result.format < FLOAT_F32 ||
        fabs(fabs(linear->c->value[first]) - magic) > 2048)
        return;
    FOR_LANES (lane, t->x->mask & ~linear->c->lanes) {
        if (fabs(fabs(linear->c->value[lane]) - magic) > 2048 ||
            fabs(fabs(effect->result.value[lane]) - magic) > magic / 4)
            continue;
        for (unsigned i = 0; i < effect->operand_count; i++)
            t->operands[i].lanes &= ~(1u << lane);
        effect->slope[0][lane] = effect->slope[1][lane] = 0;
        effect->error[lane] = effect->random[lane] = effect->steady[lane] = effect->worst[lane] = 0;
    }
}

TRACKER_VECTORISED(find_extreme_products, (Tracker * t, const Linear *linear, uint32_t *lanes),
                   (t, linear, lanes))
{
    double most = 3.99 / format_least_normal(t->effect.result.format);
    uint64_t found = 0;
    EACH_LANE (lane) {
        double x = linear->a->value[lane], y = linear->b->value[lane], size = fabs(x * y);
        bool is_extreme = (x != 0) & (y != 0) & ((size < LEAST_MEASURABLE) | (size > most));
        found |= lane_if(lane, is_extreme);
    }
    *lanes = (uint32_t)found & t->x->mask;
}

/* A product that underflows, or one that would overflow if it were split from its sum. */
static void settle_extreme_products(Tracker *t, const Linear *linear)
{
    uint32_t lanes;
    find_extreme_products(t, linear, &lanes);
    FOR_LANES (lane, lanes) {
        double x = linear->a->value[lane], y = linear->b->value[lane];
        bool overflows = fabs(x * y) > 1;
        if (overflows && !(linear->may_split && isfinite(x) && isfinite(y)))
            continue;
        t->effect.traits[lane] |= overflows ? TRAIT_UNSURE : 0;
        effect_add_bound(&t->effect, lane, TINY_SIGMA);
    }
}

static void describe_linear_op(Tracker *t, unsigned element, bool is_pinned)
{
    load_sources_and_start(t, element);
    FloatOptions options = float_options(t->x->op);
    FpMode fp = t->run->options.fp;
    bool is_fma = options.operation == FLOAT_OP_FMA, is_mul = options.operation == FLOAT_OP_MUL;
    /* A compiler's own fma is spelt as the user's is. */
    bool is_free = is_fma ? fp != FP_STRICT && options.rounding == FLOAT_ROUND_NEAREST : !is_pinned;
    Linear linear = {
        .a = &t->operands[0],
        .b = is_fma || is_mul ? &t->operands[1] : nullptr,
        .c = is_mul ? nullptr : &t->operands[is_fma ? 2 : 1],
        .sign = options.operation == FLOAT_OP_SUB ? -1 : 1,
        .roundoff = roundoff_of(t),
        .may_split = is_fma && is_free,
        .may_reorder = is_free && fp == FP_FAST,
        .traits = is_mul && is_free ? TRAIT_PRODUCT : 0,
        .if_fused = is_free ? TRAIT_LOOSE : 0,
    };
    if (linear.may_split || linear.may_reorder)
        linear.traits |= TRAIT_LOOSE;
    t->effect.keeps_specials = !options.sat && !options.relu;
    describe_linear_lanes(t, &linear);
    if (linear.b)
        settle_extreme_products(t, &linear);
    settle_magic_sums(t, &linear);
}

static void describe_pinned(Tracker *t, unsigned element)
{
    describe_linear_op(t, element, true);
}

static void describe_free(Tracker *t, unsigned element)
{
    describe_linear_op(t, element, false);
}

void follow_pinned(Tracker *t)
{
    follow_elements(t, describe_pinned);
}

void follow_linear(Tracker *t)
{
    follow_elements(t, describe_free);
}

#define DEFINE_CURVE(name, expression)                                                             \
    static double name(double a, [[maybe_unused]] double b, [[maybe_unused]] double c)             \
    {                                                                                              \
        return expression;                                                                         \
    }
DEFINE_CURVE(quotient, a / b)
DEFINE_CURVE(reciprocal, 1 / a)
DEFINE_CURVE(root, sqrt(a))
DEFINE_CURVE(reciprocal_root, 1 / sqrt(a))
DEFINE_CURVE(sine, sin(a))
DEFINE_CURVE(cosine, cos(a))
DEFINE_CURVE(logarithm, log2(a))
DEFINE_CURVE(power_of_two, exp2(a))
DEFINE_CURVE(hyperbolic_tangent, tanh(a))

static Curve *const curves[] = {
    [APPROXIMATE_DIV] = quotient,     [APPROXIMATE_DIV_FULL] = quotient,
    [APPROXIMATE_RCP] = reciprocal,   [APPROXIMATE_SQRT] = root,
    [APPROXIMATE_SIN] = sine,         [APPROXIMATE_RSQRT] = reciprocal_root,
    [APPROXIMATE_COS] = cosine,       [APPROXIMATE_LG2] = logarithm,
    [APPROXIMATE_EX2] = power_of_two, [APPROXIMATE_TANH] = hyperbolic_tangent,
};

static double curve_error(Approximation function, double a, double b, double result)
{
    if (function == APPROXIMATE_DIV || function == APPROXIMATE_DIV_FULL)
        return fma(-result, b, a) / b;
    if (function == APPROXIMATE_RCP)
        return fma(-result, a, 1) / a;
    if (function == APPROXIMATE_SQRT)
        return result == 0 ? 0 : fma(-result, result, a) / (2 * result);
    return curves[function](a, b, 0) - result;
}

static void describe_curved(Tracker *t, unsigned element)
{
    load_sources_and_start(t, element);
    Effect *effect = &t->effect;
    effect_clear(effect);
    FloatOptions options = float_options(t->x->op);
    bool is_approximate = options.operation >= FLOAT_OP_APPROXIMATE;
    Approximation function = is_approximate
                                 ? (Approximation)(options.operation - FLOAT_OP_APPROXIMATE)
                             : options.operation == FLOAT_OP_DIV ? APPROXIMATE_DIV
                             : options.operation == FLOAT_OP_RCP ? APPROXIMATE_RCP
                                                                 : APPROXIMATE_SQRT;
    bool is_fast = t->run->options.fp == FP_FAST;
    FloatMode mode = float_op_mode(t->x->op, t->x->op->type[0]);
    Roundoff roundoff = roundoff_of(t);
    const Operand *divisor = &t->operands[effect->operand_count - 1];
    FOR_LANES (lane, t->x->mask) {
        double a = t->operands[0].value[lane], b = divisor->value[lane];
        double result = effect->result.value[lane];
        effect->error[lane] = curve_error(function, a, b, result);
        effect_follow_curve(t, lane, curves[function]);
        if (effect->error[lane] != 0 || (t->operands[0].lanes | divisor->lanes) >> lane & 1)
            add_rounding(t, lane, roundoff);
        if (is_approximate)
            effect_add_approximation(effect, lane, approximate_error(function, mode, a, result));
        else if (is_fast) /* two units in the last place, as div.approx has */
            effect_add_approximation(effect, lane, 4 * format_roundoff(mode.format) * fabs(result));
        if (function == APPROXIMATE_DIV && a != 0 && fabs(result) < LEAST_MEASURABLE)
            effect_add_bound(effect, lane, TINY_SIGMA);
        /* Division by a power of two is a product, which rounds only among the subnormals. */
        int exponent;
        if (function == APPROXIMATE_DIV && t->run->options.fp != FP_STRICT &&
            fabs(frexp(b, &exponent)) == 0.5)
            effect->traits[lane] |= TRAIT_PRODUCT;
        /* div.approx multiplies by a reciprocal, which is 0 for these divisors. */
        if (function == APPROXIMATE_DIV && (is_approximate || is_fast) &&
            fabs(b) * format_least_normal(mode.format) > 1) {
            effect->traits[lane] |= TRAIT_UNSURE;
            effect_add_bound(effect, lane, TINY_SIGMA);
        }
    }
}

void follow_curved(Tracker *t)
{
    follow_elements(t, describe_curved);
}

/* The result is one of the operands, and has its error. If the other is close enough to win in
 * another build, the result can be as far off as that one reaches past it. */
static void describe_extremum(Tracker *t, unsigned element)
{
    load_sources_and_start(t, element);
    Effect *effect = &t->effect;
    effect_clear(effect);
    effect->flushes = false;
    FOR_LANES (lane, t->operands[0].lanes | t->operands[1].lanes) {
        double result = effect->result.value[lane];
        bool by_size = float_options(t->x->op).xorsign;
        double first = t->operands[0].value[lane];
        unsigned winner = result == first || (by_size && result == -first) ? 0 : 1;
        Operand *loser = &t->operands[1 - winner];
        double lost = loser->value[lane];
        double gap = by_size ? fabs(fabs(result) - fabs(lost)) : fabs(result - lost);
        double reach = operand_reach(loser, lane);
        effect->slope[winner][lane] = result == t->operands[winner].value[lane] ? 1 : -1;
        t->events.close_extrema |= reach + operand_reach(&t->operands[winner], lane) > gap;
        if (reach > gap) {
            effect_add_bound(effect, lane,
                             fmax(reach - gap - operand_reach(&t->operands[winner], lane), 0));
        } else if (!(loser->traits[lane] & TRAIT_UNSURE)) {
            loser->lanes &= ~(1u << lane);
            loser->sigma[lane] = loser->traits[lane] = 0;
        }
    }
}

void follow_extremum(Tracker *t)
{
    follow_elements(t, describe_extremum);
}

static void describe_from_integer(Tracker *t, [[maybe_unused]] unsigned element)
{
    start(t, 0, 0);
    effect_clear(&t->effect);
    const PtxTypeInfo *from = &ptx_types[t->x->op->type[1]];
    const Register *source = tracker_source(t, 0);
    unsigned spare = 64u - from->bits;
    Roundoff roundoff = roundoff_of(t);
    FOR_LANES (lane, t->x->mask) {
        uint64_t bits = (from->bits > 32 ? source->u64[lane] : source->u32[lane]) << spare;
        long double number =
            from->is_signed ? (long double)((int64_t)bits >> spare) : bits >> spare;
        t->effect.error[lane] = (double)(number - t->effect.result.value[lane]);
        if (t->effect.error[lane] != 0)
            add_rounding(t, lane, roundoff);
    }
}

static void describe_between_floats(Tracker *t, unsigned element)
{
    const Op *op = t->x->op;
    FloatFormat from = float_format_of(op->type[1]);
    bool is_pair = op->source_count == 2;
    load_source(t, 0, is_pair ? 1 - element : 0, from, is_pair ? 0 : element);
    start(t, 1, element);
    Effect *effect = &t->effect;
    effect_clear(effect);
    const Operand *source = &t->operands[0];
    bool narrows = float_fraction_bits(result_format(t)) < float_fraction_bits(from);
    Roundoff roundoff = roundoff_of(t);
    /* A compiler may skip a narrowing that is widened again only under `fast`. */
    uint32_t traits = narrows && t->run->options.fp == FP_FAST ? TRAIT_LOOSE : 0;
    /* A product that is exact in the wide type may be taken in the narrow one, and then fused. */
    traits |= narrows && t->run->options.fp != FP_STRICT ? TRAIT_PRODUCT : 0;
    FOR_LANES (lane, t->x->mask) {
        effect->slope[0][lane] = 1;
        effect->error[lane] = source->value[lane] - effect->result.value[lane];
        effect->traits[lane] = traits | (narrows ? 0 : source->traits[lane] & TRAIT_PRODUCT);
        if (effect->error[lane] != 0 || (narrows && source->sigma[lane] != 0))
            add_rounding(t, lane, roundoff);
    }
}

void follow_conversion(Tracker *t)
{
    bool from_float = ptx_types[t->x->op->type[1]].is_float;
    follow_elements(t, from_float ? describe_between_floats : describe_from_integer);
}
