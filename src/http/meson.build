http = declare_dependency(
  link_with: static_library(
    'http',
    files(
      'connections.c',
      'form.c',
      'progress.c',
      'request.c',
      'server.c',
      'tcp.c',
      'transport.c',
      'websocket.c',
    ),
    dependencies: common,
  ),
  dependencies: [
    auth,
    dependency('libmicrohttpd', version: '>= 0.9.75'),
    dependency('gnutls'),
  ],
)
