/* Signatures from PTX. It has no pointer types, so each 64-bit parameter is followed through the
 * registers, in the order of the text, to the loads and stores that use it as an address.
 * Recent LLVMs load untyped bits, so the arithmetic on a register says whether it is a float. */
#include <string.h>

#include "harness/draft/draft.h"
#include "reference/ptx/ptx.h"

typedef struct {
    GHashTable *parameters; /* a parameter's name to its DraftArg */
    GHashTable *holders;    /* a register's name to the DraftArg that its value comes from */
    GHashTable *written;    /* a set of DraftArg */
    GHashTable *used;       /* a set of the DraftArg that instructions name */
    GHashTable *floats;     /* a register's name to its PtxType, if that is a float */
} Flow;

static ValueType value_type(PtxType type)
{
    const PtxTypeInfo *info = &ptx_types[type];
    unsigned width = info->bits <= 8 ? 0 : info->bits == 16 ? 1 : info->bits == 32 ? 2 : 3;
    if (info->is_float && info->bits >= 16)
        return info->bits == 16 ? VALUE_F16 : info->bits == 32 ? VALUE_F32 : VALUE_F64;
    return (info->is_signed ? VALUE_I8 : VALUE_U8) + width;
}

static void set_value(DraftArg *arg, PtxType type)
{
    arg->kind = DRAFT_VALUE;
    arg->type = value_type(type);
    arg->type_is_guess = ptx_types[type].name[0] == 'b' && ptx_types[type].bits > 8;
}

static void make_buffer(DraftArg *arg)
{
    if (arg->kind == DRAFT_VALUE && value_size(arg->type) == 8) {
        set_value(arg, PTX_B32);
        arg->kind = DRAFT_BUFFER;
        arg->role = ROLE_INOUT;
    }
}

/* A struct is only bytes, and is split into words of its alignment. */
static void describe_parameter(const PtxVariable *variable, DraftArg *arg)
{
    uint64_t size = ptx_variable_size(variable);
    unsigned word = MIN(ptx_variable_alignment(variable), 8);
    if (!variable->is_array) {
        set_value(arg, variable->type);
        if (variable->pointer)
            make_buffer(arg);
        return;
    }
    arg->comment = g_strdup_printf("%" G_GUINT64_FORMAT " bytes", size);
    if (size == 0 || size % word || size / word > DRAFT_ARG_LIMIT)
        return;
    arg->kind = DRAFT_STRUCT;
    for (uint64_t offset = 0; offset < size; offset += word) {
        g_autofree char *name = g_strdup_printf("at%" G_GUINT64_FORMAT, offset);
        set_value(draft_add_arg(arg->fields, name), (PtxType)(PTX_B8 + g_bit_nth_lsf(word, -1)));
    }
}

static DraftArg *origin(const Flow *flow, const PtxOperand *operand)
{
    const PtxOperand *base =
        operand->kind == PTX_OPERAND_ADDRESS && operand->count ? operand->items : operand;
    if (base->kind != PTX_OPERAND_NAME)
        return nullptr;
    DraftArg *arg = g_hash_table_lookup(flow->parameters, base->name);
    if (!arg || arg->kind != DRAFT_STRUCT)
        return arg ? arg : g_hash_table_lookup(flow->holders, base->name);
    uint64_t index = base->bits / value_size(((DraftArg *)arg->fields->pdata[0])->type);
    return index < arg->fields->len ? arg->fields->pdata[index] : nullptr;
}

/* The type that ends `opcode`, or that stands `skip` modifiers before its end. */
static PtxType opcode_type(const char *opcode, unsigned skip)
{
    g_auto(GStrv) parts = g_strsplit(opcode, ".", -1);
    guint count = g_strv_length(parts);
    const char *name = count > skip ? parts[count - 1 - skip] : "";
    return ptx_type_find(name, strlen(name));
}

/* `type`, unless it is untyped bits and `data` holds a float of its size. */
static PtxType refine(const Flow *flow, PtxType type, const PtxOperand *data)
{
    data = data->kind == PTX_OPERAND_VECTOR && data->count ? data->items : data;
    void *known = nullptr;
    if (ptx_types[type].name[0] != 'b' || data->kind != PTX_OPERAND_NAME ||
        !g_hash_table_lookup_extended(flow->floats, data->name, nullptr, &known))
        return type;
    PtxType refined = (PtxType)GPOINTER_TO_UINT(known);
    return ptx_types[refined].bits == ptx_types[type].bits ? refined : type;
}

static void note_floats(Flow *flow, const PtxInstruction *instruction)
{
    const char *opcode = instruction->opcode;
    bool copies = g_str_has_prefix(opcode, "mov.") || g_str_has_prefix(opcode, "selp.");
    for (uint32_t i = 0; i < instruction->operand_count; i++) {
        PtxType type = opcode_type(opcode, i == 0 && g_str_has_prefix(opcode, "cvt."));
        if (type == PTX_NO_TYPE || instruction->operands[i].kind != PTX_OPERAND_NAME)
            continue;
        for (uint32_t j = 0; copies && j < instruction->operand_count; j++)
            type = refine(flow, type, &instruction->operands[j]);
        if (ptx_types[type].is_float)
            g_hash_table_insert(flow->floats, (char *)instruction->operands[i].name,
                                GUINT_TO_POINTER(type));
    }
}

