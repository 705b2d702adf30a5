/* Where the elements of a matrix lie in a warp's registers (PTX ISA 9.7.14.4.1 and 9.7.14.5).
 * The manual fixes this for mma and leaves it open for wmma, where we follow Hopper. */
#pragma once

typedef enum {
    FRAGMENT_A,           /* m × k */
    FRAGMENT_B,           /* k × n */
    FRAGMENT_ACCUMULATOR, /* m × n: C or D */
} FragmentRole;

typedef struct {
    unsigned m;
    unsigned n;
    unsigned k;
} MatrixShape;

typedef struct {
    MatrixShape shape;
    FragmentRole role;
    unsigned element_bits;
    /* mma.m8n8k4 on halves: each of four groups of eight lanes holds a matrix of its own. */
    bool quads;
    bool column_major; /* matters only with `quads` */
} Fragment;

typedef struct {
    unsigned matrix; /* 0, except with Fragment.quads */
    unsigned row;
    unsigned column;
} FragmentPlace;

unsigned fragment_rows(const Fragment *fragment);
unsigned fragment_columns(const Fragment *fragment);
unsigned fragment_elements_per_register(const Fragment *fragment);

/* The distinct elements that one lane holds. A wmma fragment of halves repeats them to fill its
 * eight registers. */
unsigned fragment_element_count(const Fragment *fragment);

/* `element` counts from the low bits of the lane's first register. */
FragmentPlace fragment_place(const Fragment *fragment, unsigned lane, unsigned element);
