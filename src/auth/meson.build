auth = declare_dependency(
  link_with: static_library(
    'auth',
    files('owner.c', 'principal.c'),
    dependencies: common,
  ),
  dependencies: [base],
)
