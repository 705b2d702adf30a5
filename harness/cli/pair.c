/* The code of two stored cells. Only device code is built here; nothing is run. */
#include "harness/cli/pair.h"

#include <inttypes.h>
#include <string.h>

#include "harness/cli/results.h"
#include "support/error.h"
#include "toolchains/sass.h"

enum {
    BUILD_TIMEOUT_MS = 300 * 1000
};

Pair pair_of_finding(Store *store, const RunRecord *run)
{
    const FindingRecord *finding = run->findings->pdata[0];
    return (Pair){.store = store,
                  .finding = finding,
                  .runs = {run, run},
                  .cells = {finding->passing, finding->failing}};
}

void pair_clear(Pair *pair)
{
    for (int side = 0; side < SIDE_COUNT; side++)
        source_lines_free(pair->sources[side]);
    g_clear_pointer(&pair->builder, builder_free);
    g_clear_pointer(&pair->toolbox, toolbox_free);
}

static bool start_builder(Pair *pair, GError **error)
{
    if (!pair->toolbox && (pair->toolbox = toolbox_discover(error)))
        pair->builder =
            builder_new(pair->toolbox, &(BuilderOptions){.timeout_ms = BUILD_TIMEOUT_MS});
    return pair->builder;
}

static GBytes *load_source(const Pair *pair, int side)
{
    return pair->cells[side] ? exhibit_stored_source(pair->store, pair->runs[side], pair->finding,
                                                     pair->cells[side]->kernel)
                             : nullptr;
}

DiffLayout pair_layout(Pair *pair, unsigned context, unsigned line_limit)
{
    for (int side = 0; side < SIDE_COUNT; side++) {
        g_autoptr(GBytes) source = pair->sources[side] ? nullptr : load_source(pair, side);
        if (source)
            pair->sources[side] = results_source_lines(source);
    }
    return (DiffLayout){
        {pair->sources[SIDE_BEFORE], pair->sources[SIDE_AFTER]}, context, line_limit};
}

static GBytes *lacks(const CellRecord *cell, const char *what, const char *why, GError **error)
{
    error_set(error, DK_ERROR_UNSUPPORTED, "cell %" PRId64 " has no %s: %s", cell->id, what,
              why ? why : verdict_names[cell->verdict]);
    return nullptr;
}

static GBytes *output_of(const Build *build, const CellRecord *cell, const char *what,
                         GError **error)
{
    if (!build)
        return nullptr;
    return build->output ? g_bytes_ref(build->output) : lacks(cell, what, build->detail, error);
}

static GBytes *load_ptx(const Pair *pair, int side, GError **error)
{
    const CellRecord *cell = pair->cells[side];
    return hash_is_none(cell->ptx) ? lacks(cell, "PTX", cell->detail, error)
                                   : store_load_blob(pair->store, cell->ptx, error);
}

static GBytes *rebuild_ir(Pair *pair, int side, GError **error)
{
    const CellRecord *cell = pair->cells[side];
    const char *frontend = cell->axes.value[AXIS_FRONTEND];
    if (g_strcmp0(axis_value_family(frontend), "llvm") != 0)
        return lacks(cell, "IR", "its front end is not LLVM", error);
    g_autoptr(GBytes) stored = load_source(pair, side);
    if (!stored)
        return lacks(cell, "IR", "the database does not hold its source", error);
    g_autoptr(Source) source = source_deserialise(stored, error);
    if (!source || !start_builder(pair, error))
        return nullptr;
    /* For its error, which says how to install a missing one. */
    g_autoptr(GPtrArray) tools = toolbox_select_frontends(pair->toolbox, frontend, error);
    FrontendRequest request = {.axes = cell->axes, .variant = cell->variant, .emit_ir = true};
    g_autoptr(Build) build =
        tools ? build_frontend(pair->builder, source, &request, error) : nullptr;
    return output_of(build, cell, "IR", error);
}

static GBytes *assemble(Pair *pair, int side, const Axes *axes, GError **error)
{
    g_autoptr(GBytes) ptx = load_ptx(pair, side, error);
    g_autoptr(Build) build = ptx ? build_assemble(pair->builder, ptx, axes, error) : nullptr;
    return output_of(build, pair->cells[side], "SASS", error);
}

static bool has_assembler(const CellRecord *cell)
{
    return cell->axes.value[AXIS_PTXAS] && !axes_is(&cell->axes, AXIS_PTXAS, "driver");
}

/* The cubin that the cell had: stored, or else from the same ptxas. */
static GBytes *own_cubin(Pair *pair, int side, GError **error)
{
    const CellRecord *cell = pair->cells[side];
    const char *name = side == SIDE_AFTER ? "failing.cubin" : "passing.cubin";
    GBytes *cubin = pair->finding ? finding_record_attachment(pair->finding, name) : nullptr;
    if (cubin)
        return g_bytes_ref(cubin);
    if (!hash_is_none(cell->cubin) && (cubin = store_load_blob(pair->store, cell->cubin, nullptr)))
        return cubin;
    if (!has_assembler(cell))
        return lacks(cell, "SASS", "the driver's own cubin was not kept", error);
    g_autoptr(GPtrArray) tools =
        toolbox_select_ptxas(pair->toolbox, cell->axes.value[AXIS_PTXAS], error);
    return tools ? assemble(pair, side, &cell->axes, error) : nullptr;
}

