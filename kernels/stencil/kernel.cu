// One explicit step of the heat equation by the five-point stencil, with insulated edges. A block
// stages its tile and a halo in shared memory.
#include "diffkern.h"

constexpr int TILE_WIDTH = 16, TILE_HEIGHT = 8;
constexpr int PITCH = TILE_WIDTH + 2, STAGED = PITCH * (TILE_HEIGHT + 2);

extern "C" __global__ void stencil(const float *in_data, float *out_data, int width, int height,
                                   float rate)
{
    __shared__ float tile_data[STAGED];
    auto tile = dk::span(tile_data);
    auto in = dk::span(in_data, width * height);
    int left = blockIdx.x * TILE_WIDTH, top = blockIdx.y * TILE_HEIGHT;

    for (int i = threadIdx.y * TILE_WIDTH + threadIdx.x; i < STAGED;
         i += TILE_WIDTH * TILE_HEIGHT) {
        int x = min(max(left + i % PITCH - 1, 0), width - 1);
        int y = min(max(top + i / PITCH - 1, 0), height - 1);
        tile[i] = in[y * width + x];
    }
    __syncthreads();

    int x = left + threadIdx.x, y = top + threadIdx.y;
    int at = (threadIdx.y + 1) * PITCH + threadIdx.x + 1;
    if (x < width && y < height) {
        float around = tile[at - 1] + tile[at + 1] + tile[at - PITCH] + tile[at + PITCH];
        dk::span(out_data, width * height)[y * width + x] =
            tile[at] + rate * (around - 4 * tile[at]);
    }
}
