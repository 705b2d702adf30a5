/* The edits of PTX. The two that do most of the work keep every value as it was, so they lose the
 * failure only by removing a part of its cause: cutting the code short and storing what is live
 * there, and replacing a stretch of it by loads of its results. */
#include <string.h>

#include "harness/reduce/ptx_code.h"
#include "harness/reduce/search.h"

enum {
    UNSEEN_BYTE = 0xa5, /* in a trace, where a thread never came */
    TRACE_LIMIT_VALUES = 1 << 24,
    REUSE_LIMIT_LINES = 24,
    FOCUS_TRIES = 4,
};

/* In the order that they apply to one line. */
typedef enum {
    EDIT_CUT,     /* end the kernel before line `first` */
    EDIT_REPLACE, /* the lines from `first` to `end`, by their results */
    EDIT_FORWARD, /* the result of line `first` is the register `value` */
    EDIT_UNGUARD, /* line `first` always runs */
    EDIT_UNTUNE,  /* no .maxntid and the like */
    EDIT_UNINDEX, /* ports without the thread's index */
    EDIT_FOCUS,   /* launch only the thread `value` */
} EditKind;

typedef struct {
    EditKind kind;
    guint first;
    guint end;
    uint32_t value;
} Edit;

typedef struct {
    PtxCode *code;
    GArray *edits;
    Outcome *trace;      /* may be null */
    guint *first_column; /* by line */
    GPtrArray *columns;  /* one for each register that a line writes; null if it has no values */
} Pass;

static void pass_clear(Pass *pass)
{
    g_clear_pointer(&pass->code, ptx_code_free);
    g_clear_pointer(&pass->edits, g_array_unref);
    g_clear_pointer(&pass->trace, outcome_free);
    g_clear_pointer(&pass->columns, g_ptr_array_unref);
    g_free(pass->first_column);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Pass, pass_clear)

static void pass_add(Pass *pass, Edit edit)
{
    g_array_append_val(pass->edits, edit);
}

static bool is_predicate(const PtxCode *code, uint32_t number)
{
    return ptx_code_register(code, number)->type == PTX_PRED;
}

static unsigned register_bits(const PtxCode *code, uint32_t number)
{
    return ptx_types[ptx_code_register(code, number)->type].bits;
}

static bool fits_port(const PtxCode *code, uint32_t number)
{
    const Register *known = ptx_code_register(code, number);
    return known->vector == 1 && !known->is_address && register_bits(code, number) <= 64;
}

/* The port for what `line` writes to a register. Floats get their own, so that the judge allows for
 * rounding. */
static ValueType port_type(const PtxCode *code, const Line *line, uint32_t number)
{
    if (line->kind == LINE_INPUT)
        return line->type;
    unsigned bits = is_predicate(code, number) ? 32 : register_bits(code, number);
    const char *type = strstr(line->opcode, bits == 32 ? ".f32" : ".f64");
    bool is_result = type && (opcode_is(line->opcode, "cvt set slct") ? type[4] == '.' : true);
    if (is_result && bits >= 32 && !is_predicate(code, number))
        return bits == 32 ? VALUE_F32 : VALUE_F64;
    return bits == 8 ? VALUE_U8 : bits == 16 ? VALUE_U16 : bits == 32 ? VALUE_U32 : VALUE_U64;
}

/* A line that writes its first register, if it is not an output, and reads its second. */
static Line new_line(PtxCode *code, const Line *at, LineKind kind, const char *text, uint32_t first,
                     uint32_t second)
{
    static const char *no_symbols[] = {nullptr};
    uint32_t *registers = ptx_allocate(code->storage, 2 * sizeof *registers);
    registers[0] = first;
    registers[1] = second;
    uint32_t count = first == CARRY_REGISTER ? 0 : second == CARRY_REGISTER ? 1 : 2;
    bool writes = count && kind != LINE_OUTPUT;
    return (Line){.kind = kind,
                  .function = at->function,
                  .text = ptx_string(code->storage, text, strlen(text)),
                  .opcode = ptx_string(code->storage, text, strcspn(text, " ;")),
                  .symbols = no_symbols,
                  .registers = registers,
                  .register_count = count,
                  .end_written = writes,
                  .has_effect = !writes,
                  .is_new = true};
}

