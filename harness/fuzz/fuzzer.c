/* Dealing out programs to threads. Program n belongs to mix n / FUZZ_MIX_PROGRAMS; the generators
 * take turns at the mixes, and the shards take turns at each generator's. */
#include "harness/fuzz/fuzzer.h"

#include <inttypes.h>

#include "harness/engine/campaign.h"
#include "harness/fuzz/screen.h"
#include "support/error.h"
#include "support/interrupt.h"

enum {
    /* Enough that a compiler's start is a small part of its time. */
    PTX_BATCH_PROGRAMS = 128,
    SOURCE_BATCH_PROGRAMS = 32,
    TAPER_SECONDS = 3,
    BARREN_MIX_LIMIT = 4096, /* in a row, of which every program was avoided */
    REPORT_INTERVAL_US = G_USEC_PER_SEC / 10,
};

const FuzzTarget fuzz_targets[] = {
    {"ptxas", {&fuzz_ptx_generator}},
    {"frontend", {&fuzz_cuda_generator, &fuzz_ir_generator, &fuzz_optimised_ir_generator}},
    {},
};

typedef struct {
    Rig rig;
    uint64_t next_turn; /* of this generator's turns in this shard */
    bool is_spent;
} Stream;

typedef struct {
    Screen screen; /* its lock guards the rest */
    GCond changed;
    Stream streams[G_N_ELEMENTS(fuzz_targets[0].generators)];
    Pace pace;
    unsigned stream_count;
    unsigned next_stream;
    unsigned shard, shard_count; /* from 0 */
    unsigned running;
    gint64 started_us;
    GError *error;
} Fuzzer;

static unsigned count_generators(const FuzzTarget *target)
{
    unsigned count = 1;
    while (target->generators[count])
        count++;
    return count;
}

char *fuzz_program_text(const FuzzTarget *target, const char *arch, uint64_t seed, uint64_t number)
{
    const FuzzGenerator *generator =
        target->generators[number / FUZZ_MIX_PROGRAMS % count_generators(target)];
    Rig rig = {generator, .context = generator->open ? generator->open(arch) : nullptr};
    Subject *subject = subject_new(&rig, generator->generate(rig.context, seed, number), number);
    g_autoptr(Source) source = subject_source(&rig, subject);
    subject_free(subject);
    if (generator->close)
        generator->close(rig.context);
    return g_strdup(g_bytes_get_data(source->text, nullptr));
}

static double seconds_so_far(const Fuzzer *fuzzer)
{
    return (double)(g_get_monotonic_time() - fuzzer->started_us) / G_USEC_PER_SEC;
}

static bool is_over(const Fuzzer *fuzzer)
{
    return fuzzer->error || interrupt_requested() || deadline_has_passed(fuzzer->screen.end_us);
}

static Stream *take_stream(Fuzzer *fuzzer)
{
    Stream *stream = nullptr;
    g_mutex_lock(&fuzzer->screen.lock);
    for (unsigned i = 0; i < fuzzer->stream_count && !stream && !is_over(fuzzer); i++) {
        stream = &fuzzer->streams[fuzzer->next_stream++ % fuzzer->stream_count];
        stream = stream->is_spent ? nullptr : stream;
    }
    g_mutex_unlock(&fuzzer->screen.lock);
    return stream;
}

/* Sets `first` to the first number of the stream's next mix, if it has one. */
static bool take_mix(Fuzzer *fuzzer, Stream *stream, uint64_t *first)
{
    g_mutex_lock(&fuzzer->screen.lock);
    uint64_t turn = stream->next_turn++ * fuzzer->shard_count + fuzzer->shard;
    uint64_t mix = turn * fuzzer->stream_count + (uint64_t)(stream - fuzzer->streams);
    *first = mix * FUZZ_MIX_PROGRAMS;
    stream->is_spent |= *first >= fuzzer->screen.options->end;
    bool has_one = !stream->is_spent && !is_over(fuzzer);
    g_mutex_unlock(&fuzzer->screen.lock);
    return has_one;
}

/* Batches get smaller near the end, so that all cores finish together and on time. */
static unsigned batch_size(const Fuzzer *fuzzer, const Rig *rig)
{
    unsigned most =
        rig->generator->language == LANGUAGE_PTX ? PTX_BATCH_PROGRAMS : SOURCE_BATCH_PROGRAMS;
    double left = fuzzer->screen.options->seconds - seconds_so_far(fuzzer);
    if (!fuzzer->screen.end_us || left >= TAPER_SECONDS)
        return most;
    return (unsigned)MAX(most * left / TAPER_SECONDS, 1);
}

