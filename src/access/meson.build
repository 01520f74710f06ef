access = declare_dependency(
  link_with: static_library(
    'access',
    files('gate.c', 'listener.c', 'logins.c', 'tokens.c'),
    dependencies: common,
  ),
  dependencies: [http, store],
)
