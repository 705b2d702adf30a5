/* The last stage of decoding. Addresses that are fixed on the stack become offsets, registers that
 * live within one basic block share slots so that a warp's state stays in cache, and each op gets
 * its path through the interpreter. Lanes part and meet only between basic blocks. */
#include <string.h>

#include "reference/emulator/copy_loop.h"
#include "reference/emulator/decoder.h"

enum {
    MEMORY_STEPS = 8 /* what an access to anything but the stack counts as */
};

typedef struct {
    Decoder *decoder;
    GArray *free_slots[2]; /* narrow and wide lanes overlap, so they never share */
} Allocator;

static Draft *draft_at(const Decoder *decoder, guint index)
{
    return &g_array_index(decoder->drafts, Draft, index);
}

static bool is_guarded(const Op *op)
{
    return op->guard.type != PTX_NO_TYPE;
}

static const Virtual *stack_pointer(const Decoder *decoder, Slot slot)
{
    bool is_known = slot.bank == BANK_FRAME && virtual_of(decoder, slot)->on_stack;
    return is_known ? virtual_of(decoder, slot) : nullptr;
}

/* Follows `mov %SPL, depot; cvta.local %SP, %SPL; add %rd, %SP, 16`. */
static void learn_stack_pointer(const Decoder *decoder, const Op *op)
{
    if (op->destination_count != 1 || is_guarded(op))
        return;
    Virtual *result = virtual_of(decoder, op->destinations[0]);
    const Virtual *from = op->source_count > 0 ? stack_pointer(decoder, op->sources[0]) : nullptr;
    if (result->writes != 1 || (!from && op->form != &stack_address_form))
        return;
    result->stack_space = from ? from->stack_space : PTX_LOCAL;
    result->stack_offset = from ? from->stack_offset : op->offset;
    if (!from || (op->source_count == 1 &&
                  (strcmp(op->opcode, "mov.u64") == 0 || strcmp(op->opcode, "mov.b64") == 0))) {
        result->on_stack = true;
    } else if (strcmp(op->opcode, "cvta.local.u64") == 0 && from->stack_space == PTX_LOCAL) {
        result->on_stack = true;
        result->stack_space = PTX_GENERIC;
    } else if ((strcmp(op->opcode, "add.u64") == 0 || strcmp(op->opcode, "add.s64") == 0) &&
               op->sources[1].bank == BANK_CONSTANT) {
        Datum step = g_array_index(decoder->constant_values, Datum, slot_index(op->sources[1]));
        result->on_stack = true;
        result->stack_offset = (int64_t)((uint64_t)result->stack_offset + step.bits);
    }
}

static void fix_stack_access(Decoder *decoder, Op *op)
{
    if (!(op->flags & FORM_ACCESSES_MEMORY) || op->form->prepare != memory_prepare)
        return;
    const Virtual *base = stack_pointer(decoder, op->sources[op->address_source]);
    if (base && base->stack_space == op->space) {
        op->offset = (int64_t)((uint64_t)op->offset + (uint64_t)base->stack_offset);
        op->space = PTX_LOCAL;
        op->flags |= FORM_ON_STACK;
        ((Slot *)op->sources)[op->address_source] = slot_constant(decoder, PTX_U64, 0);
    }
    memory_prepare(op);
}

/* A pointer that is written once is known in the rest of its block; if that is the first block,
 * which all others follow, it is known everywhere. */
static void fix_stack_accesses(Decoder *decoder)
{
    for (guint i = 0; i < decoder->drafts->len; i++) {
        const Op *op = &draft_at(decoder, i)->op;
        for (unsigned j = 0; j < op->destination_count; j++)
            virtual_of(decoder, op->destinations[j])->writes++;
    }
    for (guint i = 0, first = 0; i < decoder->drafts->len; i++) {
        fix_stack_access(decoder, &draft_at(decoder, i)->op);
        learn_stack_pointer(decoder, &draft_at(decoder, i)->op);
        if (!draft_ends_block(draft_at(decoder, i)))
            continue;
        for (guint j = first; first > 0 && j < i; j++)
            if (draft_at(decoder, j)->op.destination_count == 1)
                virtual_of(decoder, draft_at(decoder, j)->op.destinations[0])->on_stack = false;
        first = i + 1;
    }
}

static void note_use(const Decoder *decoder, Slot slot, uint32_t block, uint32_t index,
                     bool defines, bool waits)
{
    if (slot.bank != BANK_FRAME || slot.type == PTX_NO_TYPE)
        return;
    Virtual *virtual = virtual_of(decoder, slot);
    if (!virtual->block && defines)
        virtual->block = block;
    virtual->is_lasting |= virtual->block != block || waits;
    virtual->last_use = index;
}

static void find_lifetimes(const Decoder *decoder)
{
    uint32_t block = 1;
    for (guint i = 0; i < decoder->drafts->len; i++) {
        const Op *op = &draft_at(decoder, i)->op;
        bool ends = draft_ends_block(draft_at(decoder, i));
        bool waits = ends && (op->form->kind == FORM_COLLECTIVE ||
                              (op->mode & CONTROL_MASK) == CONTROL_BARRIER);
        note_use(decoder, op->guard, block, i, false, false);
        for (unsigned j = 0; j < op->source_count; j++)
            note_use(decoder, op->sources[j], block, i, false, waits);
        for (unsigned j = 0; j < op->destination_count; j++)
            note_use(decoder, op->destinations[j], block, i, !is_guarded(op), waits);
        block += ends;
    }
}

