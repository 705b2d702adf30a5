/* Finding host code by its tokens, one declaration at namespace scope at a time. Device code stays
 * and host functions go. A type, variable or prototype could be either's, so it stays only if
 * something that stays names it. */
#include "toolchains/host_code.h"

#include <string.h>

#include "toolchains/lexer.h"
#include "toolchains/source.h"

/* Headers that define nothing that device code could use or test. These are glob patterns. */
// clang-format off
static const char *const host_headers[] = {
    "algorithm", "chrono", "condition_variable", "ctime", "deque", "exception", "filesystem",
    "fstream", "functional", "future", "iomanip", "iostream", "istream", "iterator", "list", "map",
    "memory", "mutex", "numeric", "ostream", "queue", "random", "regex", "set", "sstream", "stack",
    "stdexcept", "string", "thread", "unordered_map", "unordered_set", "vector",
    "cstdarg", "dirent.h", "dlfcn.h", "fcntl.h", "getopt.h", "malloc.h", "memory.h", "mpi.h",
    "omp.h", "pthread.h", "signal.h", "stdarg.h", "strings.h", "sys/mman.h", "sys/resource.h",
    "sys/stat.h", "sys/time.h", "time.h", "unistd.h",
    "cublas*.h", "cuda_gl_interop.h", "cuda_profiler_api.h", "cudnn*.h", "cufft.h", "curand.h",
    "cusolver*.h", "cusparse*.h", "nccl.h", "nvml.h", "nvrtc.h", "nvToolsExt*.h", "nvtx3/*",
    "thrust/copy.h", "thrust/device_vector.h",
    "thrust/host_vector.h", "thrust/reduce.h", "thrust/scan.h", "thrust/sort.h",
    "GL/*", "GLFW/*", "Python.h", "fmt/*", "opencv2/*", "pybind11/*", nullptr,
};

/* Headers that device code may use, but not without a word that fits the second pattern. It is
 * taken to need no other part of the C++ library. */
static const char *const library_headers[][2] = {
    {"ATen/*", "at"}, {"c10/*", "c10"}, {"c10/*", "C10_*"}, {"torch/*", "torch"},
    {"cooperative_groups*", "cooperative_groups"}, {"cub/*", "cub"}, {"curand_kernel.h", "curand*"},
    {"cute/*", "cute"}, {"cutlass/*", "cutlass"}, {"thrust/*", "thrust"},
    {"atomic", "atomic"}, {"bitset", "bitset"}, {"complex", "complex"}, {"optional", "optional"},
    {"string_view", "string_view"}, {"sys/types.h", "*ssize_t"}, {"tuple", "*tuple*"},
    {"variant", "variant"}, {"array", "array"}, {"bit", "bit_*"}, {"new", "new"},
    {"initializer_list", "initializer_list"}, {"cassert", "*"}, {"cmath", "*"}, {"cstd*", "*"},
    {"cstring", "*"},
};
// clang-format on

/* Names in std that only the host can use. */
static const char *const host_names[] = {
    "cerr",     "chrono",  "cin",    "cout",       "endl",          "ifstream", "map",   "mt19937",
    "ofstream", "ostream", "string", "unique_ptr", "unordered_map", "vector",   nullptr,
};

/* A declaration that may go, or a macro's definition. */
typedef struct {
    const char *start, *end;
    bool is_macro;
    bool is_kept;
} Piece;

typedef struct {
    const char *text;
    char *copy;
    Keep scope;
    GHashTable *macros;  /* those whose definitions may make a declaration device code */
    GHashTable *defined; /* those that may stand for a declaration that is needed */
    GHashTable *host_functions;
    GArray *includes;      /* Lexeme: the #include directives */
    GArray *pieces;        /* Piece */
    GHashTable *declarers; /* a name to a GArray of indices in `pieces` */
    GArray *unread;        /* indices of kept pieces whose words are still to be followed */
    GArray *branches;      /* for each open conditional, `depth` at its start */
    int depth;             /* open braces */
    guint skipped_from;    /* if not 0, the length of `branches` where skipping began */
    GHashTable *words;     /* those of the kept pieces */
} Scanner;

