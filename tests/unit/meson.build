foreach name, modules : unit_tests
  program = executable('test-' + name, 'test-' + name + '.c', dependencies: [modules, glib, jansson])
  test(name, program, protocol: 'tap', timeout: 120)
endforeach

properties = executable(
  'test-properties',
  'properties.c',
  'properties-paths.c',
  'properties-templates.c',
  '../../src/guest/fence.c',
  dependencies: [auth, net_link, template, glib, jansson],
)
test('properties', properties, protocol: 'tap', timeout: 1200)

limits = executable('test-limits', 'limits.c', 'limits-peers.c', 'limits-runners.c', dependencies: puppets)
test('limits', limits, protocol: 'tap', timeout: 1200)
