sources += files(run_command('find', '.', '-name', '*.c', '-not', '-name', 'main.c', '-not', '-path', '*/template/*', check: true).stdout().split())
