# The tests here run under pytest, against an installed tree.
shared_module('gate', 'gate.c', name_prefix: '', dependencies: core)
mimic = shared_module('mimic', 'mimic.c', name_prefix: '', dependencies: host)
if get_option('service').allowed()
  executable('test-library', 'library.c',
    include_directories: includes,
    link_with: libtensord,
    dependencies: [cmocka, libm, threads],
  )
endif

# Unit tests of the daemon, which are here because the first needs the mimic.
if get_option('service').allowed()
  test('model-steps',
    executable('test-model-steps', '../unit/model_steps.c', dependencies: [daemon, cmocka]),
    args: [cpu_plugin.full_path(), mimic.full_path()],
    depends: [cpu_plugin, mimic],
    suite: 'unit',
  )
  test('backends',
    executable('test-backends', '../unit/backends.c', dependencies: [daemon, cmocka]),
    suite: 'unit',
  )
endif

# A test builds this outside the tree. It is here so that the linters know its flags.
shared_module('rowsum', '../../examples/plugin/rowsum.c', include_directories: includes, build_by_default: false)
