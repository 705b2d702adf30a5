# A histogram of bytes, by atomics in shared and global memory. Edge values make threads collide.
name: histogram
source: kernel.cu
reference: ../../reference/scalar/histogram.c
entry: histogram
params: {n: 5003}
launch: {grid: 4, block: 96}
args:
  - {name: bytes, type: u8, count: n, fill: edges}
  - {name: totals, type: u32, count: 256, role: out, fill: zero}
  - {name: n, type: i32, value: n}
