/* A node of height h covers 16^h rows. The root's rows start at 0, so a lower tree stands for the
 * first child of a higher one. */
#include "reference/emulator/race_clock.h"

#include <glib.h>
#include <string.h>

enum {
    FAN_BITS = 4,
    FAN = 1 << FAN_BITS,
    COLUMNS = 32,
};

struct RaceClock {
    uint32_t references;
    uint32_t height;
    union {
        RaceClock *children[FAN];
        uint32_t times[COLUMNS]; /* at height 0 */
    };
};

RaceClock *race_clock_ref(RaceClock *clock)
{
    if (clock)
        clock->references++;
    return clock;
}

void race_clock_unref(RaceClock *clock)
{
    if (!clock || --clock->references)
        return;
    for (unsigned i = 0; clock->height && i < FAN; i++)
        race_clock_unref(clock->children[i]);
    g_free(clock);
}

static bool covers(uint32_t height, uint64_t row)
{
    return height * FAN_BITS >= 64 || row >> height * FAN_BITS == 0;
}

static unsigned branch(uint32_t height, uint64_t row)
{
    return row >> (height - 1) * FAN_BITS & (FAN - 1);
}

/* Takes `node` to have this height, which is at least its own. */
static RaceClock *child_of(RaceClock *node, uint32_t height, unsigned index)
{
    if (node && node->height == height)
        return node->children[index];
    return index == 0 ? node : nullptr;
}

uint32_t race_clock_get(const RaceClock *clock, uint64_t row, uint32_t column)
{
    while (clock && covers(clock->height, row)) {
        uint32_t height = clock->height;
        if (height == 0)
            return clock->times[column];
        unsigned index = branch(height, row);
        row -= (uint64_t)index << (height - 1) * FAN_BITS;
        clock = clock->children[index];
    }
    return 0;
}

static bool same_node(const RaceClock *a, const RaceClock *b)
{
    return a->height == b->height && memcmp(a->times, b->times, sizeof a->times) == 0;
}

/* Returns a new reference, to `b` or `a` where the result equals one of them. */
static RaceClock *joined(RaceClock *a, RaceClock *b)
{
    if (!a || !b || a == b)
        return race_clock_ref(b ? b : a);
    RaceClock node = {.references = 1, .height = MAX(a->height, b->height)};
    for (unsigned i = 0; node.height == 0 && i < COLUMNS; i++)
        node.times[i] = MAX(a->times[i], b->times[i]);
    for (unsigned i = 0; node.height && i < FAN; i++)
        node.children[i] = joined(child_of(a, node.height, i), child_of(b, node.height, i));

    RaceClock *equal = same_node(&node, b) ? b : same_node(&node, a) ? a : nullptr;
    if (!equal)
        return g_memdup2(&node, sizeof node);
    for (unsigned i = 0; node.height && i < FAN; i++)
        race_clock_unref(node.children[i]);
    return race_clock_ref(equal);
}

void race_clock_join(RaceClock **clock, RaceClock *other)
{
    if (!other || other == *clock)
        return;
    RaceClock *result = joined(*clock, other);
    race_clock_unref(*clock);
    *clock = result;
}

/* Makes `*slot` a node of this height that nobody else refers to. */
static RaceClock *own_node(RaceClock **slot, uint32_t height)
{
    RaceClock *old = *slot;
    if (old && old->references == 1 && old->height == height)
        return old;
    RaceClock *node = g_new0(RaceClock, 1);
    node->references = 1;
    node->height = height;
    if (old && height == 0)
        memcpy(node->times, old->times, sizeof node->times);
    for (unsigned i = 0; height && i < FAN; i++)
        node->children[i] = race_clock_ref(child_of(old, height, i));
    race_clock_unref(old);
    return *slot = node;
}

void race_clock_raise(RaceClock **clock, uint64_t row, uint32_t columns, uint32_t time)
{
    uint32_t height = *clock ? (*clock)->height : 0;
    while (!covers(height, row))
        height++;
    for (; height; height--)
        clock = &own_node(clock, height)->children[branch(height, row)];
    RaceClock *leaf = own_node(clock, 0);
    for (; columns; columns &= columns - 1) {
        uint32_t *slot = &leaf->times[__builtin_ctz(columns)];
        *slot = MAX(*slot, time);
    }
}
