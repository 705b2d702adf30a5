/* PTX ISA 4.1 to 4.5: comments, identifiers and constants. The text need not end in a NUL. */
#include "reference/ptx/lexer.h"

#include <stdckdint.h>
#include <string.h>

#include "support/error.h"

enum {
    QUOTE_LIMIT_BYTES = 40
};

static char peek(const Lexer *lexer, size_t ahead)
{
    return (size_t)(lexer->end - lexer->next) > ahead ? lexer->next[ahead] : '\0';
}

static PtxPosition here(const Lexer *lexer)
{
    return (PtxPosition){lexer->line, (uint32_t)(lexer->next - lexer->line_start) + 1};
}

void lexer_fail(Lexer *lexer, PtxPosition position, const char *format, ...)
{
    if (!lexer->error) {
        va_list arguments;
        va_start(arguments, format);
        g_autofree char *message = g_strdup_vprintf(format, arguments);
        va_end(arguments);
        error_set(&lexer->error, DK_ERROR_INPUT, "%s:%u:%u: %s", lexer->module->file_name,
                  position.line, position.column, message);
    }
    lexer->next = lexer->end;
    lexer->token = (Token){.kind = TOKEN_END, .text = "", .position = position};
}

void lexer_expected(Lexer *lexer, const char *what)
{
    Token token = lexer->token;
    if (token.kind == TOKEN_END) {
        lexer_fail(lexer, token.position, "expected %s, found the end of the file", what);
        return;
    }
    g_autofree char *found =
        g_utf8_make_valid(token.text, (gssize)MIN(token.length, QUOTE_LIMIT_BYTES));
    lexer_fail(lexer, token.position, "expected %s, found '%s'", what, found);
}

static void skip_character(Lexer *lexer)
{
    if (*lexer->next++ == '\n') {
        lexer->line++;
        lexer->line_start = lexer->next;
    }
}

static void skip_block_comment(Lexer *lexer)
{
    PtxPosition start = here(lexer);
    lexer->next += 2;
    while (lexer->next < lexer->end && !(peek(lexer, 0) == '*' && peek(lexer, 1) == '/'))
        skip_character(lexer);
    if (lexer->next == lexer->end)
        lexer_fail(lexer, start, "expected '*/' to end this comment, found the end of the file");
    else
        lexer->next += 2;
}

static void skip_blanks(Lexer *lexer)
{
    while (lexer->next < lexer->end) {
        char c = *lexer->next;
        if (g_ascii_isspace(c)) {
            skip_character(lexer);
        } else if (c == '/' && peek(lexer, 1) == '/') {
            const char *newline = memchr(lexer->next, '\n', (size_t)(lexer->end - lexer->next));
            lexer->next = newline ? newline : lexer->end;
        } else if (c == '/' && peek(lexer, 1) == '*') {
            skip_block_comment(lexer);
        } else {
            break;
        }
    }
}

static bool is_word_character(char c)
{
    return g_ascii_isalnum(c) || c == '_' || c == '$';
}

static void scan_word(Lexer *lexer, bool with_dots)
{
    for (lexer->next++;;) {
        char c = peek(lexer, 0);
        if (is_word_character(c) || (with_dots && c == '.' && is_word_character(peek(lexer, 1))))
            lexer->next++;
        else if (c == ':' && peek(lexer, 1) == ':')
            lexer->next += 2;
        else
            break;
    }
}

static bool read_digits(const char *text, size_t length, unsigned base, uint64_t *value)
{
    *value = 0;
    for (size_t i = 0; i < length; i++) {
        int digit = g_ascii_xdigit_value(text[i]);
        if (digit < 0 || (unsigned)digit >= base || ckd_mul(value, *value, base) ||
            ckd_add(value, *value, (unsigned)digit))
            return false;
    }
    return length > 0;
}

static bool read_decimal_float(Token *token)
{
    g_autofree char *text = g_strndup(token->text, token->length);
    char *end;
    double number = g_ascii_strtod(text, &end);
    memcpy(&token->bits, &number, sizeof number);
    token->kind = TOKEN_F64;
    return !*end;
}

static bool read_number(Token *token)
{
    const char *text = token->text;
    size_t length = token->length;
    char prefix = length > 2 && text[0] == '0' ? g_ascii_tolower(text[1]) : '\0';
    if (prefix == 'f' || prefix == 'd') {
        token->kind = prefix == 'f' ? TOKEN_F32 : TOKEN_F64;
        return length == (prefix == 'f' ? 10 : 18) &&
               read_digits(text + 2, length - 2, 16, &token->bits);
    }
    if (prefix != 'x' &&
        (memchr(text, '.', length) || memchr(text, 'e', length) || memchr(text, 'E', length)))
        return read_decimal_float(token);

    token->kind = TOKEN_INTEGER;
    token->is_unsigned = text[length - 1] == 'U';
    length -= token->is_unsigned;
    bool valid = prefix == 'x' || prefix == 'b'
                     ? read_digits(text + 2, length - 2, prefix == 'x' ? 16 : 2, &token->bits)
                     : read_digits(text, length, text[0] == '0' ? 8 : 10, &token->bits);
    token->is_unsigned |= token->bits > INT64_MAX;
    return valid;
}

