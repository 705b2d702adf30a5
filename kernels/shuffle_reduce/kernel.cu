// Each block sums a row: within warps by shuffles, then across them through shared memory.
#include "diffkern.h"

template <typename Number> __device__ Number warp_sum(Number value)
{
    for (int distance = 16; distance > 0; distance /= 2)
        value += __shfl_down_sync(0xffffffffu, value, distance);
    return value;
}

template <typename Number, int Threads>
__global__ void shuffle_reduce(const Number *value_data, Number *sum_data, int columns)
{
    __shared__ Number warp_sums[Threads / 32];
    auto row = dk::span(value_data + blockIdx.x * columns, columns);
    auto partial = dk::span(warp_sums);
    int lane = threadIdx.x % 32, warp = threadIdx.x / 32;

    Number sum = 0;
    for (int i = threadIdx.x; i < columns; i += Threads)
        sum += row[i];
    sum = warp_sum(sum);
    if (lane == 0)
        partial[warp] = sum;
    __syncthreads();
    if (warp == 0) {
        sum = warp_sum(lane < Threads / 32 ? partial[lane] : 0);
        if (lane == 0)
            dk::span(sum_data, gridDim.x)[blockIdx.x] = sum;
    }
}
