/* Every command, in the order of the help and the manual. */
#include "harness/cli/command.h"

const Command *const command_table[] = {
    &command_run,       &command_list,     &command_show,  &command_diff,    &command_report,
    &command_compare,   &command_triage,   &command_gc,    &command_new,     &command_doctor,
    &command_toolchain, &command_pack,     &command_merge, &command_submit,  &command_bisect,
    &command_reduce,    &command_repro,    &command_fuzz,  &command_conform, &command_worker,
    &command_manual,    &command_complete,
};

const size_t command_count = G_N_ELEMENTS(command_table);
