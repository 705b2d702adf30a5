/* Merging shards. Blame is a pure function of cells, so it is simply judged again; the evidence of
 * each finding comes from the shard that ran its failing cell. */
#include "harness/engine/shards.h"

#include <string.h>

#include "harness/blame/blame.h"
#include "reports/describe.h"
#include "reports/selection.h"
#include "support/error.h"

/* A kernel's name and each axis's value, for each cell. */
#define OTHERS_TYPE "a(sams)"

static constexpr unsigned LOST_SHARDS_NAMED = 16;

GBytes *shards_list_others(RunRecord *run, const GPtrArray *others)
{
    GVariantBuilder rows = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE(OTHERS_TYPE));
    for (guint i = 0; i < others->len; i++) {
        const CellRecord *cell = others->pdata[i];
        if (cell_record_only_builds(cell))
            continue;
        GVariantBuilder values = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("ams"));
        for (int axis = 0; axis < AXIS_COUNT; axis++)
            g_variant_builder_add(&values, "ms", cell->axes.value[axis]);
        g_variant_builder_add(&rows, "(sams)", cell->kernel, &values);
    }
    g_autoptr(GVariant) list = g_variant_ref_sink(g_variant_builder_end(&rows));
    GBytes *blob = g_variant_get_data_as_bytes(list);
    run_record_set_environment(run, RUN_OTHER_SHARDS_KEY, hash_hex(hash_bytes(blob)).text);
    return blob;
}

typedef struct {
    const GPtrArray *shards;
    RunRecord *run;
    GHashTable *cells; /* the run_record_index_cells of `run` */
    GPtrArray *blobs;
    GHashTable *copied; /* the hashes of `blobs` */
} Merge;

static void merge_clear(Merge *merge)
{
    g_clear_pointer(&merge->run, run_record_free);
    g_hash_table_unref(merge->cells);
    g_ptr_array_unref(merge->blobs);
    g_hash_table_unref(merge->copied);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Merge, merge_clear)

static bool same_cell(const CellRecord *a, const CellRecord *b)
{
    return a && b && a->kernel == b->kernel && a->variant == b->variant &&
           axes_compare(&a->axes, &b->axes) == 0;
}

/* One shard's control can be another's requested cell. It is kept once, with the better result. */
static void add_cell(Merge *merge, const CellRecord *cell)
{
    CellRecord *kept = g_hash_table_lookup(merge->cells, cell);
    if (!kept) {
        kept = cell_record_new(cell->kernel, &cell->axes);
        kept->variant = cell->variant;
        kept->flags = CELL_CONTROL;
        g_ptr_array_add(merge->run->cells, kept);
        g_hash_table_add(merge->cells, kept);
    }
    unsigned control = kept->flags & cell->flags & CELL_CONTROL;
    bool is_requested = !(cell->flags & CELL_CONTROL);
    bool is_empty = kept->verdict == VERDICT_NOT_RUN && hash_is_none(kept->ptx) && !kept->detail;
    if (is_empty ||
        (cell->verdict != VERDICT_NOT_RUN && (is_requested || kept->verdict == VERDICT_NOT_RUN))) {
        g_free(kept->detail);
        *kept = *cell;
        kept->id = 0;
        kept->detail = g_strdup(cell->detail);
    }
    kept->flags = (kept->flags & ~(unsigned)CELL_CONTROL) | control;
}

static gboolean is_same_hash(const void *a, const void *b)
{
    return hash_equal(*(const Hash *)a, *(const Hash *)b);
}

static bool copy_blob(Merge *merge, const Shard *shard, Hash hash, GError **error)
{
    if (hash_is_none(hash) || !g_hash_table_add(merge->copied, g_memdup2(&hash, sizeof hash)))
        return true;
    GBytes *blob = store_load_blob(shard->store, hash, error);
    if (blob)
        g_ptr_array_add(merge->blobs, blob);
    return blob != nullptr;
}

/* Where the machines differ, the run names them all. */
static void add_environment(void *key, void *value, void *run)
{
    const char *known = g_hash_table_lookup(((RunRecord *)run)->environment, key);
    g_auto(GStrv) parts = g_strsplit(known ?: "", "; ", 0);
    if (known && strcmp(key, RUN_PROGRAMS_KEY) == 0) {
        g_autofree char *sum =
            g_strdup_printf("%" G_GUINT64_FORMAT, g_ascii_strtoull(known, nullptr, 10) +
                                                      g_ascii_strtoull(value, nullptr, 10));
        run_record_set_environment(run, key, sum);
        return;
    }
    if (strcmp(key, RUN_OTHER_SHARDS_KEY) == 0 ||
        g_strv_contains((const char *const *)parts, value))
        return;
    g_autofree char *joined = known ? g_strjoin("; ", known, value, nullptr) : g_strdup(value);
    run_record_set_environment(run, key, joined);
}

