name: ptxas_carry_shared
source: kernel.ptx
entry: k
launch: {grid: 1, block: 32}
args:
  - {name: in, type: u32, count: 128, file: in.bin}
  - {name: out, type: u32, count: 32, role: out, fill: zero, expect: expected.bin}
