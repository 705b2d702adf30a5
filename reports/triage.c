/* The triage file: a GKeyFile with a group for each fingerprint.
 *
 * A group lists, for each axis, the values that failed. An axis that it leaves out, or gives as
 * "*", takes any value. Seeds are not recorded: another seed finds the same bug. */
#include "reports/triage.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "reports/describe.h"
#include "support/error.h"
#include "support/files.h"

#define NONE "-"
#define PREAMBLE                                                                                   \
    "# Known diffkern findings, written by 'diffkern triage'. A group names a kernel, blame, "     \
    "tool\n# family, verdict and output. A failure under a value that it does not list is new.\n"

enum {
    FILE_LIMIT_BYTES = 64 << 20,
    FINGERPRINT_WORDS = 5,
};

struct Triage {
    char *path;
    GKeyFile *file;
    int lock_fd;
};

/* A word of a group's name holds no space, bracket or control character. */
static char *escape_word(const char *word)
{
    return g_uri_escape_string(word ? word : NONE, "!$&'()*+,;=:/@<>", TRUE);
}

static char *group_of(const FindingRecord *finding)
{
    g_autofree char *kernel = escape_word(finding->kernel);
    g_autofree char *family = escape_word(finding->family);
    g_autofree char *output = escape_word(finding->output);
    return g_strjoin(" ", kernel, blame_names[finding->blame], family,
                     verdict_names[finding->verdict], output, nullptr);
}

static bool check_name(const Triage *triage, const char *group, const char *kind, const char *name,
                       const char *const *valid, GError **error)
{
    if (names_find(valid, name) >= 0)
        return true;
    g_autofree char *hint = error_suggestion(name, valid);
    return error_set(error, DK_ERROR_INPUT, "%s: [%s]: unknown %s '%s'%s", triage->path, group,
                     kind, name, hint);
}

/* When the entry was last marked, or -1 if that is not a date. One without a date is ancient. */
static int64_t marked_us(const Triage *triage, const char *group)
{
    g_autofree char *text = g_key_file_get_value(triage->file, group, "date", nullptr);
    if (!text)
        return 0;
    g_autoptr(GTimeZone) utc = g_time_zone_new_utc();
    g_autoptr(GDateTime) date = g_date_time_new_from_iso8601(g_strstrip(text), utc);
    return date ? g_date_time_to_unix(date) * G_USEC_PER_SEC + g_date_time_get_microsecond(date)
                : -1;
}

static bool check_group(const Triage *triage, const char *group, GError **error)
{
    g_auto(GStrv) words = g_strsplit(group, " ", 0);
    if (g_strv_length(words) != FINGERPRINT_WORDS)
        return error_set(error, DK_ERROR_INPUT,
                         "%s: expected [KERNEL BLAME FAMILY VERDICT OUTPUT], found [%s]",
                         triage->path, group);
    if (!check_name(triage, group, "blame", words[1], blame_names, error) ||
        !check_name(triage, group, "verdict", words[3], verdict_names, error))
        return false;
    const char *valid[AXIS_SEED + 4] = {[AXIS_SEED] = "note", "link", "date"};
    for (int axis = 0; axis < AXIS_SEED; axis++)
        valid[axis] = axis_table[axis].key;
    g_auto(GStrv) keys = g_key_file_get_keys(triage->file, group, nullptr, nullptr);
    for (char **key = keys; *key; key++) {
        if (!check_name(triage, group, "key", *key, valid, error))
            return false;
    }
    if (marked_us(triage, group) < 0)
        return error_set(error, DK_ERROR_INPUT,
                         "%s: [%s]: expected a date such as 2027-01-31T09:00:00Z", triage->path,
                         group);
    return true;
}

