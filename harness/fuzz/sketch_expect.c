/* Running a sketch on the host, one block at a time and all its threads in step. It uses nothing
 * of the emulator, and no compiler under test. */
#include <string.h>

#include "harness/fuzz/sketch.h"

enum {
    WARP_THREADS = 32
};

typedef struct {
    const Sketch *sketch;
    const FuzzInput *in; /* these two are the block's */
    uint32_t *out;
    Wide *values[SKETCH_NODES]; /* by thread, then by lane */
    uint8_t scratch[FUZZ_BLOCK_THREADS][SCRATCH_SPACES][SKETCH_SCRATCH_BYTES];
} Block;

/* One node, in one thread. */
typedef struct {
    Block *block;
    const SketchNode *node;
    unsigned thread;
    Wide *result;
    const Wide *args[SKETCH_ARGS];
    SketchType from; /* of the first operand */
} Work;

static Wide *value_of(const Block *block, unsigned node, unsigned thread)
{
    return block->values[node] + (size_t)thread * block->sketch->nodes[node].type.lanes;
}

static SignedWide as_signed(Wide value, unsigned bits)
{
    return (SignedWide)(value << (128 - bits)) >> (128 - bits);
}

static Wide apply(const SketchNode *node, SketchType from, Wide a, Wide b, Wide c)
{
    b = sketch_guard(node->operation->guard, from.bits, b);
    SketchLane lane = {a,
                       b,
                       c,
                       as_signed(a, from.bits),
                       as_signed(b, from.bits),
                       .bits = node->type.bits,
                       .from = from.bits};
    if (from.is_float) {
        ValueType type = sketch_float_type(from.bits);
        lane.fa = value_to_double(type, (uint64_t)a);
        lane.fb = value_to_double(type, (uint64_t)b);
        lane.fc = value_to_double(type, (uint64_t)c);
    }
    return node->operation->rule(&lane) & sketch_mask(node->type.bits);
}

static void read_lanes(Wide *lanes, SketchType type, const uint8_t *bytes)
{
    size_t size = sketch_container(type).bits / 8u;
    for (unsigned i = 0; i < type.lanes; i++) {
        lanes[i] = 0;
        memcpy(&lanes[i], bytes + i * size, size);
        lanes[i] &= sketch_mask(type.bits);
    }
}

static void write_lanes(uint8_t *bytes, SketchType type, const Wide *lanes)
{
    for (size_t i = 0, size = type.bits / 8u; i < type.lanes; i++)
        memcpy(bytes + i * size, &lanes[i], size);
}

static void run_output(const Work *work)
{
    uint32_t *out = work->block->out + (size_t)work->thread * FUZZ_OUTPUT_WORDS;
    unsigned word = work->node->offset;
    for (unsigned lane = 0; lane < work->from.lanes; lane++) {
        for (unsigned at = 0; at < work->from.bits; at += 32, word++) {
            uint32_t *sum = &out[word % FUZZ_OUTPUT_WORDS];
            *sum = *sum * SKETCH_OUTPUT_FACTOR + (uint32_t)(work->args[0][lane] >> at);
        }
    }
}

static void run_repack(const Work *work)
{
    SketchType to = work->node->type, from = work->from;
    memset(work->result, 0, to.lanes * sizeof(Wide));
    for (unsigned bit = 0; bit < (unsigned)to.bits * to.lanes; bit++)
        work->result[bit / to.bits] |= (work->args[0][bit / from.bits] >> bit % from.bits & 1)
                                       << bit % to.bits;
}

static void run_access(const Work *work)
{
    const SketchNode *node = work->node;
    uint8_t *scratch = work->block->scratch[work->thread][node->space];
    uint8_t *place = scratch + node->offset + ((size_t)*work->args[0] & node->mask) * node->align;
    if (node->type.bits)
        read_lanes(work->result, node->type, place);
    if (sketch_kind(node) == SKETCH_STORE)
        write_lanes(place, sketch_arg(work->block->sketch, node, 1)->type, work->args[1]);
    if (sketch_kind(node) == SKETCH_ATOMIC)
        write_lanes(
            place, node->type,
            &(Wide){apply(node, node->type, *work->result, *work->args[1], *work->args[2])});
    if (sketch_kind(node) == SKETCH_COPY)
        memmove(place, scratch + node->constant, node->length);
    if (sketch_kind(node) == SKETCH_FILL)
        memset(place, (int)*work->args[1], node->length);
}

static Wide of_thread(const Work *work, unsigned thread)
{
    return *value_of(work->block, work->node->args[0], thread);
}

static Wide ballot(const Work *work)
{
    Wide bits = 0;
    for (unsigned lane = 0; lane < WARP_THREADS; lane++)
        bits |= of_thread(work, work->thread / WARP_THREADS * WARP_THREADS + lane) << lane;
    return bits;
}

static Wide reduced(const Work *work)
{
    Wide total = work->args[0][0];
    for (unsigned i = 1; i < work->from.lanes; i++)
        total = apply(work->node, work->from, total, work->args[0][i], 0);
    return total;
}

