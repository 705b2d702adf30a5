/* Reading the rows of the instruction table: which opcodes a spelling allows, and its operands. */
#include "reference/emulator/form.h"

#include <stdlib.h>
#include <string.h>

const FormFamily form_families[] = {
    {"integer", integer_forms}, {"bit", bit_forms},           {"move", move_forms},
    {"video", video_forms},     {"memory", memory_forms},     {"atomic", atomic_forms},
    {"async", async_forms},     {"warp", warp_forms},         {"control", control_forms},
    {"float", float_forms},     {"convert", convert_forms},   {"matrix", matrix_forms},
    {"wgmma", warpgroup_forms}, {"mbarrier", mbarrier_forms}, {nullptr, nullptr},
};

enum {
    GROUP_LIMIT = 32,
    MNEMONIC_LIMIT_BYTES = 32,
};

typedef struct {
    const char *text;
    size_t length;
} Span;

/* Modifiers to choose from, each with its dot, and '|' between them. */
typedef struct {
    Span choices;
    bool is_optional;
} Group;

static size_t mnemonic_length(const char *text)
{
    return strcspn(text, ".{(");
}

static unsigned read_groups(const char *spelling, Group *groups)
{
    unsigned count = 0;
    for (const char *next = spelling + mnemonic_length(spelling); *next; count++) {
        g_assert(count < GROUP_LIMIT);
        bool is_bracketed = *next != '.';
        size_t length = strcspn(next + 1, is_bracketed ? "})" : ".{(");
        groups[count] = (Group){{next + is_bracketed, length + !is_bracketed}, *next == '{'};
        next += 1 + length + is_bracketed;
    }
    return count;
}

/* The length of the choice that `rest` starts with, or 0. A choice may be several modifiers. */
static size_t group_match(const Group *group, const char *rest)
{
    const char *end = group->choices.text + group->choices.length;
    for (const char *choice = group->choices.text; choice < end;) {
        const char *bar = memchr(choice, '|', (size_t)(end - choice));
        size_t length = (size_t)((bar ? bar : end) - choice);
        if (strncmp(choice, rest, length) == 0 && (rest[length] == '.' || !rest[length]))
            return length;
        choice += length + 1;
    }
    return 0;
}

static Span next_modifier(const char *rest)
{
    return (Span){rest + 1, strcspn(rest + 1, ".")};
}

static bool spelling_allows(const char *spelling, const char *opcode)
{
    size_t length = mnemonic_length(spelling);
    if (strncmp(spelling, opcode, length) != 0 || (opcode[length] != '.' && opcode[length]))
        return false;
    Group groups[GROUP_LIMIT];
    unsigned count = read_groups(spelling, groups), after_last_type = 0;
    bool used[GROUP_LIMIT] = {false};
    for (const char *rest = opcode + length; *rest; rest += length) {
        Span word = next_modifier(rest);
        bool is_type = ptx_type_find(word.text, word.length) != PTX_NO_TYPE;
        unsigned i = is_type ? after_last_type : 0;
        while (i < count && (used[i] || (length = group_match(&groups[i], rest)) == 0))
            i++;
        if (i >= count)
            return false;
        used[i] = true;
        if (is_type)
            after_last_type = i + 1;
    }
    for (unsigned i = 0; i < count; i++)
        if (!used[i] && !groups[i].is_optional)
            return false;
    return true;
}

static void read_modifiers(const char *opcode, FormMatch *match)
{
    unsigned types = 0;
    for (const char *rest = strchr(opcode, '.'); rest; rest = strchr(rest + 1, '.')) {
        Span word = next_modifier(rest);
        PtxType type = ptx_type_find(word.text, word.length);
        if (type != PTX_NO_TYPE && types < OP_MAX_TYPES)
            match->type[types++] = type;
        if (word.length == 2 && word.text[0] == 'v' && g_ascii_isdigit(word.text[1]))
            match->vector = (uint8_t)(word.text[1] - '0');
        size_t stem = strcspn(word.text, ".:");
        for (int space = PTX_PARAM; space <= PTX_GLOBAL && match->space == PTX_GENERIC; space++)
            if (strncmp(ptx_space_names[space], word.text, stem) == 0 &&
                !ptx_space_names[space][stem])
                match->space = (PtxSpace)space;
    }
}

static PtxType read_type(const char **next, const FormMatch *match)
{
    const char *name = *next;
    size_t length = strcspn(name, " |}?");
    *next += length;
    if (name[0] == 'D')
        return match->type[0] + 1;
    if (name[0] >= 'T' && name[0] <= 'W')
        return match->type[name[0] - 'T'];
    PtxType type = ptx_type_find(name, length);
    g_assert(type != PTX_NO_TYPE);
    return type;
}

