/* Discovery, probing and selection. */
#include <sys/stat.h>
#include <unistd.h>

#include "tests/common/stand_ins.h"
#include "toolchains/toolbox.h"

TestSuite(toolbox, .init = stand_ins_open, .fini = fixture_leave_scratch);

static Toolbox *discover(void)
{
    g_autoptr(GError) error = nullptr;
    Toolbox *toolbox = toolbox_discover(&error);
    assert_no_error(error);
    return toolbox;
}

/* Takes `tools`. */
static void assert_names(GPtrArray *tools, const char *expected)
{
    cr_assert_not_null(tools);
    g_autoptr(GString) names = g_string_new("");
    for (guint i = 0; i < tools->len; i++)
        g_string_append_printf(names, "%s%s", i ? " " : "", ((Tool *)tools->pdata[i])->name);
    g_ptr_array_unref(tools);
    cr_assert_str_eq(names->str, expected);
}

static void assert_rejected(const char *path, const char *reason)
{
    g_setenv("DIFFKERN_TOOLCHAINS", path, TRUE);
    g_autoptr(Toolbox) toolbox = discover();
    const GPtrArray *candidates = toolbox_survey(toolbox)->candidates;
    cr_assert(candidates->len == 1 && toolbox_tools(toolbox)->len == 0, "%s", path);
    assert_contains(((Candidate *)candidates->pdata[0])->rejection, reason);
}

Test(toolbox, releases_newer_than_diffkern_are_probed)
{
    stand_in_ptxas("tools/bin/ptxas", "27.1.5", "14.2");
    stand_in_clang("tools/bin/clang-99", "99.1.0");
    g_autoptr(Toolbox) toolbox = discover();
    const Tool *ptxas = toolbox_find(toolbox, "27.1.5");
    const Tool *llvm = toolbox_find(toolbox, "llvm@99.1.0");
    cr_assert(ptxas && ptxas->major == 27 && ptxas->minor == 1 && ptxas->max_ptx == 142);
    cr_assert(llvm && llvm->max_ptx == 112 && !llvm->library);
    g_autofree char *archs = g_strjoinv(" ", llvm->archs);
    cr_assert_str_eq(archs, "sm_60 sm_90 sm_200");
}

Test(toolbox, a_tool_is_probed_again_only_when_it_changes)
{
    stand_in_ptxas("tools/ptxas", "12.4.1", "8.4");
    fixture_write("tools/nvdisasm", "#!/bin/sh\necho >>starts\nexit 1\n");
    g_autoptr(Toolbox) first = discover();
    cr_assert_gt(stand_in_starts(), 0);
    g_autoptr(Toolbox) second = discover();
    cr_assert_eq(stand_in_starts(), 0);
    const Tool *cached = toolbox_find(second, "12.4.1");
    cr_assert(hash_equal(cached->hash, toolbox_find(first, "12.4.1")->hash));
    cr_assert(cached->max_ptx == 84 && g_strv_length(cached->archs) == 4 && !cached->library);

    stand_in_ptxas("tools/ptxas", "12.6.1", "8.5");
    g_autoptr(Toolbox) third = discover();
    assert_names(toolbox_select_kind(third, TOOL_PTXAS), "12.6.1");
}

Test(toolbox, a_damaged_cache_entry_is_ignored)
{
    stand_in_ptxas("tools/ptxas", "12.4.1", "8.4");
    expect_diffkern(0, "toolchain list", "ptxas@12.4.1");
    g_auto(GStrv) entries = places_glob("cache/diffkern/tools", "*");
    cr_assert(entries[0] && truncate(entries[0], 60) == 0);
    expect_diffkern(0, "toolchain list", "ptxas@12.4.1");
}

Test(toolbox, two_builds_of_one_version_stay_distinct_but_copies_do_not)
{
    stand_in_ptxas("tools/ptxas", "12.4.1", "8.4");
    stand_in_ptxas("tools/ptxas-copy", "12.4.1", "8.4");
    stand_in_ptxas("tools/ptxas-patched", "12.4.1", "8.5");
    g_autoptr(Toolbox) toolbox = discover();
    g_autoptr(GPtrArray) both = toolbox_select_ptxas(toolbox, "12.4", nullptr);
    cr_assert_eq(both->len, 2);
    const Tool *patched = both->pdata[1];
    cr_assert(g_str_has_prefix(patched->name, "12.4.1+") && patched->max_ptx == 85);
    assert_names(toolbox_select_ptxas(toolbox, "12.4.1", nullptr), "12.4.1");
    assert_names(toolbox_select_ptxas(toolbox, patched->name, nullptr), patched->name);
}

