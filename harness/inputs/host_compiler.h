/* The host's C compiler ($CC, else cc, gcc or clang), and a cache of what it made. A hit starts no
 * program. Thread-safe. */
#pragma once

#include <glib.h>

#include "support/hash.h"
#include "support/process.h"

/* Runs the compiler with `flags` after its own words. Fails if it cannot be started or was
 * interrupted; how it ended is in `result`. Its temporary files go in `scratch`, if not null. */
bool host_compiler_run(const char *const *flags, GBytes *input, const char *scratch,
                       ProcessResult *result, GError **error);

/* Stands for the compiler and for `cpu`, a value of --host-cpu. */
Hash host_compiler_key(const char *cpu);

/* null for a missing or damaged entry. */
GBytes *host_cache_lookup(Hash key);

/* A cache that cannot be written only costs time, so this never fails. */
void host_cache_store(Hash key, GBytes *content);

bool host_cpu_is_baseline(const char *cpu);

/* "-march=..." for `cpu`. The caller frees it. */
char *host_cpu_flag(const char *cpu);

/* Whether code for `cpu` can be built and run here. A name that is no CPU's is DK_ERROR_INPUT; one
 * that the compiler does not know or that this machine cannot execute is DK_ERROR_UNSUPPORTED. */
bool host_cpu_check(const char *cpu, GError **error);
