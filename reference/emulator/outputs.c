/* What a run left in its output buffers. */
#include <inttypes.h>
#include <string.h>

#include "reference/emulator/machine.h"

#define EACH_BYTE(marks) (0x0101010101010101u * (marks))

static Region *region_of(const Machine *machine, guint buffer)
{
    return &machine->regions[machine->region_count - machine->workload->buffers->len + buffer];
}

/* The first byte at or after `offset` that was written with a suspect value, or the size. */
static uint64_t next_suspect(const Region *region, uint64_t offset)
{
    for (uint64_t marks; offset + sizeof marks <= region->size_bytes; offset += sizeof marks) {
        memcpy(&marks, region->marks + offset, sizeof marks);
        if (marks >> TAINT_KINDS & (marks | marks >> TAINT_RACY) & EACH_BYTE(1))
            break;
    }
    while (offset < region->size_bytes &&
           !(region->marks[offset] & BYTE_WRITTEN && region->marks[offset] & MARK_SUSPECT))
        offset++;
    return offset;
}

/* `out[i] = c ? x : out[i]` puts the poison back, and so writes nothing. The judge fails such an
 * element if the reference writes it. */
static bool holds_poison(const Region *region, const Buffer *buffer, uint64_t index)
{
    return buffer->poisoned &&
           value_load(buffer->type, region->bytes, index) ==
               value_load(buffer->type, g_bytes_get_data(buffer->initial, nullptr), index);
}

static void report_undefined(Machine *machine, const Region *region, uint64_t offset, size_t size)
{
    const UndefinedStore *store = &machine->undefined_store;
    uint64_t address = region_address((uint64_t)(region - machine->regions)) + offset;
    bool is_known = store->story && address - store->address < sizeof(uint64_t);
    machine_fail(machine, VERDICT_FAULT,
                 "an uninitialised or undefined value reaches %s[%" PRIu64 "]%s", region->name,
                 offset / size, is_known ? store->story : "");
}

/* Nothing judges an input, so a store there would go unseen. */
static void check_unchanged(Machine *machine, const Region *region, const Buffer *buffer)
{
    const uint8_t *initial = g_bytes_get_data(buffer->initial, nullptr);
    if (machine->failure.detail || region->size_bytes == 0 ||
        memcmp(region->bytes, initial, region->size_bytes) == 0)
        return;
    uint64_t at = 0;
    while (region->bytes[at] == initial[at])
        at++;
    machine_fail(machine, VERDICT_FAULT,
                 "a write to the input %s[%" PRIu64 "]; if that is meant, give it the role 'inout' "
                 "or 'scratch'",
                 region->name, at / value_size(buffer->type));
}

void outputs_check(Machine *machine)
{
    const GPtrArray *buffers = machine->workload->buffers;
    for (guint i = 0; i < buffers->len; i++) {
        const Buffer *buffer = buffers->pdata[i];
        Region *region = region_of(machine, i);
        if (region->is_input)
            check_unchanged(machine, region, buffer);
        if (!region->is_output || !region->tainted)
            continue;
        size_t size = value_size(buffer->type);
        for (uint64_t at = 0; (at = next_suspect(region, at)) < region->size_bytes; at++) {
            if (region->marks[at] & MARK_RACY) {
                race_used(machine->race, RACE_USE_OUTPUT, RACE_NO_SITE);
                return;
            }
            if (holds_poison(region, buffer, at / size))
                region->marks[at] = MARK_UNDEFINED;
            else if (!machine->failure.detail)
                report_undefined(machine, region, at, size);
        }
    }
}

/* Once a choice has steered a branch or an address, any element could have come out otherwise,
 * even one that was not written. */
static GBytes *element_flags(const Region *region, const Buffer *buffer, unsigned steered)
{
    size_t count = buffer_count(buffer), size = value_size(buffer->type);
    uint8_t *flags = g_malloc(count);
    for (size_t i = 0; i < count; i++) {
        uint64_t marks = bits_load(region->marks + i * size, size) | steered;
        flags[i] = (uint8_t)((marks & EACH_BYTE(BYTE_WRITTEN) ? ELEMENT_WRITTEN : 0) |
                             (marks & EACH_BYTE(MARK_CHOICE) ? ELEMENT_CHOICE : 0) |
                             (marks & EACH_BYTE(MARK_ORDER) ? ELEMENT_ORDER : 0));
    }
    return g_bytes_new_take(flags, count);
}

void outputs_collect(Machine *machine, unsigned steered, Outcome *outcome)
{
    const GPtrArray *buffers = machine->workload->buffers;
    for (guint i = 0; i < buffers->len; i++) {
        Region *region = region_of(machine, i);
        if (!region->is_output)
            continue;
        if (region->marks)
            outcome->flags->pdata[i] = element_flags(region, buffers->pdata[i], steered);
        outcome->buffers->pdata[i] =
            g_bytes_new_take(g_steal_pointer(&region->bytes), region->size_bytes);
    }
}
