# It needs no libc, so it loads in any sandbox.
no_usb = shared_module(
  'no-usb',
  'no-usb.c',
  c_args: '-fno-stack-protector',
  link_args: ['-nostdlib', '-s', '-Wl,-z,noseparate-code'],
  override_options: ['b_sanitize=none'],
)
no_usb_bytes = custom_target(
  input: no_usb,
  output: 'no-usb.inc',
  command: ['sh', '-c', 'od -An -v -tu1 "$0" | sed "s/[0-9][0-9]*/&,/g"', '@INPUT@'],
  capture: true,
)

# Static like hutch-desktop, whose capture and pictures it uses.
executable(
  'hutch-vr',
  files('../protocol.c', 'headset.c', 'main.c', 'monado.c', 'probe.c', 'requests.c', 'timeline.c'),
  no_usb_bytes,
  display_sources,
  include_directories: sources,
  dependencies: display_libraries,
  c_args: display_c_args,
  link_args: ['-static-pie', '-s'],
  pie: false,
  override_options: ['b_sanitize=none'],
  install: true,
)
