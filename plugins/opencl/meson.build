opencl = dependency('OpenCL', required: get_option('opencl'))
if opencl.found()
  gpu_drivers += {'opencl': declare_dependency(
    link_with: static_library('opencl-driver',
      'devices.c', 'driver.c', embed.process('dialect.cl', 'memory.cl'),
      dependencies: [core, opencl],
    ),
    dependencies: [core, threads, opencl],
  )}
  shared_module('opencl',
    name_prefix: '',
    link_whole: gpu_library,
    link_args: gpu_link_args,
    dependencies: gpu_drivers['opencl'],
    install: true,
    install_dir: plugin_dir / 'isolated',
  )
endif
