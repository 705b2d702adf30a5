/* add, sub, mul and fma, each as a·b + sign·c. A compiler may fuse or split a product and a sum
 * unless the mode is strict, and may reorder sums under `fast`.
 *
 * Most of a run is spent here. So a warp with only ordinary numbers goes from its registers to a
 * Recipe in one loop, and any other by way of an Effect. Both use linear_lane. */
#include "reference/emulator/shadow/arithmetic.h"
#include "reference/emulator/shadow/recipe.h"

typedef struct {
    bool has_product; /* else b is 1 */
    bool has_sum;     /* else c is 0 */
    bool may_reorder; /* as the compiler likes */
} Shape;

typedef struct {
    Shape shape;
    FloatFormat format;
    double sign;
    Roundoff roundoff;
    double split;      /* the roundoff of the product, if another build may round that first */
    uint32_t traits;   /* of every result that is not exact */
    uint32_t if_fused; /* and of one that adds a product */
} Linear;

/* One lane of the operands, of which c is the last. */
typedef struct {
    double value[MAX_OPERANDS];
    double sigma[MAX_OPERANDS];
    double terms[MAX_OPERANDS]; /* of the sums that made them, and 0 if none did */
    double mass[MAX_OPERANDS];
    double result;
} LinearLane;

ALWAYS_INLINE unsigned operand_count(Shape shape)
{
    return 1u + shape.has_product + shape.has_sum;
}

/* In another order a partial sum can be as large as all the terms of one sign. Equal terms round
 * the same way again and again, and small ones may vanish beside one that now comes first. */
ALWAYS_INLINE void allow_reordering(LaneEffect *effect, const LinearLane *in, Shape shape,
                                    double product, double roundoff)
{
    unsigned c = operand_count(shape) - 1;
    double left = fabs(product), right = fabs(in->value[c]);
    double a_terms = shape.has_product ? 0 : in->terms[0], c_terms = in->terms[c];
    double a_mass = shape.has_product ? 0 : in->mass[0], c_mass = in->mass[c];
    double big = larger(larger(left, right), fabs(in->result));
    double mass =
        larger(a_mass, c_mass) + kept_if(!(a_terms > 0), left) + kept_if(!(c_terms > 0), right);
    double absorbed = (left < right ? a_terms : c_terms) * fabs(left - right);
    effect->mass = larger(mass, big);
    effect->terms = larger(a_terms, c_terms) + 1;
    effect->random += roundoff * larger(big, effect->mass / 4);
    effect->steady += roundoff * (big + absorbed) / SIGMAS;
    effect->worst += roundoff * (effect->mass + absorbed);
}

/* Unless it is known to have an operand with a shadow, an operation that happens to be exact gets
 * no error. */
ALWAYS_INLINE LaneEffect linear_lane(const Linear *linear, Shape shape, const LinearLane *in,
                                     bool has_shadow)
{
    unsigned c = operand_count(shape) - 1;
    double nearest = format_roundoff(linear->format);
    double x = in->value[0], y = shape.has_product ? in->value[1] : 1, product = x * y;
    double addend = shape.has_sum ? linear->sign * in->value[c] : 0;
    double product_error = shape.has_product ? __builtin_fma(x, y, -product) : 0;
    double sum = shape.has_sum ? product + addend : product, back = sum - product;
    double sum_error = (product - (sum - back)) + (addend - back);
    LaneEffect effect = {.slope = {y, shape.has_product ? x : linear->sign, linear->sign}};
    effect.error = (sum - in->result) + (!shape.has_sum       ? product_error
                                         : !shape.has_product ? sum_error
                                                              : sum_error + product_error);
    bool rounds = has_shadow | (effect.error != 0);
    UNROLLED (i, operand_count(shape))
        rounds |= in->sigma[i] != 0;
    double own = linear->roundoff.most * fabs(in->result);
    if (shape.has_product && shape.has_sum) {
        uint64_t spare =
            double_to_bits(product) & low_bits(52 - float_fraction_bits(linear->format));
        rounds |= (linear->split != 0) & ((product_error != 0) | (spare != 0));
        own += linear->split * fabs(product);
    }
    if (shape.may_reorder)
        rounds |= !(is_short(product, nearest) & is_short(addend, nearest));
    effect.random = effect.worst = kept_if(rounds, own);
    effect.steady = kept_if(rounds, linear->roundoff.bias * in->result);
    if (shape.has_product) {
        /* The product of the errors is all there is when both factors are near zero. */
        double both = larger(fabs(in->sigma[0] * in->sigma[1]), 0);
        effect.random += SIGMAS / 4 * both;
        effect.worst += SIGMAS * SIGMAS / 4 * both;
    }
    if (shape.may_reorder && shape.has_sum)
        allow_reordering(&effect, in, shape, product, kept_if(rounds, nearest));
    return effect;
}

