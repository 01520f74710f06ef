tree_sources = files('layer.c', 'sync.c', 'trail.c', 'tree.c', 'walk.c', 'xattrs.c')
tree = declare_dependency(
  link_with: static_library('tree', tree_sources, dependencies: wire),
  dependencies: wire,
)
unit_tests += {'tree': [tree]}
