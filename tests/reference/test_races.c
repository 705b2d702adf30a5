/* The race detector, on what real compilers make of data/synchronisation.cu and of the plaquette.
 */
#include "reports/json.h"
#include "tests/common/building.h"
#include "tests/common/kernels.h"
#include "tests/common/pattern.h"
#include "toolchains/ptx_text.h"

enum {
    LEAST_PATTERNS = 50, /* of each kind */
    SEEDS = 2,
};

TestSuite(races, .init = bench_open_real, .fini = bench_close);

static EmuProgram *compile_patterns(const Tool *tool, const char *settings, GPtrArray **entries)
{
    g_autofree char *path = fixture_source_path("tests/reference/data/synchronisation.cu");
    g_autoptr(GError) error = nullptr;
    g_autoptr(Source) source = source_load(path, &error);
    assert_no_error(error);
    g_autoptr(Build) build = bench_compile(tool, source, settings, VERDICT_PASS);
    const char *text = bench_text(build);
    EmuProgram *program = emu_program_new(text, strlen(text), "patterns.ptx", &error);
    assert_no_error(error);
    *entries = ptx_text_entries(build->output);
    return program;
}

static void check_patterns(const Tool *tool, const char *settings)
{
    g_autoptr(GPtrArray) entries = nullptr;
    g_autoptr(EmuProgram) program = compile_patterns(tool, settings, &entries);
    unsigned racy_count = 0;
    for (guint i = 0; i < entries->len; i++) {
        const char *entry = entries->pdata[i];
        bool racy = g_str_has_prefix(entry, "racy_");
        racy_count += racy;
        for (unsigned seed = 0; seed < SEEDS; seed++) {
            g_autoptr(Outcome) outcome = pattern_run(program, entry, (EmuOptions){.seed = seed});
            cr_expect_eq(outcome->verdict, racy ? VERDICT_RACE : VERDICT_PASS,
                         "%s under %s, %s, seed %u: %s: %s", entry, tool->name, settings, seed,
                         verdict_names[outcome->verdict], outcome->detail ?: "");
        }
    }
    cr_assert_geq(racy_count, LEAST_PATTERNS);
    cr_assert_geq(entries->len - racy_count, LEAST_PATTERNS);
}

Test(races, patterns_from_the_oldest_llvm)
{
    check_patterns(bench_oldest(TOOL_LLVM, LANGUAGE_CUDA), "opt=3");
}

Test(races, patterns_from_the_newest_llvm)
{
    check_patterns(bench_newest(TOOL_LLVM, LANGUAGE_CUDA), "opt=0");
    check_patterns(bench_newest(TOOL_LLVM, LANGUAGE_CUDA), "opt=3");
}

Test(races, patterns_from_nvrtc)
{
    check_patterns(bench_newest(TOOL_NVRTC, LANGUAGE_CUDA), "opt=0");
    check_patterns(bench_newest(TOOL_NVRTC, LANGUAGE_CUDA), "opt=3");
}

Test(races, results_and_reports_do_not_depend_on_host_threads)
{
    g_autoptr(GPtrArray) entries = nullptr;
    g_autoptr(EmuProgram) program =
        compile_patterns(bench_newest(TOOL_LLVM, LANGUAGE_CUDA), "opt=3", &entries);
    for (guint i = 0; i < entries->len; i++) {
        const char *entry = entries->pdata[i];
        g_autoptr(Outcome) one = pattern_run(program, entry, (EmuOptions){.threads = 1});
        g_autoptr(Outcome) many = pattern_run(program, entry, (EmuOptions){.threads = 3});
        cr_expect(pattern_same_outcome(one, many), "%s: '%s' against '%s'", entry,
                  one->detail ?: "", many->detail ?: "");
    }
}

Test(races, the_plaquette_needs_its_last_barrier_under_every_front_end)
{
    bench_newest(TOOL_LLVM, LANGUAGE_CUDA);
    const char *flags = "-D L=4 --on emu --ptxas none --bounds off --json";
    g_auto(ProcessResult) clean = fixture_diffkern(0, "run lattice_plaq %s", flags);
    g_auto(ProcessResult) racy = fixture_diffkern(1, "run lattice_plaq_racy %s", flags);
    g_autoptr(json_t) run = fixture_json(&racy);
    json_t *cells = json_object_get(run, "cells");
    kernels_only_finding(run, "race", "kernel");
    cr_assert_eq(kernels_count(run, "cells", "verdict", "race"), json_array_size(cells));
    const char *detail = kernels_text(json_array_get(cells, 0), "detail");
    assert_contains(detail, "u_tile+");
    assert_contains(detail, "kernel.cu:");
}
