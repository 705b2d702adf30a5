/* Kernel i of a module is called k<i>_fuzz, and has an output buffer of its own. */
#include "harness/fuzz/batch.h"

#include <math.h>
#include <string.h>

#include "support/error.h"
#include "support/interrupt.h"

enum {
    INPUT_BUFFER,
    OUTPUT_BUFFER, /* of the first kernel of a workload */
};

enum {
    OUTPUT_BYTES = FUZZ_THREADS * FUZZ_OUTPUT_WORDS * sizeof(uint32_t),
    /* Programs have short loops only, so a miscompiled loop need not cost the usual limits. */
    STEP_BUDGET = 4 * 1000 * 1000,
    LAUNCH_TIMEOUT_MS = 1000,
    LAUNCH_TIMEOUT_PER_KERNEL_MS = 10,
    JIT_TIMEOUT_MS = 10 * 1000,
    SINGLY_BUILT_PROGRAMS = 12, /* or fewer, once their module has failed */
};

typedef struct {
    char text[24];
} KernelName;

static KernelName kernel_name(unsigned index)
{
    KernelName name;
    g_snprintf(name.text, sizeof name.text, "k%u_fuzz", index);
    return name;
}

char *rig_print(const Rig *rig, const void *program, const char *name)
{
    GString *text = g_string_new("");
    rig->generator->print_kernel(program, name, text);
    return g_string_free(text, FALSE);
}

/* Each setting asks for the same text again. */
static const char *kernel_text(const Rig *rig, Subject *subject, unsigned index)
{
    if (!subject->text || subject->text_index != index) {
        g_free(subject->text);
        subject->text = rig_print(rig, subject->program, kernel_name(index).text);
        subject->text_index = index;
    }
    return subject->text;
}

static Source *module_new(const Rig *rig, Subject *const *subjects, unsigned count)
{
    static const char *const paths[] = {
        [LANGUAGE_CUDA] = "fuzz.cu", [LANGUAGE_IR] = "fuzz.ll", [LANGUAGE_PTX] = "fuzz.ptx"};
    const FuzzGenerator *generator = rig->generator;
    GString *text = g_string_new("");
    generator->print_preamble(rig->context, text);
    for (unsigned i = 0; i < count; i++)
        g_string_append(text, kernel_text(rig, subjects[i], i));
    Source *source =
        source_new(generator->language, paths[generator->language], g_string_free_to_bytes(text));
    source->passes = g_strdup(generator->passes);
    /* A lone kernel may become a finding. Others keep their names, which spares the look-up. */
    if (count == 1)
        g_ptr_array_add(source->entries, g_strdup(kernel_name(0).text));
    return source;
}

static Workload *workload_of(const Rig *rig, unsigned first, unsigned count)
{
    static const uint8_t zeros[OUTPUT_BYTES];
    Workload *workload = workload_new();
    workload_add_buffer(workload, "in", VALUE_U32, ROLE_IN, g_bytes_ref(rig->inputs));
    for (unsigned i = first; i < first + count; i++) {
        KernelName name = kernel_name(i);
        uint32_t out = workload_add_buffer(workload, count == 1 ? "out" : name.text, VALUE_U32,
                                           ROLE_OUT, g_bytes_new_static(zeros, sizeof zeros));
        Step *step = workload_add_step(workload, name.text);
        step->grid[0] = FUZZ_BLOCKS;
        step->block[0] = FUZZ_BLOCK_THREADS;
        step_add_buffer_arg(step, "in", INPUT_BUFFER);
        step_add_buffer_arg(step, "out", out);
    }
    return workload;
}

Subject *subject_new(const Rig *rig, void *program, uint64_t number)
{
    Subject *subject = g_new(Subject, 1);
    *subject = (Subject){
        .program = program, .free_program = rig->generator->free_program, .number = number};
    fuzz_traits_init(&subject->traits);
    rig->generator->describe(program, &subject->traits);
    return subject;
}

void subject_free(Subject *subject)
{
    subject->free_program(subject->program);
    fuzz_traits_clear(&subject->traits);
    g_bytes_unref(subject->expected);
    g_free(subject->flaw);
    g_free(subject->text);
    g_free(subject);
}

Source *subject_source(const Rig *rig, Subject *subject)
{
    return module_new(rig, &subject, 1);
}

