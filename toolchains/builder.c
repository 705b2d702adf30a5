/* Running one compiler command: through the cache, at most once at a time for one key, in a
 * program or a warm worker, and again if it crashed. */
#include "toolchains/builder.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "config.h"
#include "support/error.h"
#include "support/files.h"
#include "support/interrupt.h"
#include "support/worker.h"
#include "toolchains/cache.h"
#include "toolchains/compiler_worker.h"
#include "toolchains/diagnose.h"
#include "toolchains/includes.h"

/* Change this when a worker starts to answer the same request differently. */
#define CACHE_EPOCH DK_VERSION "/1"

enum {
    /* Compilers leak, so a worker is retired after this many requests. */
    WORKER_REQUEST_LIMIT = 256,
    SPARE_WORKERS = 4,
};

typedef struct {
    Worker *worker;
    char *role; /* with its arguments */
    unsigned requests;
} WarmWorker;

typedef struct {
    Hash hash;
    bool computed;
} HeaderSummary;

struct Builder {
    const Toolbox *toolbox;
    BuilderOptions options;
    size_t memory_limit_bytes;
    GMutex lock; /* guards the rest */
    GCond finished;
    GHashTable *running;   /* keys, in hex */
    GHashTable *summaries; /* a hash in hex to its HeaderSummary */
    GQueue idle;           /* WarmWorker, most recently used first */
};

/* Variables through which the environment would change a build behind the cache's back, or slow a
 * crash down. */
#define COMPILER_ENVIRONMENT                                                                       \
    "CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "CCC_OVERRIDE_OPTIONS", "PTXAS_FLAGS",        \
        "LC_ALL=C", "LLVM_DISABLE_SYMBOLIZATION=1", "CUDA_CACHE_DISABLE=1"
#define LARGE_PAGES "GLIBC_TUNABLES=glibc.malloc.hugetlb=1:glibc.malloc.top_pad=16777216"

static void warm_worker_free(void *data)
{
    WarmWorker *warm = data;
    g_clear_pointer(&warm->worker, worker_free);
    g_free(warm->role);
    g_free(warm);
}

/* A compiler that runs away should fail by itself, before the kernel kills something else. */
static size_t memory_limit_bytes(void)
{
    guint64 mib = 0;
    if (g_ascii_string_to_unsigned(g_getenv("DIFFKERN_MEMORY_LIMIT") ?: "", 10, 0, G_MAXUINT32,
                                   &mib, nullptr))
        return mib << 20;
    return (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE) / 2;
}

Builder *builder_new(const Toolbox *toolbox, const BuilderOptions *options)
{
    Builder *builder = g_new0(Builder, 1);
    builder->toolbox = toolbox;
    builder->options = *options;
    builder->memory_limit_bytes = memory_limit_bytes();
    builder->running = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr);
    builder->summaries = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_mutex_init(&builder->lock);
    g_cond_init(&builder->finished);
    return builder;
}

void builder_free(Builder *builder)
{
    if (!builder)
        return;
    g_queue_clear_full(&builder->idle, warm_worker_free);
    g_hash_table_unref(builder->running);
    g_hash_table_unref(builder->summaries);
    g_mutex_clear(&builder->lock);
    g_cond_clear(&builder->finished);
    g_free(builder);
}

const Toolbox *builder_toolbox(const Builder *builder)
{
    return builder->toolbox;
}

Invocation invocation_init(const Tool *tool, Target target, bool in_worker)
{
    return (Invocation){
        .tool = tool,
        .target = target,
        .argv = g_ptr_array_new_null_terminated(64, g_free, TRUE),
        .options = in_worker ? g_ptr_array_new_null_terminated(16, g_free, TRUE) : nullptr,
    };
}

void invocation_clear(Invocation *invocation)
{
    g_clear_pointer(&invocation->argv, g_ptr_array_unref);
    g_clear_pointer(&invocation->options, g_ptr_array_unref);
    g_clear_pointer(&invocation->input, g_bytes_unref);
    g_clear_pointer(&invocation->directory, g_free);
}

void words_add(GPtrArray *words, ...)
{
    va_list arguments;
    va_start(arguments, words);
    for (const char *word; (word = va_arg(arguments, const char *));)
        g_ptr_array_add(words, g_strdup(word));
    va_end(arguments);
}

void words_add_printf(GPtrArray *words, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_ptr_array_add(words, g_strdup_vprintf(format, arguments));
    va_end(arguments);
}

static Hash hash_words(Hash hash, const GPtrArray *words)
{
    for (unsigned i = 0; words && i < words->len; i++)
        hash = hash_add_text(hash, words->pdata[i]);
    return hash_add_text(hash, nullptr);
}

