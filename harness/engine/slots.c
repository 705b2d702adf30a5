/* A first-come, first-served semaphore. */
#include "harness/engine/slots.h"

unsigned slots_take(Slots *slots, unsigned most)
{
    g_autoptr(GMutexLocker) locker [[maybe_unused]] = g_mutex_locker_new(&slots->lock);
    uint64_t ticket = slots->next_ticket++;
    while (slots->serving != ticket || slots->free == 0)
        g_cond_wait(&slots->changed, &slots->lock);
    bool is_last = ++slots->serving == slots->next_ticket;
    unsigned taken = is_last ? MIN(most, slots->free) : 1;
    slots->free -= taken;
    if (!is_last && slots->free)
        g_cond_broadcast(&slots->changed);
    return taken;
}

void slots_give(Slots *slots, unsigned count)
{
    g_autoptr(GMutexLocker) locker [[maybe_unused]] = g_mutex_locker_new(&slots->lock);
    slots->free += count;
    g_cond_broadcast(&slots->changed);
}
