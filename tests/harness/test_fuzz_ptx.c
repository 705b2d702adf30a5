/* The PTX generator: its programs are well defined, reproducible, and acceptable to ptxas; and
 * `fuzz` finds the bugs that are planted in a stand-in for it. */
#include "harness/fuzz/causes.h"
#include "harness/fuzz/generator.h"
#include "harness/fuzz/pace.h"
#include "harness/fuzz/ptx_sketch.h"
#include "reference/emulator/emulator.h"
#include "reports/json.h"
#include "tests/common/building.h"
#include "tests/common/emulating_gpu.h"
#include "tests/common/kernels.h"
#include "tests/common/stand_ins.h"

static const FuzzGenerator *const generator = &fuzz_ptx_generator;
static Opcodes *opcodes;
static Workload *workload;

static void open_generator(void)
{
    enum {
        OUTPUT_BYTES = FUZZ_THREADS * FUZZ_OUTPUT_WORDS * 4
    };
    opcodes = generator->open("sm_90");
    workload = workload_new();
    GBytes *zeros = g_bytes_new_take(g_malloc0(OUTPUT_BYTES), OUTPUT_BYTES);
    Step *step = workload_add_step(workload, "k");
    step->grid[0] = 2;
    step->block[0] = FUZZ_BLOCK_THREADS;
    step_add_buffer_arg(step, "in",
                        workload_add_buffer(workload, "in", VALUE_U32, ROLE_IN, fuzz_inputs(1)));
    step_add_buffer_arg(step, "out",
                        workload_add_buffer(workload, "out", VALUE_U32, ROLE_OUT, zeros));
}

static void close_generator(void)
{
    workload_free(workload);
    generator->close(opcodes);
}

TestSuite(fuzz_ptx, .init = open_generator, .fini = close_generator);

static char *module_text(const PtxSketch *sketch)
{
    GString *text = g_string_new("");
    generator->print_preamble(opcodes, text);
    generator->print_kernel(sketch, "k", text);
    return g_string_free(text, false);
}

/* One from each mix. */
static PtxSketch *generate(unsigned index)
{
    return generator->generate(opcodes, 1, (uint64_t)index * FUZZ_MIX_PROGRAMS);
}

static GBytes *run_cleanly(const PtxSketch *sketch, EmuOptions options)
{
    g_autofree char *text = module_text(sketch);
    g_autoptr(GError) error = nullptr;
    g_autoptr(EmuProgram) program = emu_program_new(text, strlen(text), "k.ptx", &error);
    cr_assert_not_null(program, "%s\n%s", error ? error->message : "", text);
    g_autoptr(Outcome) outcome = emu_run(program, workload, nullptr, &options);
    cr_assert_eq(outcome->verdict, VERDICT_PASS, "%s\n%s", outcome->detail, text);
    return g_bytes_ref(outcome->buffers->pdata[1]);
}

static unsigned count_instructions(const PtxSketch *sketch)
{
    g_auto(FuzzTraits) traits;
    fuzz_traits_init(&traits);
    generator->describe(sketch, &traits);
    return traits.instructions;
}

Test(fuzz_ptx, a_thousand_programs_have_no_race_or_undefined_result)
{
    for (unsigned i = 0; i < 1000; i++) {
        g_autofree PtxSketch *sketch = generate(i);
        cr_assert_geq(count_instructions(sketch), 50);
        g_bytes_unref(run_cleanly(sketch, (EmuOptions){}));
    }
}

Test(fuzz_ptx, results_depend_on_neither_the_schedule_nor_the_host)
{
    for (unsigned i = 0; i < 300; i++) {
        g_autofree PtxSketch *sketch = generate(i);
        g_unsetenv("DIFFKERN_EMULATOR_ISA");
        g_autoptr(GBytes) first = run_cleanly(sketch, (EmuOptions){});
        g_setenv("DIFFKERN_EMULATOR_ISA", i % 2 ? "baseline" : "avx2", true);
        g_autoptr(GBytes) second = run_cleanly(sketch, (EmuOptions){.unchecked = true, .seed = i});
        cr_assert(g_bytes_equal(first, second), "program %u", i * FUZZ_MIX_PROGRAMS);
    }
}

