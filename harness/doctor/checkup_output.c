/* A checkup as text and as JSON. */
#include <stdio.h>
#include <string.h>
#include <sys/utsname.h>

#include "config.h"
#include "harness/doctor/checkup.h"
#include "harness/doctor/inventory.h"
#include "support/error.h"

static char *describe_system(void)
{
    struct utsname kernel = {};
    uname(&kernel);
    g_autofree char *name = g_get_os_info(G_OS_INFO_KEY_PRETTY_NAME);
    return g_strdup_printf("%s, %s %s, %s", name ?: "an unknown system", kernel.sysname,
                           kernel.release, kernel.machine);
}

static const char *cell_result(const CellRecord *cell)
{
    return cell_record_is_built(cell) ? "built" : verdict_names[cell->verdict];
}

static void print_machine(const Checkup *checkup)
{
    g_autofree char *system = describe_system();
    printf("diffkern " DK_VERSION " on %s\n", system);
    printf("Data:    %s\n", checkup->data_folder ?: "missing");
    const GpuInfo *gpu = checkup->gpu_info;
    if (gpu)
        printf("Driver:  %s\nGPU:     %u x %s (%s)\n", gpu->driver, gpu->count, gpu->name,
               gpu->arch);
    else
        printf("Driver:  %s\nGPU:     none; kernels run in the emulator\n",
               checkup->gpu_problem->code == DK_ERROR_UNSUPPORTED ? "none" : "not usable");
}

static void print_place(const Survey *survey, const Place *place, int origin_width)
{
    printf("  %-*s  %s%s\n", origin_width, place->origin, place->path,
           place->exists ? "" : " (not there)");
    for (guint i = 0; i < survey->candidates->len; i++) {
        const Candidate *candidate = survey->candidates->pdata[i];
        if (candidate->place == place && candidate->rejection)
            printf("  %-*s    rejected %s: %s\n", origin_width, "", candidate->path,
                   candidate->rejection);
    }
}

static void print_places(const Survey *survey)
{
    int width = 0;
    for (guint i = 0; i < survey->places->len; i++)
        width = MAX(width, (int)strlen(((const Place *)survey->places->pdata[i])->origin));
    puts("\nLooked in:");
    for (guint i = 0; i < survey->places->len; i++)
        print_place(survey, survey->places->pdata[i], width);
}

static void print_cells(const GPtrArray *cells)
{
    if (cells->len)
        puts("\nA small kernel:");
    for (guint i = 0; i < cells->len; i++) {
        const CellRecord *cell = cells->pdata[i];
        g_autofree char *label = smoke_tool_label(cell);
        const char *where =
            axes_is(&cell->axes, AXIS_ON, "gpu") ? " on the GPU" : " in the emulator";
        printf("  %-22s %-5s %s%s\n", label, cell->kernel, cell_result(cell),
               cell_record_is_built(cell)          ? ", but not run"
               : verdict_is_checked(cell->verdict) ? where
                                                   : "");
    }
}

static void print_advice(const GPtrArray *all, bool problems)
{
    for (guint i = 0; i < all->len; i++) {
        const Advice *advice = all->pdata[i];
        if (advice->is_problem == problems)
            printf("\n%s: %s\n  Fix: %s\n", problems ? "Problem" : "Note", advice->what,
                   advice->fix);
    }
}

void checkup_print(const Checkup *checkup)
{
    print_machine(checkup);
    print_places(toolbox_survey(checkup->toolbox));
    putchar('\n');
    inventory_print_tools(checkup->toolbox);
    print_cells(checkup->cells);
    print_advice(checkup->advice, false);
    print_advice(checkup->advice, true);
    if (!checkup_count_problems(checkup))
        puts("\nNo problems were found.");
}

static json_t *place_json(const Survey *survey, const Place *place)
{
    json_t *candidates = json_array();
    for (guint i = 0; i < survey->candidates->len; i++) {
        const Candidate *candidate = survey->candidates->pdata[i];
        if (candidate->place != place)
            continue;
        g_autofree char *label = candidate->tool ? tool_label(candidate->tool) : nullptr;
        json_array_append_new(
            candidates, json_pack("{so ss? so}", "path", inventory_text(candidate->path), "tool",
                                  label, "rejection", inventory_text(candidate->rejection)));
    }
    return json_pack("{ss so sb so}", "origin", place->origin, "path", inventory_text(place->path),
                     "exists", place->exists, "candidates", candidates);
}

static json_t *cell_json(const CellRecord *cell)
{
    g_autofree char *label = smoke_tool_label(cell);
    return json_pack("{ss ss ss? ss so}", "tool", label, "language", cell->kernel, "on",
                     cell->axes.value[AXIS_ON], "result", cell_result(cell), "detail",
                     inventory_text(cell->detail));
}

static json_t *advice_json(const GPtrArray *all, bool problems)
{
    json_t *list = json_array();
    for (guint i = 0; i < all->len; i++) {
        const Advice *advice = all->pdata[i];
        if (advice->is_problem == problems)
            json_array_append_new(list, json_pack("{so so}", "what", inventory_text(advice->what),
                                                  "fix", inventory_text(advice->fix)));
    }
    return list;
}

static json_t *gpu_json(const GpuInfo *gpu)
{
    return gpu ? json_pack("{so ss si so}", "name", inventory_text(gpu->name), "arch", gpu->arch,
                           "count", (int)gpu->count, "driver", inventory_text(gpu->driver))
               : json_null();
}

void checkup_print_json(const Checkup *checkup)
{
    const Survey *survey = toolbox_survey(checkup->toolbox);
    json_t *places = json_array(), *cells = json_array();
    for (guint i = 0; i < survey->places->len; i++)
        json_array_append_new(places, place_json(survey, survey->places->pdata[i]));
    for (guint i = 0; i < checkup->cells->len; i++)
        json_array_append_new(cells, cell_json(checkup->cells->pdata[i]));
    g_autofree char *system = describe_system();
    inventory_print_json(json_pack(
        "{ss so so so so so so so so}", "diffkern", DK_VERSION, "system", inventory_text(system),
        "data", inventory_text(checkup->data_folder), "gpu", gpu_json(checkup->gpu_info), "places",
        places, "toolchains", inventory_tools_json(checkup->toolbox), "trials", cells, "notes",
        advice_json(checkup->advice, false), "problems", advice_json(checkup->advice, true)));
}
