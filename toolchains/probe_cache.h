/* Remembers probes until a file that they depend on changes. The cache is an aid: an entry that
 * cannot be read or written only costs another probe. Thread-safe. */
#pragma once

#include "toolchains/probe.h"

/* False if the candidate must be probed. */
bool probe_cache_lookup(const Candidate *candidate, bool trust_rejections, Probe *probe);

/* Probes the candidate, and remembers the answer. */
void probe_cache_fill(const Candidate *candidate, Probe *probe);