static void add_instruction(PtxCode *code, const Line *at, const char *text, uint32_t written,
                            uint32_t read)
{
    Line line = new_line(code, at, LINE_INSTRUCTION, text, written, read);
    g_array_append_val(code->lines, line);
}

static uint32_t new_word_register(PtxCode *code)
{
    g_array_append_vals(code->registers, &(Register){.type = PTX_B32, .vector = 1}, 1);
    return code->registers->len - 1;
}

/* Appends the lines that load `column` into a register that `at` writes, or store it if `column` is
 * null. A predicate travels as a word. */
static void add_port_line(PtxCode *code, const Line *at, uint32_t number, const void *column)
{
    uint32_t carrier = is_predicate(code, number) ? new_word_register(code) : number;
    if (carrier != number && !column)
        add_instruction(code, at, "selp.u32 \1, 1, 0, \1;", carrier, number);
    Line line = new_line(code, at, column ? LINE_INPUT : LINE_OUTPUT, "", carrier, CARRY_REGISTER);
    line.type = port_type(code, at, number);
    line.column = column;
    g_array_append_val(code->lines, line);
    if (carrier != number && column)
        add_instruction(code, at, "setp.ne.u32 \1, \1, 0;", number, carrier);
}

/* `source` is CARRY_REGISTER for zero. */
static void add_move(PtxCode *code, const Line *at, uint32_t number, uint32_t source)
{
    g_autofree char *type = is_predicate(code, number)
                                ? g_strdup("pred")
                                : g_strdup_printf("b%u", register_bits(code, number));
    g_autofree char *text = g_strdup_printf("mov.%s \1, %s;", type, source ? REGISTER_MARK : "0");
    add_instruction(code, at, text, number, source);
}

static bool is_traced(const PtxCode *code, const Line *line, uint32_t position)
{
    return line->function == code->entry && line->kind == LINE_INSTRUCTION &&
           fits_port(code, line->registers[position]);
}

/* Emulates the code with a store after each line, and keeps where each value went. */
static void trace(Pass *pass, const Oracle *oracle)
{
    const PtxCode *code = pass->code;
    if (!code->entry || code->threads * code->lines->len > TRACE_LIMIT_VALUES)
        return;
    g_autoptr(PtxCode) traced = ptx_code_copy(code);
    g_array_set_size(traced->lines, 0);
    for (guint i = 0; i < code->lines->len; i++) {
        const Line *line = ptx_code_line(code, i);
        if (line->kind != LINE_OUTPUT)
            g_array_append_vals(traced->lines, line, 1);
        for (uint32_t r = line->first_written; r < line->end_written; r++) {
            if (is_traced(code, line, r))
                add_port_line(traced, line, line->registers[r], nullptr);
        }
    }
    g_autoptr(ReduceCandidate) written = ptx_code_write(traced, UNSEEN_BYTE);
    if (!(pass->trace = oracle_emulate(oracle, written, false)))
        return;
    size_t offsets[VALUE_TYPE_COUNT] = {};
    pass->first_column = g_new(guint, code->lines->len);
    pass->columns = g_ptr_array_new();
    for (guint i = 0; i < code->lines->len; i++) {
        const Line *line = ptx_code_line(code, i);
        pass->first_column[i] = pass->columns->len;
        for (uint32_t r = line->first_written; r < line->end_written; r++) {
            g_ptr_array_add(pass->columns, nullptr);
            if (!is_traced(code, line, r))
                continue;
            ValueType type = port_type(code, line, line->registers[r]);
            GBytes *port = pass->trace->buffers->pdata[ptx_code_output_buffer(written, type)];
            pass->columns->pdata[pass->columns->len - 1] =
                (char *)g_bytes_get_data(port, nullptr) + offsets[type];
            offsets[type] += code->threads * value_size(type);
        }
    }
}

