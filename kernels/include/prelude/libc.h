// NVRTC has no standard headers. This stands for <stdint.h>, <cfloat> and their like; the
// functions that those declare are built into it.
#pragma once

#define DK_INTEGER_TYPES(bits, type)                                                               \
    typedef signed type int##bits##_t, int_least##bits##_t;                                        \
    typedef unsigned type uint##bits##_t, uint_least##bits##_t;                                    \
    namespace std                                                                                  \
    {                                                                                              \
    using ::int##bits##_t;                                                                         \
    using ::uint##bits##_t;                                                                        \
    }
DK_INTEGER_TYPES(8, char)
DK_INTEGER_TYPES(16, short)
DK_INTEGER_TYPES(32, int)
DK_INTEGER_TYPES(64, long long) // as libcu++ declares them under NVRTC
typedef long long intptr_t, intmax_t;
typedef long ssize_t;
typedef unsigned long long uintptr_t, uintmax_t;
namespace std
{
using ::intptr_t;
using ::uintptr_t;
} // namespace std

#define INT8_MAX SCHAR_MAX
#define INT8_MIN SCHAR_MIN
#define UINT8_MAX UCHAR_MAX
#define INT16_MAX SHRT_MAX
#define INT16_MIN SHRT_MIN
#define UINT16_MAX USHRT_MAX
#define INT32_MAX INT_MAX
#define INT32_MIN INT_MIN
#define UINT32_MAX UINT_MAX
#define INT64_MAX LLONG_MAX
#define INT64_MIN LLONG_MIN
#define UINT64_MAX ULLONG_MAX
#define SIZE_MAX ULONG_MAX
#define INT32_C(value) value
#define UINT32_C(value) value##U
#define INT64_C(value) value##LL
#define UINT64_C(value) value##ULL

#define FLT_RADIX 2
#define FLT_MANT_DIG 24
#define FLT_EPSILON 1.19209289550781250000e-7F
#define FLT_MIN 1.17549435082228750797e-38F
#define FLT_MAX 3.40282346638528859812e+38F
#define DBL_MANT_DIG 53
#define DBL_EPSILON 2.22044604925031308085e-16
#define DBL_MIN 2.22507385850720138309e-308
#define DBL_MAX 1.79769313486231570815e+308

#ifndef offsetof
#define offsetof(type, member) ((size_t)&(((type *)0)->member))
#endif
