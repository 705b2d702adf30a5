/* A builder for tests. */
#include "tests/common/building.h"

#include <glib/gstdio.h>

Bench bench;

void bench_restart(unsigned timeout_ms)
{
    builder_free(bench.builder);
    bench.builder = builder_new(bench.toolbox, &(BuilderOptions){.timeout_ms = timeout_ms});
}

static void open_builder(void)
{
    g_autofree char *cache = g_canonicalize_filename("cache", nullptr);
    g_setenv("XDG_CACHE_HOME", cache, TRUE);
    g_setenv("DIFFKERN_TRACE", "trace", TRUE);
    bench_restart(120000);
}

/* Discovery goes first, so that it has its own cache. */
void bench_open_real(void)
{
    fixture_enter_scratch();
    bench.toolbox = toolbox_discover(nullptr);
    cr_assert_not_null(bench.toolbox);
    open_builder();
}

void bench_open_empty(void)
{
    fixture_enter_scratch();
    bench.toolbox = toolbox_new();
    open_builder();
}

void bench_close(void)
{
    g_clear_pointer(&bench.builder, builder_free);
    g_clear_pointer(&bench.toolbox, toolbox_free);
    fixture_leave_scratch();
}

unsigned bench_commands(void)
{
    g_autofree char *trace = nullptr;
    unsigned count = 0;
    if (g_file_get_contents("trace", &trace, nullptr, nullptr)) {
        for (const char *at = trace; *at; at++)
            count += *at == '\n';
    }
    g_remove("trace");
    return count;
}

static const Tool *find_tool(ToolKind kind, Language language, bool newest)
{
    const GPtrArray *tools = toolbox_tools(bench.toolbox);
    const Tool *found = nullptr;
    for (unsigned i = 0; i < tools->len && (newest || !found); i++) {
        const Tool *tool = tools->pdata[i];
        const char *part = language == LANGUAGE_CUDA ? tool->clang : tool->library;
        if (tool->kind == kind && (kind != TOOL_LLVM || (part && tool->libdevice)))
            found = tool;
    }
    if (!found)
        cr_skip_test("this machine has no %s%s", tool_kind_names[kind],
                     kind == TOOL_LLVM ? " with libdevice" : "");
    return found;
}

const Tool *bench_oldest(ToolKind kind, Language language)
{
    return find_tool(kind, language, false);
}

const Tool *bench_newest(ToolKind kind, Language language)
{
    return find_tool(kind, language, true);
}

Source *bench_source(Language language, const char *path, const char *text)
{
    Source *source = source_new(language, path, g_bytes_new(text, strlen(text)));
    g_ptr_array_add(source->entries, g_strdup("k"));
    return source;
}

Source *bench_data(const char *name)
{
    g_autofree char *folder = fixture_source_path("tests/toolchains/data");
    g_autofree char *path = g_build_filename(folder, name, nullptr);
    g_autoptr(GError) error = nullptr;
    Source *source = source_load(path, &error);
    assert_no_error(error);
    g_ptr_array_add(source->entries, g_strdup("k"));
    return source;
}

static FrontendRequest parse_settings(const char *settings)
{
    FrontendRequest request = {};
    g_auto(GStrv) words = g_strsplit_set(settings, " =", -1);
    for (char **word = words; *word; word += 2) {
        request.emit_ir |= g_str_equal(word[0], "emit_ir");
        if (g_str_equal(word[0], "variant"))
            request.variant = (Variant)names_find(variant_names, word[1]);
        for (int axis = 0; axis < AXIS_COUNT; axis++) {
            if (g_str_equal(word[0], axis_table[axis].key))
                axes_set(&request.axes, axis, word[1]);
        }
    }
    return request;
}

static Build *expect(Build *build, const GError *error, Verdict expected)
{
    assert_no_error(error);
    cr_assert_eq(build->verdict, expected, "expected %s, found %s: %s\n%s\n%s",
                 verdict_names[expected], verdict_names[build->verdict], build->detail ?: "",
                 build->command, build->log);
    return build;
}

Build *bench_compile(const Tool *tool, const Source *source, const char *settings, Verdict expected)
{
    FrontendRequest request = parse_settings(settings);
    axes_set(&request.axes, AXIS_FRONTEND, tool ? tool->name : nullptr);
    g_autoptr(GError) error = nullptr;
    Build *build = build_frontend(bench.builder, source, &request, &error);
    return expect(build, error, expected);
}

Build *bench_assemble(const Tool *tool, GBytes *ptx, const char *settings, Verdict expected)
{
    Axes axes = parse_settings(settings).axes;
    axes_set(&axes, AXIS_PTXAS, tool->name);
    g_autoptr(GError) error = nullptr;
    Build *build = build_assemble(bench.builder, ptx, &axes, &error);
    return expect(build, error, expected);
}

const char *bench_text(const Build *build)
{
    return g_bytes_get_data(build->output, nullptr);
}
