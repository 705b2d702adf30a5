/* Reading, writing and locating files. */
#pragma once

#include <glib.h>

/* Refuses a file of more than `limit_bytes` before reading it. A NUL follows the data. */
GBytes *files_read(const char *path, size_t limit_bytes, GError **error);

/* As files_read, without a UTF-8 byte order mark. A file that holds a NUL is refused. */
char *files_read_text(const char *path, size_t limit_bytes, GError **error);

/* Replaces `path` atomically, and makes its folder if need be. */
bool files_write(const char *path, const void *data, size_t size_bytes, GError **error);

/* Removes a file or a tree, without following links. Failures are ignored. */
void files_remove_tree(const char *path);

/* `word` for a shell: unchanged if that is safe, else quoted. */
char *files_shell_word(const char *word);

/* The diffkern executable: $DIFFKERN_PROGRAM if set (as in tests), else this process's. */
char *files_program_path(void);

/* `relative` (such as "kernels/include") within the data that ships with the program: in
 * share/diffkern of its installation, or in the checkout that holds its build folder. */
char *files_data_path(const char *relative, GError **error);

/* zstd. Decompression refuses damaged data, and data that would exceed `limit_bytes`. */
GBytes *files_compress(GBytes *plain);
GBytes *files_decompress(GBytes *packed, size_t limit_bytes, GError **error);
