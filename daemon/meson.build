# The daemon finds its plugins from where it runs, so an installed tree can be moved.
prefix = get_option('prefix')
plugins_from_bin = run_command('realpath', '--canonicalize-missing', '--no-symlinks',
  '--relative-to', prefix / get_option('bindir'), prefix / plugin_dir,
  check: true,
).stdout().strip()
configure_file(output: 'paths.h', configuration: {'TD_PLUGINS_FROM_BIN': '"@0@"'.format(plugins_from_bin)})

# Each folder adds to these.
daemon_sources = files(
  'caller.c', 'daemon.c', 'engine.c', 'ini_text.c', 'machine.c', 'settings.c', 'turns.c',
)
daemon_dependencies = [host, proto, dependency('inih'), dependency('libuv')]
foreach folder : ['access', 'backends', 'inference', 'models', 'ops', 'rpc', 'scheduler', 'services', 'store']
  subdir(folder)
endforeach

daemon = declare_dependency(
  link_with: static_library('tddaemon', daemon_sources, dependencies: daemon_dependencies),
  dependencies: daemon_dependencies,
)

tensord = executable('tensord', 'main.c', dependencies: daemon, install: true)
