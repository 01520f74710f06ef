plugin_provider = declare_dependency(
  link_with: static_library(
    'plugin-provider',
    files('commands.c', 'files.c', 'machine.c', 'offer.c', 'providers.c', 'records.c', 'tether.c'),
    dependencies: common,
  ),
  dependencies: [plugin, provider, proxy],
)
