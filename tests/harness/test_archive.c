/* The relocatable archive, which holds all that `meson install` installs. */
#include "tests/common/kernels.h"
#include "tests/common/stand_ins.h"

TestSuite(archive, .init = fixture_enter_scratch, .fini = fixture_leave_scratch);

Test(archive, runs_the_catalogue_and_writes_a_report_wherever_it_is_unpacked)
{
    kernels_require_frontends("llvm@14,nvrtc");
    g_autofree char *build = g_path_get_dirname(g_getenv("DIFFKERN_PROGRAM"));
    g_autofree char *page = g_build_filename(build, "packaging/diffkern.1", nullptr);
    if (!g_file_test(page, G_FILE_TEST_EXISTS))
        cr_skip_test("the man page is not built; run ninja with no target");
    g_autofree char *script = fixture_source_path("packaging/archive.sh");
    const char *unpack =
        "mkdir 'my tools é' && tar -xf \"$(\"$0\" \"$1\" .)\" -C 'my tools é' --strip-components=1 "
        "&& "
        "cd my*/share && grep -q 'diffkern run' man/man1/diffkern.1 && "
        "test -s bash-completion/completions/diffkern -a -s doc/diffkern/docs/toolchains.md";
    g_auto(ProcessResult) result = {};
    ProcessSpec spec = {.argv = (const char *[]){"sh", "-c", unpack, script, build, nullptr}};
    cr_assert(process_run(&spec, &result, nullptr) && process_succeeded(&result), "%s", result.log);

    stand_in_setenv("DIFFKERN_PROGRAM", "my tools é/bin/diffkern");
    expect_diffkern(0,
                    "run lattice_plaq -D L=4 --frontend llvm@14,nvrtc --opt 3 --bounds off --on "
                    "emu --ptxas none",
                    "pass");
    expect_diffkern(0, "report -o report", "index.html");
}
