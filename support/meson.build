sources += files(
  'axes.c',
  'error.c',
  'files.c',
  'hash.c',
  'interrupt.c',
  'process.c',
  'scratch.c',
  'value.c',
  'verdict.c',
  'worker.c',
  'workload.c',
  'yaml.c',
)
