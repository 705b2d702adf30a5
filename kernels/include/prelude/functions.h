// The math functions, by their names for double. Each also has a float form, with an 'f' added.
#pragma once

// clang-format off
#define DK_STANDARD_UNARY(X) \
    X(acos) X(acosh) X(asin) X(asinh) X(atan) X(atanh) X(cbrt) X(ceil) X(cos) X(cosh) X(erf) \
    X(erfc) X(exp) X(exp2) X(expm1) X(fabs) X(floor) X(lgamma) X(log) X(log10) X(log1p) X(log2) \
    X(logb) X(nearbyint) X(rint) X(round) X(sin) X(sinh) X(sqrt) X(tan) X(tanh) X(tgamma) X(trunc)
#define DK_STANDARD_BINARY(X) \
    X(atan2) X(copysign) X(fdim) X(fmax) X(fmin) X(fmod) X(hypot) X(nextafter) X(pow) X(remainder)
#define DK_STANDARD_OTHERS(X) \
    X(abs) X(fma) X(frexp) X(ilogb) X(isfinite) X(isinf) X(isnan) X(labs) X(ldexp) X(llabs) \
    X(llrint) X(llround) X(lrint) X(lround) X(modf) X(remquo) X(scalbn) X(signbit) \
    X(free) X(malloc) X(memcpy) X(memset) X(printf)
#define DK_CUDA_UNARY(X) \
    X(cospi) X(cyl_bessel_i0) X(cyl_bessel_i1) X(erfcinv) X(erfcx) X(erfinv) X(exp10) X(j0) X(j1) \
    X(normcdf) X(normcdfinv) X(rcbrt) X(rsqrt) X(sinpi) X(y0) X(y1)
// clang-format on
