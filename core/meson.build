core_library = static_library('tdcore',
  'axes.c', 'blame.c', 'decimal.c', 'elementwise.c', 'error.c', 'geometry.c', 'infer.c', 'op.c',
  'parse.c', 'pool.c', 'print.c', 'program.c', 'rearrange.c', 'reduce.c', 'spec.c', 'tensor.c',
  include_directories: includes,
  dependencies: libm,
)
core = declare_dependency(link_with: core_library, include_directories: includes, dependencies: libm)
