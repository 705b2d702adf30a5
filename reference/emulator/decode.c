/* Decoding a function's statements into drafts: finding each instruction's row, and laying out
 * the function's part of the stack. */
#include <string.h>

#include "reference/emulator/decoder.h"

enum {
    STACK_ALIGNMENT = 16
};

/* The operands of one instruction, as they are gathered. */
typedef struct {
    Slot destinations[OP_MAX_DESTINATIONS];
    Slot sources[OP_MAX_SOURCES];
    unsigned destination_count;
    unsigned source_count;
} Slots;

static const GArray *find_matches(Decoder *decoder, const char *opcode)
{
    GArray *matches = g_hash_table_lookup(decoder->matches, opcode);
    if (!matches) {
        matches = g_array_new(false, false, sizeof(FormMatch));
        form_find(opcode, matches);
        g_hash_table_insert(decoder->matches, (gpointer)opcode, matches);
    }
    return matches;
}

Draft draft_new(Decoder *decoder, const Form *form, const char *opcode)
{
    Op op = {.form = form,
             .handler = form->handler,
             .flags = form->flags,
             .marks = (uint8_t)form->marks,
             .mode = form->mode,
             .vector = 1,
             .opcode = opcode,
             .statement = decoder->statement,
             .function = decoder->function};
    return (Draft){.op = op, .target = NO_LABEL, .next = NO_LABEL};
}

static Draft draft_from_match(Decoder *decoder, const FormMatch *match, const char *opcode)
{
    Draft draft = draft_new(decoder, match->form, opcode);
    draft.op.space = (uint8_t)match->space;
    draft.op.vector = match->vector;
    for (int i = 0; i < OP_MAX_TYPES; i++)
        draft.op.type[i] = (uint8_t)match->type[i];
    return draft;
}

/* The first row that spells `opcode`, which the decoder itself chose. */
static const FormMatch *own_match(Decoder *decoder, const char *opcode)
{
    const GArray *matches = find_matches(decoder, opcode);
    g_assert(matches->len > 0);
    return &g_array_index(matches, FormMatch, 0);
}

void draft_set_operands(Decoder *decoder, Draft *draft, const Slot *destinations,
                        unsigned destination_count, const Slot *sources, unsigned source_count)
{
    Slot *slots = ptx_allocate(decoder->module, (destination_count + source_count) * sizeof *slots);
    for (unsigned i = 0; i < destination_count; i++)
        slots[i] = destinations[i];
    for (unsigned i = 0; i < source_count; i++)
        slots[destination_count + i] = sources[i];
    draft->op.destinations = slots;
    draft->op.sources = slots + destination_count;
    draft->op.destination_count = (uint8_t)destination_count;
    draft->op.source_count = (uint8_t)source_count;
}

Draft draft_own(Decoder *decoder, const char *opcode, const Slot *destinations, const Slot *sources)
{
    const FormMatch *match = own_match(decoder, opcode);
    Draft draft = draft_from_match(decoder, match, opcode);
    Slots slots;
    slots.destination_count = slots.source_count = 0;
    for (unsigned i = 0; i < match->operand_count && !match->operands[i].is_optional; i++) {
        const FormOperand *operand = &match->operands[i];
        for (unsigned j = 0; j < operand->count; j++) {
            if (operand->is_destination)
                slots.destinations[slots.destination_count++] =
                    slot_as(*destinations++, operand->type);
            else
                slots.sources[slots.source_count++] = slot_as(*sources++, operand->type);
        }
        if (operand->shape == SHAPE_ADDRESS)
            draft.op.flags |= FORM_ACCESSES_MEMORY;
    }
    draft_set_operands(decoder, &draft, slots.destinations, slots.destination_count, slots.sources,
                       slots.source_count);
    if (match->form->prepare)
        match->form->prepare(&draft.op);
    return draft;
}

Draft draft_unary(Decoder *decoder, const char *opcode, Slot destination, Slot source)
{
    return draft_own(decoder, opcode, &destination, &source);
}

