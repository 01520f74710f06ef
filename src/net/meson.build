net = declare_dependency(
  link_with: static_library('net', files('policy.c'), dependencies: common),
  dependencies: base,
)
