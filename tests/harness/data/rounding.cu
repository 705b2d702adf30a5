// The kernels of rounding_cases.inc, as NAME_f32 and NAME_f64.
#ifndef INFINITY
#define INFINITY __int_as_float(0x7f800000)
#endif

#define DEFINE_BINARY(name, Type, instruction, reg)                                                \
    static __device__ Type name(Type a, Type b)                                                    \
    {                                                                                              \
        asm(instruction " %0, %0, %1;" : "+" reg(a) : reg(b));                                     \
        return a;                                                                                  \
    }
DEFINE_BINARY(half_add, unsigned short, "add.f16", "h")
DEFINE_BINARY(half_mul, unsigned short, "mul.f16", "h")
DEFINE_BINARY(pair_add, unsigned, "add.f16x2", "r")
DEFINE_BINARY(pair_mul, unsigned, "mul.f16x2", "r")

static __device__ unsigned short half_of(float number)
{
    unsigned short half;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(half) : "f"(number));
    return half;
}

#define DEVICE_CASE CASE
#define CASE(name, Out, standing, ...)                                                             \
    extern "C" __global__ void NAMED(name)(const T *x, const T *y, Out *out)                       \
    {                                                                                              \
        int i = blockIdx.x * blockDim.x + threadIdx.x;                                             \
        __VA_ARGS__                                                                                \
    }

#define T float
#define NAMED(name) name##_f32
#include "rounding_cases.inc"
#undef T
#undef NAMED

#define T double
#define NAMED(name) name##_f64
#include "rounding_cases.inc"