/* Each side's, and the axes that made it. */
typedef struct {
    GBytes *files[SIDE_COUNT];
    Axes axes[SIDE_COUNT];
} Cubins;

static void add_to_label(Exhibit *exhibit, int side, const char *ptxas)
{
    g_autofree char *label = exhibit->labels[side];
    exhibit->labels[side] = g_strdup_printf("%s; assembled by ptxas %s at -O3", label, ptxas);
}

/* Assembles each side that has no cubin, all with this ptxas. */
static bool assemble_with(Pair *pair, const Tool *ptxas, Cubins *cubins, Exhibit *exhibit,
                          GError **error)
{
    GBytes *made[SIDE_COUNT] = {};
    for (int side = 0; side < SIDE_COUNT; side++) {
        if (cubins->files[side])
            continue;
        axes_set(&cubins->axes[side], AXIS_PTXAS, ptxas->name);
        axes_set(&cubins->axes[side], AXIS_PTXAS_OPT, "3");
        if (!(made[side] = assemble(pair, side, &cubins->axes[side], error))) {
            g_bytes_unref(made[SIDE_BEFORE]);
            return false;
        }
    }
    for (int side = 0; side < SIDE_COUNT; side++) {
        if (made[side]) {
            cubins->files[side] = made[side];
            add_to_label(exhibit, side, ptxas->name);
        }
    }
    return true;
}

/* An emulator's cell has no assembler, so it gets the newest that takes both sides. */
static bool find_cubins(Pair *pair, Cubins *cubins, Exhibit *exhibit, GError **error)
{
    for (int side = 0; side < SIDE_COUNT; side++) {
        if (pair->cells[side]->axes.value[AXIS_PTXAS] &&
            !(cubins->files[side] = own_cubin(pair, side, error)))
            return false;
    }
    if (cubins->files[SIDE_BEFORE] && cubins->files[SIDE_AFTER])
        return true;
    g_autoptr(GPtrArray) tools = toolbox_select_ptxas(pair->toolbox, nullptr, error);
    if (!tools)
        return false;
    g_autoptr(GError) refusal = nullptr;
    for (guint i = tools->len; i-- > 0;) {
        if (assemble_with(pair, tools->pdata[i], cubins, exhibit, refusal ? nullptr : &refusal))
            return true;
    }
    return error_set(error, DK_ERROR_UNSUPPORTED, "%s",
                     refusal ? refusal->message : "no ptxas was found; see 'diffkern doctor'");
}

static bool rebuild_sass(Pair *pair, Exhibit *exhibit, GError **error)
{
    Cubins cubins = {.axes = {pair->cells[SIDE_BEFORE]->axes, pair->cells[SIDE_AFTER]->axes}};
    bool is_done = start_builder(pair, error) && find_cubins(pair, &cubins, exhibit, error);
    for (int side = 0; side < SIDE_COUNT; side++) {
        g_autoptr(GBytes) ptx = load_ptx(pair, side, nullptr);
        char *sass =
            is_done ? sass_list(pair->builder, cubins.files[side], ptx, &cubins.axes[side], error)
                    : nullptr;
        g_bytes_unref(exhibit->texts[side]);
        exhibit->texts[side] = sass ? g_bytes_new_take(sass, strlen(sass)) : nullptr;
        g_bytes_unref(cubins.files[side]);
        is_done = sass != nullptr;
    }
    return is_done;
}

Exhibit *pair_diff(Pair *pair, Dialect dialect, GError **error)
{
    if (!pair->cells[SIDE_BEFORE] || !pair->cells[SIDE_AFTER]) {
        error_set(error, DK_ERROR_UNSUPPORTED,
                  "finding %" PRId64
                  " has no passing cell to compare; 'show --ptx' prints the failing one's code",
                  pair->finding->id);
        return nullptr;
    }
    g_autoptr(Exhibit) exhibit =
        exhibit_new(EXHIBIT_DIFF, dialect, dialect_table[dialect].title, nullptr, nullptr);
    for (int side = 0; side < SIDE_COUNT; side++) {
        GBytes **text = &exhibit->texts[side];
        exhibit->labels[side] = exhibit_label(pair->cells[side]);
        if (dialect == DIALECT_PTX)
            *text = load_ptx(pair, side, error);
        else
            *text = exhibit_stored_code(pair->store, pair->finding, pair->cells[side], dialect);
        if (!*text && dialect == DIALECT_IR)
            *text = rebuild_ir(pair, side, error);
        if (!*text && dialect != DIALECT_SASS)
            return nullptr;
    }
    bool is_whole = exhibit->texts[SIDE_BEFORE] && exhibit->texts[SIDE_AFTER];
    return is_whole || rebuild_sass(pair, exhibit, error) ? g_steal_pointer(&exhibit) : nullptr;
}
