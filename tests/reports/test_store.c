/* The store: what it keeps, what it refuses, and what it survives. */
#include <signal.h>
#include <sqlite3.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "reports/json.h"
#include "support/files.h"
#include "tests/common/fixture.h"
#include "tests/common/sample_run.h"

TestSuite(store, .init = fixture_enter_scratch, .fini = fixture_leave_scratch);

static Store *open_store(StoreMode mode)
{
    g_autoptr(GError) error = nullptr;
    Store *store = store_open("diffkern.db", mode, &error);
    assert_no_error(error);
    return store;
}

static void run_sql(const char *path, const char *sql)
{
    sqlite3 *db;
    sqlite3_open(path, &db);
    cr_assert_eq(sqlite3_exec(db, sql, nullptr, nullptr, nullptr), SQLITE_OK, "%s",
                 sqlite3_errmsg(db));
    sqlite3_close(db);
}

static int64_t ask_sql(const char *sql)
{
    sqlite3 *db;
    sqlite3_stmt *rows;
    sqlite3_open("diffkern.db", &db);
    sqlite3_prepare_v2(db, sql, -1, &rows, nullptr);
    cr_assert_eq(sqlite3_step(rows), SQLITE_ROW, "%s", sqlite3_errmsg(db));
    int64_t answer = sqlite3_column_int64(rows, 0);
    sqlite3_finalize(rows);
    sqlite3_close(db);
    return answer;
}

Test(store, gives_back_what_it_was_given)
{
    g_autoptr(RunRecord) run = sample_night(VERDICT_MISMATCH, VERDICT_UNSUPPORTED);
    CellRecord *control =
        sample_cell(run, "it's \"odd\"; --", "seed=18446744073709551615", VERDICT_PASS);
    control->flags = CELL_CONTROL | CELL_IS_ANCHOR;
    control->variant = VARIANT_UB_CHECKS;
    sample_save(run);
    g_autoptr(Store) store = open_store(STORE_READ);
    g_autoptr(RunRecord) loaded = store_load_run(store, 0, nullptr);
    g_autoptr(json_t) saved_json = sample_json(run);
    g_autoptr(json_t) loaded_json = sample_json(loaded);
    cr_assert(json_equal(saved_json, loaded_json));
    cr_assert_eq(((CellRecord *)loaded->cells->pdata[4])->flags, control->flags);
    cr_assert_eq(((FindingRecord *)loaded->findings->pdata[0])->mismatch->map[9], 1);
    cr_assert_eq(ask_sql("SELECT count(*) FROM results WHERE opt = 3 AND NOT control"), 4);
}

Test(store, keeps_added_attachments_through_later_runs)
{
    sample_save_night(VERDICT_MISMATCH, VERDICT_PASS);
    g_autoptr(Store) store = open_store(STORE_WRITE);
    g_autoptr(GBytes) note = sample_bytes("first bad: 14");
    cr_assert(store_attach(store, 1, "bisect.txt", note, nullptr));
    cr_assert_not(store_attach(store, 2, "bisect.txt", note, nullptr));
    sample_save_night(VERDICT_MISMATCH, VERDICT_MISMATCH);

    g_autoptr(RunRecord) run = store_load_finding(store, 1, nullptr);
    const FindingRecord *finding = run->findings->pdata[0];
    cr_assert(run->id == 2 && run->cells->len == 3 && finding->cells->len == 2);
    cr_assert(g_bytes_equal(finding_record_attachment(finding, "bisect.txt"), note));
    cr_assert_not_null(finding_record_attachment(finding, "failing.sass"));
}

