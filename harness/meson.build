sources += files(run_command('find', '.', '-name', '*.c', '-not', '-name', 'main.c', '-not', '-path', '*/template/*', check: true).stdout().split())

sources += custom_target('templates',
  input: ['hunt/template/repro.c'],
  output: 'templates.c',
  command: [embed, '@INPUT@'],
  capture: true)
