/* The splices that simplify a C expression: an operand for an operation, an argument for a call,
 * and a constant for the rest. */
#include <string.h>

#include "harness/reduce/outline.h"

/* Loosest first. */
static const char *const levels[] = {
    ";",     ",",         "= += -= *= /= %= &= |= ^= <<= >>=",
    "?",     "||",        "&&",
    "|",     "^",         "&",
    "== !=", "< > <= >=", "<< >>",
    "+ -",   "* / %",
};

enum {
    LEVEL_CLAUSE,
    LEVEL_COMMA,
    LEVEL_ASSIGNMENT,
    LEVEL_CHOICE,
};

static void keep(Outline *outline, Span span, Span kept, const char *before, const char *after)
{
    Splice splice = {span, kept, before ? outline_word(outline, before, strlen(before)) : NO_WORD,
                     after ? outline_word(outline, after, strlen(after)) : NO_WORD};
    g_array_append_val(outline->expressions, splice);
}

static void replace(Outline *outline, Span span, const char *word)
{
    keep(outline, span, (Span){span.end, span.end}, word, nullptr);
}

static guint after(const Outline *outline, guint index)
{
    return outline_token(outline, index)->last + 1;
}

static bool ends_operand(const Outline *outline, guint index)
{
    return outline_is_name(outline, index) || g_ascii_isdigit(*outline_text(outline, index)) ||
           outline_is(outline, index, ") ]");
}

/* The binary operator that is applied last, or NO_TOKEN. */
static guint find_operator(const Outline *outline, Span span, guint *level)
{
    guint found = NO_TOKEN;
    *level = G_N_ELEMENTS(levels) - 1;
    for (guint i = span.first; i + 1 < span.end; i = after(outline, i)) {
        for (guint l = 0; l <= *level && i > span.first && ends_operand(outline, i - 1); l++) {
            bool binds_right = l == *level && found != NO_TOKEN && l <= LEVEL_CHOICE;
            if (outline_is(outline, i, levels[l]) && !binds_right) {
                found = i;
                *level = l;
            }
        }
    }
    return found;
}

static guint find_colon(const Outline *outline, Span span)
{
    int open = 0;
    for (guint i = span.first; i < span.end; i = after(outline, i)) {
        open += outline_is(outline, i, "?") - outline_is(outline, i, ":");
        if (open < 0)
            return i;
    }
    return NO_TOKEN;
}

/* Each argument of a call, or the whole of a bracket, for `whole`. */
static void read_arguments(Outline *outline, Span whole, guint open, unsigned depth)
{
    guint close = outline_token(outline, open)->last;
    for (guint first = open + 1, i = first; i <= close; i = after(outline, i)) {
        if (i < close && !outline_is(outline, i, ","))
            continue;
        Span argument = {first, i};
        bool needs_brackets = argument.end > argument.first + 1 && open > whole.first;
        if (outline_is(outline, open, "(") && close + 1 == whole.end && first < i)
            keep(outline, whole, argument, needs_brackets ? "(" : nullptr,
                 needs_brackets ? ")" : nullptr);
        outline_read_expression(outline, argument, depth + 1);
        first = i + 1;
    }
}

static void read_operand(Outline *outline, Span span, unsigned depth)
{
    guint second = after(outline, span.first);
    bool is_prefixed = second < span.end && outline_is(outline, span.first, "( - ~ !") &&
                       !outline_is(outline, second, "[ . ->");
    if (is_prefixed) {
        keep(outline, span, (Span){second, span.end}, nullptr, nullptr);
        outline_read_expression(outline, (Span){second, span.end}, depth + 1);
        return;
    }
    for (guint i = span.first; i < span.end; i = after(outline, i)) {
        if (outline_is(outline, i, "( [ {"))
            read_arguments(outline, span, i, depth);
    }
}

static void read_operation(Outline *outline, Span span, guint middle, guint level, unsigned depth)
{
    Span left = {span.first, middle}, right = {middle + 1, span.end};
    guint colon = level == LEVEL_CHOICE ? find_colon(outline, right) : NO_TOKEN;
    if (colon != NO_TOKEN) {
        keep(outline, span, (Span){right.first, colon}, nullptr, nullptr);
        outline_read_expression(outline, (Span){right.first, colon}, depth + 1);
        right.first = colon + 1;
    }
    if (level == LEVEL_ASSIGNMENT) {
        if (!outline_is(outline, middle, "="))
            replace(outline, (Span){middle, middle + 1}, "=");
        read_operand(outline, left, depth);
    } else {
        if (level != LEVEL_CLAUSE && level != LEVEL_CHOICE)
            keep(outline, span, left, nullptr, nullptr);
        if (level != LEVEL_CLAUSE)
            keep(outline, span, right, nullptr, nullptr);
        outline_read_expression(outline, left, depth + 1);
    }
    outline_read_expression(outline, right, depth + 1);
}

void outline_read_expression(Outline *outline, Span span, unsigned depth)
{
    if (span.first >= span.end || depth > OUTLINE_DEPTH_LIMIT)
        return;
    guint level, middle = find_operator(outline, span, &level);
    if (middle != NO_TOKEN) {
        read_operation(outline, span, middle, level, depth);
        return;
    }
    if (!outline_is(outline, span.first - 1, "; { }"))
        replace(outline, span, outline_is(outline, span.first - 1, "[") ? "0" : "1");
    read_operand(outline, span, depth);
}
