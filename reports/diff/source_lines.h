/* The lines of a kernel's source, by the file and number that compilers give them. */
#pragma once

#include "reports/diff/listing.h"

typedef struct SourceLines SourceLines;

/* `text` is the file at `path`, and may hold others between #line marks. */
SourceLines *source_lines_new(const char *path, GBytes *text);
void source_lines_free(SourceLines *lines);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SourceLines, source_lines_free)

/* One line (borrowed), or null. `file` has no folder, and `lines` may be null. */
const char *source_lines_text(const SourceLines *lines, const char *file, unsigned number);

/* Whether `file` is the source itself, and not a header. `lines` may be null. */
bool source_lines_is_own(const SourceLines *lines, const char *file);

/* "kernel.cu:12: out[i] = x;", without the text if `lines` is null or lacks it. null if the line
 * has no source. The caller frees it. */
char *source_lines_describe(const SourceLines *lines, const Line *line);

/* The file without its headers, each line at its own number. null if `lines` is, if the file is
 * very long, or if it is PTX (which is shown as such) or bitcode. */
GBytes *source_lines_own_text(const SourceLines *lines);