typedef struct {
    const char *start;
    Lexeme previous[3];   /* the latest first */
    Lexeme template_name; /* the word before the latest outermost "<" */
    int parentheses;
    int angles;
    bool has_parameters;
    bool is_not_function; /* a class, or something with an initialiser */
    bool is_scope;        /* a namespace */
    bool is_enum;
    bool is_instantiation; /* an explicit one */
    bool is_past_name;     /* in an initialiser or a list of base classes */
    bool may_be_device;
    bool is_in_device_memory;
    bool has_odd_name; /* what comes just before the parameters looks like an attribute */
    bool is_opaque;    /* it may declare more than `names` */
    bool uses_host_type;
    GPtrArray *names;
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

static void keep(Scanner *scanner, guint index)
{
    Piece *piece = &g_array_index(scanner->pieces, Piece, index);
    if (!piece->is_kept)
        g_array_append_val(scanner->unread, index);
    piece->is_kept = true;
}

static guint add_piece(Scanner *scanner, const char *start, const char *end, bool is_macro)
{
    g_array_append_vals(scanner->pieces, &(Piece){start, end, is_macro, false}, 1);
    return scanner->pieces->len - 1;
}

static void add_declarer(Scanner *scanner, const char *name, guint index)
{
    GArray *declarers = g_hash_table_lookup(scanner->declarers, name);
    if (!declarers) {
        declarers = g_array_new(FALSE, FALSE, sizeof(guint));
        g_hash_table_insert(scanner->declarers, g_strdup(name), declarers);
    }
    g_array_append_val(declarers, index);
}

static bool has_word(GHashTable *set, const Lexeme *word)
{
    g_autofree char *name = lexeme_text(word);
    return name && g_hash_table_contains(set, name);
}

static void note_macro(Scanner *scanner, const char *definition, const char *end)
{
    Lexeme name;
    if (!lexer_next(&definition, &name))
        return;
    g_autofree char *text = lexeme_text(&name);
    add_declarer(scanner, text, add_piece(scanner, definition, end, true));
    bool declares_nothing = lexeme_is(&name, "static_assert");
    for (Lexeme word, previous = name; lexer_next(&definition, &word) && word.start < end;
         previous = word) {
        if (may_mark_device(scanner, &word))
            g_hash_table_add(scanner->macros, lexeme_text(&name));
        declares_nothing |= lexeme_is(&previous, "template") && lexeme_is(&word, "void");
    }
    if (scanner->scope == KEEP_DEVICE_CODE || !declares_nothing)
        g_hash_table_add(scanner->defined, g_steal_pointer(&text));
}

static void note_directive(Scanner *scanner, const Lexeme *line)
{
    const char *argument = lexeme_directive(line, "include");
    if (argument && (*argument == '<' || *argument == '"'))
        g_array_append_val(scanner->includes, *line);
    else if ((argument = lexeme_directive(line, "define")))
        note_macro(scanner, argument, line->end);
}

/* Branches that each open a brace are one brace to the compiler, so only the first is read. */
static void note_conditional(Scanner *scanner, const Lexeme *line)
{
    GArray *branches = scanner->branches;
    if (lexeme_opens_conditional(line)) {
        g_array_append_val(branches, scanner->depth);
    } else if (branches->len && lexeme_directive(line, "endif")) {
        if (scanner->skipped_from == branches->len)
            scanner->skipped_from = 0;
        g_array_set_size(branches, branches->len - 1);
    } else if (branches->len && !scanner->skipped_from && lexeme_starts_branch(line) &&
               scanner->depth != g_array_index(branches, int, branches->len - 1)) {
        scanner->skipped_from = branches->len;
    }
}

static bool next_code(Scanner *scanner, const char **cursor, Lexeme *lexeme)
{
    while (lexer_next(cursor, lexeme)) {
        if (lexeme->kind == LEXEME_DIRECTIVE) {
            note_directive(scanner, lexeme);
            note_conditional(scanner, lexeme);
        } else if (!scanner->skipped_from) {
            scanner->depth += lexeme_is(lexeme, "{") - lexeme_is(lexeme, "}");
            return true;
        }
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
                                                "cudaDeviceProp", "cublasHandle_t", "FILE",
                                                nullptr};
    Lexeme *previous = declaration->previous;
    declaration->uses_host_type |=
        is_one_of(lexeme, runtime_types) ||
        (previous[2].start && lexeme_is(&previous[2], "std") && is_one_of(lexeme, host_names));
    declaration->may_be_device |= is_device_keyword(lexeme);
    memmove(previous + 1, previous, 2 * sizeof *previous);
    previous[0] = *lexeme;
}

/* A declarator's name is the word before what ends it, or that in "(*name)". */
static void note_name(const Scanner *scanner, Declaration *declaration, const Lexeme *lexeme)
{
    static const char *const enders[] = {";", ",", "=", "[", "(", "{", "final", nullptr};
    const Lexeme *previous = declaration->previous;
    bool is_outermost = declaration->parentheses <= 0 && !declaration->angles;
    bool is_colon = lexeme_is(lexeme, ":") && lexeme->start[1] != ':' && !lexeme_is(previous, ":");
    bool ends_name = is_outermost ? is_colon || is_one_of(lexeme, enders) ||
                                        (declaration->is_instantiation && lexeme_is(lexeme, "<"))
                                  : lexeme_is(lexeme, ")") && lexeme_is(&previous[1], "*") &&
                                        lexeme_is(&previous[2], "(");
    if (ends_name && !declaration->is_past_name && previous->start &&
        previous->kind == LEXEME_WORD) {
        g_ptr_array_add(declaration->names, lexeme_text(previous));
        declaration->is_opaque |=
            has_word(scanner->defined, previous) ||
            (scanner->scope == KEEP_DEVICE_CODE && lexeme_is(previous, "static_assert"));
    } else if (ends_name && !declaration->names->len && lexeme_is(previous, ">") &&
               has_word(scanner->declarers, &declaration->template_name)) {
        /* A specialisation goes with its template, if that is not a library's. */
        g_ptr_array_add(declaration->names, lexeme_text(&declaration->template_name));
    }
    if (is_outermost && lexeme_is(lexeme, "<") && !declaration->is_past_name)
        declaration->template_name = *previous;
    if (is_outermost && (is_colon || lexeme_is(lexeme, "=")))
        declaration->is_past_name = true;
    else if (is_outermost && (lexeme_is(lexeme, ",") || lexeme_is(lexeme, "{")))
        declaration->is_past_name = false;
    declaration->is_instantiation |= previous->start == declaration->start &&
                                     lexeme_is(previous, "template") && !lexeme_is(lexeme, "<");
}

/* In "int _helper(", the word is more likely a name than an attribute. */
static void note_marks(const Scanner *scanner, Declaration *declaration, const Lexeme *word)
{
    if (!may_mark_device(scanner, word))
        return;
    bool may_be_name =
        *word->end == '(' && word->start != declaration->start && !has_word(scanner->defined, word);
    declaration->has_odd_name |= may_be_name;
    declaration->may_be_device |= !may_be_name;
}

/* What comes before the parameters, outside template brackets, tells a function from the rest. */
static void read_head(const Scanner *scanner, Declaration *declaration, const Lexeme *lexeme)
{
    static const char *const type_keywords[] = {"struct", "class", "union", "enum", nullptr};
    bool is_first_part = !declaration->has_parameters;
    if (is_first_part && lexeme_is(lexeme, "operator"))
        declaration->has_parameters = true;
    if (is_first_part && !declaration->angles) {
        note_marks(scanner, declaration, lexeme);
        declaration->is_enum |= lexeme_is(lexeme, "enum");
        declaration->is_not_function |= is_one_of(lexeme, type_keywords) || lexeme_is(lexeme, "=");
        declaration->is_scope |= lexeme_is(lexeme, "namespace");
        declaration->has_parameters |= lexeme_is(lexeme, "(");
        declaration->is_in_device_memory |= is_device_keyword(lexeme);
    }
    declaration->may_be_device |= declaration->has_odd_name && !declaration->parentheses &&
                                  lexeme->kind == LEXEME_WORD && has_word(scanner->macros, lexeme);
    if (is_first_part && !declaration->parentheses)
        declaration->angles +=
            lexeme_is(lexeme, "<") - (declaration->angles && lexeme_is(lexeme, ">"));
    declaration->parentheses += lexeme_is(lexeme, "(") - lexeme_is(lexeme, ")");
}

/* A member of a class, which goes if it is marked for the host alone. */
typedef struct {
    const char *start;
    bool is_for_host, is_for_device;
} Member;

/* `depth` is that after the lexeme, and 1 directly within the class. */
static void read_member(Scanner *scanner, Member *member, const Lexeme *lexeme, int depth)
{
    member->start = member->start ?: lexeme->start;
    member->is_for_host |= depth == 1 && lexeme_is(lexeme, "__host__");
    member->is_for_device |=
        depth == 1 && (is_device_keyword(lexeme) || has_word(scanner->macros, lexeme));
    bool is_label = lexeme_is(lexeme, ":") && member->start[0] == 'p' && !member->is_for_host;
    /* In "A() : b{1} {}", the first closing brace does not end the member. */
    const char *after = lexeme->end;
    Lexeme next = {};
    bool is_closed =
        lexeme_is(lexeme, "}") && lexer_next(&after, &next) && !strchr("{,)", *next.start);
    if (depth != 1 || !(is_label || is_closed || lexeme_is(lexeme, ";")))
        return;
    if (member->is_for_host && !member->is_for_device && scanner->scope == KEEP_ENTRIES)
        remove_declaration(scanner, member->start, lexeme->end);
    *member = (Member){};
}

/* Reads up to the brace that closes the one just read; false if there is none. */
static bool read_braces(Scanner *scanner, Declaration *declaration, const char **cursor,
                        bool is_body)
{
    Lexeme lexeme;
    Member member = {};
    for (int depth = 1; depth;) {
        if (!next_code(scanner, cursor, &lexeme))
            return false;
        depth += lexeme_is(&lexeme, "{") - lexeme_is(&lexeme, "}");
        if (is_body)
            continue;
        read_member(scanner, &member, &lexeme, depth);
        note_types(declaration, &lexeme);
        declaration->may_be_device |= has_word(scanner->macros, &lexeme);
        if (declaration->is_enum && lexeme.kind == LEXEME_WORD)
            g_ptr_array_add(declaration->names, lexeme_text(&lexeme));
    }
    return true;
}

static bool instantiates_host_function(const Scanner *scanner, const Declaration *declaration)
{
    for (guint i = 0; declaration->is_instantiation && i < declaration->names->len; i++) {
        if (g_hash_table_contains(scanner->host_functions, declaration->names->pdata[i]))
            return true;
    }
    return false;
}

static void file_declaration(Scanner *scanner, const Declaration *declaration, const char *end,
                             bool is_function)
{
    const GPtrArray *names = declaration->names;
    bool is_host = is_function ? !declaration->has_odd_name
                               : declaration->uses_host_type ||
                                     instantiates_host_function(scanner, declaration);
    if (is_host && !declaration->may_be_device) {
        for (guint i = 0; is_function && i < names->len; i++)
            g_hash_table_add(scanner->host_functions, g_strdup(names->pdata[i]));
        remove_declaration(scanner, declaration->start, end);
        return;
    }
    guint index = add_piece(scanner, declaration->start, end, false);
    for (guint i = 0; i < names->len; i++)
        add_declarer(scanner, names->pdata[i], index);
    /* The manifest may set a variable that its entry does not read. */
    bool is_variable = declaration->is_in_device_memory && !declaration->has_parameters;
    bool is_root = scanner->scope == KEEP_DEVICE_CODE ? declaration->may_be_device : is_variable;
    if (is_root || declaration->is_opaque || declaration->is_scope || !names->len)
        keep(scanner, index);
}

static void scan(Scanner *scanner)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    Declaration declaration = {.names = names};
    const char *cursor = scanner->text;
    for (Lexeme lexeme; next_code(scanner, &cursor, &lexeme);) {
        declaration.start = declaration.start ?: lexeme.start;
        note_name(scanner, &declaration, &lexeme);
        bool is_outermost = declaration.parentheses <= 0;
        bool opens = is_outermost && lexeme_is(&lexeme, "{");
        bool is_linkage = declaration.previous[0].kind == LEXEME_LITERAL;
        if (opens && !declaration.is_scope && !is_linkage) {
            bool is_function = declaration.has_parameters && !declaration.is_not_function;
            if (!read_braces(scanner, &declaration, &cursor, is_function))
                break;
            if (!is_function)
                continue;
            file_declaration(scanner, &declaration, cursor, true);
        } else if (is_outermost && lexeme_is(&lexeme, ";")) {
            file_declaration(scanner, &declaration, cursor, false);
        } else if (!opens && !(is_outermost && lexeme_is(&lexeme, "}"))) {
            read_head(scanner, &declaration, &lexeme);
            note_types(&declaration, &lexeme);
            continue;
        } else {
            keep(scanner, add_piece(scanner, declaration.start, cursor, false));
        }
        g_ptr_array_set_size(names, 0);
        declaration = (Declaration){.names = names};
    }
    if (declaration.start)
        keep(scanner, add_piece(scanner, declaration.start, cursor, false));
}

