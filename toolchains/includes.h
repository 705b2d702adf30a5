/* Following #include without a compiler. Conditionals are not evaluated, so every branch counts. */
#pragma once

#include <glib.h>

#include "support/hash.h"
#include "toolchains/source.h"

/* The file that the "name" or <name> at the start of `argument` finds from the file `includer`,
 * with `folders` as the include path; null if there is none. */
char *includes_resolve(const char *argument, const char *includer, const GPtrArray *folders);

/* Stands for the name and content of every header that `source` can reach through `folders`, and
 * for each lookup that finds none. An #include of a macro counts with every header name that the
 * source, its headers or its defines give to any macro. `computed` tells whether one of those,
 * outside the last `trusted_count` folders, might still name another file. */
Hash includes_hash(const Source *source, const GPtrArray *folders, unsigned trusted_count,
                   bool *computed);

/* `#line LINE "NAME"` and a newline, with the last component of `path` as the name. */
void includes_append_line_mark(GString *text, unsigned line, const char *path);
