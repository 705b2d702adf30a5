/* The texts that go with a finding. */
#include "reports/exhibit.h"

#include <inttypes.h>
#include <string.h>

#include "reports/describe.h"

Exhibit *exhibit_new(ExhibitKind kind, Dialect dialect, const char *title, GBytes *before,
                     GBytes *after)
{
    Exhibit *exhibit = g_new(Exhibit, 1);
    *exhibit = (Exhibit){
        .kind = kind, .dialect = dialect, .title = g_strdup(title), .texts = {before, after}};
    return exhibit;
}

void exhibit_free(Exhibit *exhibit)
{
    if (!exhibit)
        return;
    for (int side = 0; side < SIDE_COUNT; side++) {
        g_bytes_unref(exhibit->texts[side]);
        g_free(exhibit->labels[side]);
    }
    g_free(exhibit->title);
    g_free(exhibit);
}

char *exhibit_label(const CellRecord *cell)
{
    g_autofree char *axes = describe_axes(&cell->axes);
    bool is_plain = cell->variant == VARIANT_PLAIN;
    return g_strdup_printf("cell %" PRId64 " (%s): %s%s%s", cell->id,
                           cell_record_is_built(cell) ? "built" : verdict_names[cell->verdict],
                           axes, is_plain ? "" : ", ",
                           is_plain ? "" : variant_names[cell->variant]);
}

char *exhibit_text(GBytes *text)
{
    size_t size;
    const char *data = g_bytes_get_data(text, &size);
    while (size && data[size - 1] == '\0')
        size--;
    return g_utf8_make_valid(size ? data : "", (gssize)size);
}

GBytes *exhibit_stored_code(Store *store, const FindingRecord *finding, const CellRecord *cell,
                            Dialect dialect)
{
    if (!cell)
        return nullptr;
    if (dialect == DIALECT_PTX)
        return hash_is_none(cell->ptx) ? nullptr : store_load_blob(store, cell->ptx, nullptr);
    if (!finding)
        return nullptr;
    g_autofree char *name = g_strconcat(cell == finding->failing ? "failing." : "passing.",
                                        dialect_table[dialect].key, nullptr);
    GBytes *code = finding_record_attachment(finding, name);
    return code ? g_bytes_ref(code) : nullptr;
}

GBytes *exhibit_stored_source(Store *store, const RunRecord *run, const FindingRecord *finding,
                              const char *kernel)
{
    GBytes *attached = finding ? finding_record_attachment(finding, "source") : nullptr;
    if (attached)
        return g_bytes_ref(attached);
    const KernelRecord *record = run_record_kernel(run, kernel);
    return record ? store_load_blob(store, record->source, nullptr) : nullptr;
}

Exhibit *exhibit_log(Store *store, const CellRecord *cell)
{
    GBytes *log =
        cell && !hash_is_none(cell->log) ? store_load_blob(store, cell->log, nullptr) : nullptr;
    return log ? exhibit_new(EXHIBIT_CODE, DIALECT_TEXT, "Compiler log", nullptr, log) : nullptr;
}

static int dialect_of(const char *extension)
{
    for (int dialect = 0; dialect < DIALECT_COUNT; dialect++) {
        if (strcmp(dialect_table[dialect].key, extension) == 0)
            return dialect;
    }
    return -1;
}

/* The attachment that `name` would be if its stem ended in `to` and not in `from`. */
static GBytes *counterpart(const FindingRecord *finding, const char *stem, const char *extension,
                           const char *from, const char *to)
{
    if (!g_str_has_suffix(stem, from))
        return nullptr;
    g_autofree char *name =
        g_strdup_printf("%.*s%s.%s", (int)(strlen(stem) - strlen(from)), stem, to, extension);
    return finding_record_attachment(finding, name);
}

