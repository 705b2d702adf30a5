// CUDA's keywords, vector types, built-in variables and C library, for clang.
#pragma once

#define __CUDACC__ 1
#define __host__ __attribute__((host))
#define __device__ __attribute__((device))
#define __global__ __attribute__((global))
#define __shared__ __attribute__((shared))
#define __constant__ __attribute__((constant))
#define __managed__ __attribute__((device))
#define __forceinline__ __inline__ __attribute__((always_inline))
#define __align__(n) __attribute__((aligned(n)))
#define __launch_bounds__(...) __attribute__((launch_bounds(__VA_ARGS__)))
#if __has_attribute(grid_constant)
#define __grid_constant__ __attribute__((grid_constant))
#else
#define __grid_constant__
#endif

// This prelude replaces these of CUDA's headers; the others are read as they are.
#define __HOST_DEFINES_H__
#define __HOST_CONFIG_H__
#define __VECTOR_TYPES_H__
#define __VECTOR_FUNCTIONS_H__
#define __COMMON_FUNCTIONS_H__
#define __DEVICE_FUNCTIONS_H__
#define __DEVICE_ATOMIC_FUNCTIONS_H__
#define __DEVICE_LAUNCH_PARAMETERS_H__
#define __MATH_FUNCTIONS_H__
#define __builtin_align__(n) __align__(n)
#define __no_return__ __attribute__((noreturn))
#define __annotate__(attribute) __attribute__((attribute))
#define __location__(attribute) __annotate__(attribute)
#define __device_builtin__
#define __device_builtin_texture_type__
#define __device_builtin_surface_type__
#define __cudart_builtin__
#define __specialization_static
#define __nv_pure__
#define __inline_hint__
#define __NV_SILENCE_DEPRECATION_BEGIN
#define __NV_SILENCE_DEPRECATION_END
#define __CUDA_HAS_ARCH_FAMILY_SPECIFIC(number) 0
#define __CUDA_HAS_ARCH_SPECIFIC(number) 0
#define CUDARTAPI
#define CUDARTAPI_CDECL

// Without debug information of their own, these take the line of their caller.
#define DK_INLINE __inline__ __attribute__((always_inline, nodebug))
#define DK_BUILTIN static __attribute__((device)) DK_INLINE

#include <stddef.h>
typedef unsigned short ushort;
typedef unsigned int uint;
typedef unsigned long ulong;

#define DK_VECTORS(name, T)                                                                        \
    struct name##1                                                                                 \
    {                                                                                              \
        T x;                                                                                       \
    };                                                                                             \
    struct __align__(2 * sizeof(T)) name##2                                                        \
    {                                                                                              \
        T x, y;                                                                                    \
    };                                                                                             \
    struct name##3                                                                                 \
    {                                                                                              \
        T x, y, z;                                                                                 \
    };                                                                                             \
    struct __align__(sizeof(T) < 4 ? 4 * sizeof(T) : 16) name##4                                   \
    {                                                                                              \
        T x, y, z, w;                                                                              \
    };                                                                                             \
    __host__ DK_BUILTIN name##1 make_##name##1(T x)                                                \
    {                                                                                              \
        return {x};                                                                                \
    }                                                                                              \
    __host__ DK_BUILTIN name##2 make_##name##2(T x, T y)                                           \
    {                                                                                              \
        return {x, y};                                                                             \
    }                                                                                              \
    __host__ DK_BUILTIN name##3 make_##name##3(T x, T y, T z)                                      \
    {                                                                                              \
        return {x, y, z};                                                                          \
    }                                                                                              \
    __host__ DK_BUILTIN name##4 make_##name##4(T x, T y, T z, T w)                                 \
    {                                                                                              \
        return {x, y, z, w};                                                                       \
    }
