/* Faults of the machine. After each, the database is sound, finished cells are still there, no
 * verdict is wrong, and no child or temporary file is left. DIFFKERN_TEST_KILLS=200 gives the long
 * version of the first test. */
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sqlite3.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/wait.h>
#include <unistd.h>

#include "reports/json.h"
#include "support/files.h"
#include "support/rng.h"
#include "tests/common/kernels.h"
#include "tests/common/stand_ins.h"

#define DB "disk/results.db"
#define CACHE "disk/cache/diffkern"
#define RUN "run right wrong --db " DB " --on emu --frontend llvm@14,nvrtc --matrix quick --seeds 4"
#define RUN_PTX "run inc --db " DB " --json"

enum {
    DEFAULT_KILLS = 6,
    PATIENCE_US = 30 * G_USEC_PER_SEC,
};

/* Orphans become our children, so that we can tell whether any is left. */
static void set_up(void)
{
    fixture_enter_scratch();
    cr_assert_eq(prctl(PR_SET_CHILD_SUBREAPER, 1), 0);
    cr_assert_eq(g_mkdir_with_parents("disk/tmp", 0777), 0);
    stand_in_setenv("TMPDIR", "disk/tmp");
    stand_in_setenv("XDG_CACHE_HOME", "disk/cache");
    kernels_write("right", "out[t] = in[t] + 1;");
    kernels_write("wrong", "out[t] = in[t] + 1 + (t == 7);");
    kernels_write_ptx("inc");
}

static void tear_down(void)
{
    umount2("disk", MNT_DETACH);
    fixture_leave_scratch();
}

TestSuite(faults, .init = set_up, .fini = tear_down);

static char *shell(const char *script)
{
    g_auto(ProcessResult) result = {};
    cr_assert(process_run(&(ProcessSpec){.argv = (const char *[]){"sh", "-c", script, nullptr}},
                          &result, nullptr));
    cr_assert(process_succeeded(&result), "%s: %s", script, result.log);
    return g_strdup(fixture_stdout(&result));
}

static void empty_build_cache(void)
{
    g_free(shell("cd " CACHE " && find . -mindepth 1 -maxdepth 1 ! -name tools -exec rm -r {} +"));
}

static int add_row(void *rows, [[maybe_unused]] int count, char **values,
                   [[maybe_unused]] char **names)
{
    g_hash_table_add(rows, g_strdup(values[0]));
    return 0;
}

/* The set of first columns. A database that has no tables yet gives none. */
static GHashTable *query(const char *sql)
{
    GHashTable *rows = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr);
    sqlite3 *db = nullptr;
    if (sqlite3_open_v2(DB, &db, SQLITE_OPEN_READWRITE, nullptr) == SQLITE_OK) {
        sqlite3_busy_timeout(db, PATIENCE_US / 1000);
        cr_assert(sqlite3_exec(db, sql, add_row, rows, nullptr) == SQLITE_OK ||
                      strstr(sqlite3_errmsg(db), "no such table"),
                  "%s", sqlite3_errmsg(db));
    }
    sqlite3_close(db);
    return rows;
}

/* The requested cells that have a verdict, and the findings, of the runs that `where` selects. */
static GHashTable *results(const char *where)
{
    g_autofree char *sql = g_strdup_printf(
        "SELECT printf('%%s %%s O%%s %%s %%s seed %%s: %%s', kernel, frontend, opt, ptxas, "
        "ptxas_opt, seed, verdict) FROM cells JOIN configs ON configs.id = config "
        "WHERE flags & 1 = 0 AND verdict != 'not-run' AND %s "
        "UNION SELECT printf('%%s: %%s of %%s', kernel, verdict, blame) FROM findings",
        where);
    return query(sql);
}

static GHashTable *latest_results(void)
{
    return results("run = (SELECT max(id) FROM runs)");
}

