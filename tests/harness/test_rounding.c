/* No false accusation: real compilers' builds of the kernels in data/rounding_cases.inc, in every
 * fp mode, against bounds from each front end's donor. With --verbose it shows how much of its
 * bound each kernel uses. $DIFFKERN_TEST_SEEDS asks for more seeds than two. */
#include <fenv.h>
#include <tgmath.h>

#include "harness/inputs/fill.h"
#include "harness/judge/bounds.h"
#include "support/rng.h"
#include "tests/common/building.h"

TestSuite(rounding, .init = bench_open_real, .fini = bench_close);

enum {
    THREADS = 128,
    INPUTS = 4096,
};

typedef enum {
    DECIDED,
    DOUBTFUL,
} Expectation;

typedef void HostKernel(const void *x, const void *y, void *out);

typedef struct {
    const char *entry;
    ValueType input;
    ValueType output;
    Expectation expectation;
    HostKernel *reference;
} Case;

#define TYPE_OF(Type)                                                                              \
    _Generic((Type)0, float: VALUE_F32, double: VALUE_F64, int: VALUE_I32, default: VALUE_F16)

#define DEVICE_CASE(...)
#define CASE(name, Out, expectation, ...)                                                          \
    static void NAMED(name)(const void *first, const void *second, void *result)                   \
    {                                                                                              \
        [[maybe_unused]] const T *x = first, *y = second;                                          \
        Out *out = result;                                                                         \
        for (int i = 0; i < THREADS; i++) {                                                        \
            __VA_ARGS__                                                                            \
        }                                                                                          \
    }
#define T float
#define NAMED(name) name##_f32
#include "data/rounding_cases.inc"
#undef T
#undef NAMED
#define T double
#define NAMED(name) name##_f64
#include "data/rounding_cases.inc"
#undef T
#undef CASE
#undef DEVICE_CASE

