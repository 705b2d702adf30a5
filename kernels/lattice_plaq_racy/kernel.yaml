# lattice_plaq without the barrier that ends each iteration. A GPU almost always gives the right
# answer; the right verdict is a race, and the blame is the kernel's.
name: lattice_plaq_racy
source: ../lattice_plaq/kernel.cu
entry: lattice_plaq
reference: ../../reference/scalar/lattice_plaq.c
defines: {OMIT_LAST_BARRIER: 1}
params: {L: 8, VOLUME: L ** 4}
launch: {grid: VOLUME / 256, block: 256}
args:
  - {name: links, type: f64, count: VOLUME * 4 * 12, generator: random_links}
  - {name: plaquette, type: f64, count: VOLUME, role: out}
