plugin = declare_dependency(
  link_with: static_library('plugin', files('call.c', 'process.c'), dependencies: common),
  dependencies: base,
)
unit_tests += {'plugin': [plugin]}
