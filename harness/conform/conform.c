/* Probes run in batches, one batch a thread: enough for ptxas's start-up not to matter. */
#include "harness/conform/conform.h"

#include "harness/conform/compare.h"
#include "support/error.h"
#include "support/interrupt.h"

enum {
    BATCH_PROBES = 48
};

typedef struct {
    const GPtrArray *probes;
    const ConformOptions *options;
    GArray *results;
    GMutex lock; /* of the next two */
    Answers *answers;
    GError *error;
} Run;

typedef struct {
    Sample sample;
    Emulation emulation;
    DeviceTrial trial;
} Check;

static Standing judge_values(const Check *check, unsigned examples, Answer *answer, GString *detail)
{
    const Sample *sample = &check->sample;
    const Emulation *emulation = &check->emulation;
    bool is_same = g_bytes_equal(answer->values[0], answer->values[1]);
    Match plain = compare_answer(sample, emulation, answer->values[0],
                                 is_same ? "on the GPU" : "at -O0", examples, detail);
    Match optimised =
        is_same ? plain
                : compare_answer(sample, emulation, answer->values[1], "at -O3", examples, detail);
    Match best = MIN(plain, optimised), worst = MAX(plain, optimised);
    GBytes *digested =
        best == MATCH_WITHIN_BOUND ? emulation->answer : answer->values[best != plain];
    answer->digest = compare_digest(sample, emulation, digested);
    return worst == MATCH_NONE && best != MATCH_NONE ? STANDING_PTXAS : (Standing)worst;
}

/* `answer` is what the GPU said, and is brought up to date. */
static Standing judge(const Check *check, unsigned examples, Answer *answer, GString *detail)
{
    const Emulation *emulation = &check->emulation;
    if (answer->standing == STANDING_REFUSED)
        return STANDING_REFUSED;
    if (emulation->verdict != VERDICT_PASS) {
        g_string_append(detail, emulation->detail);
        bool is_declined =
            emulation->verdict == VERDICT_UNSUPPORTED && answer->standing == STANDING_UNRECORDED;
        return is_declined ? STANDING_REFUSED : STANDING_DIFFERS;
    }
    if (answer->values[0])
        return answer->standing = judge_values(check, examples, answer, detail);
    if (answer->standing == STANDING_UNRECORDED)
        return STANDING_UNRECORDED;
    if (answer->digest == compare_digest(&check->sample, emulation, emulation->answer))
        return answer->standing == STANDING_DIFFERS ? STANDING_EXACT : answer->standing;
    g_string_append(detail, "    its results do not have the hash of the GPU's\n");
    return STANDING_DIFFERS;
}

static Answer answer_of(const Run *run, const Check *check, GString *detail)
{
    const DeviceTrial *trial = &check->trial;
    const Answer *saved =
        run->options->saved ? answers_find(run->options->saved, check->sample.key) : nullptr;
    Answer answer = {.key = check->sample.key, .standing = STANDING_UNRECORDED};
    if (saved)
        return *saved;
    if (trial->problem) {
        g_string_append_printf(detail, "    %s\n", trial->problem);
        answer.standing = trial->is_refused ? STANDING_REFUSED : STANDING_DIFFERS;
    }
    /* What only the optimiser cannot assemble or run is its own fault. */
    if (trial->answers[0]) {
        answer.standing = STANDING_DIFFERS;
        answer.values[0] = trial->answers[0];
        answer.values[1] = trial->answers[1] ?: trial->answers[0];
    }
    return answer;
}

static void conclude(Run *run, const Check *check, ProbeResult *result)
{
    GString *detail = g_string_new(nullptr);
    Answer answer = answer_of(run, check, detail);
    result->standing = judge(check, run->options->examples, &answer, detail);
    if (check->trial.problem && result->standing < STANDING_DIFFERS)
        result->standing = answer.standing = STANDING_PTXAS;
    result->detail = g_string_free(detail, detail->len == 0);
    /* Values would hide that the optimised build never gave any. */
    if (result->standing == STANDING_EXACT ||
        (check->trial.problem && result->standing == STANDING_PTXAS))
        answer.values[0] = answer.values[1] = nullptr;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&run->lock);
    if (answer.standing != STANDING_UNRECORDED)
        answers_add(run->answers, &answer);
}

