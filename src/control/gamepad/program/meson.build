# Static and stripped, as hutch-desktop is.
executable(
  'hutch-gamepad',
  files('feed.c', 'main.c', 'service.c'),
  wire_sources,
  include_directories: sources,
  c_args: static_c_args,
  link_args: ['-static-pie', '-s'],
  pie: false,
  override_options: ['b_sanitize=none'],
  install: true,
)
