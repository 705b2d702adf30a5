/* LLVM IR to PTX, in the worker that holds the chosen libLLVM. */
#include <string.h>

#include "toolchains/diagnose.h"
#include "toolchains/frontend.h"
#include "toolchains/ir_checks.h"

static Build *run(const Compilation *compilation, GError **error)
{
    const Tool *tool = compilation->tool;
    const Source *source = compilation->source;
    const FrontendRequest *request = compilation->request;
    g_auto(Invocation) invocation = invocation_init(tool, compilation->target, true);
    invocation.input = g_bytes_ref(source->text);
    invocation.reads = tool->libdevice_hash;

    /* LLVM's own options are set once in a process, and some count what it has done since. */
    words_add(invocation.argv, "llvm", tool->library, nullptr);
    if (compilation->fp == FP_STRICT)
        words_add(invocation.argv, "-nvptx-fma-level=0", nullptr);
    else if (request->variant == VARIANT_DONOR)
        words_add(invocation.argv, DONOR_CONTRACTION_OPTION, nullptr);
    for (const char *const *option = request->llvm_options; option && *option; option++)
        words_add(invocation.argv, *option, nullptr);
    invocation.one_shot = request->llvm_options;

    GPtrArray *options = invocation.options;
    g_autofree char *name = g_path_get_basename(source->path);
    words_add_printf(options, "--name=%s", name);
    words_add_printf(options, "--cpu=%s", compilation->target.arch);
    words_add_printf(options, "--opt=%c", compilation->opt);
    words_add_printf(options, "--fp=%s", axis_table[AXIS_FP].choices[compilation->fp]);
    if (compilation->target.ptx)
        words_add_printf(options, "--features=+ptx%u", compilation->target.ptx);
    if (source->passes && compilation->opt != '0')
        words_add_printf(options, "--passes=%s", source->passes);
    if (tool->libdevice)
        words_add_printf(options, "--libdevice=%s", tool->libdevice);
    if (request->emit_ir)
        words_add(options, "--emit-ir", nullptr);
    return frontend_run(compilation, &invocation, error);
}

static const Tool *newest_llvm(const Toolbox *toolbox)
{
    g_autoptr(GPtrArray) tools = toolbox_select_kind(toolbox, TOOL_LLVM);
    const Tool *newest = nullptr;
    for (unsigned i = 0; i < tools->len; i++) {
        const Tool *tool = tools->pdata[i];
        newest = tool->library ? tool : newest;
    }
    return newest;
}

/* IR that this LLVM cannot read is too new, and not wrong, if a later LLVM reads it. */
static bool later_llvm_reads(const Compilation *compilation)
{
    Compilation later = *compilation;
    later.request = &(FrontendRequest){.emit_ir = true};
    later.tool = newest_llvm(builder_toolbox(compilation->builder));
    later.target = target_choose(later.tool, compilation->target.requested);
    later.opt = '0';
    later.fp = FP_DEFAULT;
    if (later.tool->major <= compilation->tool->major || !later.target.arch)
        return false;
    g_autoptr(Build) build = run(&later, nullptr);
    return build && build->verdict == VERDICT_PASS;
}

/* A string is matched only to be kept as it is. */
static GBytes *without_aliasing(GBytes *ir)
{
    g_autoptr(GRegex) promises =
        g_regex_new("(\"[^\"\\n]*\")| noalias\\b|"
                    ", !(?:tbaa|tbaa\\.struct|noalias|alias\\.scope|invariant\\.load) !\\d+",
                    G_REGEX_RAW, 0, nullptr);
    char *text = g_regex_replace(promises, g_bytes_get_data(ir, nullptr),
                                 (gssize)g_bytes_get_size(ir), 0, "\\1", 0, nullptr);
    return text ? g_bytes_new_take(text, strlen(text)) : g_bytes_ref(ir);
}

/* LLVM prints the module first, which makes text of bitcode and puts each instruction on a line. */
static Build *run_edited(const Compilation *compilation, GBytes *(*edit)(GBytes *), GError **error)
{
    Compilation printing = *compilation;
    printing.request = &(FrontendRequest){.emit_ir = true};
    printing.opt = '0';
    printing.fp = FP_DEFAULT;
    g_autoptr(Build) printed = run(&printing, error);
    if (!printed || printed->verdict != VERDICT_PASS)
        return g_steal_pointer(&printed);
    g_autoptr(Source) source = source_with_text(compilation->source, edit(printed->output));
    Compilation edited = *compilation;
    edited.source = g_bytes_equal(source->text, printed->output) ? compilation->source : source;
    return run(&edited, error);
}

Build *ir_compile(const Compilation *compilation, GError **error)
{
    if (compilation->request->variant == VARIANT_NO_ALIASING)
        return run_edited(compilation, without_aliasing, error);
    if (compilation->request->variant == VARIANT_UB_CHECKS)
        return run_edited(compilation, ir_with_checks, error);
    Build *build = run(compilation, error);
    if (build && build->verdict == VERDICT_COMPILE_ERROR &&
        diagnose_matches(build->log, "^(?!diffkern: )\\S.*: error: |the IR is not valid") &&
        later_llvm_reads(compilation))
        build_fail(build, VERDICT_UNSUPPORTED, "the IR is too new for %s: %s",
                   compilation->tool->name, build->detail);
    return build;
}
