/* What a row of the instruction table does not say about using an instruction. */
#pragma once

#include "harness/conform/probe.h"

/* Text may use %home and %generic, the addresses of the thread's cell, %cell, that of its copy in
 * global memory, and the scratch register %t. It may give a further result in %extra. "$S" stands
 * for the cell's state space. */
typedef struct {
    const char *pattern;                  /* a glob for the opcode */
    const char *texts[FORM_MAX_OPERANDS]; /* for operands that are not predicates */
    Domain domains[FORM_MAX_OPERANDS];
    const char *before;
    const char *after;
    PtxSpace home;
    bool any_home;
    unsigned cell_bytes;
    bool is_unprobed;
} Recipe;

/* Never null. */
const Recipe *recipe_find(const char *opcode);

/* False for the commonest spellings that the table allows and ptxas does not. They would crowd the
 * others out of a row's sample. */
bool recipe_is_plausible(const char *opcode);

/* A selector such as ".b2" for an operand of a video instruction; "" for other instructions. With
 * no `rng`, only what the syntax requires. The caller frees it. */
char *recipe_selector(const char *opcode, unsigned operand, unsigned operand_count, Rng *rng);
