/* build_frontend: what is the same for every language and compiler. */
#include "toolchains/frontend.h"

#include <string.h>

#include "support/error.h"
#include "toolchains/diagnose.h"
#include "toolchains/ptx_text.h"
#include "toolchains/symbols.h"

static void check_functions(Build *build, const Tool *tool)
{
    g_autofree char *name = ptx_text_undefined_function(build->output);
    if (!name)
        return;
    if (g_str_has_prefix(name, "__nv_") && !tool->libdevice && tool->kind == TOOL_LLVM)
        build_fail(build, VERDICT_UNSUPPORTED,
                   "%s needs libdevice; `diffkern toolchain install cuda` gets it", name);
    else if (g_str_has_prefix(name, "llvm.") || g_str_has_prefix(name, "llvm_$_"))
        build_fail(build, VERDICT_UNSUPPORTED, "%s does not know the intrinsic %s", tool->name,
                   name);
    else
        build_fail(build, VERDICT_COMPILE_ERROR, "%s is called, but not defined for the device",
                   name);
}

Build *frontend_run(const Compilation *compilation, const Invocation *invocation, GError **error)
{
    Build *build = builder_run(compilation->builder, invocation, error);
    if (!build || build->verdict != VERDICT_PASS || compilation->request->emit_ir)
        return build;
    if (!ptx_text_version(build->output)) {
        build_fail(build, VERDICT_COMPILER_CRASH, "%s reported success, but wrote no PTX",
                   compilation->tool->name);
        return build;
    }
    build_set_output(build, ptx_text_normalise(build->output));
    check_functions(build, compilation->tool);
    if (build->verdict == VERDICT_PASS)
        symbols_resolve(build, compilation->source);
    return build;
}

static Build *pass_ptx(const Source *source, const FrontendRequest *request)
{
    if (request->emit_ir)
        return build_new(VERDICT_UNSUPPORTED, "PTX source has no LLVM IR");
    Build *build = build_new(VERDICT_PASS, nullptr);
    build_set_output(build, g_bytes_ref(source->text));
    symbols_resolve(build, source);
    return build;
}

/* null if the tool can be asked. */
static Build *refuse(const Compilation *compilation)
{
    const Tool *tool = compilation->tool;
    const Source *source = compilation->source;
    const FrontendRequest *request = compilation->request;
    bool is_llvm = tool->kind == TOOL_LLVM;
    const char *reason = nullptr;
    if (source->frontends->len &&
        !g_ptr_array_find_with_equal_func(source->frontends, axis_value_family(tool->name),
                                          g_str_equal, nullptr))
        reason = "is not among the kernel's `frontends`";
    else if (source->language == LANGUAGE_IR && !is_llvm)
        reason = "cannot compile LLVM IR";
    else if (source->language == LANGUAGE_IR && !tool->library)
        reason = "has no libLLVM, which LLVM IR needs";
    else if (source->language == LANGUAGE_CUDA && is_llvm && !tool->clang)
        reason = "has no clang, which CUDA source needs";
    else if (!is_llvm && (request->emit_ir || request->llvm_options))
        reason = "gives no access to its IR and passes";
    else if (!is_llvm && request->variant == VARIANT_UB_CHECKS)
        reason = "has no checks for undefined behaviour";
    if (reason)
        return build_new(VERDICT_UNSUPPORTED, "%s %s", tool->name, reason);
    if (compilation->target.arch)
        return nullptr;
    g_autofree char *refusal = target_refusal(tool, compilation->target.requested);
    return build_new(VERDICT_UNSUPPORTED, "%s", refusal);
}

static Build *compile(const Compilation *compilation, GError **error)
{
    return compilation->source->language == LANGUAGE_CUDA ? cuda_compile(compilation, error)
                                                          : ir_compile(compilation, error);
}

static bool failed_with(const Build *build, const char *pattern)
{
    return build && build->verdict != VERDICT_PASS && diagnose_matches(build->log, pattern);
}

/* Moves from the PTX version that most tools take to the one that the source needs. */
static Build *compile_for_some_version(Compilation *compilation, GError **error)
{
    unsigned newest = compilation->tool->kind == TOOL_LLVM ? compilation->tool->max_ptx : 0;
    Build *build = compile(compilation, error);
    if (compilation->target.ptx < newest &&
        failed_with(build,
                    "needs target feature|Cannot select|(?i)error.*PTX (?:ISA |version|\\d)")) {
        build_free(build);
        compilation->target.ptx = newest;
        build = compile(compilation, error);
    }
    /* The builtins of clang 21 and 23 do not list the newest version of their own back end. */
    if (newest % 10 == 0 || !failed_with(build, "needs target feature.*\\bptx\\d"))
        return build;
    compilation->target.ptx = newest - 1;
    Build *earlier = compile(compilation, error);
    bool is_no_better = earlier && earlier->verdict == VERDICT_UNSUPPORTED;
    build_free(is_no_better ? earlier : build);
    return is_no_better ? build : earlier;
}

Build *build_frontend(Builder *builder, const Source *source, const FrontendRequest *request,
                      GError **error)
{
    bool is_donor = request->variant == VARIANT_DONOR;
    if (source->language == LANGUAGE_PTX && request->variant != VARIANT_PLAIN && !is_donor)
        return build_new(VERDICT_UNSUPPORTED, "the %s control build needs CUDA source or IR",
                         variant_names[request->variant]);
    if (source->language == LANGUAGE_PTX)
        return pass_ptx(source, request);

    const Axes *axes = &request->axes;
    const char *name = axes->value[AXIS_FRONTEND];
    const Tool *tool = name ? toolbox_find(builder_toolbox(builder), name) : nullptr;
    if (!tool || (tool->kind != TOOL_LLVM && tool->kind != TOOL_NVRTC)) {
        error_set(error, DK_ERROR_ENVIRONMENT, "the front end %s is not installed",
                  name ?: "that the build needs");
        return nullptr;
    }
    FpMode fp = axes_fp_mode(axes);
    Compilation compilation = {
        .builder = builder,
        .source = source,
        .request = request,
        .tool = tool,
        .target = target_choose(tool, target_requested(axes)),
        .opt = *(is_donor ? "0" : axes->value[AXIS_OPT] ?: "3"),
        .fp = is_donor && fp == FP_FAST ? FP_DEFAULT : fp,
    };
    return refuse(&compilation) ?: compile_for_some_version(&compilation, error);
}
