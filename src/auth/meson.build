auth = declare_dependency(
  link_with: static_library(
    'auth',
    files('audit.c', 'owner.c', 'principal.c'),
    dependencies: common,
  ),
  dependencies: [config],
)
