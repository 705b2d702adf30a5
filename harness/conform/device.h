/* The GPU's side of probes. */
#pragma once

#include "harness/conform/probe.h"
#include "harness/gpu/gpu.h"
#include "toolchains/build.h"

enum {
    DEVICE_LEVELS = 2 /* ptxas -O0, then -O3 */
};

typedef struct {
    Gpu *gpu;
    Builder *builder;
    const char *ptxas;
    unsigned sm;
} Device;

typedef struct {
    const Sample *sample;
    bool is_refused; /* ptxas says that there is no such instruction */
    char *problem;   /* why an answer is missing */
    GBytes *answers[DEVICE_LEVELS];
} DeviceTrial;

/* Runs `trials` (DeviceTrial) as one module, at the first `levels` levels. One that fails costs the
 * others only a retry. False means that the machine failed. */
bool device_run(const Device *device, const GPtrArray *trials, int levels, GError **error);
void device_trial_clear(DeviceTrial *trial);
