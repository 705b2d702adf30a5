// Exclusive prefix sums of each row, by an up-sweep and a down-sweep over a tree in dynamic shared
// memory. A block of T threads takes up to 2 T elements, and T is a power of two.
#include "diffkern.h"

extern "C" __global__ void scan(const unsigned *value_data, unsigned *prefix_data, int columns)
{
    extern __shared__ unsigned nodes[];
    int width = 2 * blockDim.x, thread = threadIdx.x;
    auto tree = dk::span(nodes, width);
    auto values = dk::span(value_data + blockIdx.x * columns, columns);
    auto prefixes = dk::span(prefix_data + blockIdx.x * columns, columns);

    for (int i = thread; i < width; i += blockDim.x)
        tree[i] = i < columns ? values[i] : 0;
    for (int gap = 1; gap < width; gap *= 2) {
        int right = 2 * gap * (thread + 1) - 1;
        __syncthreads();
        if (right < width)
            tree[right] += tree[right - gap];
    }
    if (thread == 0)
        tree[width - 1] = 0;
    for (int gap = width / 2; gap > 0; gap /= 2) {
        int right = 2 * gap * (thread + 1) - 1;
        __syncthreads();
        if (right < width) {
            unsigned left = tree[right - gap];
            tree[right - gap] = tree[right];
            tree[right] += left;
        }
    }
    __syncthreads();
    for (int i = thread; i < columns; i += blockDim.x)
        prefixes[i] = tree[i];
}