static bool read_file(Triage *triage, bool may_be_missing, GError **error)
{
    bool is_missing = may_be_missing && access(triage->path, F_OK) != 0 && errno == ENOENT;
    g_autofree char *text =
        is_missing ? g_strdup(PREAMBLE) : files_read_text(triage->path, FILE_LIMIT_BYTES, error);
    if (!text)
        return false;
    if (!g_key_file_load_from_data(triage->file, text, strlen(text),
                                   G_KEY_FILE_KEEP_COMMENTS | G_KEY_FILE_KEEP_TRANSLATIONS,
                                   error)) {
        g_prefix_error(error, "%s: ", triage->path);
        return false;
    }
    g_auto(GStrv) groups = g_key_file_get_groups(triage->file, nullptr);
    for (char **group = groups; *group; group++) {
        if (!check_group(triage, *group, error))
            return false;
    }
    return true;
}

static Triage *triage_new(const char *path)
{
    Triage *triage = g_new(Triage, 1);
    *triage = (Triage){g_strdup(path ? path : TRIAGE_DEFAULT_FILE), g_key_file_new(), -1};
    return triage;
}

Triage *triage_load(const char *path, GError **error)
{
    g_autoptr(Triage) triage = triage_new(path);
    return read_file(triage, !path, error) ? g_steal_pointer(&triage) : nullptr;
}

Triage *triage_edit(const char *path, GError **error)
{
    g_autoptr(Triage) triage = triage_new(path);
    /* The lock is on the folder, because saving replaces the file. */
    g_autofree char *folder = g_path_get_dirname(triage->path);
    triage->lock_fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (triage->lock_fd >= 0)
        flock(triage->lock_fd, LOCK_EX);
    return read_file(triage, true, error) ? g_steal_pointer(&triage) : nullptr;
}

void triage_free(Triage *triage)
{
    if (!triage)
        return;
    if (triage->lock_fd >= 0)
        close(triage->lock_fd);
    g_key_file_unref(triage->file);
    g_free(triage->path);
    g_free(triage);
}

/* The values of one axis under which the finding fails, with repeats. */
static GPtrArray *failing_values(const FindingRecord *finding, int axis)
{
    GPtrArray *values = g_ptr_array_new();
    for (guint i = 0; finding->outstanding && i < finding->outstanding->len; i++)
        g_ptr_array_add(values, (gpointer)g_array_index(finding->outstanding, Axes, i).value[axis]);
    for (guint i = 0; i < finding->cells->len; i++)
        g_ptr_array_add(values,
                        (gpointer)((CellRecord *)finding->cells->pdata[i])->axes.value[axis]);
    for (guint i = 0; i < values->len; i++) {
        if (!values->pdata[i])
            values->pdata[i] = (gpointer)NONE;
    }
    return values;
}

/* Interned, or null if the key is missing. */
static GPtrArray *recorded_values(const Triage *triage, const char *group, int axis)
{
    g_autofree char *list =
        g_key_file_get_string(triage->file, group, axis_table[axis].key, nullptr);
    if (!list)
        return nullptr;
    GPtrArray *values = g_ptr_array_new();
    g_auto(GStrv) words = g_strsplit(list, ",", 0);
    for (char **word = words; *word; word++)
        g_ptr_array_add(values, (gpointer)g_intern_string(g_strstrip(*word)));
    return values;
}

static bool includes(GPtrArray *values, const char *value)
{
    return g_ptr_array_find_with_equal_func(values, value, g_str_equal, nullptr) ||
           g_ptr_array_find_with_equal_func(values, "*", g_str_equal, nullptr);
}

/* The values of one axis under which the finding fails, and that `recorded` lacks. */
static GPtrArray *unrecorded_values(const FindingRecord *finding, int axis, GPtrArray *recorded)
{
    g_autoptr(GPtrArray) failing = failing_values(finding, axis);
    GPtrArray *values = g_ptr_array_new();
    for (guint i = 0; i < failing->len; i++) {
        if (!includes(recorded, failing->pdata[i]) && !includes(values, failing->pdata[i]))
            g_ptr_array_add(values, failing->pdata[i]);
    }
    g_ptr_array_sort(values, axis_value_sort_func);
    return values;
}

