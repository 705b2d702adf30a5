sources += files(run_command('find', '.', '-name', '*.c', '-not', '-name', 'main.c', check: true).stdout().split())