Hash builder_hash_fixed_headers(Builder *builder, const Source *source, const GPtrArray *folders,
                                bool *computed)
{
    if (builder->options.uncached)
        return (Hash){};
    HashHex key = hash_hex(hash_words(hash_bytes(source->text), folders));
    g_mutex_lock(&builder->lock);
    const HeaderSummary *known = g_hash_table_lookup(builder->summaries, key.text);
    HeaderSummary summary = known ? *known : (HeaderSummary){};
    g_mutex_unlock(&builder->lock);
    if (!known) {
        summary.hash = includes_hash(source, folders, folders->len, &summary.computed);
        g_mutex_lock(&builder->lock);
        g_hash_table_insert(builder->summaries, g_strdup(key.text),
                            g_memdup2(&summary, sizeof summary));
        g_mutex_unlock(&builder->lock);
    }
    *computed = summary.computed;
    return summary.hash;
}

static void append_words(GString *line, const GPtrArray *words)
{
    for (unsigned i = 0; words && i < words->len; i++) {
        g_autofree char *word = files_shell_word(words->pdata[i]);
        g_string_append_printf(line, "%s%s", line->len ? " " : "", word);
    }
}

static char *describe(const Invocation *invocation)
{
    g_autoptr(GString) line = g_string_new("");
    append_words(line, invocation->argv);
    append_words(line, invocation->options);
    return g_utf8_make_valid(line->str, -1);
}

/* A program's line is a shell command that repeats it, from a copy of its input. */
static void trace(const Invocation *invocation)
{
    const char *path = g_getenv("DIFFKERN_TRACE");
    if (!path || !*path)
        return;
    g_autofree char *absolute = g_canonicalize_filename(path, nullptr);
    g_autofree char *copy =
        g_strdup_printf("%s.inputs/%s", absolute, hash_hex(hash_bytes(invocation->input)).text);
    /* Replacing an earlier copy would wait for the disk. */
    if (!g_file_test(copy, G_FILE_TEST_EXISTS))
        files_write(copy, g_bytes_get_data(invocation->input, nullptr),
                    g_bytes_get_size(invocation->input), nullptr);
    g_autofree char *command = describe(invocation);
    g_autofree char *input = files_shell_word(copy);
    g_autofree char *line =
        g_strdup_printf("%s%s < %s\n", invocation->options ? "# " : "", command, input);
    int fd = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666);
    if (fd >= 0) {
        [[maybe_unused]] ssize_t written = write(fd, line, strlen(line));
        close(fd);
    }
}

static int compare_role(const void *warm, const void *role)
{
    return strcmp(((const WarmWorker *)warm)->role, role);
}

static WarmWorker *take_worker(Builder *builder, const ProcessSpec *spec, bool fresh,
                               GError **error)
{
    g_autofree char *role = g_strjoinv("\n", (char **)spec->argv);
    g_mutex_lock(&builder->lock);
    GList *link = fresh ? nullptr : g_queue_find_custom(&builder->idle, role, compare_role);
    WarmWorker *warm = link ? link->data : nullptr;
    if (link)
        g_queue_delete_link(&builder->idle, link);
    g_mutex_unlock(&builder->lock);
    if (warm)
        return warm;
    WarmWorker started = {worker_start(spec, error), nullptr, 0};
    if (!started.worker)
        return nullptr;
    started.role = g_steal_pointer(&role);
    return g_memdup2(&started, sizeof started);
}

static void return_worker(Builder *builder, WarmWorker *warm)
{
    g_mutex_lock(&builder->lock);
    g_queue_push_head(&builder->idle, warm);
    bool too_many = builder->idle.length > 2 * g_get_num_processors() + SPARE_WORKERS;
    WarmWorker *oldest = too_many ? g_queue_pop_tail(&builder->idle) : nullptr;
    g_mutex_unlock(&builder->lock);
    if (oldest)
        warm_worker_free(oldest);
}

static bool start(Builder *builder, const Invocation *invocation, bool fresh, ProcessResult *result,
                  GError **error)
{
    ProcessSpec spec = {
        .argv = (const char *const *)invocation->argv->pdata,
        .environment =
            (const char *[]){COMPILER_ENVIRONMENT,
                             builder->options.large_pages ? LARGE_PAGES : nullptr, nullptr},
        .directory = invocation->directory ?: "/",
        .input = invocation->input,
        .timeout_ms = builder->options.timeout_ms,
        .memory_limit_bytes = builder->memory_limit_bytes,
    };
    trace(invocation);
    if (!invocation->options)
        return process_run(&spec, result, error);
    WarmWorker *warm = take_worker(builder, &spec, fresh, error);
    if (!warm)
        return false;
    bool alive = compiler_worker_call(warm->worker, invocation->options, invocation->input,
                                      spec.timeout_ms, result);
    if (alive && !invocation->one_shot && ++warm->requests < WORKER_REQUEST_LIMIT)
        return_worker(builder, warm);
    else
        warm_worker_free(warm);
    return true;
}

