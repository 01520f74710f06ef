# The static hutch-browser has neither coverage nor ASan, so its parsers are compiled again.
browser_sources = []
foreach name : ['browser', 'chromium', 'downloads', 'events', 'outline', 'queries', 'tabs']
  browser_sources += files('../../src/control/browser/program' / name + '.c')
endforeach

# The tests of limits use these too.
puppets = declare_dependency(
  link_with: static_library(
    'puppets',
    'inputs.c',
    'puppets.c',
    browser_sources,
    c_args: '-Dformat_names=browser_format_names', # hutchd has that name too
    dependencies: common,
  ),
  include_directories: '.',
  dependencies: [daemon, net_link, glib, jansson],
)

fuzz_arguments = ['-fsanitize=fuzzer']
foreach name : ['daemon_connect', 'fence_raise', 'link_call', 'plugin_ask', 'plugin_name', 'plugin_wait', 'runners_reach']
  fuzz_arguments += '-Wl,--wrap=' + name
endforeach

other_programs = files(
  '../../src/control/gamepad/program/feed.c',
  '../../src/control/gamepad/program/service.c',
  '../../src/control/vr/program/timeline.c',
  '../../src/guest/fence.c',
  '../../src/guest/files.c',
  '../../src/guest/identity.c',
  '../../src/guest/replace.c',
  '../../src/launcher/mountinfo.c',
  '../../src/launcher/orphans.c',
)

# Any other build only lists it, for clang-tidy.
executable(
  'fuzz',
  files(
    'backend.c',
    'browser.c',
    'cli.c',
    'guest.c',
    'http.c',
    'image.c',
    'inside.c',
    'main.c',
    'mountinfo.c',
    'mutator.c',
    'net.c',
    'orphans.c',
    'plugin.c',
    'runner.c',
    'settings.c',
    'text.c',
    'wire.c',
  ),
  other_programs,
  objects: hutch_runner.extract_objects('anthropic.c', 'model.c', 'openai.c', 'transfer.c'),
  dependencies: [puppets, cli],
  link_args: fuzz_arguments,
  build_by_default: get_option('fuzz'),
)
