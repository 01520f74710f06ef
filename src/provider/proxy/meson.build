proxy = declare_dependency(
  link_with: static_library(
    'proxy',
    files('archive.c', 'commands.c', 'files.c', 'job.c', 'proxy.c'),
    dependencies: common,
  ),
  dependencies: [base, tar],
)