Trial *subject_trial(const Rig *rig, const Subject *subject)
{
    Trial *trial = trial_new(workload_of(rig, 0, 1));
    if (subject->expected)
        g_array_index(trial->outputs, Expected, 0).bits = g_bytes_ref(subject->expected);
    return trial;
}

static EmuProgram *decode(GBytes *ptx, GError **error)
{
    return emu_program_new(g_bytes_get_data(ptx, nullptr), g_bytes_get_size(ptx), "fuzz.ptx",
                           error);
}

static Outcome *emulate(const Rig *rig, const EmuProgram *program, unsigned kernel)
{
    g_autoptr(Workload) workload = workload_of(rig, kernel, 1);
    return emu_run(program, workload, nullptr, &(EmuOptions){.step_budget = STEP_BUDGET});
}

/* The emulator flags all that depends on a NaN as a choice. That is no flaw here: programs have no
 * other choice, and give each NaN fixed bits before any are seen. */
static void expect_from_emulator(const Rig *rig, Subject *subject)
{
    g_autoptr(Source) source = subject_source(rig, subject);
    g_autoptr(GError) error = nullptr;
    g_autoptr(EmuProgram) program = decode(source->text, &error);
    g_autoptr(Outcome) outcome = program ? emulate(rig, program, 0) : nullptr;
    if (!outcome || outcome->verdict != VERDICT_PASS)
        subject->flaw = g_strdup(outcome ? outcome->detail : error->message);
    else
        subject->expected = g_bytes_ref(outcome->buffers->pdata[OUTPUT_BUFFER]);
}

bool subject_expect(const Rig *rig, Subject *subject)
{
    if (subject->expected || subject->flaw)
        return subject->expected != nullptr;
    if (rig->generator->expect) {
        uint32_t *out = g_malloc0(OUTPUT_BYTES);
        rig->generator->expect(subject->program, g_bytes_get_data(rig->inputs, nullptr), out);
        subject->expected = g_bytes_new_take(out, OUTPUT_BYTES);
    } else {
        expect_from_emulator(rig, subject);
    }
    return subject->expected != nullptr;
}

static void result_clear(void *data)
{
    Result *result = data;
    g_free(result->detail);
    g_clear_pointer(&result->outcome, outcome_free);
}

GArray *results_new(unsigned count)
{
    GArray *results = g_array_sized_new(FALSE, FALSE, sizeof(Result), count);
    g_array_set_clear_func(results, result_clear);
    while (results->len < count)
        g_array_append_vals(results, &(Result){.verdict = VERDICT_NOT_RUN}, 1);
    return results;
}

static void result_set(Result *result, Stage stage, Verdict verdict, const char *detail)
{
    g_free(result->detail);
    result->stage = stage;
    result->verdict = verdict;
    result->detail = g_strdup(detail);
}

/* Takes `outcome`. */
static void result_adopt(Result *result, Outcome *outcome)
{
    result_set(result, STAGE_LAUNCH, outcome->verdict, outcome->detail);
    if (outcome->verdict == VERDICT_PASS)
        result->outcome = outcome;
    else
        outcome_free(outcome);
}

GBytes *result_output(const Result *result)
{
    return result->outcome ? result->outcome->buffers->pdata[OUTPUT_BUFFER] : nullptr;
}

void result_judge(const Rig *rig, Subject *subject, Result *result)
{
    if (!result->outcome || result->verdict != VERDICT_PASS)
        return;
    if (!subject_expect(rig, subject)) {
        result_set(result, STAGE_REFERENCE, VERDICT_NOT_RUN, subject->flaw);
    } else if (!g_bytes_equal(result_output(result), subject->expected)) {
        g_autoptr(Trial) trial = subject_trial(rig, subject);
        g_auto(Judgement) judgement = judge_outcome(trial, nullptr, result->outcome);
        if (judgement.verdict == VERDICT_MISMATCH)
            result_set(result, STAGE_LAUNCH, judgement.verdict, judgement.detail);
    }
}

bool result_is_failure(const Result *result)
{
    return result->verdict != VERDICT_PASS && result->verdict != VERDICT_NOT_RUN;
}

/* A module on its way from source to results. */
typedef struct {
    const Batch *batch;
    unsigned count;
    Result *results;
    Build *ptx;
    Build *cubin;
    Result defeat; /* of the whole module; a pass if there is none */
} Module;

static void module_clear(Module *module)
{
    g_clear_pointer(&module->ptx, build_free);
    g_clear_pointer(&module->cubin, build_free);
    result_clear(&module->defeat);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Module, module_clear)

