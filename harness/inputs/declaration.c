/* Declarations, by matching brackets. */
#include "harness/inputs/declaration.h"

#include <string.h>

/* Each is followed by its arguments in parentheses. */
static const char *const attributes[] = {
    "__attribute__", "__launch_bounds__", "__cluster_dims__", "__maxnreg__", "__declspec", nullptr,
};

static const char *const qualifiers[] = {
    "const",  "volatile", "restrict", "__restrict", "__restrict__", "__grid_constant__", "register",
    "struct", "class",    "union",    "enum",       "typename",     "mutable",           nullptr,
};

static const char *const type_keywords[] = {
    "void",  "bool",   "char",   "short",    "int",   "long",
    "float", "double", "signed", "unsigned", nullptr,
};

static const struct {
    ValueType type;
    const char *names[10];
    const char *vector; /* followed by 1 to 4 */
} builtins[] = {
    {VALUE_I8, {"char", "signed char", "int8_t"}, "char"},
    {VALUE_U8, {"unsigned char", "uint8_t", "uchar", "bool"}, "uchar"},
    {VALUE_I16, {"short", "short int", "signed short", "int16_t"}, "short"},
    {VALUE_U16, {"unsigned short", "unsigned short int", "uint16_t", "ushort"}, "ushort"},
    {VALUE_I32, {"int", "signed", "signed int", "int32_t"}, "int"},
    {VALUE_U32, {"unsigned", "unsigned int", "uint32_t", "uint"}, "uint"},
    {VALUE_I64, {"long", "long int", "int64_t", "ptrdiff_t", "intptr_t", "ssize_t"}, "long"},
    {VALUE_I64, {"long long", "long long int", "signed long long"}, "longlong"},
    {VALUE_U64, {"unsigned long", "unsigned long int", "uint64_t", "size_t", "uintptr_t"}, "ulong"},
    {VALUE_U64, {"unsigned long long", "unsigned long long int", "ulong"}, "ulonglong"},
    {VALUE_F16, {"half", "_Float16"}, "half"},
    {VALUE_F16, {"__half"}, "__half"},
    {VALUE_BF16, {"nv_bfloat16"}, "nv_bfloat16"},
    {VALUE_BF16, {"__nv_bfloat16"}, "__nv_bfloat16"},
    {VALUE_F32, {"float"}, "float"},
    {VALUE_F64, {"double"}, "double"},
};

static const char *const builtin_synonyms[][2] = {
    {"dim3", "uint3"},
    {"cuComplex", "float2"},
    {"cuFloatComplex", "float2"},
    {"cuDoubleComplex", "double2"},
};

static bool is_one_of(const Lexeme *lexeme, const char *const *words)
{
    while (*words && !lexeme_is(lexeme, *words))
        words++;
    return *words != nullptr;
}

static bool is_punctuator(const Lexeme *lexeme, const char *characters)
{
    return lexeme->kind == LEXEME_PUNCTUATOR && strchr(characters, *lexeme->start);
}

GArray *tokens_read(const char *text)
{
    GArray *lexemes = g_array_sized_new(FALSE, FALSE, sizeof(Lexeme), 1);
    for (Lexeme next; lexer_next(&text, &next);) {
        if (is_one_of(&next, attributes)) {
            int depth = 0;
            while (lexer_next(&text, &next) &&
                   (depth += lexeme_is(&next, "(") - lexeme_is(&next, ")")) > 0)
                continue;
        } else if (next.kind != LEXEME_DIRECTIVE) {
            g_array_append_val(lexemes, next);
        }
    }
    return lexemes;
}

Tokens tokens_all(const GArray *lexemes)
{
    const Lexeme *first = &g_array_index(lexemes, Lexeme, 0);
    return (Tokens){first, first + lexemes->len};
}

