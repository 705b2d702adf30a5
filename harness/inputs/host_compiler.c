/* The compiler says which extensions a CPU has, through its predefined macros, and the kernel says
 * which this machine has. */
#include "harness/inputs/host_compiler.h"

#include <string.h>
#include <sys/stat.h>

#include "support/error.h"
#include "support/files.h"

enum {
    COMPILE_TIMEOUT_MS = 300000,
    CACHE_ENTRY_LIMIT_BYTES = 1 << 30,
};

/* Only to tell a misspelling from a CPU that is newer than the compiler. */
static const char *const cpu_names[] = {
    "baseline",
    "native",
    "x86-64",
    "x86-64-v2",
    "x86-64-v3",
    "x86-64-v4",
    "nocona",
    "core2",
    "nehalem",
    "westmere",
    "sandybridge",
    "ivybridge",
    "haswell",
    "broadwell",
    "skylake",
    "skylake-avx512",
    "cascadelake",
    "cooperlake",
    "cannonlake",
    "icelake-client",
    "icelake-server",
    "tigerlake",
    "rocketlake",
    "alderlake",
    "raptorlake",
    "meteorlake",
    "arrowlake",
    "lunarlake",
    "pantherlake",
    "sapphirerapids",
    "emeraldrapids",
    "graniterapids",
    "diamondrapids",
    "sierraforest",
    "grandridge",
    "clearwaterforest",
    "silvermont",
    "goldmont",
    "tremont",
    "knl",
    "knm",
    "k8",
    "amdfam10",
    "bdver1",
    "bdver2",
    "bdver3",
    "bdver4",
    "btver1",
    "btver2",
    "znver1",
    "znver2",
    "znver3",
    "znver4",
    "znver5",
    nullptr,
};

/* The extensions that compilers use unasked, by their macro and their name in /proc/cpuinfo. */
static const struct {
    const char *macro;
    const char *flag;
} extensions[] = {
    {"SSE3", "pni"},
    {"SSSE3", "ssse3"},
    {"SSE4_1", "sse4_1"},
    {"SSE4_2", "sse4_2"},
    {"SSE4A", "sse4a"},
    {"POPCNT", "popcnt"},
    {"LZCNT", "abm"},
    {"MOVBE", "movbe"},
    {"BMI", "bmi1"},
    {"BMI2", "bmi2"},
    {"TBM", "tbm"},
    {"AVX", "avx"},
    {"AVX2", "avx2"},
    {"F16C", "f16c"},
    {"FMA", "fma"},
    {"FMA4", "fma4"},
    {"XOP", "xop"},
    {"GFNI", "gfni"},
    {"AVXVNNI", "avx_vnni"},
    {"AVX512F", "avx512f"},
    {"AVX512CD", "avx512cd"},
    {"AVX512BW", "avx512bw"},
    {"AVX512DQ", "avx512dq"},
    {"AVX512VL", "avx512vl"},
    {"AVX512ER", "avx512er"},
    {"AVX512IFMA", "avx512ifma"},
    {"AVX512VBMI", "avx512vbmi"},
    {"AVX512VBMI2", "avx512_vbmi2"},
    {"AVX512VNNI", "avx512_vnni"},
    {"AVX512BITALG", "avx512_bitalg"},
    {"AVX512VPOPCNTDQ", "avx512_vpopcntdq"},
    {"AVX512BF16", "avx512_bf16"},
    {"AVX512FP16", "avx512_fp16"},
    {"APX_F", "apx"},
};

/* The compiler's words, with the first as a full path; null if there is none. */
static GStrv find_compiler(void)
{
    const char *choices[] = {g_getenv("CC"), "cc", "gcc", "clang"};
    for (size_t i = 0; i < G_N_ELEMENTS(choices); i++) {
        g_auto(GStrv) words = nullptr;
        if (!choices[i] || !g_shell_parse_argv(choices[i], nullptr, &words, nullptr))
            continue;
        char *path = g_find_program_in_path(words[0]);
        if (!path && i == 0)
            return nullptr;
        if (path) {
            g_free(words[0]);
            words[0] = path;
            return g_steal_pointer(&words);
        }
    }
    return nullptr;
}

bool host_compiler_run(const char *const *flags, GBytes *input, const char *scratch,
                       ProcessResult *result, GError **error)
{
    g_auto(GStrv) compiler = find_compiler();
    const char *chosen = g_getenv("CC");
    if (!compiler && chosen && *chosen)
        return error_set(error, DK_ERROR_ENVIRONMENT, "$CC names '%s', which was not found",
                         chosen);
    if (!compiler)
        return error_set(error, DK_ERROR_ENVIRONMENT,
                         "a C reference needs a C compiler: install gcc, or name one in $CC");
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    g_strv_builder_addv(words, (const char **)compiler);
    g_strv_builder_addv(words, (const char **)flags);
    g_auto(GStrv) argv = g_strv_builder_end(words);
    g_autofree char *folder = scratch ? g_strconcat("TMPDIR=", scratch, nullptr) : nullptr;
    ProcessSpec spec = {.argv = (const char *const *)argv,
                        .environment = (const char *[]){"LC_ALL=C", folder, nullptr},
                        .input = input,
                        .timeout_ms = COMPILE_TIMEOUT_MS};
    if (!process_run(&spec, result, error))
        return false;
    return result->end != PROCESS_INTERRUPTED ||
           error_set(error, DK_ERROR_INTERRUPTED, "interrupted");
}

