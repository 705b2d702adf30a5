/* Decoding a module: its variables, functions and constants. */
#include <string.h>

#include "reference/emulator/decoder.h"
#include "reference/emulator/fusion.h"
#include "reference/emulator/observer.h"
#include "support/error.h"

void decoder_fail(Decoder *decoder, PtxPosition position, const char *format, ...)
{
    if (decoder->error)
        return;
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    error_set(&decoder->error, DK_ERROR_INPUT, "%s:%u:%u: %s", decoder->module->file_name,
              position.line, position.column, message);
}

const char *decoder_text(Decoder *decoder, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return ptx_string(decoder->module, text, strlen(text));
}

const char *const emu_isa_names[] = {"baseline", "avx2", "avx512", nullptr};

/* DIFFKERN_EMULATOR_ISA can only lower it. */
static Isa choose_isa(void)
{
    Isa best = ISA_BASELINE;
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
        __builtin_cpu_supports("bmi2"))
        best = ISA_AVX2;
    if (best == ISA_AVX2 && __builtin_cpu_supports("avx512vl") &&
        __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512cd"))
        best = ISA_AVX512;
    int wanted = names_find(emu_isa_names, g_getenv("DIFFKERN_EMULATOR_ISA"));
    return wanted >= 0 && wanted < (int)best ? (Isa)wanted : best;
}

unsigned emu_isa_count(void)
{
    return choose_isa() + 1;
}

void emu_program_use_isa(EmuProgram *program, unsigned isa)
{
    g_assert(isa < emu_isa_count());
    program->isa = (Isa)isa;
    for (guint i = 0; i < program->sites->len; i++) {
        Op *op = program->sites->pdata[i];
        op->run = op->handler ? op->handler->run[isa] : nullptr;
    }
}

static const char *variable_lack(const PtxVariable *declaration, uint32_t index)
{
    if (declaration->type >= PTX_TEXREF || declaration->space == PTX_TEX)
        return "is a texture or a surface";
    if (g_strcmp0(declaration->linkage, "extern") == 0 && declaration->space != PTX_SHARED)
        return "is defined in another module";
    if (declaration->space == PTX_GLOBAL)
        return nullptr;
    if (index >= CELL_LIMIT)
        return "is past the limit of 4095 variables in its state space";
    if (ptx_variable_size(declaration) > CELL_LIMIT_BYTES)
        return "is larger than the limit of 512 KiB for its state space";
    return nullptr;
}

Variable *program_add_variable(Decoder *decoder, const PtxVariable *declaration)
{
    PtxSpace space = declaration->space == PTX_TEX ? PTX_GLOBAL : declaration->space;
    GPtrArray *variables = decoder->program->variables[space];
    if (space == PTX_SHARED && declaration->count == 0 && variables->len > DYNAMIC_SHARED_CELL)
        return variables->pdata[DYNAMIC_SHARED_CELL];
    Variable *variable = ptx_allocate(decoder->module, sizeof *variable);
    variable->declaration = declaration;
    variable->index = variables->len;
    variable->address =
        space == PTX_GLOBAL ? region_address(variable->index) : cell_address(variable->index);
    variable->lack = variable_lack(declaration, variable->index);
    g_ptr_array_add(variables, variable);
    return variable;
}

uint64_t function_address(const Function *function)
{
    return ((uint64_t)SLOT_CODE << SLOT_SHIFT) + (uint64_t)function->index * FUNCTION_SPACING;
}

const Function *program_function_at(const EmuProgram *program, uint64_t address)
{
    uint64_t offset = address - ((uint64_t)SLOT_CODE << SLOT_SHIFT);
    if (offset % FUNCTION_SPACING || offset / FUNCTION_SPACING >= program->functions->len)
        return nullptr;
    return program->functions->pdata[offset / FUNCTION_SPACING];
}

static uint64_t initial_address(Decoder *decoder, const PtxOperand *operand)
{
    const Binding *binding = scope_find(decoder, operand->name);
    if (binding && binding->kind == BINDING_FUNCTION) {
        return function_address(binding->function);
    }
    if (!binding || binding->kind != BINDING_VARIABLE) {
        operand_expected(decoder, operand, "a constant, a variable or a function");
        return 0;
    }
    uint64_t window = operand->is_generic ? space_window(binding->declaration->space) : 0;
    return window + binding->variable->address + operand->bits;
}

