/* Shadows through the matrix instructions. The manual leaves open the order and the rounding of a
 * tensor core's sum, so each addition may lose a whole place of the largest partial sum. */
#include "reference/emulator/ops_matrix.h"
#include "reference/emulator/shadow/tracker.h"

enum {
    MAX_ELEMENTS = 512
};

typedef struct {
    double value[MAX_ELEMENTS];
    Shadow shadow[MAX_ELEMENTS];
    bool has_shadows;
} Elements;

static unsigned index_of(const Fragment *fragment, unsigned matrix, unsigned row, unsigned column)
{
    return (matrix * fragment_rows(fragment) + row) * fragment_columns(fragment) + column;
}

static void gather(Tracker *t, const MatrixOperand *operand, Elements *elements)
{
    const Fragment *fragment = &operand->fragment;
    FloatFormat format = float_format_of(operand->type);
    unsigned packed = fragment_elements_per_register(fragment);
    unsigned count = fragment_element_count(fragment), width = float_width(format);
    elements->has_shadows = false;
    for (unsigned element = 0; element < count; element++) {
        unsigned source = operand->first_register + element / packed, part = element % packed;
        Cell cell = width < CELL_BITS ? (Cell){} : source_cells(t, source)[top_cell(format, part)];
        elements->has_shadows |= cell.lanes != 0;
        FOR_LANES (lane, ALL_LANES) {
            FragmentPlace place = fragment_place(fragment, lane, element);
            unsigned index = index_of(fragment, place.matrix, place.row, place.column);
            uint64_t bits = lane_element(t->x->s[source], lane, width, part);
            elements->value[index] = float_to_double(format, bits);
            elements->shadow[index].sigma = 0;
            if (!(cell.lanes >> lane & 1))
                continue;
            elements->shadow[index] = cell_get(cell, lane);
            shadow_fit(&elements->shadow[index], format == FLOAT_TF32 ? FLOAT_F32 : format, bits);
        }
    }
}

struct Factors {
    Elements a;
    Elements b;
    Elements c;
};

static Shadow product_shadow(Tracker *t, const MatrixProduct *product, FragmentPlace place,
                             uint64_t bits)
{
    const Factors *factors = t->factors;
    FloatFormat format = float_format_of(product->d.type);
    unsigned k = product->d.fragment.shape.k;
    unsigned at = index_of(&product->c.fragment, place.matrix, place.row, place.column);
    Tangent tangent = {.traits = TRAIT_LOOSE};
    tangent_add(&tangent, &factors->c.shadow[at], 1);
    long double sum = factors->c.value[at];
    double largest = fabs(factors->c.value[at]), mass = 0;
    unsigned row = index_of(&product->a.fragment, place.matrix, place.row, 0);
    unsigned column = index_of(&product->b.fragment, place.matrix, 0, place.column);
    unsigned stride = fragment_columns(&product->b.fragment);
    for (unsigned i = 0; i < k && (factors->a.has_shadows || factors->b.has_shadows); i++) {
        unsigned left = row + i, right = column + i * stride;
        tangent_add(&tangent, &factors->a.shadow[left], factors->b.value[right]);
        tangent_add(&tangent, &factors->b.shadow[right], factors->a.value[left]);
    }
    for (unsigned i = 0; i < k; i++) {
        double a = factors->a.value[row + i], b = factors->b.value[column + i * stride];
        sum += (long double)a * b;
        mass += fabs(a * b);
        largest = MAX(largest, fabs(a * b));
    }
    double result = float_to_double(format, bits), error = (double)(sum - result);
    if (!isfinite(result) || !isfinite(error))
        return tangent_finish(&(Tangent){.traits = TRAIT_LOOSE | TRAIT_UNSURE}, format, bits);
    double place_size = 2 * format_roundoff(format) * (MAX(largest, fabs(result)) + mass / 4);
    if (mass > 0)
        place_size += 2 * format_roundoff(format) * format_least_normal(format);
    tangent.rows[ROW_RESIDUAL] += error;
    if (tracker_is_narrow(t, format)) {
        tangent.rows[ROW_LOST] += error;
        if (!(tangent.traits >> TRAIT_SITE_SHIFT))
            tangent.traits |= (t->x->op->site + 1) << TRAIT_SITE_SHIFT;
    }
    /* Truncation is biased, towards zero. */
    double worst = (k + 1) * place_size;
    tangent_add_error(&tangent, &t->noise, place_size, copysign(worst / (2 * SIGMAS), result),
                      worst);
    return tangent_finish(&tangent, format, bits);
}

