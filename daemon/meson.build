# The daemon finds its plugins from where it runs, so an installed tree can be moved.
prefix = get_option('prefix')
plugins_from_bin = run_command('realpath', '--canonicalize-missing', '--no-symlinks',
  '--relative-to', prefix / get_option('bindir'), prefix / plugin_dir,
  check: true,
).stdout().strip()

daemon_dependencies = [host, proto, dependency('libuv')]
daemon = declare_dependency(
  link_with: static_library('tddaemon',
    'daemon.c', 'engine.c', 'settings.c',
    'backends/plans.c', 'backends/registry.c',
    'rpc/call.c', 'rpc/listener.c', 'rpc/peers.c', 'rpc/server.c', 'rpc/socket.c',
    'scheduler/placement.c', 'scheduler/request.c', 'scheduler/scheduler.c',
    'services/execute.c', 'services/native.c',
    'store/memory.c',
    c_args: '-DTD_PLUGINS_FROM_BIN="@0@"'.format(plugins_from_bin),
    dependencies: daemon_dependencies,
  ),
  dependencies: daemon_dependencies,
)

executable('tensord', 'main.c', dependencies: daemon, install: true)
