store = declare_dependency(
  link_with: static_library(
    'store',
    files('catalog.c', 'database.c', 'gc.c', 'layers.c', 'store.c'),
    dependencies: common,
  ),
  dependencies: [engine, dependency('sqlite3', version: '>= 3.35')],
)