Draft draft_jump(Decoder *decoder, uint32_t target)
{
    Draft draft = draft_from_match(decoder, own_match(decoder, "bra"), "bra");
    draft.target = target;
    return draft;
}

bool draft_ends_block(const Draft *draft)
{
    return draft->op.form->kind == FORM_CONTROL || draft->op.form->kind == FORM_COLLECTIVE;
}

static void guard_draft(const Decoder *decoder, Draft *draft)
{
    draft->op.guard = decoder->guard;
    draft->op.guard_negated = decoder->guard_negated;
}

void draft_emit(Decoder *decoder, Draft draft)
{
    guard_draft(decoder, &draft);
    g_array_append_val(decoder->drafts, draft);
    g_array_append_vals(decoder->drafts, decoder->pending->data, decoder->pending->len);
    g_array_set_size(decoder->pending, 0);
}

static uint32_t round_up(uint64_t size, uint32_t alignment)
{
    return (uint32_t)MIN((size + alignment - 1) / alignment * alignment, 2 * STACK_LIMIT_BYTES);
}

/* Sizes stop growing past the stack's limit, at which a call is refused. */
static FrameSpan reserve_stack(Decoder *decoder, uint64_t size_bytes, uint32_t alignment,
                               bool is_parameter)
{
    Function *function = decoder->function;
    FrameSpan span = {.size_bytes = (uint32_t)size_bytes};
    alignment = MAX(alignment, 4);
    function->stack_alignment = MAX(function->stack_alignment, alignment);
    if (is_parameter) {
        decoder->below_bytes = round_up(decoder->below_bytes + size_bytes, alignment);
        function->below_bytes = MAX(function->below_bytes, decoder->below_bytes);
        span.offset = -(int32_t)decoder->below_bytes;
    } else {
        span.offset = (int32_t)round_up(function->above_bytes, alignment);
        function->above_bytes = round_up((uint64_t)span.offset + size_bytes, 4);
    }
    return span;
}

static FrameSpan reserve_variable(Decoder *decoder, const PtxVariable *variable)
{
    return reserve_stack(decoder, ptx_variable_size(variable), ptx_variable_alignment(variable),
                         variable->space != PTX_LOCAL);
}

/* Moves a register argument or result through the stack, as a .param one would go. */
static Draft draft_stack_move(Decoder *decoder, bool is_store, Slot value, FrameSpan span)
{
    unsigned width = MAX(value.bits, 8);
    const char *opcode = decoder_text(decoder, "%s.local.b%u", is_store ? "st" : "ld", width);
    Draft draft = draft_from_match(decoder, own_match(decoder, opcode), opcode);
    value = slot_as(value, draft.op.type[0]);
    Slot sources[] = {slot_constant(decoder, PTX_U64, 0), value};
    draft_set_operands(decoder, &draft, &value, !is_store, sources, is_store ? 2 : 1);
    draft.op.flags |= FORM_ACCESSES_MEMORY | FORM_ON_STACK;
    draft.op.offset = span.offset;
    memory_prepare(&draft.op);
    return draft;
}

static bool shape_fits(const Decoder *decoder, const FormOperand *wanted, const PtxOperand *operand)
{
    if (operand->kind == PTX_OPERAND_PAIR)
        return wanted->paired != PTX_NO_TYPE && shape_fits(decoder, wanted, &operand->items[0]);
    switch (wanted->shape) {
    case SHAPE_ADDRESS:
        return operand->kind == PTX_OPERAND_ADDRESS && operand->count == 1;
    case SHAPE_VECTOR:
        if (operand->kind == PTX_OPERAND_NAME)
            return wanted->count == MAX(scope_vector_length(decoder, operand->name), 1);
        return operand->kind == PTX_OPERAND_VECTOR && operand->count == wanted->count;
    case SHAPE_SCALAR:
        if (wanted->is_constant)
            return operand->kind == PTX_OPERAND_INTEGER;
        return operand->kind <= PTX_OPERAND_F64 ||
               (operand->kind == PTX_OPERAND_VECTOR && operand->count == 1);
    }
    return false;
}