static void emulate_module(Module *module)
{
    g_autoptr(GError) error = nullptr;
    g_autoptr(EmuProgram) program = decode(module->ptx->output, &error);
    if (!program)
        result_set(&module->defeat, STAGE_LAUNCH, VERDICT_UNSUPPORTED, error->message);
    for (unsigned i = 0; program && i < module->count; i++)
        result_adopt(&module->results[i], emulate(module->batch->rig, program, i));
}

/* A time-out here accuses nobody: the engine tries each finding again, with its own limit. */
static Build *assemble(const Module *module, Subject *const *subjects, GError **error)
{
    const Rig *rig = module->batch->rig;
    if (!rig->pace)
        return build_assemble(rig->engine->builder, module->ptx->output, module->batch->setting,
                              error);
    uint64_t instructions = 0;
    for (unsigned i = 0; i < module->count; i++)
        instructions += PACE_KERNEL_INSTRUCTIONS + subjects[i]->traits.instructions;
    Verdict sought = module->batch->sought;
    bool seeks_crashes = sought == VERDICT_PASS || sought == VERDICT_COMPILER_CRASH;
    uint64_t limit_ms = pace_limit_ms(rig->pace, instructions);
    BuilderOptions options = {.timeout_ms = (unsigned)MIN(limit_ms, rig->engine->timeout_ms),
                              .uncached = true,
                              .tries_once = module->count > 1 || !seeks_crashes,
                              .large_pages = true};
    g_autoptr(Builder) builder = builder_new(builder_toolbox(rig->engine->builder), &options);
    gint64 started_us = g_get_monotonic_time();
    Build *build = build_assemble(builder, module->ptx->output, module->batch->setting, error);
    if (build && build->output)
        pace_note(rig->pace, instructions, (uint64_t)(g_get_monotonic_time() - started_us));
    return build;
}

/* All that needs a core. */
static bool build_module(Module *module, Subject *const *subjects, GError **error)
{
    const Rig *rig = module->batch->rig;
    const Axes *setting = module->batch->setting;
    g_autoptr(Source) source = module_new(rig, subjects, module->count);
    const Build *last = module->ptx =
        build_frontend(rig->engine->builder, source, &(FrontendRequest){.axes = *setting}, error);
    if (last && last->output && setting->value[AXIS_PTXAS] &&
        !axes_is(setting, AXIS_PTXAS, DOMAIN_DRIVER_JIT))
        last = module->cubin = assemble(module, subjects, error);
    if (!last)
        return false;
    result_set(&module->defeat, module->cubin ? STAGE_ASSEMBLER : STAGE_FRONTEND, last->verdict,
               last->detail);
    if (last->output && axes_is(setting, AXIS_ON, "emu"))
        emulate_module(module);
    return true;
}

static Outcome *launch(const Module *module, unsigned first, unsigned count)
{
    const Rig *rig = module->batch->rig;
    g_autoptr(Workload) workload = workload_of(rig, first, count);
    unsigned timeout_ms =
        module->cubin ? LAUNCH_TIMEOUT_MS + count * LAUNCH_TIMEOUT_PER_KERNEL_MS : JIT_TIMEOUT_MS;
    GpuLaunch request = {
        .image = (module->cubin ?: module->ptx)->output,
        .jit_opt = module->cubin ? 0 : module->batch->setting->value[AXIS_PTXAS_OPT][0] - '0',
        .workload = workload,
        .timeout_ms = MIN(rig->engine->timeout_ms, timeout_ms),
    };
    return gpu_run(rig->engine->gpu, &request);
}

static void share_out(Module *module, const Outcome *whole, unsigned first, unsigned count)
{
    g_autoptr(Workload) single = workload_of(module->batch->rig, 0, 1);
    for (unsigned i = 0; i < count; i++) {
        Outcome *own = outcome_new(single);
        own->buffers->pdata[OUTPUT_BUFFER] = g_bytes_ref(whole->buffers->pdata[OUTPUT_BUFFER + i]);
        result_adopt(&module->results[first + i], own);
    }
}

/* Each fault costs a new context, so the kernel that the driver names is tried alone at once. */
static unsigned likely_culprit(const Outcome *outcome, unsigned first, unsigned count)
{
    for (unsigned i = first; i < first + count; i++) {
        if (strstr(outcome->detail, kernel_name(i).text))
            return i;
    }
    return first + count / 2;
}

