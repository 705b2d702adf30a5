/* Ending a run, and saying where and why. */
#include <inttypes.h>
#include <string.h>

#include "reference/emulator/machine.h"

static constexpr uint64_t WORKER_MEMORY_LIMIT_BYTES = (uint64_t)1 << 30;

enum {
    BUDGET_CUT = 64
};

static const PtxSource *source_of(const Op *op)
{
    return op->statement->instruction.source;
}

static const PtxSource *outermost(const PtxSource *source)
{
    while (source && source->inlined_at)
        source = source->inlined_at;
    return source;
}

/* The innermost place in `file`, else the outermost. */
static const PtxSource *place_in(const PtxSource *source, uint32_t file)
{
    while (source && source->inlined_at && (source->file != file || source->line == 0))
        source = source->inlined_at;
    return source;
}

static void describe(const PtxModule *module, const Op *op, const PtxSource *source, GString *text)
{
    g_string_append_printf(text, "%s:%u", module->file_name, op->statement->position.line);
    const char *path = source && source->line ? ptx_source_file(module, source) : nullptr;
    if (path) {
        g_autofree char *name = g_path_get_basename(path);
        g_string_append_printf(text, " (%s:%u)", name, source->line);
    }
}

void emu_describe_site(const EmuProgram *program, uint32_t site, GString *text)
{
    const Op *op = program->sites->pdata[site];
    const PtxSource *outer = outermost(source_of(op));
    describe(program->module, op, outer ? place_in(source_of(op), outer->file) : nullptr, text);
}

/* The user's file is the one that the kernel is in. */
void exec_describe_site(const Exec *x, GString *text)
{
    const Op *in_kernel = x->op;
    for (const Frame *frame = x->frame; frame->caller; frame = frame->caller)
        in_kernel = frame->call;
    const PtxSource *outer = outermost(source_of(in_kernel)), *source = source_of(x->op);
    for (const Frame *frame = x->frame; outer; frame = frame->caller) {
        source = place_in(source, outer->file);
        if (!frame->caller || (source && source->line && source->file == outer->file))
            break;
        source = source_of(frame->call);
    }
    describe(x->machine->program->module, x->op, source, text);
}

/* A mangled name ends with the variable's own, after its length. Then may come the end of a
 * namespace, or a number that tells it from others of that name. */
void describe_variable(const char *symbol, GString *text)
{
    const char *name = symbol;
    size_t length = strlen(symbol);
    for (const char *at = symbol; g_str_has_prefix(symbol, "_Z") && *at; at++) {
        char *start;
        uint64_t stated = g_ascii_isdigit(*at) ? g_ascii_strtoull(at, &start, 10) : 0;
        if (stated == 0 || stated > strlen(start))
            continue;
        const char *rest = start + stated;
        if (strspn(rest, "E_$0123456789") == strlen(rest) && !g_ascii_isdigit(*rest)) {
            name = start;
            length = stated;
            break;
        }
    }
    g_string_append_len(text, name, (gssize)length);
}

static void describe_thread(const Exec *x, uint32_t lane, GString *text)
{
    const Launch *launch = &x->machine->launch;
    uint32_t thread = x->warp->index * WARP_LANES + lane;
    const uint32_t *block = x->block->position;
    g_string_append_printf(text, "thread (%u,%u,%u) of block (%u,%u,%u) at ",
                           launch->thread_index[0][thread], launch->thread_index[1][thread],
                           launch->thread_index[2][thread], block[0], block[1], block[2]);
    exec_describe_site(x, text);
}

static void record(Machine *machine, uint64_t block, Verdict verdict, const char *detail)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&machine->lock);
    Failure *failure = &machine->failure;
    if (failure->detail && (failure->launch < machine->launches || failure->block <= block))
        return;
    g_free(failure->detail);
    *failure = (Failure){verdict, g_strdup(detail), machine->launches, block};
}

void machine_fail(Machine *machine, Verdict verdict, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *detail = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    record(machine, UINT64_MAX, verdict, detail);
}

static void fail_block(Exec *x, Verdict verdict, const GString *text)
{
    if (!x->stopped)
        record(x->machine, x->block->index, verdict, text->str);
    x->block->failed = true;
}

