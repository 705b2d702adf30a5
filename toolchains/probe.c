/* Finding out what a candidate is and can do. Each step returns false after setting the probe's
 * rejection. */
#include "toolchains/probe.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "support/files.h"
#include "support/process.h"

#define CUDA_VERSION_PATTERN "release [0-9.]+, V([0-9]+\\.[0-9.]*[0-9])"
#define LLVM_VERSION_PATTERN "(?:clang|LLVM) version ([0-9]+\\.[0-9]+\\.[0-9]+)"
#define NVPTX_TARGET "--target=nvptx64-nvidia-cuda"

enum {
    PROBE_TIMEOUT_MS = 60 * 1000,
    HEADER_LIMIT_BYTES = 64 << 20,
    HASH_CHUNK_BYTES = 256 << 10,
    OLDEST_LLVM = 11,
};

G_GNUC_PRINTF(2, 3) static bool reject(Probe *probe, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *reason = g_strdup_vprintf(format, args);
    va_end(args);
    g_free(probe->rejection);
    probe->rejection = g_utf8_make_valid(reason, -1);
    return false;
}

/* The first group of each match of `pattern`, without repeats, in version order. */
static GStrv find_all(const char *text, const char *pattern)
{
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_MULTILINE | G_REGEX_RAW, 0, nullptr);
    g_autoptr(GMatchInfo) match = nullptr;
    GPtrArray *found = g_ptr_array_new();
    for (g_regex_match(regex, text, 0, &match); g_match_info_matches(match);
         g_match_info_next(match, nullptr)) {
        g_autofree char *word = g_match_info_fetch(match, 1);
        guint at = 0;
        while (at < found->len && strverscmp(found->pdata[at], word) < 0)
            at++;
        if (at == found->len || strcmp(found->pdata[at], word) != 0)
            g_ptr_array_insert(found, (int)at, g_steal_pointer(&word));
    }
    g_ptr_array_add(found, nullptr);
    return (GStrv)g_ptr_array_free(found, FALSE);
}

static char *find_highest(const char *text, const char *pattern)
{
    g_auto(GStrv) found = find_all(text, pattern);
    return *found ? g_strdup(found[g_strv_length(found) - 1]) : nullptr;
}

/* Takes "8.7" and "87" alike. */
static unsigned find_ptx_version(const char *text, const char *pattern)
{
    g_autofree char *found = find_highest(text, pattern);
    unsigned version = 0;
    for (const char *c = found; c && *c; c++)
        version = *c == '.' ? version : version * 10 + (unsigned)(*c - '0');
    return version;
}

static void set_list(GStrv *list, GStrv value)
{
    g_strfreev(*list);
    *list = value;
}

/* All that the program printed, or null. With `may_fail`, only not finishing is a rejection. */
static char *ask(Probe *probe, ProcessSpec spec, const char *input, bool may_fail)
{
    g_autoptr(GBytes) bytes = input ? g_bytes_new_static(input, strlen(input)) : nullptr;
    spec.input = bytes;
    spec.timeout_ms = PROBE_TIMEOUT_MS;
    g_auto(ProcessResult) result = {};
    g_autoptr(GError) error = nullptr;
    if (!process_run(&spec, &result, &error)) {
        probe->is_transient = true;
        reject(probe, "%s", error->message);
        return nullptr;
    }
    bool finished = result.end == PROCESS_EXITED || result.end == PROCESS_SIGNALLED;
    if (process_succeeded(&result) || (may_fail && finished))
        return g_strconcat(g_bytes_get_data(result.output, nullptr), "\n", result.log, nullptr);
    probe->is_transient = !finished;
    g_autofree char *end = process_describe_end(&result);
    int line = (int)MIN(strcspn(result.log, "\n"), 300);
    if (line && result.end == PROCESS_EXITED)
        reject(probe, "%.*s", line, result.log);
    else
        reject(probe, "it %s", end);
    return nullptr;
}

#define COMMAND(...) ((ProcessSpec){.argv = (const char *[]){__VA_ARGS__, nullptr}})

static char *ask_worker(Probe *probe, const Candidate *candidate, const char *builtins)
{
    g_autofree char *program = files_program_path();
    return ask(probe,
               COMMAND(program, "worker", "probe", tool_kind_names[candidate->kind],
                       candidate->path, builtins),
               nullptr, false);
}

