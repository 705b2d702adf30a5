/* Special registers (PTX ISA 10). Those that depend on the GPU or on timing carry MARK_ORDER. */
#include <string.h>

#include "reference/emulator/machine.h"

/* The first four each have three components. */
typedef enum {
    SPECIAL_TID = 0,
    SPECIAL_NTID = 3,
    SPECIAL_CTAID = 6,
    SPECIAL_NCTAID = 9,
    SPECIAL_LANEID = 12,
    SPECIAL_LANEMASK_EQ,
    SPECIAL_LANEMASK_LE,
    SPECIAL_LANEMASK_LT,
    SPECIAL_LANEMASK_GE,
    SPECIAL_LANEMASK_GT,
    SPECIAL_WARP_SZ,
    SPECIAL_DYNAMIC_SMEM_SIZE,
    SPECIAL_TOTAL_SMEM_SIZE, /* from here on, they are not the same on every GPU */
    SPECIAL_WARPID,
    SPECIAL_NWARPID,
    SPECIAL_SMID,
    SPECIAL_NSMID,
    SPECIAL_CLOCK,
    SPECIAL_CLOCK_HI,
    SPECIAL_GLOBALTIMER_LO,
    SPECIAL_GLOBALTIMER_HI,
    SPECIAL_CLOCK64, /* and from here on, they have 64 bits */
    SPECIAL_GLOBALTIMER,
    SPECIAL_GRIDID,
} Special;

static const char *const names[] = {
    "%tid.x",           "%tid.y",       "%tid.z",          "%ntid.x",         "%ntid.y",
    "%ntid.z",          "%ctaid.x",     "%ctaid.y",        "%ctaid.z",        "%nctaid.x",
    "%nctaid.y",        "%nctaid.z",    "%laneid",         "%lanemask_eq",    "%lanemask_le",
    "%lanemask_lt",     "%lanemask_ge", "%lanemask_gt",    "WARP_SZ",         "%dynamic_smem_size",
    "%total_smem_size", "%warpid",      "%nwarpid",        "%smid",           "%nsmid",
    "%clock",           "%clock_hi",    "%globaltimer_lo", "%globaltimer_hi", "%clock64",
    "%globaltimer",     "%gridid",
};
static_assert(G_N_ELEMENTS(names) == SPECIAL_GRIDID + 1);

/* How the names of those that the emulator lacks begin. */
static const char *const lacking[] = {
    "%tid",    "%ntid", "%ctaid", "%nctaid",    "%cluster",        "%ncluster",
    "%envreg", "%pm",   "%aggr_", "%reserved_", "%current_graph_", "%is_explicit_cluster",
};

enum {
    PROCESSORS = 132,
    WARPS_A_PROCESSOR = 64,
};

int special_find(const char *name, unsigned *bits, unsigned *marks)
{
    for (unsigned i = 0; i < G_N_ELEMENTS(names); i++) {
        if (strcmp(name, names[i]) == 0) {
            *bits = i >= SPECIAL_CLOCK64 ? 64 : 32;
            *marks = i >= SPECIAL_TOTAL_SMEM_SIZE ? MARK_ORDER : 0;
            return (int)i;
        }
    }
    *bits = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(lacking); i++) {
        if (g_str_has_prefix(name, lacking[i]))
            return 0;
    }
    return -1;
}

static uint32_t by_lane(uint32_t special, uint32_t lane)
{
    uint32_t equal = 1u << lane, less = equal - 1;
    const uint32_t values[] = {lane, equal, less | equal, less, ~less, ~(less | equal)};
    return values[special - SPECIAL_LANEID];
}

static uint64_t uniform(const Exec *x, uint32_t special)
{
    const Launch *launch = &x->machine->launch;
    if (special < SPECIAL_CTAID)
        return launch->step->block[special - SPECIAL_NTID];
    if (special < SPECIAL_NCTAID)
        return x->block->position[special - SPECIAL_CTAID];
    if (special < SPECIAL_LANEID)
        return launch->step->grid[special - SPECIAL_NCTAID];
    uint64_t clock = x->block->steps + x->op->cost;
    const uint64_t values[] = {
        [SPECIAL_WARP_SZ] = WARP_LANES,
        [SPECIAL_DYNAMIC_SMEM_SIZE] = launch->step->shared_bytes,
        [SPECIAL_TOTAL_SMEM_SIZE] = launch->shared_bytes,
        [SPECIAL_WARPID] = x->warp->index,
        [SPECIAL_NWARPID] = WARPS_A_PROCESSOR,
        [SPECIAL_SMID] = x->block->index % PROCESSORS,
        [SPECIAL_NSMID] = PROCESSORS,
        [SPECIAL_CLOCK] = clock,
        [SPECIAL_CLOCK_HI] = clock >> 32,
        [SPECIAL_GLOBALTIMER_LO] = clock,
        [SPECIAL_GLOBALTIMER_HI] = clock >> 32,
        [SPECIAL_CLOCK64] = clock,
        [SPECIAL_GLOBALTIMER] = clock,
        [SPECIAL_GRIDID] = x->machine->launches,
    };
    return values[special];
}

VECTOR_HANDLER(read_special)
{
    Register *result = x->d[0];
    uint32_t special = x->op->mode;
    if (special < SPECIAL_NTID) {
        memcpy(result->u32,
               &x->machine->launch.thread_index[special][(size_t)x->warp->index * WARP_LANES],
               sizeof result->u32);
    } else if (special >= SPECIAL_LANEID && special <= SPECIAL_LANEMASK_GT) {
        for (uint32_t lane = 0; lane < WARP_LANES; lane++)
            result->u32[lane] = by_lane(special, lane);
    } else if (special < SPECIAL_CLOCK64) {
        const uint32_t value = (uint32_t)uniform(x, special);
        EACH_LANE (lane)
            result->u32[lane] = value;
    } else {
        const uint64_t value = uniform(x, special);
        EACH_LANE (lane)
            result->u64[lane] = value;
    }
}
const Form special_form = {"mov", "", &read_special, .kind = FORM_LANEWISE};
