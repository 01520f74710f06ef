prepare = declare_dependency(
  link_with: static_library(
    'prepare',
    files(
      'build.c',
      'debian.c',
      'export.c',
      'fetch.c',
      'flight.c',
      'import.c',
      'inputs.c',
      'log.c',
      'memory.c',
      'options.c',
      'portable.c',
      'prepare.c',
      'pull.c',
      'setup.c',
      'shelf.c',
    ),
    dependencies: [common, image],
  ),
  dependencies: [control, image, sandbox],
)