Test(toolbox, a_prefix_selects_whole_numbers_and_a_miss_names_the_nearest)
{
    stand_in_clang("tools/clang-14", "14.0.6");
    stand_in_clang("tools/clang-140", "140.0.0");
    stand_in_clang("tools/clang-19", "19.1.7");
    g_autoptr(Toolbox) toolbox = discover();
    assert_names(toolbox_select_frontends(toolbox, "LLVM@14", nullptr), "llvm@14.0.6");
    assert_names(toolbox_select_frontends(toolbox, nullptr, nullptr),
                 "llvm@14.0.6 llvm@19.1.7 llvm@140.0.0");
    g_autoptr(GError) error = nullptr;
    cr_assert_null(toolbox_select_frontends(toolbox, "llvm@15", &error));
    assert_contains(error->message, "llvm@14.0.6, llvm@19.1.7");
    assert_contains(error->message, "diffkern toolchain install llvm@15");
}

Test(toolbox, sdk_and_python_layouts_are_searched)
{
    stand_in_ptxas("tools/Linux_x86_64/24.5/cuda/12.4/bin/ptxas", "12.4.1", "8.4");
    stand_in_ptxas("tools/triton/backends/nvidia/bin/ptxas-blackwell", "12.9.1", "8.8");
    stand_in_ptxas("tools/nvidia/cuda_nvcc/bin/ptxas", "11.8.1", "7.8");
    g_autoptr(Toolbox) toolbox = discover();
    assert_names(toolbox_select_kind(toolbox, TOOL_PTXAS), "11.8.1 12.4.1 12.9.1");
}

Test(toolbox, the_environment_is_searched)
{
    static const char *const variables[] = {"CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX", "NVHPC_ROOT"};
    for (size_t i = 0; i < G_N_ELEMENTS(variables); i++)
        stand_in_setenv(variables[i], variables[i]);
    stand_in_setenv("PATH", "path");
    g_autofree char *listed = g_canonicalize_filename("listed\r\n", nullptr);
    fixture_write("home/.conda/environments.txt", listed);
    static const char *const files[] = {
        "CUDA_HOME/bin/ptxas",    "CUDA_PATH/lib64/libnvrtc.so.12", "path/clang-17",
        "CONDA_PREFIX/bin/clang", "NVHPC_ROOT/cuda/12.4/bin/ptxas", "listed/bin/nvdisasm",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++)
        fixture_write(files[i], "");
    g_unsetenv("DIFFKERN_TOOLCHAINS");
    g_autoptr(Survey) survey = survey_machine();
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++) {
        bool found = false;
        for (guint j = 0; j < survey->candidates->len; j++)
            found |= g_str_has_suffix(((Candidate *)survey->candidates->pdata[j])->path, files[i]);
        cr_assert(found, "%s", files[i]);
    }
}

Test(toolbox, clang_gets_the_newest_libdevice)
{
    stand_in_clang("tools/clang", "14.0.6");
    stand_in_toolkit("tools/cuda/12.4", 12040);
    stand_in_toolkit("tools/cuda/13.0", 13000);
    g_autoptr(Toolbox) toolbox = discover();
    const Tool *llvm = toolbox_find(toolbox, "llvm@14.0.6");
    assert_contains(llvm->libdevice, "cuda/13.0/nvvm");
    assert_contains(llvm->cuda_includes[0], "cuda/13.0/include");
    cr_assert(hash_equal(llvm->libdevice_hash, toolbox_find(toolbox, "cuda@13.0")->libdevice_hash));
}

Test(toolbox, each_broken_candidate_is_rejected_with_its_reason)
{
    stand_in_32_bit_library("narrow/libnvrtc.so.12");
    assert_rejected("narrow", "32-bit");
    fixture_write("cut/libnvrtc.so.12", "not a library");
    assert_rejected("cut", "damaged");
    stand_in_library("other/libnvrtc.so.12", "int anything;");
    assert_rejected("other", "no function nvrtcCreateProgram");
    stand_in_library("stubs/libnvrtc.so", "int anything;");
    assert_rejected("stubs", "a stub");
    stand_in_library("crash/libLLVM-17.so",
                     "__attribute__((constructor)) void start(void) { __builtin_trap(); }");
    assert_rejected("crash", "killed by SIGILL");
    stand_in_clang("old/clang", "9.0.1");
    assert_rejected("old", "the oldest that diffkern drives is 11");
    fixture_write("cpu/clang", "#!/bin/sh\necho clang version 17.0.1\n");
    assert_rejected("cpu", "without the NVPTX target");
    fixture_write("chatty/ptxas", "#!/bin/sh\necho hello\n");
    assert_rejected("chatty", "no version, but says 'hello'");
    cr_assert_eq(chmod("chatty/ptxas", 0644), 0);
    assert_rejected("chatty", "not executable");
    cr_assert_eq(symlink("nowhere", "tools/ptxas"), 0);
    assert_rejected("tools", "a link to nothing");
}

Test(toolbox, a_restriction_that_points_nowhere_is_an_error)
{
    g_setenv("DIFFKERN_TOOLCHAINS", "tools ", TRUE);
    expect_diffkern(2, "toolchain list", "$DIFFKERN_TOOLCHAINS names 'tools ', which does not");
}
