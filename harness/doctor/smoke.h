/* Sends a small kernel through every tool, to show which of them work on this machine. */
#pragma once

#include "harness/gpu/gpu.h"
#include "reports/record.h"
#include "toolchains/toolbox.h"

/* Returns a CellRecord for each tool and language, whose kernel is the language's name. A front
 * end's PTX runs in the emulator. An assembler's cubin runs on `gpu`, or is only built if that is
 * null. CUDA source is left out without `has_headers`. The build cache is not used. */
GPtrArray *smoke_run(const Toolbox *toolbox, Gpu *gpu, bool has_headers, GError **error);

/* The tool that a cell tries: "llvm@14.0.6", "ptxas@12.4.131", "driver". The caller frees it. */
char *smoke_tool_label(const CellRecord *cell);
