/* Supervision and the cache, with shell scripts in place of compilers. */
#include <glib/gstdio.h>
#include <signal.h>
#include <utime.h>

#include "support/error.h"
#include "support/files.h"
#include "support/interrupt.h"
#include "tests/common/building.h"
#include "toolchains/cache.h"

TestSuite(builder, .init = bench_open_empty, .fini = bench_close);

#define PTX ".version 8.0\n.target sm_80\n.visible .entry k() { ret; }\n"
#define WRITE_PTX "printf '" PTX "'\n"

/* The script finds the scratch folder in $HERE. */
static const Tool *stand_in(ToolKind kind, const char *body)
{
    g_autofree char *here = g_get_current_dir();
    g_autofree char *version = g_strdup_printf("1.%u", toolbox_tools(bench.toolbox)->len);
    g_autofree char *path = g_strdup_printf("%s/tool-%s", here, version);
    g_autofree char *script = g_strdup_printf("#!/bin/sh\nHERE='%s'\n%s\n", here, body);
    fixture_write(path, script);
    Tool *tool = tool_new(kind, version, path);
    tool->clang = kind == TOOL_LLVM ? g_strdup(path) : nullptr;
    tool->hash = hash_add_text((Hash){}, script);
    tool->max_ptx = 80;
    return toolbox_add(bench.toolbox, tool);
}

/* Builds as a new run would, and returns how many commands that took. */
static unsigned commands_for(const Tool *tool, const Source *source, Verdict expected)
{
    bench_restart(20000);
    build_free(bench_compile(tool, source, "", expected));
    return bench_commands();
}

static char *only_cache_entry(void)
{
    const char *argv[] = {"find", "cache/diffkern/builds", "-type", "f", nullptr};
    g_auto(ProcessResult) result = {};
    cr_assert(process_run(&(ProcessSpec){.argv = argv}, &result, nullptr));
    char *path = g_strchomp(g_strdup(fixture_stdout(&result)));
    assert_lacks(path, "\n");
    return path;
}

Test(builder, accuses_a_compiler_only_of_what_it_repeats_by_itself)
{
    static const struct {
        const char *script;
        Verdict verdict;
        const char *detail;
        unsigned cold_commands, warm_commands;
    } cases[] = {
        {"kill -SEGV $$", VERDICT_COMPILER_CRASH, "killed by SIGSEGV", 2, 0},
        {"exit 0", VERDICT_COMPILER_CRASH, "wrote nothing", 2, 0},
        {"echo garbage", VERDICT_COMPILER_CRASH, "wrote no PTX", 1, 0},
        {"kill -KILL $$", VERDICT_NOT_RUN, "lack of memory", 2, 2},
        {"kill -XCPU $$", VERDICT_NOT_RUN, "SIGXCPU", 2, 2},
        {"echo 'LLVM ERROR: out of memory' >&2; kill -ABRT $$", VERDICT_NOT_RUN, "memory", 2, 2},
        {"truncate -s 300M /proc/self/fd/1; exec sleep 60", VERDICT_NOT_RUN, "wrote more", 1, 1},
        {"echo 'k.cu:3:1: error: no' >&2; exit 1", VERDICT_COMPILE_ERROR, "k.cu:3:1: no", 1, 0},
    };
    g_autoptr(Source) source = bench_source(LANGUAGE_CUDA, "k.cu", "");
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        const Tool *tool = stand_in(TOOL_LLVM, cases[i].script);
        g_autoptr(Build) build = bench_compile(tool, source, "", cases[i].verdict);
        assert_contains(build->detail, cases[i].detail);
        cr_assert_null(build->output);
        cr_assert_eq(bench_commands(), cases[i].cold_commands, "%s", cases[i].script);
        cr_assert_eq(commands_for(tool, source, cases[i].verdict), cases[i].warm_commands, "%s",
                     cases[i].script);
    }
}

Test(builder, forgives_one_crash)
{
    const Tool *tool = stand_in(TOOL_LLVM, "mkdir \"$HERE/once\" && kill -SEGV $$\n" WRITE_PTX);
    g_autoptr(Source) source = bench_source(LANGUAGE_CUDA, "k.cu", "");
    cr_assert_eq(commands_for(tool, source, VERDICT_PASS), 2);
}

Test(builder, reports_a_hang_and_never_caches_it)
{
    const Tool *tool = stand_in(TOOL_LLVM, "[ -e \"$HERE/cured\" ] || exec sleep 60\n" WRITE_PTX);
    g_autoptr(Source) source = bench_source(LANGUAGE_CUDA, "k.cu", "");
    bench_restart(100);
    g_autoptr(Build) build = bench_compile(tool, source, "", VERDICT_COMPILER_CRASH);
    assert_contains(build->detail, "did not finish in time");
    cr_assert_eq(bench_commands(), 2);
    fixture_write("cured", "");
    cr_assert_eq(commands_for(tool, source, VERDICT_PASS), 1);
}

