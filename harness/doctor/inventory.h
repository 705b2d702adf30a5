/* A toolbox as text and as JSON, for `toolchain list` and `doctor`. */
#pragma once

#include <jansson.h>

#include "toolchains/toolbox.h"

void inventory_print_tools(const Toolbox *toolbox);

/* An array, parallel to toolbox_tools. */
json_t *inventory_tools_json(const Toolbox *toolbox);

/* A JSON string, even for a path that is not UTF-8; null for null. */
json_t *inventory_text(const char *text);

/* Prints `json` to standard output, and releases it. */
void inventory_print_json(json_t *json);
