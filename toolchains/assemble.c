/* ptxas and nvdisasm. Both want file names, and get those of their standard streams. */
#include <string.h>

#include "support/error.h"
#include "toolchains/builder.h"
#include "toolchains/diagnose.h"
#include "toolchains/ptx_text.h"
#include "toolchains/sass.h"

/* Unlike /dev/stdout, a tool that cleans up after a failure cannot delete these. */
#define INPUT_FILE "/proc/self/fd/0"
#define OUTPUT_FILE "/proc/self/fd/1"

static Build *run_ptxas(Builder *builder, const Tool *tool, GBytes *ptx, const Axes *axes,
                        bool with_lines, GError **error)
{
    g_autofree char *written_for = ptx_text_target(ptx);
    const char *arch = target_requested(axes);
    /* PTX for sm_90a, as Triton writes it, runs on the same GPUs as that for sm_90. */
    if (target_number(written_for) == target_number(arch) && g_str_has_prefix(written_for, arch))
        arch = written_for;
    g_auto(Invocation) invocation =
        invocation_init(tool, (Target){arch, written_for ?: arch, 0}, false);
    invocation.input = g_bytes_ref(ptx);
    words_add(invocation.argv, tool->path, nullptr);
    words_add_printf(invocation.argv, "-arch=%s", arch);
    words_add_printf(invocation.argv, "-O%s", axes->value[AXIS_PTXAS_OPT] ?: "3");
    if (with_lines)
        words_add(invocation.argv, "-lineinfo", nullptr);
    words_add(invocation.argv, INPUT_FILE, "-o", OUTPUT_FILE, nullptr);
    Build *build = builder_run(builder, &invocation, error);
    if (build && build->verdict == VERDICT_PASS &&
        !g_str_has_prefix(g_bytes_get_data(build->output, nullptr), "\177ELF"))
        build_fail(build, VERDICT_COMPILER_CRASH, "ptxas@%s reported success, but wrote no cubin",
                   tool->name);
    return build;
}

/* null if this ptxas can be asked. */
static Build *refuse(const Tool *tool, GBytes *ptx, const char *arch)
{
    g_autofree char *written_for = ptx_text_target(ptx);
    if (target_number(written_for) > target_number(arch))
        return build_new(VERDICT_UNSUPPORTED, "the PTX needs %s or later; the target is %s",
                         written_for, arch);
    if (target_is_known(tool, arch))
        return nullptr;
    g_autofree char *refusal = target_refusal(tool, arch);
    return build_new(VERDICT_UNSUPPORTED, "%s", refusal);
}

Build *build_assemble(Builder *builder, GBytes *ptx, const Axes *axes, GError **error)
{
    const char *name = axes->value[AXIS_PTXAS];
    const Tool *tool = name ? toolbox_find(builder_toolbox(builder), name) : nullptr;
    if (!tool || tool->kind != TOOL_PTXAS) {
        error_set(error, DK_ERROR_ENVIRONMENT, "ptxas %s is not installed",
                  name ?: "of the version that the build needs");
        return nullptr;
    }
    g_autoptr(GBytes) given = bytes_terminated(g_bytes_ref(ptx));
    g_autoptr(GBytes) text = ptx_text_without_lines(given);
    g_autoptr(GBytes) lowered = ptx_text_lower_version(text, tool->max_ptx);
    g_autoptr(Build) build = refuse(tool, text, target_requested(axes))
                                 ?: run_ptxas(builder, tool, lowered, axes, false, error);
    if (!build || build->verdict == VERDICT_PASS)
        return g_steal_pointer(&build);

    unsigned version = ptx_text_version(text);
    if (tool->max_ptx && version > tool->max_ptx && build->verdict == VERDICT_COMPILE_ERROR)
        build_fail(build, VERDICT_UNSUPPORTED,
                   "the PTX is version %u.%u, and ptxas@%s takes only %u.%u (%s)", version / 10,
                   version % 10, name, tool->max_ptx / 10, tool->max_ptx % 10, build->detail);
    /* Inline PTX can need a later version than the front end was asked for. */
    if (version >= tool->max_ptx || !diagnose_matches(build->log, "requires PTX ISA"))
        return g_steal_pointer(&build);
    g_autoptr(GBytes) raised = ptx_text_with_version(text, tool->max_ptx);
    return run_ptxas(builder, tool, raised, axes, false, error);
}