static void scan_number(Lexer *lexer)
{
    bool decimal = true;
    for (char previous = '\0', c;; previous = c, lexer->next++) {
        c = peek(lexer, 0);
        bool is_exponent_sign =
            decimal && g_ascii_tolower(previous) == 'e' && (c == '+' || c == '-');
        bool is_point = c == '.' && decimal && !g_ascii_isalpha(peek(lexer, 1));
        if (!g_ascii_isalnum(c) && !is_point && !is_exponent_sign)
            break;
        decimal &= !g_ascii_isalpha(c) || g_ascii_tolower(c) == 'e';
    }
    lexer->token.length = (size_t)(lexer->next - lexer->token.text);
    if (!read_number(&lexer->token))
        lexer_expected(lexer, "a number of at most 64 bits");
}

static void scan_string(Lexer *lexer)
{
    lexer->next++;
    for (char c; (c = peek(lexer, 0)) && c != '"' && c != '\n';)
        lexer->next += c == '\\' && peek(lexer, 1) && peek(lexer, 1) != '\n' ? 2 : 1;
    if (peek(lexer, 0) == '"')
        lexer->next++;
    else
        lexer_fail(lexer, lexer->token.position,
                   "expected '\"' to end this string, found the end of the line");
}

static void scan_punctuation(Lexer *lexer)
{
    char c = peek(lexer, 0), second = peek(lexer, 1);
    if (!g_ascii_ispunct(c)) {
        lexer_fail(lexer, here(lexer), "expected PTX text, found the byte 0x%02x", (guchar)c);
        return;
    }
    bool is_pair = (second == c && strchr("<>&|=", c)) || (second == '=' && strchr("<>!", c));
    lexer->next += is_pair ? 2 : 1;
}

void lexer_advance(Lexer *lexer)
{
    skip_blanks(lexer);
    if (lexer->error)
        return;
    Token *token = &lexer->token;
    *token = (Token){.text = lexer->next, .position = here(lexer)};
    if (lexer->next == lexer->end)
        return;

    char c = peek(lexer, 0), second = peek(lexer, 1);
    if (g_ascii_isdigit(c) || (c == '.' && g_ascii_isdigit(second))) {
        scan_number(lexer);
    } else if (is_word_character(c) || (c == '%' && is_word_character(second))) {
        token->kind = TOKEN_WORD;
        scan_word(lexer, true);
    } else if (c == '.' && is_word_character(second)) {
        token->kind = TOKEN_DIRECTIVE;
        scan_word(lexer, false);
    } else if (c == '"') {
        token->kind = TOKEN_STRING;
        scan_string(lexer);
    } else {
        token->kind = TOKEN_PUNCTUATION;
        scan_punctuation(lexer);
    }
    if (!lexer->error)
        token->length = (size_t)(lexer->next - token->text);
}

void lexer_init(Lexer *lexer, PtxModule *module, const char *text, size_t size_bytes)
{
    *lexer = (Lexer){.module = module, .next = text, .end = text + size_bytes, .line = 1};
    if (size_bytes >= 3 && memcmp(text, "\xef\xbb\xbf", 3) == 0)
        lexer->next += 3;
    /* Compilers count the terminator in the size of their output. */
    while (lexer->end > lexer->next && !lexer->end[-1])
        lexer->end--;
    lexer->line_start = lexer->next;
    lexer_advance(lexer);
}

bool lexer_at(const Lexer *lexer, const char *text)
{
    const Token *token = &lexer->token;
    return token->length > 0 && token->text[0] == text[0] &&
           strncmp(text, token->text, token->length) == 0 && !text[token->length];
}

bool lexer_accept(Lexer *lexer, const char *text)
{
    bool found = lexer_at(lexer, text);
    if (found)
        lexer_advance(lexer);
    return found;
}

void lexer_expect(Lexer *lexer, const char *text, const char *what)
{
    if (!lexer_accept(lexer, text))
        lexer_expected(lexer, what);
}

const char *lexer_word(Lexer *lexer, const char *what)
{
    if (lexer->token.kind != TOKEN_WORD)
        lexer_expected(lexer, what);
    const char *word = ptx_string(lexer->module, lexer->token.text, lexer->token.length);
    lexer_advance(lexer);
    return word;
}

uint32_t lexer_count(Lexer *lexer, const char *what)
{
    if (lexer->token.kind != TOKEN_INTEGER || lexer->token.bits > UINT32_MAX)
        lexer_expected(lexer, what);
    uint32_t count = (uint32_t)lexer->token.bits;
    lexer_advance(lexer);
    return count;
}

void lexer_descend(Lexer *lexer)
{
    if (++lexer->depth > PTX_NESTING_LIMIT)
        lexer_fail(lexer, lexer->token.position, "nested more than %d deep, which is the limit",
                   PTX_NESTING_LIMIT);
}
