/* Diffs, and their form in a terminal. */
#include "reports/diff/diff.h"

#include <string.h>

#include "reports/diff/align.h"
#include "reports/diff/dataflow.h"

static GArray *select_lines(const Listing *listing, DiffView view, GPtrArray *lines)
{
    GArray *keys = g_array_sized_new(FALSE, FALSE, sizeof(uint64_t), listing->lines->len + 1);
    for (guint i = 0; i < listing->lines->len; i++) {
        Line *line = &g_array_index(listing->lines, Line, i);
        if (view == VIEW_FLOW && !line->is_flow)
            continue;
        g_ptr_array_add(lines, line);
        g_array_append_vals(keys, view == VIEW_EXACT ? &line->exact : &line->shape, 1);
    }
    return keys;
}

Diff *diff_new(const Listing *before, const Listing *after, DiffView view)
{
    Diff *diff = g_new(Diff, 1);
    *diff = (Diff){.view = view, .lines = {g_ptr_array_new(), g_ptr_array_new()}};
    g_autoptr(GArray) a = select_lines(before, view, diff->lines[SIDE_BEFORE]);
    g_autoptr(GArray) b = select_lines(after, view, diff->lines[SIDE_AFTER]);
    diff->script = align_sequences(&g_array_index(a, uint64_t, 0), (int)a->len,
                                   &g_array_index(b, uint64_t, 0), (int)b->len);
    if (view == VIEW_SHAPE) {
        g_autofree char *by_shape = diff->script;
        diff->script = dataflow_refine(before, after, by_shape);
    }
    for (const char *step = diff->script; *step; step++) {
        diff->removed += *step == '-';
        diff->added += *step == '+';
    }
    return diff;
}

void diff_free(Diff *diff)
{
    if (!diff)
        return;
    for (int side = 0; side < SIDE_COUNT; side++)
        g_ptr_array_unref(diff->lines[side]);
    g_free(diff->script);
    g_free(diff);
}

/* Whether each step of the script is a change, or within `context` of one. */
static bool *find_visible(const char *script, size_t length, unsigned context)
{
    bool *visible = g_new0(bool, length + 1);
    for (size_t i = 0, until = 0; i < length; i++) {
        until = script[i] == '=' ? until : i + context + 1;
        visible[i] = i < until;
    }
    for (size_t i = length, left = 0; i-- > 0; left -= left > 0) {
        left = script[i] == '=' ? left : (size_t)context + 1;
        visible[i] |= left > 0;
    }
    return visible;
}

static unsigned number_at(const GPtrArray *lines, guint index)
{
    return lines->len ? ((const Line *)lines->pdata[MIN(index, lines->len - 1)])->number : 0;
}

/* Names the source of a changed line, unless `last` has just done so. */
static void write_source(Pen *pen, const SourceLines *sources, const Line *line, const Line **last)
{
    if (!line->source_file || line_has_same_source(line, *last))
        return;
    g_autofree char *text = source_lines_describe(sources, line);
    pen_write(pen, INK_FAINT, "  // %s", text);
    pen_write(pen, INK_PLAIN, "\n");
    *last = line;
}

bool diff_write(Pen *pen, const Diff *diff, const DiffLayout *layout)
{
    size_t length = strlen(diff->script);
    g_autofree bool *visible = find_visible(diff->script, length, layout->context);
    guint next[SIDE_COUNT] = {0, 0};
    const Line *sourced = nullptr;
    unsigned written = 0;
    for (size_t i = 0; i < length; i++) {
        char step = diff->script[i];
        if (visible[i] && layout->line_limit && written++ == layout->line_limit)
            return false;
        if (visible[i] && (i == 0 || !visible[i - 1])) {
            pen_write(pen, INK_COMMAND, "@@ -%u +%u @@",
                      number_at(diff->lines[SIDE_BEFORE], next[SIDE_BEFORE]),
                      number_at(diff->lines[SIDE_AFTER], next[SIDE_AFTER]));
            pen_write(pen, INK_PLAIN, "\n");
            sourced = nullptr;
        }
        int side = step == '-' ? SIDE_BEFORE : SIDE_AFTER;
        const Line *line = diff->lines[side]->pdata[next[side]];
        next[SIDE_BEFORE] += step != '+';
        next[SIDE_AFTER] += step != '-';
        if (!visible[i])
            continue;
        if (step != '=')
            write_source(pen, layout->sources[side], line, &sourced);
        Ink ink = step == '=' ? INK_PLAIN : step == '-' ? INK_REMOVED : INK_ADDED;
        pen_write(pen, ink, "%c %s", step == '=' ? ' ' : step, line->text);
        pen_write(pen, INK_PLAIN, "\n");
    }
    return true;
}
