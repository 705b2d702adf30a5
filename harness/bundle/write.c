/* Writing a bundle. */
#include <string.h>

#include "harness/bundle/bundle.h"
#include "harness/bundle/format.h"
#include "harness/engine/session.h"
#include "support/error.h"
#include "support/files.h"
#include "support/interrupt.h"
#include "support/worker.h"

/* Only PTX that compares floats, or converts them to integers, can leave an element undecided. */
static bool may_need_strict(Session *session, const CellRecord *cell)
{
    if (!cell->axes.value[AXIS_FP] || hash_is_none(cell->ptx))
        return false;
    const Build *ptx = session_frontend(session, &(FrontendRequest){.axes = cell->axes}, nullptr);
    return g_regex_match_simple("\\bsetp?(\\.\\w+)*\\.b?f(16|32|64)|\\bcvt\\.r\\wi\\.",
                                g_bytes_get_data(ptx->output, nullptr), G_REGEX_RAW, 0);
}

static void add_control(GPtrArray *controls, const CellRecord *cell, Axes axes, Variant variant)
{
    CellRecord *control = cell_record_new(cell->kernel, &axes);
    control->variant = variant;
    g_ptr_array_add(controls, control);
}

/* The builds that judging may ask for. The session makes each once, however often it is named. */
static bool build_for_judge(Session *session, const Plan *plan, GError **error)
{
    g_autoptr(GPtrArray) controls =
        g_ptr_array_new_with_free_func((GDestroyNotify)cell_record_free);
    Hash examined = {};
    bool strict = false;
    for (guint i = 0; i < plan->cells->len; i++) {
        const CellRecord *cell = plan->cells->pdata[i];
        if (!hash_equal(cell->ptx, examined))
            strict = may_need_strict(session, cell);
        examined = cell->ptx;
        Axes twin = strict ? axes_with(cell->axes, AXIS_FP, "strict") : cell->axes;
        add_control(controls, cell, twin, VARIANT_PLAIN);
        for (guint d = 0; d < plan->donors->len; d++) {
            const char *donor = plan->donors->pdata[d];
            add_control(controls, cell, plan_donor_axes(&cell->axes, donor), VARIANT_DONOR);
            add_control(controls, cell, plan_donor_axes(&twin, donor), VARIANT_DONOR);
        }
    }
    return session_build(session, controls, error);
}

static bool build_for_blame(Session *session, const Plan *plan, GError **error)
{
    g_autoptr(GPtrArray) cells =
        g_ptr_array_copy(plan->cells, (GCopyFunc)(void (*)(void))cell_record_copy, nullptr);
    for (;;) {
        GPtrArray *controls = blame_possible_controls(cells, &plan->witnesses);
        bool any = controls->len > 0;
        bool built = session_build(session, controls, error);
        g_ptr_array_extend_and_steal(cells, controls);
        if (!built || !any)
            return built;
    }
}

static GVariant *pack_builds(Session *session)
{
    g_autoptr(GHashTable) builds =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_bytes_unref);
    session_export_builds(session, builds);
    /* Sorted, so that similar builds lie together for the compressor. */
    g_autoptr(GList) keys = g_list_sort(g_hash_table_get_keys(builds), (GCompareFunc)strcmp);
    GVariantBuilder rows = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("a{say}"));
    for (const GList *key = keys; key; key = key->next)
        g_variant_builder_add(&rows, "{s@ay}", key->data,
                              variant_new_bytes(g_hash_table_lookup(builds, key->data)));
    return g_variant_builder_end(&rows);
}

static bool pack_trials(GVariantBuilder *rows, Session *session, const Domain *domain,
                        GError **error)
{
    const Job *job = session->plan->job;
    g_autoptr(GPtrArray) hosts = g_ptr_array_copy(domain->values[AXIS_HOST_CPU], nullptr, nullptr);
    if (!domain_has(domain, AXIS_HOST_CPU, "baseline"))
        g_ptr_array_add(hosts, (char *)"baseline");
    for (guint s = 0; s < domain->values[AXIS_SEED]->len; s++) {
        for (guint h = 0; h < hosts->len; h++) {
            TrialRequest request = {
                .seed = g_ascii_strtoull(domain->values[AXIS_SEED]->pdata[s], nullptr, 10),
                .host_cpu = hosts->pdata[h],
                .timeout_ms = session->engine->options.timeout_ms};
            g_autoptr(Trial) trial = job->make_trial(job, &request, error);
            if (!trial)
                return false;
            g_autofree char *key = bundle_trial_key(request.seed, request.host_cpu);
            g_autoptr(GBytes) stored = trial_serialise(trial);
            g_variant_builder_add(rows, "{s@ay}", key, variant_new_bytes(stored));
        }
    }
    return true;
}