void exec_fault(Exec *x, uint32_t lane, const char *format, ...)
{
    g_autoptr(GString) text = g_string_new(nullptr);
    va_list arguments;
    va_start(arguments, format);
    g_string_append_vprintf(text, format, arguments);
    va_end(arguments);
    g_string_append(text, ", in ");
    describe_thread(x, lane, text);
    fail_block(x, VERDICT_FAULT, text);
    x->stopped = true;
}

void exec_unsupported(Exec *x, const char *format, ...)
{
    g_autoptr(GString) text = g_string_new(nullptr);
    g_string_append_printf(text, "cannot emulate '%s' at ", x->op->opcode);
    exec_describe_site(x, text);
    g_string_append(text, ": ");
    va_list arguments;
    va_start(arguments, format);
    g_string_append_vprintf(text, format, arguments);
    va_end(arguments);
    fail_block(x, VERDICT_UNSUPPORTED, text);
    x->stopped = true;
}

void exec_hang(Exec *x)
{
    g_autoptr(GString) text = g_string_new(nullptr);
    g_string_printf(text, "still running after %" PRIu64 " steps (see --step-budget), in ",
                    x->machine->options.step_budget);
    describe_thread(x, first_lane(x->mask), text);
    fail_block(x, VERDICT_HANG, text);
    x->stopped = true;
}

static void describe_origin(const Exec *x, const Op *origin, GString *text)
{
    if (!origin) {
        g_string_append(text, "; it comes from a register that was never written");
        return;
    }
    g_string_append_printf(text, "; it comes from '%s' at ", origin->opcode);
    emu_describe_site(x->machine->program, origin->site, text);
}

/* The run goes on after an undefined value, because a write that comes later would make it a race.
 * It gets less time, as the value may be what ends a loop. */
bool exec_use(Exec *x, Datum datum, uint32_t lane, RaceUse kind, const char *use)
{
    if (kind != RACE_USE_OUTPUT)
        worker_of(x)->steered |= datum.marks & ~(unsigned)MARK_SUSPECT;
    if (datum.marks & MARK_RACY) {
        race_used(x->machine->race, kind, x->op->site);
        x->stopped = true;
    } else if (datum.marks & MARK_UNDEFINED && !x->block->failed) {
        g_autoptr(GString) text = g_string_new(nullptr);
        g_string_printf(text, "an uninitialised or undefined value is used as %s, in ", use);
        describe_thread(x, lane, text);
        describe_origin(x, datum.origin, text);
        fail_block(x, VERDICT_FAULT, text);
        x->block->step_budget = x->block->steps + x->block->step_budget / BUDGET_CUT;
    }
    return !x->stopped;
}

bool exec_use_register(Exec *x, const Register *reg, unsigned width, uint32_t lanes, RaceUse kind,
                       const char *use)
{
    if (!x->checked)
        return true;
    Taint taint = reg->taint & lanes;
    worker_of(x)->steered |=
        (taint[TAINT_CHOICE] ? MARK_CHOICE : 0u) | (taint[TAINT_ORDER] ? MARK_ORDER : 0u);
    FOR_LANES (lane, taint_suspect(taint)) {
        if (!exec_use(x, register_get(reg, lane, width), lane, kind, use))
            return false;
    }
    return true;
}

bool exec_require(Exec *x, unsigned source, uint32_t lanes, const char *use)
{
    return exec_use_register(x, x->s[source], x->op->sources[source].bits, lanes, RACE_USE_ADDRESS,
                             use);
}

void exec_note_undefined_store(Exec *x, uint32_t lane, uint64_t address, const Op *origin)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&x->machine->lock);
    UndefinedStore *store = &x->machine->undefined_store;
    if (store->story && store->address < address)
        return;
    GString *text = g_string_new(", stored by ");
    describe_thread(x, lane, text);
    describe_origin(x, origin, text);
    g_free(store->story);
    *store = (UndefinedStore){address, g_string_free(text, FALSE)};
}

bool exec_allocate(Exec *x, uint64_t size_bytes)
{
    if (worker_of(x)->allocated_bytes + size_bytes <= WORKER_MEMORY_LIMIT_BYTES) {
        worker_of(x)->allocated_bytes += size_bytes;
        return true;
    }
    g_autoptr(GString) text =
        g_string_new("the registers and stacks of its threads pass the emulator's limit of 1 GiB");
    fail_block(x, VERDICT_UNSUPPORTED, text);
    x->stopped = true;
    return false;
}
