name: fptosi_sat_half
source: kernel.ll
entry: k
launch: {grid: 1, block: 32}
args:
  - {name: in, type: u32, count: 32, file: in.bin}
  - {name: out, type: u32, count: 32, role: out, expect: expected.bin}
