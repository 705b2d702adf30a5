/* Supervised child processes. Their standard streams are files in memory: nothing can block on a
 * full pipe, and no temporary file is left after a crash. */
#include "support/process.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/error.h"
#include "support/interrupt.h"

enum {
    FLOOD_CHECK_MS = 50,
    SPAWN_STACK_BYTES = 64 << 10,
};

typedef struct {
    const ProcessSpec *spec;
    const char *path;
    char **environment;
    int streams[3];
    int inherited_fd;
    bool dies_with_thread;
    int failure; /* errno, written by the child */
} Spawn;

static void limit_memory(size_t limit_bytes)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_DATA, &limit) == 0 && limit_bytes < limit.rlim_cur)
        setrlimit(RLIMIT_DATA, &(struct rlimit){limit_bytes, limit_bytes});
}

/* PR_SET_PDEATHSIG does not reach what a wrapper script or a compiler driver starts. Here the
 * kernel kills the whole group when the pipe's reading end closes, as it does if we are killed. */
static void tie_group_to_pipe(int fd)
{
    fcntl(fd, F_SETFD, 0);
    fcntl(fd, F_SETOWN, -getpid());
    fcntl(fd, F_SETSIG, SIGKILL);
    fcntl(fd, F_SETFL, O_ASYNC);
}

/* Runs in the child, in our memory, until execve. */
static int become_program(void *data)
{
    Spawn *spawn = data;
    const ProcessSpec *spec = spawn->spec;
    setpgid(0, 0);
    if (spawn->dies_with_thread)
        prctl(PR_SET_PDEATHSIG, SIGKILL);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    if (spec->memory_limit_bytes)
        limit_memory(spec->memory_limit_bytes);
    for (int fd = 0; fd < 3; fd++)
        dup2(spawn->streams[fd], fd);
    if (spawn->inherited_fd >= 0)
        tie_group_to_pipe(spawn->inherited_fd);
    if (!spec->directory || chdir(spec->directory) == 0)
        execve(spawn->path, (char *const *)spec->argv, spawn->environment);
    spawn->failure = errno;
    return 127;
}

static char **child_environment(const char *const *changes)
{
    char **environment = g_get_environ();
    for (; changes && *changes; changes++) {
        g_auto(GStrv) pair = g_strsplit(*changes, "=", 2);
        environment = pair[1] ? g_environ_setenv(environment, pair[0], pair[1], TRUE)
                              : g_environ_unsetenv(environment, pair[0]);
    }
    return environment;
}

static int memory_file(GBytes *content)
{
    int fd = memfd_create("diffkern", MFD_CLOEXEC);
    size_t size = 0;
    const void *data = content ? g_bytes_get_data(content, &size) : nullptr;
    if (fd >= 0 && size && pwrite(fd, data, size, 0) != (ssize_t)size) {
        close(fd);
        return -1;
    }
    return fd;
}

/* GLib's launcher has to fork() to set a process group and limits, and each fork() makes the
 * emulator's threads fault all their pages in again. This shares our memory until execve. */
static GPid spawn_program(Spawn *spawn)
{
    if (spawn->streams[0] < 0 || spawn->streams[1] < 0 || spawn->streams[2] < 0) {
        spawn->failure = errno;
        return -1;
    }
    g_autofree char *stack = g_malloc(SPAWN_STACK_BYTES);
    GPid pid =
        clone(become_program, stack + SPAWN_STACK_BYTES, CLONE_VM | CLONE_VFORK | SIGCHLD, spawn);
    if (pid < 0)
        spawn->failure = errno;
    else if (spawn->failure)
        waitpid(pid, nullptr, 0);
    return spawn->failure ? -1 : pid;
}

static bool start(Child *child, const ProcessSpec *spec, int channel_fd, int inherited_fd,
                  GError **error)
{
    g_autofree char *path = strchr(spec->argv[0], '/') ? g_strdup(spec->argv[0])
                                                       : g_find_program_in_path(spec->argv[0]);
    if (!path)
        return error_set(error, DK_ERROR_ENVIRONMENT, "cannot run %s: not in PATH", spec->argv[0]);
    g_auto(GStrv) environment = child_environment(spec->environment);
    Spawn spawn = {
        .spec = spec,
        .path = path,
        .environment = environment,
        .streams = {channel_fd >= 0 ? channel_fd : memory_file(spec->input), memory_file(nullptr),
                    memory_file(nullptr)},
        .inherited_fd = inherited_fd,
        .dies_with_thread = channel_fd < 0,
    };
    *child = (Child){spawn_program(&spawn), spawn.streams[1], spawn.streams[2]};
    if (channel_fd < 0)
        close(spawn.streams[0]);
    if (child->pid > 0)
        return true;
    close(child->output_fd);
    close(child->log_fd);
    return error_set(error, DK_ERROR_ENVIRONMENT, "cannot run %s: %s", path,
                     g_strerror(spawn.failure));
}

bool child_start(Child *child, const ProcessSpec *spec, int channel_fd, GError **error)
{
    return start(child, spec, channel_fd, -1, error);
}