/* null if the attachment is not for people, or is shown with another. */
static Exhibit *exhibit_of(const FindingRecord *finding, const char *name)
{
    const char *dot = strrchr(name, '.');
    if (!dot || g_str_has_prefix(name, "failing.") || g_str_has_prefix(name, "passing."))
        return nullptr;
    g_autofree char *stem = g_strndup(name, (size_t)(dot - name));
    GBytes *text = finding_record_attachment(finding, name);
    if (strcmp(dot, ".txt") == 0)
        return exhibit_new(EXHIBIT_PROSE, DIALECT_TEXT, stem, nullptr, g_bytes_ref(text));
    int dialect = dialect_of(dot + 1);
    if (dialect < 0 || counterpart(finding, stem, dot + 1, ".before", ".after"))
        return nullptr;
    GBytes *before = counterpart(finding, stem, dot + 1, ".after", ".before");
    if (!before)
        return exhibit_new(EXHIBIT_CODE, (Dialect)dialect, name, nullptr, g_bytes_ref(text));
    *strrchr(stem, '.') = '\0';
    g_autofree char *title = g_strdup_printf("%s (%s)", stem, dialect_table[dialect].title);
    Exhibit *diff =
        exhibit_new(EXHIBIT_DIFF, (Dialect)dialect, title, g_bytes_ref(before), g_bytes_ref(text));
    diff->labels[SIDE_BEFORE] = g_strdup("before");
    diff->labels[SIDE_AFTER] = g_strdup("after");
    return diff;
}

static int compare_exhibits(gconstpointer first, gconstpointer second)
{
    const Exhibit *a = *(Exhibit *const *)first;
    const Exhibit *b = *(Exhibit *const *)second;
    return a->kind != b->kind ? (int)a->kind - (int)b->kind : strcmp(a->title, b->title);
}

GPtrArray *exhibit_attachments(const FindingRecord *finding)
{
    GPtrArray *exhibits = g_ptr_array_new_with_free_func((GDestroyNotify)exhibit_free);
    GHashTableIter iter;
    gpointer name;
    g_hash_table_iter_init(&iter, finding->attachments);
    while (g_hash_table_iter_next(&iter, &name, nullptr)) {
        Exhibit *exhibit = exhibit_of(finding, name);
        if (exhibit)
            g_ptr_array_add(exhibits, exhibit);
    }
    g_ptr_array_sort(exhibits, compare_exhibits);
    return exhibits;
}

static bool write_text(Pen *pen, const Exhibit *exhibit, unsigned line_limit)
{
    g_autofree char *text = exhibit_text(exhibit->texts[SIDE_AFTER]);
    pen_write(pen, INK_PLAIN, "\n");
    char *rest = g_strchomp(text);
    for (unsigned count = 0; rest && (!line_limit || count < line_limit); count++) {
        const char *line = strsep(&rest, "\n");
        pen_write(pen, INK_PLAIN, "%s%s\n", *line ? "  " : "", line);
    }
    return !rest;
}

static const char *sameness(const Listing *before, const Listing *after, DiffView view)
{
    g_autoptr(Diff) exact = diff_new(before, after, VIEW_EXACT);
    if (exact->removed + exact->added == 0)
        return "the same in both";
    return view == VIEW_FLOW ? "control flow, barriers and shared accesses are the same"
                             : "only registers and labels differ; 'diff --exact' shows them";
}

static bool write_diff(Pen *pen, const Exhibit *exhibit, DiffView view, const DiffLayout *layout)
{
    g_autoptr(Listing) before = listing_parse(exhibit->texts[SIDE_BEFORE], exhibit->dialect);
    g_autoptr(Listing) after = listing_parse(exhibit->texts[SIDE_AFTER], exhibit->dialect);
    g_autoptr(Diff) diff = diff_new(before, after, view);
    unsigned changed = diff->removed + diff->added;
    if (changed == 0) {
        pen_write(pen, INK_PLAIN, ": %s\n", sameness(before, after, view));
        return true;
    }
    pen_write(pen, INK_PLAIN, ": %u changed line%s%s\n", changed, describe_plural(changed),
              view == VIEW_FLOW ? " of control flow, barriers and shared accesses" : "");
    pen_write(pen, INK_REMOVED, "--- %s", exhibit->labels[SIDE_BEFORE]);
    pen_write(pen, INK_PLAIN, "\n");
    pen_write(pen, INK_ADDED, "+++ %s", exhibit->labels[SIDE_AFTER]);
    pen_write(pen, INK_PLAIN, "\n");
    return diff_write(pen, diff, layout);
}

bool exhibit_write(Pen *pen, const Exhibit *exhibit, DiffView view, const DiffLayout *layout)
{
    pen_gap(pen);
    pen_write(pen, INK_BOLD, "%s", exhibit->title);
    return exhibit->kind == EXHIBIT_DIFF ? write_diff(pen, exhibit, view, layout)
                                         : write_text(pen, exhibit, layout->line_limit);
}
