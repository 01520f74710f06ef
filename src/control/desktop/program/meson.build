display_libraries = []
foreach name : ['xcb', 'xcb-damage', 'xcb-shm', 'xcb-xtest', 'libdeflate', 'libjpeg']
  display_libraries += dependency(name, static: true)
endforeach

# What hutch-vr is built from too.
display_sources = wire_sources + files(
  '../protocol.c',
  'clipboard.c',
  'desktop.c',
  'picture.c',
  'recording.c',
  'screen.c',
  'server.c',
)
display_c_args = static_c_args + ['-ftree-vectorize']

# Static like hutch-guest, since the sandbox's libraries are not the host's. hutchd reads all of it
# at its own start, so it is stripped.
executable(
  'hutch-desktop',
  files(
    'act.c',
    'input.c',
    'keyboard.c',
    'main.c',
    'windows.c',
  ),
  display_sources,
  include_directories: sources,
  dependencies: display_libraries,
  c_args: display_c_args,
  link_args: ['-static-pie', '-s'],
  pie: false,
  override_options: ['b_sanitize=none'],
  install: true,
)
