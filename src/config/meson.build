yaml = dependency('yaml-0.1')

config = declare_dependency(
  link_with: static_library(
    'config',
    files(
      'config.c',
      'document.c',
      'file.c',
      'gpu.c',
      'metadata.c',
      'mode.c',
      'resources.c',
      'server.c',
      'settings.c',
    ),
    dependencies: common,
  ),
  dependencies: [net, yaml],
)