static void take_slot(Allocator *allocator, Virtual *virtual)
{
    GArray *free_slots = allocator->free_slots[virtual->is_wide];
    if (virtual->slot)
        return;
    if (free_slots->len == 0) {
        virtual->slot = ++allocator->decoder->function->register_count;
        return;
    }
    virtual->slot = g_array_index(free_slots, uint32_t, free_slots->len - 1);
    g_array_set_size(free_slots, free_slots->len - 1);
}

/* Rewrites the slot, and frees it if this is its last use. */
static void place_slot(Allocator *allocator, Slot *slot, uint32_t index)
{
    if (slot->bank != BANK_FRAME || slot->type == PTX_NO_TYPE)
        return;
    Virtual *virtual = virtual_of(allocator->decoder, *slot);
    slot->offset = (virtual->slot - 1) * (uint32_t)sizeof(Register);
    if (!virtual->is_lasting && virtual->last_use == index) {
        g_array_append_val(allocator->free_slots[virtual->is_wide], virtual->slot);
        virtual->last_use = UINT32_MAX;
    }
}

static Path choose_path(const Decoder *decoder, const Op *op)
{
    FormKind kind = op->form->kind;
    if (kind == FORM_CONTROL || kind == FORM_COLLECTIVE)
        return kind == FORM_CONTROL && op->mode == CONTROL_BRANCH ? PATH_BRANCH : PATH_CONTROL;
    if (is_guarded(op) || op->destination_count > 1 || op->source_count > 3)
        return PATH_GENERAL;
    if (kind == FORM_EFFECT)
        return PATH_EFFECT;
    if (op->destination_count == 0)
        return PATH_GENERAL;
    return virtual_of(decoder, op->destinations[0])->is_lasting ? PATH_LANEWISE : PATH_TEMPORARY;
}

static void allocate_op(Allocator *allocator, Op *op, uint32_t index)
{
    op->path = (uint8_t)choose_path(allocator->decoder, op);
    for (unsigned i = 0; i < op->destination_count; i++)
        take_slot(allocator, virtual_of(allocator->decoder, op->destinations[i]));
    place_slot(allocator, &op->guard, index);
    for (unsigned i = 0; i < op->source_count; i++)
        place_slot(allocator, (Slot *)&op->sources[i], index);
    for (unsigned i = 0; i < op->destination_count; i++)
        place_slot(allocator, (Slot *)&op->destinations[i], index);

    const Slot zero = {.bank = BANK_CONSTANT};
    op->quick[0] = op->destination_count > 0 ? op->destinations[0] : zero;
    for (unsigned i = 0; i < 3; i++)
        op->quick[i + 1] = i < op->source_count ? op->sources[i] : zero;
}

static void link_ops(Decoder *decoder, Op *ops)
{
    EmuProgram *program = decoder->program;
    uint32_t cost = 0;
    for (guint i = 0; i < decoder->drafts->len; i++) {
        const Draft *draft = draft_at(decoder, i);
        Op *op = &ops[i];
        op->run = op->handler ? op->handler->run[program->isa] : nullptr;
        op->site = program->sites->len;
        g_ptr_array_add(program->sites, op);
        op->target = draft->target == NO_LABEL ? nullptr : &ops[draft->target];
        op->next = draft->next == NO_LABEL ? nullptr : &ops[draft->next];
        const BranchTable *table = draft->table ? op->detail : nullptr;
        for (uint32_t j = 0; table && j < table->count; j++)
            table->targets[j] = &ops[draft->table[j]];

        bool may_be_global = op->space == PTX_GENERIC || op->space == PTX_GLOBAL;
        decoder->function->polls_global |= (op->flags & FORM_POLLS) && may_be_global;
        bool is_slow = (op->flags & FORM_ACCESSES_MEMORY) && !(op->flags & FORM_ON_STACK);
        op->cost = cost += is_slow || op->path == PATH_CONTROL ? MEMORY_STEPS : 1;
        if (draft_ends_block(draft))
            cost = 0;
    }
}

void allocate_function(Decoder *decoder)
{
    Function *function = decoder->function;
    fix_stack_accesses(decoder);
    find_lifetimes(decoder);
    for (guint i = 0; i < decoder->virtuals->len; i++) {
        Virtual *virtual = &g_array_index(decoder->virtuals, Virtual, i);
        if (virtual->is_lasting)
            virtual->slot = ++function->register_count;
    }
    function->lasting_registers = function->register_count;

    g_autoptr(GArray) narrow = g_array_new(false, false, sizeof(uint32_t));
    g_autoptr(GArray) wide = g_array_new(false, false, sizeof(uint32_t));
    Allocator allocator = {decoder, {narrow, wide}};
    Op *ops = ptx_allocate(decoder->module, decoder->drafts->len * sizeof *ops);
    for (guint i = 0; i < decoder->drafts->len; i++) {
        ops[i] = draft_at(decoder, i)->op;
        allocate_op(&allocator, &ops[i], i);
    }
    link_ops(decoder, ops);
    for (guint i = 0; i < decoder->drafts->len; i++) {
        const Op *loop = copy_loop_find(function, &ops[i]);
        if (loop)
            ops[loop - ops].path = PATH_COPY_LOOP;
    }
    function->ops = ops;
}
