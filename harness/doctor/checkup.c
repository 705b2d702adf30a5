/* Examines the machine. A problem is something that is there but broken, or that every run needs;
 * what is merely absent, or was only come across, gets a note. */
#include "harness/doctor/checkup.h"

#include <string.h>
#include <unistd.h>

#include "harness/inputs/host_compiler.h"
#include "support/error.h"
#include "support/files.h"
#include "support/interrupt.h"
#include "toolchains/cache.h"
#include "toolchains/conda.h"
#include "toolchains/install.h"

#define INSTALL "diffkern toolchain install "

enum {
    NOTE,
    PROBLEM
};

static void advice_free(void *data)
{
    Advice *advice = data;
    g_free(advice->what);
    g_free(advice->fix);
    g_free(advice);
}

G_GNUC_PRINTF(4, 5)
static void advise(Checkup *checkup, bool is_problem, const char *fix, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    Advice advice = {is_problem, g_strdup_vprintf(format, values), g_strdup(fix)};
    va_end(values);
    g_ptr_array_add(checkup->advice, g_memdup2(&advice, sizeof advice));
}

/* The driver's errors end with their fix, after a semicolon. */
static void examine_driver(Checkup *checkup)
{
    const GError *problem = checkup->gpu_problem;
    if (!problem)
        return;
    const char *fix = g_strrstr(problem->message, "; ");
    int length = (int)(fix ? (size_t)(fix - problem->message) : strlen(problem->message));
    advise(checkup, problem->code != DK_ERROR_UNSUPPORTED,
           fix ? fix + 2 : "without a GPU, kernels run in the emulator only", "%.*s", length,
           problem->message);
}

static bool was_chosen(const Place *place)
{
    return place->expected || strcmp(place->origin, "installed") == 0;
}

static void examine_places(Checkup *checkup)
{
    const Survey *survey = toolbox_survey(checkup->toolbox);
    for (guint i = 0; i < survey->places->len; i++) {
        const Place *place = survey->places->pdata[i];
        g_autofree char *problem = place_problem(place);
        g_autofree char *word = files_shell_word(place->path);
        g_autofree char *fix = *place->origin == '$'
                                   ? g_strdup_printf("correct or unset %s", place->origin + 1)
                                   : g_strconcat("diffkern toolchain remove ", word, nullptr);
        if (problem)
            advise(checkup, PROBLEM, fix, "%s", problem);
    }
    for (guint i = 0; i < survey->candidates->len; i++) {
        const Candidate *candidate = survey->candidates->pdata[i];
        g_autofree char *fix =
            g_strconcat("repair or remove it; '" INSTALL, tool_kind_names[candidate->kind],
                        "' gets another", nullptr);
        if (candidate->rejection)
            advise(checkup, was_chosen(candidate->place), fix, "%s was rejected: %s",
                   candidate->path, candidate->rejection);
    }
}

static void examine_tools(Checkup *checkup)
{
    const GPtrArray *tools = toolbox_tools(checkup->toolbox);
    unsigned counts[TOOL_KIND_COUNT] = {}, clangs = 0;
    bool lacks_libdevice = false;
    for (guint i = 0; i < tools->len; i++) {
        const Tool *tool = tools->pdata[i];
        counts[tool->kind]++;
        clangs += tool->clang != nullptr;
        lacks_libdevice |= tool->kind == TOOL_LLVM && !tool->libdevice;
    }
    if (!clangs && !counts[TOOL_NVRTC])
        advise(checkup, !checkup->gpu_info && !counts[TOOL_LLVM], INSTALL "llvm nvrtc",
               "there is no clang or NVRTC, so CUDA source cannot be compiled");
    else if (!clangs || !counts[TOOL_NVRTC])
        advise(checkup, NOTE, clangs ? INSTALL "nvrtc" : INSTALL "llvm",
               "there is no %s, and blame is surest with both clang and NVRTC",
               clangs ? "NVRTC" : "clang");
    if (lacks_libdevice)
        advise(checkup, clangs, INSTALL "cuda@" INSTALL_DEFAULT_CUDA,
               "there is no libdevice, so LLVM cannot build math functions");
    if (!counts[TOOL_PTXAS])
        advise(checkup, NOTE, INSTALL "ptxas", "there is no ptxas, so no cubin is built");
    else if (!counts[TOOL_NVDISASM])
        advise(checkup, NOTE, INSTALL "nvdisasm",
               "there is no nvdisasm, so there are no SASS diffs");
    g_autofree char *micromamba = conda_find_program();
    if (!micromamba)
        advise(checkup, NOTE, "put micromamba on PATH, or name it in MAMBA_EXE",
               "there is no micromamba, so toolchains cannot be installed");
}

static void examine_host_compiler(Checkup *checkup)
{
    static const char program[] = "#include <math.h>\n#include <stdint.h>\nint32_t n;\n";
    g_autoptr(GBytes) input = g_bytes_new_static(program, strlen(program));
    g_auto(ProcessResult) result = {};
    g_autoptr(GError) error = nullptr;
    const char *fix = "install gcc and the C library's headers, or name a compiler in CC";
    bool is_needed = checkup->data_folder != nullptr; /* a bundle holds its expected outputs */
    if (!host_compiler_run((const char *[]){"-fsyntax-only", "-x", "c", "-", nullptr}, input,
                           nullptr, &result, &error))
        advise(checkup, is_needed, fix, "references cannot be built: %s", error->message);
    else if (!process_succeeded(&result))
        advise(checkup, is_needed, fix, "references cannot be built: the C compiler failed: %.*s",
               (int)strcspn(result.log, "\n"), result.log);
}

