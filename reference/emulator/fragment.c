/* Fragment layouts. All but the quad layout are tiles of eight rows, in which four neighbouring
 * lanes share a row. */
#include "reference/emulator/fragment.h"

#include <glib.h>

unsigned fragment_rows(const Fragment *fragment)
{
    return fragment->role == FRAGMENT_B ? fragment->shape.k : fragment->shape.m;
}

unsigned fragment_columns(const Fragment *fragment)
{
    return fragment->role == FRAGMENT_A ? fragment->shape.k : fragment->shape.n;
}

unsigned fragment_elements_per_register(const Fragment *fragment)
{
    return MAX(32 / fragment->element_bits, 1);
}

unsigned fragment_element_count(const Fragment *fragment)
{
    return fragment_rows(fragment) * fragment_columns(fragment) / (fragment->quads ? 8 : 32);
}

/* PTX ISA 9.7.14.5.1. */
static FragmentPlace quad_place(const Fragment *fragment, unsigned lane, unsigned element)
{
    unsigned matrix = lane / 4 % 4;
    unsigned high = lane / 16 * 4;
    if (fragment->role == FRAGMENT_ACCUMULATOR && fragment->element_bits == 32)
        return (FragmentPlace){matrix, high + (lane & 1) + (element & 2),
                               (element & 5) + (lane & 2)};
    if (fragment->role == FRAGMENT_ACCUMULATOR)
        return (FragmentPlace){matrix, high + lane % 4, element};
    unsigned row = fragment->column_major ? element : lane % 4;
    unsigned column = fragment->column_major ? lane % 4 : element;
    if (fragment->role == FRAGMENT_A)
        return (FragmentPlace){matrix, high + row, column};
    return (FragmentPlace){matrix, row, high + column};
}

/* The hardware multiplies a tall tile by a narrow one, so it computes a wide product transposed. */
static bool is_transposed(MatrixShape shape)
{
    return shape.n > shape.m;
}

static FragmentPlace multiplicand_place(const Fragment *fragment, unsigned lane, unsigned element)
{
    bool is_a = fragment->role == FRAGMENT_A;
    unsigned extent = is_a ? fragment->shape.m : fragment->shape.n;
    unsigned stacked = is_a != is_transposed(fragment->shape) && extent > 8 ? 2 : 1;
    unsigned packed = fragment_elements_per_register(fragment);
    unsigned steps = fragment->shape.k / (4 * packed);
    unsigned index = element / packed;
    unsigned outer = lane / 4 + 8 * (index % stacked + index / (stacked * steps) * stacked);
    unsigned inner = (index / stacked % steps * 4 + lane % 4) * packed + element % packed;
    return is_a ? (FragmentPlace){0, outer, inner} : (FragmentPlace){0, inner, outer};
}

static FragmentPlace accumulator_place(MatrixShape shape, unsigned lane, unsigned element)
{
    unsigned row = lane / 4 + element / 2 % 2 * 8;
    unsigned column = lane % 4 * 2 + element % 2;
    if (shape.m == shape.n)
        column += element / 4 * 8;
    else
        row += element / 4 * 16;
    return is_transposed(shape) ? (FragmentPlace){0, column, row} : (FragmentPlace){0, row, column};
}

FragmentPlace fragment_place(const Fragment *fragment, unsigned lane, unsigned element)
{
    element %= fragment_element_count(fragment);
    if (fragment->quads)
        return quad_place(fragment, lane, element);
    if (fragment->role == FRAGMENT_ACCUMULATOR)
        return accumulator_place(fragment->shape, lane, element);
    return multiplicand_place(fragment, lane, element);
}
