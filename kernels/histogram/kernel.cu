// A histogram of bytes. Each block counts in shared memory, then adds its counts to the total.
#include "diffkern.h"

constexpr int BINS = 256;

extern "C" __global__ void histogram(const unsigned char *byte_data, unsigned *total_data, int n)
{
    __shared__ unsigned block_counts[BINS];
    auto bytes = dk::span(byte_data, n);
    auto counts = dk::span(block_counts), totals = dk::span(total_data, BINS);

    for (int bin = threadIdx.x; bin < BINS; bin += blockDim.x)
        counts[bin] = 0;
    __syncthreads();
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
        atomicAdd(&counts[bytes[i]], 1u);
    __syncthreads();
    for (int bin = threadIdx.x; bin < BINS; bin += blockDim.x) {
        if (counts[bin])
            atomicAdd(&totals[bin], counts[bin]);
    }
}
