/* A module's storage, the type table, and look-ups. */
#include "reference/ptx/ptx.h"

#include <string.h>

const PtxTypeInfo ptx_types[PTX_TYPE_COUNT] = {
    [PTX_NO_TYPE] = {.name = ""},
    [PTX_PRED] = {.name = "pred", .bits = 1},
    [PTX_B8] = {.name = "b8", .bits = 8},
    [PTX_B16] = {.name = "b16", .bits = 16},
    [PTX_B32] = {.name = "b32", .bits = 32},
    [PTX_B64] = {.name = "b64", .bits = 64},
    [PTX_B128] = {.name = "b128", .bits = 128},
    [PTX_U8] = {.name = "u8", .bits = 8},
    [PTX_U16] = {.name = "u16", .bits = 16},
    [PTX_U32] = {.name = "u32", .bits = 32},
    [PTX_U64] = {.name = "u64", .bits = 64},
    [PTX_S8] = {.name = "s8", .bits = 8, .is_signed = true},
    [PTX_S16] = {.name = "s16", .bits = 16, .is_signed = true},
    [PTX_S32] = {.name = "s32", .bits = 32, .is_signed = true},
    [PTX_S64] = {.name = "s64", .bits = 64, .is_signed = true},
    [PTX_U16X2] = {.name = "u16x2", .bits = 32},
    [PTX_S16X2] = {.name = "s16x2", .bits = 32, .is_signed = true},
    [PTX_F16] = {.name = "f16", .bits = 16, .is_float = true},
    [PTX_F16X2] = {.name = "f16x2", .bits = 32, .is_float = true},
    [PTX_BF16] = {.name = "bf16", .bits = 16, .is_float = true},
    [PTX_BF16X2] = {.name = "bf16x2", .bits = 32, .is_float = true},
    [PTX_TF32] = {.name = "tf32", .bits = 32, .is_float = true},
    [PTX_F32] = {.name = "f32", .bits = 32, .is_float = true},
    [PTX_F64] = {.name = "f64", .bits = 64, .is_float = true},
    [PTX_E4M3] = {.name = "e4m3", .bits = 8, .is_float = true},
    [PTX_E5M2] = {.name = "e5m2", .bits = 8, .is_float = true},
    [PTX_E4M3X2] = {.name = "e4m3x2", .bits = 16, .is_float = true},
    [PTX_E5M2X2] = {.name = "e5m2x2", .bits = 16, .is_float = true},
    [PTX_B1] = {.name = "b1", .bits = 1},
    [PTX_U2] = {.name = "u2", .bits = 2},
    [PTX_S2] = {.name = "s2", .bits = 2, .is_signed = true},
    [PTX_U4] = {.name = "u4", .bits = 4},
    [PTX_S4] = {.name = "s4", .bits = 4, .is_signed = true},
    [PTX_TEXREF] = {.name = "texref", .bits = 64},
    [PTX_SAMPLERREF] = {.name = "samplerref", .bits = 64},
    [PTX_SURFREF] = {.name = "surfref", .bits = 64},
};

const char *const ptx_space_names[PTX_SPACE_COUNT + 1] = {
    [PTX_GENERIC] = "generic", [PTX_REG] = "reg",       [PTX_PARAM] = "param",
    [PTX_LOCAL] = "local",     [PTX_SHARED] = "shared", [PTX_CONST] = "const",
    [PTX_GLOBAL] = "global",   [PTX_TEX] = "tex",
};

enum {
    CHUNK_BYTES = 16 << 10
};

struct PtxArena {
    GPtrArray *chunks;
    GPtrArray *lists;
    char *free;
    size_t free_bytes;
};

PtxType ptx_type_find(const char *name, size_t length)
{
    for (int type = PTX_PRED; length > 0 && type < PTX_TYPE_COUNT; type++) {
        const char *known = ptx_types[type].name;
        if (known[0] == name[0] && strncmp(known, name, length) == 0 && !known[length])
            return (PtxType)type;
    }
    return PTX_NO_TYPE;
}

static uint32_t element_size(const PtxVariable *variable)
{
    return (ptx_types[variable->type].bits + 7u) / 8 * variable->vector;
}

uint64_t ptx_variable_size(const PtxVariable *variable)
{
    return variable->count * element_size(variable);
}

uint32_t ptx_variable_alignment(const PtxVariable *variable)
{
    return variable->alignment ? variable->alignment : element_size(variable);
}

PtxModule *ptx_module_new(const char *file_name)
{
    PtxModule *module = g_new0(PtxModule, 1);
    module->arena = g_new0(PtxArena, 1);
    module->arena->chunks = g_ptr_array_new_with_free_func(g_free);
    module->arena->lists = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    module->file_name = ptx_string(module, file_name, strlen(file_name));
    module->address_bits = 32;
    module->statements = ptx_list(module);
    module->files = g_hash_table_new(nullptr, nullptr);
    return module;
}

void ptx_module_free(PtxModule *module)
{
    if (!module)
        return;
    g_hash_table_unref(module->files);
    g_ptr_array_unref(module->arena->lists);
    g_ptr_array_unref(module->arena->chunks);
    g_free(module->arena);
    g_free(module);
}

void *ptx_allocate(PtxModule *module, size_t size_bytes)
{
    PtxArena *arena = module->arena;
    size_bytes = (MAX(size_bytes, 1) + 7) & ~(size_t)7;
    if (size_bytes > arena->free_bytes) {
        arena->free_bytes = MAX(size_bytes, CHUNK_BYTES);
        arena->free = g_malloc0(arena->free_bytes);
        g_ptr_array_add(arena->chunks, arena->free);
    }
    void *memory = arena->free;
    arena->free += size_bytes;
    arena->free_bytes -= size_bytes;
    return memory;
}

const char *ptx_string(PtxModule *module, const char *text, size_t length)
{
    return memcpy(ptx_allocate(module, length + 1), text, length);
}

GPtrArray *ptx_list(PtxModule *module)
{
    GPtrArray *list = g_ptr_array_new();
    g_ptr_array_add(module->arena->lists, list);
    return list;
}

GPtrArray *ptx_entries(const PtxModule *module)
{
    GPtrArray *entries = g_ptr_array_new();
    for (guint i = 0; i < module->statements->len; i++) {
        const PtxStatement *statement = module->statements->pdata[i];
        if (statement->kind == PTX_STATEMENT_FUNCTION && statement->function->is_entry &&
            statement->function->body)
            g_ptr_array_add(entries, statement->function);
    }
    return entries;
}

PtxFunction *ptx_find_function(const PtxModule *module, const char *name)
{
    PtxFunction *found = nullptr;
    for (guint i = 0; i < module->statements->len && !(found && found->body); i++) {
        const PtxStatement *statement = module->statements->pdata[i];
        if (statement->kind == PTX_STATEMENT_FUNCTION &&
            strcmp(statement->function->name, name) == 0)
            found = statement->function;
    }
    return found;
}

const char *ptx_source_file(const PtxModule *module, const PtxSource *source)
{
    return g_hash_table_lookup(module->files, GUINT_TO_POINTER(source->file));
}
