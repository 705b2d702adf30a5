/* `diffkern bisect` and `repro`. */
#include "harness/hunt/bisection.h"
#include "reports/json.h"
#include "tests/common/emulating_gpu.h"
#include "tests/common/kernels.h"
#include "tests/common/stand_ins.h"

#define ONE_CELL "--opt 3 --bounds off --on emu --ptxas none"

TestSuite(hunt, .init = fixture_enter_scratch, .fini = fixture_leave_scratch);

/* One release for each letter of "gbs", called 1, 2 and so on. */
static GArray *releases_of(const char *standings)
{
    GArray *releases = releases_new();
    for (int i = 0; standings[i]; i++) {
        g_autofree char *version = g_strdup_printf("%d.0.1", i + 1);
        const char *name = g_intern_string(version);
        if (standings[i] != '.')
            releases_add(releases,
                         (Release){name, name, strchr("gbs", standings[i]) - "gbs", nullptr});
    }
    return releases;
}

Test(hunt, steps_over_releases_that_cannot_build)
{
    g_autoptr(GArray) releases = releases_of("ggsbsbsg");
    Verdicts verdicts = releases_read(releases, g_intern_string("6.0.1"));
    cr_assert(verdicts.last_good == 1 && verdicts.first_bad == 3);
    cr_assert(verdicts.last_bad == 5 && verdicts.fixed == 7);
    cr_assert_not(verdicts.alternates);
}

Test(hunt, notices_when_good_and_bad_alternate)
{
    g_autoptr(GArray) releases = releases_of("bgbb");
    Verdicts verdicts = releases_read(releases, g_intern_string("4.0.1"));
    cr_assert(verdicts.alternates && verdicts.last_good == 1 && verdicts.fixed == -1);
}

Test(hunt, installs_only_what_narrows_the_answer)
{
    g_autoptr(GPtrArray) available = g_ptr_array_new_with_free_func(g_free);
    for (int major = 1; major <= 32; major++) {
        g_ptr_array_add(available, g_strdup_printf("%d.0.0", major));
        g_ptr_array_add(available, g_strdup_printf("%d.0.1", major));
    }
    g_autoptr(GArray) releases = releases_of("...........b");
    const char *failing = g_intern_string("12.0.1");
    for (const char *next; (next = releases_next(releases, failing, available, 1));) {
        int major = (int)g_ascii_strtoll(next, nullptr, 10);
        Standing standing = major >= 9 && major <= 20 ? STANDING_BAD : STANDING_GOOD;
        releases_add(releases,
                     (Release){g_intern_string(next), g_intern_string(next), standing, nullptr});
    }
    Verdicts verdicts = releases_read(releases, failing);
    cr_assert_str_eq(g_array_index(releases, Release, verdicts.last_good).version, "8.0.1");
    cr_assert_str_eq(g_array_index(releases, Release, verdicts.fixed).version, "21.0.1");
    cr_assert_leq(releases->len, 12);
}

/* Its cubins go wrong on the emulating GPU in one launch of `one_in`, or for 0 in none. */
static void write_flaky_ptxas(unsigned minor, unsigned one_in)
{
    g_autofree char *body = fixture_source_path("tests/toolchains/data/ptxas.sh");
    g_autofree char *quoted = g_shell_quote(body);
    g_autofree char *path = g_strdup_printf("tools/%u/bin/ptxas", minor);
    g_autofree char *script = g_strdup_printf(
        "#!/bin/sh\nversion=12.%u.1 max_ptx=8.0\n. %s\n"
        "case $2 in -O0) echo 0 && cat ;; -O*) echo \"%u // $version $2\" && cat ;; esac\n",
        minor, quoted, one_in);
    fixture_write(path, script);
}

