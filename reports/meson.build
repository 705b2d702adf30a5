sources += files(run_command('find', '.', '-name', '*.c', check: true).stdout().split())

sources += custom_target('assets',
  input: [
    'store/schema.sql',
    'site/overview.html',
    'site/finding.html',
    'site/report.css',
    'site/common.js',
    'site/grid.js',
    'site/diff.js',
    'site/overview.js',
    'site/finding.js',
  ],
  output: 'assets.c',
  command: [embed, '@INPUT@'],
  capture: true)
