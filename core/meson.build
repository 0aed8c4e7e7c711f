core_library = static_library('tdcore',
  'error.c', 'geometry.c', 'op.c', 'parse.c', 'pool.c', 'print.c', 'program.c', 'reduce.c',
  'spec.c', 'tensor.c',
  include_directories: includes,
  dependencies: libm,
)
core = declare_dependency(link_with: core_library, include_directories: includes, dependencies: libm)
