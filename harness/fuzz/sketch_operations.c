/* Each operation of a sketch, stated once: what it computes, and how C and LLVM IR spell it. The
 * order of the rows decides which program a seed gives. */
#include <math.h>
#include <string.h>

#include "harness/fuzz/sketch.h"

static Wide rounded(const SketchLane *x, double number)
{
    return value_from_double(sketch_float_type(x->bits), number);
}

/* Through a double, a float would be rounded twice. A half overflows before that can matter. */
static Wide from_integer(const SketchLane *x, Wide magnitude, bool negative)
{
    double number = x->bits == 32 ? (double)(float)magnitude : (double)magnitude;
    return rounded(x, negative ? -number : number);
}

static Wide to_integer(const SketchLane *x, bool is_signed, bool saturates)
{
    uint64_t range[2];
    ValueType type = sketch_float_type(x->from);
    sketch_range(x->from, x->bits, is_signed, range);
    Wide top = is_signed ? sketch_mask(x->bits) >> 1 : sketch_mask(x->bits);
    if (x->fa > value_to_double(type, range[0]) && x->fa < value_to_double(type, range[1]))
        return x->fa < 0 ? -(Wide)-x->fa : (Wide)x->fa;
    if (!saturates || isnan(x->fa))
        return 0;
    return x->fa > 0 ? top : is_signed ? ~top : 0;
}

static SignedWide clamped(const SketchLane *x, SignedWide value)
{
    SignedWide top = (SignedWide)(sketch_mask(x->from) >> 1);
    return CLAMP(value, -top - 1, top);
}

static Wide leading_zeros(const SketchLane *x)
{
    unsigned count = x->bits;
    for (Wide rest = x->a; rest; rest >>= 1)
        count--;
    return count;
}

static Wide ones(Wide value)
{
    return (Wide)__builtin_popcountll((uint64_t)value) +
           (Wide)__builtin_popcountll((uint64_t)(value >> 64));
}

static Wide reversed(const SketchLane *x, unsigned unit)
{
    Wide result = 0;
    for (unsigned at = 0; at < x->bits; at += unit)
        result = result << unit | (x->a >> at & sketch_mask(unit));
    return result;
}

static Wide funnel_left(Wide high, Wide low, Wide count, unsigned bits)
{
    count %= bits;
    return count ? high << count | low >> (bits - count) : high;
}

static Wide funnel_right(Wide high, Wide low, Wide count, unsigned bits)
{
    count %= bits;
    return count ? low >> count | high << (bits - count) : low;
}

static Wide permuted(const SketchLane *x, unsigned selector_mask)
{
    Wide result = 0;
    for (unsigned i = 0; i < 4; i++) {
        unsigned selector = (unsigned)(x->c >> 4 * i) & selector_mask;
        Wide byte = (x->b << 32 | x->a) >> 8 * (selector & 7) & 0xff;
        result |= (selector & 8 ? (byte >> 7) * 0xff : byte) << 8 * i;
    }
    return result;
}

static Wide fused(const SketchLane *x)
{
    return rounded(x, x->bits == 32 ? (double)fmaf((float)x->fa, (float)x->fb, (float)x->fc)
                                    : fma(x->fa, x->fb, x->fc));
}

/* IEEE 754's minimum and maximum: a NaN wins, and -0 is less than 0. */
static Wide extreme(const SketchLane *x, bool is_maximum)
{
    if (isnan(x->fa) || isnan(x->fb))
        return rounded(x, NAN);
    bool is_less = x->fa < x->fb || (x->fa == x->fb && signbit(x->fa));
    return is_less == is_maximum ? x->b : x->a;
}

#define RULE(name, expression)                                                                     \
    static Wide rule_##name(const SketchLane *x)                                                   \
    {                                                                                              \
        return (Wide)(expression);                                                                 \
    }

