daemon_sources += files(
  'config.c', 'http.c', 'ini.c', 'metrics.c', 'prometheus.c', 'reload.c', 'systemd.c', 'vitals.c',
  'watchdog.c',
)
daemon_dependencies += [
  dependency('inih'),
  dependency('libsystemd'),
  dependency('libmicrohttpd').partial_dependency(compile_args: true), # http.c loads it
]
