/* Benchmark: the store and the report after a year of nightly runs, and after a tenth of one.
 *
 *     bench-history [DIFFKERN] FOLDER
 *
 * Without DIFFKERN it only makes the databases.
 *
 * Each night has 2,800 cells. A thousand findings appear over the year, each with its own PTX and
 * SASS of the plaquette's size, and are fixed a month later. Times are CPU times, and the best of
 * several. The exit status is 1 if a target is missed. */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "reports/store.h"
#include "support/rng.h"

enum {
    NIGHTS = 365,
    KERNELS = 100,
    FRONTENDS = 7,
    FINDINGS = 1000,
    NIGHTS_UNTIL_FIXED = 30,
    CODE_LINES = 900,
};

/* A failing side differs from the passing one in its registers and in a tenth of its lines. */
static GBytes *make_code(bool is_sass, unsigned finding, bool is_failing)
{
    static const char *const opcodes[2][5] = {
        {"fma.rn.f64", "mul.f64", "ld.shared.f64", "add.s64", "and.b32"},
        {"DFMA", "DMUL", "LDS.64", "IADD3", "LOP3.LUT"},
    };
    Rng shared = rng_new(finding, "code");
    Rng own = rng_new(finding, is_failing ? "failing" : "passing");
    GString *text = g_string_new("");
    for (unsigned line = 0; line < CODE_LINES; line++) {
        uint64_t choice = rng_below(&shared, 5) + (is_failing && rng_below(&own, 10) == 0);
        const char *opcode = opcodes[is_sass][choice % 5];
        unsigned a = (unsigned)rng_below(&own, 200);
        if (is_sass)
            g_string_append_printf(text, "        /*%04x*/    %s R%u, R%u, R%u ;\n", 16 * line,
                                   opcode, a, a + 2, a + 8);
        else if (line % 4 == 0)
            g_string_append_printf(text, "\t.loc\t1 %u 5\n", 1 + line / 16);
        if (!is_sass)
            g_string_append_printf(text, "\t%s \t%%fd%u, %%fd%u, %%fd%u;\n", opcode, line, a,
                                   a + 1);
    }
    if (!is_sass)
        g_string_append(text, "\t.file\t1 \"kernel.cu\"\n");
    return g_string_free_to_bytes(text);
}

static void add_cells(RunRecord *run, const char *kernel)
{
    for (unsigned i = 0; i < 4 * FRONTENDS; i++) {
        g_autofree char *frontend = g_strdup_printf("llvm@%u.0.6", 14 + i / 4);
        const char *values[AXIS_COUNT] = {frontend,
                                          i % 2 ? "3" : "0",
                                          i / 2 % 2 ? "on" : "off",
                                          "default",
                                          "baseline",
                                          "sm_90",
                                          "13.0.88",
                                          "3",
                                          "gpu",
                                          "1"};
        Axes axes;
        for (Axis axis = 0; (int)axis < AXIS_COUNT; axis++)
            axes_set(&axes, axis, values[axis]);
        CellRecord *cell = cell_record_new(kernel, &axes);
        cell->verdict = VERDICT_PASS;
        cell->ptx = cell->cubin = cell->result = hash_add_text((Hash){i, 1}, kernel);
        g_ptr_array_add(run->cells, cell);
    }
}

static void add_finding(RunRecord *run, unsigned number, GPtrArray *blobs)
{
    CellRecord **cells = (CellRecord **)run->cells->pdata + number % KERNELS * 4 * FRONTENDS;
    g_autofree char *output = g_strdup_printf("out%u", number);
    FindingRecord *finding = finding_record_new(cells[0]->kernel);
    finding->blame = BLAME_FRONTEND;
    finding->family = g_intern_string("llvm");
    finding->verdict = VERDICT_MISMATCH;
    finding->output = g_intern_string(output);
    finding->summary = g_strdup("wrong under llvm@14.0.6, right under llvm@15.0.6");
    finding->evidence = g_strnfill(250, 'e');
    finding->rerun = g_strnfill(150, 'r');
    finding->mismatch = g_new(Mismatch, 1);
    *finding->mismatch = (Mismatch){.output = finding->output,
                                    .count = 4096,
                                    .wrong = 16,
                                    .sample_count = MISMATCH_SAMPLES,
                                    .map = {4, 4, 4, 4}};
    for (unsigned i = 0; i < 4; i++) {
        cells[i]->verdict = VERDICT_MISMATCH;
        cells[i]->detail = g_strdup("16 of 4096 elements of out differ");
        g_ptr_array_add(finding->cells, cells[i]);
    }
    finding->failing = cells[0];
    finding->passing = cells[4];
    for (unsigned is_failing = 0; is_failing < 2; is_failing++) {
        GBytes *ptx = make_code(false, number, is_failing);
        cells[is_failing ? 0 : 4]->ptx = hash_bytes(ptx);
        g_ptr_array_add(blobs, ptx);
        finding_record_attach(finding, is_failing ? "failing.sass" : "passing.sass",
                              make_code(true, number, is_failing));
    }
    g_ptr_array_add(run->findings, finding);
}

