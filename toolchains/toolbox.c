/* Turns a survey into named tools, and selects among them. */
#include "toolchains/toolbox.h"

#include <stdlib.h>
#include <string.h>

#include "support/axes.h"
#include "support/error.h"
#include "support/interrupt.h"
#include "toolchains/probe_cache.h"

enum {
    /* Probes mostly wait for the disk. */
    PROBE_THREADS = 8
};

struct Toolbox {
    GPtrArray *tools; /* Tool */
    Survey *survey;
};

typedef struct {
    Candidate *candidate;
    Probe probe;
} ProbeTask;

Toolbox *toolbox_new(void)
{
    Toolbox *toolbox = g_new(Toolbox, 1);
    toolbox->tools = g_ptr_array_new_with_free_func((GDestroyNotify)tool_free);
    toolbox->survey = survey_new();
    return toolbox;
}

void toolbox_free(Toolbox *toolbox)
{
    g_ptr_array_unref(toolbox->tools);
    survey_free(toolbox->survey);
    g_free(toolbox);
}

static int compare_tools(const void *a, const void *b)
{
    const Tool *left = *(const Tool *const *)a;
    const Tool *right = *(const Tool *const *)b;
    if (left->kind != right->kind)
        return (int)left->kind - (int)right->kind;
    return axis_value_compare(left->name, right->name);
}

static const char *unique_name(const Toolbox *toolbox, const Tool *tool)
{
    g_autofree char *plain = tool_spell_name(tool->kind, tool->version);
    if (!toolbox_find(toolbox, plain))
        return g_intern_string(plain);
    g_autofree char *suffixed = g_strdup_printf("%s+%.8s", plain, hash_hex(tool->hash).text);
    return g_intern_string(suffixed);
}

const Tool *toolbox_add(Toolbox *toolbox, Tool *tool)
{
    const Tool *known = toolbox_find_hash(toolbox, tool->kind, tool->hash);
    if (known && !hash_is_none(tool->hash)) {
        tool_free(tool);
        return known;
    }
    if (!tool->name)
        tool->name = unique_name(toolbox, tool);
    g_ptr_array_add(toolbox->tools, tool);
    g_ptr_array_sort(toolbox->tools, compare_tools);
    return tool;
}

/* NVRTC is only tested with the headers of its own release, so it gets the nearest. Every LLVM
 * takes every libdevice, and gets the newest. */
static int kit_distance(const Tool *frontend, const Tool *kit)
{
    if (frontend->kind == TOOL_LLVM)
        return kit->libdevice ? 0 : 1;
    return abs((frontend->major - kit->major) * 100 + frontend->minor - kit->minor);
}

static void give_kit(Tool *frontend, const GPtrArray *kits)
{
    const Tool *best = nullptr;
    for (guint i = 0; i < kits->len; i++) {
        if (!best || kit_distance(frontend, kits->pdata[i]) <= kit_distance(frontend, best))
            best = kits->pdata[i];
    }
    g_free(frontend->libdevice);
    g_strfreev(frontend->cuda_includes);
    frontend->libdevice = best ? g_strdup(best->libdevice) : nullptr;
    frontend->libdevice_hash = best ? best->libdevice_hash : (Hash){};
    frontend->cuda_includes = best ? g_strdupv(best->cuda_includes) : g_new0(char *, 1);
}

static void give_kits(Toolbox *toolbox)
{
    g_autoptr(GPtrArray) kits = toolbox_select_kind(toolbox, TOOL_CUDA);
    for (guint i = 0; i < toolbox->tools->len; i++) {
        Tool *tool = toolbox->tools->pdata[i];
        if (tool->kind == TOOL_LLVM || tool->kind == TOOL_NVRTC)
            give_kit(tool, kits);
    }
}

static void run_probe(void *data, [[maybe_unused]] void *unused)
{
    ProbeTask *task = data;
    probe_cache_fill(task->candidate, &task->probe);
}

static bool is_llvm_library(const Candidate *candidate)
{
    return candidate->kind == TOOL_LLVM && candidate->is_library;
}

static const Tool *library_owner(const Toolbox *toolbox, const char *library)
{
    for (guint i = 0; i < toolbox->tools->len; i++) {
        const Tool *tool = toolbox->tools->pdata[i];
        if (g_strcmp0(tool->library, library) == 0)
            return tool;
    }
    return nullptr;
}