/* clang-format off */
RULE(same, x->a)                  RULE(second, x->b)
RULE(add, x->a + x->b)            RULE(sub, x->a - x->b)            RULE(mul, x->a * x->b)
RULE(and, x->a & x->b)            RULE(or, x->a | x->b)             RULE(xor, x->a ^ x->b)
RULE(neg, -x->a)                  RULE(not, ~x->a)                  RULE(abs, x->sa < 0 ? -x->a : x->a)
RULE(shl, x->a << x->b)           RULE(lshr, x->a >> x->b)          RULE(ashr, x->sa >> x->b)
RULE(udiv, x->a / x->b)           RULE(sdiv, x->sa / x->sb)
RULE(urem, x->a % x->b)           RULE(srem, x->sa % x->sb)
RULE(umin, MIN(x->a, x->b))       RULE(umax, MAX(x->a, x->b))
RULE(smin, MIN(x->sa, x->sb))     RULE(smax, MAX(x->sa, x->sb))
RULE(uadd_sat, MIN(x->a + x->b, sketch_mask(x->bits)))
RULE(usub_sat, x->a > x->b ? x->a - x->b : 0)
RULE(sadd_sat, clamped(x, x->sa + x->sb))
RULE(ssub_sat, clamped(x, x->sa - x->sb))
RULE(ushl_sat, MIN(x->a << x->b, sketch_mask(x->bits)))
RULE(sshl_sat, clamped(x, x->sa * ((SignedWide)1 << x->b)))
RULE(umulhi, x->a * x->b >> x->bits)
RULE(smulhi, x->sa * x->sb >> x->bits)
RULE(umul24, (x->a & 0xffffff) * (x->b & 0xffffff))
RULE(sad, (Wide)(MAX(x->sa, x->sb) - MIN(x->sa, x->sb)) + x->c)
RULE(ctpop, ones(x->a))           RULE(ctlz, leading_zeros(x))
RULE(cttz, ones(~x->a & (x->a - 1) & sketch_mask(x->bits)))
RULE(bswap, reversed(x, 8))       RULE(bitreverse, reversed(x, 1))
RULE(fshl, funnel_left(x->a, x->b, x->c, x->bits))
RULE(fshr, funnel_right(x->a, x->b, x->c, x->bits))
RULE(rotl, funnel_left(x->a, x->a, x->b, x->bits))
RULE(rotr, funnel_right(x->a, x->a, x->b, x->bits))
RULE(byte_perm, permuted(x, 7))   RULE(prmt, permuted(x, 15))
RULE(eq, x->a == x->b)            RULE(ne, x->a != x->b)
RULE(ult, x->a < x->b)            RULE(uge, x->a >= x->b)
RULE(slt, x->sa < x->sb)          RULE(sle, x->sa <= x->sb)         RULE(sgt, x->sa > x->sb)
RULE(uaddo, x->a + x->b > sketch_mask(x->from))
RULE(umulo, x->a * x->b > sketch_mask(x->from))
RULE(saddo, clamped(x, x->sa + x->sb) != x->sa + x->sb)
RULE(ssubo, clamped(x, x->sa - x->sb) != x->sa - x->sb)
RULE(smulo, clamped(x, x->sa * x->sb) != x->sa * x->sb)
RULE(select, x->a ? x->b : x->c)  RULE(sext, x->sa)                 RULE(cas, x->a == x->b ? x->c : x->a)
RULE(fadd, rounded(x, x->fa + x->fb))   RULE(fsub, rounded(x, x->fa - x->fb))
RULE(fmul, rounded(x, x->fa * x->fb))   RULE(fdiv, rounded(x, x->fa / x->fb))
RULE(fneg, rounded(x, -x->fa))          RULE(fabs, rounded(x, fabs(x->fa)))
RULE(sqrt, rounded(x, sqrt(x->fa)))     RULE(fma, fused(x))
RULE(floor, rounded(x, floor(x->fa)))   RULE(ceil, rounded(x, ceil(x->fa)))
RULE(ftrunc, rounded(x, trunc(x->fa)))  RULE(rint, rounded(x, rint(x->fa)))
RULE(round, rounded(x, round(x->fa)))   RULE(fconvert, rounded(x, x->fa))
RULE(copysign, rounded(x, copysign(x->fa, isnan(x->fb) ? 0 : x->fb)))
RULE(foeq, x->fa == x->fb)        RULE(fune, x->fa != x->fb)        RULE(folt, x->fa < x->fb)
RULE(foge, x->fa >= x->fb)        RULE(fule, !(x->fa > x->fb))
RULE(fone, x->fa < x->fb || x->fa > x->fb)   RULE(fugt, !(x->fa <= x->fb))
RULE(frem, rounded(x, fmod(x->fa, x->fb)))
RULE(minimum, extreme(x, false))  RULE(maximum, extreme(x, true))
RULE(nand, ~(x->a & x->b))        RULE(usubo, x->a < x->b)
RULE(funo, isnan(x->fa) || isnan(x->fb))
RULE(uitofp, from_integer(x, x->a, false))
RULE(sitofp, from_integer(x, x->sa < 0 ? -(Wide)x->sa : x->a, x->sa < 0))
RULE(fptoui, to_integer(x, false, false))     RULE(fptosi, to_integer(x, true, false))
RULE(fptoui_sat, to_integer(x, false, true))  RULE(fptosi_sat, to_integer(x, true, true))
RULE(bits, isnan(x->fa) ? 0 : x->a)

