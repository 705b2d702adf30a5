/* Integer, bit, move, video and warp instructions, against results worked from the PTX manual. */
#include "reference/emulator/emulator.h"
#include "tests/common/fixture.h"

/* One warp runs `code`, and then lane 5 stores %r. %u, %hu and %pu are never written. */
typedef struct {
    const char *code;
    uint32_t expected;
} Case;

#define HIGH "mov.b64 {_, %r}, %d;"
#define FROM_HALF "cvt.u32.u16 %r, %h;"
#define FROM_P "selp.b32 %r, 1, 0, %p;"

static Outcome *run(const char *code)
{
    g_autofree char *text = g_strconcat(
        ".version 8.3\n.target sm_90\n.address_size 64\n"
        ".visible .entry k(.param .u64 out) {\n"
        ".reg .pred %p, %q, %pu; .reg .b8 %b<4>; .reg .b16 %h, %g, %hu;\n"
        ".reg .b32 %r, %s, %t, %u, %lane; .reg .b64 %d, %e; .reg .b128 %w;\n"
        ".shared .b32 cell;\n"
        "mov.u32 %lane, %laneid;\n",
        code,
        "\nld.param.u64 %d, [out]; setp.eq.u32 %p, %lane, 5; @%p st.global.u32 [%d], %r; ret; }\n",
        nullptr);
    g_autoptr(GError) error = nullptr;
    g_autoptr(EmuProgram) program = emu_program_new(text, strlen(text), "case.ptx", &error);
    assert_no_error(error);
    g_autoptr(Workload) workload = workload_new();
    uint32_t out =
        workload_add_buffer(workload, "out", VALUE_U32, ROLE_OUT, g_bytes_new("????", 4));
    Step *step = workload_add_step(workload, "k");
    step->block[0] = 32;
    step_add_buffer_arg(step, "out", out);
    return emu_run(program, workload, nullptr, &(EmuOptions){});
}

static void check_cases(const Case *cases, size_t count)
{
    static const char *const isas[] = {"baseline", "avx2", "avx512"};
    for (size_t isa = 0; isa < G_N_ELEMENTS(isas); isa++) {
        g_setenv("DIFFKERN_EMULATOR_ISA", isas[isa], true);
        for (const Case *test = cases; test < cases + count; test++) {
            g_autoptr(Outcome) outcome = run(test->code);
            cr_expect_eq(outcome->verdict, VERDICT_PASS, "%s: %s", test->code, outcome->detail);
            if (outcome->verdict != VERDICT_PASS)
                continue;
            uint32_t got = *(const uint32_t *)g_bytes_get_data(outcome->buffers->pdata[0], nullptr);
            cr_expect_eq(got, test->expected, "%s gave %#x on %s", test->code, got, isas[isa]);
        }
    }
}

#define CHECK(...)                                                                                 \
    static const Case cases[] = {__VA_ARGS__};                                                     \
    check_cases(cases, G_N_ELEMENTS(cases))

/* clang-format off */
Test(integers, arithmetic_wraps_or_saturates)
{
    CHECK({"add.u16 %h, 0xffff, 2;" FROM_HALF, 1},
          {"add.u16 %h, 0xffff, 2; setp.eq.u16 %p, %h, 1;" FROM_P, 1},
          {"add.sat.s32 %r, 0x7fffffff, 1;", 0x7fffffff},
          {"sub.sat.s32 %r, 0, 0x80000000;", 0x7fffffff},
          {"add.s16x2 %r, 0x0001ffff, 0x00010001;", 0x00020000},
          {"abs.s32 %r, 0x80000000;", 0x80000000},
          {"abs.s16 %h, -5;" FROM_HALF, 5},
          {"mul.hi.s32 %r, -2, 3;", 0xffffffff},
          {"mul.hi.u16 %h, 0xffff, 0xffff;" FROM_HALF, 0xfffe},
          {"mul.hi.u64 %d, -1, -1; cvt.u32.u64 %r, %d;", 0xfffffffe},
          {"mul.hi.s64 %d, -1, -1; cvt.u32.u64 %r, %d;", 0},
          {"mul.wide.s16 %r, -2, 3;", 0xfffffffa},
          {"mad.wide.s32 %d, %lane, -1, 4;" HIGH, 0xffffffff},
          {"mad.hi.sat.s32 %r, 0x40000000, 8, 0x7fffffff;", 0x7fffffff},
          {"mul24.lo.s32 %r, 0x1800000, 2;", 0xff000000},
          {"mul24.hi.u32 %r, 0xffffffff, 0xffffff;", 0xfffffe00},
          {"sad.s32 %r, -3, 4, 10;", 17},
          {"sad.u32 %r, -3, 4, 0;", 0xfffffff9},
          {"dp4a.s32.u32 %r, 0xff010203, 0xff010101, 1;", 0xffffff08},
          {"dp2a.hi.s32.s32 %r, 0xffff0002, 0xfe030000, 0;", 8},
          {"min.s32 %r, -1, 1;", 0xffffffff},
          {"max.relu.s32 %r, -1, -2;", 0},
          {"min.relu.s16x2 %r, 0xffff0003, 0x00050004;", 3},
          {"max.u16x2 %r, 0xffff0003, 0x00050004;", 0xffff0004});
}

