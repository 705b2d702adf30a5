/* What tests share: a scratch folder, and running the diffkern program in it. */
#pragma once

#include <criterion/criterion.h>
#include <glib.h>
#include <jansson.h>
#include <string.h>

#include "support/process.h"

/* The path of `relative` in the checkout. The caller frees it. */
char *fixture_source_path(const char *relative);

/* A suite's .init and .fini: each test runs in its own empty folder. */
void fixture_enter_scratch(void);
void fixture_leave_scratch(void);

/* Writes a file, and the folders above it; one that starts with "#!" is executable. */
void fixture_write(const char *path, const char *text);

/* Runs `diffkern` with shell-style `arguments`, and requires this exit status. */
ProcessResult fixture_diffkern(int status, const char *arguments, ...) G_GNUC_PRINTF(2, 3);

const char *fixture_stdout(const ProcessResult *result);

/* Standard output, which must be JSON. */
json_t *fixture_json(const ProcessResult *result);

#define assert_contains(text, part)                                                                \
    cr_assert_not_null(strstr(text, part), "expected '%s' in:\n%s", part, text)
#define assert_lacks(text, part)                                                                   \
    cr_assert_null(strstr(text, part), "expected no '%s' in:\n%s", part, text)
#define assert_no_error(error) cr_assert_null(error, "%s", (error) ? (error)->message : "")
