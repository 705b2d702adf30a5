/* Loading a finding, and experiments on it. */
#include "harness/hunt/hunt.h"

#include <inttypes.h>
#include <string.h>

#include "harness/cli/results.h"
#include "support/error.h"
#include "support/interrupt.h"
#include "toolchains/ptx_text.h"

enum {
    CONFIRMING_LAUNCHES = 100,
    PATIENT_LAUNCHES = 5000, /* for a flaky finding that the first hundred did not show */
};

const char *const standing_names[STANDING_SKIPPED + 1] = {
    [STANDING_GOOD] = "good", [STANDING_BAD] = "bad", [STANDING_SKIPPED] = "skipped"};

static Job *job_of_finding(const RunRecord *run, const FindingRecord *finding, GError **error)
{
    GBytes *stored = finding_record_attachment(finding, "source");
    GBytes *trial = finding_record_attachment(finding, "trial");
    if (!stored || !trial) {
        error_set(error, DK_ERROR_INPUT,
                  "finding %" PRId64 " lacks its source or inputs, because its run was cut short; "
                  "run this first: %s",
                  finding->id, finding->rerun);
        return nullptr;
    }
    const KernelRecord *kernel = run_record_kernel(run, finding->kernel);
    Source *source = source_deserialise(stored, error);
    Job *job = source ? job_from_trial(finding->kernel, kernel ? kernel->selector : finding->kernel,
                                       source, trial, error)
                      : nullptr;
    if (job)
        job->bounds = finding_record_attachment(finding, "bounds");
    return job;
}

Hunt *hunt_open(const char *db, const char *id, GError **error)
{
    g_autoptr(Hunt) hunt = g_new0(Hunt, 1);
    if (!(hunt->store = store_open(db, STORE_WRITE, error)) ||
        !(hunt->run = results_load_finding(hunt->store, id, error)))
        return nullptr;
    hunt->finding = hunt->run->findings->pdata[0];
    hunt->job = job_of_finding(hunt->run, hunt->finding, error);
    return hunt->job ? g_steal_pointer(&hunt) : nullptr;
}

static void drop_tools(Hunt *hunt)
{
    g_clear_pointer(&hunt->domain, domain_free);
    g_clear_pointer(&hunt->engine.builder, builder_free);
    g_clear_pointer(&hunt->toolbox, toolbox_free);
}

void hunt_free(Hunt *hunt)
{
    drop_tools(hunt);
    g_clear_pointer(&hunt->engine.gpu, gpu_close);
    g_clear_pointer(&hunt->job, job_free);
    g_clear_pointer(&hunt->run, run_record_free);
    g_clear_pointer(&hunt->store, store_close);
    g_free(hunt);
}

/* A ptxas that fails to assemble shows that without a GPU; the driver's JIT does not. */
static bool needs_gpu(const CellRecord *cell)
{
    return axes_is(&cell->axes, AXIS_ON, "gpu") &&
           (cell->stage == STAGE_LAUNCH || axes_is(&cell->axes, AXIS_PTXAS, DOMAIN_DRIVER_JIT));
}

bool hunt_use_tools(Hunt *hunt, Toolbox *toolbox, const EngineOptions *limits, bool uncached,
                    GError **error)
{
    const CellRecord *failing = hunt->finding->failing;
    Gpu *gpu = hunt->engine.gpu ?: needs_gpu(failing) ? gpu_open() : nullptr;
    EngineOptions engine = *limits;
    drop_tools(hunt);
    hunt->toolbox = toolbox;
    hunt->engine = engine;
    hunt->engine.gpu = gpu;
    hunt->engine.builder =
        builder_new(toolbox, &(BuilderOptions){engine.timeout_ms, .uncached = uncached});
    if (gpu && !gpu_info(gpu, error)) {
        g_prefix_error(error, "finding %" PRId64 " needs a GPU, but ", hunt->finding->id);
        return false;
    }
    g_autoptr(Matrix) matrix = matrix_new();
    for (Axis axis = 0; (int)axis < AXIS_COUNT; axis++) {
        const char *value = failing->axes.value[axis];
        bool is_tool = axis == AXIS_FRONTEND || axis == AXIS_PTXAS || axis == AXIS_ON;
        if (value && !is_tool && !matrix_set(matrix, axis, value, error))
            return false;
    }
    hunt->domain = domain_new(matrix, toolbox, nullptr, error);
    if (hunt->domain)
        hunt->domain->matrix = nullptr;
    return hunt->domain != nullptr;
}

