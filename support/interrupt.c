/* Ctrl-C. A signal handler can reach only globals, so these two are the program's only ones. */
#include "support/interrupt.h"

#include <glib.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/eventfd.h>

static atomic_bool requested;
static int event = -1;

static void on_signal([[maybe_unused]] int number)
{
    requested = true;
    eventfd_write(event, 1);
}

void interrupt_install(void)
{
    event = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    struct sigaction action = {.sa_handler = on_signal,
                               .sa_flags = (int)(SA_RESETHAND | SA_RESTART)};
    sigaction(SIGINT, &action, nullptr);
    sigaction(SIGTERM, &action, nullptr);
    struct sigaction hangup;
    if (sigaction(SIGHUP, nullptr, &hangup) == 0 && hangup.sa_handler != SIG_IGN) /* nohup */
        sigaction(SIGHUP, &action, nullptr);
}

bool interrupt_requested(void)
{
    return requested;
}

int interrupt_fd(void)
{
    return event;
}
