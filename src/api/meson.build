api = declare_dependency(
  link_with: static_library(
    'api',
    files(
      'access.c',
      'commands.c',
      'controls.c',
      'daemon.c',
      'files.c',
      'mcp-calls.c',
      'mcp-methods.c',
      'mcp.c',
      'routes.c',
      'runners.c',
      'sandboxes.c',
      'snapshots.c',
      'streams.c',
      'templates.c',
      'tools.c',
    ),
    dependencies: common,
  ),
  dependencies: [access, tool],
)
