#!/bin/sh
# Writes a kernel folder in which a known bug lies in the middle of seeded, well-defined integer
# code: branches, loops, calls, a local array and shared memory. All of it feeds the outputs.
# Usage: bury.sh rot64_count|ptxas_max_negated FOLDER [STATEMENTS [SEED]]
set -eu
case $1 in
rot64_count)
    bug='unsigned long long wide = v0 | (unsigned long long)v1 << 32;
  unsigned long long turned = wide << (v2 & 63) | wide >> (-v2 & 63);
  v3 += (unsigned)turned;
  v4 ^= (unsigned)(turned >> 32);' ;;
ptxas_max_negated)
    bug='int x = (int)v0, y = (int)v1;
  int minus_y = (int)(0u - (unsigned)y);
  int most = x > minus_y ? x : minus_y;
  v3 ^= (unsigned)(y > most ? y : most);' ;;
*) echo "bury.sh: unknown bug '$1'" >&2 && exit 2 ;;
esac
mkdir -p "$2"
BUG=$bug awk -v count="${3:-230}" -v state="${4:-1}" '
function below(n) { state = state * 16807 % 2147483647; return int(state / 64) % n }
function other() { return "v" (target + 1 + below(7)) % 8 }
function constant() { return 2 * below(1000000) + 3 "u" }
function term(  kind) {
    kind = below(7)
    if (kind == 0) return other() " * " constant() " + " other()
    if (kind == 1) return "(" other() " >> " 1 + below(20) ") ^ " other()
    if (kind == 2) return "(" other() " & " other() ") + " constant()
    if (kind == 3) return "scramble(" other() ", " other() ")"
    if (kind == 4) return "table[" other() " % 4]"
    if (kind == 5) return "(" other() " & " 2 ^ below(16) ") ? " other() " : " constant()
    return "in[" other() " % 256] - " other()
}
function update(indent) {
    target = below(8)
    print indent "v" target (below(2) ? " += " : " ^= ") term() ";"
}
BEGIN {
    print "__device__ static unsigned scramble(unsigned a, unsigned b) {"
    print "  return (a ^ a >> 15) * 2246822519u + b;\n}"
    print "extern \"C\" __global__ void k(const unsigned *in, unsigned *out) {"
    print "  __shared__ unsigned tile[64];"
    print "  unsigned t = threadIdx.x;"
    for (i = 0; i < 8; i++) print "  unsigned v" i " = in[(t + " 29 * i ") % 256];"
    print "  unsigned table[4] = {v0, v1, v2, v3};"
    for (n = 0; n < count; n++) {
        if (n == int(count / 2)) print "  " ENVIRON["BUG"]
        kind = below(16)
        if (kind == 0) {
            print "  if (" other() " & " 2 ^ below(16) ") {"; update("    ")
            print "  } else {"; update("    "); print "  }"
        } else if (kind == 1) {
            print "  for (unsigned i = 0; i < 1 + t % 3; i++) {"; update("    "); print "  }"
        } else if (kind == 2 && below(4) == 0) {
            print "  tile[t] = " other() ";\n  __syncthreads();"
            print "  v" below(8) " += tile[(t + " 1 + below(63) ") % 64];\n  __syncthreads();"
        } else {
            update("  ")
        }
    }
    for (i = 0; i < 8; i++) print "  out[" 64 * i " + t] = v" i ";"
    print "}"
}' >"$2/kernel.cu"
# The reference is the same text, with a loop over the threads between barriers.
threads='for (unsigned t = 0; t < 64; t++) {'
sed -E -e 's/__device__ //; s/__shared__/unsigned v[8][64], tables[64][4];/' \
    -e 's/extern "C" __global__ void k/void reference/' \
    -e "s/unsigned t = threadIdx.x;/$threads/; s/__syncthreads\(\);/} $threads/" \
    -e 's/unsigned table.4. = .*/for (int i = 0; i < 4; i++) tables[t][i] = v[i][t];/' \
    -e 's/table\[/tables[t][/; s/(unsigned )?\bv([0-7])/v[\2][t]/g; $s/$/ }/' \
    "$2/kernel.cu" >"$2/ref.c"
cat >"$2/kernel.yaml" <<END
name: buried_$1
source: kernel.cu
entry: k
reference: ref.c
launch: {grid: 1, block: 64}
args:
  - {name: in, type: u32, count: 256, fill: random}
  - {name: out, type: u32, count: 512, role: out}
END
