auth = declare_dependency(
  link_with: static_library(
    'auth',
    files('audit.c', 'journal.c', 'owner.c', 'principal.c', 'secret.c'),
    dependencies: common,
  ),
  dependencies: [config, dependency('nettle')],
)
