/* `diffkern reduce`. */

#include "reports/json.h"
#include "tests/common/emulating_gpu.h"
#include "tests/common/kernels.h"
#include "tests/common/stand_ins.h"

#define ON_EMULATOR "--opt 3 --bounds off --on emu --ptxas none"
#define ON_GPU "--on gpu --ptxas driver"

TestSuite(reduce, .init = fixture_enter_scratch, .fini = fixture_leave_scratch);

static void bury(const char *bug)
{
    g_autofree char *script = fixture_source_path("tests/harness/data/bury.sh");
    g_auto(ProcessResult) result = {};
    cr_assert(process_run(&(ProcessSpec){.argv = (const char *[]){script, bug, "buried", nullptr}},
                          &result, nullptr));
    cr_assert(process_succeeded(&result), "%s", result.log);
}

static json_int_t number(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

/* Runs a kernel folder, which must give one mismatch with this blame. */
static void expect_mismatch(const char *arguments, const char *blame)
{
    g_auto(ProcessResult) result = fixture_diffkern(1, "run %s --json", arguments);
    g_autoptr(json_t) run = fixture_json(&result);
    kernels_only_finding(run, "mismatch", blame);
}

Test(reduce, finds_a_rotate_in_300_lines_of_source)
{
    kernels_require_frontends("llvm@14,llvm@19");
    bury("rot64_count");
    expect_mismatch("./buried --frontend llvm@14,llvm@19 " ON_EMULATOR, "frontend");
    g_auto(ProcessResult) result = fixture_diffkern(0, "reduce 1 -o small --reducer own --json");
    g_autoptr(json_t) json = fixture_json(&result);
    cr_assert_geq(number(json, "original_size"), 300);
    cr_assert_leq(number(json, "size"), 15);
    cr_assert(g_regex_match_simple("<< .*& 63.* >> .*& 63", kernels_text(json, "code"), 0, 0));
    expect_mismatch("./small --frontend llvm@14,llvm@19 " ON_EMULATOR, "frontend");
    g_auto(ProcessResult) fixed =
        fixture_diffkern(0, "run ./small --frontend llvm@19 " ON_EMULATOR);
}

Test(reduce, finds_three_instructions_in_800)
{
    kernels_require_frontends("llvm@19");
    emulating_gpu_use();
    bury("ptxas_max_negated");
    expect_mismatch("./buried --frontend llvm@19 --opt 3 --bounds off " ON_GPU, "assembler");
    g_auto(ProcessResult) result = fixture_diffkern(0, "reduce 1 -o small --json");
    g_autoptr(json_t) json = fixture_json(&result);
    g_autofree char *operations = json_dumps(json_object_get(json, "operations"), JSON_COMPACT);
    cr_assert_geq(number(json, "original_size"), 800);
    cr_assert_str_eq(operations, "[\"neg.s32\",\"max.s32\",\"max.s32\"]");
    g_auto(ProcessResult) shown = fixture_diffkern(0, "show 1");
    assert_contains(fixture_stdout(&shown), "Reduced from");
    expect_mismatch("./small " ON_GPU, "assembler");
}

static void find_small_ptx_bug(void)
{
    emulating_gpu_use();
    emulating_gpu_write_kernel();
    expect_mismatch("./abs " ON_GPU, "assembler");
}

/* Offers these files of "offers" to the reducer, and notes its answers in "answers". */
static ProcessResult offer(const char *names)
{
    g_setenv("NAMES", names, TRUE);
    stand_in_cvise(
        "#!/bin/sh\nfor name in $NAMES; do\n"
        "./check.sh \"$HERE/offers/$name\" && echo $name counts || echo $name is refused\n"
        "done >\"$HERE/answers\"\n");
    return fixture_diffkern(0, "reduce 1 -o small --reducer external --verbose");
}

static void expect_file(const char *path, const char *part)
{
    g_autofree char *text = nullptr;
    cr_assert(g_file_get_contents(path, &text, nullptr, nullptr), "no %s", path);
    assert_contains(text, part);
}

Test(reduce, refuses_ptx_with_a_race_or_an_uninitialised_register)
{
    find_small_ptx_bug();
    emulating_gpu_write_ptx("offers/uninitialised", "or.b32 %y, %y, 0x80000001;", "%own");
    emulating_gpu_write_ptx("offers/racy", "not.b32 %y, %t;", "%first");
    emulating_gpu_write_ptx("offers/right", "mov.b32 %y, %t;", "%own");
    emulating_gpu_write_ptx("offers/clean", "sub.s32 %y, -1, %t;", "%own");
    g_auto(ProcessResult) result = offer("uninitialised racy right clean");
    expect_file("answers",
                "uninitialised is refused\nracy is refused\nright is refused\nclean counts\n");
    assert_contains(result.log, "uninitialised");
    assert_contains(result.log, "gives race");
    expect_file("small/kernel.ptx", "sub.s32 %y, -1, %t;");
}

Test(reduce, refuses_ptx_that_takes_the_size_of_the_least_integer)
{
    find_small_ptx_bug();
    emulating_gpu_write_ptx("offers/overflowing", "abs.s32 %y, 0x80000000;\nor.b32 %y, %y, 5;",
                            "%own");
    emulating_gpu_write_ptx("offers/clean", "abs.s32 %y, 0x80000001;\nnot.b32 %y, 5;", "%own");
    g_auto(ProcessResult) result = offer("overflowing clean");
    expect_file("answers", "overflowing is refused\nclean counts\n");
    assert_contains(result.log, "PTX leaves the differing values open");
}

static void write_rotate(const char *path, const char *count, const char *rotate)
{
    g_autofree char *text =
        g_strdup_printf("extern \"C\" __global__ void k(const unsigned *in, unsigned *out) {\n"
                        "  unsigned long long x = in[0] | 1ull << 40;\n  unsigned n%s;\n"
                        "  out[threadIdx.x] = %s;\n}\n",
                        count, rotate);
    fixture_write(path, text);
}

Test(reduce, refuses_source_with_undefined_behaviour)
{
    kernels_require_frontends("llvm@14,llvm@19");
    expect_mismatch("rot64_count --frontend llvm@14,llvm@19 " ON_EMULATOR, "frontend");
    const char *rotate = "x << (n & 63) | x >> (-n & 63)";
    write_rotate("offers/uninitialised", "", rotate);
    write_rotate("offers/overflowing", " = (int)(in[1] & 0xffff | 1) + 0x7fffffff + in[64]",
                 rotate);
    write_rotate("offers/clean", " = in[64]", rotate);
    g_auto(ProcessResult) result = offer("uninitialised overflowing clean");
    expect_file("answers", "uninitialised is refused\noverflowing is refused\nclean counts\n");
    assert_contains(result.log, "traps on undefined behaviour");
}

Test(reduce, keeps_the_best_so_far_after_ctrl_c)
{
    find_small_ptx_bug();
    emulating_gpu_write_ptx("clean.ptx", "sub.s32 %y, -1, %t;", "%own");
    stand_in_cvise("#!/bin/sh\n./check.sh \"$HERE/clean.ptx\"\nkill -INT $PPID\nsleep 60\n");
    g_auto(ProcessResult) result = fixture_diffkern(3, "reduce 1 -o small --reducer external");
    assert_contains(fixture_stdout(&result), "best so far");
    expect_file("small/kernel.ptx", "sub.s32 %y, -1, %t;");
    expect_mismatch("./small " ON_GPU, "assembler");
}

static void use_ptxas_that_crashes_on(const char *opcode)
{
    g_setenv("OPCODE", opcode, TRUE);
    g_autofree char *body = fixture_source_path("tests/toolchains/data/ptxas.sh");
    g_setenv("BODY", body, TRUE);
    fixture_write("tools/bin/ptxas",
                  "#!/bin/sh\n[ \"$2\" = -O3 ] && grep -q $OPCODE && kill -SEGV $$\n"
                  "version=12.4.1 max_ptx=8.0\n. \"$BODY\"\n");
    g_setenv("DIFFKERN_TOOLCHAINS", "tools", TRUE);
    stand_in_setenv("STAND_IN_STARTS", "starts");
    stand_in_setenv("XDG_CACHE_HOME", "cache");
}

Test(reduce, a_crash_of_ptxas_leaves_a_kernel_that_run_takes)
{
    use_ptxas_that_crashes_on("bar.sync");
    emulating_gpu_write_kernel();
    emulating_gpu_write_ptx("abs/kernel.ptx", "bar.sync 0;\nmov.b32 %y, %t;", "%own");
    g_auto(ProcessResult) run = fixture_diffkern(1, "run abs --on emu");
    g_auto(ProcessResult) result = fixture_diffkern(0, "reduce 1 -o small");
    assert_lacks(fixture_stdout(&result), "max.s32");
    g_auto(ProcessResult) again = fixture_diffkern(1, "run ./small --on emu --json");
    g_autoptr(json_t) json = fixture_json(&again);
    kernels_only_finding(json, "compiler-crash", "assembler");
}

Test(reduce, keeps_what_the_host_copies_into_variables)
{
    emulating_gpu_write_kernel();
    emulating_gpu_write_ptx("abs/kernel.ptx", "ld.const.u32 %y, [table+4];", "%first");
    g_autofree char *ptx = nullptr;
    cr_assert(g_file_get_contents("abs/kernel.ptx", &ptx, nullptr, nullptr));
    g_autoptr(GString) text = g_string_new(ptx);
    g_string_replace(text, ".visible", ".const .u32 table[2];\n.visible", 1);
    fixture_write("abs/kernel.ptx", text->str);
    fixture_write(
        "abs/kernel.yaml",
        "source: kernel.ptx\nentry: k\nlaunch: {grid: 1, block: 1}\n"
        "args: [{name: in, type: u32, count: 1}, {name: out, type: u32, count: 1, role: out}]\n"
        "variables: [{name: table, type: i32, value: [1, -5]}]\n");
    use_ptxas_that_crashes_on("max.s32");
    g_auto(ProcessResult) run = fixture_diffkern(1, "run abs --on emu");
    g_auto(ProcessResult) result = offer("");
    expect_file("small/kernel.yaml", "{name: table, type: i32, count: 2");
    g_auto(ProcessResult) again = fixture_diffkern(1, "run ./small --on emu --json");
    g_autoptr(json_t) json = fixture_json(&again);
    kernels_only_finding(json, "compiler-crash", "assembler");
}

Test(reduce, shrinks_ir)
{
    kernels_require_frontends("llvm@19,llvm@22");
    expect_mismatch("bfe_signed --frontend llvm@19,llvm@22 " ON_EMULATOR, "frontend");
    g_auto(ProcessResult) result = fixture_diffkern(0, "reduce 1 -o small --json");
    g_autoptr(json_t) json = fixture_json(&result);
    cr_assert_lt(number(json, "size"), number(json, "original_size"));
    assert_contains(kernels_text(json, "code"), "ashr");
    expect_mismatch("./small --frontend llvm@19,llvm@22 " ON_EMULATOR, "frontend");
}

Test(reduce, says_why_it_cannot)
{
    find_small_ptx_bug();
    g_auto(ProcessResult) unknown = fixture_diffkern(2, "reduce 9 -o small");
    assert_contains(unknown.log, "9");
    fixture_write("mine/notes.txt", "mine\n");
    g_auto(ProcessResult) taken = fixture_diffkern(2, "reduce 1 -o mine");
    assert_contains(taken.log, "notes.txt");
    g_setenv("STAND_IN_FIXED", "1", TRUE);
    g_auto(ProcessResult) gone = fixture_diffkern(2, "reduce 1 -o small");
    assert_contains(gone.log, "no longer reproduces");
    g_setenv("STAND_IN_INIT", "100", TRUE);
    g_auto(ProcessResult) no_gpu = fixture_diffkern(2, "reduce 1 -o small");
    assert_contains(no_gpu.log, "needs a GPU");
    cr_assert_not(g_file_test("small", G_FILE_TEST_EXISTS));
}
