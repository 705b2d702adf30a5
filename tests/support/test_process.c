/* Supervision, with tiny programs that misbehave. */
#include <signal.h>

#include "tests/common/fixture.h"

static ProcessResult run_shell(const char *script, unsigned timeout_ms)
{
    g_autoptr(GBytes) input = g_bytes_new_static("in", 2);
    ProcessSpec spec = {.argv = (const char *[]){"sh", "-c", script, nullptr},
                        .environment = (const char *[]){"GREETING=hi", nullptr},
                        .input = input,
                        .timeout_ms = timeout_ms};
    ProcessResult result;
    cr_assert(process_run(&spec, &result, nullptr));
    return result;
}

Test(process, keeps_streams_and_status_apart)
{
    g_auto(ProcessResult) result = run_shell("cat; echo $GREETING >&2; exit 3", 0);
    cr_assert(result.end == PROCESS_EXITED && result.code == 3);
    cr_assert_str_eq(fixture_stdout(&result), "in");
    cr_assert_str_eq(result.log, "hi\n");
}

Test(process, names_the_signal_of_a_crash)
{
    g_auto(ProcessResult) result = run_shell("kill -SEGV $$", 0);
    g_autofree char *end = process_describe_end(&result);
    cr_assert_str_eq(end, "was killed by SIGSEGV");
}

Test(process, kills_a_hang_at_its_deadline)
{
    g_auto(ProcessResult) result = run_shell("sleep 60", 100);
    cr_assert_eq(result.end, PROCESS_TIMED_OUT);
}

Test(process, does_not_wait_for_a_grandchild)
{
    g_auto(ProcessResult) result = run_shell("sleep 60 & exit 0", 30000);
    cr_assert(process_succeeded(&result));
}

Test(process, stops_a_flood)
{
    g_auto(ProcessResult) result = run_shell("cat /dev/zero", 60000);
    cr_assert_eq(result.end, PROCESS_FLOODED);
}

Test(process, reports_a_program_that_cannot_start)
{
    g_autoptr(GError) error = nullptr;
    ProcessResult result;
    ProcessSpec spec = {.argv = (const char *[]){"/nonexistent/ptxas", nullptr}};
    cr_assert_not(process_run(&spec, &result, &error));
    assert_contains(error->message, "/nonexistent/ptxas: No such file");
}
