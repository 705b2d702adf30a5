#include <cub/block/block_reduce.cuh>

extern "C" __global__ void k(int *data)
{
    using Reduce = cub::BlockReduce<int, 128>;
    __shared__ Reduce::TempStorage storage;
    int sum = Reduce(storage).Sum(data[threadIdx.x]);
    if (threadIdx.x == 0)
        data[0] = sum;
}
