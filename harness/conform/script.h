/* Probes of what one instruction alone cannot show: jumps, calls, and threads that wait for each
 * other. Their results do not depend on the schedule. */
#pragma once

/* The body reads the operands %a and %b, and leaves its results in %x and %y, which start as 0. It
 * also has %i, %j, %p, %q, the 64-bit %t and %u, %thread, and %in, the address of its operands. */
typedef struct {
    const char *opcode; /* whose row it belongs to */
    const char *name;
    const char *body;
    const char *globals;    /* functions and variables, or null. "$K" makes a name unique */
    unsigned block_threads; /* 0 is PROBE_BLOCK_THREADS */
} Script;

/* Ends with a row whose opcode is null. */
extern const Script scripts[];
