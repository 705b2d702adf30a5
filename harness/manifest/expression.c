/* Precedence climbing, evaluating as it goes. */
#include "harness/manifest/expression.h"

#include <errno.h>
#include <math.h>
#include <stdint.h>
#include <string.h>

#include "support/error.h"

enum {
    NESTING_LIMIT = 64,
    UNARY_PRECEDENCE = 8,
};

typedef enum {
    OPERATOR_POWER,
    OPERATOR_MULTIPLY,
    OPERATOR_DIVIDE,
    OPERATOR_REMAINDER,
    OPERATOR_ADD,
    OPERATOR_SUBTRACT,
    OPERATOR_SHIFT_LEFT,
    OPERATOR_SHIFT_RIGHT,
    OPERATOR_AT_MOST,
    OPERATOR_AT_LEAST,
    OPERATOR_LESS,
    OPERATOR_GREATER,
    OPERATOR_EQUAL,
    OPERATOR_UNEQUAL,
    OPERATOR_AND,
    OPERATOR_OR,
    OPERATOR_MIN,
    OPERATOR_MAX,
    OPERATOR_CEIL_DIV,
} Operator;

static const struct {
    const char *spelling;
    int precedence; /* 0 for a function of two arguments */
} operators[] = {
    [OPERATOR_POWER] = {"**", 8},
    [OPERATOR_MULTIPLY] = {"*", 7},
    [OPERATOR_DIVIDE] = {"/", 7},
    [OPERATOR_REMAINDER] = {"%", 7},
    [OPERATOR_ADD] = {"+", 6},
    [OPERATOR_SUBTRACT] = {"-", 6},
    [OPERATOR_SHIFT_LEFT] = {"<<", 5},
    [OPERATOR_SHIFT_RIGHT] = {">>", 5},
    [OPERATOR_AT_MOST] = {"<=", 4},
    [OPERATOR_AT_LEAST] = {">=", 4},
    [OPERATOR_LESS] = {"<", 4},
    [OPERATOR_GREATER] = {">", 4},
    [OPERATOR_EQUAL] = {"==", 3},
    [OPERATOR_UNEQUAL] = {"!=", 3},
    [OPERATOR_AND] = {"&&", 2},
    [OPERATOR_OR] = {"||", 1},
    [OPERATOR_MIN] = {"min", 0},
    [OPERATOR_MAX] = {"max", 0},
    [OPERATOR_CEIL_DIV] = {"ceil_div", 0},
};

typedef struct {
    const char *text;
    const char *at;
    GHashTable *scope;
    bool is_real;
    unsigned depth;
    GError **error;
} Parser;

GHashTable *scope_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
}

void scope_set(GHashTable *scope, const char *name, Number value)
{
    g_hash_table_insert(scope, g_strdup(name), g_memdup2(&value, sizeof value));
}

static bool fail(const Parser *parser, const char *problem)
{
    return error_set(parser->error, DK_ERROR_INPUT, "'%.80s' %s", parser->text, problem);
}

static bool fail_expected(const Parser *parser, const char *expected)
{
    g_autofree char *problem =
        *parser->at
            ? g_strdup_printf("is not %s expression: expected %s at '%.20s'",
                              parser->is_real ? "a numeric" : "an integer", expected, parser->at)
            : g_strdup_printf("ends too soon: expected %s", expected);
    return fail(parser, problem);
}

static bool accept(Parser *parser, const char *spelling)
{
    while (g_ascii_isspace(*parser->at))
        parser->at++;
    if (strncmp(parser->at, spelling, strlen(spelling)) != 0)
        return false;
    parser->at += strlen(spelling);
    return true;
}

static bool expect(Parser *parser, const char *spelling)
{
    g_autofree char *quoted = g_strdup_printf("'%s'", spelling);
    return accept(parser, spelling) || fail_expected(parser, quoted);
}

static bool check(const Parser *parser, Number value)
{
    if (parser->is_real)
        return true;
    if (!(value >= (Number)INT64_MIN && value <= (Number)UINT64_MAX))
        return fail(parser, "overflows 64 bits");
    return value == truncl(value) || fail(parser, "is not an integer");
}

static Number power(Number base, Number exponent)
{
    if (exponent < 0 || exponent > 64 || exponent != truncl(exponent))
        return powl(base, exponent);
    Number product = 1;
    for (int i = 0; i < (int)exponent; i++)
        product *= base;
    return product;
}

static Number compute(Operator op, Number a, Number b, bool is_real)
{
    switch (op) {
    case OPERATOR_POWER:
        return power(a, b);
    case OPERATOR_MULTIPLY:
        return a * b;
    case OPERATOR_DIVIDE:
        return is_real ? a / b : (a - fmodl(a, b)) / b;
    case OPERATOR_REMAINDER:
        return fmodl(a, b);
    case OPERATOR_ADD:
        return a + b;
    case OPERATOR_SUBTRACT:
        return a - b;
    case OPERATOR_SHIFT_LEFT:
        return a * power(2, b);
    case OPERATOR_SHIFT_RIGHT:
        return floorl(a / power(2, b));
    case OPERATOR_AT_MOST:
        return a <= b;
    case OPERATOR_AT_LEAST:
        return a >= b;
    case OPERATOR_LESS:
        return a < b;
    case OPERATOR_GREATER:
        return a > b;
    case OPERATOR_EQUAL:
        return a == b;
    case OPERATOR_UNEQUAL:
        return a != b;
    case OPERATOR_AND:
        return a != 0 && b != 0;
    case OPERATOR_OR:
        return a != 0 || b != 0;
    case OPERATOR_MIN:
        return MIN(a, b);
    case OPERATOR_MAX:
        return MAX(a, b);
    case OPERATOR_CEIL_DIV:
        break;
    }
    return (a - fmodl(a, b)) / b + (fmodl(a, b) * b > 0);
}

