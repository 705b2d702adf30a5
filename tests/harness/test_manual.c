/* The man page and shell completion, which come from the commands' tables. */
#include "harness/cli/command.h"
#include "tests/common/stand_ins.h"

TestSuite(manual, .init = stand_ins_open, .fini = fixture_leave_scratch);

Test(manual, has_every_command_and_each_flag_of_its_help)
{
    g_auto(ProcessResult) result = fixture_diffkern(0, "manual");
    g_autoptr(GString) page = g_string_new(fixture_stdout(&result));
    g_string_replace(page, "\\-", "-", 0);
    g_autoptr(GRegex) flag =
        g_regex_new("^ +(?:-\\w, )?(--(?!help)[-a-z]+)", G_REGEX_MULTILINE, 0, nullptr);
    for (size_t i = 0; i < command_count; i++) {
        const Command *command = command_table[i];
        if (!command->summary)
            continue;
        g_autofree char *heading = g_strconcat(".SS\n\\&diffkern ", command->name, nullptr);
        const char *start = strstr(page->str, heading);
        cr_assert_not_null(start, "%s is missing", command->name);
        g_autofree char *section = g_strndup(start, strstr(start, "\n.fi\n") - start);
        g_auto(ProcessResult) help = fixture_diffkern(0, "%s --help", command->name);
        g_autoptr(GMatchInfo) match = nullptr;
        for (g_regex_match(flag, fixture_stdout(&help), 0, &match); g_match_info_matches(match);
             g_match_info_next(match, nullptr)) {
            g_autofree char *name = g_match_info_fetch(match, 1);
            assert_contains(section, name);
        }
    }
    assert_contains(page->str, "diffkern toolchain install NAME");
}

/* `word` is what bash takes for the last word of `line`. */
static void expect_completion(const char *line, const char *word, const char *expected)
{
    g_autofree char *script = fixture_source_path("packaging/completion.bash");
    const char *program = ". \"$0\"; COMP_LINE=$1; COMP_POINT=${#1}; "
                          "_diffkern \"$DIFFKERN_PROGRAM\" \"$2\"; printf %s \"${COMPREPLY[*]}\"";
    ProcessSpec spec = {.argv =
                            (const char *[]){"bash", "-c", program, script, line, word, nullptr}};
    g_auto(ProcessResult) result = {};
    cr_assert(process_run(&spec, &result, nullptr));
    cr_assert_str_eq(fixture_stdout(&result), expected, "'%s' gave '%s' %s", line,
                     fixture_stdout(&result), result.log);
}

Test(manual, bash_completes_commands_flags_values_tools_and_kernels)
{
    stand_in_clang("tools/bin/clang", "19.1.7");
    expect_completion("diffkern doc", "doc", "doctor");
    expect_completion("diffkern work", "work", "");
    expect_completion("diffkern toolchain l", "l", "list lock");
    expect_completion("diffkern toolchain install --d", "--d", "--dry-run");
    expect_completion("diffkern run --ptx", "--ptx", "--ptxas --ptxas-opt");
    expect_completion("diffkern run --on ", "", "emu gpu");
    expect_completion("diffkern run --fp strict,f", "strict,f", "strict,fast");
    expect_completion("diffkern run --frontend llvm@1", "@1", "@19.1.7");
    expect_completion("diffkern pack rot64", "rot64", "rot64_count");
    expect_completion("diffkern run $(touch${IFS}x) --on e", "e", "emu");
    cr_assert_not(g_file_test("x", G_FILE_TEST_EXISTS));
}
