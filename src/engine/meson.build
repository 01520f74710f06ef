engine = declare_dependency(
  link_with: static_library(
    'engine',
    files('cgroup.c', 'hierarchy.c', 'ids.c', 'launcher.c', 'orders.c'),
    dependencies: common,
  ),
  dependencies: [auth, base],
)
