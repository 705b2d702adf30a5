// Barriers, votes, shuffles and other warp operations, for clang. __syncthreads is built in.
#pragma once

// clang-format off
DK_BUILTIN int __syncthreads_count(int __p) { return __nvvm_bar0_popc(__p); }
DK_BUILTIN int __syncthreads_and(int __p) { return __nvvm_bar0_and(__p); }
DK_BUILTIN int __syncthreads_or(int __p) { return __nvvm_bar0_or(__p); }
DK_BUILTIN void __barrier_sync(unsigned __id) { __nvvm_barrier_sync(__id); }
DK_BUILTIN void __barrier_sync_count(unsigned __id, unsigned __n) { __nvvm_barrier_sync_cnt(__id, __n); }
DK_BUILTIN void __syncwarp(unsigned __mask = ~0u) { __nvvm_bar_warp_sync(__mask); }

DK_BUILTIN int __all_sync(unsigned __mask, int __p) { return __nvvm_vote_all_sync(__mask, __p); }
DK_BUILTIN int __any_sync(unsigned __mask, int __p) { return __nvvm_vote_any_sync(__mask, __p); }
DK_BUILTIN int __uni_sync(unsigned __mask, int __p) { return __nvvm_vote_uni_sync(__mask, __p); }
DK_BUILTIN unsigned __ballot_sync(unsigned __mask, int __p) { return __nvvm_vote_ballot_sync(__mask, __p); }
DK_BUILTIN unsigned __activemask()
{
    unsigned __r;
    asm volatile("activemask.b32 %0;" : "=r"(__r));
    return __r;
}

#define DK_WIDE_SHUFFLE(name, T, Lane) \
    DK_BUILTIN T name(unsigned __mask, T __v, Lane __lane, int __width = 32) { \
        unsigned long long __bits = __builtin_bit_cast(unsigned long long, __v); \
        unsigned __low = name(__mask, (unsigned)__bits, __lane, __width); \
        unsigned __high = name(__mask, (unsigned)(__bits >> 32), __lane, __width); \
        return __builtin_bit_cast(T, (unsigned long long)__high << 32 | __low); \
    }
#define DK_NARROW_SHUFFLE(name, T, Lane, builtin, clamp) \
    DK_BUILTIN T name(unsigned __mask, T __v, Lane __lane, int __width = 32) \
    { return __nvvm_shfl_sync_##builtin(__mask, __v, __lane, (32u - __width) << 8 | clamp); }
#define DK_SHUFFLE(name, Lane, mode, clamp) \
    DK_NARROW_SHUFFLE(name, int, Lane, mode##_i32, clamp) \
    DK_NARROW_SHUFFLE(name, unsigned, Lane, mode##_i32, clamp) \
    DK_NARROW_SHUFFLE(name, float, Lane, mode##_f32, clamp) \
    DK_WIDE_SHUFFLE(name, long, Lane) DK_WIDE_SHUFFLE(name, unsigned long, Lane) \
    DK_WIDE_SHUFFLE(name, long long, Lane) DK_WIDE_SHUFFLE(name, unsigned long long, Lane) \
    DK_WIDE_SHUFFLE(name, double, Lane)
DK_SHUFFLE(__shfl_sync, int, idx, 31) DK_SHUFFLE(__shfl_xor_sync, int, bfly, 31)
DK_SHUFFLE(__shfl_up_sync, unsigned, up, 0) DK_SHUFFLE(__shfl_down_sync, unsigned, down, 31)

#define DK_MATCH(T, Bits, bits, reg) \
    DK_BUILTIN unsigned __match_any_sync(unsigned __mask, T __v) { \
        unsigned __r; \
        asm volatile("match.any.sync.b" bits " %0, %1, %2;" : "=r"(__r) \
                     : reg(__builtin_bit_cast(Bits, __v)), "r"(__mask)); \
        return __r; \
    } \
    DK_BUILTIN unsigned __match_all_sync(unsigned __mask, T __v, int *__same) { \
        unsigned __r; \
        asm volatile("match.all.sync.b" bits " %0, %1, %2;" : "=r"(__r) \
                     : reg(__builtin_bit_cast(Bits, __v)), "r"(__mask)); \
        *__same = __r != 0; \
        return __r; \
    }
DK_MATCH(int, int, "32", "r") DK_MATCH(unsigned, int, "32", "r") DK_MATCH(float, int, "32", "r")
DK_MATCH(long, long, "64", "l") DK_MATCH(unsigned long, long, "64", "l")
DK_MATCH(long long, long, "64", "l") DK_MATCH(unsigned long long, long, "64", "l")
DK_MATCH(double, long, "64", "l")

#define DK_REDUCE(operation, T, type) \
    DK_BUILTIN T __reduce_##operation##_sync(unsigned __mask, T __v) { \
        asm volatile("redux.sync." #operation "." type " %0, %0, %1;" : "+r"(__v) : "r"(__mask)); \
        return __v; \
    }
DK_REDUCE(add, int, "s32") DK_REDUCE(min, int, "s32") DK_REDUCE(max, int, "s32")
DK_REDUCE(add, unsigned, "u32") DK_REDUCE(min, unsigned, "u32") DK_REDUCE(max, unsigned, "u32")
DK_REDUCE(and, unsigned, "b32") DK_REDUCE(or, unsigned, "b32") DK_REDUCE(xor, unsigned, "b32")
    // clang-format on