static unsigned least_operands(const FormMatch *match)
{
    unsigned count = 0;
    while (count < match->operand_count && !match->operands[count].is_optional)
        count++;
    return count;
}

/* cp.async takes either a predicate or a size in one place, and has a row for each. */
static bool is_other_rows(Decoder *decoder, const FormOperand *wanted, const PtxOperand *operand)
{
    Named named;
    return wanted->type == PTX_PRED &&
           g_str_has_prefix(decoder->statement->instruction.opcode, "cp.") &&
           (operand->kind != PTX_OPERAND_NAME ||
            !scope_register(decoder, operand->name, 0, &named) || named.slot.type != PTX_PRED);
}

static bool operands_fit(Decoder *decoder, const FormMatch *match)
{
    const PtxInstruction *instruction = &decoder->statement->instruction;
    if (instruction->operand_count < least_operands(match) ||
        instruction->operand_count > match->operand_count)
        return false;
    for (uint32_t i = 0; i < instruction->operand_count; i++)
        if (!shape_fits(decoder, &match->operands[i], &instruction->operands[i]) ||
            is_other_rows(decoder, &match->operands[i], &instruction->operands[i]))
            return false;
    return true;
}

static void add_slot(Decoder *decoder, Slots *slots, Slot slot, bool is_destination)
{
    if (is_destination && slots->destination_count < OP_MAX_DESTINATIONS)
        slots->destinations[slots->destination_count++] = slot;
    else if (!is_destination && slots->source_count < OP_MAX_SOURCES)
        slots->sources[slots->source_count++] = slot;
    else
        decoder->lack = "it has too many operands";
}

/* A .b128 operand becomes its two halves. */
static void add_values(Decoder *decoder, Slots *slots, const FormOperand *wanted,
                       const PtxOperand *operand)
{
    unsigned halves = wanted->type == PTX_B128 ? 2 : 1;
    PtxType type = halves == 2 ? PTX_B64 : wanted->type;
    bool is_written_out = operand->kind == PTX_OPERAND_VECTOR;
    for (unsigned i = 0; i < wanted->count * halves; i++) {
        const PtxOperand *item = is_written_out ? &operand->items[i / halves] : operand;
        unsigned part = is_written_out ? i % halves : i;
        Slot slot = wanted->is_destination ? operand_destination(decoder, item, type, part)
                                           : operand_source(decoder, item, type, part);
        slot.steers = wanted->steers;
        add_slot(decoder, slots, slot, wanted->is_destination);
    }
}

static void gather_operands(Decoder *decoder, const FormMatch *match, Draft *draft)
{
    const PtxInstruction *instruction = &decoder->statement->instruction;
    Slots slots;
    slots.destination_count = slots.source_count = 0;
    for (uint32_t i = 0; i < instruction->operand_count; i++) {
        const FormOperand *wanted = &match->operands[i];
        const PtxOperand *operand = &instruction->operands[i];
        if (wanted->shape == SHAPE_ADDRESS && (draft->op.flags & FORM_ACCESSES_MEMORY)) {
            /* A second address is a global one. Its offset is the source that follows it. */
            Op second = {.opcode = "", .space = PTX_GLOBAL};
            add_slot(decoder, &slots, operand_address(decoder, operand, &second), false);
            add_slot(decoder, &slots, slot_constant(decoder, PTX_U64, (uint64_t)second.offset),
                     false);
        } else if (wanted->shape == SHAPE_ADDRESS) {
            draft->op.address_source = (uint8_t)slots.source_count;
            add_slot(decoder, &slots, operand_address(decoder, operand, &draft->op), false);
        } else if (operand->kind == PTX_OPERAND_PAIR) {
            add_values(decoder, &slots, wanted, &operand->items[0]);
            add_slot(decoder, &slots,
                     operand_destination(decoder, &operand->items[1], wanted->paired, 0), true);
        } else {
            add_values(decoder, &slots, wanted, operand);
        }
    }
    if (draft->op.flags & FORM_READS_CARRY)
        add_slot(decoder, &slots, decoder->carry, false);
    if (draft->op.flags & FORM_WRITES_CARRY)
        add_slot(decoder, &slots, decoder->carry, true);
    draft_set_operands(decoder, draft, slots.destinations, slots.destination_count, slots.sources,
                       slots.source_count);
}

