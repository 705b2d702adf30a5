/* Names in nested scopes, and the virtual registers and constants that operands become. */
#include <string.h>

#include "reference/emulator/decoder.h"

enum {
    SHORT_NAME_BYTES = 128,
    NUMBER_DIGITS = 9,
    PART_BITS = 4,
    SERIAL_SHIFT = 32 + PART_BITS,
};

static GHashTable *table_of(const Decoder *decoder, const PtxVariable *declaration)
{
    return declaration && declaration->range ? decoder->ranges : decoder->names;
}

Binding *scope_bind(Decoder *decoder, const char *name, BindingKind kind,
                    const PtxVariable *declaration, PtxPosition position)
{
    GHashTable *table = table_of(decoder, declaration);
    Binding *binding = g_new(Binding, 1);
    *binding = (Binding){.kind = kind,
                         .depth = decoder->depth,
                         .serial = ++decoder->serial,
                         .name = name,
                         .declaration = declaration,
                         .shadowed = g_hash_table_lookup(table, name)};
    if (binding->shadowed && binding->shadowed->depth == decoder->depth && strcmp(name, "_") != 0)
        decoder_fail(decoder, position, "expected a new name, found '%s' again", name);
    g_hash_table_insert(table, (gpointer)name, binding);
    g_ptr_array_add(decoder->bound, binding);
    return binding;
}

const Binding *scope_find(const Decoder *decoder, const char *name)
{
    return g_hash_table_lookup(decoder->names, name);
}

void scope_leave(Decoder *decoder)
{
    GPtrArray *bound = decoder->bound;
    for (Binding *binding;
         bound->len > 0 && (binding = bound->pdata[bound->len - 1])->depth == decoder->depth;) {
        GHashTable *table = table_of(decoder, binding->declaration);
        if (binding->shadowed)
            g_hash_table_insert(table, (gpointer)binding->name, binding->shadowed);
        else
            g_hash_table_remove(table, binding->name);
        g_ptr_array_remove_index(bound, bound->len - 1);
    }
    decoder->depth--;
}

/* The innermost binding of the first `length` bytes of `name`, which may be one of a range. */
static const Binding *find_register(const Decoder *decoder, const char *name, size_t length,
                                    uint32_t *number)
{
    char short_stem[SHORT_NAME_BYTES];
    g_autofree char *long_stem = length < sizeof short_stem ? nullptr : g_malloc(length + 1);
    char *stem = memcpy(long_stem ? long_stem : short_stem, name, length);
    stem[length] = '\0';
    const Binding *found = scope_find(decoder, stem);
    *number = 0;
    uint32_t value = 0, scale = 1;
    for (size_t digits = 1; digits <= MIN(NUMBER_DIGITS, length); digits++, scale *= 10) {
        char *digit = &stem[length - digits];
        if (!g_ascii_isdigit(*digit))
            break;
        value += scale * (uint32_t)(*digit - '0');
        *digit = '\0';
        const Binding *range = g_hash_table_lookup(decoder->ranges, stem);
        while (range && value >= range->declaration->range)
            range = range->shadowed;
        if (range && (!found || range->depth > found->depth)) {
            found = range;
            *number = value;
        }
    }
    return found && found->kind == BINDING_REGISTER ? found : nullptr;
}

unsigned scope_vector_length(const Decoder *decoder, const char *name)
{
    uint32_t number;
    const Binding *binding = find_register(decoder, name, strlen(name), &number);
    return binding && binding->declaration->vector > 1 ? binding->declaration->vector : 0;
}

bool scope_register(Decoder *decoder, const char *name, unsigned part, Named *named)
{
    static const char elements[] = "xyzwrgba";
    size_t length = strcspn(name, ".");
    uint32_t number;
    const Binding *binding = find_register(decoder, name, length, &number);
    if (!binding)
        return false;
    const PtxVariable *declaration = binding->declaration;
    if (name[length] && declaration->vector > 1) {
        const char *element = strchr(elements, name[length + 1]);
        part = element && !name[length + 2] ? (unsigned)(element - elements) % 4 : UINT_MAX;
    } else if (name[length] && decoder->statement->instruction.opcode[0] != 'v') {
        /* Only video instructions select part of a scalar; their `prepare` reads which. */
        return false;
    }
    if (part >= (declaration->type == PTX_B128 ? 2 : declaration->vector))
        return false;

    PtxType type = declaration->type == PTX_B128 ? PTX_B64 : declaration->type;
    uint64_t key = (uint64_t)binding->serial << SERIAL_SHIFT | (uint64_t)number << PART_BITS | part;
    /* The table hashes only the low half, which this odd multiplier fills from both. */
    key = (key ^ key >> SERIAL_SHIFT << 20) * 0x9e3779b97f4a7c15u;
    gpointer known = g_hash_table_lookup(decoder->registers, GSIZE_TO_POINTER(key));
    named->bits = ptx_types[type].bits;
    if (known) {
        named->slot = slot_as((Slot){.offset = GPOINTER_TO_UINT(known) - 1}, type);
    } else {
        named->slot = slot_temporary(decoder, type);
        g_hash_table_insert(decoder->registers, GSIZE_TO_POINTER(key),
                            GUINT_TO_POINTER(named->slot.offset + 1));
    }
    return true;
}

Slot slot_as(Slot slot, PtxType type)
{
    slot.type = (uint8_t)type;
    slot.bits = ptx_types[type].bits;
    return slot;
}

Slot slot_temporary(Decoder *decoder, PtxType type)
{
    Virtual virtual = {.is_wide = ptx_types[type].bits > 32};
    g_array_append_val(decoder->virtuals, virtual);
    return slot_as((Slot){.offset = decoder->virtuals->len - 1, .bank = BANK_FRAME}, type);
}

Slot slot_constant(Decoder *decoder, PtxType type, uint64_t bits)
{
    bool is_wide = ptx_types[type].bits > 32 || bits == 0;
    /* A bijection, because doubles differ only in the half that the table does not hash. */
    gpointer key = GSIZE_TO_POINTER(bits ^ (bits >> 32) * 0x9e3779b9u % UINT32_MAX);
    uint32_t index = GPOINTER_TO_UINT(g_hash_table_lookup(decoder->constants[is_wide], key));
    if (!index && decoder->constant_values->len == CONSTANT_LIMIT) {
        decoder->lack = "the module has more than 524288 different constants";
        index = 1;
    } else if (!index) {
        g_array_append_val(decoder->constant_values, ((Datum){.bits = bits, .marks = is_wide}));
        index = decoder->constant_values->len;
        g_hash_table_insert(decoder->constants[is_wide], key, GUINT_TO_POINTER(index));
    }
    Slot slot = {.offset = (index - 1) * (uint32_t)sizeof(Register), .bank = BANK_CONSTANT};
    return slot_as(slot, type);
}
