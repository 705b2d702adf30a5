#include "reference/emulator/copy_loop.h"

#include <string.h>

#include "reference/emulator/memory.h"
#include "reference/emulator/simd.h"

enum {
    FROM,
    LOAD,
    TO,
    STORE,
    STEP,
    COMPARE,
    BRANCH,
};

enum {
    PIECE_BYTES = 8
};

static bool is_same(Slot a, Slot b)
{
    return a.bank == b.bank && a.offset == b.offset;
}

static bool adds_to(const Op *op, Slot source)
{
    return strcmp(op->opcode, "add.s64") == 0 && op->path <= PATH_LANEWISE &&
           is_same(op->sources[1], source);
}

static bool moves_byte_at(const Op *op, const Op *address)
{
    return op->path == PATH_EFFECT && op->form->prepare == memory_prepare && op->vector == 1 &&
           ptx_types[op->type[0]].bits == 8 && op->offset == 0 && op->mode == RACE_WEAK &&
           !(op->flags & FORM_ON_STACK) && address->path == PATH_TEMPORARY &&
           is_same(op->sources[0], address->destinations[0]);
}

static bool is_move(const Op *op, Slot to, Slot from)
{
    return (strcmp(op->opcode, "mov.b64") == 0 || strcmp(op->opcode, "mov.u64") == 0) &&
           op->path <= PATH_LANEWISE && op->source_count == 1 && is_same(op->quick[0], to) &&
           is_same(op->quick[1], from);
}

const Op *copy_loop_find(const Function *function, const Op *branch)
{
    if (branch->path != PATH_BRANCH || branch->guard.type == PTX_NO_TYPE || branch->guard_negated)
        return nullptr;
    /* Unoptimised code carries the counter round the loop in a register of its own. */
    bool is_carried = branch - branch->target == BRANCH + 2;
    const Op *loop = branch->target + is_carried;
    if (!is_carried && branch - loop != BRANCH)
        return nullptr;
    const Op *step = &loop[STEP], *compare = &loop[COMPARE];
    Slot counter = step->quick[1], next = step->quick[0];
    Slot carried = is_carried ? branch->target->quick[1] : counter;
    if (is_carried
            ? !is_move(branch->target, counter, carried) || !is_move(branch - 1, carried, next)
            : !is_same(next, counter))
        return nullptr;
    if (!adds_to(&loop[FROM], counter) || !adds_to(&loop[TO], counter) ||
        !adds_to(step, step->quick[2]) || !moves_byte_at(&loop[LOAD], &loop[FROM]) ||
        !moves_byte_at(&loop[STORE], &loop[TO]) || loop[LOAD].destination_count != 1 ||
        loop[STORE].destination_count != 0 || !slot_is_temporary(function, loop[LOAD].quick[0]) ||
        !is_same(loop[STORE].quick[2], loop[LOAD].quick[0]) ||
        is_same(loop[FROM].quick[0], counter) || is_same(loop[TO].quick[0], counter) ||
        strcmp(compare->opcode, "setp.lt.u64") != 0 || compare->path > PATH_LANEWISE ||
        !is_same(compare->quick[1], next) || !is_same(compare->quick[0], branch->guard))
        return nullptr;
    const Slot fixed[] = {loop[FROM].quick[1], loop[TO].quick[1], step->quick[2],
                          compare->quick[2]};
    for (size_t i = 0; i < G_N_ELEMENTS(fixed); i++) {
        if (slot_is_temporary(function, fixed[i]) || is_same(fixed[i], counter) ||
            is_same(fixed[i], next) || is_same(fixed[i], carried))
            return nullptr;
    }
    return loop;
}

ALWAYS_INLINE bool is_clean(const Exec *x, Taint taint)
{
    taint &= x->mask;
    return !x->checked || !(taint[0] | taint[1] | taint[2] | taint[3]);
}

/* Leaves x->address ready for the load or store `op`, whose address is the sum before it. */
ALWAYS_INLINE Access access_piece(Exec *x, const Op *op, RaceKind kind)
{
    Register *address = x->scratch;
    const Register *base = exec_register(x, op[-1].quick[1]);
    const Register *counter = exec_register(x, op[-1].quick[2]);
    EACH_LANE (lane)
        address->u64[lane] = base->u64[lane] + counter->u64[lane];
    address->taint = (Taint){};
    x->op = op;
    x->s[0] = address;
    memory_resolve(x);
    return access_of(x, kind, (Slot){.bits = 8 * PIECE_BYTES}, 1);
}

VECTOR_FUNCTION(bool, copy_piece, (Exec * x, const Op *loop), (x, loop))
{
    Register *counter = exec_register(x, loop[STEP].quick[1]);
    const Register *step = exec_register(x, loop[STEP].quick[2]);
    const Register *size = exec_register(x, loop[COMPARE].quick[2]);
    const Register *source = exec_register(x, loop[FROM].quick[1]);
    const Register *target = exec_register(x, loop[TO].quick[1]);
    if (!is_clean(x, counter->taint | step->taint | size->taint | source->taint | target->taint))
        return false;
    /* Aligned pieces are the same or apart, so an overlapping copy comes out as it would. */
    const uint64_t lanes = x->mask;
    uint64_t obstacles = 0;
    EACH_LANE (lane) {
        uint64_t i = counter->u64[lane], end = size->u64[lane];
        uint64_t obstacle = (((source->u64[lane] + i) | (target->u64[lane] + i)) % PIECE_BYTES) |
                            (step->u64[lane] ^ 1) | (i | end | (end - i - PIECE_BYTES)) >> 63;
        obstacles |= lanes & wide_lane_bit[lane] ? obstacle : 0;
    }
    if (obstacles)
        return false;

    Register *piece = &x->scratch[1];
    Access access = access_piece(x, &loop[LOAD], RACE_LOAD);
    if (!memory_read(x, &access, &piece))
        return true;
    /* A register has one set of marks for all its bytes. */
    if (!is_clean(x, piece->taint))
        return false;
    const Observer *observer = x->machine->observer;
    uint64_t from[WARP_LANES];
    if (observer)
        memcpy(from, x->address, sizeof from);
    access = access_piece(x, &loop[STORE], RACE_STORE);
    memory_write(x, &access, &(const Register *){piece});
    if (observer && observer->moved && !x->stopped)
        observer->moved(observer->context, x, from, PIECE_BYTES);
    BLEND64(counter->u64, lanes, counter->u64[lane] + PIECE_BYTES - 1);
    return true;
}

const Op *copy_loop_run(Exec *x, const Op *loop)
{
    /* The passes that explain a race must all make the same accesses, whatever they taint. */
    RaceDetector *race = x->machine->race;
    if (!(race && race_serial(race)) && copy_piece(x, loop))
        return &loop[STEP];
    x->op = loop;
    return nullptr;
}
