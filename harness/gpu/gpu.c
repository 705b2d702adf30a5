/* The parent's side of the GPU workers. A lane is one device with its worker; whoever has popped
 * it from the queue owns it. */
#include "harness/gpu/gpu.h"

#include <signal.h>
#include <string.h>

#include "harness/gpu/protocol.h"
#include "support/error.h"
#include "support/interrupt.h"
#include "support/scratch.h"
#include "support/worker.h"

/* Without persistence mode, a driver can take many seconds to wake a GPU. */
enum {
    START_TIMEOUT_MS = 120 * 1000
};

typedef struct {
    unsigned ordinal;
    const Scratch *jit_cache; /* the Gpu's */
    Worker *worker;           /* null until it is needed, and after its context is lost */
    bool has_context;
} Lane;

struct Gpu {
    GThread *starter;
    GMutex lock;
    GCond probed_changed;
    bool probed;
    GpuInfo info;
    GError *problem;
    GAsyncQueue *lanes;
    Scratch *jit_cache; /* null if no folder could be made */
};

static Lane *lane_new(const Gpu *gpu, unsigned ordinal)
{
    return g_memdup2(&(Lane){.ordinal = ordinal, .jit_cache = gpu->jit_cache}, sizeof(Lane));
}

static void lane_reset(Lane *lane)
{
    g_clear_pointer(&lane->worker, worker_free);
    lane->has_context = false;
}

static void lane_free(void *lane)
{
    lane_reset(lane);
    g_free(lane);
}

static bool lane_start(Lane *lane, GError **error)
{
    /* The JIT's cache spares a compilation for every seed but the first. It lasts for this run
     * alone: an older result would hide a crash, and could come from another driver setting. */
    g_autofree char *cache = lane->jit_cache
                                 ? g_strconcat("CUDA_CACHE_PATH=", lane->jit_cache->path, nullptr)
                                 : g_strdup("CUDA_CACHE_DISABLE=1");
    ProcessSpec spec = {.argv = (const char *[]){"gpu", nullptr},
                        .environment = (const char *[]){cache, nullptr}};
    if (!lane->worker)
        lane->worker = worker_start(&spec, error);
    return lane->worker != nullptr;
}

static GVariant *lane_call(Lane *lane, GpuRequest request, GVariant *argument,
                           const char *reply_type, unsigned timeout_ms, ProcessResult *failure)
{
    GVariant *reply = worker_call(lane->worker, g_variant_new(GPU_REQUEST, request, argument),
                                  reply_type, timeout_ms, failure);
    if (!reply)
        lane_reset(lane);
    return reply;
}

static bool read_status(Lane *lane, GVariant *status, Outcome *outcome)
{
    guint32 verdict;
    const char *detail;
    gboolean lost;
    g_variant_get(status, "(u&sb)", &verdict, &detail, &lost);
    if (verdict != VERDICT_PASS)
        outcome_fail(outcome, MIN(verdict, VERDICT_NOT_RUN), "%s", detail);
    if (lost)
        lane_reset(lane);
    return verdict == VERDICT_PASS;
}

/* A worker that someone else killed says nothing about the kernel. */
static bool report_lost_worker(Outcome *outcome, const ProcessResult *failure, const char *when)
{
    g_autofree char *end = process_describe_end(failure);
    outcome_fail(outcome, VERDICT_NOT_RUN, "the GPU worker %s %s", end, when);
    return false;
}

static bool lane_prepare(Lane *lane, Outcome *outcome)
{
    if (lane->has_context)
        return true;
    g_autoptr(GError) error = nullptr;
    if (!lane_start(lane, &error)) {
        outcome_fail(outcome, VERDICT_NOT_RUN, "%s", error->message);
        return false;
    }
    g_auto(ProcessResult) failure = {};
    g_autoptr(GVariant) status =
        lane_call(lane, GPU_REQUEST_CONTEXT, g_variant_new_uint32(lane->ordinal), GPU_STATUS_REPLY,
                  START_TIMEOUT_MS, &failure);
    if (!status)
        return report_lost_worker(outcome, &failure, "while it opened the GPU");
    lane->has_context = read_status(lane, status, outcome);
    return lane->has_context;
}

