# Exclusive prefix sums, with barriers in loops and dynamic shared memory.
name: scan
source: kernel.cu
reference: ../../reference/scalar/scan.c
entry: scan
params: {ROWS: 6, columns: 250, THREADS: 128}
launch: {grid: ROWS, block: THREADS, shared_bytes: 2 * THREADS * 4}
args:
  - {name: values, type: u32, count: ROWS * columns}
  - {name: prefixes, type: u32, count: ROWS * columns, role: out}
  - {name: columns, type: i32, value: columns}
