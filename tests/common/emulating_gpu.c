/* The emulating GPU, and kernels that meet its bug. */
#include "tests/common/emulating_gpu.h"

#include <unistd.h>

#include "config.h"
#include "tests/common/kernels.h"

void emulating_gpu_use(void)
{
    if (!DK_HAVE_CUDA_DRIVER)
        cr_skip_test("diffkern was built without cuda.h");
    /* It comes from the program's own build, because a sanitized library loads only into a
     * sanitized program. */
    g_autofree char *build = g_path_get_dirname(g_getenv("DIFFKERN_PROGRAM"));
    g_autofree char *driver = g_build_filename(build, "tests", "libemulating-driver.so", nullptr);
    cr_assert(g_file_test(driver, G_FILE_TEST_EXISTS), "%s is not built", driver);
    cr_assert_eq(symlink(driver, "libcuda.so.1"), 0);
    g_autofree char *here = g_get_current_dir();
    g_setenv("LD_LIBRARY_PATH", here, TRUE);
}

void emulating_gpu_write_ptx(const char *path, const char *setting_y, const char *address)
{
    g_autofree char *text =
        g_strdup_printf(".version 7.0\n.target sm_60\n.address_size 64\n"
                        ".visible .entry k(.param .u64 in, .param .u64 out)\n{\n"
                        ".reg .b32 %%t, %%y, %%r<3>;\n.reg .b64 %%first, %%own;\n"
                        "ld.param.u64 %%first, [out];\nmov.u32 %%t, %%tid.x;\n"
                        "mad.wide.u32 %%own, %%t, 4, %%first;\n%s\n"
                        "neg.s32 %%r0, %%y;\nmax.s32 %%r1, %%y, %%r0;\nmax.s32 %%r2, %%y, %%r1;\n"
                        "st.u32 [%s], %%r2;\nret;\n}\n",
                        setting_y, address);
    fixture_write(path, text);
}

void emulating_gpu_write_kernel(void)
{
    kernels_write_ptx("abs");
    emulating_gpu_write_ptx("abs/kernel.ptx",
                            "mov.u32 %y, 0;\nxor.b32 %y, %y, 0;\nsub.s32 %y, %y, %t;", "%own");
    fixture_write("abs/ref.c", "void reference(const unsigned *in, unsigned *out)\n"
                               "{ for (int t = 0; t < 32; t++) out[t] = t; }\n");
}
