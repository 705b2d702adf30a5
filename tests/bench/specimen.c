/* Catalogue kernels for the judge's benchmarks. */
#include "tests/bench/specimen.h"

#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include "harness/engine/plan.h"
#include "harness/manifest/catalogue.h"

enum {
    TIMEOUT_MS = 120000
};

const char *const fp_names[FP_FAST + 1] = {
    [FP_DEFAULT] = "default", [FP_STRICT] = "strict", [FP_FAST] = "fast"};

static void require(const GError *error)
{
    if (error) {
        g_printerr("%s\n", error->message);
        exit(2);
    }
}

Laboratory laboratory_open(int argc, char **argv, const GOptionEntry *options)
{
    g_auto(GStrv) defines = nullptr;
    const GOptionEntry common[] = {
        {"define", 'D', 0, G_OPTION_ARG_STRING_ARRAY, &defines, "Override a param", "NAME=VALUE"},
        {}};
    g_autoptr(GOptionContext) context = g_option_context_new("[KERNEL...]");
    g_option_context_add_main_entries(context, options, nullptr);
    g_option_context_add_main_entries(context, common, nullptr);
    g_autoptr(GError) error = nullptr;
    g_option_context_parse(context, &argc, &argv, &error);
    require(error);
    g_setenv("DIFFKERN_PROGRAM", DK_TEST_PROGRAM, FALSE);
    Laboratory laboratory = {.toolbox = toolbox_discover(&error)};
    require(error);
    laboratory.builder =
        builder_new(laboratory.toolbox, &(BuilderOptions){.timeout_ms = TIMEOUT_MS});
    laboratory.frontends = toolbox_select_frontends(laboratory.toolbox, nullptr, &error);
    require(error);
    g_autoptr(GPtrArray) paths = catalogue_select((const char *const *)argv + 1, &error);
    require(error);
    laboratory.manifests = g_ptr_array_new_with_free_func((GDestroyNotify)manifest_free);
    for (guint i = 0; i < paths->len; i++) {
        if (strstr(paths->pdata[i], "_racy"))
            continue;
        ManifestOverrides overrides = {.defines = (const char *const *)defines};
        g_ptr_array_add(laboratory.manifests, manifest_load(paths->pdata[i], &overrides, &error));
        require(error);
    }
    return laboratory;
}

void laboratory_close(Laboratory *laboratory)
{
    g_ptr_array_unref(laboratory->manifests);
    g_ptr_array_unref(laboratory->frontends);
    builder_free(laboratory->builder);
    toolbox_free(laboratory->toolbox);
}

Specimen *specimen_new(const Laboratory *laboratory, const Manifest *manifest, const Tool *frontend,
                       const char *opt, FpMode fp)
{
    FrontendRequest request = {.variant = opt ? VARIANT_PLAIN : VARIANT_DONOR};
    axes_set(&request.axes, AXIS_FRONTEND, frontend->name);
    axes_set(&request.axes, AXIS_OPT, opt ? opt : "0");
    axes_set(&request.axes, AXIS_BOUNDS, "off");
    axes_set(&request.axes, AXIS_FP, fp_names[fp]);
    if (!opt)
        request.axes = plan_donor_axes(&request.axes, frontend->name);
    g_autoptr(GError) error = nullptr;
    g_autoptr(Build) build =
        build_frontend(laboratory->builder, manifest_source(manifest), &request, &error);
    require(error);
    if (build->verdict != VERDICT_PASS)
        return nullptr;
    Specimen *specimen = g_new(Specimen, 1);
    const char *text = g_bytes_get_data(build->output, nullptr);
    specimen->program = emu_program_new(text, strlen(text), manifest_name(manifest), &error);
    require(error);
    specimen->build = g_steal_pointer(&build);
    return specimen;
}

void specimen_free(Specimen *specimen)
{
    if (!specimen)
        return;
    emu_program_free(specimen->program);
    build_free(specimen->build);
    g_free(specimen);
}

Trial *trial_for_seed(const Manifest *manifest, uint64_t seed)
{
    g_autoptr(GError) error = nullptr;
    Trial *trial =
        manifest_trial(manifest, &(TrialRequest){.seed = seed, .timeout_ms = TIMEOUT_MS}, &error);
    require(error);
    return trial;
}

Bounds *bounds_from(const Specimen *donor, const Trial *trial, FpMode fp, unsigned threads)
{
    g_autoptr(GError) error = nullptr;
    Bounds *bounds = bounds_derive(donor->program, donor->build->symbols, trial, fp,
                                   &(EmuOptions){.threads = threads}, &error);
    require(error);
    return bounds;
}

double cpu_seconds(void)
{
    double seconds = 0;
    for (int who = RUSAGE_CHILDREN; who <= RUSAGE_SELF; who++) {
        struct rusage usage;
        getrusage(who, &usage);
        seconds += (double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
                   (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * 1e-6;
    }
    return seconds;
}
