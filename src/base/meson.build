base = declare_dependency(
  link_with: static_library(
    'base',
    files('encoding.c', 'error.c', 'fields.c', 'id.c', 'json.c', 'names.c', 'paths.c', 'program.c', 'progress.c', 'schema.c', 'text.c', 'units.c', 'watcher.c'),
    dependencies: common,
  ),
  dependencies: [common, wire],
)
unit_tests += {'units': [base]}
