/* `diffkern toolchain`: installing, adding, removing and locking. */
#include "tests/common/stand_ins.h"
#include "toolchains/lock.h"

TestSuite(install, .init = stand_ins_open, .fini = fixture_leave_scratch);

/* Everything in the toolchain folder but its locks, hidden or not. */
static void assert_folders(const char *expected)
{
    g_autofree char *folder = places_installed_path(nullptr);
    g_auto(GStrv) hidden = places_glob(folder, ".[!.l]*");
    cr_assert_null(hidden[0], "%s was left", hidden[0]);
    g_auto(GStrv) paths = places_glob(folder, "*");
    g_autoptr(GString) names = g_string_new("");
    for (char **path = paths; *path; path++)
        g_string_append_printf(names, "%s%s", names->len ? " " : "", strrchr(*path, '/') + 1);
    cr_assert_str_eq(names->str, expected);
}

static void run_shell(const char *script)
{
    g_auto(ProcessResult) result = {};
    ProcessSpec spec = {.argv = (const char *[]){"sh", "-c", script, nullptr}, .timeout_ms = 60000};
    cr_assert(process_run(&spec, &result, nullptr) && process_succeeded(&result), "%s", result.log);
}

Test(install, the_newest_installable_match_is_chosen)
{
    expect_diffkern(0, "toolchain install PTXAS@12.4 ptxas", "cannot install ptxas@13.9.1");
    assert_folders("ptxas@12.4.131 ptxas@12.6.85");
    expect_diffkern(0, "toolchain list", "ptxas@12.6.85");
    g_setenv("STAND_IN_FAULT", "offline", TRUE);
    expect_diffkern(0, "toolchain install ptxas@12.4", "ptxas@12.4.131 is installed already");
}

Test(install, available_releases_are_listed_in_order)
{
    expect_diffkern(0, "toolchain list --available", "ptxas     12.0.76 12.4.99 12.4.131 12.6.85");
}

Test(install, a_bad_name_stops_it_before_any_download)
{
    expect_diffkern(2, "toolchain install ptxas@12.0 ptxas@12.5",
                    "no ptxas@12.5; the nearest are ptxas@12.4.99, ptxas@12.4.131, ptxas@12.6.85");
    expect_diffkern(2, "toolchain install ptaxs@12", "did you mean 'ptxas'");
    expect_diffkern(2, "toolchain install 'llvm@1;2'", "expected a version");
    expect_diffkern(2, "toolchain instal ptxas", "did you mean 'install'");
    assert_folders("");
}

Test(install, a_failure_leaves_nothing_behind_and_the_others_usable)
{
    static const char *const cases[][2] = {
        {"offline", "conda-forge cannot be reached"},
        {"full", "the disk is full"},
        {"broken", "is of no use: it exited with status 1"},
    };
    expect_diffkern(0, "toolchain install ptxas@12.0", "installed ptxas@12.0.76");
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_setenv("STAND_IN_FAULT", cases[i][0], TRUE);
        expect_diffkern(2, "toolchain install ptxas@12.6", cases[i][1]);
        assert_folders("ptxas@12.0.76");
        expect_diffkern(0, "toolchain list", "ptxas@12.0.76");
    }
}

Test(install, a_killed_install_is_invisible_and_is_cleared_by_the_next)
{
    run_shell("! STAND_IN_FAULT=killed \"$DIFFKERN_PROGRAM\" toolchain install ptxas@12.6");
    expect_diffkern(0, "toolchain list", "No toolchains");
    expect_diffkern(0, "toolchain install ptxas@12.6", "installed ptxas@12.6.85");
    assert_folders("ptxas@12.6.85");
}

Test(install, two_at_once_both_succeed)
{
    g_setenv("STAND_IN_FAULT", "slow", TRUE);
    run_shell("\"$DIFFKERN_PROGRAM\" toolchain install ptxas@12.6 ptxas@12.0 &\n"
              "\"$DIFFKERN_PROGRAM\" toolchain install ptxas@12.0 ptxas@12.6 && wait $!");
    assert_folders("ptxas@12.0.76 ptxas@12.6.85");
}

Test(install, a_missing_micromamba_is_named)
{
    g_unsetenv("MAMBA_EXE");
    stand_in_setenv("PATH", "tools");
    expect_diffkern(2, "toolchain install ptxas", "needs micromamba");
}

Test(install, missing_skips_what_the_machine_has_and_a_front_end_brings_libdevice)
{
    stand_in_clang("tools/clang", "14.0.6");
    g_auto(ProcessResult) result =
        fixture_diffkern(0, "toolchain install --missing --dry-run llvm@14 llvm@19");
    cr_assert_str_eq(fixture_stdout(&result), "llvm@19\ncuda@" INSTALL_DEFAULT_CUDA "\n");
}

