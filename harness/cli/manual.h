/* The man page's text for one command. */
#pragma once

#include "harness/cli/command.h"

/* Prints roff: the usage, summary and example of `command`, around the options of `entries`. */
void manual_print_command(const Command *command, const GOptionEntry *entries);
