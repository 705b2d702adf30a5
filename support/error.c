/* Error helpers. */
#include "support/error.h"

#include <stdint.h>
#include <string.h>

G_DEFINE_QUARK(diffkern, dk_error)

bool error_set(GError **error, DkError code, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *message = g_strdup_vprintf(format, args);
    va_end(args);
    g_set_error_literal(error, DK_ERROR, (int)code, message);
    return false;
}

/* Levenshtein distance, ignoring letter case. */
static size_t edit_distance(const char *a, const char *b)
{
    size_t length = strlen(b);
    g_autofree size_t *row = g_new(size_t, length + 1);
    for (size_t j = 0; j <= length; j++)
        row[j] = j;
    for (; *a; a++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= length; j++) {
            size_t replace = diagonal + (g_ascii_tolower(*a) != g_ascii_tolower(b[j - 1]));
            diagonal = row[j];
            row[j] = MIN(replace, MIN(row[j], row[j - 1]) + 1);
        }
    }
    return row[length];
}

char *error_suggestion(const char *typed, const char *const *valid)
{
    const char *nearest = nullptr;
    size_t least = SIZE_MAX;
    for (; *valid; valid++) {
        size_t distance = edit_distance(typed, *valid);
        if (distance < least) {
            least = distance;
            nearest = *valid;
        }
    }
    return nearest ? g_strdup_printf("; did you mean '%s'?", nearest) : g_strdup("");
}