static void add_night(Store *store, unsigned night, unsigned findings)
{
    g_autoptr(RunRecord) run = run_record_new();
    g_autoptr(GPtrArray) blobs = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    run->started = 1767225600 + (int64_t)night * 24 * 60 * 60;
    run->finished = true;
    run->command = g_strdup("diffkern run --matrix nightly");
    for (unsigned i = 0; i < KERNELS; i++) {
        g_autofree char *kernel = g_strdup_printf("catalogue_%u", i);
        run_record_add_kernel(run, kernel, kernel, (Hash){});
        add_cells(run, kernel);
    }
    for (unsigned i = 0; i < findings; i++) {
        if (night - i * NIGHTS / FINDINGS < NIGHTS_UNTIL_FIXED)
            add_finding(run, i, blobs);
    }
    g_autoptr(GError) error = nullptr;
    if (!store_begin_run(store, run, &error) ||
        !store_save_cells(store, run, nullptr, blobs, &error) ||
        !store_finish_run(store, run, &error))
        g_error("%s", error->message);
}

static double file_size(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 ? (double)status.st_size : 0;
}

/* Keeps a database from an earlier benchmark. */
static void make_database(const char *path, unsigned nights, unsigned findings)
{
    if (file_size(path) > 0)
        return;
    g_autoptr(GError) error = nullptr;
    g_autoptr(Store) store = store_open("partial.db", STORE_CREATE, &error);
    if (!store)
        g_error("%s", error->message);
    for (unsigned night = 0; night < nights; night++)
        add_night(store, night, findings);
    g_clear_pointer(&store, store_close);
    rename("partial.db", path);
}

typedef struct {
    double seconds;
    double megabytes;
} Cost;

static Cost measure(unsigned repeats, const char *const *argv)
{
    Cost best = {G_MAXDOUBLE, 0};
    for (unsigned i = 0; i < repeats; i++) {
        GPid pid;
        int status;
        struct rusage usage;
        GSpawnFlags flags = G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD |
                            G_SPAWN_STDOUT_TO_DEV_NULL | G_SPAWN_STDERR_TO_DEV_NULL;
        if (!g_spawn_async(nullptr, (char **)argv, nullptr, flags, nullptr, nullptr, &pid,
                           nullptr) ||
            wait4(pid, &status, 0, &usage) < 0 || status != 0)
            g_error("%s %s failed", argv[0], argv[1]);
        double seconds = (double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
                         (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6;
        best = (Cost){MIN(best.seconds, seconds), (double)usage.ru_maxrss / 1000};
    }
    return best;
}

static bool check(const char *what, double value, double limit)
{
    printf("%-44s %8.2f  (at most %g)%s\n", what, value, limit, value <= limit ? "" : "  MISSED");
    return value <= limit;
}

static bool check_growth(const char *what, const char *program, const char *command, const char *id)
{
    Cost year = measure(30, (const char *[]){program, command, "--db", "year.db", id, nullptr});
    Cost tenth = measure(30, (const char *[]){program, command, "--db", "tenth.db", id, nullptr});
    printf("%s: %.1f ms and %.1f ms\n", command, 1000 * year.seconds, 1000 * tenth.seconds);
    return check(what, year.seconds / tenth.seconds, 2);
}

int main(int argc, char **argv)
{
    g_autofree char *program = argc == 3 ? g_canonicalize_filename(argv[1], nullptr) : nullptr;
    if (argc < 2 || argc > 3 || g_mkdir_with_parents(argv[argc - 1], 0777) != 0 ||
        chdir(argv[argc - 1]) != 0) {
        fputs("usage: bench-history [DIFFKERN] FOLDER\n", stderr);
        return 2;
    }
    make_database("passing.db", NIGHTS / 10, 0);
    make_database("tenth.db", NIGHTS / 10, FINDINGS / 10);
    make_database("year.db", NIGHTS, FINDINGS);
    if (!program)
        return 0;
    Cost dump = measure(2, (const char *[]){"sqlite3", "year.db", ".dump", nullptr});
    Cost report =
        measure(2, (const char *[]){program, "report", "--db", "year.db", "-o", "site", nullptr});
    printf("year.db: %.0f MB; report: %.2f s; sqlite3 .dump: %.2f s\n", file_size("year.db") / 1e6,
           report.seconds, dump.seconds);
    unsigned passing_cells = NIGHTS / 10 * KERNELS * 4 * FRONTENDS;
    bool is_met = check("report / sqlite3 .dump", report.seconds / dump.seconds, 3);
    is_met &= check("report's memory, MB", report.megabytes, 300);
    is_met &= check("overview, MB", file_size("site/index.html") / 1e6, 2);
    is_met &= check_growth("list, a year / a tenth", program, "list", nullptr);
    is_met &= check_growth("show, a year / a tenth", program, "show", "90");
    is_met &= check("bytes for a passing cell", file_size("passing.db") / passing_cells, 200);
    return !is_met;
}
