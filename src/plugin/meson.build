plugin = declare_dependency(
  link_with: static_library('plugin', files('call.c', 'process.c', 'python.c'), dependencies: common),
  dependencies: base,
)
unit_tests += {'plugin': [plugin]}