static bool was_reached(const PtxCode *code, const uint8_t *column, ValueType type)
{
    for (size_t i = 0; i < code->threads * value_size(type); i++) {
        if (column[i] != UNSEEN_BYTE)
            return true;
    }
    return false;
}

static bool is_replaceable(const PtxCode *code, guint index)
{
    const Line *line = ptx_code_line(code, index);
    bool ends_function =
        index + 1 == code->lines->len || ptx_code_line(code, index + 1)->function != line->function;
    bool can = line->kind == LINE_OUTPUT || (line->kind == LINE_INSTRUCTION &&
                                             !(ends_function && opcode_is(line->opcode, "ret")));
    for (uint32_t r = line->first_written; r < line->end_written; r++)
        can &= fits_port(code, line->registers[r]);
    return can;
}

/* Appends what stands for a line of the base. Without a trace, that is zero. */
static void add_results(const Pass *pass, PtxCode *code, guint index)
{
    const Line *line = ptx_code_line(pass->code, index);
    for (uint32_t r = line->first_written; r < line->end_written; r++) {
        uint32_t number = line->registers[r];
        const void *column =
            pass->columns
                ? pass->columns->pdata[pass->first_column[index] + r - line->first_written]
                : nullptr;
        if (!column)
            add_move(code, line, number, CARRY_REGISTER);
        else if (was_reached(code, column, port_type(code, line, number)))
            add_port_line(code, line, number, column);
    }
}

/* Appends stores of what is written before line `index` and read from there on, and a return. */
static void add_ending(PtxCode *code, const GArray *lines, guint index)
{
    const Line *at = &g_array_index(lines, Line, index);
    g_autofree bool *is_read = g_new0(bool, code->registers->len);
    for (guint i = lines->len; i-- > index;) {
        const Line *line = &g_array_index(lines, Line, i);
        for (uint32_t r = line->first_written; r < line->end_written; r++)
            is_read[line->registers[r]] &= line->is_guarded;
        for (uint32_t r = 0; r < line->register_count; r++)
            is_read[line->registers[r]] |= !line_writes(line, r);
    }
    for (guint i = index; i-- > 0;) {
        const Line *line = &g_array_index(lines, Line, i);
        for (uint32_t r = line->first_written; r < line->end_written; r++) {
            if (is_read[line->registers[r]] && is_traced(code, line, r))
                add_port_line(code, line, line->registers[r], nullptr);
            is_read[line->registers[r]] = false;
        }
    }
    add_instruction(code, at, "ret;", CARRY_REGISTER, CARRY_REGISTER);
}

/* Makes the lines after `index` read `to` for `from`, as far as that is sure to be the same. */
static void propagate(PtxCode *code, guint index, uint32_t from, uint32_t to)
{
    const Register *old = ptx_code_register(code, from), *new = ptx_code_register(code, to);
    bool everywhere = old->definitions == 1 && new->definitions == 1;
    for (guint i = index + 1; old->type == new->type && i < code->lines->len; i++) {
        Line *line = ptx_code_line(code, i);
        bool stops = line->kind == LINE_LABEL;
        for (uint32_t r = 0; r < line->register_count; r++) {
            stops |=
                line_writes(line, r) && (line->registers[r] == from || line->registers[r] == to);
            if (line_writes(line, r) || line->registers[r] != from)
                continue;
            size_t size = line->register_count * sizeof(uint32_t);
            uint32_t *copy = memcpy(ptx_allocate(code->storage, size), line->registers, size);
            copy[r] = to;
            line->registers = copy;
        }
        if (stops && !everywhere)
            return;
    }
}

static void forward(PtxCode *code, guint index, uint32_t source)
{
    Line line = *ptx_code_line(code, index);
    if (line.is_new)
        return;
    uint32_t result = line.registers[line.first_written];
    add_move(code, &line, result, source);
    *ptx_code_line(code, index) = *ptx_code_line(code, code->lines->len - 1);
    g_array_set_size(code->lines, code->lines->len - 1);
    if (source == result)
        ptx_code_line(code, index)->kind = LINE_GONE;
    else
        propagate(code, index, result, source);
}