static bool accept(const char **next, char c)
{
    bool found = **next == c;
    *next += found;
    return found;
}

static FormOperand read_operand(const char **next, const FormMatch *match)
{
    FormOperand operand = {.count = 1};
    operand.is_destination = accept(next, '=');
    operand.is_constant = accept(next, '#');
    operand.steers = accept(next, '*');
    if (accept(next, '[')) {
        accept(next, ']');
        operand.shape = SHAPE_ADDRESS;
        operand.type = PTX_U64;
    } else if (accept(next, '{')) {
        bool is_modified = **next == 'v';
        operand.count = is_modified ? match->vector : (uint8_t)strtoul(*next, nullptr, 10);
        operand.shape = is_modified && operand.count == 1 ? SHAPE_SCALAR : SHAPE_VECTOR;
        *next = strchr(*next, ':') + 1;
        operand.type = read_type(next, match);
        accept(next, '}');
    } else {
        operand.type = read_type(next, match);
    }
    if (accept(next, '|'))
        operand.paired = read_type(next, match);
    operand.is_optional = accept(next, '?');
    accept(next, ' ');
    return operand;
}

bool form_match(const Form *form, const char *opcode, FormMatch *match)
{
    if (!spelling_allows(form->spelling, opcode))
        return false;
    *match = (FormMatch){.form = form, .vector = 1};
    read_modifiers(opcode, match);
    for (const char *next = form->operands; *next; match->operand_count++) {
        g_assert(match->operand_count < FORM_MAX_OPERANDS);
        match->operands[match->operand_count] = read_operand(&next, match);
    }
    return true;
}

/* Mnemonic to a GPtrArray of its rows. */
static gpointer index_rows([[maybe_unused]] gpointer unused)
{
    GHashTable *index = g_hash_table_new(g_str_hash, g_str_equal);
    for (const FormFamily *family = form_families; family->name; family++) {
        for (const Form *form = family->forms; form->spelling; form++) {
            g_autofree char *mnemonic = g_strndup(form->spelling, mnemonic_length(form->spelling));
            GPtrArray *rows = g_hash_table_lookup(index, mnemonic);
            if (!rows)
                g_hash_table_insert(index, g_steal_pointer(&mnemonic), rows = g_ptr_array_new());
            g_ptr_array_add(rows, (gpointer)form);
        }
    }
    return index;
}

void form_find(const char *opcode, GArray *matches)
{
    static GOnce once = G_ONCE_INIT;
    GHashTable *index = g_once(&once, index_rows, nullptr);
    char mnemonic[MNEMONIC_LIMIT_BYTES] = "";
    memcpy(mnemonic, opcode, MIN(mnemonic_length(opcode), sizeof mnemonic - 1));
    const GPtrArray *rows = g_hash_table_lookup(index, mnemonic);
    for (guint i = 0; rows && i < rows->len; i++) {
        FormMatch match;
        if (form_match(rows->pdata[i], opcode, &match))
            g_array_append_val(matches, match);
    }
}

static void spell(const Group *groups, unsigned count, GString *prefix, GStrvBuilder *spellings)
{
    if (count == 0) {
        g_strv_builder_add(spellings, prefix->str);
        return;
    }
    if (groups->is_optional)
        spell(groups + 1, count - 1, prefix, spellings);
    size_t length = prefix->len;
    g_autofree char *text = g_strndup(groups->choices.text, groups->choices.length);
    g_auto(GStrv) choices = g_strsplit(text, "|", -1);
    for (char **choice = choices; *choice; choice++) {
        spell(groups + 1, count - 1, g_string_append(prefix, *choice), spellings);
        g_string_truncate(prefix, length);
    }
}

GStrv form_spellings(const Form *form)
{
    Group groups[GROUP_LIMIT];
    unsigned count = read_groups(form->spelling, groups);
    g_autoptr(GString) prefix =
        g_string_new_len(form->spelling, (gssize)mnemonic_length(form->spelling));
    g_autoptr(GStrvBuilder) spellings = g_strv_builder_new();
    spell(groups, count, prefix, spellings);
    return g_strv_builder_end(spellings);
}

bool op_has(const Op *op, const char *modifier)
{
    size_t length = strlen(modifier);
    for (const char *rest = strchr(op->opcode, '.'); rest; rest = strchr(rest + 1, '.'))
        if (strncmp(rest + 1, modifier, length) == 0 &&
            (rest[length + 1] == '.' || !rest[length + 1]))
            return true;
    return false;
}

int op_which(const Op *op, const char *const *modifiers)
{
    for (int i = 0; modifiers[i]; i++)
        if (op_has(op, modifiers[i]))
            return i;
    return -1;
}
