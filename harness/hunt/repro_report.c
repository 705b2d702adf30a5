/* REPORT.md, to paste into a vendor's tracker. Whatever came from the user or a tool goes into a
 * code block, so that it stays text. */
#include <inttypes.h>
#include <string.h>

#include "harness/hunt/folder.h"
#include "harness/hunt/repro.h"
#include "reports/describe.h"
#include "reports/diff/diff.h"

enum {
    INLINE_LINES = 80
};

static void add_block(GString *out, const char *heading, const char *text)
{
    if (!text || !*text)
        return;
    g_string_append_printf(out, *heading ? "\n%s\n\n" : "%s\n", heading);
    g_autofree char *printable = g_strchomp(describe_printable(text));
    g_auto(GStrv) lines = g_strsplit(printable, "\n", INLINE_LINES + 1);
    for (int i = 0; lines[i]; i++)
        g_string_append_printf(out, "    %s\n", i < INLINE_LINES ? lines[i] : "[cut short]");
}

static char *text_of(GBytes *bytes)
{
    return bytes ? g_strndup(g_bytes_get_data(bytes, nullptr), g_bytes_get_size(bytes)) : nullptr;
}

static char *file_text(const Repro *repro, const char *name)
{
    return text_of(g_hash_table_lookup(repro->files, name));
}

static void add_versions(GString *out, const Hunt *hunt)
{
    const FindingRecord *finding = hunt->finding;
    g_autofree char *failing = describe_axes(&finding->failing->axes);
    g_autoptr(GString) text = g_string_new("");
    g_string_append_printf(text, "fails:  %s\n", failing);
    if (finding->passing) {
        g_autofree char *passing = describe_axes(&finding->passing->axes);
        g_string_append_printf(text, "right:  %s\n", passing);
    }
    for (const char **key = (const char *[]){"gpu", "driver", "os", "cpu", nullptr}; *key; key++)
        g_string_append_printf(text, "%s:%*s%s\n", *key, 7 - (int)strlen(*key), "",
                               (const char *)g_hash_table_lookup(hunt->run->environment, *key)
                                   ?: "unknown");
    add_block(out, "## Versions", text->str);
    g_autofree char *bisection = text_of(finding_record_attachment(finding, "bisect.txt"));
    add_block(out, "Bisected:", bisection);
}

static void add_values(GString *out, const FindingRecord *finding)
{
    const Mismatch *mismatch = finding->mismatch;
    g_autoptr(GString) text = g_string_new(finding->failing->detail);
    for (unsigned i = 0; mismatch && i < MIN(mismatch->sample_count, 8); i++) {
        const WrongElement *element = &mismatch->samples[i];
        g_autofree char *expected =
            describe_element(mismatch->type, element->expected, element->expected_unwritten);
        g_autofree char *actual =
            describe_element(mismatch->type, element->actual, element->actual_unwritten);
        g_string_append_printf(
            text, "\n%s[%" PRIu64 "]: expected %s (0x%" PRIx64 "), actual %s (0x%" PRIx64 ")",
            mismatch->output, element->index, expected, element->expected, actual, element->actual);
    }
    add_block(out, "## Expected and actual", text->str);
}