static size_t file_size(int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 ? (size_t)status.st_size : 0;
}

static bool has_flooded(const Child *child)
{
    return file_size(child->output_fd) + file_size(child->log_fd) > PROCESS_OUTPUT_LIMIT_BYTES;
}

ProcessEnd child_wait_for(const Child *child, int fd, short events, gint64 deadline_us)
{
    for (;;) {
        struct pollfd watched[] = {{fd, events, 0}, {interrupt_fd(), POLLIN, 0}};
        if (poll(watched, 2, FLOOD_CHECK_MS) > 0 && watched[0].revents)
            return PROCESS_EXITED;
        if (interrupt_requested())
            return PROCESS_INTERRUPTED;
        if (has_flooded(child))
            return PROCESS_FLOODED;
        if (g_get_monotonic_time() > deadline_us)
            return PROCESS_TIMED_OUT;
    }
}

static GBytes *take_stream(int fd, size_t limit_bytes)
{
    size_t size = MIN(file_size(fd), limit_bytes);
    char *data = g_malloc(size + 1);
    ssize_t got = pread(fd, data, size, 0);
    size = got > 0 ? (size_t)got : 0;
    data[size] = '\0';
    close(fd);
    return g_bytes_new_take(data, size);
}

void child_finish(Child *child, ProcessEnd end, ProcessResult *result)
{
    /* A child that is already exiting keeps its own status. */
    kill(-child->pid, SIGKILL);
    int status = 0;
    waitpid(child->pid, &status, 0);
    if (has_flooded(child))
        end = PROCESS_FLOODED;
    if (end == PROCESS_EXITED && WIFSIGNALED(status))
        end = interrupt_requested() ? PROCESS_INTERRUPTED : PROCESS_SIGNALLED;
    g_autoptr(GBytes) log = take_stream(child->log_fd, PROCESS_LOG_LIMIT_BYTES);
    *result = (ProcessResult){
        .end = end,
        .code = WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status),
        .output =
            take_stream(child->output_fd, end == PROCESS_FLOODED ? 0 : PROCESS_OUTPUT_LIMIT_BYTES),
        .log = g_utf8_make_valid(g_bytes_get_data(log, nullptr), (gssize)g_bytes_get_size(log)),
    };
}

gint64 process_deadline_us(unsigned timeout_ms)
{
    return timeout_ms ? g_get_monotonic_time() + (gint64)timeout_ms * 1000 : G_MAXINT64;
}

/* The pipe that the child inherits closes at its exit, but it can also be closed early, or be
 * held open by a grandchild. So it only shortens the wait; waitid decides. */
static ProcessEnd wait_for_exit(const Child *child, int pipe_fd, gint64 deadline_us)
{
    for (;;) {
        gint64 slice_us = MIN(deadline_us, process_deadline_us(1));
        ProcessEnd end = child_wait_for(child, pipe_fd, POLLIN, slice_us);
        siginfo_t info = {};
        waitid(P_PID, (id_t)child->pid, &info, WEXITED | WNOHANG | WNOWAIT);
        if (info.si_pid)
            return PROCESS_EXITED;
        if (end == PROCESS_FLOODED || interrupt_requested())
            return end == PROCESS_FLOODED ? end : PROCESS_INTERRUPTED;
        if (g_get_monotonic_time() > deadline_us)
            return PROCESS_TIMED_OUT;
        if (end == PROCESS_EXITED)
            g_usleep(100);
    }
}

bool process_run(const ProcessSpec *spec, ProcessResult *result, GError **error)
{
    int alive[2];
    if (pipe2(alive, O_CLOEXEC) != 0)
        return error_set(error, DK_ERROR_ENVIRONMENT, "cannot run %s: %s", spec->argv[0],
                         g_strerror(errno));
    Child child;
    bool started = start(&child, spec, -1, alive[1], error);
    close(alive[1]);
    if (started) {
        ProcessEnd end = wait_for_exit(&child, alive[0], process_deadline_us(spec->timeout_ms));
        child_finish(&child, end, result);
    }
    close(alive[0]);
    return started;
}

bool process_succeeded(const ProcessResult *result)
{
    return result->end == PROCESS_EXITED && result->code == 0;
}

char *process_describe_end(const ProcessResult *result)
{
    switch (result->end) {
    case PROCESS_EXITED:
        return g_strdup_printf("exited with status %d", result->code);
    case PROCESS_SIGNALLED:
        return g_strdup_printf("was killed by SIG%s", sigabbrev_np(result->code) ?: "RT");
    case PROCESS_TIMED_OUT:
        return g_strdup("did not finish in time");
    case PROCESS_FLOODED:
        return g_strdup_printf("wrote more than %d MiB", PROCESS_OUTPUT_LIMIT_BYTES >> 20);
    case PROCESS_INTERRUPTED:
        return g_strdup("was interrupted");
    }
    g_assert_not_reached();
}

void process_result_clear(ProcessResult *result)
{
    g_clear_pointer(&result->output, g_bytes_unref);
    g_clear_pointer(&result->log, g_free);
}