Test(builder, an_interrupt_is_no_verdict)
{
    const Tool *tool = stand_in(TOOL_LLVM, "kill -INT $PPID; exec sleep 60");
    g_autoptr(Source) source = bench_source(LANGUAGE_CUDA, "k.cu", "");
    FrontendRequest request = {.axes.value[AXIS_FRONTEND] = tool->name};
    g_autoptr(GError) error = nullptr;
    interrupt_install();
    cr_assert_null(build_frontend(bench.builder, source, &request, &error));
    cr_assert(g_error_matches(error, DK_ERROR, DK_ERROR_INTERRUPTED));
    cr_assert_not(g_file_test("cache/diffkern/builds", G_FILE_TEST_EXISTS));
}

Test(builder, a_library_that_does_not_load_is_the_machines_fault)
{
    Tool *tool = tool_new(TOOL_LLVM, "1.0", "/nonexistent/libLLVM.so");
    tool->library = g_strdup(tool->path);
    g_autoptr(Source) source = bench_source(LANGUAGE_IR, "k.ll", "");
    g_autoptr(Build) build =
        bench_compile(toolbox_add(bench.toolbox, tool), source, "", VERDICT_NOT_RUN);
    assert_contains(build->detail, "cannot load /nonexistent/libLLVM.so");
}

Test(builder, rebuilds_when_a_header_changes_or_is_shadowed)
{
    const Tool *tool = stand_in(TOOL_LLVM, WRITE_PTX);
    fixture_write("second/a.h", "#include \"b.h\"\n");
    fixture_write("second/b.h", "__device__ int b;\n");
    g_autoptr(Source) source = bench_source(LANGUAGE_CUDA, "k.cu", "#include <a.h>\n");
    g_ptr_array_add(source->include_dirs, g_canonicalize_filename("first", nullptr));
    g_ptr_array_add(source->include_dirs, g_canonicalize_filename("second", nullptr));
    cr_assert_eq(commands_for(tool, source, VERDICT_PASS), 1);
    cr_assert_eq(commands_for(tool, source, VERDICT_PASS), 0);
    fixture_write("second/b.h", "__device__ int c;\n");
    cr_assert_eq(commands_for(tool, source, VERDICT_PASS), 1);
    fixture_write("first/a.h", "__device__ int a;\n");
    cr_assert_eq(commands_for(tool, source, VERDICT_PASS), 1);
    g_ptr_array_add(source->defines, g_strdup("N=2"));
    cr_assert_eq(commands_for(tool, source, VERDICT_PASS), 1);
}

Test(builder, rebuilds_when_a_system_header_changes)
{
    const Tool *tool = stand_in(TOOL_LLVM, WRITE_PTX
                                "printf 'diffkern-headers: \\\\\\n  %s/a\\\\ b.h\\n' \"$HERE\"");
    g_autoptr(Source) source = bench_source(LANGUAGE_CUDA, "k.cu", "");
    fixture_write("a b.h", "1");
    g_autoptr(Build) build = bench_compile(tool, source, "", VERDICT_PASS);
    cr_assert_str_eq(bench_text(build), PTX);
    cr_assert_eq(bench_commands(), 1);
    cr_assert_eq(commands_for(tool, source, VERDICT_PASS), 0);
    fixture_write("a b.h", "22");
    cr_assert_eq(commands_for(tool, source, VERDICT_PASS), 1);
}

Test(builder, a_damaged_or_unwritable_cache_costs_a_rebuild)
{
    const Tool *tool = stand_in(TOOL_LLVM, WRITE_PTX);
    g_autoptr(Source) source = bench_source(LANGUAGE_CUDA, "k.cu", "");
    cr_assert_eq(commands_for(tool, source, VERDICT_PASS), 1);
    g_autofree char *path = only_cache_entry();
    g_autoptr(GBytes) entry = files_read(path, 1 << 20, nullptr);
    size_t size = g_bytes_get_size(entry);
    g_autofree char *damaged = g_memdup2(g_bytes_get_data(entry, nullptr), size);
    damaged[size / 2] ^= 1;
    const size_t lengths[] = {size, size / 2, 0};
    for (size_t i = 0; i < G_N_ELEMENTS(lengths); i++) {
        cr_assert(files_write(path, damaged, lengths[i], nullptr));
        cr_assert_eq(commands_for(tool, source, VERDICT_PASS), 1);
        cr_assert_eq(commands_for(tool, source, VERDICT_PASS), 0);
    }
    files_remove_tree("cache");
    fixture_write("cache", "a file where the folder should be");
    cr_assert_eq(commands_for(tool, source, VERDICT_PASS), 1);
}

