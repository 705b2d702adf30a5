/* The fuzzer: it generates programs, tries each under every setting, and files what fails. */
#pragma once

#include "harness/engine/engine.h"
#include "harness/fuzz/causes.h"
#include "harness/fuzz/generator.h"
#include "reports/store.h"

typedef struct {
    const char *name; /* as --target takes it */
    /* Each mix of programs belongs to one of these, in turn. null-terminated. */
    const FuzzGenerator *generators[4];
} FuzzTarget;

/* Ends with a row whose name is null. */
extern const FuzzTarget fuzz_targets[];

typedef struct {
    uint64_t programs;     /* that were checked */
    uint64_t instructions; /* of those */
    uint64_t avoided;      /* left out, as likely to meet a known cause */
    uint64_t unchecked;    /* that no setting could build, run or judge */
    uint64_t failing;
    unsigned causes; /* that have a finding */
    double seconds;
} FuzzTally;

/* All is borrowed. */
typedef struct {
    const FuzzTarget *target;
    const Domain *domain; /* with one arch and one seed */
    const Toolbox *toolbox;
    uint64_t seed;
    EngineOptions engine;     /* with an uncached builder */
    bool emulates_ptx;        /* every PTX program, and not only those on which the GPU disagrees */
    double seconds;           /* after which no batch is started; 0 is no limit */
    uint64_t first, end;      /* of the programs' numbers */
    const char *const *avoid; /* families that no program may use; null-terminated, or null */
    void (*report)(const FuzzTally *tally, void *context); /* one call at a time; may be null */
    void *report_context;
} FuzzOptions;

typedef struct {
    FuzzTally tally;
    Causes *causes;
    GPtrArray *notes; /* sentences, on what was not checked or not confirmed */
} FuzzResult;

void fuzz_result_clear(FuzzResult *result);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(FuzzResult, fuzz_result_clear)

/* Takes the shard from `run`, and stores the run as it goes. After a failure or Ctrl-C, the store
 * holds every finding. */
bool fuzz_run(const FuzzOptions *options, Store *store, RunRecord *run, FuzzResult *result,
              GError **error);

/* The source of one program. The caller frees it. */
char *fuzz_program_text(const FuzzTarget *target, const char *arch, uint64_t seed, uint64_t number);
