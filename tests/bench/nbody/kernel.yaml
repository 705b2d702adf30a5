name: nbody
source: kernel.cu
entry: nbody
params: {BODIES: 1024}
launch: {grid: BODIES / 128, block: 128}
args:
  - {name: place, type: f32, count: 3 * BODIES}
  - {name: mass, type: f32, count: BODIES}
  - {name: force, type: f32, count: 3 * BODIES, role: out}
