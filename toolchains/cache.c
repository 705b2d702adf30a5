/* The build cache: one checksummed, compressed file an entry, whose time is that of its last use.
 */
#include "toolchains/cache.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "support/files.h"
#include "support/worker.h"
#include "toolchains/source.h"

/* Key, how the process ended, log, output, and each header's path, size and time. */
#define ENTRY_VARIANT_TYPE "((tt)yisaya(ayxx))"

enum {
    ENTRY_LIMIT_BYTES = 2 * PROCESS_OUTPUT_LIMIT_BYTES,
    TOUCH_INTERVAL_S = 3600,
};

typedef struct {
    gint64 size_bytes;
    gint64 time_ns;
} Stamp;

typedef struct {
    char *path;
    Stamp stamp;
} Entry;

char *cache_folder(void)
{
    const char *chosen = g_getenv("XDG_CACHE_HOME");
    if (chosen && g_path_is_absolute(chosen))
        return g_build_filename(chosen, "diffkern", "builds", nullptr);
    return g_build_filename(g_get_home_dir(), ".cache", "diffkern", "builds", nullptr);
}

static char *entry_path(Hash key)
{
    g_autofree char *folder = cache_folder();
    HashHex name = hash_hex(key);
    return g_strdup_printf("%s/%.2s/%s", folder, name.text, name.text + 2);
}

static Stamp stamp_of(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return (Stamp){-1, -1};
    return (Stamp){status.st_size, status.st_mtim.tv_sec * 1000000000 + status.st_mtim.tv_nsec};
}

static uint64_t age_s(Stamp stamp)
{
    gint64 age = (g_get_real_time() - stamp.time_ns / 1000) / G_USEC_PER_SEC;
    return age > 0 ? (uint64_t)age : 0;
}

static bool headers_are_unchanged(GVariant *headers)
{
    for (size_t i = 0; i < g_variant_n_children(headers); i++) {
        g_autofree char *path = nullptr;
        Stamp then;
        g_variant_get_child(headers, i, "(^ayxx)", &path, &then.size_bytes, &then.time_ns);
        Stamp now = stamp_of(path);
        if (now.size_bytes != then.size_bytes || now.time_ns != then.time_ns)
            return false;
    }
    return true;
}

bool cache_load(Hash key, ProcessResult *result)
{
    g_autofree char *path = entry_path(key);
    g_autoptr(GBytes) packed = files_read(path, ENTRY_LIMIT_BYTES, nullptr);
    g_autoptr(GBytes) plain =
        packed ? files_decompress(packed, ENTRY_LIMIT_BYTES, nullptr) : nullptr;
    if (!plain)
        return false;
    g_autoptr(GVariant) entry = g_variant_ref_sink(
        g_variant_new_from_bytes(G_VARIANT_TYPE(ENTRY_VARIANT_TYPE), plain, FALSE));
    Hash stored;
    guint8 end = 0;
    int code = 0;
    g_autofree char *log = nullptr;
    g_autoptr(GVariant) output = nullptr;
    g_autoptr(GVariant) headers = nullptr;
    g_variant_get(entry, "((tt)yis@ay@a(ayxx))", &stored.high, &stored.low, &end, &code, &log,
                  &output, &headers);
    if (!hash_equal(stored, key) || end > PROCESS_SIGNALLED || !headers_are_unchanged(headers))
        return false;
    *result = (ProcessResult){end, code, bytes_terminated(g_variant_get_data_as_bytes(output)),
                              g_steal_pointer(&log)};
    if (age_s(stamp_of(path)) > TOUCH_INTERVAL_S)
        utimensat(AT_FDCWD, path, nullptr, 0);
    return true;
}

void cache_store(Hash key, const ProcessResult *result, const GPtrArray *headers)
{
    GVariantBuilder stamps;
    g_variant_builder_init(&stamps, G_VARIANT_TYPE("a(ayxx)"));
    for (unsigned i = 0; headers && i < headers->len; i++) {
        Stamp stamp = stamp_of(headers->pdata[i]);
        g_variant_builder_add(&stamps, "(^ayxx)", headers->pdata[i], stamp.size_bytes,
                              stamp.time_ns);
    }
    g_autoptr(GVariant) entry = g_variant_ref_sink(
        g_variant_new("((tt)yis@aya(ayxx))", key.high, key.low, result->end, result->code,
                      result->log, variant_new_bytes(result->output), &stamps));
    g_autoptr(GBytes) plain = g_variant_get_data_as_bytes(entry);
    g_autoptr(GBytes) packed = files_compress(plain);
    g_autofree char *path = entry_path(key);
    files_write(path, g_bytes_get_data(packed, nullptr), g_bytes_get_size(packed), nullptr);
}

static void list_entries(const char *folder, unsigned depth, GArray *entries)
{
    g_autoptr(GDir) listing = g_dir_open(folder, 0, nullptr);
    for (const char *name; listing && (name = g_dir_read_name(listing));) {
        g_autofree char *path = g_build_filename(folder, name, nullptr);
        if (g_file_test(path, G_FILE_TEST_IS_SYMLINK))
            continue;
        if (depth) {
            list_entries(path, depth - 1, entries);
        } else {
            Entry entry = {.stamp = stamp_of(path), .path = g_strdup(path)};
            g_array_append_val(entries, entry);
        }
    }
}

static int newest_first(const void *a, const void *b)
{
    gint64 first = ((const Entry *)a)->stamp.time_ns;
    gint64 second = ((const Entry *)b)->stamp.time_ns;
    return (first < second) - (first > second);
}

CacheTotals cache_trim(const CacheTrim *trim)
{
    g_autofree char *folder = cache_folder();
    g_autoptr(GArray) entries = g_array_new(FALSE, FALSE, sizeof(Entry));
    list_entries(folder, 1, entries);
    g_array_sort(entries, newest_first);
    CacheTotals totals = {};
    uint64_t seen_bytes = 0;
    for (unsigned i = 0; i < entries->len; i++) {
        Entry *entry = &g_array_index(entries, Entry, i);
        uint64_t size_bytes = (uint64_t)MAX(entry->stamp.size_bytes, 0);
        seen_bytes += size_bytes;
        bool unwanted = seen_bytes > trim->max_size_bytes || age_s(entry->stamp) >= trim->max_age_s;
        if (unwanted && (trim->dry_run || unlink(entry->path) == 0)) {
            totals.freed_entries++;
            totals.freed_bytes += size_bytes;
        } else {
            totals.kept_entries++;
            totals.kept_bytes += size_bytes;
        }
        g_free(entry->path);
    }
    return totals;
}
