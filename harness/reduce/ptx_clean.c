/* Removing what an edit has left without a use. */
#include <string.h>

#include "harness/reduce/ptx_code.h"

typedef struct {
    PtxCode *code;
    size_t words;       /* in a set of registers */
    uint64_t *live;     /* at the current line */
    GHashTable *labels; /* a name to the set that is live there; labels of one name share it */
    bool *needed;       /* by line */
    bool grew;
} Liveness;

static bool never_returns(const Line *line)
{
    return !line->is_guarded && opcode_is(line->opcode, "bra brx ret exit trap");
}

static bool is_live(const Liveness *liveness, uint32_t number)
{
    return liveness->live[number / 64] >> number % 64 & 1;
}

static void set_live(Liveness *liveness, uint32_t number, bool live)
{
    liveness->live[number / 64] &= ~(UINT64_C(1) << number % 64);
    liveness->live[number / 64] |= (uint64_t)live << number % 64;
}

static uint64_t *live_at(Liveness *liveness, const char *label)
{
    uint64_t *set = g_hash_table_lookup(liveness->labels, label);
    if (!set)
        g_hash_table_insert(liveness->labels, (char *)label,
                            set = g_new0(uint64_t, liveness->words));
    return set;
}

static bool join(const Liveness *liveness, uint64_t *into, const uint64_t *from)
{
    bool grew = false;
    for (size_t i = 0; i < liveness->words; i++) {
        grew |= (from[i] & ~into[i]) != 0;
        into[i] |= from[i];
    }
    return grew;
}

/* Steps backwards over a line. One that is not needed keeps nothing alive. */
static bool step_back(Liveness *liveness, const Line *line)
{
    if (never_returns(line))
        memset(liveness->live, 0, liveness->words * sizeof(uint64_t));
    if (opcode_is(line->opcode, "brx"))
        memset(liveness->live, 0xff, liveness->words * sizeof(uint64_t));
    if (opcode_is(line->opcode, "bra") && line->symbols[0])
        join(liveness, liveness->live, live_at(liveness, line->symbols[0]));
    if (line->kind == LINE_LABEL)
        liveness->grew |= join(liveness, live_at(liveness, line->name), liveness->live);

    bool sets_carry = strstr(line->opcode, ".cc");
    bool needed = line->has_effect || (sets_carry && is_live(liveness, CARRY_REGISTER)) ||
                  (liveness->code->keeps_dead_code && !line->is_new && line->kind != LINE_INPUT);
    for (uint32_t i = line->first_written; i < line->end_written; i++)
        needed |= is_live(liveness, line->registers[i]);
    for (uint32_t i = line->first_written; i < line->end_written; i++) {
        if (!line->is_guarded && !line->writes_part)
            set_live(liveness, line->registers[i], false);
    }
    if (sets_carry && !line->is_guarded)
        set_live(liveness, CARRY_REGISTER, false);
    if (needed && opcode_is(line->opcode, "addc subc madc"))
        set_live(liveness, CARRY_REGISTER, true);
    for (uint32_t i = 0; needed && i < line->register_count; i++) {
        if (!line_writes(line, i))
            set_live(liveness, line->registers[i], true);
    }
    return needed;
}

static void remove_dead_code(PtxCode *code)
{
    size_t words = code->registers->len / 64 + 1;
    g_autofree uint64_t *live = g_new(uint64_t, words);
    g_autofree bool *needed = g_new0(bool, code->lines->len + 1);
    g_autoptr(GHashTable) labels = g_hash_table_new_full(g_str_hash, g_str_equal, nullptr, g_free);
    Liveness liveness = {code, words, live, labels, needed, true};
    while (liveness.grew) {
        liveness.grew = false;
        const PtxFunction *function = nullptr;
        for (guint i = code->lines->len; i-- > 0;) {
            const Line *line = ptx_code_line(code, i);
            if (line->function != function)
                memset(live, 0, words * sizeof(uint64_t));
            function = line->function;
            needed[i] = line->kind != LINE_GONE && step_back(&liveness, line);
        }
    }
    for (guint i = 0; i < code->lines->len; i++) {
        if (!needed[i])
            ptx_code_line(code, i)->kind = LINE_GONE;
    }
}

static bool runs(const Line *line)
{
    return line->kind == LINE_INSTRUCTION || line->kind == LINE_INPUT || line->kind == LINE_OUTPUT;
}

/* Whether the line only leads to where control would go anyway. */
static bool is_idle_jump(const PtxCode *code, guint index)
{
    const Line *line = ptx_code_line(code, index);
    bool jumps = opcode_is(line->opcode, "bra") && line->symbols[0];
    if (!jumps && !opcode_is(line->opcode, "ret"))
        return false;
    for (guint i = index + 1; i < code->lines->len; i++) {
        const Line *next = ptx_code_line(code, i);
        if (jumps && next->kind == LINE_LABEL && g_str_equal(next->name, line->symbols[0]))
            return true;
        if (runs(next) || next->function != line->function)
            return !jumps && next->function == line->function && !next->is_guarded &&
                   opcode_is(next->opcode, "ret");
    }
    return false;
}

static void remove_unreached(PtxCode *code)
{
    g_autoptr(GHashTable) used = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < code->lines->len; i++) {
        const Line *line = ptx_code_line(code, i);
        for (const char **symbol = line->symbols; line->kind != LINE_GONE && *symbol; symbol++)
            g_hash_table_add(used, (char *)*symbol);
    }
    const PtxFunction *function = nullptr;
    bool is_reached = false;
    for (guint i = 0; i < code->lines->len; i++) {
        Line *line = ptx_code_line(code, i);
        is_reached |= line->function != function;
        function = line->function;
        if ((line->name && !g_hash_table_contains(used, line->name)) ||
            (runs(line) && (!is_reached || is_idle_jump(code, i))))
            line->kind = LINE_GONE;
        is_reached =
            line->kind == LINE_LABEL || (is_reached && !(runs(line) && never_returns(line)));
    }
}

/* Registers are declared at the top, so braces matter only around other names. */
static void remove_braces(PtxCode *code)
{
    g_autoptr(GPtrArray) open = g_ptr_array_new();
    for (guint i = 0; i < code->lines->len; i++) {
        Line *line = ptx_code_line(code, i);
        if (line->kind == LINE_OPEN) {
            line->kind = LINE_GONE;
            g_ptr_array_add(open, line);
        } else if (line->kind == LINE_CLOSE) {
            const Line *opener = g_ptr_array_steal_index(open, open->len - 1);
            line->kind = opener->kind == LINE_OPEN ? LINE_CLOSE : LINE_GONE;
        } else if (open->len && line->kind != LINE_GONE && line->name) {
            ((Line *)open->pdata[open->len - 1])->kind = LINE_OPEN;
        }
    }
}

void ptx_code_clean(PtxCode *code)
{
    for (guint before = G_MAXUINT; code->lines->len < before;) {
        before = code->lines->len;
        remove_unreached(code);
        remove_dead_code(code);
        remove_braces(code);
        guint kept = 0;
        for (guint i = 0; i < before; i++) {
            if (ptx_code_line(code, i)->kind != LINE_GONE)
                *ptx_code_line(code, kept++) = *ptx_code_line(code, i);
        }
        g_array_set_size(code->lines, kept);
    }
}
