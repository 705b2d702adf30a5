/* Calls, the runtime, limits, and what the emulator lacks. The probes of harness/conform/script.c
 * compare the same features with a GPU; these are the endings and texts that a probe cannot see. */
#include "tests/common/fixture.h"
#include "tests/common/pattern.h"

#define HEADER ".version 8.3\n.target sm_90\n.address_size 64\n"
#define GLOBALS_LINE "k.ptx:4"
#define BODY_LINE "k.ptx:6"

/* A body has %i, its index in the grid, and spare registers. %r, at first 0, ends up in out[%i]. */
static EmuProgram *load(const char *globals, const char *body, GError **error)
{
    g_autofree char *text = g_strconcat(
        HEADER, globals,
        "\n.visible .entry k(.param .u64 out, .param .u64 g) {"
        ".reg .b32 %i, %r, %a; .reg .b64 %d, %e; .reg .pred %p; mov.u32 %a, %tid.x;"
        "mov.u32 %i, %ctaid.x; mad.lo.u32 %i, %i, 64, %a; mov.u32 %r, 0;\n",
        body, "\nld.param.u64 %d, [out]; mad.wide.u32 %d, %i, 4, %d; st.u32 [%d], %r; }\n",
        nullptr);
    return emu_program_new(text, strlen(text), "k.ptx", error);
}

static Outcome *run(const char *globals, const char *body)
{
    g_autoptr(GError) error = nullptr;
    g_autoptr(EmuProgram) program = load(globals, body, &error);
    assert_no_error(error);
    return pattern_run(program, "k", (EmuOptions){.threads = 2});
}

/* `words` are the parts that the report must have, separated by '|'. */
static void expect(Verdict verdict, const char *words, const char *globals, const char *body)
{
    g_autoptr(Outcome) outcome = run(globals, body);
    const char *detail = outcome->detail ?: "";
    cr_expect_eq(outcome->verdict, verdict, "%s\n%s: %s", body, verdict_names[outcome->verdict],
                 detail);
    g_auto(GStrv) parts = g_strsplit(words, "|", 0);
    for (char **part = parts; *part; part++)
        cr_expect_not_null(strstr(detail, *part), "%s\nno '%s' in: %s", body, *part, detail);
}

static void expect_results(int (*expected)(int), const char *globals, const char *body)
{
    g_autoptr(Outcome) outcome = run(globals, body);
    cr_assert_eq(outcome->verdict, VERDICT_PASS, "%s", outcome->detail);
    for (int i = 0; i < PATTERN_INTS; i++)
        cr_assert_eq(pattern_out(outcome, i), expected(i), "out[%d] is %d", i,
                     pattern_out(outcome, i));
}

static const char sum_to[] =
    ".func (.reg .b32 %sum) sum_to(.reg .b32 %n) { .reg .b32 %m; .reg .pred %p; mov.u32 %sum, 0;"
    "setp.eq.u32 %p, %n, 0; @%p ret; sub.u32 %m, %n, 1; call (%m), sum_to, (%m);"
    "add.u32 %sum, %m, %n; ret; }";

static int triangle(int i)
{
    return i * (i + 1) / 2;
}

Test(executor, each_lane_recurses_to_its_own_depth)
{
    expect_results(triangle, sum_to, "call (%r), sum_to, (%i);");
}

Test(executor, endless_recursion_and_a_huge_alloca_overflow_the_stack)
{
    expect(VERDICT_FAULT, "stack overflow|4096|" GLOBALS_LINE, sum_to, "call (%r), sum_to, (-1);");
    expect(VERDICT_FAULT, "stack overflow|512 KiB|" BODY_LINE, "", "alloca.u64 %d, 600000;");
    expect(VERDICT_UNSUPPORTED, "512 KiB", "", ".local .b8 big[600000];");
}

static int one_thousand(int)
{
    return 1000;
}

Test(executor, stackrestore_gives_back_what_alloca_took)
{
    expect_results(one_thousand, "",
                   "again: stacksave.u64 %e; alloca.u64 %d, 1024; st.local.u32 [%d+1020], %r;"
                   "ld.local.u32 %r, [%d+1020]; stackrestore.u64 %e; add.u32 %r, %r, 1;"
                   "setp.lt.u32 %p, %r, 1000; @%p bra again;");
    expect(VERDICT_FAULT, "stackrestore|" BODY_LINE, "", "mov.u64 %e, 8; stackrestore.u64 %e;");
}

