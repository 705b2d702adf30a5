/* A new row of the emulator's table is fuzzed as soon as it exists, unless its result is a choice,
 * or it is partial and `restrictions` does not say how to stay within its domain. */
#include "harness/fuzz/ptx_opcodes.h"

#include <fnmatch.h>
#include <string.h>

#include "harness/fuzz/inputs.h"
#include "reference/emulator/form.h"
#include "toolchains/target.h"

enum {
    NEWEST_SM = 90,
    NAME_LIMIT_BYTES = 64,
};

/* Patterns are globs, with spaces between alternatives. */
static bool matches(const char *patterns, const char *opcode)
{
    while (*patterns) {
        char pattern[NAME_LIMIT_BYTES];
        size_t length = strcspn(patterns, " ");
        g_strlcpy(pattern, patterns, MIN(length + 1, sizeof pattern));
        if (fnmatch(pattern, opcode, 0) == 0)
            return true;
        patterns += length + (patterns[length] == ' ');
    }
    return false;
}

#define SIMD_VIDEO "v*[a-z][24].*"

/* Addresses differ from one machine to the next, an mbarrier's state is opaque, and ptxas makes a
 * bf16 of a byte only from an 8-bit register. The rest need a later PTX version. */
static const char left_out[] = "cvta.* isspacep.* mbarrier.* cvt.*.bf16.[us]8 lop3.and.* lop3.or.* "
                               "*.satfinite*16* *.satfinite.tf32*";

static const struct {
    const char *patterns;
    unsigned source;
    uint64_t keep;
    uint64_t force;
} restrictions[] = {
    {"div.u* rem.u*", 1, UINT64_MAX, 1},
    {"div.s* rem.s*", 1, ~(uint64_t)1, 2}, /* nor -1, whose quotient may overflow */
    /* The manual is silent on the least integer, and LLVM's NVPTX back end takes it for poison. */
    {"abs.s*", 0, UINT64_MAX, 1},
    {"fns.*", 1, 31, 0},
    {"fns.*", 2, UINT64_MAX, 1}, /* the least integer has no magnitude */
    {"bfe.*", 1, 0xff, 0},
    {"bfe.* bfi.*", 2, 0xff, 0},
    {"bfi.*", 3, 0xff, 0},
    {"shfl.sync.*", 2, 0x1f1f, 0},
};

/* The first that matches. Any other opcode is in a family named for its mnemonic. A family holds
 * what an optimiser treats alike, and each of its rows is drawn as often as a whole family. */
static const struct {
    const char *patterns;
    bool is_float;
    FuzzOperation operation;
} families[] = {
    {"mov.*", true, {"mov", true}},
    {"selp.*", true, {"selp", true}},
    {"*f16x2", true, {"f16x2", false}},
    {"cvt.f16.f16 cvt.bf16.bf16 cvt.f32.f32 cvt.ftz.f32.f32 cvt.f64.f64 neg.* abs.*",
     true,
     {"fsign", true}},
    {"cvt*.[us][0-9]*", true, {"cvt.int.float", false}},
    {"cvt.*", true, {"cvt.float", false}},
    {"add.* sub.*", true, {"fadd", false}},
    {"mul.*", true, {"fmul", false}},
    {"fma.* mad.*", true, {"fma", false}},
    {"div.* rcp.* sqrt.*", true, {"fdiv", false}},
    {"min.* max.*", true, {"fminmax", false}},
    {"set.*.[bus][0-9][0-9]", true, {"set", false}},
    {"set.*", true, {"set", false}},
    {"setp.*", true, {"fcompare", false}},
    {"testp.*", true, {"fcompare", false}},
    {"slct.*.f32", true, {"fcompare", false}},

    {"*.cc.* addc.* subc.* madc.*", false, {"carry", false}},
    {"add.sat.* sub.sat.*", false, {"add.sat", false}},
    {"*16x2", false, {"16x2", false}},
    {"add.* sub.* neg.*", false, {"add", true}},
    {"and.* or.* xor.* not.*", false, {"logic", true}},
    {"setp.*", false, {"setp", true}},
    {"selp.*", false, {"selp", true}},
    {"mov.*", false, {"mov", true}},
    {"cvt.pack.*", false, {"cvt.pack", false}},
    {"cvt.sat.*", false, {"cvt.sat", false}},
    {"cvt.s8.* cvt.*.s8", false, {"cvt.s8", false}},
    {"cvt.*", false, {"cvt", true}},
    {"mul.lo.* mad.lo.*", false, {"mul", false}},
    {"mul.hi.* mad.hi.*", false, {"mul.hi", false}},
    {"mul.wide.* mad.wide.*", false, {"mul.wide", false}},
    {"mul24.* mad24.*", false, {"mul24", false}},
    {"min.* max.*", false, {"minmax", false}},
    {"div.* rem.*", false, {"div", false}},
    {"dp2a.* dp4a.*", false, {"dot", false}},
    {"shl.* shr.*", false, {"shift", false}},
    {"vote.*", false, {"vote", false}},
    {SIMD_VIDEO, false, {"video.simd", false}},
    {"v*", false, {"video", false}},
};

