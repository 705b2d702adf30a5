/* A sketch as a PTX kernel, and as traits. Registers and labels are numbered as they appear, so
 * sketches that differ only in their own numbering give the same text. */
#include <inttypes.h>
#include <string.h>

#include "harness/fuzz/generator.h"
#include "harness/fuzz/ptx_sketch.h"
#include "reference/emulator/lanes.h"

static const struct {
    unsigned width;
    const char *prefix;
    const char *type;
} banks[] = {{1, "%p", "pred"}, {16, "%h", "b16"}, {32, "%r", "b32"}, {64, "%rd", "b64"}};

/* A register or a constant, as it is written. */
typedef struct {
    char text[24];
} Word;

typedef struct {
    OpcodeRole role;
    unsigned label;
    Word counter;
} Region;

typedef struct {
    const PtxSketch *sketch;
    GString *body;
    unsigned bank_sizes[G_N_ELEMENTS(banks)];
    Word names[SKETCH_MAX_REGISTERS];
    Region regions[SKETCH_MAX_DEPTH];
    unsigned depth;
    unsigned label_count;
} Printer;

static G_GNUC_PRINTF(2, 3) void print_line(Printer *printer, const char *format, ...)
{
    char line[128];
    va_list arguments;
    va_start(arguments, format);
    g_vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    g_string_append(printer->body, line[0] == '$' ? "" : "\t");
    g_string_append_c(g_string_append(printer->body, line), '\n');
}

static Word new_register(Printer *printer, unsigned width)
{
    size_t bank = 0;
    while (banks[bank].width != width)
        bank++;
    Word word;
    g_snprintf(word.text, sizeof word.text, "%s%u", banks[bank].prefix,
               printer->bank_sizes[bank]++);
    return word;
}

static Word register_name(Printer *printer, uint8_t reg)
{
    if (!printer->names[reg].text[0])
        printer->names[reg] = new_register(printer, ptx_sketch_width(printer->sketch, reg));
    return printer->names[reg];
}

static Word literal(PtxType type, uint64_t bits)
{
    Word word;
    unsigned width = ptx_types[type].bits;
    bits &= low_bits(width);
    if (type == PTX_F32 || type == PTX_F64)
        g_snprintf(word.text, sizeof word.text, "0%c%0*" PRIX64, width == 32 ? 'f' : 'd',
                   (int)width / 4, bits);
    else if (bits < 256)
        g_snprintf(word.text, sizeof word.text, "%" PRIu64, bits);
    else if (ptx_types[type].is_signed && bits >> (width - 1) && (-bits & low_bits(width)) < 256)
        g_snprintf(word.text, sizeof word.text, "-%" PRIu64, -bits & low_bits(width));
    else
        g_snprintf(word.text, sizeof word.text, "0x%" PRIx64, bits);
    return word;
}

static Word print_constant(Printer *printer, const Port *port, uint64_t bits)
{
    PtxType type = port->type;
    if (!port->is_divisor || !(bits & low_bits(type_width(type))) ||
        (ptx_types[type].is_signed && !(~bits & low_bits(type_width(type)))))
        bits = (bits & port->keep) | port->force;
    if (!port->needs_register)
        return literal(type, bits);
    Word word = new_register(printer, type_width(type));
    type = width_type(type_width(type));
    print_line(printer, "mov.%s %s, %s;", ptx_types[type].name, word.text,
               literal(type, bits).text);
    return word;
}

/* Gives every NaN the same bits. */
static Word print_settled(Printer *printer, Word value, PtxType type)
{
    unsigned width = type_width(type);
    const char *name = ptx_types[type].name;
    bool is_pair = type == PTX_F16X2 || type == PTX_BF16X2;
    Word test = new_register(printer, is_pair ? width : 1), result = new_register(printer, width);
    print_line(printer, "%s.%s %s, %s, %s;", is_pair ? "set.nan.u32" : "setp.nan", name, test.text,
               value.text, value.text);
    if (is_pair)
        print_line(printer, "or.b32 %s, %s, %s;", result.text, value.text, test.text);
    else
        print_line(printer, "selp.b%u %s, -1, %s, %s;", width, result.text, value.text, test.text);
    return result;
}

static Word print_masked(Printer *printer, const char *mnemonic, Word value, unsigned width,
                         uint64_t mask)
{
    Word result = new_register(printer, width);
    print_line(printer, "%s.b%u %s, %s, %s;", mnemonic, width, result.text, value.text,
               literal(width_type(width), mask).text);
    return result;
}

static Word print_source(Printer *printer, const Port *port, Operand operand)
{
    if (!operand.reg)
        return print_constant(printer, port, operand.bits);
    Word word = register_name(printer, operand.reg);
    PtxType held = printer->sketch->types[operand.reg];
    unsigned width = type_width(held);
    if (ptx_types[held].is_float && (held != port->type || port->sees_bits))
        word = print_settled(printer, word, held);
    if (~port->keep & low_bits(width))
        word = print_masked(printer, "and", word, width, port->keep);
    return port->force ? print_masked(printer, "or", word, width, port->force) : word;
}

static void print_template(Printer *printer, const Node *node, const Word *sources)
{
    Word spare = strstr(node->opcode->text, "$r") ? new_register(printer, 32) : (Word){""};
    GString *body = g_string_append_c(printer->body, '\t');
    if (node->guard)
        g_string_append_printf(body, "@%s%s ", node->is_negated ? "!" : "",
                               register_name(printer, node->guard).text);
    for (const char *next = node->opcode->text; *next; next++) {
        if (*next != '$') {
            g_string_append_c(body, *next);
            if (*next == '\n')
                g_string_append_c(body, '\t');
            continue;
        }
        next++;
        Word word = *next == 'r'   ? spare
                    : *next >= 'a' ? sources[*next - 'a']
                                   : register_name(printer, node->destinations[*next - '0']);
        g_string_append(body, word.text);
    }
    g_string_append_c(body, '\n');
}

