/* A session's builds, from the compilers or from a bundle. The keys are stored in bundles. */
#include <string.h>

#include "harness/engine/session.h"
#include "support/error.h"
#include "support/interrupt.h"

typedef struct {
    Session *session;
    char *key;
    const FrontendRequest *frontend; /* this, or the next two */
    const Build *ptx;
    const Axes *axes;
} BuildOrder;

GBytes *build_transcript(const Build *build)
{
    char *text = g_strdup_printf("$ %s\n%s", build->command ?: "", build->log ?: "");
    return g_bytes_new_take(text, strlen(text));
}

static Build *unpack(const BuildOrder *order, GError **error)
{
    GBytes *stored = g_hash_table_lookup(order->session->plan->job->prebuilt, order->key);
    if (stored)
        return build_deserialise(stored, error);
    Build *missing = g_new0(Build, 1);
    missing->verdict = VERDICT_UNSUPPORTED;
    missing->detail = g_strdup("the bundle does not hold this build");
    return missing;
}

static Build *compile(const BuildOrder *order, GError **error)
{
    Engine *engine = order->session->engine;
    Builder *builder = engine->options.builder;
    Build *build = nullptr;
    slots_take(&engine->cpu, 1);
    if (interrupt_requested())
        error_set(error, DK_ERROR_INTERRUPTED, "interrupted");
    else if (order->frontend)
        build = build_frontend(builder, order->session->plan->job->source, order->frontend, error);
    else
        build = build_assemble(builder, order->ptx->output, order->axes, error);
    slots_give(&engine->cpu, 1);
    return build;
}

static void *make_build(void *context, GError **error)
{
    const BuildOrder *order = context;
    const Job *job = order->session->plan->job;
    g_autoptr(Build) build = job->prebuilt ? unpack(order, error) : compile(order, error);
    bool is_ptx = build && build->output && order->frontend && !order->frontend->emit_ir;
    if (is_ptx && job->check_signature && !job->check_signature(job, build, error))
        return nullptr;
    return g_steal_pointer(&build);
}

static const Build *get_build(BuildOrder order, GError **error)
{
    g_autofree char *key = order.key;
    return memo_get(order.session->builds, key, make_build, &order, (GDestroyNotify)build_free,
                    error);
}

const Build *session_frontend(Session *session, const FrontendRequest *request, GError **error)
{
    FrontendRequest plain = *request;
    plain.axes = plan_build_axes(&request->axes);
    if (plain.variant != VARIANT_DONOR)
        plain.llvm_options = session->plan->llvm_options;
    g_autofree char *flags = axes_to_flags(&plain.axes);
    char *key =
        g_strconcat(plain.emit_ir ? "ir " : "ptx ", variant_names[plain.variant], flags, nullptr);
    return get_build((BuildOrder){.session = session, .key = key, .frontend = &plain}, error);
}

const Build *session_assemble(Session *session, const Build *ptx, const Axes *axes, GError **error)
{
    char *key =
        g_strdup_printf("cubin %s %s -O%s %s", hash_hex(ptx->hash).text, axes->value[AXIS_PTXAS],
                        axes->value[AXIS_PTXAS_OPT], axes->value[AXIS_ARCH]);
    return get_build((BuildOrder){.session = session, .key = key, .ptx = ptx, .axes = axes}, error);
}

static void export_build(void *key, void *build, void *prebuilt)
{
    g_hash_table_insert(prebuilt, g_strdup(key), build_serialise(build));
}

void session_export_builds(Session *session, GHashTable *prebuilt)
{
    memo_foreach(session->builds, export_build, prebuilt);
}
