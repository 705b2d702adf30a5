/* The schema and the report's markup, styles and scripts, each as a string.
 *
 * ccache 4.7 does not see what #embed reads. Naming __TIME__ here makes it preprocess this file. */
#include "reports/assets.h"

/* They are UTF-8, whose bytes do not all fit a signed char. */
#pragma GCC diagnostic ignored "-Wconversion"

const char asset_schema_sql[] = {
#embed "store/schema.sql" suffix(, )
    0};

const char asset_overview_html[] = {
#embed "site/overview.html" suffix(, )
    0};

const char asset_finding_html[] = {
#embed "site/finding.html" suffix(, )
    0};

const char asset_report_css[] = {
#embed "site/report.css" suffix(, )
    0};

const char asset_common_js[] = {
#embed "site/common.js" suffix(, )
    0};

const char asset_grid_js[] = {
#embed "site/grid.js" suffix(, )
    0};

const char asset_diff_js[] = {
#embed "site/diff.js" suffix(, )
    0};

const char asset_overview_js[] = {
#embed "site/overview.js" suffix(, )
    0};

const char asset_finding_js[] = {
#embed "site/finding.js" suffix(, )
    0};
