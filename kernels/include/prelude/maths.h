// The math library, for clang, over libdevice. In an unoptimised build each function stays a call
// under its own name, as it does under NVRTC, so that the emulator can give it its documented
// error.
#pragma once

// clang-format off
#ifdef __OPTIMIZE__
#define DK_MATH_HEAD(result, name, parameters) DK_BUILTIN result name parameters
#else
#define DK_MATH_HEAD(result, name, parameters) \
    static __device__ result name parameters __asm__(#name); \
    static __device__ __attribute__((nodebug)) result name parameters
#endif
#define DK_MATH_AS(result, name, callee, parameters, arguments) \
    extern "C" __device__ result callee parameters; \
    DK_MATH_HEAD(result, name, parameters) { return callee arguments; }
#define DK_MATH(result, name, parameters, arguments) \
    DK_MATH_AS(result, name, __nv_##name, parameters, arguments)

// libdevice's sqrtf is approximate unless the compiler tells it otherwise, and clang does not.
#define __nv_sqrtf __dk_sqrtf
extern "C" __device__ DK_INLINE float __dk_sqrtf(float __a) { return __builtin_sqrtf(__a); }

// The functions that nvcc's --use_fast_math replaces.
#ifdef __USE_FAST_MATH__
#define __nv_cosf __nv_fast_cosf
#define __nv_exp10f __nv_fast_exp10f
#define __nv_expf __nv_fast_expf
#define __nv_log10f __nv_fast_log10f
#define __nv_log2f __nv_fast_log2f
#define __nv_logf __nv_fast_logf
#define __nv_powf __nv_fast_powf
#define __nv_sincosf __nv_fast_sincosf
#define __nv_sinf __nv_fast_sinf
#define __nv_tanf __nv_fast_tanf
#endif

// Both precisions, and the C++ overload for float. `parameters(T)` is the list for precision T.
#define DK_BOTH(result, name, parameters, arguments) \
    DK_MATH(result(double), name, parameters(double), arguments) \
    DK_MATH(result(float), name##f, parameters(float), arguments) \
    DK_BUILTIN result(float) name parameters(float) { return name##f arguments; }
#define DK_SAME(T) T
#define DK_INT(T) int
#define DK_LONG_LONG(T) long long
#define DK_VOID(T) void
#define DK_ONE(T) (T __a)
#define DK_TWO(T) (T __a, T __b)
#define DK_THREE(T) (T __a, T __b, T __c)
#define DK_FOUR(T) (T __a, T __b, T __c, T __d)
#define DK_AND_INT(T) (T __a, int __b)
#define DK_INT_AND(T) (int __a, T __b)
#define DK_AND_INT_OUT(T) (T __a, int *__b)
#define DK_AND_OUT(T) (T __a, T *__b)
#define DK_AND_TWO_OUT(T) (T __a, T *__b, T *__c)
#define DK_TWO_AND_INT_OUT(T) (T __a, T __b, int *__c)
#define DK_ARRAY(T) (int __a, const T *__b)

#define DK_UNARY(name) DK_BOTH(DK_SAME, name, DK_ONE, (__a))
#define DK_BINARY(name) DK_BOTH(DK_SAME, name, DK_TWO, (__a, __b))

DK_STANDARD_UNARY(DK_UNARY)
DK_CUDA_UNARY(DK_UNARY)
DK_STANDARD_BINARY(DK_BINARY)
DK_BINARY(rhypot)
DK_BOTH(DK_SAME, fma, DK_THREE, (__a, __b, __c))
DK_BOTH(DK_SAME, norm3d, DK_THREE, (__a, __b, __c))
DK_BOTH(DK_SAME, rnorm3d, DK_THREE, (__a, __b, __c))
DK_BOTH(DK_SAME, norm4d, DK_FOUR, (__a, __b, __c, __d))
DK_BOTH(DK_SAME, rnorm4d, DK_FOUR, (__a, __b, __c, __d))
DK_BOTH(DK_SAME, norm, DK_ARRAY, (__a, __b))
DK_BOTH(DK_SAME, rnorm, DK_ARRAY, (__a, __b))
DK_BOTH(DK_SAME, ldexp, DK_AND_INT, (__a, __b))
DK_BOTH(DK_SAME, scalbn, DK_AND_INT, (__a, __b))
DK_BOTH(DK_SAME, powi, DK_AND_INT, (__a, __b))
DK_BOTH(DK_SAME, jn, DK_INT_AND, (__a, __b))
DK_BOTH(DK_SAME, yn, DK_INT_AND, (__a, __b))
DK_BOTH(DK_SAME, frexp, DK_AND_INT_OUT, (__a, __b))
DK_BOTH(DK_SAME, modf, DK_AND_OUT, (__a, __b))
DK_BOTH(DK_SAME, remquo, DK_TWO_AND_INT_OUT, (__a, __b, __c))
DK_BOTH(DK_VOID, sincos, DK_AND_TWO_OUT, (__a, __b, __c))
DK_BOTH(DK_VOID, sincospi, DK_AND_TWO_OUT, (__a, __b, __c))
DK_BOTH(DK_INT, ilogb, DK_ONE, (__a))
DK_BOTH(DK_LONG_LONG, llrint, DK_ONE, (__a))
DK_BOTH(DK_LONG_LONG, llround, DK_ONE, (__a))
DK_MATH(double, nan, (const char *__a), (__a))
DK_MATH(float, nanf, (const char *__a), (__a))

#define DK_FAST(name, parameters, arguments) \
    DK_MATH_AS(float, __##name, __nv_fast_##name, parameters(float), arguments)
DK_FAST(cosf, DK_ONE, (__a)) DK_FAST(sinf, DK_ONE, (__a)) DK_FAST(tanf, DK_ONE, (__a))
DK_FAST(expf, DK_ONE, (__a)) DK_FAST(exp10f, DK_ONE, (__a)) DK_FAST(tanhf, DK_ONE, (__a))
DK_FAST(logf, DK_ONE, (__a)) DK_FAST(log2f, DK_ONE, (__a)) DK_FAST(log10f, DK_ONE, (__a))
DK_FAST(powf, DK_TWO, (__a, __b)) DK_FAST(fdividef, DK_TWO, (__a, __b))
DK_MATH_AS(void, __sincosf, __nv_fast_sincosf, DK_AND_TWO_OUT(float), (__a, __b, __c))

DK_BUILTIN float fdividef(float __a, float __b) { return __a / __b; }
DK_BUILTIN long lrintf(float __a) { return llrintf(__a); }
DK_BUILTIN long lroundf(float __a) { return llroundf(__a); }

#define DK_REAL(T) \
    DK_BUILTIN long lrint(T __a) { return llrint(__a); } \
    DK_BUILTIN long lround(T __a) { return llround(__a); } \
    DK_BUILTIN bool isnan(T __a) { return __builtin_isnan(__a); } \
    DK_BUILTIN bool isinf(T __a) { return __builtin_isinf(__a); } \
    DK_BUILTIN bool isfinite(T __a) { return __builtin_isfinite(__a); } \
    DK_BUILTIN bool signbit(T __a) { return __builtin_signbit(__a); } \
    DK_BUILTIN T abs(T __a) { return fabs(__a); }
DK_REAL(float) DK_REAL(double)

// CUDA defines abs of the most negative value, so it must not overflow.
#define DK_ABS(name, T) \
    DK_BUILTIN T name(T __a) { return __a < 0 ? (T)(0 - (unsigned T)__a) : __a; }
DK_ABS(abs, int) DK_ABS(abs, long) DK_ABS(abs, long long) DK_ABS(labs, long)
DK_ABS(llabs, long long)

#define DK_MIN_MAX(prefix, R, A, B) \
    __host__ DK_BUILTIN R prefix##min(A __a, B __b) { return (R)__a < (R)__b ? (R)__a : (R)__b; } \
    __host__ DK_BUILTIN R prefix##max(A __a, B __b) { return (R)__a > (R)__b ? (R)__a : (R)__b; }
#define DK_INTEGER_MIN_MAX(T) \
    DK_MIN_MAX(, T, T, T) DK_MIN_MAX(, unsigned T, unsigned T, unsigned T) \
    DK_MIN_MAX(, unsigned T, T, unsigned T) DK_MIN_MAX(, unsigned T, unsigned T, T)
DK_INTEGER_MIN_MAX(int) DK_INTEGER_MIN_MAX(long) DK_INTEGER_MIN_MAX(long long)
DK_MIN_MAX(u, unsigned, unsigned, unsigned) DK_MIN_MAX(ll, long long, long long, long long)
DK_MIN_MAX(ull, unsigned long long, unsigned long long, unsigned long long)
#define DK_REAL_MIN_MAX(R, A, B) \
    DK_BUILTIN R min(A __a, B __b) { return fmin((R)__a, (R)__b); } \
    DK_BUILTIN R max(A __a, B __b) { return fmax((R)__a, (R)__b); }
DK_REAL_MIN_MAX(float, float, float) DK_REAL_MIN_MAX(double, double, double)
DK_REAL_MIN_MAX(double, float, double) DK_REAL_MIN_MAX(double, double, float)

// NVRTC keeps float to an integer power in single precision; nvcc 13.0 gives a double.
DK_BUILTIN float pow(float __a, int __b) { return powif(__a, __b); }
DK_BUILTIN double pow(double __a, int __b) { return powi(__a, __b); }
// clang-format on
