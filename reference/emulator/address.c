/* From an instruction's operand to a place in memory. Every access is checked here, so no PTX can
 * reach host memory outside the machine's regions. */
#include <inttypes.h>

#include "reference/emulator/memory.h"
#include "reference/emulator/simd.h"

VECTOR_FUNCTION(bool, add_offset, (Exec * x, const Register *base, uint64_t offset),
                (x, base, offset))
{
    /* The spaces with windows have 32-bit addresses. */
    const uint64_t window = space_window(x->op->space), kept = window ? UINT32_MAX : UINT64_MAX;
    EACH_LANE (lane)
        x->address[lane] = ((base->u64[lane] + offset) & kept) + window;
    return true;
}

bool memory_resolve(Exec *x)
{
    const Op *op = x->op;
    const Register *base = x->s[op->address_source];
    uint64_t offset = (uint64_t)op->offset;
    if (op->flags & FORM_ON_STACK)
        offset += (uint64_t)STACK_START + x->frame->base;
    Taint taint = base->taint & x->mask;
    if (x->checked && (taint[0] | taint[1] | taint[2] | taint[3]) &&
        !exec_require(x, op->address_source, x->mask, "an address"))
        return false;
    return add_offset(x, base, offset);
}

/* Field by field: copying a whole Area that was just built stalls the host's loads. */
ALWAYS_INLINE void set_area(Area *area, PtxSpace space, const char *name, uint64_t start,
                            uint64_t size_bytes, Region *region)
{
    area->space = space;
    area->name = name;
    area->start = area->base = start;
    area->size_bytes = size_bytes;
    area->region = region;
    area->lanes = 0;
}

ALWAYS_INLINE void set_whole_region(Area *area, PtxSpace space, Region *region, uint64_t start)
{
    set_area(area, space, region->name, start, region->size_bytes, region);
}

ALWAYS_INLINE void find_area(const Exec *x, uint32_t lane, uint64_t address, Area *area)
{
    Machine *machine = x->machine;
    GPtrArray *const *variables = machine->program->variables;
    uint64_t slot = address >> SLOT_SHIFT, window = slot << SLOT_SHIFT;
    uint64_t cell = ((address - window) >> CELL_SHIFT) - 1, start = window + cell_address(cell);
    if (slot - SLOT_FIRST_REGION < machine->region_count) {
        set_whole_region(area, PTX_GLOBAL, &machine->regions[slot - SLOT_FIRST_REGION],
                         region_address(slot - SLOT_FIRST_REGION));
    } else if (slot == SLOT_LOCAL) {
        set_area(area, PTX_LOCAL, "the stack", window + STACK_START, x->frame->top[lane], nullptr);
    } else if (slot == SLOT_SHARED && cell < variables[PTX_SHARED]->len) {
        const Variable *variable = variables[PTX_SHARED]->pdata[cell];
        SharedCell place = machine->launch.cells[cell];
        set_area(area, PTX_SHARED, variable->declaration->name, start, place.size_bytes,
                 &x->block->shared);
        area->base = start - place.offset;
    } else if (slot == SLOT_CONST && cell < variables[PTX_CONST]->len) {
        set_whole_region(area, PTX_CONST, &machine->constants[cell], start);
    } else if (slot == SLOT_PARAM && cell == 0) {
        set_whole_region(area, PTX_PARAM, &machine->launch.parameters, start);
    } else {
        set_area(area, PTX_GENERIC, nullptr, 0, 0, nullptr);
    }
}

Place memory_place(const Exec *x, uint64_t address)
{
    Area area;
    find_area(x, first_lane(x->mask), address, &area);
    Place place = {.space = area.space, .offset = address - area.base};
    place.size_bytes =
        area.region ? area.region->size_bytes : (uint64_t)x->warp->stack_words * WORD_BYTES;
    if (area.space == PTX_GLOBAL) {
        place.region = area.region->index;
    } else if (area.space == PTX_CONST) {
        place.space = PTX_GLOBAL;
        place.region = x->machine->region_count + (uint32_t)(area.region - x->machine->constants);
    }
    return place;
}

VECTOR_FUNCTION(uint32_t, lanes_within,
                (const Exec *x, const uint64_t *addresses, uint64_t start, uint64_t last,
                 uint64_t misalignment),
                (x, addresses, start, last, misalignment))
{
    (void)x;
    /* The sign of each of these says that something is wrong, with no comparison to vectorise. */
    uint64_t outside = 0;
    EACH_LANE (lane) {
        uint64_t offset = addresses[lane] - start;
        uint64_t wrong = offset | (last - offset) | (0 - (offset & misalignment));
        outside |= wide_lane_bit[lane] & (0 - (wrong >> 63));
    }
    return ~(uint32_t)outside;
}

static bool is_allowed(const Access *access, PtxSpace space)
{
    if (access->space != PTX_GENERIC && access->space != space)
        return false;
    if (access->kind == RACE_LOAD)
        return space != PTX_GENERIC;
    return space == PTX_GLOBAL || space == PTX_SHARED ||
           (space == PTX_LOCAL && access->kind == RACE_STORE);
}

static void report(Exec *x, const Access *access, const Area *area, uint32_t lane)
{
    uint64_t address = access->addresses[lane], offset = address - area->start;
    unsigned size_bytes = access->size_bytes * access->count;
    const char *verb = access->kind == RACE_LOAD ? "read"
                       : access->kind == RACE_STORE || access->kind == RACE_COPY_START
                           ? "write"
                           : "atomic update";
    g_autoptr(GString) name = g_string_new(nullptr);
    describe_variable(area->name ?: "", name);
    if (area->space == PTX_GENERIC)
        exec_fault(x, lane,
                   "an out-of-bounds %s of %u bytes at 0x%" PRIx64 ", which is in no buffer", verb,
                   size_bytes, address - space_window(access->space));
    else if (!is_allowed(access, area->space))
        exec_fault(x, lane, "'%s' cannot be used on %s, which is in .%s memory", x->op->opcode,
                   name->str, ptx_space_names[area->space]);
    else if (offset % size_bytes != 0 && offset < area->size_bytes)
        exec_fault(x, lane, "a misaligned %s of %u bytes at %s+%" PRIu64, verb, size_bytes,
                   name->str, offset);
    else
        exec_fault(x, lane,
                   "an out-of-bounds %s of %u bytes at %s%+" PRId64 ", which has %" PRIu64
                   " bytes of %s memory",
                   verb, size_bytes, name->str, (int64_t)offset, area->size_bytes,
                   ptx_space_names[area->space]);
}

bool memory_find(Exec *x, const Access *access, uint32_t lanes, Area *area)
{
    uint32_t first = first_lane(lanes);
    uint64_t size_bytes = (uint64_t)access->size_bytes * access->count;
    find_area(x, first, access->addresses[first], area);
    if (area->size_bytes >= size_bytes && is_allowed(access, area->space))
        area->lanes = lanes & lanes_within(x, access->addresses, area->start,
                                           area->size_bytes - size_bytes, size_bytes - 1);
    if (area->lanes >> first & 1)
        return true;
    report(x, access, area, first);
    return false;
}