/* $DIFFKERN_TEST_TRIALS asks for more than a few. */
Test(hunt, a_bug_in_one_launch_of_five_is_bisected_rightly_in_99_of_100_trials)
{
    emulating_gpu_use();
    emulating_gpu_write_kernel();
    g_autoptr(GString) folders = g_string_new("");
    for (unsigned minor = 0; minor < 8; minor++) {
        write_flaky_ptxas(minor, minor >= 2 && minor <= 6 ? 5 : 0);
        g_string_append_printf(folders, "%stools/%u", minor ? ":" : "", minor);
    }
    g_setenv("DIFFKERN_TOOLCHAINS", folders->str, TRUE);
    stand_in_setenv("XDG_CACHE_HOME", "cache");
    stand_in_setenv("STAND_IN_STARTS", "starts");
    g_auto(ProcessResult) run = fixture_diffkern(1, "run abs --on gpu --ptxas 12.4 --repeat 50");
    guint64 trials = g_ascii_strtoull(g_getenv("DIFFKERN_TEST_TRIALS") ?: "10", nullptr, 10),
            right = 0;
    for (guint64 seed = 1; seed <= trials; seed++) {
        g_autofree char *text = g_strdup_printf("%" G_GUINT64_FORMAT, seed);
        g_setenv("STAND_IN_SEED", text, TRUE);
        g_auto(ProcessResult) result = fixture_diffkern(0, "bisect 1 --json");
        g_autoptr(json_t) json = fixture_json(&result);
        right += g_strcmp0(kernels_text(json, "last_good"), "ptxas@12.1.1") == 0 &&
                 g_strcmp0(kernels_text(json, "fixed_in"), "ptxas@12.7.1") == 0 &&
                 json_is_false(json_object_get(json, "alternates")) &&
                 json_integer_value(json_object_get(json, "lowest_ptxas_opt")) == 1;
    }
    cr_log_info("right in %" G_GUINT64_FORMAT " of %" G_GUINT64_FORMAT " trials", right, trials);
    cr_assert_geq(100 * right, 99 * trials);
}

Test(hunt, bisect_repeats_a_flaky_cell_on_the_gpu)
{
    kernels_write_ptx("inc");
    kernels_use_stand_in_gpu();
    g_setenv("STAND_IN_MODE", "rarely-wrong", TRUE);
    g_setenv("STAND_IN_LEVEL", "2", TRUE);
    g_auto(ProcessResult) run =
        fixture_diffkern(1, "run inc --ptxas driver --ptxas-opt 2 --repeat 30");
    g_auto(ProcessResult) result = fixture_diffkern(0, "bisect 1");
    assert_contains(fixture_stdout(&result), "fails in 10 of 100 launches");
    assert_contains(fixture_stdout(&result), "level that fails is -O2");

    g_setenv("STAND_IN_MODE", "", TRUE);
    g_auto(ProcessResult) gone = fixture_diffkern(2, "bisect 1");
    assert_contains(gone.log, "no longer reproduces");
    g_setenv("STAND_IN_INIT", "100", TRUE);
    g_auto(ProcessResult) no_gpu = fixture_diffkern(2, "bisect 1");
    assert_contains(no_gpu.log, "needs a GPU");
}

