/* Installing toolchains from conda-forge. */
#include "toolchains/install.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "support/error.h"
#include "support/files.h"
#include "toolchains/conda.h"
#include "toolchains/probe.h"

#define INSTALL_LOCK "install"
#define SCRATCH_PREFIX ".partial-"

enum {
    TICK_US = 500 * 1000,
    MOST_ATTEMPTS = 4,
};

typedef enum {
    FETCH_ALONE,   /* just the package: NVIDIA's tools need only libc */
    FETCH_CLOSURE, /* with all that it depends on */
    FETCH_KIT,     /* with kit_packages, of the same release */
} Fetch;

typedef struct {
    ToolKind kind;
    const char *package; /* a shell pattern */
    const char *build;   /* likewise */
    int oldest_major;
    int newest_major; /* 0 is no limit */
    bool by_minor;    /* the package's third number is not the tool's */
    Fetch fetch;
    const char *clutter; /* what matches this is deleted, unless it matches `kept` */
    const char *kept;
} Recipe;

static const Recipe recipes[] = {
    /* Plain "clang" brings a sysroot and binutils. The other builds are patched for ROOT. */
    {TOOL_LLVM, "clang-[0-9]*", "default_*", 11, 0, false, FETCH_CLOSURE, nullptr, nullptr},
    {TOOL_NVRTC, "cudatoolkit", "*", 11, 11, true, FETCH_ALONE, "lib/*", "libnvrtc*"},
    {TOOL_NVRTC, "cuda-nvrtc", "*", 12, 0, false, FETCH_ALONE, nullptr, nullptr},
    {TOOL_PTXAS, "cuda-nvcc-tools", "*", 12, 0, false, FETCH_ALONE, "bin/*", "ptxas"},
    {TOOL_NVDISASM, "cuda-nvdisasm", "*", 12, 0, false, FETCH_ALONE, nullptr, nullptr},
    {TOOL_CUDA, "cuda-nvvm-tools", "*", 12, 0, true, FETCH_KIT, "nvvm/*", "libdevice"},
};

static const char *const kit_packages[] = {"cuda-cudart-dev_linux-64", "cuda-crt-dev_linux-64",
                                           "cuda-cccl_linux-64", "cuda-nvrtc-dev"};

typedef struct {
    const Recipe *recipe;
    char *package;
    char *pin;
} Offer;

struct Installer {
    InstallProgress *progress;
    int lock_fd;
    char *scratch;
    Conda *conda;
    GPtrArray *versions[TOOL_KIND_COUNT]; /* null until searched; the keys of `offers` */
    GHashTable *offers[TOOL_KIND_COUNT];
};

static void offer_free(void *data)
{
    Offer *offer = data;
    g_free(offer->package);
    g_free(offer->pin);
    g_free(offer);
}

Installer *installer_new(InstallProgress *progress)
{
    Installer *installer = g_new(Installer, 1);
    *installer = (Installer){.progress = progress, .lock_fd = -1};
    return installer;
}

void installer_free(Installer *installer)
{
    for (int kind = 0; kind < TOOL_KIND_COUNT; kind++) {
        g_clear_pointer(&installer->versions[kind], g_ptr_array_unref);
        g_clear_pointer(&installer->offers[kind], g_hash_table_unref);
    }
    g_clear_pointer(&installer->conda, conda_free);
    if (installer->scratch)
        files_remove_tree(installer->scratch);
    if (installer->lock_fd >= 0)
        close(installer->lock_fd);
    g_free(installer->scratch);
    g_free(installer);
}

G_GNUC_PRINTF(3, 4)
static void tell(const Installer *installer, bool passing, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *line = g_strdup_vprintf(format, args);
    va_end(args);
    installer->progress(line, passing);
}

/* Needs the lock. Clears away what a killed install left. */
static char *make_scratch(GError **error)
{
    g_autofree char *folder = places_installed_path(nullptr);
    g_auto(GStrv) stale = places_glob(folder, SCRATCH_PREFIX "*");
    for (char **path = stale; *path; path++)
        files_remove_tree(*path);
    g_autofree char *scratch = places_installed_path(SCRATCH_PREFIX "XXXXXX");
    if (g_mkdtemp(scratch))
        return g_steal_pointer(&scratch);
    error_set(error, DK_ERROR_ENVIRONMENT, "cannot write to %s: %s", folder, g_strerror(errno));
    return nullptr;
}