static uint32_t find_label(Decoder *decoder, const PtxOperand *operand)
{
    const Binding *binding =
        operand->kind == PTX_OPERAND_NAME ? scope_find(decoder, operand->name) : nullptr;
    if (binding && binding->kind == BINDING_LABEL)
        return binding->label;
    operand_expected(decoder, operand, "a label");
    return NO_LABEL;
}

static void decode_table(Decoder *decoder, const PtxOperand *operands, Draft *draft)
{
    Slot index = operand_source(decoder, &operands[0], PTX_U32, 0);
    draft_set_operands(decoder, draft, nullptr, 0, &index, 1);
    const Binding *binding =
        operands[1].kind == PTX_OPERAND_NAME ? scope_find(decoder, operands[1].name) : nullptr;
    if (!binding || binding->kind != BINDING_TARGETS) {
        operand_expected(decoder, &operands[1], "the label of a .branchtargets list");
        return;
    }
    const PtxInstruction *list = &binding->targets->instruction;
    BranchTable *table = ptx_allocate(decoder->module, sizeof *table);
    table->count = list->operand_count;
    table->targets = ptx_allocate(decoder->module, table->count * sizeof *table->targets);
    draft->table = ptx_allocate(decoder->module, table->count * sizeof *draft->table);
    for (uint32_t i = 0; i < table->count; i++)
        draft->table[i] = find_label(decoder, &list->operands[i]);
    draft->op.detail = table;
}

/* `formal` gives a constant its type, and may be null. */
static FrameSpan decode_argument(Decoder *decoder, const PtxOperand *operand,
                                 const PtxVariable *formal, bool is_result)
{
    Named named = {.slot.type =
                       formal && formal->type != PTX_B128 ? (uint8_t)formal->type : PTX_B64};
    if (operand->kind == PTX_OPERAND_NAME && !scope_register(decoder, operand->name, 0, &named)) {
        const Binding *binding = scope_find(decoder, operand->name);
        if (binding && binding->kind == BINDING_STACK)
            return binding->span;
    }
    PtxType type = named.slot.type;
    FrameSpan span = reserve_stack(decoder, (ptx_types[type].bits + 7u) / 8, 8, true);
    Slot value = is_result ? operand_destination(decoder, operand, type, 0)
                           : operand_source(decoder, operand, type, 0);
    Draft move = draft_stack_move(decoder, !is_result, value, span);
    guard_draft(decoder, &move);
    g_array_append_val(is_result ? decoder->pending : decoder->drafts, move);
    return span;
}

static void decode_callee(Decoder *decoder, const PtxOperand *operand, CallSite *site, Draft *draft)
{
    const Binding *binding =
        operand->kind == PTX_OPERAND_NAME ? scope_find(decoder, operand->name) : nullptr;
    if (binding && binding->kind == BINDING_FUNCTION) {
        site->callee = binding->function;
        g_ptr_array_add(decoder->function->callees, binding->function);
        return;
    }
    Slot address = operand_source(decoder, operand, PTX_U64, 0);
    draft_set_operands(decoder, draft, nullptr, 0, &address, 1);
    decoder->function->calls_indirectly = true;
}