static char *describe_driver(int cuda_version)
{
    g_autofree char *release = nullptr;
    g_autofree char *cuda =
        g_strdup_printf("CUDA %d.%d", cuda_version / 1000, cuda_version % 1000 / 10);
    if (!g_file_get_contents("/sys/module/nvidia/version", &release, nullptr, nullptr))
        return g_steal_pointer(&cuda);
    return g_strdup_printf("%s (%s)", g_strstrip(release), cuda);
}

/* Queues a lane for each further device like the first. */
static void read_devices(Gpu *gpu, GVariantIter *devices)
{
    const char *name;
    int major, minor;
    for (unsigned ordinal = 0; g_variant_iter_next(devices, "(&sii)", &name, &major, &minor);
         ordinal++) {
        if (ordinal == 0) {
            gpu->info.name = g_strdup(name);
            gpu->info.arch = g_strdup_printf("sm_%d%d", major, minor);
        } else if (strcmp(name, gpu->info.name) == 0) {
            g_async_queue_push(gpu->lanes, lane_new(gpu, ordinal));
        } else {
            continue;
        }
        gpu->info.count++;
    }
}

static bool probe(Gpu *gpu, Lane *lane, GError **error)
{
    if (!lane_start(lane, error))
        return false;
    g_auto(ProcessResult) failure = {};
    g_autoptr(GVariant) reply = lane_call(lane, GPU_REQUEST_PROBE, g_variant_new("()"),
                                          GPU_PROBE_REPLY, START_TIMEOUT_MS, &failure);
    if (!reply) {
        g_autofree char *end = process_describe_end(&failure);
        return error_set(error, DK_ERROR_ENVIRONMENT,
                         "the NVIDIA driver %s as it started; check it with nvidia-smi", end);
    }
    const char *problem;
    gboolean installed;
    g_autoptr(GVariantIter) devices = nullptr;
    g_variant_get(reply, "(&sbia(sii))", &problem, &installed, &gpu->info.cuda_version, &devices);
    if (*problem)
        return error_set(error, installed ? DK_ERROR_ENVIRONMENT : DK_ERROR_UNSUPPORTED, "%s",
                         problem);
    gpu->info.driver = describe_driver(gpu->info.cuda_version);
    read_devices(gpu, devices);
    return true;
}

static void *start_first_lane(void *data)
{
    Gpu *gpu = data;
    gpu->jit_cache = scratch_new(nullptr);
    Lane *lane = lane_new(gpu, 0);
    bool usable = probe(gpu, lane, &gpu->problem);
    g_mutex_lock(&gpu->lock);
    gpu->probed = true;
    g_cond_broadcast(&gpu->probed_changed);
    g_mutex_unlock(&gpu->lock);

    /* If this fails, the first launch tries again and reports it. */
    g_autoptr(Workload) nothing = workload_new();
    g_autoptr(Outcome) ignored = outcome_new(nothing);
    if (usable)
        lane_prepare(lane, ignored);
    else
        lane_reset(lane);
    g_async_queue_push_front(gpu->lanes, lane);
    return nullptr;
}

Gpu *gpu_open(void)
{
    Gpu *gpu = g_new0(Gpu, 1);
    gpu->lanes = g_async_queue_new_full(lane_free);
    gpu->starter = g_thread_new("gpu-start", start_first_lane, gpu);
    return gpu;
}

void gpu_close(Gpu *gpu)
{
    g_thread_join(gpu->starter);
    g_async_queue_unref(gpu->lanes);
    g_clear_pointer(&gpu->jit_cache, scratch_free);
    g_clear_error(&gpu->problem);
    g_free(gpu->info.name);
    g_free(gpu->info.arch);
    g_free(gpu->info.driver);
    g_free(gpu);
}

const GpuInfo *gpu_info(Gpu *gpu, GError **error)
{
    g_mutex_lock(&gpu->lock);
    while (!gpu->probed)
        g_cond_wait(&gpu->probed_changed, &gpu->lock);
    g_mutex_unlock(&gpu->lock);
    if (!gpu->problem)
        return &gpu->info;
    g_propagate_error(error, g_error_copy(gpu->problem));
    return nullptr;
}