static G_GNUC_PRINTF(2, 3) const char *keep_text(Opcodes *opcodes, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return g_string_chunk_insert_const(opcodes->strings, text);
}

static void find_family(Opcodes *opcodes, const FormMatch *match, Opcode *opcode)
{
    const char *name = opcode->name;
    bool is_float = ptx_types[match->type[0]].is_float || ptx_types[match->type[1]].is_float;
    for (size_t i = 0; i < G_N_ELEMENTS(families); i++) {
        if (families[i].is_float == is_float && matches(families[i].patterns, name)) {
            opcode->operation = families[i].operation;
            opcode->row = families[i].patterns;
            return;
        }
    }
    opcode->operation.family = keep_text(opcodes, "%.*s", (int)strcspn(name, "."), name);
}

static void join_family(GPtrArray *list, Opcode *opcode)
{
    for (guint i = 0; i < list->len; i++) {
        GPtrArray *members = list->pdata[i];
        const Opcode *first = members->pdata[0];
        if (g_str_equal(first->operation.family, opcode->operation.family) &&
            g_strcmp0(first->row, opcode->row) == 0) {
            g_ptr_array_add(members, opcode);
            return;
        }
    }
    g_ptr_array_add(list, g_ptr_array_new());
    g_ptr_array_add(list->pdata[list->len - 1], opcode);
}

static void add_opcode(Opcodes *opcodes, const Opcode *model, const char *alias)
{
    Opcode *opcode = g_memdup2(model, sizeof *model);
    g_ptr_array_add(opcodes->all, opcode);
    if (!g_hash_table_contains(opcodes->names, alias))
        g_hash_table_insert(opcodes->names, (char *)alias, opcode);
    if (opcode->role <= ROLE_SEQUENCE)
        join_family(opcode->operation.is_plain ? opcodes->plain : opcodes->families, opcode);
}

static Port any_value(PtxType type)
{
    return (Port){.type = type, .needs_register = type == PTX_PRED, .keep = UINT64_MAX};
}

/* Whether a register can hold it, and every NaN of it can be told and replaced. */
static bool is_usable(const Opcodes *opcodes, const FormOperand *operand)
{
    PtxType type = operand->type;
    if (operand->shape == SHAPE_ADDRESS || type == PTX_B128 || type == PTX_B8 || type == PTX_TF32)
        return false;
    if (type == PTX_BF16 || type == PTX_BF16X2)
        return opcodes->sm >= 90;
    return !ptx_types[type].is_float || (type >= PTX_F16 && type <= PTX_F64);
}

static bool add_operand(Opcode *opcode, const FormOperand *operand, bool with_pair, GString *text)
{
    unsigned *count = operand->is_destination ? &opcode->destination_count : &opcode->source_count;
    if (*count + operand->count >
        (operand->is_destination ? (unsigned)OPCODE_MAX_DESTINATIONS : OPCODE_MAX_SOURCES))
        return false;
    g_string_append(text, operand->shape == SHAPE_VECTOR ? "{" : "");
    for (unsigned i = 0; i < operand->count; i++, ++*count) {
        g_string_append_printf(text, "%s$%c", i ? ", " : "",
                               (operand->is_destination ? '0' : 'a') + *count);
        if (operand->is_destination) {
            opcode->destinations[*count] = operand->type;
            continue;
        }
        opcode->sources[*count] = any_value(operand->type);
        opcode->sources[*count].is_constant = operand->is_constant;
        opcode->sources[*count].steers = operand->steers;
    }
    g_string_append(text, operand->shape == SHAPE_VECTOR ? "}" : "");
    if (with_pair && operand->paired != PTX_NO_TYPE) {
        g_string_append_printf(text, "|$%u", *count);
        opcode->destinations[(*count)++] = operand->paired;
    }
    return true;
}