Test(hunt, bisect_names_the_pass_and_serves_git)
{
    kernels_require_frontends("llvm@14,llvm@19");
    g_auto(ProcessResult) run =
        fixture_diffkern(1, "run mul_rn_fused --frontend llvm@14 " ONE_CELL);
    g_auto(ProcessResult) result = fixture_diffkern(0, "bisect 1 --json");
    g_autoptr(json_t) json = fixture_json(&result);
    assert_contains(kernels_text(json, "pass"), "InstCombine");
    cr_assert_not_null(kernels_text(json, "fixed_in"));
    g_auto(ProcessResult) shown = fixture_diffkern(0, "show 1");
    assert_contains(fixture_stdout(&shown), "InstCombine");
    assert_contains(fixture_stdout(&shown), "llvm.nvvm.mul.rn.f");
    g_auto(ProcessResult) written = fixture_diffkern(0, "repro 1 -o bug");
    g_autofree char *report = nullptr;
    cr_assert(g_file_get_contents("bug/REPORT.md", &report, nullptr, nullptr));
    assert_contains(report, "## IR, before and after");

    if (!g_file_test("/usr/lib/llvm-19/bin/clang", G_FILE_TEST_EXISTS))
        return;
    g_auto(ProcessResult) bad = fixture_diffkern(1, "bisect 1 --test /usr/lib/llvm-14");
    g_auto(ProcessResult) good = fixture_diffkern(0, "bisect 1 --test /usr/lib/llvm-19");
    g_auto(ProcessResult) unbuilt = fixture_diffkern(125, "bisect 1 --test .");
    g_auto(ProcessResult) stop = fixture_diffkern(128, "bisect 7 --test .");
}

Test(hunt, bisect_keeps_the_anchor_of_a_kernel_without_a_reference)
{
    kernels_require_frontends("llvm@14,nvrtc");
    kernels_write("turn", "unsigned long long x = in[t] | 1ull << 40, n = in[31 - t];\n"
                          "out[t] = x << (n & 63) | x >> (-n & 63);");
    fixture_write("turn/kernel.yaml",
                  "name: turn\nsource: kernel.cu\nentry: k\nlaunch: {grid: 1, block: 32}\n"
                  "args:\n  - {name: in, type: u32, count: 32, fill: random}\n"
                  "  - {name: out, type: u32, count: 32, role: out}\n");
    g_auto(ProcessResult) run = fixture_diffkern(1, "run turn --frontend llvm@14,nvrtc " ONE_CELL);
    g_auto(ProcessResult) result = fixture_diffkern(0, "bisect 1");
    assert_contains(fixture_stdout(&result), "does not prove it wrong");
}

Test(hunt, says_what_is_missing)
{
    kernels_require_frontends("llvm@14");
    g_auto(ProcessResult) run =
        fixture_diffkern(1, "run mul_rn_fused --frontend llvm@14 " ONE_CELL);
    g_auto(ProcessResult) unknown = fixture_diffkern(2, "repro 9 -o bug");
    assert_contains(unknown.log, "9");
    g_autofree char *here = g_get_current_dir();
    g_setenv("DIFFKERN_TOOLCHAINS", here, TRUE);
    g_auto(ProcessResult) missing = fixture_diffkern(2, "bisect 1");
    assert_contains(missing.log, "toolchain install llvm@14");
}

static ProcessResult shell(const char *line)
{
    ProcessResult result;
    cr_assert(process_run(&(ProcessSpec){.argv = (const char *[]){"sh", "-c", line, nullptr}},
                          &result, nullptr));
    return result;
}

Test(hunt, repro_shows_an_llvm_bug_with_llc_alone_and_keeps_the_users_files)
{
    kernels_require_frontends("llvm@14");
    g_auto(ProcessResult) run =
        fixture_diffkern(1, "run mul_rn_fused --frontend llvm@14 " ONE_CELL);
    g_auto(ProcessResult) first = fixture_diffkern(0, "repro 1 -o bug");
    g_auto(ProcessResult) again = fixture_diffkern(0, "repro 1 -o bug");
    g_auto(ProcessResult) report = shell("cat bug/REPORT.md; echo mine >> bug/REPORT.md");
    assert_contains(fixture_stdout(&report), "llvm@14");
    assert_contains(fixture_stdout(&report), "out[");
    g_auto(ProcessResult) refused = fixture_diffkern(2, "repro 1 -o bug");
    assert_contains(refused.log, "REPORT.md");

    g_autofree char *llc = g_find_program_in_path("llc-14");
    if (!llc)
        return;
    g_auto(ProcessResult) ptx = shell("bug/llc.sh");
    assert_contains(fixture_stdout(&ptx), "fma.rn.f32");
}
