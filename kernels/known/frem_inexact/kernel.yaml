name: frem_inexact
source: kernel.ll
entry: k
launch: {grid: 1, block: 32}
args:
  - {name: in, type: f32, count: 32, file: in.bin}
  - {name: out, type: f32, count: 32, role: out, expect: expected.bin, tolerance: {ulp: 0}}
