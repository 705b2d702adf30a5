/* Progress on standard error. */
#include "harness/cli/progress.h"

#include <stdio.h>
#include <unistd.h>

enum {
    TERMINAL_INTERVAL_US = G_USEC_PER_SEC / 20,
    LOG_INTERVAL_US = 10 * G_USEC_PER_SEC,
};

void progress_show_text(ProgressLine *line, const char *text)
{
    bool terminal = isatty(STDERR_FILENO) && g_strcmp0(g_getenv("TERM"), "dumb") != 0;
    gint64 now_us = g_get_monotonic_time();
    if (line->shown_us &&
        now_us - line->shown_us < (terminal ? TERMINAL_INTERVAL_US : LOG_INTERVAL_US))
        return;
    line->shown_us = now_us;
    line->line_is_open = terminal;
    fprintf(stderr, terminal ? "\r\033[K%s" : "%s\n", text);
}

void progress_show(const Progress *progress, void *line)
{
    g_autoptr(GString) text = g_string_new("");
    g_string_append_printf(text, "%u of %u cells done", progress->done, progress->total);
    if (progress->failing)
        g_string_append_printf(text, ", %u failing", progress->failing);
    if (progress->kernel)
        g_string_append_printf(text, " (%.30s)", progress->kernel);
    progress_show_text(line, text->str);
}

void progress_clear(ProgressLine *line)
{
    if (line->line_is_open)
        fputs("\r\033[K", stderr);
    line->line_is_open = false;
}