void program_initialise(Decoder *decoder, Variable *variable)
{
    const PtxVariable *declaration = variable->declaration;
    const PtxOperand *scalars = declaration->initialiser;
    if (!scalars || declaration->space == PTX_SHARED)
        return;
    size_t size = (ptx_types[declaration->type].bits + 7u) / 8;
    variable->image_bytes = scalars->count * size;
    variable->image = ptx_allocate(decoder->module, variable->image_bytes);
    for (uint32_t i = 0; i < scalars->count; i++) {
        const PtxOperand *scalar = &scalars->items[i];
        uint64_t bits = scalar->kind == PTX_OPERAND_NAME ? initial_address(decoder, scalar)
                        : scalar->mask                   ? scalar->bits
                                                         : constant_bits(scalar, declaration->type);
        if (scalar->mask)
            bits = (bits & scalar->mask) >> __builtin_ctzll(scalar->mask);
        memcpy(variable->image + i * size, &bits, MIN(size, sizeof bits));
    }
}

static void declare_function(Decoder *decoder, const PtxFunction *source)
{
    EmuProgram *program = decoder->program;
    Function *function = g_hash_table_lookup(program->function_names, source->name);
    if (function && function->source->body && source->body)
        decoder_fail(decoder, source->position, "expected one definition of '%s', found a second",
                     source->name);
    if (!function) {
        function = ptx_allocate(decoder->module, sizeof *function);
        *function = (Function){.name = source->name,
                               .source = source,
                               .index = program->functions->len,
                               .callees = ptx_list(decoder->module),
                               .shared = ptx_list(decoder->module)};
        g_ptr_array_add(program->functions, function);
        g_hash_table_insert(program->function_names, (gpointer)source->name, function);
        scope_bind(decoder, source->name, BINDING_FUNCTION, nullptr, source->position)->function =
            function;
    }
    if (source->body)
        function->source = source;
}

static void declare_variable(Decoder *decoder, const PtxVariable *declaration)
{
    if (declaration->space < PTX_SHARED) {
        decoder_fail(decoder, declaration->position,
                     "expected .global, .const or .shared outside a function, found .%s",
                     ptx_space_names[declaration->space]);
        return;
    }
    Binding *binding = g_hash_table_lookup(decoder->names, declaration->name);
    bool was_extern = binding && binding->kind == BINDING_VARIABLE &&
                      g_strcmp0(binding->declaration->linkage, "extern") == 0;
    if (binding && g_strcmp0(declaration->linkage, "extern") == 0)
        return;
    if (!was_extern)
        binding = scope_bind(decoder, declaration->name, BINDING_VARIABLE, declaration,
                             declaration->position);
    binding->declaration = declaration;
    binding->variable = program_add_variable(decoder, declaration);
}

static void declare_alias(Decoder *decoder, const PtxStatement *statement)
{
    const PtxInstruction *alias = &statement->instruction;
    Binding *bindings[2] = {nullptr, nullptr};
    for (uint32_t i = 0; i < 2 && alias->operand_count == 2; i++)
        if (alias->operands[i].kind == PTX_OPERAND_NAME)
            bindings[i] = g_hash_table_lookup(decoder->names, alias->operands[i].name);
    if (bindings[0] && bindings[1] && bindings[0]->kind == BINDING_FUNCTION &&
        bindings[1]->kind == BINDING_FUNCTION)
        bindings[0]->function = bindings[1]->function;
    else
        decoder_fail(decoder, statement->position, "expected two declared functions after .alias");
}

static void decode_module(Decoder *decoder)
{
    static const PtxVariable dynamic_shared = {
        .name = "dynamic shared memory", .space = PTX_SHARED, .type = PTX_B8, .vector = 1};
    static const PtxVariable reserved_shared = {.name = "reserved shared memory",
                                                .space = PTX_SHARED,
                                                .type = PTX_B8,
                                                .vector = 1,
                                                .count = RESERVED_SHARED_BYTES};
    EmuProgram *program = decoder->program;
    slot_constant(decoder, PTX_B64, 0);
    program_add_variable(decoder, &dynamic_shared);
    program_add_variable(decoder, &reserved_shared);

    GPtrArray *statements = decoder->module->statements;
    for (guint i = 0; i < statements->len; i++) {
        const PtxStatement *statement = statements->pdata[i];
        if (statement->kind == PTX_STATEMENT_FUNCTION)
            declare_function(decoder, statement->function);
        else if (statement->kind == PTX_STATEMENT_VARIABLE)
            declare_variable(decoder, statement->variable);
        else if (statement->kind == PTX_STATEMENT_ALIAS)
            declare_alias(decoder, statement);
    }
    for (int space = PTX_CONST; space <= PTX_GLOBAL; space++)
        for (guint i = 0; i < program->variables[space]->len; i++)
            program_initialise(decoder, program->variables[space]->pdata[i]);
    for (guint i = 0; i < program->functions->len && !decoder->error; i++) {
        Function *function = program->functions->pdata[i];
        if (function->source->body)
            decode_function(decoder, function);
    }
}

