/* Reading, writing and locating files. */
#include "support/files.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

#include "support/error.h"

GBytes *files_read(const char *path, size_t limit_bytes, GError **error)
{
    struct stat status;
    if (stat(path, &status) != 0) {
        error_set(error, DK_ERROR_INPUT, "%s: %s", path, g_strerror(errno));
        return nullptr;
    }
    if (!S_ISREG(status.st_mode)) {
        error_set(error, DK_ERROR_INPUT, "%s: expected a regular file", path);
        return nullptr;
    }
    if ((size_t)status.st_size > limit_bytes) {
        error_set(error, DK_ERROR_INPUT, "%s: the file has %zu bytes, and the limit is %zu", path,
                  (size_t)status.st_size, limit_bytes);
        return nullptr;
    }
    char *data;
    size_t size;
    return g_file_get_contents(path, &data, &size, error) ? g_bytes_new_take(data, size) : nullptr;
}

char *files_read_text(const char *path, size_t limit_bytes, GError **error)
{
    g_autoptr(GBytes) bytes = files_read(path, limit_bytes, error);
    if (!bytes)
        return nullptr;
    size_t size;
    const char *text = g_bytes_get_data(bytes, &size);
    if (strlen(text) != size) {
        error_set(error, DK_ERROR_INPUT, "%s: expected UTF-8 text, found a NUL byte (UTF-16?)",
                  path);
        return nullptr;
    }
    return g_strdup(g_str_has_prefix(text, "\xef\xbb\xbf") ? text + 3 : text);
}

/* The file has no name until it is whole, so a kill leaves nothing behind. This fails if `path`
 * exists, and on file systems such as NFS. */
static bool create_whole(const char *folder, const char *path, const void *data, size_t size_bytes)
{
    int fd = open(folder, O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);
    if (fd < 0)
        return false;
    g_autofree char *source = g_strdup_printf("/proc/self/fd/%d", fd);
    bool created = write(fd, data, size_bytes) == (ssize_t)size_bytes &&
                   linkat(AT_FDCWD, source, AT_FDCWD, path, AT_SYMLINK_FOLLOW) == 0;
    close(fd);
    return created;
}

bool files_write(const char *path, const void *data, size_t size_bytes, GError **error)
{
    g_autofree char *folder = g_path_get_dirname(path);
    if (g_mkdir_with_parents(folder, 0777) != 0)
        return error_set(error, DK_ERROR_ENVIRONMENT, "%s: %s", folder, g_strerror(errno));
    struct stat status;
    if (lstat(path, &status) != 0 && create_whole(folder, path, data, size_bytes))
        return true;
    /* A rename would replace a device, or a link such as /dev/stdout. */
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return error_set(error, DK_ERROR_INPUT, "%s: expected a regular file", path);
    g_autofree char *target = nullptr;
    if (g_file_test(path, G_FILE_TEST_IS_SYMLINK) && !(target = realpath(path, nullptr)))
        return error_set(error, DK_ERROR_INPUT, "%s: the link leads nowhere", path);
    return g_file_set_contents_full(
        target ?: path, data, (gssize)size_bytes,
        G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_ONLY_EXISTING, 0666, error);
}

static int remove_entry(const char *path, [[maybe_unused]] const struct stat *status,
                        [[maybe_unused]] int kind, [[maybe_unused]] struct FTW *walk)
{
    remove(path);
    return 0;
}

void files_remove_tree(const char *path)
{
    nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

char *files_shell_word(const char *word)
{
    const char *safe = G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "@%+=:,./_-";
    return *word && !word[strspn(word, safe)] ? g_strdup(word) : g_shell_quote(word);
}

char *files_program_path(void)
{
    const char *chosen = g_getenv("DIFFKERN_PROGRAM");
    return chosen ? g_strdup(chosen) : g_file_read_link("/proc/self/exe", nullptr);
}

char *files_data_path(const char *relative, GError **error)
{
    static const char *const places[] = {"../share/diffkern", "..", "../.."};
    g_autofree char *program = files_program_path();
    g_autofree char *folder = g_path_get_dirname(program);
    for (size_t i = 0; i < G_N_ELEMENTS(places); i++) {
        g_autofree char *root = g_canonicalize_filename(places[i], folder);
        g_autofree char *header = g_build_filename(root, "kernels/include/diffkern.h", nullptr);
        if (g_file_test(header, G_FILE_TEST_EXISTS))
            return g_build_filename(root, relative, nullptr);
    }
    error_set(error, DK_ERROR_ENVIRONMENT,
              "the catalogue and device headers are missing: expected %s/../share/diffkern, or a "
              "checkout above that folder (the program alone runs only bundles)",
              folder);
    return nullptr;
}

/* A new context asks the CPU for its features, which in a virtual machine takes longer than a small
 * input does. So the last one used is kept for the next caller. */
static ZSTD_CCtx *_Atomic spare_compressor;
static ZSTD_DCtx *_Atomic spare_decompressor;

GBytes *files_compress(GBytes *plain)
{
    size_t size;
    const void *data = g_bytes_get_data(plain, &size);
    size_t capacity = ZSTD_compressBound(size);
    void *packed = g_malloc(capacity);
    ZSTD_CCtx *context = atomic_exchange(&spare_compressor, nullptr) ?: ZSTD_createCCtx();
    ZSTD_CCtx_setParameter(context, ZSTD_c_checksumFlag, 1);
    size_t used = ZSTD_compress2(context, packed, capacity, data, size);
    ZSTD_freeCCtx(atomic_exchange(&spare_compressor, context));
    g_assert(!ZSTD_isError(used));
    return g_bytes_new_take(g_realloc(packed, used), used);
}

static size_t decompress(void *plain, size_t size, const void *packed, size_t packed_size)
{
    ZSTD_DCtx *context = atomic_exchange(&spare_decompressor, nullptr) ?: ZSTD_createDCtx();
    size_t used =
        context ? ZSTD_decompressDCtx(context, plain, size, packed, packed_size) : G_MAXSIZE;
    ZSTD_freeDCtx(atomic_exchange(&spare_decompressor, context));
    return used;
}

GBytes *files_decompress(GBytes *packed, size_t limit_bytes, GError **error)
{
    size_t packed_size;
    const void *data = g_bytes_get_data(packed, &packed_size);
    unsigned long long size = ZSTD_getFrameContentSize(data, packed_size);
    g_autofree char *plain = size <= limit_bytes ? g_try_malloc(size + 1) : nullptr;
    if (!plain || decompress(plain, size, data, packed_size) != size) {
        error_set(error, DK_ERROR_INPUT, "the compressed data is damaged, or larger than %zu bytes",
                  limit_bytes);
        return nullptr;
    }
    plain[size] = '\0';
    return g_bytes_new_take(g_steal_pointer(&plain), size);
}
