executable(
  'hutchd',
  files('home.c', 'main.c', 'parts.c'),
  dependencies: [api, glib, jansson],
  install: true,
)