/* Keeps all that the kept pieces name. */
static void follow_names(Scanner *scanner)
{
    for (guint i = 0; i < scanner->unread->len; i++) {
        Piece piece =
            g_array_index(scanner->pieces, Piece, g_array_index(scanner->unread, guint, i));
        for (Lexeme word; lexer_next(&piece.start, &word) && word.start < piece.end;) {
            /* In a macro, # and ## make the rest of the line look like a directive. */
            if (piece.is_macro && word.kind == LEXEME_DIRECTIVE)
                piece.start = word.start + 1;
            bool is_removed = !piece.is_macro && scanner->copy[word.start - scanner->text] == ' ';
            if (word.kind != LEXEME_WORD || is_removed)
                continue;
            char *name = lexeme_text(&word);
            g_hash_table_add(scanner->words, name);
            const GArray *declarers = g_hash_table_lookup(scanner->declarers, name);
            for (guint d = 0; declarers && d < declarers->len; d++)
                keep(scanner, g_array_index(declarers, guint, d));
            g_hash_table_remove(scanner->declarers, name);
        }
    }
}

static gboolean fits(void *word, void *, void *pattern)
{
    return g_pattern_match_simple(pattern, word);
}

static bool is_named(const Scanner *scanner, const char *pattern)
{
    return g_hash_table_find(scanner->words, fits, (char *)pattern);
}

