/* `--shard`, `merge` and `submit`. */
#include "reports/json.h"
#include "support/files.h"
#include "tests/common/kernels.h"

#define MATRIX "rot64_count barrier_shared_scalar cas16_crash --frontend llvm@14,llvm@19 --on emu"

TestSuite(shards, .init = fixture_enter_scratch, .fini = fixture_leave_scratch);

static int compare_lines(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

/* The rows of `list`, sorted, without the IDs that a database gives them. */
static char *canonical(const json_t *run, const char *list)
{
    g_autoptr(GPtrArray) lines = g_ptr_array_new_with_free_func(g_free);
    const char *keys[] = {"kernel",  "frontend", "opt",     "bounds",   "on",
                          "verdict", "blame",    "summary", "evidence", "mismatch"};
    const json_t *rows = json_object_get(run, list);
    for (size_t i = 0; i < json_array_size(rows); i++) {
        g_autoptr(json_t) row = json_array();
        for (size_t k = 0; k < G_N_ELEMENTS(keys); k++)
            json_array_append(row, json_object_get(json_array_get(rows, i), keys[k]));
        g_ptr_array_add(lines, json_dumps(row, 0));
    }
    g_ptr_array_sort(lines, compare_lines);
    g_ptr_array_add(lines, nullptr);
    return g_strjoinv("\n", (char **)lines->pdata);
}

static void run_shard(const char *arguments, int index, int count)
{
    g_autofree char *line = g_strdup_printf(
        "\"$DIFFKERN_PROGRAM\" run %s --shard %d/%d --db s%d.db", arguments, index, count, index);
    g_auto(ProcessResult) result = {};
    cr_assert(process_run(&(ProcessSpec){.argv = (const char *[]){"sh", "-c", line, nullptr}},
                          &result, nullptr));
    cr_assert_leq(result.code, 1, "%s", result.log);
}

/* Both databases have the same kernels in the same order, so their findings have the same IDs. */
static void assert_same_listings(const char *first, const char *second)
{
    g_autoptr(Store) whole = store_open(first, STORE_READ, nullptr);
    g_autoptr(Store) merged = store_open(second, STORE_READ, nullptr);
    g_autoptr(RunRecord) expected = store_load_finding(whole, 1, nullptr);
    g_autoptr(RunRecord) actual = store_load_finding(merged, 1, nullptr);
    const char *names[] = {"passing.ll", "failing.ll", "passing.sass", "failing.sass"};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        GBytes *a = finding_record_attachment(expected->findings->pdata[0], names[i]);
        GBytes *b = finding_record_attachment(actual->findings->pdata[0], names[i]);
        cr_assert(a ? b && g_bytes_equal(a, b) : !b, "%s differs", names[i]);
    }
}

Test(shards, four_merged_equal_one_run_and_merging_again_changes_nothing)
{
    kernels_require_frontends("llvm@14,llvm@19");
    g_auto(ProcessResult) one = fixture_diffkern(1, "run " MATRIX " --db one.db --json");
    for (int i = 1; i <= 4; i++)
        run_shard(MATRIX, i, 4);
    g_auto(ProcessResult) merged = fixture_diffkern(1, "merge s1.db s2.db s3.db s4.db --json");
    g_autoptr(json_t) expected = fixture_json(&one);
    g_autoptr(json_t) actual = fixture_json(&merged);
    for (const char **list = (const char *[]){"cells", "findings", nullptr}; *list; list++) {
        g_autofree char *a = canonical(expected, *list);
        g_autofree char *b = canonical(actual, *list);
        cr_assert_str_eq(a, b, "one run:\n%s\nmerged:\n%s", a, b);
    }
    g_auto(ProcessResult) compared = fixture_diffkern(0, "compare one.db diffkern.db --json");
    g_autoptr(json_t) comparison = fixture_json(&compared);
    const json_t *differences = json_object_get(comparison, "differences");
    cr_assert(json_is_array(differences) && json_array_size(differences) == 0, "%s",
              fixture_stdout(&compared));
    g_auto(ProcessResult) shown = fixture_diffkern(0, "show 1");
    assert_contains(fixture_stdout(&shown), "expected");
    assert_same_listings("one.db", "diffkern.db");

    g_autoptr(GBytes) before = files_read("diffkern.db", SIZE_MAX, nullptr);
    g_auto(ProcessResult) again = fixture_diffkern(1, "merge s4.db s3.db s2.db s1.db s1.db --json");
    g_autoptr(json_t) repeated = fixture_json(&again);
    cr_assert_eq(json_integer_value(json_object_get(repeated, "run")), 1);
    g_autoptr(GBytes) after = files_read("diffkern.db", SIZE_MAX, nullptr);
    cr_assert(g_bytes_equal(before, after));
}

Test(shards, a_lost_shard_shows_as_not_run)
{
    kernels_require_frontends("llvm@19");
    kernels_write("mine", "out[t] = in[t] + 1;");
    run_shard("mine --frontend llvm@19 --on emu", 2, 2);
    g_auto(ProcessResult) merged = fixture_diffkern(3, "merge s2.db --json");
    g_autoptr(json_t) run = fixture_json(&merged);
    cr_assert_eq(kernels_count(run, "cells", "verdict", "pass"), 2);
    cr_assert_eq(kernels_count(run, "cells", "verdict", "not-run"), 2);
    assert_contains(fixture_stdout(&merged), "its shard was lost (missing: 1/2)");
}

Test(shards, shards_of_different_runs_are_refused)
{
    kernels_require_frontends("llvm@19");
    kernels_write("mine", "out[t] = in[t] + 1;");
    run_shard("mine --frontend llvm@19 --on emu --ptxas none", 1, 2);
    kernels_write("mine", "out[t] = 1 + in[t];");
    run_shard("mine --frontend llvm@19 --on emu --ptxas none", 2, 2);
    g_auto(ProcessResult) merged = fixture_diffkern(2, "merge s1.db s2.db");
    assert_contains(merged.log, "not shards of one run");
}

Test(shards, submit_completes_on_a_real_slurm_even_when_a_task_is_killed)
{
    kernels_require_frontends("llvm@19");
    kernels_write("mine", "out[t] = in[t] + 1;");
    g_autofree char *script = fixture_source_path("tests/harness/slurm.sh");
    g_auto(ProcessResult) result = {};
    ProcessSpec spec = {.argv = (const char *[]){"bash", script, nullptr},
                        .timeout_ms = 300 * 1000};
    cr_assert(process_run(&spec, &result, nullptr));
    if (result.code == 77)
        cr_skip_test("needs root, slurmctld, slurmd and munge");
    cr_assert(process_succeeded(&result), "%s%s", fixture_stdout(&result), result.log);
}
