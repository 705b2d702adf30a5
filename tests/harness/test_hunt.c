/* `diffkern bisect` and `repro`. */
#include "harness/hunt/bisection.h"
#include "reports/json.h"
#include "support/rng.h"
#include "tests/common/kernels.h"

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

static unsigned failures_in(Rng *rng, unsigned launches)
{
    unsigned failures = 0;
    while (launches--)
        failures += rng_below(rng, 5) == 0;
    return failures;
}

/* Releases 5 to 10 of 12 fail one launch in five. */
Test(hunt, a_flaky_bug_is_bisected_rightly_in_99_of_100_trials)
{
    unsigned right = 0;
    for (uint64_t seed = 1; seed <= 100; seed++) {
        Rng rng = rng_new(seed, "launches");
        unsigned launches =
            releases_launches_needed(failures_in(&rng, 100), 100, BISECTION_EXPERIMENTS, 0.999);
        cr_assert_lt(launches, 2000);
        char standings[] = "ggggbbbbbbgg";
        for (int i = 4; i < 10; i++)
            standings[i] = i == 7 || failures_in(&rng, launches) ? 'b' : 'g';
        g_autoptr(GArray) releases = releases_of(standings);
        Verdicts verdicts = releases_read(releases, g_intern_string("8.0.1"));
        right += verdicts.last_good == 3 && verdicts.fixed == 10;
    }
    cr_assert_geq(right, 99);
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

    if (!g_file_test("/usr/lib/llvm-19/bin/clang", G_FILE_TEST_EXISTS))
        return;
    g_auto(ProcessResult) bad = fixture_diffkern(1, "bisect 1 --test /usr/lib/llvm-14");
    g_auto(ProcessResult) good = fixture_diffkern(0, "bisect 1 --test /usr/lib/llvm-19");
    g_auto(ProcessResult) unbuilt = fixture_diffkern(125, "bisect 1 --test .");
    g_auto(ProcessResult) stop = fixture_diffkern(128, "bisect 7 --test .");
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