static bool is_needless(const Scanner *scanner, const Lexeme *line)
{
    const char *argument = lexeme_directive(line, "include") + 1;
    g_autofree char *header = g_strndup(argument, strcspn(argument, ">\"\n"));
    for (const char *const *pattern = host_headers; *pattern; pattern++) {
        if (g_pattern_match_simple(*pattern, header))
            return true;
    }
    bool is_library = scanner->scope == KEEP_ENTRIES && !strpbrk(header, "./");
    for (size_t i = 0; scanner->scope == KEEP_ENTRIES && i < G_N_ELEMENTS(library_headers); i++) {
        if (!g_pattern_match_simple(library_headers[i][0], header))
            continue;
        if (is_named(scanner, library_headers[i][1]))
            return false;
        is_library = true;
    }
    return is_library;
}

/* Programs count on cuBLAS's headers to bring in the 16-bit float types. */
static void remove_include(Scanner *scanner, const Lexeme *line)
{
    static const char halves[] = "#include<cuda_bf16.h>";
    size_t length = (size_t)(line->end - line->start);
    blank(scanner, line->start, line->end);
    if (length >= strlen(halves) && g_strstr_len(line->start, (gssize)length, "cublas") &&
        (is_named(scanner, "*half*") || is_named(scanner, "*bfloat16*")))
        memcpy(scanner->copy + (line->start - scanner->text), halves, sizeof halves - 1);
}

