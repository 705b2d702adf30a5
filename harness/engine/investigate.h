/* One kernel, from planned cells to findings that stand alone. */
#pragma once

#include "harness/engine/engine.h"

typedef struct {
    Builder *disassembler; /* borrowed; null leaves SASS out of the findings */
    bool is_shard;         /* the plan holds only some of the kernel's cells */
} Investigation;

/* Runs each cell of `plan` that has not passed yet, then the control cells that blame asks for,
 * which join `plan->cells`. Returns the findings (FindingRecord), which point into those cells. */
GPtrArray *investigate(Engine *engine, Plan *plan, const Investigation *options, GError **error);

/* Adds what is wrong in the finding's failing cell, and the attachments of record.h. */
bool investigate_attach(Session *session, const Plan *plan, Builder *disassembler,
                        FindingRecord *finding, GError **error);
