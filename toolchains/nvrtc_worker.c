/* The worker that holds one NVRTC. */
#include <stdio.h>
#include <string.h>

#include "config.h"
#include "toolchains/compiler_worker.h"
#include "toolchains/symbols.h"

#if DK_HAVE_NVRTC
#include <nvrtc.h>

#define NVRTC_FUNCTIONS(X)                                                                         \
    X(nvrtcCreateProgram)                                                                          \
    X(nvrtcDestroyProgram)                                                                         \
    X(nvrtcAddNameExpression)                                                                      \
    X(nvrtcCompileProgram)                                                                         \
    X(nvrtcGetErrorString)                                                                         \
    X(nvrtcGetLoweredName)                                                                         \
    X(nvrtcGetProgramLog)                                                                          \
    X(nvrtcGetProgramLogSize)                                                                      \
    X(nvrtcGetPTX)                                                                                 \
    X(nvrtcGetPTXSize)

typedef struct {
#define DECLARE(name) typeof(name) *name;
    NVRTC_FUNCTIONS(DECLARE)
} Nvrtc;

static void print_log(const Nvrtc *nvrtc, nvrtcProgram program)
{
    size_t size = 0;
    nvrtc->nvrtcGetProgramLogSize(program, &size);
    g_autofree char *log = g_malloc0(size + 1);
    nvrtc->nvrtcGetProgramLog(program, log);
    fputs(log, stderr);
}

static void append_ptx(const Nvrtc *nvrtc, nvrtcProgram program, const GPtrArray *entries,
                       GString *output)
{
    size_t size = 0;
    nvrtc->nvrtcGetPTXSize(program, &size);
    g_autofree char *ptx = g_malloc0(size + 1);
    nvrtc->nvrtcGetPTX(program, ptx);
    g_string_append(output, ptx);
    for (unsigned i = 0; i < entries->len; i++) {
        const char *symbol = nullptr;
        if (nvrtc->nvrtcGetLoweredName(program, entries->pdata[i], &symbol) == NVRTC_SUCCESS)
            g_string_append_printf(output, "// " SYMBOLS_PROBE "%u = %s;\n", i, symbol);
    }
}

static bool compile(char **options, GBytes *input, GString *output, const void *library)
{
    const Nvrtc *nvrtc = library;
    g_autoptr(GPtrArray) flags = g_ptr_array_new();
    g_autoptr(GPtrArray) entries = g_ptr_array_new();
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    g_autoptr(GPtrArray) texts = g_ptr_array_new();
    for (char **option = options; *option; option++) {
        char *value = strchr(*option, '=');
        if (g_str_has_prefix(*option, "--entry=")) {
            g_ptr_array_add(entries, value + 1);
        } else if (g_str_has_prefix(*option, "--header=")) {
            g_ptr_array_add(names, value + 1);
            value = strchr(value + 1, '=');
            *value = '\0';
            g_ptr_array_add(texts, value + 1);
        } else {
            g_ptr_array_add(flags, *option);
        }
    }
    /* The program's name goes into the symbols of static functions, so it is always the same. */
    nvrtcProgram program = nullptr;
    nvrtcResult result = nvrtc->nvrtcCreateProgram(
        &program, g_bytes_get_data(input, nullptr), "diffkern.cu", (int)names->len,
        (const char *const *)texts->pdata, (const char *const *)names->pdata);
    for (unsigned i = 0; result == NVRTC_SUCCESS && i < entries->len; i++)
        result = nvrtc->nvrtcAddNameExpression(program, entries->pdata[i]);
    if (result == NVRTC_SUCCESS) {
        result =
            nvrtc->nvrtcCompileProgram(program, (int)flags->len, (const char *const *)flags->pdata);
        print_log(nvrtc, program);
    }
    if (result == NVRTC_SUCCESS)
        append_ptx(nvrtc, program, entries, output);
    else
        fprintf(stderr, "\nnvrtc: %s\n", nvrtc->nvrtcGetErrorString(result));
    nvrtc->nvrtcDestroyProgram(&program);
    return result == NVRTC_SUCCESS;
}

int nvrtc_worker_main(char **args)
{
    /* NVRTC 11 looks for its builtins by name alone, so they must be loaded already. */
    if (args[0] && args[1] && !compiler_worker_open(args[1]))
        return 1;
    void *handle = compiler_worker_open(args[0]);
    Nvrtc nvrtc;
#define BIND(name) &&compiler_worker_bind(handle, #name, &nvrtc.name, true)
    return handle NVRTC_FUNCTIONS(BIND) ? compiler_worker_serve(compile, &nvrtc) : 1;
}

#else

int nvrtc_worker_main([[maybe_unused]] char **args)
{
    fputs("diffkern: unsupported: cannot be used: diffkern was built without nvrtc.h\n", stderr);
    return 1;
}

#endif
