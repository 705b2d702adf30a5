/* C-Vise and llvm-reduce. Their test script is `diffkern worker check`, which only hands the file
 * to this process over a socket in a private folder. So the compilers and the GPU stay warm, and
 * the best candidate is here however the tool ends. */
#include <fcntl.h>
#include <glib/gstdio.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "harness/reduce/search.h"
#include "support/files.h"
#include "support/process.h"
#include "support/scratch.h"

/* Once our own passes have run, C-Vise's others take minutes to remove nothing. */
static const char cvise_passes[] =
    "{\"first\": [], \"last\": [], \"main\": [\n"
    " {\"pass\": \"lines\", \"arg\": \"0\"}, {\"pass\": \"lines\", \"arg\": \"1\"},\n"
    " {\"pass\": \"lines\", \"arg\": \"2\"}, {\"pass\": \"lines\", \"arg\": \"10\"},\n"
    " {\"pass\": \"balanced\", \"arg\": \"curly-inside\"}, {\"pass\": \"balanced\", \"arg\": "
    "\"angles\"},\n"
    " {\"pass\": \"balanced\", \"arg\": \"parens\"}, {\"pass\": \"clex\", \"arg\": "
    "\"rm-toks-1\"},\n"
    " {\"pass\": \"clex\", \"arg\": \"rm-toks-2\"}]}\n";

typedef struct {
    Search *search;
    ReduceCandidate *base;
    int listener;
} Server;

/* Through a descriptor, because the folder's own path may be too long for an address. */
static int open_socket(const char *folder, bool listens)
{
    int folder_fd = open(folder, O_PATH | O_CLOEXEC);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    g_snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/socket", folder_fd);
    const struct sockaddr *generic = (const struct sockaddr *)&address;
    bool is_ready = listens ? bind(fd, generic, sizeof address) == 0 && listen(fd, SOMAXCONN) == 0
                            : connect(fd, generic, sizeof address) == 0;
    close(folder_fd);
    if (!is_ready)
        close(fd);
    return is_ready ? fd : -1;
}

int reduce_check_main(char **args)
{
    g_autofree char *path =
        args[0] && args[1] ? g_canonicalize_filename(args[1], nullptr) : nullptr;
    int fd = path ? open_socket(args[0], false) : -1;
    char counts = false;
    bool answered = fd >= 0 && send(fd, path, strlen(path) + 1, MSG_NOSIGNAL) > 0 &&
                    recv(fd, &counts, 1, 0) == 1;
    return answered && counts ? 0 : 1;
}

static void answer(void *connection, void *data)
{
    Server *server = data;
    int fd = GPOINTER_TO_INT(connection) - 1;
    char path[PATH_MAX] = "";
    /* The tools kill the tests that they no longer need. */
    bool is_wanted =
        recv(fd, path, sizeof path - 1, 0) > 0 && !poll(&(struct pollfd){fd, 0, 0}, 1, 0);
    char *text = is_wanted ? files_read_text(path, SOURCE_LIMIT_BYTES, nullptr) : nullptr;
    char counts = text && search_submit(server->search, candidate_derive(server->base, text));
    send(fd, &counts, 1, MSG_NOSIGNAL);
    close(fd);
}

static void *serve(void *data)
{
    Server *server = data;
    GThreadPool *pool =
        g_thread_pool_new(answer, server, (int)server->search->width, FALSE, nullptr);
    for (int fd; (fd = accept4(server->listener, nullptr, nullptr, SOCK_CLOEXEC)) >= 0;)
        g_thread_pool_push(pool, GINT_TO_POINTER(fd + 1), nullptr);
    g_thread_pool_free(pool, FALSE, TRUE);
    return nullptr;
}

