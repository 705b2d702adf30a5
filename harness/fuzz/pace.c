/* The pace is a moving average over builds. */
#include "harness/fuzz/pace.h"

#include <glib.h>

enum {
    FIRST_NS_PER_INSTRUCTION = 200 * 1000,
    START_INSTRUCTIONS = 300, /* that take as long as ptxas needs to start */
    MEMORY_BUILDS = 7,
    FULL_BUILD_INSTRUCTIONS = 7000,
    PATIENCE = 3, /* times the expected time; at -O3, one full module in 100 takes twice that */
    LEAST_LIMIT_MS = 100,
    /* A guess that is too short for a busy machine would fail every build, and never be put
     * right. */
    FIRST_LIMIT_MS = 6000,
};

uint64_t pace_limit_ms(const Pace *pace, uint64_t instructions)
{
    uint64_t expected_us = (START_INSTRUCTIONS + instructions) * pace->ns_per_instruction / 1000;
    return expected_us ? MAX(PATIENCE * expected_us / 1000, LEAST_LIMIT_MS) : FIRST_LIMIT_MS;
}

/* Any slow build raises the pace, but it takes full modules to lower it. Otherwise the quick little
 * builds of one reduction would get the next full module taken for a hang. */
void pace_note(Pace *pace, uint64_t instructions, uint64_t taken_us)
{
    uint64_t size = START_INSTRUCTIONS + instructions;
    uint64_t own_ns = taken_us * 1000 / size, usual_ns = pace->ns_per_instruction;
    usual_ns = usual_ns ?: MAX(own_ns, FIRST_NS_PER_INSTRUCTION);
    uint64_t memory =
        MEMORY_BUILDS * (own_ns > usual_ns ? size : MAX(size, FULL_BUILD_INSTRUCTIONS));
    pace->ns_per_instruction = (memory * usual_ns + size * own_ns) / (memory + size);
}
