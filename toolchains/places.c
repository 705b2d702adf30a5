/* Where toolchains may be. */
#include "toolchains/places.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "support/error.h"
#include "support/files.h"
#include "support/interrupt.h"

#define ADDED_FILE "added.txt"

enum {
    LIST_LIMIT_BYTES = 1 << 20,
    LOCK_POLL_US = 50 * 1000,
};

static const struct {
    const char *prefix;
    const char *rest; /* a shell pattern */
    ToolKind kind;
    bool is_library;
} file_names[] = {
    {"clang", "", TOOL_LLVM, false},
    {"clang-", "[0-9]*", TOOL_LLVM, false},
    {"ptxas", "", TOOL_PTXAS, false},
    {"ptxas-", "*", TOOL_PTXAS, false},
    {"nvdisasm", "", TOOL_NVDISASM, false},
    {"nvdisasm-", "*", TOOL_NVDISASM, false},
    {"libnvrtc.so", "*", TOOL_NVRTC, true},
    {"libLLVM.so", "*", TOOL_LLVM, true},
    {"libLLVM-", "[0-9]*.so*", TOOL_LLVM, true},
};

/* Within one installation. */
static const char *const tool_folders[] = {"", "bin", "lib", "lib64", "targets/x86_64-linux/lib"};
static const char *const include_folders[] = {"targets/x86_64-linux/include", "include", nullptr};
static const char *const libdevice_files[] = {
    "nvvm/libdevice/libdevice.10.bc",
    "lib/nvidia-cuda-toolkit/libdevice/libdevice.10.bc",
    nullptr,
};

/* Installations within a folder that the user names: NVIDIA's HPC SDK at any level, Triton,
 * NVIDIA's Python packages, and a folder of installed toolchains. */
static const char *const nested_layouts[] = {
    "Linux_x86_64/*/cuda/[0-9]*",
    "*/cuda/[0-9]*",
    "cuda/[0-9]*",
    "triton/backends/nvidia",
    "backends/nvidia",
    "nvidia/cu*",
    "cu[0-9]*",
    "cuda_nv*",
    "*@[0-9]*",
};

typedef enum {
    SEARCH_FOLDER,       /* the folder itself */
    SEARCH_INSTALLATION, /* its bin, lib and so on */
    SEARCH_NESTED,       /* and the installations within it */
} Search;

/* In order of precedence, which decides who keeps the plain name when two builds share a version:
 * the places that depend least on the user's shell come first. */
static const struct {
    const char *origin;
    const char *base; /* "/", "~", or "$" and a variable's name */
    const char *pattern;
    Search search;
    bool expected;
} usual_places[] = {
    {"system", "/", "usr/lib/llvm-*", SEARCH_INSTALLATION, false},
    {"system", "/", "usr/local/cuda*", SEARCH_INSTALLATION, false},
    {"system", "/", "opt/cuda", SEARCH_INSTALLATION, false},
    {"system", "/", "usr/lib/x86_64-linux-gnu", SEARCH_FOLDER, false},
    {"system", "/", "usr/lib64", SEARCH_FOLDER, false},
    {"HPC SDK", "/", "opt/nvidia/hpc_sdk", SEARCH_NESTED, false},
    {"$NVHPC_ROOT", "$NVHPC_ROOT", nullptr, SEARCH_NESTED, true},
    {"$CUDA_HOME", "$CUDA_HOME", nullptr, SEARCH_NESTED, true},
    {"$CUDA_PATH", "$CUDA_PATH", nullptr, SEARCH_NESTED, true},
    {"$CONDA_PREFIX", "$CONDA_PREFIX", nullptr, SEARCH_INSTALLATION, true},
    {"conda", "$MAMBA_ROOT_PREFIX", "envs/*", SEARCH_INSTALLATION, false},
    {"conda", "~", ".conda/envs/*", SEARCH_INSTALLATION, false},
};

static void place_free(void *data)
{
    Place *place = data;
    g_free(place->path);
    g_free(place);
}

