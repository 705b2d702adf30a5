/* Workers. A message is its 64-bit size and a serialised GVariant, over a socket pair that is the
 * child's standard input, so whatever a library prints cannot corrupt it. */
#include "support/worker.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdint.h>
#include <sys/socket.h>
#include <unistd.h>

#include "support/error.h"
#include "support/files.h"

struct Worker {
    Child child; /* pid 0 once reaped */
    int socket;
};

/* One end of a conversation. Only the parent has a child to supervise. */
typedef struct {
    int socket;
    const Child *child;
    gint64 deadline_us;
    ProcessEnd end;
} Channel;

static bool transfer(Channel *channel, short direction, void *data, size_t size)
{
    int flags = MSG_NOSIGNAL | (channel->child ? MSG_DONTWAIT : 0);
    for (char *next = data; size;) {
        ssize_t moved = direction == POLLOUT ? send(channel->socket, next, size, flags)
                                             : recv(channel->socket, next, size, flags);
        if (moved > 0) {
            next += moved;
            size -= (size_t)moved;
        } else if (moved == 0 || (errno != EAGAIN && errno != EINTR)) {
            return false;
        } else if (channel->child) {
            channel->end =
                child_wait_for(channel->child, channel->socket, direction, channel->deadline_us);
            if (channel->end != PROCESS_EXITED)
                return false;
        }
    }
    return true;
}

static bool send_message(Channel *channel, GVariant *message)
{
    g_autoptr(GVariant) owned = g_variant_ref_sink(message);
    uint64_t size = g_variant_get_size(owned);
    return transfer(channel, POLLOUT, &size, sizeof size) &&
           transfer(channel, POLLOUT, (void *)g_variant_get_data(owned), size);
}

static GVariant *receive_message(Channel *channel, const char *type)
{
    uint64_t size;
    if (!transfer(channel, POLLIN, &size, sizeof size))
        return nullptr;
    g_autofree void *data = g_try_malloc(MAX(size, 1));
    if (!data || !transfer(channel, POLLIN, data, size))
        return nullptr;
    g_autoptr(GBytes) bytes = g_bytes_new_take(g_steal_pointer(&data), size);
    return g_variant_ref_sink(g_variant_new_from_bytes(G_VARIANT_TYPE(type), bytes, FALSE));
}

Worker *worker_start(const ProcessSpec *spec, GError **error)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) {
        error_set(error, DK_ERROR_ENVIRONMENT, "cannot start a worker: %s", g_strerror(errno));
        return nullptr;
    }
    g_autofree char *program = files_program_path();
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    g_strv_builder_add_many(words, program, "worker", nullptr);
    g_strv_builder_addv(words, (const char **)spec->argv);
    g_auto(GStrv) argv = g_strv_builder_end(words);
    ProcessSpec full = *spec;
    full.argv = (const char *const *)argv;

    Worker worker = {.socket = ends[0]};
    bool started = child_start(&worker.child, &full, ends[1], error);
    close(ends[1]);
    if (!started)
        close(ends[0]);
    return started ? g_memdup2(&worker, sizeof worker) : nullptr;
}

GVariant *worker_call(Worker *worker, GVariant *request, const char *reply_type,
                      unsigned timeout_ms, ProcessResult *failure)
{
    g_assert(worker->child.pid);
    Channel channel = {worker->socket, &worker->child, process_deadline_us(timeout_ms),
                       PROCESS_EXITED};
    GVariant *reply =
        send_message(&channel, request) ? receive_message(&channel, reply_type) : nullptr;
    if (!reply) {
        child_finish(&worker->child, channel.end, failure);
        worker->child.pid = 0;
    }
    return reply;
}

void worker_free(Worker *worker)
{
    if (worker->child.pid) {
        g_auto(ProcessResult) ignored = {};
        child_finish(&worker->child, PROCESS_INTERRUPTED, &ignored);
    }
    close(worker->socket);
    g_free(worker);
}

/* A worker that is stuck in a library must still go when diffkern is killed. */
static void *die_with_parent([[maybe_unused]] void *unused)
{
    struct pollfd parent = {STDIN_FILENO, POLLRDHUP, 0};
    while (poll(&parent, 1, -1) <= 0)
        continue;
    _exit(0);
}

int worker_serve(const char *request_type, WorkerHandler *handler, void *context)
{
    g_thread_unref(g_thread_new("parent-watch", die_with_parent, nullptr));
    Channel channel = {.socket = STDIN_FILENO};
    for (;;) {
        g_autoptr(GVariant) request = receive_message(&channel, request_type);
        if (!request || !send_message(&channel, handler(request, context)))
            return 0;
    }
}

GVariant *variant_new_bytes(GBytes *bytes)
{
    g_autoptr(GBytes) content = bytes ? g_bytes_ref(bytes) : g_bytes_new(nullptr, 0);
    return g_variant_new_from_bytes(G_VARIANT_TYPE_BYTESTRING, content, TRUE);
}