#define ROW(row, family_, kind_, arity_) \
    .name = #row, .family = (family_), .kind = SKETCH_##kind_, .arity = (arity_)
#define LANES(row, family, kind, arity) ROW(row, family, kind, arity), .rule = rule_##row
#define BITS(least, most) .min_bits = (least), .max_bits = (most)
#define PLAIN .flags = SKETCH_PLAIN
#define FLOATS .flags = SKETCH_FROM_FLOAT | SKETCH_TO_FLOAT
#define FLOAT_TEST .flags = SKETCH_FROM_FLOAT
#define BINARY(opcode) .ir = "$r = " opcode " $u $a, $b"
#define CAST(opcode) .ir = "$r = " opcode " $u $a to $t"
#define INTRINSIC(name, types, values) \
    .ir = "$r = call $t @llvm." name "(" values ")", .declares = "$t @llvm." name "(" types ")"
#define INTRINSIC1(name) INTRINSIC(name ".$U", "$u", "$u $a")
#define INTRINSIC2(name) INTRINSIC(name ".$U", "$u, $u", "$u $a, $u $b")
#define INTRINSIC3(name) INTRINSIC(name ".$U", "$u, $u, $u", "$u $a, $u $b, $u $c")
#define TOTAL(name) INTRINSIC(name ".$U", "$u, i1", "$u $a, i1 false")
#define ROTATE(name) INTRINSIC(name ".$U", "$u, $u, $u", "$u $a, $u $a, $u $b")
#define NVVM3(name) INTRINSIC("nvvm." name, "i32, i32, i32", "i32 $a, i32 $b, i32 $c")
#define OVERFLOW(name) \
    .ir = "$1 = call {$u, $t} @llvm." name ".with.overflow.$U($u $a, $u $b)\n" \
          "$r = extractvalue {$u, $t} $1, 1", \
    .declares = "{$u, $t} @llvm." name ".with.overflow.$U($u, $u)"
#define HIGH_HALF(extend) \
    .ir = "$1 = " extend " $t $a to $x\n$2 = " extend " $t $b to $x\n$3 = mul $x $1, $2\n" \
          "$4 = lshr $x $3, $W\n$r = trunc $x $4 to $t"
#define IN_RANGE(opcode) \
    .ir = "$1 = fcmp ogt $u $a, $l\n$2 = fcmp olt $u $a, $h\n$3 = and $p $1, $2\n" \
          "$4 = " opcode " $u $a to $t\n$r = select $p $3, $t $4, $t $z"
