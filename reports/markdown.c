/* A run as Markdown. Users' text goes in code spans or is escaped, so it makes no markup, link,
 * image or mention. Lists are cut short, because CI systems limit the size of a summary. */
#include "reports/markdown.h"

#include <inttypes.h>
#include <string.h>

#include "reports/describe.h"
#include "reports/selection.h"

enum {
    LIST_LIMIT = 50
};

static char *one_line(const char *text)
{
    return g_strdelimit(describe_printable(text), "\n\t", ' ');
}

static void add_prose(GString *out, const char *text)
{
    g_autofree char *line = one_line(text);
    for (const char *at = line; *at; at++) {
        if (strchr("<>&@", *at))
            g_string_append_printf(out, "&#%d;", *at);
        else if (strchr("\\`*_[]#|~!$", *at) || g_str_has_prefix(at, "://"))
            g_string_append_printf(out, "\\%c", *at);
        else
            g_string_append_c(out, *at);
    }
}

/* The fence is longer than any run of backticks in the text. */
static void add_code(GString *out, const char *text)
{
    g_autofree char *line = one_line(text);
    g_autoptr(GString) fence = g_string_new("`");
    for (const char *at = strchr(line, '`'); at; at = strchr(at, '`')) {
        size_t run = strspn(at, "`");
        while (fence->len <= run)
            g_string_append_c(fence, '`');
        at += run;
    }
    const char *pad = fence->len > 1 ? " " : "";
    g_string_append_printf(out, "%s%s%s%s%s", fence->str, pad, line, pad, fence->str);
}

static void add_item(GString *out, const char *label, void (*add)(GString *, const char *),
                     const char *text)
{
    if (!text || !*text)
        return;
    g_string_append_printf(out, "  - %s: ", label);
    add(out, text);
    g_string_append_c(out, '\n');
}

static void add_finding(GString *out, const FindingRecord *finding)
{
    g_autofree char *state = describe_state(finding);
    g_autofree char *fingerprint = describe_fingerprint(finding);
    g_string_append_printf(out, "- **Finding %" PRId64 ", ", finding->id);
    add_prose(out, finding->kernel);
    g_string_append(out, "**: ");
    add_prose(out, fingerprint);
    g_string_append(out, "; ");
    add_prose(out, state);
    g_string_append_c(out, '\n');
    add_item(out, "Summary", add_prose, finding->summary);
    add_item(out, "Note", add_prose, finding->note);
    add_item(out, "Link", add_code, finding->link);
    if (!finding_record_is_news(finding))
        return;
    add_item(out, "What", add_prose, finding->failing ? finding->failing->detail : nullptr);
    add_item(out, "Evidence", add_prose, finding->evidence);
    add_item(out, "Rerun", add_code, finding->rerun);
    add_item(out, "Decide", add_code, finding->experiment);
}

static void add_overflow(GString *out, unsigned count)
{
    if (count > LIST_LIMIT)
        g_string_append_printf(out, "- and %u more\n", count - LIST_LIMIT);
}

static void add_section(GString *out, const char *title, const GPtrArray *findings, bool news)
{
    unsigned count = 0;
    for (guint i = 0; i < findings->len; i++) {
        if (finding_record_is_news(findings->pdata[i]) != news)
            continue;
        if (count == 0)
            g_string_append_printf(out, "\n### %s\n\n", title);
        if (count++ < LIST_LIMIT)
            add_finding(out, findings->pdata[i]);
    }
    add_overflow(out, count);
}

static void add_reasons(GString *out, const RunRecord *run)
{
    g_autoptr(GPtrArray) reasons = selection_reasons(run);
    if (reasons->len)
        g_string_append(out, "\n### Not checked\n\n");
    for (guint i = 0; i < MIN(reasons->len, LIST_LIMIT); i++) {
        const Reason *reason = reasons->pdata[i];
        g_string_append_printf(out, "- **%u %s** ", reason->cells->len,
                               verdict_names[reason->verdict]);
        add_prose(out, reason->where);
        g_string_append_c(out, '\n');
        add_item(out, "Reason", add_prose, reason->text);
    }
    add_overflow(out, reasons->len);
}

char *markdown_of_run(const RunRecord *run)
{
    GString *out = g_string_new("");
    g_autofree char *totals = describe_totals(run);
    g_string_printf(out, "## diffkern run %" PRId64 "\n\n%s.\n", run->id, totals);
    g_autoptr(GPtrArray) caveats = describe_caveats(run);
    for (guint i = 0; i < caveats->len; i++) {
        g_string_append(out, "\n> ");
        add_prose(out, caveats->pdata[i]);
        g_string_append_c(out, '\n');
    }
    add_section(out, "New findings", run->findings, true);
    add_section(out, "Fixed", run->fixed, false);
    add_section(out, "Known findings", run->findings, false);
    add_reasons(out, run);
    return g_string_free(out, FALSE);
}
