/* From a candidate's PTX to lines. */
#include <stdlib.h>
#include <string.h>

#include "harness/reduce/ptx_code.h"

typedef struct {
    const PtxVariable *variable;
    guint depth;
} Declared;

typedef struct {
    PtxCode *code;
    GArray *declared;    /* Declared, innermost last */
    GHashTable *numbers; /* a declaration's address and a name, to the register's number */
    GPtrArray *names;    /* by register number */
    guint depth;
    /* Of the line being read. */
    GArray *registers;
    GPtrArray *symbols;
    bool has_selector;
} Reader;

bool opcode_is(const char *opcode, const char *names)
{
    size_t length = strcspn(opcode, ".");
    for (const char *name = names; *name; name += *name == ' ') {
        size_t name_length = strcspn(name, " ");
        if (name_length == length && memcmp(name, opcode, length) == 0)
            return true;
        name += name_length;
    }
    return false;
}

static bool declares(const PtxVariable *variable, const char *name, size_t length)
{
    size_t stem = strlen(variable->name);
    if (stem > length || memcmp(variable->name, name, stem) != 0)
        return false;
    if (!variable->range || stem == length)
        return !variable->range && stem == length;
    char *end;
    return strtoul(name + stem, &end, 10) < variable->range && end == name + length;
}

/* The register's number, or CARRY_REGISTER if the name is no register's. */
static uint32_t resolve(Reader *reader, const char *name, size_t length)
{
    for (guint i = reader->declared->len; i-- > 0;) {
        const PtxVariable *variable = g_array_index(reader->declared, Declared, i).variable;
        if (!declares(variable, name, length))
            continue;
        g_autofree char *key =
            g_strdup_printf("%p %.*s", (const void *)variable, (int)length, name);
        uint32_t number = GPOINTER_TO_UINT(g_hash_table_lookup(reader->numbers, key));
        if (number)
            return number;
        number = reader->code->registers->len;
        g_array_append_vals(reader->code->registers,
                            &(Register){.type = variable->type, .vector = variable->vector}, 1);
        g_ptr_array_add(reader->names, (char *)name);
        g_hash_table_insert(reader->numbers, g_steal_pointer(&key), GUINT_TO_POINTER(number));
        return number;
    }
    return CARRY_REGISTER;
}

/* Puts a mark in the place of each register's name. */
static void read_operand(Reader *reader, PtxOperand *operand)
{
    for (uint32_t i = 0; i < operand->count; i++)
        read_operand(reader, &operand->items[i]);
    if (operand->kind != PTX_OPERAND_NAME)
        return;
    size_t length = strcspn(operand->name, ".");
    uint32_t number = resolve(reader, operand->name, length);
    if (number == CARRY_REGISTER) {
        g_ptr_array_add(reader->symbols, (char *)operand->name);
        return;
    }
    g_array_append_val(reader->registers, number);
    reader->has_selector |= operand->name[length] != '\0';
    g_autofree char *marked = g_strconcat(REGISTER_MARK, operand->name + length, nullptr);
    operand->name = ptx_string(reader->code->module, marked, strlen(marked));
}

static bool has_destination(const PtxInstruction *instruction)
{
    const char *opcode = instruction->opcode;
    if (!instruction->operand_count || instruction->operands->kind == PTX_OPERAND_ADDRESS)
        return false;
    if (opcode_is(opcode, "call"))
        return instruction->operands->kind == PTX_OPERAND_LIST;
    if (opcode_is(opcode, "bar barrier"))
        return strstr(opcode, ".red");
    return !opcode_is(opcode, "bra brx nanosleep stackrestore wgmma");
}

static void read_instruction(Reader *reader, PtxInstruction *instruction, Line *line)
{
    line->opcode = instruction->opcode;
    line->is_guarded = instruction->guard != nullptr;
    if (instruction->guard)
        read_operand(reader, (PtxOperand *)instruction->guard);
    line->first_written = line->end_written = reader->registers->len;
    for (uint32_t i = 0; i < instruction->operand_count; i++) {
        read_operand(reader, &instruction->operands[i]);
        if (i == 0 && has_destination(instruction)) {
            line->end_written = reader->registers->len;
            line->writes_part = reader->has_selector;
        }
    }
    line->has_effect = line->first_written == line->end_written ||
                       opcode_is(line->opcode, "atom call bar barrier mbarrier alloca");
}

