/* From an execution to a verdict, with the evidence that blame needs. */
#include "harness/engine/session.h"

typedef struct {
    Sample *sample;
    const Axes *cell;
    const Execution *execution;
    const Execution *emulated;
} Hearing;

Ruling *ruling_copy(const Ruling *ruling)
{
    Ruling *copy = g_memdup2(ruling, sizeof *ruling);
    copy->detail = g_strdup(ruling->detail);
    copy->mismatch = g_memdup2(ruling->mismatch, sizeof *ruling->mismatch);
    return copy;
}

void ruling_free(Ruling *ruling)
{
    g_free(ruling->detail);
    g_free(ruling->mismatch);
    g_free(ruling);
}

static void adopt(Ruling *ruling, Judgement *judgement)
{
    g_free(ruling->detail);
    ruling->verdict = judgement->verdict;
    ruling->detail = g_steal_pointer(&judgement->detail);
    ruling->mismatch = g_steal_pointer(&judgement->mismatch);
}

static size_t output_elements(const Trial *trial)
{
    size_t count = 0;
    for (guint i = 0; i < trial->outputs->len; i++) {
        uint32_t buffer = g_array_index(trial->outputs, Expected, i).buffer;
        count += buffer_count(trial->workload->buffers->pdata[buffer]);
    }
    return count;
}

static bool lacks_reference(const Trial *trial)
{
    for (guint i = 0; i < trial->outputs->len; i++) {
        if (g_array_index(trial->outputs, Expected, i).bits)
            return false;
    }
    return true;
}

static const Expected *wrong_output(const Trial *trial, const Mismatch *mismatch)
{
    for (guint i = 0; i < trial->outputs->len; i++) {
        const Expected *expected = &g_array_index(trial->outputs, Expected, i);
        const Buffer *buffer = trial->workload->buffers->pdata[expected->buffer];
        if (g_str_equal(buffer->name, mismatch->output))
            return expected;
    }
    g_assert_not_reached();
}

static unsigned mismatch_flags(const Hearing *hearing, const Trial *trial, const Bounds *bounds,
                               const Mismatch *mismatch)
{
    const Expected *expected = wrong_output(trial, mismatch);
    const Outcome *outcome = hearing->execution->outcome;
    unsigned flags = expected->bits ? 0 : CELL_ANCHORED;
    if (bounds) {
        g_auto(Judgement) second = judge_against_donor(trial, bounds, outcome);
        flags |= second.verdict != VERDICT_MISMATCH ? CELL_AGREES_WITH_DONOR : 0;
    }
    const Trial *baseline = sample_trial(hearing->sample, nullptr, nullptr);
    if (baseline && baseline != trial && baseline->verdict == VERDICT_PASS &&
        judge_references_differ(baseline, trial, bounds))
        flags |= CELL_HOSTS_DIFFER;
    return flags;
}

static void judge(const Hearing *hearing, const Trial *trial, const Donor *donor, Ruling *ruling)
{
    const Outcome *outcome = hearing->execution->outcome;
    const Bounds *bounds = donor ? donor->bounds : nullptr;
    g_auto(Judgement) judgement = judge_outcome(trial, bounds, outcome);
    adopt(ruling, &judgement);
    ruling->flags = (judgement.loses_precision ? CELL_LOSES_PRECISION : 0) |
                    (judgement.undecided ? CELL_UNDECIDED : 0) |
                    (lacks_reference(trial) ? CELL_ANCHORED : 0) |
                    (outcome->overflowed ? CELL_OVERFLOWED : 0) |
                    (outcome->wrote_read_only ? CELL_WROTE_READ_ONLY : 0);
    ruling->decided_nothing = judgement.undecided >= output_elements(trial);
    if (ruling->mismatch) {
        ruling->flags |= mismatch_flags(hearing, trial, bounds, ruling->mismatch);
        return;
    }
    if (judgement.undecided && donor && !bounds) {
        g_autofree char *plain = ruling->detail;
        ruling->detail = g_strdup_printf("%s; no unoptimised build gives bounds (%s), so state a "
                                         "tolerance",
                                         plain, donor->problem);
    }
    if (!hearing->emulated || hearing->emulated->outcome->verdict != VERDICT_PASS)
        return;
    g_auto(Judgement) exact = judge_against_emulator(trial, hearing->emulated->outcome, outcome);
    if (exact.verdict == VERDICT_MISMATCH) {
        adopt(ruling, &exact);
        ruling->flags |= CELL_LEAVES_EMULATOR;
    }
}

static void *rule(void *context, GError **error)
{
    const Hearing *hearing = context;
    const Outcome *outcome = hearing->execution->outcome;
    g_autoptr(Ruling) ruling = g_new0(Ruling, 1);
    ruling->verdict = outcome->verdict;
    ruling->detail = g_strdup(outcome->detail);
    ruling->result = hearing->execution->result;
    if (outcome->verdict != VERDICT_PASS)
        return g_steal_pointer(&ruling);

    const Trial *trial =
        sample_trial(hearing->sample, hearing->cell->value[AXIS_HOST_CPU], nullptr);
    const Donor *donor = nullptr;
    if (judge_needs_bounds(trial, outcome) &&
        !(donor = sample_donor(hearing->sample, hearing->cell, error)))
        return nullptr;
    judge(hearing, trial, donor, ruling);
    if (ruling->verdict == VERDICT_PASS)
        ruling->flags |= judge_emptiness(trial, outcome);
    return g_steal_pointer(&ruling);
}

const Ruling *sample_rule(Sample *sample, const Axes *cell, const Execution *execution,
                          const Execution *emulated, GError **error)
{
    Hearing hearing = {sample, cell, execution, emulated};
    Hash both = hash_combine(execution->identity, emulated ? emulated->identity : (Hash){});
    g_autofree char *key =
        g_strdup_printf("ruling %s %s %s %d", hash_hex(both).text, cell->value[AXIS_HOST_CPU] ?: "",
                        cell->value[AXIS_ARCH], (int)axes_fp_mode(cell));
    return memo_get(sample->memo, key, rule, &hearing, (GDestroyNotify)ruling_free, error);
}
