/* From lines back to a candidate. */
#include <inttypes.h>
#include <string.h>

#include "harness/reduce/ptx_code.h"

typedef struct {
    const PtxCode *code;
    ReduceCandidate *candidate;
    PtxModule *module;
    GHashTable *used;  /* the names that what is written refers to */
    uint32_t *numbers; /* by register: its number among those of its type, from 1 */
    uint32_t counts[PTX_TYPE_COUNT];
    GByteArray *ports[2][VALUE_TYPE_COUNT]; /* inputs, then outputs */
    uint64_t threads;
    uint8_t fill;
} Writer;

static const char *const port_prefixes[2] = {INPUT_PORT, OUTPUT_PORT};

static void add_text(const Writer *writer, GPtrArray *list, PtxStatementKind kind, const char *text)
{
    PtxStatement *statement = ptx_allocate(writer->module, sizeof *statement);
    statement->kind = kind;
    if (kind == PTX_STATEMENT_LABEL)
        statement->name = text;
    else
        statement->text = ptx_string(writer->module, text, strlen(text));
    g_ptr_array_add(list, statement);
}

G_GNUC_PRINTF(3, 4)
static void add_line(const Writer *writer, GPtrArray *list, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    add_text(writer, list, PTX_STATEMENT_DIRECTIVE, text);
}

static void append_stem(GString *text, PtxType type)
{
    static const char *const usual[PTX_TYPE_COUNT] = {[PTX_PRED] = "p", [PTX_B16] = "rs",
                                                      [PTX_B32] = "r",  [PTX_B64] = "rd",
                                                      [PTX_F32] = "f",  [PTX_F64] = "fd"};
    g_string_append_c(text, '%');
    g_string_append(text, usual[type] ?: ptx_types[type].name);
    g_string_append(text, usual[type] ? "" : "_");
}

static void append_register(Writer *writer, GString *text, uint32_t number, GPtrArray *declarations)
{
    const Register *known = ptx_code_register(writer->code, number);
    if (known->vector > 1) {
        if (!writer->numbers[number]++)
            add_line(writer, declarations, ".reg .v%u .%s %%v%u;", known->vector,
                     ptx_types[known->type].name, number);
        g_string_append_printf(text, "%%v%u", number);
        return;
    }
    if (!writer->numbers[number])
        writer->numbers[number] = ++writer->counts[known->type];
    append_stem(text, known->type);
    g_string_append_printf(text, "%u", writer->numbers[number]);
}

/* Gives the line its column, and returns its text. */
static char *place_in_port(Writer *writer, const Line *line)
{
    bool is_output = line->kind == LINE_OUTPUT;
    GByteArray **port = &writer->ports[is_output][line->type];
    *port = *port ?: g_byte_array_new();
    guint offset = (*port)->len, size = (guint)(writer->threads * value_size(line->type));
    g_byte_array_set_size(*port, offset + size);
    if (is_output)
        memset((*port)->data + offset, writer->fill, size);
    else
        memcpy((*port)->data + offset, line->column, size);
    g_autofree char *address =
        g_strdup_printf(offset ? "[%s%s+%u]" : "[%s%s]", port_prefixes[is_output],
                        value_type_names[line->type], offset);
    return g_strdup_printf("%s.b%zu %s, %s;", is_output ? "st" : "ld", 8 * value_size(line->type),
                           is_output ? address : REGISTER_MARK,
                           is_output ? REGISTER_MARK : address);
}

static void write_line(Writer *writer, const Line *line, GPtrArray *declarations, GPtrArray *body)
{
    if (line->kind == LINE_LABEL || line->kind == LINE_OPEN || line->kind == LINE_CLOSE) {
        add_text(writer, body,
                 line->kind == LINE_LABEL  ? PTX_STATEMENT_LABEL
                 : line->kind == LINE_OPEN ? PTX_STATEMENT_OPEN
                                           : PTX_STATEMENT_CLOSE,
                 line->name ?: "");
        return;
    }
    bool is_port = line->kind == LINE_INPUT || line->kind == LINE_OUTPUT;
    g_autofree char *access = is_port ? place_in_port(writer, line) : nullptr;
    g_autoptr(GString) text = g_string_sized_new(64);
    const uint32_t *next = line->registers;
    for (const char *at = access ?: line->text; *at; at++) {
        if (*at == *REGISTER_MARK)
            append_register(writer, text, *next++, declarations);
        else
            g_string_append_c(text, *at);
    }
    add_text(writer, body, PTX_STATEMENT_DIRECTIVE, text->str);
}

