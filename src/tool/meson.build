tool = declare_dependency(
  link_with: static_library(
    'tool',
    files(
      'shell.c',
      'table.c',
      'tool.c',
      'write.c',
    ),
    dependencies: common,
  ),
  dependencies: [session],
)