/* Whether the row takes the opcode after all, and its result is no matter of choice. */
static bool has_one_result(const FormMatch *match, const Opcode *opcode)
{
    Slot destinations[OPCODE_MAX_DESTINATIONS] = {}, sources[OPCODE_MAX_SOURCES] = {};
    for (unsigned i = 0; i < opcode->destination_count; i++)
        destinations[i].type = (uint8_t)opcode->destinations[i];
    for (unsigned i = 0; i < opcode->source_count; i++)
        sources[i].type = (uint8_t)opcode->sources[i].type;
    const Form *form = match->form;
    Op op = {.form = form,
             .opcode = opcode->name,
             .mode = form->mode,
             .marks = (uint8_t)form->marks,
             .destinations = destinations,
             .sources = sources,
             .destination_count = (uint8_t)opcode->destination_count,
             .source_count = (uint8_t)opcode->source_count};
    for (int i = 0; i < OP_MAX_TYPES; i++)
        op.type[i] = (uint8_t)match->type[i];
    return (!form->prepare || form->prepare(&op)) && !op.marks;
}

/* False if it is partial, and its domain is unknown. */
static bool restrict_sources(const Form *form, Opcode *opcode)
{
    bool is_restricted = false;
    for (size_t i = 0; i < G_N_ELEMENTS(restrictions); i++) {
        if (!matches(restrictions[i].patterns, opcode->name) ||
            ptx_types[opcode->destinations[0]].is_float)
            continue;
        Port *port = &opcode->sources[restrictions[i].source];
        port->keep = restrictions[i].keep;
        port->force = restrictions[i].force;
        port->is_divisor = matches("div.* rem.*", opcode->name);
        is_restricted = true;
    }
    if (form->kind == FORM_COLLECTIVE)
        opcode->sources[opcode->source_count - 1] =
            (Port){.type = PTX_B32, .is_constant = true, .force = UINT32_MAX};
    bool sees_bits = matches("copysign.* *.xorsign.*", opcode->name);
    bool needs_registers = matches(SIMD_VIDEO, opcode->name);
    for (unsigned i = 0; i < opcode->source_count; i++) {
        Port *port = &opcode->sources[i];
        port->sees_bits = sees_bits;
        port->needs_register |=
            needs_registers || (port->type >= PTX_U16X2 && port->type <= PTX_BF16X2);
    }
    return is_restricted || !(form->flags & FORM_PARTIAL);
}

static void add_instruction(Opcodes *opcodes, const char *name, const FormMatch *match,
                            bool with_pair)
{
    const Form *form = match->form;
    CarryKind carry = g_str_has_prefix(name, "sub") ? CARRY_DIFFERENCE : CARRY_SUM;
    bool is_collective = form->kind == FORM_COLLECTIVE;
    Opcode opcode = {.name = keep_text(opcodes, "%s", name),
                     .role = is_collective ? ROLE_SEQUENCE : ROLE_INSTRUCTION,
                     .reads_carry = form->flags & FORM_READS_CARRY ? carry : CARRY_NONE,
                     .writes_carry = form->flags & FORM_WRITES_CARRY ? carry : CARRY_NONE,
                     .needs_whole_block = is_collective,
                     .varies = is_collective};
    g_autoptr(GString) text = g_string_new(name);
    for (unsigned i = 0; i < match->operand_count && !match->operands[i].is_optional; i++) {
        g_string_append(text, i ? ", " : " ");
        if (!is_usable(opcodes, &match->operands[i]) ||
            !add_operand(&opcode, &match->operands[i], with_pair, text))
            return;
    }
    if (!opcode.destination_count || !has_one_result(match, &opcode) ||
        !restrict_sources(form, &opcode))
        return;
    opcode.text = keep_text(opcodes, "%s;", text->str);
    find_family(opcodes, match, &opcode);
    const char *alias = opcode.name;
    if (g_str_has_prefix(name, "mov.b") && opcode.destination_count != opcode.source_count)
        alias = keep_text(opcodes, "%spack%s", opcode.source_count == 1 ? "un" : "", name + 3);
    add_opcode(opcodes, &opcode, alias);
}

