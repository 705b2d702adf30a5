/* History and diffs, from real runs. */
#include "reports/json.h"
#include "support/files.h"
#include "tests/common/fixture.h"
#include "toolchains/toolbox.h"

TestSuite(real_runs, .init = fixture_enter_scratch, .fini = fixture_leave_scratch);

static void require_frontend(const char *name)
{
    Toolbox *toolbox = toolbox_discover(nullptr);
    GPtrArray *tools = toolbox ? toolbox_select_frontends(toolbox, name, nullptr) : nullptr;
    bool is_found = tools != nullptr;
    g_clear_pointer(&tools, g_ptr_array_unref);
    g_clear_pointer(&toolbox, toolbox_free);
    if (!is_found)
        cr_skip_test("%s is missing", name);
}

/* The right value is 'A'. */
static void write_kernel(char value)
{
    g_autofree char *ptx = g_strdup_printf(".version 7.0\n.target sm_80\n.address_size 64\n"
                                           ".visible .entry k(.param .u64 out) {\n"
                                           ".reg .u64 %%rd<2>;\nld.param.u64 %%rd1, [out];\n"
                                           "st.u8 [%%rd1], %d;\nret;\n}\n",
                                           value);
    fixture_write("k/kernel.ptx", ptx);
    fixture_write("k/expected.bin", "A");
    fixture_write("k/kernel.yaml",
                  "name: k\nsource: kernel.ptx\nentry: k\nlaunch: {grid: 1, block: 1}\nargs:\n"
                  "  - {name: out, type: u8, count: 1, role: out, expect: expected.bin}\n");
}

static void assert_night(char value, int status, const char *list, const char *expected)
{
    write_kernel(value);
    g_auto(ProcessResult) run =
        fixture_diffkern(status, "run k --on emu --fail-on new --json --junit run.xml");
    g_autoptr(json_t) json = fixture_json(&run);
    const char *state = nullptr;
    cr_assert_eq(json_unpack(json, "{s[{ss}!]}", list, "state", &state), 0);
    cr_assert_str_eq(state, expected);
    g_autofree char *junit = files_read_text("run.xml", SIZE_MAX, nullptr);
    cr_assert_eq(strstr(junit, "<failure") != nullptr, status == 1);
}

Test(real_runs, ci_is_green_until_something_changes)
{
    assert_night('B', 1, "findings", "new");
    g_auto(ProcessResult) triage = fixture_diffkern(0, "triage 1 --note later");
    assert_night('B', 0, "findings", "known");
    g_auto(ProcessResult) strict = fixture_diffkern(1, "run k --on emu");
    assert_night('A', 0, "fixed", "fixed");
    assert_night('B', 1, "findings", "back-again");
}

Test(real_runs, the_lost_mask_is_visible)
{
    require_frontend("llvm@14");
    require_frontend("llvm@19");
    g_auto(ProcessResult) run =
        fixture_diffkern(1, "run rot64_count --frontend llvm@14,llvm@19 --opt 3 --bounds off --on "
                            "emu --ptxas none --json");
    g_auto(ProcessResult) show = fixture_diffkern(0, "show 1");
    const char *change = "^- and\\.b32 (%\\w+), %r\\d+, 63;\n- shl.*\\1;\n- sub.*\\1;\n"
                         "\\+ shl.* (%r\\d+);\n\\+ sub.* \\2;\n  shr";
    cr_assert(g_regex_match_simple(change, fixture_stdout(&show), G_REGEX_MULTILINE, 0), "%s",
              fixture_stdout(&show));
    assert_contains(fixture_stdout(&show), "// kernel.cu:5: unsigned long long r = x << (n & 63)");
    /* Two cells have no attachments, so their IR is built again. */
    g_autoptr(json_t) json = fixture_json(&run);
    int passing, failing;
    cr_assert_eq(json_unpack(json, "{s[{s{si}s{si}}]}", "findings", "passing", "id", &passing,
                             "failing", "id", &failing),
                 0);
    g_auto(ProcessResult) ir = fixture_diffkern(0, "diff %d %d --ir -U 1000", passing, failing);
    assert_contains(fixture_stdout(&ir), "@llvm.fshl.i64");
}

Test(real_runs, sass_has_source_lines)
{
    require_frontend("llvm@19");
    g_auto(ProcessResult) tools = fixture_diffkern(0, "toolchain list");
    if (!strstr(fixture_stdout(&tools), "nvdisasm@") || !strstr(fixture_stdout(&tools), "ptxas@"))
        cr_skip_test("ptxas or nvdisasm is missing");
    g_auto(ProcessResult) run = fixture_diffkern(
        0, "run rot64_count --frontend llvm@19 --opt 0,3 --bounds off --on emu --ptxas none");
    g_auto(ProcessResult) diff = fixture_diffkern(0, "diff 1 2 --sass");
    assert_contains(fixture_stdout(&diff), "// kernel.cu:5: unsigned long long r");
}

Test(real_runs, the_plaquette_changes_little_between_releases)
{
    require_frontend("llvm@11");
    require_frontend("llvm@12");
    g_auto(ProcessResult) run = fixture_diffkern(
        0,
        "run lattice_plaq --frontend llvm@11,llvm@12 --opt 3 --bounds off --on emu --ptxas none");
    g_auto(ProcessResult) diff = fixture_diffkern(0, "diff 1 2 --json");
    g_autoptr(json_t) json = fixture_json(&diff);
    int removed, added;
    cr_assert_eq(json_unpack(json, "{s[{sisi}]}", "diffs", "removed", &removed, "added", &added),
                 0);
    cr_assert(removed + added > 0 && removed + added <= 200, "%d and %d", removed, added);
}