Test(store, finishing_again_replaces_the_findings)
{
    sample_save_night(VERDICT_MISMATCH, VERDICT_PASS);
    g_autoptr(RunRecord) run = sample_save(sample_night(VERDICT_PASS, VERDICT_RACE));
    g_autoptr(Store) store = open_store(STORE_WRITE);
    cr_assert(store_finish_run(store, run, nullptr));
    cr_assert(run->fixed->len == 1 && ((FindingRecord *)run->findings->pdata[0])->id == 2);
    cr_assert_eq(ask_sql("SELECT count(*) FROM history"), 3);

    g_ptr_array_set_size(run->findings, 0);
    ((CellRecord *)run->cells->pdata[0])->verdict = VERDICT_NOT_RUN;
    cr_assert(store_finish_run(store, run, nullptr));
    cr_assert_eq(run->fixed->len, 0);
    cr_assert_eq(ask_sql("SELECT count(*) FROM findings"), 1);
    cr_assert_eq(ask_sql("SELECT fixed_run IS NULL FROM findings"), 1);
    cr_assert_eq(ask_sql("SELECT count(*) FROM attachments WHERE finding = 2"), 0);
}

Test(store, finds_the_run_to_resume)
{
    g_autoptr(RunRecord) run = sample_night(VERDICT_NOT_RUN, VERDICT_NOT_RUN);
    run->plan = (Hash){1, 2};
    run->finished = false;
    sample_save(run);
    g_autoptr(Store) store = open_store(STORE_READ);
    int64_t id;
    cr_assert(store_find_unfinished(store, run->plan, 0, 0, &id, nullptr) && id == run->id);
    cr_assert(store_find_unfinished(store, run->plan, 1, 2, &id, nullptr) && id == 0);
    cr_assert(store_find_unfinished(store, (Hash){1, 3}, 0, 0, &id, nullptr) && id == 0);
}

static void assert_refused(const char *path, const char *why)
{
    g_autoptr(GBytes) before = files_read(path, SIZE_MAX, nullptr);
    for (StoreMode mode = STORE_READ; mode <= STORE_CREATE; mode++) {
        g_autoptr(GError) error = nullptr;
        cr_assert_null(store_open(path, mode, &error));
        assert_contains(error->message, path);
        assert_contains(error->message, why);
    }
    g_autoptr(GBytes) after = files_read(path, SIZE_MAX, nullptr);
    g_autofree char *log = g_strconcat(path, "-wal", nullptr);
    cr_assert(g_bytes_equal(before, after) && !g_file_test(log, G_FILE_TEST_EXISTS));
}

Test(store, leaves_other_files_untouched)
{
    fixture_write("notes.txt", "x");
    assert_refused("notes.txt", "not a diffkern database");
    run_sql("other.db", "PRAGMA journal_mode = WAL; CREATE TABLE runs (id)");
    assert_refused("other.db", "not a diffkern database");
    sample_save_night(VERDICT_PASS, VERDICT_PASS);
    run_sql("diffkern.db", "PRAGMA user_version = 2");
    assert_refused("diffkern.db", "newer diffkern");
    cr_assert_null(store_open("missing.db", STORE_READ, nullptr));
    cr_assert_not(g_file_test("missing.db", G_FILE_TEST_EXISTS));
}

Test(store, takes_any_file_name_literally)
{
    const char *names[] = {":memory:", "file:a?mode=ro", "caf\xc3\xa9 #1 100%.db"};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        g_autoptr(Store) store = store_open(names[i], STORE_CREATE, nullptr);
        cr_assert(store && g_file_test(names[i], G_FILE_TEST_IS_REGULAR), "%s", names[i]);
    }
}

Test(store, reports_damage)
{
    sample_save_night(VERDICT_MISMATCH, VERDICT_PASS);
    run_sql("diffkern.db", "UPDATE blobs SET zstd = x'00'");
    g_auto(ProcessResult) show = fixture_diffkern(2, "show 1");
    assert_contains(show.log, "damaged");
    run_sql("diffkern.db", "UPDATE cells SET verdict = 'odd'");
    g_auto(ProcessResult) list = fixture_diffkern(2, "list");
    assert_contains(list.log, "unknown verdict 'odd'");
}

