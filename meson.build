project('diffkern', 'c',
  version: '0.1.0',
  meson_version: '>=1.8.0',
  default_options: ['c_std=gnu23', 'warning_level=2', 'buildtype=release'])

cc = meson.get_compiler('c')
# clang builds the libFuzzer targets.
oldest = {'gcc': '>=16', 'clang': '>=22'}
if cc.get_id() not in oldest or not cc.version().version_compare(oldest[cc.get_id()])
  error('diffkern needs GCC 16 or later, and CC is @0@ @1@; ./bootstrap installs it'.format(
    cc.get_id(), cc.version()))
endif

# The emulator and the judge depend on each floating-point operation rounding as written.
add_project_arguments('-D_GNU_SOURCE', '-ffp-contract=off', '-fno-math-errno',
  '-fno-trapping-math', language: 'c')
common_warnings = ['-Wshadow', '-Wformat=2', '-Wundef', '-Wvla']
# Criterion's macros trip these, so they apply to the product only.
strict_warnings = common_warnings + ['-Wconversion', '-Wwrite-strings', '-Wmissing-prototypes']

libraries = [cc.find_library('m'), dependency('threads')]
foreach name : ['glib-2.0', 'jansson', 'libpcre2-8', 'libxxhash', 'libzstd', 'sqlite3', 'yaml-0.1']
  libraries += dependency(name, static: get_option('portable'), include_type: 'system')
endforeach

cuda_flags = ['-isystem', get_option('include_cuda')]
libraries += declare_dependency(compile_args: cuda_flags)

config = configuration_data()
config.set_quoted('DK_VERSION', meson.project_version())
config.set10('DK_HAVE_CUDA_DRIVER',
  cc.has_header('cuda.h', args: cuda_flags, required: get_option('driver')))
config.set10('DK_HAVE_NVRTC',
  cc.has_header('nvrtc.h', args: cuda_flags, required: get_option('nvrtc')))
configure_file(output: 'config.h', configuration: config)

root = include_directories('.')
sources = []
subdir('support')
subdir('toolchains')
subdir('reference')
subdir('reports')
subdir('harness')

library = static_library('diffkern', sources,
  include_directories: root, dependencies: libraries, c_args: strict_warnings)
diffkern_dep = declare_dependency(
  link_whole: library, include_directories: root, dependencies: libraries)

diffkern = executable('diffkern', 'harness/cli/main.c',
  dependencies: diffkern_dep, c_args: strict_warnings, install: true)

subdir('packaging')
subdir('tests')
