prepare = declare_dependency(
  link_with: static_library(
    'prepare',
    files(
      'build.c',
      'debian.c',
      'export.c',
      'flight.c',
      'import.c',
      'log.c',
      'memory.c',
      'options.c',
      'portable.c',
      'prepare.c',
      'pull.c',
      'setup.c',
    ),
    dependencies: common,
  ),
  dependencies: [control, image, sandbox],
)
