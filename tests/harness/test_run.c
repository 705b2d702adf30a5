/* `diffkern run`, end to end, with real compilers and the emulator. */
#include <signal.h>
#include <sys/wait.h>

#include "reports/json.h"
#include "reports/store.h"
#include "tests/common/kernels.h"

#define QUICK "--on emu --bounds off --ptxas none --json"
#define TWO_FAMILIES "--frontend llvm@19,nvrtc"

TestSuite(run, .init = fixture_enter_scratch, .fini = fixture_leave_scratch);

static json_t *run_body(const char *body, int status, const char *flags)
{
    kernels_require_frontends("llvm@19,nvrtc");
    kernels_write("mine", body);
    g_auto(ProcessResult) result = fixture_diffkern(status, "run mine " QUICK " %s", flags);
    return fixture_json(&result);
}

Test(run, a_right_kernel_passes_and_says_what_was_not_run)
{
    kernels_require_frontends("llvm@19");
    kernels_write("mine", "out[t] = in[t] + 1;");
    g_auto(ProcessResult) result = fixture_diffkern(0, "run mine --frontend llvm@19 --on emu");
    assert_contains(fixture_stdout(&result), "built but not run");
    assert_lacks(fixture_stdout(&result), "\033");
}

Test(run, a_pass_that_compared_no_number_says_so)
{
    static const struct {
        const char *body;
        int status;
        const char *caveat;
    } cases[] = {
        {"if (x[0] > 5) y[0] = 1;", 3, "No output was written"},
        {"y[1] = sqrtf(x[0] - 5);", 0, "Every result is NaN"},
        {"y[0] = sqrtf(x[0] - 5); y[1] = x[0];", 0, nullptr},
    };
    kernels_require_frontends("llvm@19");
    fixture_write("k.yaml", "{source: k.cu, entry: k, launch: {grid: 1, block: 1}, args: [\n"
                            " {name: x, type: f32, count: 1},\n"
                            " {name: y, type: f32, count: 3, role: out}]}\n");
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *source =
            g_strdup_printf("__global__ void k(const float *x, float *y) { %s }", cases[i].body);
        fixture_write("k.cu", source);
        g_auto(ProcessResult) result =
            fixture_diffkern(cases[i].status, "run k.yaml --frontend llvm@19 --on emu");
        if (cases[i].caveat)
            assert_contains(fixture_stdout(&result), cases[i].caveat);
        else
            assert_lacks(fixture_stdout(&result), "so check the");
    }
}

Test(run, a_warm_run_starts_no_compiler)
{
    g_autoptr(json_t) cold = run_body("out[t] = in[t] + 1;", 0, TWO_FAMILIES);
    g_setenv("DIFFKERN_TRACE", "trace", TRUE);
    g_autoptr(json_t) warm = run_body("out[t] = in[t] + 1;", 0, TWO_FAMILIES);
    g_autofree char *trace = nullptr;
    g_file_get_contents("trace", &trace, nullptr, nullptr);
    cr_assert_str_eq(trace ?: "", "");
}

