# The SU(3) plaquette in double precision. Change the size with -D L=12: any multiple of 4.
name: lattice_plaq
source: kernel.cu
entry: lattice_plaq
reference: ../../reference/scalar/lattice_plaq.c
params: {L: 8, VOLUME: L ** 4}
launch: {grid: VOLUME / 256, block: 256}
args:
  - {name: links, type: f64, count: VOLUME * 4 * 12, generator: random_links}
  - {name: plaquette, type: f64, count: VOLUME, role: out}