static void assert_within(GHashTable *part, GHashTable *whole, const char *complaint)
{
    GHashTableIter rows;
    char *row;
    for (g_hash_table_iter_init(&rows, part);
         g_hash_table_iter_next(&rows, (void **)&row, nullptr);)
        cr_assert(g_hash_table_contains(whole, row), "%s: %s", complaint, row);
}

static void assert_nothing_is_left(void)
{
    gint64 deadline_us = g_get_monotonic_time() + PATIENCE_US;
    while (waitpid(-1, nullptr, WNOHANG) >= 0) {
        cr_assert_lt(g_get_monotonic_time(), deadline_us, "a child is still running");
        g_usleep(1000);
    }
    g_autofree char *strays =
        shell("find disk -mindepth 2 \\( -path 'disk/tmp/*' -o -name '*.*' \\)");
    cr_assert_str_empty(strays, "temporary files are left:\n%s", strays);
    g_autoptr(GHashTable) check = query("PRAGMA integrity_check");
    cr_assert(g_hash_table_contains(check, "ok") || access(DB, F_OK) != 0);
}

/* No run holds a wrong verdict. With `complete`, the latest also holds every right one. */
static void assert_sound(GHashTable *expected, bool complete)
{
    assert_nothing_is_left();
    g_autoptr(GHashTable) all = results("1");
    assert_within(all, expected, "a wrong result");
    g_autoptr(GHashTable) latest = latest_results();
    if (complete)
        assert_within(expected, latest, "a missing result");
}

static GHashTable *run_cleanly(void)
{
    kernels_require_frontends("llvm@14,nvrtc");
    expect_diffkern(1, RUN, "mismatch");
    GHashTable *expected = latest_results();
    cr_assert_geq(g_hash_table_size(expected), 2 * 2 * 2 * 4 + 1);
    return expected;
}

static Child start(const char *arguments)
{
    g_autofree char *line = g_strconcat("exec \"$DIFFKERN_PROGRAM\" ", arguments, nullptr);
    Child child;
    ProcessSpec spec = {.argv = (const char *[]){"sh", "-c", line, nullptr}};
    cr_assert(child_start(&child, &spec, -1, nullptr));
    return child;
}

static ProcessResult finish(Child *child)
{
    waitid(P_PID, (id_t)child->pid, &(siginfo_t){}, WEXITED | WNOWAIT);
    ProcessResult result;
    child_finish(child, PROCESS_EXITED, &result);
    return result;
}

Test(faults, a_kill_at_any_moment_loses_nothing)
{
    g_autoptr(GHashTable) expected = run_cleanly();
    empty_build_cache();
    gint64 started_us = g_get_monotonic_time();
    expect_diffkern(1, RUN, "mismatch");
    uint64_t duration_us = (uint64_t)(g_get_monotonic_time() - started_us);

    int kills = (int)g_ascii_strtoll(g_getenv("DIFFKERN_TEST_KILLS") ?: "0", nullptr, 10);
    Rng rng = rng_new(1, "kills");
    for (int killed = 0; killed < (kills ?: DEFAULT_KILLS);) {
        /* Some strike a new database, some the probes, and some a warm run. */
        unsigned kind = rng_next(&rng) % 8;
        if (kind < 2)
            g_free(shell("rm -f " DB "*"));
        if (kind == 0)
            files_remove_tree(CACHE);
        else if (kind < 7)
            empty_build_cache();
        Child child = start(RUN);
        g_usleep(rng_next(&rng) % (kind < 7 ? duration_us : duration_us / 10));
        kill(child.pid, SIGKILL);
        g_auto(ProcessResult) result = finish(&child);
        killed += result.end == PROCESS_SIGNALLED;
        assert_sound(expected, false);

        g_autoptr(GHashTable) kept = results("NOT (SELECT finished FROM runs WHERE id = run)");
        expect_diffkern(1, RUN " --resume", "mismatch");
        assert_sound(expected, true);
        g_autoptr(GHashTable) resumed = latest_results();
        assert_within(kept, resumed, "a lost result");
    }
}

