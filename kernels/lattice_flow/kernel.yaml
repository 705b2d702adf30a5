# Wilson flow and then Zeuthen flow of SU(3) links, by third-order Runge-Kutta in steps of 0.01.
name: lattice_flow
source: kernel.cu
reference: ../../reference/scalar/lattice_flow.c
params: {L: 4, WILSON_STEPS: 1, ZEUTHEN_STEPS: 1, LINK_COUNT: 4 * L ** 4}
launch: {grid: LINK_COUNT / 64, block: 64}   # L is even
args:
  - {name: links, type: f64, count: LINK_COUNT * 12, role: inout, generator: random_links}
  - {name: staples, type: f64, count: LINK_COUNT * 8 * 12, role: scratch}
  - {name: symanzik, type: f64, count: LINK_COUNT * 9, role: out}
  - {name: force, type: f64, count: LINK_COUNT * 9, role: out}
  - {name: history, type: f64, count: LINK_COUNT * 9, role: out, fill: zero}
  # Each stage is [keep, weight, step].
  - {name: first, type: f64, value: [0, 1, 0.01 / 4]}
  - {name: second, type: f64, value: [-17 / 36, 8 / 9, 0.01]}
  - {name: third, type: f64, value: [-1, 3 / 4, 0.01]}
steps:
  - repeat: WILSON_STEPS
    steps:
      - &wilson {entry: "flow::wilson_force", args: [links, force]}
      - &first {entry: "flow::advance", args: [links, force, history, first]}
      - *wilson
      - &second {entry: "flow::advance", args: [links, force, history, second]}
      - *wilson
      - &third {entry: "flow::advance", args: [links, force, history, third]}
  - repeat: ZEUTHEN_STEPS
    steps:
      - &zeuthen
        steps:
          - {entry: "flow::store_staples", args: [links, staples], reference: none}
          - {entry: "flow::symanzik_force", args: [links, staples, symanzik]}
          - {entry: "flow::zeuthen_force", args: [links, symanzik, force]}
      - *first
      - *zeuthen
      - *second
      - *zeuthen
      - *third
