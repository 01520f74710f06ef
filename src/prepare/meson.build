prepare = declare_dependency(
  link_with: static_library(
    'prepare',
    files(
      'build.c',
      'debian.c',
      'flight.c',
      'log.c',
      'options.c',
      'prepare.c',
      'pull.c',
      'setup.c',
    ),
    dependencies: common,
  ),
  dependencies: [control, image, sandbox],
)
