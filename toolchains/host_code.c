/* Finding host code by its tokens, one declaration at namespace scope at a time. */
#include "toolchains/host_code.h"

#include <string.h>

#include "toolchains/lexer.h"
#include "toolchains/source.h"

/* Headers that define nothing that device code could use or test. */
// clang-format off
static const char *const host_headers[] = {
    "algorithm", "chrono", "ctime", "filesystem", "fstream", "functional", "iomanip", "iostream",
    "list", "map", "memory", "mutex", "numeric", "queue", "random", "set", "sstream", "stdexcept",
    "string", "thread", "unordered_map", "unordered_set", "vector",
    "fcntl.h", "getopt.h", "omp.h", "pthread.h", "sys/stat.h", "sys/time.h", "time.h", "unistd.h",
    "cublas_v2.h", "cuda_profiler_api.h", "thrust/copy.h", "thrust/device_vector.h",
    "thrust/host_vector.h", "thrust/reduce.h", "thrust/scan.h", "thrust/sort.h", nullptr,
};
// clang-format on

/* Names in std that only the host can use. */
static const char *const host_names[] = {
    "cerr",     "chrono",  "cin",    "cout",       "endl",          "ifstream", "map",   "mt19937",
    "ofstream", "ostream", "string", "unique_ptr", "unordered_map", "vector",   nullptr,
};

typedef struct {
    const char *text;
    char *copy;
    GHashTable *macros; /* those whose definitions may make a declaration device code */
    GArray *includes;   /* Lexeme: the directives for host headers */
} Scanner;

typedef struct {
    const char *start;
    Lexeme previous[3]; /* the latest first */
    int parentheses;
    int angles;
    bool has_parameters;
    bool is_not_function; /* a class, or something with an initialiser */
    bool is_scope;        /* a namespace */
    bool may_be_device;
    bool uses_host_type;
} Declaration;

static bool is_one_of(const Lexeme *lexeme, const char *const *words)
{
    for (; *words; words++) {
        if (lexeme_is(lexeme, *words))
            return true;
    }
    return false;
}

static bool is_device_keyword(const Lexeme *word)
{
    static const char *const keywords[] = {"__device__",  "__global__", "__constant__",
                                           "__managed__", "__shared__", nullptr};
    return is_one_of(word, keywords);
}

/* Keywords, and macros that are known to hold one or that come from headers unseen. */
static bool may_mark_device(const Scanner *scanner, const Lexeme *word)
{
    static const char *const neutral[] = {"__host__", "__inline__",   "__forceinline__",
                                          "__half",   "__restrict__", "__nv_bfloat16",
                                          nullptr};
    if (word->kind != LEXEME_WORD || is_one_of(word, neutral))
        return false;
    g_autofree char *name = lexeme_text(word);
    bool is_capitals = strchr(name, '_') && !strpbrk(name, G_CSET_a_2_z);
    return *name == '_' || is_capitals || g_str_has_prefix(name, "conste") ||
           g_hash_table_contains(scanner->macros, name);
}

static void note_macro(Scanner *scanner, const char *definition, const char *end)
{
    Lexeme name;
    if (!lexer_next(&definition, &name))
        return;
    for (Lexeme word; lexer_next(&definition, &word) && word.start < end;) {
        if (may_mark_device(scanner, &word))
            g_hash_table_add(scanner->macros, lexeme_text(&name));
    }
}

static void note_directive(Scanner *scanner, const Lexeme *line)
{
    const char *argument = lexeme_directive(line, "include");
    if (argument && *argument == '<') {
        g_autofree char *name = g_strndup(argument + 1, strcspn(argument + 1, ">\n"));
        if (g_strv_contains(host_headers, name))
            g_array_append_val(scanner->includes, *line);
    } else if ((argument = lexeme_directive(line, "define"))) {
        note_macro(scanner, argument, line->end);
    }
}

static bool next_code(Scanner *scanner, const char **cursor, Lexeme *lexeme)
{
    while (lexer_next(cursor, lexeme)) {
        if (lexeme->kind != LEXEME_DIRECTIVE)
            return true;
        note_directive(scanner, lexeme);
    }
    return false;
}

static void blank(Scanner *scanner, const char *start, const char *end)
{
    for (const char *at = start; at < end; at++) {
        if (*at != '\n')
            scanner->copy[at - scanner->text] = ' ';
    }
}

/* Directives stay, because their effect reaches past the declaration. Pragmas belong to it. */
static void remove_declaration(Scanner *scanner, const char *start, const char *end)
{
    for (Lexeme lexeme; start < end && lexer_next(&start, &lexeme);) {
        if (lexeme.kind != LEXEME_DIRECTIVE || lexeme_directive(&lexeme, "pragma"))
            blank(scanner, lexeme.start, lexeme.end);
    }
}

