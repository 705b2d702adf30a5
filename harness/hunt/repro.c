/* The kernel files and scripts of a repro folder. */
#include "harness/hunt/repro.h"

#include <string.h>

#include "harness/hunt/folder.h"
#include "support/files.h"
#include "toolchains/ptx_text.h"
#include "toolchains/target.h"

static const char *source_file_name(const Source *source)
{
    switch (source->language) {
    case LANGUAGE_CUDA:
        return "source.cu";
    case LANGUAGE_IR:
        return g_str_has_suffix(source->path, ".bc") ? "source.bc" : "source.ll";
    case LANGUAGE_PTX:
        return nullptr;
    }
    g_assert_not_reached();
}

static bool add_stored_ptx(const Repro *repro, const char *name, const CellRecord *cell,
                           GError **error)
{
    if (!cell || hash_is_none(cell->ptx))
        return true;
    g_autoptr(GBytes) ptx = store_load_blob(repro->hunt->store, cell->ptx, error);
    if (ptx)
        folder_add_bytes(repro->files, name, ptx_text_without_lines(ptx));
    return ptx != nullptr;
}

static void append_setting(GString *script, const char *name, const char *value)
{
    g_autofree char *word = files_shell_word(value);
    g_string_append_printf(script, "%s=%s\n", name, word);
}

static GString *script_new(const char *purpose)
{
    GString *script = g_string_new("");
    g_string_append_printf(script, "#!/bin/sh\n# %s\ncd \"$(dirname \"$0\")\" || exit 2\n",
                           purpose);
    return script;
}

/* The IR is the optimiser's output, so llc alone shows a fault of either half of LLVM. */
static void add_llc_script(const Repro *repro)
{
    const Hunt *hunt = repro->hunt;
    const Axes *axes = &hunt->finding->failing->axes;
    GBytes *stored = finding_record_attachment(hunt->finding, "failing.ll");
    g_autoptr(Build) built = stored ? nullptr : hunt_rebuild(hunt, true);
    GBytes *ir = stored ?: built ? built->output : nullptr;
    if (!ir)
        return;
    GBytes *ptx = g_hash_table_lookup(repro->files, "kernel.ptx");
    const Tool *tool = toolbox_find(hunt->toolbox, axes->value[AXIS_FRONTEND]);
    Target target = tool ? target_choose(tool, target_requested(axes)) : (Target){};
    g_autofree char *arch = ptx ? ptx_text_target(ptx) : g_strdup(target.arch);
    g_autofree char *features = g_strdup_printf("+ptx%u", ptx ? ptx_text_version(ptx) : target.ptx);
    const char *version = strchr(axes->value[AXIS_FRONTEND], '@') + 1;
    /* clang lets the back end fuse multiplies and adds in CUDA code, and llc must be told. */
    bool fuses = hunt->job->source->language == LANGUAGE_CUDA && axes_fp_mode(axes) != FP_STRICT;

    GString *script = script_new(
        "Prints the PTX that llc makes of kernel.ll. It needs no GPU. $LLC names the llc.");
    g_string_append_printf(script, "LLC=${LLC:-$(command -v llc-%.*s || echo llc)}\n",
                           (int)strspn(version, G_CSET_DIGITS), version);
    append_setting(script, "cpu", arch ?: target_requested(axes));
    append_setting(script, "opt", axes->value[AXIS_OPT]);
    g_string_append_printf(
        script, "exec \"$LLC\" -O\"$opt\" -mcpu=\"$cpu\" -mattr=%s%s kernel.ll -o -\n", features,
        fuses                             ? " -fp-contract=fast"
        : axes_fp_mode(axes) == FP_STRICT ? " -nvptx-fma-level=0"
                                          : "");
    folder_add_bytes(repro->files, "kernel.ll", g_bytes_ref(ir));
    folder_add_text(repro->files, "llc.sh", g_string_free(script, FALSE));
}

