/* Parsing operands, and folding their constant expressions (PTX ISA 4.5.4 to 4.5.6). */
#include <string.h>

#include "reference/ptx/lexer.h"

typedef struct {
    PtxOperand operand;
    bool is_unsigned;
} Term;

typedef enum {
    LOGICAL_OR,
    LOGICAL_AND,
    BIT_OR,
    BIT_XOR,
    BIT_AND,
    EQUAL,
    NOT_EQUAL,
    LESS,
    GREATER,
    LESS_EQUAL,
    GREATER_EQUAL,
    SHIFT_LEFT,
    SHIFT_RIGHT,
    PLUS,
    MINUS,
    TIMES,
    DIVIDE,
    REMAINDER,
} Operator;

static const struct {
    const char *text;
    int precedence;
} operators[] = {
    [LOGICAL_OR] = {"||", 1},  [LOGICAL_AND] = {"&&", 2},   [BIT_OR] = {"|", 3},
    [BIT_XOR] = {"^", 4},      [BIT_AND] = {"&", 5},        [EQUAL] = {"==", 6},
    [NOT_EQUAL] = {"!=", 6},   [LESS] = {"<", 7},           [GREATER] = {">", 7},
    [LESS_EQUAL] = {"<=", 7},  [GREATER_EQUAL] = {">=", 7}, [SHIFT_LEFT] = {"<<", 8},
    [SHIFT_RIGHT] = {">>", 8}, [PLUS] = {"+", 9},           [MINUS] = {"-", 9},
    [TIMES] = {"*", 10},       [DIVIDE] = {"/", 10},        [REMAINDER] = {"%", 10},
};

static Term parse_expression(Lexer *lexer);

static uint64_t fold_integers(Operator operation, uint64_t a, uint64_t b, bool is_unsigned)
{
    bool less = is_unsigned ? a < b : (int64_t)a < (int64_t)b;
    switch (operation) {
    case LOGICAL_OR:
        return a || b;
    case LOGICAL_AND:
        return a && b;
    case BIT_OR:
        return a | b;
    case BIT_XOR:
        return a ^ b;
    case BIT_AND:
        return a & b;
    case EQUAL:
        return a == b;
    case NOT_EQUAL:
        return a != b;
    case LESS:
        return less;
    case GREATER:
        return !less && a != b;
    case LESS_EQUAL:
        return less || a == b;
    case GREATER_EQUAL:
        return !less;
    case SHIFT_LEFT:
        return a << (b & 63);
    case SHIFT_RIGHT:
        return is_unsigned ? a >> (b & 63) : (uint64_t)((int64_t)a >> (b & 63));
    case PLUS:
        return a + b;
    case MINUS:
        return a - b;
    case TIMES:
        return a * b;
    case DIVIDE:
        return is_unsigned ? a / b : (uint64_t)((__int128)(int64_t)a / (int64_t)b);
    case REMAINDER:
        return a % b;
    }
    g_assert_not_reached();
}

static uint64_t fold_floats(Operator operation, uint64_t a_bits, uint64_t b_bits)
{
    double a, b;
    memcpy(&a, &a_bits, sizeof a);
    memcpy(&b, &b_bits, sizeof b);
    a = operation == PLUS ? a + b : operation == MINUS ? a - b : operation == TIMES ? a * b : a / b;
    memcpy(&a_bits, &a, sizeof a);
    return a_bits;
}

