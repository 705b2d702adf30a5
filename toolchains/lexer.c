/* A C++ tokeniser that does not preprocess. */
#include "toolchains/lexer.h"

#include <string.h>

enum {
    RAW_DELIMITER_LIMIT = 16
};

static size_t splice_length(const char *at)
{
    if (at[0] != '\\')
        return 0;
    if (at[1] == '\r' && at[2] == '\n')
        return 3;
    return at[1] == '\n' ? 2 : 0;
}

static const char *after(const char *at, const char *closer)
{
    const char *found = strstr(at, closer);
    return found ? found + strlen(closer) : at + strlen(at);
}

/* Skips blanks and comments, but stops at a newline that ends a logical line. */
static const char *skip_blanks(const char *at)
{
    for (;;) {
        if (splice_length(at)) {
            at += splice_length(at);
        } else if (*at != '\n' && g_ascii_isspace(*at)) {
            at++;
        } else if (at[0] == '/' && at[1] == '*') {
            at = after(at + 2, "*/");
        } else if (at[0] == '/' && at[1] == '/') {
            while (*at && *at != '\n')
                at += MAX(splice_length(at), 1);
        } else {
            return at;
        }
    }
}

/* An unclosed literal ends with its line, as the apostrophe in "#error don't" must. */
static const char *skip_quoted(const char *at)
{
    char quote = *at++;
    while (*at && *at != quote && *at != '\n')
        at += *at == '\\' && at[1] ? MAX(splice_length(at), 2) : 1;
    return *at == quote ? at + 1 : at;
}

static const char *skip_raw_string(const char *quote)
{
    size_t length = strcspn(quote + 1, "(\n");
    if (length > RAW_DELIMITER_LIMIT || quote[1 + length] != '(')
        return skip_quoted(quote);
    g_autofree char *closer = g_strdup_printf(")%.*s\"", (int)length, quote + 1);
    return after(quote + 1 + length, closer);
}

static bool is_word_character(char c)
{
    return g_ascii_isalnum(c) || c == '_' || c == '$' || (c & 0x80);
}

static Lexeme read_token(const char *start)
{
    if (*start == '"' || *start == '\'')
        return (Lexeme){LEXEME_LITERAL, start, skip_quoted(start)};
    const char *at = start;
    while (is_word_character(*at) || (*at == '\'' && g_ascii_isdigit(*start)))
        at++;
    if (at == start)
        return (Lexeme){LEXEME_PUNCTUATOR, start, start + 1};
    if (*at == '"' && at[-1] == 'R' && at - start <= 3)
        return (Lexeme){LEXEME_LITERAL, start, skip_raw_string(at)};
    return (Lexeme){LEXEME_WORD, start, at};
}

bool lexer_next(const char **cursor, Lexeme *lexeme)
{
    const char *at = skip_blanks(*cursor);
    while (*at == '\n')
        at = skip_blanks(at + 1);
    if (!*at)
        return false;
    *lexeme = read_token(at);
    if (*at == '#') {
        while (*at && *at != '\n')
            at = skip_blanks(read_token(at).end);
        *lexeme = (Lexeme){LEXEME_DIRECTIVE, lexeme->start, at};
    }
    *cursor = lexeme->end;
    return true;
}

bool lexeme_is(const Lexeme *lexeme, const char *text)
{
    size_t length = (size_t)(lexeme->end - lexeme->start);
    return strlen(text) == length && memcmp(lexeme->start, text, length) == 0;
}

char *lexeme_text(const Lexeme *lexeme)
{
    return g_strndup(lexeme->start, (size_t)(lexeme->end - lexeme->start));
}

const char *lexeme_directive(const Lexeme *lexeme, const char *name)
{
    if (lexeme->kind != LEXEME_DIRECTIVE)
        return nullptr;
    const char *at = skip_blanks(lexeme->start + 1);
    size_t length = strlen(name);
    if (strncmp(at, name, length) != 0 || is_word_character(at[length]))
        return nullptr;
    return skip_blanks(at + length);
}

bool lexeme_opens_conditional(const Lexeme *line)
{
    return lexeme_directive(line, "if") || lexeme_directive(line, "ifdef") ||
           lexeme_directive(line, "ifndef");
}

bool lexeme_starts_branch(const Lexeme *line)
{
    return lexeme_directive(line, "else") || lexeme_directive(line, "elif") ||
           lexeme_directive(line, "elifdef") || lexeme_directive(line, "elifndef");
}