/* An assembler may rearrange arithmetic that could name its rounding and does not. */
static bool omits_rounding(const Form *form, const char *name)
{
    FormMatch match;
    g_autofree char *rounded = g_strconcat(name, ".rn", nullptr);
    return form_match(form, rounded, &match);
}

static void add_row(Opcodes *opcodes, const Form *form)
{
    if ((form->kind != FORM_LANEWISE && form->kind != FORM_COLLECTIVE) ||
        (form->flags & FORM_WHOLE_WARP) || form->min_sm > opcodes->sm)
        return;
    g_auto(GStrv) spellings = form_spellings(form);
    for (char **name = spellings; *name; name++) {
        FormMatch match;
        if (matches(left_out, *name) || omits_rounding(form, *name) ||
            !form_match(form, *name, &match))
            continue;
        bool has_pair = match.operands[0].paired != PTX_NO_TYPE;
        if (!has_pair || !g_str_has_suffix(*name, "x2"))
            add_instruction(opcodes, *name, &match, false);
        if (has_pair)
            add_instruction(opcodes, *name, &match, true);
    }
}

/* An offset within `size_bytes`, which is a power of two, that is aligned for `type`. */
static Port offset_port(PtxType type, unsigned size_bytes, bool is_constant)
{
    unsigned element_bytes = type == PTX_PRED ? 4 : ptx_types[type].bits / 8u;
    return (Port){.type = PTX_U32,
                  .is_constant = is_constant,
                  .steers = true,
                  .keep = size_bytes - element_bytes};
}

static void add_transfers(Opcodes *opcodes, unsigned width)
{
    PtxType type = width_type(width);
    const char *load = width == 1 ? "ld.global.b32 $r, [%s+$a];\nsetp.lt.s32 $0, $r, 0;"
                                  : keep_text(opcodes, "ld.global.b%u $0, [%%s+$a];", width);
    for (int is_uniform = 0; is_uniform < 2; is_uniform++) {
        g_autoptr(GString) text = g_string_new(load);
        g_string_replace(text, "%s", is_uniform ? "%block_in" : "%in", 1);
        Opcode input = {.name =
                            keep_text(opcodes, "input%s.b%u", is_uniform ? ".uniform" : "", width),
                        .text = keep_text(opcodes, "%s", text->str),
                        .role = ROLE_INPUT,
                        .varies = !is_uniform,
                        .destination_count = 1,
                        .source_count = 1,
                        .destinations = {type},
                        .sources = {offset_port(type, sizeof(FuzzInput), true)}};
        add_opcode(opcodes, &input, input.name);
    }
    Opcode output = {.name = keep_text(opcodes, "output.b%u", width),
                     .text = width == 1
                                 ? "selp.b32 $r, 1, 0, $a;\nst.global.b32 [%out+$b], $r;"
                                 : keep_text(opcodes, "st.global.b%u [%%out+$b], $a;", width),
                     .role = ROLE_OUTPUT,
                     .source_count = 2,
                     .sources = {any_value(type), offset_port(type, 4 * FUZZ_OUTPUT_WORDS, true)}};
    add_opcode(opcodes, &output, output.name);
}

/* Two words go into the thread's own eight bytes, and part of them comes back. */
static void add_memory(Opcodes *opcodes, PtxType type)
{
    static const char own_slot[] = "mov.u32 $r, slots;\nmad.lo.u32 $r, %thread, 8, $r;\n"
                                   "st.shared.v2.b32 [$r], {$a, $b};\n";
    const char *name = ptx_types[type].name;
    Opcode opcode = {
        .role = ROLE_SEQUENCE,
        .destination_count = 1,
        .source_count = 3,
        .destinations = {type == PTX_B64 ? type : PTX_B32},
        .sources = {any_value(PTX_B32), any_value(PTX_B32), offset_port(type, 8, false)}};
    opcode.name = keep_text(opcodes, "local.%s", name);
    opcode.operation.family = "local";
    opcode.text = keep_text(opcodes,
                            "st.local.b32 [spill], $a;\nst.local.b32 [spill+4], $b;\n"
                            "mov.u32 $r, spill;\nadd.u32 $r, $r, $c;\nld.local.%s $0, [$r];",
                            name);
    add_opcode(opcodes, &opcode, opcode.name);

    opcode.name = keep_text(opcodes, "shared.%s", name);
    opcode.operation.family = "shared";
    opcode.text =
        keep_text(opcodes, "%sadd.u32 $r, $r, $c;\nld.shared.%s $0, [$r];", own_slot, name);
    add_opcode(opcodes, &opcode, opcode.name);

    opcode.name = keep_text(opcodes, "exchange.%s", name);
    opcode.operation.family = "barrier";
    opcode.needs_whole_block = opcode.varies = true;
    opcode.sources[2] = offset_port(type, 8 * FUZZ_BLOCK_THREADS, false);
    opcode.text = keep_text(opcodes,
                            "%sbar.sync 0;\nmov.u32 $r, slots;\nadd.u32 $r, $r, $c;\n"
                            "ld.shared.%s $0, [$r];\nbar.sync 0;",
                            own_slot, name);
    add_opcode(opcodes, &opcode, opcode.name);
}