/* Shards of the fuzzer give one cause one name, but each has its own program. The first stays. */
static bool has_kernel_of(const RunRecord *run, const RunRecord *part, const char *name)
{
    if (!g_hash_table_contains(part->environment, RUN_PROGRAMS_KEY))
        return true;
    const KernelRecord *kept = run_record_kernel(run, name), *own = run_record_kernel(part, name);
    return !kept || !own || hash_equal(kept->source, own->source);
}

static bool add_shard(Merge *merge, const Shard *shard, GError **error)
{
    RunRecord *run = merge->run;
    const RunRecord *part = shard->run;
    g_hash_table_foreach(part->environment, add_environment, run);
    run->started = MIN(run->started, part->started);
    run->seconds = MAX(run->seconds, part->seconds);
    run->finished = run->finished && part->finished;
    for (guint i = 0; i < part->kernels->len; i++) {
        const KernelRecord *kernel = part->kernels->pdata[i];
        if (!run_record_kernel(run, kernel->name))
            run_record_add_kernel(run, kernel->name, kernel->selector, kernel->source);
        if (!copy_blob(merge, shard, kernel->source, error))
            return false;
    }
    for (guint i = 0; i < part->cells->len; i++) {
        const CellRecord *cell = part->cells->pdata[i];
        if (!has_kernel_of(run, part, cell->kernel))
            continue;
        add_cell(merge, cell);
        if (!copy_blob(merge, shard, cell->ptx, error) ||
            !copy_blob(merge, shard, cell->log, error))
            return false;
    }
    return true;
}

/* The shards are in order of their indexes. */
static char *describe_loss(const GPtrArray *shards, unsigned count)
{
    g_autoptr(GPtrArray) missing = g_ptr_array_new_with_free_func(g_free);
    for (unsigned index = 1, next = 0; index <= count; index++) {
        if (next < shards->len && ((const Shard *)shards->pdata[next])->run->shard == index)
            next++;
        else
            g_ptr_array_add(missing, g_strdup_printf("%u/%u", index, count));
    }
    g_autofree char *list = describe_list(missing, LOST_SHARDS_NAMED);
    return g_strdup_printf("its shard was lost (missing: %s)", list);
}

static bool add_lost_cells(Merge *merge, const Shard *shard, GError **error)
{
    Hash hash;
    const char *hex = g_hash_table_lookup(shard->run->environment, RUN_OTHER_SHARDS_KEY);
    if (!hex || !hash_from_hex(hex, &hash))
        return true;
    g_autoptr(GBytes) blob = store_load_blob(shard->store, hash, error);
    if (!blob)
        return false;
    g_autoptr(GVariant) list =
        g_variant_ref_sink(g_variant_new_from_bytes(G_VARIANT_TYPE(OTHERS_TYPE), blob, FALSE));
    g_autofree char *detail = describe_loss(merge->shards, shard->run->shard_count);
    GVariantIter rows, *values;
    g_variant_iter_init(&rows, list);
    for (const char *kernel; g_variant_iter_loop(&rows, "(&sams)", &kernel, &values);) {
        Axes axes = {};
        const char *value;
        for (Axis axis = 0; (int)axis < AXIS_COUNT && g_variant_iter_next(values, "m&s", &value);
             axis++)
            axes_set(&axes, axis, value);
        g_autoptr(CellRecord) cell = cell_record_new(kernel, &axes);
        cell->detail = g_strdup(detail);
        add_cell(merge, cell);
    }
    return true;
}

/* Listings of the passing side carry over only if it is the same cell. */
static bool copy_evidence(FindingRecord *finding, const Shard *shard, int64_t id, GError **error)
{
    g_autoptr(RunRecord) loaded = store_load_finding(shard->store, id, error);
    if (!loaded)
        return false;
    const FindingRecord *original = loaded->findings->pdata[0];
    finding->mismatch = g_memdup2(original->mismatch, sizeof *original->mismatch);
    GHashTableIter rows;
    g_hash_table_iter_init(&rows, original->attachments);
    for (void *name, *content; g_hash_table_iter_next(&rows, &name, &content);) {
        if (!g_str_has_prefix(name, "passing.") || same_cell(finding->passing, original->passing))
            finding_record_attach(finding, name, g_bytes_ref(content));
    }
    return true;
}

static bool add_evidence(const Merge *merge, FindingRecord *finding, GError **error)
{
    for (guint s = 0; s < merge->shards->len; s++) {
        const Shard *shard = merge->shards->pdata[s];
        for (guint i = 0; i < shard->run->findings->len; i++) {
            const FindingRecord *original = shard->run->findings->pdata[i];
            if (same_cell(original->failing, finding->failing))
                return copy_evidence(finding, shard, original->id, error);
        }
    }
    return true;
}

static bool has_only_passes(const GPtrArray *cells)
{
    for (guint i = 0; i < cells->len; i++) {
        const CellRecord *cell = cells->pdata[i];
        if (cell->verdict != VERDICT_PASS && !cell_record_is_built(cell))
            return false;
    }
    return true;
}