/* A stand-in ptxas that runs `action` in place of assembling. */
static void use_ptxas_that(const char *action)
{
    stand_in_setenv("STAND_IN_STARTS", "starts");
    stand_in_ptxas("sound", "12.4.131", "8.4");
    g_autofree char *here = g_get_current_dir();
    g_autofree char *script = g_strdup_printf(
        "#!/bin/sh\ncd '%s'\ncase $* in -arch*-O?*fd/1) %s ;; *) ./sound \"$@\" ;; esac\n", here,
        action);
    fixture_write("tools/ptxas", script);
    g_setenv("DIFFKERN_TOOLCHAINS", "tools", TRUE);
}

static unsigned count_passes(void)
{
    g_autoptr(GHashTable) passes = query("SELECT id FROM cells WHERE verdict = 'pass'");
    return g_hash_table_size(passes);
}

Test(faults, a_kill_during_a_hang_keeps_the_other_cells_and_ends_the_compilers_children)
{
    use_ptxas_that("touch hung; sleep 600");
    Child child = start(RUN_PTX " --on emu --seeds 3 -j 4");
    gint64 deadline_us = g_get_monotonic_time() + PATIENCE_US;
    while (access("hung", F_OK) != 0 || count_passes() < 3) {
        cr_assert_lt(g_get_monotonic_time(), deadline_us, "finished cells were not saved");
        g_usleep(20 * 1000);
    }
    kill(child.pid, SIGKILL);
    g_auto(ProcessResult) result = finish(&child);
    assert_nothing_is_left();
    cr_assert_eq(count_passes(), 3);
}

Test(faults, a_flooding_compiler_is_not_accused_and_not_green)
{
    use_ptxas_that("cat /dev/zero");
    expect_diffkern(3, RUN_PTX " --on emu --ptxas-opt 3", "wrote more than 256 MiB");
    assert_nothing_is_left();
    cr_assert_eq(count_passes(), 1);
}

Test(faults, a_compiler_that_eats_memory_is_stopped_and_not_accused)
{
    kernels_require_frontends("llvm@14,nvrtc");
    kernels_write("bomb", "\n#define A(x) x x x x x x x x x x x x x x x x\n"
                          "#define B(x) A(A(A(A(x))))\nout[t] = in[t] B(B(+1));");
    g_setenv("DIFFKERN_MEMORY_LIMIT", "300", TRUE);
    g_auto(ProcessResult) result =
        fixture_diffkern(3, "run bomb inc --db " DB
                            " --on emu --frontend llvm@14,nvrtc --opt 0 --bounds off --json");
    g_autoptr(json_t) run = fixture_json(&result);
    assert_contains(fixture_stdout(&result), "ran out of memory");
    cr_assert_eq(kernels_count(run, "cells", "verdict", "pass"), 1);
    cr_assert_eq(kernels_count(run, "cells", "verdict", "not-run"),
                 json_array_size(json_object_get(run, "cells")) - 1, "%s", fixture_stdout(&result));
    assert_nothing_is_left();
}

Test(faults, a_gpu_worker_that_dies_costs_nothing)
{
    kernels_use_stand_in_gpu();
    g_setenv("STAND_IN_MODE", "dies-once", TRUE);
    expect_diffkern(0, RUN_PTX " --ptxas driver --on gpu --seeds 3", "pass");
    assert_nothing_is_left();
    cr_assert_eq(count_passes(), 6);
}

