/* Candidates go to the compiler lightest first and several to a module, because a compiler's start
 * costs more than a small kernel does. */
#include "harness/fuzz/shrink.h"

enum {
    /* A module is closed at either of these. */
    MODULE_PROGRAMS = 48,
    MODULE_INSTRUCTIONS = 300,
};

typedef struct {
    const Rig *rig;
    const Symptom *symptom;
    GHashTable *tried; /* hashes of the text of programs */
} Shrinker;

static int compare_weights(const void *a, const void *b, void *generator)
{
    unsigned (*weight)(const void *) = ((const FuzzGenerator *)generator)->weight;
    unsigned x = weight(*(void *const *)a), y = weight(*(void *const *)b);
    return (x > y) - (x < y);
}

static bool is_untried(Shrinker *shrinker, const void *program)
{
    g_autoptr(GString) text = g_string_new("");
    shrinker->rig->generator->print_kernel(program, "k", text);
    Hash hash = hash_data(text->str, text->len);
    return g_hash_table_add(shrinker->tried, g_memdup2(&hash.low, sizeof hash.low));
}

/* Moves the next candidates, from `next` on, into subjects. */
static GPtrArray *next_module(Shrinker *shrinker, const Subject *parent, GPtrArray *candidates,
                              guint *next)
{
    const FuzzGenerator *generator = shrinker->rig->generator;
    GPtrArray *subjects = g_ptr_array_new_with_free_func((GDestroyNotify)subject_free);
    unsigned instructions = 0, limit = generator->weight(parent->program);
    while (*next < candidates->len && subjects->len < MODULE_PROGRAMS &&
           instructions < MODULE_INSTRUCTIONS) {
        void *program = candidates->pdata[*next];
        if (generator->weight(program) >= limit || !is_untried(shrinker, program)) {
            ++*next;
            continue;
        }
        Subject *subject =
            subject_new(shrinker->rig, g_ptr_array_steal_index(candidates, *next), parent->number);
        instructions += subject->traits.instructions;
        g_ptr_array_add(subjects, subject);
    }
    return subjects;
}

static bool witness_agrees(const Shrinker *shrinker, Subject *subject, bool *agrees, GError **error)
{
    Batch batch = {.rig = shrinker->rig, .setting = shrinker->symptom->witness};
    g_autoptr(GArray) results = results_new(1);
    Result *result = &g_array_index(results, Result, 0);
    if (batch.setting && !batch_run(&batch, &subject, result, 1, error))
        return false;
    result_judge(shrinker->rig, subject, result);
    *agrees = !batch.setting || result->verdict == VERDICT_PASS;
    return true;
}

/* Sets `found` to the first subject that has the symptom, and takes it out of `subjects`. */
static bool try_module(const Shrinker *shrinker, GPtrArray *subjects, Subject **found,
                       GError **error)
{
    const Symptom *symptom = shrinker->symptom;
    Batch batch = {shrinker->rig, symptom->setting,
                   .stops_at_defeat = symptom->verdict != VERDICT_MISMATCH};
    g_autoptr(GArray) results = results_new(subjects->len);
    if (!batch_run(&batch, (Subject **)subjects->pdata, &g_array_index(results, Result, 0),
                   subjects->len, error))
        return false;
    for (guint i = 0; i < subjects->len && !*found; i++) {
        Result *result = &g_array_index(results, Result, i);
        if (symptom->verdict == VERDICT_MISMATCH)
            result_judge(shrinker->rig, subjects->pdata[i], result);
        bool keeps = result->verdict == symptom->verdict && result->stage == symptom->stage;
        if (keeps && !witness_agrees(shrinker, subjects->pdata[i], &keeps, error))
            return false;
        if (keeps)
            *found = g_ptr_array_steal_index(subjects, i);
    }
    return true;
}

static bool find_lighter(Shrinker *shrinker, const Subject *parent, Subject **found, GError **error)
{
    const FuzzGenerator *generator = shrinker->rig->generator;
    g_autoptr(GPtrArray) candidates = g_ptr_array_new_with_free_func(generator->free_program);
    generator->shrink(parent->program, candidates);
    g_ptr_array_sort_with_data(candidates, compare_weights, (void *)generator);
    for (guint next = 0; next < candidates->len && !*found;) {
        g_autoptr(GPtrArray) subjects = next_module(shrinker, parent, candidates, &next);
        if (subjects->len && !try_module(shrinker, subjects, found, error))
            return false;
    }
    return true;
}

bool shrink_subject(const Rig *rig, const Symptom *symptom, Subject **subject, GError **error)
{
    g_autoptr(GHashTable) tried =
        g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, nullptr);
    Shrinker shrinker = {rig, symptom, tried};
    for (;;) {
        Subject *lighter = nullptr;
        if (!find_lighter(&shrinker, *subject, &lighter, error))
            return false;
        if (!lighter)
            return true;
        subject_free(*subject);
        *subject = lighter;
    }
}