static void decode_call(Decoder *decoder, Draft *draft)
{
    const PtxInstruction *instruction = &decoder->statement->instruction;
    const PtxOperand *next = instruction->operands, *end = next + instruction->operand_count;
    const PtxOperand *results = next->kind == PTX_OPERAND_LIST && next + 1 < end ? next++ : nullptr;
    CallSite *site = ptx_allocate(decoder->module, sizeof *site);
    draft->op.detail = site;
    decode_callee(decoder, next++, site, draft);

    uint32_t below_bytes = decoder->below_bytes;
    const GPtrArray *formals = site->callee ? site->callee->source->parameters : nullptr;
    site->argument_count = next < end && next->kind == PTX_OPERAND_LIST ? next->count : 0;
    site->arguments = ptx_allocate(decoder->module, site->argument_count * sizeof(FrameSpan));
    if (formals && formals->len != site->argument_count) {
        decoder_fail(decoder, decoder->statement->position,
                     "expected %u arguments for '%s', found %u", formals->len, site->callee->name,
                     site->argument_count);
        return;
    }
    for (uint32_t i = 0; i < site->argument_count; i++)
        site->arguments[i] =
            decode_argument(decoder, &next->items[i], formals ? formals->pdata[i] : nullptr, false);
    if (results && results->count > 1)
        decoder->lack = "it returns several values";
    else if (results && results->count == 1)
        site->result = decode_argument(decoder, &results->items[0], nullptr, true);
    decoder->below_bytes = below_bytes;
}

static void decode_return(Decoder *decoder, Draft *draft)
{
    const PtxFunction *source = decoder->function->source;
    const PtxVariable *result = source->results->len > 0 ? source->results->pdata[0] : nullptr;
    Named named;
    if (source->is_entry)
        draft->op.mode = CONTROL_EXIT;
    if (result && result->space == PTX_REG && scope_register(decoder, result->name, 0, &named)) {
        Draft move = draft_stack_move(decoder, true, named.slot, decoder->function->result);
        g_array_append_val(decoder->drafts, move);
    }
}

/* Labels and lists are beyond what a row can describe. False if the row is no such case. */
static bool decode_jump(Decoder *decoder, const FormMatch *match)
{
    const PtxInstruction *instruction = &decoder->statement->instruction;
    uint32_t control = match->form->mode, count = instruction->operand_count;
    if (match->form->kind != FORM_CONTROL || control > CONTROL_RETURN)
        return false;
    Draft draft = draft_from_match(decoder, match, instruction->opcode);
    uint32_t wanted = control == CONTROL_RETURN ? 0 : control == CONTROL_TABLE ? 2 : 1;
    if (count < wanted || (count > wanted && control != CONTROL_CALL))
        decoder_fail(decoder, decoder->statement->position,
                     "expected %u operands for '%s', found %u", wanted, instruction->opcode, count);
    else if (control == CONTROL_BRANCH)
        draft.target = find_label(decoder, &instruction->operands[0]);
    else if (control == CONTROL_TABLE)
        decode_table(decoder, instruction->operands, &draft);
    else if (control == CONTROL_CALL)
        decode_call(decoder, &draft);
    else
        decode_return(decoder, &draft);
    if (!decoder->lack)
        draft_emit(decoder, draft);
    return true;
}

static bool decode_with_row(Decoder *decoder, const FormMatch *match)
{
    if (decode_jump(decoder, match) || decode_warpgroup_product(decoder, match))
        return true;
    if ((match->form->kind != FORM_CONTROL && !match->form->handler) ||
        !operands_fit(decoder, match))
        return false;
    guint length = decoder->drafts->len;
    Draft draft = draft_from_match(decoder, match, decoder->statement->instruction.opcode);
    gather_operands(decoder, match, &draft);
    if (decoder->error || decoder->lack)
        return true;
    if (match->form->prepare && !match->form->prepare(&draft.op)) {
        g_array_set_size(decoder->drafts, length);
        g_array_set_size(decoder->pending, 0);
        return false;
    }
    if (g_hash_table_contains(decoder->fusable, decoder->statement))
        draft.op.marks |= MARK_CHOICE;
    draft_emit(decoder, draft);
    return true;
}

