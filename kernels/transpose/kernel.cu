// A matrix transpose through a padded tile in shared memory, with ragged tiles at the edges.
#include "diffkern.h"

constexpr int TILE = 32;
constexpr int PITCH = TILE + 1;

extern "C" __global__ void transpose(const float *__restrict__ in_data,
                                     float *__restrict__ out_data, int rows, int columns)
{
    __shared__ float tile_data[TILE * PITCH];
    auto tile = dk::span(tile_data);
    auto in = dk::span(in_data, rows * columns);
    auto out = dk::span(out_data, rows * columns);
    int top = blockIdx.y * TILE, left = blockIdx.x * TILE, x = threadIdx.x;

    for (int y = threadIdx.y; y < TILE; y += blockDim.y) {
        if (top + y < rows && left + x < columns)
            tile[y * PITCH + x] = in[(top + y) * columns + left + x];
    }
    __syncthreads();
    for (int y = threadIdx.y; y < TILE; y += blockDim.y) {
        if (left + y < columns && top + x < rows)
            out[(left + y) * rows + top + x] = tile[x * PITCH + y];
    }
}
