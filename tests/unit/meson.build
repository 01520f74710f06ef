foreach name, modules : unit_tests
  program = executable('test-' + name, 'test-' + name + '.c', dependencies: [modules, glib, jansson])
  test(name, program, protocol: 'tap', timeout: 120)
endforeach
