/* The compilers on this machine. A toolbox is immutable once discovered. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "support/hash.h"

typedef enum {
    TOOL_LLVM, /* a clang, a libLLVM, or both */
    TOOL_NVRTC,
    TOOL_PTXAS,
    TOOL_NVDISASM,
} ToolKind;

typedef struct {
    ToolKind kind;
    /* The axis value, interned and unique in the toolbox: "llvm@14.0.6", "nvrtc@13.0.88", and for
     * ptxas the bare version, "12.4.131". A second build of one version has a suffix. */
    const char *name;
    char *path;
    Hash hash;
} Tool;

typedef struct Toolbox Toolbox;

/* Starts a compiler only for a tool that it has not seen before. */
Toolbox *toolbox_discover(GError **error);
void toolbox_free(Toolbox *toolbox);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Toolbox, toolbox_free)

/* The tools (const Tool, borrowed, oldest first) that one value of --frontend or --ptxas selects:
 * "llvm", "llvm@14", "12.4". NULL selects all, and may give none; any other value that selects
 * nothing is an error that names the nearest tools and the command that installs it. */
GPtrArray *toolbox_select_frontends(const Toolbox *toolbox, const char *value, GError **error);
GPtrArray *toolbox_select_ptxas(const Toolbox *toolbox, const char *value, GError **error);

/* The tool with exactly this name, or NULL. */
const Tool *toolbox_find(const Toolbox *toolbox, const char *name);