static bool judge_kernel(Merge *merge, GPtrArray *cells, GError **error)
{
    const KernelRecord *kernel =
        run_record_kernel(merge->run, ((const CellRecord *)cells->pdata[0])->kernel);
    if (!kernel)
        return true; /* only a lost shard had it */
    blame_settle(cells);
    if (has_only_passes(cells))
        return true;
    const Shard *const *holder = (const Shard *const *)merge->shards->pdata;
    while (!run_record_kernel((*holder)->run, kernel->name))
        holder++;
    g_autoptr(GBytes) stored = store_load_blob((*holder)->store, kernel->source, error);
    g_autoptr(Source) source = stored ? source_deserialise(stored, error) : nullptr;
    if (!source)
        return false;
    guint first = merge->run->findings->len;
    g_ptr_array_extend_and_steal(merge->run->findings,
                                 blame_findings(cells, source->language, kernel->selector));
    for (guint i = first; i < merge->run->findings->len; i++) {
        if (!add_evidence(merge, merge->run->findings->pdata[i], error))
            return false;
    }
    return true;
}

/* Of all that the shards hold, so that a late or resumed shard makes a new run. */
static Hash origin_of(const GPtrArray *shards)
{
    Hash origin = {};
    for (guint s = 0; s < shards->len; s++) {
        const RunRecord *run = ((const Shard *)shards->pdata[s])->run;
        g_autofree char *state =
            g_strdup_printf("%u %" G_GINT64_FORMAT " %a", run->shard, run->started, run->seconds);
        origin = hash_add_text(hash_combine(origin, run->plan), state);
        origin = hash_add_text(origin, g_hash_table_lookup(run->environment, "host"));
        for (guint i = 0; i < run->cells->len; i++)
            origin = hash_add_text(
                origin, verdict_names[((const CellRecord *)run->cells->pdata[i])->verdict]);
    }
    return origin;
}

/* Sets `merged` to the run that an earlier merge of these shards made, if there is one. */
static bool find_merged(Store *store, const RunRecord *run, RunRecord **merged, GError **error)
{
    g_autoptr(GArray) runs = store_list_runs(store, error);
    for (guint i = 0; runs && i < runs->len; i++) {
        const RunSummary *summary = &g_array_index(runs, RunSummary, i);
        if (!hash_equal(summary->plan, run->plan) || summary->started != run->started)
            continue;
        g_autoptr(RunRecord) earlier = store_load_run(store, summary->id, error);
        if (!earlier)
            return false;
        if (g_strcmp0(g_hash_table_lookup(earlier->environment, RUN_ORIGIN_KEY),
                      g_hash_table_lookup(run->environment, RUN_ORIGIN_KEY)) == 0) {
            *merged = g_steal_pointer(&earlier);
            break;
        }
    }
    return runs != nullptr;
}

static bool gather(Merge *merge, GError **error)
{
    const Shard *first = merge->shards->pdata[0];
    RunRecord *run = merge->run;
    run->plan = first->run->plan;
    run->started = first->run->started;
    run->finished = true;
    g_autoptr(GRegex) shard_flag = g_regex_new(" --shard[ =]\\S+", 0, 0, nullptr);
    g_free(run->command);
    run->command = g_regex_replace_literal(shard_flag, first->run->command, -1, 0, "", 0, nullptr);
    for (guint s = 0; s < merge->shards->len; s++) {
        const Shard *shard = merge->shards->pdata[s];
        if (!add_shard(merge, shard, error)) {
            g_prefix_error(error, "%s: ", shard->path);
            return false;
        }
    }
    if (merge->shards->len >= first->run->shard_count)
        return true;
    run->finished = false;
    return add_lost_cells(merge, first, error);
}

RunRecord *shards_merge(Store *store, const GPtrArray *shards, GError **error)
{
    RunRecord *run = run_record_new(), *merged = nullptr;
    g_auto(Merge) merge = {
        .shards = shards,
        .run = run,
        .cells = run_record_index_cells(run),
        .blobs = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref),
        .copied = g_hash_table_new_full(g_int64_hash, is_same_hash, g_free, nullptr),
    };
    if (!gather(&merge, error))
        return nullptr;
    run_record_set_environment(run, RUN_ORIGIN_KEY, hash_hex(origin_of(shards)).text);
    if (!find_merged(store, run, &merged, error) || merged)
        return merged;
    g_autoptr(GPtrArray) kernels = selection_by_kernel(run->cells);
    for (guint i = 0; i < kernels->len; i++) {
        if (!judge_kernel(&merge, kernels->pdata[i], error))
            return nullptr;
    }
    /* The origin is saved last, so that a merge that was killed is not taken for a whole one. */
    g_hash_table_remove(run->environment, RUN_ORIGIN_KEY);
    if (!store_begin_run(store, run, error) ||
        !store_save_cells(store, run, nullptr, merge.blobs, error))
        return nullptr;
    run_record_set_environment(run, RUN_ORIGIN_KEY, hash_hex(origin_of(shards)).text);
    return store_finish_run(store, run, error) ? g_steal_pointer(&merge.run) : nullptr;
}
