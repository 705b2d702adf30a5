/* Classifying compiler logs. The first rule that matches decides, so the table runs from faults of
 * the machine, through what a target or tool cannot do and errors in the source, to crashes: a
 * compiler that crashes after refusing its input is not accused. Logs quote source lines, so
 * patterns hold on to the words that a tool puts at the start of a line. */
#include "toolchains/diagnose.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>
#include <signal.h>
#include <string.h>

enum {
    GROUP_LIMIT = 3,
    QUOTE_LIMIT_CHARACTERS = 240,
    STATUS_SIGNAL_BASE = 128, /* how shells and clang's driver report a signal */
    ARCH_FROM_LOG = 1,        /* as `needs_arch`: the number is the pattern's second group */
};

typedef struct {
    const char *pattern;
    Verdict verdict;
    /* $1 and $2 are the pattern's groups, and $T is the tool. With `needs_arch`, the rule holds
     * only for an older target, and this is the name of what needs it. */
    const char *message;
    unsigned needs_arch;
} Rule;

#define SELECT "Cannot select: .*"
#define INTRINSIC SELECT "llvm\\.nvvm\\."
#define BACK_END "^(?:LLVM ERROR|fatal error: error in backend): "
#define ERROR_LINE "^\\S.*\\berror\\b.*"
#define PTXAS "^ptxas .*(?:error|fatal) +: "
#define NO_HEADER                                                                                  \
    "(?:fatal error: '(?=.*' file not found)|(?:cannot|could not) open source file \")"

/* A line in which a tool speaks of itself, and not of a place in the source. */
#define TOOL_LINE                                                                                  \
    "^(?:LLVM ERROR|(?:fatal |[Cc]atastrophic |Internal Compiler )?[Ee]rror|clang[-+\\d]*|ptxas|"  \
    "nvrtc|nvdisasm|diffkern|<unnamed>|terminate called)\\b.*"