/* No row took the instruction. Only what no version of PTX could mean is an error. */
static void explain_misfit(Decoder *decoder, const GArray *matches)
{
    const PtxInstruction *instruction = &decoder->statement->instruction;
    unsigned least = UINT_MAX;
    bool is_known = matches->len > 0;
    for (guint i = 0; i < matches->len; i++)
        least = MIN(least, least_operands(&g_array_index(matches, FormMatch, i)));
    if (matches->len > 0 && instruction->operand_count < least)
        decoder_fail(decoder, decoder->statement->position,
                     "expected %u operands for '%s', found %u", least, instruction->opcode,
                     instruction->operand_count);
    for (uint32_t i = 0; is_known && i < MIN(instruction->operand_count, least); i++)
        if (g_array_index(matches, FormMatch, 0).operands[i].shape == SHAPE_ADDRESS &&
            instruction->operands[i].kind != PTX_OPERAND_ADDRESS)
            operand_expected(decoder, &instruction->operands[i], "an address in '[' and ']'");
    decoder->lack = matches->len > 0 ? "the emulator lacks it with these operands or modifiers"
                                     : "the emulator lacks this instruction";
}

static void decode_guard(Decoder *decoder, const PtxOperand *guard)
{
    Named named = {.bits = 0};
    if (guard && (!scope_register(decoder, guard->name, 0, &named) || named.slot.type != PTX_PRED))
        operand_expected(decoder, guard, "a declared predicate");
    decoder->guard = named.slot;
    decoder->guard_negated = guard && guard->negated;
}

static void decode_instruction(Decoder *decoder)
{
    const PtxInstruction *instruction = &decoder->statement->instruction;
    const GArray *matches = find_matches(decoder, instruction->opcode);
    decoder->lack = nullptr;
    decode_guard(decoder, instruction->guard);
    bool taken = false;
    for (guint i = 0; i < matches->len && !taken && !decoder->error; i++)
        taken = decode_with_row(decoder, &g_array_index(matches, FormMatch, i));
    if (!taken)
        explain_misfit(decoder, matches);
    if (decoder->lack) {
        Draft draft = draft_new(decoder, &unsupported_form, instruction->opcode);
        draft.op.detail = decoder->lack;
        g_array_set_size(decoder->pending, 0);
        draft_emit(decoder, draft);
    }
}

static void declare(Decoder *decoder, const PtxVariable *variable)
{
    BindingKind kind = variable->space == PTX_REG     ? BINDING_REGISTER
                       : variable->space <= PTX_LOCAL ? BINDING_STACK
                                                      : BINDING_VARIABLE;
    Binding *binding = scope_bind(decoder, variable->name, kind, variable, variable->position);
    if (kind == BINDING_STACK) {
        binding->span = reserve_variable(decoder, variable);
    } else if (kind == BINDING_VARIABLE) {
        binding->variable = program_add_variable(decoder, variable);
        program_initialise(decoder, binding->variable);
    }
}

/* A label may be named before it appears, from anywhere in its scope. */
static void enter_scope(Decoder *decoder, const GPtrArray *body, guint first)
{
    decoder->depth++;
    int depth = 0;
    for (guint i = first; i < body->len && depth >= 0; i++) {
        const PtxStatement *statement = body->pdata[i];
        depth += (statement->kind == PTX_STATEMENT_OPEN) - (statement->kind == PTX_STATEMENT_CLOSE);
        if (depth == 0 && statement->kind == PTX_STATEMENT_LABEL) {
            scope_bind(decoder, statement->name, BINDING_LABEL, nullptr, statement->position)
                ->label = decoder->labels->len;
            g_array_set_size(decoder->labels, decoder->labels->len + 1);
        } else if (depth == 0 && statement->kind == PTX_STATEMENT_TARGETS) {
            scope_bind(decoder, statement->name, BINDING_TARGETS, nullptr, statement->position)
                ->targets = statement;
        }
    }
}

