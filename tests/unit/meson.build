cmocka = dependency('cmocka', required: get_option('tests'), disabler: true)

foreach name : ['abi', 'op', 'program', 'tensor', 'text']
  test(name, executable('test-' + name, name + '.c', dependencies: [core, cmocka]), suite: 'unit')
endforeach

if get_option('service').allowed()
  test('readers', executable('test-readers', 'readers.c', dependencies: [cli, cmocka]), suite: 'unit')
  test('models', executable('test-models', 'models.c', dependencies: [models, cmocka]), suite: 'unit')
endif