static void candidate_free(void *data)
{
    Candidate *candidate = data;
    g_free(candidate->path);
    g_free(candidate->rejection);
    g_free(candidate);
}

Survey *survey_new(void)
{
    Survey *survey = g_new(Survey, 1);
    survey->places = g_ptr_array_new_with_free_func(place_free);
    survey->candidates = g_ptr_array_new_with_free_func(candidate_free);
    return survey;
}

void survey_free(Survey *survey)
{
    g_ptr_array_unref(survey->places);
    g_ptr_array_unref(survey->candidates);
    g_free(survey);
}

GStrv places_glob(const char *folder, const char *pattern)
{
    g_autoptr(GString) escaped = g_string_new("");
    for (; *folder; folder++)
        g_string_append_printf(escaped, "%s%c", strchr("*?[\\", *folder) ? "\\" : "", *folder);
    g_autofree char *whole = g_build_filename(escaped->str, pattern, nullptr);
    glob_t found;
    if (glob(whole, GLOB_NOSORT, nullptr, &found) != 0)
        return g_new0(char *, 1);
    qsort(found.gl_pathv, found.gl_pathc, sizeof(char *), tool_compare_versions);
    GStrv paths = g_strdupv(found.gl_pathv);
    globfree(&found);
    return paths;
}

static char *first_existing(const char *folder, const char *const *choices, const char *holding)
{
    for (; *choices; choices++) {
        g_autofree char *path = g_build_filename(folder, *choices, holding, nullptr);
        if (g_file_test(path, G_FILE_TEST_EXISTS))
            return g_build_filename(folder, *choices, nullptr);
    }
    return nullptr;
}

char *places_cuda_include(const char *toolkit)
{
    return first_existing(toolkit, include_folders, "cuda.h");
}

char *places_libdevice(const char *toolkit)
{
    return first_existing(toolkit, libdevice_files, nullptr);
}

static char *resolve(const char *path)
{
    char *real = realpath(path, nullptr);
    return real ? real : g_canonicalize_filename(path, nullptr);
}

static void add_candidate(Survey *survey, const Place *place, ToolKind kind, bool is_library,
                          const char *path)
{
    g_autofree char *real = resolve(path);
    for (guint i = 0; i < survey->candidates->len; i++) {
        const Candidate *known = survey->candidates->pdata[i];
        if (strcmp(known->path, real) == 0)
            return;
    }
    Candidate candidate = {
        .kind = kind, .is_library = is_library, .path = g_steal_pointer(&real), .place = place};
    g_ptr_array_add(survey->candidates, g_memdup2(&candidate, sizeof candidate));
}

static int file_name_row(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(file_names); i++) {
        if (g_str_has_prefix(name, file_names[i].prefix) &&
            fnmatch(file_names[i].rest, name + strlen(file_names[i].prefix), 0) == 0)
            return (int)i;
    }
    return -1;
}

static void consider_file(Survey *survey, const Place *place, const char *path)
{
    g_autofree char *name = g_path_get_basename(path);
    int row = file_name_row(name);
    if (row >= 0 && !g_file_test(path, G_FILE_TEST_IS_DIR))
        add_candidate(survey, place, file_names[row].kind, file_names[row].is_library, path);
}

static void search_folder(Survey *survey, const Place *place, const char *folder)
{
    g_autoptr(GDir) entries = g_dir_open(folder, 0, nullptr);
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    for (const char *name; entries && (name = g_dir_read_name(entries));) {
        if (file_name_row(name) >= 0)
            g_ptr_array_add(paths, g_build_filename(folder, name, nullptr));
    }
    g_ptr_array_sort(paths, tool_compare_versions);
    for (guint i = 0; i < paths->len; i++)
        consider_file(survey, place, paths->pdata[i]);
}

static void search_installation(Survey *survey, const Place *place, const char *root)
{
    for (size_t i = 0; i < G_N_ELEMENTS(tool_folders); i++) {
        g_autofree char *folder = g_build_filename(root, tool_folders[i], nullptr);
        search_folder(survey, place, folder);
    }
    g_autofree char *include = places_cuda_include(root);
    if (include)
        add_candidate(survey, place, TOOL_CUDA, false, root);
}

