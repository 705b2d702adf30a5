// Atomics and fences, for clang.
#pragma once

// clang-format off
DK_BUILTIN void __threadfence_block() { __nvvm_membar_cta(); }
DK_BUILTIN void __threadfence() { __nvvm_membar_gl(); }
DK_BUILTIN void __threadfence_system() { __nvvm_membar_sys(); }

// The _block and _system forms are written as PTX, because the builtins for them lose the sign of
// min and max. `As` is the type that the builtin takes.
#define DK_SCOPED(name, T, instruction, reg) \
    DK_BUILTIN T name(T *__p, T __v) { \
        asm volatile(instruction " %0, [%1], %0;" : "+" reg(__v) : "l"(__p) : "memory"); \
        return __v; \
    }
#define DK_ATOMIC(Name, T, As, builtin, instruction, reg) \
    DK_BUILTIN T atomic##Name(T *__p, T __v) { \
        return __builtin_bit_cast(T, __nvvm_atom_##builtin((As *)__p, __builtin_bit_cast(As, __v))); \
    } \
    DK_SCOPED(atomic##Name##_block, T, "atom.cta." instruction, reg) \
    DK_SCOPED(atomic##Name##_system, T, "atom.sys." instruction, reg)
#define DK_BITWISE(Name, operation, instruction) \
    DK_ATOMIC(Name, int, int, operation##_gen_i, instruction "32", "r") \
    DK_ATOMIC(Name, unsigned, int, operation##_gen_i, instruction "32", "r") \
    DK_ATOMIC(Name, unsigned long long, long long, operation##_gen_ll, instruction "64", "l")
#define DK_ORDERED(Name, operation) \
    DK_ATOMIC(Name, int, int, operation##_gen_i, #operation ".s32", "r") \
    DK_ATOMIC(Name, unsigned, unsigned, operation##_gen_ui, #operation ".u32", "r") \
    DK_ATOMIC(Name, long long, long long, operation##_gen_ll, #operation ".s64", "l") \
    DK_ATOMIC(Name, unsigned long long, unsigned long long, operation##_gen_ull, #operation ".u64", "l")
DK_BITWISE(Add, add, "add.u") DK_BITWISE(Exch, xchg, "exch.b")
DK_BITWISE(And, and, "and.b") DK_BITWISE(Or, or, "or.b") DK_BITWISE(Xor, xor, "xor.b")
DK_ORDERED(Min, min) DK_ORDERED(Max, max)
DK_ATOMIC(And, long long, long long, and_gen_ll, "and.b64", "l")
DK_ATOMIC(Or, long long, long long, or_gen_ll, "or.b64", "l")
DK_ATOMIC(Xor, long long, long long, xor_gen_ll, "xor.b64", "l")
DK_ATOMIC(Add, float, float, add_gen_f, "add.f32", "f")
DK_ATOMIC(Add, double, double, add_gen_d, "add.f64", "d")
DK_ATOMIC(Exch, float, int, xchg_gen_i, "exch.b32", "f")
DK_ATOMIC(Inc, unsigned, unsigned, inc_gen_ui, "inc.u32", "r")
DK_ATOMIC(Dec, unsigned, unsigned, dec_gen_ui, "dec.u32", "r")

// Each element is atomic by itself, as in the instruction.
#define DK_VECTOR_ADD(name) \
    DK_BUILTIN float2 name(float2 *__p, float2 __v) { return {name(&__p->x, __v.x), name(&__p->y, __v.y)}; } \
    DK_BUILTIN float4 name(float4 *__p, float4 __v) \
    { return {name(&__p->x, __v.x), name(&__p->y, __v.y), name(&__p->z, __v.z), name(&__p->w, __v.w)}; }
DK_VECTOR_ADD(atomicAdd) DK_VECTOR_ADD(atomicAdd_block) DK_VECTOR_ADD(atomicAdd_system)

#define DK_SUB(scope, T) \
    DK_BUILTIN T atomicSub##scope(T *__p, T __v) { return atomicAdd##scope(__p, (T)(0u - __v)); }
DK_SUB(, int) DK_SUB(_block, int) DK_SUB(_system, int)
DK_SUB(, unsigned) DK_SUB(_block, unsigned) DK_SUB(_system, unsigned)

#define DK_SCOPED_CAS(name, T, instruction, reg) \
    DK_BUILTIN T name(T *__p, T __old, T __new) { \
        asm volatile(instruction " %0, [%1], %0, %2;" : "+" reg(__old) : "l"(__p), reg(__new) : "memory"); \
        return __old; \
    }
#define DK_CAS(T, As, suffix, bits, reg) \
    DK_BUILTIN T atomicCAS(T *__p, T __old, T __new) \
    { return __nvvm_atom_cas_gen_##suffix((As *)__p, __old, __new); } \
    DK_SCOPED_CAS(atomicCAS_block, T, "atom.cta.cas.b" bits, reg) \
    DK_SCOPED_CAS(atomicCAS_system, T, "atom.sys.cas.b" bits, reg)
DK_CAS(int, int, i, "32", "r") DK_CAS(unsigned, int, i, "32", "r")
DK_CAS(unsigned long long, long long, ll, "64", "l")
DK_SCOPED_CAS(atomicCAS, unsigned short, "atom.cas.b16", "h")
    // clang-format on