/* Leaves the thread's linear index in THREAD_REGISTER. */
static void write_thread_index(const Writer *writer, GPtrArray *declarations, GPtrArray *prologue)
{
    const Step *step = candidate_step(writer->candidate, 0);
    add_line(writer, declarations, ".reg .b32 %s;", THREAD_REGISTER);
    add_line(writer, prologue, "mov.u32 %s, %%tid.x;", THREAD_REGISTER);
    uint64_t stride = step->block[0];
    for (int axis = 1; axis < 6; axis++) {
        uint32_t extent = axis < 3 ? step->block[axis] : step->grid[axis - 3];
        if (extent == 1)
            continue;
        add_line(writer, declarations, ".reg .b32 %s%d;", THREAD_REGISTER, axis);
        add_line(writer, prologue, "mov.u32 %s%d, %%%s.%c;", THREAD_REGISTER, axis,
                 axis < 3 ? "tid" : "ctaid", "xyz"[axis % 3]);
        add_line(writer, prologue, "mad.lo.u32 %s, %s%d, %" PRIu64 ", %s;", THREAD_REGISTER,
                 THREAD_REGISTER, axis, stride, THREAD_REGISTER);
        stride *= extent;
    }
}

static void add_port_argument(const Writer *writer, PtxFunction *entry, const char *name,
                              ValueType type, bool is_output, GBytes *content)
{
    Trial *trial = writer->candidate->trial;
    uint32_t buffer =
        workload_add_buffer(trial->workload, name, type, is_output ? ROLE_OUT : ROLE_IN, content);
    if (is_output)
        g_array_append_vals(trial->outputs, &(Expected){.buffer = buffer}, 1);
    step_add_buffer_arg(candidate_step(writer->candidate, 0), name, buffer);
    PtxVariable *parameter = ptx_allocate(writer->module, sizeof *parameter);
    *parameter = (PtxVariable){.name = ptx_string(writer->module, name, strlen(name)),
                               .space = PTX_PARAM,
                               .type = PTX_U64,
                               .vector = 1,
                               .count = 1};
    g_ptr_array_add(entry->parameters, parameter);
}

static void write_ports(Writer *writer, PtxFunction *entry, GPtrArray *prologue)
{
    for (int is_output = 0; is_output < 2; is_output++) {
        for (ValueType type = 0; (int)type < VALUE_TYPE_COUNT; type++) {
            GByteArray *content = g_steal_pointer(&writer->ports[is_output][type]);
            if (!content)
                continue;
            if (writer->code->is_indexed && !prologue->len)
                write_thread_index(writer, entry->body, prologue);
            g_autofree char *port =
                g_strconcat(port_prefixes[is_output], value_type_names[type], nullptr);
            add_port_argument(writer, entry, port + 1, type, is_output,
                              g_byte_array_free_to_bytes(content));
            add_line(writer, entry->body, ".reg .b64 %s;", port);
            add_line(writer, prologue, "ld.param.u64 %s, [%s];", port, port + 1);
            if (writer->code->is_indexed)
                add_line(writer, prologue, "mad.wide.u32 %s, %s, %zu, %s;", port, THREAD_REGISTER,
                         value_size(type), port);
        }
    }
}

static GPtrArray *used_parameters(const Writer *writer, const PtxFunction *function)
{
    GPtrArray *kept = ptx_list(writer->module);
    const GPtrArray *steps = writer->candidate->trial->workload->steps;
    for (guint i = 0; i < function->parameters->len; i++) {
        PtxVariable *parameter = function->parameters->pdata[i];
        if (!function->is_entry || g_hash_table_contains(writer->used, parameter->name)) {
            g_ptr_array_add(kept, parameter);
            continue;
        }
        for (guint s = 0; s < steps->len; s++) {
            const Step *step = steps->pdata[s];
            if (g_str_equal(step->entry, function->name) && kept->len < step->args->len)
                g_ptr_array_remove_index(step->args, kept->len);
        }
    }
    return kept;
}