static bool is_cubin(GBytes *image)
{
    return g_bytes_get_size(image) >= 4 &&
           memcmp(g_bytes_get_data(image, nullptr), "\177ELF", 4) == 0;
}

static bool load(Lane *lane, const GpuLaunch *launch, Outcome *outcome)
{
    g_auto(ProcessResult) failure = {};
    GVariant *argument = g_variant_new("(@ayi)", variant_new_bytes(launch->image), launch->jit_opt);
    g_autoptr(GVariant) status =
        lane_call(lane, GPU_REQUEST_LOAD, argument, GPU_STATUS_REPLY, launch->timeout_ms, &failure);
    if (status)
        return read_status(lane, status, outcome);
    bool crashed = failure.end == PROCESS_TIMED_OUT ||
                   (failure.end == PROCESS_SIGNALLED && failure.code != SIGKILL);
    if (!crashed || is_cubin(launch->image))
        return report_lost_worker(outcome, &failure, "while it loaded the module");
    g_autofree char *end = process_describe_end(&failure);
    outcome_fail(outcome, VERDICT_COMPILER_CRASH, "the driver's JIT %s", end);
    return false;
}

static GVariant *run_argument(const GpuLaunch *launch)
{
    GVariantBuilder symbols = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_STRING_ARRAY);
    for (guint i = 0; i < launch->workload->steps->len; i++)
        g_variant_builder_add(&symbols, "s",
                              step_symbol(launch->workload->steps->pdata[i], launch->symbols));
    return g_variant_new("(@" WORKLOAD_VARIANT_TYPE "asb)", workload_to_variant(launch->workload),
                         &symbols, launch->deep_stack);
}

static void run(Lane *lane, const GpuLaunch *launch, Outcome *outcome)
{
    g_auto(ProcessResult) failure = {};
    g_autoptr(GVariant) reply = lane_call(lane, GPU_REQUEST_RUN, run_argument(launch),
                                          GPU_RUN_REPLY, launch->timeout_ms, &failure);
    if (!reply && failure.end == PROCESS_TIMED_OUT) {
        outcome_fail(outcome, VERDICT_HANG, "the kernel did not end within %g s",
                     launch->timeout_ms / 1000.0);
        return;
    }
    if (!reply) {
        report_lost_worker(outcome, &failure, "during the launch");
        return;
    }
    g_autoptr(GVariant) status = nullptr;
    g_autoptr(GVariant) buffers = nullptr;
    const char *printed;
    g_variant_get(reply, "(@" GPU_STATUS_REPLY "&s@aay)", &status, &printed, &buffers);
    outcome->printed = *printed ? g_strdup(printed) : nullptr;
    if (!read_status(lane, status, outcome))
        return;
    for (guint i = 0; i < launch->workload->buffers->len; i++) {
        const Buffer *buffer = launch->workload->buffers->pdata[i];
        g_autoptr(GVariant) bytes = g_variant_get_child_value(buffers, i);
        /* A copy, because a slice of the message would not be aligned for its elements. */
        if (buffer->role != ROLE_IN)
            outcome->buffers->pdata[i] =
                g_bytes_new(g_variant_get_data(bytes), g_variant_get_size(bytes));
    }
}

static Outcome *attempt(Lane *lane, const GpuLaunch *launch)
{
    Outcome *outcome = outcome_new(launch->workload);
    if (interrupt_requested())
        outcome_fail(outcome, VERDICT_NOT_RUN, "interrupted");
    else if (lane_prepare(lane, outcome) && load(lane, launch, outcome))
        run(lane, launch, outcome);
    return outcome;
}

Outcome *gpu_run(Gpu *gpu, const GpuLaunch *launch)
{
    Lane *lane = g_async_queue_pop(gpu->lanes);
    Outcome *outcome = attempt(lane, launch);
    /* A lost worker gets a successor, and a crash must repeat before it counts. */
    if (outcome->verdict == VERDICT_NOT_RUN || outcome->verdict == VERDICT_COMPILER_CRASH) {
        outcome_free(outcome);
        outcome = attempt(lane, launch);
    }
    g_async_queue_push_front(gpu->lanes, lane);
    return outcome;
}