#define PROTOTYPE "shape: .callprototype (.reg .b32 _) _ (.reg .b32 _);"
static const char two_functions[] =
    ".func (.reg .b32 %y) twice(.reg .b32 %x) { add.u32 %y, %x, %x; ret; }"
    ".func (.reg .b32 %y) negate(.reg .b32 %x) { neg.s32 %y, %x; ret; }"
    ".func idle() { ret; } .global .u64 table[2] = {twice, negate};";

static int twice_or_negated(int i)
{
    return i % 2 ? -i : 2 * i;
}

Test(executor, lanes_may_call_different_functions)
{
    expect_results(twice_or_negated, two_functions,
                   PROTOTYPE "and.b32 %a, %i, 1; mov.u64 %d, table; mad.wide.u32 %d, %a, 8, %d;"
                             "ld.global.u64 %d, [%d]; call (%r), %d, (%i), shape;");
}

Test(executor, a_bad_indirect_call_is_a_fault)
{
    expect(VERDICT_FAULT, "no function|" BODY_LINE, two_functions,
           PROTOTYPE "mov.u64 %d, 12345; call (%r), %d, (%i), shape;");
    expect(VERDICT_FAULT, "'idle'|prototype", two_functions,
           PROTOTYPE "mov.u64 %d, idle; call (%r), %d, (%i), shape;");
}

#define SWITCH(mask)                                                                               \
    "cases: .branchtargets zero, one, two; and.b32 %a, %i, " mask "; brx.idx %a, cases;"           \
    "zero: add.u32 %r, %r, 100; one: add.u32 %r, %r, 10; two: add.u32 %r, %r, 1;"

static int fallen_through(int i)
{
    return i & 2 ? 1 : 111;
}

Test(executor, brx_takes_each_lane_to_its_label_and_faults_past_the_list)
{
    expect_results(fallen_through, "", SWITCH("2"));
    expect(VERDICT_FAULT, "thread (3,0,0)|" BODY_LINE, "", SWITCH("3"));
}

/* A declaration of the global `name`, which holds `text`. */
static char *string_variable(const char *name, const char *text)
{
    GString *declaration = g_string_new(nullptr);
    g_string_printf(declaration, ".global .b8 %s[] = {", name);
    for (; *text; text++)
        g_string_append_printf(declaration, "%d, ", *text);
    return g_string_free(g_string_append(declaration, "0};"), false);
}

/* Thread 5 of each block prints. `stores` fills the local array `list`; %e points to "text". */
static Outcome *print(const char *format, const char *stores)
{
    g_autofree char *pattern = string_variable("format", format);
    g_autofree char *text = string_variable("text", "text");
    g_autofree char *globals =
        g_strconcat(".extern .func (.param .b32 n) vprintf(.param .b64 f, .param .b64 a);", pattern,
                    text, nullptr);
    g_autofree char *body =
        g_strconcat(".local .align 8 .b8 list[48]; cvta.global.u64 %e, text;", stores,
                    "cvta.global.u64 %d, format; cvta.local.u64 %e, list; setp.eq.u32 %p, %a, 5;"
                    "@%p call (%r), vprintf, (%d, %e);",
                    nullptr);
    return run(globals, body);
}

Test(executor, printf_formats_as_c_does_and_in_the_order_of_blocks)
{
    g_autoptr(Outcome) outcome =
        print("%3d|%.2f|%-5s|%llx|%c|%hd|%%\n",
              "st.local.u32 [list], %i; st.local.f64 [list+8], 2.5; st.local.u64 [list+16], %e;"
              "st.local.u64 [list+24], 0xabcdef0123; st.local.v2.u32 [list+32], {65, 65535};");
    cr_assert_eq(outcome->verdict, VERDICT_PASS, "%s", outcome->detail);
#define REST "|2.50|text |abcdef0123|A|-1|%\n"
    cr_assert_str_eq(outcome->printed, "  5" REST " 69" REST "133" REST "197" REST);
    cr_assert_eq(pattern_out(outcome, 5), 6);
}