static PtxFunction *write_function(Writer *writer, const PtxFunction *original)
{
    const PtxCode *code = writer->code;
    PtxFunction *function = ptx_allocate(writer->module, sizeof *function);
    *function = *original;
    function->parameters = used_parameters(writer, original);
    function->tuning = code->drops_tuning && original->is_entry ? nullptr : original->tuning;
    function->body = ptx_list(writer->module);
    GPtrArray *prologue = ptx_list(writer->module), *body = ptx_list(writer->module);
    memset(writer->counts, 0, sizeof writer->counts);
    for (guint i = 0; i < code->lines->len; i++) {
        const Line *line = ptx_code_line(code, i);
        if (line->function == original && line->kind != LINE_GONE)
            write_line(writer, line, function->body, body);
    }
    for (PtxType type = 0; (int)type < PTX_TYPE_COUNT; type++) {
        if (!writer->counts[type])
            continue;
        g_autoptr(GString) stem = g_string_new("");
        append_stem(stem, type);
        add_line(writer, function->body, ".reg .%s %s<%u>;", ptx_types[type].name, stem->str,
                 writer->counts[type] + 1);
    }
    write_ports(writer, function, prologue);
    g_ptr_array_extend(function->body, prologue, nullptr, nullptr);
    g_ptr_array_extend(function->body, body, nullptr, nullptr);
    return function;
}

static const char *declared_name(const PtxStatement *statement)
{
    return statement->kind == PTX_STATEMENT_FUNCTION   ? statement->function->name
           : statement->kind == PTX_STATEMENT_VARIABLE ? statement->variable->name
                                                       : nullptr;
}

static void use_operands(GHashTable *used, const PtxOperand *operands, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++) {
        if (operands[i].name)
            g_hash_table_add(used, (char *)operands[i].name);
        use_operands(used, operands[i].items, operands[i].count);
    }
}

static void find_used_names(const PtxCode *code, GHashTable *used)
{
    for (guint i = 0; i < code->base->trial->workload->steps->len; i++)
        g_hash_table_add(used, candidate_step(code->base, i)->entry);
    for (guint before = 0; before < g_hash_table_size(used);) {
        before = g_hash_table_size(used);
        for (guint i = 0; i < code->lines->len; i++) {
            const Line *line = ptx_code_line(code, i);
            for (const char **symbol = line->symbols;
                 *symbol && line->kind != LINE_GONE &&
                 g_hash_table_contains(used, line->function->name);
                 symbol++)
                g_hash_table_add(used, (char *)*symbol);
        }
        for (guint i = 0; i < code->module->statements->len; i++) {
            const PtxStatement *statement = code->module->statements->pdata[i];
            if (statement->kind == PTX_STATEMENT_ALIAS)
                use_operands(used, statement->instruction.operands,
                             statement->instruction.operand_count);
            if (statement->kind == PTX_STATEMENT_VARIABLE && statement->variable->initialiser &&
                g_hash_table_contains(used, statement->variable->name))
                use_operands(used, statement->variable->initialiser, 1);
        }
    }
}

ReduceCandidate *ptx_code_write(const PtxCode *code, uint8_t fill)
{
    g_autoptr(PtxModule) module = ptx_module_new("");
    g_autoptr(GHashTable) used = g_hash_table_new(g_str_hash, g_str_equal);
    g_autofree uint32_t *numbers = g_new0(uint32_t, code->registers->len);
    Writer writer = {code,        candidate_derive(code->base, nullptr),
                     module,      used,
                     numbers,     .threads = code->is_one_thread ? 1 : code->threads,
                     .fill = fill};
    Step *step = candidate_step(writer.candidate, 0);
    for (int axis = 0; code->is_one_thread && axis < 3; axis++)
        step->grid[axis] = step->block[axis] = 1;
    module->version = code->module->version;
    module->target = code->module->target;
    module->address_bits = code->module->address_bits;
    find_used_names(code, used);
    for (guint i = 0; i < code->module->statements->len; i++) {
        const PtxStatement *original = code->module->statements->pdata[i];
        if (declared_name(original) && !g_hash_table_contains(used, declared_name(original)))
            continue;
        PtxStatement *statement = ptx_allocate(module, sizeof *statement);
        *statement = *original;
        if (original->kind == PTX_STATEMENT_FUNCTION && original->function->body)
            statement->function = write_function(&writer, original->function);
        g_ptr_array_add(module->statements, statement);
    }
    candidate_set_text(writer.candidate, ptx_print(module));
    return writer.candidate;
}

guint ptx_code_output_buffer(const ReduceCandidate *written, ValueType type)
{
    guint index = written->trial->workload->buffers->len - 1;
    while (candidate_buffer(written, index)->type != type)
        index--;
    return index;
}
