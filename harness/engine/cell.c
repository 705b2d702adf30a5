/* One cell, from source to verdict. */
#include <string.h>

#include "harness/blame/hazards.h"
#include "harness/engine/session.h"
#include "toolchains/ptx_text.h"

enum {
    MISMATCH_LAUNCHES = 5, /* before a GPU mismatch is reported */
    FAULT_LAUNCHES = 2,    /* each fault costs a new context */
    GPU_HANG_LIMIT = 2,    /* each hang costs the whole timeout */
};

typedef struct {
    Sample *sample;
    const CellRecord *cell;
    const Trial *trial;
    const Execution *emulated; /* may be null */
    GpuLaunch launch;
} GpuCell;

static void record(CellRecord *cell, Stage stage, Verdict verdict, const char *detail)
{
    cell->stage = stage;
    cell->verdict = verdict;
    g_free(cell->detail);
    cell->detail = g_strdup(detail);
}

static void publish(const Session *session, GBytes *blob)
{
    const EngineOptions *options = &session->engine->options;
    if (options->on_blob)
        options->on_blob(blob, options->observer);
}

/* False, with the cell's verdict set, if the build failed. */
static bool accept_build(const Session *session, CellRecord *cell, Stage stage, const Build *build)
{
    cell->stage = stage;
    if (build->verdict == VERDICT_PASS)
        return true;
    record(cell, stage, build->verdict, build->detail);
    if (build->log && *build->log) {
        g_autoptr(GBytes) transcript = build_transcript(build);
        cell->log = hash_bytes(transcript);
        publish(session, transcript);
    }
    return false;
}

static Verdict emulator_verdict(const GpuCell *gpu)
{
    return gpu->emulated ? gpu->emulated->outcome->verdict : VERDICT_NOT_RUN;
}

static unsigned launches_needed(const GpuCell *gpu, Verdict worst)
{
    unsigned repeat = gpu->sample->session->engine->options.repeat;
    if (worst == VERDICT_HANG)
        return 1;
    if (worst == VERDICT_FAULT)
        return emulator_verdict(gpu) == VERDICT_FAULT ? 1 : FAULT_LAUNCHES;
    return worst == VERDICT_MISMATCH ? MAX(repeat, MISMATCH_LAUNCHES) : repeat;
}

static void *launch_repeatedly(void *context, GError **error)
{
    const GpuCell *gpu = context;
    const Axes *axes = &gpu->cell->axes;
    const Execution *first = sample_launch(gpu->sample, gpu->trial, &gpu->launch);
    const Ruling *worst = sample_rule(gpu->sample, axes, first, gpu->emulated, error);
    if (!worst)
        return nullptr;
    if (worst->verdict == VERDICT_HANG && emulator_verdict(gpu) == VERDICT_HANG)
        g_atomic_int_inc(&gpu->sample->session->gpu_hangs);
    unsigned launches = 1, wrong = verdict_is_wrong(worst->verdict);
    bool ran = wrong || first->outcome->verdict == VERDICT_PASS;
    for (; ran && launches < launches_needed(gpu, worst->verdict); launches++) {
        g_autoptr(Execution) again = sample_launch_again(gpu->sample, &gpu->launch);
        const Ruling *next = sample_rule(gpu->sample, axes, again, gpu->emulated, error);
        if (!next)
            return nullptr;
        if (next->verdict == VERDICT_NOT_RUN)
            return ruling_copy(next);
        if (verdict_is_wrong(next->verdict) && wrong++ == 0)
            worst = next;
    }
    Ruling *ruling = ruling_copy(worst);
    ruling->wrong_launches = wrong;
    ruling->launches = launches;
    if (wrong && wrong < launches) {
        g_free(ruling->detail);
        ruling->verdict = VERDICT_FLAKY;
        ruling->detail =
            g_strdup_printf("wrong in %u of %u launches: %s", wrong, launches, worst->detail);
    }
    return ruling;
}

static bool contains(GBytes *text, const char *part)
{
    return memmem(g_bytes_get_data(text, nullptr), g_bytes_get_size(text), part, strlen(part));
}

