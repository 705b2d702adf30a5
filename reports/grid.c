/* The grid of verdicts. Toolchains run across; kernels and the other axes that vary run down.
 *
 * A small run shows every cell. In a larger one each kernel keeps only the axes that change one of
 * its verdicts, and kernels in which nothing went wrong are merely named. */
#include "reports/grid.h"

#include <string.h>

#include "reports/describe.h"
#include "reports/selection.h"

enum {
    FULL_GRID_ROWS = 16,
    KERNEL_ROWS = 12,
    PASSING_KERNEL_ROWS = 8,
    LABEL_COLUMNS = 2,
};

typedef struct {
    Axis across;
    GPtrArray *columns; /* its values */
} Layout;

typedef struct {
    unsigned total;
    unsigned counts[VERDICT_COUNT];
} Tally;

typedef struct {
    Axes axes;
    Tally tallies[]; /* by column */
} Row;

static const char *const short_names[VERDICT_COUNT] = {
    [VERDICT_COMPILER_CRASH] = "crash",
    [VERDICT_COMPILE_ERROR] = "error",
    [VERDICT_UNSUPPORTED] = "unsup.",
};

static Axis choose_across(AxisSet varying)
{
    static const Axis choices[] = {AXIS_FRONTEND, AXIS_PTXAS, AXIS_PTXAS_OPT, AXIS_OPT};
    for (size_t i = 0; i < G_N_ELEMENTS(choices); i++) {
        if (varying & 1u << choices[i])
            return choices[i];
    }
    return AXIS_FRONTEND;
}

static int compare_axes(gconstpointer a, gconstpointer b, [[maybe_unused]] gpointer unused)
{
    return axes_compare(a, b);
}

/* From Axes to Row: one kernel's cells, told apart only by `down`. */
static GTree *fold(const Layout *layout, const GPtrArray *cells, AxisSet down)
{
    GTree *rows = g_tree_new_full(compare_axes, nullptr, nullptr, g_free);
    for (guint i = 0; i < cells->len; i++) {
        const CellRecord *cell = cells->pdata[i];
        Axes key = {};
        for (int axis = 0; axis < AXIS_COUNT; axis++)
            key.value[axis] = down & 1u << axis ? cell->axes.value[axis] : nullptr;
        Row *row = g_tree_lookup(rows, &key);
        if (!row) {
            row = g_malloc0(sizeof *row + layout->columns->len * sizeof(Tally));
            row->axes = key;
            g_tree_insert(rows, &row->axes, row);
        }
        guint column = 0;
        g_ptr_array_find(layout->columns, cell->axes.value[layout->across], &column);
        row->tallies[column].total++;
        row->tallies[column].counts[cell->verdict]++;
    }
    return rows;
}

static Verdict worst(const Tally *tally)
{
    static const Verdict order[] = {
        VERDICT_RACE,     VERDICT_FAULT,         VERDICT_HANG,
        VERDICT_MISMATCH, VERDICT_FLAKY,         VERDICT_COMPILER_CRASH,
        VERDICT_NOT_RUN,  VERDICT_COMPILE_ERROR, VERDICT_UNSUPPORTED,
    };
    for (size_t i = 0; i < G_N_ELEMENTS(order); i++) {
        if (tally->counts[order[i]])
            return order[i];
    }
    return VERDICT_PASS;
}

static unsigned count_rows(const Layout *layout, const GPtrArray *cells, AxisSet down)
{
    g_autoptr(GTree) rows = fold(layout, cells, down);
    return (unsigned)g_tree_nnodes(rows);
}

static bool hides_a_verdict(const Layout *layout, const GPtrArray *cells, AxisSet down)
{
    g_autoptr(GTree) rows = fold(layout, cells, down);
    for (GTreeNode *node = g_tree_node_first(rows); node; node = g_tree_node_next(node)) {
        const Row *row = g_tree_node_value(node);
        for (guint column = 0; column < layout->columns->len; column++) {
            const Tally *tally = &row->tallies[column];
            if (tally->counts[worst(tally)] != tally->total)
                return true;
        }
    }
    return false;
}

static AxisSet telling_axes(const Layout *layout, const GPtrArray *cells)
{
    static const Axis least_first[] = {AXIS_SEED,  AXIS_HOST_CPU,  AXIS_ARCH,
                                       AXIS_FP,    AXIS_BOUNDS,    AXIS_OPT,
                                       AXIS_PTXAS, AXIS_PTXAS_OPT, AXIS_ON};
    const AxisSet assembler = 1u << AXIS_PTXAS | 1u << AXIS_PTXAS_OPT;
    AxisSet down = selection_varying_axes(cells) & ~(1u << layout->across);
    for (size_t i = 0; i < G_N_ELEMENTS(least_first); i++) {
        AxisSet fewer = down & ~(1u << least_first[i]);
        /* The emulator's rows have no assembler, so they would have no label. */
        bool is_label = least_first[i] == AXIS_ON && (down & assembler);
        if (fewer != down && !is_label && !hides_a_verdict(layout, cells, fewer))
            down = fewer;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(least_first); i++) {
        if (count_rows(layout, cells, down) <= KERNEL_ROWS)
            break;
        down &= ~(1u << least_first[i]);
    }
    return down;
}