static bool begin(Installer *installer, GError **error)
{
    if (installer->conda)
        return true;
    if (installer->lock_fd < 0) {
        tell(installer, true, "waiting for any other install to end");
        installer->lock_fd = places_lock(INSTALL_LOCK, error);
    }
    if (installer->lock_fd >= 0 && !installer->scratch)
        installer->scratch = make_scratch(error);
    if (installer->scratch)
        installer->conda = conda_new(installer->scratch, error);
    return installer->conda != nullptr;
}

/* The version that users ask for this package by, or null if the recipe does not take it. */
static char *offered_version(const Recipe *recipe, const CondaPackage *package)
{
    const char *version = package->version;
    int major = (int)g_ascii_strtoll(version, nullptr, 10);
    bool is_release = !version[strspn(version, G_CSET_DIGITS ".")];
    if (!is_release || fnmatch(recipe->build, package->build, 0) != 0 ||
        major < recipe->oldest_major || (recipe->newest_major && major > recipe->newest_major))
        return nullptr;
    const char *dot = strchr(version, '.');
    const char *end = recipe->by_minor && dot ? strchr(dot + 1, '.') : nullptr;
    return end ? g_strndup(version, (size_t)(end - version)) : g_strdup(version);
}

static bool gather_offers(Conda *conda, const Recipe *recipe, GHashTable *offers, GError **error)
{
    g_autoptr(GPtrArray) packages = conda_search(conda, recipe->package, error);
    for (guint i = 0; packages && i < packages->len; i++) {
        const CondaPackage *package = packages->pdata[i];
        g_autofree char *version = offered_version(recipe, package);
        const Offer *known = version ? g_hash_table_lookup(offers, version) : nullptr;
        /* micromamba lists the newest build first. */
        if (!version || known)
            continue;
        Offer offer = {recipe, g_strdup(package->name), g_strdup(package->pin)};
        g_hash_table_insert(offers, g_steal_pointer(&version), g_memdup2(&offer, sizeof offer));
    }
    return packages != nullptr;
}

const GPtrArray *installer_available(Installer *installer, ToolKind kind, GError **error)
{
    if (installer->versions[kind])
        return installer->versions[kind];
    if (!begin(installer, error))
        return nullptr;
    tell(installer, true, "asking conda-forge for its releases of %s", tool_kind_names[kind]);
    g_autoptr(GHashTable) offers =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, offer_free);
    for (size_t i = 0; i < G_N_ELEMENTS(recipes); i++) {
        if (recipes[i].kind == kind && !gather_offers(installer->conda, &recipes[i], offers, error))
            return nullptr;
    }
    GPtrArray *versions = installer->versions[kind] = g_ptr_array_new();
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, offers);
    for (void *version; g_hash_table_iter_next(&iterator, &version, nullptr);)
        g_ptr_array_add(versions, version);
    g_ptr_array_sort(versions, tool_compare_versions);
    installer->offers[kind] = g_steal_pointer(&offers);
    return versions;
}

/* Some releases are known by two numbers here and by three to the tool itself. */
static bool versions_agree(const char *version, const char *wanted)
{
    return tool_version_matches(version, wanted) ||
           (strchr(version, '.') == strrchr(version, '.') && tool_version_matches(wanted, version));
}

GStrv install_find(ToolSpec spec)
{
    g_autofree char *folder = places_installed_path(nullptr);
    g_autofree char *pattern = g_strconcat(tool_kind_names[spec.kind], "@*", nullptr);
    g_auto(GStrv) paths = places_glob(folder, pattern);
    g_autoptr(GStrvBuilder) found = g_strv_builder_new();
    for (char **path = paths; *path; path++) {
        if (versions_agree(strrchr(*path, '@') + 1, spec.version))
            g_strv_builder_add(found, *path);
    }
    return g_strv_builder_end(found);
}

static bool is_installed(ToolSpec spec)
{
    g_auto(GStrv) folders = install_find(spec);
    return spec.version && *folders;
}

