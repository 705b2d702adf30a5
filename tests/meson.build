criterion = dependency('criterion', required: get_option('tests'), include_type: 'system')
mpfr = dependency('mpfr', required: get_option('tests'), include_type: 'system')
if not (criterion.found() and mpfr.found())
  subdir_done()
endif

test_sources = files(run_command('find', '.', '-name', 'test_*.c', '-o', '-path', './common/*.c',
  check: true).stdout().split())

parser_targets = files('fuzz/targets.c', 'fuzz/ptx.c')

# Where both files define a function, the first one's is used.
emulating_driver = shared_module('emulating-driver',
  'harness/data/emulating_driver.c', 'harness/data/stand_in_driver.c',
  link_with: library, include_directories: root, dependencies: libraries,
  link_args: ['-Wl,--allow-multiple-definition', '-Wl,--exclude-libs,ALL'])

test_program = executable('diffkern-tests', test_sources, parser_targets,
  link_depends: emulating_driver,
  dependencies: [diffkern_dep, criterion, mpfr],
  include_directories: '../kernels/include', # for the catalogue's references
  build_by_default: false,
  c_args: common_warnings + [
    '-Wno-format-nonliteral',
    '-DDK_TEST_ROOT="@0@"'.format(meson.project_source_root()),
    '-DDK_TEST_PROGRAM="@0@"'.format(diffkern.full_path()),
  ])

test('diffkern', test_program, depends: [diffkern, manual], timeout: 900)

# `ninja tests/bench-NAME` builds one; each program's first lines say how to run it.
benchmarks = {
  'bounds': ['bench/bounds.c', 'bench/specimen.c'],
  'emulator': ['bench/emulator.c', 'bench/specimen.c'],
  'checks': ['bench/checks.c', 'bench/specimen.c'],
  'history': ['bench/history.c'],
  'mutations': ['bench/mutations.c', 'bench/mutate.c', 'bench/specimen.c'],
}
foreach name, program_sources : benchmarks
  executable('bench-' + name, program_sources, dependencies: diffkern_dep, build_by_default: false,
    include_directories: '../kernels/include',
    c_args: common_warnings + ['-O2', '-fno-tree-vectorize', '-DDK_TEST_PROGRAM="@0@"'.format(diffkern.full_path())])
endforeach

# fuzz/run.sh builds this with clang, and runs it.
executable('fuzzer', 'fuzz/fuzzer.c', parser_targets, dependencies: diffkern_dep,
  build_by_default: false, c_args: common_warnings, link_args: '-fsanitize=fuzzer')