GBytes *host_code_remove(GBytes *text, const GPtrArray *defines, const GPtrArray *entries,
                         Keep scope)
{
    size_t size = 0;
    const char *data = g_bytes_get_data(text, &size);
    g_autoptr(GHashTable) macros = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr);
    g_autoptr(GHashTable) defined = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr);
    g_autoptr(GHashTable) hosts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr);
    g_autoptr(GHashTable) declarers =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_array_unref);
    g_autoptr(GArray) includes = g_array_new(FALSE, FALSE, sizeof(Lexeme));
    g_autoptr(GArray) pieces = g_array_new(FALSE, FALSE, sizeof(Piece));
    g_autoptr(GArray) unread = g_array_new(FALSE, FALSE, sizeof(guint));
    g_autoptr(GHashTable) words = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr);
    g_autoptr(GArray) branches = g_array_new(FALSE, FALSE, sizeof(int));
    Scanner scanner = {data,      g_memdup2(data, size + 1),
                       scope,     macros,
                       defined,   hosts,
                       includes,  pieces,
                       declarers, unread,
                       branches,  0,
                       0,         words};
    for (unsigned i = 0; i < defines->len; i++) {
        const char *define = defines->pdata[i];
        note_macro(&scanner, define, define + strlen(define));
    }
    for (unsigned i = 0; i < entries->len; i++) {
        const char *entry = entries->pdata[i];
        keep(&scanner, add_piece(&scanner, entry, entry + strlen(entry), true));
    }
    scan(&scanner);
    follow_names(&scanner);
    for (guint i = 0; i < pieces->len; i++) {
        const Piece *piece = &g_array_index(pieces, Piece, i);
        if (!piece->is_kept && !piece->is_macro)
            remove_declaration(&scanner, piece->start, piece->end);
    }
    for (unsigned i = 0; i < includes->len; i++) {
        const Lexeme *line = &g_array_index(includes, Lexeme, i);
        if (is_needless(&scanner, line))
            remove_include(&scanner, line);
    }
    return g_bytes_new_take(scanner.copy, size);
}
