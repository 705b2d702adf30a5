/* What a matrix instruction's opcode says, for those who follow its elements or feed it. */
#pragma once

#include "reference/emulator/form.h"
#include "reference/emulator/fragment.h"

typedef struct {
    Fragment fragment;
    PtxType type;            /* of an element */
    unsigned first_register; /* among the op's destinations for D and loads, else its sources */
    unsigned register_count;
} MatrixOperand;

/* D = A·B + C, by mma or wmma.mma. */
typedef struct {
    MatrixOperand d;
    MatrixOperand a;
    MatrixOperand b;
    MatrixOperand c;
} MatrixProduct;

/* False if the op is another instruction. */
bool matrix_product_of(const Op *op, MatrixProduct *product);

/* The fragment that wmma.load or wmma.store moves; false if the op is another instruction. */
bool matrix_transfer_of(const Op *op, MatrixOperand *operand);

/* The offset in bits, from the op's address, of an element of that fragment. */
int64_t matrix_transfer_offset(const Exec *x, const MatrixOperand *operand, uint32_t lane,
                               unsigned element);

/* The generic address of half `half` of register `index` of ldmatrix or stmatrix. */
uint64_t matrix_row_address(const Exec *x, uint32_t lane, unsigned index, unsigned half);
