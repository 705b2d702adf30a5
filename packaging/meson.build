# The program finds its data at ../share/diffkern, so an installation can be moved.
data = get_option('datadir')
top = meson.project_source_root()

install_subdir(top / 'kernels', install_dir: 'share/diffkern')
install_subdir(top / 'reference/scalar', install_dir: 'share/diffkern/reference')
install_subdir(top / 'reference/answers', install_dir: 'share/diffkern/reference')
install_subdir(top / 'docs', install_dir: data / 'doc/diffkern')
install_data(top / 'README.md', top / 'CHANGELOG.md', install_dir: data / 'doc/diffkern')

manual = custom_target('manual', output: 'diffkern.1', command: [diffkern, 'manual'], capture: true,
  install: true, install_dir: get_option('mandir') / 'man1')

install_data('completion.bash', rename: 'diffkern', install_dir: data / 'bash-completion/completions')
install_data('completion.zsh', rename: '_diffkern', install_dir: data / 'zsh/site-functions')
install_data('completion.fish', rename: 'diffkern.fish', install_dir: data / 'fish/vendor_completions.d')