static void append_launch(GString *script, const CellRecord *cell, const char *label,
                          const char *ptx, bool runs)
{
    g_string_append_printf(script, "\necho '== %s'\n", label);
    append_setting(script, "level", cell->axes.value[AXIS_PTXAS_OPT] ?: "3");
    if (runs && axes_is(&cell->axes, AXIS_PTXAS, DOMAIN_DRIVER_JIT))
        g_string_append_printf(script, "CUDA_CACHE_DISABLE=1 ./repro %s\n", ptx);
    else
        g_string_append_printf(script,
                               "\"$PTXAS\" -arch=\"$arch\" -O\"$level\" %s -o kernel.cubin%s\n",
                               ptx, runs ? " && ./repro kernel.cubin" : "");
}

static void add_run_script(const Repro *repro, bool runs)
{
    const CellRecord *failing = repro->hunt->finding->failing,
                     *passing = repro->hunt->finding->passing;
    GString *script = script_new(
        "Shows the failure with the CUDA toolkit alone. $PTXAS and $CUDA_HOME choose others.");
    g_string_append(script, "CUDA_HOME=${CUDA_HOME:-/usr/local/cuda}\n"
                            "PTXAS=${PTXAS:-$CUDA_HOME/bin/ptxas}\n");
    append_setting(script, "arch", failing->axes.value[AXIS_ARCH]);
    g_string_append(script, "\"$PTXAS\" --version | grep release || exit 2\n");
    if (runs)
        g_string_append(script, "${CC:-cc} repro.c -o repro -I\"$CUDA_HOME/include\" "
                                "-L\"$CUDA_HOME/lib64/stubs\" -lcuda -lm || exit 2\n");
    bool other_ptx = g_hash_table_contains(repro->files, "right.ptx");
    if (passing &&
        (other_ptx || passing->axes.value[AXIS_PTXAS_OPT] != failing->axes.value[AXIS_PTXAS_OPT]))
        append_launch(script, passing, "the build that is right",
                      other_ptx ? "right.ptx" : "kernel.ptx", runs);
    append_launch(script, failing, "the build that fails", "kernel.ptx", runs);
    folder_add_text(repro->files, "run.sh", g_string_free(script, FALSE));
}

/* What `bisect` stored. */
static void add_pass_listings(const Repro *repro)
{
    static const char *const names[] = {"pass.before.ll", "pass.after.ll", "pass.before.ptx",
                                        "pass.after.ptx"};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        GBytes *listing = finding_record_attachment(repro->hunt->finding, names[i]);
        if (listing)
            folder_add_bytes(repro->files, names[i], g_bytes_ref(listing));
    }
}

GHashTable *repro_files(const Hunt *hunt, GError **error)
{
    const FindingRecord *finding = hunt->finding;
    const CellRecord *failing = finding->failing, *passing = finding->passing;
    g_autoptr(Trial) trial = hunt->job->make_trial(hunt->job, &(TrialRequest){}, error);
    g_autoptr(GHashTable) files = folder_files_new();
    Repro repro = {.hunt = hunt, .trial = trial, .files = files};
    if (!trial || !add_stored_ptx(&repro, "kernel.ptx", failing, error) ||
        (passing && !hash_equal(passing->ptx, failing->ptx) &&
         !add_stored_ptx(&repro, "right.ptx", passing, error)))
        return nullptr;
    const Source *source = hunt->job->source;
    if (source_file_name(source))
        folder_add_bytes(files, source_file_name(source), g_bytes_ref(source->text));
    if (g_strcmp0(axis_value_family(failing->axes.value[AXIS_FRONTEND]), "llvm") == 0 &&
        g_strcmp0(finding->family, "ptxas") != 0)
        add_llc_script(&repro);

    if (failing->stage == STAGE_LAUNCH) {
        g_autoptr(GHashTable) symbols =
            hunt_symbols(hunt, g_hash_table_lookup(files, "kernel.ptx"));
        repro.symbols = symbols;
        repro_add_program(&repro);
    }
    if (failing->stage == STAGE_LAUNCH || failing->stage == STAGE_ASSEMBLER)
        add_run_script(&repro, failing->stage == STAGE_LAUNCH);
    add_pass_listings(&repro);
    repro_add_report(&repro);
    return g_steal_pointer(&files);
}
