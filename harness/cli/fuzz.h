/* What `submit` needs of `diffkern fuzz`. */
#pragma once

#include <glib.h>

/* Finds the mistakes in the command's arguments that need no tools to find. */
bool fuzz_check_arguments(char **argv, GError **error);