static GPtrArray *generate_batch(Fuzzer *fuzzer, Stream *stream)
{
    Screen *screen = &fuzzer->screen;
    const FuzzOptions *options = screen->options;
    const Rig *rig = &stream->rig;
    unsigned size = batch_size(fuzzer, rig);
    GPtrArray *subjects = g_ptr_array_new_with_free_func((GDestroyNotify)subject_free);
    uint64_t first = 0, avoided = 0;
    unsigned barren = 0;
    while (subjects->len < size && barren < BARREN_MIX_LIMIT && take_mix(fuzzer, stream, &first)) {
        barren++;
        for (uint64_t n = MAX(first, options->first);
             n < MIN(first + FUZZ_MIX_PROGRAMS, options->end); n++) {
            g_autoptr(Subject) subject =
                subject_new(rig, rig->generator->generate(rig->context, options->seed, n), n);
            if (screen_wants(screen, rig, subject))
                g_ptr_array_add(subjects, g_steal_pointer(&subject));
            avoided += subject != nullptr;
            barren = subject ? barren : 0;
        }
    }
    g_mutex_lock(&screen->lock);
    screen->result->tally.avoided += avoided;
    bool gives_up = barren == BARREN_MIX_LIMIT && !stream->is_spent;
    stream->is_spent |= gives_up;
    g_mutex_unlock(&screen->lock);
    if (gives_up)
        screen_note(screen, "The %s programs stopped early: all of them were being avoided.",
                    rig->generator->name);
    return subjects;
}

static void *work(void *data)
{
    Fuzzer *fuzzer = data;
    g_autoptr(GError) error = nullptr;
    for (Stream *stream; !error && (stream = take_stream(fuzzer));) {
        g_autoptr(GPtrArray) subjects = generate_batch(fuzzer, stream);
        screen_batch(&fuzzer->screen, &stream->rig, subjects, &error);
    }
    g_mutex_lock(&fuzzer->screen.lock);
    if (!fuzzer->error && !interrupt_requested())
        fuzzer->error = g_steal_pointer(&error);
    fuzzer->running--;
    g_cond_signal(&fuzzer->changed);
    g_mutex_unlock(&fuzzer->screen.lock);
    return nullptr;
}

static void run_threads(Fuzzer *fuzzer)
{
    Screen *screen = &fuzzer->screen;
    const FuzzOptions *options = screen->options;
    unsigned cores = options->engine.jobs ?: g_get_num_processors();
    screen->cpu.free = cores;
    /* Spare threads keep the cores compiling while others wait for the GPU. */
    fuzzer->running = cores + (domain_has(options->domain, AXIS_ON, "gpu") ? 1 + cores / 4 : 0);
    g_autoptr(GPtrArray) threads = g_ptr_array_new();
    g_mutex_lock(&screen->lock);
    while (threads->len < fuzzer->running)
        g_ptr_array_add(threads, g_thread_new("fuzz", work, fuzzer));
    while (fuzzer->running) {
        g_cond_wait_until(&fuzzer->changed, &screen->lock,
                          g_get_monotonic_time() + REPORT_INTERVAL_US);
        screen->result->tally.seconds = seconds_so_far(fuzzer);
        if (options->report)
            options->report(&screen->result->tally, options->report_context);
    }
    g_mutex_unlock(&screen->lock);
    for (guint i = 0; i < threads->len; i++)
        g_thread_join(threads->pdata[i]);
}

/* The settings are the cells that the engine would give any one program. */
static bool choose_settings(const FuzzOptions *options, Rig *rig, Hash *key, GError **error)
{
    g_autoptr(Subject) subject =
        subject_new(rig, rig->generator->generate(rig->context, options->seed, 0), 0);
    g_autoptr(Job) job = casebook_job(rig, subject, "fuzz", options->target->name, error);
    g_autoptr(Plan) plan = job ? plan_new(job, options->domain, error) : nullptr;
    if (!plan)
        return false;
    bool is_ptx = rig->generator->language == LANGUAGE_PTX;
    for (guint i = 0; i < plan->cells->len; i++) {
        const Axes *axes = &((const CellRecord *)plan->cells->pdata[i])->axes;
        bool takes_it = is_ptx ? options->emulates_ptx || !axes_is(axes, AXIS_ON, "emu")
                               : g_ptr_array_find(plan->witnesses.frontends,
                                                  axes->value[AXIS_FRONTEND], nullptr);
        if (takes_it)
            g_array_append_vals(rig->settings, axes, 1);
    }
    g_autoptr(GPtrArray) plans = g_ptr_array_new();
    g_ptr_array_add(plans, plan);
    RunRecord whole = {};
    campaign_divide(&whole, options->toolbox, plans);
    *key = hash_combine(*key, whole.plan);
    return true;
}

