# Static, as it can count on nothing in an image. The sanitizers' runtimes cannot be linked so, and
# undefined behaviour traps instead.
executable(
  'hutch-guest',
  files(
    'children.c',
    'client.c',
    'command.c',
    'files.c',
    'guest.c',
    'identity.c',
    'main.c',
    'output.c',
    'port.c',
    'replace.c',
    'requests.c',
    'spawn.c',
    'watchdog.c',
  ),
  wire_sources,
  tree_sources,
  tar_sources,
  include_directories: sources,
  c_args: ['-fPIE'] + (sanitized ? ['-fsanitize=undefined', '-fsanitize-undefined-trap-on-error'] : []),
  link_args: '-static-pie',
  pie: false,
  override_options: ['b_sanitize=none'],
  install: true,
)
