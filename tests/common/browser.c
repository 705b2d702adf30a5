/* The DevTools protocol: JSON messages that end in a NUL, on descriptors 3 and 4. */
#include "tests/common/browser.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "reports/json.h"
#include "tests/common/fixture.h"

struct Browser {
    GPid pid;
    FILE *requests;
    FILE *replies;
    char *session;
    int last_id;
    int loads; /* not yet waited for */
};

static const char *text_at(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

static json_t *receive(Browser *browser)
{
    static const char *const forbidden[] = {
        "Runtime.consoleAPICalled",     "Runtime.exceptionThrown", "Log.entryAdded",
        "Page.javascriptDialogOpening", "Network.loadingFailed",   nullptr};
    g_autofree char *text = nullptr;
    size_t capacity = 0;
    cr_assert_gt(getdelim(&text, &capacity, '\0', browser->replies), 0, "Chromium has ended");
    json_t *message = json_loads(text, 0, nullptr);
    const char *method = text_at(message, "method");
    cr_assert(!g_strv_contains(forbidden, method) && !json_object_get(message, "error"), "%s",
              text);
    if (strcmp(method, "Network.requestWillBeSent") == 0) {
        const char *url =
            text_at(json_object_get(json_object_get(message, "params"), "request"), "url");
        cr_assert(g_str_has_prefix(url, "file:") || g_str_has_prefix(url, "data:"), "%s", url);
    }
    browser->loads += strcmp(method, "Page.loadEventFired") == 0;
    return message;
}

/* Takes `parameters`, and returns the result. */
static json_t *ask(Browser *browser, const char *method, json_t *parameters)
{
    g_autoptr(json_t) request =
        json_pack("{sissso*ss*}", "id", ++browser->last_id, "method", method, "params", parameters,
                  "sessionId", browser->session);
    json_dumpf(request, browser->requests, 0);
    fputc('\0', browser->requests);
    fflush(browser->requests);
    for (;;) {
        g_autoptr(json_t) message = receive(browser);
        if (json_integer_value(json_object_get(message, "id")) == browser->last_id)
            return json_incref(json_object_get(message, "result"));
    }
}

static void tell(Browser *browser, const char *method, json_t *parameters)
{
    json_decref(ask(browser, method, parameters));
}

static void end_with_parent([[maybe_unused]] gpointer unused)
{
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
}

static void launch(Browser *browser)
{
    g_autofree char *folder = g_get_current_dir();
    g_auto(GStrv) environment = g_environ_setenv(g_get_environ(), "HOME", folder, TRUE);
    /* No name resolves, so Chromium's own services cannot reach a network either. */
    const char *argv[] = {"chromium",
                          "--headless",
                          "--remote-debugging-pipe",
                          "--user-data-dir=chromium-profile",
                          "--no-sandbox",
                          "--disable-gpu",
                          "--disable-dev-shm-usage",
                          "--disable-background-networking",
                          "--disable-component-update",
                          "--no-proxy-server",
                          "--host-resolver-rules=MAP * ~NOTFOUND",
                          "about:blank",
                          nullptr};
    int down[2], up[2];
    cr_assert(pipe2(down, O_CLOEXEC) == 0 && pipe2(up, O_CLOEXEC) == 0);
    cr_assert(g_spawn_async_with_pipes_and_fds(
        nullptr, argv, (const char *const *)environment,
        G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_STDOUT_TO_DEV_NULL |
            G_SPAWN_STDERR_TO_DEV_NULL,
        end_with_parent, nullptr, -1, -1, -1, (int[]){down[0], up[1]}, (int[]){3, 4}, 2,
        &browser->pid, nullptr, nullptr, nullptr, nullptr));
    close(down[0]);
    close(up[1]);
    browser->requests = fdopen(down[1], "w");
    browser->replies = fdopen(up[0], "r");
}

Browser *browser_start(void)
{
    char *path = g_find_program_in_path("chromium");
    if (!path)
        cr_skip_test("chromium is missing");
    g_free(path);
    Browser *browser = g_new0(Browser, 1);
    launch(browser);
    g_autoptr(json_t) target =
        ask(browser, "Target.createTarget", json_pack("{ss}", "url", "about:blank"));
    g_autoptr(json_t) attached =
        ask(browser, "Target.attachToTarget",
            json_pack("{sssb}", "targetId", text_at(target, "targetId"), "flatten", true));
    browser->session = g_strdup(text_at(attached, "sessionId"));
    const char *domains[] = {"Runtime.enable", "Log.enable", "Network.enable", "Page.enable"};
    for (size_t i = 0; i < G_N_ELEMENTS(domains); i++)
        tell(browser, domains[i], nullptr);
    return browser;
}

void browser_stop(Browser *browser)
{
    browser_expect(browser, "'every event is in'", "every event is in");
    kill(-browser->pid, SIGKILL);
    waitpid(browser->pid, nullptr, 0);
    fclose(browser->requests);
    fclose(browser->replies);
    g_free(browser->session);
    g_free(browser);
}

void browser_wait_for_load(Browser *browser)
{
    while (browser->loads == 0)
        json_decref(receive(browser));
    browser->loads = 0;
}

void browser_open(Browser *browser, const char *path)
{
    g_autofree char *folder = g_get_current_dir();
    g_autofree char *base = g_filename_to_uri(folder, nullptr, nullptr);
    g_autofree char *url = g_strconcat(base, "/", path, nullptr);
    browser_run(browser, "0");
    browser->loads = 0;
    tell(browser, "Page.navigate", json_pack("{ss}", "url", url));
    browser_wait_for_load(browser);
}

void browser_set_width(Browser *browser, int pixels)
{
    tell(browser, "Emulation.setDeviceMetricsOverride",
         json_pack("{sisisisb}", "width", pixels, "height", 800, "deviceScaleFactor", 1, "mobile",
                   false));
}

void browser_press(Browser *browser, const char *key)
{
    const char *text = strcmp(key, "Enter") == 0 ? "\r" : key[1] ? "" : key;
    tell(browser, "Input.dispatchKeyEvent",
         json_pack("{ssssss}", "type", "keyDown", "key", key, "text", text));
}

static char *evaluate(Browser *browser, const char *expression)
{
    g_autofree char *script = g_strdup_printf("String(%s)", expression);
    g_autoptr(json_t) reply =
        ask(browser, "Runtime.evaluate",
            json_pack("{sssb}", "expression", script, "includeCommandLineAPI", true));
    const json_t *result = json_object_get(reply, "result");
    cr_assert_null(json_object_get(reply, "exceptionDetails"), "%s: %s", expression,
                   text_at(result, "description"));
    return g_strdup(text_at(result, "value"));
}

void browser_expect(Browser *browser, const char *expression, const char *expected)
{
    g_autofree char *value = evaluate(browser, expression);
    cr_assert_str_eq(value, expected, "%s is '%s', not '%s'", expression, value, expected);
}

void browser_run(Browser *browser, const char *expression)
{
    g_free(evaluate(browser, expression));
}
