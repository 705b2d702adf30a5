/* A bundle's layout: BUNDLE_MAGIC, the format's version in one byte, then one zstd frame that
 * holds a GVariant of BUNDLE_TYPE. */
#pragma once

#include <glib.h>

#include "support/axes.h"

#define BUNDLE_MAGIC "diffkern bundle\n"
#define BUNDLE_VERSION 1
constexpr size_t BUNDLE_LIMIT_BYTES = (size_t)16 << 30;

/* A tool's kind, name, version and hash, and whether it is an LLVM with a clang. */
#define BUNDLE_TOOL "(ssssb)"

/* A kernel's name, serialised source, source fingerprint and Job.identity, whether it has a C
 * reference, and its number of steps; the flags of the cells that were left out; its serialised
 * builds by their keys; and its serialised trials by bundle_trial_key. */
#define BUNDLE_KERNEL "(sayssbuasa{say}a{say})"

/* The tools, each axis's values by its key, and the kernels. */
#define BUNDLE_TYPE "(a" BUNDLE_TOOL "a{sas}a" BUNDLE_KERNEL ")"

static inline char *bundle_trial_key(guint64 seed, const char *host_cpu)
{
    return g_strdup_printf("%" G_GUINT64_FORMAT " %s", seed, host_cpu);
}
