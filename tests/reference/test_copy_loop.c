/* LLVM's byte-copy loop, run eight turns at once, against the same loop run as written. */
#include "tests/common/fixture.h"
#include "tests/common/pattern.h"

static const char *const loops[] = {
    "again: ADD %from, %source, %i; ld.u8 %byte, [%from]; ADD %to, %target, %i;\n"
    "st.u8 [%to], %byte; ADD %i, %i, 1; setp.lt.u64 %p, %i, SIZE; @%p bra again;\n",
    "mov.b64 %carried, 0; again: mov.b64 %i, %carried; ADD %from, %source, %i;\n"
    "ld.b8 %byte, [%from]; ADD %to, %target, %i; st.b8 [%to], %byte; ADD %next, %i, 1;\n"
    "setp.lt.u64 %p, %next, SIZE; mov.b64 %carried, %next; @%p bra again;\n",
};

/* Thread 0 of each block numbers the words of its quarter of `g`. After `setup`, which may move
 * %source and %target from that quarter and the same one of `out`, it copies, and stores %i. */
static Outcome *copy(const char *loop, const char *add, const char *setup, int size)
{
    g_autoptr(GString) text = g_string_new(
        ".version 7.8\n.target sm_80\n.address_size 64\n"
        ".visible .entry k(.param .u64 out, .param .u64 g) {\n"
        ".reg .b64 %source, %target, %from, %to, %i, %next, %carried, %last, %x;\n"
        ".reg .b32 %t, %b; .reg .b16 %byte; .reg .pred %p; .shared .align 8 .b8 tile[64];\n"
        "mov.u32 %t, %tid.x; setp.ne.u32 %p, %t, 0; @%p ret; mov.u32 %b, %ctaid.x;\n"
        "ld.param.u64 %source, [g]; mad.wide.u32 %source, %b, 256, %source;\n"
        "ld.param.u64 %target, [out]; mad.wide.u32 %target, %b, 256, %target;\n"
        "add.u64 %last, %target, 248; mov.b64 %i, 0;\n");
    for (unsigned word = 0; word < 32; word++)
        g_string_append_printf(text, "st.u32 [%%source+%u], %u;", 4 * word,
                               0x04030201 + 0x04040404 * word);
    g_string_append_printf(text, "\n%s\n%sst.u64 [%%last], %%i; ret; }\n", setup, loop);
    g_autofree char *size_text = g_strdup_printf("%d", size);
    g_string_replace(text, "SIZE", size_text, 0);
    g_string_replace(text, "ADD", add, 0);
    g_autoptr(GError) error = nullptr;
    g_autoptr(EmuProgram) program = emu_program_new(text->str, text->len, "k.ptx", &error);
    assert_no_error(error);
    return pattern_run(program, "k", (EmuOptions){});
}

static void expect_as_written(Verdict verdict, const char *setup, int size)
{
    for (size_t i = 0; i < G_N_ELEMENTS(loops); i++) {
        g_autoptr(Outcome) fast = copy(loops[i], "add.s64", setup, size);
        g_autoptr(Outcome) plain = copy(loops[i], "add.u64", setup, size);
        cr_expect_eq(plain->verdict, verdict, "%s %d: %s", setup, size, plain->detail);
        cr_expect_eq(fast->verdict, verdict, "%s %d: %s", setup, size, fast->detail);
        if (verdict == VERDICT_PASS)
            cr_expect(pattern_same_outcome(fast, plain), "%s %d", setup, size);
    }
}

Test(copy_loop, any_size_alignment_and_overlap)
{
    static const char *const setups[] = {
        "",
        "add.u64 %source, %source, 3; add.u64 %target, %target, 11;",
        "add.u64 %source, %source, 4;",
        "add.u64 %target, %source, 8;",
        "add.u64 %target, %source, 1;",
        "mov.b64 %target, %source; add.u64 %source, %source, 16;",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(setups); i++) {
        for (const int *size = (const int[]){1, 7, 8, 9, 29, 96, 0}; *size; size++)
            expect_as_written(VERDICT_PASS, setups[i], *size);
    }
}

Test(copy_loop, keeps_every_check)
{
    const char *from_tile = "cvta.shared.u64 %source, tile; st.u32 [%source], 7;";
    expect_as_written(VERDICT_PASS, from_tile, 4);
    expect_as_written(VERDICT_FAULT, from_tile, 8);
    expect_as_written(VERDICT_PASS, "cvta.shared.u64 %target, tile;", 64);
    expect_as_written(VERDICT_FAULT, "cvta.shared.u64 %target, tile;", 72);
    expect_as_written(VERDICT_RACE, "st.u32 [%source+4], %b; ld.param.u64 %target, [out];", 16);
}

Test(copy_loop, takes_fewer_steps)
{
    const char *clocked = "mov.b64 %x, %clock64; mov.b64 %i, %x;";
    for (size_t i = 0; i < G_N_ELEMENTS(loops); i++) {
        g_autofree char *loop = g_strconcat(loops[i], clocked, nullptr);
        g_autoptr(Outcome) fast = copy(loop, "add.s64", "", 96);
        g_autoptr(Outcome) plain = copy(loop, "add.u64", "", 96);
        cr_expect_lt(2 * pattern_out(fast, 62), pattern_out(plain, 62));
    }
}
