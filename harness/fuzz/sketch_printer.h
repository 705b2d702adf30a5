/* What the printers of sketches share. */
#pragma once

#include "harness/fuzz/sketch.h"

typedef struct {
    const Sketch *sketch;
    const char *name; /* of the kernel */
    GString *module;  /* to which the kernel's functions go, before the kernel does */
    GString *body;    /* of the function that is being printed */
    GStringChunk *strings;
    int depth;
    unsigned written; /* a bit for each output word */
} SketchPrinter;

/* A formatted string that lives as long as the printer. */
char *sketch_say(SketchPrinter *printer, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Likewise: `template`, with each $X replaced by words[X]. */
char *sketch_expand(SketchPrinter *printer, const char *template, char *const words[128]);
