/* The generator of CUDA C and LLVM IR: its programs are well defined, the host's results are those
 * of a right compiler, and a wrong compiler is caught. */
#include "harness/fuzz/sketch.h"
#include "reference/emulator/emulator.h"
#include "tests/common/building.h"
#include "tests/common/kernels.h"

constexpr size_t BLOCK_OUTPUT_BYTES = sizeof(uint32_t) * FUZZ_BLOCK_THREADS * FUZZ_OUTPUT_WORDS;

/* One from each mix. */
static Sketch *generate(Language language, unsigned index)
{
    return sketch_generate(language, 1, (uint64_t)index * FUZZ_MIX_PROGRAMS);
}

static void check_access(const Sketch *sketch, const SketchNode *node)
{
    unsigned size = sketch_access_size(sketch, node);
    unsigned limit = sketch_scratch_size(sketch, node->space);
    cr_assert_leq(limit, SKETCH_SCRATCH_BYTES);
    cr_assert_leq(node->offset + node->mask * node->align + size, limit);
    cr_assert_eq(node->offset % node->align, 0);
    if (sketch_kind(node) == SKETCH_COPY)
        cr_assert(node->constant % node->align == 0 && node->constant + size <= limit);
    if (sketch_kind(node) == SKETCH_ATOMIC)
        cr_assert(node->align == size && node->space == SCRATCH_SHARED);
}

static void check_operands(const Sketch *sketch, const SketchNode *node)
{
    SketchKind kind = sketch_kind(node);
    if (kind == SKETCH_INPUT)
        cr_assert(node->offset % node->align == 0 &&
                  node->offset + sketch_size(node->type) <= sizeof(FuzzInput));
    if (sketch_is_access(node))
        check_access(sketch, node);
    for (unsigned a = 0; a < node->operation->arity; a++) {
        SketchType type = sketch_arg(sketch, node, a)->type;
        cr_assert_gt(type.bits, 0);
        if (kind == SKETCH_ALIKE || (kind == SKETCH_SELECT && a))
            cr_assert(sketch_same_type(type, node->type));
        /* Any of these would show a NaN's payload. */
        if (kind == SKETCH_OUTPUT || kind == SKETCH_REPACK || sketch_is_access(node))
            cr_assert_not(type.is_float);
    }
}

/* The rules of sketch.h that an operation's own text does not keep. */
static void check_rules(const Sketch *sketch)
{
    unsigned seen_until[SKETCH_NODES], ends[SKETCH_NODES] = {sketch->count}, depth = 0;
    for (unsigned i = 0; i < sketch->count; i++) {
        const SketchNode *node = &sketch->nodes[i];
        SketchKind kind = sketch_kind(node);
        check_operands(sketch, node);
        for (unsigned a = 0; a < node->operation->arity; a++)
            cr_assert(node->args[a] < i && i <= seen_until[node->args[a]]);
        if (kind == SKETCH_IF || kind == SKETCH_LOOP)
            ends[++depth] = sketch_region_end(sketch, i);
        depth -= i == ends[depth];
        seen_until[i] = ends[depth];
        cr_assert(depth == 0 || (kind < SKETCH_EXCHANGE && kind != SKETCH_OUTPUT));
    }
    cr_assert_eq(depth, 0);
}

Test(fuzz_source, a_thousand_programs_of_each_language_keep_the_rules)
{
    for (unsigned i = 0; i < 2000; i++) {
        g_autofree Sketch *sketch = generate(i % 2 ? LANGUAGE_IR : LANGUAGE_CUDA, i);
        check_rules(sketch);
    }
}

/* A random walk down, so that candidates of candidates are checked too. */
Test(fuzz_source, shrunk_programs_keep_the_rules)
{
    Rng rng = rng_new(1, "walk");
    for (unsigned i = 0; i < 60; i++) {
        g_autofree Sketch *sketch = generate(i % 2 ? LANGUAGE_IR : LANGUAGE_CUDA, i);
        for (unsigned step = 0; step < 4; step++) {
            g_autoptr(GPtrArray) candidates = g_ptr_array_new_with_free_func(g_free);
            sketch_shrink(sketch, candidates);
            for (guint c = 0; c < candidates->len; c++)
                check_rules(candidates->pdata[c]);
            g_free(sketch);
            sketch = g_ptr_array_steal_index(candidates, (guint)rng_below(&rng, candidates->len));
        }
    }
}