/* clang-format off */
#define PREDICATE {PTX_PRED, .needs_register = true, .keep = 1}
#define SPECIAL(register_name, is_varying) \
    {.name = register_name, .text = "mov.u32 $0, " register_name ";", .role = ROLE_INPUT, \
     .varies = is_varying, .destination_count = 1, .destinations = {PTX_B32}}
#define BARRIER(reduction, type) \
    {.name = "bar.red." reduction, .text = "bar.red." reduction " $0, 0, $a;", \
     .operation = {"bar.red", false}, .role = ROLE_SEQUENCE, .needs_whole_block = true, \
     .destination_count = 1, .source_count = 1, .destinations = {type}, .sources = {PREDICATE}}

static const Opcode fixed_opcodes[] = {
    SPECIAL("%tid.x", true),
    SPECIAL("%laneid", true),
    SPECIAL("%ctaid.x", false),
    BARRIER("popc.u32", PTX_U32),
    BARRIER("and.pred", PTX_PRED),
    BARRIER("or.pred", PTX_PRED),
    {.name = "if", .operation = {"branch", true}, .role = ROLE_IF, .source_count = 1,
     .sources = {PREDICATE}},
    {.name = "loop", .operation = {"loop", false}, .role = ROLE_LOOP, .destination_count = 1,
     .source_count = 1, .destinations = {PTX_B32}, .sources = {{PTX_U32, .keep = 7}}},
    {.name = "else", .operation = {"branch", true}, .role = ROLE_ELSE},
    {.name = "end", .role = ROLE_END},
};
/* clang-format on */

Opcodes *opcodes_new(const char *arch)
{
    static const PtxType loaded[] = {PTX_U8, PTX_S8, PTX_U16, PTX_S16, PTX_B32, PTX_B64};
    static const unsigned widths[] = {1, 16, 32, 64};
    Opcodes *opcodes = g_new(Opcodes, 1);
    *opcodes = (Opcodes){
        .sm = MIN(target_number(arch), NEWEST_SM),
        .families = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref),
        .plain = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref),
        .names = g_hash_table_new(g_str_hash, g_str_equal),
        .all = g_ptr_array_new_with_free_func(g_free),
        .strings = g_string_chunk_new(1 << 16),
    };
    for (const FormFamily *family = form_families; family->name; family++)
        for (const Form *form = family->forms; form && form->spelling; form++)
            add_row(opcodes, form);
    for (size_t i = 0; i < G_N_ELEMENTS(widths); i++)
        add_transfers(opcodes, widths[i]);
    for (size_t i = 0; i < G_N_ELEMENTS(loaded); i++)
        add_memory(opcodes, loaded[i]);
    for (size_t i = 0; i < G_N_ELEMENTS(fixed_opcodes); i++)
        add_opcode(opcodes, &fixed_opcodes[i], fixed_opcodes[i].name);
    return opcodes;
}

void opcodes_free(Opcodes *opcodes)
{
    g_ptr_array_unref(opcodes->families);
    g_ptr_array_unref(opcodes->plain);
    g_hash_table_unref(opcodes->names);
    g_ptr_array_unref(opcodes->all);
    g_string_chunk_free(opcodes->strings);
    g_free(opcodes);
}

const Opcode *opcodes_find(const Opcodes *opcodes, const char *format, ...)
{
    char name[NAME_LIMIT_BYTES];
    va_list arguments;
    va_start(arguments, format);
    g_vsnprintf(name, sizeof name, format, arguments);
    va_end(arguments);
    return g_hash_table_lookup(opcodes->names, name);
}
