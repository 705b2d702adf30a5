/* The emulator on one core, against the same work in scalar C at -O2 without vectorisation.
 *     build/tests/bench-emulator lattice_plaq
 * Each figure is the least CPU time of several runs, and each loop's results are compared. */
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "tests/bench/specimen.h"

#define L 8
#include "reference/scalar/lattice_plaq.c" // NOLINT(bugprone-suspicious-include)

enum {
    RUNS = 7,
    THREADS = 1 << 12,
    TURNS = 2000,
    STREAM_THREADS = 1 << 22,
};

/* %r1 holds the thread's word before and after `body`, and %r0 its index. */
#define KERNEL(body)                                                                               \
    ".version 7.0\n.target sm_80\n.address_size 64\n"                                              \
    ".visible .entry k(.param .u64 in, .param .u64 out) {\n"                                       \
    ".reg .b32 %r<9>; .reg .b64 %rd<4>; .reg .pred %p<2>;\n"                                       \
    "mov.u32 %r0, %ctaid.x; mov.u32 %r1, %tid.x; mad.lo.u32 %r0, %r0, 256, %r1;\n"                 \
    "mul.wide.u32 %rd0, %r0, 4; ld.param.u64 %rd1, [in]; add.u64 %rd1, %rd1, %rd0;\n"              \
    "ld.global.u32 %r1, [%rd1];\n" body                                                            \
    "ld.param.u64 %rd2, [out]; add.u64 %rd2, %rd2, %rd0; st.global.u32 [%rd2], %r1; ret; }\n"
#define LOOP(body)                                                                                 \
    KERNEL("mov.u32 %r2, 0; again:\n" body                                                         \
           "add.u32 %r2, %r2, 1; setp.lt.u32 %p0, %r2, 2000; @%p0 bra again;\n")

static uint32_t integer_loop(uint32_t value)
{
    for (uint32_t i = 0; i < TURNS; i++) {
        value = value * 1664525 + i;
        value ^= value >> 13;
    }
    return value;
}

[[gnu::target("fma")]] static uint32_t fma_loop(uint32_t value)
{
    float a = (float)value, b = 1;
    for (uint32_t i = 0; i < TURNS; i++) {
        a = fmaf(a, 0.5f, 1);
        b = fmaf(b, 0.75f, a);
    }
    memcpy(&value, &b, sizeof value);
    return value;
}

static uint32_t divergent_loop(uint32_t value)
{
    uint32_t steps = 0;
    for (value = value % 50000 + 1; value != 1; steps++)
        value = value & 1 ? 3 * value + 1 : value >> 1;
    return steps;
}

static uint32_t stream(uint32_t value)
{
    return value + 1;
}

typedef struct {
    const char *name;
    const char *ptx;
    void (*native)(const uint32_t *in, uint32_t *out, size_t count);
    uint32_t threads;
} Case;

#define OVER_THREADS(name)                                                                         \
    static void name##_all(const uint32_t *in, uint32_t *out, size_t count)                        \
    {                                                                                              \
        for (size_t i = 0; i < count; i++)                                                         \
            out[i] = name(in[i]);                                                                  \
    }
OVER_THREADS(integer_loop)
OVER_THREADS(fma_loop)
OVER_THREADS(divergent_loop)
OVER_THREADS(stream)

static const Case cases[] = {
    {"integer loop",
     LOOP("mad.lo.u32 %r1, %r1, 1664525, %r2; shr.u32 %r3, %r1, 13; xor.b32 %r1, %r1, %r3;\n"),
     integer_loop_all, THREADS},
    {"FMA loop",
     KERNEL("cvt.rn.f32.u32 %r3, %r1; mov.b32 %r1, 0f3F800000; mov.u32 %r2, 0; again:\n"
            "fma.rn.f32 %r3, %r3, 0f3F000000, 0f3F800000; fma.rn.f32 %r1, %r1, 0f3F400000, %r3;\n"
            "add.u32 %r2, %r2, 1; setp.lt.u32 %p0, %r2, 2000; @%p0 bra again;\n"),
     fma_loop_all, THREADS},
    {"divergent loop",
     KERNEL("rem.u32 %r2, %r1, 50000; add.u32 %r2, %r2, 1; mov.u32 %r1, 0;\n"
            "again: setp.eq.u32 %p0, %r2, 1; @%p0 bra done;\n"
            "and.b32 %r3, %r2, 1; setp.eq.u32 %p1, %r3, 0; @%p1 bra even;\n"
            "mad.lo.u32 %r2, %r2, 3, 1; bra next; even: shr.u32 %r2, %r2, 1;\n"
            "next: add.u32 %r1, %r1, 1; bra again; done:\n"),
     divergent_loop_all, 16 * THREADS},
    {"memory-bound", KERNEL("add.u32 %r1, %r1, 1;\n"), stream_all, STREAM_THREADS},
};

