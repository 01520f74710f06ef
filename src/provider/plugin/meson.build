plugin_provider = declare_dependency(
  link_with: static_library(
    'plugin-provider',
    files('commands.c', 'files.c', 'link.c', 'machine.c', 'offer.c', 'providers.c', 'records.c'),
    dependencies: common,
  ),
  dependencies: [plugin, provider, proxy],
)
