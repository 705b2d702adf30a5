/* Alignment, erasing, and diffs of real compiler output. */
#include "reports/diff/align.h"
#include "reports/diff/diff.h"
#include "support/rng.h"
#include "tests/common/fixture.h"
#include "tests/common/sample_run.h"

TestSuite(diff);

static int longest_common(const uint64_t *a, int n, const uint64_t *b, int m)
{
    g_autofree int *row = g_new0(int, m + 1);
    for (int i = 0; i < n; i++) {
        for (int j = 0, diagonal = 0; j < m; j++) {
            int above = row[j + 1];
            row[j + 1] = a[i] == b[j] ? diagonal + 1 : MAX(above, row[j]);
            diagonal = above;
        }
    }
    return row[m];
}

/* Checks that the script turns one into the other, and returns how many it keeps. */
static int check_alignment(const uint64_t *a, int n, const uint64_t *b, int m)
{
    g_autofree char *script = align_sequences(a, n, b, m);
    int x = 0, y = 0, kept = 0;
    bool is_valid = !strstr(script, "+-");
    for (const char *step = script; *step; step++) {
        is_valid &= *step != '=' || a[x] == b[y];
        kept += *step == '=';
        x += *step != '+';
        y += *step != '-';
    }
    cr_assert(is_valid && x == n && y == m);
    return kept;
}

static uint64_t *random_sequence(Rng *rng, int length, uint64_t letters)
{
    uint64_t *items = g_new(uint64_t, length + 1);
    for (int i = 0; i < length; i++)
        items[i] = rng_below(rng, letters);
    return items;
}

Test(diff, finds_a_shortest_script)
{
    Rng rng = rng_new(1, "align");
    for (int trial = 0; trial < 3000; trial++) {
        int n = (int)rng_below(&rng, 40), m = (int)rng_below(&rng, trial % 2 ? 40 : 4);
        g_autofree uint64_t *a = random_sequence(&rng, n, 2 + trial % 7);
        g_autofree uint64_t *b = random_sequence(&rng, m, 2 + trial % 7);
        cr_assert_eq(check_alignment(a, n, b, m), longest_common(a, n, b, m));
        cr_assert_eq(check_alignment(b, m, a, n), longest_common(a, n, b, m));
    }
}

Test(diff, stays_valid_past_the_search_limit)
{
    Rng rng = rng_new(2, "align");
    g_autofree uint64_t *a = random_sequence(&rng, 9000, 50);
    g_autofree uint64_t *b = random_sequence(&rng, 7000, 50);
    cr_assert_gt(check_alignment(a, 9000, b, 7000), 1000);
    cr_assert_gt(check_alignment(a, 9000, b, 30), 0);
}

static char *diff_text(Dialect dialect, DiffView view, const char *before, const char *after)
{
    g_autoptr(GBytes) before_bytes = sample_bytes(before);
    g_autoptr(GBytes) after_bytes = sample_bytes(after);
    g_autoptr(Listing) a = listing_parse(before_bytes, dialect);
    g_autoptr(Listing) b = listing_parse(after_bytes, dialect);
    g_autoptr(Diff) diff = diff_new(a, b, view);
    g_autoptr(GBytes) text =
        sample_bytes("one\n#line 7 \"inc/util.h\"\n  x = y;\n#line 2 \"k.cu\"\ntwo");
    g_autoptr(SourceLines) lines = source_lines_new("/src/k.cu", text);
    Pen pen = pen_start(&(TextOptions){});
    diff_write(&pen, diff, &(DiffLayout){.sources = {lines, lines}});
    return pen_finish(&pen);
}

#define INPUTS "ld.u32 %r1, [%rd1];\nneg.s32 %r2, %r1;\n"

