/* Turning a written operand into a slot of the type that its row asks for. A register of another
 * width, a negated predicate, a special register or a stack address takes an op of its own. */
#include <string.h>

#include "reference/emulator/decoder.h"

void operand_expected(Decoder *decoder, const PtxOperand *operand, const char *what)
{
    static const char *const kinds[] = {
        [PTX_OPERAND_INTEGER] = "an integer", [PTX_OPERAND_F32] = "a floating-point constant",
        [PTX_OPERAND_ADDRESS] = "an address", [PTX_OPERAND_F64] = "a floating-point constant",
        [PTX_OPERAND_VECTOR] = "a vector",    [PTX_OPERAND_LIST] = "a list",
        [PTX_OPERAND_PAIR] = "a pair",
    };
    if (operand->kind == PTX_OPERAND_NAME)
        decoder_fail(decoder, operand->position, "expected %s, found '%s'", what, operand->name);
    else
        decoder_fail(decoder, operand->position, "expected %s, found %s", what,
                     kinds[operand->kind]);
}

/* PTX ISA 4.5.2: a floating-point constant is converted to the size at which it is used. */
uint64_t constant_bits(const PtxOperand *operand, PtxType type)
{
    unsigned width = ptx_types[type].bits;
    if (type == PTX_PRED)
        return operand->bits != 0;
    if (operand->kind == PTX_OPERAND_INTEGER && type != PTX_F32 && type != PTX_F64)
        return operand->bits & low_bits(width);
    if ((operand->kind == PTX_OPERAND_F32 && width == 32) ||
        (operand->kind == PTX_OPERAND_F64 && width == 64))
        return operand->bits;
    double number = operand->kind == PTX_OPERAND_INTEGER ? (double)(int64_t)operand->bits
                    : operand->kind == PTX_OPERAND_F32 ? value_to_double(VALUE_F32, operand->bits)
                                                       : value_to_double(VALUE_F64, operand->bits);
    return value_from_double(width > 32         ? VALUE_F64
                             : width == 32      ? VALUE_F32
                             : type == PTX_BF16 ? VALUE_BF16
                                                : VALUE_F16,
                             number);
}

static Slot emit_unary(Decoder *decoder, const char *opcode, PtxType type, Slot source)
{
    Slot result = slot_temporary(decoder, type);
    Draft draft = draft_unary(decoder, opcode, result, source);
    g_array_append_val(decoder->drafts, draft);
    return result;
}

/* PTX ISA 9.4.1: a wider register is cut down. A narrower one is only ever an address. */
static Slot fit_source(Decoder *decoder, Named named, PtxType type)
{
    unsigned width = ptx_types[type].bits;
    if (named.bits > 32 && width <= 32)
        named.slot = emit_unary(decoder, "cvt.u32.u64", PTX_U32, named.slot);
    else if (named.bits <= 32 && width > 32)
        named.slot = emit_unary(decoder, "cvt.u64.u32", PTX_U64, named.slot);
    return slot_as(named.slot, type);
}

static void check_width(Decoder *decoder, const PtxOperand *operand, Named named, PtxType type)
{
    if ((named.slot.type == PTX_PRED) != (type == PTX_PRED))
        operand_expected(decoder, operand,
                         type == PTX_PRED ? "a predicate" : "a register that is not a predicate");
    else if (named.bits < ptx_types[type].bits)
        operand_expected(decoder, operand,
                         decoder_text(decoder, "a register of %u bits", ptx_types[type].bits));
}

static Slot emit_nullary(Decoder *decoder, Draft draft, PtxType type)
{
    Slot result = slot_temporary(decoder, type);
    draft_set_operands(decoder, &draft, &result, 1, nullptr, 0);
    g_array_append_val(decoder->drafts, draft);
    return result;
}

static Slot special_source(Decoder *decoder, const PtxOperand *operand, PtxType type)
{
    if (strcmp(operand->name, "%reserved_smem_offset_1") == 0) {
        Variable *reserved = decoder->program->variables[PTX_SHARED]->pdata[RESERVED_SHARED_CELL];
        g_ptr_array_add(decoder->function->shared, reserved);
        return slot_constant(decoder, type, reserved->address & low_bits(ptx_types[type].bits));
    }
    unsigned bits = 0, marks = 0;
    int special = special_find(operand->name, &bits, &marks);
    if (special < 0)
        operand_expected(decoder, operand, "a declared name");
    else if (bits == 0)
        decoder->lack = decoder_text(decoder, "it reads %s", operand->name);
    if (special < 0 || bits == 0)
        return slot_constant(decoder, type, 0);
    Draft draft = draft_new(decoder, &special_form, "mov");
    draft.op.mode = (uint32_t)special;
    draft.op.marks = (uint8_t)marks;
    Slot value = emit_nullary(decoder, draft, bits > 32 ? PTX_U64 : PTX_U32);
    return fit_source(decoder, (Named){value, bits}, type);
}

static uint64_t variable_address(Decoder *decoder, const Binding *binding)
{
    Variable *variable = binding->variable;
    if (variable->lack)
        decoder->lack = decoder_text(decoder, "'%s' %s", binding->name, variable->lack);
    else if (binding->declaration->space == PTX_SHARED)
        g_ptr_array_add(decoder->function->shared, variable);
    return variable->address;
}

