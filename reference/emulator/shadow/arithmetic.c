/* What floating-point instructions do to errors, but for those of linear.c. Under `fast` a compiler
 * may approximate division and square roots, and flush subnormals. */
#include "reference/emulator/shadow/arithmetic.h"

static void load_source(Tracker *t, unsigned operand, unsigned source, FloatFormat format,
                        unsigned element)
{
    operand_load(t, &t->operands[operand], tracker_source(t, source),
                 source_cells(t, source)[top_cell(format, element)], format, element);
}

static void start(Tracker *t, unsigned operand_count, unsigned element)
{
    effect_open(t, operand_count, t->x->d[0], result_format(t), element);
    t->effect.flushes = op_may_flush(t);
}

void load_sources_and_start(Tracker *t, unsigned element)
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

void follow_elements(Tracker *t, ElementEffect *describe, const void *detail)
{
    Cell cells[REGISTER_CELLS] = {};
    FloatOptions options = float_options(t->x->op);
    for (unsigned element = 0; element < float_element_count(t->x->op->type[0]); element++) {
        describe(t, element, detail);
        if (options.sat || options.relu)
            settle_clamps(t, options);
        cells[top_cell(result_format(t), element)] = effect_apply(t);
    }
    destination_take(t, 0, cells);
}

static void add_rounding(Tracker *t, uint32_t lane, Roundoff roundoff)
{
    Effect *effect = &t->effect;
    double result = effect->result.value[lane];
    effect->random[lane] += roundoff.most * fabs(result);
    effect->worst[lane] += roundoff.most * fabs(result);
    effect->steady[lane] += roundoff.bias * result;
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

static void describe_curved(Tracker *t, unsigned element, const void *)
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
    follow_elements(t, describe_curved, nullptr);
}

/* The result is one of the operands, and has its error. If the other is close enough to win in
 * another build, the result can be as far off as that one reaches past it. */
static void describe_extremum(Tracker *t, unsigned element, const void *)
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
    follow_elements(t, describe_extremum, nullptr);
}

static void describe_from_integer(Tracker *t, unsigned, const void *)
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

static void describe_between_floats(Tracker *t, unsigned element, const void *)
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
    follow_elements(t, from_float ? describe_between_floats : describe_from_integer, nullptr);
}
