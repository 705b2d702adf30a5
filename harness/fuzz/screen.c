/* From a batch to findings. PTX programs are held against each other, and emulated only when the
 * settings disagree; source programs are all held against the host. */
#include "harness/fuzz/screen.h"

#include <inttypes.h>

#include "harness/fuzz/shrink.h"

enum {
    NOTE_LIMIT = 20,
    /* How long work on failures may go on once the time is up: a twentieth of that time, within
     * these limits; but longer for a run's first finding. */
    LEAST_GRACE_SECONDS = 2,
    MOST_GRACE_SECONDS = 10,
    FIRST_GRACE_SECONDS = 60,
};

/* The results of a batch: a row for each subject, with a column for each setting. */
typedef struct {
    const Rig *rig;
    GArray *results;
} Sheet;

static const Axes *setting_at(const Rig *rig, guint index)
{
    return &g_array_index(rig->settings, Axes, index);
}

static Result *row_of(const Sheet *sheet, guint subject)
{
    return &g_array_index(sheet->results, Result, (size_t)subject * sheet->rig->settings->len);
}

void screen_note(Screen *screen, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *note = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    GPtrArray *notes = screen->result->notes;
    g_mutex_lock(&screen->lock);
    if (notes->len < NOTE_LIMIT &&
        !g_ptr_array_find_with_equal_func(notes, note, g_str_equal, nullptr))
        g_ptr_array_add(notes, g_steal_pointer(&note));
    g_mutex_unlock(&screen->lock);
}

static bool has_findings(Screen *screen)
{
    g_autoptr(GMutexLocker) locker [[maybe_unused]] = g_mutex_locker_new(&screen->lock);
    return screen->result->tally.causes > 0;
}

static gint64 deadline_us(Screen *screen)
{
    double grace = has_findings(screen) ? CLAMP(screen->options->seconds / 20, LEAST_GRACE_SECONDS,
                                                MOST_GRACE_SECONDS)
                                        : FIRST_GRACE_SECONDS;
    return screen->end_us ? screen->end_us + (gint64)(grace * G_USEC_PER_SEC) : 0;
}

static bool is_covered(Screen *screen, const Rig *rig, const Subject *subject, guint setting)
{
    return causes_cover(screen->result->causes, rig->generator->name, &subject->traits,
                        causes_tool(setting_at(rig, setting)));
}

bool screen_wants(Screen *screen, const Rig *rig, const Subject *subject)
{
    bool is_avoided = false;
    for (const char *const *family = screen->options->avoid; family && *family; family++) {
        if (!fuzz_traits_has_family(&subject->traits, *family))
            continue;
        is_avoided = true;
        g_mutex_lock(&screen->lock);
        g_hash_table_add(screen->met, (char *)*family);
        g_mutex_unlock(&screen->lock);
    }
    for (guint s = 0; !is_avoided && s < rig->settings->len; s++) {
        if (!is_covered(screen, rig, subject, s))
            return true;
    }
    return false;
}

/* `screen` is null to leave no subject out. */
static bool fill_column(const Sheet *sheet, Screen *screen, const GPtrArray *subjects,
                        guint setting, GError **error)
{
    const Rig *rig = sheet->rig;
    g_autoptr(GPtrArray) chosen = g_ptr_array_new();
    g_autoptr(GPtrArray) places = g_ptr_array_new();
    for (guint i = 0; i < subjects->len; i++) {
        if (screen && is_covered(screen, rig, subjects->pdata[i], setting))
            continue;
        g_ptr_array_add(chosen, subjects->pdata[i]);
        g_ptr_array_add(places, row_of(sheet, i) + setting);
    }
    g_autoptr(GArray) column = results_new(chosen->len);
    Batch batch = {rig, setting_at(rig, setting), .cpu = screen ? &screen->cpu : nullptr,
                   .deadline_us = screen ? deadline_us(screen) : 0};
    if (chosen->len && !batch_run(&batch, (Subject **)chosen->pdata,
                                  &g_array_index(column, Result, 0), chosen->len, error))
        return false;
    for (guint i = 0; i < chosen->len; i++) {
        *(Result *)places->pdata[i] = g_array_index(column, Result, i);
        g_array_index(column, Result, i) = (Result){};
    }
    return true;
}

static bool settings_agree(const Rig *rig, const Result *row)
{
    GBytes *first = nullptr;
    unsigned outputs = 0;
    for (guint s = 0; s < rig->settings->len; s++) {
        GBytes *output = result_output(&row[s]);
        if (result_is_failure(&row[s]) || (first && output && !g_bytes_equal(first, output)))
            return false;
        first = first ?: output;
        outputs += output != nullptr;
    }
    return outputs > 1;
}

