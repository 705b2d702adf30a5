/* Output folders. A hidden list of names and hashes tells our files from the user's. */
#include "harness/hunt/folder.h"

#include <glib/gstdio.h>
#include <stdint.h>
#include <string.h>

#include "support/error.h"
#include "support/files.h"
#include "support/hash.h"

#define LIST_NAME ".diffkern-files"

static char *list_line(const char *name, GBytes *content)
{
    return g_strdup_printf("%s %s\n", hash_hex(hash_bytes(content)).text, name);
}

static bool is_ours(const char *folder, const char *name, const char *list)
{
    g_autofree char *path = g_build_filename(folder, name, nullptr);
    g_autoptr(GBytes) content = list ? files_read(path, SIZE_MAX, nullptr) : nullptr;
    g_autofree char *line = content ? list_line(name, content) : nullptr;
    return line && (strcmp(name, LIST_NAME) == 0 || strstr(list, line));
}

bool folder_check(const char *folder, GError **error)
{
    if (!g_file_test(folder, G_FILE_TEST_EXISTS))
        return true;
    g_autoptr(GDir) entries = g_dir_open(folder, 0, error);
    g_autofree char *list_path = g_build_filename(folder, LIST_NAME, nullptr);
    g_autofree char *list = files_read_text(list_path, SIZE_MAX, nullptr);
    for (const char *name; entries && (name = g_dir_read_name(entries));) {
        if (!is_ours(folder, name, list))
            return error_set(
                error, DK_ERROR_INPUT,
                "%s: it holds '%s', which diffkern did not write or which has changed; "
                "name a new or empty folder",
                folder, name);
    }
    return entries != nullptr;
}

GHashTable *folder_files_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_bytes_unref);
}

void folder_add_bytes(GHashTable *files, const char *name, GBytes *content)
{
    g_hash_table_insert(files, g_strdup(name), content);
}

void folder_add_text(GHashTable *files, const char *name, char *text)
{
    folder_add_bytes(files, name, g_bytes_new_take(text, strlen(text)));
}

static bool write_file(const char *folder, const char *name, const void *data, size_t size,
                       GError **error)
{
    g_autofree char *path = g_build_filename(folder, name, nullptr);
    if (!files_write(path, size ? data : "", size, error))
        return false;
    if (g_str_has_suffix(name, ".sh"))
        g_chmod(path, 0755);
    return true;
}

bool folder_write(const char *folder, GHashTable *files, GError **error)
{
    if (!folder_check(folder, error))
        return false;
    g_autoptr(GDir) entries = g_dir_open(folder, 0, nullptr);
    for (const char *name; entries && (name = g_dir_read_name(entries));) {
        g_autofree char *path = g_build_filename(folder, name, nullptr);
        g_remove(path);
    }
    g_autoptr(GString) list = g_string_new("");
    GHashTableIter rows;
    g_hash_table_iter_init(&rows, files);
    for (void *name, *content; g_hash_table_iter_next(&rows, &name, &content);) {
        g_autofree char *line = list_line(name, content);
        g_string_append(list, line);
    }
    bool written = write_file(folder, LIST_NAME, list->str, list->len, error);
    g_hash_table_iter_init(&rows, files);
    for (void *name, *content; written && g_hash_table_iter_next(&rows, &name, &content);)
        written = write_file(folder, name, g_bytes_get_data(content, nullptr),
                             g_bytes_get_size(content), error);
    return written;
}
