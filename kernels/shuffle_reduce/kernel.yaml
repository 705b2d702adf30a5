# Row sums by warp shuffles, as two instances of one template.
name: shuffle_reduce
source: kernel.cu
reference: ../../reference/scalar/shuffle_reduce.c
params: {ROWS: 12, columns: 777}
args:
  - {name: reals, type: f32, count: ROWS * columns}
  - {name: real_sums, type: f32, count: ROWS, role: out}
  - {name: words, type: u64, count: ROWS * columns}
  - {name: word_sums, type: u64, count: ROWS, role: out}
  - {name: columns, type: i32, value: columns}
steps:
  - entry: shuffle_reduce<float, 128>
    launch: {grid: ROWS, block: 128}
    args: [reals, real_sums, columns]
    reference: sum_reals
  - entry: shuffle_reduce<unsigned long long, 96>
    launch: {grid: ROWS, block: 96}
    args: [words, word_sums, columns]
    reference: sum_words
