/* Deriving bounds from the donor's shadow values. */
#include "harness/judge/bounds.h"

#include "support/error.h"

Bounds *bounds_derive(const EmuProgram *donor, GHashTable *symbols, const Trial *trial, FpMode fp,
                      const EmuOptions *options, GError **error)
{
    (void)donor, (void)symbols, (void)trial, (void)fp, (void)options;
    error_set(error, DK_ERROR_UNSUPPORTED, "the emulator carries no shadow values");
    return NULL;
}
