tool = declare_dependency(
  link_with: static_library(
    'tool',
    files(
      'table.c',
      'tool.c',
      'write.c',
    ),
    dependencies: common,
  ),
  dependencies: [session],
)
