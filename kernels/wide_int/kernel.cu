// 64-bit and 128-bit integer arithmetic: carries, high products, shifts across words, division.
#include "diffkern.h"

using u64 = unsigned long long;
using u128 = unsigned __int128;

constexpr int RESULTS = 8;

__device__ u128 join(u64 low, u64 high)
{
    return (u128)high << 64 | low;
}

extern "C" __global__ void wide_int(const u64 *operand_data, u64 *result_data, int n)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n)
        return;
    auto operands = dk::span(operand_data, 4 * n);
    auto words = dk::span(result_data, 2 * RESULTS * n);
    u64 a_low = operands[4 * i], b_low = operands[4 * i + 2];
    u128 a = join(a_low, operands[4 * i + 1]), b = join(b_low, operands[4 * i + 3]);
    unsigned shift = b_low % 128;
    u64 divisor = b_low ? b_low : 1;

    u128 results[RESULTS] = {
        a + b,
        a - b,
        a * b,
        a << shift,
        (u128)((__int128)a >> shift),
        join(__umul64hi(a_low, b_low), __mul64hi(a_low, b_low)),
        join(a_low / divisor, a_low % divisor),
        join((a < b) + 2 * ((__int128)a < (__int128)b), __clzll(a_low) + 256 * __popcll(b_low)),
    };
    for (int k = 0; k < RESULTS; k++) {
        words[2 * (RESULTS * i + k)] = (u64)results[k];
        words[2 * (RESULTS * i + k) + 1] = (u64)(results[k] >> 64);
    }
}
