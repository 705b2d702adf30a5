/* source_flatten: inlining the user's headers while leaving every conditional in place.
 *
 * A header must be inlined again in each branch that includes it, because only the compiler knows
 * which branch is taken. It is left out where an earlier copy is certain to have been read, which
 * keeps the result linear in the usual diamond of guarded headers. */
#include <string.h>

#include "support/error.h"
#include "support/files.h"
#include "toolchains/includes.h"
#include "toolchains/lexer.h"
#include "toolchains/source.h"

enum {
    NESTING_LIMIT = 200
};

typedef struct {
    const GPtrArray *folders;
    GString *out;
    GPtrArray *certain;  /* real paths of read-once headers that this branch has read */
    GArray *branches;    /* for each open conditional, the length of `certain` at its start */
    GPtrArray *open;     /* real paths of the headers being inlined */
    GHashTable *macros;  /* name to its one definition, or to "" if it has several */
    GPtrArray *numbered; /* real paths of the headers that have #pragma once */
} Flattener;

typedef struct {
    const char *path;
    const char *copied; /* the text before this has been dealt with */
    unsigned line;      /* of `copied` */
    bool guarded;       /* its first conditional is an include guard */
    bool shifted;       /* something was inlined, so a skipped branch skips #line marks too */
    unsigned depth;     /* open conditionals */
} File;

static bool inline_text(Flattener *flattener, const char *text, const char *path, GError **error);

static bool is_pragma_once(const Lexeme *line)
{
    const char *pragma = lexeme_directive(line, "pragma");
    return pragma && g_str_has_prefix(pragma, "once");
}

static bool has_pragma_once(const char *text)
{
    for (Lexeme lexeme; lexer_next(&text, &lexeme);) {
        if (is_pragma_once(&lexeme))
            return true;
    }
    return false;
}

/* X for "#ifndef X" and "#if !defined(X)"; else null. */
static char *tested_for_absence(const Lexeme *line)
{
    g_autofree char *text = lexeme_text(line);
    g_auto(GStrv) parts = g_regex_split_simple(
        "^#\\s*if(?:ndef\\s|\\s*!\\s*defined\\b)[\\s(]*(\\w+)[\\s)]*(?:/[/*].*)?$", text,
        G_REGEX_RAW, 0);
    return line->kind == LEXEME_DIRECTIVE && parts[0] && parts[1] ? g_strdup(parts[1]) : nullptr;
}

static bool has_include_guard(const char *text)
{
    Lexeme test;
    Lexeme lexeme;
    if (!lexer_next(&text, &test) || !lexer_next(&text, &lexeme))
        return false;
    g_autofree char *tested = tested_for_absence(&test);
    const char *definition = lexeme_directive(&lexeme, "define");
    Lexeme defined;
    if (!tested || !definition || !lexer_next(&definition, &defined) ||
        !lexeme_is(&defined, tested))
        return false;
    for (unsigned depth = 1; depth && lexer_next(&text, &lexeme);) {
        if (depth == 1 && lexeme_starts_branch(&lexeme))
            return false;
        depth += lexeme_opens_conditional(&lexeme);
        depth -= lexeme_directive(&lexeme, "endif") != nullptr;
    }
    return !lexer_next(&text, &lexeme);
}

/* Moves on to `end`, copying the text on the way unless `out` is null. */
static void advance(File *file, const char *end, GString *out)
{
    if (out)
        g_string_append_len(out, file->copied, end - file->copied);
    for (; file->copied < end; file->copied++)
        file->line += *file->copied == '\n';
}

/* Call at the end of a directive: restores the numbering for the line after it. */
static void mark_next_line(Flattener *flattener, File *file)
{
    g_string_append_c(flattener->out, '\n');
    if (*file->copied)
        advance(file, file->copied + 1, nullptr);
    includes_append_line_mark(flattener->out, file->line, file->path);
}

static bool holds(GPtrArray *paths, const char *path)
{
    return g_ptr_array_find_with_equal_func(paths, path, g_str_equal, nullptr);
}

/* In place of #pragma once. The macro has a number, so that the text holds no folder's name. */
static void open_guard(Flattener *flattener, const char *real)
{
    unsigned number = flattener->numbered->len;
    if (!g_ptr_array_find_with_equal_func(flattener->numbered, real, g_str_equal, &number))
        g_ptr_array_add(flattener->numbered, g_strdup(real));
    g_string_append_printf(flattener->out, "#ifndef DK_ONCE_%u\n#define DK_ONCE_%u\n", number,
                           number);
}

static bool inline_header(Flattener *flattener, const char *path, GError **error)
{
    g_autofree char *real = realpath(path, nullptr);
    g_autofree char *text = files_read_text(path, SOURCE_LIMIT_BYTES, error);
    if (!text)
        return false;
    bool once = has_pragma_once(text);
    if (!real || holds(flattener->certain, real))
        return true;
    /* It has no guard, and includes itself. That fails to compile only if the branch is taken. */
    if (holds(flattener->open, real)) {
        g_string_append(flattener->out, "#error a header that includes itself cannot be inlined");
        return true;
    }
    if (flattener->open->len >= NESTING_LIMIT || flattener->out->len > SOURCE_LIMIT_BYTES)
        return error_set(error, DK_ERROR_INPUT,
                         "%s: the headers nest more than %d deep, or come to more than %d MiB",
                         path, NESTING_LIMIT, SOURCE_LIMIT_BYTES >> 20);
    if (once || has_include_guard(text))
        g_ptr_array_add(flattener->certain, g_strdup(real));
    if (once)
        open_guard(flattener, real);
    includes_append_line_mark(flattener->out, 1, path);
    g_ptr_array_add(flattener->open, real);
    bool inlined = inline_text(flattener, text, path, error);
    g_ptr_array_set_size(flattener->open, (int)flattener->open->len - 1);
    g_string_append(flattener->out, once ? "\n\n#endif" : "\n");
    return inlined;
}