static void search_nested(Survey *survey, const Place *place)
{
    for (size_t i = 0; i < G_N_ELEMENTS(nested_layouts); i++) {
        g_auto(GStrv) roots = places_glob(place->path, nested_layouts[i]);
        for (char **root = roots; *root; root++)
            search_installation(survey, place, *root);
    }
}

static void add_place(Survey *survey, const char *origin, const char *path, Search search,
                      bool expected)
{
    Place *place = g_new(Place, 1);
    *place = (Place){origin, g_strdup(path), g_file_test(path, G_FILE_TEST_EXISTS), expected};
    g_ptr_array_add(survey->places, place);
    if (!place->exists)
        return;
    if (!g_file_test(path, G_FILE_TEST_IS_DIR))
        consider_file(survey, place, path);
    else if (search == SEARCH_FOLDER)
        search_folder(survey, place, path);
    else
        search_installation(survey, place, path);
    if (search == SEARCH_NESTED)
        search_nested(survey, place);
}

void survey_add_path(Survey *survey, const char *origin, const char *path)
{
    add_place(survey, origin, path, SEARCH_NESTED, true);
}

static void add_matches(Survey *survey, const char *origin, const char *base, const char *pattern,
                        Search search)
{
    g_auto(GStrv) paths = places_glob(base, pattern);
    for (char **path = paths; *path; path++)
        add_place(survey, origin, *path, search, false);
    if (!*paths) {
        g_autofree char *unmatched = g_build_filename(base, pattern, nullptr);
        add_place(survey, origin, unmatched, search, false);
    }
}

static void add_usual_places(Survey *survey)
{
    for (size_t i = 0; i < G_N_ELEMENTS(usual_places); i++) {
        const char *base = usual_places[i].base;
        base = *base == '$' ? g_getenv(base + 1) : *base == '~' ? g_get_home_dir() : base;
        if (!base || !*base)
            continue;
        if (usual_places[i].pattern)
            add_matches(survey, usual_places[i].origin, base, usual_places[i].pattern,
                        usual_places[i].search);
        else
            add_place(survey, usual_places[i].origin, base, usual_places[i].search,
                      usual_places[i].expected);
    }
}

static GStrv read_lines(const char *path)
{
    g_autofree char *text = files_read_text(path, LIST_LIMIT_BYTES, nullptr);
    g_auto(GStrv) lines = g_strsplit_set(text ? text : "", "\r\n", -1);
    g_autoptr(GStrvBuilder) kept = g_strv_builder_new();
    for (char **line = lines; *line; line++) {
        if (g_path_is_absolute(*line))
            g_strv_builder_add(kept, *line);
    }
    return g_strv_builder_end(kept);
}

/* conda, mamba and micromamba all record their environments in this file. */
static void add_conda_environments(Survey *survey)
{
    g_autofree char *list = g_build_filename(g_get_home_dir(), ".conda/environments.txt", nullptr);
    g_auto(GStrv) paths = read_lines(list);
    for (char **path = paths; *path; path++)
        add_place(survey, "conda", *path, SEARCH_INSTALLATION, false);
}

/* A relative entry is skipped: entering a folder must not make diffkern run what is in it. */
static void add_search_path(Survey *survey, const char *origin)
{
    const char *value = g_getenv(origin + 1);
    g_auto(GStrv) folders = g_strsplit(value ? value : "", ":", -1);
    for (char **folder = folders; *folder; folder++) {
        if (!g_path_is_absolute(*folder))
            continue;
        g_autofree char *ptxas = g_build_filename(*folder, "ptxas", nullptr);
        add_place(survey, origin, *folder, SEARCH_FOLDER, false);
        if (g_file_test(ptxas, G_FILE_TEST_EXISTS)) {
            g_autofree char *real = resolve(ptxas);
            g_autofree char *toolkit = g_canonicalize_filename("../..", real);
            add_place(survey, origin, toolkit, SEARCH_INSTALLATION, false);
        }
    }
}

