/* Reduction leaves only the operations that a bug needs, so programs with much the same operations
 * have the same cause. Glue counts only when there is nothing else. */
#include "harness/fuzz/causes.h"

#include <string.h>

enum {
    /* After this many programs of a cause, its links no longer matter; then, its spellings. */
    IGNORE_LINKS_AFTER = 8,
    IGNORE_SPELLINGS_AFTER = 32,
    COSTLY_RETURNS = 4, /* for which one crash, fault or hang counts, as it costs a whole batch */
    NAME_FAMILIES = 4,
};

struct Causes {
    GRWLock lock;
    GPtrArray *list;
};

void exemplar_free(Exemplar *exemplar)
{
    fuzz_traits_clear(&exemplar->traits);
    g_ptr_array_unref(exemplar->tools);
    g_free(exemplar->text);
    g_free(exemplar);
}

static void cause_free(void *data)
{
    FuzzCause *cause = data;
    g_ptr_array_unref(cause->exemplars);
    g_free(cause->dismissal);
    g_free(cause);
}

Causes *causes_new(void)
{
    Causes *causes = g_new0(Causes, 1);
    g_rw_lock_init(&causes->lock);
    causes->list = g_ptr_array_new_with_free_func(cause_free);
    return causes;
}

void causes_free(Causes *causes)
{
    g_rw_lock_clear(&causes->lock);
    g_ptr_array_unref(causes->list);
    g_free(causes);
}

const char *causes_tool(const Axes *setting)
{
    g_autofree char *both = g_strconcat(setting->value[AXIS_FRONTEND] ?: "", "/",
                                        setting->value[AXIS_PTXAS] ?: "", nullptr);
    return g_intern_string(both);
}

static bool is_all_plain(const FuzzTraits *traits)
{
    for (guint i = 0; i < traits->operations->len; i++) {
        if (!g_array_index(traits->operations, FuzzOperation, i).is_plain)
            return false;
    }
    return true;
}

GPtrArray *causes_telling_families(const FuzzTraits *traits)
{
    GPtrArray *families = g_ptr_array_new();
    bool plain_counts = is_all_plain(traits);
    for (guint i = 0; i < traits->operations->len; i++) {
        const FuzzOperation *operation = &g_array_index(traits->operations, FuzzOperation, i);
        if (plain_counts || !operation->is_plain)
            g_ptr_array_add(families, (char *)operation->family);
    }
    return families;
}

static bool has_telling_families(const FuzzTraits *traits, const FuzzTraits *known)
{
    for (guint i = 0; i < known->operations->len; i++) {
        const FuzzOperation *operation = &g_array_index(known->operations, FuzzOperation, i);
        if (!operation->is_plain && !fuzz_traits_has_family(traits, operation->family))
            return false;
    }
    return true;
}

static bool resembles(const FuzzTraits *traits, const FuzzTraits *known, unsigned returns)
{
    /* Nearly every program has some glue, so glue is avoided only in the very shape that failed. */
    returns = is_all_plain(known) ? 0 : returns;
    return has_telling_families(traits, known) &&
           fuzz_hashes_include(traits->folds, known->folds) &&
           (returns >= IGNORE_SPELLINGS_AFTER ||
            fuzz_hashes_include(traits->spellings, known->spellings)) &&
           (returns >= IGNORE_LINKS_AFTER || fuzz_hashes_include(traits->links, known->links));
}

bool causes_cover(Causes *causes, const char *generator, const FuzzTraits *traits, const char *tool)
{
    bool covered = false;
    g_rw_lock_reader_lock(&causes->lock);
    for (guint c = 0; c < causes->list->len && !covered; c++) {
        const FuzzCause *cause = causes->list->pdata[c];
        for (guint e = 0; e < cause->exemplars->len && !covered; e++) {
            const Exemplar *known = cause->exemplars->pdata[e];
            covered = known->generator == generator &&
                      g_ptr_array_find(known->tools, tool, nullptr) &&
                      resembles(traits, &known->traits,
                                cause->programs *
                                    (known->verdict == VERDICT_MISMATCH ? 1 : COSTLY_RETURNS));
        }
    }
    g_rw_lock_reader_unlock(&causes->lock);
    return covered;
}

static unsigned count_shared(GPtrArray *a, GPtrArray *b)
{
    unsigned shared = 0;
    for (guint i = 0; i < a->len; i++)
        shared += g_ptr_array_find_with_equal_func(b, a->pdata[i], g_str_equal, nullptr) ? 1 : 0;
    return shared;
}

/* One is part of the other, or they share at least half of all that they have. */
static bool overlap(GPtrArray *a, GPtrArray *b)
{
    unsigned shared = count_shared(a, b);
    return (shared && shared == MIN(a->len, b->len)) || 3 * shared >= a->len + b->len;
}

