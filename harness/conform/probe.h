/* A probe is one instruction, with a choice of operands, in a kernel that runs it once a thread.
 * It depends only on its opcode and its row, so editing the table leaves other probes as they are.
 */
#pragma once

#include "reference/emulator/form.h"
#include "support/rng.h"
#include "support/workload.h"

enum {
    PROBE_BLOCK_THREADS = 64,
    PROBE_MOST_SOURCES = OP_MAX_SOURCES + 2,
    PROBE_MOST_RESULTS = OP_MAX_DESTINATIONS + 2,
    PROBE_TABLE_BYTES = 256, /* of fixed data in constant or parameter memory */
    PROBE_TILE_CELL_BYTES = 160,
};

/* The values that a source may take. */
typedef enum {
    DOMAIN_ANY,
    DOMAIN_NONZERO,
    DOMAIN_COUNT, /* mostly up to the width of a register */
    DOMAIN_BYTE,
    DOMAIN_LANE,
    DOMAIN_SIGNED_LANE,
    DOMAIN_UP_TO_4,
    DOMAIN_UP_TO_16,
    DOMAIN_COPY_SIZE,
    DOMAIN_GROUP,  /* a member mask: each warp is split in two */
    DOMAIN_SHARED, /* the lanes of a warp often have the same value */
    DOMAIN_PITCH,  /* the stride of a tile of the type */
    DOMAIN_MULTIPLICAND,
    DOMAIN_ACCUMULATOR,
} Domain;

typedef struct {
    PtxType type;
    unsigned register_bits; /* 1 for a predicate */
    Domain domain;
} ProbeValue;

typedef struct {
    const char *family;
    char *opcode;
    FormMatch match;
    char *name; /* the instruction, and where its memory is */
    char *body; /* the same, with what must come before and after it */
    /* What the manual makes the same as `body`, in plainer instructions; null if there is none. A
     * GPU that gives the two different answers contradicts itself. */
    char *reworded;
    const char *globals; /* Script.globals */
    /* Each thread has a cell of memory in `home`, unless that is PTX_GENERIC. */
    PtxSpace home;
    unsigned cell_bytes;
    PtxType cell_type;
    unsigned block_threads;
    unsigned case_divisor; /* it needs only this fraction of the cases */
    unsigned source_count;
    unsigned result_count;
    ProbeValue sources[PROBE_MOST_SOURCES];
    ProbeValue results[PROBE_MOST_RESULTS];
} Probe;

typedef struct {
    const char *const *patterns; /* globs for opcodes or families; none selects all */
    unsigned most_spellings;     /* of one row, and half as many for memory */
    unsigned every;              /* of those, the first and each at this distance from it */
    unsigned sm;
} ProbeChoice;

/* Probes (Probe), in the table's order. `unprobed` gets the spelling of each row that has none. */
GPtrArray *probes_enumerate(const ProbeChoice *choice, GPtrArray *unprobed);

/* "%r3" for the fourth source, if it has 32 bits. Results are numbered after all sources. */
void probe_append_register(GString *text, ProbeValue value, unsigned number);

/* A probe with its operands, each in eight bytes. An answer is the results, likewise by case, and
 * then the cells. */
typedef struct {
    const Probe *probe;
    unsigned cases;
    GBytes *operands;
    GBytes *cells;
    uint64_t key; /* of the name and the data */
} Sample;

void sample_init(Sample *sample, const Probe *probe, unsigned cases, uint64_t seed);
void sample_clear(Sample *sample);

/* Even, so that each case's operands are aligned to 16 bytes. */
static inline unsigned probe_operand_slots(const Probe *probe)
{
    return MAX((probe->source_count + 1) & ~1u, 2);
}

/* A value for a constant operand. */
uint64_t sample_constant(Rng *rng, ProbeValue value);

/* Hopper's includes wgmma. The caller frees it. */
char *kernel_target(unsigned sm);

/* A module's first lines, and the entry `k<index>`, whose text starts with this heading. */
#define PROBE_HEADING "\n// probe\n"
GString *kernel_begin_module(unsigned sm);
void kernel_append(GString *module, const Probe *probe, unsigned index);

/* Adds the buffers and the launch of entry `index`. Entries must be added in order from 0. */
void kernel_add_launch(Workload *workload, const Sample *sample, unsigned index);

/* The answer of entry `index`, from Outcome.buffers, or its flags from Outcome.flags. */
GBytes *kernel_answer(const GPtrArray *buffers, unsigned index);