/* Cuts the make rule off the end of the output, and returns its absolute paths. */
static GPtrArray *take_header_rule(ProcessResult *result)
{
    GPtrArray *headers = g_ptr_array_new_with_free_func(g_free);
    const char *text = g_bytes_get_data(result->output, nullptr);
    const char *rule = text ? g_strrstr(text, INVOCATION_HEADER_RULE ":") : nullptr;
    if (!rule)
        return headers;
    g_autoptr(GString) path = g_string_new("");
    for (const char *at = rule; *at; at++) {
        if (at[0] == '\\' && at[1] == ' ') {
            g_string_append_c(path, *++at);
        } else if (!g_ascii_isspace(*at)) {
            g_string_append_c(path, *at);
        } else {
            if (path->str[0] == '/')
                g_ptr_array_add(headers, g_strdup(path->str));
            g_string_truncate(path, 0);
        }
    }
    GBytes *rest = bytes_terminated(g_bytes_new(text, (size_t)(rule - text)));
    g_bytes_unref(result->output);
    result->output = rest;
    return headers;
}

static Build *interpret(const Invocation *invocation, const ProcessResult *result)
{
    g_autofree char *label = tool_label(invocation->tool);
    Build *build = build_new(VERDICT_PASS, nullptr);
    if (!process_succeeded(result))
        build->verdict = diagnose(result, label, &invocation->target, &build->detail);
    else if (g_bytes_get_size(result->output) == 0)
        build_fail(build, VERDICT_COMPILER_CRASH, "%s reported success, but wrote nothing", label);
    else
        build_set_output(build, g_bytes_ref(result->output));
    g_free(build->log);
    g_free(build->command);
    build->log = g_strdup(result->log);
    build->command = describe(invocation);
    return build;
}

/* `key` is none for a build that is not cached. */
static Build *compile(Builder *builder, const Invocation *invocation, Hash key, GError **error)
{
    for (bool again = false;; again = true) {
        g_auto(ProcessResult) result = {};
        if (!interrupt_requested() && !start(builder, invocation, again, &result, error))
            return nullptr;
        if (interrupt_requested()) {
            error_set(error, DK_ERROR_INTERRUPTED, "interrupted");
            return nullptr;
        }
        g_autoptr(GPtrArray) headers = take_header_rule(&result);
        g_autoptr(Build) build = interpret(invocation, &result);
        bool may_be_chance = build->verdict == VERDICT_COMPILER_CRASH ||
                             (build->verdict == VERDICT_NOT_RUN && result.end != PROCESS_FLOODED);
        bool is_trusted = builder->options.tries_once && build->verdict == VERDICT_COMPILER_CRASH;
        if (may_be_chance && !again && !is_trusted)
            continue;
        /* clang lists no headers after missing one, and the system may yet supply it. */
        bool lasts = build->verdict != VERDICT_NOT_RUN && result.end != PROCESS_TIMED_OUT &&
                     !diagnose_matches(result.log, "fatal error: '.*' file not found");
        if (lasts && !hash_is_none(key))
            cache_store(key, &result, headers);
        return g_steal_pointer(&build);
    }
}

static Hash cache_key(const Invocation *invocation)
{
    Hash key = hash_add_text(invocation->tool->hash, CACHE_EPOCH);
    key = hash_words(hash_words(key, invocation->argv), invocation->options);
    key = hash_combine(hash_add_text(key, invocation->directory), invocation->reads);
    return hash_combine(key, hash_bytes(invocation->input));
}

Build *builder_run(Builder *builder, const Invocation *invocation, GError **error)
{
    if (builder->options.uncached || invocation->uncacheable)
        return compile(builder, invocation, (Hash){}, error);
    Hash key = cache_key(invocation);
    HashHex name = hash_hex(key);
    g_mutex_lock(&builder->lock);
    while (g_hash_table_contains(builder->running, name.text))
        g_cond_wait(&builder->finished, &builder->lock);
    g_hash_table_add(builder->running, g_strdup(name.text));
    g_mutex_unlock(&builder->lock);

    g_auto(ProcessResult) result = {};
    bool cached = cache_load(key, &result);
    Build *build =
        cached ? interpret(invocation, &result) : compile(builder, invocation, key, error);
    if (build)
        build->cached = cached;

    g_mutex_lock(&builder->lock);
    g_hash_table_remove(builder->running, name.text);
    g_cond_broadcast(&builder->finished);
    g_mutex_unlock(&builder->lock);
    return build;
}