static const Buffer *find_buffer(const ReduceCandidate *candidate, const char *name)
{
    for (guint i = 0; i < candidate->trial->workload->buffers->len; i++) {
        if (g_str_equal(candidate_buffer(candidate, i)->name, name))
            return candidate_buffer(candidate, i);
    }
    return nullptr;
}

static bool is_port(const char *name)
{
    return g_str_has_prefix(name, INPUT_PORT) || g_str_has_prefix(name, OUTPUT_PORT);
}

static bool is_scaffolding(const char *name)
{
    return is_port(name) || g_str_has_prefix(name, THREAD_REGISTER);
}

/* Turns a line that ptx_code_write made back into what it was made from. */
static void recognise_port(const Reader *reader, const PtxInstruction *instruction, Line *line)
{
    PtxCode *code = reader->code;
    if (line->function != code->entry || !line->register_count || line->is_guarded)
        return;
    const char *first = reader->names->pdata[line->registers[0]];
    if (line->end_written && is_scaffolding(first)) {
        line->kind = LINE_GONE;
        code->is_indexed |= !is_port(first);
        return;
    }
    bool loads = opcode_is(line->opcode, "ld");
    if (line->register_count != 2 || !opcode_is(line->opcode, "ld st"))
        return;
    const char *port = reader->names->pdata[line->registers[loads]];
    const Buffer *buffer = is_port(port) ? find_buffer(code->base, port + 1) : nullptr;
    if (!buffer || !instruction->operands[loads].count)
        return;
    size_t size, offset = instruction->operands[loads].items->bits;
    const char *bytes = g_bytes_get_data(buffer->initial, &size);
    if (offset > size || code->threads * value_size(buffer->type) > size - offset)
        return;
    line->kind = loads ? LINE_INPUT : LINE_OUTPUT;
    line->type = buffer->type;
    line->column = bytes + offset;
    line->registers += !loads;
    line->register_count = 1;
    line->opcode = "";
}

static void *keep(const Reader *reader, const void *data, size_t size, size_t padding)
{
    void *kept = ptx_allocate(reader->code->module, size + padding);
    return size ? memcpy(kept, data, size) : kept;
}

static LineKind track_scope(Reader *reader, const PtxStatement *statement)
{
    GArray *declared = reader->declared;
    if (statement->kind == PTX_STATEMENT_OPEN) {
        reader->depth++;
        return LINE_OPEN;
    }
    if (statement->kind == PTX_STATEMENT_CLOSE) {
        while (declared->len &&
               g_array_index(declared, Declared, declared->len - 1).depth == reader->depth)
            g_array_set_size(declared, declared->len - 1);
        reader->depth--;
        return LINE_CLOSE;
    }
    if (statement->kind == PTX_STATEMENT_VARIABLE && statement->variable->space == PTX_REG) {
        g_array_append_vals(declared, &(Declared){statement->variable, reader->depth}, 1);
        return LINE_GONE;
    }
    if (statement->kind == PTX_STATEMENT_LABEL)
        return LINE_LABEL;
    return statement->name || statement->kind == PTX_STATEMENT_VARIABLE ? LINE_DECLARATION
                                                                        : LINE_INSTRUCTION;
}

static void read_statement(Reader *reader, const PtxFunction *function, PtxStatement *statement)
{
    Line line = {.kind = track_scope(reader, statement),
                 .function = function,
                 .opcode = "",
                 .name = statement->kind == PTX_STATEMENT_VARIABLE ? statement->variable->name
                                                                   : statement->name,
                 .has_effect = true};
    g_array_set_size(reader->registers, 0);
    g_ptr_array_set_size(reader->symbols, 0);
    reader->has_selector = false;
    if (statement->kind == PTX_STATEMENT_INSTRUCTION)
        read_instruction(reader, &statement->instruction, &line);
    for (uint32_t i = 0;
         statement->kind == PTX_STATEMENT_TARGETS && i < statement->instruction.operand_count; i++)
        read_operand(reader, &statement->instruction.operands[i]);
    g_autoptr(GString) text = g_string_new("");
    ptx_print_statement(text, statement);
    line.text = keep(reader, text->str, text->len, 1);
    line.register_count = reader->registers->len;
    line.registers =
        keep(reader, reader->registers->data, line.register_count * sizeof(uint32_t), 1);
    line.symbols =
        keep(reader, reader->symbols->pdata, reader->symbols->len * sizeof(char *), sizeof(char *));
    recognise_port(reader, &statement->instruction, &line);
    if (line.kind != LINE_GONE)
        g_array_append_val(reader->code->lines, line);
}

