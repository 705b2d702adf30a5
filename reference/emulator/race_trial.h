/* Decides which racing read, if any, matters. The emulator's taint is one bit, so the read that a
 * tainted value came from is found by tainting fewer of them in each pass. */
#pragma once

#include "reference/emulator/race_history.h"

typedef struct RaceTrial RaceTrial;

typedef enum {
    RACE_TRIAL_CONTINUES,
    RACE_TRIAL_HARMLESS,
    RACE_TRIAL_PROVEN, /* the last pass tainted only the read that is to be reported */
} RaceTrialState;

/* The trial adds to `flag_sites` each site that turns out to read a flag. */
RaceTrial *race_trial_new(GHashTable *flag_sites);
void race_trial_free(RaceTrial *trial);

/* Reads that `may_be_flag` are tried site by site, and are cleared if their first use is a branch:
 * waiting on a volatile flag is no race. */
void race_trial_add(RaceTrial *trial, const RacePair *pair, bool may_be_flag);
size_t race_trial_size(const RaceTrial *trial);

/* Before the first pass. */
RaceTrialState race_trial_begin(RaceTrial *trial);

/* After each pass: the first use of a tainted value, or null. */
RaceTrialState race_trial_advance(RaceTrial *trial, const RaceUse *use);

void race_trial_rewind(RaceTrial *trial);

/* The next read to taint in this pass, if its serial number is below `serial_end`. */
const RacePair *race_trial_next(RaceTrial *trial, uint64_t serial_end);

/* This pass taints a single read. */
bool race_trial_is_single(const RaceTrial *trial);
