/* What stand_in_driver.c lacks to run any kernel: its GPU is the emulator, with a planted bug that
 * drops the negation in max(y, max(x, -y)). PTX gets the bug above JIT level 0. A stand-in cubin is
 * "\177ELF", a number N and PTX: the bug shows in one launch of N, as $STAND_IN_SEED decides, or
 * for 0 in none. $STAND_IN_FIXED cures it. */
#include <stdlib.h>
#include <string.h>

#include "reference/emulator/emulator.h"
#include "reference/ptx/ptx.h"
#include "support/rng.h"

enum {
    LAUNCH_FAILED = 719,
    GUARD_BYTES = 4096,
};

static char *right_text, *wrong_text;
static unsigned long one_in;
static Rng *rng;
static char *arena_end;

static char *miscompile(const char *ptx)
{
    g_autoptr(GRegex) pattern = g_regex_new(
        "neg\\.s32(\\s+(%\\w+), (%\\w+);.*?max\\.s32\\s+(%\\w+), (?:\\2, %\\w+|%\\w+, \\2);"
        ".*?max\\.s32\\s+%\\w+, (?:\\3, \\4|\\4, \\3);)",
        G_REGEX_DOTALL, 0, nullptr);
    return g_regex_replace(pattern, ptx, -1, 0, "mov.b32\\1", 0, nullptr);
}

/* One for each module, so that the order of the cells does not matter. */
static Rng *rng_of(const char *ptx)
{
    static GHashTable *streams;
    streams = streams ?: g_hash_table_new(g_str_hash, g_str_equal);
    if (!g_hash_table_contains(streams, ptx)) {
        Rng first = rng_new(strtoull(g_getenv("STAND_IN_SEED") ?: "1", nullptr, 10), ptx);
        g_hash_table_insert(streams, g_strdup(ptx), g_memdup2(&first, sizeof first));
    }
    return g_hash_table_lookup(streams, ptx);
}

int cuModuleLoadDataEx(void **module, char *image, unsigned, void *, void **values)
{
    one_in = g_str_has_prefix(image, "\177ELF") ? strtoul(image + 4, &image, 10) : !!values[0];
    rng = rng_of(image);
    g_free(right_text);
    g_free(wrong_text);
    *module = right_text = g_strdup(image);
    wrong_text = g_getenv("STAND_IN_FIXED") ? g_strdup(image) : miscompile(image);
    return 0;
}

int cuModuleGetFunction(const char **function, void *, const char *name)
{
    *function = name;
    return 0;
}

int cuMemAlloc_v2(char **memory, size_t size)
{
    *memory = aligned_alloc(256, size);
    arena_end = *memory + size;
    return 0;
}

/* Every parameter must be a pointer. Its buffer ends a guard zone before the next one. */
static void add_buffers(Workload *workload, Step *step, char **const *params, guint count)
{
    for (guint i = 0; i < count; i++) {
        const char *start = *params[i], *end = arena_end;
        for (guint other = 0; other < count; other++)
            end = *params[other] > start ? MIN(end, *params[other]) : end;
        GBytes *content = g_bytes_new(start, (size_t)(end - start) - GUARD_BYTES);
        step_add_buffer_arg(step, "", workload_add_buffer(workload, "", VALUE_U8, ROLE_INOUT, content));
    }
}

int cuLaunchKernel(const char *function, unsigned gx, unsigned gy, unsigned gz, unsigned bx,
                   unsigned by, unsigned bz, unsigned shared, void *, char **const *params)
{
    const char *text = one_in && rng_below(rng, one_in) == 0 ? wrong_text : right_text;
    g_autoptr(PtxModule) module = ptx_parse(text, strlen(text), "kernel.ptx", nullptr);
    g_autoptr(EmuProgram) program = emu_program_new(text, strlen(text), "kernel.ptx", nullptr);
    if (!program)
        return LAUNCH_FAILED;
    g_autoptr(Workload) workload = workload_new();
    Step *step = workload_add_step(workload, function);
    memcpy(step->grid, (uint32_t[]){gx, gy, gz}, sizeof step->grid);
    memcpy(step->block, (uint32_t[]){bx, by, bz}, sizeof step->block);
    step->shared_bytes = shared;
    add_buffers(workload, step, params, ptx_find_function(module, function)->parameters->len);
    g_autoptr(Outcome) outcome = emu_run(program, workload, nullptr, &(EmuOptions){.unchecked = true});
    if (outcome->verdict != VERDICT_PASS)
        return LAUNCH_FAILED;
    for (guint i = 0; i < outcome->buffers->len; i++) {
        GBytes *content = outcome->buffers->pdata[i];
        memcpy(*params[i], g_bytes_get_data(content, nullptr), g_bytes_get_size(content));
    }
    return 0;
}