/* A Result for each subject and setting, judged. */
static GArray *try_subjects(Screen *screen, const Rig *rig, const GPtrArray *subjects,
                            GError **error)
{
    g_autoptr(GArray) results = results_new(subjects->len * rig->settings->len);
    Sheet sheet = {rig, results};
    for (guint s = 0; s < rig->settings->len; s++) {
        if (!fill_column(&sheet, screen, subjects, s, error))
            return nullptr;
    }
    for (guint i = 0; i < subjects->len; i++) {
        Result *row = row_of(&sheet, i);
        if (!rig->generator->expect && settings_agree(rig, row))
            continue;
        for (guint s = 0; s < rig->settings->len; s++)
            result_judge(rig, subjects->pdata[i], &row[s]);
    }
    return g_steal_pointer(&results);
}

static Symptom symptom_of(const Rig *rig, const Result *row, guint failing)
{
    Symptom symptom = {setting_at(rig, failing), row[failing].verdict, row[failing].stage, nullptr};
    bool trusts_emulator = !rig->generator->expect && symptom.verdict == VERDICT_MISMATCH;
    for (guint s = 0; trusts_emulator && !symptom.witness && s < rig->settings->len; s++) {
        if (row[s].verdict == VERDICT_PASS && axes_is(setting_at(rig, s), AXIS_ON, "gpu"))
            symptom.witness = setting_at(rig, s);
    }
    return symptom;
}

static const char *why_not_recurring(const Rig *rig, Subject *subject, const Result *result)
{
    GBytes *output = result_output(result);
    if (output && subject_expect(rig, subject) && !g_bytes_equal(output, subject->expected))
        return "every setting gives one result and the emulator another, which --on emu,gpu with "
               "that --program makes a finding";
    return "it did not recur";
}

/* Tries the reduced program under every setting. `detail` is set to what goes wrong. */
static Exemplar *exemplar_new(const Rig *rig, Subject *subject, const Symptom *symptom,
                              char **detail, GError **error)
{
    g_autoptr(GPtrArray) alone = g_ptr_array_new();
    g_ptr_array_add(alone, subject);
    g_autoptr(GArray) row = try_subjects(nullptr, rig, alone, error);
    if (!row)
        return nullptr;
    Exemplar *exemplar = g_new(Exemplar, 1);
    *exemplar = (Exemplar){.generator = rig->generator->name,
                           .number = subject->number,
                           .verdict = symptom->verdict,
                           .tools = g_ptr_array_new(),
                           .joins_on_one_family = rig->generator->joins_on_one_family,
                           .text = shrink_text(rig, subject->program)};
    fuzz_traits_init(&exemplar->traits);
    rig->generator->describe(subject->program, &exemplar->traits);
    for (guint s = 0; s < row->len; s++) {
        const Result *result = &g_array_index(row, Result, s);
        const char *tool = causes_tool(setting_at(rig, s));
        bool is_first_seen = setting_at(rig, s) == symptom->setting;
        if (is_first_seen) {
            exemplar->recurs = result_is_failure(result);
            *detail = g_strdup(exemplar->recurs ? result->detail
                                                : why_not_recurring(rig, subject, result));
        }
        if ((is_first_seen || result->verdict == symptom->verdict) &&
            !g_ptr_array_find(exemplar->tools, tool, nullptr))
            g_ptr_array_add(exemplar->tools, (char *)tool);
    }
    return exemplar;
}

/* `obstacle` says why the program could not be judged, or is null if it failed. */
static bool file_cause(Screen *screen, const Rig *rig, Subject *subject, FuzzCause *cause,
                       const char *obstacle, GError **error)
{
    unsigned findings = 0;
    bool filed = casebook_file(&screen->book, rig, subject, cause->name, &findings, error);
    if (!filed || !findings)
        causes_dismiss(screen->result->causes, cause,
                       filed && obstacle ? obstacle : "it was not confirmed");
    g_mutex_lock(&screen->lock);
    screen->result->tally.causes += filed && findings;
    g_mutex_unlock(&screen->lock);
    return filed;
}

