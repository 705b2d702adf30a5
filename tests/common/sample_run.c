/* Made-up runs. */
#include "tests/common/sample_run.h"

#include "tests/common/fixture.h"
#include "toolchains/source.h"

#define FILLER "mul.lo.s32 %r9, %r9, 3;\nadd.s32 %r9, %r9, 5;\nxor.b32 %r9, %r9, 7;\n"
#define PTX(body)                                                                                  \
    ".visible .entry rotate()\n{\n" FILLER FILLER FILLER FILLER ".loc 1 2 5\n" body                \
    "ret;\n}\n.file 1 \"kernel.cu\"\n"

static const char right_ptx[] =
    PTX("and.b32 %r2, %r1, 63;\nbar.sync 0;\nshl.b64 %rd2, %rd1, %r2;\n");
static const char wrong_ptx[] = PTX("shl.b64 %rd7, %rd6, %r5;\n");

GBytes *sample_bytes(const char *text)
{
    return g_bytes_new(text, strlen(text));
}

static GBytes *source_bytes(void)
{
    g_autoptr(Source) source = source_new(LANGUAGE_CUDA, "/src/kernel.cu",
                                          sample_bytes("// Rotates.\n  x << (n & 63);\n"));
    return source_serialise(source);
}

static Hash hash_of(const char *text)
{
    return hash_data(text, strlen(text));
}

RunRecord *sample_run_new(void)
{
    RunRecord *run = run_record_new();
    run->started = 1000000000;
    run->finished = true;
    run->command = g_strdup("diffkern run");
    run_record_set_environment(run, "host", "node1");
    run_record_set_environment(run, "cpu", "Zen 2");
    return run;
}

static void apply_settings(Axes *axes, const char *settings)
{
    g_auto(GStrv) words = g_strsplit_set(settings, " =", 0);
    for (char **word = words; word[0]; word += 2) {
        int axis = 0;
        while (strcmp(axis_table[axis].key, word[0]) != 0)
            axis++;
        axes_set(axes, (Axis)axis, strcmp(word[1], "-") == 0 ? nullptr : word[1]);
    }
}

CellRecord *sample_cell(RunRecord *run, const char *kernel, const char *settings, Verdict verdict)
{
    Axes axes = {};
    apply_settings(&axes, "frontend=llvm@19.1.7 opt=3 bounds=off arch=sm_90 on=emu seed=1");
    apply_settings(&axes, settings);
    CellRecord *cell = cell_record_new(kernel, &axes);
    cell->verdict = verdict;
    if (verdict_is_checked(verdict))
        cell->ptx = hash_of(verdict == VERDICT_PASS ? right_ptx : wrong_ptx);
    if (verdict == VERDICT_COMPILER_CRASH || verdict == VERDICT_COMPILE_ERROR)
        cell->log = hash_of(SAMPLE_HOSTILE);
    if (verdict != VERDICT_PASS)
        cell->detail = g_strconcat("why it is ", verdict_names[verdict], nullptr);
    g_ptr_array_add(run->cells, cell);
    if (!run_record_kernel(run, kernel)) {
        g_autoptr(GBytes) source = source_bytes();
        run_record_add_kernel(run, kernel, kernel, hash_bytes(source));
    }
    return cell;
}

static Mismatch *sample_mismatch(void)
{
    Mismatch *mismatch = g_new(Mismatch, 1);
    *mismatch = (Mismatch){
        .output = g_intern_string("out"),
        .type = VALUE_F32,
        .count = 64,
        .wrong = 2,
        .sample_count = 2,
        .samples = {{.index = 5, .expected = 0x3fc00000, .actual = 0xbfc00000, .bound = 1e-7},
                    {.index = 9, .expected = 0x7fc00000, .actual_unwritten = true}},
        .map = {[5] = 1, [9] = 1},
    };
    return mismatch;
}

FindingRecord *sample_finding(RunRecord *run, const char *kernel)
{
    FindingRecord *finding = finding_record_new(kernel);
    for (guint i = 0; i < run->cells->len; i++) {
        CellRecord *cell = run->cells->pdata[i];
        if (cell->kernel != finding->kernel || cell->verdict > VERDICT_COMPILER_CRASH)
            continue;
        if (cell->verdict == VERDICT_PASS)
            finding->passing = cell;
        else
            g_ptr_array_add(finding->cells, cell);
    }
    finding->failing = finding->cells->pdata[0];
    finding->verdict = finding->failing->verdict;
    finding->blame = BLAME_FRONTEND;
    finding->family = g_intern_string("llvm");
    finding->summary = g_strdup("wrong under an old LLVM");
    finding->evidence = g_strdup("The PTX is wrong in the emulator.");
    finding->rerun = g_strconcat("diffkern run ", kernel, nullptr);
    if (finding->verdict == VERDICT_MISMATCH) {
        finding->output = g_intern_string("out");
        finding->mismatch = sample_mismatch();
    }
    finding_record_attach(
        finding, "failing.sass",
        sample_bytes("/*0000*/ IADD3 R1, R2, R3 ; /* 0x01 */\n/*0010*/ EXIT ;\n"));
    finding_record_attach(
        finding, "passing.sass",
        sample_bytes("/*0000*/ IADD3 R4, -R5, R6 ; /* 0x02 */\n/*0010*/ EXIT ;\n"));
    g_ptr_array_add(run->findings, finding);
    return finding;
}

RunRecord *sample_night(Verdict llvm14, Verdict llvm16)
{
    RunRecord *run = sample_run_new();
    sample_cell(run, "rotate", "frontend=llvm@14.0.6", llvm14);
    sample_cell(run, "rotate", "frontend=llvm@16.0.6", llvm16);
    sample_cell(run, "rotate", "", VERDICT_PASS);
    sample_cell(run, "saxpy", "", VERDICT_PASS);
    if (verdict_is_wrong(llvm14) || verdict_is_wrong(llvm16))
        sample_finding(run, "rotate");
    return run;
}

RunRecord *sample_save(RunRecord *run)
{
    g_autoptr(GPtrArray) blobs = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    g_ptr_array_add(blobs, sample_bytes(right_ptx));
    g_ptr_array_add(blobs, sample_bytes(wrong_ptx));
    g_ptr_array_add(blobs, sample_bytes(SAMPLE_HOSTILE));
    g_ptr_array_add(blobs, source_bytes());
    g_autoptr(GError) error = nullptr;
    g_autoptr(Store) store = store_open("diffkern.db", STORE_CREATE, &error);
    if (store && store_begin_run(store, run, &error) &&
        store_save_cells(store, run, run->cells, blobs, &error))
        store_finish_run(store, run, &error);
    if (error)
        g_error("%s", error->message);
    return run;
}

void sample_save_night(Verdict llvm14, Verdict llvm16)
{
    run_record_free(sample_save(sample_night(llvm14, llvm16)));
}

json_t *sample_json(const RunRecord *run)
{
    g_autofree char *text = nullptr;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    json_print_run(run, nullptr, stream);
    fclose(stream);
    return json_loads(text, JSON_REJECT_DUPLICATES, nullptr);
}