void follow_matrix_before(Tracker *t)
{
    MatrixProduct product;
    if (!matrix_product_of(t->x->op, &product) || !ptx_types[product.d.type].is_float)
        return;
    if (!t->factors)
        t->factors = g_new(Factors, 1);
    gather(t, &product.a, &t->factors->a);
    gather(t, &product.b, &t->factors->b);
    gather(t, &product.c, &t->factors->c);
}

static void follow_product(Tracker *t, const MatrixProduct *product)
{
    const MatrixOperand *d = &product->d;
    if (!ptx_types[d->type].is_float) {
        destinations_drop(t);
        return;
    }
    FloatFormat format = float_format_of(d->type);
    unsigned packed = fragment_elements_per_register(&d->fragment);
    for (unsigned index = 0; index < d->register_count; index++) {
        Cell cells[REGISTER_CELLS] = {};
        for (unsigned part = 0; part < packed; part++) {
            FOR_LANES (lane, ALL_LANES) {
                Shadow shadow = product_shadow(
                    t, product, fragment_place(&d->fragment, lane, index * packed + part),
                    lane_element(t->x->d[index], lane, float_width(format), part));
                cell_put(&cells[top_cell(format, part)], &t->sheets, lane, &shadow);
            }
        }
        destination_take(t, index, cells);
    }
}

/* `operand` is null for ldmatrix and stmatrix. */
static void follow_transfer(Tracker *t, const MatrixOperand *operand)
{
    const Exec *x = t->x;
    bool is_load = x->op->destination_count > 0;
    unsigned bits = operand ? operand->fragment.element_bits : CELL_BITS;
    if (bits < CELL_BITS) {
        destinations_drop(t);
        return;
    }
    if (is_load && operand && storage_is_exact(t, x->address[0])) {
        destinations_drop(t);
        return;
    }
    unsigned packed = MAX(32 / bits, 1);
    unsigned registers = is_load   ? x->op->destination_count
                         : operand ? operand->register_count
                                   : x->op->source_count - 1u;
    for (unsigned index = 0; index < registers; index++) {
        Cell cells[REGISTER_CELLS] = {};
        for (unsigned part = 0; part < packed; part++) {
            uint64_t addresses[WARP_LANES];
            FOR_LANES (lane, ALL_LANES) {
                addresses[lane] =
                    operand
                        ? x->address[0] + (uint64_t)(matrix_transfer_offset(x, operand, lane,
                                                                            index * packed + part) /
                                                     8)
                        : matrix_row_address(x, lane, index, part);
            }
            if (is_load)
                storage_load(t, ALL_LANES, addresses, 0, bits / 8, cells + part);
            else
                storage_store(t, ALL_LANES, addresses, 0, bits / 8,
                              source_cells(t, 1 + index) + part);
        }
        if (is_load)
            destination_take(t, index, cells);
    }
}

static void follow_transposition(Tracker *t)
{
    Cell cells[REGISTER_CELLS] = {};
    FOR_LANES (lane, ALL_LANES) {
        for (unsigned half = 0; half < 2; half++) {
            unsigned row = lane % 4 * 2 + half, column = lane / 4;
            Shadow shadow = cell_get(source_cells(t, 0)[column % 2], 4 * row + column / 2);
            cell_put(&cells[half], &t->sheets, lane, &shadow);
        }
    }
    destination_take(t, 0, cells);
}

void follow_matrix(Tracker *t)
{
    MatrixProduct product;
    MatrixOperand operand;
    if (matrix_product_of(t->x->op, &product))
        follow_product(t, &product);
    else if (g_str_has_prefix(t->x->op->opcode, "movmatrix"))
        follow_transposition(t);
    else
        follow_transfer(t, matrix_transfer_of(t->x->op, &operand) ? &operand : nullptr);
}
