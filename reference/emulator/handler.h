/* What a handler sees, and how it is written once for every instruction set.
 *
 *     LANEWISE2(add_f32, float, float, float, a + b)
 *
 *     VECTOR_HANDLER(fma_f32)
 *     {
 *         Register *d = x->d[0];
 *         const Register *a = x->s[0], *b = x->s[1], *c = x->s[2];
 *         EACH_LANE (lane)
 *             d->f32[lane] = __builtin_fmaf(a->f32[lane], b->f32[lane], c->f32[lane]);
 *     }
 *
 * Each defines a static Handler of that name, for a row to point to. The host rounds to nearest and
 * keeps subnormals throughout. */
#pragma once

#include "reference/emulator/form.h"

typedef struct Machine Machine;
typedef struct Block Block;
typedef struct Warp Warp;
typedef struct Frame Frame;

/* One host thread's view of the instruction under way. */
struct Exec {
    const Op *op;
    uint32_t mask;   /* the active lanes, after the guard; never 0 */
    bool checked;    /* taints are kept */
    bool stopped;    /* the run has failed; see exec_fault */
    uint8_t isa;     /* Isa */
    bool overflowed; /* for Outcome.overflowed */
    /* A FORM_LANEWISE handler ORs lanes in here to taint its results beyond their sources':
     * x->raised[TAINT_CHOICE] |= lanes that gave a NaN. It need not, unless `checked`. */
    Taint raised;
    Register *banks[BANK_COUNT];
    /* The only destination of a FORM_LANEWISE op may be the same register as a source: read a lane
     * before writing it. With several destinations, none is. */
    Register *d[OP_MAX_DESTINATIONS];
    const Register *s[OP_MAX_SOURCES];
    /* Generic addresses, after memory_resolve. */
    alignas(64) uint64_t address[WARP_LANES];

    Machine *machine;
    Block *block;
    Warp *warp;
    Frame *frame;
    Register scratch[OP_MAX_DESTINATIONS];
};

static inline Register *exec_register(const Exec *x, Slot slot)
{
    return (Register *)((char *)x->banks[slot.bank] + slot.offset);
}

/* End the run as VERDICT_FAULT or VERDICT_UNSUPPORTED, adding the thread and the line to the
 * message. The handler should return; only the first call counts. */
void exec_fault(Exec *x, uint32_t lane, const char *format, ...) G_GNUC_PRINTF(3, 4);
void exec_unsupported(Exec *x, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* For a source that must be known in `lanes`, such as a stride: false, with the run ended, if it
 * is undefined or racy there. `use` completes "an undefined value is used as ...". */
bool exec_require(Exec *x, unsigned source, uint32_t lanes, const char *use);

/* Fills x->address from the op's address operand and state space. False if the run has ended. */
bool memory_resolve(Exec *x);

/* A weak access of 1, 2, 4 or 8 bytes by each of `lanes`, at addresses[lane], which are generic.
 * `data` has WARP_LANES elements. They make every check; false means that the run has ended. */
bool memory_load(Exec *x, uint32_t lanes, const uint64_t *addresses, unsigned size_bytes,
                 Datum *data);
bool memory_store(Exec *x, uint32_t lanes, const uint64_t *addresses, unsigned size_bytes,
                  const Datum *data);

#define TARGET_AVX2 __attribute__((target("avx2,fma,bmi,bmi2,f16c,lzcnt,popcnt")))
#define TARGET_AVX512                                                                              \
    __attribute__((target("avx2,fma,bmi,bmi2,f16c,lzcnt,popcnt,avx512f,avx512vl,avx512bw,"         \
                          "avx512dq,avx512cd")))
#define ALWAYS_INLINE static inline __attribute__((always_inline))

/* All 32 lanes, in a loop that the compiler may vectorise. */
#define EACH_LANE(lane) _Pragma("GCC ivdep") for (uint32_t lane = 0; lane < WARP_LANES; lane++)

/* The body that follows is compiled for each Isa, and sees `x` and the constant `isa`. Functions
 * that it calls within a loop should be ALWAYS_INLINE. */
#define VECTOR_HANDLER(name)                                                                       \
    ALWAYS_INLINE void name##_body(Exec *x, Isa isa);                                              \
    static void name##_baseline(Exec *x)                                                           \
    {                                                                                              \
        name##_body(x, ISA_BASELINE);                                                              \
    }                                                                                              \
    TARGET_AVX2 static void name##_avx2(Exec *x)                                                   \
    {                                                                                              \
        name##_body(x, ISA_AVX2);                                                                  \
    }                                                                                              \
    TARGET_AVX512 static void name##_avx512(Exec *x)                                               \
    {                                                                                              \
        name##_body(x, ISA_AVX512);                                                                \
    }                                                                                              \
    static const Handler name = {{name##_baseline, name##_avx2, name##_avx512}};                   \
    ALWAYS_INLINE void name##_body(Exec *x, [[maybe_unused]] Isa isa)

/* The body that follows is compiled once: for what would not vectorise, or is rare. */
#define SCALAR_HANDLER(name)                                                                       \
    static void name##_body(Exec *x);                                                              \
    static const Handler name = {{name##_body, name##_body, name##_body}};                         \
    static void name##_body([[maybe_unused]] Exec *x)

/* The array of `reg` that holds values of the C type T. */
#define LANES_OF(T, reg)                                                                           \
    _Generic((T)0,                                                                                 \
        float: (reg)->f32,                                                                         \
        double: (reg)->f64,                                                                        \
        uint64_t: (reg)->u64,                                                                      \
        int64_t: (reg)->u64,                                                                       \
        default: (reg)->u32)
#define LANE_GET(T, reg, lane) ((T)LANES_OF(T, reg)[lane])
#define LANE_SET(T, reg, lane, value)                                                              \
    (LANES_OF(T, reg)[lane] = (typeof(LANES_OF(T, reg)[0]))(T)(value))

/* One destination of C type D, from an expression of a, b, c and `mode`. */
#define LANEWISE3(name, D, A, B, C, expression)                                                    \
    VECTOR_HANDLER(name)                                                                           \
    {                                                                                              \
        Register *result = x->d[0];                                                                \
        const Register *first = x->s[0], *second = x->s[1], *third = x->s[2];                      \
        [[maybe_unused]] const uint32_t mode = x->op->mode;                                        \
        EACH_LANE (lane) {                                                                         \
            [[maybe_unused]] const A a = LANE_GET(A, first, lane);                                 \
            [[maybe_unused]] const B b = LANE_GET(B, second, lane);                                \
            [[maybe_unused]] const C c = LANE_GET(C, third, lane);                                 \
            LANE_SET(D, result, lane, expression);                                                 \
        }                                                                                          \
    }
/* The first three of x->s always point to some register, so those beyond the op's can be read. */
#define LANEWISE2(name, D, A, B, expression) LANEWISE3(name, D, A, B, uint32_t, expression)
#define LANEWISE1(name, D, A, expression) LANEWISE2(name, D, A, uint32_t, expression)
