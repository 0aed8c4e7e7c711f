# The linker takes from gpu_library only what baseline.c does not define.
foreach name, driver : gpu_drivers
  shared_module('baseline-' + name, 'baseline.c', embed.process('baseline.gpu'),
    name_prefix: '',
    link_with: gpu_library,
    link_args: gpu_link_args + ['-Wl,--undefined=td_plugin_entry'],
    dependencies: driver,
  )
endforeach