static inline double largest_product(const Linear *linear)
{
    return 3.99 / format_least_normal(linear->format);
}

/* A product that underflows, or one that would overflow if it were split from its sum. */
ALWAYS_INLINE bool is_extreme_product(const Linear *linear, double x, double y)
{
    double size = fabs(x * y), most = largest_product(linear);
    return (x != 0) & (y != 0) & ((size < LEAST_MEASURABLE) | (size > most));
}

/* The operands' shadows. */
typedef struct {
    const Sheet *sheet[MAX_OPERANDS];
    const uint32_t *traits[MAX_OPERANDS];
} Sources;

ALWAYS_INLINE void find_traits(const Linear *linear, Shape shape, const Sources *sources,
                               uint32_t *traits)
{
    const uint32_t *a = sources->traits[0], *c = sources->traits[operand_count(shape) - 1];
    uint32_t own = linear->traits, if_fused = linear->if_fused;
    EACH_LANE (lane) {
        uint32_t added = (shape.has_product ? 0 : a[lane]) | (shape.has_sum ? c[lane] : 0);
        traits[lane] = own | (added & TRAIT_PRODUCT ? if_fused : 0);
    }
}

/* For a sum that may be reordered. `has_shadow` is false if the lane may lack one in that sheet. */
ALWAYS_INLINE void load_partial_sum(LinearLane *in, unsigned operand, const Sheet *sheet,
                                    uint32_t lane, bool has_shadow)
{
    in->terms[operand] =
        kept_if(has_shadow | (in->sigma[operand] != 0), sheet->rows[ROW_TERMS][lane]);
    in->mass[operand] = sheet->rows[ROW_MASS][lane] * fabs(in->sigma[operand]);
}

/* Calls `function` with the shape as a constant, and then the other arguments. */
#define WITH_ORDER(function, shape, product, sum, ...)                                             \
    ((shape).may_reorder ? function((Shape){product, sum, true}, __VA_ARGS__)                      \
                         : function((Shape){product, sum, false}, __VA_ARGS__))
#define WITH_SHAPE(function, shape, ...)                                                           \
    (!(shape).has_product ? WITH_ORDER(function, shape, false, true, __VA_ARGS__)                  \
     : !(shape).has_sum   ? WITH_ORDER(function, shape, true, false, __VA_ARGS__)                  \
                          : WITH_ORDER(function, shape, true, true, __VA_ARGS__))

/* Returns the lanes with an extreme product. */
ALWAYS_INLINE uint32_t describe_shape(Shape shape, Tracker *t, Linear linear)
{
    Effect *effect = &t->effect;
    Sources sources = {};
    UNROLLED (i, operand_count(shape)) {
        sources.sheet[i] = t->operands[i].sheet;
        sources.traits[i] = t->operands[i].traits;
    }
    find_traits(&linear, shape, &sources, effect->traits);
    effect->is_sum = shape.may_reorder && shape.has_sum;
    uint64_t extreme = 0;
    EACH_LANE (lane) {
        LinearLane in = {.result = effect->result.value[lane]};
        UNROLLED (i, operand_count(shape)) {
            in.value[i] = t->operands[i].value[lane];
            in.sigma[i] = t->operands[i].sigma[lane];
            load_partial_sum(&in, i, sources.sheet[i], lane, false);
        }
        LaneEffect out = linear_lane(&linear, shape, &in, false);
        UNROLLED (i, operand_count(shape))
            effect->slope[i][lane] = out.slope[i];
        effect->error[lane] = out.error;
        effect->random[lane] = out.random;
        effect->steady[lane] = out.steady;
        effect->worst[lane] = out.worst;
        effect->mass[lane] = out.mass;
        effect->terms[lane] = out.terms;
        if (shape.has_product)
            extreme |= lane_if(lane, is_extreme_product(&linear, in.value[0], in.value[1]));
    }
    return (uint32_t)extreme & t->x->mask;
}

