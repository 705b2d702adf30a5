/* Tools, and the way that users name them. */
#include "toolchains/tool.h"

#include <string.h>

#include "support/error.h"
#include "support/verdict.h"

enum {
    NEAREST_COUNT = 4
};

const char *const tool_kind_names[TOOL_KIND_COUNT + 1] = {
    [TOOL_LLVM] = "llvm",         [TOOL_NVRTC] = "nvrtc", [TOOL_PTXAS] = "ptxas",
    [TOOL_NVDISASM] = "nvdisasm", [TOOL_CUDA] = "cuda",
};

Tool *tool_new(ToolKind kind, const char *version, const char *path)
{
    Tool *tool = g_new0(Tool, 1);
    tool->kind = kind;
    tool->version = g_strdup(version);
    char *rest;
    tool->major = (int)g_ascii_strtoll(version, &rest, 10);
    tool->minor = *rest == '.' ? (int)g_ascii_strtoll(rest + 1, nullptr, 10) : 0;
    tool->path = g_strdup(path);
    tool->clang_flags = g_new0(char *, 1);
    tool->archs = g_new0(char *, 1);
    tool->cuda_includes = g_new0(char *, 1);
    return tool;
}

void tool_free(Tool *tool)
{
    g_free(tool->version);
    g_free(tool->path);
    g_free(tool->clang);
    g_free(tool->library);
    g_free(tool->builtins);
    g_free(tool->libdevice);
    g_strfreev(tool->clang_flags);
    g_strfreev(tool->archs);
    g_strfreev(tool->cuda_includes);
    g_free(tool);
}

char *tool_spell_name(ToolKind kind, const char *version)
{
    return kind == TOOL_PTXAS ? g_strdup(version)
                              : g_strconcat(tool_kind_names[kind], "@", version, nullptr);
}

int tool_compare_versions(const void *a, const void *b)
{
    return strverscmp(*(char *const *)a, *(char *const *)b);
}

char *tool_label(const Tool *tool)
{
    return g_strconcat(tool->kind == TOOL_PTXAS ? "ptxas@" : "", tool->name, nullptr);
}

bool tool_version_matches(const char *version, const char *prefix)
{
    return !prefix ||
           (g_str_has_prefix(version, prefix) && !g_ascii_isdigit(version[strlen(prefix)]));
}

char *tool_nearest_versions(ToolKind kind, const GPtrArray *versions, const char *wanted)
{
    guint end = 0;
    while (end < versions->len && strverscmp(versions->pdata[end], wanted) < 0)
        end++;
    end = MIN(MAX(end + NEAREST_COUNT / 2, NEAREST_COUNT), versions->len);
    GString *list = g_string_new("");
    for (guint i = end - MIN(end, NEAREST_COUNT); i < end; i++)
        g_string_append_printf(list, "%s%s@%s", list->len ? ", " : "", tool_kind_names[kind],
                               (const char *)versions->pdata[i]);
    return g_string_free(list, FALSE);
}

static bool is_version(const char *text)
{
    return g_ascii_isdigit(*text) && !g_str_has_suffix(text, ".") &&
           !text[strspn(text, G_CSET_DIGITS G_CSET_a_2_z ".+")];
}

static bool parse_spec(const char *text, const char *const *kinds, ToolSpec *spec, GError **error)
{
    g_autofree char *kind = g_strstrip(g_ascii_strdown(text, -1));
    char *version = strchr(kind, '@');
    if (version)
        *version++ = '\0';
    int found = names_find(kinds, strcmp(kind, "clang") == 0 ? "llvm" : kind);
    if (found < 0) {
        g_autofree char *hint = error_suggestion(kind, kinds);
        return error_set(error, DK_ERROR_INPUT,
                         "unknown toolchain '%s': expected NAME or NAME@VERSION%s", text, hint);
    }
    if (version && !is_version(version))
        return error_set(error, DK_ERROR_INPUT,
                         "'%s': expected a version such as 14 or 12.4 after '@', found '%s'", text,
                         version);
    *spec = (ToolSpec){(ToolKind)found, g_intern_string(version)};
    return true;
}

bool tool_spec_parse(const char *text, ToolSpec *spec, GError **error)
{
    return parse_spec(text, tool_kind_names, spec, error);
}

bool tool_spec_parse_frontend(const char *text, ToolSpec *spec, GError **error)
{
    const char *kinds[] = {[TOOL_LLVM] = tool_kind_names[TOOL_LLVM],
                           [TOOL_NVRTC] = tool_kind_names[TOOL_NVRTC],
                           nullptr};
    return parse_spec(text, kinds, spec, error);
}
