/* Runs the commands that the README and the bug-hunt page show, in order, in an empty folder.
 *
 * A command is a line of a code block that starts with "$ " or "diffkern ". The lines after it are
 * its output, with "..." for anything. Those that are indented further name this machine's
 * versions, and are not compared. */
#include "tests/common/kernels.h"
#include "tests/common/stand_ins.h"

TestSuite(pages, .init = fixture_enter_scratch, .fini = fixture_leave_scratch);

/* `./bootstrap run` is `diffkern run` once it has built; `./bootstrap test` is what runs this. */
static char *command_of(const char *line)
{
    if (g_str_has_prefix(line, "./bootstrap run "))
        return g_strconcat("diffkern", strchr(line, ' '), nullptr);
    if (g_str_has_prefix(line, "$ "))
        return g_strdup(line + 2);
    return g_str_has_prefix(line, "diffkern ") ? g_strdup(line) : nullptr;
}

/* The lines of code blocks without the block's indentation, and "" for every other line. */
static GStrv read_code(const char *page)
{
    g_autofree char *path = fixture_source_path(page), *text = nullptr;
    cr_assert(g_file_get_contents(path, &text, nullptr, nullptr), "cannot read %s", page);
    GStrv lines = g_strsplit(text, "\n", -1);
    bool is_fenced = false;
    for (char **line = lines; *line; line++) {
        bool is_fence = g_str_has_prefix(*line, "```");
        is_fenced ^= is_fence;
        if (!is_fenced && g_str_has_prefix(*line, "    "))
            memmove(*line, *line + 4, strlen(*line + 4) + 1);
        else if (!is_fenced || is_fence)
            **line = '\0';
    }
    return lines;
}

/* A regular expression for the output that starts at `lines`. */
static char *shown_output(char **lines)
{
    GString *pattern = g_string_new("");
    for (; *lines && **lines; lines++) {
        g_autofree char *command = command_of(*lines);
        if (command || g_str_has_prefix(*lines, "./bootstrap"))
            break;
        g_autofree char *escaped = g_regex_escape_string(*lines, -1);
        if (**lines != ' ' && !g_str_equal(*lines, "..."))
            g_string_append_printf(pattern, "%s(?s:.*?)", escaped);
    }
    g_string_replace(pattern, " \\.\\.\\.", ".*", 0);
    return g_string_free(pattern, FALSE);
}

static void run_shown(const char *command, const char *pattern)
{
    g_autofree char *llc = g_find_program_in_path("llc-14");
    if (strstr(command, "llc.sh") && !llc)
        cr_skip_test("'%s' needs llc-14; the commands before it passed", command);
    g_autofree char *script =
        g_strconcat("diffkern() { \"$DIFFKERN_PROGRAM\" \"$@\"; }\n", command, nullptr);
    g_auto(ProcessResult) result = {};
    cr_assert(process_run(&(ProcessSpec){.argv = (const char *[]){"sh", "-c", script, nullptr}},
                          &result, nullptr));
    const char *output = fixture_stdout(&result);
    int status = g_str_has_prefix(pattern, "Finding ") ? 1 : 0;
    cr_assert(result.end == PROCESS_EXITED && result.code == status &&
                  g_regex_match_simple(pattern, output, 0, 0),
              "%s\nshould exit with %d and print\n%s\nbut gave %d and\n%.3000s\n%.1000s", command,
              status, pattern, result.code, output, result.log);
}

/* Returns how many commands there were. */
static unsigned run_page(const char *page)
{
    kernels_require_frontends("llvm@14,llvm@19");
    g_auto(GStrv) lines = read_code(page);
    unsigned count = 0;
    for (char **line = lines; *line; line++) {
        g_autofree char *command = command_of(*line);
        g_autofree char *pattern = command ? shown_output(line + 1) : nullptr;
        if (command)
            run_shown(command, pattern);
        count += command != nullptr;
    }
    return count;
}

/* C-Vise doubles the time, so it runs only if $DIFFKERN_TEST_CVISE is set. */
Test(pages, the_readme_works_as_shown)
{
    if (!g_getenv("DIFFKERN_TEST_CVISE"))
        stand_in_cvise("#!/bin/sh\n");
    cr_assert_geq(run_page("README.md"), 5);
}

Test(pages, the_bug_hunt_works_as_shown)
{
    cr_assert_geq(run_page("docs/bug-hunt.md"), 7);
}
