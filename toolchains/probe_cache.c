/* One file for each candidate, so that processes which see different tools never undo each other's
 * work. It holds a hash of the rest, then a GVariant. Paths are byte strings: they need not be
 * UTF-8. */
#include "toolchains/probe_cache.h"

#include <string.h>
#include <sys/stat.h>

#include "config.h"
#include "support/files.h"

/* The stamp, the time, the files, the rejection, and the tool. */
#define ENTRY_TYPE "(ttxaayayv)"
#define ENTRY_FORMAT "(ttx^aay^ayv)"
#define TOOL_FORMAT "(^aytttt^ay^ay^ay^ayu^aay^aay^aay)"
#define TOOL_TYPE "(ayttttayayayayuaayaayaay)"

enum {
    ENTRY_LIMIT_BYTES = 1 << 20,
    /* Of a rejection, or a script's answer: both may depend on files that we do not know of. */
    DOUBTFUL_LIFE_SECONDS = 3600,
};

static char *entry_path(const Candidate *candidate)
{
    Hash key = hash_add_text((Hash){.low = candidate->kind}, DK_VERSION ENTRY_TYPE TOOL_TYPE);
    key = hash_add_text(key, candidate->path);
    key = hash_add_text(key, g_getenv("LD_LIBRARY_PATH"));
    return g_build_filename(g_get_user_cache_dir(), "diffkern/tools", hash_hex(key).text, nullptr);
}

/* The change time would also catch a rewrite that keeps the size and the modification time, but
 * conda changes it whenever it links the same file into another environment. */
static Hash stamp_files(const char *const *paths)
{
    Hash stamp = {};
    for (; *paths; paths++) {
        struct stat status = {};
        stat(*paths, &status);
        uint64_t facts[] = {status.st_ino, status.st_mode, (uint64_t)status.st_size,
                            (uint64_t)status.st_mtim.tv_sec, (uint64_t)status.st_mtim.tv_nsec};
        stamp = hash_combine(stamp, hash_data(facts, sizeof facts));
    }
    return stamp;
}

static const char *or_empty(const char *text)
{
    return text ? text : "";
}

static void empty_to_null(char **text)
{
    if (!**text)
        g_clear_pointer(text, g_free);
}

static GVariant *tool_to_variant(const Tool *tool)
{
    if (!tool)
        return g_variant_new("()");
    return g_variant_new(TOOL_FORMAT, tool->version, tool->hash.high, tool->hash.low,
                         tool->libdevice_hash.high, tool->libdevice_hash.low, or_empty(tool->clang),
                         or_empty(tool->library), or_empty(tool->builtins),
                         or_empty(tool->libdevice), tool->max_ptx, tool->archs, tool->clang_flags,
                         tool->cuda_includes);
}

static Tool *tool_from_variant(GVariant *variant, const Candidate *candidate)
{
    if (!g_variant_is_of_type(variant, G_VARIANT_TYPE(TOOL_TYPE)))
        return nullptr;
    const char *version;
    g_variant_get_child(variant, 0, "^&ay", &version);
    Tool *tool = tool_new(candidate->kind, version, candidate->path);
    g_strfreev(tool->archs);
    g_strfreev(tool->clang_flags);
    g_strfreev(tool->cuda_includes);
    g_variant_get(variant, TOOL_FORMAT, nullptr, &tool->hash.high, &tool->hash.low,
                  &tool->libdevice_hash.high, &tool->libdevice_hash.low, &tool->clang,
                  &tool->library, &tool->builtins, &tool->libdevice, &tool->max_ptx, &tool->archs,
                  &tool->clang_flags, &tool->cuda_includes);
    empty_to_null(&tool->clang);
    empty_to_null(&tool->library);
    empty_to_null(&tool->builtins);
    empty_to_null(&tool->libdevice);
    return tool;
}

static GVariant *read_entry(const Candidate *candidate)
{
    g_autofree char *path = entry_path(candidate);
    g_autoptr(GBytes) file = files_read(path, ENTRY_LIMIT_BYTES, nullptr);
    Hash check;
    if (!file || g_bytes_get_size(file) <= sizeof check)
        return nullptr;
    memcpy(&check, g_bytes_get_data(file, nullptr), sizeof check);
    g_autoptr(GBytes) body =
        g_bytes_new_from_bytes(file, sizeof check, g_bytes_get_size(file) - sizeof check);
    if (!hash_equal(check, hash_bytes(body)))
        return nullptr;
    return g_variant_ref_sink(g_variant_new_from_bytes(G_VARIANT_TYPE(ENTRY_TYPE), body, FALSE));
}

bool probe_cache_lookup(const Candidate *candidate, bool trust_rejections, Probe *probe)
{
    g_autoptr(GVariant) entry = read_entry(candidate);
    if (!entry)
        return false;
    Hash stamp;
    gint64 time_us;
    g_auto(GStrv) files = nullptr;
    g_autofree char *rejection = nullptr;
    g_autoptr(GVariant) tool = nullptr;
    g_variant_get(entry, ENTRY_FORMAT, &stamp.high, &stamp.low, &time_us, &files, &rejection,
                  &tool);
    if (!hash_equal(stamp, stamp_files((const char *const *)files)))
        return false;
    bool is_recent = (g_get_real_time() - time_us) / G_USEC_PER_SEC < DOUBTFUL_LIFE_SECONDS;
    if (!is_recent && (*rejection || probe_is_script(candidate->path)))
        return false;
    *probe = (Probe){.tool = tool_from_variant(tool, candidate)};
    if (*rejection && trust_rejections)
        probe->rejection = g_steal_pointer(&rejection);
    return probe->tool || probe->rejection;
}

void probe_cache_fill(const Candidate *candidate, Probe *probe)
{
    probe_candidate(candidate, probe);
    if (probe->is_transient)
        return;
    g_ptr_array_add(probe->files, nullptr);
    Hash stamp = stamp_files((const char *const *)probe->files->pdata);
    g_autoptr(GVariant) entry = g_variant_ref_sink(
        g_variant_new(ENTRY_FORMAT, stamp.high, stamp.low, g_get_real_time(), probe->files->pdata,
                      or_empty(probe->rejection), tool_to_variant(probe->tool)));
    g_autoptr(GBytes) body = g_variant_get_data_as_bytes(entry);
    Hash check = hash_bytes(body);
    g_autoptr(GString) file = g_string_new_len((const char *)&check, sizeof check);
    g_string_append_len(file, g_bytes_get_data(body, nullptr), (gssize)g_bytes_get_size(body));
    g_autofree char *path = entry_path(candidate);
    files_write(path, file->str, file->len, nullptr);
}