static char *disassemble(Builder *builder, GBytes *cubin, bool with_lines, GError **error)
{
    g_autoptr(GPtrArray) tools = toolbox_select_kind(builder_toolbox(builder), TOOL_NVDISASM);
    g_autofree char *reason = nullptr;
    /* The newest knows the most instructions, but has dropped the oldest GPUs. */
    for (unsigned i = tools->len; i-- > 0;) {
        const Tool *tool = tools->pdata[i];
        g_auto(Invocation) invocation = invocation_init(tool, (Target){}, false);
        invocation.input = g_bytes_ref(cubin);
        words_add(invocation.argv, tool->path, "-c", INPUT_FILE, with_lines ? "-g" : nullptr,
                  nullptr);
        g_autoptr(Build) build = builder_run(builder, &invocation, error);
        if (!build)
            return nullptr;
        if (build->verdict == VERDICT_PASS)
            return g_utf8_make_valid(g_bytes_get_data(build->output, nullptr), -1);
        reason = reason ?: g_steal_pointer(&build->detail);
    }
    if (reason)
        error_set(error, DK_ERROR_UNSUPPORTED, "no nvdisasm takes this cubin: %s", reason);
    else
        error_set(error, DK_ERROR_UNSUPPORTED,
                  "SASS needs nvdisasm; `diffkern toolchain install nvdisasm` gets it");
    return nullptr;
}

char *build_disassemble(Builder *builder, GBytes *cubin, GError **error)
{
    return disassemble(builder, cubin, false, error);
}

/* The lines that start with an address. */
static char *instructions_of(const char *sass)
{
    GString *code = g_string_new("");
    for (const char *line = sass, *end; *line; line = end + (*end != '\0')) {
        end = strchrnul(line, '\n');
        line += strspn(line, " \t");
        if (g_str_has_prefix(line, "/*"))
            g_string_append_len(code, line, end - line);
    }
    return g_string_free(code, FALSE);
}

/* null if this ptxas is missing, or fails on the line information. */
static char *list_with_lines(Builder *builder, GBytes *ptx, const Axes *axes)
{
    const char *name = axes->value[AXIS_PTXAS];
    const Tool *tool = name ? toolbox_find(builder_toolbox(builder), name) : nullptr;
    g_autoptr(GBytes) given = bytes_terminated(g_bytes_ref(ptx));
    if (!tool || tool->kind != TOOL_PTXAS || !strstr(g_bytes_get_data(given, nullptr), ".loc"))
        return nullptr;
    g_autoptr(GBytes) lowered = ptx_text_lower_version(given, tool->max_ptx);
    g_autoptr(Build) build = run_ptxas(builder, tool, lowered, axes, true, nullptr);
    return build && build->verdict == VERDICT_PASS
               ? disassemble(builder, build->output, true, nullptr)
               : nullptr;
}

char *sass_list(Builder *builder, GBytes *cubin, GBytes *ptx, const Axes *axes, GError **error)
{
    g_autofree char *plain = build_disassemble(builder, cubin, error);
    g_autofree char *with_lines = plain && ptx ? list_with_lines(builder, ptx, axes) : nullptr;
    if (!with_lines)
        return g_steal_pointer(&plain);
    g_autofree char *tested = instructions_of(plain);
    g_autofree char *rebuilt = instructions_of(with_lines);
    return strcmp(tested, rebuilt) == 0 ? g_steal_pointer(&with_lines) : g_steal_pointer(&plain);
}
