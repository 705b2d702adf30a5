/* Lock files: the exact tools of a run, by hash, with the packages that reproduce each. */
#pragma once

#include <glib.h>

#include "toolchains/install.h"
#include "toolchains/toolbox.h"

/* Locks `tools` (const Tool, of `toolbox`), and the headers and libdevice that they use. Appends
 * the labels of those that `install` could not reproduce to `foreign`. */
bool lock_write(const char *path, const Toolbox *toolbox, const GPtrArray *tools,
                GPtrArray *foreign, GError **error);

/* A toolbox of the locked tools and no others, under their locked names. A tool that is missing or
 * has changed is an error. */
Toolbox *lock_discover(const char *path, GError **error);

/* Installs the locked tools that this machine lacks, and fails if any is still missing. */
bool lock_install(const char *path, Installer *installer, GError **error);
