/* What tests share. Criterion runs each test in a process of its own. */
#include "tests/common/fixture.h"

#include <sys/stat.h>
#include <unistd.h>

#include "support/files.h"

static char *scratch;

/* Workers and data files are found through the diffkern program, not the test program. */
[[gnu::constructor]] static void name_program(void)
{
    g_setenv("DIFFKERN_PROGRAM", DK_TEST_PROGRAM, FALSE);
}

char *fixture_source_path(const char *relative)
{
    return g_build_filename(DK_TEST_ROOT, relative, nullptr);
}

void fixture_enter_scratch(void)
{
    scratch = g_dir_make_tmp("diffkern-test-XXXXXX", nullptr);
    cr_assert(scratch && chdir(scratch) == 0);
}

void fixture_leave_scratch(void)
{
    files_remove_tree(scratch);
    g_clear_pointer(&scratch, g_free);
}

void fixture_write(const char *path, const char *text)
{
    cr_assert(files_write(path, text, strlen(text), nullptr), "cannot write %s", path);
    if (g_str_has_prefix(text, "#!"))
        chmod(path, 0755);
}

ProcessResult fixture_diffkern(int status, const char *arguments, ...)
{
    va_list values;
    va_start(values, arguments);
    g_autofree char *words = g_strdup_vprintf(arguments, values);
    va_end(values);
    g_autofree char *program = g_shell_quote(g_getenv("DIFFKERN_PROGRAM"));
    g_autofree char *line = g_strjoin(" ", program, words, nullptr);
    g_auto(GStrv) argv = nullptr;
    cr_assert(g_shell_parse_argv(line, nullptr, &argv, nullptr));

    ProcessResult result;
    ProcessSpec spec = {.argv = (const char *const *)argv, .timeout_ms = 600 * 1000};
    cr_assert(process_run(&spec, &result, nullptr), "cannot run %s", line);
    g_autofree char *end = process_describe_end(&result);
    cr_assert(result.end == PROCESS_EXITED && result.code == status,
              "diffkern %s\n%s, not with status %d\n%.4000s\n%.4000s", words, end, status,
              fixture_stdout(&result), result.log);
    return result;
}

const char *fixture_stdout(const ProcessResult *result)
{
    return g_bytes_get_data(result->output, nullptr);
}

json_t *fixture_json(const ProcessResult *result)
{
    json_error_t error;
    json_t *json = json_loads(fixture_stdout(result), 0, &error);
    cr_assert_not_null(json, "%s in:\n%.4000s", error.text, fixture_stdout(result));
    return json;
}