Test(fuzz_ptx, no_opcode_reads_an_opaque_value)
{
    cr_assert_not_null(opcodes_find(opcodes, "popc.b64"));
    cr_assert_null(opcodes_find(opcodes, "mbarrier.pending_count.b64"));
    cr_assert_null(opcodes_find(opcodes, "isspacep.global"));
}

Test(fuzz_ptx, a_seed_and_a_number_give_one_program)
{
    g_autofree PtxSketch *first = generate(7), *other = generate(8);
    g_autofree char *first_text = module_text(first), *other_text = module_text(other);
    close_generator();
    open_generator();
    g_autofree PtxSketch *again = generate(7);
    g_autofree char *again_text = module_text(again);
    cr_assert_str_eq(first_text, again_text);
    cr_assert_str_neq(first_text, other_text);
}

/* A random walk down, so that candidates of candidates are checked too. */
Test(fuzz_ptx, shrunk_programs_are_lighter_and_well_defined)
{
    Rng rng = rng_new(1, "walk");
    for (unsigned i = 0; i < 30; i++) {
        g_autofree PtxSketch *sketch = generate(i);
        for (;;) {
            g_autoptr(GPtrArray) candidates = g_ptr_array_new_with_free_func(g_free);
            generator->shrink(sketch, candidates);
            if (!candidates->len)
                break;
            PtxSketch *next = g_ptr_array_steal_index(candidates, rng_below(&rng, candidates->len));
            cr_assert_lt(generator->weight(next), generator->weight(sketch));
            g_free(sketch);
            sketch = next;
            g_bytes_unref(run_cleanly(sketch, (EmuOptions){}));
        }
        cr_assert_leq(count_instructions(sketch), 1);
    }
}

static Exemplar *exemplar_of(Verdict verdict, const char *first, const char *second)
{
    Exemplar *exemplar = g_new(Exemplar, 1);
    *exemplar = (Exemplar){.generator = generator->name,
                           .verdict = verdict,
                           .tools = g_ptr_array_new(),
                           .recurs = true,
                           .text = g_strconcat(first, second, nullptr),
                           .joins_on_one_family = generator->joins_on_one_family};
    g_ptr_array_add(exemplar->tools, (char *)g_intern_string("/ptxas"));
    fuzz_traits_init(&exemplar->traits);
    fuzz_traits_add(&exemplar->traits, opcodes_find(opcodes, "%s", first)->operation, first);
    fuzz_traits_add(&exemplar->traits, opcodes_find(opcodes, "%s", second)->operation, second);
    return exemplar;
}

static bool is_new_cause(Causes *causes, Verdict verdict, const char *first, const char *second)
{
    return causes_add(causes, exemplar_of(verdict, first, second)) != nullptr;
}

Test(fuzz_ptx, programs_that_share_a_telling_operation_have_one_cause)
{
    Causes *causes = causes_new();
    cr_assert(is_new_cause(causes, VERDICT_MISMATCH, "popc.b32", "brev.b32"));
    cr_assert_not(is_new_cause(causes, VERDICT_MISMATCH, "popc.b64", "clz.b32"));
    cr_assert(is_new_cause(causes, VERDICT_COMPILER_CRASH, "popc.b32", "clz.b32"));
    cr_assert_not(is_new_cause(causes, VERDICT_FAULT, "popc.b32", "brev.b32"));
    cr_assert_not(is_new_cause(causes, VERDICT_COMPILE_ERROR, "popc.b32", "brev.b32"), "same text");
    cr_assert(is_new_cause(causes, VERDICT_MISMATCH, "prmt.b32", "xor.b32"));
    cr_assert(is_new_cause(causes, VERDICT_MISMATCH, "cnot.b32", "xor.b32"), "xor is glue");
    causes_free(causes);
}

