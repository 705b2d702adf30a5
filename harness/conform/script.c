/* Saved answers know a script by its name, so one that changes needs a new name or a new answer. */
#include "harness/conform/script.h"

#define UNARY_FUNCTION(name, body)                                                                 \
    ".func (.param .b32 result) " name "(.param .b32 argument) {"                                  \
    ".reg .b32 %n, %m, %k; .reg .b64 %d, %e; .reg .pred %p; ld.param.b32 %n, [argument]; " body    \
    " st.param.b32 [result], %n; ret; }\n"
#define CALL(to, callee, from, prototype)                                                          \
    "{ .param .b32 in; .param .b32 out; st.param.b32 [in], " from "; call (out), " callee          \
    ", (in)" prototype "; ld.param.b32 " to ", [out]; } "
/* %i is the address of the thread's word of `tile`, and %j that of its twin in the other warp. */
#define TILE                                                                                       \
    ".shared .align 4 .b32 tile[64]; mov.u32 %w, tile; mad.lo.u32 %i, %thread, 4, %w; "            \
    "xor.b32 %j, %thread, 32; mad.lo.u32 %j, %j, 4, %w; "

/* clang-format off */
const Script scripts[] = {
    {"bra", "a loop that lanes leave at different times",
     "and.b32 %i, %a, 15; again: setp.eq.u32 %p, %i, 0; @%p bra done; mad.lo.u32 %x, %x, 3, %b; "
     "sub.u32 %i, %i, 1; setp.gt.u32 %q, %x, 0xf0000000; @%q bra done; add.u32 %y, %y, 1; "
     "bra.uni again; done:", nullptr},
    {"bra", "a loop with two entries",
     "and.b32 %i, %a, 7; setp.lt.s32 %p, %b, 0; @%p bra second; first: mad.lo.u32 %x, %x, 5, %b; "
     "second: xor.b32 %y, %y, %x; add.u32 %y, %y, %i; sub.u32 %i, %i, 1; setp.ge.s32 %q, %i, 0; "
     "@%q bra first;", nullptr},
    {"bra", "lanes that meet at different shuffles",
     "setp.lt.s32 %p, %a, 0; @%p bra other; shfl.sync.bfly.b32 %x, %b, 1, 31, -1; bra done; "
     "other: shfl.sync.bfly.b32 %y, %a, 1, 31, -1; done:", nullptr},
    {"brx.idx", "a switch in a loop",
     "cases: .branchtargets zero, one, two, one; mov.u32 %j, 0; again: shr.u32 %i, %a, %j; "
     "and.b32 %i, %i, 3; brx.idx %i, cases; zero: add.u32 %x, %x, %b; bra next; "
     "one: mul.lo.u32 %x, %x, 7; two: add.u32 %y, %y, 1; next: add.u32 %j, %j, 2; "
     "setp.lt.u32 %p, %j, 8; @%p bra again;", nullptr},

    {"call", "a struct as argument and result",
     "{ .param .align 8 .b8 in[16]; .param .align 8 .b8 out[8]; st.param.b8 [in+1], %a; "
     "st.param.b16 [in+2], %b; st.param.v2.b32 [in+8], {%a, %b}; call.uni (out), mix$K, (in); "
     "ld.param.v2.b32 {%x, %y}, [out]; }",
     ".func (.param .align 8 .b8 result[8]) mix$K(.param .align 8 .b8 s[16]) {"
     ".reg .b32 %m, %n; .reg .b64 %d, %e; ld.param.s8 %m, [s+1]; ld.param.u16 %n, [s+2]; "
     "ld.param.b64 %d, [s+8]; mad.wide.s32 %e, %m, %n, %d; st.param.b64 [result], %e; ret; }\n"},
    {"call", "register arguments, under a guard",
     "setp.lt.u32 %p, %a, %b; @%p call (%x), gap$K, (%b, %a); @!%p call (%y), gap$K, (%a, 5);",
     ".func (.reg .b32 %gap) gap$K(.reg .b32 %m, .reg .b32 %n) { sub.u32 %gap, %m, %n; ret; }\n"},
    {"call", "recursion to different depths",
     "and.b32 %i, %a, 7; " CALL("%x", "tree$K", "%i", ""),
     UNARY_FUNCTION("tree$K",
         ".local .b32 kept; setp.lt.u32 %p, %n, 2; @%p bra leaf; sub.u32 %m, %n, 1; "
         CALL("%k", "tree$K", "%m", "") "st.local.b32 [kept], %k; sub.u32 %m, %n, 2; "
         CALL("%k", "tree$K", "%m", "") "ld.local.b32 %m, [kept]; mad.lo.u32 %n, %m, %n, %k; leaf:")},
    {"call", "through a table of functions",
     "and.b32 %i, %a, 1; mov.u64 %t, table$K; mad.wide.u32 %t, %i, 8, %t; ld.global.u64 %t, [%t]; "
     "shape: .callprototype (.param .b32 _) _ (.param .b32 _); " CALL("%x", "%t", "%b", ", shape")
     "mov.u64 %u, flip$K; " CALL("%y", "%u", "%a", ", shape"),
     UNARY_FUNCTION("flip$K", "brev.b32 %n, %n;") UNARY_FUNCTION("count$K", "popc.b32 %n, %n;")
     ".global .u64 table$K[2] = {flip$K, count$K};\n"},
    {"call", "a pointer to the caller's stack, or to shared memory",
     TILE ".local .b32 own; st.local.b32 [own], %a; st.shared.b32 [%i], %b; "
     "cvta.local.u64 %t, own; cvt.u64.u32 %u, %i; cvta.shared.u64 %u, %u; "
     "setp.lt.u32 %p, %a, %b; selp.b64 %t, %t, %u, %p; call bump$K, (%t); "
     "ld.local.b32 %x, [own]; ld.shared.b32 %y, [%i];",
     ".func bump$K(.reg .b64 %d) { .reg .b32 %n; ld.b32 %n, [%d]; add.u32 %n, %n, 9; "
     "st.b32 [%d], %n; ret; }\n"},
    {"call", "alloca of different sizes",
     "and.b32 %i, %a, 7; " CALL("%x", "grow$K", "%i", "") CALL("%y", "grow$K", "%thread", ""),
     UNARY_FUNCTION("grow$K",
         "mad.wide.u32 %e, %n, 4, 4; alloca.u64 %d, %e, 16; alloca.u64 %e, %e, 4; "
         "st.local.b32 [%d], %n; st.local.b32 [%e], 1000; mad.wide.u32 %e, %n, 4, %e; "
         "st.local.b32 [%e], 77; ld.local.b32 %m, [%d]; ld.local.b32 %k, [%e]; "
         "mad.lo.u32 %n, %m, 3, %k;")},
    {"call", "what vprintf returns",
     ".local .align 8 .b32 values[2]; st.local.v2.b32 [values], {%a, %b}; "
     "cvta.local.u64 %u, values; cvta.global.u64 %t, format$K; setp.ne.u32 %p, %case, 3; "
     "@%p bra done; { .param .b64 text; .param .b64 list; .param .b32 out; "
     "st.param.b64 [text], %t; st.param.b64 [list], %u; call (out), vprintf, (text, list); "
     "ld.param.b32 %x, [out]; } done:",
     ".extern .func (.param .b32 result) vprintf(.param .b64 text, .param .b64 list);\n"
     ".global .b8 format$K[7] = {37, 100, 32, 37, 120, 10};\n"},

    {"ret", "a barrier without the threads that have left",
     TILE "st.shared.b32 [%i], %b; bar.sync 0; setp.lt.s32 %p, %a, 0; @%p ret; "
     "setp.lt.u32 %q, %a, %b; bar.red.popc.u32 %x, 0, %q; ld.shared.b32 %y, [%j];", nullptr},
    {"exit", "from within a function",
     CALL("%x", "leave$K", "%a", "") "mov.u32 %y, %b;",
     UNARY_FUNCTION("leave$K", "setp.lt.s32 %p, %n, 0; @%p exit; not.b32 %n, %n;")},
    {"bar.arrive", "a producer and a consumer",
     TILE "mov.u32 %w, 0; setp.lt.u32 %p, %thread, 32; again: @%p bra produce; "
     "bar.sync 1, 64; ld.shared.b32 %y, [%j]; mad.lo.u32 %x, %x, 3, %y; bar.arrive 2, 64; bra next; "
     "produce: mad.lo.u32 %y, %w, %b, %a; st.shared.b32 [%i], %y; bar.arrive 1, 64; bar.sync 2, 64; "
     "next: add.u32 %w, %w, 1; setp.lt.u32 %q, %w, 3; @%q bra again;", nullptr},
    {"barrier.sync", "lanes that arrive at different instructions",
     TILE "setp.lt.s32 %p, %a, 0; @%p bra other; st.shared.b32 [%i], %a; barrier.sync 3; "
     "ld.shared.b32 %x, [%j]; bra done; other: st.shared.b32 [%i], %b; barrier.sync 3; "
     "ld.shared.b32 %y, [%j]; done:", nullptr},
    {"atom.cas.b32", "a spin lock",
     ".shared .align 8 .b32 lock[2]; st.shared.v2.b32 [lock], {0, 0}; bar.sync 0; "
     "again: atom.acquire.cta.shared.cas.b32 %i, [lock], 0, 1; setp.ne.u32 %p, %i, 0; "
     "@%p bra again; ld.shared.b32 %j, [lock+4]; add.u32 %j, %j, %a; st.shared.b32 [lock+4], %j; "
     "st.release.cta.shared.b32 [lock], 0; barrier.sync 0; ld.shared.b32 %x, [lock+4];", nullptr},
    {"cp.async.wait_group", "two groups under way",
     TILE ".shared .b32 later[64]; mov.u32 %w, later; mad.lo.u32 %w, %thread, 4, %w; "
     "cp.async.ca.shared.global [%i], [%in], 4; cp.async.commit_group; "
     "cp.async.ca.shared.global [%w], [%in+8], 4, 3; cp.async.commit_group; "
     "cp.async.wait_group 1; bar.sync 0; ld.shared.b32 %x, [%j]; cp.async.wait_group 0; "
     "ld.shared.b32 %y, [%w];", nullptr},

    {"mov.b32", "special registers",
     "mov.u32 %x, %lanemask_lt; mov.u32 %i, %lanemask_le; mad.lo.u32 %x, %x, 3, %i; "
     "mov.u32 %i, %lanemask_gt; mad.lo.u32 %x, %x, 5, %i; mov.u32 %i, %lanemask_ge; "
     "mad.lo.u32 %x, %x, 7, %i; mov.u32 %i, %lanemask_eq; mad.lo.u32 %x, %x, 9, %i; "
     "mov.u32 %y, %laneid; mov.u32 %i, %ntid.x; mad.lo.u32 %y, %y, 99, %i; mov.u32 %i, %nctaid.x; "
     "mad.lo.u32 %y, %y, 99, %i; mov.u32 %i, %nctaid.z; mad.lo.u32 %y, %y, WARP_SZ, %i;", nullptr},
    {"mov.b64", "initialised variables",
     "ld.global.u64 %t, [pointer$K]; and.b32 %i, %a, 3; mad.wide.u32 %t, %i, 2, %t; "
     "ld.s16 %x, [%t]; mov.u64 %u, reals$K; mad.wide.u32 %u, %i, 4, %u; ld.const.b32 %y, [%u];",
     ".global .s16 shorts$K[6] = {1, -2, 3 << 4, ~4};\n"
     ".global .u64 pointer$K = generic(shorts$K) + 2;\n"
     ".const .f32 reals$K[2][2] = {{0.1, -1e-40}, {0f7F800000, 0d3FF0000010000001}};\n"},
    {},
};
/* clang-format on */
