# It names no library and no version of a symbol, so it loads beside any libc. The two macros would
# rename the functions that it defines and calls.
shared_module(
  'gamepad',
  'preload.c',
  name_prefix: '',
  include_directories: sources,
  c_args: ['-U_FORTIFY_SOURCE', '-U_FILE_OFFSET_BITS', '-ffreestanding', '-fno-stack-protector'],
  link_args: ['-nostdlib', '-s'],
  override_options: ['b_sanitize=none', 'optimization=2'],
  install: true,
  install_dir: get_option('datadir') / (get_option('python') ? 'share/hutch' : 'hutch'),
)
