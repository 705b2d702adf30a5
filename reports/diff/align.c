/* Myers's O(ND) difference algorithm, in linear space: search from both ends until the paths meet,
 * and split there. A search that passes a limit splits at its furthest point, which keeps the time
 * linear in the length for files that have little in common. */
#include "reports/diff/align.h"

enum {
    SEARCH_LIMIT = 1024
};

typedef struct {
    const uint64_t *items;
    bool *changed;
    int length;
} Span;

typedef struct {
    int x;
    int y;
} Point;

/* One direction of the search. Diagonal k = x - y holds the furthest x so far, or -1. */
typedef struct {
    bool backwards;
    int reach[2 * SEARCH_LIMIT + 3];
} Front;

static Span slice(Span span, int start, int end)
{
    return (Span){span.items + start, span.changed + start, end - start};
}

static int *reach_of(Front *front, int diagonal)
{
    return &front->reach[diagonal + SEARCH_LIMIT + 1];
}

static uint64_t item_at(Span span, int index, bool backwards)
{
    return span.items[backwards ? span.length - 1 - index : index];
}

/* Spends the `cost`th edit on this diagonal, then follows what is equal. */
static int advance(Front *front, Span a, Span b, int cost, int diagonal)
{
    int by_insertion = diagonal < cost ? *reach_of(front, diagonal + 1) : -1;
    int by_deletion = diagonal > -cost ? *reach_of(front, diagonal - 1) : -1;
    if (by_insertion - diagonal > b.length)
        by_insertion = -1;
    by_deletion = by_deletion >= 0 && by_deletion < a.length ? by_deletion + 1 : -1;
    int x = cost == 0 ? 0 : MAX(by_insertion, by_deletion);
    while (x >= 0 && x < a.length && x - diagonal < b.length &&
           item_at(a, x, front->backwards) == item_at(b, x - diagonal, front->backwards))
        x++;
    return *reach_of(front, diagonal) = x;
}

/* The spans are not empty, and differ at both ends. The point is neither corner. */
static Point find_split(Span a, Span b)
{
    Front forward;
    Front backward;
    forward.backwards = false;
    backward.backwards = true;
    int delta = a.length - b.length;
    Point furthest = {0, 0};
    for (int cost = 0; cost <= SEARCH_LIMIT; cost++) {
        for (int k = -cost; k <= cost; k += 2) {
            int x = advance(&forward, a, b, cost, k);
            if (x < 0)
                continue;
            int met = delta % 2 && ABS(delta - k) < cost ? *reach_of(&backward, delta - k) : -1;
            if (met >= 0 && x + met >= a.length)
                return (Point){x, x - k};
            if (2 * x - k > furthest.x + furthest.y)
                furthest = (Point){x, x - k};
        }
        for (int k = -cost; k <= cost; k += 2) {
            int x = advance(&backward, a, b, cost, k);
            int met = !(delta % 2) && ABS(delta - k) <= cost ? *reach_of(&forward, delta - k) : -1;
            if (x >= 0 && met >= 0 && x + met >= a.length)
                return (Point){met, met - (delta - k)};
        }
    }
    return furthest;
}

static void mark_all(Span span)
{
    for (int i = 0; i < span.length; i++)
        span.changed[i] = true;
}

static void mark_changes(Span a, Span b)
{
    for (;;) {
        while (a.length && b.length && a.items[0] == b.items[0]) {
            a = slice(a, 1, a.length);
            b = slice(b, 1, b.length);
        }
        while (a.length && b.length && a.items[a.length - 1] == b.items[b.length - 1]) {
            a.length--;
            b.length--;
        }
        if (!a.length || !b.length)
            break;
        Point split = find_split(a, b);
        mark_changes(slice(a, 0, split.x), slice(b, 0, split.y));
        a = slice(a, split.x, a.length);
        b = slice(b, split.y, b.length);
    }
    mark_all(a);
    mark_all(b);
}

char *align_sequences(const uint64_t *a, int a_length, const uint64_t *b, int b_length)
{
    g_autofree bool *removed = g_new0(bool, (size_t)a_length + 1);
    g_autofree bool *added = g_new0(bool, (size_t)b_length + 1);
    mark_changes((Span){a, removed, a_length}, (Span){b, added, b_length});
    GString *script = g_string_new("");
    for (int x = 0, y = 0; x < a_length || y < b_length;) {
        char step = removed[x] ? '-' : added[y] ? '+' : '=';
        x += step != '+';
        y += step != '-';
        g_string_append_c(script, step);
    }
    return g_string_free(script, FALSE);
}
