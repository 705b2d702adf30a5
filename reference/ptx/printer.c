/* Printing a module as PTX, one statement a line. */
#include <inttypes.h>

#include "reference/ptx/ptx.h"

/* `minus` is how to negate a name: video instructions use '-', and predicates '!'. */
static void print_operand(GString *text, const PtxOperand *operand, char minus);

static void print_operands(GString *text, const PtxOperand *items, uint32_t count,
                           const char *separator, char minus)
{
    for (uint32_t i = 0; i < count; i++) {
        if (i > 0)
            g_string_append(text, separator);
        print_operand(text, &items[i], minus);
    }
}

static void print_group(GString *text, const PtxOperand *group, const char *brackets, char minus)
{
    g_string_append_c(text, brackets[0]);
    print_operands(text, group->items, group->count, ", ", minus);
    g_string_append_c(text, brackets[1]);
}

static void print_name(GString *text, const PtxOperand *operand, char minus)
{
    if (operand->negated)
        g_string_append_c(text, minus);
    if (operand->is_generic)
        g_string_append_printf(text, "generic(%s)", operand->name);
    else
        g_string_append(text, operand->name);
    if (operand->bits)
        g_string_append_printf(text, "+%" PRId64, (int64_t)operand->bits);
}

static void print_operand(GString *text, const PtxOperand *operand, char minus)
{
    if (operand->mask)
        g_string_append_printf(text, "0x%" PRIX64 "(", operand->mask);
    switch (operand->kind) {
    case PTX_OPERAND_NAME:
        print_name(text, operand, minus);
        break;
    case PTX_OPERAND_INTEGER:
        g_string_append_printf(text, "%" PRId64, (int64_t)operand->bits);
        break;
    case PTX_OPERAND_F32:
        g_string_append_printf(text, "0f%08" PRIX64, operand->bits);
        break;
    case PTX_OPERAND_F64:
        g_string_append_printf(text, "0d%016" PRIX64, operand->bits);
        break;
    case PTX_OPERAND_ADDRESS:
        print_group(text, operand, "[]", minus);
        break;
    case PTX_OPERAND_VECTOR:
        print_group(text, operand, "{}", minus);
        break;
    case PTX_OPERAND_LIST:
        print_group(text, operand, "()", minus);
        break;
    case PTX_OPERAND_PAIR:
        print_operands(text, operand->items, operand->count, "|", minus);
        break;
    }
    if (operand->mask)
        g_string_append_c(text, ')');
}

static void print_instruction(GString *text, const char *opcode, const PtxInstruction *instruction)
{
    if (instruction->guard) {
        g_string_append_c(text, '@');
        print_operand(text, instruction->guard, '!');
        g_string_append_c(text, ' ');
    }
    g_string_append(text, opcode);
    if (instruction->operand_count > 0)
        g_string_append_c(text, ' ');
    print_operands(text, instruction->operands, instruction->operand_count, ", ",
                   g_str_has_prefix(opcode, "vmad") ? '-' : '!');
    g_string_append_c(text, ';');
}

static void print_initialiser(GString *text, const PtxVariable *variable)
{
    const PtxOperand *scalars = variable->initialiser;
    g_string_append(text, " = ");
    if (variable->is_array && variable->vector > 1) {
        for (uint32_t i = 0; i < scalars->count; i += variable->vector) {
            g_string_append(text, i == 0 ? "{{" : "}, {");
            print_operands(text, scalars->items + i, MIN(variable->vector, scalars->count - i),
                           ", ", '-');
        }
        g_string_append(text, "}}");
    } else if (variable->is_array || variable->vector > 1) {
        print_group(text, scalars, "{}", '-');
    } else {
        print_operands(text, scalars->items, scalars->count, ", ", '-');
    }
}

