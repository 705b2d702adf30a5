/* Benchmark: false greens and false alarms, beside plain comparisons at 1e-6 and 1e-4.
 *
 *     bench-mutations [--count N] [--seeds N] [--only mutants|alarms] [-D NAME=VALUE]...
 *                     [KERNEL...]
 *
 * Mutants are optimised builds of catalogue kernels with one instruction changed. One changes
 * behaviour if, on any seed, it does not finish or an output's bits differ from the original's;
 * every dropped barrier counts as well. A plain comparison passes |x - e| <= t + t|e|, compares
 * integers exactly, and sees crashes and hangs but not races. Alarms are counted on the unchanged
 * builds of every front end, opt level and fp mode. The exit status is 1 if under 99% of the
 * mutants are caught, or if there is an alarm. */
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "harness/judge/bounds.h"
#include "tests/bench/mutate.h"
#include "tests/bench/specimen.h"

enum {
    MAX_SEEDS = 100,
    STEP_BUDGET = 20000000,
    DRAWS_PER_MUTANT = 12,
};

typedef enum {
    JUDGE_DIFFKERN,
    JUDGE_TIGHT,
    JUDGE_LAX,
    JUDGE_COUNT,
} Judge;

static const double plain_tolerances[JUDGE_COUNT] = {[JUDGE_TIGHT] = 1e-6, [JUDGE_LAX] = 1e-4};

typedef struct {
    unsigned total;
    unsigned flagged[JUDGE_COUNT];
} Score;

typedef struct {
    Score mutants[MUTATION_KIND_COUNT];
    unsigned caught_on_first_seed;
    unsigned harmless;
    Score alarms[FP_FAST + 1];
    unsigned undecided;
} Scores;

/* One kernel, with its trials and bounds made as they are needed. */
typedef struct {
    const Laboratory *laboratory;
    const Manifest *manifest;
    int seeds;
    Specimen *donors[FP_FAST + 1];
    Trial *trials[MAX_SEEDS];
    Bounds *bounds[FP_FAST + 1][MAX_SEEDS];
} Subject;

static void subject_clear(Subject *subject)
{
    for (FpMode fp = FP_DEFAULT; fp <= FP_FAST; fp++) {
        specimen_free(subject->donors[fp]);
        for (int seed = 0; seed < subject->seeds; seed++)
            bounds_free(subject->bounds[fp][seed]);
    }
    for (int seed = 0; seed < subject->seeds; seed++)
        g_clear_pointer(&subject->trials[seed], trial_free);
}

static const Trial *trial_of(Subject *subject, int seed)
{
    if (!subject->trials[seed])
        subject->trials[seed] = trial_for_seed(subject->manifest, (uint64_t)seed + 1);
    return subject->trials[seed];
}

static const Bounds *bounds_of(Subject *subject, FpMode fp, int seed)
{
    const GPtrArray *frontends = subject->laboratory->frontends;
    for (guint i = frontends->len; i > 0 && !subject->donors[fp]; i--)
        subject->donors[fp] = specimen_new(subject->laboratory, subject->manifest,
                                           frontends->pdata[i - 1], nullptr, fp);
    if (!subject->bounds[fp][seed])
        subject->bounds[fp][seed] =
            bounds_from(subject->donors[fp], trial_of(subject, seed), fp, g_get_num_processors());
    return subject->bounds[fp][seed];
}

static Outcome *emulate(Subject *subject, const EmuProgram *program, GHashTable *symbols, int seed,
                        bool unchecked)
{
    EmuOptions options = {.threads = g_get_num_processors(),
                          .unchecked = unchecked,
                          .seed = (uint64_t)seed,
                          .step_budget = STEP_BUDGET};
    return emu_run(program, trial_of(subject, seed)->workload, symbols, &options);
}

static Verdict verdict_of(Subject *subject, FpMode fp, int seed, const Outcome *outcome)
{
    if (outcome->verdict != VERDICT_PASS)
        return outcome->verdict;
    const Trial *trial = trial_of(subject, seed);
    const Bounds *bounds =
        judge_needs_bounds(trial, outcome) ? bounds_of(subject, fp, seed) : nullptr;
    g_auto(Judgement) judgement = judge_outcome(trial, bounds, outcome);
    return judgement.verdict;
}