#define DK_ALIGNED_VECTOR(name, T, bytes)                                                          \
    struct __align__(bytes) name##4_##bytes##a                                                     \
    {                                                                                              \
        T x, y, z, w;                                                                              \
    };                                                                                             \
    __host__ DK_BUILTIN name##4_##bytes##a make_##name##4_##bytes##a(T x, T y, T z, T w)           \
    {                                                                                              \
        return {x, y, z, w};                                                                       \
    }
#define DK_WIDE_VECTORS(name, T)                                                                   \
    DK_VECTORS(name, T) DK_ALIGNED_VECTOR(name, T, 16) DK_ALIGNED_VECTOR(name, T, 32)
// clang-format off
DK_VECTORS(char, signed char) DK_VECTORS(uchar, unsigned char)
DK_VECTORS(short, short) DK_VECTORS(ushort, unsigned short)
DK_VECTORS(int, int) DK_VECTORS(uint, unsigned) DK_VECTORS(float, float)
DK_WIDE_VECTORS(long, long) DK_WIDE_VECTORS(ulong, unsigned long) DK_WIDE_VECTORS(double, double)
DK_WIDE_VECTORS(longlong, long long) DK_WIDE_VECTORS(ulonglong, unsigned long long)

struct dim3 {
    unsigned x, y, z;
    __host__ __device__ constexpr dim3(unsigned __x = 1, unsigned __y = 1, unsigned __z = 1)
        : x(__x), y(__y), z(__z) {}
    __host__ __device__ constexpr dim3(uint3 __v) : x(__v.x), y(__v.y), z(__v.z) {}
    __host__ __device__ constexpr operator uint3() const { return {x, y, z}; }
};

#define DK_COORDINATE(reg, axis) \
    __declspec(property(get = __##axis)) unsigned axis; \
    DK_BUILTIN unsigned __##axis() { return __nvvm_read_ptx_sreg_##reg##_##axis(); }
#define DK_COORDINATES(name, reg) \
    struct __dk_##name { \
        DK_COORDINATE(reg, x) DK_COORDINATE(reg, y) DK_COORDINATE(reg, z) \
        __device__ DK_INLINE operator uint3() const { return {x, y, z}; } \
        __device__ DK_INLINE operator dim3() const { return {x, y, z}; } \
    }; \
    static const __device__ __attribute__((nodebug)) __dk_##name name = {};
DK_COORDINATES(threadIdx, tid) DK_COORDINATES(blockIdx, ctaid)
DK_COORDINATES(blockDim, ntid) DK_COORDINATES(gridDim, nctaid)
static constexpr int warpSize = 32;

extern "C" {
__device__ int printf(const char *, ...);
__device__ int vprintf(const char *, const char *);
__device__ void *malloc(size_t) __attribute__((nothrow, malloc));
__device__ void free(void *) __attribute__((nothrow));
__device__ void __assertfail(const char *, const char *, unsigned, const char *, size_t);
// For the host functions in CUDA's headers.
void *memcpy(void *, const void *, size_t) noexcept;
void *memset(void *, int, size_t) noexcept;
// What clang turns <<<...>>> into; which of the two depends on its version.
int cudaConfigureCall(dim3, dim3, size_t = 0, struct CUstream_st * = 0);
unsigned __cudaPushCallConfiguration(dim3, dim3, size_t = 0, struct CUstream_st * = 0);
}

DK_BUILTIN void *memcpy(void *__to, const void *__from, size_t __size)
{ return __builtin_memcpy(__to, __from, __size); }
DK_BUILTIN void *memset(void *__to, int __byte, size_t __size)
{ return __builtin_memset(__to, __byte, __size); }

// The C library's <assert.h> calls this too.
DK_BUILTIN void __assert_fail(const char *__text, const char *__file, unsigned __line,
                              const char *__function)
{ __assertfail(__text, __file, __line, __function, sizeof(char)); }
// clang-format on
#ifdef NDEBUG
#define assert(condition) ((void)0)
#else
#define assert(condition)                                                                          \
    ((condition) ? (void)0 : __assert_fail(#condition, __FILE__, __LINE__, __PRETTY_FUNCTION__))
#endif
