/* Listing planned cells. */
#include "harness/cli/dry_run.h"

#include "harness/engine/plan.h"
#include "reports/json.h"

/* Prints the cells, or adds them to `json`, and returns how many there are. */
static unsigned list_cells(const GPtrArray *cells, json_t *json, unsigned *builds_only)
{
    unsigned count = 0;
    for (guint i = 0; i < cells->len; i++) {
        const CellRecord *cell = cells->pdata[i];
        if (cell_record_only_builds(cell)) {
            *builds_only += !cell->detail;
            continue;
        }
        count++;
        g_autofree char *flags = json ? nullptr : axes_to_flags(&cell->axes);
        if (json)
            json_array_append_new(json, json_of_cell(cell));
        else if (cell->detail)
            printf("left out: %s%s: %s\n", cell->kernel, flags, cell->detail);
        else
            printf("%s%s\n", cell->kernel, flags);
    }
    return count;
}

void dry_run_print(const GPtrArray *plans, bool as_json)
{
    g_autoptr(json_t) json = as_json ? json_pack("{s[]s[]}", "cells", "left_out") : nullptr;
    unsigned cells = 0, left_out = 0, builds_only = 0;
    for (guint i = 0; i < plans->len; i++) {
        const Plan *plan = plans->pdata[i];
        cells += list_cells(plan->cells, json_object_get(json, "cells"), &builds_only);
        left_out += list_cells(plan->left_out, json_object_get(json, "left_out"), &builds_only);
    }
    if (json) {
        json_print(json, stdout);
        return;
    }
    printf("%u cell%s would run, and %u would be left out.\n", cells, cells == 1 ? "" : "s",
           left_out);
    if (builds_only)
        printf("Up to %u cubins would be built but not run.\n", builds_only);
}