Test(faults, damaged_cache_entries_are_rebuilt)
{
    g_autoptr(GHashTable) expected = run_cleanly();
    g_autofree char *listing = shell("find " CACHE " -type f | sort");
    g_auto(GStrv) paths = g_strsplit(g_strchomp(listing), "\n", -1);
    Rng rng = rng_new(1, "damage");
    for (char **path = paths; *path; path++) {
        g_autofree char *content = nullptr;
        size_t size;
        cr_assert(g_file_get_contents(*path, &content, &size, nullptr) && size);
        size_t at = rng_next(&rng) % size;
        content[at] ^= 0x10;
        cr_assert(files_write(*path, content, rng_next(&rng) % 2 ? at : size, nullptr));
    }
    expect_diffkern(1, RUN, "mismatch");
    assert_sound(expected, true);
}

Test(faults, eight_runs_share_a_new_database_and_cache)
{
    g_autoptr(GHashTable) expected = run_cleanly();
    g_free(shell("rm -f " DB "*"));
    empty_build_cache();
    Child children[8];
    for (size_t i = 0; i < G_N_ELEMENTS(children); i++)
        children[i] = start(RUN);
    for (size_t i = 0; i < G_N_ELEMENTS(children); i++) {
        g_auto(ProcessResult) result = finish(&children[i]);
        cr_assert(result.end == PROCESS_EXITED && result.code == 1, "%s", result.log);
    }
    assert_sound(expected, true);
    for (size_t i = 0; i < G_N_ELEMENTS(children); i++) {
        g_autofree char *where = g_strdup_printf("run = %zu", i + 1);
        g_autoptr(GHashTable) own = results(where);
        assert_within(expected, own, "a missing result");
    }
}

/* Only this process and its children see the mount. */
static void use_small_disk(void)
{
    if (unshare(CLONE_NEWNS) != 0 ||
        mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) != 0 ||
        mount("small", "disk", "tmpfs", 0, "size=8m") != 0)
        cr_skip_test("needs the right to mount a tmpfs: %s", g_strerror(errno));
    cr_assert_eq(mkdir("disk/tmp", 0777), 0);
}

static void fill_disk(off_t spare_bytes)
{
    struct statvfs disk;
    cr_assert_eq(statvfs("disk", &disk), 0);
    int fd = open("disk/filler", O_CREAT | O_WRONLY | O_CLOEXEC, 0666);
    cr_assert_eq(posix_fallocate(fd, 0, (off_t)(disk.f_bavail * disk.f_frsize) - spare_bytes), 0);
    close(fd);
}

Test(faults, a_full_disk_is_an_error_and_damages_nothing)
{
    use_small_disk();
    g_autoptr(GHashTable) expected = run_cleanly();
    static const off_t spares_kib[] = {0, 36, 100, 200};
    unsigned stopped = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(spares_kib); i++) {
        empty_build_cache();
        fill_disk(spares_kib[i] << 10);
        Child child = start(RUN);
        g_auto(ProcessResult) result = finish(&child);
        cr_assert_eq(unlink("disk/filler"), 0);
        cr_assert_eq(result.end, PROCESS_EXITED, "%s", result.log);
        cr_assert(result.code == 1 || (result.code == 2 && (strstr(result.log, "is full") ||
                                                            strstr(result.log, "No space left"))),
                  "status %d: %s", result.code, result.log);
        stopped += result.code == 2;
        assert_sound(expected, result.code == 1);
        g_autoptr(GHashTable) first = results("run = 1");
        assert_within(expected, first, "a lost result");
    }
    cr_assert_gt(stopped, 0);
    expect_diffkern(1, RUN " --resume", "mismatch");
    assert_sound(expected, true);
}

Test(faults, a_read_only_cache_only_costs_time)
{
    use_small_disk();
    g_autoptr(GHashTable) expected = run_cleanly();
    empty_build_cache();
    cr_assert_eq(mount(CACHE, CACHE, nullptr, MS_BIND, nullptr), 0);
    cr_assert_eq(mount(nullptr, CACHE, nullptr, MS_REMOUNT | MS_BIND | MS_RDONLY, nullptr), 0);
    expect_diffkern(1, RUN, "mismatch");
    assert_sound(expected, true);
}
