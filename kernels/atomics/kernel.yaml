# Integer and floating-point atomics, a compare-and-swap loop, and appending to a list.
name: atomics
source: kernel.cu
reference: ../../reference/scalar/atomics.c
entry: atomics
params: {n: 500, GROUPS: 64}
launch: {grid: "ceil_div(n, 128)", block: 128}
args:
  - {name: keys, type: i32, count: n}
  - {name: weights, type: f32, count: n}
  - {name: groups, type: i32, count: 8 * GROUPS, role: out, fill: [2147483647, -2147483648, -1, 0, 0, 1, 0, 0]}
  - {name: key_sums, type: u64, count: GROUPS, role: out, fill: zero}
  - {name: weight_sums, type: f32, count: GROUPS, role: out, fill: zero}
  - {name: negatives, type: i32, count: n, role: out, unordered: true}
  - {name: negative_count, type: u32, count: 1, role: out, fill: zero}
  - {name: n, type: i32, value: n}
