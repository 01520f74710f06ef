session = declare_dependency(
  link_with: static_library(
    'session',
    files(
      'creation.c',
      'folders.c',
      'router.c',
      'seats.c',
      'session.c',
      'skills.c',
      'sync.c',
      'workspaces.c',
    ),
    dependencies: common,
  ),
  dependencies: [prepare, remote, tree],
)
