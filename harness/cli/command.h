/* What the commands share. Each command is a file that defines one Command. */
#pragma once

#include <glib.h>

typedef enum {
    EXIT_CLEAN = 0,
    EXIT_FINDINGS = 1,
    EXIT_ERROR = 2,
    EXIT_INCOMPLETE = 3,
} ExitStatus;

typedef struct Command {
    const char *name;
    const char *operands; /* for the usage line: "[KERNEL...]" */
    const char *summary;  /* null hides the command */
    const char *example;  /* one or more lines, each starting with "  diffkern" */
    /* `argv[0]` is the command's name. With `error` set, main prints it and exits with 2. */
    int (*run)(char **argv, GError **error);
    const struct Command *const
        *actions; /* what its first operand picks; null-terminated, or null */
} Command;

extern const Command *const command_table[];
extern const size_t command_count;

#define COMMAND_DEFAULT_DB "diffkern.db"

/* Parses the options of `entries`, and of `more` if it is not null, and returns the operands.
 * Answers --help. An unknown flag is an error that names the nearest one, and so is a count of
 * operands outside `least` to `most`. */
GStrv command_parse(const Command *command, char **argv, const GOptionEntry *entries,
                    const GOptionEntry *more, unsigned least, unsigned most, GError **error);

/* Prints a command's part of the man page, or its flags. Only `run` knows the options, so it is
 * called with one of these words; command_parse answers, and returns null with no error. */
#define COMMAND_DESCRIBE_MANUAL "--help-manual"
#define COMMAND_DESCRIBE_FLAGS "--help-flags"
void command_describe(const Command *command, const char *how);

/* The entries of both lists, in one that the caller frees. */
GOptionEntry *command_join_entries(const GOptionEntry *first, const GOptionEntry *second);

/* Whether to colour what goes to this descriptor: a terminal, and no NO_COLOR. */
bool command_use_colour(int fd);

#define COMMAND(name) extern const Command command_##name
COMMAND(run);
COMMAND(list);
COMMAND(show);
COMMAND(diff);
COMMAND(report);
COMMAND(compare);
COMMAND(triage);
COMMAND(gc);
COMMAND(new);
COMMAND(doctor);
COMMAND(toolchain);
COMMAND(pack);
COMMAND(merge);
COMMAND(submit);
COMMAND(bisect);
COMMAND(reduce);
COMMAND(repro);
COMMAND(fuzz);
COMMAND(conform);
COMMAND(worker);
COMMAND(manual);
COMMAND(complete);