static pid_t start_writer(int runs)
{
    pid_t pid = fork();
    if (pid != 0)
        return pid;
    for (int i = 0; i < runs; i++)
        sample_save_night(VERDICT_MISMATCH, VERDICT_PASS);
    _exit(0);
}

Test(store, takes_eight_writers_from_the_start)
{
    pid_t writers[8];
    for (int i = 0; i < 8; i++)
        writers[i] = start_writer(5);
    for (int i = 0; i < 8; i++) {
        int status;
        cr_assert(waitpid(writers[i], &status, 0) > 0 && status == 0);
    }
    cr_assert_eq(ask_sql("SELECT count(*) FROM runs WHERE finished"), 40);
    cr_assert_eq(ask_sql("SELECT count(*) FROM cells"), 160);
    cr_assert_eq(ask_sql("SELECT count(*) FROM findings"), 1);
}

Test(store, survives_being_killed)
{
    for (unsigned i = 0; i < 24; i++) {
        pid_t writer = start_writer(1000);
        g_usleep(i * 500);
        kill(writer, SIGKILL);
        waitpid(writer, nullptr, 0);
    }
    sample_save_night(VERDICT_MISMATCH, VERDICT_PASS);
    cr_assert(ask_sql("SELECT integrity_check = 'ok' FROM pragma_integrity_check"));
    cr_assert(ask_sql("SELECT count(*) = 4 * (SELECT count(*) FROM runs) FROM cells"));
    cr_assert(ask_sql("SELECT count(*) = (SELECT sum(finished) FROM runs) FROM history"));
}

Test(store, spends_under_200_bytes_on_a_passing_cell)
{
    g_autoptr(RunRecord) run = sample_run_new();
    /* Few enough seeds that GLib's table of interned strings, which leaks as it grows, need not. */
    for (uint64_t i = 1; i <= 5000; i++) {
        g_autofree char *settings =
            g_strdup_printf("on=gpu ptxas=12.4.131 ptxas_opt=%d seed=%" G_GUINT64_FORMAT,
                            (int)(i % 4), i / 4 << 50);
        CellRecord *cell = sample_cell(run, "a_kernel_with_a_long_name", settings, VERDICT_PASS);
        cell->cubin = cell->result = (Hash){i, i};
    }
    sample_save(run);
    struct stat status;
    cr_assert(stat("diffkern.db", &status) == 0 && status.st_size < 5000 * 200);
}

Test(store, gc_keeps_all_evidence)
{
    g_autofree char *cache = g_canonicalize_filename("cache", nullptr);
    g_setenv("XDG_CACHE_HOME", cache, TRUE);
    sample_save_night(VERDICT_PASS, VERDICT_PASS);
    sample_save_night(VERDICT_MISMATCH, VERDICT_PASS);
    for (int i = 0; i < 3; i++)
        sample_save_night(VERDICT_PASS, VERDICT_PASS);
    g_auto(ProcessResult) before = fixture_diffkern(0, "show 1");
    g_auto(ProcessResult) dry = fixture_diffkern(0, "gc --keep 1 --dry-run");
    assert_contains(fixture_stdout(&dry), "would drop 10 cells, 2 whole runs and 1 stored file");
    cr_assert_eq(ask_sql("SELECT count(*) FROM cells"), 20);

    g_auto(ProcessResult) young = fixture_diffkern(0, "gc --keep 0 --older-than 100000");
    cr_assert_eq(ask_sql("SELECT count(*) FROM cells"), 20);
    g_auto(ProcessResult) gc = fixture_diffkern(0, "gc --keep 1");
    cr_assert(ask_sql("SELECT group_concat(id) = '2,3,5' FROM runs"));
    g_auto(ProcessResult) after = fixture_diffkern(0, "show 1");
    cr_assert_str_eq(fixture_stdout(&after), fixture_stdout(&before));
    assert_contains(fixture_stdout(&after), "fixed in run 3");
}
