/* Files that are embedded at build time; reports/meson.build lists them. */
#pragma once

extern const char asset_schema_sql[];
