/* The protocol that the NVRTC and LLVM workers share. */
#include "toolchains/compiler_worker.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "toolchains/source.h"

typedef struct {
    CompileFunction *compile;
    const void *library;
} Service;

bool compiler_worker_call(Worker *worker, const GPtrArray *options, GBytes *input,
                          unsigned timeout_ms, ProcessResult *result)
{
    GVariant *request = g_variant_new("(^aay@ay)", options->pdata, variant_new_bytes(input));
    g_autoptr(GVariant) reply = worker_call(worker, request, "(bays)", timeout_ms, result);
    if (!reply)
        return false;
    gboolean succeeded = FALSE;
    g_autoptr(GVariant) output = nullptr;
    char *log = nullptr;
    g_variant_get(reply, "(b@ays)", &succeeded, &output, &log);
    *result = (ProcessResult){PROCESS_EXITED, !succeeded,
                              bytes_terminated(g_variant_get_data_as_bytes(output)), log};
    return true;
}

/* Standard error is a file in memory. Emptying it leaves a later crash with only its own log. */
static char *take_log(void)
{
    g_autofree char *log = g_malloc(PROCESS_LOG_LIMIT_BYTES);
    ssize_t size = pread(STDERR_FILENO, log, PROCESS_LOG_LIMIT_BYTES, 0);
    if (ftruncate(STDERR_FILENO, 0) == 0)
        lseek(STDERR_FILENO, 0, SEEK_SET);
    return g_utf8_make_valid(log, MAX(size, 0));
}

static GVariant *answer(GVariant *request, void *context)
{
    const Service *service = context;
    g_auto(GStrv) options = nullptr;
    g_autoptr(GVariant) data = nullptr;
    g_variant_get(request, "(^aay@ay)", &options, &data);
    g_autoptr(GBytes) input = bytes_terminated(g_variant_get_data_as_bytes(data));
    GString *text = g_string_new("");
    bool succeeded = service->compile(options, input, text, service->library);
    g_autoptr(GBytes) output = g_string_free_to_bytes(text);
    g_autofree char *log = take_log();
    return g_variant_new("(b@ays)", succeeded, variant_new_bytes(output), log);
}

int compiler_worker_serve(CompileFunction *compile, const void *library)
{
    Service service = {compile, library};
    return worker_serve("(aayay)", answer, &service);
}

void *compiler_worker_open(const char *path)
{
    void *handle = path ? dlopen(path, RTLD_LAZY | RTLD_LOCAL) : nullptr;
    if (!handle)
        fprintf(stderr, "diffkern: cannot load %s\n", path ? dlerror() : "a library with no name");
    return handle;
}

bool compiler_worker_bind(void *handle, const char *name, void *function_pointer, bool required)
{
    void *address = dlsym(handle, name);
    memcpy(function_pointer, &address, sizeof address);
    if (!address && required)
        fprintf(stderr, "diffkern: cannot load %s from its library\n", name);
    return address || !required;
}
