install_subdir('console', install_dir: data / 'web', strip_directory: true)

# The script returns at once if it has what it needs, and else tries again at each build.
custom_target(
  output: 'lib',
  command: [find_program('gather-libraries'), '@OUTPUT@'],
  build_always_stale: true,
  console: true,
  install: true,
  install_dir: data / 'web',
)