static void add_installed(Survey *survey)
{
    g_autofree char *folder = places_installed_path(nullptr);
    add_matches(survey, "installed", folder, "*@*", SEARCH_INSTALLATION);
    g_auto(GStrv) added = places_added();
    for (char **path = added; *path; path++)
        survey_add_path(survey, "added", *path);
}

Survey *survey_machine(void)
{
    Survey *survey = survey_new();
    const char *restriction = g_getenv(PLACES_RESTRICTION);
    if (!restriction || !*restriction) {
        add_usual_places(survey);
        add_installed(survey);
        add_conda_environments(survey);
        add_search_path(survey, "$PATH");
        add_search_path(survey, "$LD_LIBRARY_PATH");
        return survey;
    }
    g_auto(GStrv) entries = g_strsplit(restriction, ":", -1);
    for (char **entry = entries; *entry; entry++) {
        if (strcmp(*entry, "installed") == 0)
            add_installed(survey);
        else if (**entry)
            survey_add_path(survey, "$" PLACES_RESTRICTION, *entry);
    }
    return survey;
}

char *place_problem(const Place *place)
{
    if (place->exists || !place->expected)
        return nullptr;
    g_autofree char *shown = g_utf8_make_valid(place->path, -1);
    g_autofree char *trimmed = g_strstrip(g_strdup(place->path));
    const char *note =
        g_file_test(trimmed, G_FILE_TEST_EXISTS) ? " (note the white space in it)" : "";
    if (*place->origin == '$')
        return g_strdup_printf("%s names '%s', which does not exist%s", place->origin, shown, note);
    return g_strdup_printf("'%s' does not exist%s", shown, note);
}

char *places_installed_path(const char *name)
{
    /* GLib remembers its answer, and the XDG specification says to ignore a relative path. */
    const char *data = g_getenv("XDG_DATA_HOME");
    if (data && g_path_is_absolute(data))
        return g_build_filename(data, "diffkern/toolchains", name, nullptr);
    return g_build_filename(g_get_home_dir(), ".local/share/diffkern/toolchains", name, nullptr);
}

GStrv places_added(void)
{
    g_autofree char *list = places_installed_path(ADDED_FILE);
    return read_lines(list);
}

bool places_set_added(const char *path, bool added, GError **error)
{
    if (strpbrk(path, "\r\n"))
        return error_set(error, DK_ERROR_INPUT, "a toolchain's path cannot hold a line break");
    int lock = places_lock(ADDED_FILE, error);
    if (lock < 0)
        return false;
    g_auto(GStrv) paths = places_added();
    g_autoptr(GString) text = g_string_new("");
    for (char **known = paths; *known; known++) {
        if (added || strcmp(*known, path) != 0)
            g_string_append_printf(text, "%s\n", *known);
    }
    if (added && !g_strv_contains((const char *const *)paths, path))
        g_string_append_printf(text, "%s\n", path);
    g_autofree char *list = places_installed_path(ADDED_FILE);
    bool written = files_write(list, text->str, text->len, error);
    close(lock);
    return written;
}

int places_lock(const char *name, GError **error)
{
    g_autofree char *folder = places_installed_path(".locks");
    g_autofree char *path = g_build_filename(folder, name, nullptr);
    int fd = g_mkdir_with_parents(folder, 0777) == 0
                 ? open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666)
                 : -1;
    if (fd < 0) {
        error_set(error, DK_ERROR_ENVIRONMENT,
                  "cannot write to %s: %s; $XDG_DATA_HOME chooses another place", folder,
                  g_strerror(errno));
        return -1;
    }
    /* Any other failure means a file system without locks, as on some clusters. */
    while (flock(fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
        if (interrupt_requested()) {
            close(fd);
            error_set(error, DK_ERROR_INTERRUPTED, "interrupted");
            return -1;
        }
        g_usleep(LOCK_POLL_US);
    }
    return fd;
}