Test(install, remove_takes_only_what_is_named_and_ours)
{
    stand_in_ptxas("tools/ptxas", "11.8.1", "7.8");
    expect_diffkern(0, "toolchain install ptxas@12.0 ptxas@12.6", "installed");
    expect_diffkern(2, "toolchain remove ptxas@12", "selects 2 toolchains");
    expect_diffkern(2, "toolchain remove ptxas@11.8", "diffkern did not install it");
    expect_diffkern(2, "toolchain remove ./tools", "was not added");
    expect_diffkern(0, "toolchain remove ptxas@12.0", "removed ptxas@12.0.76");
    assert_folders("ptxas@12.6.85");
}

Test(install, an_added_build_is_used_where_it_is)
{
    stand_in_clang("tools/clang", "21.0.0");
    stand_in_clang("my [build]/bin/clang", "21.0.0 build=2");
    expect_diffkern(0, "toolchain add 'my [build]/'", "added llvm@21.0.0+");
    expect_diffkern(0, "toolchain list", "my [build]/bin/clang");
    expect_diffkern(0, "toolchain remove 'my [build]'", "forgot");
    g_auto(ProcessResult) result = fixture_diffkern(0, "toolchain list --json");
    assert_lacks(fixture_stdout(&result), "[build]");
    cr_assert(g_file_test("my [build]/bin/clang", G_FILE_TEST_EXISTS));

    expect_diffkern(2, "toolchain add absent", "does not exist");
    stand_in_32_bit_library("narrow/libnvrtc.so");
    expect_diffkern(2, "toolchain add narrow", "was rejected: it is 32-bit");
}

Test(install, a_lock_file_reproduces_its_tools_in_an_empty_folder)
{
    expect_diffkern(0, "toolchain install ptxas@12.4.99", "installed");
    expect_diffkern(0, "toolchain lock -o first.lock", "wrote");
    stand_in_setenv("XDG_DATA_HOME", "elsewhere");
    g_autoptr(GError) error = nullptr;
    cr_assert_null(lock_discover("first.lock", &error));
    assert_contains(error->message, "ptxas@12.4.99 is missing");

    expect_diffkern(0, "toolchain install first.lock ptxas@12.6", "installed ptxas@12.4.99");
    expect_diffkern(0, "toolchain lock ptxas@12.4 -o second.lock", "wrote");
    run_shell("cmp first.lock second.lock");
    g_autoptr(Toolbox) toolbox = lock_discover("first.lock", nullptr);
    cr_assert(toolbox_tools(toolbox)->len == 1 && toolbox_find(toolbox, "12.4.99"));
}

Test(install, a_lock_pins_libdevice_and_refuses_a_changed_tool)
{
    stand_in_clang("tools/clang", "14.0.6");
    stand_in_toolkit("tools/cuda/12.4", 12040);
    expect_diffkern(0, "toolchain lock llvm", "did not install llvm@14.0.6, cuda@12.4");
    stand_in_toolkit("tools/cuda/13.0", 13000);
    g_autoptr(Toolbox) toolbox = lock_discover("diffkern.lock", nullptr);
    assert_contains(toolbox_find(toolbox, "llvm@14.0.6")->libdevice, "cuda/12.4");

    stand_in_clang("tools/clang", "14.0.6 build=2");
    expect_diffkern(2, "toolchain install diffkern.lock", "diffkern.lock:5: llvm@14.0.6 has hash");
}

Test(install, a_tampered_lock_file_installs_nothing)
{
    static const char *const cases[][2] = {
        {"s/#0123/#ffff/", "does not have the expected hash"},
        {"s/hash: \"..../hash: \"0000/", "its hash is not the locked one"},
        {"s|linux-64|../../other|", "bad.lock:8: packages: expected SUBDIR/FILE#SHA256"},
        {"s|@12.0.76|@12/../x|", "expected a version"},
        {"s/format: 1/format: 2/", "needs a newer diffkern"},
    };
    expect_diffkern(0, "toolchain install ptxas@12.0", "installed");
    expect_diffkern(0, "toolchain lock", "wrote diffkern.lock");
    stand_in_setenv("XDG_DATA_HOME", "elsewhere");
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *edit = g_strdup_printf("sed '%s' diffkern.lock >bad.lock", cases[i][0]);
        run_shell(edit);
        expect_diffkern(2, "toolchain install bad.lock", cases[i][1]);
        assert_folders("");
    }
}
