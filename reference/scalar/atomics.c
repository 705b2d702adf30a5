/* Statistics of the keys in each group, and the list of negative keys. */
#include <stdint.h>

typedef struct {
    int32_t least, greatest;
    uint32_t all_bits, any_bits, parity, product, laps, countdown;
} Group;

void reference(const int32_t *keys, const float *weights, Group *groups, uint64_t *key_sums,
               float *weight_sums, int32_t *negatives, uint32_t *negative_count, int n)
{
    for (int i = 0; i < n; i++) {
        uint32_t bits = (uint32_t)keys[i], index = bits % GROUPS;
        Group *group = &groups[index];
        group->least = keys[i] < group->least ? keys[i] : group->least;
        group->greatest = keys[i] > group->greatest ? keys[i] : group->greatest;
        group->all_bits &= bits;
        group->any_bits |= bits;
        group->parity ^= bits;
        group->product *= bits | 1;
        group->laps = (group->laps + 1) % 5;
        group->countdown -= 3;
        key_sums[index] += (uint64_t)keys[i];
        weight_sums[index] += weights[i];
        if (keys[i] < 0)
            negatives[(*negative_count)++] = keys[i];
    }
}
