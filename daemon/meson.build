# The daemon finds its plugins from where it runs, so an installed tree can be moved.
prefix = get_option('prefix')
plugins_from_bin = run_command('realpath', '--canonicalize-missing', '--no-symlinks',
  '--relative-to', prefix / get_option('bindir'), prefix / plugin_dir,
  check: true,
).stdout().strip()

daemon_dependencies = [host, proto, dependency('libuv')]
daemon = declare_dependency(
  link_with: static_library('tddaemon',
    'caller.c', 'daemon.c', 'engine.c', 'settings.c', 'turns.c',
    'backends/plans.c', 'backends/registry.c',
    'rpc/call.c', 'rpc/descriptors.c', 'rpc/listener.c', 'rpc/peers.c', 'rpc/receive.c',
    'rpc/send.c', 'rpc/server.c', 'rpc/socket.c',
    'scheduler/binding.c', 'scheduler/layout.c', 'scheduler/placement.c', 'scheduler/request.c',
    'scheduler/scheduler.c',
    'services/exchange.c', 'services/execute.c', 'services/inquiries.c', 'services/session.c',
    'services/tensors.c',
    'store/budget.c', 'store/buffer.c', 'store/guard.c', 'store/memory.c', 'store/regions.c',
    'store/residents.c',
    c_args: '-DTD_PLUGINS_FROM_BIN="@0@"'.format(plugins_from_bin),
    dependencies: daemon_dependencies,
  ),
  dependencies: daemon_dependencies,
)

executable('tensord', 'main.c', dependencies: daemon, install: true)
