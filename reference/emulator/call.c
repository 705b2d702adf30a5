/* Calls and their frames. The lanes that call together share a frame, and one base in their stacks.
 */
#include <inttypes.h>
#include <string.h>

#include "reference/emulator/stack.h"

enum {
    ARGUMENT_LIMIT = 256
};

static Frame *frame_allocate(Exec *x, const Function *function)
{
    Frame **spare = &worker_of(x)->spare_frames[function->index];
    Frame *frame = *spare;
    if (frame) {
        *spare = frame->caller;
        return frame;
    }
    size_t size_bytes = sizeof *frame + function->register_count * sizeof(Register);
    return exec_allocate(x, size_bytes) ? g_aligned_alloc0(1, size_bytes, alignof(Frame)) : nullptr;
}

Frame *frame_new(Exec *x, const Function *function, Frame *caller, uint32_t lanes)
{
    uint64_t start = 0, alignment = function->stack_alignment;
    FOR_LANES (lane, caller ? lanes : 0)
        start = MAX(start, caller->top[lane]);
    uint64_t base = (start + function->below_bytes + alignment - 1) / alignment * alignment;
    uint64_t top = base + function->above_bytes;
    if (!caller && top > STACK_LIMIT_BYTES) {
        machine_fail(x->machine, VERDICT_UNSUPPORTED, "'%s' needs more than 512 KiB of stack",
                     function->name);
        x->stopped = true;
    }
    Frame *frame =
        !x->stopped && stack_reserve(x, lanes, start, top) ? frame_allocate(x, function) : nullptr;
    if (!frame)
        return nullptr;
    frame->link.data = frame;
    g_queue_push_head_link(&x->warp->frames, &frame->link);
    frame->function = function;
    frame->caller = caller;
    frame->call = caller ? x->op : nullptr;
    frame->lanes = lanes;
    frame->depth = caller ? caller->depth + 1 : 0;
    frame->base = (uint32_t)base;
    EACH_LANE (lane)
        frame->top[lane] = (uint32_t)top;
    for (uint32_t i = 0; i < function->lasting_registers; i++) {
        memset(&frame->registers[i], 0, offsetof(Register, suspect_bits));
        frame->registers[i].taint = taint_of(x->checked ? MARK_UNDEFINED : 0, ALL_LANES);
    }
    return frame;
}

void frame_leave(Exec *x, Frame *frame, uint32_t lanes)
{
    frame->lanes &= ~lanes;
    if (frame->lanes)
        return;
    const Observer *observer = x->machine->observer;
    if (frame->observed && observer->release)
        observer->release(observer->context, frame->observed);
    Frame **spare = &worker_of(x)->spare_frames[frame->function->index];
    g_queue_unlink(&x->warp->frames, &frame->link);
    frame->observed = nullptr;
    frame->caller = *spare;
    *spare = frame;
}

void frame_exit(Exec *x, Frame *frame, uint32_t lanes)
{
    for (Frame *caller; frame; frame = caller) {
        caller = frame->caller;
        frame_leave(x, frame, lanes);
    }
}

static StackSpan span_in(const Frame *frame, FrameSpan span)
{
    return (StackSpan){frame->base + (uint32_t)span.offset, span.size_bytes};
}

/* `arguments` has room for ARGUMENT_LIMIT. */
static ObservedCall describe_call(const Exec *x, const Function *callee, StackSpan *arguments)
{
    const CallSite *site = x->op->detail;
    for (uint32_t i = 0; i < site->argument_count; i++)
        arguments[i] = span_in(x->frame, site->arguments[i]);
    return (ObservedCall){callee->name, callee->ops != nullptr, site->argument_count, arguments,
                          span_in(x->frame, site->result)};
}

static void pass(Exec *x, StackSpan to, StackSpan from)
{
    stack_copy(x, to.offset, (StackSpan){from.offset, MIN(to.size_bytes, from.size_bytes)});
}

static void call_function(Exec *x, Strand strand, const Function *callee)
{
    const Observer *observer = x->machine->observer;
    StackSpan arguments[ARGUMENT_LIMIT];
    ObservedCall call = describe_call(x, callee, arguments);
    if ((observer && observer->call && observer->call(observer->context, x, &call)) ||
        (!callee->ops && runtime_call(x, &call))) {
        strand.op = strand.op->next;
        warp_add_strand(x->warp, strand);
        return;
    }
    if (!callee->ops)
        exec_unsupported(x, "the module does not define '%s'", callee->name);
    else if (callee->source->is_entry || callee->source->parameters->len != call.argument_count)
        exec_fault(x, first_lane(x->mask), "a call of '%s' with the wrong prototype", callee->name);
    else if (strand.frame->depth == CALL_DEPTH_LIMIT)
        exec_fault(x, first_lane(x->mask), "a stack overflow: calls are %d deep", CALL_DEPTH_LIMIT);
    Frame *frame = x->stopped ? nullptr : frame_new(x, callee, strand.frame, strand.lanes);
    if (!frame)
        return;
    for (uint32_t i = 0; i < call.argument_count; i++)
        pass(x, span_in(frame, callee->parameters[i]), arguments[i]);
    strand.frame = frame;
    strand.op = callee->ops;
    warp_add_strand(x->warp, strand);
}

void call_enter(Exec *x, Strand strand)
{
    const CallSite *site = strand.op->detail;
    if (site->argument_count > ARGUMENT_LIMIT) {
        exec_unsupported(x, "it has more than %d arguments", ARGUMENT_LIMIT);
        return;
    }
    if (site->callee) {
        call_function(x, strand, site->callee);
        return;
    }
    exec_use_register(x, x->s[0], 64, strand.lanes, RACE_USE_BRANCH, "a function's address");
    for (uint32_t rest = strand.lanes; rest && !x->stopped; rest &= ~strand.lanes) {
        x->mask = strand.lanes = lanes_alike(x->s[0], 64, rest);
        uint64_t address = x->s[0]->u64[first_lane(rest)];
        const Function *callee = program_function_at(x->machine->program, address);
        if (callee)
            call_function(x, strand, callee);
        else
            exec_fault(x, first_lane(rest), "a call of 0x%" PRIx64 ", which is no function",
                       address);
    }
}

void call_return(Exec *x, Strand strand)
{
    Frame *frame = strand.frame;
    const Function *callee = frame->function;
    const CallSite *site = frame->call->detail;
    pass(x, span_in(frame->caller, site->result), span_in(frame, callee->result));
    strand.op = frame->call;
    strand.frame = frame->caller;
    frame_leave(x, frame, strand.lanes);
    const Observer *observer = x->machine->observer;
    if (observer && observer->returned) {
        StackSpan arguments[ARGUMENT_LIMIT];
        exec_enter(x, &strand);
        ObservedCall call = describe_call(x, callee, arguments);
        observer->returned(observer->context, x, &call);
    }
    strand.op = strand.op->next;
    warp_add_strand(x->warp, strand);
}
