/* The inner loop, which runs straight-line code and plain branches. Where lanes part, those at the
 * earliest op run first, as in warp.c. */
#include "reference/emulator/copy_loop.h"
#include "reference/emulator/machine.h"
#include "reference/emulator/simd.h"

ALWAYS_INLINE void copy_lanes(const Exec *x, Register *to, const Register *from, unsigned width,
                              uint32_t lanes)
{
    if (width > 32)
        BLEND64(to->u64, lanes, from->u64[lane]);
    else
        BLEND32(to->u32, lanes, from->u32[lane]);
    if (!x->checked)
        return;
    to->taint = taint_merge(to->taint, from->taint, lanes);
    uint32_t suspect = taint_suspect(from->taint) & lanes;
    if (!suspect)
        return;
    to->origin = from->origin;
    to->partial = (to->partial & ~suspect) | (from->partial & suspect);
    FOR_LANES (lane, from->partial & suspect) {
        to->suspect_bits[lane] = from->suspect_bits[lane];
        to->terms[lane] = from->terms[lane];
    }
}

VECTOR_FUNCTION(bool, copy_register,
                (const Exec *x, Register *to, const Register *from, unsigned width, uint32_t lanes),
                (x, to, from, width, lanes))
{
    copy_lanes(x, to, from, width, lanes);
    return true;
}

void register_copy(const Exec *x, Register *to, const Register *from, unsigned width,
                   uint32_t lanes)
{
    copy_register(x, to, from, width, lanes);
}

VECTOR_FUNCTION(uint32_t, guard_lanes, (const Exec *x), (x))
{
    uint32_t set = lanes_with(exec_register(x, x->op->guard)->u32, 1);
    return (x->op->guard_negated ? ~set : set) & x->mask;
}

uint32_t exec_guard(const Exec *x)
{
    return guard_lanes(x);
}

ALWAYS_INLINE void bind_quick(Exec *x, const Op *op)
{
    x->d[0] = exec_register(x, op->quick[0]);
    x->s[0] = exec_register(x, op->quick[1]);
    x->s[1] = exec_register(x, op->quick[2]);
    x->s[2] = exec_register(x, op->quick[3]);
}

void exec_bind(Exec *x)
{
    const Op *op = x->op;
    bind_quick(x, op);
    for (unsigned i = 1; i < op->destination_count; i++)
        x->d[i] = exec_register(x, op->destinations[i]);
    for (unsigned i = 3; i < op->source_count; i++)
        x->s[i] = exec_register(x, op->sources[i]);
}

static void run_through_scratch(Exec *x)
{
    const Op *op = x->op;
    Register *real[OP_MAX_DESTINATIONS];
    unsigned count = op->destination_count;
    for (unsigned i = 0; i < count; i++) {
        real[i] = x->d[i];
        x->d[i] = &x->scratch[i];
    }
    if (x->checked)
        taint_run_lanewise(x);
    else
        op->run(x);
    for (unsigned i = 0; i < count; i++) {
        x->d[i] = real[i];
        copy_register(x, real[i], &x->scratch[i], op->destinations[i].bits, x->mask);
    }
}

/* A guard on an instruction that only writes registers is a selection, and no branch. */
static void spread_guard(Exec *x, const Register *guard, Taint taint)
{
    for (unsigned i = 0; i < x->op->destination_count; i++) {
        x->d[i]->taint |= taint;
        if (taint_suspect(taint)) {
            x->d[i]->partial &= ~taint_suspect(taint);
            x->d[i]->origin = guard->origin;
        }
    }
}

static bool only_writes_registers(const Op *op)
{
    return op->form->kind == FORM_LANEWISE || op->form->handler == &memory_load_handler;
}

