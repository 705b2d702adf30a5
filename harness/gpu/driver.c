/* Loading the driver, and putting its errors in the user's terms. */
#include "config.h"

#if DK_HAVE_CUDA_DRIVER
#include "harness/gpu/driver.h"

#include <dlfcn.h>
#include <string.h>

#include "support/error.h"

static bool explain_load_failure(const char *message, GError **error)
{
    if (g_str_has_prefix(message, "libcuda.so.1: cannot open"))
        return error_set(error, DK_ERROR_UNSUPPORTED,
                         "no NVIDIA driver is installed (libcuda.so.1 was not found); on a machine "
                         "with a GPU, install the driver, or start the container with --gpus all");
    const char *kind = strstr(message, "ELFCLASS32") ? "a 32-bit library" : "broken";
    return error_set(error, DK_ERROR_ENVIRONMENT,
                     "the libcuda.so.1 that was found is %s (%s); take its folder out of "
                     "LD_LIBRARY_PATH, or reinstall the NVIDIA driver",
                     kind, message);
}

static const char *error_text(const Driver *driver, CUresult result)
{
    const char *text = nullptr;
    return driver->cuGetErrorString(result, &text) == CUDA_SUCCESS && text ? text : "unknown error";
}

static bool explain_init_failure(const Driver *driver, CUresult result, const char *path,
                                 GError **error)
{
    const char *visible = g_getenv("CUDA_VISIBLE_DEVICES");
    if (result == CUDA_ERROR_STUB_LIBRARY)
        return error_set(error, DK_ERROR_ENVIRONMENT,
                         "%s is a stub for linking, not the driver; take its folder out of "
                         "LD_LIBRARY_PATH",
                         path);
    if ((result == CUDA_ERROR_NO_DEVICE || result == CUDA_ERROR_INVALID_DEVICE) && visible)
        return error_set(error, DK_ERROR_ENVIRONMENT,
                         "no GPU is visible, because CUDA_VISIBLE_DEVICES is '%s'; unset it or "
                         "name a GPU",
                         visible);
    if (result == CUDA_ERROR_NO_DEVICE)
        return error_set(error, DK_ERROR_ENVIRONMENT,
                         "the NVIDIA driver is installed, but no GPU is visible; check nvidia-smi, "
                         "and that this job or container was given a GPU");
    if (result == CUDA_ERROR_SYSTEM_DRIVER_MISMATCH)
        return error_set(error, DK_ERROR_ENVIRONMENT,
                         "%s does not match the NVIDIA kernel module, as after an upgrade; reboot, "
                         "or reload the module",
                         path);
    return error_set(error, DK_ERROR_ENVIRONMENT,
                     "the NVIDIA driver %s did not start: %s (%d); check it with nvidia-smi", path,
                     error_text(driver, result), (int)result);
}

bool driver_load(Driver *driver, GError **error)
{
    void *library = dlopen("libcuda.so.1", RTLD_NOW);
    if (!library)
        return explain_load_failure(dlerror(), error);
#define LOOK_UP(name)                                                                              \
    if (!(driver->name = (typeof(name) *)dlsym(library, G_STRINGIFY(name))))                       \
        return explain_load_failure(dlerror(), error);
    DRIVER_FUNCTIONS(LOOK_UP)
#undef LOOK_UP
    CUresult result = driver->cuInit(0);
    if (result == CUDA_SUCCESS)
        result = driver->cuDriverGetVersion(&driver->cuda_version);
    if (result == CUDA_SUCCESS)
        return true;
    Dl_info place = {.dli_fname = "libcuda.so.1"};
    dladdr((void *)driver->cuInit, &place);
    return explain_init_failure(driver, result, place.dli_fname, error);
}

/* An error that is not here, such as a memory (ECC) error, says nothing about the kernel. */
static const struct {
    CUresult result;
    Verdict verdict;
    const char *meaning; /* null takes the driver's words */
    bool names_driver;
} known_errors[] = {
    {CUDA_ERROR_LAUNCH_FAILED, VERDICT_FAULT, "a trap, or a bad shared-memory access", false},
    {CUDA_ERROR_ILLEGAL_ADDRESS, VERDICT_FAULT, nullptr, false},
    {CUDA_ERROR_MISALIGNED_ADDRESS, VERDICT_FAULT, nullptr, false},
    {CUDA_ERROR_ILLEGAL_INSTRUCTION, VERDICT_FAULT, nullptr, false},
    {CUDA_ERROR_INVALID_ADDRESS_SPACE, VERDICT_FAULT, nullptr, false},
    {CUDA_ERROR_INVALID_PC, VERDICT_FAULT, nullptr, false},
    {CUDA_ERROR_HARDWARE_STACK_ERROR, VERDICT_FAULT, nullptr, false},
    {CUDA_ERROR_ASSERT, VERDICT_FAULT, nullptr, false},
    {CUDA_ERROR_LAUNCH_TIMEOUT, VERDICT_HANG, nullptr, false},
    {CUDA_ERROR_INVALID_PTX, VERDICT_COMPILE_ERROR, nullptr, false},
    {CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES, VERDICT_UNSUPPORTED,
     "this build needs more registers than the GPU has for a block of this size", false},
    {CUDA_ERROR_INVALID_VALUE, VERDICT_UNSUPPORTED,
     "the grid, block or shared memory is beyond this GPU's limits", false},
    {CUDA_ERROR_NO_BINARY_FOR_GPU, VERDICT_UNSUPPORTED, "this GPU cannot run code for that arch",
     false},
    {CUDA_ERROR_INVALID_SOURCE, VERDICT_UNSUPPORTED, "this GPU cannot run code for that arch",
     false},
    {CUDA_ERROR_JIT_COMPILER_NOT_FOUND, VERDICT_UNSUPPORTED, nullptr, false},
    {CUDA_ERROR_UNSUPPORTED_PTX_VERSION, VERDICT_UNSUPPORTED,
     "the driver is too old for this PTX version", true},
    {CUDA_ERROR_INVALID_IMAGE, VERDICT_UNSUPPORTED, "the driver is too old for this ptxas", true},
};

bool driver_check(const Driver *driver, CUresult result, const char *doing, DriverStatus *status)
{
    if (result == CUDA_SUCCESS)
        return true;
    g_autoptr(GString) meaning = g_string_new(error_text(driver, result));
    status->verdict = VERDICT_NOT_RUN;
    for (size_t i = 0; i < G_N_ELEMENTS(known_errors); i++) {
        if (known_errors[i].result != result)
            continue;
        status->verdict = known_errors[i].verdict;
        if (known_errors[i].meaning)
            g_string_assign(meaning, known_errors[i].meaning);
        if (known_errors[i].names_driver)
            g_string_append_printf(meaning, ": it runs up to CUDA %d.%d",
                                   driver->cuda_version / 1000, driver->cuda_version % 1000 / 10);
    }
    status->detail = g_strdup_printf("%s: %s (CUDA error %d)", doing, meaning->str, (int)result);
    /* After a fault the error is sticky, even across a release of the primary context. */
    status->lost = verdict_is_wrong(status->verdict) || status->verdict == VERDICT_NOT_RUN;
    return false;
}
#endif
