plugin = declare_dependency(
  link_with: static_library(
    'plugin',
    files('call.c', 'manifest.c', 'plugins.c', 'process.c', 'python.c', 'schema.c', 'skeleton.c', 'values.c'),
    dependencies: common,
  ),
  dependencies: [base, config],
)
unit_tests += {'plugin': [plugin]}
