/* Building with this machine's compilers: the oldest and newest clang or libLLVM, and NVRTC. */
#include "tests/common/building.h"
#include "toolchains/ptx_text.h"

TestSuite(frontend, .init = bench_open_real, .fini = bench_close);

#define KERNEL(body) "extern \"C\" __global__ void k(float *x, int *n)\n{\n" body "\n}\n"
#define IR_KERNEL(body) "define ptx_kernel void @k(float* %p, float %x) {\n" body "\nret void\n}\n"

/* A CUDA test, once for each family, so that a missing one skips only its own. */
#define EACH_FAMILY(name)                                                                          \
    static void name(const Tool *tool);                                                            \
    Test(frontend, name##_clang)                                                                   \
    {                                                                                              \
        const Tool *oldest = bench_oldest(TOOL_LLVM, LANGUAGE_CUDA);                               \
        name(bench_newest(TOOL_LLVM, LANGUAGE_CUDA));                                              \
        name(oldest);                                                                              \
    }                                                                                              \
    Test(frontend, name##_nvrtc)                                                                   \
    {                                                                                              \
        name(bench_newest(TOOL_NVRTC, LANGUAGE_CUDA));                                             \
    }                                                                                              \
    static void name(const Tool *tool)

static Build *compile(const Tool *tool, const char *text, const char *settings, Verdict expected)
{
    bool is_ir = strstr(text, "define ptx_kernel");
    g_autoptr(Source) source =
        bench_source(is_ir ? LANGUAGE_IR : LANGUAGE_CUDA, is_ir ? "k.ll" : "k.cu", text);
    return bench_compile(tool, source, settings, expected);
}

static void assert_ptx(const Tool *tool, const char *text, const char *settings,
                       const char *present, const char *absent)
{
    g_autoptr(Build) build = compile(tool, text, settings, VERDICT_PASS);
    assert_contains(bench_text(build), present);
    if (absent)
        assert_lacks(bench_text(build), absent);
}

EACH_FAMILY(fp_modes_reach_the_compiler)
{
    const char *text = KERNEL("x[0] = x[1] * x[2] + sqrtf(x[3]);");
    assert_ptx(tool, text, "", "fma.rn.f32", "approx");
    assert_ptx(tool, text, "fp=strict", "mul.rn.f32", "fma.");
    assert_ptx(tool, KERNEL("x[0] = sinf(x[1]) + isinf(x[2]);"), "fp=fast", "sin.approx.ftz",
               nullptr);
}

EACH_FAMILY(a_donor_keeps_math_calls_and_line_numbers)
{
    g_autoptr(Build) build = compile(tool, KERNEL("x[0] = exp(x[1]) + x[2];"),
                                     "opt=3 fp=fast variant=donor", VERDICT_PASS);
    cr_assert(g_regex_match_simple("call.*\\s+expf,", bench_text(build), 0, 0));
    cr_assert(g_regex_match_simple("\\.loc\\s+\\d 3 ", bench_text(build), 0, 0));
    assert_contains(bench_text(build), "\"k.cu\"");
    assert_lacks(bench_text(build), ", debug");
}

EACH_FAMILY(ptx_depends_on_no_folder_and_no_idle_axis)
{
    const char *text = "#include \"a.h\"\n" KERNEL("check(*n);");
    Hash hashes[2];
    for (int i = 0; i < 2; i++) {
        fixture_write(i ? "é two/a.h" : "one/a.h",
                      "static __device__ void check(int n) { assert(n); }");
        g_autoptr(Source) source = bench_source(LANGUAGE_CUDA, i ? "é two/k.cu" : "one/k.cu", text);
        g_autoptr(Build) build = bench_compile(
            tool, source, i ? "opt=0 bounds=on host_cpu=znver2" : "opt=0", VERDICT_PASS);
        assert_lacks(bench_text(build), "\"/");
        hashes[i] = build->hash;
    }
    cr_assert(hash_equal(hashes[0], hashes[1]));
}

EACH_FAMILY(takes_a_whole_program_and_cpp_names)
{
    g_autoptr(Source) source = bench_data("program.cu");
    g_ptr_array_set_size(source->entries, 0);
    g_ptr_array_add(source->entries, g_strdup("demo::apply<float, 2>"));
    g_ptr_array_add(source->entries, g_strdup("demo::clear"));
    g_autoptr(Build) build = bench_compile(tool, source, "", VERDICT_PASS);
    cr_assert_str_eq(g_hash_table_lookup(build->symbols, "demo::apply<float, 2>"),
                     "_ZN4demo5applyIfLi2EEEvPT_5Scale");
    cr_assert_str_eq(g_hash_table_lookup(build->symbols, "demo::clear"), "_ZN4demo5clearEPf");
    assert_lacks(bench_text(build), "__diffkern");
}

EACH_FAMILY(errors_name_the_users_line_or_entry)
{
    g_autoptr(Build) typo = compile(tool, KERNEL("x[0] = y;"), "", VERDICT_COMPILE_ERROR);
    cr_assert(g_str_has_prefix(typo->detail, "k.cu:3:"), "%s", typo->detail);
    g_autoptr(Build) missing = compile(tool, "__global__ void kk() {}", "", VERDICT_COMPILE_ERROR);
    assert_contains(missing->detail, "no kernel 'k'; did you mean 'kk'?");
}

EACH_FAMILY(falls_back_on_the_file_as_it_stands)
{
    const char *text = "#define TEXT(name) #name\n#include TEXT(a.h)\n" KERNEL("*n = VALUE;");
    fixture_write("a.h", "#define VALUE 1234");
    assert_ptx(tool, text, "", "1234", nullptr);
    fixture_write("a.h", "#define VALUE 5678");
    assert_ptx(tool, text, "", "5678", nullptr);
}

EACH_FAMILY(takes_one_kernel_from_a_file_that_needs_absent_libraries)
{
    const char *text =
        "#include <torch/extension.h>\n#include <vector>\n"
        "__global__ void other(c10::Half *h) {}\n"
        "PYBIND11_MODULE(name, m) { m.def(\"f\", f); }\n" KERNEL("*n = (uint16_t)66770;");
    assert_ptx(tool, text, "", "1234", "other");
    g_autoptr(Build) build =
        compile(tool, "#include \"config.h\"\n" KERNEL(""), "", VERDICT_COMPILE_ERROR);
    assert_contains(build->detail, "config.h");
}

EACH_FAMILY(takes_what_only_nvcc_would)
{
    const char *text =
        "#include <cuda_runtime.h>\n#include <initializer_list>\n"
        "__extension__ typedef int I;\n" KERNEL(
            "asm(\"mov.u32 %0, \" \"%laneid; add.u32 %0, %0, %%warpid;\" : \"=r\"(*n));\n"
            "cudaGridDependencySynchronize();");
    assert_ptx(tool, text, "", "%laneid; add", "%%");
}

EACH_FAMILY(a_header_may_include_itself)
{
    fixture_write("a.h", "#ifndef AGAIN\n#define AGAIN\n#include \"a.h\"\n*n += 1000;\n"
                         "#else\n*n = 234;\n#endif\n");
    assert_ptx(tool, KERNEL("#include \"a.h\""), "", "1234", nullptr);
}

EACH_FAMILY(device_code_may_use_numeric_limits)
{
    if (g_strv_length(tool->cuda_includes) < 2)
        cr_skip_test("this needs CUDA's headers with CCCL");
    assert_ptx(tool,
               "#include <algorithm>\n#include <limits>\n" KERNEL(
                   "*n = std::min(1 << 20, +std::numeric_limits<short>::max());"),
               "", "32767", nullptr);
}

EACH_FAMILY(the_no_aliasing_control_drops_restrict)
{
    const char *text = "extern \"C\" __global__ void k(int *__restrict__ a, int *__restrict__ b)\n"
                       "{ *a = 1234; *b = 0; a[1] = *a + 1; }";
    assert_ptx(tool, text, "", "1235", nullptr);
    assert_ptx(tool, text, "variant=no-aliasing", "1234", "1235");
}

Test(frontend, checks_for_undefined_behaviour_trap_only_in_the_users_code)
{
    const Tool *tool = bench_newest(TOOL_LLVM, LANGUAGE_CUDA);
    assert_ptx(tool, KERNEL("n[0] += n[1];"), "variant=ub-checks", "trap;", nullptr);
    assert_ptx(tool,
               KERNEL("atomicSub(n, abs(__shfl_sync(~0u, (int)clock(), blockIdx.x, blockIdx.y)));"),
               "variant=ub-checks", "shfl", "trap;");
}

Test(frontend, wmma_on_an_old_gpu_is_explained)
{
    const Tool *tool = bench_newest(TOOL_LLVM, LANGUAGE_CUDA);
    if (!tool->cuda_includes[0] || !tool->library)
        cr_skip_test("this needs CUDA's headers and libLLVM");
    for (int i = 0; i < 2; i++) {
        g_autoptr(Source) source = bench_data(i ? "wmma.cu" : "wmma.ll");
        g_autoptr(Build) old = bench_compile(tool, source, "arch=sm_61", VERDICT_UNSUPPORTED);
        cr_assert_str_eq(old->detail, "WMMA needs sm_70 or later; the target is sm_61");
        g_autoptr(Build) build = bench_compile(tool, source, "arch=sm_70", VERDICT_PASS);
        assert_contains(bench_text(build), "wmma.store");
    }
}

Test(frontend, clang_takes_cooperative_groups_and_cub)
{
    const Tool *tool = bench_newest(TOOL_LLVM, LANGUAGE_CUDA);
    if (g_strv_length(tool->cuda_includes) < 2)
        cr_skip_test("this needs CUDA's headers with CCCL");
    for (int i = 0; i < 2; i++) {
        g_autoptr(Source) source = bench_data(i ? "cub.cu" : "groups.cu");
        g_autoptr(Build) build = bench_compile(tool, source, "arch=sm_75", VERDICT_PASS);
        assert_contains(bench_text(build), "shfl.sync");
    }
}

Test(frontend, ir_gets_libdevice_its_passes_and_the_fp_mode)
{
    const Tool *tool = bench_oldest(TOOL_LLVM, LANGUAGE_IR);
    assert_ptx(tool,
               "declare float @__nv_expf(float)\ndeclare float @__nv_sqrtf(float)\n" IR_KERNEL(
                   "%e = call float @__nv_expf(float %x)\n%r = call float @__nv_sqrtf(float %e)\n"
                   "store float %r, float* %p"),
               "", "sqrt.rn.f32", "__nv_sinf");
    const char *fusable = IR_KERNEL("%m = fmul fast float %x, %x\n%r = fadd fast float %m, 1.0\n"
                                    "store float %r, float* %p");
    assert_ptx(tool, fusable, "", "fma.rn", nullptr);
    assert_ptx(tool, fusable, "fp=strict", "mul.rn", "fma.");

    tool = bench_newest(TOOL_LLVM, LANGUAGE_IR);
    g_autoptr(Source) source =
        bench_source(LANGUAGE_IR, "k.ll", IR_KERNEL("%dead = fneg float %x"));
    source->passes = g_strdup("dce");
    g_autoptr(Build) build = bench_compile(tool, source, "emit_ir=1", VERDICT_PASS);
    assert_lacks(bench_text(build), "fneg");
}

Test(frontend, ir_is_too_new_only_if_some_llvm_takes_it)
{
    const Tool *oldest = bench_oldest(TOOL_LLVM, LANGUAGE_IR);
    g_autoptr(Build) wrong = compile(oldest, IR_KERNEL("nonsense"), "", VERDICT_COMPILE_ERROR);
    cr_assert(g_str_has_prefix(wrong->detail, "k.ll:2:"), "%s", wrong->detail);
    if (oldest->major >= 18 || bench_newest(TOOL_LLVM, LANGUAGE_IR)->major < 18)
        cr_skip_test("this needs LLVMs on both sides of 18");
    g_autoptr(Build) build =
        compile(oldest, IR_KERNEL("%r = or disjoint i32 1, 2"), "", VERDICT_UNSUPPORTED);
    assert_contains(build->detail, "too new");
}

Test(frontend, a_warm_worker_repeats_its_ptx_exactly)
{
    const Tool *tool = bench_oldest(TOOL_LLVM, LANGUAGE_IR);
    const char *text = IR_KERNEL("%f = bitcast float* %p to void ()*\ncall void %f()");
    g_autoptr(Build) first = compile(tool, text, "opt=2", VERDICT_PASS);
    g_autoptr(Build) second = compile(tool, text, "opt=3", VERDICT_PASS);
    cr_assert_str_eq(bench_text(first), bench_text(second));
}

Test(frontend, the_oldest_ptxas_takes_the_newest_nvrtc)
{
    const Tool *ptxas = bench_oldest(TOOL_PTXAS, LANGUAGE_PTX);
    const Tool *nvrtc = bench_newest(TOOL_NVRTC, LANGUAGE_CUDA);
    bench_newest(TOOL_NVDISASM, LANGUAGE_PTX);
    g_autoptr(Build) ptx = compile(nvrtc, KERNEL("x[0] = x[1] * x[2];"), "", VERDICT_PASS);
    g_autoptr(Build) cubin = bench_assemble(ptxas, ptx->output, "ptxas_opt=3", VERDICT_PASS);
    g_autoptr(GError) error = nullptr;
    g_autofree char *sass = build_disassemble(bench.builder, cubin->output, &error);
    assert_no_error(error);
    assert_contains(sass, "FMUL");
}
