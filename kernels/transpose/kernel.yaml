# A tiled transpose. Zeros, subnormals, infinities and NaNs must all arrive unchanged.
name: transpose
source: kernel.cu
reference: ../../reference/scalar/transpose.c
entry: transpose
params: {rows: 70, columns: 45}
launch: {grid: ["ceil_div(columns, 32)", "ceil_div(rows, 32)"], block: [32, 8]}
args:
  - {name: in, type: f32, count: rows * columns, fill: edges}
  - {name: out, type: f32, count: rows * columns, role: out}
  - {name: rows, type: i32, value: rows}
  - {name: columns, type: i32, value: columns}