static void run_general(Exec *x)
{
    const Op *op = x->op;
    const Observer *observer = x->machine->observer;
    uint32_t lanes = x->mask;
    const Register *guard = op->guard.type != PTX_NO_TYPE ? exec_register(x, op->guard) : nullptr;
    Taint steering = guard && x->checked ? guard->taint & lanes : (Taint){};
    if (guard && !only_writes_registers(op) &&
        !exec_use_register(x, guard, 1, lanes, RACE_USE_BRANCH, "an instruction's guard"))
        return;
    exec_bind(x);
    if (guard)
        x->mask = guard_lanes(x);
    if (x->mask) {
        if (observer && op->flags & FORM_ACCESSES_MEMORY)
            memory_resolve(x);
        if (observer && observer->before)
            observer->before(observer->context, x);
        bool in_place = op->path == PATH_TEMPORARY ||
                        (op->destination_count == 1 && x->mask == x->frame->lanes);
        if (op->form->kind == FORM_LANEWISE && (x->checked || !in_place))
            run_through_scratch(x);
        else if (!x->stopped)
            op->run(x);
        if (observer && observer->after && !x->stopped)
            observer->after(observer->context, x);
    }
    x->mask = lanes;
    if (guard && x->checked && only_writes_registers(op))
        spread_guard(x, guard, steering);
}

/* Into x->d[0], which may be scratch. False if a source is suspect, and nothing was done. */
ALWAYS_INLINE bool run_clean(Exec *x, const Op *op)
{
    Taint taint = x->s[0]->taint | x->s[1]->taint | x->s[2]->taint;
    if (G_UNLIKELY(taint_suspect(taint) & x->mask))
        return false;
    x->raised = op->marks ? taint | taint_of(op->marks, ALL_LANES) : taint;
    op->run(x);
    Register *result = x->d[0];
    result->taint = x->raised;
    result->partial = 0;
    result->origin = op;
    return true;
}

ALWAYS_INLINE void run_lanewise(Exec *x, const Op *op, bool in_place, bool checked)
{
    bind_quick(x, op);
    Register *real = x->d[0];
    if (!in_place)
        x->d[0] = x->scratch;
    if (!checked) {
        op->run(x);
    } else if (!run_clean(x, op)) {
        x->d[0] = real;
        run_through_scratch(x);
        return;
    }
    if (!in_place)
        copy_lanes(x, real, x->scratch, op->quick[0].bits, x->mask);
}

/* An op that fits Op.quick, between the observer's hooks. */
ALWAYS_INLINE void run_watched(Exec *x, const Op *op, bool in_place)
{
    const Observer *observer = x->machine->observer;
    unsigned skips = __atomic_load_n(&observer->skips[op->site], __ATOMIC_RELAXED);
    bind_quick(x, op);
    if (op->flags & FORM_ACCESSES_MEMORY && !(skips & SKIP_ADDRESS))
        memory_resolve(x);
    if (!(skips & SKIP_BEFORE) && observer->before)
        observer->before(observer->context, x);
    if (x->stopped)
        return;
    if (in_place) {
        op->run(x);
    } else {
        Register *real = x->d[0];
        x->d[0] = x->scratch;
        op->run(x);
        copy_lanes(x, real, x->scratch, op->quick[0].bits, x->mask);
        x->d[0] = real;
    }
    if (!(skips & SKIP_AFTER) && observer->after && !x->stopped)
        observer->after(observer->context, x);
}

/* Lanes that have parted at a branch, and wait at `op` while others run. */
typedef struct {
    const Op *op;
    uint32_t lanes;
} Parked;

/* The lanes of the strand under way that do not run now, the earliest op last. */
typedef struct {
    uint32_t count;
    Parked all[WARP_LANES];
} Parking;

ALWAYS_INLINE void park(Parking *parking, const Op *op, uint32_t lanes)
{
    uint32_t at = parking->count;
    while (at > 0 && parking->all[at - 1].op < op)
        at--;
    if (at > 0 && parking->all[at - 1].op == op) {
        parking->all[at - 1].lanes |= lanes;
        return;
    }
    for (uint32_t i = parking->count++; i > at; i--) {
        parking->all[i].op = parking->all[i - 1].op;
        parking->all[i].lanes = parking->all[i - 1].lanes;
    }
    parking->all[at].op = op;
    parking->all[at].lanes = lanes;
}

