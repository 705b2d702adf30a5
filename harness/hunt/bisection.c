/* Bisecting over releases. Every installed one is tried, in parallel: that costs little more than a
 * binary search, and shows when good and bad alternate. */
#include "harness/hunt/bisection.h"

#include <inttypes.h>
#include <string.h>

#include "support/error.h"

void bisection_clear(Bisection *bisection)
{
    g_clear_pointer(&bisection->releases, g_array_unref);
    attempt_clear(&bisection->confirmation);
    g_free(bisection->pass);
    g_free(bisection->before);
    g_free(bisection->after);
}

bool bisection_choose_tool(Bisection *bisection, const FindingRecord *finding, GError **error)
{
    const Axes *axes = &finding->failing->axes;
    bool by_ptxas =
        g_strcmp0(finding->family, "ptxas") == 0 || (!finding->family && axes->value[AXIS_PTXAS]);
    bisection->axis = by_ptxas ? AXIS_PTXAS : AXIS_FRONTEND;
    const char *tool = axes->value[bisection->axis];
    if (finding->blame == BLAME_KERNEL || finding->blame == BLAME_HOST || !tool)
        return error_set(error, DK_ERROR_INPUT,
                         "finding %" PRId64
                         " is blamed on the %s, so there is no compiler to bisect",
                         finding->id, finding->blame == BLAME_HOST ? "host" : "kernel");
    int kind = by_ptxas ? TOOL_PTXAS : names_find(tool_kind_names, axis_value_family(tool));
    bisection->kind = (ToolKind)kind;
    bisection->is_unproven = finding->blame == BLAME_UNKNOWN;
    return kind >= 0 || error_set(error, DK_ERROR_INPUT, "unknown kind of tool '%s'", tool);
}

static bool was_tried(const GArray *releases, const char *name)
{
    for (guint i = 0; i < releases->len; i++) {
        if (g_array_index(releases, Release, i).name == name)
            return true;
    }
    return false;
}

static bool try_new_tools(Bisection *bisection, Hunt *hunt, GError **error)
{
    g_autoptr(GPtrArray) tools = toolbox_select_kind(hunt->toolbox, bisection->kind);
    g_autofree Attempt *attempts = g_new0(Attempt, tools->len);
    size_t count = 0;
    for (guint i = 0; i < tools->len; i++) {
        const Tool *tool = tools->pdata[i];
        if (!was_tried(bisection->releases, tool->name))
            attempts[count++].axes =
                axes_with(hunt->finding->failing->axes, bisection->axis, tool->name);
    }
    if (!hunt_try(hunt, attempts, count, bisection->launches, nullptr, error))
        return false;
    for (size_t i = 0; i < count; i++) {
        const Tool *tool = toolbox_find(hunt->toolbox, attempts[i].axes.value[bisection->axis]);
        releases_add(bisection->releases, (Release){g_intern_string(tool->version), tool->name,
                                                    attempts[i].standing, attempts[i].detail});
    }
    return true;
}

/* A release that will not install is stepped over, like one that cannot build the kernel. */
static bool install_and_try(Bisection *bisection, Hunt *hunt, Installer *installer,
                            const char *version, GError **error)
{
    g_autoptr(GError) problem = nullptr;
    guint known = bisection->releases->len;
    if (installer_install(installer, (ToolSpec){bisection->kind, g_intern_string(version)},
                          &problem)) {
        Toolbox *toolbox = toolbox_discover(error);
        if (!toolbox || !hunt_use_tools(hunt, toolbox, &hunt->engine, false, error) ||
            !try_new_tools(bisection, hunt, error))
            return false;
    } else if (g_error_matches(problem, DK_ERROR, DK_ERROR_INTERRUPTED)) {
        g_propagate_error(error, g_steal_pointer(&problem));
        return false;
    }
    if (bisection->releases->len == known)
        releases_add(
            bisection->releases,
            (Release){g_intern_string(version), nullptr, STANDING_SKIPPED,
                      g_strdup(problem ? problem->message : "installed, but not searched")});
    return true;
}

static bool search_releases(Bisection *bisection, Hunt *hunt, Installer *installer, GError **error)
{
    /* The driver's JIT is a ptxas of no known version; it sorts after them all. */
    const char *failing = hunt->finding->failing->axes.value[bisection->axis];
    const Tool *tool = toolbox_find(hunt->toolbox, failing);
    releases_add(bisection->releases,
                 (Release){tool ? g_intern_string(tool->version) : failing, failing, STANDING_BAD,
                           g_strdup(bisection->confirmation.detail)});
    if (!try_new_tools(bisection, hunt, error))
        return false;
    const GPtrArray *available =
        installer ? installer_available(installer, bisection->kind, error) : nullptr;
    if (installer && !available)
        return false;
    unsigned parts = bisection->kind == TOOL_LLVM ? 1 : 2;
    for (const char *next;
         available && (next = releases_next(bisection->releases, failing, available, parts));) {
        if (!install_and_try(bisection, hunt, installer, next, error))
            return false;
    }
    bisection->verdicts = releases_read(bisection->releases, failing);
    return true;
}

