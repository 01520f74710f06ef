tar_sources = files(
  'entry.c',
  'extras.c',
  'names.c',
  'pack.c',
  'pax.c',
  'places.c',
  'read.c',
  'unpack.c',
  'write.c',
)
tar = declare_dependency(
  link_with: static_library('tar', tar_sources, dependencies: tree),
  dependencies: tree,
)
unit_tests += {'tar': [tar]}
