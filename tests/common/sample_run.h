/* Made-up runs, for tests of what stores and reports them. */
#pragma once

#include "reports/json.h"

/* Text that must stay text in every format. */
#define SAMPLE_HOSTILE "</script><img src=x onerror=\"alert(1)\"> ]]> & `a` [b](c) \033[2J"

/* Finished, and started long ago. */
RunRecord *sample_run_new(void);

/* Adds a cell, and its kernel if that is new. `settings` ("frontend=llvm@14.0.6 opt=0", with "-"
 * for none) override those of an optimised LLVM 19 cell in the emulator. A passing cell's PTX has
 * a mask and a barrier that a wrong one's lacks, and a failed build's log is SAMPLE_HOSTILE. */
CellRecord *sample_cell(RunRecord *run, const char *kernel, const char *settings, Verdict verdict);

/* Groups the kernel's failing cells, and blames the front end. */
FindingRecord *sample_finding(RunRecord *run, const char *kernel);

/* A run in which "rotate" has these verdicts under LLVM 14 and 16, and passes under 19. */
RunRecord *sample_night(Verdict llvm14, Verdict llvm16);

/* Saves the whole run in diffkern.db, and returns it. */
RunRecord *sample_save(RunRecord *run);

/* Saves a sample_night and forgets it. */
void sample_save_night(Verdict llvm14, Verdict llvm16);

/* What --json prints for the run. */
json_t *sample_json(const RunRecord *run);

GBytes *sample_bytes(const char *text);
