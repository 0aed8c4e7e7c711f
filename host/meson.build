cc.has_header('utlist.h', required: true)
host_dependencies = [core, threads, cc.find_library('dl')]
host = declare_dependency(
  link_with: static_library('tdhost',
    'execute.c', 'guard.c', 'log.c', 'module.c', 'protocol.c', 'services.c', 'workers.c',
    dependencies: host_dependencies,
  ),
  dependencies: host_dependencies,
)

# UBSan's library needs libstdc++, and the system's may be too old for ONNX Runtime. Unlike a RUNPATH,
# an RPATH applies to what libraries need.
borrows_libstdcxx = get_option('b_sanitize') != 'none' and get_option('onnxruntime_prefix') != ''

# It must link no gRPC and no C++, since a plugin may bring a C++ library of its own.
tensord_host = executable('tensord-host', 'child/main.c', 'child/mappings.c', 'child/serve.c',
  dependencies: host,
  link_args: borrows_libstdcxx ? '-Wl,--disable-new-dtags' : [],
  install_rpath: borrows_libstdcxx ? get_option('onnxruntime_prefix') / 'lib' : '',
  install: true,
  install_dir: get_option('libexecdir'),
)