#define ROWS(name, Out, expectation, single, twice)                                                \
    {#name "_f32", VALUE_F32, OUTPUT(Out, float), expectation, single},                            \
        {#name "_f64", VALUE_F64, OUTPUT(Out, double), expectation, twice},
/* Where a case's output is T, it is of the type of its inputs. */
typedef char T;
#define OUTPUT(Out, In) (sizeof(Out) == sizeof(T) ? TYPE_OF(In) : TYPE_OF(Out))
#define CASE(name, Out, expectation, ...) ROWS(name, Out, expectation, name##_f32, name##_f64)
#define DEVICE_CASE(name, Out, expectation, ...) ROWS(name, Out, expectation, nullptr, nullptr)
static const Case cases[] = {
#include "data/rounding_cases.inc"
};

/* In even seeds, half of what the first threads read is a zero, a subnormal, an infinity or the
 * like. */
static bool has_edges(uint64_t seed)
{
    return seed % 2 == 0;
}

static GBytes *random_input(ValueType type, uint64_t seed, const char *name)
{
    Rng rng = rng_new(seed, name);
    void *elements = g_malloc_n(INPUTS, value_size(type));
    for (size_t i = 0; i < INPUTS; i++)
        value_store(type, elements, i, value_from_double(type, 2 * rng_unit(&rng) - 1));
    g_autoptr(GBytes) edges =
        fill_generate(&(Fill){.kind = FILL_EDGES}, type, THREADS, rng, nullptr);
    for (size_t i = 0; has_edges(seed) && i < THREADS; i++) {
        if (rng_below(&rng, 2))
            value_store(type, elements, i, value_load(type, g_bytes_get_data(edges, nullptr), i));
    }
    return g_bytes_new_take(elements, INPUTS * value_size(type));
}

static GBytes *run_reference(const Case *kernel, GBytes *x, GBytes *y, int rounding)
{
    void *out = g_malloc0_n(THREADS, value_size(kernel->output));
    if (rounding >= 0) {
        fesetround(rounding);
        kernel->reference(g_bytes_get_data(x, nullptr), g_bytes_get_data(y, nullptr), out);
        fesetround(FE_TONEAREST);
    }
    return g_bytes_new_take(out, THREADS * value_size(kernel->output));
}

static Trial *trial_for(const Case *kernel, uint64_t seed)
{
    Workload *workload = workload_new();
    GBytes *x = random_input(kernel->input, seed, "x"), *y = random_input(kernel->input, seed, "y");
    Step *step = workload_add_step(workload, kernel->entry);
    step->grid[0] = 2;
    step->block[0] = THREADS / 2;
    step_add_buffer_arg(step, "x", workload_add_buffer(workload, "x", kernel->input, ROLE_IN, x));
    step_add_buffer_arg(step, "y", workload_add_buffer(workload, "y", kernel->input, ROLE_IN, y));
    step_add_buffer_arg(step, "out",
                        workload_add_buffer(workload, "out", kernel->output, ROLE_OUT,
                                            run_reference(kernel, x, y, -1)));
    Trial *trial = trial_new(workload);
    if (kernel->reference) {
        Expected *expected = &g_array_index(trial->outputs, Expected, 0);
        expected->bits = run_reference(kernel, x, y, FE_TONEAREST);
        expected->rounded_down = run_reference(kernel, x, y, FE_DOWNWARD);
        expected->rounded_up = run_reference(kernel, x, y, FE_UPWARD);
    }
    return trial;
}

static EmuProgram *compile(const Tool *tool, const char *settings, const char *fp)
{
    g_autofree char *path = fixture_source_path("tests/harness/data/rounding.cu");
    g_autoptr(GError) error = nullptr;
    g_autoptr(Source) source = source_load(path, &error);
    assert_no_error(error);
    g_ptr_array_add(source->entries, g_strdup(cases[0].entry));
    g_autofree char *all = g_strdup_printf("%s fp=%s", settings, fp);
    g_autoptr(Build) build = bench_compile(tool, source, all, VERDICT_PASS);
    EmuProgram *program =
        emu_program_new(bench_text(build), strlen(bench_text(build)), "rounding.ptx", &error);
    assert_no_error(error);
    return program;
}

/* The largest share of its reach that a decided element uses. */
static double share_used(const Bounds *bounds, const Trial *trial, const Outcome *outcome)
{
    const OutputBounds *output = &bounds->outputs[0];
    g_auto(Column) actual =
        column_new(trial->workload->buffers->pdata[2], outcome->buffers->pdata[2]);
    double most = 0;
    for (size_t i = 0; i < THREADS; i++) {
        if (output->marks[i] == MARK_LOOSE)
            most =
                fmax(most, column_distance(&actual, &output->donor, i) / bounds_reach(output, i));
    }
    return most;
}

static char *describe_first_wrong(const Trial *trial, const Judgement *judgement)
{
    if (!judgement->mismatch)
        return g_strdup("");
    const WrongElement *wrong = &judgement->mismatch->samples[0];
    GString *text = g_string_new(nullptr);
    ValueType type = judgement->mismatch->type;
    g_string_printf(text, "; %a for %a within %a, from", value_to_double(type, wrong->actual),
                    value_to_double(type, wrong->expected), wrong->bound);
    for (guint input = 0; input < 2; input++) {
        const Buffer *buffer = trial->workload->buffers->pdata[input];
        g_auto(Column) column = column_new(buffer, buffer->initial);
        g_string_append_printf(text, " %s = %a, %a", buffer->name,
                               column_number(&column, wrong->index),
                               column_number(&column, wrong->index + 1));
    }
    return g_string_free(text, FALSE);
}

static void check_case(const Case *kernel, GPtrArray *donors, GPtrArray *builds, FpMode fp,
                       uint64_t seed)
{
    /* An integer or an index that is made from an infinity is undefined. */
    if (has_edges(seed) && (kernel->output == VALUE_I32 || strstr(kernel->entry, "atomic_ones") ||
                            strstr(kernel->entry, "histogram")))
        return;
    g_autoptr(Trial) trial = trial_for(kernel, seed);
    g_autoptr(GPtrArray) outcomes = g_ptr_array_new_with_free_func((GDestroyNotify)outcome_free);
    for (guint i = 0; i < builds->len; i++) {
        EmuOptions options = {.unchecked = true, .seed = 100 + i};
        Outcome *outcome = emu_run(builds->pdata[i], trial->workload, nullptr, &options);
        g_ptr_array_add(outcomes, outcome);
        cr_assert_eq(outcome->verdict, VERDICT_PASS, "%s: %s", kernel->entry, outcome->detail);
    }
    for (guint donor = 0; donor < donors->len; donor++) {
        g_autoptr(GError) error = nullptr;
        g_autoptr(Bounds) bounds =
            bounds_derive(donors->pdata[donor], nullptr, trial, fp, &(EmuOptions){}, &error);
        assert_no_error(error);
        cr_expect(bounds_agree_with_reference(bounds), "%s, donor %u", kernel->entry, donor);
        double used = 0;
        size_t undecided = 0;
        for (guint i = 0; i < outcomes->len; i++) {
            g_auto(Judgement) judgement = judge_outcome(trial, bounds, outcomes->pdata[i]);
            g_autofree char *first = describe_first_wrong(trial, &judgement);
            cr_expect(judgement.verdict == VERDICT_PASS ||
                          (judgement.verdict == VERDICT_UNSUPPORTED &&
                           (kernel->expectation == DOUBTFUL || has_edges(seed))),
                      "%s, seed %d, donor %u, build %u, fp %d: %s%s", kernel->entry, (int)seed,
                      donor, i, (int)fp, judgement.detail, first);
            used = fmax(used, share_used(bounds, trial, outcomes->pdata[i]));
            undecided = MAX(undecided, judgement.undecided);
        }
        const OutputBounds *output = &bounds->outputs[0];
        cr_log_info("%-26s donor %u: %3zu undecided, %4.2f of the bound used, which is %.3g ulp",
                    kernel->entry, donor, undecided, used,
                    bounds_reach(output, 0) / ulp_at(kernel->output, output->typical));
    }
}

static void check_mode(FpMode fp, const char *name)
{
    const Tool *tools[] = {bench_newest(TOOL_LLVM, LANGUAGE_CUDA),
                           bench_newest(TOOL_NVRTC, LANGUAGE_CUDA)};
    g_autoptr(GPtrArray) donors = g_ptr_array_new_with_free_func((GDestroyNotify)emu_program_free);
    g_autoptr(GPtrArray) builds = g_ptr_array_new_with_free_func((GDestroyNotify)emu_program_free);
    for (size_t i = 0; i < G_N_ELEMENTS(tools); i++) {
        g_ptr_array_add(donors, compile(tools[i], "variant=donor", name));
        g_ptr_array_add(builds, compile(tools[i], "opt=0", name));
        g_ptr_array_add(builds, compile(tools[i], "opt=3", name));
    }
    const char *seeds = g_getenv("DIFFKERN_TEST_SEEDS");
    for (uint64_t seed = 1; seed <= (seeds ? g_ascii_strtoull(seeds, nullptr, 10) : 2); seed++) {
        for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
            check_case(&cases[i], donors, builds, fp, seed);
    }
}

Test(rounding, accuses_no_default_build)
{
    check_mode(FP_DEFAULT, "default");
}

Test(rounding, accuses_no_strict_build)
{
    check_mode(FP_STRICT, "strict");
}

Test(rounding, accuses_no_fast_build)
{
    check_mode(FP_FAST, "fast");
}
