/* Taking the host code out of a .cu file. NVRTC cannot compile it, and clang would need CUDA's
 * runtime and the C++ library to parse it, only to throw it away. */
#pragma once

#include <glib.h>

typedef enum {
    KEEP_DEVICE_CODE,
    /* Device functions and device libraries go too, unless the entries lead to their names. */
    KEEP_ENTRIES,
} Keep;

/* `text` with blanks in place of functions that are plainly for the host, declarations that neither
 * device code nor `entries` name, and the #include of host libraries. Lines and columns stay.
 * Whatever may be device code stays too, so a wrong guess shows as a compile error. */
GBytes *host_code_remove(GBytes *text, const GPtrArray *defines, const GPtrArray *entries,
                         Keep scope);