static void unguard(Line *line)
{
    if (!line->is_guarded || !line->first_written)
        return;
    line->text = strchr(line->text, ' ') + 1;
    line->registers++;
    line->register_count--;
    line->first_written--;
    line->end_written--;
    line->is_guarded = false;
}

static bool reads_position(const Line *line)
{
    bool reads = false;
    for (const char **symbol = line->symbols; *symbol; symbol++)
        reads |= **symbol == '%';
    return reads;
}

static int compare_backwards(const void *a, const void *b)
{
    const Edit *x = a, *y = b;
    return (x->first < y->first) - (x->first > y->first);
}

/* Rebuilds the lines with the `replaced` ones, and the kernel's from `cut` on, gone. */
static void rebuild(const Pass *pass, PtxCode *code, const bool *replaced, guint cut)
{
    g_autoptr(GArray) lines = code->lines;
    code->lines = g_array_sized_new(FALSE, FALSE, sizeof(Line), lines->len);
    for (guint i = 0; i < lines->len; i++) {
        const Line *line = &g_array_index(lines, Line, i);
        bool is_cut = i >= cut && line->function == code->entry &&
                      (is_replaceable(pass->code, i) || line->register_count);
        if (i == cut)
            add_ending(code, lines, i);
        if (!is_cut && replaced[i] && is_replaceable(pass->code, i))
            add_results(pass, code, i);
        else if (!is_cut)
            g_array_append_vals(code->lines, line, 1);
    }
}

static ReduceCandidate *apply(const void *context, const guint *chosen, guint count)
{
    const Pass *pass = context;
    g_autoptr(PtxCode) code = ptx_code_copy(pass->code);
    g_autofree Edit *edits = g_new(Edit, count + 1);
    for (guint i = 0; i < count; i++)
        edits[i] = g_array_index(pass->edits, Edit, chosen[i]);
    /* Backwards, so that a chain of forwarded results closes up. */
    qsort(edits, count, sizeof *edits, compare_backwards);
    g_autofree bool *replaced = g_new0(bool, code->lines->len + 1);
    guint cut = G_MAXUINT;
    uint32_t thread = 0;
    for (const Edit *edit = edits; edit < edits + count; edit++) {
        switch (edit->kind) {
        case EDIT_CUT:
            cut = edit->first;
            break;
        case EDIT_REPLACE:
            memset(replaced + edit->first, true, edit->end - edit->first);
            break;
        case EDIT_FORWARD:
            forward(code, edit->first, edit->value);
            break;
        case EDIT_UNGUARD:
            unguard(ptx_code_line(code, edit->first));
            break;
        case EDIT_UNTUNE:
            code->drops_tuning = true;
            break;
        case EDIT_UNINDEX:
            code->is_indexed = false;
            break;
        case EDIT_FOCUS:
            code->is_one_thread = code->drops_tuning = true;
            thread = edit->value;
            for (guint i = 0; i < code->lines->len; i++)
                replaced[i] |= reads_position(ptx_code_line(code, i));
            break;
        }
    }
    rebuild(pass, code, replaced, cut);
    ptx_code_clean(code);
    for (guint i = 0; i < code->lines->len; i++) {
        Line *line = ptx_code_line(code, i);
        if (line->kind == LINE_INPUT)
            line->column = (const char *)line->column + thread * value_size(line->type);
    }
    return ptx_code_write(code, 0);
}

static bool pass_open(Pass *pass, const Search *search, bool keeps_dead_code)
{
    *pass = (Pass){.edits = g_array_new(FALSE, FALSE, sizeof(Edit))};
    pass->code = search_is_over(search) ? nullptr : ptx_code_read(search->best);
    if (pass->code)
        pass->code->keeps_dead_code = keeps_dead_code;
    return pass->code != nullptr;
}