static void note_types(Declaration *declaration, const Lexeme *lexeme)
{
    static const char *const runtime_types[] = {"cudaError_t",    "cudaEvent_t",    "cudaStream_t",
                                                "cudaDeviceProp", "cublasHandle_t", nullptr};
    Lexeme *previous = declaration->previous;
    declaration->uses_host_type |=
        is_one_of(lexeme, runtime_types) ||
        (previous[2].start && lexeme_is(&previous[2], "std") && is_one_of(lexeme, host_names));
    declaration->may_be_device |= is_device_keyword(lexeme);
    memmove(previous + 1, previous, 2 * sizeof *previous);
    previous[0] = *lexeme;
}

/* What comes before the parameters, outside template brackets, tells a function from the rest. */
static void read_head(const Scanner *scanner, Declaration *declaration, const Lexeme *lexeme)
{
    static const char *const type_keywords[] = {"struct", "class", "union", "enum", nullptr};
    bool is_first_part = !declaration->has_parameters;
    if (is_first_part && lexeme_is(lexeme, "operator"))
        declaration->has_parameters = true;
    if (is_first_part && !declaration->angles) {
        declaration->may_be_device |= may_mark_device(scanner, lexeme);
        declaration->is_not_function |= is_one_of(lexeme, type_keywords) || lexeme_is(lexeme, "=");
        declaration->is_scope |= lexeme_is(lexeme, "namespace");
        declaration->has_parameters |= lexeme_is(lexeme, "(");
    }
    if (is_first_part && !declaration->parentheses)
        declaration->angles +=
            lexeme_is(lexeme, "<") - (declaration->angles && lexeme_is(lexeme, ">"));
    declaration->parentheses += lexeme_is(lexeme, "(") - lexeme_is(lexeme, ")");
}

/* Reads up to the brace that closes the one just read; false if there is none. */
static bool read_braces(Scanner *scanner, Declaration *declaration, const char **cursor,
                        bool is_body)
{
    Lexeme lexeme;
    for (int depth = 1; depth;) {
        if (!next_code(scanner, cursor, &lexeme))
            return false;
        depth += lexeme_is(&lexeme, "{") - lexeme_is(&lexeme, "}");
        if (is_body)
            continue;
        note_types(declaration, &lexeme);
        g_autofree char *word = lexeme_text(&lexeme);
        declaration->may_be_device |= g_hash_table_contains(scanner->macros, word);
    }
    return true;
}

static void scan(Scanner *scanner)
{
    Declaration declaration = {};
    const char *cursor = scanner->text;
    for (Lexeme lexeme; next_code(scanner, &cursor, &lexeme);) {
        declaration.start = declaration.start ?: lexeme.start;
        bool is_outermost = declaration.parentheses <= 0;
        bool opens = is_outermost && lexeme_is(&lexeme, "{");
        bool is_linkage = declaration.previous[0].kind == LEXEME_LITERAL;
        bool is_host = false;
        if (opens && !declaration.is_scope && !is_linkage) {
            bool is_function = declaration.has_parameters && !declaration.is_not_function;
            if (!read_braces(scanner, &declaration, &cursor, is_function))
                return;
            if (!is_function)
                continue;
            is_host = true;
        } else if (is_outermost && lexeme_is(&lexeme, ";")) {
            is_host = declaration.uses_host_type;
        } else if (!opens && !(is_outermost && lexeme_is(&lexeme, "}"))) {
            read_head(scanner, &declaration, &lexeme);
            note_types(&declaration, &lexeme);
            continue;
        }
        if (is_host && !declaration.may_be_device)
            remove_declaration(scanner, declaration.start, cursor);
        declaration = (Declaration){};
    }
}

GBytes *host_code_remove(GBytes *text, const GPtrArray *defines)
{
    size_t size = 0;
    const char *data = g_bytes_get_data(text, &size);
    g_autoptr(GHashTable) macros = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr);
    g_autoptr(GArray) includes = g_array_new(FALSE, FALSE, sizeof(Lexeme));
    Scanner scanner = {data, g_memdup2(data, size + 1), macros, includes};
    for (unsigned i = 0; i < defines->len; i++) {
        const char *define = defines->pdata[i];
        note_macro(&scanner, define, define + strlen(define));
    }
    scan(&scanner);
    for (unsigned i = 0; i < includes->len; i++) {
        const Lexeme *line = &g_array_index(includes, Lexeme, i);
        blank(&scanner, line->start, line->end);
    }
    return g_bytes_new_take(scanner.copy, size);
}