Test(fuzz_ptx, opcodes_that_an_optimiser_treats_alike_have_one_cause)
{
    static const char *const pairs[][2] = {{"setp.gt.f32", "slct.b32.f32"},
                                           {"max.f16x2", "mul.rn.bf16x2"},
                                           {"set.ne.u32.b32", "set.gt.u16.f16"},
                                           {"cvt.s8.u32", "cvt.u16.s8"}};
    Causes *causes = causes_new();
    for (size_t i = 0; i < G_N_ELEMENTS(pairs); i++) {
        cr_assert(is_new_cause(causes, VERDICT_MISMATCH, pairs[i][0], "xor.b32"));
        cr_assert_not(is_new_cause(causes, VERDICT_MISMATCH, pairs[i][1], "popc.b32"));
    }
    causes_free(causes);
}

Test(fuzz_ptx, failures_that_do_not_recur_join_only_each_other)
{
    Causes *causes = causes_new();
    for (int i = 0; i < 2; i++) {
        Exemplar *passing = exemplar_of(VERDICT_MISMATCH, "popc.b32", i ? "clz.b32" : "brev.b32");
        passing->recurs = false;
        FuzzCause *cause = causes_add(causes, passing);
        cr_assert_eq(cause != nullptr, i == 0);
        if (cause)
            causes_dismiss(causes, cause, "it did not recur");
    }
    cr_assert(is_new_cause(causes, VERDICT_MISMATCH, "popc.b32", "brev.b32"));
    causes_free(causes);
}

Test(fuzz_ptx, only_the_same_failure_of_the_same_text_is_a_repeat)
{
    Causes *causes = causes_new();
    FuzzCause *cause = causes_add(causes, exemplar_of(VERDICT_MISMATCH, "popc.b32", "brev.b32"));
    const char *name = generator->name, *text = "popc.b32brev.b32";
    const char *tool = g_intern_string("/ptxas"), *other_tool = g_intern_string("/other");
    cr_assert(causes_count_repeat(causes, name, text, tool, VERDICT_MISMATCH));
    cr_assert_not(causes_count_repeat(causes, name, "popc.b32", tool, VERDICT_MISMATCH));
    cr_assert_not(causes_count_repeat(causes, name, text, other_tool, VERDICT_MISMATCH));
    cr_assert_not(causes_count_repeat(causes, name, text, tool, VERDICT_COMPILER_CRASH));
    causes_dismiss(causes, cause, "it was not confirmed");
    cr_assert_not(causes_count_repeat(causes, name, text, tool, VERDICT_MISMATCH));
    cr_assert_eq(cause->programs, 2);
    cr_assert_eq(cause->exemplars->len, 1);
    causes_free(causes);
}

Test(fuzz_ptx, a_dismissed_cause_hides_no_failure)
{
    Causes *causes = causes_new();
    cr_assert(is_new_cause(causes, VERDICT_UNSUPPORTED, "popc.b32", "brev.b32"));
    causes_dismiss(causes, causes_list(causes)->pdata[0], "needs libdevice");
    cr_assert_not(is_new_cause(causes, VERDICT_UNSUPPORTED, "popc.b64", "xor.b32"));
    cr_assert(is_new_cause(causes, VERDICT_MISMATCH, "popc.b32", "brev.b32"));
    causes_free(causes);
}

static void note_builds(Pace *pace, unsigned count, uint64_t instructions, uint64_t taken_ms)
{
    while (count--)
        pace_note(pace, instructions, taken_ms * 1000);
}

Test(fuzz_pace, a_reductions_quick_builds_get_no_full_module_taken_for_a_hang)
{
    Pace pace = {};
    note_builds(&pace, 100, 7000, 900);
    note_builds(&pace, 30, 3, 15);
    cr_assert_gt(pace_limit_ms(&pace, 7000), 2000);
    cr_assert_lt(pace_limit_ms(&pace, 7000), 3000);
    cr_assert_lt(pace_limit_ms(&pace, 3), 150);
}