static bool fails_plainly(const Trial *trial, const Outcome *outcome, double tolerance)
{
    if (outcome->verdict != VERDICT_PASS)
        return true;
    g_autoptr(GArray) outputs = g_array_copy(trial->outputs);
    g_array_set_clear_func(outputs, nullptr);
    for (guint i = 0; i < outputs->len; i++) {
        Expected *expected = &g_array_index(outputs, Expected, i);
        const Buffer *buffer = trial->workload->buffers->pdata[expected->buffer];
        double allowed = value_is_float(buffer->type) ? tolerance : 0;
        expected->tolerance = (Tolerance){.stated = true, .abs = allowed, .rel = allowed};
    }
    Trial plain = *trial;
    plain.outputs = outputs;
    g_auto(Judgement) judgement = judge_outcome(&plain, nullptr, outcome);
    return judgement.verdict == VERDICT_MISMATCH;
}

static bool same_results(const Trial *trial, const Outcome *a, const Outcome *b)
{
    bool same = a->verdict == b->verdict;
    for (guint i = 0; same && a->verdict == VERDICT_PASS && i < trial->outputs->len; i++) {
        uint32_t buffer = g_array_index(trial->outputs, Expected, i).buffer;
        same = g_bytes_equal(a->buffers->pdata[buffer], b->buffers->pdata[buffer]);
    }
    return same;
}

/* An unchanged build, and what it gives for each seed. */
typedef struct {
    const char *frontend;
    Specimen *specimen;
    Outcome *outcomes[MAX_SEEDS];
} Original;

typedef struct {
    bool is_valid;
    bool changes;
    bool flagged[JUDGE_COUNT];
    int first_seed_caught;
    double most_ulps;     /* from the original, in units of an ordinary element's last place */
    double most_of_reach; /* from the donor */
} Fate;

static void measure(Subject *subject, int seed, const Outcome *original, const Outcome *mutated,
                    Fate *fate)
{
    const Trial *trial = trial_of(subject, seed);
    for (guint index = 0; index < trial->outputs->len; index++) {
        const OutputBounds *output = &bounds_of(subject, FP_DEFAULT, seed)->outputs[index];
        uint32_t number = g_array_index(trial->outputs, Expected, index).buffer;
        const Buffer *buffer = trial->workload->buffers->pdata[number];
        g_auto(Column) before = column_new(buffer, original->buffers->pdata[number]);
        g_auto(Column) after = column_new(buffer, mutated->buffers->pdata[number]);
        for (size_t i = 0; i < after.count; i++) {
            if (column_same(&before, &after, i))
                continue;
            double size = fmax(fabs(column_number(&before, i)), output->typical);
            fate->most_ulps = fmax(fate->most_ulps, column_distance(&before, &after, i) /
                                                        ulp_at(buffer->type, size));
            fate->most_of_reach =
                fmax(fate->most_of_reach,
                     column_distance(&output->donor, &after, i) / bounds_leeway(output, i));
        }
    }
}

static Fate try_mutant(Subject *subject, Original *original, const char *ptx, MutationKind kind)
{
    Fate fate = {.changes = kind == MUTATION_BARRIER};
    g_autoptr(EmuProgram) program = emu_program_new(ptx, strlen(ptx), "mutant.ptx", nullptr);
    GHashTable *symbols = original->specimen->build->symbols;
    for (int seed = 0; program && seed < subject->seeds; seed++) {
        const Trial *trial = trial_of(subject, seed);
        if (!original->outcomes[seed])
            original->outcomes[seed] =
                emulate(subject, original->specimen->program, symbols, seed, true);
        g_autoptr(Outcome) plain = emulate(subject, program, symbols, seed, true);
        fate.is_valid = plain->verdict != VERDICT_UNSUPPORTED;
        if (!fate.is_valid)
            break;
        bool differs = !same_results(trial, original->outcomes[seed], plain);
        fate.changes |= differs;
        for (Judge judge = JUDGE_TIGHT; judge < JUDGE_COUNT && differs; judge++)
            fate.flagged[judge] |= fails_plainly(trial, plain, plain_tolerances[judge]);
        if (!fate.flagged[JUDGE_DIFFKERN] && (fate.changes || seed == 0)) {
            g_autoptr(Outcome) checked = emulate(subject, program, symbols, seed, false);
            fate.flagged[JUDGE_DIFFKERN] =
                verdict_is_wrong(verdict_of(subject, FP_DEFAULT, seed, checked));
            fate.first_seed_caught = seed;
            if (!fate.flagged[JUDGE_DIFFKERN] && differs && plain->verdict == VERDICT_PASS)
                measure(subject, seed, original->outcomes[seed], plain, &fate);
        }
        if (fate.flagged[JUDGE_DIFFKERN] && fate.flagged[JUDGE_TIGHT] && fate.flagged[JUDGE_LAX])
            break;
    }
    return fate;
}