/* Where the lanes of x->mask, which it may change, go next. Null if the scheduler must decide. */
ALWAYS_INLINE const Op *follow_branch(Exec *x, const Op *op, const Op *limit, Parking *parking,
                                      bool checked)
{
    const Op *to = op->target, *later = nullptr;
    uint32_t lanes = x->mask;
    if (op->guard.type != PTX_NO_TYPE) {
        Taint taint = exec_register(x, op->guard)->taint & lanes;
        if (checked && (taint[0] | taint[1] | taint[2] | taint[3]))
            return nullptr;
        uint32_t taken = guard_lanes_body(x);
        if (!taken) {
            to = op->next;
        } else if (taken != lanes) {
            lanes = to < op->next ? taken : lanes & ~taken;
            later = MAX(to, op->next);
            to = MIN(to, op->next);
        }
    }
    const Worker *worker = worker_of(x);
    if (to <= op ? worker->polled || x->block->steps >= worker->slice_end : limit && to >= limit)
        return nullptr;
    if (later && worker->polled)
        return nullptr;
    x->block->steps += op->cost;
    if (later)
        park(parking, later, x->mask & ~lanes);
    if (parking->count > 0 && parking->all[parking->count - 1].op <= to) {
        if (parking->all[parking->count - 1].op < to) {
            park(parking, to, lanes);
            lanes = 0;
        }
        parking->count--;
        to = parking->all[parking->count].op;
        lanes |= parking->all[parking->count].lanes;
    }
    x->mask = lanes;
    return to;
}

ALWAYS_INLINE const Op *run_ops(Exec *x, const Op *op, const Op *limit, Parking *parking,
                                bool checked, bool observed)
{
    bool whole = x->mask == x->frame->lanes;
    for (;;) {
        x->op = op;
        if (observed && op->path <= PATH_EFFECT) {
            run_watched(x, op, whole || op->path != PATH_LANEWISE);
            if (x->stopped)
                return op;
            op++;
        } else if (op->path == PATH_TEMPORARY || (op->path == PATH_LANEWISE && whole)) {
            run_lanewise(x, op++, true, checked);
        } else if (op->path == PATH_LANEWISE) {
            run_lanewise(x, op++, false, checked);
        } else if (op->path == PATH_BRANCH) {
            const Op *to = follow_branch(x, op, limit, parking, checked);
            if (!to)
                return op;
            whole = x->mask == x->frame->lanes;
            op = to;
        } else if (op->path == PATH_CONTROL) {
            return op;
        } else {
            const Op *next = op + 1;
            if (op->path == PATH_EFFECT) {
                bind_quick(x, op);
                op->run(x);
            } else if (op->path == PATH_COPY_LOOP) {
                if (!(next = copy_loop_run(x, op))) {
                    next = op + 1;
                    if (observed)
                        run_general(x);
                    else
                        run_lanewise(x, op, true, checked);
                }
            } else {
                run_general(x);
            }
            if (x->stopped)
                return op;
            op = next;
        }
    }
}

VECTOR_FUNCTION(const Op *, run_strand, (Exec * x, const Strand *strand, const Op *limit),
                (x, strand, limit))
{
    Parking parking;
    parking.count = 0;
    const Op *op = x->checked             ? run_ops(x, strand->op, limit, &parking, true, false)
                   : x->machine->observer ? run_ops(x, strand->op, limit, &parking, false, true)
                                          : run_ops(x, strand->op, limit, &parking, false, false);
    for (uint32_t i = 0; i < parking.count; i++) {
        Strand rest = *strand;
        rest.op = parking.all[i].op;
        rest.lanes = parking.all[i].lanes;
        warp_add_strand(x->warp, rest);
    }
    return op;
}

const Op *interpret(Exec *x, const Strand *strand, const Op *limit)
{
    return run_strand(x, strand, limit);
}
