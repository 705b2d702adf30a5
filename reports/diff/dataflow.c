/* Two lines of one shape differ if their operands come from different operations: a shift that
 * read a masked count and now reads the raw one, or a subtraction whose operands changed places.
 *
 * In a long run of lines with one shape, which of them face each other is chance. So a pair is a
 * change only while one file has more lines with that dataflow than the other, and code that has
 * only moved adds nothing. */
#include "reports/diff/dataflow.h"

static uint64_t dataflow_at(const Listing *listing, unsigned index)
{
    return g_array_index(listing->lines, Line, index).dataflow;
}

/* How many more lines with this dataflow the first file has than the second. */
static int surplus_of(GHashTable *surplus, uint64_t dataflow)
{
    return GPOINTER_TO_INT(g_hash_table_lookup(surplus, GSIZE_TO_POINTER(dataflow)));
}

static void count(GHashTable *surplus, uint64_t dataflow, int lines)
{
    g_hash_table_insert(surplus, GSIZE_TO_POINTER(dataflow),
                        GINT_TO_POINTER(surplus_of(surplus, dataflow) + lines));
}

/* Lines that are changes already count too, because a kept line may be where one of them went. */
static GHashTable *find_surplus(const Listing *before, const Listing *after)
{
    GHashTable *surplus = g_hash_table_new(nullptr, nullptr);
    for (unsigned i = 0; i < before->lines->len; i++)
        count(surplus, dataflow_at(before, i), 1);
    for (unsigned i = 0; i < after->lines->len; i++)
        count(surplus, dataflow_at(after, i), -1);
    return surplus;
}

static bool is_rewired(GHashTable *surplus, uint64_t before, uint64_t after)
{
    if (surplus_of(surplus, before) <= 0 || surplus_of(surplus, after) >= 0)
        return false;
    count(surplus, before, -1);
    count(surplus, after, 1);
    return true;
}

char *dataflow_refine(const Listing *before, const Listing *after, const char *script)
{
    g_autoptr(GHashTable) surplus = find_surplus(before, after);
    GString *refined = g_string_new("");
    g_autoptr(GString) added = g_string_new("");
    for (unsigned a = 0, b = 0; *script; a += *script != '+', b += *script != '-', script++) {
        if (*script == '=' && !is_rewired(surplus, dataflow_at(before, a), dataflow_at(after, b))) {
            g_string_append_c(g_string_append(refined, added->str), '=');
            g_string_truncate(added, 0);
            continue;
        }
        if (*script != '+')
            g_string_append_c(refined, '-');
        if (*script != '-')
            g_string_append_c(added, '+');
    }
    return g_string_free(g_string_append(refined, added->str), FALSE);
}