TRACKER_VECTORISED(describe_lanes, (Tracker * t, const Linear *linear, uint32_t *extreme),
                   (t, linear, extreme))
{
    *extreme = WITH_SHAPE(describe_shape, linear->shape, t, *linear);
}

/* Math libraries round to an integer by adding 1.5 times the power of two at which floats are one
 * apart. That rounding is the purpose, and no error; the code is right for either integer. */
static double magic_number(FloatFormat format)
{
    return 1.5 * (double)(INT64_C(1) << float_fraction_bits(format));
}

static bool is_magic_addend(const Linear *linear, double addend)
{
    return linear->shape.has_sum && linear->format >= FLOAT_F32 &&
           fabs(fabs(addend) - magic_number(linear->format)) <= 2048;
}

static void settle_magic_sums(Tracker *t, const Linear *linear)
{
    Effect *effect = &t->effect;
    const Operand *c = &t->operands[effect->operand_count - 1];
    double magic = magic_number(linear->format);
    if (!is_magic_addend(linear, c->value[first_lane(t->x->mask)]))
        return;
    FOR_LANES (lane, t->x->mask & ~c->lanes) {
        if (!is_magic_addend(linear, c->value[lane]) ||
            fabs(fabs(effect->result.value[lane]) - magic) > magic / 4)
            continue;
        for (unsigned i = 0; i < effect->operand_count; i++)
            t->operands[i].lanes &= ~(1u << lane);
        effect->slope[0][lane] = effect->slope[1][lane] = 0;
        effect->error[lane] = effect->random[lane] = effect->steady[lane] = effect->worst[lane] = 0;
    }
}

static void settle_extreme_products(Tracker *t, const Linear *linear, uint32_t lanes)
{
    FOR_LANES (lane, lanes) {
        double x = t->operands[0].value[lane], y = t->operands[1].value[lane];
        bool overflows = fabs(x * y) > 1;
        if (overflows && !(linear->split != 0 && isfinite(x) && isfinite(y)))
            continue;
        t->effect.traits[lane] |= overflows ? TRAIT_UNSURE : 0;
        effect_add_bound(&t->effect, lane, TINY_SIGMA);
    }
}

static inline Linear linear_of(const Tracker *t, bool is_pinned)
{
    FloatOptions options = float_options(t->x->op);
    FpMode fp = t->run->options.fp;
    bool is_fma = options.operation == FLOAT_OP_FMA, is_mul = options.operation == FLOAT_OP_MUL;
    /* A compiler's own fma is spelt as the user's is. */
    bool is_free = is_fma ? fp != FP_STRICT && options.rounding == FLOAT_ROUND_NEAREST : !is_pinned;
    return (Linear){
        .shape = {is_fma || is_mul, !is_mul, is_free && fp == FP_FAST},
        .format = result_format(t),
        .sign = options.operation == FLOAT_OP_SUB ? -1 : 1,
        .roundoff = roundoff_of(t),
        .split = is_fma && is_free ? format_roundoff(result_format(t)) : 0,
        .traits = (is_mul && is_free ? TRAIT_PRODUCT : 0) |
                  (is_free && (is_fma || fp == FP_FAST) ? TRAIT_LOOSE : 0),
        .if_fused = is_free ? TRAIT_LOOSE : 0,
    };
}

static void describe(Tracker *t, unsigned element, const void *linear)
{
    load_sources_and_start(t, element);
    uint32_t extreme;
    describe_lanes(t, linear, &extreme);
    settle_extreme_products(t, linear, extreme);
    settle_magic_sums(t, linear);
}

/* A register's floats as doubles, and their bits. */
typedef struct {
    const double *value;
    const uint64_t *bits;
} View;

ALWAYS_INLINE View view_of(const Register *reg, FloatFormat format, Operand *spare)
{
    if (format == FLOAT_F64)
        return (View){reg->f64, reg->u64};
    operand_load_singles(spare, reg);
    return (View){spare->value, spare->bits};
}