static Term fold(Lexer *lexer, Operator operation, Term left, Term right)
{
    PtxOperand *a = &left.operand, *b = &right.operand;
    if (a->kind == PTX_OPERAND_F64 && b->kind == PTX_OPERAND_F64 && operation >= PLUS &&
        operation <= DIVIDE) {
        a->bits = fold_floats(operation, a->bits, b->bits);
        return left;
    }
    bool is_offset = a->kind == PTX_OPERAND_NAME && (operation == PLUS || operation == MINUS);
    if (b->kind != PTX_OPERAND_INTEGER || (a->kind != PTX_OPERAND_INTEGER && !is_offset)) {
        lexer_fail(lexer, b->position, "expected integer constants on both sides of '%s'",
                   operators[operation].text);
    } else if ((operation == DIVIDE || operation == REMAINDER) && b->bits == 0) {
        lexer_fail(lexer, b->position, "expected a divisor, found zero");
    } else {
        bool is_shift = operation == SHIFT_LEFT || operation == SHIFT_RIGHT;
        left.is_unsigned |= right.is_unsigned && !is_shift;
        a->bits = fold_integers(operation, a->bits, b->bits, left.is_unsigned);
        if (operation >= BIT_OR && operation <= BIT_AND)
            left.is_unsigned = true;
        else if (operation <= GREATER_EQUAL || operation == REMAINDER)
            left.is_unsigned = false;
    }
    return left;
}

static Term parse_parenthesised(Lexer *lexer)
{
    Term term = parse_expression(lexer);
    lexer_expect(lexer, ")", "')'");
    return term;
}

static Term parse_primary(Lexer *lexer)
{
    Token token = lexer->token;
    Term term = {.operand = {.kind = PTX_OPERAND_INTEGER, .bits = token.bits},
                 .is_unsigned = token.is_unsigned};
    if (lexer_accept(lexer, "WARP_SZ")) {
        term.operand.bits = 32;
    } else if (token.kind == TOKEN_WORD) {
        term.operand.kind = PTX_OPERAND_NAME;
        term.operand.name = lexer_word(lexer, "a name");
        if (strcmp(term.operand.name, "generic") == 0 && lexer_accept(lexer, "(")) {
            term = parse_parenthesised(lexer);
            term.operand.is_generic = true;
        }
    } else if (token.kind == TOKEN_INTEGER) {
        lexer_advance(lexer);
        if (lexer_accept(lexer, "(")) {
            term = parse_parenthesised(lexer);
            term.operand.mask = token.bits;
        }
    } else if (token.kind == TOKEN_F32 || token.kind == TOKEN_F64) {
        term.operand.kind = token.kind == TOKEN_F32 ? PTX_OPERAND_F32 : PTX_OPERAND_F64;
        lexer_advance(lexer);
    } else {
        lexer_expected(lexer, "a register, a name or a constant");
    }
    return term;
}

static void apply_prefix(Lexer *lexer, char prefix, Term *term)
{
    PtxOperand *operand = &term->operand;
    if (prefix == '+')
        return;
    if (operand->kind == PTX_OPERAND_INTEGER) {
        operand->bits = prefix == '-'   ? -operand->bits
                        : prefix == '~' ? ~operand->bits
                                        : !operand->bits;
        term->is_unsigned = prefix == '~' || (prefix == '-' && term->is_unsigned);
    } else if (operand->kind == PTX_OPERAND_NAME && prefix != '~') {
        operand->negated = !operand->negated;
    } else if (prefix == '-') {
        operand->bits ^= (uint64_t)1 << (operand->kind == PTX_OPERAND_F32 ? 31 : 63);
    } else {
        lexer_fail(lexer, operand->position, "expected an integer after '%c'", prefix);
    }
}

static Term parse_unary(Lexer *lexer)
{
    Token token = lexer->token;
    Term term;
    lexer_descend(lexer);
    if (token.kind != TOKEN_PUNCTUATION || token.length > 1 || lexer->error) {
        term = parse_primary(lexer);
    } else if (strchr("+-!~", token.text[0])) {
        lexer_advance(lexer);
        term = parse_unary(lexer);
        apply_prefix(lexer, token.text[0], &term);
    } else if (!lexer_accept(lexer, "(")) {
        term = parse_primary(lexer);
    } else if (lexer_at(lexer, ".u64") || lexer_at(lexer, ".s64")) {
        bool is_unsigned = lexer_at(lexer, ".u64");
        lexer_advance(lexer);
        lexer_expect(lexer, ")", "')' after the type");
        term = parse_unary(lexer);
        term.is_unsigned = is_unsigned;
    } else {
        term = parse_parenthesised(lexer);
    }
    lexer->depth--;
    term.operand.position = token.position;
    return term;
}

