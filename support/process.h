/* Supervised child processes. Each has its own process group, a deadline and a cap on its output,
 * and does not outlive diffkern. All functions are thread-safe. */
#pragma once

#include <glib.h>

typedef struct {
    const char *const *argv;        /* argv[0] is looked up in PATH */
    const char *const *environment; /* "NAME=value" to set and "NAME" to unset; may be null */
    const char *directory;          /* null keeps ours */
    GBytes *input;                  /* a seekable standard input; null is empty */
    unsigned timeout_ms;            /* 0 is no deadline */
    size_t memory_limit_bytes;      /* RLIMIT_DATA; 0 is no limit */
} ProcessSpec;

typedef enum {
    PROCESS_EXITED,      /* `code` is the exit status */
    PROCESS_SIGNALLED,   /* `code` is the signal */
    PROCESS_TIMED_OUT,   /* this and the next two: we killed it */
    PROCESS_FLOODED,     /* it wrote more than PROCESS_OUTPUT_LIMIT_BYTES */
    PROCESS_INTERRUPTED, /* Ctrl-C: says nothing about the child */
} ProcessEnd;

enum {
    PROCESS_OUTPUT_LIMIT_BYTES = 256 << 20,
    PROCESS_LOG_LIMIT_BYTES = 256 << 10,
};

typedef struct {
    ProcessEnd end;
    int code;
    GBytes *output; /* standard output, followed by a NUL */
    char *log;      /* the start of standard error, as valid UTF-8 */
} ProcessResult;

/* Runs a program to its end. Fails only if it cannot be started. Standard output is a seekable
 * file in memory, so a tool can be told to write to /dev/stdout. */
bool process_run(const ProcessSpec *spec, ProcessResult *result, GError **error);

bool process_succeeded(const ProcessResult *result);

/* "exited with status 1", "was killed by SIGSEGV", "did not finish in time". */
char *process_describe_end(const ProcessResult *result);

void process_result_clear(ProcessResult *result);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ProcessResult, process_result_clear)

/* A started child, for supervisors that talk to it while it runs. */
typedef struct {
    GPid pid;
    int output_fd;
    int log_fd;
} Child;

/* Starts `spec` with `channel_fd` as its standard input. Such a child must end itself when the
 * channel closes. With -1 it gets spec->input, and is killed when the calling thread ends. */
bool child_start(Child *child, const ProcessSpec *spec, int channel_fd, GError **error);

/* Waits until `fd` has one of `events`, which gives PROCESS_EXITED, or until the child must be
 * killed, which gives the reason. `deadline_us` is on the monotonic clock. */
ProcessEnd child_wait_for(const Child *child, int fd, short events, gint64 deadline_us);

/* Kills what is left of the child's process group, reaps it, and fills `result`. */
void child_finish(Child *child, ProcessEnd end, ProcessResult *result);

gint64 process_deadline_us(unsigned timeout_ms);
