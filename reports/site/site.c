/* Writing the report's files.
 *
 * A page is fixed markup with one block of JSON, which its script turns into text nodes. No '<' of
 * the data reaches the markup, so nothing that a user or a compiler wrote can become an element.
 * Every file starts with a mark, by which a later report knows that it may replace the file. */
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "reports/assets.h"
#include "reports/site/data.h"
#include "support/error.h"
#include "support/files.h"

#define MARK "Part of a diffkern report"
#define DATA_SLOT "@DATA@"
#define PAGE_PREFIX "finding-"

static const struct {
    const char *name;
    const char *text;
} fixed_files[] = {
    {"report.css", asset_report_css},   {"common.js", asset_common_js},
    {"grid.js", asset_grid_js},         {"diff.js", asset_diff_js},
    {"overview.js", asset_overview_js}, {"finding.js", asset_finding_js},
};

static bool is_ours(const char *path)
{
    struct stat status;
    FILE *file = lstat(path, &status) == 0 && S_ISREG(status.st_mode) ? fopen(path, "re") : nullptr;
    if (!file)
        return false;
    char start[96];
    size_t size = fread(start, 1, sizeof start, file);
    fclose(file);
    return memmem(start, size, MARK, strlen(MARK));
}

static char *page_name(const FindingRecord *finding)
{
    return g_strdup_printf(PAGE_PREFIX "%" PRId64 ".html", finding->id);
}

static GHashTable *file_names(const GPtrArray *findings)
{
    GHashTable *names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr);
    g_hash_table_add(names, g_strdup("index.html"));
    for (size_t i = 0; i < G_N_ELEMENTS(fixed_files); i++)
        g_hash_table_add(names, g_strdup(fixed_files[i].name));
    for (guint i = 0; i < findings->len; i++)
        g_hash_table_add(names, page_name(findings->pdata[i]));
    return names;
}

/* Removes an earlier report, once it is sure that nothing else is in the way. */
static bool clear_folder(const char *folder, const GPtrArray *findings, GError **error)
{
    if (access(folder, F_OK) != 0)
        return true;
    g_autoptr(GDir) entries = g_dir_open(folder, 0, error);
    if (!entries)
        return false;
    g_autoptr(GHashTable) names = file_names(findings);
    g_autoptr(GPtrArray) old = g_ptr_array_new_with_free_func(g_free);
    for (const char *name; (name = g_dir_read_name(entries));) {
        g_autofree char *path = g_build_filename(folder, name, nullptr);
        bool is_needed = g_hash_table_contains(names, name);
        bool is_page =
            g_str_has_prefix(name, PAGE_PREFIX) &&
            strcmp(name + strlen(PAGE_PREFIX) + strspn(name + strlen(PAGE_PREFIX), G_CSET_DIGITS),
                   ".html") == 0;
        if ((is_needed || is_page) && is_ours(path))
            g_ptr_array_add(old, g_steal_pointer(&path));
        else if (is_needed)
            return error_set(error, DK_ERROR_INPUT,
                             "%s is not from a diffkern report, and is left as it is; choose "
                             "another folder",
                             path);
    }
    for (guint i = 0; i < old->len; i++)
        unlink(old->pdata[i]);
    return true;
}

static bool write_file(const char *folder, const char *name, const GString *text, GError **error)
{
    g_autofree char *path = g_build_filename(folder, name, nullptr);
    return files_write(path, text->str, text->len, error);
}

static int append_json(const char *text, size_t size, void *page)
{
    for (const char *bracket; (bracket = memchr(text, '<', size));) {
        g_string_append_len(page, text, bracket - text);
        g_string_append(page, "\\u003c");
        size -= (size_t)(bracket + 1 - text);
        text = bracket + 1;
    }
    g_string_append_len(page, text, (gssize)size);
    return 0;
}

/* Takes `data`, which is null after an error. */
static bool write_page(const char *folder, const char *name, const char *markup, json_t *data,
                       GError **error)
{
    if (!data)
        return false;
    const char *slot = strstr(markup, DATA_SLOT);
    g_autoptr(GString) page = g_string_new_len(markup, slot - markup);
    json_dump_callback(data, append_json, page, JSON_COMPACT);
    json_decref(data);
    g_string_append(page, slot + strlen(DATA_SLOT));
    return write_file(folder, name, page, error);
}

bool site_write(Store *store, const SiteOptions *options, unsigned *findings, GError **error)
{
    g_autoptr(GArray) runs = store_list_runs(store, error);
    g_autoptr(RunRecord) all = runs ? store_load_findings(store, 0, findings, error) : nullptr;
    if (!all || !clear_folder(options->folder, all->findings, error))
        return false;
    triage_apply(options->triage, all->findings);
    g_ptr_array_sort(all->findings, finding_record_compare_urgency);

    for (size_t i = 0; i < G_N_ELEMENTS(fixed_files); i++) {
        g_autoptr(GString) text = g_string_new("/* " MARK ". */\n");
        g_string_append(text, fixed_files[i].text);
        if (!write_file(options->folder, fixed_files[i].name, text, error))
            return false;
    }
    for (guint i = 0; i < all->findings->len; i++) {
        const FindingRecord *finding = all->findings->pdata[i];
        g_autofree char *name = page_name(finding);
        if (!write_page(options->folder, name, asset_finding_html,
                        site_finding_data(store, options, runs, finding->id, error), error))
            return false;
    }
    return write_page(options->folder, "index.html", asset_overview_html,
                      site_overview_data(store, options, runs, all->findings, error), error);
}
