/* The mutations. Each instruction that a kind can change is equally likely to be chosen. */
#include "tests/bench/mutate.h"

#include <string.h>

#include "reference/ptx/ptx.h"

const char *const mutation_kind_names[MUTATION_KIND_COUNT] = {"operand", "predicate", "width",
                                                              "sign", "barrier"};

enum {
    NEARBY_INSTRUCTIONS = 12
};

/* In an opcode that starts with `start`, `from` becomes `to`. */
static const struct {
    MutationKind kind;
    const char *start;
    const char *from;
    const char *to;
} respellings[] = {
    {MUTATION_PREDICATE, "setp", ".lt", ".le"},   {MUTATION_PREDICATE, "setp", ".le", ".lt"},
    {MUTATION_PREDICATE, "setp", ".gt", ".ge"},   {MUTATION_PREDICATE, "setp", ".ge", ".gt"},
    {MUTATION_PREDICATE, "setp", ".eq", ".ne"},   {MUTATION_PREDICATE, "setp", ".ne", ".eq"},
    {MUTATION_WIDTH, "ld.", ".u64", ".u32"},      {MUTATION_WIDTH, "st.", ".u64", ".u32"},
    {MUTATION_WIDTH, "ld.", ".u32", ".u16"},      {MUTATION_WIDTH, "st.", ".u32", ".u16"},
    {MUTATION_WIDTH, "ld.", ".b64", ".b32"},      {MUTATION_WIDTH, "st.", ".b64", ".b32"},
    {MUTATION_WIDTH, "ld.", ".b32", ".b16"},      {MUTATION_WIDTH, "st.", ".b32", ".b16"},
    {MUTATION_WIDTH, "ld.", ".f64", ".b32"},      {MUTATION_WIDTH, "st.", ".f64", ".b32"},
    {MUTATION_WIDTH, "ld.", ".f32", ".b16"},      {MUTATION_WIDTH, "st.", ".f32", ".b16"},
    {MUTATION_WIDTH, "cvt.", "64.s32", "64.s8"},  {MUTATION_WIDTH, "cvt.", "64.u32", "64.u8"},
    {MUTATION_WIDTH, "cvt.", "32.u64", "32.u8"},  {MUTATION_WIDTH, "m", ".lo.", ".hi."},
    {MUTATION_WIDTH, "m", ".hi.", ".lo."},        {MUTATION_SIGN, "add", "add", "sub"},
    {MUTATION_SIGN, "sub", "sub", "add"},         {MUTATION_SIGN, "neg", "neg", "abs"},
    {MUTATION_SIGN, "min", "min", "max"},         {MUTATION_SIGN, "max", "max", "min"},
    {MUTATION_SIGN, "shr", ".s", ".u"},           {MUTATION_SIGN, "shr", ".u", ".s"},
    {MUTATION_SIGN, "setp", ".s", ".u"},          {MUTATION_SIGN, "setp", ".u", ".s"},
    {MUTATION_SIGN, "cvt.s64", "s64.s", "u64.u"}, {MUTATION_SIGN, "cvt.u64", "u64.u", "s64.s"},
    {MUTATION_SIGN, "mul.wide", ".s", ".u"},      {MUTATION_SIGN, "mul.wide", ".u", ".s"},
    {MUTATION_SIGN, "mul.hi", ".s", ".u"},        {MUTATION_SIGN, "mul.hi", ".u", ".s"},
};

typedef struct {
    PtxModule *module;
    GPtrArray *body;
    guint index;
    Rng *rng;
} Target;

static PtxInstruction *instruction_at(const Target *target, guint index)
{
    PtxStatement *statement = target->body->pdata[index];
    return statement->kind == PTX_STATEMENT_INSTRUCTION ? &statement->instruction : nullptr;
}

static bool respell(const Target *target, PtxInstruction *instruction, MutationKind kind)
{
    for (size_t i = 0; i < G_N_ELEMENTS(respellings); i++) {
        if (respellings[i].kind != kind ||
            !g_str_has_prefix(instruction->opcode, respellings[i].start))
            continue;
        g_autoptr(GString) opcode = g_string_new(instruction->opcode);
        if (g_string_replace(opcode, respellings[i].from, respellings[i].to, 1)) {
            instruction->opcode = ptx_string(target->module, opcode->str, opcode->len);
            return true;
        }
    }
    return false;
}