/* A script on PATH with the version of a tool that is known already is taken to run that tool. */
static const Tool *wrapped_tool(const Toolbox *toolbox, const Candidate *candidate,
                                const Tool *tool)
{
    for (guint i = 0; i < toolbox->tools->len && strcmp(candidate->place->origin, "$PATH") == 0;
         i++) {
        const Tool *known = toolbox->tools->pdata[i];
        if (known->kind == tool->kind && strcmp(known->version, tool->version) == 0)
            return probe_is_script(candidate->path) ? known : nullptr;
    }
    return nullptr;
}

static void adopt(Toolbox *toolbox, Candidate *candidate, Probe *probe)
{
    candidate->rejection = g_steal_pointer(&probe->rejection);
    if (!probe->tool)
        return;
    candidate->tool = wrapped_tool(toolbox, candidate, probe->tool);
    if (!candidate->tool)
        candidate->tool = toolbox_add(toolbox, g_steal_pointer(&probe->tool));
}

static void probe_all(Toolbox *toolbox, const GPtrArray *candidates, bool retry_rejected)
{
    g_autofree ProbeTask *tasks = g_new0(ProbeTask, candidates->len);
    GThreadPool *pool = nullptr;
    for (guint i = 0; i < candidates->len; i++) {
        ProbeTask *task = &tasks[i];
        task->candidate = candidates->pdata[i];
        task->candidate->tool = library_owner(toolbox, task->candidate->path);
        if (task->candidate->tool ||
            probe_cache_lookup(task->candidate, !retry_rejected, &task->probe))
            continue;
        if (!pool)
            pool = g_thread_pool_new(run_probe, nullptr, PROBE_THREADS, FALSE, nullptr);
        g_thread_pool_push(pool, task, nullptr);
    }
    if (pool)
        g_thread_pool_free(pool, FALSE, TRUE);
    for (guint i = 0; i < candidates->len; i++) {
        adopt(toolbox, tasks[i].candidate, &tasks[i].probe);
        probe_clear(&tasks[i].probe);
    }
}

Toolbox *toolbox_from_survey(Survey *survey, bool retry_rejected, GError **error)
{
    g_autoptr(Toolbox) toolbox = toolbox_new();
    survey_free(toolbox->survey);
    toolbox->survey = survey;

    /* A libLLVM is a tool by itself only if no clang claims it, so it waits for the clangs. */
    bool has_clang = false;
    for (guint i = 0; i < survey->candidates->len; i++) {
        const Candidate *candidate = survey->candidates->pdata[i];
        has_clang |= candidate->kind == TOOL_LLVM && !candidate->is_library;
    }
    g_autoptr(GPtrArray) first = g_ptr_array_new();
    g_autoptr(GPtrArray) second = g_ptr_array_new();
    for (guint i = 0; i < survey->candidates->len; i++) {
        Candidate *candidate = survey->candidates->pdata[i];
        g_ptr_array_add(has_clang && is_llvm_library(candidate) ? second : first, candidate);
    }
    probe_all(toolbox, first, retry_rejected);
    probe_all(toolbox, second, retry_rejected);
    if (interrupt_requested()) {
        error_set(error, DK_ERROR_INTERRUPTED, "interrupted");
        return nullptr;
    }
    give_kits(toolbox);
    return g_steal_pointer(&toolbox);
}

Toolbox *toolbox_discover(GError **error)
{
    g_autoptr(Survey) survey = survey_machine();
    for (guint i = 0; i < survey->places->len; i++) {
        const Place *place = survey->places->pdata[i];
        g_autofree char *problem = place_problem(place);
        if (problem && strcmp(place->origin, "$" PLACES_RESTRICTION) == 0) {
            error_set(error, DK_ERROR_ENVIRONMENT, "%s", problem);
            return nullptr;
        }
    }
    return toolbox_from_survey(g_steal_pointer(&survey), false, error);
}

void toolbox_keep_only(Toolbox *toolbox, const GPtrArray *tools, const GPtrArray *names)
{
    survey_free(toolbox->survey);
    toolbox->survey = survey_new();
    for (guint i = toolbox->tools->len; i-- > 0;) {
        Tool *tool = toolbox->tools->pdata[i];
        guint position;
        if (g_ptr_array_find((GPtrArray *)tools, tool, &position))
            tool->name = g_intern_string(names->pdata[position]);
        else
            g_ptr_array_remove_index(toolbox->tools, i);
    }
    g_ptr_array_sort(toolbox->tools, compare_tools);
    give_kits(toolbox);
}

static const char *name_version(const Tool *tool)
{
    const char *at = strchr(tool->name, '@');
    return at ? at + 1 : tool->name;
}