Test(run, a_kernels_own_faults_are_never_a_compilers)
{
    static const char *const cases[][2] = {
        {"__shared__ unsigned s[32]; s[t ^ 1] = in[t ^ 1]; out[t] = s[t] + 1;", "race"},
        {"out[t] = in[t] + 1 + (in[t + 1] & 0) + (in[32] == 12345);", "fault"},
        {"int x = (int)(in[t] | 0x7fffff00u) & 0x7fffffff; out[t] = in[t] + (x + 256 < x);",
         "fault"},
        {"auto is_null = [](const unsigned &r) { return &r == nullptr; };"
         " const unsigned *p = in[t] == 1 ? in : nullptr; out[t] = in[t] + is_null(*p);",
         "fault"},
        {"out[t] = in[t] + 2;", "mismatch"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        /* One optimised cell is asked for; the controls must supply the rest. */
        g_autoptr(json_t) run = run_body(cases[i][0], 1, "--frontend llvm@19 --opt 3");
        kernels_only_finding(run, cases[i][1], "kernel");
    }
}

Test(run, broken_aliasing_rules_accuse_nobody)
{
    g_autoptr(json_t) run = run_body("float *f = (float *)(out + (t ^ (in[0] == 1))); out[t] = 0; "
                                     "*f = __uint_as_float(1); out[t] += in[t];",
                                     1, "--frontend llvm@19");
    assert_contains(kernels_text(kernels_only_finding(run, "mismatch", "unknown"), "evidence"),
                    "aliasing");
}

Test(run, what_the_source_leaves_to_the_optimiser_accuses_nobody)
{
    static const char *const cases[][2] = {
        {"unsigned *p; { unsigned a[4]; for (int k = 0; k < 4; k++) a[k] = in[t] + 1;"
         " p = a + (in[0] & 3); } { unsigned b[4]; for (int k = 0; k < 4; k++) b[k] = in[k];"
         " out[t] = b[in[1] & 3] == 12345; } out[t] += *p;",
         "outlives its variable"},
        {"out[t] = 0; unsigned a = __ldg(out + t); out[t] = 1; unsigned b = __ldg(out + t);"
         " out[t] = in[t] + b - a;",
         "ld.global.nc"},
        {"unsigned v; if (in[t] & 1) v = __activemask(); else v = __activemask();"
         " out[t] = in[t] + (v != ~0u);",
         "which lanes"},
        {"unsigned three = 3; out[t] = in[t] + !__builtin_constant_p(three);", "opt level"},
    };
    kernels_require_frontends("llvm@14,llvm@22");
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(json_t) run = run_body(cases[i][0], 1, "--frontend llvm@14,llvm@22");
        assert_contains(kernels_text(kernels_only_finding(run, "mismatch", "unknown"), "evidence"),
                        cases[i][1]);
    }
}

Test(run, a_reference_that_crashes_is_reported_as_that)
{
    kernels_write_ptx("inc");
    fixture_write("inc/ref.c",
                  "void reference(const unsigned *in, unsigned *out) { __builtin_trap(); }");
    g_auto(ProcessResult) result = fixture_diffkern(1, "run inc --on emu --json");
    g_autoptr(json_t) run = fixture_json(&result);
    assert_contains(kernels_text(kernels_only_finding(run, "fault", "kernel"), "summary"),
                    "reference");
}

Test(run, the_known_front_end_bugs_get_their_verdicts)
{
    static const char *const cases[][2] = {
        {"rot64_count", "mismatch"},       {"barrier_shared_scalar", "race"},
        {"mul_rn_fused", "mismatch"},      {"v16i8_misaligned", "fault"},
        {"aggr_copy_overlap", "mismatch"}, {"i128_div", "compiler-crash"},
        {"cas16_crash", "compiler-crash"},
    };
    kernels_require_frontends("llvm@14,llvm@19");
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_auto(ProcessResult) result =
            fixture_diffkern(1, "run %s --frontend llvm@14,llvm@19 " QUICK, cases[i][0]);
        g_autoptr(json_t) run = fixture_json(&result);
        kernels_only_finding(run, cases[i][1], "frontend");
    }
}

Test(run, the_known_ir_bugs_need_a_release_that_is_right)
{
    kernels_require_frontends("llvm@14,llvm@22");
    g_auto(ProcessResult) result =
        fixture_diffkern(1, "run bfe_signed sitofp_i1 --frontend llvm@14 " QUICK);
    g_autoptr(json_t) run = fixture_json(&result);
    cr_assert_eq(kernels_count(run, "findings", "blame", "frontend"), 2);
}

/* Their expected outputs come from the manual, so this checks the cases and the emulator. */
Test(run, each_known_ptx_case_has_a_report_and_is_right_in_the_emulator)
{
    g_autofree char *known = fixture_source_path("kernels/known");
    g_autoptr(GDir) folders = g_dir_open(known, 0, nullptr);
    g_autoptr(GString) names = g_string_new("");
    unsigned count = 0;
    for (const char *name; (name = g_dir_read_name(folders));) {
        g_autofree char *ptx = g_build_filename(known, name, "kernel.ptx", nullptr);
        g_autofree char *report = g_build_filename(known, name, "report.md", nullptr);
        if (!g_file_test(ptx, G_FILE_TEST_EXISTS))
            continue;
        cr_assert(g_file_test(report, G_FILE_TEST_EXISTS), "%s has no report", name);
        g_string_append_printf(names, " %s", name);
        count++;
    }
    g_auto(ProcessResult) result = fixture_diffkern(0, "run%s " QUICK, names->str);
    g_autoptr(json_t) run = fixture_json(&result);
    cr_assert_gt(count, 0);
    cr_assert_eq(kernels_count(run, "cells", "verdict", "pass"), count);
}

