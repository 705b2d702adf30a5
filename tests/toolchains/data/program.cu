// A whole program, as people write them.
#include <cuda_runtime.h>
#include <stdint.h>

#include <cassert>
#include <cfloat>
#include <cmath>
#include <cstdio>
#include <iostream>
#include <vector>

#define CHECK(call)                                                                                \
    if ((call) != cudaSuccess)                                                                     \
    std::cerr << "failed: " #call << std::endl
#define BOTH __host__ __device__

using std::vector;

struct Scale {
    float factor;
    BOTH float operator()(float x) const
    {
        return std::fmin(factor * std::exp(x), FLT_MAX);
    }
};

BOTH inline uint32_t twice(uint32_t x)
{
    return 2 * x;
}

namespace demo
{
template <typename T, int Step = 1> __global__ void apply(T *data, Scale scale)
{
    assert(data);
    data[twice(threadIdx.x) * Step] = scale(data[threadIdx.x]);
}

__global__ void clear(float *__restrict__ data)
{
    data[threadIdx.x] = 0;
}
} // namespace demo

static vector<float> iota(size_t count)
{
    vector<float> values(count);
#pragma omp parallel for
    for (size_t i = 0; i < count; i++)
        values[i] = i;
    return values;
}

int main()
{
    auto host = iota(64);
    float *device;
    CHECK(cudaMalloc(&device, 256));
    CHECK(cudaMemcpy(device, host.data(), 256, cudaMemcpyHostToDevice));
    demo::apply<float><<<1, 32>>>(device, Scale{2});
    std::cout << cudaGetErrorString(cudaDeviceSynchronize()) << "}\n";
}
