sources += files(run_command('find', '.', '-name', '*.c', check: true).stdout().split())

sources += custom_target('assets',
  input: [
    'store/schema.sql',
  ],
  output: 'assets.c',
  command: [find_program('embed.sh'), '@INPUT@'],
  capture: true)