/* A generator that no chosen tool can compile, such as IR with NVRTC alone, is left out. */
static bool open_streams(Fuzzer *fuzzer, GBytes *inputs, RunRecord *run, GError **error)
{
    const FuzzOptions *options = fuzzer->screen.options;
    const char *arch = options->domain->values[AXIS_ARCH]->pdata[0];
    unsigned count = count_generators(options->target), usable = 0;
    g_autoptr(GError) problem = nullptr;
    while (fuzzer->stream_count < count) {
        const FuzzGenerator *generator = options->target->generators[fuzzer->stream_count];
        Stream *stream = &fuzzer->streams[fuzzer->stream_count++];
        stream->rig = (Rig){generator,
                            generator->open ? generator->open(arch) : nullptr,
                            inputs,
                            &options->engine,
                            g_array_new(FALSE, FALSE, sizeof(Axes)),
                            generator->language == LANGUAGE_PTX ? &fuzzer->pace : nullptr};
        stream->next_turn = options->first / FUZZ_MIX_PROGRAMS / count / fuzzer->shard_count;
        choose_settings(options, &stream->rig, &run->plan, problem ? nullptr : &problem);
        stream->is_spent = !stream->rig.settings->len;
        usable += !stream->is_spent;
    }
    if (!usable && problem)
        g_propagate_error(error, g_steal_pointer(&problem));
    else if (!usable)
        error_set(error, DK_ERROR_ENVIRONMENT,
                  "fuzz: no tool is there for --target %s; 'diffkern toolchain install' gets one",
                  options->target->name);
    return usable > 0;
}

static void fuzzer_clear(Fuzzer *fuzzer)
{
    for (unsigned i = 0; i < fuzzer->stream_count; i++) {
        Rig *rig = &fuzzer->streams[i].rig;
        if (rig->generator->close)
            rig->generator->close(rig->context);
        g_array_unref(rig->settings);
    }
    g_hash_table_unref(fuzzer->screen.met);
    g_clear_error(&fuzzer->error);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Fuzzer, fuzzer_clear)

static void note_dismissals(Screen *screen)
{
    const GPtrArray *causes = causes_list(screen->result->causes);
    for (guint i = 0; i < causes->len; i++) {
        const FuzzCause *cause = causes->pdata[i];
        const Exemplar *first = cause->exemplars->pdata[0];
        if (cause->dismissal)
            screen_note(screen, "Programs like %" PRIu64 " (%s) were left out after %s: %s.",
                        first->number, cause->name, verdict_names[first->verdict],
                        cause->dismissal);
    }
}

static void note_idle_avoidance(Screen *screen)
{
    for (const char *const *family = screen->options->avoid; family && *family; family++) {
        if (!g_hash_table_contains(screen->met, *family))
            screen_note(screen,
                        "--avoid: no program used '%s'. It takes the names that --json gives as a "
                        "cause's \"operations\".",
                        *family);
    }
}

bool fuzz_run(const FuzzOptions *options, Store *store, RunRecord *run, FuzzResult *result,
              GError **error)
{
    *result = (FuzzResult){.causes = causes_new(), .notes = g_ptr_array_new_with_free_func(g_free)};
    g_autoptr(GBytes) inputs = fuzz_inputs(options->seed);
    g_auto(Fuzzer) fuzzer = {
        .screen = {.options = options,
                   .book = {store, run, options->domain, .target = options->target->name},
                   .result = result,
                   .met = g_hash_table_new(g_str_hash, g_str_equal)},
        .shard = MAX(run->shard, 1) - 1,
        .shard_count = MAX(run->shard_count, 1),
        .started_us = g_get_monotonic_time(),
    };
    if (options->seconds > 0)
        fuzzer.screen.end_us = fuzzer.started_us + (gint64)(options->seconds * G_USEC_PER_SEC);
    if (!open_streams(&fuzzer, inputs, run, error) || !store_begin_run(store, run, error))
        return false;
    run_threads(&fuzzer);
    note_dismissals(&fuzzer.screen);
    note_idle_avoidance(&fuzzer.screen);

    g_autofree char *programs = g_strdup_printf("%" PRIu64, result->tally.programs);
    run_record_set_environment(run, RUN_PROGRAMS_KEY, programs);
    run->seconds = result->tally.seconds = seconds_so_far(&fuzzer);
    run->finished = !fuzzer.error && !interrupt_requested();
    bool closed =
        casebook_close(&fuzzer.screen.book, result->causes, fuzzer.error ? nullptr : error);
    if (!fuzzer.error)
        return closed;
    g_propagate_error(error, g_steal_pointer(&fuzzer.error));
    return false;
}

void fuzz_result_clear(FuzzResult *result)
{
    g_clear_pointer(&result->causes, causes_free);
    g_clear_pointer(&result->notes, g_ptr_array_unref);
}
