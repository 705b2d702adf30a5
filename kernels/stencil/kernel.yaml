# Four steps of the heat equation, back and forth between two grids.
name: stencil
source: kernel.cu
reference: ../../reference/scalar/stencil.c
entry: stencil
params: {width: 40, height: 21}
launch: {grid: ["ceil_div(width, 16)", "ceil_div(height, 8)"], block: [16, 8]}
args:
  - {name: even, type: f32, count: width * height, role: inout}
  - {name: odd, type: f32, count: width * height, role: out}
  - {name: width, type: i32, value: width}
  - {name: height, type: i32, value: height}
  - {name: rate, type: f32, value: 0.15}
steps:
  - repeat: 2
    steps:
      - args: [even, odd, width, height, rate]
      - args: [odd, even, width, height, rate]