static int find_operator(const Lexer *lexer)
{
    if (lexer->token.kind != TOKEN_PUNCTUATION || lexer_at(lexer, ",") || lexer_at(lexer, ";"))
        return -1;
    for (int i = 0; i < (int)G_N_ELEMENTS(operators); i++)
        if (lexer_at(lexer, operators[i].text))
            return i;
    return -1;
}

static Term parse_binary(Lexer *lexer, int least_precedence)
{
    Term left = parse_unary(lexer);
    for (int found; (found = find_operator(lexer)) >= 0;) {
        bool is_pair = found == BIT_OR && left.operand.kind == PTX_OPERAND_NAME;
        if (is_pair || operators[found].precedence < least_precedence)
            break;
        lexer_advance(lexer);
        left = fold(lexer, (Operator)found, left,
                    parse_binary(lexer, operators[found].precedence + 1));
    }
    return left;
}

static Term parse_expression(Lexer *lexer)
{
    Term condition = parse_binary(lexer, 0);
    if (condition.operand.kind != PTX_OPERAND_INTEGER || !lexer_accept(lexer, "?"))
        return condition;
    lexer_descend(lexer);
    Term when_set = parse_expression(lexer);
    lexer_expect(lexer, ":", "':' in this conditional");
    Term when_clear = parse_expression(lexer);
    lexer->depth--;
    return condition.operand.bits ? when_set : when_clear;
}

PtxOperand *parse_operands(Lexer *lexer, const char *close, uint32_t *count)
{
    *count = 0;
    if (lexer_at(lexer, close))
        return nullptr;
    PtxOperand *items = nullptr;
    uint32_t capacity = 0;
    do {
        if (*count == capacity) {
            capacity = MAX(2 * capacity, 3);
            PtxOperand *more = ptx_allocate(lexer->module, capacity * sizeof *items);
            items = items ? memcpy(more, items, *count * sizeof *items) : more;
        }
        items[(*count)++] = parse_operand(lexer);
    } while (lexer_accept(lexer, ","));
    return items;
}

static PtxOperand parse_group(Lexer *lexer, PtxOperandKind kind, const char *close,
                              const char *what)
{
    PtxOperand group = {.kind = kind, .position = lexer->token.position};
    lexer_advance(lexer);
    lexer_descend(lexer);
    if (kind != PTX_OPERAND_LIST && lexer_at(lexer, close))
        lexer_expected(lexer, "a register, a name or a constant");
    group.items = parse_operands(lexer, close, &group.count);
    lexer->depth--;
    lexer_expect(lexer, close, what);
    return group;
}

PtxOperand parse_operand(Lexer *lexer)
{
    PtxOperand operand;
    if (lexer_at(lexer, "["))
        return parse_group(lexer, PTX_OPERAND_ADDRESS, "]", "',' or ']'");
    if (lexer->in_call && lexer_at(lexer, "("))
        return parse_group(lexer, PTX_OPERAND_LIST, ")", "',' or ')'");
    if (lexer_at(lexer, "{"))
        operand = parse_group(lexer, PTX_OPERAND_VECTOR, "}", "',' or '}'");
    else
        operand = parse_expression(lexer).operand;
    if (!lexer_accept(lexer, "|"))
        return operand;

    PtxOperand pair = {.kind = PTX_OPERAND_PAIR, .count = 2, .position = operand.position};
    pair.items = ptx_allocate(lexer->module, 2 * sizeof *pair.items);
    pair.items[0] = operand;
    pair.items[1] = parse_unary(lexer).operand;
    return pair;
}
