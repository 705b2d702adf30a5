// The intrinsics on two halves or four bytes of a word, for clang: __vadd2, __vimax3_s32 and so on.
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

// DPX. `larger`, `smaller` and `sum` work on the whole word or on each half.
#define DK_DPX(type, T, larger, smaller, sum) \
    DK_BUILTIN T __vimax3_##type(T __a, T __b, T __c) { return larger(larger(__a, __b), __c); } \
    DK_BUILTIN T __vimin3_##type(T __a, T __b, T __c) { return smaller(smaller(__a, __b), __c); } \
    DK_BUILTIN T __viaddmax_##type(T __a, T __b, T __c) { return larger((T)sum(__a, __b), __c); } \
    DK_BUILTIN T __viaddmin_##type(T __a, T __b, T __c) { return smaller((T)sum(__a, __b), __c); }
#define DK_RELU(name, T, larger) \
    DK_BUILTIN T name##_relu(T __a, T __b, T __c) { return larger(name(__a, __b, __c), 0); }
#define DK_SIGNED_DPX(type, T, larger, smaller, sum) \
    DK_DPX(type, T, larger, smaller, sum) \
    DK_RELU(__vimax3_##type, T, larger) DK_RELU(__viaddmax_##type, T, larger) \
    DK_RELU(__vimin3_##type, T, larger) DK_RELU(__viaddmin_##type, T, larger) \
    DK_BUILTIN T __vimax_##type##_relu(T __a, T __b) { return larger(larger(__a, __b), 0); } \
    DK_BUILTIN T __vimin_##type##_relu(T __a, T __b) { return larger(smaller(__a, __b), 0); }
#define DK_WORD_SUM(a, b) ((unsigned)(a) + (unsigned)(b))
DK_SIGNED_DPX(s32, int, max, min, DK_WORD_SUM) DK_DPX(u32, unsigned, max, min, DK_WORD_SUM)
DK_SIGNED_DPX(s16x2, unsigned, __vmaxs2, __vmins2, __vadd2)
DK_DPX(u16x2, unsigned, __vmaxu2, __vminu2, __vadd2)

#define DK_DPX_CHOICE(name, op, letter, sign) \
    DK_BUILTIN sign int __vib##name##_##letter##32(sign int __a, sign int __b, bool *__first) \
    { *__first = __a op __b; return name(__a, __b); } \
    DK_BUILTIN unsigned __vib##name##_##letter##16x2(unsigned __a, unsigned __b, bool *__high, bool *__low) { \
        *__high = (sign short)(__a >> 16) op (sign short)(__b >> 16); \
        *__low = (sign short)__a op (sign short)__b; \
        return __v##name##letter##2(__a, __b); \
    }
DK_DPX_CHOICE(max, >=, s, signed) DK_DPX_CHOICE(max, >=, u, unsigned)
DK_DPX_CHOICE(min, <=, s, signed) DK_DPX_CHOICE(min, <=, u, unsigned)
    // clang-format on
