daemon = declare_dependency(
  link_with: static_library('daemon', files('home.c', 'parts.c'), dependencies: common),
  dependencies: [api, plugin_provider],
)
executable('hutchd', 'main.c', dependencies: [daemon, glib, jansson], install: true)