static void note_access(Flow *flow, const PtxInstruction *instruction, bool loads, bool stores)
{
    PtxType type = opcode_type(instruction->opcode, 0);
    DraftArg *arg = origin(flow, &instruction->operands[loads]);
    if (!arg || type == PTX_NO_TYPE)
        return;
    make_buffer(arg);
    if (arg->kind != DRAFT_BUFFER)
        return;
    if (stores)
        g_hash_table_add(flow->written, arg);
    if (arg->type_is_guess)
        set_value(arg, refine(flow, type, &instruction->operands[!loads]));
    arg->kind = DRAFT_BUFFER;
    arg->role = g_hash_table_contains(flow->written, arg) ? ROLE_INOUT : ROLE_IN;
}

static void follow(Flow *flow, const PtxInstruction *instruction)
{
    const char *opcode = instruction->opcode;
    const PtxOperand *operands = instruction->operands;
    bool loads = g_str_has_prefix(opcode, "ld."), atomic = g_str_has_prefix(opcode, "atom.");
    bool stores = g_str_has_prefix(opcode, "st.") || g_str_has_prefix(opcode, "red.");
    bool is_parameter = strstr(opcode, ".param") != nullptr;
    if (instruction->operand_count < 2)
        return;
    for (uint32_t i = 1; i < instruction->operand_count; i++)
        g_hash_table_add(flow->used, origin(flow, &operands[i]));
    if ((loads || stores || atomic) && !is_parameter)
        note_access(flow, instruction, loads || atomic, stores || atomic);
    if (operands[0].kind != PTX_OPERAND_NAME)
        return;
    DraftArg *from = nullptr;
    bool converts = g_str_has_prefix(opcode, "cvta.");
    if (converts || (loads && is_parameter) || g_str_has_prefix(opcode, "mov."))
        from = origin(flow, &operands[1]);
    if (g_str_has_prefix(opcode, "add.") || g_str_has_prefix(opcode, "mad.")) {
        from = opcode[0] == 'a' ? origin(flow, &operands[1]) : nullptr;
        if (!from || from->kind != DRAFT_BUFFER)
            from = origin(flow, &operands[instruction->operand_count - 1]) ?: from;
    }
    PtxType type = opcode_type(opcode, 0);
    if (from && is_parameter && from->kind == DRAFT_VALUE && from->type_is_guess &&
        type != PTX_NO_TYPE && ptx_types[type].bits == 8 * value_size(from->type))
        set_value(from, refine(flow, type, &operands[0]));
    if (from && converts)
        make_buffer(from);
    g_hash_table_insert(flow->holders, (char *)operands[0].name, from);
}

static void describe_kernel(const PtxFunction *entry, DraftKernel *kernel)
{
    g_autoptr(GHashTable) parameters = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) holders = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) written = g_hash_table_new(nullptr, nullptr);
    g_autoptr(GHashTable) used = g_hash_table_new(nullptr, nullptr);
    g_autoptr(GHashTable) floats = g_hash_table_new(g_str_hash, g_str_equal);
    Flow flow = {parameters, holders, written, used, floats};
    for (guint i = 0; i < MIN(entry->parameters->len, DRAFT_ARG_LIMIT); i++) {
        const PtxVariable *variable = entry->parameters->pdata[i];
        DraftArg *arg = draft_add_arg(kernel->args,
                                      strstr(variable->name, "_param_") ? nullptr : variable->name);
        describe_parameter(variable, arg);
        g_hash_table_insert(parameters, (char *)variable->name, arg);
    }
    for (guint i = 0; i < entry->body->len; i++) {
        const PtxStatement *statement = entry->body->pdata[i];
        if (statement->kind == PTX_STATEMENT_INSTRUCTION)
            note_floats(&flow, &statement->instruction);
    }
    for (guint i = 0; i < entry->body->len; i++) {
        const PtxStatement *statement = entry->body->pdata[i];
        if (statement->kind != PTX_STATEMENT_INSTRUCTION)
            continue;
        const PtxInstruction *instruction = &statement->instruction;
        follow(&flow, instruction);
        kernel->has_rows |= instruction->operand_count == 2 &&
                            g_strcmp0(instruction->operands[1].name, "%tid.y") == 0;
    }
    for (guint i = 0; i < kernel->args->len; i++) {
        DraftArg *arg = kernel->args->pdata[i];
        if (arg->kind == DRAFT_BUFFER && !g_hash_table_contains(used, arg)) {
            arg->kind = DRAFT_NULL;
            arg->type_is_guess = false;
        }
    }
    memcpy(kernel->block, entry->required_threads, sizeof kernel->block);
    if (!kernel->block[0] && entry->max_threads[0] < 256)
        memcpy(kernel->block, entry->max_threads, sizeof kernel->block);
}

bool draft_read_ptx(const Source *source, const char *wanted, GPtrArray *kernels, GError **error)
{
    size_t size;
    const char *text = g_bytes_get_data(source->text, &size);
    g_autoptr(PtxModule) module = ptx_parse(text, size, source->path, error);
    if (!module)
        return false;
    g_autoptr(GPtrArray) entries = ptx_entries(module);
    for (guint i = 0; i < entries->len; i++) {
        const PtxFunction *entry = entries->pdata[i];
        DraftKernel *kernel = draft_add_kernel(kernels, entry->name);
        if (draft_is_wanted(kernels, wanted)) {
            describe_kernel(entry, kernel);
            kernel->has_dynamic_shared = strstr(text, ".extern .shared") != nullptr;
        }
    }
    return true;
}
