/* The HTML report, as a person uses it. */
#include "tests/common/browser.h"
#include "tests/common/fixture.h"
#include "tests/common/sample_run.h"

TestSuite(site, .init = fixture_enter_scratch, .fini = fixture_leave_scratch, .timeout = 300);

#define TEXTS(selector) "$$('" selector "').map((node) => node.textContent).join('|')"
#define FITS "document.documentElement.scrollWidth <= innerWidth"

/* Finding 1 is a mismatch that is new. Finding 2 is a known crash, with hostile text throughout. */
static void write_site(void)
{
    g_autoptr(RunRecord) run = sample_night(VERDICT_MISMATCH, VERDICT_NOT_RUN);
    CellRecord *wrong = run->cells->pdata[0];
    g_free(wrong->detail);
    wrong->detail = g_strdup("at rotate.ptx:16 (kernel.cu:2)");
    sample_cell(run, SAMPLE_HOSTILE, "", VERDICT_COMPILER_CRASH);
    sample_finding(run, SAMPLE_HOSTILE);
    run_record_set_environment(run, "gpu", "<!--<script>");
    sample_save(run);
    g_auto(ProcessResult) triage =
        fixture_diffkern(0, "triage 2 --note '%s' --link 'javascript:alert(1)'", SAMPLE_HOSTILE);
    g_auto(ProcessResult) report = fixture_diffkern(0, "report -o site");
}

static void filter_the_overview(Browser *browser)
{
    browser_open(browser, "site/index.html");
    browser_expect(browser, TEXTS("h1"), "1 new finding, 1 known, 1 cell not run");
    browser_expect(browser, TEXTS("#findings .tag"), "new|known");
    browser_expect(browser, TEXTS("#grid button"), "mismatch|not run|✓|crash|✓");
    browser_expect(browser, TEXTS("#reasons .tag"), "? 1 not-run");
    browser_press(browser, "/");
    browser_press(browser, "t");
    browser_press(browser, "a");
    browser_expect(browser, "location.hash", "#q=ta");
    browser_expect(browser, TEXTS("#findings a, #grid tbody th"), "rotate|rotate");
    browser_run(browser, "$('#grid button').focus()");
    browser_press(browser, "ArrowRight");
    browser_press(browser, "Enter");
    browser_expect(browser, TEXTS("#cells .detail"), "why it is not-run");
}

static void read_a_finding(Browser *browser)
{
    browser_run(browser, "$('#findings a').focus()");
    browser_press(browser, "Enter");
    browser_wait_for_load(browser);
    browser_expect(browser, TEXTS(".blamed b"), "Blame: front end");
    browser_expect(browser, TEXTS("#elements tr:first-child code"),
                   "1.5|0x3fc00000|-1.5|0xbfc00000");
    browser_expect(browser, "$$('.map .all').map((node) => node.title)", "5: 1 wrong,9: 1 wrong");
    browser_expect(
        browser, TEXTS(".changed code"),
        "and.b32 %r2, %r1, 63;|bar.sync 0;|shl.b64 %rd2, %rd1, %r2;|shl.b64 %rd7, %rd6, %r5;");
    browser_expect(browser, TEXTS(".citations code"),
                   "rotate.ptx:16|shl.b64 %rd7, %rd6, %r5;|kernel.cu:2|x << (n & 63);");
    browser_expect(browser, TEXTS(".named code"), "shl.b64 %rd7, %rd6, %r5;");
    browser_expect(browser, TEXTS(".source"), "kernel.cu:2: x << (n & 63);");
    browser_expect(browser, "$$('.same').length", "4");
    browser_run(browser, "$('.fold').click()");
    browser_expect(browser, "$$('.same').length", "14");
    browser_run(browser, "$('[value=flow]').click()");
    browser_expect(browser, TEXTS(".changed code"), "bar.sync 0;");
    browser_run(browser, "$('[value=all]').click(), $('[value=SASS]').click()");
    browser_expect(browser, TEXTS(".changed .right code"), "/*0000*/ IADD3 R1, R2, R3 ;");
    browser_expect(browser, "location.hash", "#view=all&code=SASS");
    browser_run(browser, "$('[value=Source]').click()");
    browser_expect(browser, TEXTS(".listing span"), "// Rotates.\n|  x << (n & 63);\n");
    browser_expect(browser, TEXTS(".named"), "  x << (n & 63);\n");
}

static void read_hostile_text(Browser *browser)
{
    browser_open(browser, "site/index.html#state=known");
    browser_expect(browser, "$('[name=state]').value", "known");
    browser_expect(browser, TEXTS("#findings a"), SAMPLE_HOSTILE);
    browser_expect(browser, "document.images.length", "0");
    browser_open(browser, "site/finding-2.html");
    browser_expect(browser, TEXTS(".listing"), SAMPLE_HOSTILE "\n");
    browser_expect(browser, "$$('img, #evidence a').length", "0");
}

static void read_a_later_night(Browser *browser)
{
    g_autoptr(RunRecord) run = sample_run_new();
    sample_cell(run, "scan", "", VERDICT_RACE);
    sample_finding(run, "scan");
    sample_save(run);
    g_auto(ProcessResult) report = fixture_diffkern(0, "report -o site");
    browser_open(browser, "site/index.html");
    browser_expect(browser, TEXTS("h1"),
                   "2 new findings (1 first seen in this run; 1 only in earlier runs), 1 known");
}

/* One test, because Chromium takes seconds to start. */
Test(site, works_from_files_with_no_error_or_request)
{
    g_autoptr(Browser) browser = browser_start();
    write_site();
    filter_the_overview(browser);
    read_a_finding(browser);
    read_hostile_text(browser);
    read_a_later_night(browser);

    browser_set_width(browser, 360);
    const char *pages[] = {"site/index.html", "site/finding-1.html", "site/finding-2.html"};
    for (size_t i = 0; i < G_N_ELEMENTS(pages); i++) {
        browser_open(browser, pages[i]);
        browser_expect(browser, FITS, "true");
    }
}