static void add_commands(GString *out, const Repro *repro)
{
    const Hunt *hunt = repro->hunt;
    const CellRecord *failing = hunt->finding->failing;
    g_string_append(out, "\n## To reproduce\n");
    g_autofree char *llc = file_text(repro, "llc.sh");
    g_autofree char *run = file_text(repro, "run.sh");
    add_block(
        out,
        failing->stage == STAGE_FRONTEND
            ? "`./llc.sh` shows the failure, with no GPU. `kernel.ll` is the optimiser's output."
            : "`./llc.sh` prints the wrong PTX, with no GPU. `kernel.ll` is the optimiser's "
              "output.",
        llc ? strstr(llc, "LLC=${") : nullptr);
    add_block(out,
              failing->verdict == VERDICT_RACE
                  ? "`./run.sh` runs it on a GPU, which may hide a race; `compute-sanitizer --tool "
                    "racecheck ./repro` then shows one in shared memory."
                  : "`./run.sh` shows the failure with the CUDA toolkit alone.",
              run ? strstr(run, "CUDA_HOME=") : nullptr);
    g_autoptr(GBytes) log =
        hash_is_none(failing->log) ? nullptr : store_load_blob(hunt->store, failing->log, nullptr);
    g_autofree char *transcript = text_of(log);
    add_block(out, "The command that failed, and its output:", transcript);

    g_autoptr(GString) defines =
        g_string_new(axes_is(&failing->axes, AXIS_BOUNDS, "on") ? "-DDK_BOUNDS " : "");
    for (guint i = 0; i < hunt->job->source->defines->len; i++)
        g_string_append_printf(defines, "-D%s ",
                               (const char *)hunt->job->source->defines->pdata[i]);
    if (hunt->job->source->language == LANGUAGE_CUDA)
        add_block(out, "`source.cu` was compiled with:", defines->str);
}

static void add_diff(GString *out, const char *heading, Dialect dialect, GBytes *right,
                     GBytes *wrong)
{
    if (!right || !wrong)
        return;
    g_autoptr(Listing) before = listing_parse(right, dialect);
    g_autoptr(Listing) after = listing_parse(wrong, dialect);
    g_autoptr(Diff) diff = diff_new(before, after, VIEW_SHAPE);
    Pen pen = pen_start(&(TextOptions){});
    diff_write(&pen, diff, &(DiffLayout){.context = 3});
    g_autofree char *text = pen_finish(&pen);
    add_block(out, heading, diff->added || diff->removed ? text : nullptr);
}

static void add_code(GString *out, const Repro *repro)
{
    const FindingRecord *finding = repro->hunt->finding;
    g_autofree char *source = file_text(repro, "source.cu") ?: file_text(repro, "source.ll");
    g_autofree char *ptx = file_text(repro, "kernel.ptx");
    bool of_ptx = !source || g_strcmp0(finding->family, "ptxas") == 0;
    add_block(out, of_ptx ? "## kernel.ptx" : "## Source", of_ptx ? ptx : source);
    add_diff(out, "## IR, before and after the first pass that makes it fail", DIALECT_IR,
             g_hash_table_lookup(repro->files, "pass.before.ll"),
             g_hash_table_lookup(repro->files, "pass.after.ll"));
    GBytes *right_ptx = g_hash_table_lookup(repro->files, "right.ptx");
    add_diff(out, "## PTX, from right to wrong", DIALECT_PTX, right_ptx,
             g_hash_table_lookup(repro->files, "kernel.ptx"));
    if (!right_ptx)
        add_diff(out, "## SASS, from right to wrong", DIALECT_SASS,
                 finding_record_attachment(finding, "passing.sass"),
                 finding_record_attachment(finding, "failing.sass"));
}

void repro_add_report(const Repro *repro)
{
    const FindingRecord *finding = repro->hunt->finding;
    static const char *const titles[BLAME_COUNT] = {
        [BLAME_KERNEL] = "A fault in a kernel",
        [BLAME_FRONTEND] = "Wrong PTX from a front end",
        [BLAME_ASSEMBLER] = "ptxas miscompiles valid PTX",
        [BLAME_HOST] = "A reference that depends on the host CPU",
        [BLAME_UNKNOWN] = "A failure whose cause is not yet known",
    };
    GString *out = g_string_new("# ");
    g_string_append(out, finding->verdict == VERDICT_COMPILER_CRASH ? "A compiler crash"
                                                                    : titles[finding->blame]);
    g_autofree char *summary =
        g_strdup_printf("%s: %s, %s\n%s", finding->kernel, verdict_names[finding->verdict],
                        finding->summary, finding->evidence);
    g_autoptr(GString) sentences = g_string_new(summary);
    g_string_replace(sentences, ". ", ".\n", 0);
    add_block(out, "", sentences->str);
    add_versions(out, repro->hunt);
    add_values(out, finding);
    add_commands(out, repro);
    add_code(out, repro);
    folder_add_text(repro->files, "REPORT.md", g_string_free(out, FALSE));
}
