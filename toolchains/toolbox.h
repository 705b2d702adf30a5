/* The compilers on this machine. A toolbox is immutable once discovered.
 *
 * $DIFFKERN_TOOLCHAINS, if set, restricts discovery to a colon-separated list of folders and
 * files, in which the word "installed" stands for what `diffkern toolchain` installed or added. */
#pragma once

#include <glib.h>

#include "toolchains/places.h"
#include "toolchains/tool.h"

typedef struct Toolbox Toolbox;

/* Starts a compiler only for a tool that it has not seen before. */
Toolbox *toolbox_discover(GError **error);

/* Probes the candidates of `survey`, which it takes. With `retry_rejected`, a remembered rejection
 * is tried again. Fails only when interrupted. */
Toolbox *toolbox_from_survey(Survey *survey, bool retry_rejected, GError **error);

/* An empty toolbox, to fill by hand. toolbox_add takes `tool`, names it unless it has a name, and
 * returns it. A copy of a tool that is there already is freed, and the first one returned. */
Toolbox *toolbox_new(void);
const Tool *toolbox_add(Toolbox *toolbox, Tool *tool);

/* Drops all but the `tools` (const Tool) given, and calls each by the parallel entry of `names`. */
void toolbox_keep_only(Toolbox *toolbox, const GPtrArray *tools, const GPtrArray *names);

void toolbox_free(Toolbox *toolbox);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Toolbox, toolbox_free)

/* The tools (const Tool, borrowed, oldest first) that one value of --frontend or --ptxas selects:
 * "llvm", "llvm@14", "12.4". null selects all, and may give none; any other value that selects
 * nothing is an error that names the nearest tools and the command that installs it. */
GPtrArray *toolbox_select_frontends(const Toolbox *toolbox, const char *value, GError **error);
GPtrArray *toolbox_select_ptxas(const Toolbox *toolbox, const char *value, GError **error);

/* Likewise, and possibly empty. A tool's exact name selects that build alone. */
GPtrArray *toolbox_select(const Toolbox *toolbox, ToolSpec spec);
GPtrArray *toolbox_select_kind(const Toolbox *toolbox, ToolKind kind);

/* As toolbox_select, but selecting nothing is an error. */
GPtrArray *toolbox_require(const Toolbox *toolbox, ToolSpec spec, GError **error);

/* Every tool, by kind and then oldest first. Borrowed. */
const GPtrArray *toolbox_tools(const Toolbox *toolbox);

/* The tool with exactly this name, or null. */
const Tool *toolbox_find(const Toolbox *toolbox, const char *name);
const Tool *toolbox_find_hash(const Toolbox *toolbox, ToolKind kind, Hash hash);

/* The first place of this origin (or of any, for null) that holds the tool, or null. */
const Place *toolbox_place(const Toolbox *toolbox, const Tool *tool, const char *origin);

/* Where discovery looked, and what became of each candidate. Borrowed. */
const Survey *toolbox_survey(const Toolbox *toolbox);