static const Rule rules[] = {
    {TOOL_LINE "(?:out of memory|bad_alloc|Memory allocation failure|ERROR_OUT_OF_MEMORY)"
               "|^\\S.*\\(\\d+\\): catastrophic error: out of memory$"
               "|GLib-ERROR .*failed to allocate",
     VERDICT_NOT_RUN, "$T ran out of memory", 0},
    {TOOL_LINE "(No space left on device|Cannot allocate memory|Too many open files|"
               "Disk quota exceeded|Resource temporarily unavailable)",
     VERDICT_NOT_RUN, "$T was stopped by the machine: $1", 0},
    {"^(?:diffkern: cannot load|\\S.*error while loading shared libraries:|nvrtc: error: failed to "
     "open) (.*)",
     VERDICT_NOT_RUN, "$T cannot load $1", 0},

    {INTRINSIC "(tcgen05)", VERDICT_UNSUPPORTED, "$1", 100},
    {INTRINSIC "(wgmma|cp\\.async\\.bulk|stmatrix|barrier\\.cluster|mapa|elect|setmaxnreg|"
               "read\\.ptx\\.sreg\\.n?cluster\\w*)",
     VERDICT_UNSUPPORTED, "$1", 90},
    {INTRINSIC "w?mma\\.\\S*(bf16|tf32|f64|m16n8k16)", VERDICT_UNSUPPORTED, "WMMA with $1", 80},
    {INTRINSIC "(cp\\.async|mbarrier|redux)", VERDICT_UNSUPPORTED, "$1", 80},
    {INTRINSIC "w?mma\\.\\S*\\.([su]4|b1|m16n8k8)\\b", VERDICT_UNSUPPORTED, "WMMA with $1", 75},
    {INTRINSIC "(ldmatrix|tanh)", VERDICT_UNSUPPORTED, "$1", 75},
    {INTRINSIC "wmma\\.\\S*\\.([su]8|s32)\\b", VERDICT_UNSUPPORTED, "WMMA with $1", 72},
    {INTRINSIC "w?mma\\.|" ERROR_LINE "(?:\\n.*)?\\b(?:nvcuda|wmma|__hmma_\\w+)\\b",
     VERDICT_UNSUPPORTED, "WMMA", 70},
    {INTRINSIC "(match|nanosleep)", VERDICT_UNSUPPORTED, "$1", 70},
    {"error: '(\\w+)' needs target feature '?\\(?sm_(\\d+)", VERDICT_UNSUPPORTED, "$1",
     ARCH_FROM_LOG},
    {PTXAS "(.*) requires \\.target sm_(\\d+)", VERDICT_UNSUPPORTED, "$1", ARCH_FROM_LOG},
    {ERROR_LINE "\"(__reduce_\\w+_sync)\" is undefined", VERDICT_UNSUPPORTED, "$1", 80},
    {ERROR_LINE "\"(__match_\\w+_sync|__nanosleep)\" is undefined", VERDICT_UNSUPPORTED, "$1", 70},
    {ERROR_LINE "\"(__dp[24]a\\w*)\" is undefined", VERDICT_UNSUPPORTED, "$1", 61},

    {"error: '(\\w+)' needs target feature", VERDICT_UNSUPPORTED,
     "$T cannot use $1 for this target and PTX version", 0},
    {"(?:^LLVM ERROR|error(?: in backend)?): (.*(?:requires|introduced in|does not support target"
     ").*(?:PTX|sm_).*|PTX version .* does not support.*)",
     VERDICT_UNSUPPORTED, "$T: $1", 0},
    {PTXAS "(.*(?:requires PTX ISA|not supported on \\.target|Unsupported \\.version|"
           "does not support \\.target|cannot be compiled (?:for|to)|is higher than default SM|"
           "is not defined for option 'gpu-name').*)",
     VERDICT_UNSUPPORTED, "$T: $1", 0},
    {"error: (?:unsupported CUDA gpu architecture|Unsupported CUDA gpu architecture|invalid value "
     "for --gpu-architecture)",
     VERDICT_UNSUPPORTED, "$T does not know this target", 0},
    {"error: unknown target CPU '(.*)'", VERDICT_UNSUPPORTED, "$T does not know the host CPU $1",
     0},
    {"^diffkern: unsupported: (.*)", VERDICT_UNSUPPORTED, "$T $1", 0},
    {"error: .*\\(Producer: 'LLVM ?([^']*)' Reader: ", VERDICT_UNSUPPORTED,
     "$T cannot read bitcode from LLVM $1", 0},
    {"(?:error: expected type|ptr type is only supported).*\\n.*\\bptr\\b", VERDICT_UNSUPPORTED,
     "the IR is too new for $T: it has opaque pointers", 0},
    {NO_HEADER "((?:cuda(?:_(?:fp\\d+|bf16|pipeline|awbarrier))?|mma|cuComplex|curand_kernel|"
               "cooperative_groups|math_constants|vector_types)\\.h|"
               "(?:cooperative_groups|cub|cuda|thrust|crt|nv)/[^'\"]*)",
     VERDICT_UNSUPPORTED, "$T has no CUDA header $1; `diffkern doctor` shows where it looked", 0},
    {NO_HEADER "([a-z_]+)['\"]", VERDICT_UNSUPPORTED, "$T has no C++ library header <$1>", 0},

    {"(?=" TOOL_LINE "|^\\S+\\(\\d+\\): (?:error: )?[Ii]nternal)"
     "(.*(?:(?i)internal (?:compiler )?error|ERROR_INTERNAL_ERROR).*)",
     VERDICT_COMPILER_CRASH, "$T reported an internal error: $1", 0},
    {"^(\\S.*:\\d+:\\d+): (?:fatal )?error: (.*)", VERDICT_COMPILE_ERROR, "$1: $2", 0},
    {"^(\\S.*)\\((\\d+)\\): (?:catastrophic )?error[^:]*: (.*)", VERDICT_COMPILE_ERROR, "$1:$2: $3",
     0},
    {"^ptxas .*, line (\\d+); (?:error|fatal) +: (.*)", VERDICT_COMPILE_ERROR, "PTX line $1: $2",
     0},
    {PTXAS "(.*)", VERDICT_COMPILE_ERROR, "$1", 0},
    {"^diffkern: error: (.*)", VERDICT_COMPILE_ERROR, "$1", 0},

    /* Without the addresses of its nodes, which differ from run to run. */
    {BACK_END "Cannot select: (?:0x\\w+|t\\d+): (.*?)(?:<\\(| 0x| t\\d|$)", VERDICT_COMPILER_CRASH,
     "$T crashed: Cannot select: $1", 0},
    {BACK_END "(.*)", VERDICT_COMPILER_CRASH, "$T crashed: $1", 0},
    {"^\\S.*(Assertion .* failed|UNREACHABLE executed.*)", VERDICT_COMPILER_CRASH, "$T crashed: $1",
     0},
    {"^\\d+\\.\\s+Running pass ['\"](?!Function Pass Manager)(.*?)['\"]", VERDICT_COMPILER_CRASH,
     "$T crashed in the pass '$1'", 0},
    {"^PLEASE submit a bug report|^Stack dump:|command failed due to signal",
     VERDICT_COMPILER_CRASH, "$T crashed", 0},
};