Test(diff, shows_only_what_matters)
{
    static const struct {
        Dialect dialect;
        DiffView view;
        const char *before, *after, *expected;
    } cases[] = {
        {DIALECT_PTX, VIEW_SHAPE,
         "// LLVM 11\n.reg .f32 %f<3>;\nLBB0_1: // a\n.loc 1 1 0\n\t@%p1 bra \tLBB0_1;\r\nLtmp3:\n",
         ".reg .f32 %r<9>;\n\n$L__BB0_7:\n@%p22 bra $L__BB0_7;\n$L__tmp0:", ""},
        {DIALECT_PTX, VIEW_SHAPE, "mov.u32 %r1, %tid.x;\nmov.u32 %r1, %envreg1;\n",
         "mov.u32 %r2, %tid.y;\nmov.u32 %r2, %envreg2;\n",
         "@@ -1 +1 @@\n- mov.u32 %r1, %tid.x;\n- mov.u32 %r1, %envreg1;\n"
         "+ mov.u32 %r2, %tid.y;\n+ mov.u32 %r2, %envreg2;\n"},
        {DIALECT_PTX, VIEW_EXACT, "sub.s32 %r3, %r1, %r2;", "sub.s32 %r3, %r2, %r1;",
         "@@ -1 +1 @@\n- sub.s32 %r3, %r1, %r2;\n+ sub.s32 %r3, %r2, %r1;\n"},
        {DIALECT_PTX, VIEW_SHAPE, INPUTS "sub.s32 %r3, %r1, %r2;", INPUTS "sub.s32 %r3, %r2, %r1;",
         "@@ -3 +3 @@\n- sub.s32 %r3, %r1, %r2;\n+ sub.s32 %r3, %r2, %r1;\n"},
        {DIALECT_PTX, VIEW_SHAPE, INPUTS "add.s32 %r3, %r1, %r2;", INPUTS "add.s32 %r3, %r2, %r1;",
         ""},
        {DIALECT_PTX, VIEW_SHAPE, INPUTS "not.b32 %r3, %r1;",
         INPUTS "mov.b32 %r4, %r1;\nnot.b32 %r3, %r4;", "@@ -3 +3 @@\n+ mov.b32 %r4, %r1;\n"},
        {DIALECT_IR, VIEW_SHAPE, "%1 = load i32\n%2 = and i32 %1, 63\n%3 = shl i32 1, %2\n",
         "%1 = load i32\n%2 = shl i32 1, %1\n",
         "@@ -2 +2 @@\n- %2 = and i32 %1, 63\n- %3 = shl i32 1, %2\n+ %2 = shl i32 1, %1\n"},
        {DIALECT_PTX, VIEW_SHAPE, "",
         ".loc 2 7 1\nexit;\n.loc 1 2 1\nret;\n.file 1 \"/a//k.cu\"\n.file 2 \"util.h\"\n",
         "@@ -0 +2 @@\n  // util.h:7: x = y;\n+ exit;\n  // k.cu:2: two\n+ ret;\n"},
        {DIALECT_PTX, VIEW_FLOW, "add.s32 %r1, %r1, 1;\nld.global.u32 %r1, [a];\nret;\n",
         "ld.volatile.shared.u32 %r1, [s];\nbar.sync 0;\nmul.lo.s32 %r1, %r1, 2;\nret;\n",
         "@@ -3 +1 @@\n+ ld.volatile.shared.u32 %r1, [s];\n+ bar.sync 0;\n"},
        {DIALECT_SASS, VIEW_SHAPE,
         ".align 128\n/*0010*/ @P0 BRA `(.L_x_1) ; /* 0x0a */\n /* 0x0b */\n/*0020*/ MOV R1, "
         "R2.reuse ;\n",
         "/*0100*/ @P3 BRA `(.L_x_9) ; /* 0x0c */\n/*0110*/ MOV R7, RZ ;\n/*0120*/ NOP;\n/*0130*/ "
         "MOV R5, R5 ;\n",
         "@@ -4 +2 @@\n- /*0020*/ MOV R1, R2.reuse ;\n+ /*0110*/ MOV R7, RZ ;\n"},
        {DIALECT_IR, VIEW_SHAPE, "5: ; preds = %1\n  %6 = add nsw i32 %a, 1, !dbg !9\n!9 = !{}\n",
         "for.body:\n  %inc = add i32 %i.0, 1, !dbg !12\n",
         "@@ -2 +2 @@\n- %6 = add nsw i32 %a, 1\n+ %inc = add i32 %i.0, 1\n"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *text =
            diff_text(cases[i].dialect, cases[i].view, cases[i].before, cases[i].after);
        cr_expect_str_eq(text, cases[i].expected, "case %zu gave:\n%s", i, text);
    }
}
