/* The statements of CUDA source, by matching brackets; and its layout, one statement a line. */
#include <string.h>

#include "harness/reduce/outline.h"
#include "toolchains/lexer.h"

/* The lexer gives one character at a time. `>>` may close two templates, which does no harm. */
static size_t operator_length(const char *at)
{
    static const char *const operators[] = {
        "<<=", ">>=", "<<", ">>", "<=", ">=", "==", "!=", "&&", "||", "++",
        "--",  "->",  "::", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^="};
    for (size_t i = 0; i < G_N_ELEMENTS(operators); i++) {
        if (strncmp(at, operators[i], strlen(operators[i])) == 0)
            return strlen(operators[i]);
    }
    return 1;
}

/* The rest of a number such as 1.5e-3f. */
static const char *number_end(const char *at)
{
    while (g_ascii_isalnum(*at) || *at == '.' ||
           (*at && strchr("+-", *at) && strchr("eEpP", at[-1])))
        at++;
    return at;
}

/* `cursor` was `previous_end` before it read the lexeme. */
static void add_token(Outline *outline, const char *text, Lexeme lexeme, const char *previous_end,
                      const char **cursor)
{
    if (lexeme.kind == LEXEME_PUNCTUATOR)
        lexeme.end = lexeme.start + operator_length(lexeme.start);
    else if (g_ascii_isdigit(*lexeme.start))
        lexeme.end = number_end(lexeme.end);
    *cursor = lexeme.end;
    Token token = {outline_word(outline, lexeme.start, (size_t)(lexeme.end - lexeme.start)),
                   outline->tokens->len, (size_t)(lexeme.start - text), lexeme.start > previous_end,
                   false};
    g_array_append_val(outline->tokens, token);
}

static void add_directive(Outline *outline, const char *text, Lexeme directive)
{
    guint first = outline->tokens->len;
    const char *cursor, *before;
    add_token(outline, text, (Lexeme){LEXEME_WORD, directive.start, directive.start + 1},
              directive.start, &cursor);
    for (Lexeme lexeme;
         before = cursor, lexer_next(&cursor, &lexeme) && lexeme.start < directive.end;)
        add_token(outline, text, lexeme, before, &cursor);
    outline_token(outline, first)->last = outline->tokens->len - 1;
    outline_token(outline, first)->starts_line = true;
}

static void read_tokens(Outline *outline, const char *text)
{
    g_autoptr(GArray) open = g_array_new(FALSE, FALSE, sizeof(guint));
    const char *cursor = text, *before;
    bool follows_directive = false;
    for (Lexeme lexeme; before = cursor, lexer_next(&cursor, &lexeme);) {
        guint index = outline->tokens->len;
        if (lexeme.kind == LEXEME_DIRECTIVE && !lexeme_directive(&lexeme, "line")) {
            add_directive(outline, text, lexeme);
            follows_directive = true;
        }
        if (lexeme.kind == LEXEME_DIRECTIVE)
            continue;
        add_token(outline, text, lexeme, before, &cursor);
        outline_token(outline, index)->starts_line = follows_directive;
        follows_directive = false;
        if (outline_is(outline, index, "( [ {")) {
            g_array_append_val(open, index);
        } else if (outline_is(outline, index, ") ] }") && open->len) {
            outline_token(outline, g_array_index(open, guint, open->len - 1))->last = index;
            g_array_set_size(open, open->len - 1);
        }
    }
}

static guint after(const Outline *outline, guint index)
{
    return index < outline->tokens->len ? outline_token(outline, index)->last + 1 : index;
}

/* Braces that hold statements, and not the elements of an initialiser. */
static bool is_block(const Outline *outline, guint index)
{
    if (!outline_is(outline, index, "{"))
        return false;
    bool holds_statement = outline_is(outline, index - 1, ") else do ; { }");
    for (guint i = index + 1; !holds_statement && i < after(outline, index); i++)
        holds_statement = outline_is(outline, i, ";");
    return holds_statement && !outline_is(outline, index - 1, "=");
}

static void add_structure(Outline *outline, Span span, Span kept)
{
    g_array_append_vals(outline->structures, &(Splice){.span = span, .kept = kept}, 1);
}

static guint read_statement(Outline *outline, Span rest, bool is_body, unsigned depth);

static void read_statements(Outline *outline, Span span, unsigned depth)
{
    while (span.first < span.end && depth < OUTLINE_DEPTH_LIMIT)
        span.first = read_statement(outline, span, false, depth + 1);
}

static void read_block(Outline *outline, guint open, unsigned depth)
{
    read_statements(outline, (Span){open + 1, outline_token(outline, open)->last}, depth);
}

/* An `if` or a loop. Returns its end. */
static guint read_control(Outline *outline, Span rest, unsigned depth)
{
    bool is_do = outline_is(outline, rest.first, "do");
    guint head = rest.first + 1 + outline_is(outline, rest.first + 1, "constexpr");
    Span body = {is_do ? head : after(outline, head), rest.end};
    if (!is_do && body.first > head + 1)
        outline_read_expression(outline, (Span){head + 1, body.first - 1}, depth);
    guint end = body.end = read_statement(outline, body, true, depth + 1);
    if (is_do)
        end = after(outline, end + 1) + 1;
    if (outline_is(outline, rest.first, "if") && outline_is(outline, end, "else")) {
        end = read_statement(outline, (Span){end + 1, rest.end}, true, depth + 1);
        add_structure(outline, (Span){rest.first, end}, (Span){body.end + 1, end});
        add_structure(outline, (Span){rest.first, end}, (Span){rest.first, body.end});
    }
    end = MIN(end, rest.end);
    add_structure(outline, (Span){rest.first, end}, body);
    /* Once through a `for`: its first clause stays, and then its body. */
    guint clause = head + 1;
    while (clause < body.first && !outline_is(outline, clause, ";"))
        clause = after(outline, clause);
    if (clause < body.first)
        add_structure(outline, (Span){rest.first, body.first}, (Span){head + 1, clause + 1});
    return end;
}

/* Whether the tokens are a type and a name, as in `const unsigned *p` and `__device__ T f`. */
static bool is_declarator(const Outline *outline, Span span)
{
    bool is = span.end >= span.first + 2 && outline_is_name(outline, span.end - 1) &&
              outline_is_name(outline, span.first) && !outline_is(outline, span.end - 2, "::") &&
              !outline_is(outline, span.first, "return goto case delete asm __asm__");
    for (guint i = span.first; is && i < span.end; i++)
        is = *outline_text(outline, i) == '"' || g_ascii_isalnum(*outline_text(outline, i)) ||
             outline_is_name(outline, i) || outline_is(outline, i, "* & :: < > >> ,");
    return is;
}

static void find_declared_name(const Outline *outline, Item *item)
{
    guint stop = item->span.first;
    while (stop < item->span.end && !outline_is(outline, stop, "= ; [ ( {"))
        stop++;
    if (!is_declarator(outline, (Span){item->span.first, stop}))
        return;
    item->name = stop - 1;
    item->is_variable = outline_is(outline, stop, "= ;");
    if (outline_is(outline, stop, "="))
        item->value = (Span){stop + 1, item->span.end - 1};
}

/* A declaration, an expression, or the definition of a function or type. */
static void read_plain(Outline *outline, Item *item, unsigned depth)
{
    guint end = item->span.first, limit = item->span.end;
    bool has_block = false, assigns = false;
    for (bool done = false; !done && end < limit;) {
        guint index = end;
        end = after(outline, index);
        assigns |= outline_is(outline, index, "=") && !outline_is(outline, index - 1, "operator");
        done = outline_is(outline, index, ";");
        if (is_block(outline, index)) {
            has_block = true;
            read_block(outline, index, depth);
            done = !assigns && !outline_is(outline, end, ";") &&
                   !outline_is(outline, item->span.first, "typedef");
        }
    }
    item->span.end = MIN(end, limit);
    find_declared_name(outline, item);
    item->is_return = outline_is(outline, item->span.first, "return");
    Span expression = item->name == NO_TOKEN
                          ? (Span){item->span.first + item->is_return, item->span.end - 1}
                          : item->value;
    if (!has_block)
        outline_read_expression(outline, expression, depth);
    if (outline_is_name(outline, item->span.first) &&
        outline_is(outline, item->span.first + 1, "= += ^= |=")) {
        item->name = item->span.first;
        item->value = (Span){item->span.first + 2, item->span.end - 1};
        item->is_assignment = true;
    }
}

static guint read_statement(Outline *outline, Span rest, bool is_body, unsigned depth)
{
    if (rest.first >= rest.end || depth > OUTLINE_DEPTH_LIMIT)
        return rest.end;
    guint index = outline->items->len;
    Item item = {.span = rest, .name = NO_TOKEN, .scope = rest, .is_body = is_body};
    g_array_append_val(outline->items, item);
    if (outline_is(outline, rest.first, "#")) {
        item.span.end = after(outline, rest.first);
        item.name = outline_is(outline, rest.first + 1, "define") ? rest.first + 2 : NO_TOKEN;
        item.scope.end = outline->tokens->len;
        item.is_return = outline_is(outline, rest.first + 1, "if ifdef ifndef elif else endif");
    } else if (outline_is(outline, rest.first, "{")) {
        item.span.end = after(outline, rest.first);
        read_block(outline, rest.first, depth);
        if (item.span.end > rest.first + 1)
            add_structure(outline, item.span, (Span){rest.first + 1, item.span.end - 1});
    } else if (outline_is(outline, rest.first, "if for while switch do")) {
        item.span.end = read_control(outline, rest, depth);
    } else {
        read_plain(outline, &item, depth);
    }
    /* A member, a function or a type may be used beyond its braces. */
    if (!item.is_variable || item.value.first == item.value.end)
        item.scope.end = outline->tokens->len;
    item.name = item.name < item.span.end ? item.name : NO_TOKEN;
    item.next = outline->items->len;
    *outline_item(outline, index) = item;
    return item.span.end;
}

/* One splice for each branch of each #if, and one for none. */
static void read_conditionals(Outline *outline)
{
    g_autoptr(GArray) open = g_array_new(FALSE, FALSE, sizeof(guint));
    for (guint i = 0; i < outline->tokens->len; i++) {
        if (!outline_is(outline, i, "#"))
            continue;
        if (outline_is(outline, i + 1, "if ifdef ifndef elif else"))
            g_array_append_val(open, i);
        if (!outline_is(outline, i + 1, "endif") || !open->len)
            continue;
        const guint *starts = (const guint *)(void *)open->data;
        guint first = open->len - 1;
        while (first > 0 && outline_is(outline, starts[first] + 1, "elif else"))
            first--;
        Span whole = {starts[first], after(outline, i)};
        add_structure(outline, whole, (Span){whole.end, whole.end});
        for (guint b = first; b < open->len; b++)
            add_structure(outline, whole,
                          (Span){after(outline, starts[b]), b + 1 < open->len ? starts[b + 1] : i});
        g_array_set_size(open, first);
    }
}

void outline_read_cuda(Outline *outline, const char *text)
{
    read_tokens(outline, text);
    read_conditionals(outline);
    read_statements(outline, (Span){0, outline->tokens->len}, 0);
}

typedef struct {
    GString *text;
    GString *open; /* for each open bracket: '{' for a block, else '(' */
    unsigned blocks;
    bool wants_line;
    bool wants_space;
} Printer;

static void print_word(Printer *printer, const char *word)
{
    GString *text = printer->text;
    char last = text->len ? text->str[text->len - 1] : '\n';
    bool would_join =
        (g_ascii_isalnum(last) || last == '_') && (g_ascii_isalnum(*word) || *word == '_');
    if (printer->wants_line && text->len)
        g_string_append_printf(text, "\n%*s", *word == '#' ? 0 : 2 * (int)printer->blocks, "");
    else if (would_join ||
             (printer->wants_space && !strchr("\n([", last) && !strchr(")];,", *word)))
        g_string_append_c(text, ' ');
    g_string_append(text, word);
    printer->wants_line = printer->wants_space = false;
}

static void print_code(Printer *printer, const Outline *outline, guint index, const char *word)
{
    GString *open = printer->open;
    bool in_block = !open->len || open->str[open->len - 1] == '{';
    bool closes = strchr(")]}", *word) && open->len, ends_block = closes && in_block;
    if (closes)
        g_string_truncate(open, open->len - 1);
    printer->blocks -= ends_block;
    bool continues = g_str_has_suffix(printer->text->str, "}") &&
                     (strchr(";),", *word) || g_str_equal(word, "else"));
    printer->wants_line = (printer->wants_line && !continues) || ends_block;
    print_word(printer, word);
    bool opens_block = *word == '{' && is_block(outline, index);
    if (strchr("([{", *word))
        g_string_append_c(open, opens_block ? '{' : '(');
    printer->blocks += opens_block;
    printer->wants_line = opens_block || ends_block || (*word == ';' && in_block);
}

char *outline_print_cuda(const Outline *outline, const guint *draft)
{
    g_autoptr(GString) open = g_string_new("");
    Printer printer = {.text = g_string_new(""), .open = open};
    bool was_deleting = false;
    for (guint i = 0, directive_end = 0; i < outline->tokens->len; i++) {
        const Token *token = outline_token(outline, i);
        const char *word = outline->words->pdata[draft[i]];
        if (outline_is(outline, i, "#") && token->starts_line)
            directive_end = token->last + 1;
        printer.wants_line |= token->starts_line;
        /* What follows a deletion takes the spacing of what went. */
        printer.wants_space = was_deleting ? printer.wants_space : token->follows_space;
        was_deleting = !*word;
        if (*word && i < directive_end)
            print_word(&printer, word);
        else if (*word)
            print_code(&printer, outline, i, word);
    }
    return g_string_free(g_string_append_c(printer.text, '\n'), FALSE);
}
