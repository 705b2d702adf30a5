/* The GPU worker: the only process that holds the driver. All buffers of a launch lie in one
 * allocation, the arena, with a guard zone before and after each. */
#include "config.h"
#include "harness/gpu/gpu.h"
#include "harness/gpu/protocol.h"
#include "support/error.h"
#include "support/worker.h"

#if DK_HAVE_CUDA_DRIVER
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "harness/gpu/driver.h"
#include "toolchains/ptx_text.h"

enum {
    GUARD_BYTES = 4096,
    GUARD_PATTERN = 0xcb,
    BUFFER_ALIGNMENT = 256,
    DEEP_STACK_BYTES = 16 << 10,
    LOG_BYTES = 1024,
    PRINTED_LIMIT_BYTES = 4096,
};

typedef struct {
    Driver driver;
    CUmodule module;
    CUdeviceptr arena;
    uint8_t *mirror; /* the arena's copy on the host */
    size_t capacity;
} Device;

static GVariant *status_to_variant(DriverStatus *status)
{
    g_autofree char *detail = g_steal_pointer(&status->detail);
    return g_variant_new("(u@sb)", status->verdict,
                         g_variant_new_take_string(g_utf8_make_valid(detail ? detail : "", -1)),
                         status->lost);
}

static bool list_devices(const Driver *driver, GVariantBuilder *devices, GError **error)
{
    int count = 0;
    driver->cuDeviceGetCount(&count);
    for (int ordinal = 0; ordinal < count; ordinal++) {
        CUdevice device = 0;
        char name[256] = "";
        int major = 0, minor = 0;
        driver->cuDeviceGet(&device, ordinal);
        driver->cuDeviceGetName(name, sizeof name, device);
        driver->cuDeviceGetAttribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device);
        driver->cuDeviceGetAttribute(&minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device);
        g_variant_builder_add(devices, "(sii)", name, major, minor);
    }
    return count > 0 ||
           error_set(error, DK_ERROR_ENVIRONMENT, "no GPU is visible; check nvidia-smi");
}

static GVariant *probe(Device *device)
{
    g_autoptr(GError) error = nullptr;
    GVariantBuilder devices = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("a(sii)"));
    if (driver_load(&device->driver, &error))
        list_devices(&device->driver, &devices, &error);
    g_autofree char *problem = g_utf8_make_valid(error ? error->message : "", -1);
    return g_variant_new(GPU_PROBE_REPLY, problem,
                         !g_error_matches(error, DK_ERROR, DK_ERROR_UNSUPPORTED),
                         device->driver.cuda_version, &devices);
}

static GVariant *open_context(Device *device, int ordinal)
{
    const Driver *driver = &device->driver;
    g_autoptr(GError) error = nullptr;
    if (!driver->cuda_version && !driver_load(&device->driver, &error))
        return status_to_variant(&(DriverStatus){VERDICT_NOT_RUN, g_strdup(error->message), true});
    CUdevice handle;
    CUcontext context;
    CUresult result = driver->cuDeviceGet(&handle, ordinal);
    result = result ? result : driver->cuDevicePrimaryCtxRetain(&context, handle);
    result = result ? result : driver->cuCtxSetCurrent(context);
    DriverStatus status = {};
    if (!driver_check(driver, result, "opening the GPU", &status))
        status.verdict = VERDICT_NOT_RUN;
    return status_to_variant(&status);
}

