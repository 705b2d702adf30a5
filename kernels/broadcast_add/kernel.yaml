# Julia's `a .+= 1` on 64-bit integers, with array descriptors passed by value.
name: broadcast_add
source: kernel.ll
reference: ../../reference/scalar/broadcast_add.c
entry: broadcast_add
params: {n: 1000}
launch: {grid: 3, block: 128}
args:
  - name: dest
    fields:
      - {name: data, type: i64, count: n, role: inout, fill: edges}
      - &size {name: size_bytes, type: i64, value: 8 * n}
      - &dims {name: dims, type: i64, value: [n]}
      - &length {name: n, type: i64, value: n}
  - name: bc
    fields:
      - {name: source, fields: [{name: data, type: pointer, to: dest.data}, *size, *dims, *length]}
      - {name: keeps, type: u8, value: true}
      - {name: default_index, type: i64, value: 1}
      - {name: addend, type: i64, value: 1}
      - {name: axes, type: i64, value: [n]}
  - {name: rounds, type: i64, value: "ceil_div(n, 3 * 128)"}
