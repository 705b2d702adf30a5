/* A toolbox as text and as JSON. */
#include "harness/doctor/inventory.h"

#include <stdio.h>
#include <string.h>

static char *ptx_version(const Tool *tool)
{
    return tool->max_ptx ? g_strdup_printf("%u.%u", tool->max_ptx / 10, tool->max_ptx % 10)
                         : nullptr;
}

static const char *limitation(const Tool *tool)
{
    if (tool->kind == TOOL_LLVM && !tool->clang)
        return " (no clang: IR only)";
    if (tool->kind == TOOL_LLVM && !tool->library)
        return " (no libLLVM: CUDA only)";
    return tool->kind == TOOL_CUDA && !tool->libdevice ? " (no libdevice)" : "";
}

static char *target_range(const Tool *tool)
{
    if (!*tool->archs)
        return g_strdup("-");
    const char *newest = tool->archs[g_strv_length(tool->archs) - 1];
    return g_strdup_printf("%s-%d", tool->archs[0],
                           (int)g_ascii_strtoll(newest + strlen("sm_"), nullptr, 10));
}

void inventory_print_tools(const Toolbox *toolbox)
{
    const GPtrArray *tools = toolbox_tools(toolbox);
    if (!tools->len) {
        puts("No toolchains were found. 'diffkern toolchain install llvm nvrtc ptxas' installs "
             "some.");
        return;
    }
    int width = 0;
    for (guint i = 0; i < tools->len; i++) {
        g_autofree char *label = tool_label(tools->pdata[i]);
        width = MAX(width, (int)strlen(label));
    }
    printf("%-*s  %-4s %-10s %-9s %s\n", width, "NAME", "PTX", "TARGETS", "HASH", "PATH");
    for (guint i = 0; i < tools->len; i++) {
        const Tool *tool = tools->pdata[i];
        g_autofree char *label = tool_label(tool);
        g_autofree char *ptx = ptx_version(tool);
        g_autofree char *targets = target_range(tool);
        printf("%-*s  %-4s %-10s %-9.8s %s%s\n", width, label, ptx ? ptx : "-", targets,
               hash_hex(tool->hash).text, tool->path, limitation(tool));
    }
}

json_t *inventory_text(const char *text)
{
    g_autofree char *valid = text ? g_utf8_make_valid(text, -1) : nullptr;
    return valid ? json_string(valid) : json_null();
}

static json_t *text_list(char *const *texts)
{
    json_t *list = json_array();
    for (; *texts; texts++)
        json_array_append_new(list, inventory_text(*texts));
    return list;
}

json_t *inventory_tools_json(const Toolbox *toolbox)
{
    const GPtrArray *tools = toolbox_tools(toolbox);
    json_t *list = json_array();
    for (guint i = 0; i < tools->len; i++) {
        const Tool *tool = tools->pdata[i];
        g_autofree char *label = tool_label(tool);
        g_autofree char *ptx = ptx_version(tool);
        const Place *place = toolbox_place(toolbox, tool, nullptr);
        json_array_append_new(
            list, json_pack("{ss ss ss ss so ss? so so ss? so so so}", "name", label, "kind",
                            tool_kind_names[tool->kind], "version", tool->version, "hash",
                            hash_hex(tool->hash).text, "path", inventory_text(tool->path), "origin",
                            place ? place->origin : nullptr, "clang", inventory_text(tool->clang),
                            "library", inventory_text(tool->library), "max_ptx", ptx, "archs",
                            text_list(tool->archs), "libdevice", inventory_text(tool->libdevice),
                            "includes", text_list(tool->cuda_includes)));
    }
    return list;
}

void inventory_print_json(json_t *json)
{
    json_dumpf(json, stdout, JSON_INDENT(2));
    putchar('\n');
    json_decref(json);
}
