wanted = get_option('onnxruntime')
ort_prefix = get_option('onnxruntime_prefix')
ort_libdir = ort_prefix == '' ? '' : ort_prefix / 'lib'
if ort_prefix == '' or wanted.disabled()
  ort = dependency('libonnxruntime', version: '>= 1.17', required: wanted)
else
  # Microsoft's archives, a CMake installation and conda-forge each have the header in another place.
  ort_args = []
  foreach folder : ['', 'onnxruntime', 'onnxruntime/core/session']
    ort_args += '-isystem' + ort_prefix / 'include' / folder
  endforeach
  ort = cc.find_library('onnxruntime', dirs: ort_libdir, required: wanted)
  if ort.found()
    ort = declare_dependency(dependencies: ort, compile_args: ort_args)
  endif
endif

if ort.found()
  shared_module('onnxruntime', 'api.c', 'arena.c', 'plugin.c', 'session.c', 'turns.c', 'watcher.c',
    name_prefix: '',
    link_args: '-Wl,--exclude-libs,ALL',
    dependencies: [core, ort, threads],
    install: true,
    install_dir: plugin_dir / 'isolated',
    install_rpath: ort_libdir,
  )
endif