static GStrv machine_flags(void)
{
    g_autofree char *text = nullptr;
    const char *line = g_file_get_contents("/proc/cpuinfo", &text, nullptr, nullptr)
                           ? strstr(text, "\nflags")
                           : nullptr;
    g_autofree char *flags = line ? g_strndup(line + 1, strcspn(line + 1, "\n")) : g_strdup("");
    return g_strsplit(flags, " ", -1);
}

Hash host_compiler_key(const char *cpu)
{
    g_autofree char *flag = host_cpu_flag(cpu);
    Hash key = hash_add_text((Hash){}, flag);
    g_auto(GStrv) compiler = find_compiler();
    struct stat status;
    if (compiler && stat(compiler[0], &status) == 0) {
        int64_t stamp[] = {status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec};
        key = hash_combine(key, hash_data(stamp, sizeof stamp));
    }
    /* The nodes of a cluster share a cache, and each has its own "native". */
    g_auto(GStrv) machine = g_strcmp0(cpu, "native") == 0 ? machine_flags() : nullptr;
    for (char **word = compiler; word && *word; word++)
        key = hash_add_text(key, *word);
    for (char **word = machine; word && *word; word++)
        key = hash_add_text(key, *word);
    return key;
}

static char *cache_path(Hash key)
{
    return g_build_filename(g_get_user_cache_dir(), "diffkern", "references", hash_hex(key).text,
                            nullptr);
}

GBytes *host_cache_lookup(Hash key)
{
    g_autofree char *path = cache_path(key);
    g_autoptr(GBytes) packed = files_read(path, CACHE_ENTRY_LIMIT_BYTES, nullptr);
    return packed ? files_decompress(packed, CACHE_ENTRY_LIMIT_BYTES, nullptr) : nullptr;
}

void host_cache_store(Hash key, GBytes *content)
{
    g_autofree char *path = cache_path(key);
    g_autoptr(GBytes) packed = files_compress(content);
    files_write(path, g_bytes_get_data(packed, nullptr), g_bytes_get_size(packed), nullptr);
}

bool host_cpu_is_baseline(const char *cpu)
{
    return !cpu || g_str_equal(cpu, "baseline");
}

char *host_cpu_flag(const char *cpu)
{
    return g_strconcat("-march=", host_cpu_is_baseline(cpu) ? "x86-64" : cpu, nullptr);
}

/* The compiler's macros for `cpu`, followed by a NUL; empty if it does not know that CPU. */
static GBytes *predefined_macros(const char *cpu, GError **error)
{
    Hash key = hash_add_text(host_compiler_key(cpu), "macros");
    GBytes *cached = host_cache_lookup(key);
    if (cached)
        return cached;
    g_autofree char *flag = host_cpu_flag(cpu);
    g_auto(ProcessResult) result = {};
    if (!host_compiler_run((const char *[]){flag, "-dM", "-E", "-x", "c", "-", nullptr}, nullptr,
                           nullptr, &result, error))
        return nullptr;
    bool known = process_succeeded(&result);
    GBytes *macros = known ? g_bytes_ref(result.output) : g_bytes_new(nullptr, 0);
    if (known || (result.end == PROCESS_EXITED && strstr(result.log, cpu)))
        host_cache_store(key, macros);
    return macros;
}

static bool fail_unknown_cpu(const char *cpu, GError **error)
{
    if (g_strv_contains(cpu_names, cpu))
        return error_set(error, DK_ERROR_UNSUPPORTED,
                         "the host's C compiler does not know the CPU %s; name a newer one in $CC",
                         cpu);
    g_autofree char *hint = error_suggestion(cpu, cpu_names);
    return error_set(error, DK_ERROR_INPUT, "--host-cpu: unknown CPU '%s'%s", cpu, hint);
}

bool host_cpu_check(const char *cpu, GError **error)
{
    if (host_cpu_is_baseline(cpu))
        return true;
    g_autoptr(GBytes) macros = predefined_macros(cpu, error);
    if (!macros)
        return false;
    if (g_bytes_get_size(macros) == 0)
        return fail_unknown_cpu(cpu, error);
    g_auto(GStrv) present = machine_flags();
    for (size_t i = 0; *present && i < G_N_ELEMENTS(extensions); i++) {
        g_autofree char *macro = g_strdup_printf(" __%s__ ", extensions[i].macro);
        if (strstr(g_bytes_get_data(macros, nullptr), macro) &&
            !g_strv_contains((const char *const *)present, extensions[i].flag))
            return error_set(error, DK_ERROR_UNSUPPORTED,
                             "this machine cannot execute code for %s: it lacks %s", cpu,
                             extensions[i].flag);
    }
    return true;
}
