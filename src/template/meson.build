tomlplusplus = dependency('tomlplusplus', version: '>= 3.3', include_type: 'system')

template = declare_dependency(
  link_with: static_library(
    'template',
    files(
      'builtin.c',
      'digest.c',
      'document.c',
      'draft.c',
      'file.c',
      'foreign.c',
      'input.c',
      'misplaced.c',
      'pack.c',
      'payload.c',
      'policy.c',
      'probe.c',
      'sentry.c',
      'service.c',
      'step.c',
      'template.c',
      'toml.cpp',
      'values.c',
    ),
    dependencies: [common, image, tomlplusplus],
  ),
  dependencies: [base, config, image, net, tar],
)
foreach name : ['template', 'template-mistakes', 'template-step']
  unit_tests += {name: [template, tree]}
endforeach