Test(fuzz_pace, follows_a_machine_that_gets_busy_and_idle_again)
{
    Pace pace = {};
    cr_assert_geq(pace_limit_ms(&pace, 3), 5000);
    note_builds(&pace, 100, 7000, 900);
    note_builds(&pace, 20, 3, 90);
    cr_assert_gt(pace_limit_ms(&pace, 7000), 5000);
    note_builds(&pace, 30, 7000, 900);
    cr_assert_lt(pace_limit_ms(&pace, 7000), 3000);
}

/* Sources are never written and results never read, so ptxas has little to do but check them. */
static GBytes *every_opcode(const Opcodes *table, bool on_registers)
{
    GString *text = g_string_new("");
    generator->print_preamble(table, text);
    g_autofree PtxSketch *sketch = g_new0(PtxSketch, 1);
    for (guint i = 0; i < table->all->len; i++) {
        Node node = {.opcode = table->all->pdata[i]};
        sketch->register_count = MAX(sketch->register_count, 1);
        for (unsigned d = 0; d < node.opcode->destination_count; d++)
            node.destinations[d] = ptx_sketch_add_register(sketch, node.opcode->destinations[d]);
        for (unsigned s = 0; on_registers && s < node.opcode->source_count; s++) {
            const Port *port = &node.opcode->sources[s];
            if (!port->is_constant)
                node.sources[s].reg = ptx_sketch_add_register(sketch, port->type);
        }
        if (node.opcode->role < ROLE_IF)
            ptx_sketch_insert(sketch, sketch->node_count, node);
        if (sketch->node_count == 30 || i + 1 == table->all->len) {
            g_autofree char *name = g_strdup_printf("k%u", i);
            generator->print_kernel(sketch, name, text);
            sketch->node_count = sketch->register_count = 0;
        }
    }
    return g_string_free_to_bytes(text);
}

Test(fuzz_ptxas, accepts_every_opcode, .init = bench_open_real, .fini = bench_close)
{
    const Tool *ptxas = bench_newest(TOOL_PTXAS, LANGUAGE_PTX);
    static const char *const archs[] = {"sm_80", "sm_90"};
    for (size_t i = 0; i < G_N_ELEMENTS(archs); i++) {
        Opcodes *table = generator->open(archs[i]);
        g_autofree char *settings = g_strconcat("arch=", archs[i], nullptr);
        for (int on_registers = 0; on_registers < 2; on_registers++) {
            g_autoptr(GBytes) ptx = every_opcode(table, on_registers);
            build_free(bench_assemble(ptxas, ptx, settings, VERDICT_PASS));
        }
        generator->close(table);
    }
}

static void open_planted(void)
{
    stand_ins_open();
    emulating_gpu_use();
    stand_in_ptxas("probed", "12.4.1", "8.4");
    opcodes = generator->open("sm_86");
}

static void close_planted(void)
{
    generator->close(opcodes);
    fixture_leave_scratch();
}

TestSuite(fuzz_planted, .init = open_planted, .fini = close_planted);

/* A ptxas whose cubins are PTX, for the emulating GPU. At -O3 that passes through `optimiser`. */
static void plant(const char *optimiser)
{
    g_autofree char *here = g_get_current_dir(), *quoted = g_shell_quote(here);
    g_autofree char *script =
        g_strdup_printf("#!/bin/sh\ncase $* in\n"
                        "*-O0\\ /proc*) printf '\\177ELF0 '; cat ;;\n"
                        "*-O3\\ /proc*) printf '\\177ELF0 '; ptx=$(cat); %s ;;\n"
                        "*) exec %s/probed \"$@\" ;;\nesac\n",
                        optimiser, quoted);
    fixture_write("tools/bin/ptxas", script);
}

