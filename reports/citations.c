/* Finding "FILE:LINE" in a cell's detail, and quoting those lines. */
#include "reports/citations.h"

#include <string.h>

#include "reports/exhibit.h"

static void citation_clear(gpointer data)
{
    g_free(((Citation *)data)->name);
    g_free(((Citation *)data)->text);
}

static char *ptx_line(Store *store, const CellRecord *cell, unsigned number)
{
    g_autoptr(GBytes) ptx = exhibit_stored_code(store, nullptr, cell, DIALECT_PTX);
    g_autofree char *text = ptx ? exhibit_text(ptx) : nullptr;
    for (char *rest = text; rest;) {
        const char *line = strsep(&rest, "\n");
        if (--number == 0)
            return g_strdup(line);
    }
    return nullptr;
}

static bool is_listed(const GArray *citations, const char *name)
{
    for (guint i = 0; i < citations->len; i++) {
        if (strcmp(g_array_index(citations, Citation, i).name, name) == 0)
            return true;
    }
    return false;
}

static void add_citation(GArray *citations, Store *store, const CellRecord *cell,
                         const SourceLines *source, const GMatchInfo *match)
{
    g_autofree char *name = g_match_info_fetch(match, 0);
    g_autofree char *file = g_match_info_fetch(match, 1);
    unsigned line = (unsigned)g_ascii_strtoull(name + strlen(file) + 1, nullptr, 10);
    if (is_listed(citations, name))
        return;
    CitationKind kind = g_str_has_suffix(file, ".ptx")      ? CITATION_PTX
                        : source_lines_is_own(source, file) ? CITATION_SOURCE
                                                            : CITATION_HEADER;
    char *text = kind == CITATION_PTX ? ptx_line(store, cell, line)
                                      : g_strdup(source_lines_text(source, file, line));
    if (!text)
        return;
    Citation citation = {kind, line, g_steal_pointer(&name),
                         g_strdelimit(g_strstrip(text), "\t", ' ')};
    g_array_append_val(citations, citation);
}

GArray *citations_of_cell(Store *store, const CellRecord *cell, const SourceLines *source)
{
    GArray *citations = g_array_new(FALSE, FALSE, sizeof(Citation));
    g_array_set_clear_func(citations, citation_clear);
    if (!cell || !cell->detail || !strchr(cell->detail, ':'))
        return citations;
    g_autoptr(GRegex) pattern =
        g_regex_new("(?<![^\\s(/])([^\\s(/:]+):[1-9]\\d{0,8}\\b", G_REGEX_RAW, 0, nullptr);
    g_autoptr(GMatchInfo) match = nullptr;
    for (g_regex_match(pattern, cell->detail, 0, &match); g_match_info_matches(match);
         g_match_info_next(match, nullptr))
        add_citation(citations, store, cell, source, match);
    return citations;
}
