/* micromamba and conda-forge. */
#include "toolchains/conda.h"

#include <jansson.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "support/error.h"
#include "support/files.h"
#include "support/process.h"
#include "toolchains/places.h"

#define CHANNEL "--override-channels", "--channel", "conda-forge"

/* conda writes an environment's path into some of its files. A fixed one keeps their hashes the
 * same wherever they are installed; the tools find their libraries by relative paths. */
#define RELOCATION "--relocate-prefix", "/nonexistent/diffkern"

enum {
    CONDA_TIMEOUT_MS = 2 * 3600 * 1000,
    FULL_DISK_BYTES = 1 << 20,
    SHOWN_LINES = 3, /* of micromamba's log */
};

struct Conda {
    char *program;
    char *folder;
    char *channel_url; /* learnt from a search, so that the user's mirror is used */
};

static const struct {
    const char *pattern;
    DkError code;
    const char *meaning;
} failures[] = {
    {"No space left|quota exceeded|Failure writing output", DK_ERROR_ENVIRONMENT,
     "the disk is full; $XDG_DATA_HOME chooses another place"},
    /* micromamba deletes what it was unpacking, so the disk no longer looks full. */
    {"when extracting", DK_ERROR_ENVIRONMENT,
     "a package could not be unpacked, most likely because the disk is full; $XDG_DATA_HOME "
     "chooses another place"},
    {"SSL|certificate", DK_ERROR_ENVIRONMENT,
     "no secure connection to conda-forge; are CA certificates installed?"},
    {"resolve (host|proxy)|connect to|timed? ?out|Download error|not loaded|Could not load",
     DK_ERROR_ENVIRONMENT, "conda-forge cannot be reached; check the network, or $https_proxy"},
    {"SHA256|checksum", DK_ERROR_ENVIRONMENT, "a download does not have the expected hash"},
    {"Could not solve|\\b40[34]\\b", DK_ERROR_UNSUPPORTED, "conda-forge lacks a package for it"},
};

char *conda_find_program(void)
{
    const char *chosen = g_getenv("MAMBA_EXE");
    if (chosen && g_file_test(chosen, G_FILE_TEST_IS_EXECUTABLE))
        return g_strdup(chosen);
    char *found = g_find_program_in_path("micromamba");
    g_autofree char *own = g_build_filename(g_get_home_dir(), ".local/bin/micromamba", nullptr);
    return found ? found : g_find_program_in_path(own);
}

/* micromamba records every environment in ~/.conda/environments.txt and cannot be told not to. So
 * its home is our folder, with links to the user's mirror and proxy settings. */
static void link_settings(const char *folder)
{
    static const char *const settings[] = {".condarc",       ".mambarc",        ".netrc",
                                           ".config",        ".mamba",          ".conda/.condarc",
                                           ".conda/condarc", ".conda/condarc.d"};
    g_autofree char *subfolder = g_build_filename(folder, ".conda", nullptr);
    mkdir(subfolder, 0700);
    for (size_t i = 0; i < G_N_ELEMENTS(settings); i++) {
        g_autofree char *theirs = g_build_filename(g_get_home_dir(), settings[i], nullptr);
        g_autofree char *ours = g_build_filename(folder, settings[i], nullptr);
        if (g_file_test(theirs, G_FILE_TEST_EXISTS) && symlink(theirs, ours) != 0)
            return;
    }
}

Conda *conda_new(const char *folder, GError **error)
{
    char *program = conda_find_program();
    if (!program) {
        error_set(error, DK_ERROR_ENVIRONMENT,
                  "installing needs micromamba, which is not on PATH; './bootstrap run' fetches "
                  "it, or $MAMBA_EXE can name it");
        return nullptr;
    }
    link_settings(folder);
    Conda *conda = g_new(Conda, 1);
    *conda = (Conda){.program = program, .folder = g_strdup(folder)};
    return conda;
}

void conda_free(Conda *conda)
{
    g_free(conda->program);
    g_free(conda->folder);
    g_free(conda->channel_url);
    g_free(conda);
}