Test(integers, division_truncates)
{
    CHECK({"div.s32 %r, -7, 2;", 0xfffffffd},
          {"rem.s32 %r, -7, 2;", 0xffffffff},
          {"rem.s32 %r, 7, -2;", 1},
          {"div.u32 %r, 0xffffffff, 1;", 0xffffffff},
          {"div.u32 %r, 0xfffffffe, 0xffffffff;", 0},
          {"div.s32 %r, 0x80000000, -1;", 0x80000000},
          {"div.s64 %d, 0x8000000000000000, -1;" HIGH, 0x80000000},
          {"rem.s16 %h, -7, 4;" FROM_HALF, 0xfffd});
}

Test(integers, carries_chain)
{
    CHECK({"add.cc.u32 %s, -1, 1; addc.cc.u32 %s, -1, 0; addc.u32 %r, 5, 0;", 6},
          {"sub.cc.u32 %s, 0, 1; subc.u32 %r, 5, 0;", 4},
          {"sub.cc.s64 %d, 1, 1; subc.u32 %r, 5, 0;", 5},
          {"mad.lo.cc.u32 %s, -1, -1, -1; madc.hi.u32 %r, -1, -1, 0;", 0xffffffff});
}

Test(integers, comparisons_combine)
{
    CHECK({"setp.lt.s16 %p, 0x8000, 1;" FROM_P, 1},
          {"setp.lo.u64 %p, -1, 1;" FROM_P, 0},
          {"setp.ge.s64 %q|%p, -1, 1;" FROM_P, 1},
          {"mov.pred %q, 1; setp.eq.xor.b32 %p, 3, 3, !%q;" FROM_P, 1},
          {"mov.pred %q, 0; set.ne.and.u32.s32 %r, 1, 2, %q;", 0},
          {"set.hs.f32.u32 %r, 2, 2;", 0x3f800000},
          {"slct.b32.f32 %r, 1, 2, 0f80000000;", 1},
          {"slct.b32.f32 %r, 1, 2, 0f80000001;", 2},
          {"slct.ftz.b32.f32 %r, 1, 2, 0f80000001;", 1},
          {"slct.b32.f32 %r, 1, 2, 0f7FC00000;", 2});
}

Test(integers, shifts_and_fields_clamp)
{
    CHECK({"shl.b32 %r, 1, 32;", 0},
          {"shr.s32 %r, -4, 100;", 0xffffffff},
          {"shr.s16 %h, 0x8000, 3;" FROM_HALF, 0xf000},
          {"shl.b16 %g, 0xffff, 8; shr.u16 %h, %g, 4;" FROM_HALF, 0x0ff0},
          {"shl.b64 %d, 1, 63;" HIGH, 0x80000000},
          {"shr.u64 %d, -1, 64;" HIGH, 0},
          {"shf.l.wrap.b32 %r, 0x80000000, 1, 33;", 3},
          {"shf.l.clamp.b32 %r, 7, 1, 33;", 7},
          {"shf.r.clamp.b32 %r, 7, 1, 0;", 7},
          {"bfe.s32 %r, 0xa0, 4, 4;", 0xfffffffa},
          {"bfe.s32 %r, 0x80000000, 40, 1;", 0xffffffff},
          {"bfe.s32 %r, -1, 3, 0;", 0},
          {"bfe.u32 %r, 0xf0000000, 28, 200;", 15},
          {"bfe.s64 %d, 0x8000000000000000, 60, 8;" HIGH, 0xffffffff},
          {"bfi.b32 %r, 0xff, 1, 28, 8;", 0xf0000001},
          {"bfi.b32 %r, 0xff, 1, 32, 8;", 1},
          {"szext.wrap.s32 %r, 0x80, 40;", 0xffffff80},
          {"szext.clamp.s32 %r, 0x80, 40;", 0x80},
          {"bmsk.clamp.b32 %r, 4, 40;", 0xfffffff0},
          {"bmsk.wrap.b32 %r, 33, 2;", 6});
}

