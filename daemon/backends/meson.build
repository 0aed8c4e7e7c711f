host_from_bin = run_command('realpath', '--canonicalize-missing', '--no-symlinks',
  '--relative-to', prefix / get_option('bindir'), prefix / get_option('libexecdir') / 'tensord-host',
  check: true,
).stdout().strip()
configure_file(output: 'host_path.h', configuration: {'TD_HOST_FROM_BIN': '"@0@"'.format(host_from_bin)})

daemon_sources += files(
  'backend.c', 'channel.c', 'child.c', 'convoy.c', 'errands.c', 'greeting.c', 'loans.c', 'local.c',
  'operands.c', 'plans.c', 'process.c', 'proxy.c', 'registry.c',
)
