# d = a b + 0.5 c on tensor cores, through mma.h. It needs sm_70 or later.
name: wmma_gemm
source: kernel.cu
reference: ../../reference/scalar/wmma_gemm.c
entry: wmma_gemm
params: {PRODUCTS: 4}
launch: {grid: PRODUCTS, block: 32}
args:
  - {name: a, type: f16, count: PRODUCTS * 256}
  - {name: b, type: f16, count: PRODUCTS * 256}
  - {name: c, type: f32, count: PRODUCTS * 256}
  - {name: d, type: f32, count: PRODUCTS * 256, role: out}
