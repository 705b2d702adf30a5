/* `diffkern merge`. */
#include "harness/cli/command.h"
#include "harness/cli/conclusion.h"
#include "harness/cli/pair.h"
#include "harness/cli/results.h"
#include "harness/engine/shards.h"
#include "support/error.h"

static void shard_free(void *data)
{
    Shard *shard = data;
    g_clear_pointer(&shard->run, run_record_free);
    g_clear_pointer(&shard->store, store_close);
    g_free(shard);
}

/* By index, and the latest attempt at an index first. */
static int compare_shards(const void *a, const void *b)
{
    const RunRecord *x = (*(const Shard *const *)a)->run, *y = (*(const Shard *const *)b)->run;
    return (x->shard > y->shard) - (x->shard < y->shard)
               ?: (x->started < y->started) - (x->started > y->started);
}

/* A shard that was killed before it recorded its run leaves an empty database, and counts as lost.
 */
static bool open_shard(GPtrArray *shards, const char *path, GError **error)
{
    Store *store = store_open(path, STORE_READ, error);
    if (!store)
        return false;
    Shard *shard = g_memdup2(&(Shard){.path = path, .store = store}, sizeof *shard);
    g_ptr_array_add(shards, shard);
    g_autoptr(GArray) runs = store_list_runs(store, error);
    if (runs && runs->len == 0) {
        g_ptr_array_remove(shards, shard);
        return true;
    }
    return runs && (shard->run = store_load_run(store, 0, error));
}

static bool check_shards(GPtrArray *shards, GError **error)
{
    if (!shards->len)
        return error_set(error, DK_ERROR_INPUT, "merge: none of the databases holds a run");
    g_ptr_array_sort(shards, compare_shards);
    const Shard *first = shards->pdata[0];
    for (guint i = shards->len; i-- > 1;) {
        const Shard *shard = shards->pdata[i];
        if (!shard->run->shard_count || !hash_equal(shard->run->plan, first->run->plan) ||
            shard->run->shard_count != first->run->shard_count)
            return error_set(error, DK_ERROR_INPUT,
                             "%s and %s are not shards of one run: their kernels, tools, cells or "
                             "shard counts differ, or one is a whole run. Merge them one at a time",
                             first->path, shard->path);
        if (shard->run->shard == ((const Shard *)shards->pdata[i - 1])->run->shard)
            g_ptr_array_remove_index(shards, i);
    }
    return true;
}

/* False if the finding needs none, or if this machine lacks the tools. */
static bool add_listings(Pair *pair, FindingRecord *finding, Dialect dialect)
{
    g_autofree char *failing = g_strconcat("failing.", dialect_table[dialect].key, nullptr);
    g_autofree char *passing = g_strconcat("passing.", dialect_table[dialect].key, nullptr);
    if (!finding->passing || !finding_record_attachment(finding, failing) ||
        finding_record_attachment(finding, passing))
        return false;
    pair->finding = finding;
    pair->cells[SIDE_BEFORE] = finding->passing;
    pair->cells[SIDE_AFTER] = finding->failing;
    g_autoptr(Exhibit) diff = pair_diff(pair, dialect, nullptr);
    if (diff) {
        finding_record_attach(finding, passing, g_bytes_ref(diff->texts[SIDE_BEFORE]));
        finding_record_attach(finding, failing, g_bytes_ref(diff->texts[SIDE_AFTER]));
    }
    return diff != nullptr;
}

/* No shard lists the IR and SASS of a passing cell whose failing neighbour was in another. */
static bool complete_listings(Store *store, RunRecord *run, GError **error)
{
    g_auto(Pair) pair = {.store = store, .runs = {run, run}};
    bool has_added = false;
    for (guint i = 0; i < run->findings->len; i++) {
        has_added |= add_listings(&pair, run->findings->pdata[i], DIALECT_IR);
        has_added |= add_listings(&pair, run->findings->pdata[i], DIALECT_SASS);
    }
    return !has_added || store_finish_run(store, run, error);
}

static int merge(char **argv, GError **error)
{
    g_auto(Conclusion) conclusion;
    conclusion_init(&conclusion);
    g_auto(GStrv) paths =
        command_parse(&command_merge, argv, conclusion.entries, nullptr, 1, G_MAXUINT, error);
    if (!paths || !conclusion_prepare(&conclusion, error))
        return EXIT_ERROR;
    g_autoptr(GPtrArray) shards = g_ptr_array_new_with_free_func(shard_free);
    for (char **path = paths; *path; path++) {
        if (results_is_same_file(*path, conclusion_db(&conclusion))) {
            error_set(error, DK_ERROR_INPUT,
                      "merge: %s is also the database to merge into; --db names another", *path);
            return EXIT_ERROR;
        }
        if (!open_shard(shards, *path, error))
            return EXIT_ERROR;
    }
    if (!check_shards(shards, error))
        return EXIT_ERROR;
    g_autoptr(Store) store = store_open(conclusion_db(&conclusion), STORE_CREATE, error);
    g_autoptr(RunRecord) run = store ? shards_merge(store, shards, error) : nullptr;
    if (!run || !complete_listings(store, run, error))
        return EXIT_ERROR;
    return conclusion_report(&conclusion, run, error);
}

const Command command_merge = {
    .name = "merge",
    .operands = "DB...",
    .summary = "Join the shards of a run into --db, and judge blame over all their cells\n\n"
               "It takes the latest run of each database. One whole run is copied, for 'compare'.\n"
               "The cells of a missing shard are not-run. The exit status is that of 'run'.",
    .example = "  diffkern merge shard-*.db --db nightly.db",
    .run = merge,
};