static CUresult load_image(Device *device, GBytes *image, int jit_opt, char log[LOG_BYTES])
{
    CUjit_option options[] = {CU_JIT_OPTIMIZATION_LEVEL, CU_JIT_ERROR_LOG_BUFFER,
                              CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
    void *values[] = {GINT_TO_POINTER(jit_opt), log, GSIZE_TO_POINTER(LOG_BYTES)};
    CUresult result = device->driver.cuModuleLoadDataEx(
        &device->module, g_bytes_get_data(image, nullptr), G_N_ELEMENTS(options), options, values);
    if (result != CUDA_SUCCESS)
        device->module = nullptr;
    return result;
}

/* Compilers state their newest PTX version whatever the code uses. The JIT's refusal names the
 * newest that it knows, so the text is offered once more with that. */
static bool load_as_older_ptx(Device *device, GBytes *ptx, int jit_opt, const char *refusal)
{
    const char *known = strstr(refusal, "current version is '");
    unsigned major, minor;
    if (!known || sscanf(known, "current version is '%2u.%1u", &major, &minor) != 2)
        return false;
    g_autoptr(GBytes) lowered = ptx_text_lower_version(ptx, major * 10 + minor);
    char log[LOG_BYTES] = "";
    return load_image(device, lowered, jit_opt, log) == CUDA_SUCCESS;
}

static GVariant *load_module(Device *device, GVariant *argument)
{
    if (device->module)
        device->driver.cuModuleUnload(g_steal_pointer(&device->module));
    g_autoptr(GVariant) bytes = nullptr;
    int jit_opt;
    g_variant_get(argument, "(@ayi)", &bytes, &jit_opt);
    /* A copy that is aligned for a cubin, and terminated for PTX. */
    g_autoptr(GBytes) image = g_string_free_to_bytes(
        g_string_new_len(g_variant_get_data(bytes), (gssize)g_variant_get_size(bytes)));
    char log[LOG_BYTES] = "";
    CUresult result = load_image(device, image, jit_opt, log);
    if (result == CUDA_ERROR_UNSUPPORTED_PTX_VERSION &&
        load_as_older_ptx(device, image, jit_opt, log))
        result = CUDA_SUCCESS;
    log[strcspn(log, "\n")] = '\0';
    DriverStatus status = {};
    driver_check(&device->driver, result, *log ? log : "loading the module", &status);
    return status_to_variant(&status);
}

static size_t buffer_size(const Workload *workload, guint index)
{
    return g_bytes_get_size(((const Buffer *)workload->buffers->pdata[index])->initial);
}

/* Each buffer's offset in the arena, and then the arena's size. */
static size_t *lay_out(const Workload *workload)
{
    size_t *offsets = g_new(size_t, workload->buffers->len + 1);
    offsets[0] = GUARD_BYTES;
    for (guint i = 0; i < workload->buffers->len; i++) {
        size_t end = offsets[i] + buffer_size(workload, i) + GUARD_BYTES;
        offsets[i + 1] = (end + BUFFER_ALIGNMENT - 1) / BUFFER_ALIGNMENT * BUFFER_ALIGNMENT;
    }
    return offsets;
}

static bool upload(Device *device, const Workload *workload, const size_t *offsets,
                   DriverStatus *status)
{
    const Driver *driver = &device->driver;
    size_t size = offsets[workload->buffers->len];
    if (size > device->capacity) {
        if (device->capacity)
            driver->cuMemFree(device->arena);
        device->capacity = 0;
        if (!driver_check(driver, driver->cuMemAlloc(&device->arena, size),
                          "allocating the buffers", status))
            return false;
        g_free(device->mirror);
        device->mirror = g_malloc(size);
        device->capacity = size;
    }
    memset(device->mirror, GUARD_PATTERN, GUARD_BYTES);
    for (guint i = 0; i < workload->buffers->len; i++) {
        const Buffer *buffer = workload->buffers->pdata[i];
        size_t end = offsets[i] + buffer_size(workload, i);
        if (end > offsets[i])
            memcpy(device->mirror + offsets[i], g_bytes_get_data(buffer->initial, nullptr),
                   end - offsets[i]);
        memset(device->mirror + end, GUARD_PATTERN, offsets[i + 1] - end);
    }
    return driver_check(driver, driver->cuMemcpyHtoD(device->arena, device->mirror, size),
                        "copying the inputs", status);
}

static bool set_variables(const Device *device, const Workload *workload, DriverStatus *status)
{
    const Driver *driver = &device->driver;
    CUresult result = CUDA_SUCCESS;
    for (guint i = 0; !result && i < workload->buffers->len; i++) {
        const Buffer *buffer = workload->buffers->pdata[i];
        const char *name = buffer_variable(buffer);
        CUdeviceptr address = 0;
        size_t size = 0;
        if (name && !driver->cuModuleGetGlobal(&address, &size, device->module, name) &&
            size == buffer_size(workload, i))
            result =
                driver->cuMemcpyHtoD(address, g_bytes_get_data(buffer->initial, nullptr), size);
    }
    return driver_check(driver, result, "setting the module's variables", status);
}

static bool launch_step(const Device *device, const Step *step, const char *symbol,
                        const uint64_t *addresses, DriverStatus *status)
{
    const Driver *driver = &device->driver;
    g_autoptr(GPtrArray) params = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < step->args->len; i++) {
        const Arg *arg = step->args->pdata[i];
        g_ptr_array_add(params, g_malloc(g_bytes_get_size(arg->bytes)));
        arg_resolve(arg, addresses, params->pdata[i]);
    }
    CUfunction function;
    CUresult result = driver->cuModuleGetFunction(&function, device->module, symbol);
    /* More than the default needs an opt-in, which counts static shared memory too. A refusal
     * shows at the launch. */
    if (!result && step->shared_bytes)
        driver->cuFuncSetAttribute(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                   (int)step->shared_bytes);
    for (uint32_t i = 0; !result && i < step->repeat; i++)
        result = driver->cuLaunchKernel(function, step->grid[0], step->grid[1], step->grid[2],
                                        step->block[0], step->block[1], step->block[2],
                                        step->shared_bytes, nullptr, params->pdata, nullptr);
    return driver_check(driver, result ? result : driver->cuCtxSynchronize(), step->entry, status);
}

