remote = declare_dependency(
  link_with: static_library(
    'remote',
    files(
      'endpoint.c',
      'link.c',
      'message.c',
      'peer.c',
      'remote.c',
      'runners.c',
      'stock-fifos.c',
      'stock-pipes.c',
      'stock-tasks.c',
      'stock.c',
      'streams.c',
    ),
    dependencies: common,
  ),
  dependencies: [http, provider, proxy, dependency('nettle')],
)
