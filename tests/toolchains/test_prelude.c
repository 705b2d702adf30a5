/* The prelude must mean under clang what NVRTC's own built-in functions mean. */
#include "reference/emulator/emulator.h"
#include "support/rng.h"
#include "tests/common/building.h"

TestSuite(prelude, .init = bench_open_real, .fini = bench_close);

enum {
    THREADS = 32,
    ROWS = 48,
};

static GBytes *results(const Tool *tool, const char *settings)
{
    g_autoptr(Source) source = bench_data("builtins.cu");
    g_autoptr(Build) build = bench_compile(tool, source, settings, VERDICT_PASS);
    g_autoptr(GError) error = nullptr;
    g_autoptr(EmuProgram) program =
        emu_program_new(bench_text(build), g_bytes_get_size(build->output), tool->name, &error);
    assert_no_error(error);

    uint32_t input[2 * THREADS];
    Rng rng = rng_new(1, "in");
    for (size_t i = 0; i < G_N_ELEMENTS(input); i++)
        input[i] = (uint32_t)rng_next(&rng);
    size_t size = ROWS * THREADS * sizeof(uint32_t);
    g_autoptr(Workload) workload = workload_new();
    Step *step = workload_add_step(workload, "k");
    step->block[0] = THREADS;
    step_add_buffer_arg(
        step, "in",
        workload_add_buffer(workload, "in", VALUE_U32, ROLE_IN, g_bytes_new(input, sizeof input)));
    step_add_buffer_arg(step, "out",
                        workload_add_buffer(workload, "out", VALUE_U32, ROLE_OUT,
                                            g_bytes_new_take(g_malloc0(size), size)));
    g_autoptr(Outcome) outcome = emu_run(program, workload, build->symbols, &(EmuOptions){});
    cr_assert_eq(outcome->verdict, VERDICT_PASS, "%s %s: %s", tool->name, settings,
                 outcome->detail);
    return g_bytes_ref(outcome->buffers->pdata[1]);
}

Test(prelude, gives_the_same_bits_as_nvrtc)
{
    const Tool *clangs[] = {bench_oldest(TOOL_LLVM, LANGUAGE_CUDA),
                            bench_newest(TOOL_LLVM, LANGUAGE_CUDA)};
    g_autoptr(GBytes) nvrtc = results(bench_newest(TOOL_NVRTC, LANGUAGE_CUDA), "fp=strict");
    const uint32_t *expected = g_bytes_get_data(nvrtc, nullptr);
    for (int i = 0; i < 4; i++) {
        const char *settings = i % 2 ? "fp=strict opt=0" : "fp=strict opt=3";
        g_autoptr(GBytes) clang = results(clangs[i / 2], settings);
        const uint32_t *found = g_bytes_get_data(clang, nullptr);
        for (int at = 0; at < ROWS * THREADS; at++)
            cr_assert_eq(found[at], expected[at], "%s %s: result %d of thread %d is %#x, not %#x",
                         clangs[i / 2]->name, settings, at / THREADS, at % THREADS, found[at],
                         expected[at]);
    }
}
