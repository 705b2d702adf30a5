criterion = dependency('criterion', required: get_option('tests'), include_type: 'system')
mpfr = dependency('mpfr', required: get_option('tests'), include_type: 'system')
if not (criterion.found() and mpfr.found())
  subdir_done()
endif

test_sources = files(
  'common/browser.c',
  'common/building.c',
  'common/emulating_gpu.c',
  'common/fixture.c',
  'common/kernels.c',
  'common/manifests.c',
  'common/pattern.c',
  'common/sample_run.c',
  'common/stand_ins.c',
  'fuzz/test_seeds.c',
  'harness/test_archive.c',
  'harness/test_blame.c',
  'harness/test_bundle.c',
  'harness/test_conform.c',
  'harness/test_derive.c',
  'harness/test_doctor.c',
  'harness/test_faults.c',
  'harness/test_fuzz_ptx.c',
  'harness/test_fuzz_source.c',
  'harness/test_gpu.c',
  'harness/test_hunt.c',
  'harness/test_judge.c',
  'harness/test_lattice.c',
  'harness/test_manifest.c',
  'harness/test_manual.c',
  'harness/test_new.c',
  'harness/test_pages.c',
  'harness/test_reduce.c',
  'harness/test_reference.c',
  'harness/test_rounding.c',
  'harness/test_run.c',
  'harness/test_shards.c',
  'harness/test_variables.c',
  'reference/test_checks.c',
  'reference/test_copy_loop.c',
  'reference/test_executor.c',
  'reference/test_integers.c',
  'reference/test_races.c',
  'reference/test_softfloat.c',
  'reports/test_commands.c',
  'reports/test_comparison.c',
  'reports/test_diff.c',
  'reports/test_end_to_end.c',
  'reports/test_outputs.c',
  'reports/test_site.c',
  'reports/test_store.c',
  'reports/test_triage.c',
  'support/test_files.c',
  'support/test_process.c',
  'support/test_yaml.c',
  'toolchains/test_builder.c',
  'toolchains/test_diagnose.c',
  'toolchains/test_frontend.c',
  'toolchains/test_install.c',
  'toolchains/test_matrix.c',
  'toolchains/test_prelude.c',
  'toolchains/test_source.c',
  'toolchains/test_toolbox.c',
)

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
