tool = declare_dependency(
  link_with: static_library(
    'tool',
    files(
      'edit.c',
      'exchange.c',
      'format.c',
      'grep.c',
      'loan.c',
      'page.c',
      'read.c',
      'replace.c',
      'ripgrep.c',
      'shell.c',
      'table.c',
      'tool.c',
      'transfer.c',
      'turn.c',
      'write.c',
    ),
    dependencies: common,
  ),
  dependencies: [session],
)