/* Fills the recipe's lanes. Returns those that are not ordinary. */
ALWAYS_INLINE uint32_t weigh_shape(Shape shape, Tracker *t, Linear linear, Sources sources,
                                   Recipe *recipe)
{
    unsigned count = operand_count(shape), sign_place = float_width(linear.format) - 1;
    View views[MAX_OPERANDS], result = view_of(t->x->d[0], linear.format, &t->effect.result);
    uint64_t compared[MAX_OPERANDS];
    UNROLLED (i, count) {
        views[i] = view_of(tracker_source(t, i), linear.format, &t->operands[i]);
        compared[i] = sources.sheet[i] == &no_sheet ? 0 : ~(UINT64_C(1) << sign_place);
    }
    if (is_magic_addend(&linear, views[count - 1].value[first_lane(t->x->mask)]))
        return ALL_LANES;
    recipe->bits = result.bits;
    recipe->traits = t->effect.traits;
    find_traits(&linear, shape, &sources, t->effect.traits);
    bool is_sum = shape.may_reorder && shape.has_sum;
    recipe->is_sum = is_sum;
    double least = format_least_normal(linear.format), most = largest_product(&linear);
    double small = larger(least, LEAST_MEASURABLE);
    uint64_t odd = 0;
    EACH_LANE (lane) {
        LinearLane in = {.result = result.value[lane]};
        uint64_t changes = 0;
        UNROLLED (i, count) {
            uint64_t difference = sources.sheet[i]->bits[lane] ^ views[i].bits[lane];
            in.value[i] = views[i].value[lane];
            in.sigma[i] = sigma_signed(sources.sheet[i]->sigma[lane], difference, sign_place);
            changes |= difference & compared[i];
            load_partial_sum(&in, i, sources.sheet[i], lane, true);
        }
        LaneEffect out = linear_lane(&linear, shape, &in, true);
        double parts[MAX_OPERANDS];
        UNROLLED (i, count)
            parts[i] = out.slope[i] * in.sigma[i];
        double total = recipe_weigh(recipe, lane, &out, parts, count, is_sum, is_sum);
        /* An infinity or a NaN anywhere shows in the total. */
        bool is_odd = (changes != 0) | (!(total < UNKNOWN_SCALE)) | (fabs(in.result) <= small);
        if (shape.has_product && shape.has_sum) {
            double product = fabs(in.value[0] * in.value[1]);
            is_odd |= (product < LEAST_MEASURABLE) | (product > most);
        }
        odd |= lane_if(lane, is_odd);
    }
    if (linear.format != FLOAT_F64 && op_may_flush(t)) {
        UNROLLED (i, count)
            odd |= unusual_lanes(views[i].value, least);
    }
    return (uint32_t)odd;
}

TRACKER_VECTORISED(weigh_lanes,
                   (Tracker * t, const Linear *linear, const Sources *sources, Recipe *recipe,
                    uint32_t *odd),
                   (t, linear, sources, recipe, odd))
{
    *odd = WITH_SHAPE(weigh_shape, linear->shape, t, *linear, *sources, recipe);
}

/* False, with nothing done, unless the op is on singles or doubles that need no settling, it rounds
 * to nearest, and each operand has a shadow in all active lanes or in none. */
static bool follow_ordinary(Tracker *t, const Linear *linear)
{
    FloatOptions options = float_options(t->x->op);
    if (linear->format < FLOAT_F32 || options.sat || options.relu || linear->roundoff.bias != 0)
        return false;
    uint32_t mask = t->x->mask, odd;
    unsigned top = top_cell(linear->format, 0);
    Sources sources;
    Recipe recipe;
    recipe.format = linear->format;
    recipe.count = 0;
    for (unsigned i = 0; i < operand_count(linear->shape); i++) {
        Cell cell = source_cells(t, i)[top];
        uint32_t lanes = cell.lanes & mask;
        sources.sheet[i] = lanes ? cell.sheet : &no_sheet;
        sources.traits[i] = sources.sheet[i]->traits;
        if (lanes == mask)
            recipe.ingredients[recipe.count++] =
                (Ingredient){cell.sheet, cell.sheet->traits, recipe.operand[i]};
        else if (lanes)
            return false;
    }
    if (recipe.count == 0)
        return false;
    weigh_lanes(t, linear, &sources, &recipe, &odd);
    if (odd & mask)
        return false;
    destination_set(t, top, (Cell){recipe_mix(t, &recipe), mask});
    return true;
}

static inline void follow(Tracker *t, bool is_pinned)
{
    Linear linear = linear_of(t, is_pinned);
    if (!follow_ordinary(t, &linear))
        follow_elements(t, describe, &linear);
}

void follow_pinned(Tracker *t)
{
    follow(t, true);
}

void follow_linear(Tracker *t)
{
    follow(t, false);
}