/* Another register of the same kind, written shortly before, so that it holds a value. */
static bool swap_register(const Target *target, PtxOperand *operand)
{
    size_t prefix = strcspn(operand->name, "0123456789");
    guint back = 1 + (guint)rng_below(target->rng, NEARBY_INSTRUCTIONS);
    const PtxInstruction *other =
        back <= target->index ? instruction_at(target, target->index - back) : nullptr;
    if (!other || other->operand_count == 0 || other->operands[0].kind != PTX_OPERAND_NAME)
        return false;
    const char *name = other->operands[0].name;
    if (*name != '%' || strcspn(name, "0123456789") != prefix ||
        strncmp(name, operand->name, prefix) != 0 || strcmp(name, operand->name) == 0)
        return false;
    operand->name = name;
    return true;
}

static bool change_operand(const Target *target, PtxInstruction *instruction)
{
    if (instruction->operand_count < 2 || g_str_has_prefix(instruction->opcode, "call"))
        return false;
    uint64_t first = g_str_has_prefix(instruction->opcode, "st.") ? 0 : 1;
    PtxOperand *operand =
        &instruction->operands[first + rng_below(target->rng, instruction->operand_count - first)];
    if (operand->kind == PTX_OPERAND_VECTOR)
        operand = &operand->items[rng_below(target->rng, operand->count)];
    if (operand->kind == PTX_OPERAND_NAME)
        return swap_register(target, operand);
    if (operand->kind == PTX_OPERAND_ADDRESS)
        operand->items[0].bits += 16;
    else if (operand->kind == PTX_OPERAND_INTEGER)
        operand->bits += rng_below(target->rng, 2) ? 1 : UINT64_MAX;
    else if (operand->kind == PTX_OPERAND_F32 || operand->kind == PTX_OPERAND_F64)
        operand->bits ^= UINT64_C(1)
                         << rng_below(target->rng, operand->kind == PTX_OPERAND_F32 ? 32 : 64);
    else
        return false;
    return true;
}

static bool change(const Target *target, MutationKind kind)
{
    PtxInstruction *instruction = instruction_at(target, target->index);
    switch (kind) {
    case MUTATION_OPERAND:
        return change_operand(target, instruction);
    case MUTATION_PREDICATE:
        if (!instruction->guard)
            return respell(target, instruction, kind);
        ((PtxOperand *)instruction->guard)->negated ^= true;
        return true;
    case MUTATION_WIDTH:
    case MUTATION_SIGN:
        return respell(target, instruction, kind);
    case MUTATION_BARRIER:
        break;
    }
    if (!g_str_has_prefix(instruction->opcode, "bar.sync") &&
        !g_str_has_prefix(instruction->opcode, "barrier.sync"))
        return false;
    g_ptr_array_remove_index(target->body, target->index);
    return true;
}

static void describe(GString *description, const PtxStatement *statement)
{
    g_autoptr(GString) text = g_string_new(nullptr);
    ptx_print_statement(text, statement);
    g_string_append(description, g_strstrip(g_strdelimit(text->str, "\t", ' ')));
}

char *mutate_ptx(const char *ptx, MutationKind kind, Rng *rng, GString *description)
{
    g_autoptr(PtxModule) module = ptx_parse(ptx, strlen(ptx), "original.ptx", nullptr);
    g_autoptr(GArray) targets = g_array_new(FALSE, FALSE, sizeof(Target));
    for (guint i = 0; i < module->statements->len; i++) {
        const PtxStatement *top = module->statements->pdata[i];
        GPtrArray *body = top->kind == PTX_STATEMENT_FUNCTION ? top->function->body : nullptr;
        for (Target target = {module, body, 0, rng}; body && target.index < body->len;
             target.index++) {
            if (instruction_at(&target, target.index))
                g_array_append_val(targets, target);
        }
    }
    for (gsize start = description->len; targets->len > 0; g_string_truncate(description, start)) {
        guint pick = (guint)rng_below(rng, targets->len);
        Target target = g_array_index(targets, Target, pick);
        g_array_remove_index_fast(targets, pick);
        const PtxStatement *statement = target.body->pdata[target.index];
        g_string_append_printf(description, "line %u: ", statement->position.line);
        describe(description, statement);
        if (!change(&target, kind))
            continue;
        g_string_append(description, kind == MUTATION_BARRIER ? " dropped" : " -> ");
        if (kind != MUTATION_BARRIER)
            describe(description, statement);
        return ptx_print(module);
    }
    return nullptr;
}
