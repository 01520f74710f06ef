base = declare_dependency(
  link_with: static_library(
    'base',
    files('error.c', 'fields.c', 'id.c', 'json.c', 'paths.c', 'progress.c', 'text.c', 'units.c', 'watcher.c'),
    dependencies: common,
  ),
  dependencies: [common, wire],
)
unit_tests += {'units': [base]}
