/* Arithmetic in manifests: C's + - * / % << >>, comparisons, ! && || and parentheses, ** for
 * powers, min, max and ceil_div, over named integers. */
#pragma once

#include <glib.h>

/* Holds every i64, u64 and f64 exactly. */
typedef long double Number;

/* Maps names to their Number. */
GHashTable *scope_new(void);
void scope_set(GHashTable *scope, const char *name, Number value);

/* Division truncates. Every intermediate value must fit in an i64 or a u64. */
bool expression_integer(const char *text, GHashTable *scope, Number *value, GError **error);

/* With fractions, inf and nan, and true division. */
bool expression_real(const char *text, GHashTable *scope, Number *value, GError **error);
