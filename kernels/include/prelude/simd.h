// The intrinsics on two halves or four bytes of a word, for clang: __vadd2, __vcmpltu4 and so on.
#pragma once

// clang-format off
// Applies `operation` to each pair of lanes, and saturates to the lane's range or wraps.
template <class _Lane, bool _Saturate, class _Operation>
DK_BUILTIN unsigned __dk_lanes(unsigned __x, unsigned __y, _Operation __operation)
{
    constexpr int __bits = 8 * sizeof(_Lane), __mask = (1 << __bits) - 1;
    constexpr int __low = (_Lane)-1 < 0 ? -(__mask + 1) / 2 : 0;
    unsigned __word = 0;
    for (int __at = 0; __at < 32; __at += __bits) {
        int __r = __operation((_Lane)(__x >> __at), (_Lane)(__y >> __at));
        __word |= (unsigned)((_Saturate ? min(max(__r, __low), __low + __mask) : __r) & __mask) << __at;
    }
    return __word;
}

// Templates, so that only those in use are compiled.
#define DK_SIMD_WIDTH(name, Lane, saturate, result) \
    template <class _Lane = Lane> DK_BUILTIN unsigned __v##name(unsigned __x, unsigned __y = 0) \
    { return __dk_lanes<_Lane, saturate>(__x, __y, [](int __a, int __b) { return result; }); }
#define DK_SIMD(name, sign, saturate, result) \
    DK_SIMD_WIDTH(name##2, sign short, saturate, result) DK_SIMD_WIDTH(name##4, sign char, saturate, result)
#define DK_SIMD_SIGNS(name, result) \
    DK_SIMD(name##s, signed, false, result) DK_SIMD(name##u, unsigned, false, result)
#define DK_SIMD_ORDER(name, op) DK_SIMD_SIGNS(cmp##name, -(__a op __b)) DK_SIMD_SIGNS(set##name, __a op __b)

DK_SIMD(add, signed, false, __a + __b) DK_SIMD(sub, signed, false, __a - __b)
DK_SIMD(addss, signed, true, __a + __b) DK_SIMD(subss, signed, true, __a - __b)
DK_SIMD(addus, unsigned, true, __a + __b) DK_SIMD(subus, unsigned, true, __a - __b)
DK_SIMD(abs, signed, false, abs(__a)) DK_SIMD(absss, signed, true, abs(__a))
DK_SIMD(neg, signed, false, -__a) DK_SIMD(negss, signed, true, -__a)
DK_SIMD(haddu, unsigned, false, (__a + __b) >> 1)
DK_SIMD_SIGNS(avg, (__a + __b + (__a + __b >= 0)) >> 1)
DK_SIMD_SIGNS(absdiff, abs(__a - __b))
DK_SIMD_SIGNS(min, min(__a, __b)) DK_SIMD_SIGNS(max, max(__a, __b))
DK_SIMD(cmpeq, signed, false, -(__a == __b)) DK_SIMD(seteq, signed, false, __a == __b)
DK_SIMD(cmpne, signed, false, -(__a != __b)) DK_SIMD(setne, signed, false, __a != __b)
DK_SIMD_ORDER(lt, <) DK_SIMD_ORDER(le, <=) DK_SIMD_ORDER(gt, >) DK_SIMD_ORDER(ge, >=)

#define DK_SIMD_SAD(sign) \
    DK_BUILTIN unsigned __vsad##sign##2(unsigned __x, unsigned __y) \
    { unsigned __d = __vabsdiff##sign##2(__x, __y); return (__d & 0xffff) + (__d >> 16); } \
    DK_BUILTIN unsigned __vsad##sign##4(unsigned __x, unsigned __y) \
    { unsigned __d = __vabsdiff##sign##4(__x, __y); \
      return (__d & 255) + (__d >> 8 & 255) + (__d >> 16 & 255) + (__d >> 24); }
DK_SIMD_SAD(s) DK_SIMD_SAD(u)
    // clang-format on
