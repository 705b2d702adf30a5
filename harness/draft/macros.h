/* As much of the preprocessor as a draft needs: conditionals, and macros without parameters. */
#pragma once

#include <glib.h>

#include "harness/inputs/declaration.h"

/* Maps a name to the text that it stands for. */
GHashTable *macros_new(void);

/* `definition` is "NAME", "NAME=VALUE" or what follows #define. */
void macros_define(GHashTable *macros, const char *definition);

/* The text of `tokens`, with each name of `macros` replaced. */
char *macros_expand(GHashTable *macros, Tokens tokens);

/* `text` with blanks for the branches that a device compilation would not take. Its definitions are
 * added to `macros`. A condition that cannot be evaluated holds. */
char *macros_take_branches(GHashTable *macros, const char *text);
