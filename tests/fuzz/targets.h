/* Fuzz targets: each gives any bytes to one of the project's parsers, and aborts if an invariant
 * breaks. They write files in the working folder. run.sh drives them with libFuzzer. */
#pragma once

#include <glib.h>

typedef struct {
    const char *name; /* also that of its folder in seeds/ */
    /* A NUL follows the data. Returns whether the input was accepted. */
    gboolean (*run)(const char *data, size_t size_bytes);
} ParserTarget;

/* Ends with a null name. */
extern const ParserTarget parser_targets[];

gboolean fuzz_ptx(const char *data, size_t size_bytes);