static void *compile_empty(void *tool)
{
    g_autoptr(Source) source = bench_source(LANGUAGE_CUDA, "k.cu", "");
    return bench_compile(tool, source, "", VERDICT_PASS);
}

Test(builder, equal_requests_from_many_threads_compile_once)
{
    const Tool *tool = stand_in(TOOL_LLVM, "sleep 0.1\n" WRITE_PTX);
    GThread *threads[6];
    for (size_t i = 0; i < G_N_ELEMENTS(threads); i++)
        threads[i] = g_thread_new("build", compile_empty, (void *)tool);
    for (size_t i = 0; i < G_N_ELEMENTS(threads); i++)
        build_free(g_thread_join(threads[i]));
    cr_assert_eq(bench_commands(), 1);
}

Test(builder, trims_the_least_recently_used)
{
    const Tool *old = stand_in(TOOL_LLVM, WRITE_PTX);
    const Tool *recent = stand_in(TOOL_LLVM, ": other\n" WRITE_PTX);
    g_autoptr(Source) source = bench_source(LANGUAGE_CUDA, "k.cu", "");
    commands_for(old, source, VERDICT_PASS);
    g_autofree char *path = only_cache_entry();
    g_utime(path, &(struct utimbuf){1000, 1000});
    commands_for(recent, source, VERDICT_PASS);

    CacheTotals by_age = cache_trim(&(CacheTrim){86400, UINT64_MAX, .dry_run = true});
    cr_assert(by_age.freed_entries == 1 && by_age.kept_entries == 1);
    CacheTotals by_size = cache_trim(&(CacheTrim){UINT64_MAX, by_age.kept_bytes, false});
    cr_assert_eq(by_size.freed_bytes, by_age.freed_bytes);
    cr_assert_eq(commands_for(recent, source, VERDICT_PASS), 0);
    cr_assert_eq(commands_for(old, source, VERDICT_PASS), 1);
}

Test(builder, lowers_the_ptx_version_and_excuses_a_refusal_of_that)
{
    const char *text = ".version 9.4\n.target sm_90\n\t.loc 1 2 3\n.local .b8 x;\n";
    g_autoptr(GBytes) ptx = g_bytes_new(text, strlen(text));
    const Tool *takes =
        stand_in(TOOL_PTXAS, "[ $(grep -c 'version 8.0\\|.loc') = 2 ] && printf '\\177ELF'");
    build_free(bench_assemble(takes, ptx, "", VERDICT_PASS));

    const Tool *refuses =
        stand_in(TOOL_PTXAS, "echo 'ptxas in, line 9; fatal   : Parsing error' >&2; kill -SEGV $$");
    g_autoptr(Build) refused = bench_assemble(refuses, ptx, "", VERDICT_UNSUPPORTED);
    assert_contains(refused->detail, "version 9.4");
    g_autoptr(Build) too_old = bench_assemble(takes, ptx, "arch=sm_80", VERDICT_UNSUPPORTED);
    cr_assert_str_eq(too_old->detail, "the PTX needs sm_90 or later; the target is sm_80");
}

Test(builder, ptx_for_one_gpu_alone_is_assembled_for_that_gpu)
{
    static const char text[] = ".version 8.0\n.target sm_90a\n";
    g_autoptr(GBytes) ptx = g_bytes_new_static(text, strlen(text));
    const Tool *ptxas = stand_in(TOOL_PTXAS, "[ \"$1\" = -arch=sm_90a ] && printf '\\177ELF'");
    build_free(bench_assemble(ptxas, ptx, "arch=sm_90", VERDICT_PASS));
}

Test(builder, a_stored_build_reads_back_or_is_refused)
{
    g_autoptr(Source) source = bench_source(LANGUAGE_PTX, "k.ptx", PTX);
    g_autoptr(Build) build = bench_compile(nullptr, source, "", VERDICT_PASS);
    g_autoptr(GBytes) stored = build_serialise(build);
    g_autoptr(Build) copy = build_deserialise(stored, nullptr);
    cr_assert(hash_equal(copy->hash, build->hash));
    cr_assert_str_eq(bench_text(copy), PTX);
    cr_assert_str_eq(g_hash_table_lookup(copy->symbols, "k"), "k");
    g_autoptr(GBytes) cut = g_bytes_new_from_bytes(stored, 0, 20);
    cr_assert_null(build_deserialise(cut, nullptr));
}