bool hunt_require_tools(const Hunt *hunt, const Axes *axes, GError **error)
{
    static const Axis tool_axes[] = {AXIS_FRONTEND, AXIS_PTXAS};
    for (size_t i = 0; i < G_N_ELEMENTS(tool_axes); i++) {
        const char *name = axes->value[tool_axes[i]];
        const char *kind = tool_axes[i] == AXIS_PTXAS ? "ptxas@" : "";
        if (name && strcmp(name, DOMAIN_DRIVER_JIT) != 0 && !toolbox_find(hunt->toolbox, name))
            return error_set(error, DK_ERROR_ENVIRONMENT,
                             "finding %" PRId64 " needs %s%s, which is not on this machine; try "
                             "'diffkern toolchain install %s%s'",
                             hunt->finding->id, kind, name, kind, name);
    }
    return true;
}

Standing standing_of_cell(const CellRecord *failing, const CellRecord *cell)
{
    if (failing->stage == STAGE_FRONTEND || failing->stage == STAGE_ASSEMBLER) {
        if (cell->stage == failing->stage && cell->verdict == failing->verdict)
            return STANDING_BAD;
        bool built = failing->stage == STAGE_FRONTEND
                         ? !hash_is_none(cell->ptx)
                         : !hash_is_none(cell->cubin) || cell->stage == STAGE_LAUNCH;
        return built ? STANDING_GOOD : STANDING_SKIPPED;
    }
    if (cell->verdict == VERDICT_PASS)
        return STANDING_GOOD;
    bool may_vary = cell->verdict == VERDICT_FLAKY || failing->verdict == VERDICT_FLAKY;
    return cell->verdict == failing->verdict || (may_vary && verdict_is_wrong(cell->verdict))
               ? STANDING_BAD
               : STANDING_SKIPPED;
}

void attempt_clear(Attempt *attempt)
{
    g_clear_pointer(&attempt->detail, g_free);
}

/* With no reference, right is what the passing cell's front end gives, whatever else is installed.
 */
static bool choose_anchor(const Hunt *hunt, Plan *plan, GError **error)
{
    const CellRecord *passing = hunt->finding->passing;
    const char *frontend = passing ? passing->axes.value[AXIS_FRONTEND] : nullptr;
    if (!frontend || !(hunt->finding->failing->flags & CELL_ANCHORED))
        return true;
    Axes anchor = axes_with((Axes){}, AXIS_FRONTEND, frontend);
    g_ptr_array_insert(plan->donors, 0, (char *)frontend);
    return hunt_require_tools(hunt, &anchor, error);
}

bool hunt_try(Hunt *hunt, Attempt *attempts, size_t count, unsigned repeat,
              const char *const *llvm_options, GError **error)
{
    g_autoptr(Plan) plan = plan_new(hunt->job, hunt->domain, error);
    if (!plan || !choose_anchor(hunt, plan, error))
        return false;
    const CellRecord *failing = hunt->finding->failing;
    plan->llvm_options = llvm_options;
    plan->emulates = failing->flags & CELL_LEAVES_EMULATOR;
    g_ptr_array_set_size(plan->cells, 0);
    for (size_t i = 0; i < count; i++) {
        CellRecord *cell = cell_record_new(hunt->job->name, &attempts[i].axes);
        cell->variant = failing->variant;
        g_ptr_array_add(plan->cells, cell);
    }
    EngineOptions options = hunt->engine;
    options.repeat = repeat;
    g_autoptr(Engine) engine = engine_new(&options);
    g_autoptr(Session) session = session_new(engine, plan);
    bool launches = failing->stage == STAGE_LAUNCH || needs_gpu(failing);
    if (!(launches ? session_run : session_build)(session, plan->cells, error))
        return false;
    if (interrupt_requested())
        return error_set(error, DK_ERROR_INTERRUPTED, "interrupted");
    for (size_t i = 0; i < count; i++) {
        CellRecord *cell = plan->cells->pdata[i];
        attempts[i].standing = standing_of_cell(failing, cell);
        g_free(attempts[i].detail);
        attempts[i].detail =
            cell->detail ? g_strjoin(": ", verdict_names[cell->verdict], cell->detail, nullptr)
                         : nullptr;
        session_count_launches(session, cell, &attempts[i].launches, &attempts[i].wrong_launches);
    }
    return true;
}

