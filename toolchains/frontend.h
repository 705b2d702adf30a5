/* Inside build_frontend: one request, resolved, on its way to a compiler. */
#pragma once

#include "toolchains/builder.h"

typedef struct {
    Builder *builder;
    const Source *source;
    const FrontendRequest *request;
    const Tool *tool;
    Target target;
    char opt; /* '0' to '3', and `fp`, as the variant changes them */
    FpMode fp;
} Compilation;

/* With the back end's own defaults, an unoptimised build marks every operation `.rn`. A donor must
 * show which roundings the source fixes, so it lets the others contract. */
#define DONOR_CONTRACTION_OPTION "-nvptx-fma-level=1"

Build *cuda_compile(const Compilation *requested, GError **error);
Build *ir_compile(const Compilation *compilation, GError **error);

/* Runs a front end, then checks and normalises its PTX and finds the entries. */
Build *frontend_run(const Compilation *compilation, const Invocation *invocation, GError **error);
