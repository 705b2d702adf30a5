/* Ordering a function's basic blocks. Of a warp's diverged lanes, those at the earliest op run
 * first, so they meet again if each block comes after all that lead to it, a loop's exits come
 * after its body, and each loop has one way back. The order affects speed and never results. */
#include <string.h>

#include "reference/emulator/decoder.h"

enum {
    DEPTH_LEVELS = 32,
    JUMP_CHAIN_LIMIT = 8,
    LOOP_WORK_FACTOR = 64,
};

typedef struct {
    uint32_t first; /* its drafts, without `end` */
    uint32_t count;
    Draft end; /* whose targets are blocks here */
    uint32_t entered;
    uint32_t left; /* times in a depth-first search; 0 if unreachable */
    uint32_t depth;
    uint32_t loop; /* the last header, from 1, whose loop was found to hold it */
    GSList *predecessors;
    uint32_t waiting; /* forward edges from blocks not yet placed */
    uint32_t ways_in;
    uint32_t position; /* of its first draft, in the new order */
    uint32_t next_ready;
} BasicBlock;

typedef struct {
    Decoder *decoder;
    GArray *blocks;
} Graph;

static BasicBlock *block_at(const Graph *graph, uint32_t index)
{
    return &g_array_index(graph->blocks, BasicBlock, index);
}

static uint32_t table_length(const Draft *end)
{
    return end->table ? ((const BranchTable *)end->op.detail)->count : 0;
}

/* Some of them may be NO_LABEL. */
static uint32_t edge_count(const Draft *end)
{
    return 2 + table_length(end);
}

static uint32_t *edge(Draft *end, uint32_t i)
{
    return i == 0 ? &end->target : i == 1 ? &end->next : &end->table[i - 2];
}