static void score_fate(Scores *scores, MutationKind kind, const Fate *fate, const char *description)
{
    scores->mutants[kind].total++;
    for (Judge judge = 0; judge < JUDGE_COUNT; judge++)
        scores->mutants[kind].flagged[judge] += fate->flagged[judge];
    scores->caught_on_first_seed += fate->flagged[JUDGE_DIFFKERN] && fate->first_seed_caught == 0;
    if (fate->flagged[JUDGE_DIFFKERN])
        return;
    printf("survivor: %s\n", description);
    if (fate->most_ulps > 0)
        printf("    it moves a result by at most %.3g ulp, and uses %.0f%% of the bound\n",
               fate->most_ulps, 100 * fate->most_of_reach);
    else
        printf("    no result changes, and no two accesses race without it\n");
}

static void mutate_kernel(Subject *subject, unsigned wanted, Scores *scores)
{
    const GPtrArray *frontends = subject->laboratory->frontends;
    g_autofree Original *originals = g_new0(Original, frontends->len);
    guint count = 0;
    for (guint i = 0; i < frontends->len; i++) {
        const Tool *tool = frontends->pdata[i];
        originals[count].frontend = tool->name;
        originals[count].specimen =
            specimen_new(subject->laboratory, subject->manifest, tool, "3", FP_DEFAULT);
        count += originals[count].specimen != nullptr;
    }
    Rng rng = rng_new(1, manifest_name(subject->manifest));
    g_autoptr(GHashTable) tried = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr);
    for (unsigned draw = 0, found = 0;
         count > 0 && found < wanted && draw < DRAWS_PER_MUTANT * wanted; draw++) {
        Original *original = &originals[rng_below(&rng, count)];
        MutationKind kind = draw % MUTATION_KIND_COUNT;
        g_autoptr(GString) description = g_string_new(nullptr);
        g_string_printf(description, "%s, %s, ", manifest_name(subject->manifest),
                        original->frontend);
        g_autofree char *ptx = mutate_ptx(
            g_bytes_get_data(original->specimen->build->output, nullptr), kind, &rng, description);
        if (!ptx || !g_hash_table_add(tried, g_strdup(description->str)))
            continue;
        Fate fate = try_mutant(subject, original, ptx, kind);
        scores->harmless += fate.is_valid && !fate.changes;
        if (fate.is_valid && fate.changes) {
            score_fate(scores, kind, &fate, description->str);
            found++;
        }
    }
    for (guint i = 0; i < count; i++) {
        specimen_free(originals[i].specimen);
        for (int seed = 0; seed < subject->seeds; seed++)
            g_clear_pointer(&originals[i].outcomes[seed], outcome_free);
    }
}

static void count_alarms(Subject *subject, const Tool *tool, const char *opt, FpMode fp,
                         Scores *scores)
{
    g_autoptr(Specimen) specimen =
        specimen_new(subject->laboratory, subject->manifest, tool, opt, fp);
    for (int seed = 0; specimen && seed < subject->seeds; seed++) {
        g_autoptr(Outcome) outcome =
            emulate(subject, specimen->program, specimen->build->symbols, seed, true);
        Verdict verdict = verdict_of(subject, fp, seed, outcome);
        Score *score = &scores->alarms[fp];
        score->total++;
        score->flagged[JUDGE_DIFFKERN] += verdict_is_wrong(verdict);
        scores->undecided += verdict == VERDICT_UNSUPPORTED;
        for (Judge judge = JUDGE_TIGHT; judge < JUDGE_COUNT; judge++)
            score->flagged[judge] +=
                fails_plainly(trial_of(subject, seed), outcome, plain_tolerances[judge]);
        if (verdict != VERDICT_PASS)
            printf("%s: %s, %s, opt %s, fp %s, seed %d\n", verdict_names[verdict],
                   manifest_name(subject->manifest), tool->name, opt, fp_names[fp], seed + 1);
    }
}

