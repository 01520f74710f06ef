control = declare_dependency(
  link_with: static_library('control', files('control.c'), dependencies: common),
  dependencies: sandbox,
)