const Lexeme *tokens_skip(const Lexeme *open, const Lexeme *end)
{
    if (!is_punctuator(open, "([{<"))
        return open + 1;
    bool is_angle = lexeme_is(open, "<");
    int brackets = 0, angles = 0;
    for (const Lexeme *at = open; at < end; at++) {
        brackets += is_punctuator(at, "([{") - is_punctuator(at, ")]}");
        if (is_angle && (brackets < 0 || lexeme_is(at, ";")))
            return open + 1;
        if (is_angle && brackets == 0)
            angles += lexeme_is(at, "<") - lexeme_is(at, ">");
        if (brackets == 0 && angles == 0)
            return at + 1;
    }
    return end;
}

GArray *tokens_split(Tokens list)
{
    GArray *parts = g_array_new(FALSE, FALSE, sizeof(Tokens));
    if (list.first == list.end || (list.first + 1 == list.end && lexeme_is(list.first, "void")))
        return parts;
    Tokens part = {list.first, list.first};
    while (part.end < list.end) {
        if (lexeme_is(part.end, ",")) {
            g_array_append_val(parts, part);
            part.first = part.end + 1;
        }
        part.end = tokens_skip(part.end, list.end);
    }
    return g_array_append_val(parts, part);
}

char *tokens_text(Tokens tokens)
{
    GString *text = g_string_new(nullptr);
    for (const Lexeme *at = tokens.first; at < tokens.end; at++) {
        if (at > tokens.first && at[-1].end != at->start)
            g_string_append_c(text, ' ');
        g_string_append_len(text, at->start, at->end - at->start);
    }
    return g_string_free(text, FALSE);
}

bool declaration_find_function(Tokens text, const char *name, Tokens *parameters)
{
    for (const Lexeme *at = text.first; at < text.end; at = tokens_skip(at, text.end)) {
        if (at == text.first || !lexeme_is(at, "(") || !lexeme_is(at - 1, name))
            continue;
        const Lexeme *after = tokens_skip(at, text.end);
        if (after < text.end && lexeme_is(after, "{")) {
            *parameters = (Tokens){at + 1, after - 1};
            return true;
        }
    }
    return false;
}

static char *spell_type(Tokens tokens)
{
    GString *type = g_string_new(nullptr);
    bool after_word = false;
    for (const Lexeme *at = tokens.first; at < tokens.end && !is_punctuator(at, "*&(");) {
        const Lexeme *next = tokens_skip(at, tokens.end);
        if (!is_one_of(at, qualifiers)) {
            g_autofree char *part = tokens_text((Tokens){at, next});
            g_string_append(type, after_word && at->kind == LEXEME_WORD ? " " : "");
            g_string_append(type, part);
            after_word = at->kind == LEXEME_WORD;
        }
        at = next;
    }
    return g_string_free(type, FALSE);
}

Declaration declaration_read(Tokens tokens)
{
    Declaration read = {.whole = {tokens.first, tokens.first}};
    while (read.whole.end < tokens.end && !is_punctuator(read.whole.end, "={"))
        read.whole.end = tokens_skip(read.whole.end, tokens.end);
    const Lexeme *end = read.whole.end, *at = tokens.first;
    bool has_type = false;
    for (; at < end && !is_punctuator(at, "[)");
         at = lexeme_is(at, "<") ? tokens_skip(at, end) : at + 1) {
        read.is_const |= read.stars == 0 && lexeme_is(at, "const");
        read.stars += lexeme_is(at, "*");
        if (is_one_of(at, qualifiers))
            continue;
        bool is_scoped = at > tokens.first && lexeme_is(at - 1, ":");
        bool is_name =
            has_type && at->kind == LEXEME_WORD && !is_scoped && !is_one_of(at, type_keywords);
        read.name = is_name ? at : nullptr;
        has_type = true;
    }
    read.extents = (Tokens){at < end && lexeme_is(at, "[") ? at : end, end};
    read.type = spell_type((Tokens){tokens.first, read.name ? read.name : at});
    return read;
}