static unsigned count_users(unsigned first, const char *opcode)
{
    unsigned users = 0;
    for (unsigned n = first; n < first + FUZZ_MIX_PROGRAMS; n++) {
        g_autofree PtxSketch *sketch = generator->generate(opcodes, 1, n);
        g_autofree char *text = module_text(sketch);
        users += strstr(text, opcode) != nullptr;
    }
    return users;
}

/* The first program of a mix in which several programs use popc.b32, and several no popc. */
static unsigned mix_with_popc(void)
{
    for (unsigned first = 0;; first += FUZZ_MIX_PROGRAMS) {
        if (count_users(first, "popc.b32") >= 2 &&
            count_users(first, "popc") <= FUZZ_MIX_PROGRAMS - 4)
            return first;
    }
}

static json_t *fuzz_mix(int status, unsigned first, const char *flags)
{
    g_auto(ProcessResult) result =
        fixture_diffkern(status, "fuzz --target ptxas --program %u --count %d -j 1 --json %s",
                         first, FUZZ_MIX_PROGRAMS, flags);
    return fixture_json(&result);
}

static json_int_t number(const json_t *object, const char *key)
{
    cr_assert(json_is_integer(json_object_get(object, key)), "no number '%s'", key);
    return json_integer_value(json_object_get(object, key));
}

/* Requires one finding, of one instruction, from a run that checked every program. */
static void expect_popc_finding(const json_t *run, const char *verdict)
{
    kernels_only_finding(run, verdict, "assembler");
    cr_assert_eq(number(run, "programs"), FUZZ_MIX_PROGRAMS);
    cr_assert_eq(number(run, "unchecked"), 0);
    const json_t *cause = json_array_get(json_object_get(run, "causes"), 0);
    cr_assert_eq(number(cause, "instructions"), 1);
    cr_assert_str_eq(json_string_value(json_array_get(json_object_get(cause, "telling"), 0)),
                     "popc");
    g_auto(ProcessResult) written = fixture_diffkern(0, "repro 1 -o bug");
    g_autofree char *ptx = nullptr;
    cr_assert(g_file_get_contents("bug/kernel.ptx", &ptx, nullptr, nullptr));
    assert_contains(ptx, "popc.b32");
}

Test(fuzz_planted, a_miscompilation_is_one_reduced_finding)
{
    plant("echo \"$ptx\" | sed s/popc.b32/clz.b32/");
    unsigned first = mix_with_popc();
    g_autoptr(json_t) run = fuzz_mix(1, first, "");
    expect_popc_finding(run, "mismatch");
    cr_assert_geq(number(run, "failing"), 2);

    g_autoptr(json_t) without = fuzz_mix(0, first, "--avoid popc,nonsense");
    cr_assert_geq(number(without, "avoided"), number(run, "failing"));
    g_autofree char *notes = json_dumps(json_object_get(without, "notes"), 0);
    assert_contains(notes, "no program used 'nonsense'");
    assert_lacks(notes, "popc");
}

Test(fuzz_planted, a_crash_costs_no_other_program_its_result)
{
    plant("case $ptx in *popc.b32*) kill -SEGV $$ ;; esac; echo \"$ptx\"");
    unsigned first = mix_with_popc();
    g_autoptr(json_t) run = fuzz_mix(1, first, "");
    expect_popc_finding(run, "compiler-crash");
    cr_assert_eq(number(run, "failing"), count_users(first, "popc.b32"));
}

