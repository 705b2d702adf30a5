/* Installing toolchains from conda-forge. Each is built in a hidden folder, probed, and then
 * renamed into place, so a failure or a kill leaves nothing half-made that discovery would see. */
#pragma once

#include <glib.h>

#include "toolchains/tool.h"

/* The headers and libdevice that come with a front end when the machine has none. */
#define INSTALL_DEFAULT_CUDA "13.0"

typedef struct Installer Installer;

/* Told what is going on, from any thread but one at a time. A `passing` line is replaced soon. */
typedef void InstallProgress(const char *line, bool passing);

/* An installer does nothing until it is needed. From its first download until it is freed, other
 * installers wait. */
Installer *installer_new(InstallProgress *progress);
void installer_free(Installer *installer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Installer, installer_free)

/* The versions (strings, oldest first) that conda-forge has. Borrowed. */
const GPtrArray *installer_available(Installer *installer, ToolKind kind, GError **error);

/* Whether `spec` is installed or on offer. The error lists the nearest versions. */
bool installer_check(Installer *installer, ToolSpec spec, GError **error);

/* Installs the newest release that `spec` selects. If it names a version that is installed
 * already, the network is not used. */
bool installer_install(Installer *installer, ToolSpec spec, GError **error);

/* Installs exactly these packages (see conda.h), which must make a tool with this hash. */
bool installer_install_pinned(Installer *installer, ToolSpec spec, char *const *pins, Hash hash,
                              GError **error);

/* The folders of the installed toolchains that `spec` selects. */
GStrv install_find(ToolSpec spec);

bool install_remove(const char *folder, GError **error);