static void print_variable(GString *text, const PtxVariable *variable)
{
    if (variable->linkage)
        g_string_append_printf(text, ".%s ", variable->linkage);
    g_string_append_printf(text, ".%s", ptx_space_names[variable->space]);
    if (variable->alignment)
        g_string_append_printf(text, " .align %u", variable->alignment);
    if (variable->vector > 1)
        g_string_append_printf(text, " .v%u", variable->vector);
    g_string_append_printf(text, " .%s ", ptx_types[variable->type].name);
    if (variable->pointer)
        g_string_append_printf(text, "%s ", variable->pointer);
    g_string_append(text, variable->name);
    if (variable->range)
        g_string_append_printf(text, "<%u>", variable->range);
    if (variable->is_array && variable->count > 0)
        g_string_append_printf(text, "[%" PRIu64 "]", variable->count);
    else if (variable->is_array)
        g_string_append(text, "[]");
    if (variable->initialiser)
        print_initialiser(text, variable);
}

static void print_parameters(GString *text, const GPtrArray *parameters)
{
    g_string_append_c(text, '(');
    for (guint i = 0; i < parameters->len; i++) {
        if (i > 0)
            g_string_append(text, ", ");
        print_variable(text, parameters->pdata[i]);
    }
    g_string_append_c(text, ')');
}

static void print_body(GString *text, const GPtrArray *body)
{
    int depth = 1;
    g_string_append(text, "\n{\n");
    for (guint i = 0; i < body->len; i++) {
        const PtxStatement *statement = body->pdata[i];
        depth -= statement->kind == PTX_STATEMENT_CLOSE;
        for (int level = 0; level < depth && statement->kind != PTX_STATEMENT_LABEL; level++)
            g_string_append(text, "    ");
        depth += statement->kind == PTX_STATEMENT_OPEN;
        ptx_print_statement(text, statement);
        g_string_append_c(text, '\n');
    }
    g_string_append_c(text, '}');
}

static void print_function(GString *text, const PtxFunction *function)
{
    if (function->linkage)
        g_string_append_printf(text, ".%s ", function->linkage);
    g_string_append(text, function->is_entry ? ".entry " : ".func ");
    if (function->results->len > 0) {
        print_parameters(text, function->results);
        g_string_append_c(text, ' ');
    }
    g_string_append(text, function->name);
    print_parameters(text, function->parameters);
    if (function->tuning)
        g_string_append_printf(text, " %s", function->tuning);
    if (function->body)
        print_body(text, function->body);
    else
        g_string_append_c(text, ';');
}

void ptx_print_statement(GString *text, const PtxStatement *statement)
{
    if (statement->name)
        g_string_append_printf(text, "%s:%s", statement->name,
                               statement->kind == PTX_STATEMENT_LABEL ? "" : " ");
    switch (statement->kind) {
    case PTX_STATEMENT_INSTRUCTION:
        print_instruction(text, statement->instruction.opcode, &statement->instruction);
        break;
    case PTX_STATEMENT_LABEL:
        break;
    case PTX_STATEMENT_VARIABLE:
        print_variable(text, statement->variable);
        g_string_append_c(text, ';');
        break;
    case PTX_STATEMENT_FUNCTION:
        print_function(text, statement->function);
        break;
    case PTX_STATEMENT_OPEN:
        g_string_append_c(text, '{');
        break;
    case PTX_STATEMENT_CLOSE:
        g_string_append_c(text, '}');
        break;
    case PTX_STATEMENT_TARGETS:
        print_instruction(text, ".branchtargets", &statement->instruction);
        break;
    case PTX_STATEMENT_ALIAS:
        print_instruction(text, ".alias", &statement->instruction);
        break;
    case PTX_STATEMENT_DIRECTIVE:
        g_string_append(text, statement->text);
        break;
    }
}

char *ptx_print(const PtxModule *module)
{
    GString *text = g_string_new(nullptr);
    g_string_printf(text, ".version %u.%u\n.target %s\n.address_size %u\n", module->version / 10,
                    module->version % 10, module->target, module->address_bits);
    for (guint i = 0; i < module->statements->len; i++) {
        const PtxStatement *statement = module->statements->pdata[i];
        if (i == 0 || statement->kind == PTX_STATEMENT_FUNCTION)
            g_string_append_c(text, '\n');
        ptx_print_statement(text, statement);
        g_string_append_c(text, '\n');
    }
    return g_string_free(text, false);
}
