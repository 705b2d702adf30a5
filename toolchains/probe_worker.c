/* Loads a compiler library and makes it describe itself, in the words of its command-line twin.
 * The declarations are spelt out here because they must fit every release, and because a diffkern
 * built without nvrtc.h should still say which NVRTC it sees. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "toolchains/probe.h"

static void *load(const char *path, int flags)
{
    void *library = dlopen(path, RTLD_LAZY | flags);
    if (!library) {
        fprintf(stderr, "%s\n", dlerror());
        _Exit(EXIT_FAILURE);
    }
    return library;
}

static void *require(void *library, const char *name)
{
    void *symbol = dlsym(library, name);
    if (!symbol) {
        fprintf(stderr, "it has no function %s\n", name);
        _Exit(EXIT_FAILURE);
    }
    return symbol;
}

static int describe_llvm(void *library)
{
    static const char *const initialisers[] = {"LLVMInitializeNVPTXTargetInfo",
                                               "LLVMInitializeNVPTXTarget",
                                               "LLVMInitializeNVPTXTargetMC"};
    void *(*find_target)(const char *) = require(library, "LLVMGetTargetFromName");
    void *(*create_machine)(void *, const char *, const char *, const char *, int, int, int) =
        require(library, "LLVMCreateTargetMachine");
    void (*parse_options)(int, const char *const *, const char *) =
        require(library, "LLVMParseCommandLineOptions");
    if (dlsym(library, initialisers[0])) {
        for (size_t i = 0; i < G_N_ELEMENTS(initialisers); i++)
            ((void (*)(void))require(library, initialisers[i]))();
        create_machine(find_target("nvptx64"), "nvptx64-nvidia-cuda", "", "+help", 0, 0, 0);
    }
    /* LLVMGetVersion exists only from 16. This prints the version and exits. */
    parse_options(2, (const char *[]){"llvm", "--version"}, "");
    return EXIT_SUCCESS;
}

static void print_nvrtc_archs(void *library)
{
    /* From 11.2. */
    int (*count_archs)(int *) = dlsym(library, "nvrtcGetNumSupportedArchs");
    int (*get_archs)(int *) = dlsym(library, "nvrtcGetSupportedArchs");
    int count = 0;
    if (!count_archs || !get_archs || count_archs(&count) != 0 || count <= 0)
        return;
    g_autofree int *archs = g_new0(int, (size_t)count);
    get_archs(archs);
    for (int i = 0; i < count; i++)
        printf("'sm_%d'\n", archs[i]);
}

static char *nvrtc_text(void *library, void *program, const char *sizer, const char *getter)
{
    size_t size = 0;
    ((int (*)(void *, size_t *))require(library, sizer))(program, &size);
    char *text = g_malloc0(size + 1);
    ((int (*)(void *, char *))require(library, getter))(program, text);
    return text;
}

/* The PTX of an empty program opens with the whole version and the PTX version. */
static int describe_nvrtc(void *library)
{
    int (*create)(void **, const char *, const char *, int, const void *, const void *) =
        require(library, "nvrtcCreateProgram");
    int (*compile)(void *, int, const void *) = require(library, "nvrtcCompileProgram");
    print_nvrtc_archs(library);
    void *program = nullptr;
    if (create(&program, "__global__ void probe() {}", "probe.cu", 0, nullptr, nullptr) != 0 ||
        compile(program, 0, nullptr) != 0) {
        g_autofree char *log =
            nvrtc_text(library, program, "nvrtcGetProgramLogSize", "nvrtcGetProgramLog");
        fprintf(stderr, "it cannot compile an empty kernel: %s\n", log);
        return EXIT_FAILURE;
    }
    g_autofree char *ptx = nvrtc_text(library, program, "nvrtcGetPTXSize", "nvrtcGetPTX");
    fputs(ptx, stdout);
    return EXIT_SUCCESS;
}

int probe_worker_main(char **args)
{
    if (!args[0] || !args[1])
        return EXIT_FAILURE;
    if (args[2])
        load(args[2], RTLD_GLOBAL);
    void *library = load(args[1], RTLD_LOCAL);
    return strcmp(args[0], tool_kind_names[TOOL_LLVM]) == 0 ? describe_llvm(library)
                                                            : describe_nvrtc(library);
}