/* The stand-in crashes on any short kernel without popc.b32, and lists what it was given. */
Test(fuzz_planted, candidates_that_crash_neither_stop_a_reduction_nor_run_twice)
{
    stand_in_setenv("PLANTED_CRASHES", "crashes");
    plant("if echo \"$ptx\" | awk '/entry/ { n = 0 } { n += /popc.b32/ ? 99 : 1 } "
          "/ret;/ && n < 30 { short = 1 } END { exit !short }'; then "
          "echo \"$ptx\" | cksum >>\"$PLANTED_CRASHES\"; kill -SEGV $$; fi; "
          "echo \"$ptx\" | sed s/popc.b32/clz.b32/");
    g_autoptr(json_t) run = fuzz_mix(1, mix_with_popc(), "");
    expect_popc_finding(run, "mismatch");
    g_autofree char *list = nullptr;
    cr_assert(g_file_get_contents("crashes", &list, nullptr, nullptr));
    g_auto(GStrv) sums = g_strsplit(g_strchomp(list), "\n", 0);
    for (char **sum = sums; sum[1]; sum++)
        cr_assert_str_neq(sum[0], sum[1]);
}

Test(fuzz_planted, a_fault_costs_no_other_program_its_result)
{
    plant("echo \"$ptx\" | sed '/popc.b32/s/$/ trap;/'");
    unsigned first = mix_with_popc();
    g_autoptr(json_t) run = fuzz_mix(1, first, "");
    expect_popc_finding(run, "fault");
}

Test(fuzz_planted, a_failure_that_does_not_recur_is_listed_but_not_filed)
{
    plant("case $ptx in *k1_fuzz*) echo \"$ptx\" | sed s/popc.b32/clz.b32/ ;; "
          "*) echo \"$ptx\" ;; esac");
    g_autoptr(json_t) run = fuzz_mix(0, mix_with_popc(), "");
    cr_assert_eq(json_array_size(json_object_get(run, "causes")), 0);
    const json_t *first = json_array_get(json_object_get(run, "left_out"), 0);
    cr_assert_not_null(first);
    assert_contains(json_string_value(json_object_get(first, "reason")), "did not recur");
    assert_contains(json_string_value(json_object_get(first, "reduced")), "popc.b32");
}

Test(fuzz_planted, a_bug_that_needs_the_fuzzers_large_pages_is_not_filed)
{
    g_unsetenv("GLIBC_TUNABLES");
    plant("echo \"$ptx\" | sed \"${GLIBC_TUNABLES:+s/popc.b32/clz.b32/}\"");
    g_autoptr(json_t) run = fuzz_mix(0, mix_with_popc(), "");
    cr_assert_eq(json_array_size(json_object_get(run, "findings")), 0);
    const json_t *first = json_array_get(json_object_get(run, "left_out"), 0);
    cr_assert_not_null(first);
    assert_contains(json_string_value(json_object_get(first, "reason")), "not confirmed");
}

/* The stand-in interrupts the first build that it is given once the finding is stored. */
Test(fuzz_planted, ctrl_c_keeps_the_findings)
{
    stand_in_setenv("PLANTED_DB", "diffkern.db");
    g_setenv("PLANTED_PROGRAM", g_getenv("DIFFKERN_PROGRAM"), TRUE);
    plant("\"$PLANTED_PROGRAM\" list --db \"$PLANTED_DB\" 2>&1 | grep -q popc && kill -INT $PPID; "
          "echo \"$ptx\" | sed s/popc.b32/clz.b32/");
    g_auto(ProcessResult) result = fixture_diffkern(
        1, "fuzz --target ptxas --program %u --count %d -j 1", mix_with_popc(), FUZZ_MIX_PROGRAMS);
    assert_contains(result.log, "interrupted; every finding is stored");
    assert_contains(fixture_stdout(&result), "The run did not finish.");
    g_auto(ProcessResult) shown = fixture_diffkern(0, "show 1");
    assert_contains(fixture_stdout(&shown), "fuzz_ptx_popc");
}

Test(fuzz_planted, a_right_assembler_is_not_accused)
{
    plant("echo \"$ptx\"");
    g_autoptr(json_t) run = fuzz_mix(0, 0, "--on emu,gpu");
    cr_assert_eq(number(run, "programs"), FUZZ_MIX_PROGRAMS);
    cr_assert_eq(number(run, "failing") + number(run, "unchecked"), 0);
}