bool deadline_has_passed(gint64 deadline_us)
{
    return deadline_us && g_get_monotonic_time() > deadline_us;
}

static bool is_sought(const Batch *batch, const Result *result)
{
    return batch->sought != VERDICT_PASS && result->verdict == batch->sought;
}

static void launch_range(Module *module, unsigned first, unsigned count);

/* Halving would wait for a hang again at each step, and all threads share the GPU. */
static void launch_singly(Module *module, unsigned first, unsigned count)
{
    for (unsigned i = first; i < first + count; i++) {
        launch_range(module, i, 1);
        if (is_sought(module->batch, &module->results[i]))
            return;
    }
}

static void launch_range(Module *module, unsigned first, unsigned count)
{
    if (!count)
        return;
    g_autoptr(Outcome) outcome = launch(module, first, count);
    Verdict verdict = outcome->verdict;
    if (verdict == VERDICT_PASS) {
        share_out(module, outcome, first, count);
    } else if (!verdict_is_wrong(verdict)) {
        bool by_jit = verdict == VERDICT_COMPILER_CRASH || verdict == VERDICT_COMPILE_ERROR;
        result_set(&module->defeat, by_jit ? STAGE_ASSEMBLER : STAGE_LAUNCH, verdict,
                   outcome->detail);
    } else if (count == 1) {
        result_adopt(&module->results[first], g_steal_pointer(&outcome));
    } else if (verdict == VERDICT_HANG) {
        launch_singly(module, first, count);
    } else {
        unsigned culprit = likely_culprit(outcome, first, count);
        launch_range(module, first, culprit - first);
        launch_range(module, culprit, 1);
        if (!is_sought(module->batch, &module->results[culprit]))
            launch_range(module, culprit + 1, first + count - culprit - 1);
    }
}

static bool has_sought(const Batch *batch, Subject *const *subjects, Result *results,
                       unsigned count)
{
    for (unsigned i = 0; i < count; i++) {
        if (batch->sought == VERDICT_MISMATCH)
            result_judge(batch->rig, subjects[i], &results[i]);
        if (is_sought(batch, &results[i]))
            return true;
    }
    return false;
}

/* In a few wide steps, since each step waits for a compiler that hangs. */
static bool run_parts(const Batch *batch, Subject *const *subjects, Result *results, unsigned count,
                      GError **error)
{
    unsigned step = count <= SINGLY_BUILT_PROGRAMS ? 1 : (unsigned)sqrt(count);
    for (unsigned first = 0; first < count; first += step) {
        unsigned size = MIN(step, count - first);
        if (!batch_run(batch, subjects + first, results + first, size, error))
            return false;
        if (has_sought(batch, subjects + first, results + first, size))
            break;
    }
    return true;
}

bool batch_run(const Batch *batch, Subject *const *subjects, Result *results, unsigned count,
               GError **error)
{
    if (!count)
        return true;
    g_auto(Module) module = {.batch = batch, .count = count, .results = results};
    if (batch->cpu)
        slots_take(batch->cpu, 1);
    bool built = build_module(&module, subjects, error);
    if (batch->cpu)
        slots_give(batch->cpu, 1);
    if (!built)
        return false;
    const Result *defeat = &module.defeat;
    if (defeat->verdict == VERDICT_PASS && axes_is(batch->setting, AXIS_ON, "gpu"))
        (batch->sought == VERDICT_HANG ? launch_singly : launch_range)(&module, 0, count);
    if (interrupt_requested())
        return error_set(error, DK_ERROR_INTERRUPTED, "interrupted");
    if (defeat->verdict == VERDICT_PASS && batch->setting->value[AXIS_ON])
        return true;

    for (unsigned i = 0; i < count; i++)
        g_clear_pointer(&results[i].outcome, outcome_free);
    bool is_narrowed = count == 1 || !result_is_failure(defeat);
    for (unsigned i = 0; i < count; i++)
        result_set(&results[i], defeat->stage, is_narrowed ? defeat->verdict : VERDICT_NOT_RUN,
                   is_narrowed ? defeat->detail : nullptr);
    bool is_late = !is_narrowed && deadline_has_passed(batch->deadline_us);
    if (is_late)
        results[0].detail = g_strdup_printf("its module of %u programs gave '%s' as time ran out",
                                            count, verdict_names[defeat->verdict]);
    return is_narrowed || is_late || run_parts(batch, subjects, results, count, error);
}
