// Each kind of atomic, on statistics that do not depend on the order of the threads: a key's low
// bits choose its group. The sum of the weights is the exception, within rounding.
#include "diffkern.h"

struct Group {
    int least, greatest;
    unsigned all_bits, any_bits, parity, product, laps, countdown;
};

__device__ void atomic_multiply(unsigned *product, unsigned factor)
{
    unsigned seen = atomicOr(product, 0u), assumed;
    do {
        assumed = seen;
        seen = atomicCAS(product, assumed, assumed * factor);
    } while (seen != assumed);
}

extern "C" __global__ void atomics(const int *key_data, const float *weight_data, Group *groups,
                                   unsigned long long *key_sums, float *weight_sums, int *negatives,
                                   unsigned *negative_count, int n)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n)
        return;
    int key = dk::span(key_data, n)[i];
    unsigned bits = key, index = bits % GROUPS;
    Group &group = dk::span(groups, GROUPS)[index];

    atomicMin(&group.least, key);
    atomicMax(&group.greatest, key);
    atomicAnd(&group.all_bits, bits);
    atomicOr(&group.any_bits, bits);
    atomicXor(&group.parity, bits);
    atomic_multiply(&group.product, bits | 1);
    atomicInc(&group.laps, 4u);
    atomicSub(&group.countdown, 3u);
    atomicAdd(&dk::span(key_sums, GROUPS)[index], (unsigned long long)key);
    atomicAdd(&dk::span(weight_sums, GROUPS)[index], dk::span(weight_data, n)[i]);
    if (key < 0)
        dk::span(negatives, n)[atomicAdd(negative_count, 1u)] = key;
}