static void count_alarms_by_level(Subject *subject, const Tool *tool, FpMode fp, Scores *scores)
{
    /* NVRTC has one optimised level. */
    static const char *const levels[] = {"0", "3", "1", "2"};
    for (size_t i = 0; i < (tool->kind == TOOL_NVRTC ? 2 : G_N_ELEMENTS(levels)); i++)
        count_alarms(subject, tool, levels[i], fp, scores);
}

static void print_row(const char *name, const Score *score)
{
    printf("%-10s %6u", name, score->total);
    for (Judge judge = 0; judge < JUDGE_COUNT; judge++)
        printf(" %6u %5.1f%%", score->flagged[judge],
               100.0 * score->flagged[judge] / MAX(score->total, 1));
    printf("\n");
}

static Score print_table(const char *title, const char *const *names, const Score *scores,
                         size_t count)
{
    Score all = {};
    printf("\n%-10s %6s %13s %13s %13s\n", title, "of", "diffkern", "plain 1e-6", "plain 1e-4");
    for (size_t i = 0; i < count; i++) {
        print_row(names[i], &scores[i]);
        all.total += scores[i].total;
        for (Judge judge = 0; judge < JUDGE_COUNT; judge++)
            all.flagged[judge] += scores[i].flagged[judge];
    }
    print_row("all", &all);
    return all;
}

int main(int argc, char **argv)
{
    int count = 400, seeds = 20;
    g_autofree char *only = nullptr;
    const GOptionEntry options[] = {
        {"count", 0, 0, G_OPTION_ARG_INT, &count, "Mutants that change behaviour (400)", "N"},
        {"seeds", 0, 0, G_OPTION_ARG_INT, &seeds, "Seeds (20)", "N"},
        {"only", 0, 0, G_OPTION_ARG_STRING, &only, "Run one half", "mutants|alarms"},
        {},
    };
    Laboratory laboratory = laboratory_open(argc, argv, options);
    setlinebuf(stdout);
    Scores scores = {};
    guint kernels = laboratory.manifests->len;
    for (guint i = 0; i < kernels; i++) {
        Subject subject = {.laboratory = &laboratory,
                           .manifest = laboratory.manifests->pdata[i],
                           .seeds = CLAMP(seeds, 1, MAX_SEEDS)};
        if (g_strcmp0(only, "alarms") != 0)
            mutate_kernel(&subject, ((unsigned)MAX(count, 0) + kernels - 1) / kernels, &scores);
        for (guint tool = 0; tool < laboratory.frontends->len && g_strcmp0(only, "mutants") != 0;
             tool++) {
            for (FpMode fp = FP_DEFAULT; fp <= FP_FAST; fp++)
                count_alarms_by_level(&subject, laboratory.frontends->pdata[tool], fp, &scores);
        }
        subject_clear(&subject);
    }
    laboratory_close(&laboratory);
    Score caught = {}, alarms = {};
    if (g_strcmp0(only, "alarms") != 0) {
        caught = print_table("caught", mutation_kind_names, scores.mutants, MUTATION_KIND_COUNT);
        printf("%u were caught on the first seed; %u more mutants changed nothing\n",
               scores.caught_on_first_seed, scores.harmless);
    }
    if (g_strcmp0(only, "mutants") != 0) {
        alarms = print_table("alarms", fp_names, scores.alarms, FP_FAST + 1);
        printf("%u runs were undecided\n", scores.undecided);
    }
    return caught.flagged[JUDGE_DIFFKERN] < 0.99 * caught.total ||
           alarms.flagged[JUDGE_DIFFKERN] > 0;
}
