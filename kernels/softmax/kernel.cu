// The softmax of each row, one warp a row: the maximum and the sum by butterfly shuffles.
#include "diffkern.h"

extern "C" __global__ void softmax(const float *logit_data, float *share_data, int rows,
                                   int columns)
{
    int row = blockIdx.x * blockDim.y + threadIdx.y;
    if (row >= rows)
        return;
    auto logits = dk::span(logit_data + row * columns, columns);
    auto shares = dk::span(share_data + row * columns, columns);

    float greatest = logits[0];
    for (int i = threadIdx.x; i < columns; i += 32)
        greatest = fmaxf(greatest, logits[i]);
    for (int mask = 16; mask > 0; mask /= 2)
        greatest = fmaxf(greatest, __shfl_xor_sync(0xffffffffu, greatest, mask));

    float sum = 0;
    for (int i = threadIdx.x; i < columns; i += 32) {
        shares[i] = expf(logits[i] - greatest);
        sum += shares[i];
    }
    for (int mask = 16; mask > 0; mask /= 2)
        sum += __shfl_xor_sync(0xffffffffu, sum, mask);

    for (int i = threadIdx.x; i < columns; i += 32)
        shares[i] /= sum;
}
