/* `run --dry-run`: the cells of the plans, and why any is left out. */
#pragma once

#include <glib.h>

void dry_run_print(const GPtrArray *plans, bool as_json);
