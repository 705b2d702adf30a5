/* The lines of a kernel's source. */
#include "reports/diff/source_lines.h"

#include <string.h>

static constexpr guint64 LISTED_LINE_LIMIT = 20000;

struct SourceLines {
    GHashTable *texts; /* by "file:line" */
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

static char *place_of(const char *file, guint64 number)
{
    return g_strdup_printf("%s:%" G_GUINT64_FORMAT, file, number);
}

SourceLines *source_lines_new(const char *path, GBytes *text)
{
    SourceLines *lines = g_new(SourceLines, 1);
    lines->texts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_autofree char *copy = g_strndup(g_bytes_get_data(text, nullptr), g_bytes_get_size(text));
    g_autofree char *file = g_path_get_basename(path);
    lines->name = g_strdup(file);
    lines->last_line = 0;
    guint64 number = 1;
    for (char *rest = copy; rest;) {
        char *line = strsep(&rest, "\n");
        if (read_mark(unindented(line), &file, &number))
            continue;
        if (strcmp(file, lines->name) == 0)
            lines->last_line = MAX(lines->last_line, number);
        g_hash_table_insert(lines->texts, place_of(file, number++), g_strdup(g_strchomp(line)));
    }
    return lines;
}

void source_lines_free(SourceLines *lines)
{
    if (!lines)
        return;
    g_hash_table_unref(lines->texts);
    g_free(lines->name);
    g_free(lines);
}

const char *source_lines_text(const SourceLines *lines, const char *file, unsigned number)
{
    g_autofree char *place = place_of(file, number);
    return lines ? g_hash_table_lookup(lines->texts, place) : nullptr;
}

bool source_lines_is_own(const SourceLines *lines, const char *file)
{
    return lines && strcmp(file, lines->name) == 0;
}

char *source_lines_describe(const SourceLines *lines, const Line *line)
{
    if (!line->source_file)
        return nullptr;
    g_autofree char *place = place_of(line->source_file, line->source_line);
    const char *text = lines ? g_hash_table_lookup(lines->texts, place) : nullptr;
    return text ? g_strconcat(place, ": ", unindented(text), nullptr) : g_steal_pointer(&place);
}

GBytes *source_lines_own_text(const SourceLines *lines)
{
    if (!lines || lines->last_line > LISTED_LINE_LIMIT || g_str_has_suffix(lines->name, ".ptx") ||
        g_str_has_suffix(lines->name, ".bc"))
        return nullptr;
    GString *text = g_string_new("");
    for (guint64 number = 1; number <= lines->last_line; number++) {
        g_autofree char *place = place_of(lines->name, number);
        g_string_append(text, g_hash_table_lookup(lines->texts, place) ?: "");
        g_string_append_c(text, '\n');
    }
    return g_string_free_to_bytes(text);
}
