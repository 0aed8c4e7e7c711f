gles = [dependency('egl', required: get_option('gles')),
        dependency('glesv2', required: get_option('gles'))]
if gles[0].found() and gles[1].found()
  gpu_drivers += {'gles': declare_dependency(
    link_with: static_library('gles-driver',
      'devices.c', 'driver.c', embed.process('dialect.glsl', 'memory.glsl'),
      dependencies: [core, gles],
    ),
    dependencies: [core, threads, gles],
  )}
  shared_module('gles',
    name_prefix: '',
    link_whole: gpu_library,
    link_args: gpu_link_args,
    dependencies: gpu_drivers['gles'],
    install: true,
    install_dir: plugin_dir / 'isolated',
  )
endif
