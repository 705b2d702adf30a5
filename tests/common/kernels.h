/* Small kernels and a stand-in GPU, for tests that run the whole program. */
#pragma once

#include "tests/common/fixture.h"

/* Writes NAME/kernel.yaml, with 32 threads, buffers `in` and `out` of 32 u32, and a reference that
 * does out[t] = in[t] + 1. `body` is CUDA C++ in which `t` is the thread's index. */
void kernels_write(const char *name, const char *body);

/* The same manifest, with that reference's work as PTX source, so that it needs no compiler. */
void kernels_write_ptx(const char *name);

/* Puts tests/harness/data/stand_in_driver.c in the place of the NVIDIA driver, for children. */
void kernels_use_stand_in_gpu(void);

/* Skips the test, visibly, unless `diffkern run` can select these front ends. */
void kernels_require_frontends(const char *list);

/* How many of a run's "cells" or "findings" have `key` equal to `value` (null is null). */
size_t kernels_count(const json_t *run, const char *list, const char *key, const char *value);

/* Requires that the run has just one finding, with this verdict and blame, and returns it. */
json_t *kernels_only_finding(const json_t *run, const char *verdict, const char *blame);

const char *kernels_text(const json_t *object, const char *key);
