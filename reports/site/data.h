/* The data that each page's script draws. Both return a new reference, or null and an error. */
#pragma once

#include "reports/json.h"
#include "reports/site.h"

/* `runs` is from store_list_runs, and `findings` is sorted by urgency. */
json_t *site_overview_data(Store *store, const SiteOptions *options, const GArray *runs,
                           const GPtrArray *findings, GError **error);

json_t *site_finding_data(Store *store, const SiteOptions *options, const GArray *runs, int64_t id,
                          GError **error);

/* Cells in few bytes: {axes, values, verdicts, kernels, details, rows}. A row is an ID, a kernel,
 * a verdict, a detail and a finding's ID, and then a value for each axis; all but IDs are indexes.
 */
json_t *site_cell_table(const GPtrArray *cells, GHashTable *findings);

/* One letter for each run from index `first` on: 'x' it failed, 'f' it was fixed, '.' neither. */
json_t *site_history(Store *store, const GArray *runs, guint first, int64_t finding,
                     GError **error);