static Wide compute_lane(const Work *work, unsigned lane)
{
    const SketchNode *node = work->node;
    const Wide *const *args = work->args;
    unsigned lanes = work->from.lanes, source = 0;
    if (sketch_kind(node) == SKETCH_CONSTANT)
        return sketch_constant(node, lane);
    if (sketch_kind(node) == SKETCH_EXTRACT)
        return args[0][*args[1] % lanes];
    if (sketch_kind(node) == SKETCH_INSERT)
        return lane == *args[1] % lanes ? *args[2] : args[0][lane];
    if (sketch_kind(node) == SKETCH_SHUFFLE) {
        source = sketch_shuffle_source(work->block->sketch, node, lane);
        return args[source / lanes][source % lanes];
    }
    if (sketch_kind(node) == SKETCH_REDUCE)
        return reduced(work);
    if (sketch_kind(node) == SKETCH_EXCHANGE || sketch_kind(node) == SKETCH_WARP_SHUFFLE)
        return of_thread(work, work->thread ^ (unsigned)node->constant);
    if (sketch_kind(node) == SKETCH_BROADCAST)
        return of_thread(work, (unsigned)node->constant);
    if (sketch_kind(node) == SKETCH_BALLOT)
        return ballot(work);
    return apply(node, work->from, args[0][lane], args[1][lane], args[2][lane]);
}

static void run_node(Block *block, unsigned index, unsigned thread)
{
    static const Wide zeros[SKETCH_LANES];
    const SketchNode *node = &block->sketch->nodes[index];
    Work work = {block,
                 node,
                 thread,
                 value_of(block, index, thread),
                 {zeros, zeros, zeros},
                 sketch_arg(block->sketch, node, 0)->type};
    for (unsigned a = 0; a < node->operation->arity; a++)
        work.args[a] = value_of(block, node->args[a], thread);
    if (sketch_kind(node) == SKETCH_INPUT)
        read_lanes(work.result, node->type, (const uint8_t *)&block->in[thread] + node->offset);
    else if (sketch_kind(node) == SKETCH_OUTPUT)
        run_output(&work);
    else if (sketch_kind(node) == SKETCH_REPACK)
        run_repack(&work);
    else if (sketch_is_access(node))
        run_access(&work);
    else
        for (unsigned lane = 0; lane < node->type.lanes; lane++)
            work.result[lane] = compute_lane(&work, lane);
}

static void copy_value(const Block *block, unsigned to, unsigned from, unsigned thread)
{
    memmove(value_of(block, to, thread), value_of(block, from, thread),
            block->sketch->nodes[to].type.lanes * sizeof(Wide));
}

static void run_range(Block *block, unsigned from, unsigned to, unsigned first, unsigned last);

static void run_region(Block *block, unsigned begin, unsigned end, unsigned thread)
{
    const SketchNode *opening = &block->sketch->nodes[begin], *closing = &block->sketch->nodes[end];
    if (sketch_kind(opening) == SKETCH_IF) {
        bool taken = *value_of(block, opening->args[0], thread);
        if (taken)
            run_range(block, begin + 1, end, thread, thread);
        copy_value(block, end, closing->args[!taken], thread);
        return;
    }
    bool counts = sketch_kind(opening + 1) == SKETCH_COUNTER;
    Wide repeats = *value_of(block, opening->args[1], thread) & SKETCH_TRIP_MASK;
    for (unsigned trip = 0; trip <= repeats; trip++) {
        copy_value(block, begin, trip ? end : opening->args[0], thread);
        if (counts)
            *value_of(block, begin + 1, thread) = trip;
        run_range(block, begin + 1 + counts, end, thread, thread);
        copy_value(block, end, closing->args[0], thread);
    }
}

/* The nodes before `to`, in the threads from `first` to `last`. */
static void run_range(Block *block, unsigned from, unsigned to, unsigned first, unsigned last)
{
    for (unsigned index = from; index < to; index++) {
        SketchKind kind = sketch_kind(&block->sketch->nodes[index]);
        unsigned begin = index;
        if (kind == SKETCH_IF || kind == SKETCH_LOOP)
            index = sketch_region_end(block->sketch, begin);
        for (unsigned thread = first; thread <= last; thread++) {
            if (index == begin)
                run_node(block, index, thread);
            else
                run_region(block, begin, index, thread);
        }
    }
}

static void fill_scratch(Block *block, SketchSpace space)
{
    unsigned words = sketch_scratch_size(block->sketch, space) / 4;
    for (unsigned thread = 0; thread < FUZZ_BLOCK_THREADS; thread++) {
        uint32_t input[SKETCH_INPUT_WORDS];
        memcpy(input, &block->in[thread], sizeof input);
        for (unsigned i = 0; i < words; i++)
            value_store(VALUE_U32, block->scratch[thread][space], i,
                        input[i % SKETCH_INPUT_WORDS] + i * SKETCH_SCRATCH_STEP);
    }
}

void sketch_expect(const void *program, const FuzzInput *in, uint32_t *out)
{
    const Sketch *sketch = program;
    g_autofree Block *block = g_new(Block, 1);
    block->sketch = sketch;
    for (unsigned i = 0; i < sketch->count; i++)
        block->values[i] =
            g_new(Wide, (size_t)FUZZ_BLOCK_THREADS * MAX(sketch->nodes[i].type.lanes, 1u));
    for (size_t first = 0; first < FUZZ_THREADS; first += FUZZ_BLOCK_THREADS) {
        block->in = in + first;
        block->out = out + first * FUZZ_OUTPUT_WORDS;
        fill_scratch(block, SCRATCH_LOCAL);
        fill_scratch(block, SCRATCH_SHARED);
        run_range(block, 0, sketch->count, 0, FUZZ_BLOCK_THREADS - 1);
    }
    for (unsigned i = 0; i < sketch->count; i++)
        g_free(block->values[i]);
}