static bool have_one_cause(const Exemplar *a, const Exemplar *b)
{
    g_autoptr(GPtrArray) x = causes_telling_families(&a->traits);
    g_autoptr(GPtrArray) y = causes_telling_families(&b->traits);
    bool fail_alike =
        a->verdict == b->verdict || (verdict_is_wrong(a->verdict) && verdict_is_wrong(b->verdict));
    return fail_alike && !a->traits.folds->len == !b->traits.folds->len &&
           overlap(a->tools, b->tools) &&
           (a->joins_on_one_family ? count_shared(x, y) > 0 : overlap(x, y));
}

static bool name_is_taken(const Causes *causes, const char *name)
{
    for (guint i = 0; i < causes->list->len; i++) {
        if (strcmp(((const FuzzCause *)causes->list->pdata[i])->name, name) == 0)
            return true;
    }
    return false;
}

/* The same cause tends to get the same name in another run or shard, and so the same finding. */
static const char *name_cause(const Causes *causes, const Exemplar *exemplar)
{
    g_autoptr(GPtrArray) families = causes_telling_families(&exemplar->traits);
    g_ptr_array_sort(families, axis_value_sort_func);
    g_autoptr(GString) name = g_string_new("fuzz_");
    g_string_append(name, exemplar->generator);
    for (guint i = 0; i < MIN(families->len, NAME_FAMILIES); i++)
        g_string_append_printf(name, "_%s", (const char *)families->pdata[i]);
    g_strcanon(name->str, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS, '_');
    if (exemplar->traits.folds->len)
        g_string_append(name, "_folded");
    if (exemplar->verdict == VERDICT_COMPILER_CRASH)
        g_string_append(name, "_crash");
    size_t stem = name->len;
    for (unsigned suffix = 2; name_is_taken(causes, name->str); suffix++)
        g_string_append_printf(g_string_truncate(name, stem), "_%u", suffix);
    return g_intern_string(name->str);
}

/* A dismissed cause takes only what would be no finding either. A program is filed under every
 * setting, so its own cause takes it whatever its verdict. */
static bool belongs_to(const FuzzCause *cause, const Exemplar *exemplar)
{
    const Exemplar *first = cause->exemplars->pdata[0];
    if (first->recurs != exemplar->recurs ||
        (cause->dismissal && exemplar->recurs && exemplar->verdict != VERDICT_UNSUPPORTED))
        return false;
    return have_one_cause(first, exemplar) ||
           (first->generator == exemplar->generator && g_str_equal(first->text, exemplar->text));
}

FuzzCause *causes_add(Causes *causes, Exemplar *exemplar)
{
    FuzzCause *cause = nullptr;
    g_rw_lock_writer_lock(&causes->lock);
    for (guint i = 0; i < causes->list->len && !cause; i++) {
        FuzzCause *known = causes->list->pdata[i];
        if (belongs_to(known, exemplar))
            cause = known;
    }
    bool is_new = !cause;
    if (is_new) {
        cause = g_new0(FuzzCause, 1);
        cause->name = name_cause(causes, exemplar);
        cause->exemplars = g_ptr_array_new_with_free_func((GDestroyNotify)exemplar_free);
        g_ptr_array_add(causes->list, cause);
    }
    g_ptr_array_add(cause->exemplars, exemplar);
    cause->programs++;
    g_rw_lock_writer_unlock(&causes->lock);
    return is_new ? cause : nullptr;
}

bool causes_count_repeat(Causes *causes, const char *generator, const char *text, const char *tool,
                         Verdict verdict)
{
    bool is_repeat = false;
    g_rw_lock_writer_lock(&causes->lock);
    for (guint c = 0; c < causes->list->len && !is_repeat; c++) {
        FuzzCause *cause = causes->list->pdata[c];
        for (guint e = 0; e < cause->exemplars->len && !is_repeat && !cause->dismissal; e++) {
            const Exemplar *known = cause->exemplars->pdata[e];
            is_repeat = known->generator == generator && known->recurs &&
                        known->verdict == verdict && g_str_equal(known->text, text) &&
                        g_ptr_array_find(known->tools, tool, nullptr);
        }
        cause->programs += is_repeat;
    }
    g_rw_lock_writer_unlock(&causes->lock);
    return is_repeat;
}

void causes_dismiss(Causes *causes, FuzzCause *cause, const char *reason)
{
    g_rw_lock_writer_lock(&causes->lock);
    cause->dismissal = g_strdup(reason);
    g_rw_lock_writer_unlock(&causes->lock);
}

const GPtrArray *causes_list(const Causes *causes)
{
    return causes->list;
}
