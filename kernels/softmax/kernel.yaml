# Softmax over rows: a math function, division and shuffles, in single precision.
name: softmax
source: kernel.cu
reference: ../../reference/scalar/softmax.c
entry: softmax
params: {rows: 14, columns: 150}
launch: {grid: "ceil_div(rows, 4)", block: [32, 4]}
args:
  - {name: logits, type: f32, count: rows * columns, range: [-10, 10]}
  - {name: shares, type: f32, count: rows * columns, role: out}
  - {name: rows, type: i32, value: rows}
  - {name: columns, type: i32, value: columns}