static GVariant *pack_left_out(const Plan *plan)
{
    GVariantBuilder rows = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_STRING_ARRAY);
    for (guint i = 0; i < plan->left_out->len; i++) {
        Axes axes = ((const CellRecord *)plan->left_out->pdata[i])->axes;
        axes.value[AXIS_SEED] = nullptr;
        g_variant_builder_add_value(&rows, g_variant_new_take_string(axes_to_flags(&axes)));
    }
    return g_variant_builder_end(&rows);
}

static bool pack_kernel(GVariantBuilder *kernels, Engine *engine, const Domain *domain,
                        const Plan *plan, bool with_data, GError **error)
{
    const Job *job = plan->job;
    g_autoptr(Session) session = session_new(engine, plan);
    g_autoptr(Source) flat = source_flatten(job->source, error);
    g_auto(GVariantBuilder) trials = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("a{say}"));
    if (!flat || !session_build(session, plan->cells, error) ||
        !build_for_judge(session, plan, error) || !build_for_blame(session, plan, error) ||
        (with_data && !pack_trials(&trials, session, domain, error)))
        return false;
    if (interrupt_requested())
        return error_set(error, DK_ERROR_INTERRUPTED, "interrupted; no bundle was written");
    g_autoptr(GBytes) source = source_serialise(flat);
    g_variant_builder_add(kernels, "(s@ayssbu@as@a{say}a{say})", job->name,
                          variant_new_bytes(source), hash_hex(job_source_fingerprint(job)).text,
                          hash_hex(job->identity).text, job->has_reference, job->step_count,
                          pack_left_out(plan), pack_builds(session), &trials);
    return true;
}

static GVariant *pack_tools(const Toolbox *toolbox)
{
    GVariantBuilder rows = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("a" BUNDLE_TOOL));
    const GPtrArray *tools = toolbox_tools(toolbox);
    for (guint i = 0; i < tools->len; i++) {
        const Tool *tool = tools->pdata[i];
        if (tool->kind != TOOL_NVDISASM)
            g_variant_builder_add(&rows, BUNDLE_TOOL, tool_kind_names[tool->kind], tool->name,
                                  tool->version, hash_hex(tool->hash).text, tool->clang != nullptr);
    }
    return g_variant_builder_end(&rows);
}

static GVariant *pack_axes(const Domain *domain)
{
    GVariantBuilder rows = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("a{sas}"));
    for (int axis = 0; axis < AXIS_COUNT; axis++) {
        const GPtrArray *values = domain->values[axis];
        if (axis != AXIS_ON)
            g_variant_builder_add(
                &rows, "{s@as}", axis_table[axis].key,
                g_variant_new_strv((const char *const *)values->pdata, values->len));
    }
    return g_variant_builder_end(&rows);
}

bool bundle_pack(const char *path, Engine *engine, const Toolbox *toolbox, const Domain *domain,
                 GPtrArray *plans, bool with_data, GError **error)
{
    g_auto(GVariantBuilder) kernels = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("a" BUNDLE_KERNEL));
    for (guint i = 0; i < plans->len; i++) {
        if (!pack_kernel(&kernels, engine, domain, plans->pdata[i], with_data, error))
            return false;
    }
    g_autoptr(GVariant) whole =
        g_variant_ref_sink(g_variant_new("(@a" BUNDLE_TOOL "@a{sas}a" BUNDLE_KERNEL ")",
                                         pack_tools(toolbox), pack_axes(domain), &kernels));
    g_autoptr(GBytes) plain = g_variant_get_data_as_bytes(whole);
    if (g_bytes_get_size(plain) > BUNDLE_LIMIT_BYTES)
        return error_set(error, DK_ERROR_INPUT,
                         "%s: a bundle holds at most %zu GiB; pack with --builds-only", path,
                         BUNDLE_LIMIT_BYTES >> 30);
    g_autoptr(GBytes) packed = files_compress(plain);
    g_autoptr(GString) file = g_string_new(BUNDLE_MAGIC);
    g_string_append_c(file, BUNDLE_VERSION);
    g_string_append_len(file, g_bytes_get_data(packed, nullptr), (gssize)g_bytes_get_size(packed));
    return files_write(path, file->str, file->len, error);
}