/* null if the group covers the finding, or if there is no such group. */
static char *describe_untriaged(const Triage *triage, const char *group,
                                const FindingRecord *finding)
{
    g_autoptr(GString) text = g_string_new("");
    for (int axis = 0; axis < AXIS_SEED; axis++) {
        g_autoptr(GPtrArray) recorded = recorded_values(triage, group, axis);
        g_autoptr(GPtrArray) values =
            recorded ? unrecorded_values(finding, axis, recorded) : nullptr;
        if (!values || values->len == 0)
            continue;
        g_autofree char *list = describe_list(values, G_MAXUINT);
        g_string_append_printf(text, "%s%s %s", text->len ? "; " : "", axis_table[axis].flag, list);
    }
    return text->len ? g_strdup(text->str) : nullptr;
}

static FindingState state_of(const Triage *triage, const char *group, const FindingRecord *finding)
{
    bool is_listed = g_key_file_has_group(triage->file, group);
    if (finding->fixed_run)
        return FINDING_FIXED;
    if (finding->returned_us > (is_listed ? marked_us(triage, group) : 0))
        return FINDING_BACK;
    return is_listed && !finding->untriaged ? FINDING_KNOWN : FINDING_NEW;
}

/* A hand-written value may hold a backslash that is no escape. */
static char *get_text(const Triage *triage, const char *group, const char *key)
{
    g_autoptr(GError) error = nullptr;
    g_autofree char *text = g_key_file_get_string(triage->file, group, key, &error);
    return error ? g_key_file_get_value(triage->file, group, key, nullptr) : g_steal_pointer(&text);
}

void triage_apply(const Triage *triage, GPtrArray *findings)
{
    for (guint i = 0; i < findings->len; i++) {
        FindingRecord *finding = findings->pdata[i];
        g_autofree char *group = group_of(finding);
        g_clear_pointer(&finding->note, g_free);
        g_clear_pointer(&finding->link, g_free);
        g_clear_pointer(&finding->untriaged, g_free);
        if (g_key_file_has_group(triage->file, group)) {
            finding->note = get_text(triage, group, "note");
            finding->link = get_text(triage, group, "link");
            if (!finding->fixed_run)
                finding->untriaged = describe_untriaged(triage, group, finding);
        }
        finding->state = state_of(triage, group, finding);
    }
}

static void set_text(Triage *triage, const char *group, const char *key, const char *text)
{
    g_autofree char *valid = text ? g_utf8_make_valid(text, -1) : nullptr;
    if (valid)
        g_key_file_set_string(triage->file, group, key, valid);
}

static void mark_axis(Triage *triage, const char *group, const FindingRecord *finding, int axis)
{
    g_autoptr(GPtrArray) values = recorded_values(triage, group, axis) ?: g_ptr_array_new();
    g_ptr_array_extend_and_steal(values, unrecorded_values(finding, axis, values));
    g_ptr_array_sort(values, axis_value_sort_func);
    g_ptr_array_add(values, nullptr);
    g_autofree char *list = g_strjoinv(", ", (char **)values->pdata);
    set_text(triage, group, axis_table[axis].key, list);
}

void triage_mark(Triage *triage, const FindingRecord *finding, const char *note, const char *link)
{
    g_autofree char *group = group_of(finding);
    bool was_listed = g_key_file_has_group(triage->file, group);
    g_autoptr(GDateTime) now = g_date_time_new_now_utc();
    g_autofree char *date = g_date_time_format_iso8601(now);
    set_text(triage, group, "note", note);
    set_text(triage, group, "link", link);
    set_text(triage, group, "date", date);
    for (int axis = 0; axis < AXIS_SEED; axis++) {
        if (!was_listed || g_key_file_has_key(triage->file, group, axis_table[axis].key, nullptr))
            mark_axis(triage, group, finding, axis);
    }
}

bool triage_forget(Triage *triage, const FindingRecord *finding)
{
    g_autofree char *group = group_of(finding);
    return g_key_file_remove_group(triage->file, group, nullptr);
}

bool triage_save(const Triage *triage, GError **error)
{
    size_t size;
    g_autofree char *text = g_key_file_to_data(triage->file, &size, nullptr);
    return files_write(triage->path, text, size, error);
}
