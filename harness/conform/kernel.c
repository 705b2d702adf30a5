/* The kernel around a probe, and its launch. Thread i loads case i's operands, copies its cell to
 * the probe's state space, runs the instruction, and stores the results and the cell. */
#include <string.h>

#include "harness/conform/probe.h"

enum {
    BUFFER_OPERANDS,
    BUFFER_RESULTS,
    BUFFER_CELLS,
    BUFFERS_AN_ENTRY,
};

static uint8_t table_byte(unsigned index)
{
    return (uint8_t)(index * 167 + index / 16 * 29 + 13);
}

char *kernel_target(unsigned sm)
{
    return g_strdup_printf("sm_%u%s", sm, sm == 90 ? "a" : "");
}

GString *kernel_begin_module(unsigned sm)
{
    g_autofree char *target = kernel_target(sm);
    GString *module = g_string_new(nullptr);
    g_string_printf(module, ".version %s\n.target %s\n.address_size 64\n", sm > 90 ? "9.0" : "8.8",
                    target);
    return module;
}

static void append_constant_table(GString *text)
{
    g_string_append_printf(text, ".const .align 16 .b8 constants[%d] = {", PROBE_TABLE_BYTES);
    for (unsigned i = 0; i < PROBE_TABLE_BYTES; i++)
        g_string_append_printf(text, "%s%u", i ? "," : "", table_byte(i));
    g_string_append(text, "};\n");
}

static unsigned result_slots(const Probe *probe)
{
    return MAX(probe->result_count, 1);
}

static void append_pointer(GString *text, const char *name, const char *parameter, unsigned stride)
{
    g_string_append_printf(text,
                           "    ld.param.u64 %%t, [%s]; cvta.to.global.u64 %%t, %%t; "
                           "mad.wide.u32 %%%s, %%case, %u, %%t;\n",
                           parameter, name, stride);
}

static void append_declaration(GString *text, ProbeValue value, unsigned number)
{
    if (value.register_bits == 1)
        g_string_append(text, "    .reg .pred ");
    else
        g_string_append_printf(text, "    .reg .b%u ", value.register_bits);
    probe_append_register(text, value, number);
    g_string_append(text, "; ");
}

static char *register_name(ProbeValue value, unsigned number)
{
    GString *name = g_string_new(nullptr);
    probe_append_register(name, value, number);
    return g_string_free(name, false);
}

static void append_load(GString *text, ProbeValue value, unsigned number, const char *base,
                        unsigned slot)
{
    g_autofree char *name = register_name(value, number);
    append_declaration(text, value, number);
    if (value.register_bits == 1)
        g_string_append_printf(text, "ld.global.b32 %%w, [%s+%u]; setp.ne.b32 %s, %%w, 0;\n", base,
                               8 * slot, name);
    else
        g_string_append_printf(text, "ld.global.b%u %s, [%s+%u];\n", value.register_bits, name,
                               base, 8 * slot);
}

static void append_store(GString *text, ProbeValue value, unsigned slot)
{
    g_autofree char *name = register_name(value, PROBE_MOST_SOURCES + slot);
    if (value.register_bits == 1)
        g_string_append_printf(text, "    selp.b32 %%w, 1, 0, %s; st.global.b32 [%%out+%u], %%w;\n",
                               name, 8 * slot);
    else
        g_string_append_printf(text, "    st.global.b%u [%%out+%u], %s;\n", value.register_bits,
                               8 * slot, name);
}

static void append_copy(GString *text, const Probe *probe, bool is_inward)
{
    const char *space = ptx_space_names[probe->home];
    if (probe->home != PTX_SHARED && probe->home != PTX_LOCAL)
        return;
    for (unsigned at = 0; at < probe->cell_bytes; at += 16)
        g_string_append_printf(
            text, "    ld.%s.v2.b64 {%%t, %%u}, [%s+%u]; st.%s.v2.b64 [%s+%u], {%%t, %%u};\n",
            is_inward ? "global" : space, is_inward ? "%cell" : "%home", at,
            is_inward ? space : "global", is_inward ? "%home" : "%cell", at);
}

static void append_home(GString *text, const Probe *probe)
{
    unsigned size = probe->cell_bytes;
    append_pointer(text, "cell", "cells", size);
    if (probe->home == PTX_GLOBAL)
        g_string_append(text, "    mov.u64 %home, %cell;\n");
    else if (probe->home == PTX_LOCAL)
        g_string_append_printf(text, "    .local .align 16 .b8 own[%u]; mov.u64 %%home, own;\n",
                               size);
    else if (probe->home == PTX_SHARED)
        g_string_append_printf(text,
                               "    .shared .align 32 .b8 tile[%u]; mov.u64 %%t, tile; "
                               "mad.wide.u32 %%home, %%thread, %u, %%t;\n",
                               size * PROBE_BLOCK_THREADS, size);
    else
        g_string_append_printf(text,
                               "    mov.u64 %%t, %s; and.b32 %%w, %%thread, 15; "
                               "mad.wide.u32 %%home, %%w, 16, %%t;\n",
                               probe->home == PTX_CONST ? "constants" : "table");
    append_copy(text, probe, true);
}