static Slot symbol_source(Decoder *decoder, const PtxOperand *operand, const Binding *binding,
                          PtxType type)
{
    uint64_t address = operand->bits;
    if (binding->kind == BINDING_STACK) {
        Draft draft = draft_new(decoder, &stack_address_form, "mov");
        draft.op.offset = (int64_t)(address + (uint64_t)binding->span.offset);
        return fit_source(decoder, (Named){emit_nullary(decoder, draft, PTX_U64), 64}, type);
    }
    if (binding->kind == BINDING_VARIABLE)
        address += variable_address(decoder, binding);
    else if (binding->kind == BINDING_KERNEL_PARAMETER)
        address += cell_address(0) + (uint64_t)binding->span.offset;
    else if (binding->kind == BINDING_FUNCTION)
        address += function_address(binding->function);
    else
        operand_expected(decoder, operand, "a register, a variable or a constant");
    return slot_constant(decoder, type, address & low_bits(ptx_types[type].bits));
}

Slot operand_source(Decoder *decoder, const PtxOperand *operand, PtxType type, unsigned part)
{
    if (operand->kind > PTX_OPERAND_F64)
        operand_expected(decoder, operand, "a register or a constant");
    if (operand->kind != PTX_OPERAND_NAME)
        return slot_constant(decoder, type, part == 0 ? constant_bits(operand, type) : 0);

    Named named;
    if (!scope_register(decoder, operand->name, part, &named)) {
        const Binding *binding = scope_find(decoder, operand->name);
        if (type == PTX_PRED && (binding || operand->name[0] != '%'))
            operand_expected(decoder, operand, "a predicate");
        return binding ? symbol_source(decoder, operand, binding, type)
                       : special_source(decoder, operand, type);
    }
    check_width(decoder, operand, named, type);
    if (operand->bits)
        decoder->lack = "it adds a constant to a register operand";
    if (operand->negated && type == PTX_PRED)
        return emit_unary(decoder, "not.pred", PTX_PRED, named.slot);
    if (operand->negated && !g_str_has_prefix(decoder->statement->instruction.opcode, "vmad"))
        operand_expected(decoder, operand, "a predicate after '!'");
    return fit_source(decoder, named, type);
}

Slot operand_destination(Decoder *decoder, const PtxOperand *operand, PtxType type, unsigned part)
{
    Named named;
    bool is_name = operand->kind == PTX_OPERAND_NAME && !operand->negated && !operand->bits;
    if (!is_name || !scope_register(decoder, operand->name, part, &named)) {
        if (!is_name || strcmp(operand->name, "_") != 0)
            operand_expected(decoder, operand, "a declared register");
        return slot_temporary(decoder, type);
    }
    check_width(decoder, operand, named, type);
    const PtxTypeInfo *info = &ptx_types[type];
    if (named.bits <= 32 || info->bits > 32)
        return slot_as(named.slot, type);

    Slot narrow = slot_temporary(decoder, type);
    const char *opcode =
        decoder_text(decoder, info->is_signed ? "cvt.s64.s%u" : "cvt.u64.u%u", MAX(info->bits, 8));
    Draft widen = draft_unary(decoder, opcode, named.slot, narrow);
    widen.op.guard = decoder->guard;
    widen.op.guard_negated = decoder->guard_negated;
    g_array_append_val(decoder->pending, widen);
    return narrow;
}

static uint64_t symbol_offset(Decoder *decoder, const PtxOperand *base, Op *op)
{
    const Binding *binding = scope_find(decoder, base->name);
    if (!binding || !binding->declaration || binding->kind == BINDING_REGISTER) {
        operand_expected(decoder, base, "a declared register or variable");
        return 0;
    }
    PtxSpace space = binding->declaration->space;
    if (binding->kind == BINDING_STACK) {
        op->space = PTX_LOCAL;
        op->flags |= FORM_ON_STACK;
        return (uint64_t)binding->span.offset;
    }
    if (op->space != PTX_GENERIC && op->space != space && space != PTX_TEX)
        operand_expected(decoder, base,
                         decoder_text(decoder, "a .%s variable", ptx_space_names[op->space]));
    uint64_t window = op->space == PTX_GENERIC ? space_window(space) : 0;
    if (binding->kind == BINDING_KERNEL_PARAMETER)
        return window + cell_address(0) + (uint64_t)binding->span.offset;
    return window + variable_address(decoder, binding);
}

Slot operand_address(Decoder *decoder, const PtxOperand *operand, Op *op)
{
    const PtxOperand *base = &operand->items[0];
    op->flags |= FORM_ACCESSES_MEMORY;
    op->offset = (int64_t)base->bits;
    /* The address of a device function's parameter is a local one. */
    if (op->space == PTX_PARAM && !decoder->function->source->is_entry &&
        !op_has(op, "param::entry"))
        op->space = PTX_LOCAL;

    Named named;
    if (base->kind == PTX_OPERAND_NAME && scope_register(decoder, base->name, 0, &named)) {
        check_width(decoder, base, named, PTX_U32);
        return fit_source(decoder, named, PTX_U64);
    }
    if (base->kind == PTX_OPERAND_NAME)
        op->offset = (int64_t)(base->bits + symbol_offset(decoder, base, op));
    else if (base->kind != PTX_OPERAND_INTEGER)
        operand_expected(decoder, base, "a register, a variable or an integer");
    return slot_constant(decoder, PTX_U64, 0);
}