/* Two lines: "llvm" over "14.0.6", or "opt" over "3". */
static void add_headings(Table *table, const Layout *layout)
{
    for (int line = 0; line < 2; line++) {
        for (int label = 0; label < LABEL_COLUMNS; label++)
            table_add(table, INK_PLAIN, "%s", "");
        for (guint i = 0; i < layout->columns->len; i++) {
            const char *value = layout->columns->pdata[i];
            const char *at = value ? strchr(value, '@') : nullptr;
            if (line == 0)
                table_add(table, INK_BOLD, "%s",
                          at ? axis_value_family(value) : axis_table[layout->across].flag);
            else
                table_add(table, INK_BOLD, "%s", at ? at + 1 : value ? value : "none");
        }
    }
}

static void add_tally(Table *table, const Tally *tally)
{
    Verdict verdict = worst(tally);
    const char *name = short_names[verdict] ? short_names[verdict] : verdict_names[verdict];
    if (tally->total == 0)
        table_add(table, INK_FAINT, "-");
    else if (tally->counts[verdict] == tally->total)
        table_add(table, pen_verdict_ink(verdict), "%s", name);
    else
        table_add(table, pen_verdict_ink(verdict), "%u/%u %s", tally->counts[verdict], tally->total,
                  name);
}

static void add_kernel(Table *table, const Layout *layout, const GPtrArray *cells, AxisSet down)
{
    g_autoptr(GTree) rows = fold(layout, cells, down);
    const char *name = ((CellRecord *)cells->pdata[0])->kernel;
    for (GTreeNode *node = g_tree_node_first(rows); node; node = g_tree_node_next(node)) {
        const Row *row = g_tree_node_value(node);
        g_autofree char *label = describe_axes(&row->axes);
        table_add(table, INK_BOLD, "%s", name);
        table_add(table, INK_PLAIN, "%s", label);
        for (guint column = 0; column < layout->columns->len; column++)
            add_tally(table, &row->tallies[column]);
        name = "";
    }
}

/* Some cell passed, and the others are beyond their tools. */
static bool is_uneventful(const GPtrArray *cells)
{
    bool passed = false;
    for (guint i = 0; i < cells->len; i++) {
        Verdict verdict = ((CellRecord *)cells->pdata[i])->verdict;
        if (verdict != VERDICT_PASS && verdict != VERDICT_UNSUPPORTED)
            return false;
        passed |= verdict == VERDICT_PASS;
    }
    return passed;
}

static void write_kernels(Pen *pen, const Layout *layout, const GPtrArray *kernels, AxisSet down)
{
    unsigned rows = 0;
    g_autoptr(GPtrArray) uneventful = g_ptr_array_new();
    for (guint i = 0; i < kernels->len; i++) {
        const GPtrArray *cells = kernels->pdata[i];
        rows += count_rows(layout, cells, down);
        if (is_uneventful(cells))
            g_ptr_array_add(uneventful, (gpointer)((CellRecord *)cells->pdata[0])->kernel);
    }
    if (rows <= FULL_GRID_ROWS || uneventful->len <= PASSING_KERNEL_ROWS)
        g_ptr_array_set_size(uneventful, 0);

    g_autoptr(Table) table = table_new(LABEL_COLUMNS + layout->columns->len);
    add_headings(table, layout);
    for (guint i = 0; i < kernels->len; i++) {
        const GPtrArray *cells = kernels->pdata[i];
        if (uneventful->len == 0 || !is_uneventful(cells))
            add_kernel(table, layout, cells,
                       rows <= FULL_GRID_ROWS ? down : telling_axes(layout, cells));
    }
    if (uneventful->len < kernels->len)
        table_write(table, pen, 0, LABEL_COLUMNS);
    if (uneventful->len) {
        g_autofree char *names = describe_list(uneventful, 60);
        pen_gap(pen);
        pen_write(pen, INK_GOOD, "%u kernels pass in every supported cell:\n", uneventful->len);
        pen_paragraph(pen, 2, INK_PLAIN, names);
    }
}

void grid_write(Pen *pen, const RunRecord *run)
{
    g_autoptr(GPtrArray) cells = selection_listed(run);
    if (cells->len == 0)
        return;
    AxisSet varying = selection_varying_axes(cells);
    Axis across = choose_across(varying);
    g_autoptr(GPtrArray) columns = selection_values(cells, across, true);
    g_autoptr(GPtrArray) kernels = selection_by_kernel(cells);
    pen_gap(pen);
    write_kernels(pen, &(Layout){across, columns}, kernels, varying & ~(1u << across));

    g_autofree char *values = selection_describe(cells, nullptr);
    g_autofree char *line = g_strconcat("Matrix: ", values, nullptr);
    pen_gap(pen);
    pen_paragraph(pen, 0, INK_FAINT, line);
}