Test(integers, bits_are_counted_and_moved)
{
    CHECK({"lop3.b32 %r, 0xf0, 0xcc, 0xaa, 0x1a;", 0x1a},
          {"mov.pred %q, 0; lop3.or.b32 _|%p, 1, 1, 1, 0x80, %q;" FROM_P, 1},
          {"cnot.b32 %r, 0;", 1},
          {"popc.b64 %r, -1;", 64},
          {"clz.b32 %r, 0;", 32},
          {"clz.b64 %r, 1;", 63},
          {"bfind.s32 %r, -1;", 0xffffffff},
          {"bfind.s32 %r, -5;", 2},
          {"bfind.shiftamt.u64 %r, 4;", 61},
          {"fns.b32 %r, 0xaaaaaaaa, 3, 1;", 3},
          {"fns.b32 %r, 0xaaaaaaaa, 2, -1;", 1},
          {"fns.b32 %r, 0xaaaaaaaa, 2, -2;", 0xffffffff},
          {"brev.b32 %r, 6;", 0x60000000},
          {"prmt.b32 %r, 0x33822211, 0x77665544, 0x740a;", 0x774411ff},
          {"prmt.b32.b4e %r, 0x33221100, 0x77665544, 5;", 0x66770011},
          {"prmt.b32.ecl %r, 0x33221100, 0x77665544, 2;", 0x33222222});
}

Test(integers, moves_pack_and_conversions_extend)
{
    CHECK({"mov.b32 {%b0, %b1, %b2, %b3}, 0x11223344; mov.b32 %r, {%b3, %b2, %b1, %b0};", 0x44332211},
          {"mov.b128 %w, {1, 2, 3, %lane}; mov.b128 {%e, %d}, %w;" HIGH, 5},
          {"mov.b32 %r, 1; mov.b32 %s, 2; mov.v2.b32 {%r, %s}, {%s, %r}; sub.u32 %r, %r, %s;", 1},
          {"cvt.s8.u32 %r, 0x180;", 0xffffff80},
          {"cvt.u16.s8 %r, 0x80;", 0xff80},
          {"cvt.u64.s16 %d, 0x8000;" HIGH, 0xffffffff},
          {"cvt.sat.u8.s32 %r, -3;", 0},
          {"cvt.sat.s32.u64 %r, -1;", 0x7fffffff},
          {"cvta.shared.u64 %d, cell; isspacep.shared %p, %d;" FROM_P, 1},
          {"cvta.shared.u64 %d, cell; isspacep.global %p, %d;" FROM_P, 0},
          {"cvta.shared.u64 %d, cell; cvta.to.shared.u64 %d, %d; mov.u64 %e, cell;"
           "setp.eq.u64 %p, %d, %e;" FROM_P, 1});
}

#define VIDEO "mov.b32 %s, 0x80ff0102; mov.b32 %t, 0x7f010305;"

Test(integers, video_operands_are_selected)
{
    CHECK({VIDEO "vadd4.u32.u32.u32.sat %r, %s, %t, %s;", 0xffff0407},
          {VIDEO "vabsdiff4.u32.u32.u32.add %r, %s, %t, %lane;", 1 + 254 + 2 + 3 + 5},
          {VIDEO "vsub2.s32.s32.s32.sat %r.h1, %s, %t, %t;", 0x80000305},
          {VIDEO "vmin4.u32.u32.u32 %r.b20, %s.b0123, %t.b7777, %lane;", 0x0001007f},
          {VIDEO "vset4.s32.s32.lt %r, %s, %t, %lane;", 0x01010101},
          {VIDEO "vadd.s32.s32.u32.sat %r.b1, %s.b2, %t.h0, %lane;", 0x7f05},
          {VIDEO "vsub.s32.s32.s32.max %r, %s.b0, %t.b0, %lane;", 5},
          {VIDEO "vshr.s32.s32.u32.clamp %r, %s.h1, %t.b0;", 0xfffffc07},
          {VIDEO "vmad.s32.u32.u32 %r, -%s.b0, %t.b0, %lane;", 0xfffffffb});
}