GPtrArray *toolbox_select(const Toolbox *toolbox, ToolSpec spec)
{
    GPtrArray *selected = g_ptr_array_new();
    for (guint i = 0; i < toolbox->tools->len; i++) {
        Tool *tool = toolbox->tools->pdata[i];
        if (tool->kind != spec.kind || !tool_version_matches(name_version(tool), spec.version))
            continue;
        bool exact = g_strcmp0(name_version(tool), spec.version) == 0;
        if (exact)
            g_ptr_array_set_size(selected, 0);
        g_ptr_array_add(selected, tool);
        if (exact)
            break;
    }
    return selected;
}

GPtrArray *toolbox_select_kind(const Toolbox *toolbox, ToolKind kind)
{
    return toolbox_select(toolbox, (ToolSpec){.kind = kind});
}

/* What discovery met that may explain why a tool is missing. */
static void append_clues(GString *message, const Survey *survey, ToolKind kind)
{
    for (guint i = 0; i < survey->places->len; i++) {
        g_autofree char *problem = place_problem(survey->places->pdata[i]);
        if (problem)
            g_string_append_printf(message, "\n  %s", problem);
    }
    for (guint i = 0; i < survey->candidates->len; i++) {
        const Candidate *candidate = survey->candidates->pdata[i];
        if (candidate->kind == kind && candidate->rejection)
            g_string_append_printf(message, "\n  %s was rejected: %s", candidate->path,
                                   candidate->rejection);
    }
}

GPtrArray *toolbox_require(const Toolbox *toolbox, ToolSpec spec, GError **error)
{
    g_autoptr(GPtrArray) selected = toolbox_select(toolbox, spec);
    if (selected->len)
        return g_steal_pointer(&selected);

    g_autoptr(GPtrArray) others = toolbox_select_kind(toolbox, spec.kind);
    for (guint i = 0; i < others->len; i++)
        others->pdata[i] = (char *)name_version(others->pdata[i]);
    g_autofree char *wanted = g_strjoin("@", tool_kind_names[spec.kind], spec.version, nullptr);
    g_autoptr(GString) message = g_string_new("");
    g_string_printf(message, "%s was not found", wanted);
    if (others->len) {
        g_autofree char *nearest = tool_nearest_versions(spec.kind, others, spec.version);
        g_string_append_printf(message, " (nearest: %s)", nearest);
    }
    g_string_append_printf(message, "; 'diffkern toolchain install %.*s' installs it",
                           (int)strcspn(wanted, "+"), wanted);
    append_clues(message, toolbox->survey, spec.kind);
    error_set(error, DK_ERROR_ENVIRONMENT, "%s", message->str);
    return nullptr;
}

GPtrArray *toolbox_select_frontends(const Toolbox *toolbox, const char *value, GError **error)
{
    if (!value) {
        GPtrArray *all = toolbox_select_kind(toolbox, TOOL_LLVM);
        g_ptr_array_extend_and_steal(all, toolbox_select_kind(toolbox, TOOL_NVRTC));
        return all;
    }
    ToolSpec spec;
    if (!tool_spec_parse_frontend(value, &spec, error))
        return nullptr;
    return toolbox_require(toolbox, spec, error);
}

GPtrArray *toolbox_select_ptxas(const Toolbox *toolbox, const char *value, GError **error)
{
    if (!value)
        return toolbox_select_kind(toolbox, TOOL_PTXAS);
    return toolbox_require(toolbox, (ToolSpec){TOOL_PTXAS, value}, error);
}

const GPtrArray *toolbox_tools(const Toolbox *toolbox)
{
    return toolbox->tools;
}

const Tool *toolbox_find(const Toolbox *toolbox, const char *name)
{
    for (guint i = 0; i < toolbox->tools->len; i++) {
        const Tool *tool = toolbox->tools->pdata[i];
        if (g_strcmp0(tool->name, name) == 0)
            return tool;
    }
    return nullptr;
}

const Survey *toolbox_survey(const Toolbox *toolbox)
{
    return toolbox->survey;
}

const Tool *toolbox_find_hash(const Toolbox *toolbox, ToolKind kind, Hash hash)
{
    for (guint i = 0; i < toolbox->tools->len; i++) {
        const Tool *tool = toolbox->tools->pdata[i];
        if (tool->kind == kind && hash_equal(tool->hash, hash))
            return tool;
    }
    return nullptr;
}

const Place *toolbox_place(const Toolbox *toolbox, const Tool *tool, const char *origin)
{
    for (guint i = 0; i < toolbox->survey->candidates->len; i++) {
        const Candidate *candidate = toolbox->survey->candidates->pdata[i];
        if (candidate->tool == tool && (!origin || strcmp(candidate->place->origin, origin) == 0))
            return candidate->place;
    }
    return nullptr;
}
