/* The C program of a repro folder: a fixed repro.c, and the tables of one case in case.h. */
#include <inttypes.h>
#include <math.h>

#include "harness/hunt/folder.h"
#include "harness/hunt/repro.h"

static const char asset_repro_c[] = {
#embed "template/repro.c" suffix(, )
    0};

enum {
    FLAKY_ROUNDS = 10000
};

/* Names come from a database, so they are cut down to what is safe in a file name or C string. */
static char *plain_name(const char *name)
{
    return g_strcanon(g_strdup(name), G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_$", '_');
}

static void add_buffers(const Repro *repro, GString *text)
{
    const GPtrArray *buffers = repro->trial->workload->buffers;
    g_string_append(text, "static struct buffer buffers[] = {\n");
    for (guint i = 0; i < buffers->len; i++) {
        const Buffer *buffer = buffers->pdata[i];
        g_autofree char *name = plain_name(buffer->name);
        g_autofree char *file = g_strdup_printf("input%u-%s.bin", i, name);
        folder_add_bytes(repro->files, file, g_bytes_ref(buffer->initial));
        g_string_append_printf(text, "    {\"%s\", %zu", file, g_bytes_get_size(buffer->initial));
        if (buffer_variable(buffer))
            g_string_append_printf(text, ", \"%s\"", name + strlen(VARIABLE_PREFIX));
        g_string_append_printf(text, "}, /* %s */\n", value_type_names[buffer->type]);
    }
    g_string_append(text, "    {0},\n};\n\n");
}

static void add_args(GString *text, const Step *step)
{
    g_autoptr(GString) pointers = g_string_new("");
    unsigned count = 0;
    g_string_append(text, "     (void *[]){");
    for (guint i = 0; i < step->args->len; i++) {
        const Arg *arg = step->args->pdata[i];
        size_t size;
        const uint8_t *bytes = g_bytes_get_data(arg->bytes, &size);
        g_string_append(text, "(unsigned char[]){");
        for (size_t b = 0; b < size; b++)
            g_string_append_printf(text, "%s%u", b ? ", " : "", bytes[b]);
        g_string_append(text, "},\n                ");
        for (guint p = 0; p < arg->pointers->len; p++, count++) {
            ArgPointer pointer = g_array_index(arg->pointers, ArgPointer, p);
            g_string_append_printf(pointers, "{%u, %u, %u, %" G_GUINT64_FORMAT "}, ", i,
                                   pointer.offset, pointer.buffer,
                                   arg_pointer_displacement(arg, pointer));
        }
    }
    g_string_append_printf(text, "NULL},\n     %u, (const struct pointer[]){%s{0}}},\n", count,
                           pointers->str);
}

static void add_steps(const Repro *repro, GString *text)
{
    const GPtrArray *steps = repro->trial->workload->steps;
    g_string_append(text, "static const struct step steps[] = {\n");
    for (guint i = 0; i < steps->len; i++) {
        const Step *step = steps->pdata[i];
        g_autofree char *entry = plain_name(step_symbol(step, repro->symbols));
        g_string_append_printf(text, "    {\"%s\", {%u, %u, %u}, {%u, %u, %u}, %u, %u,\n", entry,
                               step->grid[0], step->grid[1], step->grid[2], step->block[0],
                               step->block[1], step->block[2], step->shared_bytes, step->repeat);
        add_args(text, step);
    }
    g_string_append(text, "};\n\n");
}

static void add_checks(const Repro *repro, GString *text)
{
    const Mismatch *mismatch = repro->hunt->finding->mismatch;
    const GPtrArray *buffers = repro->trial->workload->buffers;
    g_string_append(text, "static const struct check checks[] = {\n");
    for (guint b = 0; mismatch && b < buffers->len; b++) {
        if (!g_str_equal(((const Buffer *)buffers->pdata[b])->name, mismatch->output))
            continue;
        g_autofree char *name = plain_name(mismatch->output);
        for (unsigned i = 0; i < mismatch->sample_count; i++) {
            const WrongElement *element = &mismatch->samples[i];
            g_string_append_printf(
                text, "    {\"%s\", %u, %" PRIu64 ", %zu, %d, 0x%" PRIx64 ", %.3g},\n", name, b,
                element->index, value_size(mismatch->type), value_fraction_bits(mismatch->type),
                element->expected, isfinite(element->bound) ? element->bound : 0);
        }
    }
    g_string_append(text, "    {0},\n};\n");
}

void repro_add_program(const Repro *repro)
{
    GString *text = g_string_new("");
    g_string_append_printf(text, "#define ROUNDS %d\n\n",
                           repro->hunt->finding->failing->verdict == VERDICT_FLAKY ? FLAKY_ROUNDS
                                                                                   : 1);
    add_buffers(repro, text);
    add_steps(repro, text);
    add_checks(repro, text);
    folder_add_text(repro->files, "case.h", g_string_free(text, FALSE));
    folder_add_text(repro->files, "repro.c", g_strdup(asset_repro_c));
}