Test(integers, warps_exchange_values)
{
    CHECK({"shfl.sync.up.b32 %r, %lane, 2, 0, -1;", 3},
          {"shfl.sync.up.b32 %r, %lane, 2, 0x1c00, -1;", 5},
          {"shfl.sync.down.b32 %s|%p, %lane, 3, 0x181f, -1;" FROM_P, 0},
          {"mov.b32 %r, %lane; shfl.sync.bfly.b32 %r, %r, 1, 31, -1;", 4},
          {"shfl.sync.idx.b32 %r, %lane, 35, 0x1c1f, -1;", 7},
          {"mov.b32 %r, %lane; shfl.idx.b32 %r, %r, 9, 31;", 9},
          {"setp.lt.u32 %q, %lane, 3; vote.sync.ballot.b32 %r, !%q, -1;", 0xfffffff8},
          {"setp.lt.u32 %q, %lane, 16; selp.b32 %s, 0xffff, 0xffff0000, %q;"
           "vote.sync.uni.pred %p, %q, %s;" FROM_P, 1},
          {"shr.u32 %s, %lane, 2; match.any.sync.b32 %r, %s, -1;", 0xf0},
          {"match.all.sync.b32 %r|%p, %lane, -1;", 0},
          {"redux.sync.add.u32 %r, %lane, -1;", 496},
          {"neg.s32 %s, %lane; redux.sync.min.s32 %r, %s, -1;", 0xffffffe1},
          {"setp.gt.u32 %q, %lane, 2; @%q elect.sync %r|%p, 0xfffffff8;", 3},
          {"setp.lt.u32 %q, %lane, 8; @%q activemask.b32 %r;", 0xff});
}

Test(integers, undefined_bits_that_are_dropped_do_no_harm)
{
    CHECK({"mov.b32 %s, {7, %hu}; and.b32 %r, %s, 0xff;", 7},
          {"mov.b32 %s, {7, %hu}; mul.lo.u32 %s, %s, 3; cvt.u16.u32 %h, %s;" FROM_HALF, 21},
          {"mov.b64 %d, {%u, 9}; shr.u64 %d, %d, 32; cvt.u32.u64 %r, %d;", 9},
          {"prmt.b32 %r, %u, 6, 0x7654;", 6},
          {"mov.b32 %s, {7, %hu}; max.s16x2 %s, %s, 9; and.b32 %r, %s, 0xffff;", 9},
          {"mov.b32 %s, {%hu, 7}; add.s16x2 %s, %s, %s; shr.u32 %r, %s, 16;", 14},
          {"mov.b32 %s, {%hu, 0x3c00}; add.f16x2 %s, %s, %s; shr.u32 %r, %s, 16;", 0x4000},
          {"mov.b32 %s, {%hu, 0x3c00}; setp.eq.f16x2 %q|%p, %s, %s;" FROM_P, 1},
          {"cvt.rn.f16x2.f32 %s, %u, 0f3F800000; and.b32 %r, %s, 0xffff;", 0x3c00},
          {"bfi.b32 %s, 3, %u, 0, 8; bfe.u32 %r, %s, 0, 8;", 3},
          {"mov.pred %q, 1; or.pred %p, %pu, %q;" FROM_P, 1},
          {"div.u32 %s, 1, 0; mov.pred %p, 0; selp.b32 %r, %s, 4, %p;", 4},
          {"sub.u32 %s, %lane, 6; rem.s32 %r, 7, %s;", 0},
          {"setp.eq.u32 %q, %lane, 0; @%q mov.b32 %s, 8; shfl.sync.idx.b32 %r, %s, 0, 31, -1;", 8},
          {"mov.b32 %s, {7, %hu}; shfl.sync.idx.b32 %s, %s, 0, 31, -1; and.b32 %r, %s, 0xff;", 7},
          {"setp.lt.u32 %q, %lane, 8; @%q shfl.sync.down.b32 %r, %lane, 2, 31, 0xff;", 7},
          {"setp.eq.u32 %q, %lane, 0; or.pred %q, %q, %pu; vote.sync.any.pred %p, %q, -1;" FROM_P, 1},
          {"setp.eq.u32 %q, %lane, 0; or.pred %q, %q, %pu; vote.sync.ballot.b32 %s, %q, -1;"
           "and.b32 %r, %s, 1;", 1});
}
/* clang-format on */

Test(integers, lop3_with_a_boolean_operation_needs_its_second_destination)
{
    g_autoptr(Outcome) outcome = run("mov.pred %q, 0; lop3.or.b32 %r, 1, 1, 1, 0x80, %q;");
    cr_assert_eq(outcome->verdict, VERDICT_UNSUPPORTED);
}

