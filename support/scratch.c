/* A folder's guard is a shell that waits for our end of a pipe to close, and then removes the
 * folder. It starts first, so that the folder is never without one. */
#include "support/scratch.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "support/error.h"
#include "support/files.h"

/* A batch system signals every process of a job. A dying child may add one last file. */
#define GUARD_SCRIPT                                                                               \
    "trap '' HUP INT TERM; read -r _; command -p rm -rf \"$0\" || command -p rm -rf \"$0\""

static bool start_guard(Scratch *scratch, GError **error)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return error_set(error, DK_ERROR_ENVIRONMENT, "cannot make a pipe: %s", g_strerror(errno));
    ProcessSpec spec = {
        .argv = (const char *[]){"/bin/sh", "-c", GUARD_SCRIPT, scratch->path, nullptr}};
    bool started = child_start(&scratch->guard, &spec, ends[0], error);
    close(ends[0]);
    if (started)
        scratch->guard_fd = ends[1];
    else
        close(ends[1]);
    return started;
}

Scratch *scratch_new(GError **error)
{
    g_autofree char *id = g_uuid_string_random();
    g_autofree char *name = g_strdup_printf("%s/diffkern-%s", g_get_tmp_dir(), id);
    g_autoptr(Scratch) scratch = g_new(Scratch, 1);
    *scratch = (Scratch){.path = g_canonicalize_filename(name, nullptr), .guard_fd = -1};
    if (!start_guard(scratch, error))
        return nullptr;
    if (mkdir(scratch->path, 0700) == 0)
        return g_steal_pointer(&scratch);
    error_set(error, DK_ERROR_ENVIRONMENT, "cannot make a folder in %s: %s; TMPDIR names another",
              g_get_tmp_dir(), g_strerror(errno));
    return nullptr;
}

void scratch_free(Scratch *scratch)
{
    if (scratch->guard_fd >= 0) {
        files_remove_tree(scratch->path);
        g_auto(ProcessResult) ignored = {};
        child_finish(&scratch->guard, PROCESS_INTERRUPTED, &ignored);
        close(scratch->guard_fd);
    }
    g_free(scratch->path);
    g_free(scratch);
}