static void expect_host_results(const EmuProgram *program, const char *name, const Sketch *sketch,
                                GBytes *inputs)
{
    g_autoptr(Workload) workload = workload_new();
    GBytes *zeros = g_bytes_new_take(g_malloc0(BLOCK_OUTPUT_BYTES), BLOCK_OUTPUT_BYTES);
    Step *step = workload_add_step(workload, name);
    step->block[0] = FUZZ_BLOCK_THREADS;
    step_add_buffer_arg(
        step, "in", workload_add_buffer(workload, "in", VALUE_U32, ROLE_IN, g_bytes_ref(inputs)));
    step_add_buffer_arg(step, "out",
                        workload_add_buffer(workload, "out", VALUE_U32, ROLE_OUT, zeros));
    g_autoptr(Outcome) outcome = emu_run(program, workload, nullptr, &(EmuOptions){});
    cr_expect_eq(outcome->verdict, VERDICT_PASS, "%s: %s", name, outcome->detail);
    g_autofree uint32_t *expected = g_malloc0(BLOCK_OUTPUT_BYTES * FUZZ_BLOCKS);
    sketch_expect(sketch, g_bytes_get_data(inputs, nullptr), expected);
    cr_expect(outcome->verdict != VERDICT_PASS ||
                  memcmp(g_bytes_get_data(outcome->buffers->pdata[1], nullptr), expected,
                         BLOCK_OUTPUT_BYTES) == 0,
              "%s differs from the host", name);
}

/* LLVM 22 crashes on these. */
static bool converts_between_floats_and_128_bits(const Sketch *sketch)
{
    for (const SketchNode *node = sketch->nodes; node < sketch->nodes + sketch->count; node++) {
        SketchType from = sketch_arg(sketch, node, 0)->type, to = node->type;
        if (sketch_kind(node) == SKETCH_CONVERT && from.is_float != to.is_float &&
            MAX(from.bits, to.bits) == 128)
            return true;
    }
    return false;
}

/* Unoptimised, and with clang's trapping checks. */
static void expect_clang_agrees(GPtrArray *sketches)
{
    const Tool *clang = bench_newest(TOOL_LLVM, LANGUAGE_CUDA);
    if (clang->major < 22 || !clang->libdevice)
        cr_skip_test("needs libdevice and clang 22 or later: the programs find bugs in others");
    for (guint i = sketches->len; clang->major == 22 && i-- > 0;) {
        if (converts_between_floats_and_128_bits(sketches->pdata[i]))
            g_ptr_array_remove_index(sketches, i);
    }
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GString) text = g_string_new("");
    fuzz_cuda_generator.print_preamble(nullptr, text);
    g_string_append(text, "__global__ void k() {}\n");
    for (guint i = 0; i < sketches->len; i++) {
        const Sketch *sketch = sketches->pdata[i];
        const SketchNode *first = sketch->nodes;
        while (sketch_is_leaf(first))
            first++;
        g_ptr_array_add(names,
                        g_strdup_printf("k%u_%s_%u_to_%u", i, first->operation->name,
                                        sketch_arg(sketch, first, 0)->type.bits, first->type.bits));
        fuzz_cuda_generator.print_kernel(sketch, names->pdata[i], text);
    }
    g_autoptr(Source) source = bench_source(LANGUAGE_CUDA, "k.cu", text->str);
    g_autoptr(Build) build =
        bench_compile(clang, source, "opt=0 fp=strict bounds=on variant=ub-checks", VERDICT_PASS);
    g_autoptr(GError) error = nullptr;
    g_autoptr(EmuProgram) program =
        emu_program_new(bench_text(build), strlen(bench_text(build)), "k.ptx", &error);
    assert_no_error(error);
    g_autoptr(GBytes) inputs = fuzz_inputs(1);
    for (guint i = 0; i < sketches->len; i++)
        expect_host_results(program, names->pdata[i], sketches->pdata[i], inputs);
}

Test(fuzz_source, whole_programs_agree_with_the_host, .init = bench_open_real, .fini = bench_close)
{
    g_autoptr(GPtrArray) sketches = g_ptr_array_new_with_free_func(g_free);
    for (unsigned i = 0; i < 40; i++)
        g_ptr_array_add(sketches, generate(LANGUAGE_CUDA, i));
    expect_clang_agrees(sketches);
}

/* One lane of `node`, on inputs of its own. */
static Sketch *isolate(const Sketch *sketch, const SketchNode *node)
{
    Sketch *alone = g_new0(Sketch, 1);
    SketchNode copy = {.operation = node->operation, .type = node->type};
    copy.type.lanes = 1;
    for (uint8_t a = 0; a < node->operation->arity; a++) {
        SketchType type = sketch_arg(sketch, node, a)->type;
        type.lanes = 1;
        size_t start = type.is_float
                           ? type.bits == 32 ? offsetof(FuzzInput, f32) : offsetof(FuzzInput, f64)
                       : type.bits < 64 ? offsetof(FuzzInput, i32)
                                        : offsetof(FuzzInput, i64);
        size_t offset = start + (size_t)(a % 2) * MAX(sketch_size(type), 4);
        alone->nodes[alone->count++] = (SketchNode){.operation = sketch_operation("input"),
                                                    .type = type,
                                                    .offset = (uint8_t)offset,
                                                    .align = 4};
        copy.args[a] = a;
    }
    alone->nodes[alone->count++] = copy;
    sketch_add_output(alone, (uint8_t)(alone->count - 1), 0);
    return alone;
}