static bool remove_chunks(Search *search, bool keeps_dead_code)
{
    bool changed = false;
    for (guint length = 0; length != 1;) {
        g_auto(Pass) pass;
        if (!pass_open(&pass, search, keeps_dead_code))
            break;
        guint count = pass.code->lines->len;
        length = search_chunk_length(search, count, length);
        trace(&pass, search->oracle);
        for (guint i = length; i < count; i += length) {
            if (ptx_code_line(pass.code, i)->function == pass.code->entry)
                pass_add(&pass, (Edit){EDIT_CUT, .first = i});
        }
        for (guint i = 0; i < count; i += length)
            pass_add(&pass, (Edit){EDIT_REPLACE, .first = i, .end = MIN(i + length, count)});
        changed |= search_sweep(search, pass.edits->len, apply, &pass);
    }
    return changed;
}

static void add_forwards(Pass *pass, guint index)
{
    const PtxCode *code = pass->code;
    const Line *line = ptx_code_line(code, index);
    if (line->end_written != line->first_written + 1 || line->writes_part)
        return;
    uint32_t result = line->registers[line->first_written];
    for (uint32_t r = line->end_written; r < line->register_count; r++) {
        uint32_t source = line->registers[r];
        bool leaks_address = ptx_code_register(code, source)->is_address &&
                             !ptx_code_register(code, result)->is_address;
        if (register_bits(code, source) == register_bits(code, result) && !leaks_address)
            pass_add(pass, (Edit){EDIT_FORWARD, .first = index, .value = source});
    }
    /* An input may give way to an earlier one: in short code to any, else to the first. */
    for (guint i = 0; line->kind == LINE_INPUT && i < index; i++) {
        const Line *earlier = ptx_code_line(code, i);
        if (earlier->kind != LINE_INPUT || earlier->type != line->type)
            continue;
        pass_add(pass, (Edit){EDIT_FORWARD, .first = index, .value = earlier->registers[0]});
        if (code->lines->len > REUSE_LIMIT_LINES)
            break;
    }
}

static bool simplify_lines(Search *search, bool keeps_dead_code)
{
    g_auto(Pass) pass;
    if (!pass_open(&pass, search, keeps_dead_code))
        return false;
    pass_add(&pass, (Edit){.kind = EDIT_UNTUNE});
    if (pass.code->threads == 1)
        pass_add(&pass, (Edit){.kind = EDIT_UNINDEX});
    for (guint i = 0; i < pass.code->lines->len; i++) {
        add_forwards(&pass, i);
        if (ptx_code_line(pass.code, i)->is_guarded)
            pass_add(&pass, (Edit){EDIT_UNGUARD, .first = i});
    }
    return search_sweep(search, pass.edits->len, apply, &pass);
}

static bool tidy(Search *search, bool keeps_dead_code)
{
    g_auto(Pass) pass;
    return pass_open(&pass, search, keeps_dead_code) &&
           search_rewrite(search, apply(&pass, nullptr, 0));
}

bool shrink_ptx(Search *search)
{
    /* A crash, above all, can depend on code that does nothing. */
    bool keeps_dead_code = !tidy(search, false), changed = false;
    for (bool again = true; again; changed |= again) {
        again = remove_chunks(search, keeps_dead_code);
        again |= simplify_lines(search, keeps_dead_code);
    }
    return changed;
}

bool shrink_ptx_to_one_thread(Search *search)
{
    g_auto(Pass) pass;
    const Mismatch *mismatch = search->best->mismatch;
    if (!pass_open(&pass, search, true) || !pass.code->entry || pass.code->threads == 1)
        return false;
    trace(&pass, search->oracle);
    uint64_t threads = pass.code->threads;
    for (unsigned i = 0; mismatch && i < MIN(mismatch->sample_count, FOCUS_TRIES); i++) {
        uint64_t wrong = mismatch->samples[i].index, fields = MAX(mismatch->count / threads, 1);
        pass_add(&pass, (Edit){EDIT_FOCUS, .value = (uint32_t)(wrong % threads)});
        if (!g_str_has_prefix(mismatch->output, &OUTPUT_PORT[1]))
            pass_add(&pass, (Edit){EDIT_FOCUS, .value = (uint32_t)(wrong / fields % threads)});
    }
    if (!mismatch)
        pass_add(&pass, (Edit){.kind = EDIT_FOCUS});
    return search_choose(search, pass.edits->len, apply, &pass);
}