static bool pursue(Screen *screen, const Rig *rig, const Subject *original, const Symptom *symptom,
                   GError **error)
{
    const FuzzOptions *options = screen->options;
    gint64 started_us = g_get_monotonic_time();
    g_autoptr(Subject) subject =
        subject_new(rig, rig->generator->generate(rig->context, options->seed, original->number),
                    original->number);
    gint64 last_us = deadline_us(screen);
    if (!shrink_subject(rig, symptom, screen->result->causes, last_us, &subject, error))
        return false;
    if (!subject)
        return true;
    if (deadline_has_passed(last_us) && has_findings(screen)) {
        screen_note(screen,
                    "Program %" PRIu64 " gave '%s' as time ran out; --program %" PRIu64
                    " reduces it.",
                    subject->number, verdict_names[symptom->verdict], subject->number);
        return true;
    }
    double seconds = (double)(g_get_monotonic_time() - started_us) / G_USEC_PER_SEC;
    g_autofree char *detail = nullptr;
    Exemplar *exemplar = exemplar_new(rig, subject, symptom, &detail, error);
    if (!exemplar)
        return false;
    exemplar->seconds = seconds;
    FuzzCause *cause = causes_add(screen->result->causes, exemplar);
    if (cause && exemplar->recurs)
        return file_cause(screen, rig, subject, cause,
                          verdict_is_failure(symptom->verdict) ? nullptr : detail, error);
    if (cause)
        causes_dismiss(screen->result->causes, cause, detail);
    return true;
}

/* The newest tool comes first, and each other tool that its cause does not explain follows. */
static bool pursue_row(Screen *screen, const Rig *rig, const Subject *subject, const Result *row,
                       GError **error)
{
    const char *pursued = nullptr;
    for (guint s = rig->settings->len; s-- > 0;) {
        const char *tool = causes_tool(setting_at(rig, s));
        if (!result_is_failure(&row[s]) || tool == pursued || is_covered(screen, rig, subject, s))
            continue;
        pursued = tool;
        Symptom symptom = symptom_of(rig, row, s);
        if (pursue(screen, rig, subject, &symptom, error))
            continue;
        screen_note(screen, "Program %" PRIu64 " gave '%s', which was not yet confirmed.",
                    subject->number, verdict_names[row[s].verdict]);
        return false;
    }
    return true;
}

/* Counts the program, and returns whether it is the first that passed. */
static bool count_row(Screen *screen, const Rig *rig, const Subject *subject, const Result *row)
{
    bool checked = false, failing = false, passed = true;
    const char *obstacle = nullptr;
    for (guint s = 0; s < rig->settings->len; s++) {
        Verdict verdict = row[s].verdict;
        failing |= verdict_is_failure(verdict);
        checked |= failing || verdict == VERDICT_PASS;
        passed &= verdict == VERDICT_PASS || verdict == VERDICT_NOT_RUN;
        obstacle = obstacle ?: verdict == VERDICT_NOT_RUN ? row[s].detail : nullptr;
    }
    if (obstacle)
        screen_note(screen, "Program %" PRIu64 " was not judged: %s.", subject->number, obstacle);
    g_mutex_lock(&screen->lock);
    FuzzTally *tally = &screen->result->tally;
    tally->programs += checked;
    tally->instructions += checked ? subject->traits.instructions : 0;
    tally->unchecked += obstacle || (!checked && !passed);
    tally->avoided += !obstacle && !checked && passed;
    tally->failing += failing;
    bool is_sample = checked && passed && !obstacle && !screen->has_sample;
    screen->has_sample |= is_sample;
    g_mutex_unlock(&screen->lock);
    return is_sample;
}

/* One program that passes is stored too, so that a run without findings has cells to show. */
static bool file_sample(Screen *screen, const Rig *rig, Subject *subject, GError **error)
{
    g_autofree char *name =
        g_strdup_printf("fuzz_%s_program_%" PRIu64, rig->generator->name, subject->number);
    return casebook_file(&screen->book, rig, subject, name, nullptr, error);
}

bool screen_batch(Screen *screen, const Rig *rig, const GPtrArray *subjects, GError **error)
{
    g_autoptr(GArray) results = try_subjects(screen, rig, subjects, error);
    if (!results)
        return false;
    Sheet sheet = {rig, results};
    Subject *sample = nullptr;
    for (guint i = 0; i < subjects->len; i++) {
        if (count_row(screen, rig, subjects->pdata[i], row_of(&sheet, i)))
            sample = subjects->pdata[i];
    }
    for (guint i = 0; i < subjects->len; i++) {
        if (!pursue_row(screen, rig, subjects->pdata[i], row_of(&sheet, i), error))
            return false;
    }
    return !sample || file_sample(screen, rig, sample, error);
}
