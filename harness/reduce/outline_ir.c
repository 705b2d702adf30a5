/* The lines of LLVM IR. */
#include <stdlib.h>
#include <string.h>

#include "harness/reduce/outline.h"

#define NAME_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_.$-+%@!#"
/* Their result often has the type of an operand. */
#define FORWARDING                                                                                 \
    "add sub mul shl lshr ashr and or xor udiv sdiv urem srem fadd fsub fmul fdiv fneg select "    \
    "freeze call tail phi getelementptr"

static void read_tokens(Outline *outline, const char *text)
{
    bool starts_line = true;
    for (const char *at = text, *previous_end = text; *at;) {
        if (*at == ';' || g_ascii_isspace(*at)) {
            starts_line |= *at == '\n';
            at += *at == ';' ? strcspn(at, "\n") : 1;
            continue;
        }
        const char *end = at + strspn(at, NAME_CHARACTERS);
        if (*end == '"')
            end = strchrnul(end + 1, '"');
        end += *end == '"' || end == at;
        Token token = {outline_word(outline, at, (size_t)(end - at)), outline->tokens->len,
                       (size_t)(at - text), at > previous_end, starts_line};
        g_array_append_val(outline->tokens, token);
        starts_line = false;
        at = previous_end = end;
    }
}

static guint line_end(const Outline *outline, guint index)
{
    do
        index++;
    while (index < outline->tokens->len && !outline_token(outline, index)->starts_line);
    return index;
}

static guint find_global_name(const Outline *outline, Span span)
{
    for (guint i = span.first; i < span.end; i++) {
        if (strchr("@#", *outline_text(outline, i)))
            return i;
    }
    return NO_TOKEN;
}

static void add_instruction(Outline *outline, Span line, Span function)
{
    Item item = {
        .span = line, .name = NO_TOKEN, .scope = function, .next = outline->items->len + 1};
    if (outline_is(outline, line.first + 1, "=")) {
        item.name = line.first;
        item.is_variable = true;
        if (outline_is(outline, line.first + 2, FORWARDING))
            item.value = (Span){line.first + 3, line.end};
    } else if (!outline_is(outline, line.first, "store call tail fence")) {
        return;
    }
    g_array_append_val(outline->items, item);
}

/* `br i1 %c, label %a, label %b` becomes a jump to either. */
static void add_jumps(Outline *outline, Span line)
{
    if (!outline_is(outline, line.first, "br") || line.end < line.first + 9)
        return;
    for (guint label = line.first + 4; label <= line.first + 7; label += 3)
        g_array_append_vals(
            outline->structures,
            &(Splice){.span = {line.first + 1, line.end}, .kept = {label, label + 2}}, 1);
}

static void read_function(Outline *outline, Span function)
{
    for (guint first = line_end(outline, function.first); first < function.end;) {
        Span line = {first, line_end(outline, first)};
        add_instruction(outline, line, function);
        add_jumps(outline, line);
        first = line.end;
    }
}

void outline_read_ir(Outline *outline, const char *text)
{
    read_tokens(outline, text);
    Span all = {0, outline->tokens->len};
    for (Span span = {0, 0}; (span.first = span.end) < all.end;) {
        bool is_function = outline_is(outline, span.first, "define");
        guint last_line = span.first, index = outline->items->len;
        while (is_function && last_line < all.end && !outline_is(outline, last_line, "}"))
            last_line = line_end(outline, last_line);
        span.end = MIN(line_end(outline, last_line), all.end);
        if (outline_is(outline, span.first, "target"))
            continue;
        bool is_named = strchr("@%!", *outline_text(outline, span.first));
        Item item = {.span = span,
                     .name = is_named ? span.first : find_global_name(outline, span),
                     .scope = all};
        g_array_append_val(outline->items, item);
        if (is_function)
            read_function(outline, span);
        outline_item(outline, index)->next = outline->items->len;
    }
}

/* The number of `%7`, or of the label `7:`; else -1. */
static long unnamed_number(const Outline *outline, const char *word, guint index)
{
    bool is_label =
        outline_token(outline, index)->starts_line && outline_is(outline, index + 1, ":");
    const char *digits = is_label ? word : *word == '%' ? word + 1 : "";
    return *digits && strspn(digits, G_CSET_DIGITS) == strlen(digits) ? strtol(digits, nullptr, 10)
                                                                      : -1;
}

/* The numbers of the unnamed values that the draft deletes from the function at `first`. */
static void find_gaps(const Outline *outline, const guint *draft, guint first, GArray *gaps)
{
    g_array_set_size(gaps, 0);
    for (guint i = first; i < outline->tokens->len && !outline_is(outline, i, "}");
         i = line_end(outline, i)) {
        long number = unnamed_number(outline, outline_text(outline, i), i);
        if (number >= 0 && draft[i] == NO_WORD)
            g_array_append_val(gaps, number);
    }
}

char *outline_print_ir(const Outline *outline, const guint *draft)
{
    GString *text = g_string_new("");
    g_autoptr(GArray) gaps = g_array_new(FALSE, FALSE, sizeof(long));
    bool in_function = false;
    for (guint i = 0; i < outline->tokens->len; i++) {
        const Token *token = outline_token(outline, i);
        const char *word = outline->words->pdata[draft[i]];
        in_function &= !(token->starts_line && outline_is(outline, i, "}"));
        if (*word && text->len && token->starts_line)
            g_string_append(text, in_function && !outline_is(outline, i + 1, ":") ? "\n  " : "\n");
        else if (*word && text->len && token->follows_space)
            g_string_append_c(text, ' ');
        if (token->starts_line && outline_is(outline, i, "define")) {
            find_gaps(outline, draft, i, gaps);
            in_function = true;
        }
        /* Before LLVM 18, unnamed values must be numbered without gaps. */
        long number = in_function ? unnamed_number(outline, word, i) : -1, closed = number;
        for (guint g = 0; g < gaps->len; g++)
            closed -= g_array_index(gaps, long, g) < number;
        if (number >= 0)
            g_string_append_printf(text, "%s%ld", *word == '%' ? "%" : "", closed);
        else if (g_str_equal(word, "zeroinitializer") &&
                 outline_is(outline, i - 1, "i8 i16 i32 i64"))
            g_string_append_c(text, '0');
        else
            g_string_append(text, word);
    }
    return g_string_free(g_string_append_c(text, '\n'), FALSE);
}