/* `cubin` is null for the driver's JIT. */
static const Ruling *run_on_gpu(GpuCell *gpu, const Build *ptx, const Build *cubin, GError **error)
{
    Session *session = gpu->sample->session;
    if (emulator_verdict(gpu) == VERDICT_HANG &&
        g_atomic_int_get(&session->gpu_hangs) >= GPU_HANG_LIMIT) {
        static const Ruling spared = {
            .verdict = VERDICT_NOT_RUN,
            .detail = (char *)"it hangs in the emulator, and other builds hung on the GPU"};
        return &spared;
    }
    const Axes *axes = &gpu->cell->axes;
    g_autoptr(GBytes) image =
        cubin ? g_bytes_ref(cubin->output) : ptx_text_without_lines(ptx->output);
    gpu->launch = (GpuLaunch){
        .image = image,
        .jit_opt = cubin ? 0 : axes->value[AXIS_PTXAS_OPT][0] - '0',
        .workload = gpu->trial->workload,
        .symbols = ptx->symbols,
        .deep_stack = cubin ? cubin->log && strstr(cubin->log, "cannot be statically determined")
                            : contains(image, ".func"),
        .timeout_ms = session->engine->options.timeout_ms,
    };
    g_autofree char *key = g_strdup_printf(
        "launches %s %s %d %s %d", hash_hex(ptx->hash).text, hash_hex(gpu->cell->cubin).text,
        gpu->launch.jit_opt, axes->value[AXIS_HOST_CPU] ?: "", (int)axes_fp_mode(axes));
    return memo_get(gpu->sample->memo, key, launch_repeatedly, gpu, (GDestroyNotify)ruling_free,
                    error);
}

static const Ruling *run(Sample *sample, const CellRecord *cell, const Trial *trial,
                         const Build *ptx, const Build *cubin, GError **error)
{
    bool on_gpu = axes_is(&cell->axes, AXIS_ON, "gpu");
    const Execution *emulated =
        !on_gpu || sample->session->plan->emulates ? sample_emulate(sample, trial, ptx) : nullptr;
    if (!on_gpu)
        return sample_rule(sample, &cell->axes, emulated, nullptr, error);
    GpuCell gpu = {.sample = sample, .cell = cell, .trial = trial, .emulated = emulated};
    return run_on_gpu(&gpu, ptx, cubin, error);
}

static void record_ruling(Sample *sample, CellRecord *cell, const Ruling *ruling)
{
    bool by_jit =
        axes_is(&cell->axes, AXIS_PTXAS, DOMAIN_DRIVER_JIT) &&
        (ruling->verdict == VERDICT_COMPILER_CRASH || ruling->verdict == VERDICT_COMPILE_ERROR);
    record(cell, by_jit ? STAGE_ASSEMBLER : STAGE_LAUNCH, ruling->verdict, ruling->detail);
    cell->flags |= ruling->flags;
    cell->result = ruling->result;
    cell->output = ruling->mismatch ? ruling->mismatch->output : nullptr;
    if ((cell->flags & CELL_ANCHORED) && axes_is(&cell->axes, AXIS_ON, "emu")) {
        const Donor *donor = sample_donor(sample, &cell->axes, nullptr);
        cell->flags |= donor && hash_equal(donor->ptx, cell->ptx) ? CELL_IS_ANCHOR : 0;
    }
}

bool cell_evaluate(Session *session, Sample *sample, CellRecord *cell, const Ruling **ruling,
                   GError **error)
{
    FrontendRequest request = {.axes = cell->axes, .variant = cell->variant};
    const Build *ptx = session_frontend(session, &request, error);
    if (!ptx || !accept_build(session, cell, STAGE_FRONTEND, ptx))
        return ptx != nullptr;
    cell->ptx = ptx->hash;
    cell->flags |= hazards_of_build(session->hazards, ptx->output, cell->axes.value[AXIS_ARCH]);
    publish(session, ptx->output);

    const Build *cubin = nullptr;
    if (cell->axes.value[AXIS_PTXAS] && !axes_is(&cell->axes, AXIS_PTXAS, DOMAIN_DRIVER_JIT)) {
        cubin = session_assemble(session, ptx, &cell->axes, error);
        if (!cubin || !accept_build(session, cell, STAGE_ASSEMBLER, cubin))
            return cubin != nullptr;
        cell->cubin = cubin->hash;
    }
    if (!sample)
        return true;

    const Trial *trial = sample_trial(sample, cell->axes.value[AXIS_HOST_CPU], error);
    if (trial && trial->verdict != VERDICT_PASS)
        record(cell, STAGE_REFERENCE, trial->verdict, trial->detail);
    if (!trial || trial->verdict != VERDICT_PASS)
        return trial != nullptr;
    *ruling = run(sample, cell, trial, ptx, cubin, error);
    if (*ruling)
        record_ruling(sample, cell, *ruling);
    return *ruling != nullptr;
}
