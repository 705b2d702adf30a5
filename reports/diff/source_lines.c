/* The lines of a kernel's source. */
#include "reports/diff/source_lines.h"

#include <string.h>

static constexpr guint64 LISTED_LINE_LIMIT = 20000;

struct SourceLines {
    char *text;        /* with a NUL after each line */
    GHashTable *files; /* by name: from each line's number to its place in `text` */
    char *name;        /* of the file itself */
    guint64 last_line; /* and the highest number in it */
};

/* Reads `#line N "file"` and `# N "file"`. */
static bool read_mark(const char *line, char **file, guint64 *number)
{
    if (*line++ != '#')
        return false;
    line += g_str_has_prefix(line, "line ") ? strlen("line ") : strspn(line, " ");
    if (!g_ascii_isdigit(*line))
        return false;
    *number = g_ascii_strtoull(line, nullptr, 10);
    const char *quote = strchr(line, '"');
    if (quote) {
        g_autofree char *path = g_strndup(quote + 1, strcspn(quote + 1, "\""));
        g_free(*file);
        *file = g_path_get_basename(path);
    }
    return true;
}

static const char *unindented(const char *line)
{
    return line + strspn(line, " \t");
}

static GHashTable *lines_of_file(SourceLines *lines, const char *file)
{
    GHashTable *numbered = g_hash_table_lookup(lines->files, file);
    if (!numbered) {
        numbered = g_hash_table_new(nullptr, nullptr);
        g_hash_table_insert(lines->files, g_strdup(file), numbered);
    }
    return numbered;
}

SourceLines *source_lines_new(const char *path, GBytes *text)
{
    SourceLines *lines = g_new(SourceLines, 1);
    *lines = (SourceLines){
        .text = g_strndup(g_bytes_get_data(text, nullptr), g_bytes_get_size(text)),
        .files = g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
                                       (GDestroyNotify)g_hash_table_unref),
        .name = g_path_get_basename(path),
    };
    g_autofree char *file = g_strdup(lines->name);
    GHashTable *own = lines_of_file(lines, file), *current = own;
    guint64 number = 1;
    for (char *rest = lines->text; rest;) {
        char *line = strsep(&rest, "\n");
        if (read_mark(unindented(line), &file, &number)) {
            current = lines_of_file(lines, file);
            continue;
        }
        if (current == own)
            lines->last_line = MAX(lines->last_line, number);
        g_hash_table_insert(current, GSIZE_TO_POINTER(number++), g_strchomp(line));
    }
    return lines;
}

void source_lines_free(SourceLines *lines)
{
    if (!lines)
        return;
    g_hash_table_unref(lines->files);
    g_free(lines->text);
    g_free(lines->name);
    g_free(lines);
}

const char *source_lines_text(const SourceLines *lines, const char *file, unsigned number)
{
    GHashTable *numbered = lines ? g_hash_table_lookup(lines->files, file) : nullptr;
    return numbered ? g_hash_table_lookup(numbered, GSIZE_TO_POINTER(number)) : nullptr;
}

bool source_lines_is_own(const SourceLines *lines, const char *file)
{
    return lines && strcmp(file, lines->name) == 0;
}

char *source_lines_describe(const SourceLines *lines, const Line *line)
{
    if (!line->source_file)
        return nullptr;
    const char *text = source_lines_text(lines, line->source_file, line->source_line);
    return g_strdup_printf("%s:%u%s%s", line->source_file, line->source_line, text ? ": " : "",
                           text ? unindented(text) : "");
}

GBytes *source_lines_own_text(const SourceLines *lines)
{
    if (!lines || lines->last_line > LISTED_LINE_LIMIT || g_str_has_suffix(lines->name, ".ptx") ||
        g_str_has_suffix(lines->name, ".bc"))
        return nullptr;
    GString *text = g_string_new("");
    for (unsigned number = 1; number <= lines->last_line; number++) {
        g_string_append(text, source_lines_text(lines, lines->name, number) ?: "");
        g_string_append_c(text, '\n');
    }
    return g_string_free_to_bytes(text);
}