static void append_unique(GString *text, const char *code, unsigned index)
{
    g_autoptr(GString) copy = g_string_new(code);
    g_autofree char *suffix = g_strdup_printf("%u", index);
    g_string_replace(copy, "$K", suffix, 0);
    g_string_append(text, copy->str);
}

/* The lanes of a matrix instruction use each other's cells. Those of wmma name the first. */
static void append_instruction(GString *text, const Probe *probe, unsigned index)
{
    bool is_collective = probe->home && probe->match.form->kind == FORM_COLLECTIVE;
    bool is_tile = probe->cell_bytes == PROBE_TILE_CELL_BYTES;
    if (is_collective)
        g_string_append(text, "    bar.sync 0;\n");
    if (is_tile)
        g_string_append_printf(text,
                               "    and.b32 %%w, %%thread, 31; mul.wide.u32 %%u, %%w, %u; "
                               "sub.u64 %%home, %%home, %%u;\n",
                               probe->cell_bytes);
    if (strstr(probe->body, "%generic"))
        g_string_append_printf(text, "    cvta.%s.u64 %%generic, %%home;\n",
                               ptx_space_names[probe->home]);
    append_unique(g_string_append(text, "    "), probe->body, index);
    g_string_append_c(text, '\n');
    if (is_tile)
        g_string_append(text, "    add.u64 %home, %home, %u;\n");
    if (is_collective)
        g_string_append(text, "    bar.sync 0;\n");
}

void kernel_append(GString *module, const Probe *probe, unsigned index)
{
    g_string_append(module, PROBE_HEADING);
    if (probe->globals)
        append_unique(module, probe->globals, index);
    if (probe->home == PTX_CONST && !strstr(module->str, "constants["))
        append_constant_table(module);
    g_string_append_printf(module,
                           ".visible .entry k%u(.param .u64 operands, .param .u64 results, "
                           ".param .u64 cells",
                           index);
    if (probe->home == PTX_PARAM)
        g_string_append_printf(module, ", .param .align 16 .b8 table[%d]", PROBE_TABLE_BYTES);
    g_string_append_printf(module,
                           ")\n{\n    .reg .b64 %%t, %%u, %%in, %%out, %%cell, %%home, %%generic; "
                           ".reg .b32 %%w, %%thread, %%case;\n"
                           "    mov.u32 %%thread, %%tid.x; mov.u32 %%w, %%ctaid.x; "
                           "mad.lo.u32 %%case, %%w, %u, %%thread;\n",
                           probe->block_threads);
    append_pointer(module, "in", "operands", 8 * probe_operand_slots(probe));
    append_pointer(module, "out", "results", 8 * result_slots(probe));
    for (unsigned i = 0; i < probe->source_count; i++)
        append_load(module, probe->sources[i], i, "%in", i);
    /* A guarded instruction may leave its results as they were. */
    for (unsigned i = 0; i < probe->result_count; i++) {
        if (probe->name[0] == '@')
            append_load(module, probe->results[i], PROBE_MOST_SOURCES + i, "%in", 0);
        else
            append_declaration(module, probe->results[i], PROBE_MOST_SOURCES + i);
    }
    g_string_append_c(module, '\n');
    if (probe->home)
        append_home(module, probe);
    append_instruction(module, probe, index);
    append_copy(module, probe, false);
    for (unsigned i = 0; i < probe->result_count; i++)
        append_store(module, probe->results[i], i);
    g_string_append(module, "    ret;\n}\n");
}

void kernel_add_launch(Workload *workload, const Sample *sample, unsigned index)
{
    size_t result_bytes = 8ul * sample->cases * result_slots(sample->probe);
    g_autofree char *entry = g_strdup_printf("k%u", index);
    Step *step = workload_add_step(workload, entry);
    step->grid[0] = sample->cases / sample->probe->block_threads;
    step->block[0] = sample->probe->block_threads;
    static const char *const names[] = {"operands", "results", "cells"};
    GBytes *contents[] = {g_bytes_ref(sample->operands),
                          g_bytes_new_take(g_malloc0(result_bytes), result_bytes),
                          g_bytes_ref(sample->cells)};
    for (int i = 0; i < BUFFERS_AN_ENTRY; i++) {
        BufferRole role = i == BUFFER_OPERANDS ? ROLE_IN : ROLE_INOUT;
        step_add_buffer_arg(step, names[i],
                            workload_add_buffer(workload, names[i], VALUE_U64, role, contents[i]));
    }
    if (sample->probe->home != PTX_PARAM)
        return;
    uint8_t table[PROBE_TABLE_BYTES];
    for (unsigned i = 0; i < PROBE_TABLE_BYTES; i++)
        table[i] = table_byte(i);
    step_add_arg(step, "table", table, sizeof table);
}

GBytes *kernel_answer(const GPtrArray *buffers, unsigned index)
{
    GByteArray *answer = g_byte_array_new();
    for (unsigned i = BUFFER_RESULTS; i <= BUFFER_CELLS; i++) {
        GBytes *part = buffers->pdata[BUFFERS_AN_ENTRY * index + i];
        g_byte_array_append(answer, g_bytes_get_data(part, nullptr), (guint)g_bytes_get_size(part));
    }
    return g_byte_array_free_to_bytes(answer);
}