static const char *text_of(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

/* With --json, micromamba puts most of its log into the reply. */
static char *complaints(const json_t *reply, const ProcessResult *result)
{
    GString *log = g_string_new("");
    const json_t *history = json_object_get(reply, "log_history");
    for (size_t i = 0; i < json_array_size(history); i++) {
        const char *message = text_of(json_array_get(history, i), "message");
        if (!strstr(log->str, message) && !g_str_has_prefix(message, "Security Warning"))
            g_string_append_printf(log, "%s\n", message);
    }
    g_string_append(log, result->log);
    return g_strstrip(g_string_free(log, FALSE));
}

static bool disk_is_full(const char *folder)
{
    struct statvfs disk;
    return statvfs(folder, &disk) == 0 && disk.f_blocks &&
           disk.f_bavail * disk.f_frsize < FULL_DISK_BYTES;
}

static void explain_failure(const Conda *conda, const json_t *reply, const ProcessResult *result,
                            GError **error)
{
    if (result->end == PROCESS_INTERRUPTED) {
        error_set(error, DK_ERROR_INTERRUPTED, "interrupted");
        return;
    }
    g_autofree char *log = complaints(reply, result);
    const char *evidence = disk_is_full(conda->folder) ? "No space left" : log;
    g_auto(GStrv) lines = g_strsplit(log, "\n", SHOWN_LINES + 1);
    if (g_strv_length(lines) > SHOWN_LINES)
        g_clear_pointer(&lines[SHOWN_LINES], g_free);
    g_autofree char *shown = g_strjoinv("\n  ", lines);
    for (size_t i = 0; i < G_N_ELEMENTS(failures); i++) {
        if (g_regex_match_simple(failures[i].pattern, evidence, G_REGEX_CASELESS, 0)) {
            error_set(error, failures[i].code, "%s\nmicromamba said: %s", failures[i].meaning,
                      shown);
            return;
        }
    }
    g_autofree char *end = process_describe_end(result);
    error_set(error, DK_ERROR_ENVIRONMENT, "micromamba %s: %s", end, shown);
}

/* Runs `micromamba WORDS... MORE...`. The reply is JSON null if it printed none. */
static json_t *run(const Conda *conda, const char *const *words, char *const *more, GError **error)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add(builder, conda->program);
    g_strv_builder_addv(builder, (const char **)words);
    g_strv_builder_add_many(builder, "--json", "--yes", nullptr);
    g_strv_builder_addv(builder, (const char **)more);
    g_auto(GStrv) argv = g_strv_builder_end(builder);
    g_autofree char *root = g_strconcat("MAMBA_ROOT_PREFIX=", conda->folder, nullptr);
    g_autofree char *home = g_strconcat("HOME=", conda->folder, nullptr);
    /* Relative, because this variable is split at commas. */
    const char *environment[] = {root, "CONDA_PKGS_DIRS=pkgs", home, "CONDA_PREFIX", nullptr};
    ProcessSpec spec = {.argv = (const char *const *)argv,
                        .environment = environment,
                        .directory = conda->folder,
                        .timeout_ms = CONDA_TIMEOUT_MS};
    g_auto(ProcessResult) result = {};
    if (!process_run(&spec, &result, error))
        return nullptr;
    json_t *reply =
        json_loads(g_bytes_get_data(result.output, nullptr), JSON_DISABLE_EOF_CHECK, nullptr);
    if (process_succeeded(&result))
        return reply ? reply : json_null();
    explain_failure(conda, reply, &result, error);
    json_decref(reply);
    return nullptr;
}

/* Where "SUBDIR/FILE" starts in a package's address. */
static const char *url_tail(const char *url)
{
    const char *file = strrchr(url, '/');
    const char *subdir = file ? memrchr(url, '/', (size_t)(file - url)) : nullptr;
    return subdir ? subdir + 1 : url;
}

static char *pin_of(const json_t *record)
{
    return g_strconcat(url_tail(text_of(record, "url")), "#", text_of(record, "sha256"), nullptr);
}

