/* The folder that `reduce` or `repro` writes. It never overwrites a file of the user's: a folder
 * may be used again only while it holds nothing but what diffkern wrote, unchanged. */
#pragma once

#include <glib.h>

/* Refuses a folder that holds anything else. Changes nothing. */
bool folder_check(const char *folder, GError **error);

/* An empty set of files: name to GBytes. */
GHashTable *folder_files_new(void);

/* Both take their last argument. */
void folder_add_bytes(GHashTable *files, const char *name, GBytes *content);
void folder_add_text(GHashTable *files, const char *name, char *text);

/* Checks the folder, and replaces what it holds with `files`. Scripts are made executable. */
bool folder_write(const char *folder, GHashTable *files, GError **error);
