subdir('gpu')

# tests/bench/run builds these on the machine that it measures.
shared_module('bench-kernels', 'kernels/native.c',
  c_args: cc.get_supported_arguments('-march=native'),
  name_prefix: '',
  dependencies: host,
  build_by_default: false,
)

if get_option('service').allowed()
  executable('bench-load', 'serving/load/library.c', 'serving/load/main.c', 'serving/load/raw.c',
    dependencies: [client, jansson, threads],
    build_by_default: false,
  )
endif

subdir('models')