static void examine_cache(Checkup *checkup)
{
    g_autofree char *folder = cache_folder();
    if (g_mkdir_with_parents(folder, 0777) != 0 || access(folder, W_OK) != 0)
        advise(checkup, NOTE, "set XDG_CACHE_HOME to a folder that you can write",
               "%s cannot be written, so every run compiles again", folder);
}

static void advise_newer_driver(Checkup *checkup, const Tool *ptxas, const char *label)
{
    int major = checkup->gpu_info->cuda_version / 1000;
    int minor = checkup->gpu_info->cuda_version % 1000 / 10;
    g_autofree char *fix = g_strdup_printf(
        "update the NVIDIA driver, or use '--ptxas driver' or an older ptxas ('" INSTALL
        "ptxas@%d.%d')",
        MAX(major, 12), major >= 12 ? minor : 0);
    advise(checkup, PROBLEM, fix,
           "the driver is too old for %s: it runs up to CUDA %d.%d, and that is CUDA %d.%d", label,
           major, minor, ptxas->major, ptxas->minor);
}

static void examine_cell(Checkup *checkup, const CellRecord *cell)
{
    if (cell->verdict == VERDICT_PASS || cell_record_is_built(cell))
        return;
    g_autofree char *label = smoke_tool_label(cell);
    const Tool *tool = toolbox_find(checkup->toolbox, cell->axes.value[AXIS_PTXAS]
                                                          ?: cell->axes.value[AXIS_FRONTEND]);
    bool was_refused = cell->verdict == VERDICT_UNSUPPORTED;
    bool by_gpu = cell->stage == STAGE_LAUNCH && axes_is(&cell->axes, AXIS_ON, "gpu");
    if (was_refused && by_gpu && tool &&
        tool->major * 1000 + tool->minor * 10 > checkup->gpu_info->cuda_version) {
        advise_newer_driver(checkup, tool, label);
        return;
    }
    if (was_refused && !by_gpu) {
        advise(checkup, NOTE, "use another release; the cells of this one are 'unsupported'",
               "%s cannot take a small %s kernel: %s", label, cell->kernel, cell->detail);
        return;
    }
    g_autofree char *fix =
        tool ? g_strdup_printf("reinstall %s, or leave it out with " PLACES_RESTRICTION, tool->path)
             : g_strdup("check the GPU with nvidia-smi, and reinstall the NVIDIA driver");
    advise(checkup, PROBLEM, fix, "%s fails on a small %s kernel (%s): %s", label, cell->kernel,
           verdict_names[cell->verdict], cell->detail ?: "");
}

static void try_tools(Checkup *checkup)
{
    g_autoptr(GError) error = nullptr;
    if (!(checkup->data_folder = files_data_path("", &error)))
        advise(checkup, NOTE, "use the whole archive, or 'meson install'", "%s", error->message);
    g_clear_error(&error);
    checkup->cells = smoke_run(checkup->toolbox, checkup->gpu_info ? checkup->gpu : nullptr,
                               checkup->data_folder, &error);
    if (!checkup->cells) {
        checkup->cells = g_ptr_array_new();
        advise(checkup, PROBLEM, "repair it, or leave it out with " PLACES_RESTRICTION,
               "the small kernel could not be tried: %s", error->message);
    }
    for (guint i = 0; i < checkup->cells->len; i++)
        examine_cell(checkup, checkup->cells->pdata[i]);
}

Checkup *checkup_run(GError **error)
{
    g_autoptr(Checkup) checkup = g_new0(Checkup, 1);
    checkup->advice = g_ptr_array_new_with_free_func(advice_free);
    checkup->gpu = gpu_open();
    if (!(checkup->toolbox = toolbox_from_survey(survey_machine(), true, error)))
        return nullptr;
    checkup->gpu_info = gpu_info(checkup->gpu, &checkup->gpu_problem);
    examine_driver(checkup);
    examine_places(checkup);
    examine_tools(checkup);
    try_tools(checkup);
    examine_host_compiler(checkup);
    examine_cache(checkup);
    if (!interrupt_requested())
        return g_steal_pointer(&checkup);
    error_set(error, DK_ERROR_INTERRUPTED, "interrupted");
    return nullptr;
}

void checkup_free(Checkup *checkup)
{
    g_clear_pointer(&checkup->cells, g_ptr_array_unref);
    g_clear_pointer(&checkup->toolbox, toolbox_free);
    g_clear_error(&checkup->gpu_problem);
    g_ptr_array_unref(checkup->advice);
    gpu_close(checkup->gpu);
    g_free(checkup->data_folder);
    g_free(checkup);
}

unsigned checkup_count_problems(const Checkup *checkup)
{
    unsigned count = 0;
    for (guint i = 0; i < checkup->advice->len; i++)
        count += ((const Advice *)checkup->advice->pdata[i])->is_problem;
    return count;
}