static void package_free(void *data)
{
    CondaPackage *package = data;
    g_free(package->name);
    g_free(package->version);
    g_free(package->build);
    g_free(package->pin);
    g_free(package);
}

GPtrArray *conda_search(Conda *conda, const char *pattern, GError **error)
{
    json_auto_t *reply = run(conda, (const char *[]){"search", CHANNEL, pattern, nullptr},
                             (char *[]){nullptr}, error);
    if (!reply)
        return nullptr;
    const json_t *records = json_object_get(json_object_get(reply, "result"), "pkgs");
    GPtrArray *packages = g_ptr_array_new_with_free_func(package_free);
    for (size_t i = 0; i < json_array_size(records); i++) {
        const json_t *record = json_array_get(records, i);
        CondaPackage package = {g_strdup(text_of(record, "name")),
                                g_strdup(text_of(record, "version")),
                                g_strdup(text_of(record, "build")), pin_of(record)};
        g_ptr_array_add(packages, g_memdup2(&package, sizeof package));
        const char *url = text_of(record, "url");
        if (!conda->channel_url)
            conda->channel_url = g_strndup(url, (size_t)(url_tail(url) - url));
    }
    return packages;
}

bool conda_create(Conda *conda, const char *prefix, char *const *specs, bool with_dependencies,
                  GError **error)
{
    const char *words[] = {"create",   CHANNEL, RELOCATION,
                           "--prefix", prefix,  with_dependencies ? nullptr : "--no-deps",
                           nullptr};
    json_auto_t *reply = run(conda, words, specs, error);
    return reply != nullptr;
}

bool conda_create_pinned(Conda *conda, const char *prefix, char *const *pins, GError **error)
{
    if (!conda->channel_url) {
        g_autoptr(GPtrArray) any = conda_search(conda, "cuda-nvdisasm", error);
        if (!any)
            return false;
        if (!conda->channel_url)
            return error_set(error, DK_ERROR_ENVIRONMENT, "conda-forge lists no CUDA packages");
    }
    g_autoptr(GString) list = g_string_new("@EXPLICIT\n");
    for (; *pins; pins++)
        g_string_append_printf(list, "%s%s\n", conda->channel_url, *pins);
    g_autofree char *path = g_build_filename(conda->folder, "packages.txt", nullptr);
    if (!files_write(path, list->str, list->len, error))
        return false;
    json_auto_t *reply = run(
        conda, (const char *[]){"create", RELOCATION, "--prefix", prefix, "--file", path, nullptr},
        (char *[]){nullptr}, error);
    return reply != nullptr;
}

bool conda_is_pin(const char *text)
{
    return g_regex_match_simple("^(linux-64|noarch)/\\w[\\w.+!-]*#[0-9a-f]{64}\\z", text,
                                G_REGEX_RAW, 0);
}

GStrv conda_read_pins(const char *prefix)
{
    g_auto(GStrv) paths = places_glob(prefix, "conda-meta/*.json");
    g_autoptr(GStrvBuilder) pins = g_strv_builder_new();
    for (char **path = paths; *path; path++) {
        json_auto_t *record = json_load_file(*path, 0, nullptr);
        g_autofree char *pin = pin_of(record);
        g_strv_builder_add(pins, pin);
    }
    return g_strv_builder_end(pins);
}

size_t conda_downloaded_bytes(const Conda *conda)
{
    /* micromamba 2 files its downloads by scheme, server, channel and platform. */
    static const char *const patterns[] = {"pkgs/*.conda", "pkgs/*.bz2", "pkgs/*/*/*/*/*.conda",
                                           "pkgs/*/*/*/*/*.bz2"};
    size_t total = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(patterns); i++) {
        g_auto(GStrv) paths = places_glob(conda->folder, patterns[i]);
        struct stat status;
        for (char **path = paths; *path; path++)
            total += stat(*path, &status) == 0 ? (size_t)status.st_size : 0;
    }
    return total;
}