Test(executor, printf_stays_within_the_kernels_memory)
{
    g_autoptr(Outcome) wild = print("%s", "st.local.u64 [list], 4096;");
    cr_assert_eq(wild->verdict, VERDICT_FAULT);
    g_autoptr(Outcome) unset = print("%d", "");
    cr_assert_eq(unset->verdict, VERDICT_FAULT);
    assert_contains(unset->detail, "uninitialised");
    g_autoptr(Outcome) counted = print("a%nb", "st.local.u64 [list], 4096;");
    cr_assert_eq(counted->verdict, VERDICT_PASS, "%s", counted->detail);
}

Test(executor, a_failed_assertion_or_a_trap_names_its_thread)
{
    g_autofree char *condition = string_variable("condition", "i != 70");
    g_autofree char *globals =
        g_strconcat(".extern .func __assertfail(.param .b64 a, .param .b64 b, .param .b32 c,"
                    ".param .b64 d, .param .b64 e);",
                    condition, nullptr);
    expect(VERDICT_FAULT, "'i != 70'|line 12|thread (6,0,0)|block (1,0,0)", globals,
           "cvta.global.u64 %d, condition; setp.eq.u32 %p, %i, 70;"
           "@%p call __assertfail, (%d, %d, 12, %d, 1);");
    expect(VERDICT_FAULT, "trap|thread (6,0,0)|" BODY_LINE, "",
           "setp.eq.u32 %p, %i, 70; @%p trap;");
}

Test(executor, wgmma_needs_a_warpgroup_and_its_exact_operands)
{
#define WGMMA "wgmma.mma_async.sync.aligned.m64n8k16.f16.f16.f16"
    static const char tile[] = ".shared .align 16 .b8 tile[256];";
    expect(VERDICT_FAULT, "128 threads|" BODY_LINE, tile,
           "mov.u64 %d, tile; " WGMMA " {%r, %a}, %d, %d, 0, 1, 1, 0, 0;");
    expect(VERDICT_UNSUPPORTED, WGMMA, tile, WGMMA " {%r}, %d, %d, 0, 1, 1, 0, 0;");
    expect(VERDICT_UNSUPPORTED, WGMMA, tile, WGMMA " {%r, %a}, {%r}, %d, 0, 1, 1, 0;");
    expect(VERDICT_UNSUPPORTED, WGMMA, tile, WGMMA " {%r, %a}, %d, %d, 0, 2, 1, 0, 0;");
    expect(VERDICT_UNSUPPORTED, WGMMA, tile, WGMMA ";");
}

Test(executor, what_it_lacks_is_named_with_its_line)
{
    expect(VERDICT_UNSUPPORTED, "cp.async.bulk.commit_group|" BODY_LINE, "",
           "cp.async.bulk.commit_group;");
    expect(VERDICT_UNSUPPORTED, "tex.1d.v4.s32.s32|" BODY_LINE, "",
           "mov.u64 %d, 0; tex.1d.v4.s32.s32 {%r, %a, %a, %a}, [%d, {%i}];");
    expect(VERDICT_UNSUPPORTED, "barrier.cluster.arrive|" BODY_LINE, "", "barrier.cluster.arrive;");
    expect(VERDICT_UNSUPPORTED, "%cluster_ctarank|" BODY_LINE, "", "mov.u32 %r, %cluster_ctarank;");
    expect(VERDICT_UNSUPPORTED, "add.novel.u32|" BODY_LINE, "", "add.novel.u32 %r, %i, 1;");
    expect(VERDICT_UNSUPPORTED, "'malloc'|" BODY_LINE,
           ".extern .func (.param .b64 p) malloc(.param .b64 n);", "call (%d), malloc, (8);");
}

Test(executor, what_it_lacks_stops_only_a_run_that_reaches_it)
{
    expect(VERDICT_PASS, "", ".visible .entry other() { cp.async.bulk.commit_group; }",
           "setp.gt.u32 %p, %i, 999; @%p barrier.cluster.arrive;");
}

Test(executor, a_malformed_operand_is_an_error_with_its_place)
{
    static const char *const cases[][2] = {
        {"add.u32 %r, %i;", "k.ptx:6:1: expected 3 operands for 'add.u32', found 2"},
        {"add.u32 %r, %i, %z;", "k.ptx:6:17: expected a declared name, found '%z'"},
        {"add.u64 %d, %i, 1;", "k.ptx:6:13: expected a register of 64 bits, found '%i'"},
        {"bra nowhere;", "k.ptx:6:5: expected a label, found 'nowhere'"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) error = nullptr;
        cr_assert_null(load("", cases[i][0], &error));
        assert_contains(error->message, cases[i][1]);
    }
}