static void print_end(Printer *printer, const Region *region)
{
    if (region->role != ROLE_LOOP) {
        print_line(printer, "$L%u:", region->label);
        return;
    }
    Word again = new_register(printer, 1);
    print_line(printer, "sub.s32 %s, %s, 1;", region->counter.text, region->counter.text);
    print_line(printer, "setp.ge.s32 %s, %s, 0;", again.text, region->counter.text);
    print_line(printer, "@%s bra $L%u;", again.text, region->label);
}

static void print_control(Printer *printer, const Node *node, Word source)
{
    OpcodeRole role = node->opcode->role;
    if (role == ROLE_END) {
        print_end(printer, &printer->regions[--printer->depth]);
        return;
    }
    Region region = {.role = role, .label = printer->label_count++};
    if (role == ROLE_IF) {
        print_line(printer, "@%s%s bra $L%u;", node->is_negated ? "" : "!", source.text,
                   region.label);
    } else if (role == ROLE_ELSE) {
        print_line(printer, "bra $L%u;", region.label);
        print_end(printer, &printer->regions[--printer->depth]);
    } else {
        region.counter = new_register(printer, 32);
        print_line(printer, "mov.b32 %s, %s;", region.counter.text, source.text);
        print_line(printer, "$L%u:", region.label);
        print_line(printer, "mov.b32 %s, %s;", register_name(printer, node->destinations[0]).text,
                   region.counter.text);
    }
    printer->regions[printer->depth++] = region;
}

static void print_prologue(const Printer *printer, GString *text)
{
    const char *body = printer->body->str;
    for (size_t i = 0; i < G_N_ELEMENTS(banks); i++)
        if (printer->bank_sizes[i])
            g_string_append_printf(text, "\t.reg .%s %s<%u>;\n", banks[i].type, banks[i].prefix,
                                   printer->bank_sizes[i]);
    g_string_append(text, "\t.reg .b32 %block, %thread, %index;\n\t.reg .b64 %in, %out;\n");
    if (strstr(body, "slots"))
        g_string_append_printf(text, "\t.shared .align 8 .b8 slots[%d];\n", 8 * FUZZ_BLOCK_THREADS);
    if (strstr(body, "spill"))
        g_string_append(text, "\t.local .align 8 .b8 spill[8];\n");
    g_string_append_printf(text,
                           "\tld.param.u64 %%in, [in];\n\tld.param.u64 %%out, [out];\n"
                           "\tmov.u32 %%block, %%ctaid.x;\n\tmov.u32 %%thread, %%tid.x;\n"
                           "\tmad.lo.u32 %%index, %%block, %d, %%thread;\n",
                           FUZZ_BLOCK_THREADS);
    if (strstr(body, "%block_in"))
        g_string_append_printf(
            text, "\t.reg .b64 %%block_in;\n\tmad.wide.u32 %%block_in, %%block, %zu, %%in;\n",
            FUZZ_BLOCK_THREADS * sizeof(FuzzInput));
    g_string_append_printf(text,
                           "\tmad.wide.u32 %%in, %%index, %zu, %%in;\n"
                           "\tmad.wide.u32 %%out, %%index, %d, %%out;\n\n",
                           sizeof(FuzzInput), 4 * FUZZ_OUTPUT_WORDS);
}

void ptx_sketch_print(const PtxSketch *sketch, const char *name, GString *text)
{
    g_autoptr(GString) body = g_string_sized_new(4096);
    Printer printer = {.sketch = sketch, .body = body};
    for (const Node *node = sketch->nodes; node < sketch->nodes + sketch->node_count; node++) {
        Word sources[OPCODE_MAX_SOURCES] = {};
        for (unsigned i = 0; i < node->opcode->source_count; i++)
            sources[i] = print_source(&printer, &node->opcode->sources[i], node->sources[i]);
        if (node->opcode->role >= ROLE_IF)
            print_control(&printer, node, sources[0]);
        else
            print_template(&printer, node, sources);
    }
    g_string_append_printf(text, "\n.visible .entry %s(.param .u64 in, .param .u64 out)\n{\n",
                           name);
    print_prologue(&printer, text);
    g_string_append(g_string_append(text, body->str), "\tret;\n}\n");
}

/* Nothing is folded into a memory access or a warp operation. */
static void describe_link(FuzzTraits *traits, const char *producer, const Opcode *consumer)
{
    const char *family = consumer->operation.family;
    fuzz_traits_link(traits, producer, family);
    if (!consumer->operation.is_plain && consumer->role == ROLE_INSTRUCTION &&
        (g_str_equal(producer, "add") || g_str_equal(producer, "fsign")))
        fuzz_traits_fold(traits, producer, family);
}

void ptx_sketch_describe(const PtxSketch *sketch, FuzzTraits *traits)
{
    const char *producers[SKETCH_MAX_REGISTERS] = {"constant"};
    for (const Node *node = sketch->nodes; node < sketch->nodes + sketch->node_count; node++) {
        const Opcode *opcode = node->opcode;
        const char *family = opcode->operation.family;
        if (family) {
            fuzz_traits_add(traits, opcode->operation, opcode->name);
            for (unsigned i = 0; i < opcode->source_count; i++)
                if (producers[node->sources[i].reg])
                    describe_link(traits, producers[node->sources[i].reg], opcode);
        }
        if (node->guard)
            fuzz_traits_link(traits, "guard", family);
        for (unsigned i = 0; i < opcode->destination_count; i++)
            producers[node->destinations[i]] = family;
    }
}