static Register *make_constants(const GArray *values)
{
    Register *constants = g_aligned_alloc(values->len, sizeof *constants, alignof(Register));
    for (guint i = 0; i < values->len; i++) {
        Datum value = g_array_index(values, Datum, i);
        memset(&constants[i], 0, offsetof(Register, suspect_bits));
        for (uint32_t lane = 0; lane < WARP_LANES; lane++) {
            if (value.marks)
                constants[i].u64[lane] = value.bits;
            else
                constants[i].u32[lane] = (uint32_t)value.bits;
        }
    }
    return constants;
}

static void decoder_init(Decoder *decoder, EmuProgram *program)
{
    *decoder = (Decoder){
        .program = program,
        .module = program->module,
        .names = g_hash_table_new(g_str_hash, g_str_equal),
        .ranges = g_hash_table_new(g_str_hash, g_str_equal),
        .bound = g_ptr_array_new_with_free_func(g_free),
        .matches =
            g_hash_table_new_full(g_str_hash, g_str_equal, nullptr, (GDestroyNotify)g_array_unref),
        .constants = {g_hash_table_new(nullptr, nullptr), g_hash_table_new(nullptr, nullptr)},
        .constant_values = g_array_new(false, false, sizeof(Datum)),
        .drafts = g_array_new(false, false, sizeof(Draft)),
        .pending = g_array_new(false, false, sizeof(Draft)),
        .virtuals = g_array_new(false, false, sizeof(Virtual)),
        .labels = g_array_new(false, false, sizeof(uint32_t)),
        .registers = g_hash_table_new(nullptr, nullptr),
        .fusable = fusion_find(program->module),
    };
}

static void decoder_clear(Decoder *decoder)
{
    GHashTable *tables[] = {decoder->names,        decoder->ranges,       decoder->matches,
                            decoder->constants[0], decoder->constants[1], decoder->registers,
                            decoder->fusable};
    GArray *arrays[] = {decoder->constant_values, decoder->drafts, decoder->pending,
                        decoder->virtuals, decoder->labels};
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
        g_hash_table_unref(tables[i]);
    for (size_t i = 0; i < G_N_ELEMENTS(arrays); i++)
        g_array_unref(arrays[i]);
    g_ptr_array_unref(decoder->bound);
    g_clear_error(&decoder->error);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Decoder, decoder_clear)

EmuProgram *emu_program_new(const char *text, size_t size_bytes, const char *file_name,
                            GError **error)
{
    PtxModule *module = ptx_parse(text, size_bytes, file_name, error);
    if (!module)
        return nullptr;
    g_autoptr(EmuProgram) program = g_new0(EmuProgram, 1);
    program->module = module;
    program->isa = choose_isa();
    program->functions = ptx_list(module);
    program->sites = ptx_list(module);
    program->function_names = g_hash_table_new(g_str_hash, g_str_equal);
    for (int space = PTX_SHARED; space <= PTX_GLOBAL; space++)
        program->variables[space] = ptx_list(module);

    g_auto(Decoder) decoder;
    decoder_init(&decoder, program);
    decode_module(&decoder);
    if (decoder.error) {
        g_propagate_error(error, g_steal_pointer(&decoder.error));
        return nullptr;
    }
    program->constants = make_constants(decoder.constant_values);
    return g_steal_pointer(&program);
}

void emu_program_free(EmuProgram *program)
{
    if (!program)
        return;
    g_aligned_free(program->constants);
    g_hash_table_unref(program->function_names);
    ptx_module_free(program->module);
    g_free(program);
}

GPtrArray *program_reachable(const EmuProgram *program, const Function *entry)
{
    GPtrArray *reached = g_ptr_array_new();
    g_autofree bool *seen = g_new0(bool, program->functions->len);
    bool added_indirect = false;
    g_ptr_array_add(reached, (gpointer)entry);
    seen[entry->index] = true;
    for (guint i = 0; i < reached->len; i++) {
        const Function *function = reached->pdata[i];
        /* An address may have been stored by any kernel, so any function may be its target. */
        bool all = function->calls_indirectly && !added_indirect;
        const GPtrArray *callees = all ? program->functions : function->callees;
        added_indirect |= all;
        for (guint j = 0; j < callees->len; j++) {
            Function *callee = callees->pdata[j];
            if (!seen[callee->index] && !callee->source->is_entry)
                g_ptr_array_add(reached, callee);
            seen[callee->index] = true;
        }
    }
    return reached;
}

uint32_t emu_program_site_count(const EmuProgram *program)
{
    return program->sites->len;
}
