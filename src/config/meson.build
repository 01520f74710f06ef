config = declare_dependency(
  link_with: static_library(
    'config',
    files('config.c'),
    dependencies: common,
  ),
  dependencies: [base],
)