#define LEAST_SECONDS(result, statement)                                                           \
    double result = INFINITY;                                                                      \
    for (int run = 0; run < RUNS; run++) {                                                         \
        double start = cpu_seconds();                                                              \
        statement;                                                                                 \
        double spent = cpu_seconds() - start;                                                      \
        (result) = MIN(result, spent);                                                             \
    }

static void print_row(const char *name, double native, const EmuProgram *program,
                      const Workload *workload, GHashTable *symbols)
{
    LEAST_SECONDS(unchecked, outcome_free(emu_run(program, workload, symbols,
                                                  &(EmuOptions){.unchecked = true})))
    LEAST_SECONDS(checked, outcome_free(emu_run(program, workload, symbols, &(EmuOptions){})))
    printf("%-32s %8.2f %10.2f %7.2fx %9.2f %7.2fx\n", name, 1e3 * native, 1e3 * unchecked,
           unchecked / native, 1e3 * checked, checked / native);
}

static bool time_case(const Case *test)
{
    size_t size_bytes = test->threads * sizeof(uint32_t);
    uint32_t *in = g_malloc(size_bytes);
    g_autofree uint32_t *out = g_malloc(size_bytes);
    for (uint32_t i = 0; i < test->threads; i++)
        in[i] = i * 2654435761u;
    g_autoptr(Workload) workload = workload_new();
    workload_add_buffer(workload, "in", VALUE_U32, ROLE_IN, g_bytes_new_take(in, size_bytes));
    workload_add_buffer(workload, "out", VALUE_U32, ROLE_OUT, g_bytes_new(in, size_bytes));
    Step *step = workload_add_step(workload, "k");
    step->grid[0] = test->threads / 256;
    step->block[0] = 256;
    step_add_buffer_arg(step, "in", 0);
    step_add_buffer_arg(step, "out", 1);
    g_autoptr(EmuProgram) program =
        emu_program_new(test->ptx, strlen(test->ptx), test->name, nullptr);
    LEAST_SECONDS(native, test->native(in, out, test->threads))
    print_row(test->name, native, program, workload, nullptr);
    g_autoptr(Outcome) outcome = emu_run(program, workload, nullptr, &(EmuOptions){});
    return outcome->verdict == VERDICT_PASS &&
           memcmp(g_bytes_get_data(outcome->buffers->pdata[1], nullptr), out, size_bytes) == 0;
}

static void time_plaquette(const Laboratory *laboratory)
{
    const Manifest *manifest = laboratory->manifests->pdata[0];
    g_autoptr(Trial) trial = trial_for_seed(manifest, 1);
    const Buffer *links = trial->workload->buffers->pdata[0];
    g_autofree double *sums = g_new(double, SITE_COUNT);
    LEAST_SECONDS(native, reference(g_bytes_get_data(links->initial, nullptr), sums))
    for (guint i = 0; i < laboratory->frontends->len; i++) {
        const Tool *frontend = laboratory->frontends->pdata[i];
        for (const char *const *opt = (const char *const[]){"3", "0", nullptr}; *opt; opt++) {
            g_autoptr(Specimen) specimen =
                specimen_new(laboratory, manifest, frontend, *opt, FP_DEFAULT);
            g_autofree char *name = g_strdup_printf("plaquette %s -O%s", frontend->name, *opt);
            if (specimen)
                print_row(name, native, specimen->program, trial->workload,
                          specimen->build->symbols);
        }
    }
}

int main(int argc, char **argv)
{
    bool with_plaquette = argc > 1;
    bool agree = true;
    printf("%-32s %8s %19s %18s\n", "ms of CPU", "C", "unchecked", "checked");
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        agree &= time_case(&cases[i]);
    if (with_plaquette) {
        Laboratory laboratory = laboratory_open(argc, argv, (GOptionEntry[]){{}});
        time_plaquette(&laboratory);
        laboratory_close(&laboratory);
    }
    if (!agree)
        puts("the emulator and C disagree");
    return !agree;
}
