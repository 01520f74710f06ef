libraries = []
foreach name : ['xcb', 'xcb-damage', 'xcb-shm', 'xcb-xtest', 'libdeflate', 'libjpeg']
  libraries += dependency(name, static: true)
endforeach

# Static like hutch-guest, since the sandbox's libraries are not the host's. hutchd reads all of it
# at its own start, so it is stripped.
executable(
  'hutch-desktop',
  files(
    '../protocol.c',
    'act.c',
    'clipboard.c',
    'desktop.c',
    'input.c',
    'keyboard.c',
    'main.c',
    'picture.c',
    'recording.c',
    'screen.c',
    'windows.c',
  ),
  wire_sources,
  include_directories: sources,
  dependencies: libraries,
  c_args: ['-fPIE', '-ftree-vectorize'] + (sanitized ? ['-fsanitize=undefined', '-fsanitize-undefined-trap-on-error'] : []),
  link_args: ['-static-pie', '-s'],
  pie: false,
  override_options: ['b_sanitize=none'],
  install: true,
)
