sources += files(run_command('find', '.', '-name', '*.c', '-not', '-path', './scalar/*', check: true).stdout().split())
