/* The CUDA Driver API, loaded at run time so that one binary works with or without a driver. Only
 * the GPU worker uses it. */
#pragma once

#include <cuda.h>
#include <glib.h>

#include "support/verdict.h"

/* cuda.h maps some of these names to versioned symbols, such as cuMemAlloc_v2. */
#define DRIVER_FUNCTIONS(X)                                                                        \
    X(cuInit)                                                                                      \
    X(cuDriverGetVersion)                                                                          \
    X(cuGetErrorString)                                                                            \
    X(cuDeviceGetCount)                                                                            \
    X(cuDeviceGet)                                                                                 \
    X(cuDeviceGetName)                                                                             \
    X(cuDeviceGetAttribute)                                                                        \
    X(cuDevicePrimaryCtxRetain)                                                                    \
    X(cuCtxSetCurrent)                                                                             \
    X(cuCtxSetLimit)                                                                               \
    X(cuCtxSynchronize)                                                                            \
    X(cuModuleLoadDataEx)                                                                          \
    X(cuModuleUnload)                                                                              \
    X(cuModuleGetFunction)                                                                         \
    X(cuModuleGetGlobal)                                                                           \
    X(cuFuncSetAttribute)                                                                          \
    X(cuMemAlloc)                                                                                  \
    X(cuMemFree)                                                                                   \
    X(cuMemcpyHtoD)                                                                                \
    X(cuMemcpyDtoH)                                                                                \
    X(cuLaunchKernel)

typedef struct {
#define DECLARE(name) typeof(name) *name;
    DRIVER_FUNCTIONS(DECLARE)
#undef DECLARE
    int cuda_version;
} Driver;

/* Loads and initialises the driver. The errors are those of gpu_info. */
bool driver_load(Driver *driver, GError **error);

/* What a driver call came to, in a cell's terms. */
typedef struct {
    Verdict verdict;
    char *detail;
    bool lost; /* only a new process gets a working context */
} DriverStatus;

/* True for CUDA_SUCCESS. Anything else is written to `status`. */
bool driver_check(const Driver *driver, CUresult result, const char *doing, DriverStatus *status);