#define FOR_EDGES(to, end)                                                                         \
    for (uint32_t to##_index = 0, *to;                                                             \
         to##_index < edge_count(end) && (to = edge(end, to##_index), true); to##_index++)         \
        if (*to != NO_LABEL)

static bool is_jump(const Draft *end)
{
    return end->op.form->kind == FORM_CONTROL && end->op.mode == CONTROL_BRANCH &&
           end->op.guard.type == PTX_NO_TYPE;
}

static bool falls_through(const Draft *end)
{
    uint32_t control = end->op.mode & CONTROL_MASK;
    return end->op.guard.type != PTX_NO_TYPE || end->op.form->kind == FORM_COLLECTIVE ||
           control == CONTROL_CALL || control == CONTROL_BARRIER;
}

static void split_blocks(Graph *graph)
{
    Decoder *decoder = graph->decoder;
    Draft *drafts = (Draft *)decoder->drafts->data;
    uint32_t count = decoder->drafts->len, blocks = 0;
    g_autofree uint32_t *block_of = g_new0(uint32_t, count + 1);
    for (uint32_t i = 0; i < count; i++) {
        block_of[i + 1] |= draft_ends_block(&drafts[i]);
        FOR_EDGES (to, &drafts[i]) {
            *to = g_array_index(decoder->labels, uint32_t, *to);
            block_of[*to] = 1;
        }
    }
    block_of[0] = 0;
    for (uint32_t i = 0; i <= count; i++)
        block_of[i] = blocks += block_of[i];

    for (uint32_t i = 0, first = 0; i < count; i++) {
        if (block_of[i + 1] == block_of[i])
            continue;
        BasicBlock block = {.first = first, .count = i - first, .end = drafts[i]};
        if (draft_ends_block(&block.end)) {
            FOR_EDGES (to, &block.end)
                *to = block_of[*to];
            if (falls_through(&block.end))
                block.end.next = block_of[i + 1];
        } else {
            decoder->statement = drafts[i].op.statement;
            block.end = draft_jump(decoder, block_of[i + 1]);
            block.count++;
        }
        g_array_append_val(graph->blocks, block);
        first = i + 1;
    }
}

static void skip_empty_jumps(const Graph *graph)
{
    for (guint i = 0; i < graph->blocks->len; i++) {
        FOR_EDGES (to, &block_at(graph, i)->end) {
            for (int hops = 0; hops < JUMP_CHAIN_LIMIT; hops++) {
                const BasicBlock *target = block_at(graph, *to);
                if (target->count == 0 && is_jump(&target->end))
                    *to = target->end.target;
            }
        }
    }
}

static void search(const Graph *graph)
{
    typedef struct {
        uint32_t block;
        uint32_t edge;
    } Visit;
    g_autofree Visit *path = g_new0(Visit, graph->blocks->len);
    uint32_t length = 1, time = 1;
    block_at(graph, 0)->entered = time++;
    while (length > 0) {
        Visit *visit = &path[length - 1];
        BasicBlock *block = block_at(graph, visit->block);
        if (visit->edge == edge_count(&block->end)) {
            block->left = time++;
            length--;
            continue;
        }
        uint32_t to = *edge(&block->end, visit->edge++);
        if (to == NO_LABEL)
            continue;
        BasicBlock *target = block_at(graph, to);
        target->predecessors =
            g_slist_prepend(target->predecessors, GUINT_TO_POINTER(visit->block));
        if (!target->entered) {
            target->entered = time++;
            path[length++] = (Visit){to, 0};
        }
    }
}

/* Whether the search reached `block` by way of `ancestor`. An edge to an ancestor closes a loop. */
static bool is_within(const BasicBlock *block, const BasicBlock *ancestor)
{
    return ancestor->entered <= block->entered && block->left <= ancestor->left;
}

/* Deepens every block of the header's loop, while `work` lasts. Returns its back edges. */
static uint32_t mark_loop(const Graph *graph, uint32_t index, int64_t *work)
{
    BasicBlock *header = block_at(graph, index);
    uint32_t back_edges = 0;
    for (GSList *from = header->predecessors; from; from = from->next)
        back_edges += is_within(block_at(graph, GPOINTER_TO_UINT(from->data)), header);
    if (back_edges == 0)
        return 0;
    g_autoptr(GPtrArray) body = g_ptr_array_new();
    g_ptr_array_add(body, header);
    header->loop = index + 1;
    for (guint i = 0; i < body->len && *work > 0; i++) {
        BasicBlock *block = body->pdata[i];
        block->depth = MIN(block->depth + 1, DEPTH_LEVELS - 1);
        for (GSList *from = block->predecessors; from; from = from->next, --*work) {
            BasicBlock *earlier = block_at(graph, GPOINTER_TO_UINT(from->data));
            if (earlier->loop != index + 1 && is_within(earlier, header)) {
                earlier->loop = index + 1;
                g_ptr_array_add(body, earlier);
            }
        }
    }
    return back_edges;
}

static void add_latch(const Graph *graph, uint32_t index)
{
    const BasicBlock *header = block_at(graph, index);
    for (GSList *from = header->predecessors; from; from = from->next) {
        BasicBlock *block = block_at(graph, GPOINTER_TO_UINT(from->data));
        if (is_within(block, header) && !block->end.table) {
            FOR_EDGES (to, &block->end)
                *to = *to == index ? graph->blocks->len : *to;
            graph->decoder->statement = block->end.op.statement;
        }
    }
    /* It counts as a leaf below the header. */
    BasicBlock latch = {.end = draft_jump(graph->decoder, index),
                        .entered = header->left,
                        .left = header->left,
                        .depth = header->depth};
    g_array_append_val(graph->blocks, latch);
}

static void find_loops(const Graph *graph)
{
    uint32_t count = graph->blocks->len;
    int64_t work = (int64_t)LOOP_WORK_FACTOR * graph->decoder->drafts->len;
    g_autofree bool *needs_latch = g_new0(bool, count);
    for (uint32_t i = 0; i < count; i++)
        needs_latch[i] = mark_loop(graph, i, &work) > 1;
    for (uint32_t i = 0; i < count; i++) {
        if (needs_latch[i])
            add_latch(graph, i);
        g_slist_free(block_at(graph, i)->predecessors);
    }
}

/* A topological order of the forward edges, which stays in the deepest loop that it can. */
static GPtrArray *sort_blocks(const Graph *graph)
{
    for (guint i = 0; i < graph->blocks->len; i++) {
        BasicBlock *block = block_at(graph, i);
        FOR_EDGES (to, &block->end) {
            BasicBlock *target = block_at(graph, *to);
            target->ways_in += block->entered > 0;
            target->waiting += block->entered > 0 && !is_within(block, target);
        }
    }
    GPtrArray *order = g_ptr_array_new();
    uint32_t ready[DEPTH_LEVELS] = {1};
    for (int depth = 0; depth >= 0;) {
        if (!ready[depth]) {
            depth--;
            continue;
        }
        BasicBlock *block = block_at(graph, ready[depth] - 1);
        ready[depth] = block->next_ready;
        g_ptr_array_add(order, block);
        FOR_EDGES (to, &block->end) {
            BasicBlock *target = block_at(graph, *to);
            if (is_within(block, target) || --target->waiting > 0)
                continue;
            target->next_ready = ready[target->depth];
            ready[target->depth] = *to + 1;
            depth = MAX(depth, (int)target->depth);
        }
    }
    return order;
}

void flow_order(Decoder *decoder)
{
    g_autoptr(GArray) blocks = g_array_new(false, false, sizeof(BasicBlock));
    Graph graph = {decoder, blocks};
    split_blocks(&graph);
    skip_empty_jumps(&graph);
    search(&graph);
    find_loops(&graph);
    g_autoptr(GPtrArray) order = sort_blocks(&graph);

    g_autoptr(GArray) written = decoder->drafts;
    GArray *drafts = decoder->drafts = g_array_sized_new(false, false, sizeof(Draft), written->len);
    for (guint i = 0; i < order->len; i++) {
        BasicBlock *block = order->pdata[i];
        const BasicBlock *following = i + 1 < order->len ? order->pdata[i + 1] : nullptr;
        block->position = drafts->len;
        g_array_append_vals(drafts, &g_array_index(written, Draft, block->first), block->count);
        if (!is_jump(&block->end) || block_at(&graph, block->end.target) != following ||
            following->ways_in > 1)
            g_array_append_val(drafts, block->end);
    }
    for (guint i = 0; i < drafts->len; i++)
        FOR_EDGES (to, &g_array_index(drafts, Draft, i))
            *to = block_at(&graph, *to)->position;
}
