control = declare_dependency(
  link_with: static_library(
    'control',
    files(
      'browser/browser.c',
      'control.c',
      'desktop/act.c',
      'desktop/anthropic.c',
      'desktop/desktop.c',
      'desktop/keys.c',
      'desktop/launch.c',
      'desktop/link.c',
      'desktop/openai.c',
      'desktop/own.c',
      'desktop/pictures.c',
      'desktop/protocol.c',
      'desktop/script.c',
      'desktop/vnc.c',
      'gamepad/gamepad.c',
      'gamepad/names.c',
      'peer.c',
      'plugin.c',
      'scope.c',
      'vr/config.c',
      'vr/protocol.c',
      'vr/state.c',
      'vr/vr.c',
      'worker.c',
    ),
    dependencies: common,
  ),
  dependencies: [sandbox, plugin, cc.find_library('m')],
)

subdir('browser/program')
subdir('desktop/program')
subdir('gamepad/library')
subdir('gamepad/program')
subdir('vr/program')
