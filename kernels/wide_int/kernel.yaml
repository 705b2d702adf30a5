# 64-bit and 128-bit integer arithmetic on edge values.
name: wide_int
source: kernel.cu
reference: ../../reference/scalar/wide_int.c
entry: wide_int
params: {n: 500}
launch: {grid: "ceil_div(n, 128)", block: 128}
args:
  - {name: operands, type: u64, count: 4 * n, fill: edges}
  - {name: results, type: u64, count: 16 * n, role: out}
  - {name: n, type: i32, value: n}
