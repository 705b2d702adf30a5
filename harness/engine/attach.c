/* What a finding keeps so that it stands alone: its source, trial, bounds, cubins, SASS and IR. */
#include <string.h>

#include "harness/engine/investigate.h"
#include "support/error.h"
#include "toolchains/sass.h"

/* One of the finding's two cells. */
typedef struct {
    const char *name;
    const CellRecord *cell;
    Session *session;
    Builder *disassembler;
    bool wants_ir;
    const Build *cubin; /* these three may stay null */
    const Build *ir;
    char *sass;
    GBytes *ptx; /* these two made the cubin */
    Axes axes;
} Side;

/* The side's cubin, by its own assembler if it has one, else by `ptxas`. */
static const Build *assemble(Side *side, const char *ptxas)
{
    FrontendRequest request = {.axes = side->cell->axes, .variant = side->cell->variant};
    const Build *ptx = session_frontend(side->session, &request, nullptr);
    if (hash_is_none(side->cell->cubin)) {
        request.axes.value[AXIS_PTXAS] = ptxas;
        axes_set(&request.axes, AXIS_PTXAS_OPT, request.axes.value[AXIS_PTXAS_OPT] ?: "3");
    }
    bool can = ptx && ptx->output && request.axes.value[AXIS_PTXAS];
    side->ptx = can ? ptx->output : nullptr;
    side->axes = request.axes;
    const Build *cubin =
        can ? session_assemble(side->session, ptx, &request.axes, nullptr) : nullptr;
    return cubin && cubin->output ? cubin : nullptr;
}

/* Cells without a cubin of their own go through the newest ptxas that takes them all. Another
 * assembler's SASS would say nothing about the driver's JIT, or about a ptxas that failed. */
static void assemble_sides(Side *sides, size_t count, const GPtrArray *ptxas)
{
    for (guint i = ptxas->len; i-- > 0;) {
        bool all = true;
        for (size_t s = 0; s < count; s++) {
            const CellRecord *cell = sides[s].cell;
            if (hash_is_none(cell->ptx) ||
                (cell->axes.value[AXIS_PTXAS] && hash_is_none(cell->cubin)))
                continue;
            sides[s].cubin = assemble(&sides[s], ptxas->pdata[i]);
            all = all && sides[s].cubin;
        }
        if (all)
            return;
    }
}

static void *list_side(void *data)
{
    Side *side = data;
    if (side->cubin && side->disassembler)
        side->sass =
            sass_list(side->disassembler, side->cubin->output, side->ptx, &side->axes, nullptr);
    FrontendRequest request = {side->cell->axes, side->cell->variant, .emit_ir = true};
    if (side->wants_ir)
        side->ir = session_frontend(side->session, &request, nullptr);
    return nullptr;
}

static void attach_side(FindingRecord *finding, const Side *side, const char *kind, GBytes *content)
{
    g_autofree char *name = g_strconcat(side->name, ".", kind, nullptr);
    finding_record_attach(finding, name, content);
}

static bool is_llvm(const CellRecord *cell)
{
    return cell && g_strcmp0(axis_value_family(cell->axes.value[AXIS_FRONTEND]), "llvm") == 0;
}

static void attach_listings(Session *session, const Plan *plan, Builder *disassembler,
                            FindingRecord *finding)
{
    /* Listings are for diffs, so one side alone gets none. */
    Side sides[2] = {{.name = "failing", .cell = finding->failing},
                     {.name = "passing", .cell = finding->passing}};
    size_t count = finding->passing ? 2 : 1;
    for (size_t s = 0; s < count; s++) {
        sides[s].session = session;
        sides[s].wants_ir = is_llvm(finding->failing) && is_llvm(finding->passing) &&
                            !hash_equal(finding->failing->ptx, finding->passing->ptx);
    }
    assemble_sides(sides, count, plan->witnesses.ptxas);
    if (sides[0].cubin && sides[1].cubin)
        sides[0].disassembler = sides[1].disassembler = disassembler;
    if (count == 2) {
        GThread *other = g_thread_new("listing", list_side, &sides[1]);
        list_side(&sides[0]);
        g_thread_join(other);
    }
    for (const Side *side = sides; side < sides + count; side++) {
        if (side->cubin)
            attach_side(finding, side, "cubin", g_bytes_ref(side->cubin->output));
        if (side->sass)
            attach_side(finding, side, "sass", g_bytes_new_take(side->sass, strlen(side->sass)));
        if (side->ir && side->ir->output)
            attach_side(finding, side, "ll", g_bytes_ref(side->ir->output));
    }
}

bool investigate_attach(Session *session, const Plan *plan, Builder *disassembler,
                        FindingRecord *finding, GError **error)
{
    const Mismatch *mismatch = session_mismatch(session, finding->failing);
    finding->mismatch = g_memdup2(mismatch, sizeof *mismatch);

    g_autoptr(Source) source = source_flatten(plan->job->source, error);
    if (!source)
        return false;
    finding_record_attach(finding, "source", source_serialise(source));

    GBytes *trial = nullptr, *bounds = nullptr;
    g_autoptr(GError) problem = nullptr;
    if (session_export_trial(session, finding->failing, &trial, &bounds, &problem)) {
        finding_record_attach(finding, "trial", trial);
    } else if (!g_error_matches(problem, DK_ERROR, DK_ERROR_INTERRUPTED)) {
        g_propagate_error(error, g_steal_pointer(&problem));
        return false;
    }
    if (bounds)
        finding_record_attach(finding, "bounds", bounds);
    attach_listings(session, plan, disassembler, finding);
    return true;
}
