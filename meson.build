project('tensord', 'c',
  version: '0.1.0',
  license: 'Apache-2.0',
  meson_version: '>= 0.61',
  default_options: ['c_std=gnu11', 'buildtype=debugoptimized', 'warning_level=2', 'b_lundef=false'],
)

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE',
  '-DTD_VERSION="@0@"'.format(meson.project_version()),
  '-fvisibility=hidden',
  cc.get_supported_arguments(
    '-Wshadow', '-Wstrict-prototypes', '-Wmissing-prototypes', '-Wundef', '-Wvla', '-Wformat=2',
    '-Wno-missing-field-initializers',
  ),
  language: 'c',
)

includes = include_directories('.', 'include')
libm = cc.find_library('m')
threads = dependency('threads')
jansson = dependency('jansson')

plugin_dir = get_option('libdir') / 'tensord'

install_subdir('include/tensord', install_dir: get_option('includedir'))

subdir('core')
subdir('host')
subdir('plugins')
if get_option('service').allowed()
  subdir('proto')
  subdir('graphfile')
  subdir('models')
  subdir('daemon')
  subdir('client')
endif
subdir('tests')
if get_option('service').allowed()
  subdir('packaging')
endif