bool installer_check(Installer *installer, ToolSpec spec, GError **error)
{
    if (is_installed(spec))
        return true;
    const GPtrArray *versions = installer_available(installer, spec.kind, error);
    if (!versions)
        return false;
    for (guint i = 0; i < versions->len; i++) {
        if (versions_agree(versions->pdata[i], spec.version))
            return true;
    }
    const char *kind = tool_kind_names[spec.kind];
    if (!versions->len)
        return error_set(error, DK_ERROR_ENVIRONMENT,
                         "conda-forge lists no release of %s; check the network", kind);
    g_autofree char *nearest = tool_nearest_versions(spec.kind, versions, spec.version);
    return error_set(error, DK_ERROR_INPUT, "conda-forge has no %s@%s; the nearest are %s", kind,
                     spec.version, nearest);
}

/* One toolchain on its way in. */
typedef struct {
    Installer *installer;
    ToolKind kind;
    const char *label; /* "llvm@14.0.6", which is also its folder's name */
    const Offer *offer;
    char *const *pins; /* in place of an offer, with the hash that they must give */
    Hash hash;
    GAsyncQueue *finished;
} Delivery;

static void *show_progress(void *data)
{
    const Delivery *delivery = data;
    const Conda *conda = delivery->installer->conda;
    size_t before = conda_downloaded_bytes(conda);
    gint64 start_us = g_get_monotonic_time();
    while (!g_async_queue_timeout_pop(delivery->finished, TICK_US))
        tell(delivery->installer, true, "%s: %zu MB downloaded, %d s", delivery->label,
             (MAX(conda_downloaded_bytes(conda), before) - before) / 1000000,
             (int)((g_get_monotonic_time() - start_us) / G_USEC_PER_SEC));
    return nullptr;
}

static bool fetch(const Delivery *delivery, const char *prefix, GError **error)
{
    Conda *conda = delivery->installer->conda;
    const Offer *offer = delivery->offer;
    if (!offer)
        return conda_create_pinned(conda, prefix, delivery->pins, error);
    if (offer->recipe->fetch == FETCH_ALONE)
        return conda_create_pinned(conda, prefix, (char *[]){offer->pin, nullptr}, error);

    const char *version = strchr(delivery->label, '@') + 1;
    g_autoptr(GPtrArray) specs = g_ptr_array_new_null_terminated(0, g_free, TRUE);
    bool is_kit = offer->recipe->fetch == FETCH_KIT;
    g_ptr_array_add(specs, g_strdup_printf("%s %s%s %s", offer->package, version,
                                           is_kit ? ".*" : "", offer->recipe->build));
    for (size_t i = 0; is_kit && i < G_N_ELEMENTS(kit_packages); i++)
        g_ptr_array_add(specs, g_strdup_printf("%s %s.*", kit_packages[i], version));
    return conda_create(conda, prefix, (char **)specs->pdata, !is_kit, error);
}

static void remove_clutter(ToolKind kind, const char *prefix)
{
    for (size_t i = 0; i < G_N_ELEMENTS(recipes); i++) {
        if (recipes[i].kind != kind || !recipes[i].clutter)
            continue;
        g_auto(GStrv) paths = places_glob(prefix, recipes[i].clutter);
        for (char **path = paths; *path; path++) {
            if (fnmatch(recipes[i].kept, strrchr(*path, '/') + 1, 0) != 0)
                files_remove_tree(*path);
        }
    }
}

static bool verify(const Delivery *delivery, const char *prefix, GError **error)
{
    g_autoptr(Survey) survey = survey_new();
    survey_add_path(survey, "installed", prefix);
    for (guint i = 0; i < survey->candidates->len; i++) {
        const Candidate *candidate = survey->candidates->pdata[i];
        if (candidate->kind != delivery->kind)
            continue;
        Probe probe;
        probe_candidate(candidate, &probe);
        bool is_sound =
            probe.tool && (delivery->offer || hash_equal(probe.tool->hash, delivery->hash));
        if (!is_sound)
            error_set(error, DK_ERROR_ENVIRONMENT, "what was downloaded is of no use: %s",
                      probe.tool ? "its hash is not the locked one" : probe.rejection);
        probe_clear(&probe);
        return is_sound;
    }
    return error_set(error, DK_ERROR_ENVIRONMENT, "the packages hold no %s",
                     tool_kind_names[delivery->kind]);
}

static bool move(const char *from, const char *to, GError **error)
{
    return rename(from, to) == 0 ||
           error_set(error, DK_ERROR_ENVIRONMENT, "cannot move %s to %s: %s", from, to,
                     g_strerror(errno));
}

