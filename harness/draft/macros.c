/* Conditions are rewritten as manifest expressions. A name that nothing in sight defines is 0. */
#include "harness/draft/macros.h"

#include <string.h>

#include "harness/draft/draft.h"
#include "harness/manifest/expression.h"

/* A draft is for no one compiler or target, so these are typical values. */
static const char *const predefined[] = {
    "__cplusplus=201703", "__CUDACC__",           "__CUDA_ARCH__=900",       "__linux__",
    "CUDA_VERSION=13000", "CUDART_VERSION=13000", "__CUDACC_VER_MAJOR__=13",
};

typedef enum : guint8 {
    BRANCH_TAKEN,
    BRANCH_AWAITED, /* none has been taken yet */
    BRANCH_PASSED,  /* one has, or the whole conditional is skipped */
} Branch;

GHashTable *macros_new(void)
{
    GHashTable *macros = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    for (size_t i = 0; i < G_N_ELEMENTS(predefined); i++)
        macros_define(macros, predefined[i]);
    return macros;
}

static void define(GHashTable *macros, const char *text, const char *implied)
{
    size_t length = strcspn(text, " \t=(");
    bool has_meaning = text[length] && text[length] != '(';
    g_autoptr(GArray) lexemes = tokens_read(has_meaning ? text + length + 1 : implied);
    g_hash_table_insert(macros, g_strndup(text, length),
                        text[length] == '(' ? nullptr : tokens_text(tokens_all(lexemes)));
}

void macros_define(GHashTable *macros, const char *definition)
{
    define(macros, definition, "1");
}

static void expand(GHashTable *macros, Tokens tokens, GString *text, unsigned depth)
{
    for (const Lexeme *at = tokens.first; at < tokens.end && text->len < DRAFT_ARG_LIMIT; at++) {
        g_autofree char *word = lexeme_text(at);
        const char *macro = depth < DRAFT_DEPTH_LIMIT ? g_hash_table_lookup(macros, word) : nullptr;
        g_autoptr(GArray) lexemes = macro ? tokens_read(macro) : nullptr;
        if (at > tokens.first && at[-1].end != at->start)
            g_string_append_c(text, ' ');
        if (macro)
            expand(macros, tokens_all(lexemes), text, depth + 1);
        else
            g_string_append(text, word);
    }
}

char *macros_expand(GHashTable *macros, Tokens tokens)
{
    GString *text = g_string_new(nullptr);
    expand(macros, tokens, text, 0);
    return g_string_free(text, FALSE);
}

static gboolean replace_defined(const GMatchInfo *match, GString *result, void *macros)
{
    g_autofree char *name = g_match_info_fetch(match, 1);
    g_string_append(result, g_hash_table_contains(macros, name) ? "1" : "0");
    return FALSE;
}

/* `test` is "defined " for #ifdef, and so on. */
static bool holds(GHashTable *macros, const char *test, const char *start, const char *end)
{
    g_autofree char *condition = g_strdup_printf("%s%.*s", test, (int)MAX(end - start, 0), start);
    g_autoptr(GRegex) defined =
        g_regex_new("\\bdefined\\b\\s*(?|\\(\\s*(\\w+)\\s*\\)|(\\w+))", G_REGEX_RAW, 0, nullptr);
    g_autofree char *tested =
        g_regex_replace_eval(defined, condition, -1, 0, 0, replace_defined, macros, nullptr);
    g_autoptr(GArray) lexemes = tokens_read(tested ?: "");
    g_autofree char *expanded = macros_expand(macros, tokens_all(lexemes));
    g_autoptr(GHashTable) zeros = scope_new();
    Lexeme word;
    for (const char *at = expanded; lexer_next(&at, &word);) {
        g_autofree char *name = lexeme_text(&word);
        scope_set(zeros, name, lexeme_is(&word, "true"));
    }
    Number value = 0;
    return !expression_integer(expanded, zeros, &value, nullptr) || value != 0;
}

/* `branches` has one for each open conditional, after one for the file. */
static void follow_conditional(GHashTable *macros, const Lexeme *line, GByteArray *branches)
{
    static const char *const tests[][2] = {
        {"if", ""},   {"ifdef", "defined "},   {"ifndef", "!defined "},   {"else", "1 "},
        {"elif", ""}, {"elifdef", "defined "}, {"elifndef", "!defined "},
    };
    if (lexeme_directive(line, "endif") && branches->len > 1)
        g_byte_array_set_size(branches, branches->len - 1);
    for (size_t i = 0; i < G_N_ELEMENTS(tests); i++) {
        const char *condition = lexeme_directive(line, tests[i][0]);
        if (condition && *tests[i][0] == 'i') {
            bool is_live = branches->data[branches->len - 1] == BRANCH_TAKEN;
            g_byte_array_append(branches, &(guint8){is_live ? BRANCH_AWAITED : BRANCH_PASSED}, 1);
        }
        if (!condition || branches->len == 1)
            continue;
        guint8 *branch = &branches->data[branches->len - 1];
        if (*branch != BRANCH_AWAITED)
            *branch = BRANCH_PASSED;
        else if (holds(macros, tests[i][1], condition, line->end))
            *branch = BRANCH_TAKEN;
    }
}

static void follow_definition(GHashTable *macros, const Lexeme *line)
{
    const char *defined = lexeme_directive(line, "define");
    const char *start = defined ?: lexeme_directive(line, "undef");
    if (!start || start >= line->end)
        return;
    g_autofree char *text = g_strndup(start, (size_t)(line->end - start));
    if (defined)
        define(macros, text, "");
    else
        g_hash_table_remove(macros, g_strdelimit(text, " \t/", '\0'));
}

char *macros_take_branches(GHashTable *macros, const char *text)
{
    char *copy = g_strdup(text);
    g_autoptr(GByteArray) branches = g_byte_array_new();
    g_byte_array_append(branches, &(guint8){BRANCH_TAKEN}, 1);
    Lexeme lexeme;
    for (const char *at = text; lexer_next(&at, &lexeme);) {
        if (lexeme.kind == LEXEME_DIRECTIVE)
            follow_conditional(macros, &lexeme, branches);
        if (branches->data[branches->len - 1] == BRANCH_TAKEN)
            follow_definition(macros, &lexeme);
        else
            memset(copy + (lexeme.start - text), ' ', (size_t)(lexeme.end - lexeme.start));
    }
    return copy;
}