static bool apply(const Parser *parser, Operator op, Number *left, Number right)
{
    if (right == 0 &&
        (op == OPERATOR_DIVIDE || op == OPERATOR_REMAINDER || op == OPERATOR_CEIL_DIV))
        return fail(parser, "divides by zero");
    *left = compute(op, *left, right, parser->is_real);
    return check(parser, *left);
}

static bool parse(Parser *parser, int least_precedence, Number *value);

static bool parse_number(Parser *parser, Number *value)
{
    /* Integers have more digits than a double holds; a fraction must round as it does in C. */
    bool is_hex = !g_ascii_strncasecmp(parser->at, "0x", 2);
    char *integer_end, *real_end;
    guint64 integer = g_ascii_strtoull(parser->at, &integer_end, is_hex ? 16 : 10);
    bool fits = errno != ERANGE;
    double real = g_ascii_strtod(parser->at, &real_end);
    if (real_end == parser->at)
        return fail_expected(parser, "a number");
    if (isinf(real))
        return fail(parser, "overflows 64 bits");
    *value = real_end == integer_end && fits ? (Number)integer : real;
    parser->at = real_end + strspn(real_end, "fFuUlL");
    return check(parser, *value);
}

static bool parse_name(Parser *parser, Number *value)
{
    size_t length = strspn(parser->at, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_");
    g_autofree char *name = g_strndup(parser->at, length);
    parser->at += length;
    for (Operator op = OPERATOR_MIN; op <= OPERATOR_CEIL_DIV; op++) {
        Number second = 0;
        if (g_str_equal(name, operators[op].spelling) && accept(parser, "("))
            return parse(parser, 1, value) && expect(parser, ",") && parse(parser, 1, &second) &&
                   expect(parser, ")") && apply(parser, op, value, second);
    }
    const Number *known = g_hash_table_lookup(parser->scope, name);
    if (known) {
        *value = *known;
        return true;
    }
    if (!g_ascii_strcasecmp(name, "true") || !g_ascii_strcasecmp(name, "false")) {
        *value = g_ascii_tolower(*name) == 't';
        return true;
    }
    if (parser->is_real && (!g_ascii_strcasecmp(name, "inf") || !g_ascii_strcasecmp(name, "nan"))) {
        *value = g_ascii_strtod(name, nullptr);
        return true;
    }
    g_autofree const char **names =
        (const char **)g_hash_table_get_keys_as_array(parser->scope, nullptr);
    name[MIN(length, 80)] = '\0';
    g_autofree char *hint = error_suggestion(name, names);
    return error_set(parser->error, DK_ERROR_INPUT, "'%s' is not a number or a name in params%s",
                     name, hint);
}

static bool parse_operand(Parser *parser, Number *value)
{
    bool is_not = accept(parser, "!");
    if (is_not || accept(parser, "-")) {
        if (!parse(parser, UNARY_PRECEDENCE, value))
            return false;
        *value = is_not ? *value == 0 : -*value;
        return check(parser, *value);
    }
    if (accept(parser, "+"))
        return parse(parser, UNARY_PRECEDENCE, value);
    if (accept(parser, "("))
        return parse(parser, 1, value) && expect(parser, ")");
    /* YAML spells them .inf and .nan. */
    parser->at += parser->is_real && parser->at[0] == '.' && g_ascii_isalpha(parser->at[1]);
    if (g_ascii_isalpha(*parser->at) || *parser->at == '_')
        return parse_name(parser, value);
    return parse_number(parser, value);
}

static bool parse(Parser *parser, int least_precedence, Number *value)
{
    if (++parser->depth > NESTING_LIMIT)
        return fail(parser, "is nested too deeply");
    if (!parse_operand(parser, value))
        return false;
    for (Operator op = 0; operators[op].precedence >= least_precedence;) {
        if (!accept(parser, operators[op].spelling)) {
            op++;
            continue;
        }
        Number right = 0;
        int binding = operators[op].precedence + (op != OPERATOR_POWER);
        if (!parse(parser, binding, &right) || !apply(parser, op, value, right))
            return false;
        op = 0;
    }
    parser->depth--;
    return true;
}

static bool evaluate(Parser parser, Number *value)
{
    parser.at = parser.text;
    if (!parse(&parser, 1, value))
        return false;
    accept(&parser, "");
    return !*parser.at || fail_expected(&parser, "one of + - * / % ** << >>");
}

bool expression_integer(const char *text, GHashTable *scope, Number *value, GError **error)
{
    if (!evaluate((Parser){.text = text, .scope = scope, .error = error}, value))
        return false;
    *value = *value == 0 ? 0 : *value; /* integers have no negative zero */
    return true;
}

bool expression_real(const char *text, GHashTable *scope, Number *value, GError **error)
{
    return evaluate((Parser){.text = text, .scope = scope, .is_real = true, .error = error}, value);
}