static bool deliver(Delivery *delivery, GError **error)
{
    Installer *installer = delivery->installer;
    g_autofree char *prefix = g_build_filename(installer->scratch, "new", nullptr);
    g_autofree char *destination = places_installed_path(delivery->label);
    tell(installer, false, "installing %s", delivery->label);

    delivery->finished = g_async_queue_new();
    GThread *ticker = g_thread_new("progress", show_progress, delivery);
    bool done = fetch(delivery, prefix, error);
    g_async_queue_push(delivery->finished, delivery);
    g_thread_join(ticker);
    g_async_queue_unref(delivery->finished);

    if (done)
        remove_clutter(delivery->kind, prefix);
    done = done && verify(delivery, prefix, error) && move(prefix, destination, error);
    if (done)
        tell(installer, false, "installed %s in %s", delivery->label, destination);
    else
        g_prefix_error(error, "cannot install %s: ", delivery->label);
    files_remove_tree(prefix);
    return done;
}

static bool report_installed(const Installer *installer, ToolSpec spec)
{
    g_auto(GStrv) folders = install_find(spec);
    if (!spec.version || !*folders)
        return false;
    tell(installer, false, "%s is installed already",
         strrchr(folders[g_strv_length(folders) - 1], '/') + 1);
    return true;
}

bool installer_install(Installer *installer, ToolSpec spec, GError **error)
{
    if (!installer_check(installer, spec, error))
        return false;
    if (report_installed(installer, spec))
        return true;
    /* conda-forge lists some releases that cannot be installed; the one before will do. */
    const GPtrArray *versions = installer_available(installer, spec.kind, error);
    g_autoptr(GError) failure = nullptr;
    for (guint i = versions ? versions->len : 0, attempts = 0;
         i-- > 0 && attempts < MOST_ATTEMPTS;) {
        const char *version = versions->pdata[i];
        if (!versions_agree(version, spec.version))
            continue;
        if (attempts++)
            tell(installer, false, "%.*s", (int)strcspn(failure->message, "\n"), failure->message);
        g_clear_error(&failure);
        g_autofree char *label = g_strconcat(tool_kind_names[spec.kind], "@", version, nullptr);
        Delivery delivery = {installer, spec.kind, label,
                             .offer = g_hash_table_lookup(installer->offers[spec.kind], version)};
        if (report_installed(installer, (ToolSpec){spec.kind, version}) ||
            deliver(&delivery, &failure))
            return true;
        if (!g_error_matches(failure, DK_ERROR, DK_ERROR_UNSUPPORTED))
            break;
    }
    if (failure)
        g_propagate_error(error, g_steal_pointer(&failure));
    return false;
}

static bool holds_pins(const char *folder, char *const *pins)
{
    g_auto(GStrv) found = conda_read_pins(folder);
    return g_strv_equal((const char *const *)found, (const char *const *)pins);
}

bool installer_install_pinned(Installer *installer, ToolSpec spec, char *const *pins, Hash hash,
                              GError **error)
{
    if (!begin(installer, error))
        return false;
    /* Another build may have the plain name, or another install may have just made this one. */
    g_autofree char *plain = g_strdup_printf("%s@%.*s", tool_kind_names[spec.kind],
                                             (int)strcspn(spec.version, "+"), spec.version);
    g_autofree char *suffixed = g_strdup_printf("%s+%.8s", plain, hash_hex(hash).text);
    const char *labels[] = {plain, suffixed};
    for (size_t i = 0; i < G_N_ELEMENTS(labels); i++) {
        g_autofree char *folder = places_installed_path(labels[i]);
        if (!g_file_test(folder, G_FILE_TEST_EXISTS))
            return deliver(&(Delivery){installer, spec.kind, labels[i], .pins = pins, .hash = hash},
                           error);
        if (holds_pins(folder, pins))
            break;
    }
    return true;
}

bool install_remove(const char *folder, GError **error)
{
    int lock_fd = places_lock(INSTALL_LOCK, error);
    if (lock_fd < 0)
        return false;
    /* A rename needs no free space, and hides the toolchain all at once. */
    g_autofree char *name = g_strdup_printf(SCRATCH_PREFIX "removed-%d", getpid());
    g_autofree char *hidden = places_installed_path(name);
    bool moved = move(folder, hidden, error);
    files_remove_tree(hidden);
    close(lock_fd);
    return moved;
}
