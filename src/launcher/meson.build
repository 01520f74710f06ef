executable(
  'hutch-launcher',
  files(
    'boot.c',
    'confine.c',
    'disk.c',
    'filter.c',
    'init.c',
    'local.c',
    'main.c',
    'mounts.c',
    'network.c',
    'root.c',
    'syscalls.c',
    'trees.c',
    'userns.c',
    'worker.c',
  ),
  # It forks twice for each sandbox, and a fork copies every library's mappings.
  dependencies: [auth, engine, tar, quick_start, dependency('libseccomp', version: '>= 2.5', static: true)],
  install: true,
)
