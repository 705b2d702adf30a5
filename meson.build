project('diffkern', 'c',
  version: '0.1.0',
  meson_version: '>=1.0.0',
  default_options: ['c_std=gnu17', 'warning_level=2', 'buildtype=release'])

cc = meson.get_compiler('c')

# The emulator and the judge depend on each floating-point operation rounding as written.
add_project_arguments('-D_GNU_SOURCE', '-ffp-contract=off', '-fno-math-errno',
  '-fno-trapping-math', language: 'c')
common_warnings = ['-Wshadow', '-Wstrict-prototypes', '-Wformat=2', '-Wundef', '-Wvla']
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
embed = find_program('support/embed.sh')
sources = []
parts = []
subdir('support')
subdir('toolchains')
subdir('reference')
subdir('reports')
subdir('harness')

library = static_library('diffkern', sources,
  include_directories: root, dependencies: libraries, c_args: strict_warnings, link_whole: parts)
diffkern_dep = declare_dependency(
  link_whole: library, include_directories: root, dependencies: libraries)

diffkern = executable('diffkern', 'harness/cli/main.c',
  dependencies: diffkern_dep, c_args: strict_warnings, install: true)

subdir('packaging')
subdir('tests')