void declaration_clear(Declaration *declaration)
{
    g_free(declaration->type);
}

bool declaration_builtin_type(const char *name, ValueType *type, unsigned *lanes)
{
    name += g_str_has_prefix(name, "cuda::") ? strlen("cuda::") : 0;
    name += g_str_has_prefix(name, "std::") ? strlen("std::") : 0;
    for (size_t i = 0; i < G_N_ELEMENTS(builtin_synonyms); i++)
        name = g_str_equal(name, builtin_synonyms[i][0]) ? builtin_synonyms[i][1] : name;
    for (size_t i = 0; i < G_N_ELEMENTS(builtins); i++) {
        const char *vector = builtins[i].vector;
        const char *digit = g_str_has_prefix(name, vector) ? name + strlen(vector) : "";
        bool is_vector = *digit >= '1' && *digit <= '4' && !digit[1];
        if (is_vector || g_strv_contains(builtins[i].names, name)) {
            *type = builtins[i].type;
            *lanes = is_vector ? (unsigned)(*digit - '0') : 1;
            return true;
        }
    }
    return false;
}

static void kernel_clear(void *kernel)
{
    g_free(((KernelDeclaration *)kernel)->name);
}

/* `head` is all that stands before a function's body. */
static void add_kernel(GArray *kernels, const char *scope, Tokens head, Tokens body)
{
    KernelDeclaration kernel = {.body = body};
    const Lexeme *name = nullptr;
    bool is_global = false;
    for (const Lexeme *at = head.first, *next; at < head.end; at = next) {
        next = tokens_skip(at, head.end);
        is_global |= lexeme_is(at, "__global__");
        if (at == head.first || next < at + 2)
            continue;
        if (lexeme_is(at, "<") && lexeme_is(at - 1, "template"))
            kernel.template_parameters = (Tokens){at + 1, next - 1};
        if (lexeme_is(at, "(") && at[-1].kind == LEXEME_WORD && is_global) {
            name = at - 1;
            kernel.parameters = (Tokens){at + 1, next - 1};
        }
    }
    if (!name)
        return;
    g_autofree char *own_name = lexeme_text(name);
    kernel.name = g_strconcat(scope, own_name, nullptr);
    g_array_append_val(kernels, kernel);
}

/* If `head` opens a namespace or an extern "C" block, the scope within it; else null. */
static char *inner_scope(const char *scope, Tokens head)
{
    if (head.first < head.end && head.end[-1].kind == LEXEME_LITERAL)
        return g_strdup(scope);
    for (const Lexeme *at = head.first; at < head.end; at++) {
        if (!lexeme_is(at, "namespace"))
            continue;
        g_autofree char *name = tokens_text((Tokens){at + 1, head.end});
        return g_strconcat(scope, name, *name ? "::" : "", nullptr);
    }
    return nullptr;
}

static void find_kernels(GArray *kernels, Tokens text, const char *scope, unsigned depth_left)
{
    const Lexeme *start = text.first;
    for (const Lexeme *at = start, *next; at < text.end; at = next) {
        next = lexeme_is(at, "<") ? at + 1 : tokens_skip(at, text.end);
        if (lexeme_is(at, "{") && next > at + 1) {
            Tokens head = {start, at}, body = {at + 1, lexeme_is(next - 1, "}") ? next - 1 : next};
            g_autofree char *inner = inner_scope(scope, head);
            if (inner && depth_left)
                find_kernels(kernels, body, inner, depth_left - 1);
            else
                add_kernel(kernels, scope, head, body);
        }
        start = is_punctuator(at, "{;") ? next : start;
    }
}

GArray *declaration_find_kernels(Tokens text)
{
    GArray *kernels = g_array_new(FALSE, FALSE, sizeof(KernelDeclaration));
    g_array_set_clear_func(kernels, kernel_clear);
    find_kernels(kernels, text, "", 16);
    return kernels;
}
