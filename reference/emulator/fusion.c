/* A mul with no rounding modifier may fuse with an add or sub that has none either (PTX ISA
 * 9.7.3.3), and ptxas folds a scaling by a power of two into the mul beside it. The product may get
 * there through copies, memory or a call, so only instructions that round by themselves stop it. */
#include "reference/emulator/fusion.h"

#include <string.h>

typedef enum {
    USE_OTHER, /* it may pass its operands on unchanged */
    USE_ROUNDED,
    USE_OPEN_SUM,
    USE_OPEN_PRODUCT,
} Use;

static Use use_of(const char *opcode)
{
    static const char *const rounded[] = {"fma.",   "mad.",  "div.", "rcp.",  "sqrt.",
                                          "rsqrt.", "sin.",  "cos.", "lg2.",  "ex2.",
                                          "tanh.",  "setp.", "set.", "testp."};
    bool is_product = g_str_has_prefix(opcode, "mul.");
    if (is_product || g_str_has_prefix(opcode, "add.") || g_str_has_prefix(opcode, "sub.")) {
        const char *type = strrchr(opcode, '.');
        if (!ptx_types[ptx_type_find(type + 1, strlen(type + 1))].is_float)
            return USE_OTHER;
        if (strstr(opcode, ".r"))
            return USE_ROUNDED;
        return is_product ? USE_OPEN_PRODUCT : USE_OPEN_SUM;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(rounded); i++) {
        if (g_str_has_prefix(opcode, rounded[i]))
            return USE_ROUNDED;
    }
    return USE_OTHER;
}

static const PtxInstruction *instruction_at(const GPtrArray *body, guint index)
{
    const PtxStatement *statement = body->pdata[index];
    bool has_operands =
        statement->kind == PTX_STATEMENT_INSTRUCTION && statement->instruction.operand_count > 0;
    return has_operands ? &statement->instruction : nullptr;
}

static bool has_open_sum(const PtxFunction *function)
{
    for (guint i = 0; i < function->body->len; i++) {
        const PtxInstruction *instruction = instruction_at(function->body, i);
        if (instruction && use_of(instruction->opcode) == USE_OPEN_SUM)
            return true;
    }
    return false;
}

static void add_names(GHashTable *names, const PtxOperand *operands, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++) {
        if (operands[i].kind == PTX_OPERAND_NAME)
            g_hash_table_add(names, (gpointer)operands[i].name);
        add_names(names, operands[i].items, operands[i].count);
    }
}

static void find_in(const PtxFunction *function, bool module_has_open_sum, GHashTable *found)
{
    g_autoptr(GHashTable) merged = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; module_has_open_sum && i < function->results->len; i++)
        g_hash_table_add(merged,
                         (gpointer)((const PtxVariable *)function->results->pdata[i])->name);
    for (guint i = 0; i < function->body->len; i++) {
        const PtxInstruction *instruction = instruction_at(function->body, i);
        Use use = instruction ? use_of(instruction->opcode) : USE_ROUNDED;
        if (use != USE_ROUNDED && (use != USE_OTHER || module_has_open_sum))
            add_names(merged, instruction->operands + 1, instruction->operand_count - 1);
    }
    for (guint i = 0; i < function->body->len; i++) {
        const PtxInstruction *instruction = instruction_at(function->body, i);
        if (instruction && use_of(instruction->opcode) == USE_OPEN_PRODUCT &&
            instruction->operands[0].kind == PTX_OPERAND_NAME &&
            g_hash_table_contains(merged, instruction->operands[0].name))
            g_hash_table_add(found, function->body->pdata[i]);
    }
}

GHashTable *fusion_find(const PtxModule *module)
{
    g_autoptr(GPtrArray) functions = g_ptr_array_new();
    bool module_has_open_sum = false;
    for (guint i = 0; i < module->statements->len; i++) {
        const PtxStatement *statement = module->statements->pdata[i];
        if (statement->kind == PTX_STATEMENT_FUNCTION && statement->function->body) {
            g_ptr_array_add(functions, statement->function);
            module_has_open_sum = module_has_open_sum || has_open_sum(statement->function);
        }
    }
    GHashTable *found = g_hash_table_new(nullptr, nullptr);
    for (guint i = 0; i < functions->len; i++)
        find_in(functions->pdata[i], module_has_open_sum, found);
    return found;
}
