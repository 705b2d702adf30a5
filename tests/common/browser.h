/* Headless Chromium, driven over a pipe. Any console message, script error, dialog or request for
 * something other than a file fails the test. */
#pragma once

#include <glib.h>

typedef struct Browser Browser;

/* Skips the test if there is no Chromium. */
Browser *browser_start(void);
void browser_stop(Browser *browser);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Browser, browser_stop)

/* Opens a file below the current folder, with any "#fragment", and waits until it has loaded. */
void browser_open(Browser *browser, const char *path);

void browser_set_width(Browser *browser, int pixels);

/* Presses a key: "Enter", "ArrowRight" or a character. */
void browser_press(Browser *browser, const char *key);

void browser_wait_for_load(Browser *browser);

/* Requires a JavaScript expression to give this, as a string. `$` and `$$` select elements. */
void browser_expect(Browser *browser, const char *expression, const char *expected);

void browser_run(Browser *browser, const char *expression);
