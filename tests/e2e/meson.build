# The tests here run under pytest, against an installed tree.
shared_module('gate', 'gate.c', name_prefix: '', dependencies: core)
shared_module('mimic', 'mimic.c', name_prefix: '', dependencies: host)
if get_option('service').allowed()
  executable('test-library', 'library.c',
    include_directories: includes,
    link_with: libtensord,
    dependencies: [cmocka, libm, threads],
  )
endif
