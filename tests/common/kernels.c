/* Small kernels and a stand-in GPU. */
#include "tests/common/kernels.h"

#include "config.h"
#include "toolchains/toolbox.h"

static void write_folder(const char *name, const char *source_name, const char *source)
{
    g_autofree char *manifest =
        g_strdup_printf("name: %s\nsource: %s\nentry: k\nreference: ref.c\n"
                        "launch: {grid: 1, block: 32}\nargs:\n"
                        "  - {name: in, type: u32, count: 32, fill: random}\n"
                        "  - {name: out, type: u32, count: 32, role: out}\n",
                        name, source_name);
    const char *files[][2] = {
        {"kernel.yaml", manifest},
        {source_name, source},
        {"ref.c", "void reference(const unsigned *in, unsigned *out)\n"
                  "{ for (int t = 0; t < 32; t++) out[t] = in[t] + 1; }\n"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++) {
        g_autofree char *path = g_build_filename(name, files[i][0], nullptr);
        fixture_write(path, files[i][1]);
    }
}

void kernels_write(const char *name, const char *body)
{
    g_autofree char *source =
        g_strdup_printf("extern \"C\" __global__ void k(const unsigned *in, unsigned *out)\n"
                        "{\n    unsigned t = threadIdx.x;\n    %s\n}\n",
                        body);
    write_folder(name, "kernel.cu", source);
}

void kernels_write_ptx(const char *name)
{
    write_folder(name, "kernel.ptx",
                 ".version 7.0\n.target sm_60\n.address_size 64\n"
                 ".visible .entry k(.param .u64 in, .param .u64 out)\n{\n"
                 "  .reg .b32 %r<3>;\n  .reg .b64 %rd<4>;\n"
                 "  ld.param.u64 %rd1, [in];\n  ld.param.u64 %rd2, [out];\n"
                 "  mov.u32 %r1, %tid.x;\n  mul.wide.u32 %rd3, %r1, 4;\n"
                 "  add.s64 %rd1, %rd1, %rd3;\n  add.s64 %rd2, %rd2, %rd3;\n"
                 "  ld.u32 %r2, [%rd1];\n  add.u32 %r2, %r2, 1;\n  st.u32 [%rd2], %r2;\n"
                 "  ret;\n}\n");
}

void kernels_use_stand_in_gpu(void)
{
    if (!DK_HAVE_CUDA_DRIVER)
        cr_skip_test("diffkern was built without cuda.h");
    g_autofree char *source = fixture_source_path("tests/harness/data/stand_in_driver.c");
    const char *argv[] = {"cc", "-shared", "-fPIC", "-o", "libcuda.so.1", source, nullptr};
    g_auto(ProcessResult) result = {};
    cr_assert(process_run(&(ProcessSpec){.argv = argv}, &result, nullptr));
    cr_assert(process_succeeded(&result), "%s", result.log);
    g_autofree char *here = g_get_current_dir();
    g_setenv("LD_LIBRARY_PATH", here, TRUE);
}

static bool can_select(const char *list)
{
    g_autoptr(Toolbox) toolbox = toolbox_discover(nullptr);
    g_auto(GStrv) values = g_strsplit(list, ",", 0);
    bool found = true;
    for (char **value = values; found && *value; value++) {
        g_autoptr(GPtrArray) tools = toolbox_select_frontends(toolbox, *value, nullptr);
        found = tools != nullptr;
    }
    return found;
}

void kernels_require_frontends(const char *list)
{
    if (!can_select(list))
        cr_skip_test("needs %s", list);
}

const char *kernels_text(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

size_t kernels_count(const json_t *run, const char *list, const char *key, const char *value)
{
    const json_t *rows = json_object_get(run, list);
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(rows); i++)
        count += g_strcmp0(kernels_text(json_array_get(rows, i), key), value) == 0;
    return count;
}

json_t *kernels_only_finding(const json_t *run, const char *verdict, const char *blame)
{
    json_t *findings = json_object_get(run, "findings");
    json_t *finding = json_array_get(findings, 0);
    g_autofree char *dump = json_dumps(findings, JSON_INDENT(1));
    cr_assert(json_array_size(findings) == 1 &&
                  strcmp(kernels_text(finding, "verdict"), verdict) == 0 &&
                  strcmp(kernels_text(finding, "blame"), blame) == 0,
              "expected one %s of the %s, found %.3000s", verdict, blame, dump);
    return finding;
}