static bool start_tool(Probe *probe, const Candidate *candidate, const char *text,
                       const char *pattern)
{
    if (!text)
        return false;
    g_autofree char *version = find_highest(text, pattern);
    if (!version)
        return reject(probe, "it gives no version, but says '%.*s'",
                      (int)MIN(strcspn(text, "\n"), 80), text);
    probe->tool = tool_new(candidate->kind, version, candidate->path);
    /* A wrapper script stays the same while the compiler behind it changes. */
    probe->tool->hash = hash_add_text((Hash){}, version);
    return true;
}

/* Reads in pieces that stay in the CPU's cache, so that a 100 MB library costs no memory. */
static bool hash_file(Probe *probe, const char *path, Hash *hash)
{
    g_autofree char *chunk = g_malloc(HASH_CHUNK_BYTES);
    FILE *file = fopen(path, "rbe");
    if (!file)
        return reject(probe, "%s: %s", path, g_strerror(errno));
    for (size_t size; (size = fread(chunk, 1, HASH_CHUNK_BYTES, file));)
        *hash = hash_combine(*hash, hash_data(chunk, size));
    bool failed = ferror(file);
    fclose(file);
    return !failed || reject(probe, "%s cannot be read", path);
}

/* Makes the file part of the tool's identity. */
static bool depend_on(Probe *probe, const char *path)
{
    g_ptr_array_add(probe->files, g_strdup(path));
    return hash_file(probe, path, &probe->tool->hash);
}

