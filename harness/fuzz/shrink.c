/* Candidates go to the compiler lightest first and several to a module, because a compiler's start
 * costs more than a small kernel does. */
#include "harness/fuzz/shrink.h"

#include <string.h>

enum {
    /* A module is closed at either of these. */
    MODULE_PROGRAMS = 48,
    MODULE_INSTRUCTIONS = 300,
};

typedef struct {
    const Rig *rig;
    const Symptom *symptom;
    Causes *causes;
    gint64 deadline_us;
    GHashTable *tried; /* hashes of the text of programs */
    bool asks_witness; /* about every step, and not only the last */
    bool is_repeat;
} Shrinker;

static int compare_weights(const void *a, const void *b, void *generator)
{
    unsigned (*weight)(const void *) = ((const FuzzGenerator *)generator)->weight;
    unsigned x = weight(*(void *const *)a), y = weight(*(void *const *)b);
    return (x > y) - (x < y);
}

char *shrink_text(const Rig *rig, const void *program)
{
    return rig_print(rig, program, "variant");
}

static bool is_untried(Shrinker *shrinker, const void *program)
{
    g_autofree char *text = shrink_text(shrinker->rig, program);
    Hash hash = hash_data(text, strlen(text));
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
    Batch batch = {shrinker->rig, symptom->setting, .sought = symptom->verdict,
                   .deadline_us = shrinker->deadline_us};
    g_autoptr(GArray) results = results_new(subjects->len);
    if (!batch_run(&batch, (Subject **)subjects->pdata, &g_array_index(results, Result, 0),
                   subjects->len, error))
        return false;
    for (guint i = 0; i < subjects->len && !*found; i++) {
        Result *result = &g_array_index(results, Result, i);
        if (symptom->verdict == VERDICT_MISMATCH)
            result_judge(shrinker->rig, subjects->pdata[i], result);
        bool keeps = result->verdict == symptom->verdict && result->stage == symptom->stage;
        if (keeps && shrinker->asks_witness &&
            !witness_agrees(shrinker, subjects->pdata[i], &keeps, error))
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
    for (guint next = 0;
         next < candidates->len && !*found && !deadline_has_passed(shrinker->deadline_us);) {
        g_autoptr(GPtrArray) subjects = next_module(shrinker, parent, candidates, &next);
        if (subjects->len && !try_module(shrinker, subjects, found, error))
            return false;
    }
    return true;
}

/* Appends ever lighter programs to `trail`. */
static bool descend(Shrinker *shrinker, GPtrArray *trail, GError **error)
{
    const Rig *rig = shrinker->rig;
    while (!shrinker->is_repeat) {
        Subject *lighter = nullptr;
        if (!find_lighter(shrinker, trail->pdata[trail->len - 1], &lighter, error))
            return false;
        if (!lighter)
            return true;
        g_ptr_array_add(trail, lighter);
        g_autofree char *text = shrink_text(rig, lighter->program);
        shrinker->is_repeat = causes_count_repeat(shrinker->causes, rig->generator->name, text,
                                                  causes_tool(shrinker->symptom->setting),
                                                  shrinker->symptom->verdict);
    }
    return true;
}

/* Goes back to the last program that the witness gets right. */
static bool retreat(Shrinker *shrinker, GPtrArray *trail, GError **error)
{
    for (bool agrees = false; trail->len > 1; g_ptr_array_remove_index(trail, trail->len - 1)) {
        if (!witness_agrees(shrinker, trail->pdata[trail->len - 1], &agrees, error))
            return false;
        if (agrees)
            break;
        shrinker->asks_witness = true;
        g_hash_table_remove_all(shrinker->tried);
    }
    return true;
}

/* Asking the witness doubles the cost of a step, and it seldom objects, so it is asked last. */
bool shrink_subject(const Rig *rig, const Symptom *symptom, Causes *causes, gint64 deadline_us,
                    Subject **subject, GError **error)
{
    g_autoptr(GHashTable) tried =
        g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, nullptr);
    Shrinker shrinker = {.rig = rig,
                         .symptom = symptom,
                         .causes = causes,
                         .deadline_us = deadline_us,
                         .tried = tried};
    g_autoptr(GPtrArray) trail = g_ptr_array_new_with_free_func((GDestroyNotify)subject_free);
    g_ptr_array_add(trail, *subject);
    bool ended = descend(&shrinker, trail, error) &&
                 (shrinker.is_repeat || retreat(&shrinker, trail, error)) &&
                 (!shrinker.asks_witness || descend(&shrinker, trail, error));
    *subject = shrinker.is_repeat ? nullptr : g_ptr_array_steal_index(trail, trail->len - 1);
    return ended;
}
