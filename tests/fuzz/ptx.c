/* The PTX target: parse, print and parse again, then decode, and run the first kernels. */
#include "reference/ptx/ptx.h"

#include <string.h>

#include "reference/emulator/emulator.h"
#include "tests/fuzz/targets.h"

enum {
    MOST_ENTRIES = 2,
    MOST_ARG_BYTES = 256,
    BUFFER_BYTES = 1024,
    STEP_BUDGET = 2000,
    TIMEOUT_MS = 3000,
};

static void check_printing(const PtxModule *module)
{
    g_autofree char *text = ptx_print(module);
    g_autoptr(GError) error = nullptr;
    g_autoptr(PtxModule) again = ptx_parse(text, strlen(text), "printed.ptx", &error);
    g_assert_no_error(error);
    g_autofree char *text_again = ptx_print(again);
    g_assert_cmpstr(text, ==, text_again);
}

/* A parameter of eight bytes points to a buffer of its own, and the others hold a small number. */
static void add_argument(Workload *workload, Step *step, const PtxVariable *parameter)
{
    uint64_t size_bytes = ptx_variable_size(parameter);
    if (size_bytes != sizeof(uint64_t)) {
        const uint8_t bytes[MOST_ARG_BYTES] = {37};
        step_add_arg(step, parameter->name, bytes, MIN(size_bytes, sizeof bytes));
        return;
    }
    uint32_t words[BUFFER_BYTES / sizeof(uint32_t)];
    for (uint32_t i = 0; i < G_N_ELEMENTS(words); i++)
        words[i] = i * i * i * i * 0x9e3779b1u;
    uint32_t buffer = workload_add_buffer(workload, parameter->name, VALUE_U32,
                                          workload->buffers->len == 1 ? ROLE_IN : ROLE_INOUT,
                                          g_bytes_new(words, sizeof words));
    step_add_buffer_arg(step, parameter->name, buffer);
}

/* `variety` chooses among the ways to run. */
static void run_entry(const EmuProgram *program, const PtxFunction *entry, size_t variety)
{
    g_autoptr(Workload) workload = workload_new();
    Step *step = workload_add_step(workload, entry->name);
    step->grid[0] = 2;
    step->block[0] = variety & 1 ? 64 : 37;
    step->shared_bytes = 256;
    for (guint i = 0; i < entry->parameters->len; i++)
        add_argument(workload, step, entry->parameters->pdata[i]);
    EmuOptions options = {.unchecked = (variety & 6) == 6,
                          .seed = variety,
                          .step_budget = STEP_BUDGET,
                          .timeout_ms = TIMEOUT_MS};
    g_autoptr(Outcome) outcome = emu_run(program, workload, nullptr, &options);
    g_assert_true((outcome->verdict == VERDICT_PASS) == !outcome->detail);
}

gboolean fuzz_ptx(const char *data, size_t size_bytes)
{
    g_autoptr(GError) error = nullptr;
    g_autoptr(PtxModule) module = ptx_parse(data, size_bytes, "fuzz.ptx", &error);
    if (module)
        check_printing(module);
    g_autoptr(EmuProgram) program =
        module ? emu_program_new(data, size_bytes, "fuzz.ptx", &error) : nullptr;
    if (!program) {
        g_assert_true(g_str_has_prefix(error->message, "fuzz.ptx:"));
        return FALSE;
    }
    g_autoptr(GPtrArray) entries = ptx_entries(module);
    for (guint i = 0; i < MIN(entries->len, MOST_ENTRIES); i++)
        run_entry(program, entries->pdata[i], size_bytes);
    return TRUE;
}
