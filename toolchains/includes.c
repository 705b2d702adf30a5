/* Following #include without a compiler, for cache keys. */
#include "toolchains/includes.h"

#include <string.h>

#include "support/files.h"
#include "toolchains/lexer.h"

typedef struct {
    const GPtrArray *folders;
    unsigned trusted_count;
    GPtrArray *files;    /* paths in the order found; also the queue */
    GHashTable *seen;    /* real paths */
    GHashTable *macros;  /* name to GPtrArray of its definitions */
    GPtrArray *by_macro; /* for each #include of a macro: the macro, then the includer */
    Hash hash;
    bool computed;
} Walk;

static char *existing_file(const char *folder, const char *name)
{
    g_autofree char *path =
        g_path_is_absolute(name) ? g_strdup(name) : g_build_filename(folder, name, nullptr);
    return g_file_test(path, G_FILE_TEST_IS_REGULAR) ? g_steal_pointer(&path) : nullptr;
}

static char *header_name(const char *argument)
{
    if (*argument != '"' && *argument != '<')
        return nullptr;
    return g_strndup(argument + 1, strcspn(argument + 1, *argument == '"' ? "\"\n" : ">\n"));
}

char *includes_resolve(const char *argument, const char *includer, const GPtrArray *folders)
{
    g_autofree char *name = header_name(argument);
    if (!name)
        return nullptr;
    g_autofree char *beside = g_path_get_dirname(includer);
    char *path = *argument == '"' ? existing_file(beside, name) : nullptr;
    for (unsigned i = 0; !path && i < folders->len; i++)
        path = existing_file(folders->pdata[i], name);
    return path;
}

void includes_append_line_mark(GString *text, unsigned line, const char *path)
{
    g_autofree char *name = g_path_get_basename(path);
    g_string_append_printf(text, "#line %u \"%s\"\n", line, g_strdelimit(name, "\"\\\r\n", '_'));
}

/* Takes `path`, which may be null. */
static void reach(Walk *walk, char *path)
{
    walk->hash = hash_add_text(walk->hash, path);
    char *real = path ? realpath(path, nullptr) : nullptr;
    if (real && g_hash_table_add(walk->seen, real))
        g_ptr_array_add(walk->files, path);
    else
        g_free(path);
}

static void reach_everywhere(Walk *walk, const char *argument)
{
    g_autofree char *name = header_name(argument);
    for (unsigned i = 0; name && i < walk->folders->len; i++)
        reach(walk, existing_file(walk->folders->pdata[i], name));
}

static bool is_trusted(const Walk *walk, const char *path)
{
    for (unsigned i = walk->folders->len - walk->trusted_count; i < walk->folders->len; i++) {
        if (g_str_has_prefix(path, walk->folders->pdata[i]))
            return true;
    }
    return false;
}

/* `text` is a macro's name, one separator and its definition. */
static void note_macro(Walk *walk, const char *text)
{
    size_t length = strcspn(text, " \t=(\n");
    g_autofree char *name = g_strndup(text, length);
    const char *definition = text + length + strspn(text + length, " \t=");
    GPtrArray *definitions = g_hash_table_lookup(walk->macros, name);
    if (!definitions) {
        definitions = g_ptr_array_new_with_free_func(g_free);
        g_hash_table_insert(walk->macros, g_steal_pointer(&name), definitions);
    }
    g_ptr_array_add(definitions, g_strndup(definition, strcspn(definition, "\n")));
}

static void scan_directive(Walk *walk, const Lexeme *line, const char *path, bool trusted)
{
    const char *argument = nullptr;
    if ((argument = lexeme_directive(line, "include"))) {
        if (*argument == '"' || *argument == '<') {
            reach(walk, includes_resolve(argument, path, walk->folders));
        } else if (!trusted) {
            g_ptr_array_add(walk->by_macro, g_strndup(argument, strcspn(argument, " \t\r\n/")));
            g_ptr_array_add(walk->by_macro, g_strdup(path));
        }
    } else if ((argument = lexeme_directive(line, "include_next"))) {
        reach_everywhere(walk, argument);
    } else if (!trusted && (argument = lexeme_directive(line, "define"))) {
        note_macro(walk, argument);
    }
    const char *test = line->start;
    while ((test = g_strstr_len(test, line->end - test, "__has_include"))) {
        test += strlen("__has_include");
        reach(walk, includes_resolve(test + strspn(test, " \t("), path, walk->folders));
    }
}

static void scan(Walk *walk, const char *text, const char *path)
{
    bool trusted = is_trusted(walk, path);
    for (Lexeme lexeme; lexer_next(&text, &lexeme);) {
        if (lexeme.kind == LEXEME_DIRECTIVE)
            scan_directive(walk, &lexeme, path, trusted);
    }
}

static void reach_by_macro(Walk *walk)
{
    for (unsigned i = 0; i < walk->by_macro->len; i += 2) {
        const GPtrArray *definitions = g_hash_table_lookup(walk->macros, walk->by_macro->pdata[i]);
        walk->computed |= !definitions;
        for (unsigned j = 0; definitions && j < definitions->len; j++) {
            const char *argument = definitions->pdata[j];
            walk->computed |= *argument != '"' && *argument != '<';
            reach(walk, includes_resolve(argument, walk->by_macro->pdata[i + 1], walk->folders));
        }
    }
}

Hash includes_hash(const Source *source, const GPtrArray *folders, unsigned trusted_count,
                   bool *computed)
{
    g_autoptr(GPtrArray) files = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) by_macro = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, free, nullptr);
    g_autoptr(GHashTable) macros =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_ptr_array_unref);
    Walk walk = {folders, trusted_count, files, seen, macros, by_macro, {}, false};
    for (unsigned i = 0; i < source->defines->len; i++)
        note_macro(&walk, source->defines->pdata[i]);
    scan(&walk, g_bytes_get_data(source->text, nullptr), source->path);
    unsigned next = 0;
    do {
        for (; next < files->len; next++) {
            g_autoptr(GBytes) text = files_read(files->pdata[next], SOURCE_LIMIT_BYTES, nullptr);
            walk.computed |= !text;
            if (!text)
                continue;
            walk.hash = hash_combine(walk.hash, hash_bytes(text));
            scan(&walk, g_bytes_get_data(text, nullptr), files->pdata[next]);
        }
        reach_by_macro(&walk);
    } while (next < files->len);
    *computed = walk.computed;
    return walk.hash;
}
