/* The one GError domain. A message says where, what was expected and what was found. */
#pragma once

#include <glib.h>

#define DK_ERROR dk_error_quark()

typedef enum {
    DK_ERROR_INPUT,       /* bad usage, or a bad file of the user's */
    DK_ERROR_ENVIRONMENT, /* a missing tool, a full disk */
    DK_ERROR_UNSUPPORTED, /* valid, but beyond this toolchain, GPU or emulator */
    DK_ERROR_INTERRUPTED,
} DkError;

GQuark dk_error_quark(void);

/* Sets `error` and returns false, so that a failure is one statement. */
bool error_set(GError **error, DkError code, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* "; did you mean 'x'?" for the nearest of the null-terminated `valid` names, or "" when there
 * are none. The caller frees it. */
char *error_suggestion(const char *typed, const char *const *valid);
