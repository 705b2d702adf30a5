/* The lines of a kernel's source. */
#include "reports/diff/source_lines.h"

#include <string.h>

struct SourceLines {
    GHashTable *texts; /* by "file:line" */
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

SourceLines *source_lines_new(const char *path, GBytes *text)
{
    SourceLines *lines = g_new(SourceLines, 1);
    lines->texts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_autofree char *copy = g_strndup(g_bytes_get_data(text, nullptr), g_bytes_get_size(text));
    g_autofree char *file = g_path_get_basename(path);
    guint64 number = 1;
    for (char *rest = copy; rest;) {
        char *line = strsep(&rest, "\n");
        g_strstrip(line);
        if (!read_mark(line, &file, &number))
            g_hash_table_insert(lines->texts,
                                g_strdup_printf("%s:%" G_GUINT64_FORMAT, file, number++),
                                g_strdup(line));
    }
    return lines;
}

void source_lines_free(SourceLines *lines)
{
    if (!lines)
        return;
    g_hash_table_unref(lines->texts);
    g_free(lines);
}

char *source_lines_describe(const SourceLines *lines, const Line *line)
{
    if (!line->source_file)
        return nullptr;
    g_autofree char *place = g_strdup_printf("%s:%u", line->source_file, line->source_line);
    const char *text = lines ? g_hash_table_lookup(lines->texts, place) : nullptr;
    return text ? g_strconcat(place, ": ", text, nullptr) : g_steal_pointer(&place);
}
