// Checks for undefined behaviour that clang's own lack. Only the build that has those reads this,
// before the prelude.
#pragma once

static __attribute__((host, device, nodebug)) __inline__ void *
__dk_checked_memcpy(void *__to, const void *__from, __SIZE_TYPE__ __size)
{
    __UINTPTR_TYPE__ __gap = (__UINTPTR_TYPE__)__to - (__UINTPTR_TYPE__)__from;
    if (__gap != 0 && (__gap < __size || -__gap < __size))
        __builtin_trap();
    return __builtin_memcpy(__to, __from, __size);
}
#define __builtin_memcpy(...) __dk_checked_memcpy(__VA_ARGS__)

// From clang 20 on, its own check covers this.
#if __clang_major__ < 20
#define __builtin_assume(...) ((__VA_ARGS__) ? (void)0 : __builtin_trap())
#endif