Test(integers, unspecified_results_are_faults_when_stored)
{
    static const char *const cases[] = {
        "sub.u32 %s, %lane, 5; div.u32 %r, 1, %s;",
        "rem.s64 %d, 1, 0;" HIGH,
        "mov.b32 %s, {7, %hu}; max.s16x2 %s, %s, 9; shr.u32 %r, %s, 16;",
        "cvt.rn.f16x2.f32 %s, %u, 0f3F800000; shr.u32 %r, %s, 16;",
        "fns.b32 %r, 1, 32, 1;",
        "addc.u32 %r, 1, 1;",
        "shl.b32 %r, 1, %u;",
        "mov.b32 %s, {%hu, 7}; add.u32 %s, %s, 1; shr.u32 %r, %s, 16;",
        "ld.param.u64 %d, [out]; cvta.to.shared.u64 %d, %d; cvt.u32.u64 %r, %d;",
        "setp.lt.u32 %q, %lane, 8; @%q shfl.sync.down.b32 %r, %lane, 3, 31, 0xff;",
        "setp.eq.u32 %q, %lane, 5; @%q mov.b32 %s, 8; shfl.sync.idx.b32 %r, %s, 0, 31, -1;",
        "shfl.sync.idx.b32 %r, %lane, %u, 31, -1;",
        "setp.eq.u32 %q, %lane, 0; or.pred %q, %q, %pu; vote.sync.all.pred %p, %q, -1;" FROM_P,
        "setp.ne.u32 %q, %lane, 9; @%q mov.b32 %s, 8; redux.sync.max.u32 %r, %s, -1;",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(Outcome) outcome = run(cases[i]);
        cr_expect_eq(outcome->verdict, VERDICT_FAULT, "%s: %s", cases[i],
                     outcome->detail ?: "passed");
    }
}

Test(integers, a_wide_field_past_255_is_a_choice)
{
    for (int is_past = 0; is_past < 2; is_past++) {
        g_autoptr(Outcome) outcome =
            run(is_past ? "mov.u32 %s, 0x104; bfe.u64 %d, 0xabc, %s, 4; cvt.u32.u64 %r, %d;"
                        : "mov.u32 %s, 4; bfe.u64 %d, 0xabc, %s, 4; cvt.u32.u64 %r, %d;");
        const uint8_t *flags = g_bytes_get_data(outcome->flags->pdata[0], nullptr);
        cr_expect_eq(*flags & ELEMENT_CHOICE, is_past ? ELEMENT_CHOICE : 0);
    }
}

Test(integers, a_search_by_the_least_integer_is_a_choice)
{
    for (int is_least = 0; is_least < 2; is_least++) {
        g_autoptr(Outcome) outcome =
            run(is_least ? "fns.b32 %r, 5, 2, 0x80000000;" : "fns.b32 %r, 5, 2, 0x80000001;");
        const uint8_t *flags = g_bytes_get_data(outcome->flags->pdata[0], nullptr);
        cr_expect_eq(*flags & ELEMENT_CHOICE, is_least ? ELEMENT_CHOICE : 0);
    }
}

Test(integers, a_signed_result_that_does_not_fit_is_noted)
{
    static const Case cases[] = {
        {"abs.s16 %h, -32768;" FROM_HALF, true},
        {"abs.s16 %h, -32767;" FROM_HALF, false},
        {"shl.b32 %s, 1, %lane; abs.s32 %r, %s;", true},
        {"shl.b32 %s, 1, %lane; setp.lt.u32 %q, %lane, 31; @%q abs.s32 %r, %s;", false},
        {"abs.s64 %d, 0x8000000000000000;" HIGH, true},
        {"abs.s64 %d, -0x80000000;" HIGH, false},
        {"div.s32 %r, 0x80000000, -1;", true},
        {"div.s64 %d, 0x8000000000000000, -1;" HIGH, true},
        {"div.s32 %r, 0x80000001, -1;", false},
        {"div.u32 %r, 0x80000000, -1;", false},
        {"rem.s32 %r, 0x80000000, -1;", false},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(Outcome) outcome = run(cases[i].code);
        cr_expect_eq(outcome->verdict, VERDICT_PASS, "%s", cases[i].code);
        cr_expect_eq(outcome->overflowed, cases[i].expected, "%s", cases[i].code);
    }
}
