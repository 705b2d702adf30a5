/* `diffkern doctor`. */
#include "harness/cli/command.h"
#include "harness/doctor/checkup.h"
#include "support/interrupt.h"

static int run(char **argv, GError **error)
{
    gboolean as_json = FALSE;
    const GOptionEntry entries[] = {
        {"json", 0, 0, G_OPTION_ARG_NONE, &as_json, "Print JSON, for a bug report", nullptr},
        G_OPTION_ENTRY_NULL,
    };
    g_auto(GStrv) operands = command_parse(&command_doctor, argv, entries, nullptr, 0, 0, error);
    if (!operands)
        return EXIT_ERROR;
    interrupt_install();
    g_autoptr(Checkup) checkup = checkup_run(error);
    if (!checkup)
        return EXIT_ERROR;
    if (as_json)
        checkup_print_json(checkup);
    else
        checkup_print(checkup);
    return checkup_count_problems(checkup) ? EXIT_ERROR : EXIT_CLEAN;
}

const Command command_doctor = {
    .name = "doctor",
    .operands = "",
    .summary = "Check the driver, the GPU and every toolchain, and say how to fix each problem\n\n"
               "Exit status: 0 no problem (there may be notes), 2 a problem.",
    .example = "  diffkern doctor\n"
               "  diffkern doctor --json > machine.json",
    .run = run,
};
