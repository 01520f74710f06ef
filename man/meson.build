custom_target(
  input: 'hutch.1.in',
  output: 'hutch.1',
  command: [manual, '@INPUT@'],
  capture: true,
  install: true,
  install_dir: share / 'man/man1',
)
