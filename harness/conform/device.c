/* Assembling and launching many probes at once, and finding the ones that spoil a module. */
#include "harness/conform/device.h"

#include <stdio.h>
#include <string.h>

#include "support/error.h"

enum {
    LAUNCH_TIMEOUT_MS = 20 * 1000
};

static const char *const level_names[DEVICE_LEVELS] = {"0", "3"};

void device_trial_clear(DeviceTrial *trial)
{
    g_clear_pointer(&trial->problem, g_free);
    for (int level = 0; level < DEVICE_LEVELS; level++)
        g_clear_pointer(&trial->answers[level], g_bytes_unref);
}

static void condemn(DeviceTrial *trial, int level, Verdict verdict, const char *detail)
{
    if (trial->problem)
        return;
    trial->is_refused = verdict == VERDICT_COMPILE_ERROR && level == 0;
    trial->problem =
        g_strdup_printf("%s at -O%s: %s", verdict_names[verdict], level_names[level], detail);
}

/* The index of the entry that holds this line of the module. */
static int entry_at_line(const char *module, unsigned line)
{
    int entry = -1;
    for (const char *rest = module; rest && line-- > 0; rest = strchr(rest + 1, '\n'))
        entry += g_str_has_prefix(rest, PROBE_HEADING);
    return entry;
}

static void blame_lines(const GPtrArray *trials, int level, const char *module, const char *log)
{
    g_auto(GStrv) lines = g_strsplit(log ?: "", "\n", -1);
    for (char **line = lines; *line; line++) {
        const char *place = strstr(*line, ", line ");
        const char *message =
            place ? strstr(place, "; error") ?: strstr(place, "; fatal") : nullptr;
        int entry = message ? entry_at_line(module, (unsigned)strtoul(place + 7, nullptr, 10)) : -1;
        if (entry >= 0 && strstr(message, ": "))
            condemn(trials->pdata[entry], level, VERDICT_COMPILE_ERROR, strstr(message, ": ") + 2);
    }
}

/* A fault's detail starts with the name of its entry. */
static void blame_entry(const GPtrArray *trials, int level, const Outcome *outcome)
{
    char *end = nullptr;
    guint64 entry = outcome->detail[0] == 'k' ? g_ascii_strtoull(outcome->detail + 1, &end, 10) : 0;
    if (trials->len == 1 || (end && *end == ':' && entry < trials->len))
        condemn(trials->pdata[trials->len == 1 ? 0 : entry], level, outcome->verdict,
                outcome->detail);
}

static bool launch(const Device *device, const GPtrArray *trials, int level, GBytes *cubin,
                   GError **error)
{
    g_autoptr(Workload) workload = workload_new();
    bool may_recurse = false;
    for (guint i = 0; i < trials->len; i++) {
        const Sample *sample = ((const DeviceTrial *)trials->pdata[i])->sample;
        kernel_add_launch(workload, sample, i);
        may_recurse |= sample->probe->globals != nullptr;
    }
    g_autoptr(Outcome) outcome =
        gpu_run(device->gpu, &(GpuLaunch){.image = cubin,
                                          .workload = workload,
                                          .deep_stack = may_recurse,
                                          .timeout_ms = LAUNCH_TIMEOUT_MS});
    if (outcome->verdict == VERDICT_NOT_RUN)
        return error_set(error, DK_ERROR_ENVIRONMENT, "conform: %s", outcome->detail);
    if (outcome->verdict != VERDICT_PASS)
        blame_entry(trials, level, outcome);
    for (guint i = 0; outcome->verdict == VERDICT_PASS && i < trials->len; i++)
        ((DeviceTrial *)trials->pdata[i])->answers[level] = kernel_answer(outcome->buffers, i);
    return true;
}

static bool attempt(const Device *device, const GPtrArray *trials, int level, GError **error)
{
    GString *module = kernel_begin_module(device->sm);
    for (guint i = 0; i < trials->len; i++)
        kernel_append(module, ((const DeviceTrial *)trials->pdata[i])->sample->probe, i);
    g_autoptr(GBytes) ptx = g_string_free_to_bytes(module);
    g_autofree char *arch = kernel_target(device->sm);
    Axes axes = {};
    axes_set(&axes, AXIS_ARCH, arch);
    axes_set(&axes, AXIS_PTXAS, device->ptxas);
    axes_set(&axes, AXIS_PTXAS_OPT, level_names[level]);
    g_autoptr(Build) build = build_assemble(device->builder, ptx, &axes, error);
    if (!build)
        return false;
    if (build->verdict == VERDICT_PASS)
        return launch(device, trials, level, build->output, error);
    if (build->verdict == VERDICT_NOT_RUN)
        return error_set(error, DK_ERROR_ENVIRONMENT, "conform: %s", build->detail);
    blame_lines(trials, level, g_bytes_get_data(ptx, nullptr), build->log);
    if (trials->len == 1)
        condemn(trials->pdata[0], level, build->verdict, build->detail);
    return true;
}

static bool run_level(const Device *device, const GPtrArray *trials, guint first, guint count,
                      int level, GError **error)
{
    g_autoptr(GPtrArray) waiting = g_ptr_array_new();
    for (guint before = 0;; before = waiting->len) {
        g_ptr_array_set_size(waiting, 0);
        for (guint i = first; i < first + count; i++) {
            DeviceTrial *trial = trials->pdata[i];
            if (!trial->problem && !trial->answers[level])
                g_ptr_array_add(waiting, trial);
        }
        if (waiting->len == 0)
            return true;
        /* The last attempt failed and named no culprit. */
        if (waiting->len == before)
            return run_level(device, waiting, 0, before / 2, level, error) &&
                   run_level(device, waiting, before / 2, before - before / 2, level, error);
        if (!attempt(device, waiting, level, error))
            return false;
    }
}

bool device_run(const Device *device, const GPtrArray *trials, int levels, GError **error)
{
    for (int level = 0; level < levels; level++) {
        if (!run_level(device, trials, 0, trials->len, level, error))
            return false;
    }
    return true;
}
