/* Adds a number to every element. Julia's integers wrap. */
#include <stdint.h>

typedef struct {
    uint64_t *data;
    int64_t size_bytes, dims[1], length;
} Array;

typedef struct {
    Array source;
    uint8_t keeps;
    int64_t default_index, addend, axes[1];
} Broadcast;

void reference(Array dest, Broadcast bc, int64_t rounds)
{
    (void)rounds;
    for (int64_t i = 0; i < dest.length; i++)
        dest.data[i] = bc.source.data[bc.keeps ? i : bc.default_index - 1] + (uint64_t)bc.addend;
}