/* The whole match and then each group, or null. */
static GStrv match(const char *log, const char *pattern)
{
    int code = 0;
    size_t offset = 0;
    pcre2_code *regex = pcre2_compile((PCRE2_SPTR)pattern, PCRE2_ZERO_TERMINATED, PCRE2_MULTILINE,
                                      &code, &offset, nullptr);
    g_assert(regex);
    pcre2_match_data *data = pcre2_match_data_create(GROUP_LIMIT + 1, nullptr);
    int count = pcre2_match(regex, (PCRE2_SPTR)log, PCRE2_ZERO_TERMINATED, 0, 0, data, nullptr);
    const size_t *spans = pcre2_get_ovector_pointer(data);
    GStrv groups = count > 0 ? g_new0(char *, GROUP_LIMIT + 2) : nullptr;
    for (int i = 0; groups && i <= GROUP_LIMIT; i++) {
        bool is_set = i < count && spans[2 * i] != PCRE2_UNSET;
        groups[i] =
            is_set ? g_strndup(log + spans[2 * i], spans[2 * i + 1] - spans[2 * i]) : g_strdup("");
    }
    pcre2_match_data_free(data);
    pcre2_code_free(regex);
    return groups;
}

bool diagnose_matches(const char *log, const char *pattern)
{
    g_auto(GStrv) groups = match(log, pattern);
    return groups;
}

static void append_quote(GString *message, const char *text)
{
    if (g_utf8_strlen(text, -1) <= QUOTE_LIMIT_CHARACTERS) {
        g_string_append(message, text);
        return;
    }
    g_string_append_len(message, text,
                        g_utf8_offset_to_pointer(text, QUOTE_LIMIT_CHARACTERS) - text);
    g_string_append(message, "...");
}

static GString *expand(const char *format, char **groups, const char *tool)
{
    GString *message = g_string_new("");
    for (const char *at = format; *at; at++) {
        if (*at != '$')
            g_string_append_c(message, *at);
        else if (*++at == 'T')
            g_string_append(message, tool);
        else
            append_quote(message, groups[*at - '0']);
    }
    return message;
}

/* null if the rule does not hold. */
static char *apply(const Rule *rule, const char *log, const char *tool, const Target *target)
{
    g_auto(GStrv) groups = match(log, rule->pattern);
    if (!groups)
        return nullptr;
    unsigned needed = rule->needs_arch == ARCH_FROM_LOG
                          ? (unsigned)g_ascii_strtoull(groups[2], nullptr, 10)
                          : rule->needs_arch;
    if (needed && needed <= target_number(target->arch))
        return nullptr;
    GString *message = expand(rule->message, groups, tool);
    if (needed > target_number(target->requested))
        g_string_append_printf(message, " needs sm_%u or later; the target is %s", needed,
                               target->requested);
    else if (needed)
        g_string_append_printf(message, " needs sm_%u or later; the front end targets %s at most",
                               needed, target->arch);
    return g_string_free(message, FALSE);
}

static int fatal_signal(const ProcessResult *result)
{
    if (result->end == PROCESS_SIGNALLED)
        return result->code;
    bool is_signal = result->code > STATUS_SIGNAL_BASE && result->code < STATUS_SIGNAL_BASE + NSIG;
    return result->end == PROCESS_EXITED && is_signal ? result->code - STATUS_SIGNAL_BASE : 0;
}

/* A program's own faults raise these. Any other comes from the kernel's limits or from a person. */
static bool is_crash_signal(int number)
{
    return number == SIGSEGV || number == SIGABRT || number == SIGBUS || number == SIGILL ||
           number == SIGFPE || number == SIGTRAP;
}

/* Long lines are cut, to keep the time that patterns take in proportion to the log. */
static char *shortened(const char *log)
{
    GString *lines = g_string_new("");
    for (const char *line = log, *end; *line; line = end + (*end != '\0')) {
        end = strchrnul(line, '\n');
        g_string_append_len(lines, line, MIN(end - line, 4 * QUOTE_LIMIT_CHARACTERS));
        g_string_append_c(lines, '\n');
    }
    g_autofree char *text = g_string_free(lines, FALSE);
    return g_utf8_make_valid(text, -1);
}

Verdict diagnose(const ProcessResult *result, const char *tool, const Target *target, char **detail)
{
    g_autofree char *end = process_describe_end(result);
    int signal = fatal_signal(result);
    if (result->end == PROCESS_FLOODED || (signal && !is_crash_signal(signal))) {
        *detail = g_strdup_printf("%s %s%s", tool, end,
                                  signal ? ": by a resource limit, or for lack of memory?" : "");
        return VERDICT_NOT_RUN;
    }
    g_autofree char *log = shortened(result->log);
    for (size_t i = 0; i < G_N_ELEMENTS(rules); i++) {
        if ((*detail = apply(&rules[i], log, tool, target)))
            return rules[i].verdict;
    }
    if (result->end != PROCESS_EXITED || signal) {
        *detail = g_strdup_printf("%s %s", tool, end);
        return VERDICT_COMPILER_CRASH;
    }
    g_auto(GStrv) line = match(log, "^.*error.*") ?: match(log, "^.+");
    *detail = line ? g_string_free(expand("$T: $0", line, tool), FALSE)
                   : g_strdup_printf("%s %s", tool, end);
    return VERDICT_COMPILE_ERROR;
}