static bool find_lowest_level(Bisection *bisection, Hunt *hunt, GError **error)
{
    const Axes *failing = &hunt->finding->failing->axes;
    for (const char *const *level = axis_table[AXIS_PTXAS_OPT].choices; *level; level++) {
        g_auto(Attempt) attempt = {axes_with(*failing, AXIS_PTXAS_OPT, *level),
                                   .standing = STANDING_BAD};
        if (!axes_is(failing, AXIS_PTXAS_OPT, *level) &&
            !hunt_try(hunt, &attempt, 1, bisection->launches, nullptr, error))
            return false;
        if (attempt.standing == STANDING_BAD) {
            bisection->lowest_ptxas_opt = *level;
            break;
        }
    }
    return true;
}

bool bisection_run(Bisection *bisection, Hunt *hunt, Installer *installer, GError **error)
{
    bisection->releases = releases_new();
    bisection->pass_number = -1;
    if (!hunt_confirm(hunt, &bisection->confirmation, error))
        return false;
    bisection->launches = releases_launches_needed(bisection->confirmation.wrong_launches,
                                                   bisection->confirmation.launches,
                                                   BISECTION_EXPERIMENTS, bisection->confidence);
    if (!search_releases(bisection, hunt, installer, error))
        return false;
    if (bisection->kind == TOOL_PTXAS)
        return find_lowest_level(bisection, hunt, error);
    return bisection->kind != TOOL_LLVM || bisection_find_pass(bisection, hunt, error);
}

char *bisection_label(const Bisection *bisection, int index)
{
    if (index < 0)
        return nullptr;
    const Release *release = &g_array_index(bisection->releases, Release, index);
    if (release->name && bisection->kind != TOOL_PTXAS)
        return g_strdup(release->name);
    return g_strconcat(tool_kind_names[bisection->kind], "@", release->name ?: release->version,
                       nullptr);
}

static void append_range(GString *text, const Bisection *bisection)
{
    const Verdicts *verdicts = &bisection->verdicts;
    g_autofree char *last_good = bisection_label(bisection, verdicts->last_good);
    g_autofree char *first_bad = bisection_label(bisection, verdicts->first_bad);
    g_autofree char *last_bad = bisection_label(bisection, verdicts->last_bad);
    g_autofree char *fixed = bisection_label(bisection, verdicts->fixed);
    if (last_good)
        g_string_append_printf(text, "The last good release is %s, and the first bad one is %s.\n",
                               last_good, first_bad);
    else
        g_string_append_printf(text, "It is bad as far back as %s; no older release was good.\n",
                               first_bad);
    if (fixed)
        g_string_append_printf(text, "The last bad release is %s, and it is fixed in %s.\n",
                               last_bad, fixed);
    else
        g_string_append_printf(text, "It is still bad in %s; no newer release was good.\n",
                               last_bad);
    if (verdicts->alternates)
        g_string_append(text,
                        "Good and bad releases alternate, so this is only the stretch around the "
                        "finding: the bug comes and goes, or there are several.\n");
}

char *bisection_describe(const Bisection *bisection)
{
    GString *text = g_string_new("");
    append_range(text, bisection);
    if (bisection->is_unproven)
        g_string_append(text,
                        "The blame is unknown, so a bad release is one that behaves as the failing "
                        "cell does; that alone does not prove it wrong.\n");
    const Attempt *confirmation = &bisection->confirmation;
    if (confirmation->wrong_launches < confirmation->launches)
        g_string_append_printf(text,
                               "It fails in %u of %u launches, so each good result stands on %u "
                               "launches, for %g%% confidence.\n",
                               confirmation->wrong_launches, confirmation->launches,
                               bisection->launches, 100 * bisection->confidence);
    if (bisection->pass_number == 0)
        g_string_append(text,
                        "It fails with every optional pass turned off, so the fault is in the "
                        "required back-end passes, such as instruction selection.\n");
    if (bisection->pass_number > 0)
        g_string_append_printf(
            text,
            "The first pass that makes it fail is %s (-opt-bisect-limit=%d). That "
            "pass is wrong, or it makes code that a later one gets wrong.\n",
            bisection->pass, bisection->pass_number);
    if (bisection->lowest_ptxas_opt)
        g_string_append_printf(text, "The lowest ptxas level that fails is -O%s.\n",
                               bisection->lowest_ptxas_opt);
    for (guint i = 0; i < bisection->releases->len; i++) {
        const Release *release = &g_array_index(bisection->releases, Release, i);
        g_autofree char *label = bisection_label(bisection, (int)i);
        bool skipped = release->standing == STANDING_SKIPPED;
        g_string_append_printf(text, "%s  %s: %s%s%s\n", i ? "" : "\n", label,
                               standing_names[release->standing], skipped ? ", " : "",
                               skipped ? release->detail ?: "not run" : "");
    }
    return g_string_free(text, FALSE);
}