/* That of the older LLVM, or of a still older one, whose text both can read. */
static char *find_llvm_reduce(const Search *search)
{
    const char *bad = search->task->bad.value[AXIS_FRONTEND];
    const char *good = search->task->good.value[AXIS_FRONTEND] ?: bad;
    const Tool *tool =
        toolbox_find(search->options->toolbox, axis_value_compare(good, bad) < 0 ? good : bad);
    g_autofree char *folder = g_path_get_dirname(tool->clang ?: tool->library);
    g_autofree char *beside = g_build_filename(folder, "..", "bin", "llvm-reduce", nullptr);
    char *program = g_find_program_in_path(beside);
    for (int major = tool->major; !program && major > 0; major--) {
        g_autofree char *versioned = g_strdup_printf("llvm-reduce-%d", major);
        program = g_find_program_in_path(versioned);
    }
    return program;
}

static bool write_files(const char *folder, const char *name, const char *text, GError **error)
{
    g_autofree char *program = files_program_path();
    g_autofree char *program_word = files_shell_word(program),
                    *folder_word = files_shell_word(folder);
    g_autofree char *script = g_strdup_printf("#!/bin/sh\nexec %s worker check %s \"${1:-%s}\"\n",
                                              program_word, folder_word, name);
    const char *files[][2] = {{name, text}, {"passes.json", cvise_passes}, {"check.sh", script}};
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++) {
        g_autofree char *path = g_build_filename(folder, files[i][0], nullptr);
        if (!files_write(path, files[i][1], strlen(files[i][1]), error))
            return false;
        g_chmod(path, 0700);
    }
    return true;
}

static bool run_tool(Search *search, const char *folder, const char *const *argv, GError **error)
{
    Server server = {search, candidate_ref(search->best), open_socket(folder, true)};
    GThread *thread = g_thread_new("checks", serve, &server);
    g_autofree char *temporary = g_strconcat("TMPDIR=", folder, nullptr);
    gint64 left_ms = (search->deadline_us - g_get_monotonic_time()) / 1000;
    ProcessSpec spec = {argv, (const char *[]){temporary, nullptr}, folder,
                        .timeout_ms = (unsigned)CLAMP(left_ms + 1, 1, G_MAXINT)};
    g_auto(ProcessResult) result = {};
    bool started = process_run(&spec, &result, error);
    shutdown(server.listener, SHUT_RDWR);
    g_thread_join(thread);
    close(server.listener);
    candidate_unref(server.base);
    if (started && !process_succeeded(&result) && !search_is_over(search)) {
        g_autofree char *end = process_describe_end(&result);
        const char *last_line = strrchr(g_strchomp(result.log), '\n');
        g_string_append_printf(search->notes, "%s %s (%.200s). ", search->stage, end,
                               last_line ? last_line + 1 : result.log);
    }
    return started;
}

void shrink_with_tool(Search *search)
{
    bool is_ir = search->best->source->language == LANGUAGE_IR;
    search->stage = is_ir ? "llvm-reduce" : "C-Vise";
    g_autofree char *program = is_ir ? find_llvm_reduce(search) : g_find_program_in_path("cvise");
    if (!program)
        g_string_append_printf(search->notes, "%s is not installed, and might remove more. ",
                               search->stage);
    if (!program || search_is_over(search))
        return;
    const char *name = reduce_file_name(search->best->source->language);
    g_autofree char *jobs = g_strdup_printf("--n=%u", search->width);
    const char *llvm_reduce[] = {program, "--test=./check.sh", "-o=reduced.ll", name, nullptr};
    const char *cvise[] = {
        program,
        "--not-c",
        "--tidy",
        "--skip-key-off",
        jobs,
        search->options->external_only ? "--pass-group=all" : "--pass-group-file=passes.json",
        "check.sh",
        name,
        nullptr};
    g_autoptr(GError) problem = nullptr;
    g_autoptr(Scratch) scratch = scratch_new(&problem);
    const char *folder = scratch ? scratch->path : nullptr;
    if (!folder || !write_files(folder, name, candidate_text(search->best), &problem) ||
        !run_tool(search, folder, is_ir ? llvm_reduce : cvise, &problem))
        g_string_append_printf(search->notes, "%s could not run: %s. ", search->stage,
                               problem->message);
}
