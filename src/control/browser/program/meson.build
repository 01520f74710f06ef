page_script = custom_target(
  input: 'page.js',
  output: 'page.js.inc',
  command: ['sh', '-c', 'od -An -v -tu1 "$0" | sed "s/[0-9][0-9]*/&,/g"', '@INPUT@'],
  capture: true,
)

# Parts of GLib that are linked and never called look up users, which a static program cannot do.
no_lookups = '-Wl,--defsym=getpwuid=abort,--defsym=getpwuid_r=abort,--defsym=getpwnam_r=abort'

# Static like hutch-desktop, so the parts of base that it uses are compiled again.
executable(
  'hutch-browser',
  files(
    '../../../base/error.c',
    '../../../base/fields.c',
    '../../../base/json.c',
    '../../../base/text.c',
    '../../../base/units.c',
    '../../desktop/keys.c',
    'browser.c',
    'chromium.c',
    'downloads.c',
    'element.c',
    'events.c',
    'input.c',
    'keyboard.c',
    'main.c',
    'methods.c',
    'navigation.c',
    'outline.c',
    'queries.c',
    'tabs.c',
  ),
  page_script,
  wire_sources,
  include_directories: sources,
  dependencies: quick_start,
  c_args: static_c_args,
  link_args: ['-static-pie', '-s', no_lookups],
  pie: false,
  override_options: ['b_sanitize=none'],
  install: true,
)
