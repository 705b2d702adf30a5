/* Small stand-ins for compilers and micromamba. */
#include "tests/common/stand_ins.h"

#include <elf.h>
#include <stdio.h>

void stand_in_setenv(const char *variable, const char *relative)
{
    g_autofree char *path = g_canonicalize_filename(relative, nullptr);
    g_setenv(variable, path, TRUE);
}

void stand_ins_open(void)
{
    fixture_enter_scratch();
    stand_in_setenv("HOME", "home");
    stand_in_setenv("XDG_CACHE_HOME", "cache");
    stand_in_setenv("XDG_DATA_HOME", "data é");
    stand_in_setenv("STAND_IN_STARTS", "starts");
    g_mkdir_with_parents("tools", 0777);
    g_setenv("DIFFKERN_TOOLCHAINS", "tools:installed", TRUE);
    g_autofree char *micromamba = fixture_source_path("tests/toolchains/data/micromamba.sh");
    g_setenv("MAMBA_EXE", micromamba, TRUE);
}

static void write_script(const char *path, const char *name, const char *settings)
{
    g_autofree char *data = fixture_source_path("tests/toolchains/data");
    g_autofree char *folder = g_shell_quote(data);
    g_autofree char *text = g_strdup_printf("#!/bin/sh\n%s\n. %s/%s\n", settings, folder, name);
    fixture_write(path, text);
}

void stand_in_ptxas(const char *path, const char *version, const char *max_ptx)
{
    g_autofree char *settings = g_strdup_printf("version=%s max_ptx=%s", version, max_ptx);
    write_script(path, "ptxas.sh", settings);
}

void stand_in_clang(const char *path, const char *version)
{
    g_autofree char *settings = g_strdup_printf("version=%s", version);
    write_script(path, "clang.sh", settings);
}

unsigned stand_in_starts(void)
{
    g_autofree char *text = nullptr;
    size_t size = 0;
    g_file_get_contents("starts", &text, &size, nullptr);
    remove("starts");
    return (unsigned)size;
}

void stand_in_toolkit(const char *folder, int version)
{
    g_autofree char *header = g_build_filename(folder, "include/cuda.h", nullptr);
    g_autofree char *libdevice =
        g_build_filename(folder, "nvvm/libdevice/libdevice.10.bc", nullptr);
    g_autofree char *text = g_strdup_printf("#define CUDA_VERSION %d\n", version);
    fixture_write(header, text);
    fixture_write(libdevice, text);
}

void stand_in_library(const char *path, const char *source)
{
    fixture_write(path, "");
    fixture_write("library.c", source);
    ProcessSpec spec = {
        .argv = (const char *[]){"cc", "-w", "-shared", "-fPIC", "library.c", "-o", path, nullptr}};
    g_auto(ProcessResult) result = {};
    cr_assert(process_run(&spec, &result, nullptr) && process_succeeded(&result), "%s", result.log);
}

void stand_in_32_bit_library(const char *path)
{
    stand_in_library(path, "int anything;");
    FILE *file = fopen(path, "r+b");
    cr_assert(file && fseek(file, EI_CLASS, SEEK_SET) == 0);
    fputc(ELFCLASS32, file);
    fclose(file);
}

void expect_diffkern(int status, const char *arguments, const char *text)
{
    g_auto(ProcessResult) result = fixture_diffkern(status, "%s", arguments);
    g_autofree char *both = g_strconcat(fixture_stdout(&result), result.log, nullptr);
    assert_contains(both, text);
}

void stand_in_cvise(const char *script)
{
    g_autofree char *here = g_get_current_dir();
    g_autofree char *path = g_strconcat(here, "/bin:", g_getenv("PATH"), nullptr);
    fixture_write("bin/cvise", script);
    g_setenv("HERE", here, TRUE);
    g_setenv("PATH", path, TRUE);
}