bool hunt_confirm(Hunt *hunt, Attempt *result, GError **error)
{
    const FindingRecord *finding = hunt->finding;
    *result = (Attempt){.axes = finding->failing->axes};
    if (!hunt_require_tools(hunt, &result->axes, error) ||
        !hunt_try(hunt, result, 1, CONFIRMING_LAUNCHES, nullptr, error))
        return false;
    if (result->standing == STANDING_GOOD && finding->failing->verdict == VERDICT_FLAKY &&
        !hunt_try(hunt, result, 1, PATIENT_LAUNCHES, nullptr, error))
        return false;
    return result->standing == STANDING_BAD ||
           error_set(error, DK_ERROR_INPUT,
                     "finding %" PRId64 " no longer reproduces here: its cell gives %s",
                     finding->id, result->detail ?: "no failure");
}

Build *hunt_rebuild(const Hunt *hunt, bool emit_ir)
{
    const CellRecord *failing = hunt->finding->failing;
    const char *frontend = failing->axes.value[AXIS_FRONTEND];
    if (frontend && !toolbox_find(hunt->toolbox, frontend))
        return nullptr;
    FrontendRequest request = {failing->axes, failing->variant, .emit_ir = emit_ir};
    return build_frontend(hunt->engine.builder, hunt->job->source, &request, nullptr);
}

GHashTable *hunt_symbols(const Hunt *hunt, GBytes *ptx)
{
    g_autoptr(Build) build = hunt_rebuild(hunt, false);
    if (build && build->symbols)
        return g_hash_table_ref(build->symbols);
    /* Without the front end, a lone entry needs no table of symbols. */
    g_autoptr(GPtrArray) entries = ptx_text_entries(ptx);
    GHashTable *symbols = g_hash_table_new_full(g_str_hash, g_str_equal, nullptr, g_free);
    const GPtrArray *wanted = hunt->job->source->entries;
    if (entries->len == 1 && wanted->len == 1)
        g_hash_table_insert(symbols, wanted->pdata[0], g_strdup(entries->pdata[0]));
    return symbols;
}

Source *hunt_ptx_source(const Hunt *hunt, Workload *workload, GError **error)
{
    const Source *original = hunt->job->source;
    if (original->language == LANGUAGE_PTX)
        return source_with_text(original, g_bytes_ref(original->text));
    g_autoptr(GBytes) stored = store_load_blob(hunt->store, hunt->finding->failing->ptx, error);
    if (!stored)
        return nullptr;
    Source *source = source_new(LANGUAGE_PTX, "kernel.ptx", ptx_text_without_lines(stored));
    g_autoptr(GHashTable) symbols = hunt_symbols(hunt, source->text);
    for (guint i = 0; i < workload->steps->len; i++) {
        Step *step = workload->steps->pdata[i];
        char *symbol = g_strdup(step_symbol(step, symbols));
        g_free(step->entry);
        step->entry = symbol;
    }
    return source;
}

bool hunt_attach(const Hunt *hunt, const char *name, const char *text, GError **error)
{
    g_autoptr(GBytes) content = text ? g_bytes_new(text, strlen(text)) : nullptr;
    return store_attach(hunt->store, hunt->finding->id, name, content, error);
}
