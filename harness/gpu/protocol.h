/* The messages between gpu.c and the GPU worker. A request is a GpuRequest and its argument. */
#pragma once

#include "support/workload.h"

typedef enum {
    GPU_REQUEST_PROBE,   /* nothing -> GPU_PROBE_REPLY */
    GPU_REQUEST_CONTEXT, /* the device's ordinal -> GPU_STATUS_REPLY */
    GPU_REQUEST_LOAD,    /* GPU_LOAD_ARGUMENT -> GPU_STATUS_REPLY */
    GPU_REQUEST_RUN,     /* GPU_RUN_ARGUMENT -> GPU_RUN_REPLY; runs the module last loaded */
} GpuRequest;

#define GPU_REQUEST "(uv)"

/* A problem ("" for none), whether a driver is installed, its CUDA version, and each device's name
 * and compute capability. */
#define GPU_PROBE_REPLY "(sbia(sii))"

/* A verdict, its detail, and whether the context is lost. */
#define GPU_STATUS_REPLY "(usb)"

/* The image, and the JIT's opt level. */
#define GPU_LOAD_ARGUMENT "(ayi)"

/* The workload, each step's symbol, and whether to deepen the stack. */
#define GPU_RUN_ARGUMENT "(" WORKLOAD_VARIANT_TYPE "asb)"

/* The status, what the kernel printed, and each buffer (empty for an input). */
#define GPU_RUN_REPLY "(" GPU_STATUS_REPLY "saay)"