/* In a whole program, a wrong spelling at a rare width mostly hides behind other operations. */
Test(fuzz_source, each_operation_agrees_with_the_host_at_each_width, .init = bench_open_real,
     .fini = bench_close)
{
    g_autoptr(GPtrArray) sketches = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr);
    for (unsigned i = 0; i < 10000; i++) {
        g_autofree Sketch *sketch = generate(LANGUAGE_CUDA, i);
        for (SketchNode *node = sketch->nodes; node < sketch->nodes + sketch->count; node++) {
            SketchKind kind = sketch_kind(node);
            if (kind >= SKETCH_ALIKE && kind <= SKETCH_CONVERT &&
                g_hash_table_add(seen, g_strdup_printf("%s %u %u", node->operation->name,
                                                       sketch_arg(sketch, node, 0)->type.bits,
                                                       node->type.bits)))
                g_ptr_array_add(sketches, isolate(sketch, node));
        }
    }
    cr_assert_geq(sketches->len, 350);
    expect_clang_agrees(sketches);
}

/* The first CUDA program with integers alone whose results depend on a population count:
 * they change on the host when it counts leading zeros instead. */
static unsigned program_with_popc(void)
{
    g_autoptr(GBytes) inputs = fuzz_inputs(1);
    for (unsigned number = 0;; number += 3 * FUZZ_MIX_PROGRAMS) {
        g_autofree Sketch *sketch = sketch_generate(LANGUAGE_CUDA, 1, number);
        Sketch wrong = *sketch;
        bool has_floats = false, counts = false;
        for (SketchNode *node = wrong.nodes; node < wrong.nodes + wrong.count; node++) {
            has_floats |= node->type.is_float;
            if (node->operation == sketch_operation("popc") && node->type.bits == 32) {
                node->operation = sketch_operation("clz");
                counts = true;
            }
        }
        if (has_floats || !counts)
            continue;
        g_autofree uint32_t *right_out = g_malloc0(BLOCK_OUTPUT_BYTES * FUZZ_BLOCKS);
        g_autofree uint32_t *wrong_out = g_malloc0(BLOCK_OUTPUT_BYTES * FUZZ_BLOCKS);
        sketch_expect(sketch, g_bytes_get_data(inputs, nullptr), right_out);
        sketch_expect(&wrong, g_bytes_get_data(inputs, nullptr), wrong_out);
        if (memcmp(right_out, wrong_out, BLOCK_OUTPUT_BYTES * FUZZ_BLOCKS) != 0)
            return number;
    }
}

Test(fuzz_source, a_bug_planted_in_clang_is_one_reduced_finding, .init = bench_open_real,
     .fini = bench_close)
{
    const Tool *real = bench_newest(TOOL_LLVM, LANGUAGE_CUDA);
    if (!real->libdevice)
        cr_skip_test("needs libdevice");
    g_autofree char *clang = g_shell_quote(real->clang);
    g_autofree char *script = g_strdup_printf("#!/bin/sh\ncase $* in\n"
                                              "*-O3*) %s \"$@\" | sed s/popc.b32/clz.b32/ ;;\n"
                                              "*) exec %s \"$@\" ;;\nesac\n",
                                              clang, clang);
    fixture_write("tools/bin/clang", script);
    g_autofree char *here = g_get_current_dir();
    g_autofree char *tools =
        g_strconcat(here, "/tools:", bench_newest(TOOL_CUDA, LANGUAGE_PTX)->path, nullptr);
    g_setenv("DIFFKERN_TOOLCHAINS", tools, true);
    g_auto(ProcessResult) result = fixture_diffkern(
        1, "fuzz --target frontend --frontend llvm --program %u --json", program_with_popc());
    json_auto_t *run = fixture_json(&result);
    kernels_only_finding(run, "mismatch", "frontend");
    const json_t *cause = json_array_get(json_object_get(run, "causes"), 0);
    cr_assert_str_eq(json_string_value(json_object_get(cause, "kernel")), "fuzz_cuda_count");
    cr_assert_leq(json_integer_value(json_object_get(cause, "instructions")), 3);
}
