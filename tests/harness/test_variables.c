/* `variables:`, from the manifest to the reference and the emulator. */
#include "tests/common/fixture.h"

TestSuite(variables, .init = fixture_enter_scratch, .fini = fixture_leave_scratch);

#define RIGHT "[{name: table, type: u32, count: 2}, {name: bias, type: u32, value: 7}]"

static void write_kernel(const char *variables, const char *declarations)
{
    fixture_write("k/kernel.ptx", ".version 7.0\n.target sm_80\n.address_size 64\n"
                                  ".const .u32 table[2];\n.global .u32 bias;\n"
                                  ".entry k(.param .u64 out) { .reg .u64 %a; .reg .u32 %r<2>;\n"
                                  "ld.const.u32 %r0, [table+4]; ld.global.u32 %r1, [bias];\n"
                                  "add.u32 %r0, %r0, %r1; ld.param.u64 %a, [out];\n"
                                  "st.u32 [%a], %r0; ret; }\n");
    g_autofree char *reference = g_strconcat(
        declarations, "void reference(unsigned *out) { *out = table[1] + 7 * (bias == 7); }",
        nullptr);
    fixture_write("k/ref.c", reference);
    g_autofree char *manifest =
        g_strconcat("source: kernel.ptx\nentry: k\nreference: ref.c\nlaunch: {grid: 1, block: 1}\n"
                    "args: [{name: out, type: u32, count: 1, role: out}]\nvariables: ",
                    variables, nullptr);
    fixture_write("k/kernel.yaml", manifest);
}

Test(variables, reach_the_kernel_and_the_reference)
{
    write_kernel("[{name: table, type: u32, value: [1, 5]}, {name: bias, type: u32, value: 7}]",
                 "static unsigned table[2], bias;");
    g_auto(ProcessResult) both = fixture_diffkern(0, "run k --on emu --ptxas none");
    /* Zeros on both sides would agree too, so state the answer. */
    fixture_write("k/ref.c",
                  "unsigned table[2], bias; void reference(unsigned *out) { *out = 12; }");
    g_auto(ProcessResult) stated = fixture_diffkern(0, "run k --on emu --ptxas none");
    write_kernel(RIGHT, "unsigned table[2], bias;");
    g_auto(ProcessResult) seeded = fixture_diffkern(0, "run k --on emu --ptxas none --seeds 2");
}

Test(variables, that_do_not_fit_are_refused)
{
    static const char *const cases[][3] = {
        {"[{name: tabel, type: u32, count: 2}]", "unsigned table[2], tabel[2], bias;",
         "did you mean 'table'"},
        {"[{name: table, type: u32, count: 3}]", "unsigned table[3], bias;",
         ":6: the variable table has 8 bytes"},
        {"[{name: table, type: pointer}]", "", ":6: a variable cannot hold a pointer"},
        {RIGHT, "unsigned table[3], bias;", "the manifest gives the variable table 8 bytes"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        write_kernel(cases[i][0], cases[i][1]);
        g_auto(ProcessResult) result = fixture_diffkern(2, "run k --on emu --ptxas none");
        assert_contains(result.log, cases[i][2]);
    }
}
