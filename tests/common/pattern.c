/* The launch that the tests of the emulator's checks share. */
#include "tests/common/pattern.h"

Outcome *pattern_run(const EmuProgram *program, const char *entry, EmuOptions options)
{
    static const int zeros[PATTERN_INTS];
    g_autoptr(Workload) workload = workload_new();
    Step *step = workload_add_step(workload, entry);
    step->grid[0] = PATTERN_BLOCKS;
    step->block[0] = PATTERN_THREADS;
    for (const char *const *name = (const char *[]){"out", "g", nullptr}; *name; name++) {
        GBytes *initial = g_bytes_new(zeros, sizeof zeros);
        step_add_buffer_arg(step, *name,
                            workload_add_buffer(workload, *name, VALUE_I32, ROLE_INOUT, initial));
    }
    return emu_run(program, workload, nullptr, &options);
}

bool pattern_same_outcome(const Outcome *a, const Outcome *b)
{
    bool same = a->verdict == b->verdict && g_strcmp0(a->detail, b->detail) == 0;
    for (guint i = 0; same && a->verdict == VERDICT_PASS && i < a->buffers->len; i++)
        same = g_bytes_equal(a->buffers->pdata[i], b->buffers->pdata[i]);
    return same;
}

int pattern_out(const Outcome *outcome, size_t index)
{
    return ((const int *)g_bytes_get_data(outcome->buffers->pdata[0], nullptr))[index];
}