/* Takes `error`. False once any thread has failed, or the user has interrupted. */
static bool carry_on(Run *run, GError *error)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&run->lock);
    if (!run->error && !interrupt_requested())
        run->error = g_steal_pointer(&error);
    g_clear_error(&error);
    return !run->error && !interrupt_requested();
}

static bool agrees(const Check *check, GBytes *answer)
{
    return answer &&
           compare_answer(&check->sample, &check->emulation, answer, "", 0, nullptr) != MATCH_NONE;
}

static bool needs_rewording(const Check *check)
{
    return check->sample.probe->reworded && check->emulation.answer && check->trial.answers[1] &&
           !agrees(check, check->trial.answers[0]) && !agrees(check, check->trial.answers[1]);
}

/* Where both levels disagree with the emulator, and the reworded probe agrees, its answer takes the
 * place of the first level's. */
static bool try_rewordings(const Device *device, Check *checks, size_t count, GError **error)
{
    Probe probes[BATCH_PROBES];
    Sample samples[BATCH_PROBES];
    DeviceTrial retrials[BATCH_PROBES] = {};
    g_autoptr(GPtrArray) trials = g_ptr_array_new();
    for (size_t i = 0; i < count; i++) {
        if (!needs_rewording(&checks[i]))
            continue;
        probes[i] = *checks[i].sample.probe;
        probes[i].body = probes[i].reworded;
        samples[i] = checks[i].sample;
        samples[i].probe = &probes[i];
        retrials[i].sample = &samples[i];
        g_ptr_array_add(trials, &retrials[i]);
    }
    bool ran = device_run(device, trials, 1, error);
    for (size_t i = 0; i < count; i++) {
        if (agrees(&checks[i], retrials[i].answers[0])) {
            g_bytes_unref(checks[i].trial.answers[0]);
            checks[i].trial.answers[0] = g_steal_pointer(&retrials[i].answers[0]);
        }
        device_trial_clear(&retrials[i]);
    }
    return ran;
}

static void run_batch(void *first_result, void *data)
{
    Run *run = data;
    ProbeResult *results = first_result;
    size_t first = (size_t)(results - (ProbeResult *)run->results->data);
    size_t count = carry_on(run, nullptr) ? MIN(run->probes->len - first, BATCH_PROBES) : 0;
    Check checks[BATCH_PROBES] = {};
    g_autoptr(GPtrArray) trials = g_ptr_array_new();
    for (size_t i = 0; i < count; i++) {
        Check *check = &checks[i];
        sample_init(&check->sample, run->probes->pdata[first + i], run->answers->cases,
                    run->answers->seed);
        emulation_init(&check->emulation, &check->sample, run->answers->sm);
        check->trial.sample = &check->sample;
        if (check->emulation.verdict != VERDICT_UNSUPPORTED)
            g_ptr_array_add(trials, &check->trial);
    }
    GError *error = nullptr;
    if (run->options->device && device_run(run->options->device, trials, DEVICE_LEVELS, &error))
        try_rewordings(run->options->device, checks, count, &error);
    bool is_whole = carry_on(run, error);
    for (size_t i = 0; i < count; i++) {
        if (is_whole)
            conclude(run, &checks[i], &results[i]);
        device_trial_clear(&checks[i].trial);
        emulation_clear(&checks[i].emulation);
        sample_clear(&checks[i].sample);
    }
}

static void result_clear(void *result)
{
    g_free(((ProbeResult *)result)->detail);
}

GArray *conform_run(const GPtrArray *probes, const ConformOptions *options, Answers *answers,
                    GError **error)
{
    g_autoptr(GArray) results = g_array_new(false, true, sizeof(ProbeResult));
    g_array_set_clear_func(g_array_set_size(results, probes->len), result_clear);
    for (guint i = 0; i < probes->len; i++)
        g_array_index(results, ProbeResult, i).standing = STANDING_UNRECORDED;
    Run run = {.probes = probes, .options = options, .results = results, .answers = answers};
    GThreadPool *pool = g_thread_pool_new(run_batch, &run, (int)options->jobs, false, nullptr);
    for (guint first = 0; first < probes->len; first += BATCH_PROBES)
        g_thread_pool_push(pool, &g_array_index(results, ProbeResult, first), nullptr);
    g_thread_pool_free(pool, false, true);
    g_mutex_clear(&run.lock);
    if (!run.error)
        return g_steal_pointer(&results);
    g_propagate_error(error, run.error);
    return nullptr;
}