#define REDUCE(row, name, expression) \
    ROW(reduce_##row, "reduce", REDUCE, 1), .rule = rule_##row, .c = (expression), \
    INTRINSIC1("vector.reduce." name)
#define ATOMIC(row, opcode) \
    ROW(atomic_##row, "atomic", ATOMIC, 2), .rule = rule_##row, BITS(8, 64), \
    .ir = "$r = atomicrmw " opcode " $t* $a, $t $b monotonic"

const SketchOperation sketch_operations[] = {
    {ROW(constant, "constant", CONSTANT, 0), PLAIN},
    {ROW(input, "input", INPUT, 0), PLAIN},
    {ROW(output, "output", OUTPUT, 1), PLAIN},

    {LANES(add, "add", ALIKE, 2), PLAIN, .c = "$a + $b", BINARY("add")},
    {LANES(sub, "add", ALIKE, 2), PLAIN, .c = "$a - $b", BINARY("sub")},
    {LANES(neg, "add", ALIKE, 1), PLAIN, .c = "-$a", .ir = "$r = sub $t $z, $a"},
    {LANES(and, "logic", ALIKE, 2), PLAIN, .c = "$a & $b", BINARY("and")},
    {LANES(or, "logic", ALIKE, 2), PLAIN, .c = "$a | $b", BINARY("or")},
    {LANES(xor, "logic", ALIKE, 2), PLAIN, .c = "$a ^ $b", BINARY("xor")},
    {LANES(not, "logic", ALIKE, 1), PLAIN, .c = "~$a", .ir = "$r = xor $t $a, $o"},
    {LANES(mul, "mul", ALIKE, 2), .c = "$a * $b", BINARY("mul")},
    {ROW(promoted_mul, "mul", ALIKE, 2), .rule = rule_mul, BITS(8, 16), .c = "$A * $B"},
    {LANES(shl, "shl", ALIKE, 2), .guard = GUARD_COUNT, .c = "$a << $b", BINARY("shl")},
    {LANES(lshr, "shr", ALIKE, 2), .guard = GUARD_COUNT, .c = "$a >> $b", BINARY("lshr")},
    {LANES(ashr, "shr", ALIKE, 2), .guard = GUARD_COUNT, .c = "$A >> $b", BINARY("ashr")},
    {LANES(udiv, "div", ALIKE, 2), .guard = GUARD_DIVISOR, .c = "$a / $b", BINARY("udiv")},
    {LANES(urem, "div", ALIKE, 2), .guard = GUARD_DIVISOR, .c = "$a % $b", BINARY("urem")},
    {LANES(sdiv, "div", ALIKE, 2), BITS(2, 0), .guard = GUARD_SIGNED_DIVISOR, .c = "$A / $B", BINARY("sdiv")},
    {LANES(srem, "div", ALIKE, 2), BITS(2, 0), .guard = GUARD_SIGNED_DIVISOR, .c = "$A % $B", BINARY("srem")},
    {LANES(umin, "minmax", ALIKE, 2), .c = "$a < $b ? $a : $b", INTRINSIC2("umin")},
    {LANES(umax, "minmax", ALIKE, 2), .c = "$a > $b ? $a : $b", INTRINSIC2("umax")},
    {LANES(smin, "minmax", ALIKE, 2), .c = "$A < $B ? $A : $B", INTRINSIC2("smin")},
    {LANES(smax, "minmax", ALIKE, 2), .c = "$A > $B ? $A : $B", INTRINSIC2("smax")},
    {LANES(abs, "abs", ALIKE, 1), .c = "$A < 0 ? -$a : $a", TOTAL("abs")},
    {LANES(uadd_sat, "sat", ALIKE, 2), BITS(0, 64), .c = "$b > (~0ull >> (63 - $m)) - $a ? ~0ull : $a + $b", INTRINSIC2("uadd.sat")},
    {LANES(usub_sat, "sat", ALIKE, 2), .c = "$a > $b ? $a - $b : 0", INTRINSIC2("usub.sat")},
    {LANES(sadd_sat, "sat", ALIKE, 2), BITS(0, 64), .c = "clamp<$m>(($X)$A + $B)", INTRINSIC2("sadd.sat")},
    {LANES(ssub_sat, "sat", ALIKE, 2), BITS(0, 64), .c = "clamp<$m>(($X)$A - $B)", INTRINSIC2("ssub.sat")},
    {LANES(ushl_sat, "shl_sat", ALIKE, 2), BITS(0, 64), .guard = GUARD_COUNT, INTRINSIC2("ushl.sat")},
    {LANES(sshl_sat, "shl_sat", ALIKE, 2), BITS(0, 64), .guard = GUARD_COUNT, INTRINSIC2("sshl.sat")},
    {LANES(umulhi, "mulhi", ALIKE, 2), BITS(2, 64), .c = "($x)$a * $b >> $w", HIGH_HALF("zext")},
    {LANES(smulhi, "mulhi", ALIKE, 2), BITS(2, 64), .c = "product<$X, $x>($A, $B) >> $w", HIGH_HALF("sext")},
    {LANES(umul24, "mul24", ALIKE, 2), BITS(32, 32), .flags = SKETCH_SCALAR, .c = "__umul24($a, $b)",
     INTRINSIC("nvvm.mul24.ui", "i32, i32", "i32 $a, i32 $b")},
    {LANES(sad, "sad", ALIKE, 3), BITS(32, 32), .flags = SKETCH_SCALAR, .c = "__sad($A, $B, $c)", NVVM3("sad.i")},
    {LANES(byte_perm, "prmt", ALIKE, 3), BITS(32, 32), .c = "__byte_perm($a, $b, $c & 0x7777)"},
    {LANES(prmt, "prmt", ALIKE, 3), BITS(32, 32), .flags = SKETCH_SCALAR, NVVM3("prmt")},
    {LANES(ctpop, "count", ALIKE, 1), INTRINSIC1("ctpop")},
    {LANES(ctlz, "count", ALIKE, 1), TOTAL("ctlz")},
    {LANES(cttz, "count", ALIKE, 1), TOTAL("cttz")},
    {ROW(popc, "count", ALIKE, 1), .rule = rule_ctpop, BITS(0, 64), .c = "$w > 32 ? __popcll($a) : __popc($a)"},
    {ROW(clz, "count", ALIKE, 1), .rule = rule_ctlz, BITS(0, 64), .c = "$w > 32 ? __clzll($a) : __clz($a) + $w - 32"},
    {LANES(bswap, "reverse", ALIKE, 1), .flags = SKETCH_HALFWORDS, INTRINSIC1("bswap")},
    {LANES(bitreverse, "reverse", ALIKE, 1), INTRINSIC1("bitreverse")},
    {ROW(brev, "reverse", ALIKE, 1), .rule = rule_bitreverse, BITS(32, 64), .c = "$w > 32 ? __brevll($a) : __brev($a)"},
    {LANES(fshl, "funnel", ALIKE, 3), .c = "$c & $m ? $a << ($c & $m) | $b >> (-$c & $m) : $a", INTRINSIC3("fshl")},
    {LANES(fshr, "funnel", ALIKE, 3), .c = "$c & $m ? $b >> ($c & $m) | $a << (-$c & $m) : $b", INTRINSIC3("fshr")},
    {LANES(rotl, "funnel", ALIKE, 2), .c = "$a << ($b & $m) | $a >> (-$b & $m)", ROTATE("fshl")},
    {LANES(rotr, "funnel", ALIKE, 2), .c = "$a >> ($b & $m) | $a << (-$b & $m)", ROTATE("fshr")},

    {LANES(eq, "compare", COMPARE, 2), PLAIN, .c = "$a == $b", BINARY("icmp eq")},
    {LANES(ne, "compare", COMPARE, 2), PLAIN, .c = "$a != $b", BINARY("icmp ne")},
    {LANES(ult, "compare", COMPARE, 2), PLAIN, .c = "$a < $b", BINARY("icmp ult")},
    {LANES(uge, "compare", COMPARE, 2), PLAIN, .c = "$a >= $b", BINARY("icmp uge")},
    {LANES(slt, "compare", COMPARE, 2), PLAIN, .c = "$A < $B", BINARY("icmp slt")},
    {LANES(sle, "compare", COMPARE, 2), PLAIN, .c = "$A <= $B", BINARY("icmp sle")},
    {LANES(sgt, "compare", COMPARE, 2), PLAIN, .c = "$A > $B", BINARY("icmp sgt")},
    {LANES(uaddo, "overflow", COMPARE, 2), BITS(2, 64), .c = "($u)($a + $b) < $a", OVERFLOW("uadd")},
    {LANES(umulo, "overflow", COMPARE, 2), BITS(2, 64), .c = "($x)$a * $b >> $w != 0", OVERFLOW("umul")},
    {LANES(saddo, "overflow", COMPARE, 2), BITS(2, 64), .c = "($X)$A + $B != clamp<$m>(($X)$A + $B)", OVERFLOW("sadd")},
    {LANES(ssubo, "overflow", COMPARE, 2), BITS(2, 64), OVERFLOW("ssub")},
    {LANES(usubo, "overflow", COMPARE, 2), BITS(2, 0), OVERFLOW("usub")},
    {LANES(smulo, "overflow", COMPARE, 2), BITS(2, 64), .c = "product<$X, $x>($A, $B) != clamp<$m>(product<$X, $x>($A, $B))", OVERFLOW("smul")},
    {LANES(select, "select", SELECT, 3), PLAIN, .c = "$a ? $b : $c", .ir = "$r = select $u $a, $t $b, $t $c"},
    {ROW(zext, "resize", CONVERT, 1), .rule = rule_same, .flags = SKETCH_PLAIN | SKETCH_WIDENS, .c = "$a", CAST("zext")},
    {LANES(sext, "resize", CONVERT, 1), .flags = SKETCH_PLAIN | SKETCH_WIDENS, .c = "$A", CAST("sext")},
    {ROW(trunc, "resize", CONVERT, 1), .rule = rule_same, .flags = SKETCH_PLAIN | SKETCH_NARROWS, .c = "$a", CAST("trunc")},

    {LANES(fadd, "fadd", ALIKE, 2), FLOATS, .c = "$a + $b", BINARY("fadd")},
    {LANES(fsub, "fadd", ALIKE, 2), FLOATS, .c = "$a - $b", BINARY("fsub")},
    {LANES(fmul, "fmul", ALIKE, 2), FLOATS, .c = "$a * $b", BINARY("fmul")},
    {LANES(fdiv, "fdiv", ALIKE, 2), FLOATS, .c = "$a / $b", BINARY("fdiv")},
    {LANES(frem, "frem", ALIKE, 2), FLOATS, BINARY("frem")},
    {LANES(minimum, "fminmax", ALIKE, 2), FLOATS, INTRINSIC2("minimum")},
    {LANES(maximum, "fminmax", ALIKE, 2), FLOATS, INTRINSIC2("maximum")},
    {LANES(fma, "fma", ALIKE, 3), FLOATS, BITS(32, 0), .c = "fma$f($a, $b, $c)", INTRINSIC3("fma")},
    {LANES(sqrt, "sqrt", ALIKE, 1), FLOATS, .c = "$w > 32 ? __dsqrt_rn($a) : __fsqrt_rn($a)", INTRINSIC1("sqrt")},
    {LANES(fneg, "fsign", ALIKE, 1), FLOATS, .c = "-$a", .ir = "$r = fneg $t $a"},
    {LANES(fabs, "fsign", ALIKE, 1), FLOATS, .c = "fabs$f($a)", INTRINSIC1("fabs")},
    {LANES(copysign, "fsign", ALIKE, 2), FLOATS, .c = "copysign$f($a, $b == $b ? $b : 0)",
     .ir = "$1 = fcmp ord $t $b, $z\n$2 = select $p $1, $t $b, $t $z\n$r = call $t @llvm.copysign.$T($t $a, $t $2)",
     .declares = "$t @llvm.copysign.$T($t, $t)"},
    {LANES(floor, "fround", ALIKE, 1), FLOATS, .c = "floor$f($a)", INTRINSIC1("floor")},
    {LANES(ceil, "fround", ALIKE, 1), FLOATS, .c = "ceil$f($a)", INTRINSIC1("ceil")},
    {LANES(ftrunc, "fround", ALIKE, 1), FLOATS, .c = "trunc$f($a)", INTRINSIC1("trunc")},
    {LANES(rint, "fround", ALIKE, 1), FLOATS, .c = "rint$f($a)", INTRINSIC1("rint")},
    {LANES(round, "fround", ALIKE, 1), FLOATS, .c = "round$f($a)", INTRINSIC1("round")},
    {LANES(foeq, "fcompare", COMPARE, 2), FLOAT_TEST, .c = "$a == $b", BINARY("fcmp oeq")},
    {LANES(fune, "fcompare", COMPARE, 2), FLOAT_TEST, .c = "$a != $b", BINARY("fcmp une")},
    {LANES(folt, "fcompare", COMPARE, 2), FLOAT_TEST, .c = "$a < $b", BINARY("fcmp olt")},
    {LANES(foge, "fcompare", COMPARE, 2), FLOAT_TEST, .c = "$a >= $b", BINARY("fcmp oge")},
    {LANES(fule, "fcompare", COMPARE, 2), FLOAT_TEST, .c = "!($a > $b)", BINARY("fcmp ule")},
    {LANES(fone, "fcompare", COMPARE, 2), FLOAT_TEST, .c = "$a < $b || $a > $b", BINARY("fcmp one")},
    {LANES(fugt, "fcompare", COMPARE, 2), FLOAT_TEST, .c = "!($a <= $b)", BINARY("fcmp ugt")},
    {LANES(funo, "fcompare", COMPARE, 2), FLOAT_TEST, .c = "$a != $a || $b != $b", BINARY("fcmp uno")},
    {ROW(fpext, "fresize", CONVERT, 1), .rule = rule_fconvert, FLOATS | SKETCH_WIDENS, .c = "$a", CAST("fpext")},
    {ROW(fptrunc, "fresize", CONVERT, 1), .rule = rule_fconvert, FLOATS | SKETCH_NARROWS, .c = "$a", CAST("fptrunc")},
    {LANES(uitofp, "itofp", CONVERT, 1), .flags = SKETCH_TO_FLOAT, .c = "$a", CAST("uitofp")},
    {LANES(sitofp, "itofp", CONVERT, 1), .flags = SKETCH_TO_FLOAT, .c = "$A", CAST("sitofp")},
    {LANES(fptoui, "fptoi", CONVERT, 1), FLOAT_TEST, .c = "$a > $l && $a < $h ? ($v)$a : 0", IN_RANGE("fptoui")},
    {LANES(fptosi, "fptoi", CONVERT, 1), FLOAT_TEST | SKETCH_SIGNED, .c = "$a > $l && $a < $h ? ($s)$a : 0", IN_RANGE("fptosi")},
    {LANES(fptoui_sat, "fptoi_sat", CONVERT, 1), FLOAT_TEST, INTRINSIC("fptoui.sat.$T.$U", "$u", "$u $a")},
    {LANES(fptosi_sat, "fptoi_sat", CONVERT, 1), FLOAT_TEST, INTRINSIC("fptosi.sat.$T.$U", "$u", "$u $a")},
    {LANES(bits, "bits", CONVERT, 1), FLOAT_TEST | SKETCH_KEEPS_WIDTH | SKETCH_PLAIN, .c = "$a == $a ? pun<$t>($a) : 0",
     .ir = "$1 = fcmp ord $u $a, $a\n$2 = bitcast $u $a to $t\n$r = select $p $1, $t $2, $t $z"},
    {ROW(from_bits, "bits", CONVERT, 1), .rule = rule_same, .flags = SKETCH_TO_FLOAT | SKETCH_KEEPS_WIDTH | SKETCH_PLAIN,
     .c = "pun<$t>($a)", CAST("bitcast")},

    {ROW(repack, "repack", REPACK, 1)},
    {ROW(extract, "extract", EXTRACT, 2)},
    {ROW(insert, "insert", INSERT, 3)},
    {ROW(shuffle, "shuffle", SHUFFLE, 2)},
    {REDUCE(add, "add", "$a + $b")},
    {REDUCE(mul, "mul", "$a * $b")},
    {REDUCE(and, "and", "$a & $b")},
    {REDUCE(or, "or", "$a | $b")},
    {REDUCE(xor, "xor", "$a ^ $b")},
    {REDUCE(smax, "smax", "$A > $B ? $A : $B")},
    {REDUCE(umin, "umin", "$a < $b ? $a : $b")},

    {ROW(load, "load", LOAD, 1), PLAIN},
    {ROW(store, "store", STORE, 2)},
    {ROW(copy, "copy", COPY, 1)},
    {ROW(fill, "fill", FILL, 2)},
    /* Here $a is the address. CUDA has them all for 32 bits only. */
    {ATOMIC(add, "add"), .c = "atomicAdd((u32 *)$a, $b)"},
    {ATOMIC(sub, "sub"), .c = "atomicSub((u32 *)$a, $b)"},
    {ATOMIC(and, "and"), .c = "atomicAnd((u32 *)$a, $b)"},
    {ATOMIC(nand, "nand")},
    {ATOMIC(or, "or"), .c = "atomicOr((u32 *)$a, $b)"},
    {ATOMIC(smax, "max"), .c = "atomicMax((i32 *)$a, $B)"},
    {ATOMIC(umin, "umin"), .c = "atomicMin((u32 *)$a, $b)"},
    {ATOMIC(xor, "xor"), .c = "atomicXor((u32 *)$a, $b)"},
    {ATOMIC(smin, "min"), .c = "atomicMin((i32 *)$a, $B)"},
    {ATOMIC(umax, "umax"), .c = "atomicMax((u32 *)$a, $b)"},
    {ATOMIC(second, "xchg"), .c = "atomicExch((u32 *)$a, $b)"},
    {LANES(cas, "atomic", ATOMIC, 3), BITS(8, 64), .c = "atomicCAS((u32 *)$a, $b, $c)",
     .ir = "$1 = cmpxchg $t* $a, $t $b, $t $c monotonic monotonic\n$r = extractvalue {$t, i1} $1, 0"},

    {ROW(if, "branch", IF, 1)},
    {ROW(end_if, "branch", END_IF, 2)},
    {ROW(loop, "loop", LOOP, 2)},
    {ROW(counter, "loop", COUNTER, 0)},
    {ROW(end_loop, "loop", END_LOOP, 1)},
    {ROW(exchange, "barrier", EXCHANGE, 1)},
    {ROW(broadcast, "barrier", BROADCAST, 1)},
    {ROW(warp_shuffle, "warp", WARP_SHUFFLE, 1)},
    {ROW(ballot, "warp", BALLOT, 1)},
};
/* clang-format on */

const size_t sketch_operation_count = G_N_ELEMENTS(sketch_operations);

const SketchOperation *sketch_operation(const char *name)
{
    const SketchOperation *operation = sketch_operations;
    while (strcmp(operation->name, name) != 0)
        operation++;
    return operation;
}