static bool check_file(Probe *probe, const Candidate *candidate)
{
    if (!g_file_test(candidate->path, G_FILE_TEST_IS_REGULAR))
        return reject(probe, "it is not a file, or is a link to nothing");
    int fd = open(candidate->path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return reject(probe, "it cannot be read: %s", g_strerror(errno));
    Elf64_Ehdr header = {};
    ssize_t size = read(fd, &header, sizeof header);
    close(fd);
    if (size < 0 || memcmp(header.e_ident, ELFMAG, SELFMAG) != 0) {
        if (candidate->is_library)
            return reject(probe, "it is not a shared library: the file is damaged");
    } else if (header.e_ident[EI_CLASS] == ELFCLASS32) {
        return reject(probe, "it is 32-bit, and diffkern is 64-bit");
    } else if (header.e_machine != EM_X86_64) {
        return reject(probe, "it is not built for x86-64");
    }
    if (!candidate->is_library && access(candidate->path, X_OK) != 0)
        return reject(probe, "it is not executable");
    return true;
}

static bool check_llvm_release(Probe *probe)
{
    return probe->tool->major >= OLDEST_LLVM ||
           reject(probe, "it is LLVM %s, and the oldest that diffkern drives is %d",
                  probe->tool->version, OLDEST_LLVM);
}

/* `help` is what the NVPTX back end prints for the feature "+help". */
static bool read_llvm_abilities(Probe *probe, const char *help)
{
    if (!help)
        return false;
    set_list(&probe->tool->archs, find_all(help, "^ +(sm_[0-9]+[a-z]?) +- "));
    probe->tool->max_ptx = find_ptx_version(help, "^ +ptx([0-9]+) +- ");
    return *probe->tool->archs || reject(probe, "it was built without the NVPTX target");
}

static bool probe_llvm_library(Probe *probe, const Candidate *candidate)
{
    g_autofree char *text = ask_worker(probe, candidate, nullptr);
    if (!start_tool(probe, candidate, text, LLVM_VERSION_PATTERN))
        return false;
    probe->tool->library = g_strdup(candidate->path);
    return check_llvm_release(probe) && read_llvm_abilities(probe, text) &&
           depend_on(probe, candidate->path);
}

/* A statically linked clang may still have a libLLVM beside it. */
static GStrv libraries_beside(const Tool *tool)
{
    g_autofree char *folder = g_canonicalize_filename("../../lib", tool->path);
    g_autofree char *pattern = g_strdup_printf("libLLVM*[-.]%d[!0-9]*", tool->major);
    g_auto(GStrv) found = places_glob(folder, pattern);
    return g_strdupv((char *[]){found[0], nullptr});
}

/* Most of a clang is in libclang-cpp and libLLVM. The loader says which files those are. */
static bool find_clang_libraries(Probe *probe)
{
    Tool *tool = probe->tool;
    ProcessSpec spec = COMMAND(tool->path, "--version");
    spec.environment = (const char *[]){"LD_TRACE_LOADED_OBJECTS=1", nullptr};
    g_autofree char *trace = ask(probe, spec, nullptr, true);
    if (!trace)
        return false;
    g_auto(GStrv) libraries = find_all(trace, "^\\s*lib(?:LLVM|clang)\\S* => (/.*) \\(0x");
    if (!*libraries)
        set_list(&libraries, libraries_beside(tool));
    /* Summed, because the order of the paths depends on where the tool is. */
    Hash sum = {};
    for (char **library = libraries; *library; library++) {
        Hash part = {};
        g_ptr_array_add(probe->files, g_strdup(*library));
        if (!hash_file(probe, *library, &part))
            return false;
        sum = (Hash){sum.high + part.high, sum.low + part.low};
        if (!tool->library && g_regex_match_simple("/libLLVM[-.][^/]*$", *library, G_REGEX_RAW, 0))
            tool->library = realpath(*library, nullptr);
    }
    tool->hash = hash_combine(tool->hash, sum);
    return true;
}

/* conda-forge's clang looks for headers only in a sysroot of its own, which is not installed. */
static bool find_host_headers(Probe *probe)
{
    static const char *const patterns[] = {"c++/[0-9]*", "x86_64-linux-gnu/c++/[0-9]*",
                                           "c++/[0-9]*/x86_64-*"};
    Tool *tool = probe->tool;
    g_autofree char *text = ask(
        probe, COMMAND(tool->path, "-x", "c++", "-fsyntax-only", "-"),
        "#if !__has_include(<cstdint>) || !__has_include(<stdio.h>)\n#error lost\n#endif\n", true);
    if (!text || !strstr(text, "lost"))
        return text != nullptr;
    g_autoptr(GStrvBuilder) flags = g_strv_builder_new();
    for (size_t i = 0; i < G_N_ELEMENTS(patterns); i++) {
        g_auto(GStrv) found = places_glob("/usr/include", patterns[i]);
        if (*found)
            g_strv_builder_add_many(flags, "-isystem", found[g_strv_length(found) - 1], nullptr);
    }
    g_strv_builder_add_many(flags, "-idirafter", "/usr/include/x86_64-linux-gnu", "-idirafter",
                            "/usr/include", nullptr);
    set_list(&tool->clang_flags, g_strv_builder_end(flags));
    g_ptr_array_add(probe->files, g_strdup("/usr/include/c++"));
    return true;
}

static bool probe_clang(Probe *probe, const Candidate *candidate)
{
    const char *path = candidate->path;
    g_autofree char *name = g_path_get_basename(path);
    if (strstr(name, "cache") || strstr(name, "distcc"))
        return reject(probe, "it is a compiler wrapper, not clang");
    g_autofree char *text = ask(probe, COMMAND(path, "--version"), nullptr, false);
    if (!start_tool(probe, candidate, text, LLVM_VERSION_PATTERN) || !check_llvm_release(probe))
        return false;
    probe->tool->clang = g_strdup(path);
    g_autofree char *help = ask(probe,
                                COMMAND(path, NVPTX_TARGET, "-x", "c", "-S", "-o", "-", "-Xclang",
                                        "-target-feature", "-Xclang", "+help", "-"),
                                nullptr, true);
    return read_llvm_abilities(probe, help) && depend_on(probe, path) &&
           find_clang_libraries(probe) && find_host_headers(probe);
}

static bool probe_nvrtc(Probe *probe, const Candidate *candidate)
{
    if (strstr(candidate->path, "/stubs/"))
        return reject(probe, "it is a stub, made only for linking");
    g_autofree char *folder = g_path_get_dirname(candidate->path);
    g_auto(GStrv) builtins = places_glob(folder, "libnvrtc-builtins.so.*");
    /* Several releases may share a folder. The best has the longest start of our own suffix. */
    const char *ours = strstr(candidate->path + strlen(folder), ".so");
    const char *best = nullptr;
    size_t longest = 0;
    for (char **path = builtins; ours && *path; path++) {
        const char *theirs = strstr(*path + strlen(folder), ".so");
        size_t common = 0;
        while (ours[common] && ours[common] == theirs[common])
            common++;
        if (common >= longest) {
            longest = common;
            best = *path;
        }
    }
    g_ptr_array_add(probe->files, g_strdup(best ? best : folder));
    g_autofree char *text = ask_worker(probe, candidate, best);
    if (!start_tool(probe, candidate, text, CUDA_VERSION_PATTERN))
        return false;
    probe->tool->library = g_strdup(candidate->path);
    probe->tool->builtins = g_strdup(best);
    probe->tool->max_ptx = find_ptx_version(text, "^\\.version ([0-9]+\\.[0-9])");
    set_list(&probe->tool->archs, find_all(text, "'(sm_[0-9]+[a-z]?)'"));
    return depend_on(probe, candidate->path) && (!best || depend_on(probe, best));
}

static bool probe_cuda_program(Probe *probe, const Candidate *candidate)
{
    g_autofree char *text = ask(probe, COMMAND(candidate->path, "--version"), nullptr, false);
    return start_tool(probe, candidate, text, CUDA_VERSION_PATTERN) &&
           depend_on(probe, candidate->path);
}

static bool probe_ptxas(Probe *probe, const Candidate *candidate)
{
    if (!probe_cuda_program(probe, candidate))
        return false;
    /* The refusal names the highest version. 12.0 crashes after it. */
    g_autofree char *refusal = ask(probe, COMMAND(candidate->path, "/dev/stdin", "-o", "/dev/null"),
                                   ".version 99.9\n", true);
    g_autofree char *help = ask(probe, COMMAND(candidate->path, "--help"), nullptr, true);
    if (!refusal || !help)
        return false;
    probe->tool->max_ptx = find_ptx_version(refusal, "current version is '([0-9]+\\.[0-9])'");
    set_list(&probe->tool->archs, find_all(help, "'(sm_[0-9]+[a-z]?)'"));
    return true;
}

static bool probe_toolkit(Probe *probe, const Candidate *candidate)
{
    g_autofree char *include = places_cuda_include(candidate->path);
    g_autofree char *header = g_build_filename(include ? include : "", "cuda.h", nullptr);
    g_ptr_array_add(probe->files, g_strdup(header));
    g_autofree char *text = files_read_text(header, HEADER_LIMIT_BYTES, nullptr);
    const char *definition = text ? strstr(text, "#define CUDA_VERSION ") : nullptr;
    if (!definition)
        return reject(probe, "%s does not define CUDA_VERSION", header);
    long number = strtol(definition + strlen("#define CUDA_VERSION "), nullptr, 10);
    g_autofree char *version = g_strdup_printf("%ld.%ld", number / 1000, number % 1000 / 10);
    Tool *tool = probe->tool = tool_new(TOOL_CUDA, version, candidate->path);

    g_autofree char *cccl = g_build_filename(include, "cccl", nullptr);
    bool has_cccl = g_file_test(cccl, G_FILE_TEST_IS_DIR);
    set_list(&tool->cuda_includes,
             g_strdupv((char *[]){include, has_cccl ? cccl : nullptr, nullptr}));
    g_ptr_array_add(probe->files, g_strdup(include));
    tool->libdevice = places_libdevice(candidate->path);
    if (tool->libdevice) {
        g_ptr_array_add(probe->files, g_strdup(tool->libdevice));
        if (!hash_file(probe, tool->libdevice, &tool->libdevice_hash))
            return false;
    }
    tool->hash = hash_add_text(tool->libdevice_hash, text);
    return true;
}

static bool probe_kind(Probe *probe, const Candidate *candidate)
{
    switch (candidate->kind) {
    case TOOL_LLVM:
        return candidate->is_library ? probe_llvm_library(probe, candidate)
                                     : probe_clang(probe, candidate);
    case TOOL_NVRTC:
        return probe_nvrtc(probe, candidate);
    case TOOL_PTXAS:
        return probe_ptxas(probe, candidate);
    case TOOL_NVDISASM:
        return probe_cuda_program(probe, candidate);
    case TOOL_CUDA:
        return probe_toolkit(probe, candidate);
    }
    return false;
}

void probe_candidate(const Candidate *candidate, Probe *probe)
{
    *probe = (Probe){.files = g_ptr_array_new_with_free_func(g_free)};
    g_ptr_array_add(probe->files, g_strdup(candidate->path));
    bool is_sound = candidate->kind == TOOL_CUDA || check_file(probe, candidate);
    if (!is_sound || !probe_kind(probe, candidate))
        g_clear_pointer(&probe->tool, tool_free);
}

bool probe_is_script(const char *path)
{
    char start[2];
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    bool is_script = read(fd, start, 2) == 2 && memcmp(start, "#!", 2) == 0;
    close(fd);
    return is_script;
}

void probe_clear(Probe *probe)
{
    g_clear_pointer(&probe->tool, tool_free);
    g_clear_pointer(&probe->rejection, g_free);
    g_clear_pointer(&probe->files, g_ptr_array_unref);
}