Test(run, a_findings_command_reruns_it_and_show_has_the_lost_mask)
{
    kernels_require_frontends("llvm@14,llvm@19");
    g_auto(ProcessResult) first =
        fixture_diffkern(1, "run rot64_count --frontend llvm@14,llvm@19 " QUICK);
    g_autoptr(json_t) run = fixture_json(&first);
    const char *rerun = kernels_text(kernels_only_finding(run, "mismatch", "frontend"), "rerun");
    g_auto(ProcessResult) again = fixture_diffkern(1, "%s --json", rerun + strlen("diffkern "));
    g_autoptr(json_t) rerun_result = fixture_json(&again);
    cr_assert_eq(json_array_size(json_object_get(rerun_result, "cells")), 1);
    g_auto(ProcessResult) shown = fixture_diffkern(0, "show 1");
    assert_contains(fixture_stdout(&shown), "63;");
}

Test(run, source_that_nothing_compiles_is_an_error)
{
    kernels_require_frontends("llvm@19");
    kernels_write("mine", "out[t] = undeclared;");
    g_auto(ProcessResult) result = fixture_diffkern(2, "run mine --frontend llvm@19 " QUICK);
    assert_contains(result.log, "undeclared");
}

Test(run, a_run_that_checks_nothing_is_not_green)
{
    kernels_write_ptx("inc");
    fixture_write("inc/kernel.yaml", "name: inc\nsource: kernel.ptx\nentry: k\n"
                                     "launch: {grid: 1, block: 32}\nargs:\n"
                                     "  - {name: in, type: u32, count: 32, fill: random}\n"
                                     "  - {name: out, type: u32, count: 32, role: out}\n");
    g_auto(ProcessResult) result = fixture_diffkern(3, "run inc --on emu");
    assert_contains(fixture_stdout(&result), "one build alone checks nothing");
}

