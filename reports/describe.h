/* The words and summaries that all output formats share. The caller frees what is returned. */
#pragma once

#include "reports/record.h"

/* "s" unless the count is 1. */
const char *describe_plural(uint64_t count);

/* Valid UTF-8 with no control character but newline and tab. null gives "". */
char *describe_printable(const char *text);

/* "2027-01-04 22:44 UTC". */
char *describe_time(int64_t unix_time);

/* "llvm@14.0.6, opt 3, bounds off, ...": the values that are not null. */
char *describe_axes(const Axes *axes);

/* The axes on which two cells differ: "opt 0 -> 3, ...". Empty if there are none. */
char *describe_difference(const CellRecord *from, const CellRecord *to);

/* "mismatch in out, blame frontend (llvm)". */
char *describe_fingerprint(const FindingRecord *finding);

/* "new", "new under opt 0", "known, first seen in run 3", "fixed in run 9". */
char *describe_state(const FindingRecord *finding);

/* "a, b, c and 5 more". */
char *describe_list(const GPtrArray *names, unsigned limit);

/* "48 cells: 40 pass, 8 mismatch; 1 finding (1 new)". */
char *describe_totals(const RunRecord *run);

/* Sentences on what the run left out: cubins not run, kernels not checked, an interruption. */
GPtrArray *describe_caveats(const RunRecord *run);

/* What `merge` keeps in a run's environment. They are hashes, and say nothing to a reader. */
#define RUN_OTHER_SHARDS_KEY "other shards"
#define RUN_ORIGIN_KEY "merged from"

/* The other keys of the environment (borrowed): the machine first, then the tools. */
GPtrArray *describe_environment_keys(const RunRecord *run);

/* One side of a WrongElement: "1.5" or "not written", and "0x3fc00000". */
char *describe_element(ValueType type, uint64_t bits, bool unwritten);
char *describe_bits(ValueType type, uint64_t bits);