static bool check_guards(const Device *device, const Workload *workload, const size_t *offsets,
                         DriverStatus *status)
{
    guint count = workload->buffers->len;
    for (guint next = 0; count && next <= count; next++) {
        size_t start = next ? offsets[next - 1] + buffer_size(workload, next - 1) : 0;
        const uint8_t *guard = device->mirror + start;
        size_t size = offsets[next] - start;
        if (guard[0] == GUARD_PATTERN && memcmp(guard, guard + 1, size - 1) == 0)
            continue;
        size_t at = 0;
        while (guard[at] == GUARD_PATTERN)
            at++;
        bool after = next == count || (next > 0 && at < size / 2);
        const Buffer *buffer = workload->buffers->pdata[after ? next - 1 : next];
        status->verdict = VERDICT_FAULT;
        status->detail =
            g_strdup_printf("a write landed %zu bytes %s of %s", after ? at : size - at,
                            after ? "past the end" : "before the start", buffer->name);
        return false;
    }
    return true;
}

/* The driver prints a kernel's printf to standard output, which is a file in memory. */
static char *take_printed(void)
{
    char text[PRINTED_LIMIT_BYTES];
    fflush(stdout);
    ssize_t size = pread(STDOUT_FILENO, text, sizeof text, 0);
    if (size <= 0 || ftruncate(STDOUT_FILENO, 0) != 0)
        return g_strdup("");
    fseek(stdout, 0, SEEK_SET);
    return g_utf8_make_valid(text, size);
}

static bool execute(Device *device, const Workload *workload, const char *const *symbols,
                    const size_t *offsets, DriverStatus *status)
{
    if (!upload(device, workload, offsets, status) || !set_variables(device, workload, status))
        return false;
    guint count = workload->buffers->len;
    g_autofree uint64_t *addresses = g_new(uint64_t, count);
    for (guint i = 0; i < count; i++)
        addresses[i] = device->arena + offsets[i];
    for (guint i = 0; i < workload->steps->len; i++) {
        if (!launch_step(device, workload->steps->pdata[i], symbols[i], addresses, status))
            return false;
    }
    CUresult result = device->driver.cuMemcpyDtoH(device->mirror, device->arena, offsets[count]);
    return driver_check(&device->driver, result, "copying the outputs", status) &&
           check_guards(device, workload, offsets, status);
}

static GVariant *run(Device *device, GVariant *argument)
{
    g_autoptr(GVariant) stored = nullptr;
    g_autofree const char **symbols = nullptr;
    gboolean deep_stack;
    g_variant_get(argument, "(@" WORKLOAD_VARIANT_TYPE "^a&sb)", &stored, &symbols, &deep_stack);
    g_autoptr(Workload) workload = workload_from_variant(stored, nullptr);
    g_assert(workload);
    /* A GPU that cannot spare this much keeps its stack as it is. */
    if (deep_stack)
        device->driver.cuCtxSetLimit(CU_LIMIT_STACK_SIZE, DEEP_STACK_BYTES);

    g_autofree size_t *offsets = lay_out(workload);
    DriverStatus status = {};
    bool finished = execute(device, workload, symbols, offsets, &status);
    GVariantBuilder buffers = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("aay"));
    for (guint i = 0; finished && i < workload->buffers->len; i++) {
        const Buffer *buffer = workload->buffers->pdata[i];
        g_autoptr(GBytes) bytes = g_bytes_new_static(
            device->mirror + offsets[i], buffer->role == ROLE_IN ? 0 : buffer_size(workload, i));
        g_variant_builder_add_value(&buffers, variant_new_bytes(bytes));
    }
    g_autofree char *printed = take_printed();
    return g_variant_new("(@" GPU_STATUS_REPLY "saay)", status_to_variant(&status), printed,
                         &buffers);
}

static GVariant *answer(GVariant *request, void *device)
{
    guint32 kind;
    g_autoptr(GVariant) argument = nullptr;
    g_variant_get(request, GPU_REQUEST, &kind, &argument);
    switch ((GpuRequest)kind) {
    case GPU_REQUEST_PROBE:
        return probe(device);
    case GPU_REQUEST_CONTEXT:
        return open_context(device, (int)g_variant_get_uint32(argument));
    case GPU_REQUEST_LOAD:
        return load_module(device, argument);
    case GPU_REQUEST_RUN:
        return run(device, argument);
    }
    g_assert_not_reached();
}

int gpu_worker_main([[maybe_unused]] char **args)
{
    Device device = {};
    int status = worker_serve(GPU_REQUEST, answer, &device);
    g_free(device.mirror);
    return status;
}

#else

static GVariant *answer([[maybe_unused]] GVariant *request, [[maybe_unused]] void *context)
{
    return g_variant_new(GPU_PROBE_REPLY,
                         "this diffkern was built without cuda.h; rebuild it with ./bootstrap",
                         FALSE, 0, nullptr);
}

int gpu_worker_main([[maybe_unused]] char **args)
{
    return worker_serve(GPU_REQUEST, answer, nullptr);
}
#endif
