/* Files that are embedded at build time. */
#pragma once

extern const char asset_schema_sql[];
extern const char asset_overview_html[];
extern const char asset_finding_html[];
extern const char asset_report_css[];
extern const char asset_common_js[];
extern const char asset_grid_js[];
extern const char asset_diff_js[];
extern const char asset_overview_js[];
extern const char asset_finding_js[];