static void note_macro(Flattener *flattener, const char *text)
{
    size_t length = strcspn(text, " \t=(\n");
    char *name = g_strndup(text, length);
    const char *definition = text + length + strspn(text + length, " \t=");
    char *line = g_strndup(definition, strcspn(definition, "\n"));
    const char *earlier = g_hash_table_lookup(flattener->macros, name);
    if (earlier && strcmp(earlier, line) != 0)
        *line = '\0';
    g_hash_table_insert(flattener->macros, name, line);
}

static char *find_header(const Flattener *flattener, const File *file, const char *argument)
{
    g_autofree char *macro = g_strndup(argument, strcspn(argument, " \t\r\n/"));
    const char *definition = g_hash_table_lookup(flattener->macros, macro);
    return includes_resolve(definition ?: argument, file->path, flattener->folders);
}

/* The header will not be there to find, so a test that finds it now becomes "1". */
static void settle_has_include(Flattener *flattener, File *file, const Lexeme *line)
{
    const char *test = line->start;
    while ((test = g_strstr_len(test, line->end - test, "__has_include"))) {
        const char *argument = test + strlen("__has_include");
        const char *close = memchr(argument, ')', (size_t)(line->end - argument));
        g_autofree char *found = find_header(flattener, file, argument + strspn(argument, " \t("));
        if (found && close) {
            advance(file, test, flattener->out);
            g_string_append_c(flattener->out, '1');
            advance(file, close + 1, nullptr);
        }
        test = found && close ? close : argument;
    }
}

static void follow_conditional(Flattener *flattener, File *file, const Lexeme *line)
{
    bool closes = lexeme_directive(line, "endif");
    if (lexeme_opens_conditional(line)) {
        if (file->depth++ || !file->guarded)
            g_array_append_val(flattener->branches, flattener->certain->len);
    } else if ((closes || lexeme_starts_branch(line)) && file->depth) {
        GArray *branches = flattener->branches;
        if ((file->depth > 1 || !file->guarded) && branches->len) {
            unsigned length = g_array_index(branches, unsigned, branches->len - 1);
            g_ptr_array_set_size(flattener->certain, (int)length);
            g_array_set_size(branches, branches->len - closes);
        }
        file->depth -= closes;
        if (file->shifted) {
            advance(file, line->end, flattener->out);
            mark_next_line(flattener, file);
        }
    }
}

static bool follow_directive(Flattener *flattener, File *file, const Lexeme *line, GError **error)
{
    const char *argument = lexeme_directive(line, "include");
    g_autofree char *header = argument ? find_header(flattener, file, argument) : nullptr;
    if (header || is_pragma_once(line)) {
        advance(file, line->start, flattener->out);
        advance(file, line->end, nullptr);
        if (header && !inline_header(flattener, header, error))
            return false;
        file->shifted = true;
        mark_next_line(flattener, file);
    } else if ((argument = lexeme_directive(line, "define"))) {
        note_macro(flattener, argument);
    } else {
        settle_has_include(flattener, file, line);
        follow_conditional(flattener, file, line);
    }
    return true;
}

static bool inline_text(Flattener *flattener, const char *text, const char *path, GError **error)
{
    File file = {.path = path, .copied = text, .line = 1, .guarded = has_include_guard(text)};
    for (Lexeme lexeme; lexer_next(&text, &lexeme);) {
        if (lexeme.kind == LEXEME_DIRECTIVE && !follow_directive(flattener, &file, &lexeme, error))
            return false;
    }
    g_string_append(flattener->out, file.copied);
    return true;
}

/* Makefiles often name a toolkit's own folder with -I. Each front end brings its own. */
static GPtrArray *user_folders(const Source *source)
{
    GPtrArray *folders = g_ptr_array_new();
    for (unsigned i = 0; i < source->include_dirs->len; i++) {
        char *folder = source->include_dirs->pdata[i];
        g_autofree char *marker = g_build_filename(folder, "cuda_device_runtime_api.h", nullptr);
        if (!g_file_test(marker, G_FILE_TEST_EXISTS))
            g_ptr_array_add(folders, folder);
    }
    return folders;
}

Source *source_flatten(const Source *source, GError **error)
{
    if (source->language != LANGUAGE_CUDA)
        return source_with_text(source, g_bytes_ref(source->text));
    g_autoptr(GString) out = g_string_new("");
    g_autoptr(GPtrArray) certain = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GArray) branches = g_array_new(FALSE, FALSE, sizeof(unsigned));
    g_autoptr(GPtrArray) open = g_ptr_array_new();
    g_autoptr(GHashTable) macros = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_autoptr(GPtrArray) folders = user_folders(source);
    g_autoptr(GPtrArray) numbered = g_ptr_array_new_with_free_func(g_free);
    Flattener flattener = {folders, out, certain, branches, open, macros, numbered};
    for (unsigned i = 0; i < source->defines->len; i++)
        note_macro(&flattener, source->defines->pdata[i]);
    if (!inline_text(&flattener, g_bytes_get_data(source->text, nullptr), source->path, error))
        return nullptr;
    Source *flat = source_with_text(source, g_string_free_to_bytes(g_steal_pointer(&out)));
    g_ptr_array_set_size(flat->include_dirs, 0);
    return flat;
}
