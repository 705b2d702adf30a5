/* The diffkern program: picks a command, runs it, and prints its error. */
#include <locale.h>
#include <stdio.h>
#include <string.h>

#include "config.h"
#include "harness/cli/command.h"
#include "support/error.h"

static void print_usage(FILE *stream)
{
    fputs("Usage: diffkern COMMAND [OPTION...]\n\n"
          "Finds miscompiled GPU kernels, and says whether the kernel, the front end or ptxas is\n"
          "at fault.\n\nCommands:\n",
          stream);
    for (size_t i = 0; i < command_count; i++) {
        const char *summary = command_table[i]->summary;
        if (summary)
            fprintf(stream, "  %-10s %.*s\n", command_table[i]->name, (int)strcspn(summary, "\n"),
                    summary);
    }
    fputs("\nExample:\n  diffkern run lattice_plaq\n\n"
          "'diffkern COMMAND --help' gives a command's options.\n",
          stream);
}

static int dispatch(char **argv, GError **error)
{
    g_autofree const char **names = g_new0(const char *, command_count + 1);
    for (size_t i = 0, listed = 0; i < command_count; i++) {
        if (strcmp(command_table[i]->name, argv[0]) == 0)
            return command_table[i]->run(argv, error);
        if (command_table[i]->summary)
            names[listed++] = command_table[i]->name;
    }
    g_autofree char *hint = error_suggestion(argv[0], names);
    error_set(error, DK_ERROR_INPUT, "unknown command '%s'%s", argv[0], hint);
    return EXIT_ERROR;
}

int main(int argc, char **argv)
{
    /* Text is UTF-8 and numbers are C's, whatever the user's locale. */
    setlocale(LC_CTYPE, "C.UTF-8");
    if (argc < 2) {
        print_usage(stderr);
        return EXIT_ERROR;
    }
    if (g_strv_contains((const char *[]){"--help", "-h", "help", nullptr}, argv[1])) {
        print_usage(stdout);
        return EXIT_CLEAN;
    }
    if (strcmp(argv[1], "--version") == 0) {
        puts("diffkern " DK_VERSION);
        return EXIT_CLEAN;
    }
    g_autoptr(GError) error = nullptr;
    int status = dispatch(argv + 1, &error);
    if (!error && (fflush(stdout) != 0 || ferror(stdout)))
        error_set(&error, DK_ERROR_ENVIRONMENT, "cannot write to standard output");
    if (!error)
        return status;
    fprintf(stderr, "diffkern: %s\n", error->message);
    return g_error_matches(error, DK_ERROR, DK_ERROR_INTERRUPTED) ? EXIT_INCOMPLETE : EXIT_ERROR;
}