static bool is_wide(const PtxCode *code, uint32_t number)
{
    return ptx_types[ptx_code_register(code, number)->type].bits == 64;
}

static bool moves_addresses(const Line *line)
{
    return opcode_is(line->opcode, "mov cvta cvt add sub mad selp and or mapa");
}

/* Marks what may flow into the base of an address, which the text shows as "[" and a mark. */
static bool mark_bases(const PtxCode *code, const Line *line, bool *is_base)
{
    bool changed = false;
    bool feeds = moves_addresses(line) && line->first_written < line->end_written &&
                 is_base[line->registers[line->first_written]];
    const char *mark = line->text;
    for (uint32_t i = 0; line->kind == LINE_INSTRUCTION && i < line->register_count; i++, mark++) {
        uint32_t number = line->registers[i];
        mark = strchr(mark, *REGISTER_MARK);
        bool is = (feeds || (mark > line->text && mark[-1] == '[')) && is_wide(code, number);
        changed |= is && !is_base[number];
        is_base[number] |= is;
    }
    return changed;
}

static bool mark_addresses(const PtxCode *code, const Line *line, const bool *is_base)
{
    if (line->first_written == line->end_written)
        return false;
    bool changed = false, carries = opcode_is(line->opcode, "alloca stacksave");
    bool moves = moves_addresses(line), loads = opcode_is(line->opcode, "ld ldu");
    for (uint32_t i = line->end_written; moves && i < line->register_count; i++)
        carries |= ptx_code_register(code, line->registers[i])->is_address;
    for (const char **symbol = line->symbols; moves && *symbol; symbol++)
        carries |= !strchr("%_", **symbol) || (**symbol == '_' && (*symbol)[1]);
    for (uint32_t i = line->first_written; i < line->end_written; i++) {
        uint32_t number = line->registers[i];
        Register *written = ptx_code_register(code, number);
        bool is_pointer =
            loads && is_wide(code, number) && (is_base[number] || strstr(line->opcode, ".param"));
        changed |= (carries || is_pointer) && !written->is_address;
        written->is_address |= carries || is_pointer;
    }
    return changed;
}

static void study_registers(PtxCode *code)
{
    g_autofree bool *is_base = g_new0(bool, code->registers->len);
    for (bool changed = true; changed;) {
        changed = false;
        for (guint i = code->lines->len; i-- > 0;)
            changed |= mark_bases(code, ptx_code_line(code, i), is_base);
        for (guint i = 0; i < code->lines->len; i++)
            changed |= mark_addresses(code, ptx_code_line(code, i), is_base);
    }
    for (guint i = 0; i < code->lines->len; i++) {
        const Line *line = ptx_code_line(code, i);
        for (uint32_t r = line->first_written; r < line->end_written; r++)
            ptx_code_register(code, line->registers[r])->definitions++;
    }
}

static void read_functions(PtxCode *code)
{
    g_autoptr(GArray) declared = g_array_new(FALSE, FALSE, sizeof(Declared));
    g_autoptr(GArray) registers = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    g_autoptr(GHashTable) numbers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr);
    g_autoptr(GPtrArray) names = g_ptr_array_new(), symbols = g_ptr_array_new();
    Reader reader = {code, declared, numbers, names, .registers = registers, .symbols = symbols};
    g_array_set_size(code->registers, CARRY_REGISTER + 1);
    g_ptr_array_add(names, nullptr);
    for (guint i = 0; i < code->module->statements->len; i++) {
        const PtxStatement *statement = code->module->statements->pdata[i];
        const GPtrArray *body =
            statement->kind == PTX_STATEMENT_FUNCTION ? statement->function->body : nullptr;
        g_array_set_size(declared, 0);
        for (guint s = 0; body && s < body->len; s++)
            read_statement(&reader, statement->function, body->pdata[s]);
    }
}