Test(run, mistakes_name_the_nearest_valid_word)
{
    static const char *const cases[][2] = {
        {"run latice_plaq", "lattice_plaq"},
        {"run lattice_plaq --frontnd llvm", "--frontend"},
        {"run lattice_plaq --fp stirct", "strict"},
        {"run lattice_plaq --frontend llvm@3", "llvm@3"},
        {"run lattice_plaq --shard 5/4", "I from 1 to N"},
        {"run lattice_plaq --seeds 0", "--seeds"},
        {"rnu", "'run'"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_auto(ProcessResult) result = fixture_diffkern(2, "%s", cases[i][0]);
        assert_contains(result.log, cases[i][1]);
    }
    cr_assert_not(g_file_test("diffkern.db", G_FILE_TEST_EXISTS));
}

Test(run, every_command_has_help_with_an_example)
{
    g_auto(ProcessResult) usage = fixture_diffkern(0, "--help");
    g_auto(GStrv) lines = g_strsplit(strstr(fixture_stdout(&usage), "Commands:\n"), "\n", 0);
    for (char **line = lines + 1; **line; line++) {
        g_autofree char *name = g_strndup(*line + 2, strcspn(*line + 2, " "));
        g_auto(ProcessResult) help = fixture_diffkern(0, "%s --help", name);
        assert_contains(fixture_stdout(&help), "Example:\n  diffkern ");
    }
}

Test(run, a_dry_run_lists_cells_and_why_any_is_left_out)
{
    kernels_require_frontends("llvm,nvrtc");
    g_auto(ProcessResult) result = fixture_diffkern(0, "run cas16_crash --on emu --dry-run");
    assert_contains(fixture_stdout(&result), "left out: cas16_crash --frontend nvrtc");
    cr_assert_not(g_file_test("diffkern.db", G_FILE_TEST_EXISTS));
}

/* At its tenth call, it leaves its process ID in a file and waits. */
static const char waiting_reference[] =
    "#include <stdio.h>\n#include <unistd.h>\n#include <stdlib.h>\n"
    "void reference(const unsigned *in, unsigned *out) {\n"
    "  for (int t = 0; t < 32; t++) out[t] = in[t] + 1;\n"
    "  if (!getenv(\"WAIT_IN\") || chdir(getenv(\"WAIT_IN\"))) return;\n"
    "  FILE *calls = fopen(\"calls\", \"a\"); fputc('.', calls);\n"
    "  long count = ftell(calls); fclose(calls);\n"
    "  if (count < 10) return;\n"
    "  FILE *f = fopen(\"pid.tmp\", \"w\"); fprintf(f, \"%d\", getpid()); fclose(f);\n"
    "  rename(\"pid.tmp\", \"pid\"); sleep(100);\n}\n";

Test(run, ctrl_c_keeps_what_finished_and_resume_goes_on)
{
    kernels_write_ptx("inc");
    fixture_write("inc/ref.c", waiting_reference);
    g_autofree char *here = g_get_current_dir();
    g_autofree char *wait_in = g_strconcat("WAIT_IN=", here, nullptr);
    const char *argv[] = {g_getenv("DIFFKERN_PROGRAM"),
                          "run",
                          "inc",
                          "--on",
                          "emu",
                          "--seeds",
                          "40",
                          "-j",
                          "1",
                          "--json",
                          nullptr};
    Child child;
    cr_assert(child_start(
        &child, &(ProcessSpec){.argv = argv, .environment = (const char *[]){wait_in, nullptr}}, -1,
        nullptr));
    g_autofree char *pid = nullptr;
    for (int tries = 0; !g_file_get_contents("pid", &pid, nullptr, nullptr); tries++) {
        cr_assert_lt(tries, 6000);
        g_usleep(10000);
    }
    kill(child.pid, SIGINT);
    waitid(P_PID, child.pid, &(siginfo_t){}, WEXITED | WNOWAIT);
    g_auto(ProcessResult) stopped = {};
    child_finish(&child, PROCESS_EXITED, &stopped);
    cr_assert_eq(stopped.code, 3, "%s", stopped.log);
    cr_assert_neq(kill((pid_t)g_ascii_strtoll(pid, nullptr, 10), 0), 0, "the reference still runs");
    g_autoptr(json_t) partial = fixture_json(&stopped);
    size_t passed = kernels_count(partial, "cells", "verdict", "pass");
    cr_assert(passed > 0 && passed + kernels_count(partial, "cells", "verdict", "not-run") == 40,
              "%s", fixture_stdout(&stopped));

    g_auto(ProcessResult) resumed =
        fixture_diffkern(0, "run inc --on emu --seeds 40 --resume --json");
    g_autofree char *start = g_strdup_printf("%zu of 40 cells done", passed);
    assert_contains(resumed.log, start);
    g_autoptr(json_t) whole = fixture_json(&resumed);
    cr_assert(json_equal(json_object_get(whole, "run"), json_object_get(partial, "run")));
    cr_assert_eq(kernels_count(whole, "cells", "verdict", "pass"), 40);
}

Test(run, an_overflow_marks_only_the_builds_that_meet_it)
{
    kernels_require_frontends("llvm@19");
    kernels_write("k", "int unused; asm(\"abs.s32 %0, %1;\" : \"=r\"(unused) : \"r\"(1u << 31));"
                       "out[t] = in[t] + 1;");
    g_auto(ProcessResult) result = fixture_diffkern(0, "run ./k --frontend llvm@19 " QUICK);
    g_autoptr(Store) store = store_open("diffkern.db", STORE_READ, nullptr);
    g_autoptr(RunRecord) run = store_load_run(store, 1, nullptr);
    cr_assert_eq(run->cells->len, 2);
    for (guint i = 0; i < run->cells->len; i++) {
        const CellRecord *cell = run->cells->pdata[i];
        cr_expect_eq(!!(cell->flags & CELL_OVERFLOWED), axes_is(&cell->axes, AXIS_OPT, "0"));
    }
}
