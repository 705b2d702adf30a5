/* A word is tried as a manifest's path, then as a folder of manifests, then against the catalogue.
 */
#include "harness/manifest/catalogue.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>
#include <stdlib.h>
#include <string.h>

#include "support/error.h"
#include "support/files.h"
#include "toolchains/source.h"

typedef struct {
    GPtrArray *paths;
    GHashTable *seen; /* real paths */
} Selection;

static int compare_paths(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static GPtrArray *list_folder(const char *folder)
{
    GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GDir) listing = g_dir_open(folder, 0, nullptr);
    for (const char *name; listing && (name = g_dir_read_name(listing));)
        g_ptr_array_add(paths, g_build_filename(folder, name, nullptr));
    g_ptr_array_sort(paths, compare_paths);
    return paths;
}

/* The folder's own manifest, or null. */
static char *find_manifest(const char *folder)
{
    char *usual = g_build_filename(folder, "kernel.yaml", nullptr);
    if (g_file_test(usual, G_FILE_TEST_EXISTS))
        return usual;
    g_free(usual);
    g_autoptr(GPtrArray) paths = list_folder(folder);
    for (guint i = 0; i < paths->len; i++) {
        const char *name = strrchr(paths->pdata[i], '/') + 1;
        if (!g_ascii_strcasecmp(name, "kernel.yaml") || !g_ascii_strcasecmp(name, "kernel.yml"))
            return g_ptr_array_steal_index(paths, i);
    }
    return nullptr;
}

static void find_in_subfolders(const char *folder, GPtrArray *manifests)
{
    g_autoptr(GPtrArray) paths = list_folder(folder);
    for (guint i = 0; i < paths->len; i++) {
        char *manifest = find_manifest(paths->pdata[i]);
        if (manifest)
            g_ptr_array_add(manifests, manifest);
    }
}

static GPtrArray *list_catalogue(bool with_known, GError **error)
{
    g_autofree char *folder = files_data_path("kernels", error);
    if (!folder)
        return nullptr;
    GPtrArray *manifests = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *known = g_build_filename(folder, "known", nullptr);
    find_in_subfolders(folder, manifests);
    if (with_known)
        find_in_subfolders(known, manifests);
    return manifests;
}

static void select_path(Selection *selection, const char *path)
{
    g_autofree char *real = realpath(path, nullptr);
    if (g_hash_table_add(selection->seen, g_strdup(real ? real : path)))
        g_ptr_array_add(selection->paths, g_strdup(path));
}

static bool select_folder(Selection *selection, const char *folder)
{
    g_autoptr(GPtrArray) manifests = g_ptr_array_new_with_free_func(g_free);
    char *own = find_manifest(folder);
    if (own)
        g_ptr_array_add(manifests, own);
    else
        find_in_subfolders(folder, manifests);
    for (guint i = 0; i < manifests->len; i++)
        select_path(selection, manifests->pdata[i]);
    return manifests->len > 0;
}

static pcre2_code *compile_pattern(const char *word, GError **error)
{
    int code;
    PCRE2_SIZE offset;
    pcre2_code *pattern =
        pcre2_compile((PCRE2_SPTR)word, PCRE2_ZERO_TERMINATED,
                      PCRE2_ANCHORED | PCRE2_ENDANCHORED | PCRE2_CASELESS, &code, &offset, nullptr);
    if (!pattern) {
        PCRE2_UCHAR reason[256];
        pcre2_get_error_message(code, reason, sizeof reason);
        error_set(error, DK_ERROR_INPUT,
                  "'%s' is no manifest, folder or kernel, and no PCRE2 pattern: %s at offset %zu",
                  word, (const char *)reason, (size_t)offset);
    }
    return pattern;
}

static bool fail_no_match(const char *word, const char *const *names, GError **error)
{
    if (g_file_test(word, G_FILE_TEST_IS_DIR))
        return error_set(error, DK_ERROR_INPUT,
                         "%s: no kernel.yaml in this folder or just below it; 'diffkern new FILE' "
                         "writes one",
                         word);
    if (strchr(word, '/') || g_str_has_suffix(word, ".yaml") || g_str_has_suffix(word, ".yml"))
        return error_set(error, DK_ERROR_INPUT, "%s: no such file or folder", word);
    g_autofree char *hint = strchr(word, '*') && !strstr(word, ".*")
                                ? g_strdup("; in a pattern, any text is '.*'")
                                : error_suggestion(word, names);
    return error_set(error, DK_ERROR_INPUT, "no kernel is named or matched by '%s'%s", word, hint);
}

static bool select_pattern(Selection *selection, const char *word, GError **error)
{
    g_autoptr(GPtrArray) manifests = list_catalogue(true, error);
    pcre2_code *pattern = manifests ? compile_pattern(word, error) : nullptr;
    if (!pattern)
        return false;
    pcre2_match_data *match = pcre2_match_data_create(1, nullptr);
    g_auto(GStrv) names = g_new0(char *, manifests->len + 1);
    bool matched = false;
    for (guint i = 0; i < manifests->len; i++) {
        g_autofree char *folder = g_path_get_dirname(manifests->pdata[i]);
        names[i] = g_path_get_basename(folder);
        if (pcre2_match(pattern, (PCRE2_SPTR)names[i], strlen(names[i]), 0, 0, match, nullptr) >=
            0) {
            select_path(selection, manifests->pdata[i]);
            matched = true;
        }
    }
    pcre2_match_data_free(match);
    pcre2_code_free(pattern);
    return matched || fail_no_match(word, (const char *const *)names, error);
}

static bool select_word(Selection *selection, const char *word, GError **error)
{
    const char *extension = strrchr(word, '.');
    if (g_file_test(word, G_FILE_TEST_IS_DIR))
        return select_folder(selection, word) || select_pattern(selection, word, error);
    /* A program that happens to have a kernel's name is no manifest. */
    if (!g_file_test(word, G_FILE_TEST_EXISTS) || !(extension || strchr(word, '/')))
        return select_pattern(selection, word, error);
    if (source_has_extension(word))
        return error_set(error, DK_ERROR_INPUT,
                         "%s is a kernel's source; 'diffkern new %s' writes the manifest to run",
                         word, word);
    select_path(selection, word);
    return true;
}

GPtrArray *catalogue_select(const char *const *words, GError **error)
{
    if (!words || !*words)
        return list_catalogue(false, error);
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr);
    Selection selection = {paths, seen};
    for (; *words; words++) {
        if (!select_word(&selection, *words, error))
            return nullptr;
    }
    return g_steal_pointer(&paths);
}