static PtxModule *parse(GBytes *text)
{
    return ptx_parse(g_bytes_get_data(text, nullptr) ?: "", g_bytes_get_size(text), "kernel.ptx",
                     nullptr);
}

PtxCode *ptx_code_read(const ReduceCandidate *candidate)
{
    PtxModule *module = parse(candidate->source->text);
    if (!module)
        return nullptr;
    const Step *step = candidate_step(candidate, 0);
    PtxCode *code = g_new(PtxCode, 1);
    *code = (PtxCode){
        .base = candidate_ref(candidate),
        .module = module,
        .storage = module,
        .lines = g_array_new(FALSE, FALSE, sizeof(Line)),
        .registers = g_array_new(FALSE, TRUE, sizeof(Register)),
        .threads = step_thread_count(step),
        .is_indexed = step_thread_count(step) > 1,
    };
    if (candidate->trial->workload->steps->len == 1 && code->threads <= PORT_THREAD_LIMIT &&
        module->address_bits == 64)
        code->entry = ptx_find_function(module, step->entry);
    read_functions(code);
    study_registers(code);
    return code;
}

PtxCode *ptx_code_copy(const PtxCode *code)
{
    PtxCode *copy = g_memdup2(code, sizeof *code);
    copy->base = candidate_ref(code->base);
    copy->storage = ptx_module_new("");
    copy->lines = g_array_copy(code->lines);
    copy->registers = g_array_copy(code->registers);
    return copy;
}

void ptx_code_free(PtxCode *code)
{
    candidate_unref(code->base);
    ptx_module_free(code->storage);
    g_array_unref(code->lines);
    g_array_unref(code->registers);
    g_free(code);
}

/* Each kind of instruction may give way to those before it. */
typedef enum {
    WEIGHT_SCAFFOLDING = 0,
    WEIGHT_PORT = 1,
    WEIGHT_ACCESS = 5,
    WEIGHT_CONSTANT = 6,
    WEIGHT_COPY = 7,
    WEIGHT_OPERATION = 8,
} Weight;

static Weight weigh(const PtxInstruction *instruction)
{
    for (uint32_t i = 0; i < instruction->operand_count; i++) {
        const PtxOperand *operand = &instruction->operands[i];
        if (operand->name && is_scaffolding(operand->name))
            return WEIGHT_SCAFFOLDING;
        if (operand->kind == PTX_OPERAND_ADDRESS && is_port(operand->items->name ?: ""))
            return WEIGHT_PORT;
    }
    if (opcode_is(instruction->opcode, "ld st cvta ret"))
        return WEIGHT_ACCESS;
    if (!opcode_is(instruction->opcode, "mov") || instruction->operand_count < 2)
        return WEIGHT_OPERATION;
    return instruction->operands[1].name ? WEIGHT_COPY : WEIGHT_CONSTANT;
}

uint64_t ptx_code_weigh(GBytes *text, unsigned *instructions, GPtrArray *operations)
{
    g_autoptr(PtxModule) module = parse(text);
    uint64_t total = module ? 0 : UINT64_MAX;
    *instructions = 0;
    for (guint i = 0; module && i < module->statements->len; i++) {
        const PtxStatement *outer = module->statements->pdata[i];
        const GPtrArray *body =
            outer->kind == PTX_STATEMENT_FUNCTION ? outer->function->body : nullptr;
        for (guint s = 0; body && s < body->len; s++) {
            const PtxStatement *statement = body->pdata[s];
            if (statement->kind != PTX_STATEMENT_INSTRUCTION)
                continue;
            Weight weight = weigh(&statement->instruction);
            total += weight;
            ++*instructions;
            if (operations && weight > WEIGHT_ACCESS)
                g_ptr_array_add(operations, g_strdup(statement->instruction.opcode));
        }
    }
    return total;
}