static void decode_body(Decoder *decoder, const GPtrArray *body)
{
    uint32_t below_bytes[PTX_NESTING_LIMIT + 4];
    enter_scope(decoder, body, 0);
    for (guint i = 0; i < body->len && !decoder->error; i++) {
        const PtxStatement *statement = body->pdata[i];
        if (statement->kind == PTX_STATEMENT_INSTRUCTION) {
            decoder->statement = statement;
            decode_instruction(decoder);
        } else if (statement->kind == PTX_STATEMENT_LABEL) {
            uint32_t label = scope_find(decoder, statement->name)->label;
            g_array_index(decoder->labels, uint32_t, label) = decoder->drafts->len;
        } else if (statement->kind == PTX_STATEMENT_VARIABLE) {
            declare(decoder, statement->variable);
        } else if (statement->kind == PTX_STATEMENT_OPEN) {
            below_bytes[decoder->depth] = decoder->below_bytes;
            enter_scope(decoder, body, i + 1);
        } else if (statement->kind == PTX_STATEMENT_CLOSE) {
            scope_leave(decoder);
            decoder->below_bytes = below_bytes[decoder->depth];
        }
    }
}

static FrameSpan declare_parameter(Decoder *decoder, const PtxVariable *variable, bool is_result)
{
    Function *function = decoder->function;
    bool is_entry = function->source->is_entry;
    BindingKind kind = is_entry                     ? BINDING_KERNEL_PARAMETER
                       : variable->space == PTX_REG ? BINDING_REGISTER
                                                    : BINDING_STACK;
    FrameSpan span = {.size_bytes = (uint32_t)ptx_variable_size(variable)};
    if (is_entry) {
        span.offset =
            (int32_t)round_up(function->parameter_bytes, ptx_variable_alignment(variable));
        function->parameter_bytes = round_up((uint64_t)span.offset + span.size_bytes, 1);
    } else {
        span = reserve_variable(decoder, variable);
    }
    scope_bind(decoder, variable->name, kind, variable, variable->position)->span = span;
    Named named;
    if (kind == BINDING_REGISTER && !is_result &&
        scope_register(decoder, variable->name, 0, &named)) {
        Draft move = draft_stack_move(decoder, false, named.slot, span);
        g_array_append_val(decoder->drafts, move);
    }
    return span;
}

static void declare_parameters(Decoder *decoder)
{
    Function *function = decoder->function;
    const GPtrArray *parameters = function->source->parameters,
                    *results = function->source->results;
    function->parameters = ptx_allocate(decoder->module, parameters->len * sizeof(FrameSpan));
    for (guint i = 0; i < parameters->len; i++)
        function->parameters[i] = declare_parameter(decoder, parameters->pdata[i], false);
    for (guint i = results->len; i-- > 0;)
        function->result = declare_parameter(decoder, results->pdata[i], true);
}

void decode_function(Decoder *decoder, Function *function)
{
    /* Stands for the entry to the function, and for running off its end. */
    PtxStatement *implicit = ptx_allocate(decoder->module, sizeof *implicit);
    implicit->position = function->source->position;
    implicit->instruction.opcode = "ret";

    function->stack_alignment = STACK_ALIGNMENT;
    decoder->function = function;
    decoder->statement = implicit;
    decoder->below_bytes = 0;
    g_array_set_size(decoder->drafts, 0);
    g_array_set_size(decoder->virtuals, 0);
    g_array_set_size(decoder->labels, 0);
    g_hash_table_remove_all(decoder->registers);
    decoder->carry = slot_temporary(decoder, PTX_PRED);
    decoder->depth++;
    declare_parameters(decoder);
    decode_body(decoder, function->source->body);
    decoder->statement = implicit;
    decode_instruction(decoder);
    while (decoder->depth > 0)
        scope_leave(decoder);
    if (decoder->error)
        return;
    flow_order(decoder);
    allocate_function(decoder);
}
